#include <hip/hip_runtime.h>

extern "C" __global__ void from_module(float*) {}
