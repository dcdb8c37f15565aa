// The stand-in driver, with what the workload of `gputrace demo` needs besides. A kernel takes 20 us, a copy
// from the host 2 ms, and a copy to the host gives the result that the workload expects.
#define cuLaunchKernel launch_for_as_long_as_told
#include "cuda.c"
#undef cuLaunchKernel

int cuLaunchKernel(const char** function, unsigned gx, unsigned gy, unsigned gz, unsigned bx, unsigned by, unsigned bz,
                   unsigned shared, void* stream, uint64_t** arguments, void* extra) {
  return launch_for_as_long_as_told(function, gx, gy, gz, bx, by, bz, shared, stream, (uint64_t*[]){&(uint64_t){20000}}, extra);
}

int cuDeviceGet(int* device, int index) { return *device = index, 0; }
int cuCtxSetCurrent(void* context) { return 0; }
int cuEventSynchronize(void* event) { return cuCtxSynchronize(); }
int cuMemHostAlloc(void** memory, size_t bytes, unsigned flags) { return *memory = calloc(1, bytes), 0; }
int cuMemFreeHost(void* memory) { return free(memory), 0; }
int cuMemsetD8Async(uint64_t to, char value, size_t bytes, void* stream) {
  return submit(stream, begin_call(), (Work){MEMSET, .end = 1000, .bytes = bytes});
}
int cuMemcpyHtoDAsync_v2(uint64_t to, void* from, size_t bytes, void* stream) {
  return submit(stream, begin_call(), (Work){COPY, .direction = 1, .end = 2000000, .bytes = bytes}) || cuStreamSynchronize(stream);
}
int cuMemcpyDtoHAsync_v2(float* to, uint64_t from, size_t bytes, void* stream) {
  if (*to != 4)
    for (size_t i = 0; i < bytes / sizeof *to; i++) to[i] = 4;
  return submit(stream, begin_call(), (Work){COPY, .direction = 2, .end = 1000, .bytes = bytes});
}
