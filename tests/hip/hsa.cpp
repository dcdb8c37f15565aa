// A stand-in HSA layer for the real HIP runtime: one CPU and one gfx942 GPU. A thread works off
// each queue. It runs no kernel, but takes KERNEL_NS for each.
#include <hsa/amd_hsa_queue.h>
#include <hsa/amd_hsa_signal.h>
#include <hsa/hsa.h>
#include <hsa/hsa_ext_amd.h>

#include <atomic>
#include <cstring>
#include <list>
#include <map>
#include <mutex>
#include <string>
#include <thread>
#include <vector>

#include "../standin/standin.h"

namespace {
constexpr uint64_t KERNEL_NS = 5'000'000, CPU = 1, GPU = 2;
constexpr auto OK = HSA_STATUS_SUCCESS;
constexpr char ISA[] = "amdgcn-amd-amdhsa--gfx942:sramecc+:xnack-";

uint64_t now() { return clock_ns(CLOCK_BOOTTIME); }
void nap() { std::this_thread::sleep_for(std::chrono::microseconds(10)); }
template <class T> T load(const volatile T& place) { return __atomic_load_n(&place, __ATOMIC_ACQUIRE); }
amd_signal_t& state(hsa_signal_t signal) { return *reinterpret_cast<amd_signal_t*>(signal.handle); }

template <class T> hsa_status_t answer(void* out, const T& value) { return memcpy(out, &value, sizeof value), OK; }
hsa_status_t zeros(void* out, size_t size) { return memset(out, 0, size), OK; }

bool holds(int64_t value, int condition, int64_t operand) {
  const bool outcomes[] = {value == operand, value != operand, value < operand, value >= operand};
  return outcomes[condition];
}

void await_zero(hsa_signal_t signal) {
  while (signal.handle && load(state(signal).value) > 0) nap();
}

void complete(hsa_signal_t signal, uint64_t start, uint64_t end) {
  if (!signal.handle) return;
  state(signal).start_ts = start, state(signal).end_ts = end;
  __atomic_fetch_sub(&state(signal).value, 1, __ATOMIC_ACQ_REL);
}

struct Queue : amd_queue_t {
  std::atomic<bool> destroyed;

  // Time stamps follow the plan and not the thread, so that a busy machine does not show in them.
  void work() {
    for (uint64_t clock = 0; !destroyed;) {
      auto* packet = static_cast<hsa_barrier_and_packet_t*>(hsa_queue.base_address) + read_dispatch_id % hsa_queue.size;
      int type = load(packet->header) & 0xff;
      if (read_dispatch_id == load(write_dispatch_id) || type == HSA_PACKET_TYPE_INVALID) {
        nap(), clock = 0;
        continue;
      }
      uint64_t start = clock = clock ?: now();
      if (type == HSA_PACKET_TYPE_KERNEL_DISPATCH) {
        for (clock += KERNEL_NS; now() < clock;) std::this_thread::sleep_for(std::chrono::microseconds(200));
      } else if (type == HSA_PACKET_TYPE_BARRIER_AND) {
        for (auto dependency : packet->dep_signal)
          if (dependency.handle) await_zero(dependency), clock = now();
      } else if (auto* barrier = reinterpret_cast<hsa_amd_barrier_value_packet_t*>(packet); barrier->signal.handle) {
        while (!holds(load(state(barrier->signal).value) & barrier->mask, barrier->cond, barrier->value)) nap();
        clock = now();
      }
      hsa_signal_t done = packet->completion_signal;
      packet->header = HSA_PACKET_TYPE_INVALID;
      __atomic_fetch_add(&read_dispatch_id, 1, __ATOMIC_RELEASE);
      complete(done, start, clock);
    }
  }
};
const amd_queue_t& fields(const hsa_queue_t* queue) { return *reinterpret_cast<const amd_queue_t*>(queue); }

// Never destroyed, since their thread runs until the process ends.
struct Watches {
  struct Watch {
    hsa_signal_t signal;
    int condition;
    int64_t operand;
    hsa_amd_signal_handler handler;
    void* argument;
  };
  std::mutex lock;
  std::list<Watch> added;

