// Each kernel's grid is the line that launches it: directly, in a capture, and as a node added by hand.
#include <nvtx3/nvToolsExt.h>

#include "common.cuh"

__global__ void plain(char*) {}
template <class T>
__global__ void templated(T) {}
__global__ void node() {}

static inline void helper(char* data) { plain<<<__LINE__, 1>>>(data); }

static cudaGraph_t captured(cudaStream_t stream, cudaStream_t side, char* data) {
  cudaEvent_t event;
  cudaGraph_t graph;
  CHECK(cudaEventCreate(&event));
  CHECK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
  node<<<__LINE__, 1, 0, stream>>>();
  CHECK(cudaEventRecord(event, stream) || cudaStreamWaitEvent(side, event));
  nvtxRangePushA("side");
  node<<<__LINE__, 1, 0, side>>>();
  CHECK(cudaMemsetAsync(data, 0, __LINE__, side));
  nvtxRangePop();
  node<<<__LINE__, 1, 0, stream>>>();
  CHECK(cudaEventRecord(event, side) || cudaStreamWaitEvent(stream, event));
  node<<<__LINE__, 1, 0, stream>>>();
  CHECK(cudaStreamEndCapture(stream, &graph));
  return graph;
}

static cudaGraph_t child(cudaStream_t stream, bool is_first) {
  cudaGraph_t graph;
  CHECK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
  if (is_first) node<<<__LINE__, 1, 0, stream>>>();
  node<<<__LINE__, 1, 0, stream>>>();
  CHECK(cudaStreamEndCapture(stream, &graph));
  return graph;
}

static cudaGraph_t by_hand(cudaStream_t stream) {
  cudaGraph_t graph;
  cudaGraphNode_t nodes[5];
  CHECK(cudaGraphCreate(&graph, 0));
  cudaKernelNodeParams launch{(void*)node, 1, 1};
  launch.gridDim = __LINE__, cudaGraphAddKernelNode(&nodes[0], graph, nullptr, 0, &launch);
  CHECK(cudaGraphAddChildGraphNode(&nodes[1], graph, &nodes[0], 1, child(stream, true)));
  launch.gridDim = __LINE__, cudaGraphAddKernelNode(&nodes[2], graph, &nodes[1], 1, &launch);
  CHECK(cudaGraphAddChildGraphNode(&nodes[3], graph, &nodes[0], 1, child(stream, false)));
  launch.gridDim = __LINE__, cudaGraphAddKernelNode(&nodes[4], graph, nullptr, 0, &launch);
  return graph;
}

int main() {
  static char host[1000];
  char* data;
  cudaStream_t stream, side;
  CHECK(cudaMalloc(&data, sizeof host) || cudaStreamCreate(&stream) || cudaStreamCreate(&side));
  cudaGraphExec_t graphs[2];
  CHECK(cudaGraphInstantiate(&graphs[0], captured(stream, side, data), 0));
  CHECK(cudaGraphInstantiate(&graphs[1], by_hand(stream), 0));
  nvtxRangePushA("steps");
  for (int step = 0; step < 3; step++) {
    plain<<<__LINE__, 1>>>(data);
    templated<<<__LINE__, 1>>>(1.5f);
    helper(data);
    CHECK(cudaMemcpy(host, data, __LINE__, cudaMemcpyDeviceToHost));
    for (cudaGraphExec_t graph : graphs) CHECK(cudaGraphLaunch(graph, stream));
  }
  CHECK(cudaDeviceSynchronize());
  nvtxRangePop();
}
