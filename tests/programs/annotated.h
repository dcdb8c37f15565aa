// Kernels of any name on the stand-in driver, and NVTX.
#pragma once
#include <nvtx3/nvToolsExt.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

int cuInit(unsigned), cuCtxSynchronize(void), cuModuleLoadData(void**, const char*);
int cuModuleGetFunction(void**, void*, const char*);
int cuLaunchKernel(void*, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, void*, void*, void*);

static inline void* kernel(const char* name) {
  void *module, *function;
  cuModuleLoadData(&module, ""), cuModuleGetFunction(&function, module, name);
  return function;
}

static inline void launch(void* function) {
  uint64_t nanoseconds = 10;
  cuLaunchKernel(function, 1, 1, 1, 1, 1, 1, 0, 0, (uint64_t*[]){&nanoseconds}, 0);
}
