// `with_cuda NAME` has one flaw, at its `// line:` comment. `with_cuda NAME mended` has none.
#include <unistd.h>

#include <map>
#include <string>

#include "turn.cuh"

bool is_mended;
cudaStream_t stream, side;

template <class Step>
void run(int steps, Step step) {
  printf("{\"steps\": %d, \"total_ns\": %ld}\n", steps, take_turn(steps, step).total_ns), end_turn();
}

void residual() {
  constexpr int STEPS = 12000;
  Field field{10 << 20};
  float *residuals = zeros(STEPS), latest;
  run(STEPS, [&](int number) {
    field.iterate(0, residuals + number);
    if (is_mended && number % 50) return;
    CHECK(cudaMemcpy(&latest, residuals + number, sizeof latest, cudaMemcpyDeviceToHost));  // line: residual
  });
}

void instantiate() {
  Field field{5 << 20};
  cudaGraph_t graph;
  cudaGraphExec_t executable;
  load(jacobi);
  CHECK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
  for (int i = 0; i < 400; i++) field.iterate(stream);
  CHECK(cudaStreamEndCapture(stream, &graph) || cudaGraphInstantiate(&executable, graph, 0));
  run(70, [&](int) {
    if (!is_mended) CHECK(cudaGraphExecDestroy(executable) || cudaGraphInstantiate(&executable, graph, 0));  // line: instantiate
    CHECK(cudaGraphLaunch(executable, stream) || cudaStreamSynchronize(stream));
  });
}

void write_log(void*) { usleep(2000); }

void callback() {
  Field field{64 << 20};
  cudaEvent_t computed;
  CHECK(cudaEventCreateWithFlags(&computed, cudaEventDisableTiming));
  run(90, [&](int) {
    for (int i = 0; i < 24; i++) field.iterate(stream);
    if (is_mended) CHECK(cudaEventRecord(computed, stream) || cudaStreamWaitEvent(side, computed));
    CHECK(cudaLaunchHostFunc(is_mended ? side : stream, write_log, nullptr));  // line: callback
  });
}

__global__ void damp(float* values, int size) { FOR_EACH(i, size) values[i] *= 0.99f; }

void few_blocks() {
  Field field{64 << 20};
  run(90, [&](int) {
    for (int i = 0; i < 20; i++) field.iterate(stream);
    damp<<<is_mended ? BLOCKS : 8, THREADS, 0, stream>>>(field.from, 16 << 20);  // line: few-blocks
  });
}

int main(int count, char** arguments) {
  std::map<std::string, void (*)()> pairs = {
      {"residual", residual}, {"instantiate", instantiate}, {"callback", callback}, {"few-blocks", few_blocks}};
  is_mended = count > 2;
  CHECK(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking) || cudaStreamCreateWithFlags(&side, cudaStreamNonBlocking));
  pairs.at(arguments[1])();
}
