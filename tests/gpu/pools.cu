// Holds more memory through a pool than it ever has allocated, and prints its peak as the driver has it.
//   kept: the pool keeps 1 GiB that was freed, while cudaMalloc takes as much again.
//   streams: 8 streams each free 256 MiB that a long kernel still uses.
//   trimmed: the pool gives its 1 GiB back before cudaMalloc takes one.
//   captured: the pool holds 1 GiB while a graph that allocates is captured.
#include <string>

#include "common.cuh"

const size_t GIB = 1 << 30;

__global__ void hold(char* block, unsigned long long nanoseconds) { *block = 1, spin(nanoseconds); }

static cudaStream_t new_stream() {
  cudaStream_t stream;
  CHECK(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
  return stream;
}

static void borrow(cudaStream_t stream, size_t bytes, unsigned long long nanoseconds) {
  char* block;
  CHECK(cudaMallocAsync(&block, bytes, stream));
  hold<<<1, 1, 0, stream>>>(block, nanoseconds);
  CHECK(cudaFreeAsync(block, stream));
}

int main(int, char** argv) {
  std::string mode = argv[1];
  load(hold);
  cudaMemPool_t pool;
  CHECK(cudaDeviceGetDefaultMemPool(&pool, 0));
  size_t all = ~0ul, beside = 0, most;
  CHECK(cudaMemPoolSetAttribute(pool, cudaMemPoolAttrReleaseThreshold, &all));
  if (mode == "streams") {
    for (int i = 0; i < 8; i++) borrow(new_stream(), GIB / 4, 400000000);
  } else if (mode == "captured") {
    cudaStream_t captured = new_stream(), other = new_stream();
    borrow(other, GIB, 0);
    cudaGraphExec_t graph = capture(captured, [&] { borrow(captured, 64, 0); });
    CHECK(cudaGraphLaunch(graph, captured));
  } else {
    borrow(new_stream(), GIB, 0);
    CHECK(cudaDeviceSynchronize());
    if (mode == "trimmed") CHECK(cudaMemPoolTrimTo(pool, 0));
    else beside = GIB;
    char* block;
    CHECK(cudaMalloc(&block, GIB));
  }
  CHECK(cudaDeviceSynchronize());
  CHECK(cudaMemPoolGetAttribute(pool, cudaMemPoolAttrReservedMemHigh, &most));
  printf("%zu\n", most + beside);
}
