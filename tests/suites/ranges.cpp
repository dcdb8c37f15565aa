// Every way to annotate with NVTX, or with AMD defined with ROCTx. It does what its argument names.
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstdio>
#include <string>
#include <thread>

#include "gpu.h"

#ifdef AMD
#include <roctracer/roctx.h>

int main() {
  printf("%d ", roctxRangePushA("outer"));
  roctx_range_id_t id = roctxRangeStartA("started");
  launch(1);
  printf("%d ", roctxRangePushA("inner"));
  launch(2), roctxMarkA("halfway"), roctxRangeStop(id), launch(4);
  printf("%d ", roctxRangePop());
  printf("%d %lx\n", roctxRangePop(), id);
  launch(8);
}
#else
// gpu.h declares the driver in its own way, so cuda.h is kept out. NVTX needs only these types of it.
#define __cuda_cuda_h__
using CUdevice = int;
using CUcontext = struct Context*;
using CUstream = struct Stream*;
using CUevent = struct Event*;
extern "C" int cuProfilerStart(), cuProfilerStop();

#include <nvtx3/nvToolsExtCuda.h>
#include <nvtx3/nvToolsExtPayload.h>

#include <nvtx3/nvtx3.hpp>

struct Library {
  static constexpr const char* name = "library";
};

void all() {
  nvtxRangePushA("before the GPU"), nvtxRangePop();
  nvtxNameOsThreadA(syscall(SYS_gettid), "conductor");
  printf("%d\n", nvtxRangePushA("outer"));
  launch(1), upload(100);
  nvtxNameCuStreamA(nullptr, "default lane");
  for (int i = 0; i < 1000; i++) nvtxRangePushW(L"stép"), launch(2), nvtxRangePop();
  nvtxRangeId_t started = nvtxRangeStartA("started");
  std::thread([&] { launch(4), nvtxRangePushA("worker"), launch(8), nvtxRangePop(); }).join();
  launch(16);
  std::thread([&] { nvtxRangeEnd(started); }).join();
  {
    // Each domain has a stack of its own.
    nvtx3::scoped_range_in<Library> range{nvtx3::registered_string_in<Library>{"registered"}};
    launch(32), nvtxRangePop(), launch(64), nvtxMarkA("here"), nvtx3::mark_in<Library>("here");
  }
  nvtxRangePushA("again"), nvtxRangePushA("again"), launch(128), nvtxRangePop();
  nvtxRangePopPayload(nullptr, nullptr, 0);
  synchronize();
}

void steps() {
  launch(100), upload(1 << 20);
  nvtxRangePushA("epoch");
  for (int i = 0; i < 3; i++) {
    // The timer rests in the longer pause.
    usleep(i == 1 ? 500'000 : 0);
    cuProfilerStart(), cuProfilerStart(), launch(1);
    nvtxRangePushA("step"), launch(2), std::thread([] { launch(4); }).join(), nvtxRangePop();
    cuProfilerStop(), launch(50);
  }
  nvtxRangePop();
}

int main(int, char** arguments) {
  std::string what = arguments[1];
  if (what == "all") all();
  if (what == "steps") steps();
  if (what == "unbalanced") launch(1), nvtxRangePop(), nvtxRangeEnd(12344), nvtxRangePushA("forgotten"), launch(2);
  if (what == "fork") nvtxRangePushA("parent"), launch(1), fork() ? wait(0) : (launch(2), 0), nvtxRangePop();
}
#endif
