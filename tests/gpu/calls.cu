// Makes every kind of launch, copy and allocation, and prints as JSON what it did and computed.
#include <cuda.h>

#include <numeric>
#include <vector>

#include "common.cuh"

constexpr size_t MIB = 1 << 20;
constexpr int COUNT = MIB / sizeof(int);
size_t to_device, to_host, on_device, on_host, set;

__global__ void plain(int* x) { x[blockIdx.x * blockDim.x + threadIdx.x] += 1; }
__global__ void extended(int* x) { x[threadIdx.x] += 2; }
__global__ void cooperative(int* x) { x[threadIdx.x] += 3; }
__global__ void by_driver(int* x) { x[threadIdx.x] += 4; }
__global__ void in_graph(int* x) { x[threadIdx.x] += 5; }
__global__ void after_reset() {}
__device__ int symbol[64];

void launches(int* x, cudaStream_t stream) {
  for (int i = 0; i < 10; i++) plain<<<COUNT / 256, 256, 128>>>(x);
  plain<<<1, 4096>>>(x);
  CHECK(cudaGetLastError() == cudaSuccess);
  CHECK(cudaDeviceSynchronize());
  void* arguments[] = {&x};
  cudaLaunchConfig_t config = {dim3(1), dim3(32), 0, stream};
  CHECK(cudaLaunchKernelEx(&config, extended, x));
  CHECK(cudaLaunchCooperativeKernel((void*)cooperative, 1, 32, arguments, 0, stream));
  cudaFunction_t function;
  CHECK(cudaGetFuncBySymbol(&function, (void*)by_driver));
  CHECK(cuLaunchKernel(function, 1, 1, 1, 32, 1, 1, 0, stream, arguments, nullptr));
  cudaGraphExec_t graph = capture(stream, [&] {
    for (int i = 0; i < 3; i++) in_graph<<<1, 32, 0, stream>>>(x);
  });
  for (int i = 0; i < 4; i++) CHECK(cudaGraphLaunch(graph, stream));
  CHECK(cudaDeviceSynchronize());
}

void copies(char* a, char* b, char* pinned, char* pageable, cudaStream_t stream) {
  CHECK(cudaMemcpy(a, pageable, 1001, cudaMemcpyDefault));
  CHECK(cudaMemcpyAsync(a, pinned, 1002, cudaMemcpyDefault, stream));
  CHECK(cudaMemcpy2D(a, 512, pageable, 512, 100, 7, cudaMemcpyHostToDevice));
  CHECK(cudaMemcpyToSymbol(symbol, pageable, 28));
  to_device += 1001 + 1002 + 700 + 28;
  CHECK(cudaMemcpy(pageable, a, 2001, cudaMemcpyDefault));
  CHECK(cudaMemcpy2DAsync(pinned, 512, a, 512, 200, 3, cudaMemcpyDefault, stream));
  to_host += 2001 + 600;
  CHECK(cudaMemcpyAsync(b, a, 3001, cudaMemcpyDeviceToDevice, stream));
  CHECK(cudaMemcpyPeer(b, 0, a, 0, 3002));
  on_device += 3001 + 3002;
  CHECK(cudaMemcpy(pinned, pageable, 4001, cudaMemcpyDefault));
  on_host += 4001;
  CHECK(cudaMemset(a, 1, 5001));
  CHECK(cudaMemsetAsync(a, 1, 5002, stream));
  CHECK(cudaMemset2D(a, 512, 1, 300, 5));
  CHECK(cuMemsetD32((CUdeviceptr)a, 1, 100));
  set += 5001 + 5002 + 1500 + 400;

  cudaArray_t array;
  cudaChannelFormatDesc format = cudaCreateChannelDesc<float>();
  CHECK(cudaMalloc3DArray(&array, &format, {16, 8, 4}));
  cudaMemcpy3DParms solid = {};
  solid.srcPtr = {pageable, 64, 16, 8};
  solid.dstArray = array;
  solid.extent = {16, 8, 4};
  solid.kind = cudaMemcpyHostToDevice;
  CHECK(cudaMemcpy3D(&solid));
  to_device += 16 * 8 * 4 * sizeof(float);
  CHECK(cudaFreeArray(array));
#if CUDART_VERSION >= 13000
  void* to[] = {a, a + 8192, pinned + 16384};
  const void* from[] = {pinned, pinned + 8192, b};
  size_t sizes[] = {601, 602, 603}, first = 0;
  cudaMemcpyAttributes attributes = {cudaMemcpySrcAccessOrderStream};
  CHECK(cudaMemcpyBatchAsync(to, from, sizes, 3, &attributes, &first, 1, stream));
  to_device += 601 + 602;
  to_host += 603;
#endif
  CHECK(cudaStreamSynchronize(stream));
}

// Returns how much it holds at its peak.
size_t allocations(cudaStream_t stream) {
  void* pooled;
  CHECK(cudaMallocAsync(&pooled, 8 * MIB, stream));
  CUmemAllocationProp where = {};
  where.type = CU_MEM_ALLOCATION_TYPE_PINNED;
  where.location.type = CU_MEM_LOCATION_TYPE_DEVICE;
  CUmemGenericAllocationHandle physical;
  CHECK(cuMemCreate(&physical, 4 * MIB, &where, 0));
  CHECK(cuMemRelease(physical));
  CHECK(cudaFreeAsync(pooled, stream));
  cudaMemPool_t pool;
  size_t reserved;
  CHECK(cudaDeviceGetDefaultMemPool(&pool, 0));
  CHECK(cudaMemPoolGetAttribute(pool, cudaMemPoolAttrReservedMemHigh, &reserved));
  return reserved + 4 * MIB;
}

int main() {
  cudaStream_t stream;
  int* x;
  char *a, *b, *pinned;
  std::vector<int> values(COUNT, 7);
  std::vector<char> pageable(MIB);
  CHECK(cudaStreamCreate(&stream));
  CHECK(cudaMalloc(&x, MIB));
  CHECK(cudaMalloc(&a, MIB));
  CHECK(cudaMalloc(&b, MIB));
  CHECK(cudaMallocHost(&pinned, MIB));
  CHECK(cudaMemcpy(x, values.data(), MIB, cudaMemcpyHostToDevice));
  CHECK(cudaDeviceSynchronize());
  copies(a, b, pinned, pageable.data(), stream);
  size_t peak = 3 * MIB + allocations(stream);
  launches(x, stream);
  CHECK(cudaMemcpy(values.data(), x, MIB, cudaMemcpyDeviceToHost));
  CHECK(cudaDeviceReset());
  CHECK(cudaMalloc(&x, peak - MIB));
  after_reset<<<1, 1>>>();
  CHECK(cudaDeviceSynchronize());
  printf(
      "{\"sum\": %d, \"peak\": %zu, \"graph\": {\"in_graph\": 12},\n"
      " \"kernels\": {\"plain\": 10, \"extended\": 1, \"cooperative\": 1, \"by_driver\": 1, \"after_reset\": 1},\n"
      " \"bytes\": {\"HtoD\": %zu, \"DtoH\": %zu, \"DtoD\": %zu, \"HtoH\": %zu, \"memset\": %zu}}\n",
      std::accumulate(values.begin(), values.end(), 0), peak, to_device + MIB, to_host + MIB, on_device,
      on_host, set);
}
