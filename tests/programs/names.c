// Uses names as its arguments say, in order.
#define _GNU_SOURCE
#include <fcntl.h>
#include <pthread.h>
#include <sys/resource.h>
#include <time.h>
#include <unistd.h>

#include "annotated.h"

static char name[1 << 17];

// A name of at least `length` characters, which is not the same for any two numbers.
static const char* numbered(const char* prefix, long number, long length) {
  int used = sprintf(name, "%s %ld", prefix, number);
  if (used < length) memset(name + used, '.', length - used), name[length] = 0;
  return name;
}

static void push_registered(const char* text) {
  nvtxEventAttributes_t event = {.version = NVTX_VERSION, .size = sizeof event};
  event.messageType = NVTX_MESSAGE_TYPE_REGISTERED, event.message.registered = nvtxDomainRegisterStringA(0, text);
  nvtxRangePushEx(&event);
}

static void* name_thread(void* number) {
  nvtxNameOsThreadA(gettid(), numbered("thread", (long)number, 0));
  nvtxRangePushA("in a thread"), nvtxRangePop();
  return 0;
}

// Prints the peak memory in KiB, and the milliseconds since the last time.
static void measure(void) {
  static double last;
  struct timespec time;
  char line[256];
  long peak = 0;
  clock_gettime(CLOCK_MONOTONIC, &time);
  double now = time.tv_sec * 1e3 + time.tv_nsec / 1e6;
  FILE* status = fopen("/proc/self/status", "r");
  while (fgets(line, sizeof line, status)) sscanf(line, "VmHWM: %ld", &peak);
  fclose(status), printf("%ld %.1f\n", peak, last ? now - last : 0), last = now;
}

int main(int count, char** words) {
  setvbuf(stdout, 0, _IOLBF, 0);
#define IS(command) (!strcmp(word, command))
#define NUMBER atol(*words++)
#define EACH for (long i = 0, times = NUMBER; i < times; i++)
  words++;
  for (const char* word; (word = *words++);) {
    if (IS("kernels")) {  // PREFIX LENGTH COUNT
      const char* prefix = *words++;
      long length = NUMBER;
      EACH launch(kernel(numbered(prefix, i, length)));
    } else if (IS("long_range")) {  // LENGTH
      nvtxRangePushA(numbered("long", 0, NUMBER)), launch(kernel("inside")), nvtxRangePop();
    } else if (IS("instant")) {  // Each launch has a range to itself.
      void* function = kernel("instant");
      EACH nvtxRangePushA("own"), launch(function), nvtxRangePop();
    } else if (IS("threads")) {
      pthread_t thread;
      EACH pthread_create(&thread, 0, name_thread, (void*)i), pthread_join(thread, 0);
    } else if (IS("tests")) {
      static char entry[2][64];
      EACH sprintf(entry[i % 2], "PYTEST_CURRENT_TEST=a.py::test_%ld (call)", i), putenv(entry[i % 2]);
    } else if (IS("no_descriptors")) {
      setrlimit(RLIMIT_NOFILE, &(struct rlimit){64, 64});
      while (open("/dev/null", O_RDONLY) >= 0) {
      }
    } else if (IS("init")) cuInit(0);
    else if (IS("launch")) launch(kernel(*words++)), cuCtxSynchronize();
    else if (IS("ranges")) EACH nvtxRangePushA(numbered("request", i, 0)), nvtxRangePop();
    else if (IS("same_ranges")) EACH nvtxRangePushA("request"), nvtxRangePop();
    else if (IS("unclosed")) EACH nvtxRangePushA(numbered("unclosed", i, 0));
    else if (IS("registered")) EACH push_registered(numbered("registered", i, 0)), nvtxRangePop();
    else if (IS("domains")) EACH nvtxDomainRangePop(nvtxDomainCreateA(numbered("domain", i, 0)));
    else if (IS("push")) nvtxRangePushA(*words++);
    else if (IS("pop")) nvtxRangePop();
    else if (IS("measure")) measure();
    else if (IS("sleep")) usleep(NUMBER * 1000);
    else if (IS("pause")) printf("%d\n", getpid()), getchar();
    else if (IS("chroot")) printf("%d\n", chroot(*words++));
    else if (IS("shell")) (void)!system(getenv("COMMAND"));
    else return fprintf(stderr, "names: what is %s?\n", word), 99;
  }
}
