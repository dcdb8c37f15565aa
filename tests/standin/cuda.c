// A stand-in libcuda.so.1 of CUDA version VERSION. Its GPU computes nothing: each stream only keeps
// the time at which it will be free. A kernel takes as many nanoseconds as its first argument says,
// and a copy takes one for each byte. Some kernels are special by their name: `fault` faults, `parent`
// could launch others, `dependent` starts with the kernel before it, and `body` is a loop in a graph.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "standin.h"

enum { INVALID_VALUE = 1, OUT_OF_MEMORY = 2, NO_DEVICE = 100, INVALID_HANDLE = 400, NOT_FOUND = 500, NOT_READY = 600 };
enum { PAGEABLE, PINNED, DEVICE, MANAGED };
// The GPU spends as long on an event, half on either side of its time stamp, as on starting work.
enum { EVENT_HALF = 1000, STARTING = 2 * EVENT_HALF };

static const uint64_t NEVER = UINT64_MAX / 2;

typedef struct {
  int count;
  uint32_t turns, id;  // It has an id if it was instantiated under an observer.
  int is_unprepared;   // It was instantiated while whole graphs were not timed.
  uint64_t flags;
  Work nodes[16];
} Graph;

typedef struct {
  _Atomic uint64_t free_at, last_start;
  uint32_t id;
  Graph* capture;
} Stream;

typedef struct {
  uint64_t at;
  int life;
} Event;

static const Observer* _Atomic observer;
static _Atomic uint32_t correlations, stream_ids = 10, captures;
static _Atomic uint64_t all_free_at, allocated, faults_at = UINT64_MAX;
static _Atomic int life = 1, references;
static int launches_slowly, records_slowly, forbids_queries;
static Stream legacy = {.id = 1};
static __thread Stream per_thread;
static __thread int capture_mode;

int standin_observe(const Observer* next) {
  static int newest;
  if (next && ((observer && observer != next) || next->cuda < newest)) return 0;
  if (next) newest = next->cuda;
  observer = next;
  return 1;
}

int standin_is_observed(void) { return observer != 0; }

// What would break a real program ends this one.
static void forbid(int happened, const char* what) {
  if (happened) fprintf(stderr, "stand-in driver: %s\n", what), abort();
}

static Stream* stream_of(void* handle) {
  if ((uintptr_t)handle > 2) return handle;
  if ((uintptr_t)handle < 2) return &legacy;
  if (!per_thread.id) per_thread.id = ++stream_ids;
  return &per_thread;
}

// Books `duration` on the stream, and returns its start.
static uint64_t book(Stream* stream, uint64_t duration) {
  uint64_t now = clock_ns(CLOCK_MONOTONIC), before = stream->free_at, start;
  do start = before > now ? before : now;
  while (!atomic_compare_exchange_weak(&stream->free_at, &before, start + duration));
  before = all_free_at;
  while (before < start + duration && !atomic_compare_exchange_weak(&all_free_at, &before, start + duration)) {
  }
  return start;
}

static uint32_t begin_call(void) {
  const Observer* watching = observer;
  uint32_t correlation = watching ? ++correlations : 0;
  if (watching) watching->call(correlation);
  return correlation;
}

static int is_kernel(const Work* work, const char* name) { return work->kind == KERNEL && !strcmp(work->name, name); }

static void show(Work work, Stream* stream, uint32_t correlation, uint64_t start) {
  const Observer* watching = observer;
  work.correlation = correlation, work.stream = stream->id, work.start += start, work.end += start;
  if (is_kernel(&work, "fault")) faults_at = work.start;
  if (is_kernel(&work, "dependent")) work.start = stream->last_start + 1;
  if (watching) stream->last_start = work.start;
  if (work.end >= faults_at) work.end = NEVER;
  if (watching) watching->work(&work);
}

// The work's `end` is its duration.
static int submit(void* handle, uint32_t correlation, Work work) {
  Stream* stream = stream_of(handle);
  if (stream->capture) stream->capture->nodes[stream->capture->count++] = work;
  else show(work, stream, correlation, book(stream, STARTING + work.end) + STARTING);
  return 0;
}

