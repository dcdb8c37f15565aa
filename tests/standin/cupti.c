// A stand-in libcupti. Like the real one, it has a clock of its own, serves one client, and
// withholds a buffer until all the work in it has finished. It is of CUDA version MAJOR. A kernel
// called `fatal` makes it shut down.
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "standin.h"

#ifndef MAJOR
#define MAJOR 13
#endif
#ifndef MINOR
#define MINOR 0
#endif

enum { RECORD = 160, HELD = 4096, AHEAD = 1000000007 };
enum { INVALID_PARAMETER = 1, NO_MORE_RECORDS = 12, MULTIPLE_SUBSCRIBERS = 39 };

typedef struct {
  uint8_t* bytes;
  size_t size, used;
  uint64_t done_at;
} Buffer;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static void (*callback)(void*, uint32_t, uint32_t, const void*);
static void (*request)(uint8_t**, size_t*, size_t*);
static void (*complete)(void*, uint32_t, uint8_t*, size_t, size_t);
static Buffer held[HELD];
static size_t first, last, dropped;
static char enabled[64], watches_errors, watches_queries;
static __thread int is_at_exit;

#define AT(type, record, offset) (*(type*)((record) + (offset)))

static void on_call(uint32_t correlation) {
  uint32_t data[18] = {[16] = correlation};
  if (callback) callback(0, 1, 1, data);
}

static void on_query_returns(void) {
  uint32_t data[18] = {1};
  is_at_exit = 1;
  if (callback && watches_queries) callback(0, 1, 2, data);
  is_at_exit = 0;
}

// Where a record of this kind has its start, which its end follows.
static int start_at(const uint8_t* record) { return AT(uint32_t, record, 0) == GRAPH ? 8 : 16; }

// Returns the finished buffers, or all of them. The lock is held.
static void deliver(int forced) {
  uint64_t now = clock_ns(CLOCK_MONOTONIC);
  while (last > first && (forced || held[first % HELD].done_at <= now)) {
    Buffer buffer = held[first++ % HELD];
    for (uint8_t* record = buffer.bytes; record < buffer.bytes + buffer.used; record += RECORD)
      if (AT(uint64_t, record, start_at(record) + 8) > now + AHEAD) memset(record + start_at(record), 0, 16);
    complete(0, 0, buffer.bytes, buffer.size, buffer.used);
  }
}

static void fill(uint8_t* record, const Work* work) {
  memset(record, 0, RECORD);
  AT(uint32_t, record, 0) = work->kind;
  AT(uint64_t, record, start_at(record)) = work->start + AHEAD;
  AT(uint64_t, record, start_at(record) + 8) = work->end + AHEAD;
  if (work->kind == KERNEL) {
    AT(uint32_t, record, 48) = work->stream;
    AT(uint32_t, record, 52) = work->grid;
    AT(uint32_t, record, 92) = work->correlation;
    AT(const char*, record, 104) = work->name;
    AT(uint64_t, record, 144) = work->in_graph;
    AT(uint32_t, record, 156) = work->graph;
  } else if (work->kind == GRAPH) {
    AT(uint32_t, record, 4) = work->correlation;
  } else if (work->kind == MIGRATION) {
    AT(uint32_t, record, 4) = work->direction;
    AT(uint64_t, record, 8) = work->bytes;
  } else {
    record[4] = work->direction;
    AT(uint64_t, record, 8) = work->bytes;
    AT(uint32_t, record, 40) = work->stream;
    AT(uint32_t, record, 44) = work->correlation;
  }
}

static void on_work(const Work* work) {
  if (work->kind == KERNEL && !strcmp(work->name, "fatal")) {
    struct { uint32_t result; const char* message; } error = {999, "it was asked to"};
    if (watches_errors) callback(0, 6, 1, &error);
    standin_observe(0);
    return;
  }
  if (!enabled[work->kind] || (work->in_graph && enabled[GRAPH])) return;
  pthread_mutex_lock(&lock);
  Buffer* buffer = &held[(last - 1) % HELD];
  if (last == first || buffer->used + RECORD > buffer->size) {
    deliver(0);
    size_t limit;
    buffer = last - first < HELD ? &held[last++ % HELD] : 0;
    if (buffer) *buffer = (Buffer){0}, request(&buffer->bytes, &buffer->size, &limit);
  }
  if (buffer && buffer->bytes) {
    fill(buffer->bytes + buffer->used, work);
    buffer->used += RECORD;
    if (work->end > buffer->done_at) buffer->done_at = work->end;
  } else {
    dropped++;
  }
  pthread_mutex_unlock(&lock);
}

static int times_whole_graphs(void) { return enabled[GRAPH]; }

static const Observer observer = {MAJOR, on_call, on_query_returns, on_work, times_whole_graphs};

static int has_v1_client;
int cuptiSubscribe(void** subscriber, void* function, void* user) {
  if (callback || !standin_observe(&observer)) return MULTIPLE_SUBSCRIBERS;
  return has_v1_client = 1, callback = function, *subscriber = &callback, 0;
}
#if MINOR >= 3
// It is taken to ask for several subscribers, which cannot follow a client of the V1 interface.
int cuptiSubscribe_v2(void** subscriber, void* function, void* user, void* parameters) {
  return has_v1_client ? MULTIPLE_SUBSCRIBERS : cuptiSubscribe(subscriber, function, user);
}
#endif
int cuptiUnsubscribe(void* subscriber) { return callback = 0, 0; }
// Anywhere else, it would crash a thread that is launching.
int cuptiFinalize(void) {
  if (!is_at_exit) abort();
  return has_v1_client = 0, callback = 0, standin_observe(0), 0;
}
int cuptiGetVersion(uint32_t* version) { return *version = MAJOR < 13 ? 26 : MAJOR * 10000 + MINOR * 100 + 1, 0; }
int cuptiGetGraphExecId(void* graph, uint32_t* id) { return *id = standin_graph_id(graph), 0; }
int cuptiGetTimestamp(uint64_t* time) { return *time = clock_ns(CLOCK_MONOTONIC) + AHEAD, 0; }
int cuptiGetCallbackName(uint32_t domain, uint32_t id, const char** name) {
  return id == 1 || id == 2 ? (*name = id == 1 ? "cuLaunchKernel" : "cuCtxGetDevice", 0) : INVALID_PARAMETER;
}
int cuptiEnableCallback(uint32_t enable, void* subscriber, uint32_t domain, uint32_t id) {
  if (domain == 6) watches_errors = enable;
  else if (id == 2) watches_queries = enable;
  return 0;
}
int cuptiActivityRegisterCallbacks(void* asks, void* returns) { return request = asks, complete = returns, 0; }
int cuptiActivityConfigureUnifiedMemoryCounter(void* counters, uint32_t count) { return 0; }
int cuptiActivityEnable(uint32_t kind) { return enabled[kind] = 1, 0; }
int cuptiActivityDisable(uint32_t kind) { return enabled[kind] = 0, 0; }
int cuptiActivityFlushAll(uint32_t forced) {
  pthread_mutex_lock(&lock);
  deliver(forced);
  return pthread_mutex_unlock(&lock);
}
int cuptiActivityGetNextRecord(uint8_t* buffer, size_t used, uint8_t** record) {
  *record = *record ? *record + RECORD : buffer;
  return *record + RECORD <= buffer + used && AT(uint32_t, *record, 0) ? 0 : NO_MORE_RECORDS;
}
int cuptiActivityGetNumDroppedRecords(void* context, uint32_t stream, size_t* count) {
  return *count = dropped, dropped = 0, 0;
}
