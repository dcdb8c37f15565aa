// Prints the median nanoseconds of a launch that comes after 256 KiB of other code and 1,024 pages of other data.
#include <stdio.h>
#include <stdlib.h>

#include "standin.h"

enum { LAUNCHES = 20000, PAGES = 1024 };
int cuInit(unsigned);
int cuLaunchKernel(void*, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, void*, void*, void*);

static volatile char data[PAGES][4096];
static uint64_t times[LAUNCHES];

static void evict(void) {
  __asm__ volatile(".rept 4096\nnop\n.balign 64\n.endr");
  for (int page = 0; page < PAGES; page++)
    for (int line = page % 16; line < 64; line += 16) data[page][line * 64]++;
}

static int ascending(const void* a, const void* b) { return *(int64_t*)a - *(int64_t*)b; }

int main(void) {
  void* kernels[4] = {"add", "multiply", "reduce", "softmax"};
  cuInit(0);
  for (int i = 0; i < LAUNCHES; i++) {
    evict();
    clock_ns(CLOCK_MONOTONIC);
    uint64_t start = clock_ns(CLOCK_MONOTONIC);
    cuLaunchKernel(kernels[i % 4], 1, 1, 1, 32, 1, 1, 0, 0, 0, 0);
    times[i] = clock_ns(CLOCK_MONOTONIC) - start;
  }
  qsort(times, LAUNCHES, sizeof *times, ascending);
  printf("%lu\n", times[LAUNCHES / 2]);
}
