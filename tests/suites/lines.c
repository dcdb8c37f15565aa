// Each kernel's grid is the line that launches it. An argument asks for a stack that is hard to read.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <ucontext.h>

int cuInit(unsigned), cuModuleLoadData(void**, const char*), cuModuleGetFunction(void**, void*, const char*);
int cuLaunchKernel(void*, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, void*, void**, void**);

static void *module, *kernel, *arguments[] = {&(uint64_t){10}};
// The count keeps a launch from being a tail call, which leaves no frame.
static volatile int launched;
#define LAUNCH() (cuLaunchKernel(kernel, __LINE__, 1, 1, 1, 1, 1, 0, 0, arguments, 0), launched++)

static inline __attribute__((always_inline)) void inlined(void) { LAUNCH(); }

__attribute__((noinline)) void called(void) {
  if (!kernel) cuInit(0), cuModuleLoadData(&module, ""), cuModuleGetFunction(&kernel, module, "work");
  LAUNCH();
  inlined();
}

__attribute__((noinline)) static void with_array(int length) {
  volatile char array[length];
  array[0] = LAUNCH();
}

__attribute__((noinline)) static void recurse(int depth) { depth ? recurse(depth - 1) : called(), launched++; }

static void in_coroutine(void) {
  static char stack[1 << 20];
  ucontext_t caller, coroutine;
  getcontext(&coroutine);
  coroutine.uc_stack = (stack_t){.ss_sp = stack, .ss_size = sizeof stack}, coroutine.uc_link = &caller;
  makecontext(&coroutine, called, 0), swapcontext(&caller, &coroutine);
}

// x86-64 code with no unwind table, which calls its argument with garbage in the frame pointer.
static void through_jit(void) {
  const char code[] = "\x55\x48\x31\xed\x48\xff\xcd\xff\xd7\x5d\xc3";
  void* page = mmap(0, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  ((void (*)(void*))memcpy(page, code, sizeof code))(called);
}

int main(int count, char** words) {
  const char* mode = count > 1 ? words[1] : "";
  if (!strcmp(mode, "coroutine")) return in_coroutine(), 0;
  if (!strcmp(mode, "deep")) return recurse(20000), 0;
  if (!strcmp(mode, "jit")) return through_jit(), 0;
  if (!strcmp(mode, "wait")) puts("started"), fflush(stdout), getchar();
  for (int index = 2; index < count; index++) {
    void* plugin = dlopen(words[index], RTLD_NOW);
    ((void (*)(void))dlsym(plugin, "called"))(), dlclose(plugin);
  }
  for (int round = 1; round <= 3 && count < 3; round++) {
    called();
    LAUNCH();
    LAUNCH();
    with_array(100 * round);
  }
}
