// What turn.py is to the Python programs, and the kernels that the pairs and the loops share.
#pragma once
#include <algorithm>
#include <chrono>
#include <vector>

#include "../common.cuh"

constexpr int WARM_UP = 3;
// Eight blocks for each multiprocessor of an H100.
constexpr int BLOCKS = 8 * 132, THREADS = 256;

#define FOR_EACH(i, size) for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < (size); i += gridDim.x * blockDim.x)

// Adds the `part` of every thread of the block to `total`.
__device__ inline void add_up(float part, float* total) {
  __shared__ float warps[THREADS / 32];
  for (int distance = 16; distance; distance /= 2) part += __shfl_down_sync(~0u, part, distance);
  if (threadIdx.x % 32 == 0) warps[threadIdx.x / 32] = part;
  __syncthreads();
  if (threadIdx.x) return;
  for (int warp = 1; warp < THREADS / 32; warp++) part += warps[warp];
  atomicAdd(total, part);
}

__device__ inline float neighbors(const float* values, int i, int size) {
  return values[max(i - 1, 0)] + values[min(i + 1, size - 1)];
}

// One Jacobi iteration. It takes about 3 us for each million values on an H100. `residual` may be null.
__global__ void jacobi(const float* __restrict__ from, float* __restrict__ to, int size, float* residual) {
  float squares = 0;
  FOR_EACH(i, size) {
    float value = 0.5f * neighbors(from, i, size) + 1e-3f, change = value - from[i];
    to[i] = value, squares += change * change;
  }
  if (residual) add_up(squares, residual);
}

inline float* zeros(int size) {
  float* values;
  CHECK(cudaMalloc(&values, size * sizeof(float)) || cudaMemset(values, 0, size * sizeof(float)));
  CHECK(cudaDeviceSynchronize());
  return values;
}

struct Field {
  int size;
  float *from = zeros(size), *to = zeros(size);

  void iterate(cudaStream_t stream = 0, float* residual = nullptr) {
    jacobi<<<BLOCKS, THREADS, 0, stream>>>(from, to, size, residual);
    std::swap(from, to);
  }
};

inline long now_ns() { return std::chrono::nanoseconds(std::chrono::steady_clock::now().time_since_epoch()).count(); }

inline void wait_for_turn() {
  puts("ready"), fflush(stdout);
  for (int letter = 0; letter != '\n' && letter != EOF;) letter = getchar();
}

struct Times {
  long total_ns, median_ns;
};

// It waits for the end of its input, so that its exit disturbs no other program's turn.
inline void end_turn() {
  fflush(stdout);
  while (getchar() != EOF) {}
}

// `step` gets its number, which is 0 for the WARM_UP steps before the turn and the WARM_UP at its start.
template <class Step>
Times take_turn(int steps, Step step) {
  Times times;
  // One place calls `step`, so that every step has the same stack.
  for (volatile int phase = 0; phase < 3; phase = phase + 1) {
    if (phase == 1) wait_for_turn();
    std::vector<long> each(phase < 2 ? WARM_UP : steps);
    long start = now_ns();
    for (size_t number = 0; number < each.size(); number++) {
      long before = now_ns();
      step(phase < 2 ? 0 : number);
      each[number] = now_ns() - before;
    }
    CHECK(cudaGetLastError() || cudaDeviceSynchronize());
    times.total_ns = now_ns() - start;
    std::sort(each.begin(), each.end());
    times.median_ns = each[each.size() / 2];
  }
  return times;
}