  void work() {
    for (std::list<Watch> all;; nap()) {
      lock.lock(), all.splice(all.end(), added), lock.unlock();
      all.remove_if([](const Watch& watch) {
        int64_t value = load(state(watch.signal).value);
        return holds(value, watch.condition, watch.operand) && !watch.handler(value, watch.argument);
      });
    }
  }
}& watches = *new Watches;

const std::map<int, uint32_t> AGENT_NUMBERS = {
    {HSA_AGENT_INFO_WORKGROUP_MAX_SIZE, 1024},       {HSA_AGENT_INFO_QUEUE_MAX_SIZE, 1 << 17},
    {HSA_AGENT_INFO_WAVEFRONT_SIZE, 64},             {HSA_AMD_AGENT_INFO_CACHELINE_SIZE, 64},
    {HSA_AMD_AGENT_INFO_COMPUTE_UNIT_COUNT, 228},    {HSA_AMD_AGENT_INFO_COOPERATIVE_COMPUTE_UNIT_COUNT, 228},
    {HSA_AMD_AGENT_INFO_MAX_CLOCK_FREQUENCY, 2100},  {HSA_AMD_AGENT_INFO_MEMORY_MAX_FREQUENCY, 1300},
    {HSA_AMD_AGENT_INFO_MEMORY_WIDTH, 8192},         {HSA_AMD_AGENT_INFO_TIMESTAMP_FREQUENCY, 100'000'000},
    {HSA_AMD_AGENT_INFO_NUM_SIMDS_PER_CU, 4},        {HSA_AMD_AGENT_INFO_NUM_SDMA_ENG, 4},
    {HSA_AMD_AGENT_INFO_MAX_WAVES_PER_CU, 32},       {HSA_AMD_AGENT_INFO_BDFID, 0x200},
};

// A pool's handle is its segment and its flags.
enum Pool : uint64_t { HOST_FINE = 0x102, KERNARG = 0x103, HOST_COARSE = 0x104, VRAM = 0x204, VRAM_FINE = 0x202, LDS = 0x300 };
}  // namespace

#define DOES_NOTHING(name, ...) hsa_status_t name(__VA_ARGS__) { return OK; }
#define MAKES_HANDLE(name, ...) hsa_status_t name(__VA_ARGS__ out) { return out->handle = 1, OK; }
#define STORES(name) void name(hsa_signal_t signal, int64_t value) { __atomic_store_n(&state(signal).value, value, __ATOMIC_RELEASE); }

