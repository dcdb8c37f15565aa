// `loops solver` is a loop that times its own steps, like those of loops.py.
// `loops short-kernels` runs for 3 s, and `loops long-kernels` until its input ends.
#include <poll.h>

#include <map>
#include <string>

#include "pairs/turn.cuh"

constexpr int SIZE = 32 << 20;

void answer(int steps, Times times) {
  printf("{\"steps\": %d, \"total_ns\": %ld, \"median_ns\": %ld}\n", steps, times.total_ns, times.median_ns), end_turn();
}

__global__ void multiply(const float* p, float* q) { FOR_EACH(i, SIZE) q[i] = 3 * p[i] - neighbors(p, i, SIZE); }

__global__ void dot(const float* a, const float* b, float* total) {
  float part = 0;
  FOR_EACH(i, SIZE) part += a[i] * b[i];
  add_up(part, total);
}

// to = a + b * sign * above / below
__global__ void combine(float* to, const float* a, const float* b, float sign, const float* above, const float* below) {
  float factor = sign * *above / (*below + 1e-30f);
  FOR_EACH(i, SIZE) to[i] = a[i] + b[i] * factor;
}

// Conjugate gradients.
void solver() {
  constexpr int STEPS = 500, ALL = STEPS + 2 * WARM_UP;
  float *x = zeros(SIZE), *r = zeros(SIZE), *p = zeros(SIZE), *q = zeros(SIZE);
  float *rr = zeros(ALL + 1), *pq = zeros(ALL), residual;
  for (float* values : {r, p}) CHECK(cudaMemset(values, 0x3c, SIZE * sizeof(float)));
  dot<<<BLOCKS, THREADS>>>(r, r, rr);
  answer(ALL, take_turn(STEPS, [&](int) {
    multiply<<<BLOCKS, THREADS>>>(p, q);
    dot<<<BLOCKS, THREADS>>>(p, q, pq);
    combine<<<BLOCKS, THREADS>>>(x, x, p, 1, rr, pq);
    combine<<<BLOCKS, THREADS>>>(r, r, q, -1, rr, pq);
    dot<<<BLOCKS, THREADS>>>(r, r, rr + 1);
    combine<<<BLOCKS, THREADS>>>(p, r, p, 1, rr + 1, rr);
    rr++, pq++;
    CHECK(cudaMemcpy(&residual, rr, sizeof residual, cudaMemcpyDeviceToHost));
  }));
}

void short_kernels() {
  Field field{10 << 20};
  wait_for_turn();
  long start = now_ns();
  int steps = 0;
  for (; now_ns() - start < 3'000'000'000; steps++) field.iterate();
  CHECK(cudaGetLastError() || cudaDeviceSynchronize());
  long total = now_ns() - start;
  answer(steps, {total, total / steps});
}

__global__ void occupy() { spin(20'000'000); }

void long_kernels() {
  load(occupy);
  wait_for_turn();
  for (pollfd input = {0, POLLIN}; poll(&input, 1, 0) == 0;) {
    occupy<<<BLOCKS, THREADS>>>();
    CHECK(cudaGetLastError() || cudaDeviceSynchronize());
  }
}

int main(int, char** arguments) {
  std::map<std::string, void (*)()> loops = {{"solver", solver}, {"short-kernels", short_kernels}, {"long-kernels", long_kernels}};
  loops.at(arguments[1])();
}
