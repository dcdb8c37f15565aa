// churn update|new|edit: replays 2,000 graphs of 32 kernels under one handle, or each under a new one.
// It prints how often each kernel ran.
#include <string>

#include "common.cuh"

__device__ int usual_runs, rare_runs;
__global__ void usual() { usual_runs++; }
__global__ void rare() { rare_runs++; }

int main(int, char** argv) {
  std::string way = argv[1];
  cudaStream_t stream;
  CHECK(cudaStreamCreate(&stream));
  cudaGraphExec_t executable = nullptr;
  cudaGraphNode_t nodes[32];
  for (int round = 0; round < 2000; round++) {
    auto kernel = round % 4 ? usual : rare;
    if (way == "edit" && executable) {
      cudaKernelNodeParams parameters = {(void*)kernel, 1, 1};
      CHECK(cudaGraphExecKernelNodeSetParams(executable, nodes[round % 31], &parameters));
      CHECK(cudaGraphNodeSetEnabled(executable, nodes[31], round % 3 == 0));
    } else {
      cudaGraph_t graph;
      size_t count = 32;
      cudaGraphExecUpdateResultInfo result;
      CHECK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
      for (auto& _ : nodes) kernel<<<1, 1, 0, stream>>>();
      CHECK(cudaStreamEndCapture(stream, &graph) || cudaGraphGetNodes(graph, nodes, &count));
      if (executable && way == "new") CHECK(cudaGraphExecDestroy(executable));
      CHECK(executable && way == "update" ? cudaGraphExecUpdate(executable, graph, &result)
                                          : cudaGraphInstantiate(&executable, graph, 0));
      if (way != "edit") CHECK(cudaGraphDestroy(graph));
    }
    CHECK(cudaGraphLaunch(executable, stream) || cudaStreamSynchronize(stream));
  }
  printf("{\"usual\": %d, \"rare\": %d}\n", value_of(usual_runs), value_of(rare_runs));
}
