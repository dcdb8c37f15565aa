// Instantiates a graph while CUPTI is not recording, and then replays it ten times while it is.
// The argument says when: before any `first` work, in a `pause`, or among many `launches`.
#include <cuda_profiler_api.h>
#include <unistd.h>

#include <string>

#include "common.cuh"

__global__ void plain() {}
__global__ void node() { spin(2000); }

int main(int, char** arguments) {
  std::string when = arguments[1];
  cudaStream_t stream;
  CHECK(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
  if (when != "first") {
    CHECK(cudaProfilerStart());
    for (int i = 0; i < 20000; i++) plain<<<1, 1, 0, stream>>>();
    CHECK(cudaDeviceSynchronize());
  }
  if (when == "pause") {
    CHECK(cudaProfilerStop());
    usleep(600000);
  }
  auto submit = [&] {
    for (int i = 0; i < 4; i++) node<<<1, 1, 0, stream>>>();
  };
  cudaGraphExec_t graph = capture(stream, submit);
  if (when == "pause") {
    usleep(600000);
    cudaGraph_t same;
    cudaGraphExecUpdateResultInfo outcome;
    CHECK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    submit();
    CHECK(cudaStreamEndCapture(stream, &same) || cudaGraphExecUpdate(graph, same, &outcome));
  }
  CHECK(cudaProfilerStart());
  for (int i = 0; i < 10; i++) CHECK(cudaGraphLaunch(graph, stream));
  CHECK(cudaDeviceSynchronize());
}
