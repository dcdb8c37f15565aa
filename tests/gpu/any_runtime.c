// Does by hand what nvcc generates, so that it links to any libcudart from 11.0 on.
#include <stdio.h>
#include <stdlib.h>

typedef struct {
  unsigned x, y, z;
} dim3;

void** __cudaRegisterFatBinary(void*);
void __cudaRegisterFatBinaryEnd(void**);
void __cudaRegisterFunction(void**, void*, const char*, const char*, int, void*, void*, void*, void*, void*);
int cudaRuntimeGetVersion(int*), cudaMalloc(void*, size_t), cudaMemset(void*, int, size_t);
int cudaMemcpy(void*, const void*, size_t, int), cudaLaunchKernel(void*, dim3, dim3, void**, size_t, void*);

static char image[1 << 20] __attribute__((aligned(16))), stub;

// Its argument is the fat binary of increment.cu.
int main(int count, char** arguments) {
  if (count < 2 || !fread(image, 1, sizeof image, fopen(arguments[1], "rb"))) return 2;
  static struct { int magic, version; void *image, *unused; } wrapper = {0x466243b1, 1, image};
  void** module = __cudaRegisterFatBinary(&wrapper);
  __cudaRegisterFunction(module, &stub, "_Z9incrementPi", "_Z9incrementPi", -1, 0, 0, 0, 0, 0);
  __cudaRegisterFatBinaryEnd(module);

  int values[256] = {5}, *device, version, error = cudaRuntimeGetVersion(&version);
  error = error ?: cudaMalloc(&device, sizeof values) ?: cudaMemset(device, 0, sizeof values);
  error = error ?: cudaMemcpy(device, values, 400, 4);
  for (int i = 0; i < 7; i++)
    error = error ?: cudaLaunchKernel(&stub, (dim3){1, 1, 1}, (dim3){256, 1, 1}, (void*[]){&device}, 0, 0);
  error = error ?: cudaMemcpy(values, device, 28, 4);
  printf("cudart %d: error %d, result %d\n", version, error, values[0]);
  return error != 0;
}