extern "C" {
DOES_NOTHING(hsa_shut_down)
DOES_NOTHING(hsa_signal_destroy, hsa_signal_t)
DOES_NOTHING(hsa_amd_memory_unlock, void*)
DOES_NOTHING(hsa_amd_agents_allow_access, uint32_t, const hsa_agent_t*, const uint32_t*, const void*)
DOES_NOTHING(hsa_amd_queue_set_priority, hsa_queue_t*, hsa_amd_queue_priority_t)
DOES_NOTHING(hsa_amd_profiling_set_profiler_enabled, hsa_queue_t*, int)
DOES_NOTHING(hsa_amd_profiling_async_copy_enable, bool)
DOES_NOTHING(hsa_code_object_reader_destroy, hsa_code_object_reader_t)
DOES_NOTHING(hsa_executable_freeze, hsa_executable_t, const char*)
DOES_NOTHING(hsa_executable_destroy, hsa_executable_t)
DOES_NOTHING(hsa_executable_load_agent_code_object, hsa_executable_t, hsa_agent_t, hsa_code_object_reader_t, const char*, hsa_loaded_code_object_t*)
DOES_NOTHING(hsa_executable_iterate_symbols, hsa_executable_t, hsa_status_t (*)(hsa_executable_t, hsa_executable_symbol_t, void*), void*)
MAKES_HANDLE(hsa_executable_create_alt, hsa_profile_t, hsa_default_float_rounding_mode_t, const char*, hsa_executable_t*)
MAKES_HANDLE(hsa_code_object_reader_create_from_memory, const void*, size_t, hsa_code_object_reader_t*)
STORES(hsa_signal_store_relaxed)
STORES(hsa_signal_store_screlease)
STORES(hsa_signal_silent_store_relaxed)

hsa_status_t hsa_init() { return std::thread(&Watches::work, &watches).detach(), OK; }
hsa_status_t hsa_system_get_major_extension_table(uint16_t, uint16_t, size_t size, void* out) { return zeros(out, size); }
hsa_status_t hsa_system_get_info(hsa_system_info_t what, void* out) {
  if (what == HSA_SYSTEM_INFO_TIMESTAMP_FREQUENCY) return answer<uint64_t>(out, 1'000'000'000);
  return what == HSA_SYSTEM_INFO_TIMESTAMP ? answer(out, now()) : zeros(out, 1);
}

hsa_status_t hsa_iterate_agents(hsa_status_t (*visit)(hsa_agent_t, void*), void* data) { return visit({CPU}, data), visit({GPU}, data); }
hsa_status_t hsa_agent_iterate_isas(hsa_agent_t, hsa_status_t (*visit)(hsa_isa_t, void*), void* data) { return visit({1}, data); }
hsa_status_t hsa_isa_get_info_alt(hsa_isa_t, hsa_isa_info_t what, void* out) {
  return what == HSA_ISA_INFO_NAME_LENGTH ? answer<uint32_t>(out, sizeof ISA) : answer(out, ISA);
}
hsa_status_t hsa_agent_get_info(hsa_agent_t agent, hsa_agent_info_t what, void* out) {
  switch (int(what)) {
    case HSA_AGENT_INFO_DEVICE: return answer<uint32_t>(out, agent.handle == GPU);
    case HSA_AGENT_INFO_NAME: return answer(out, "gfx942");
    case HSA_AMD_AGENT_INFO_PRODUCT_NAME: return answer(out, "Stand-in MI300");
    case HSA_AMD_AGENT_INFO_UUID: return answer(out, "GPU-00000000000000aa");
    case HSA_AGENT_INFO_CACHE_SIZE: return answer(out, (const uint32_t[4]){1 << 15, 1 << 22});
    case HSA_AGENT_INFO_WORKGROUP_MAX_DIM: return answer(out, (const uint16_t[3]){1024, 1024, 1024});
    case HSA_AGENT_INFO_VERSION_MAJOR: case HSA_AGENT_INFO_VERSION_MINOR: return answer<uint16_t>(out, 1);
    case HSA_AMD_AGENT_INFO_MEMORY_AVAIL: return answer<uint64_t>(out, 8ull << 30);
    case HSA_AGENT_INFO_EXTENSIONS: return zeros(out, 128);
    case HSA_AMD_AGENT_INFO_HDP_FLUSH: return zeros(out, 16);
    case HSA_AMD_AGENT_INFO_COOPERATIVE_QUEUES: case HSA_AMD_AGENT_INFO_SVM_DIRECT_HOST_ACCESS: return zeros(out, 1);
  }
  // The memory properties, which only newer headers name, take eight bytes.
  if (int(what) == 0xa114) return zeros(out, 8);
  return answer<uint32_t>(out, AGENT_NUMBERS.count(what) ? AGENT_NUMBERS.at(what) : 0);
}

hsa_status_t hsa_amd_agent_iterate_memory_pools(hsa_agent_t agent, hsa_status_t (*visit)(hsa_amd_memory_pool_t, void*), void* data) {
  for (Pool pool : {HOST_FINE, KERNARG, HOST_COARSE, VRAM, VRAM_FINE, LDS})
    if ((pool >= VRAM_FINE) == (agent.handle == GPU)) visit({pool}, data);
  return OK;
}
hsa_status_t hsa_amd_memory_pool_get_info(hsa_amd_memory_pool_t pool, hsa_amd_memory_pool_info_t what, void* out) {
  if (what == HSA_AMD_MEMORY_POOL_INFO_SEGMENT) return answer(out, pool.handle == LDS ? HSA_AMD_SEGMENT_GROUP : HSA_AMD_SEGMENT_GLOBAL);
  if (what == HSA_AMD_MEMORY_POOL_INFO_GLOBAL_FLAGS) return answer<uint32_t>(out, pool.handle & 0xff);
  return answer<size_t>(out, what != HSA_AMD_MEMORY_POOL_INFO_SIZE ? 4096 : pool.handle == LDS ? 1 << 16 : 8ull << 30);
}
hsa_status_t hsa_amd_agent_memory_pool_get_info(hsa_agent_t, hsa_amd_memory_pool_t, hsa_amd_agent_memory_pool_info_t what, void* out) {
  return answer<uint32_t>(out, what == HSA_AMD_AGENT_MEMORY_POOL_INFO_ACCESS);
}
hsa_status_t hsa_amd_memory_pool_allocate(hsa_amd_memory_pool_t, size_t size, uint32_t, void** out) {
  return posix_memalign(out, 4096, size) ? HSA_STATUS_ERROR_OUT_OF_RESOURCES : OK;
}
hsa_status_t hsa_amd_memory_pool_free(void* memory) { return free(memory), OK; }
hsa_status_t hsa_amd_memory_lock_to_pool(void* memory, size_t, hsa_agent_t*, int, hsa_amd_memory_pool_t, uint32_t, void** out) { return *out = memory, OK; }
hsa_status_t hsa_amd_memory_copy_engine_status(hsa_agent_t, hsa_agent_t, uint32_t* engines) { return *engines = 3, OK; }
hsa_status_t hsa_amd_memory_get_preferred_copy_engine(hsa_agent_t, hsa_agent_t, uint32_t* engines) { return *engines = 1, OK; }
hsa_status_t hsa_amd_memory_async_copy(void* to, hsa_agent_t, const void* from, hsa_agent_t, size_t size, uint32_t count, const hsa_signal_t* after, hsa_signal_t done) {
  std::thread([=, after = std::vector(after, after + count)] {
    for (auto signal : after) await_zero(signal);
    uint64_t start = now();
    memcpy(to, from, size);
    complete(done, start, now());
  }).detach();
  return OK;
}
hsa_status_t hsa_amd_memory_async_copy_on_engine(void* to, hsa_agent_t a, const void* from, hsa_agent_t b, size_t size, uint32_t count, const hsa_signal_t* after, hsa_signal_t done, hsa_amd_sdma_engine_id_t, bool) {
  return hsa_amd_memory_async_copy(to, a, from, b, size, count, after, done);
}

hsa_status_t hsa_amd_signal_create(int64_t value, uint32_t, const hsa_agent_t*, uint64_t, hsa_signal_t* out) {
  out->handle = reinterpret_cast<uint64_t>(new amd_signal_t{});
  return state(*out).value = value, OK;
}
hsa_status_t hsa_signal_create(int64_t value, uint32_t, const hsa_agent_t*, hsa_signal_t* out) { return hsa_amd_signal_create(value, 0, nullptr, 0, out); }
int64_t hsa_signal_load_relaxed(hsa_signal_t signal) { return load(state(signal).value); }
void hsa_signal_add_relaxed(hsa_signal_t signal, int64_t step) { __atomic_fetch_add(&state(signal).value, step, __ATOMIC_ACQ_REL); }
void hsa_signal_subtract_relaxed(hsa_signal_t signal, int64_t step) { hsa_signal_add_relaxed(signal, -step); }
int64_t hsa_signal_wait_scacquire(hsa_signal_t signal, hsa_signal_condition_t condition, int64_t operand, uint64_t limit, hsa_wait_state_t) {
  for (uint64_t start = now(); !holds(load(state(signal).value), condition, operand) && now() - start < limit;) nap();
  return load(state(signal).value);
}
hsa_status_t hsa_amd_signal_async_handler(hsa_signal_t signal, hsa_signal_condition_t condition, int64_t operand, hsa_amd_signal_handler handler, void* argument) {
  std::lock_guard guard(watches.lock);
  return watches.added.push_back({signal, condition, operand, handler, argument}), OK;
}
hsa_status_t hsa_amd_profiling_get_dispatch_time(hsa_agent_t, hsa_signal_t signal, hsa_amd_profiling_dispatch_time_t* out) {
  return *out = {state(signal).start_ts, state(signal).end_ts}, OK;
}
hsa_status_t hsa_amd_profiling_get_async_copy_time(hsa_signal_t signal, hsa_amd_profiling_async_copy_time_t* out) {
  return *out = {state(signal).start_ts, state(signal).end_ts}, OK;
}

hsa_status_t hsa_queue_create(hsa_agent_t, uint32_t size, hsa_queue_type32_t type, void (*)(hsa_status_t, hsa_queue_t*, void*), void*, uint32_t, uint32_t, hsa_queue_t** out) {
  auto* queue = new Queue{};
  auto* packets = static_cast<hsa_barrier_and_packet_t*>(aligned_alloc(4096, size * 64));
  std::fill_n(packets, size, hsa_barrier_and_packet_t{HSA_PACKET_TYPE_INVALID});
  *out = &queue->hsa_queue;
  (*out)->type = type, (*out)->size = size, (*out)->base_address = packets;
  std::thread(&Queue::work, queue).detach();
  return hsa_signal_create(0, 0, nullptr, &(*out)->doorbell_signal);
}
hsa_status_t hsa_queue_destroy(hsa_queue_t* queue) { return reinterpret_cast<Queue*>(queue)->destroyed = true, OK; }
uint64_t hsa_queue_add_write_index_screlease(const hsa_queue_t* queue, uint64_t step) {
  return __atomic_fetch_add(&const_cast<amd_queue_t&>(fields(queue)).write_dispatch_id, step, __ATOMIC_ACQ_REL);
}
uint64_t hsa_queue_load_write_index_relaxed(const hsa_queue_t* queue) { return load(fields(queue).write_dispatch_id); }
uint64_t hsa_queue_load_read_index_relaxed(const hsa_queue_t* queue) { return load(fields(queue).read_dispatch_id); }
uint64_t hsa_queue_load_read_index_scacquire(const hsa_queue_t* queue) { return load(fields(queue).read_dispatch_id); }

// A symbol is a blank kernel descriptor, which the runtime reads.
hsa_status_t hsa_executable_get_symbol_by_name(hsa_executable_t, const char*, const hsa_agent_t*, hsa_executable_symbol_t* out) {
  return out->handle = reinterpret_cast<uint64_t>(calloc(1, 256)), OK;
}
hsa_status_t hsa_executable_symbol_get_info(hsa_executable_symbol_t symbol, hsa_executable_symbol_info_t what, void* out) {
  return what == HSA_EXECUTABLE_SYMBOL_INFO_KERNEL_OBJECT ? answer(out, symbol.handle) : zeros(out, 1);
}
}
