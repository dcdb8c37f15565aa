// The benchmark's smallest workloads. It takes turns as scripts/harness/turns.py describes.
#include <unistd.h>

#include <chrono>
#include <fstream>
#include <functional>
#include <string>
#include <thread>
#include <vector>

#include "common.cuh"

__global__ void empty() {}
__global__ void brief() { spin(2000); }

struct Workload {
  const char* name;
  int operations;
  std::function<void()> submit;

  double microseconds(double seconds) const {
    auto start = std::chrono::steady_clock::now();
    for (long done = operations;; done += operations) {
      submit();
      CHECK(cudaDeviceSynchronize());
      std::chrono::duration<double> took = std::chrono::steady_clock::now() - start;
      if (took.count() >= seconds) return took.count() * 1e6 / done;
    }
  }
};

void launch(cudaStream_t stream, int count) {
  while (count--) empty<<<1, 1, 0, stream>>>();
}

int main() {
  cudaStream_t streams[8];
  for (auto& stream : streams) CHECK(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
  cudaStream_t stream = streams[0];
  cudaGraphExec_t graph = capture(stream, [&] { launch(stream, 200); });
  cudaGraphExec_t step = capture(stream, [&] {
    for (int i = 0; i < 60; i++) brief<<<1, 1, 0, stream>>>();
  });
  char *device, *pinned;
  CHECK(cudaMalloc(&device, 256) || cudaMallocHost(&pinned, 256));
  const Workload workloads[] = {
      {"Empty launch, us", 2000, [&] { launch(stream, 2000); }},
      {"Empty launch from 8 threads, us", 8 * 2000,
       [&] {
         std::vector<std::thread> threads;
         for (auto own : streams) threads.emplace_back(launch, own, 2000);
         for (auto& thread : threads) thread.join();
       }},
      {"Empty graph node, us", 200 * 20,
       [&] {
         for (int i = 0; i < 20; i++) CHECK(cudaGraphLaunch(graph, stream));
       }},
      {"Replay of 60 kernels and a wait, us", 1, [&] { CHECK(cudaGraphLaunch(step, stream)); }},
      {"Copy of 256 bytes, us", 2000,
       [&] {
         for (int i = 0; i < 2000; i++) cudaMemcpyAsync(device, pinned, 256, cudaMemcpyHostToDevice, stream);
       }},
  };
  for (auto& workload : workloads) workload.microseconds(0.05);

  CHECK(chdir(getenv("TURNS")));
  std::ofstream answers("answers");
  std::ifstream questions("questions");
  answers << getpid() << '\t';
  for (auto& workload : workloads) answers << workload.name << '\t';
  answers << std::endl;
  int index;
  for (double seconds; questions >> index >> seconds;) {
    workloads[index].microseconds(0);
    answers << workloads[index].microseconds(seconds) << std::endl;
  }
}
