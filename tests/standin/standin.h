// What the stand-in driver and the stand-in CUPTI say to each other.
#pragma once
#include <stdint.h>
#include <time.h>

enum { COPY = 1, MEMSET = 2, KERNEL = 10, MIGRATION = 25, GRAPH = 51 };

// One piece of work. Times are on CLOCK_MONOTONIC, and may lie ahead.
typedef struct {
  uint32_t kind, correlation, stream, in_graph, graph, grid;
  uint8_t direction;
  uint64_t start, end, bytes;
  const char* name;
} Work;

typedef struct {
  int cuda;  // Its major version.
  void (*call)(uint32_t correlation);
  void (*query_returns)(void);
  void (*work)(const Work* work);
  int (*times_whole_graphs)(void);
} Observer;

// Only one observer can be attached. Null detaches it, and even then no older one can follow.
int standin_observe(const Observer* observer);
int standin_is_observed(void);
uint32_t standin_graph_id(void* graph);
void standin_set_turns(void* graph, uint32_t turns);

static inline uint64_t clock_ns(clockid_t clock) {
  struct timespec time;
  clock_gettime(clock, &time);
  return time.tv_sec * 1000000000ull + time.tv_nsec;
}

static inline void sleep_until(uint64_t ns) {
  struct timespec time = {(time_t)(ns / 1000000000), (long)(ns % 1000000000)};
  while (clock_ns(CLOCK_MONOTONIC) < ns) clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &time, 0);
}
