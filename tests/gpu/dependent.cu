// 200 times, `producer` works for 200 us and `consumer` for 5 us. With the argument `early` or `graph`,
// `consumer` is a programmatic dependent launch, which starts at once and waits for `producer`.
#include <string>

#include "common.cuh"

__global__ void producer() { cudaTriggerProgrammaticLaunchCompletion(), spin(200000); }
__global__ void consumer() { cudaGridDependencySynchronize(), spin(5000); }

int main(int, char** argv) {
  std::string mode = argv[1];
  load(producer), load(consumer);
  cudaLaunchAttribute attribute{cudaLaunchAttributeProgrammaticStreamSerialization};
  attribute.val.programmaticStreamSerializationAllowed = mode != "plain";
  cudaLaunchConfig_t launch{1, 32, 0, nullptr, &attribute, 1};
  CHECK(cudaStreamCreate(&launch.stream));
  auto submit = [&] {
    for (int i = 0; i < 200; i++) {
      producer<<<1, 32, 0, launch.stream>>>();
      CHECK(cudaLaunchKernelEx(&launch, consumer));
    }
  };
  if (mode == "graph") CHECK(cudaGraphLaunch(capture(launch.stream, submit), launch.stream));
  else submit();
  CHECK(cudaDeviceSynchronize());
}
