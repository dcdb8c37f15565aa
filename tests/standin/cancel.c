// A thread with a pending cancellation makes its first calls. It must get through its launch, and then
// unwind through the hook while it waits for the GPU.
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>

int cuInit(unsigned), cuCtxSynchronize(void), cuModuleLoadData(void**, void*), cuModuleGetFunction(void**, void*, const char*);
int cuLaunchKernel(void*, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, void*, void*, void*);

static void* kernel;

static void launch(uint64_t ns) { cuLaunchKernel(kernel, 1, 1, 1, 1, 1, 1, 0, 0, (uint64_t*[]){&ns}, 0); }

static void* work(void* unused) {
  pthread_cancel(pthread_self());
  launch(400000000);
  cuCtxSynchronize();
  return 0;
}

int main(void) {
  void *module, *result;
  pthread_t thread;
  cuInit(0), cuModuleLoadData(&module, ""), cuModuleGetFunction(&kernel, module, "work");
  pthread_create(&thread, 0, work, 0), pthread_join(thread, &result);
  launch(1000);
  puts(result == PTHREAD_CANCELED ? "cancelled" : "returned");
  return cuCtxSynchronize();
}
