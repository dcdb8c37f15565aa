// Moves 4 MiB of managed memory to the GPU and back, and prefetches it. With VARIABLE defined it uses
// a managed variable, and neither allocates nor prefetches.
#include <cstring>

#include "common.cuh"

constexpr int SIZE = 4 << 20, PAGE = 4096;
#ifdef VARIABLE
__managed__ char memory[SIZE];
#else
char* memory;
#endif

__global__ void touch(char* bytes) { bytes[blockIdx.x * PAGE]++; }

int main() {
  CHECK(cudaFree(nullptr));
#ifndef VARIABLE
  CHECK(cudaMallocManaged(&memory, SIZE));
#endif
  memset(memory, 1, SIZE);
  touch<<<SIZE / PAGE, 1>>>(memory);
  CHECK(cudaDeviceSynchronize());
  int sum = 0;
  for (int i = 0; i < SIZE; i += PAGE) sum += memory[i];
#if CUDART_VERSION >= 13000 && !defined VARIABLE
  CHECK(cudaMemPrefetchAsync(memory, SIZE, {cudaMemLocationTypeDevice, 0}, 0));
#elif !defined VARIABLE
  CHECK(cudaMemPrefetchAsync(memory, SIZE, 0));
#endif
  CHECK(cudaDeviceSynchronize());
  printf("%d\n", sum);
}
