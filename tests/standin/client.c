// A CUDA program that does what its arguments say, in order. It reaches the driver by linking if
// LINKED is defined, and otherwise as a runtime does: by dlsym, or with PROC by cuGetProcAddress.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "standin.h"

typedef uint64_t U;
#define LAUNCH (U, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, U, U**, void*)
// Each function's name, the suffix of its export, and its parameters.
#define DRIVER(F)                                                                                    \
  F(cuInit, , (unsigned)) F(cuDevicePrimaryCtxRetain, , (U*, int)) F(cuCtxSynchronize, , (void))     \
  F(cuDevicePrimaryCtxReset, _v2, (int)) F(cuDevicePrimaryCtxRelease, _v2, (int))                    \
  F(cuModuleLoadData, , (U*, void*)) F(cuModuleUnload, , (U)) F(cuLaunchKernel, , LAUNCH)            \
  F(cuModuleGetFunction, , (U*, U, const char*)) F(cuStreamCreate, , (U*, unsigned))                 \
  F(cuStreamBeginCapture, _v2, (U, int)) F(cuStreamEndCapture, , (U, U*)) F(cuGraphLaunch, , (U, U)) \
  F(cuMemAlloc, _v2, (U*, U)) F(cuMemAllocHost, _v2, (U*, U)) F(cuMemFree, _v2, (U))                 \
  F(cuMemcpy, , (U, U, U)) F(cuMemcpyAsync, , (U, U, U, U)) F(cuMemcpyHtoD, _v2, (U, U, U))          \
  F(cuMemsetD32Async, , (U, unsigned, U, U)) F(cuMemAllocManaged, , (U*, U, unsigned))               \
  F(cuMemPrefetchAsync, , (U, U, int, U)) F(cuStreamSynchronize, , (U))

#define FIELD(name, suffix, parameters) int(*name) parameters;
static struct {
  DRIVER(FIELD) FIELD(per_thread_launch, , LAUNCH)
} cu;

#ifdef LINKED
#define FIND(name, suffix, flags) ({ extern int name##suffix(); (void*)name##suffix; })
#elif defined PROC
#define FIND(name, suffix, flags) ({ void* found; look_up(#name, &found, 12000, flags); found; })
#else
#define FIND(name, suffix, flags) dlsym(driver, #name #suffix)
#endif

static U stream;

static void start(const char* path) {
#ifndef LINKED
  const char* way = getenv("CLIENT_OPENS") ?: "";
  if (!strcmp(way, "again")) {
    void* first = dlopen("libcuda.so.1", RTLD_NOW);
    (void)!dlsym(first, "cuLaunchKernel"), dlclose(first);
  }
  void* driver = dlopen(*way == '/' ? way : path, RTLD_NOW | RTLD_LOCAL | (strcmp(way, "deep") ? 0 : RTLD_DEEPBIND));
  if (!driver) puts("no driver"), exit(0);
#endif
#ifdef PROC
  int (*look_up)(const char*, void**, int, U) = dlsym(driver, "cuGetProcAddress");
#endif
#define BIND(name, suffix, parameters) cu.name = FIND(name, suffix, 0);
  DRIVER(BIND)
  cu.per_thread_launch = FIND(cuLaunchKernel, _ptsz, 2);
  if (cu.cuInit(0)) puts("no device"), exit(0);
  cu.cuDevicePrimaryCtxRetain(&(U){0}, 0);
  cu.cuStreamCreate(&stream, 1);
}

static U kernel(const char* name) {
  U module, function;
  cu.cuModuleLoadData(&module, "");
  cu.cuModuleGetFunction(&function, module, name);
  return function;
}

static int launch(U function, unsigned block, U ns) {
  return cu.cuLaunchKernel(function, 4, 2, 1, block, 1, 1, 48, stream, (U*[]){&ns}, 0);
}

static void copies(void) {
  U a, b, pinned, pageable = (U)&a;
  cu.cuMemAlloc(&a, 1 << 20), cu.cuMemAlloc(&b, 2 << 20), cu.cuMemAllocHost(&pinned, 8 << 20);
  cu.cuMemcpyHtoD(a, pageable, 1000);
  cu.cuMemcpyAsync(a, pinned, 3000, stream);
  cu.cuMemcpy(pageable, a, 28);
  cu.cuMemcpyAsync(b, a, 500, stream);
  cu.cuMemsetD32Async(b, 0, 100, stream);
  cu.cuMemFree(b), cu.cuMemAlloc(&b, 1 << 20);
}

static void managed(void) {
  U address;
  cu.cuMemAllocManaged(&address, 4 << 20, 1), cu.cuMemPrefetchAsync(address, 1 << 20, 0, stream);
}

