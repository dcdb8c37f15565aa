// Replays a graph of three kernels four times. The argument says what else happens to it.
#include <hip/hip_runtime.h>

#include <cstdio>
#include <string>

#define CHECK(call) \
  if (int error = (call)) return printf("%s gave %d\n", #call, error), 1

__global__ void first(float*) {}
__global__ void second(float*) {}
__global__ void third(float*) {}
__global__ void swapped(float*) {}

int main(int, char** argv) {
  std::string mode = argv[1];
  static float host[16];
  float* x;
  void* parameters[] = {&x};
  hipStream_t stream;
  CHECK(hipMalloc(&x, sizeof host));
  CHECK(hipStreamCreate(&stream));

  for (int replay = 0; replay < 4; replay++) {
    hipGraph_t graph;
    hipGraphExec_t executable;
    CHECK(hipStreamBeginCapture(stream, hipStreamCaptureModeGlobal));
    if (mode == "memset-and-copy") {
      CHECK(hipMemsetAsync(x, 0, sizeof host, stream));
      CHECK(hipMemcpyAsync(host, x, sizeof host, hipMemcpyDeviceToHost, stream));
    }
    first<<<1, 64, 0, stream>>>(x);
    second<<<1, 64, 0, stream>>>(x);
    if (mode == "copy") CHECK(hipMemcpyAsync(host, x, sizeof host, hipMemcpyDeviceToHost, stream));
    third<<<1, 64, 0, stream>>>(x);
    CHECK(hipStreamEndCapture(stream, &graph));
    CHECK(hipGraphInstantiate(&executable, graph, nullptr, nullptr, 0));
    hipGraphNode_t root;
    size_t roots = 1;
    CHECK(hipGraphGetRootNodes(graph, &root, &roots));

    if (mode == "disable") CHECK(hipGraphNodeSetEnabled(executable, root, 0));
    CHECK(hipGraphLaunch(executable, stream));
    if (mode == "swap") {
      hipKernelNodeParams other = {dim3(64), nullptr, (void*)swapped, dim3(1), parameters, 0};
      CHECK(hipGraphExecKernelNodeSetParams(executable, root, &other));
    }
    if (mode == "destroy") CHECK(hipGraphExecDestroy(executable));
    CHECK(hipStreamSynchronize(stream));
  }
}