int cuInit(unsigned flags) {
  forbids_queries = getenv("STANDIN_FORBID_QUERIES") != 0;
  records_slowly = getenv("STANDIN_SLOW_RECORD") != 0;
  launches_slowly = getenv("STANDIN_SLOW_LAUNCH") != 0;
  return getenv("STANDIN_NO_DEVICE") ? NO_DEVICE : 0;
}
int cuProfilerStart(void) { return 0; }
int cuProfilerStop(void) { return 0; }
int cuDriverGetVersion(int* version) { return *version = VERSION, 0; }
int cuDeviceGetName(char* name, int size, int device) { return snprintf(name, size, "Stand-in GPU"), 0; }
int cuDeviceGetCount(int* count) { return *count = 1, 0; }
int cuDeviceGetPCIBusId(char* address, int size, int device) { return strcpy(address, "0000:3B:00.0"), 0; }
int cuDeviceGetUuid(char* uuid, int device) { return memset(uuid, 7, 16), 0; }
int cuDeviceGetAttribute(int* value, int attribute, int device) {
  static const int values[112] = {[16] = 100, [39] = 2048, [75] = 99, [76] = 9, [81] = 65536, [82] = 65536, [106] = 32};
  return *value = values[attribute], 0;
}
int cuCtxGetDevice(int* device) {
  const Observer* watching = observer;
  if (watching) watching->query_returns();
  return forbid(forbids_queries, "a query"), *device = 0, 0;
}
// A context comes back at the same address after a reset, as a real one does.
int cuCtxGetCurrent(void** context) { return *context = &life, 0; }
int cuCtxPushCurrent_v2(void* context) { return 0; }
int cuCtxPopCurrent_v2(void** context) { return 0; }
int cuDevicePrimaryCtxRetain(void** context, int device) { return references++, *context = &life, 0; }
int cuDevicePrimaryCtxGetState(int device, unsigned* flags, int* active) { return *active = references > 0, 0; }
int cuDevicePrimaryCtxRelease_v2(int device) { return life += --references == 0, 0; }
int cuDevicePrimaryCtxReset_v2(int device) { return references = 0, life++, 0; }

// The writes that streams were asked for. A thread makes each when it is due, unless a fault came first.
typedef struct Write {
  uint64_t at, value, *to;
  struct Write* next;
} Write;
static Write *writes, **writes_end = &writes;
static pthread_mutex_t writing = PTHREAD_MUTEX_INITIALIZER;

static void make_due_writes(void) {
  pthread_mutex_lock(&writing);
  uint64_t now = clock_ns(CLOCK_MONOTONIC);
  for (writes_end = &writes; *writes_end;) {
    Write* write = *writes_end;
    if (write->at <= now && write->at < faults_at) *write->to = write->value, *writes_end = write->next, free(write);
    else writes_end = &write->next;
  }
  pthread_mutex_unlock(&writing);
}

static void* keep_writing(void* unused) {
  for (;; sleep_until(clock_ns(CLOCK_MONOTONIC) + 1000000)) make_due_writes();
  return 0;
}

// An address on the GPU has its context's life in its top byte.
int cuMemHostRegister_v2(void* start, size_t length, unsigned flags) {
  char line[512];
  FILE* maps = fopen("/proc/self/maps", "r");
  while (fgets(line, sizeof line, maps) && strtoull(line, 0, 16) != (uint64_t)start) {
  }
  fclose(maps);
  return strstr(line, " /dev/shm/") ? pthread_create(&(pthread_t){0}, 0, keep_writing, 0) : INVALID_VALUE;
}
int cuMemHostGetDevicePointer_v2(uint64_t* address, uint64_t start, unsigned flags) {
  return *address = start | (uint64_t)life << 56, 0;
}
#if VERSION >= 13000
int cuStreamWriteValue64_v2(void* stream, uint64_t address, uint64_t value, unsigned flags) {
  forbid(stream_of(stream)->capture != 0, "a write went into a capture");
  forbid(address >> 56 != life, "an address outlived its context");
  Write* write = malloc(sizeof(Write));
  *write = (Write){book(stream_of(stream), 0), value, (uint64_t*)(address << 8 >> 8)};
  pthread_mutex_lock(&writing);
  *writes_end = write, writes_end = &write->next;
  return pthread_mutex_unlock(&writing);
}
#endif

int cuCtxSynchronize(void) {
  sleep_until(all_free_at < faults_at ? all_free_at : faults_at);
  return make_due_writes(), faults_at == UINT64_MAX ? 0 : 700;
}

int cuStreamCreate(Stream** stream, unsigned flags) {
  *stream = calloc(1, sizeof(Stream));
  return (*stream)->id = ++stream_ids, 0;
}
int cuStreamDestroy_v2(Stream* stream) { return free(stream), 0; }
int cuStreamGetCtx(void* stream, void** context) { return *context = &life, 0; }
int cuStreamSynchronize(void* stream) { return sleep_until(stream_of(stream)->free_at), make_due_writes(), 0; }
int cuStreamIsCapturing(void* stream, int* status) { return *status = stream_of(stream)->capture != 0, 0; }
int cuStreamBeginCapture_v2(Stream* stream, int mode) { return captures++, stream->capture = calloc(1, sizeof(Graph)), 0; }
int cuStreamEndCapture(Stream* stream, Graph** graph) { return captures--, *graph = stream->capture, stream->capture = 0, 0; }
int cuThreadExchangeStreamCaptureMode(int* mode) {
  int before = capture_mode;
  return capture_mode = *mode, *mode = before, 0;
}

