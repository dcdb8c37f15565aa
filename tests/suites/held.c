// A loop on the stand-in driver with a slow host function, and a kernel of four blocks.
#include <stdint.h>

int cuInit(), cuModuleLoadData(), cuModuleGetFunction(), cuLaunchKernel(), cuLaunchHostFunc(), cuCtxSynchronize();
int cuEventCreate(), cuEventRecord(), cuStreamWaitEvent();

int main(void) {
  void *module, *kernel, *event, *none = 0;
  uint64_t nanoseconds = 10000000, *arguments[] = {&nanoseconds};
  cuInit(0), cuModuleLoadData(&module, ""), cuModuleGetFunction(&kernel, module, "work"), cuEventCreate(&event, 0);
  for (int step = 0; step < 20; step++) {
    cuLaunchKernel(kernel, 4, 1, 1, 256, 1, 1, 0, none, arguments, none);  // line: small-grid
    cuEventRecord(event, none), cuStreamWaitEvent(none, event, 0);
    cuLaunchHostFunc(none, none, (uint64_t)20000000);  // line: host-callbacks
  }
  return cuCtxSynchronize();
}
