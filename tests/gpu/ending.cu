// Programs whose start or end is awkward for a timer. Each runs 10 of `work`.
//   _exit, exec: it waits for them, and ends with no exit handler.
//   held: its first kernel waits for the host, which launches the others in the range "late" first.
//   waiting: the same, but its stream waits for the host in a host function.
//   busy: its first kernel takes 0.3 s.
#include <nvtx3/nvToolsExt.h>
#include <unistd.h>

#include <string>

#include "common.cuh"

__global__ void work() { spin(10000); }
__global__ void wait_for(volatile int* flag) {
  while (!*flag) {
  }
}

__global__ void slow() { spin(300000000); }

static void wait_on_host(void* flag) {
  while (!*(volatile int*)flag) usleep(100);
}

int main(int, char** argv) {
  std::string mode = argv[1];
  load(work), load(wait_for);
  int* flag;
  CHECK(cudaMallocHost(&flag, sizeof(int)));
  *flag = 0;
  if (mode == "held") wait_for<<<1, 1>>>(flag);
  if (mode == "waiting") CHECK(cudaLaunchHostFunc(0, wait_on_host, flag));
  if (mode == "busy") slow<<<1, 1>>>();
  nvtxRangePushA("late");
  for (int i = 0; i < 10; i++) work<<<1, 1>>>();
  nvtxRangePop();
  *(volatile int*)flag = 1;
  CHECK(cudaDeviceSynchronize());
  if (mode == "exec") execlp("true", "true", nullptr);
  if (mode == "_exit") _exit(0);
}