// A graph is its own executable, and a node is its work.
int cuGraphConditionalHandleCreate(uint64_t* handle, Graph* graph, void* context, unsigned turns, unsigned flags) {
  return graph->turns = turns, 0;
}
int cuGraphInstantiateWithFlags(Graph** executable, Graph* graph, uint64_t flags) {
  graph->is_unprepared = !observer || !observer->times_whole_graphs();
  return graph->flags = flags, graph->id = observer ? ++stream_ids : 0, *executable = graph, 0;
}
int cuGraphExecUpdate_v2(Graph* executable, Graph* graph, void* result) {
  return memcpy(executable->nodes, graph->nodes, sizeof graph->nodes), 0;
}
int cuGraphExecGetFlags(Graph* graph, uint64_t* flags) { return *flags = graph->flags, 0; }
int cuGraphGetNodes(Graph* graph, Work** nodes, size_t* count) {
  for (size_t i = 0; nodes && i < *count; i++) nodes[i] = &graph->nodes[i];
  return *count = graph->count, 0;
}
int cuGraphGetRootNodes(Graph* graph, Work** nodes, size_t* count) { return nodes && (*nodes = graph->nodes), *count = 1, 0; }
int cuStreamGetCaptureInfo_v2(Stream* stream, int* status, void* id, void* graph, Work*** nodes, size_t* count) {
  static __thread Work* last;
  return last = &stream->capture->nodes[stream->capture->count - 1], *nodes = &last, *count = 1, 0;
}
int cuGraphNodeGetType(Work* node, int* type) { return *type = is_kernel(node, "body") ? 13 : node->kind != KERNEL, 0; }
int cuGraphKernelNodeGetParams_v2(Work* node, const char*** parameters) { return *parameters = &node->name, 0; }
uint32_t standin_graph_id(void* graph) { return ((Graph*)graph)->id; }
void standin_set_turns(void* graph, uint32_t turns) { ((Graph*)graph)->turns = turns; }

static uint32_t turns_of(const Graph* graph, int node) { return is_kernel(&graph->nodes[node], "body") ? graph->turns : 1; }

int cuGraphLaunch(Graph* graph, void* handle) {
  // CUPTI 13.0 crashes here.
  if (observer && observer->times_whole_graphs() && graph->is_unprepared) abort();
  uint32_t correlation = begin_call();
  uint64_t total = 0;
  for (int i = 0; i < graph->count; i++) total += graph->nodes[i].end * turns_of(graph, i);
  uint64_t start = book(stream_of(handle), STARTING + total) + STARTING;
  show((Work){GRAPH, .end = total}, stream_of(handle), correlation, start);
  for (int i = 0; i < graph->count; i++) {
    Work node = graph->nodes[i];
    int is_body = is_kernel(&node, "body");
    node.in_graph = 1 + i, node.graph = is_body ? graph->id : 1;
    for (uint32_t left = turns_of(graph, i); left--; start += node.end)
      if (node.graph || !left) show(node, stream_of(handle), is_body ? 0 : correlation, start);
  }
  return 0;
}

static void check_event(Event* event) { forbid(event->life != life, "an event outlived its context"); }
int cuEventCreate(Event** event, unsigned flags) { return *event = calloc(1, sizeof(Event)), (*event)->life = life, 0; }
int cuEventDestroy_v2(Event* event) { return check_event(event), event->life = 0, 0; }
int cuEventRecord(Event* event, void* stream) {
  check_event(event);
  for (uint64_t until = clock_ns(CLOCK_MONOTONIC) + 5000; records_slowly && clock_ns(CLOCK_MONOTONIC) < until;) {
  }
  forbid(stream_of(stream)->capture != 0, "an event went into a capture");
  return event->at = book(stream_of(stream), 2 * EVENT_HALF) + EVENT_HALF, 0;
}
int cuEventQuery(Event* event) {
  check_event(event);
  forbid(captures && capture_mode != 2, "a query invalidated a capture");
  if (clock_ns(CLOCK_MONOTONIC) >= faults_at) return 700;
  return event->at > clock_ns(CLOCK_MONOTONIC) ? NOT_READY : 0;
}
int cuEventElapsedTime(float* ms, Event* start, Event* end) {
  if (!start->at || !end->at) return INVALID_HANDLE;
  int error = cuEventQuery(start) ?: cuEventQuery(end);
  if (error) return error;
  return *ms = (int64_t)(end->at - start->at) / 1e6, 0;
}

