// Replays `begin`, a loop of 20 turns of `turn` and `test`, and `end`: twice before the range "inside", five
// times in it, and twice after it. With the argument `queued` it does not wait between replays.
#include <nvtx3/nvToolsExt.h>

#include "common.cuh"

__device__ int turns_left, turns;

__global__ void begin() { turns_left = 20; }
__global__ void turn() { spin(100000), turns++; }
__global__ void test(cudaGraphConditionalHandle goes_on) { cudaGraphSetConditional(goes_on, --turns_left > 0); }
__global__ void end() { spin(300000); }

static void capture_loop(cudaStream_t stream) {
  cudaStreamCaptureStatus status;
  cudaGraph_t graph;
  const cudaGraphNode_t* before;
  size_t count;
  CHECK(cudaStreamGetCaptureInfo(stream, &status, nullptr, &graph, &before, nullptr, &count));
  cudaGraphNodeParams loop{cudaGraphNodeTypeConditional};
  loop.conditional.type = cudaGraphCondTypeWhile;
  loop.conditional.size = 1;
  CHECK(cudaGraphConditionalHandleCreate(&loop.conditional.handle, graph, 1, cudaGraphCondAssignDefault));
  cudaGraphNode_t node;
  CHECK(cudaGraphAddNode(&node, graph, before, nullptr, count, &loop));
  CHECK(cudaStreamUpdateCaptureDependencies(stream, &node, nullptr, 1, cudaStreamSetCaptureDependencies));

  cudaStream_t inner;
  cudaGraph_t body = loop.conditional.phGraph_out[0];
  CHECK(cudaStreamCreateWithFlags(&inner, cudaStreamNonBlocking));
  CHECK(cudaStreamBeginCaptureToGraph(inner, body, nullptr, nullptr, 0, cudaStreamCaptureModeRelaxed));
  turn<<<1, 1, 0, inner>>>();
  test<<<1, 1, 0, inner>>>(loop.conditional.handle);
  CHECK(cudaStreamEndCapture(inner, &body));
}

int main(int argc, char**) {
  cudaStream_t stream;
  CHECK(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
  cudaGraphExec_t graph = capture(stream, [&] {
    begin<<<1, 1, 0, stream>>>();
    capture_loop(stream);
    end<<<1, 1, 0, stream>>>();
  });
  auto replay = [&](int count) {
    for (int i = 0; i < count; i++) {
      CHECK(cudaGraphLaunch(graph, stream));
      if (argc == 1) CHECK(cudaStreamSynchronize(stream));
    }
  };
  replay(2);
  nvtxRangePushA("inside");
  replay(5);
  nvtxRangePop();
  replay(2);
  CHECK(cudaStreamSynchronize(stream));
  printf("%d\n", value_of(turns));
}