// Launches a library's kernel by both of its handles, which needs CUDA 12.
static void library(void) {
  void* driver = dlopen("libcuda.so.1", RTLD_NOW);
  int (*get_kernel)(U*, U, const char*) = dlsym(driver, "cuLibraryGetKernel");
  int (*get_function)(U*, U) = dlsym(driver, "cuKernelGetFunction");
  U library, kernel, function;
  cu.cuModuleLoadData(&library, ""), get_kernel(&kernel, library, "from_library"), get_function(&function, kernel);
  launch(kernel, 32, 10), launch(function, 32, 10);
}

// Captures two kernels for `pause_ms`, and replays them.
static void graph(const char* second, U replays, U pause_ms) {
  U graph;
  cu.cuStreamBeginCapture(stream, 0);
  launch(kernel("first_node"), 32, 20000), launch(kernel(second), 32, 30000);
  usleep(pause_ms * 1000);
  cu.cuStreamEndCapture(stream, &graph);
  while (replays--) cu.cuGraphLaunch(graph, stream);
}

static struct { U count, per_second, shared, ns; } plan;

// Each thread launches a kernel of its own name.
static void* launch_as_planned(void* number) {
  char name[32];
  snprintf(name, sizeof name, "thread_%ld", (long)number);
  U function = kernel(name), began = clock_ns(CLOCK_MONOTONIC), ns = plan.ns * (1 + (long)number);
  for (U i = 0; i < plan.count; i++) {
    if (plan.per_second && i % 128 == 0) sleep_until(began + i * 1000000000 / plan.per_second);
    cu.per_thread_launch(function, 1, 1, 1, 1, 1, 1, 0, plan.shared ? stream : 0, (U*[]){&ns}, 0);
  }
  return 0;
}

static void threads(long count) {
  pthread_t threads[count];
  for (long i = 0; i < count; i++) pthread_create(&threads[i], 0, launch_as_planned, (void*)i);
  for (long i = 0; i < count; i++) pthread_join(threads[i], 0);
}

// Counts each launch in `path` after it has returned, until it is killed.
static void count_launches(const char* path) {
  int file = open(path, O_WRONLY | O_CREAT, 0600);
  for (U function = kernel("counted"), count = 1;; count++) {
    launch(function, 32, 100);
    if (pwrite(file, &count, sizeof count, 0) < 0) abort();
  }
}

static void own_profiler(const char* path) {
  int (*subscribe)(void**, void*, void*) = dlsym(dlopen(path, RTLD_NOW), "cuptiSubscribe");
  printf("subscribed: %d\n", subscribe(&(void*){0}, getpid, 0));
}

static void huge_name(void) {
  char* name = memset(calloc(1, (1 << 20) + 1), 'k', 1 << 20);
  launch(kernel(memcpy(name, "\xff<b>\"", 5)), 32, 10);
}

// Forks and spawns children, which use no GPU, while another thread launches.
static void breed(void) {
  pthread_t thread;
  plan.count = 20000, plan.per_second = 100000, plan.ns = 10;
  pthread_create(&thread, 0, launch_as_planned, 0);
  for (int i = 0, status; i < 40; i++) {
    if (fork() == 0) exit(0);
    if (wait(&status) < 0 || status || system("true")) puts("a child failed");
    if (vfork() == 0) _exit(execlp("true", "true", NULL));
    if (wait(&status) < 0 || status) puts("a child failed");
  }
  pthread_join(thread, 0);
}

// One of Open MPI's ranks. Each step computes, and then has a collective that lasts until the slow rank
// has computed too. The ranks keep in step by the clock.
static void job(U steps, U slow) {
  const U step = 50000000, own = atoi(getenv("OMPI_COMM_WORLD_RANK")) == slow ? 30000000 : 5000000;
  for (U compute = kernel("compute"), reduce = kernel("_Z40ncclDevKernel_AllReduce_Sum_f32_RING_LLv"); steps--;) {
    sleep_until((clock_ns(CLOCK_MONOTONIC) / step + 1) * step);
    launch(compute, 32, own), launch(reduce, 32, 31000000 - own), cu.cuCtxSynchronize();
  }
}

// A loop as long as a burst of --light, in which one kernel takes longer after one neighbour than after another.
static void pattern(U steps) {
  for (U shared = kernel("shared"), first = kernel("first"), second = kernel("second"); steps--;)
    for (int i = 0; i < 32; i++) launch(i ? second : first, 32, 100), launch(shared, 32, i ? 200 : 9000);
}

// Kernels whose times do not compress.
static void noise(U count) {
  for (U function = kernel("noise"); count--;) launch(function, 1 + rand() % 1024, rand() % 512);
}

// Kernels that each have a long name of their own, and so a row in the summary.
static void distinct(U count) {
  for (char name[101] = ""; count--; launch(kernel(name), 32, 10)) {
    for (int i = 0; i < 100; i++) name[i] = 'g' + rand() % 20;
  }
}

// Uses many streams, each once.
static void streams(U count) {
  for (U function = kernel("brief"); count--; cu.cuStreamSynchronize(stream))
    cu.cuStreamCreate(&stream, 1), launch(function, 32, 10);
}

