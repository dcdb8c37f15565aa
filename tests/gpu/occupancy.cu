// Launches kernels that are limited by threads, blocks, registers and shared memory. For each launch it prints its
// registers, its static shared memory and its occupancy, as the runtime gives them.
#include <initializer_list>

#include "common.cuh"

__device__ float sink;

__global__ void plain() {}

template <int COUNT>
__global__ void hungry() {
  float values[COUNT];
#pragma unroll
  for (int i = 0; i < COUNT; i++) values[i] = *(volatile float*)&sink;
#pragma unroll
  for (int i = 0; i < COUNT; i++) *(volatile float*)&sink = values[i];
}

__global__ void tiled() {
  __shared__ volatile float tile[5000];
  tile[threadIdx.x] = sink, __syncthreads(), sink = tile[0];
}

int main() {
  cudaDeviceProp device;
  CHECK(cudaGetDeviceProperties(&device, 0));
  for (void (*kernel)() : {plain, hungry<37>, hungry<100>, tiled}) {
    for (int threads : {32, 96, 250, 512}) {
      for (int shared : {0, 20000}) {
        cudaFuncAttributes attributes;
        int blocks;
        CHECK(cudaFuncGetAttributes(&attributes, kernel));
        CHECK(cudaOccupancyMaxActiveBlocksPerMultiprocessor(&blocks, kernel, threads, shared));
        kernel<<<1000, threads, shared>>>();
        double occupancy = blocks * ((threads + 31) / 32 * 32.0) / device.maxThreadsPerMultiProcessor;
        double waves = 1000.0 / blocks / device.multiProcessorCount;
        printf("%d %zu %.9f %.9f\n", attributes.numRegs, attributes.sharedSizeBytes, occupancy, waves);
      }
    }
  }
  CHECK(cudaGetLastError() || cudaDeviceSynchronize());
}
