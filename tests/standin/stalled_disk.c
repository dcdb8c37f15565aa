// A disk that stalls. While the file `stall` exists, a write to a trace makes the file `stalled` and waits.
#define _GNU_SOURCE
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

ssize_t write(int file, const void* bytes, size_t length) {
  char link[64], path[4096] = "";
  snprintf(link, sizeof link, "/proc/self/fd/%d", file);
  if (readlink(link, path, sizeof path - 1) > 0 && strstr(path, ".gtrace"))
    while (!access("stall", F_OK)) close(creat("stalled", 0600)), usleep(10000);
  return syscall(SYS_write, file, bytes, length);
}