// Asks for a function as a much later CUDA would.
static void future(void) {
  int (*look_up)(const char*, void*, int, U) = dlsym(dlopen("libcuda.so.1", RTLD_NOW), "cuGetProcAddress"), (*novel)(double);
  look_up("cuMemcpy", &novel, 90000, 0), printf("%d\n", novel(42.0));
}

__attribute__((constructor)) static void constructor(void) {
  if (getenv("CLIENT_CONSTRUCTS")) start("libcuda.so.1"), launch(kernel("in_constructor"), 32, 10);
}

static int launches_in_destructor;
__attribute__((destructor)) static void destructor(void) {
  if (launches_in_destructor) launch(kernel("in_destructor"), 32, 10);
}

static void launch_at_exit(void) { launch(kernel("at_exit"), 32, 1000); }
static volatile int signals;
static void count_signal(int signal) { signals++; }

int main(int count, char** words) {
  setvbuf(stdout, 0, _IOLBF, 0);
  start("libcuda.so.1");
#define IS(command) (!strcmp(word, command))
#define NUMBER strtoull(*words++, 0, 10)
  words++;
  for (const char* word; (word = *words++);) {
    if (IS("launch")) {  // NAME COUNT NANOSECONDS
      U function = kernel(*words++), times = NUMBER, ns = NUMBER;
      while (times--) launch(function, 32, ns);
    } else if (IS("reload")) {
      for (int i = 0; i < 2; i++) {
        U function = kernel(i ? "reloaded" : "unloaded");
        launch(function, 32, 1000), cu.cuModuleUnload(function);
      }
    } else if (IS("graph")) {  // REPLAYS PAUSE_MS
      U replays = NUMBER;
      graph("second_node", replays, NUMBER);
    } else if (IS("threads")) {  // THREADS COUNT_EACH PER_SECOND_EACH SHARE_A_STREAM NANOSECONDS
      U number = NUMBER;
      plan.count = NUMBER, plan.per_second = NUMBER, plan.shared = NUMBER, plan.ns = NUMBER;
      threads(number);
    } else if (IS("job")) {  // STEPS SLOW_RANK
      U steps = NUMBER;
      job(steps, NUMBER);
    } else if (IS("fork")) {  // The child goes on to "join", and the parent from there.
      if (fork() == 0) continue;
      wait(0);
      while (strcmp(*words++, "join")) {
      }
    } else if (IS("signals")) {  // SIGNAL. It counts them until a line comes.
      signal(NUMBER, count_signal);
      puts("ready"), getchar(), printf("%d\n", signals);
    } else if (IS("close")) {  // It closes every descriptor, and opens FILE under their numbers.
      for (int file = 3; file < 64; file++) close(file);
      for (int file = 3; file < 64; file++) open(*words, O_WRONLY | O_CREAT | O_APPEND, 0600);
      words++;
    } else if (IS("reset")) cu.cuDevicePrimaryCtxReset(0), cu.cuDevicePrimaryCtxRetain(&(U){0}, 0);
    else if (IS("release")) cu.cuDevicePrimaryCtxRelease(0);
    else if (IS("driver")) start(*words++);
    else if (IS("pattern")) pattern(NUMBER);
    else if (IS("noise")) noise(NUMBER);
    else if (IS("distinct")) distinct(NUMBER);
    else if (IS("print")) fputs(*words++, stdout);
    else if (IS("future")) future();
    else if (IS("stream")) cu.cuStreamCreate(&stream, 1);
    else if (IS("streams")) streams(NUMBER);
    else if (IS("bad_graph")) graph("fault", 1, 0);
    else if (IS("sleep")) usleep(NUMBER * 1000);
    else if (IS("copies")) copies();
    else if (IS("managed")) managed();
    else if (IS("library")) library();
    else if (IS("fail")) printf("failed with %d\n", launch(kernel("too_wide"), 4096, 1000));
    else if (IS("sync")) cu.cuCtxSynchronize();
    else if (IS("wait")) cu.cuStreamSynchronize(stream);
    else if (IS("huge")) huge_name();
    else if (IS("breed")) breed();
    else if (IS("destructor")) launches_in_destructor = 1;
    else if (IS("count")) count_launches(*words++);
    else if (IS("profile")) own_profiler(*words++);
    else if (IS("atexit")) atexit(launch_at_exit);
    else if (IS("pause")) printf("%d\n", getpid()), getchar();
    else if (IS("chdir")) (void)!chdir(*words++);
    else if (IS("raise")) raise(NUMBER);
    else if (IS("exit")) exit(NUMBER);
    else if (IS("_exit") || IS("join")) _exit(0);
    else if (IS("execl")) execlp("echo", "echo", "1", "2", "3", "4", "5", "6", "7", "8", "9", NULL);
    else if (IS("exec")) execv(words[0], words);
    else return fprintf(stderr, "client: what is %s?\n", word), 99;
  }
}
