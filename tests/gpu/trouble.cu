// Runs into trouble after three good kernels, and prints the error that it ends with.
//   trouble fault|hang N    `fault` writes through a null pointer, `hang` runs until a line comes on
//                           stdin, and N kernels are queued behind either
//   trouble streams N       the same fault, while another stream is busy
//   trouble graph N         the same fault, inside a graph
//   trouble none N          no trouble at all
#include <unistd.h>

#include <string>
#include <thread>

#include "common.cuh"

__global__ void before() { spin(10'000); }
__global__ void behind() { spin(2'000); }
__global__ void bystander() { spin(20'000'000); }
__global__ void fault(int* nowhere) {
  spin(50'000'000);
  *nowhere = 1;
}
__global__ void hang(volatile int* told) {
  while (!*told) {
  }
}

int main(int, char** arguments) {
  std::string kind = arguments[1];
  cudaStream_t stream, other;
  int* told;
  CHECK(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
  CHECK(cudaStreamCreateWithFlags(&other, cudaStreamNonBlocking));
  CHECK(cudaMallocHost(&told, sizeof(int)));
  *told = 0;
  // Loading a kernel waits for those that run.
  cudaFuncAttributes attributes;
  for (void* kernel : {(void*)before, (void*)behind, (void*)bystander, (void*)fault, (void*)hang})
    CHECK(cudaFuncGetAttributes(&attributes, kernel));
  auto faulty = [&] { fault<<<2, 32, 0, stream>>>(nullptr); };
  cudaGraphExec_t graph = capture(stream, [&] { before<<<1, 1, 0, stream>>>(), faulty(); });

  for (int i = 0; i < 3; i++) before<<<1, 1, 0, stream>>>();
  for (int i = 0; kind == "streams" && i < 50; i++) bystander<<<1, 1, 0, other>>>();
  if (kind == "hang") {
    std::thread([=] { getchar(), *(volatile int*)told = 1; }).detach();
    hang<<<1, 1, 0, stream>>>(told);
  } else if (kind == "graph") {
    CHECK(cudaGraphLaunch(graph, stream));
  } else if (kind != "none") {
    faulty();
  }
  for (int i = atoi(arguments[2]); i > 0; i--) behind<<<1, 1, 0, stream>>>();
  printf("%d\n", cudaDeviceSynchronize());
}
