// handlers LOOP HANDLER MICROSECONDS: a loop that a timer's signal interrupts, first after that long.
// It prints "done" when it ends as it should.
#include <pthread.h>
#include <signal.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#include "annotated.h"

enum { SIGNALS = 100 };
static const char *loop, *handler;
static long period;
static volatile sig_atomic_t signals, is_child;
static _Atomic int is_ending;
static pthread_t worker;

static void arm(void) { setitimer(ITIMER_REAL, &(struct itimerval){.it_value.tv_usec = period}, 0); }

static void handle(int signal) {
  int status;
  if (!strcmp(handler, "exit")) exit(0);
  if (!strcmp(handler, "push")) nvtxRangePushA("in a handler"), nvtxRangePop();
  if (!strcmp(handler, "fork")) {
    // The child goes back to the code that was interrupted.
    if ((is_child = fork() == 0)) return;
    if (wait(&status) < 0 || status) _exit(3);
  }
  if (++signals < SIGNALS) arm();
}

static void* push_until_the_end(void* unused) {
  while (!is_ending) nvtxRangePushA("in a worker"), nvtxRangePop();
  return 0;
}

static void join(void) { is_ending = 1, pthread_join(worker, 0); }

int main(int count, char** words) {
  loop = words[1], handler = words[2], period = atol(words[3]);
  void* function = 0;
  if (strcmp(loop, "early")) cuInit(0), launch(function = kernel("first"));
  nvtxRangePushA("warm"), nvtxRangePop();
  if (!strcmp(loop, "joined")) {
    sigset_t all, before;
    sigfillset(&all), pthread_sigmask(SIG_BLOCK, &all, &before);
    pthread_create(&worker, 0, push_until_the_end, 0), atexit(join);
    pthread_sigmask(SIG_SETMASK, &before, 0);
  }
  // It stays in the buffer until the end of `exit`.
  printf("done");
  signal(SIGALRM, handle), arm();
  while (signals < SIGNALS && !is_child) {
    if (!strcmp(loop, "launches")) launch(function);
    else if (!strcmp(loop, "allocations")) for (void* volatile block = malloc(50000); block; block = 0) free(block);
    else nvtxRangePushA("in the loop"), nvtxRangePop();
  }
  if (is_child) _exit(0);
}