int cuStreamWaitEvent(void* stream, Event* event, unsigned flags) { return check_event(event), 0; }
// The stream is held up for as many nanoseconds as `data` says.
int cuLaunchHostFunc(void* stream, void* function, uint64_t data) { return book(stream_of(stream), data), 0; }
int cuFuncGetAttribute(int* value, int attribute, void* function) { return *value = attribute == 4 ? 40 : 512, 0; }

// A module has one function at a time, so that the handle is used again under another name.
int cuModuleLoadData(const char*** module, const void* image) { return *module = malloc(sizeof(char*)), 0; }
int cuModuleUnload(void* module) { return free(module), 0; }
int cuModuleGetFunction(const char*** function, const char** module, const char* name) {
  return *module = strdup(name), *function = module, 0;
}

int cuFuncGetModule(const char*** module, const char** function) { return *module = function, 0; }
int cuModuleGetGlobal_v2(uint64_t* address, size_t* size, const char** module, const char* name) {
  return strcmp(*module, "parent") || strcmp(name, "__CNPRT_VERSION_NUMBER__") ? NOT_FOUND : 0;
}

int cuLaunchKernel(const char** function, unsigned gx, unsigned gy, unsigned gz, unsigned bx, unsigned by,
                   unsigned bz, unsigned shared, void* stream, uint64_t** arguments, void* extra) {
  uint32_t correlation = begin_call();
  if (launches_slowly) sleep_until(clock_ns(CLOCK_MONOTONIC) + 5000000);
  if (bx > 1024) return INVALID_VALUE;
  return submit(stream, correlation, (Work){KERNEL, .grid = gx, .end = *arguments[0], .name = *function});
}
int cuLaunchKernel_ptsz(const char** function, unsigned gx, unsigned gy, unsigned gz, unsigned bx, unsigned by,
                        unsigned bz, unsigned shared, void* stream, uint64_t** arguments, void* extra) {
  return cuLaunchKernel(function, gx, gy, gz, bx, by, bz, shared, stream ? stream : (void*)2, arguments, extra);
}

// An address tells its kind of memory in its top byte, and is never read.
static int kind_of(uint64_t address) { return address >> 56; }
static int allocate(uint64_t* address, uint64_t kind, size_t bytes) {
  return *address = kind << 56 | atomic_fetch_add(&allocated, bytes), 0;
}

// Only large blocks take up room on the device, and only one thread may use those.
enum { LARGE = 64 << 20 };
static const size_t CAPACITY = 1ull << 34;
static struct { uint64_t address, bytes; } large[256];
static size_t large_blocks, taken;
int cuDeviceTotalMem_v2(size_t* bytes, int device) { return *bytes = CAPACITY, 0; }
int cuMemGetInfo_v2(size_t* free, size_t* total) { return *free = CAPACITY - taken, *total = CAPACITY, 0; }
int cuMemAlloc_v2(uint64_t* address, size_t bytes) {
  if (bytes < LARGE) return allocate(address, DEVICE, bytes);
  if (bytes > CAPACITY - taken) return OUT_OF_MEMORY;
  allocate(address, DEVICE, bytes);
  return large[large_blocks].address = *address, taken += large[large_blocks++].bytes = bytes, 0;
}
int cuMemAllocHost_v2(uint64_t* address, size_t bytes) { return allocate(address, PINNED, bytes); }
int cuMemAllocManaged(uint64_t* address, size_t bytes, unsigned flags) { return allocate(address, MANAGED, bytes); }
int cuMemFree_v2(uint64_t address) {
  for (size_t i = 0; i < large_blocks; i++)
    if (large[i].address == address) taken -= large[i].bytes, large[i] = large[--large_blocks];
  return 0;
}

// There is one pool. It never uses a block twice, and gives nothing back until it is trimmed.
static uint64_t pool_holds;
int cuMemAllocAsync(uint64_t* address, size_t bytes, void* stream) { return pool_holds += bytes, allocate(address, DEVICE, bytes); }
int cuMemFreeAsync(uint64_t address, void* stream) { return 0; }
int cuMemPoolTrimTo(void* pool, size_t bytes) { return pool_holds = bytes, 0; }
int cuPointerGetAttribute(void** pool, int attribute, uint64_t address) { return *pool = &pool_holds, attribute != 17; }
int cuMemPoolGetAttribute(uint64_t* pool, int attribute, uint64_t* bytes) {
  forbid(captures && capture_mode != 2, "a query invalidated a capture");
  return *bytes = *pool, attribute != 5;
}

