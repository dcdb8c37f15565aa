// A client of the stand-in HIP runtime that its first argument names. With a second argument it
// registers a tracer of its own halfway.
#include <dlfcn.h>
#include <stdint.h>
#include <stdio.h>

typedef uint64_t U;
typedef struct { unsigned x, y, z; } dim3;
#define CALL(name, ...) ((int (*)())dlsym(hip, name))(__VA_ARGS__)
#define END struct { int kind; U host, device, array; }
#define COPY_3D(Size) struct { Size a[4]; END from; Size b[6]; END to; Size c[2], extent[3]; }

static int records;
static int own_tracer(unsigned domain, unsigned operation, U data) { return records += domain == 2 && data > 1, domain != 2; }

int main(int count, char** words) {
  void* hip = dlopen(words[1], RTLD_NOW);
  const U pageable = 4096, pinned = 1ull << 56, device = 2ull << 56;
  int version, devices;
  if (CALL("hipGetDeviceCount", &devices)) return 0;
  CALL("hipRuntimeGetVersion", &version);
  CALL("hipMemcpy", device, pageable, (U)100, 4);
  printf("after a copy: %d\n", CALL("hipPeekAtLastError"));
  CALL("hipLaunchKernel", "too_wide", (dim3){1, 1, 1}, (dim3){4096, 1, 1}, (U)0, (U)0, (U)0);
  printf("after a failure: %d\n", CALL("hipPeekAtLastError"));
  CALL("hipMemcpy", pinned, device, (U)20, 4);
  printf("after a success: %d\n", CALL("hipGetLastError"));
  if (count > 2) CALL("hipRegisterTracerCallback", own_tracer);
  CALL("_Z24hipExtModuleLaunchKernelP18ihipModuleSymbol_tjjjjjjmP12ihipStream_tPPvS4_P11ihipEvent_tS6_j", "mangled",
       1000, 1, 1, 256, 1, 1, (U)0, (U)0, (U)0, (U)0, (U)0, (U)0, 0);
  if (version < 60000000) {
    CALL("hipDrvMemcpy3D", &(COPY_3D(unsigned)){.from = {2}, .to = {1, .device = device}, .extent = {2, 3, 5}});
  } else {
    CALL("hipDrvMemcpy3D", &(COPY_3D(U)){.from = {10}, .to = {2, .device = device}, .extent = {2, 3, 5}});
    int (*launch)();
    CALL("hipGetProcAddress", "hipLaunchKernel", &launch, 700, (U)2, (U)0);
    launch("per_thread", (dim3){2, 1, 1}, (dim3){64, 1, 1}, (U)0, (U)0, (U)0);
    CALL("hipLaunchKernelExC", &(struct { dim3 grid, block; U rest[4]; }){{3, 1, 1}, {64, 1, 1}}, "configured", (U)0);
    CALL("hipMemcpyBatchAsync", (U[]){device, device}, (U[]){pinned, pinned}, (U[]){300, 600}, (U)2, (U)0, (U)0, (U)0, (U)0, (U)0);
  }
  printf("its own tracer saw %d\n", records);
}
