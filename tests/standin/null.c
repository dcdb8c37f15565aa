// A driver that does nothing, for measuring the library by itself.
#include <stdint.h>

int cuInit(unsigned flags) { return 0; }
int cuStreamIsCapturing(void* stream, int* status) { return *status = 0; }
int cuStreamGetId(void* stream, uint64_t* id) { return *id = (uint64_t)stream, 0; }
int cuCtxGetCurrent(void** context) { return *context = (void*)1, 0; }
int cuCtxGetDevice(int* device) { return *device = 0; }
int cuKernelGetName(const char** name, const char* kernel) { return *name = kernel, 0; }
int cuLaunchKernel() { return 0; }
