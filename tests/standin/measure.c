// measure FILE COMMAND...: runs the command, and writes its CPU seconds and peak KiB to the file.
// A child's peak starts at its parent's size, so a parent as large as Python could not tell.
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

static double seconds(struct timeval time) { return time.tv_sec + time.tv_usec / 1e6; }

int main(int words, char** arguments) {
  if (words < 3) return fputs("usage: measure FILE COMMAND...\n", stderr), 2;
  // Helpers that their parent does not wait for count too.
  prctl(PR_SET_CHILD_SUBREAPER, 1);
  pid_t child = fork();
  if (child == 0) execvp(arguments[2], arguments + 2), _exit(127);
  int status;
  struct rusage usage;
  FILE* out = fopen(arguments[1], "w");
  if (!out || child < 0 || waitpid(child, &status, 0) < 0) return perror("measure"), 2;
  while (wait(NULL) > 0) continue;
  getrusage(RUSAGE_CHILDREN, &usage);
  fprintf(out, "%f %ld\n", seconds(usage.ru_utime) + seconds(usage.ru_stime), usage.ru_maxrss);
  return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}
