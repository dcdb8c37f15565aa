// launches THREADS COUNT PER_SECOND: each thread launches that many kernels, at most that fast. It
// prints the nanoseconds that a launch took, and the process's peak memory in KiB halfway and at the end.
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

#include "standin.h"

enum { ROUND = 2000 };
int cuInit(unsigned);
__attribute__((weak)) int cuCtxSynchronize(void), cuModuleLoadData(void**, void*), cuModuleGetFunction(void**, void*, const char*);
int cuLaunchKernel(void*, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, void*, void*, void*);

static long count, per_second, halfway;
static _Atomic uint64_t spent;
static void* kernels[4] = {"add", "multiply", "reduce", "softmax"};

static long peak_memory(void) {
  char line[256];
  long peak = 0;
  FILE* status = fopen("/proc/self/status", "r");
  while (fgets(line, sizeof line, status)) sscanf(line, "VmHWM: %ld", &peak);
  return fclose(status), peak;
}

static void* launch(void* unused) {
  uint64_t began = clock_ns(CLOCK_MONOTONIC), ns;
  for (long done = 0; done < count; done += ROUND) {
    sleep_until(began + done * 1e9 / per_second);
    uint64_t start = clock_ns(CLOCK_THREAD_CPUTIME_ID);
    for (int i = 0; i < ROUND; i++)
      ns = i % 7, cuLaunchKernel(kernels[i % 4], 1 + i % 4, 1, 1, 32, 1, 1, 0, (void*)2, (uint64_t*[]){&ns}, 0);
    spent += clock_ns(CLOCK_THREAD_CPUTIME_ID) - start;
    // The stand-in's queue has no end, so its GPU would fall ever further behind.
    if (getenv("LAUNCHES_LOADS")) cuCtxSynchronize();
    if (!halfway && done >= count / 2) halfway = peak_memory();
  }
  return 0;
}

int main(int words, char** arguments) {
  long number = atol(arguments[1]);
  pthread_t threads[number];
  count = atol(arguments[2]), per_second = atol(arguments[3]);
  cuInit(0);
  for (int i = 0; i < 4 && getenv("LAUNCHES_LOADS"); i++) {
    void* module;
    cuModuleLoadData(&module, ""), cuModuleGetFunction(&kernels[i], module, kernels[i]);
  }
  for (long i = 0; i < number; i++) pthread_create(&threads[i], 0, launch, 0);
  for (long i = 0; i < number; i++) pthread_join(threads[i], 0);
  printf("%.1f %ld %ld\n", (double)spent / count / number, halfway, peak_memory());
}
