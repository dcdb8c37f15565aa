// A loop of 100 steps that leaks 4 MiB in each, from the allocator that the argument names: malloc, async, pinned
// or managed. With none it leaks nothing, and with full it leaks 2 GiB a step until the GPU has no more.
#include <string>

#include "common.cuh"

const size_t MIB = 1 << 20;

__global__ void use(char* block) { *block = 1, spin(200000); }

int main(int, char** argv) {
  std::string mode = argv[1];
  cudaStream_t stream;
  CHECK(cudaStreamCreate(&stream));
  char *state, *scratch, *lost;
  CHECK(cudaMalloc(&state, 256 * MIB));  // line: state
  for (int step = 0; step < 100; step++) {
    CHECK(cudaMallocAsync(&scratch, 32 * MIB, stream));
    use<<<1, 1, 0, stream>>>(scratch);
    if (mode == "malloc") CHECK(cudaMalloc(&lost, 4 * MIB));                // line: malloc
    if (mode == "async") CHECK(cudaMallocAsync(&lost, 4 * MIB, stream));    // line: async
    if (mode == "pinned") CHECK(cudaMallocHost(&lost, 4 * MIB));            // line: pinned
    if (mode == "managed") CHECK(cudaMallocManaged(&lost, 4 * MIB));        // line: managed
    if (mode == "full") CHECK(cudaMalloc(&lost, 2048 * MIB));               // line: full
    use<<<2, 1, 0, stream>>>(state);
    CHECK(cudaFreeAsync(scratch, stream));
    CHECK(cudaStreamSynchronize(stream));
  }
  CHECK(cudaFree(state));
  CHECK(cudaDeviceReset());
}