int cuPointerGetAttributes(unsigned count, const int* attributes, int** values, uint64_t address) {
  int kind = kind_of(address);
  for (unsigned i = 0; i < count; i++)
    *values[i] = attributes[i] == 2 ? (kind == MANAGED ? DEVICE : kind) : attributes[i] == 8 && kind == MANAGED;
  return 0;
}

int cuMemcpyAsync(uint64_t to, uint64_t from, size_t bytes, void* stream) {
  static const uint8_t directions[2][2] = {{9, 1}, {2, 8}};
  uint8_t direction = directions[kind_of(from) >= DEVICE][kind_of(to) >= DEVICE];
  return submit(stream, begin_call(), (Work){COPY, .direction = direction, .end = bytes, .bytes = bytes});
}
int cuMemcpy(uint64_t to, uint64_t from, size_t bytes) { return cuMemcpyAsync(to, from, bytes, 0) || cuStreamSynchronize(0); }
#if VERSION >= 13050
int cuMemcpyWithAttributesAsync(uint64_t to, uint64_t from, size_t bytes, void* attributes, void* stream) {
  return cuMemcpyAsync(to, from, bytes, stream);
}
// These take no time, and CUPTI has no record of them.
int cuMemcpy3DWithAttributesAsync(void* copy, uint64_t flags, void* stream) { return 0; }
int cuFabricCpyBatchAsync(size_t count, void* copies, uint64_t flags, void* stream) { return 0; }
int cuMemBatchDecompressAsync(void* list, size_t count, unsigned flags, size_t* failed, void* stream) { return 0; }
int cuStreamBeginCaptureToCig(void* stream, void* parameters) { return 0; }
#endif
int cuMemcpyHtoD_v2(uint64_t to, uint64_t from, size_t bytes) { return cuMemcpy(to, from, bytes); }
// No real driver has it, so it has no hook. It copies the sum of its sizes.
int cuMemcpyNovelAsync(void* stream, size_t a, size_t b, size_t c, size_t d, size_t e, size_t f, size_t g, double h) {
  size_t bytes = a + b + c + d + e + f + g + h;
  return submit(stream, begin_call(), (Work){COPY, .direction = 8, .end = bytes, .bytes = bytes}), bytes;
}
int cuMemsetD32Async(uint64_t to, unsigned value, size_t count, void* stream) {
  return submit(stream, begin_call(), (Work){MEMSET, .end = count * 4, .bytes = count * 4});
}
int cuMemPrefetchAsync(uint64_t address, size_t bytes, int device, void* handle) {
  return submit(handle, 0, (Work){MIGRATION, .direction = 1, .end = bytes, .bytes = bytes});
}

#if VERSION >= 11030
int cuMemcpy_v9(double novel) { return novel; }
int cuGetProcAddress(const char* name, void** function, int version, uint64_t flags) {
  Dl_info info;
  void* self = dlopen((dladdr(&legacy, &info), info.dli_fname), RTLD_LAZY | RTLD_NOLOAD);
  const char* suffixes[] = {version >= 90000 ? "_v9" : flags & 2 ? "_ptsz" : "_v2", "_v2", ""};
  *function = 0;
  for (int i = 0; i < 3 && !*function; i++) {
    char export[128];
    snprintf(export, sizeof export, "%s%s", name, suffixes[i]);
    // Like the real driver, it answers with its own address whoever has interposed dlsym.
    void* (*plain)(void*, const char*) = dlvsym(RTLD_NEXT, "dlsym", "GLIBC_2.2.5") ?: dlvsym(RTLD_NEXT, "dlsym", "GLIBC_2.17");
    *function = plain(self, export);
  }
  return *function ? 0 : NOT_FOUND;
}
#endif
#if VERSION >= 12000
int cuLibraryGetKernel(const char*** kernel, const char** library, const char* name) {
  return cuModuleGetFunction(kernel, library, name);
}
int cuKernelGetFunction(const char*** function, const char** kernel) {
  return *function = memcpy(malloc(sizeof *kernel), kernel, sizeof *kernel), 0;
}
int cuStreamGetId(void* stream, uint64_t* id) { return *id = stream_of(stream)->id, 0; }
#endif
#if VERSION >= 12030
int cuKernelGetName(const char** name, const char** kernel) { return INVALID_HANDLE; }
int cuFuncGetName(const char** name, const char** function) { return *name = *function, 0; }
#endif
