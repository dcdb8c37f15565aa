// What a timer that records events could break. It prints what must be the same untraced.
#include <cuda.h>
#include <unistd.h>

#include <thread>

#include "common.cuh"

__global__ void beside_capture() { spin(50'000); }
__global__ void captured() {}
__global__ void on_destroyed_stream() { spin(5'000'000); }
__global__ void in_own_context() { spin(5'000'000); }
__global__ void in_green_context() { spin(50'000); }
__global__ void until_told(volatile int* told) {
  while (!*told) {
  }
}
__global__ void at_exit() { spin(5'000'000); }

// A capture stays open while another thread's work is timed and collected.
void long_capture(cudaStream_t other, cudaStreamCaptureMode mode) {
  cudaStream_t stream;
  cudaGraph_t graph;
  size_t nodes;
  CHECK(cudaStreamCreate(&stream));
  beside_capture<<<1, 1, 0, other>>>();
  CHECK(cudaStreamBeginCapture(stream, mode));
  captured<<<1, 1, 0, stream>>>();
  std::thread([&] {
    for (int i = 0; i < 99; i++, usleep(3000)) beside_capture<<<1, 1, 0, other>>>();
  }).join();
  captured<<<1, 1, 0, stream>>>();
  CHECK(cudaStreamEndCapture(stream, &graph));
  CHECK(cudaGraphGetNodes(graph, nullptr, &nodes));
  printf("%zu nodes\n", nodes);

  CHECK(cudaStreamBeginCapture(stream, mode));
  captured<<<1, 1, 0, cudaStreamLegacy>>>();
  printf("the legacy stream during a capture: %d\n", cudaGetLastError());
  printf("that capture: %d\n", cudaStreamEndCapture(stream, &graph));
  cudaGetLastError();
}

// It would hang if anything waited for the stream.
void never_waited_for(cudaStream_t stream) {
  int* told;
  CHECK(cudaMallocHost(&told, sizeof(int)));
  *told = 0;
  until_told<<<1, 1, 0, stream>>>(told);
  usleep(100'000);
  beside_capture<<<1, 1, 0, stream>>>();
  CUcontext primary;
  CHECK(cuDevicePrimaryCtxRetain(&primary, 0));
  CHECK(cuDevicePrimaryCtxRelease(0));
  *(volatile int*)told = 1;
  CHECK(cudaDeviceSynchronize());
}

void short_lived_contexts() {
  for (int i = 0; i < 2; i++) {
    CUcontext context;
#if CUDA_VERSION >= 13000
    CHECK(cuCtxCreate(&context, nullptr, 0, 0));
#else
    CHECK(cuCtxCreate(&context, 0, 0));
#endif
    in_own_context<<<1, 1>>>();
    CHECK(cuCtxDestroy(context));
  }
  CUdevResource all;
  CUdevResourceDesc description;
  CUgreenCtx green;
  CUstream stream;
  CHECK(cuDeviceGetDevResource(0, &all, CU_DEV_RESOURCE_TYPE_SM));
  CHECK(cuDevResourceGenerateDesc(&description, &all, 1));
  CHECK(cuGreenCtxCreate(&green, description, 0, CU_GREEN_CTX_DEFAULT_STREAM));
  CHECK(cuGreenCtxStreamCreate(&stream, green, CU_STREAM_NON_BLOCKING, 0));
  in_green_context<<<1, 1, 0, stream>>>();
  CHECK(cuStreamSynchronize(stream));
  CHECK(cuStreamDestroy(stream));
  CHECK(cuGreenCtxDestroy(green));
  usleep(100'000);
}

int main() {
  cudaStream_t stream;
  CHECK(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
  for (auto mode : {cudaStreamCaptureModeGlobal, cudaStreamCaptureModeThreadLocal, cudaStreamCaptureModeRelaxed})
    long_capture(stream, mode);
  never_waited_for(stream);
  on_destroyed_stream<<<1, 1, 0, stream>>>();
  CHECK(cudaStreamDestroy(stream));
  short_lived_contexts();
  at_exit<<<1, 1>>>();
  printf("last error: %d\n", cudaGetLastError());
}
