// `micro truth` runs kernels that spin for a known time, on a busy and on an idle stream.
// `micro steady` keeps the GPU busy for three seconds.
// `micro flood` launches a million and a half empty kernels.
#include <unistd.h>

#include <string>

#include "common.cuh"

template <int microseconds> __global__ void busy() { spin(microseconds * 1000); }
template <int microseconds> __global__ void idle() { spin(microseconds * 1000); }
__global__ void hold_the_stream() { spin(20'000'000); }

template <int microseconds>
void truth(cudaStream_t stream) {
  // The first launch loads the kernel, which would let the stream run dry.
  busy<microseconds><<<1, 1, 0, stream>>>();
  hold_the_stream<<<1, 1, 0, stream>>>();
  for (int i = 0; i < 100; i++) busy<microseconds><<<1, 1, 0, stream>>>();
  for (int i = 0; i < 100; i++) {
    CHECK(cudaDeviceSynchronize());
    usleep(50);
    idle<microseconds><<<1, 1, 0, stream>>>();
  }
}

int main(int count, char** arguments) {
  cudaStream_t stream;
  CHECK(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
  if (count > 1 && arguments[1] == std::string("steady")) {
    for (int i = 0; i < 150; i++) hold_the_stream<<<1024, 256, 0, stream>>>();
  } else if (count > 1 && arguments[1] == std::string("flood")) {
    for (int i = 0; i < 1'500'000; i++) busy<0><<<1, 1, 0, stream>>>();
  } else {
    for (auto run : {truth<0>, truth<2>, truth<10>, truth<100>, truth<1000>}) run(stream);
  }
  CHECK(cudaDeviceSynchronize());
}
