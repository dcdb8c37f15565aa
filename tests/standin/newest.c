// A program that copies in each of the ways that CUDA 13.5 has and 13.0 had not, and decompresses.
// With an argument it also gives work to a graphics queue.
#include <stdint.h>

typedef uint64_t U;
int cuInit(unsigned), cuCtxSynchronize(void), cuStreamCreate(U*, unsigned), cuMemAlloc_v2(U*, U), cuMemAllocHost_v2(U*, U);
int cuMemcpyWithAttributesAsync(U, U, U, void*, U), cuMemcpy3DWithAttributesAsync(U*, U, U);
int cuFabricCpyBatchAsync(U, U (*)[8], U, U), cuMemBatchDecompressAsync(U (*)[8], U, unsigned, U*, U);
int cuStreamBeginCaptureToCig(U, void*);

enum { POINTER = 1, ENDPOINT = 2 };

int main(int count, char** words) {
  U stream, device, pinned;
  cuInit(0), cuStreamCreate(&stream, 1), cuMemAlloc_v2(&device, 1 << 20), cuMemAllocHost_v2(&pinned, 1 << 20);
  cuMemcpyWithAttributesAsync(device, pinned, 1000, 0, stream);
  cuMemcpy3DWithAttributesAsync((U[14]){POINTER, device, [5] = POINTER, pinned, [10] = 2, 3, 5}, 0, stream);
  U over_fabric[][8] = {{POINTER, device, 0, ENDPOINT, 7, 0, 400}, {ENDPOINT, 7, 0, POINTER, device, 0, 40}};
  cuFabricCpyBatchAsync(2, over_fabric, 0, stream);
  U compressed[][8] = {{7, 900, 0, device, device}, {70, 900, 0, device, device}};
  cuMemBatchDecompressAsync(compressed, 2, 0, 0, stream);
  if (count > 1) cuStreamBeginCaptureToCig(stream, 0);
  return cuCtxSynchronize();
}
