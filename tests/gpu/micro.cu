// `micro truth` runs kernels that spin for a known time, on a busy and on an idle stream.
// `micro cost` prints the microseconds that an empty kernel costs, launched in three ways, and a small copy.
// `micro steady` keeps the GPU busy for three seconds.
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <string>
#include <thread>
#include <vector>

#include "common.cuh"

__global__ void empty() {}
template <int microseconds> __global__ void busy() { spin(microseconds * 1000); }
template <int microseconds> __global__ void idle() { spin(microseconds * 1000); }
__global__ void hold_the_stream() { spin(20'000'000); }

template <class Submit>
double median_microseconds(int kernels, Submit submit) {
  std::vector<double> rounds;
  for (int round = 0; round < 9; round++) {
    auto start = std::chrono::steady_clock::now();
    submit();
    CHECK(cudaDeviceSynchronize());
    std::chrono::duration<double, std::micro> took = std::chrono::steady_clock::now() - start;
    rounds.push_back(took.count() / kernels);
  }
  std::sort(rounds.begin(), rounds.end());
  return rounds[rounds.size() / 2];
}

void cost(cudaStream_t stream) {
  auto launch = [&](int count) {
    while (count--) empty<<<1, 1, 0, stream>>>();
  };
  double direct = median_microseconds(20000, [&] { launch(20000); });
  cudaGraphExec_t graph = capture(stream, [&] { launch(200); });
  double node = median_microseconds(200 * 50, [&] {
    for (int i = 0; i < 50; i++) CHECK(cudaGraphLaunch(graph, stream));
  });
  double threaded = median_microseconds(8 * 1000, [] {
    std::vector<std::thread> threads(8);
    for (auto& thread : threads)
      thread = std::thread([] { for (int i = 0; i < 1000; i++) empty<<<1, 1, 0, cudaStreamPerThread>>>(); });
    for (auto& thread : threads) thread.join();
  });
  char *device, *pinned;
  CHECK(cudaMalloc(&device, 256) || cudaMallocHost(&pinned, 256));
  double copy = median_microseconds(4000, [&] {
    for (int i = 0; i < 4000; i++) cudaMemcpyAsync(device, pinned, 256, cudaMemcpyHostToDevice, stream);
  });
  printf("{\"empty launch, us\": %.3f, \"empty graph node, us\": %.3f, ", direct, node);
  printf("\"empty launch from 8 threads, us\": %.3f, \"copy of 256 bytes, us\": %.3f}\n", threaded, copy);
}

template <int microseconds>
void truth(cudaStream_t stream) {
  // The first launch loads the kernel, which would let the stream run dry.
  busy<microseconds><<<1, 1, 0, stream>>>();
  hold_the_stream<<<1, 1, 0, stream>>>();
  for (int i = 0; i < 100; i++) busy<microseconds><<<1, 1, 0, stream>>>();
  for (int i = 0; i < 100; i++) {
    CHECK(cudaDeviceSynchronize());
    usleep(50);
    idle<microseconds><<<1, 1, 0, stream>>>();
  }
}

int main(int count, char** arguments) {
  cudaStream_t stream;
  CHECK(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
  if (count > 1 && arguments[1] == std::string("cost")) {
    cost(stream);
  } else if (count > 1 && arguments[1] == std::string("steady")) {
    for (int i = 0; i < 150; i++) hold_the_stream<<<1024, 256, 0, stream>>>();
  } else {
    for (auto run : {truth<0>, truth<2>, truth<10>, truth<100>, truth<1000>}) run(stream);
  }
  CHECK(cudaDeviceSynchronize());
}
