// A HIP program whose work is known by construction. It runs on an AMD GPU, or on hsa.cpp.
// What it prints must be the same traced and untraced.
#include <hip/hip_runtime.h>

#include <cstdio>
#include <thread>
#include <vector>

#define CHECK(call) \
  if (int error = (call)) return printf("%s gave %d\n", #call, error), 1

// HIP 6.0 has it only under its C++ name.
hipError_t hipExtModuleLaunchKernel(hipFunction_t, uint32_t, uint32_t, uint32_t, uint32_t, uint32_t, uint32_t,
                                               size_t, hipStream_t, void**, void**, hipEvent_t, hipEvent_t, uint32_t);

template <class T> __global__ void scale(T* x) { x[threadIdx.x] *= 2; }
__global__ void per_thread(float*) {}
__global__ void with_events(float*) {}
__global__ void by_pointer(float*) {}
__global__ void in_graph(float*) {}
__global__ void in_thread(float*) {}
__global__ void at_exit(float*) {}

// Its argument is the code object of module.hip.
int main(int, char** arguments) {
  constexpr size_t MIB = 1 << 20;
  std::vector<char> pageable(4 * MIB, 7), back(4 * MIB);
  float *x, *y, *pinned, milliseconds;
  hipStream_t stream;
  CHECK(hipMalloc(&x, 4 * MIB));
  CHECK(hipMalloc(&y, 2 * MIB));
  CHECK(hipHostMalloc(&pinned, MIB));
  CHECK(hipStreamCreate(&stream));
  CHECK(hipMemcpy(x, pageable.data(), 4 * MIB, hipMemcpyDefault));
  CHECK(hipMemcpyWithStream(back.data(), x, 3 * MIB, hipMemcpyDeviceToHost, stream));
  printf("copied back %d\n", back[MIB]);
  CHECK(hipMemcpyAsync(y, pinned, MIB, hipMemcpyDefault, stream));
  CHECK(hipMemcpyDtoDAsync(y, x, 4096, stream));
  CHECK(hipMemsetAsync(y, 0, 8192, stream));

  void* parameters[] = {&x};
  for (int i = 0; i < 5; i++) scale<<<dim3(4, 2), 64, 128, stream>>>(x);
  CHECK(hipLaunchKernel_spt((void*)per_thread, 2, 64, parameters, 0, nullptr));
  CHECK(hipConfigureCall(3, 64, 0, stream));
  CHECK(hipSetupArgument(&x, sizeof x, 0));
  CHECK(hipLaunchByPtr((void*)by_pointer));

  scale<<<1, 4096, 0, stream>>>(x);
  printf("a failed launch leaves an error: %d\n", hipGetLastError() != hipSuccess);
  (void)hipMemcpyAsync(nullptr, x, 16, hipMemcpyDefault, stream);
  printf("a failed copy leaves %d\n", hipGetLastError());

  void* too_large;
  (void)hipMalloc(&too_large, 1024 * 1024 * MIB);
  printf("a failed allocation leaves %d\n", hipGetLastError());

  hipEvent_t start, stop;
  CHECK(hipEventCreate(&start));
  CHECK(hipEventCreate(&stop));
  CHECK(hipExtLaunchKernel((void*)with_events, 1, 64, parameters, 0, stream, start, stop, 0));
  CHECK(hipEventSynchronize(stop));
  CHECK(hipEventElapsedTime(&milliseconds, start, stop));
  printf("its own events work: %d\n", milliseconds > 0);

  hipModule_t module;
  hipFunction_t function;
  CHECK(hipModuleLoad(&module, arguments[1]));
  CHECK(hipModuleGetFunction(&function, module, "from_module"));
  CHECK(hipModuleLaunchKernel(function, 6, 1, 1, 64, 1, 1, 0, stream, parameters, nullptr));
  CHECK(hipExtModuleLaunchKernel(function, 7 * 64, 1, 1, 64, 1, 1, 0, stream, parameters, nullptr, nullptr, nullptr, 0));

  hipGraph_t graph;
  hipGraphExec_t executable;
  CHECK(hipStreamBeginCapture(stream, hipStreamCaptureModeGlobal));
  for (int i = 0; i < 3; i++) in_graph<<<1, 64, 0, stream>>>(x);
  std::this_thread::sleep_for(std::chrono::milliseconds(100));
  CHECK(hipStreamEndCapture(stream, &graph));
  CHECK(hipGraphInstantiate(&executable, graph, nullptr, nullptr, 0));
  for (int i = 0; i < 2; i++) CHECK(hipGraphLaunch(executable, stream));
  hipEvent_t replayed;
  CHECK(hipEventCreate(&replayed));
  CHECK(hipEventRecord(replayed, stream));
  CHECK(hipStreamWaitEvent(stream, replayed, 0));
  CHECK(hipLaunchHostFunc(stream, [](void*) { puts("on the host"); }, nullptr));
  CHECK(hipStreamSynchronize(stream));

  std::vector<std::thread> threads;
  for (int i = 0; i < 4; i++) threads.emplace_back([=] { in_thread<<<1, 64, 0, stream>>>(x); });
  for (auto& thread : threads) thread.join();
  CHECK(hipDeviceSynchronize());
  for (int i = 0; i < 3; i++) at_exit<<<1, 64, 0, stream>>>(x);
}
