// A loop that replays a graph and leaks. Five of its steps are a capture range. It loads module.co from the working folder.
#include <hip/hip_runtime.h>

#include <cstdio>

#define CHECK(call) \
  if (int error = (call)) return printf("%s gave %d\n", #call, error), 1

__global__ void plain(float*) {}
__global__ void captured(float*) {}
__global__ void swapped(float*) {}

int main() {
  float* x;
  void* parameters[] = {&x};
  hipStream_t stream;
  hipModule_t module;
  hipFunction_t function;
  CHECK(hipMalloc(&x, 4096));
  CHECK(hipStreamCreate(&stream));
  CHECK(hipModuleLoad(&module, "module.co"));
  CHECK(hipModuleGetFunction(&function, module, "from_module"));

  hipGraph_t graph;
  hipGraphExec_t executable, twin;
  CHECK(hipStreamBeginCapture(stream, hipStreamCaptureModeGlobal));
  for (int i = 0; i < 2; i++) captured<<<1, 64, 0, stream>>>(x);
  CHECK(hipModuleLaunchKernel(function, 1, 1, 1, 64, 1, 1, 0, stream, parameters, nullptr));
  CHECK(hipStreamEndCapture(stream, &graph));
  CHECK(hipGraphInstantiate(&executable, graph, nullptr, nullptr, 0));
  CHECK(hipGraphInstantiate(&twin, graph, nullptr, nullptr, 0));
  hipGraphNode_t first;
  size_t roots = 1;
  CHECK(hipGraphGetRootNodes(graph, &first, &roots));

  for (int step = 0; step < 30; step++) {
    if (step == 20) {
      hipKernelNodeParams other = {dim3(64), nullptr, (void*)swapped, dim3(1), parameters, 0};
      CHECK(hipGraphExecKernelNodeSetParams(executable, first, &other));
    }
    if (step == 5) (void)hipProfilerStart();
    void* leaked;
    CHECK(hipMalloc(&leaked, 1 << 20));
    plain<<<1, 64, 0, stream>>>(x);
    // HIP 7 may report a replay after the wait for it has returned, so the graph rests before it is changed.
    CHECK(hipGraphLaunch(step / 10 == 1 ? twin : executable, stream));
    if (step == 9) (void)hipProfilerStop();
    CHECK(hipStreamSynchronize(stream));
  }
}
