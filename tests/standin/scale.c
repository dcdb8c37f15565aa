// scale DIMENSION COUNT [PER_SECOND]: makes COUNT of one thing that a job can have many of, at most that
// fast. It prints the CPU nanoseconds that it and its children took for them, and its peak memory in KiB.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <pthread.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "standin.h"

int cuInit(unsigned), cuCtxSynchronize(void), cuStreamCreate(void**, unsigned), cuStreamDestroy_v2(void*);
int cuModuleLoadData(void**, const void*), cuModuleUnload(void*), cuModuleGetFunction(void**, void*, const char*);
int cuMemAlloc_v2(uint64_t*, size_t), cuMemFree_v2(uint64_t);
int cuLaunchKernel(void*, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, void*, void*, void*);

// As much of NVTX as it takes for a tool to attach: the variables for two modules' functions.
enum { CORE = 1, DOMAINS = 5, FUNCTIONS = 16 };
static void *core[FUNCTIONS], *domains[FUNCTIONS];
typedef struct {
  uint16_t version, size;
  uint32_t appearance[7], message_type;
  const void* message;
} Attributes;

static int table_of(uint32_t module, void**** table, uint32_t* length) {
  static void** variables[FUNCTIONS];
  if (module != CORE && module != DOMAINS) return 0;
  for (int i = 0; i < FUNCTIONS; i++) variables[i] = module == CORE ? &core[i] : &domains[i];
  *table = variables, *length = FUNCTIONS - 1;
  return 1;
}

static const void* exports(uint32_t id) {
  static const struct { size_t size; void* table_of; } callbacks = {sizeof callbacks, table_of};
  return id == 1 ? &callbacks : 0;
}

static void attach_nvtx(void) {
  const char* tool = getenv("NVTX_INJECTION64_PATH");
  if (tool) ((int (*)(void*))dlsym(dlopen(tool, RTLD_LAZY), "InitializeInjectionNvtx2"))(exports);
}

static void push(const char* name) {
  if (core[9]) ((int (*)(const char*))core[9])(name);
}

static void push_registered(const char* name) {
  if (!domains[10]) return;
  const void* handle = ((const void* (*)(void*, const char*))domains[10])(0, name);
  ((int (*)(Attributes*))core[8])(&(Attributes){3, sizeof(Attributes), .message_type = 3, .message = handle});
}

static void pop(void) {
  if (core[11]) ((int (*)(void))core[11])();
}

static void* usual;
static char name[128];

static void* kernel(const char* symbol) {
  void *module, *function;
  cuModuleLoadData(&module, ""), cuModuleGetFunction(&function, module, symbol);
  return function;
}

static void launch(void* function, void* stream) {
  cuLaunchKernel(function, 4, 1, 1, 32, 1, 1, 0, stream, (uint64_t*[]){&(uint64_t){100}}, 0);
}

static const char* formatted(const char* format, long number) { return snprintf(name, sizeof name, format, number), name; }

// A name in which six letters stand for the number, so that it cannot be told from a word.
static const char* spelled(const char* format, long number) {
  char letters[7] = {0};
  for (int i = 0; i < 6; i++, number /= 20) letters[i] = 'g' + number % 20;
  return snprintf(name, sizeof name, format, letters), name;
}

// Each of these makes the thing of one number.
static void launches(long number) { launch(usual, 0); }
static void kernel_names(long number) { launch(kernel(spelled("_Z12fused_%sILi64EEvPKfPfi", number)), 0); }
static void range_names(long number) { push(formatted("request %ld", number)), launch(usual, 0), pop(); }
static void range_words(long number) { push(spelled("user %s", number)), launch(usual, 0), pop(); }
static void empty_ranges(long number) { push(formatted("request %ld", number)), pop(); }
static void registered_strings(long number) { push_registered(formatted("layer %ld", number)), launch(usual, 0), pop(); }
static void unclosed_ranges(long number) { push("step"), launch(usual, 0); }

static void streams(long number) {
  void* stream;
  cuStreamCreate(&stream, 1), launch(usual, stream), cuStreamDestroy_v2(stream);
}

