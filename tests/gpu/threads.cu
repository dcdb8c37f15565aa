// Four threads share one stream. Each kernel notes its grid size as it runs, so the list that is
// printed at the end is the true order on the GPU, against which a trace's join can be checked.
#include <thread>
#include <vector>

#include "common.cuh"

constexpr int THREADS = 4, ROUNDS = 500;
__device__ unsigned order[THREADS * ROUNDS * 2], length;

__global__ void mark() {
  if (blockIdx.x == 0) order[length++] = gridDim.x;
}

int main() {
  cudaStream_t stream;
  char *device, *pinned;
  CHECK(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
  CHECK(cudaMalloc(&device, 1 << 16));
  CHECK(cudaMallocHost(&pinned, 1 << 16));
  std::vector<cudaGraphExec_t> graphs;
  for (int thread = 0; thread < THREADS; thread++) {
    graphs.push_back(capture(stream, [&] {
      mark<<<thread + THREADS, 1, 0, stream>>>();
      CHECK(cudaMemcpyAsync(device, pinned, thread + THREADS, cudaMemcpyDefault, stream));
    }));
  }
  // Every grid and size leaves its thread's number as the remainder by THREADS.
  auto work = [&](int thread) {
    for (int round = 0; round < ROUNDS; round++) {
      int id = (round + 2) * THREADS + thread;
      mark<<<id, 1, 0, stream>>>();
      if (round % 3 == 0) CHECK(cudaMemcpyAsync(pinned, device, id, cudaMemcpyDefault, stream));
      if (round % 5 == 0) CHECK(cudaMemsetAsync(device, 0, id, stream));
      if (round % 7 == 0) CHECK(cudaGraphLaunch(graphs[thread], stream));
      if (round % 11 == 0) {
        mark<<<id, 1, 1 << 30, stream>>>();
        CHECK(cudaGetLastError() == cudaSuccess);
      }
    }
  };
  std::vector<std::thread> threads;
  for (int thread = 0; thread < THREADS; thread++) threads.emplace_back(work, thread);
  for (auto& thread : threads) thread.join();
  CHECK(cudaDeviceSynchronize());
  std::vector<unsigned> seen(THREADS * ROUNDS * 2);
  CHECK(cudaMemcpyFromSymbol(seen.data(), order, seen.size() * sizeof(unsigned)));
  for (unsigned id : seen)
    if (id) printf("%u\n", id);
}
