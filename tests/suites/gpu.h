// The little GPU work that the suites do: on a real GPU under nvcc, else on the stand-in driver.
#pragma once
#include <cstdint>

#ifdef __CUDACC__
#include "../gpu/common.cuh"

__global__ void work(uint64_t nanoseconds) { spin(nanoseconds); }
inline void launch(int count, uint64_t nanoseconds = 1000) {
  while (count--) work<<<1, 1>>>(nanoseconds);
}
inline void upload(size_t bytes) {
  static char host[1 << 16];
  void* device;
  CHECK(cudaMalloc(&device, bytes) || cudaMemcpy(device, host, bytes, cudaMemcpyDefault) || cudaFree(device));
}
// A macro, so that the memory is its caller's line's.
#define ALLOCATE(bytes) ({ void* block; CHECK(cudaMalloc(&block, bytes)); block; })
inline void synchronize() { CHECK(cudaDeviceSynchronize()); }
#else
extern "C" {
int cuInit(unsigned), cuCtxSynchronize(), cuModuleLoadData(void**, const char*);
int cuModuleGetFunction(void**, void*, const char*), cuMemAlloc_v2(uint64_t*, uint64_t), cuMemFree_v2(uint64_t);
int cuMemcpyHtoD_v2(uint64_t, const void*, uint64_t);
int cuLaunchKernel(void*, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, void*, void**, void**);
}

inline void launch(int count, uint64_t nanoseconds = 1000) {
  static void* kernel = [] {
    void *module, *function;
    cuInit(0), cuModuleLoadData(&module, ""), cuModuleGetFunction(&function, module, "work");
    return function;
  }();
  void* arguments[] = {&nanoseconds};
  while (count--) cuLaunchKernel(kernel, 1, 1, 1, 1, 1, 1, 0, nullptr, arguments, nullptr);
}
inline void upload(uint64_t bytes) {
  uint64_t device;
  cuMemAlloc_v2(&device, bytes), cuMemcpyHtoD_v2(device, &device, bytes), cuMemFree_v2(device);
}
#define ALLOCATE(bytes) ({ uint64_t block; cuMemAlloc_v2(&block, bytes), block; })
inline void synchronize() { cuCtxSynchronize(); }
#endif
