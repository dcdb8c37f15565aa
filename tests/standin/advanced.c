// A CUDA program for the work that is hard to see, which does what its arguments say, in order.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "standin.h"

typedef uint64_t U;
int cuInit(unsigned), cuCtxSynchronize(void), cuStreamCreate(U*, unsigned), cuProfilerStart(void), cuProfilerStop(void);
int cuModuleLoadData(U*, const void*), cuModuleGetFunction(U*, U, const char*);
int cuLaunchKernel(U, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, U, U**, void*);
int cuStreamBeginCapture_v2(U, int), cuStreamEndCapture(U, U*), cuGraphLaunch(U, U);
int cuGraphConditionalHandleCreate(U*, U, U, unsigned, unsigned), cuGraphInstantiateWithFlags(U*, U, U);
int cuGraphExecUpdate_v2(U, U, U*);
int cuMemAlloc_v2(U*, U), cuMemAllocAsync(U*, U, U), cuMemFreeAsync(U, U), cuMemPoolTrimTo(U, U);
int cuMemcpyNovelAsync(U, U, U, U, U, U, U, U, double);

#ifdef GO
// What a program in Go exports.
void _cgo_topofstack(void) {}
#endif

static U stream;
// Graphs get their conditions in a way that no hook sees.
static int hides_conditions;

static void launch(const char* name, U count, U ns) {
  U module, function;
  cuModuleLoadData(&module, ""), cuModuleGetFunction(&function, module, name);
  while (count--) cuLaunchKernel(function, 1, 1, 1, 1, 1, 1, 0, stream, (U*[]){&ns}, 0);
}

// A graph of kernels of 1000 ns, whose names are separated by commas.
static U graph_of(char* names, unsigned turns, U flags) {
  U graph;
  cuStreamBeginCapture_v2(stream, 0);
  while (names) launch(strsep(&names, ","), 1, 1000);
  cuStreamEndCapture(stream, &graph);
  if (hides_conditions) standin_set_turns((void*)graph, turns);
  else if (turns) cuGraphConditionalHandleCreate(&(U){0}, graph, 0, turns, 0);
  return cuGraphInstantiateWithFlags(&graph, graph, flags), graph;
}

// Replays each of `count` graphs once, by updating one executable or by making many. Every fourth is of `rare`.
static void churn(int updates, U count) {
  for (U round = 0, executable = 0, graph; round < count; round++) {
    cuStreamBeginCapture_v2(stream, 0);
    launch(round % 4 ? "usual" : "rare", 4, round % 4 ? 1000 : 3000);
    cuStreamEndCapture(stream, &graph);
    if (updates && executable) cuGraphExecUpdate_v2(executable, graph, (U[4]){0});
    else cuGraphInstantiateWithFlags(&executable, graph, 0);
    cuGraphLaunch(executable, stream);
  }
}

static void copy_in_a_novel_way(const char* route) {
  void* driver = dlopen("libcuda.so.1", RTLD_NOW);
  int (*look_up)(const char*, void*, int, U) = dlsym(driver, "cuGetProcAddress");
  __typeof__(cuMemcpyNovelAsync)* copy = dlsym(driver, "cuMemcpyNovelAsync");
  if (!strcmp(route, "proc")) look_up("cuMemcpyNovelAsync", &copy, 13050, 0);
  if (!strcmp(route, "linked")) printf("%d\n", cuMemcpyNovelAsync(stream, 1, 2, 4, 8, 16, 32, 64, 128));
  else if (strcmp(route, "unused")) printf("%d\n", copy(stream, 1, 2, 4, 8, 16, 32, 64, 128));
}

// A profiler of the program's own, which counts the kernels that it sees.
static const char* path;
static int seen;

#ifdef LINKS_CUPTI
#define CUPTI(name) ({ extern int name(); name; })
#else
#define CUPTI(name) ((int (*)())dlsym(dlopen(path, RTLD_NOW), #name))
#endif

static void ignore_call(void) {}
static void lend(uint8_t** buffer, size_t* size, size_t* limit) { *buffer = calloc(1, *size = 1 << 16); }
static void take(void* context, uint32_t stream, uint8_t* buffer, size_t size, size_t used) {
  for (uint8_t* record = 0; !CUPTI(cuptiActivityGetNextRecord)(buffer, used, &record);) seen++;
}

static void profile(int is_v2) {
  int (*subscribe)() = is_v2 ? dlsym(dlopen(path, RTLD_NOW), "cuptiSubscribe_v2") : CUPTI(cuptiSubscribe);
  int error = subscribe(&(void*){0}, ignore_call, NULL, NULL);
  CUPTI(cuptiActivityRegisterCallbacks)(lend, take), CUPTI(cuptiActivityEnable)(KERNEL);
  launch("profiled", 10, 1000), cuCtxSynchronize();
  CUPTI(cuptiActivityFlushAll)(1), CUPTI(cuptiActivityDisable)(KERNEL);
  printf("error %d, saw %d\n", error, seen);
}

int main(int count, char** words) {
  setvbuf(stdout, 0, _IOLBF, 0);
  cuInit(0), cuStreamCreate(&stream, 1);
  U graph = 0, address;
#define IS(command) (!strcmp(word, command))
#define NUMBER strtoull(*words++, 0, 10)
  words++;
  for (const char* word; (word = *words++);) {
    if (IS("launch")) {  // NAME COUNT NANOSECONDS
      const char* name = *words++;
      U times = NUMBER;
      launch(name, times, NUMBER);
    } else if (IS("graph")) {  // NAMES TURNS FLAGS
      char* names = *words++;
      U turns = NUMBER;
      graph = graph_of(names, turns, NUMBER);
    } else if (IS("replay")) {
      for (U times = NUMBER; times--;) cuGraphLaunch(graph, stream);
    } else if (IS("idle")) {  // NAME. The GPU seems idle most of the time.
      for (int i = 0; i < 40; i++) launch(*words, 1, 1000), usleep(12000);
      words++;
    } else if (IS("borrow")) cuMemAllocAsync(&address, NUMBER, stream), cuMemFreeAsync(address, stream);
    else if (IS("allocate")) cuMemAlloc_v2(&address, NUMBER);
    else if (IS("update") || IS("instantiate")) churn(IS("update"), NUMBER);
    else if (IS("hide")) hides_conditions = 1;
    else if (IS("trim")) cuMemPoolTrimTo(0, 0);
    else if (IS("capture")) cuStreamCreate(&address, 1), cuStreamBeginCapture_v2(address, 0);
    else if (IS("novel")) copy_in_a_novel_way(*words++);
    else if (IS("profile") || IS("profile-v2")) path = *words++, profile(IS("profile-v2"));
    else if (IS("load")) dlopen(*words++, RTLD_NOW);
    else if (IS("attached")) puts(standin_is_observed() ? "attached" : "not attached");
    else if (IS("start")) cuProfilerStart();
    else if (IS("stop")) cuProfilerStop();
    else if (IS("sync")) cuCtxSynchronize();
    else if (IS("sleep")) usleep(NUMBER * 1000);
    else if (IS("end")) syscall(SYS_exit_group, 0);
    else return fprintf(stderr, "advanced: what is %s?\n", word), 99;
  }
}
