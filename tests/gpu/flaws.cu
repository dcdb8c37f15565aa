// `flaws RULE` has the one flaw that the finding of that name is about, and `flaws RULE mended` has none.
// `flaws overlap` runs kernels side by side, on two streams and in a graph.
#include <nvtx3/nvToolsExt.h>

#include <chrono>
#include <string>

#include "common.cuh"

__global__ void compute(int microseconds) { spin(microseconds * 1000ull); }
__global__ void prepare() {}

constexpr size_t SIZE = 8 << 20;
cudaStream_t stream, other;
char *device, *pinned, *pageable;

void run(int microseconds) { compute<<<1, 1, 0, stream>>>(microseconds); }
void copy(void* to, void* from, size_t bytes) { CHECK(cudaMemcpyAsync(to, from, bytes, cudaMemcpyDefault, stream)); }
void wait() { CHECK(cudaStreamSynchronize(stream)); }

// It computes. A thread that sleeps is taken to wait for input, which is no flaw.
void load() {
  nvtxRangePushA("load batch");
  auto end = std::chrono::steady_clock::now() + std::chrono::microseconds(1500);
  while (std::chrono::steady_clock::now() < end) {}
  nvtxRangePop();
}

// Every flaw, as a program may well have them while it starts.
void warm_up() {
  void* scratch;
  for (int i = 0; i < 10; i++) {
    CHECK(cudaMalloc(&scratch, SIZE) || cudaFree(scratch));
    copy(device, pageable, SIZE), copy(device, pinned, 4), copy(device, pinned, 4), wait(), load();
  }
  prepare<<<1, 1, 0, stream>>>(), wait();
}

void overlap() {
  cudaEvent_t forked, joined;
  CHECK(cudaEventCreate(&forked) || cudaEventCreate(&joined));
  auto both = [&] {
    CHECK(cudaEventRecord(forked, stream) || cudaStreamWaitEvent(other, forked));
    run(100), run(100), compute<<<1, 1, 0, other>>>(150), compute<<<1, 1, 0, other>>>(20);
    CHECK(cudaEventRecord(joined, other) || cudaStreamWaitEvent(stream, joined));
  };
  cudaGraphExec_t graph = capture(stream, both);
  for (int i = 0; i < 10; i++) {
    nvtxRangePushA("step");
    nvtxRangeId_t id = nvtxRangeStartA("crossing");
    both(), nvtxRangePop(), nvtxMarkA("replay"), nvtxRangeEnd(id);
    CHECK(cudaGraphLaunch(graph, stream) || cudaMemsetAsync(device, 0, 3'000'000, stream));
    copy(pinned, device, 1'000'000);
  }
}

int main(int count, char** arguments) {
  std::string rule = arguments[1];
  bool is_mended = count > 2;
  CHECK(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking) || cudaStreamCreateWithFlags(&other, cudaStreamNonBlocking));
  CHECK(cudaMalloc(&device, SIZE) || cudaMallocHost(&pinned, SIZE));
  pageable = (char*)calloc(1, SIZE);
  cudaGraphExec_t graph = capture(stream, [] { for (int i = 0; i < 20; i++) run(0); });
  run(0), warm_up();
  if (rule == "overlap") overlap();
  for (int step = 0; step < 120; step++) {
    if (rule == "idle-gaps") is_mended ? (run(3000), load(), wait()) : (load(), run(3000), wait());
    if (rule == "launch-bound" && is_mended) CHECK(cudaGraphLaunch(graph, stream));
    for (int i = 0; rule == "launch-bound" && !is_mended && i < 20; i++) run(0);
    if (rule == "pageable-copies") copy(device, is_mended ? pinned : pageable, SIZE), run(1000);
    if (rule == "tiny-copies") {
      for (int i = 0; i < (is_mended ? 1 : 32); i++) copy(device + 64 * i, pinned + 64 * i, is_mended ? 32 * 64 : 64);
      run(100);
    }
    for (int i = 0; rule == "blocking-in-loop" && i < 8; i++) run(20), is_mended ? void() : wait();
    if (rule == "allocation-in-loop") {
      char* scratch = device;
      CHECK(!is_mended && cudaMalloc(&scratch, 8 * SIZE));
      run(200);
      CHECK(!is_mended && cudaFree(scratch));
    }
  }
  CHECK(cudaDeviceSynchronize());
}
