// `device_launch N` has the GPU launch work by itself, and prints how often `leaf` ran.
//   With -rdc=true -DCHILDREN, each of 10 kernels launches N children.
//   Otherwise each of 5 replays launches its own graph again, for N runs in all.

#include "common.cuh"

__device__ int leaves;

__global__ void leaf() { spin(100000), atomicAdd(&leaves, 1); }

#ifdef CHILDREN
__global__ void spawn(int count) {
  for (int i = 0; i < count; i++) leaf<<<1, 1>>>();
}

static void submit(cudaStream_t stream, int count) {
  for (int i = 0; i < 10; i++) spawn<<<1, 1, 0, stream>>>(count);
}
#else
__global__ void relaunch(int runs) {
  if (leaves % runs != 0) cudaGraphLaunch(cudaGetCurrentGraphExec(), cudaStreamGraphTailLaunch);
}

static void submit(cudaStream_t stream, int runs) {
  cudaGraphExec_t graph = capture(
      stream, [&] { leaf<<<1, 1, 0, stream>>>(), relaunch<<<1, 1, 0, stream>>>(runs); },
      cudaGraphInstantiateFlagDeviceLaunch);
  CHECK(cudaGraphUpload(graph, stream));
  for (int i = 0; i < 5; i++) {
    CHECK(cudaGraphLaunch(graph, stream));
    CHECK(cudaStreamSynchronize(stream));
  }
}
#endif

int main(int, char** argv) {
  cudaStream_t stream;
  CHECK(cudaStreamCreate(&stream));
  submit(stream, atoi(argv[1]));
  CHECK(cudaDeviceSynchronize());
  printf("%d\n", value_of(leaves));
}