// A server's life: a new stream, kernel and range now and then, and the old ones gone.
static void soak(long number) {
  static void *stream, *module, *function;
  if (number % 2000 == 0) {
    if (stream) pop(), cuCtxSynchronize(), cuStreamDestroy_v2(stream);
    cuStreamCreate(&stream, 1), push(spelled("user %s", number / 2000));
  }
  if (number % 10000 == 0) {
    if (module) cuModuleUnload(module);
    cuModuleLoadData(&module, ""), cuModuleGetFunction(&function, module, spelled("fused_%s", number / 10000));
  }
  launch(number % 2 ? function : usual, stream);
}

static void* launch_once(void* unused) { return launch(usual, 0), unused; }

static void threads(long number) {
  pthread_t thread;
  if (pthread_create(&thread, 0, launch_once, 0) || pthread_join(thread, 0)) exit(1);
}

// Every other allocation stays.
static void allocations(long number) {
  uint64_t address;
  cuMemAlloc_v2(&address, 256 + number % 1000), launch(usual, 0);
  if (number % 2) cuMemFree_v2(address);
}

static void tests(long number) {
  setenv("PYTEST_CURRENT_TEST", spelled("tests/test_ops.py::test_%s (call)", number), 1), launch(usual, 0);
}

static void children(long number) {
  pid_t child;
  int status;
  if (posix_spawn(&child, "/proc/self/exe", 0, 0, (char*[]){"scale", "child", "1", 0}, environ)) exit(1);
  if (waitpid(child, &status, 0) < 0 || status) exit(1);
}

static const struct {
  const char* name;
  void (*make)(long number);
} DIMENSIONS[] = {
    {"launches", launches},
    {"kernel-names", kernel_names},
    {"range-names", range_names},
    {"range-words", range_words},
    {"empty-ranges", empty_ranges},
    {"registered-strings", registered_strings},
    {"streams", streams},
    {"soak", soak},
    {"threads", threads},
    {"allocations", allocations},
    {"tests", tests},
    {"children", children},
    {"child", launches},
    {"unclosed-ranges", unclosed_ranges},
};

static uint64_t ns_of(struct timeval time) { return time.tv_sec * 1000000000ull + time.tv_usec * 1000; }

static uint64_t cpu_ns(void) {
  struct rusage ended;
  getrusage(RUSAGE_CHILDREN, &ended);
  return clock_ns(CLOCK_PROCESS_CPUTIME_ID) + ns_of(ended.ru_utime) + ns_of(ended.ru_stime);
}

static long peak_memory(void) {
  char line[256];
  long peak = 0;
  FILE* status = fopen("/proc/self/status", "r");
  while (fgets(line, sizeof line, status)) sscanf(line, "VmHWM: %ld", &peak);
  return fclose(status), peak;
}

int main(int words, char** arguments) {
  void (*make)(long) = 0;
  for (size_t i = 0; words > 2 && i < sizeof DIMENSIONS / sizeof *DIMENSIONS; i++)
    if (!strcmp(arguments[1], DIMENSIONS[i].name)) make = DIMENSIONS[i].make;
  if (!make) return fputs("usage: scale DIMENSION COUNT [PER_SECOND]\n", stderr), 2;
  long count = atol(arguments[2]), per_second = words > 3 ? atol(arguments[3]) : 0;
  cuInit(0), attach_nvtx();
  usual = kernel("_Z5saxpyifPfS_");
  launch(usual, 0);

  uint64_t began = clock_ns(CLOCK_MONOTONIC), cpu = cpu_ns();
  for (long number = 0; number < count; number++) {
    if (per_second && number % (per_second / 200 + 1) == 0) sleep_until(began + number * 1e9 / per_second);
    make(number);
  }
  cuCtxSynchronize();
  cpu = cpu_ns() - cpu;
  if (make == tests) setenv("PYTEST_CURRENT_TEST", "tests/test_ops.py::test_last (setup)", 1);
  if (strcmp(arguments[1], "child")) printf("%lu %ld\n", cpu, peak_memory());
}
