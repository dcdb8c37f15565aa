// A file system that refuses mmap, for every file in the folder that REFUSES_MMAP names.
#define _GNU_SOURCE
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

void* mmap64(void* at, size_t length, int protection, int flags, int file, off64_t offset) {
  char link[64], path[4096] = "";
  const char* folder = getenv("REFUSES_MMAP");
  snprintf(link, sizeof link, "/proc/self/fd/%d", file);
  if (readlink(link, path, sizeof path - 1) > 0 && !strncmp(path, folder, strlen(folder))) return errno = ENODEV, MAP_FAILED;
  return (void*)syscall(SYS_mmap, at, length, protection, flags, file, offset);
}
void* mmap(void*, size_t, int, int, int, off_t) __attribute__((alias("mmap64")));
