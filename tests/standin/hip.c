// A stand-in HIP runtime of version MAJOR.MINOR, for what ROCm 5 and 7 do differently from 6. Its
// work is done at once, and a kernel is reported to have taken 7 us.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "standin.h"

#define AT_LEAST(major, minor) (MAJOR * 100 + MINOR >= major * 100 + minor)
typedef struct { unsigned x, y, z; } dim3;

static __thread int last_error;
static int (*tracer)(uint32_t, uint32_t, void*);

// Before ROCm 7, success erases the last error.
static int returns(int result) { return last_error = result || MAJOR < 7 ? result : last_error, result; }
int hipPeekAtLastError(void) { return last_error; }
int hipGetLastError(void) {
  int error = last_error;
  return last_error = 0, error;
}

int hipRuntimeGetVersion(int* version) { return *version = MAJOR * 10000000 + MINOR * 100000 + 42, returns(0); }
int hipGetDeviceCount(int* count) { return *count = 1, returns(getenv("STANDIN_NO_DEVICE") ? 100 : 0); }
int hipGetDevice(int* device) { return *device = 0, returns(0); }
int hipSetDevice(int device) { return returns(0); }
int hipDeviceSynchronize(void) { return returns(0); }
int hipDeviceGetName(char* name, int size, int device) { return strcpy(name, "Stand-in APU"), returns(0); }
int hipDeviceGetPCIBusId(char* address, int size, int device) { return strcpy(address, "0000:C1:00.0"), returns(0); }
// A failure of one of the tracer's own questions must not become the program's error.
int hipDeviceTotalMem(size_t* bytes, int device) { return returns(801); }
int hipGetDeviceProperties(char* properties, int device) { return strcpy(properties + 396, MAJOR < 6 ? "gfx9999" : "wrong"), returns(0); }
int hipStreamIsCapturing(void* stream, int* status) { return *status = 0, returns(stream == (void*)1 && MAJOR < 6 ? 709 : 0); }
int hipStreamCreateWithFlags(void** stream, unsigned flags) { return *stream = malloc(1), returns(0); }
int hipEventCreateWithFlags(uint64_t** event, unsigned flags) { return *event = malloc(8), returns(0); }
int hipEventRecord(uint64_t* event, void* stream) { return *event = clock_ns(CLOCK_BOOTTIME), returns(0); }
int hipEventElapsedTime(float* ms, uint64_t* start, uint64_t* end) { return *ms = (int64_t)(*end - *start) / 1e6, returns(0); }
const char* hipKernelNameRef(const char* function) { return function; }
const char* hipKernelNameRefByPtr(const char* function, void* stream) { return function; }

// The top byte of an address is 1 for pinned memory and 2 for the device's.
int hipPointerGetAttributes(int* attributes, uint64_t address) {
  int kind = address >> 56;
  memset(attributes, 0, 32);
  return attributes[0] = kind - (MAJOR < 6), returns(!kind && MAJOR < 6);
}

static int work(uint32_t operation, const char* name) {
  uint64_t call[(MAJOR < 6 ? 840 : 1520) / 8 + 5], *after = call + sizeof call / 8 - 5;
  memset(call, 0xee, sizeof call);
  uint64_t id = tracer && tracer(3, 1, call) == 0 ? call[0] : 0, now = clock_ns(CLOCK_BOOTTIME);
  if (id && (after[2] || after[3] || after[4] != 0xeeeeeeeeeeeeeeee)) abort();
  if (tracer && tracer(2, operation, 0) == 0) {
    if (MAJOR >= 7) tracer(2, operation, (void*)1);
    tracer(2, operation, (uint64_t[]){2, operation, id, now, now + 7000, 4, 0, (uint64_t)name});
  }
  return returns(0);
}

int hipLaunchKernel(const char* function, dim3 grid, dim3 block, void* arguments, size_t shared, void* stream) {
  return block.x > 1024 ? returns(9) : work(0, function);
}
int ext_launch(const char* function) __asm__("_Z24hipExtModuleLaunchKernelP18ihipModuleSymbol_tjjjjjjmP12ihipStream_tPPvS4_P11ihipEvent_tS6_j");
int ext_launch(const char* function) { return work(0, function); }
int hipMemcpy(void) { return work(1, 0); }
int hipDrvMemcpy3D(void) { return work(1, 0); }

#if AT_LEAST(5, 3)
void hipRegisterTracerCallback(void* callback) { tracer = callback; }
#endif
#if AT_LEAST(7, 0)
int hipGetDevicePropertiesR0600(char* properties, int device) { return strcpy(properties + 1160, "gfx9999"), returns(0); }
int hipLaunchKernel_spt(const char* function) { return work(0, function); }
int hipLaunchKernelExC(void* config, const char* function) { return work(0, function); }
int hipMemcpyBatchAsync(void) { return work(1, 0); }
int hipGetProcAddress(const char* name, void** function, int version, uint64_t flags, void* status) {
  return *function = flags & 2 ? (void*)hipLaunchKernel_spt : hipLaunchKernel, returns(0);
}
#endif
