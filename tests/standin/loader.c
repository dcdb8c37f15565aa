// Prints what the loader answers, which must be the same with and without the library.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <stdio.h>

static void ask(const char* where, void* handle, const char* name) {
  errno = 77;
  void* found = dlsym(handle, name);
  int error = errno;
  printf("%s %s: found %d, errno %d, dlerror %d\n", where, name, found != 0, error, dlerror() != 0);
}

#ifdef PLUGIN
// It wraps a function of the C library, and looks itself up.
int getpagesize(void) { return ((int (*)(void))dlsym(RTLD_NEXT, "getpagesize"))() + 1; }
void plugin(void) {
  ask("plugin", RTLD_DEFAULT, "plugin");
  ask("plugin", RTLD_DEFAULT, "cuInit");
  printf("wrapped %d\n", getpagesize());
}
#else
int main(int count, char** words) {
  const char* names[] = {"puts", "no_such_function", "cuInit", "cuLaunchKernel", "cuMemcpyPeer"};
  for (int loaded = 0; loaded < 2; loaded++) {
    void* driver = loaded ? dlopen("libcuda.so.1", RTLD_NOW | RTLD_GLOBAL) : dlopen(0, RTLD_NOW);
    for (int i = 0; i < 5; i++) {
      ask("default", RTLD_DEFAULT, names[i]);
      ask("next", RTLD_NEXT, names[i]);
      ask("handle", driver, names[i]);
    }
    ((void (*)(void))dlsym(dlopen(words[1], RTLD_NOW | RTLD_LOCAL), "plugin"))();
  }
}
#endif
