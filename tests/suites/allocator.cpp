// With C10, a stand-in for libc10.so, which counts the reports that reach it. Else one for libc10_cuda.so: a
// caching allocator that gives each tensor a block, and keeps that for the next tensor of the same size.
#include <cstddef>
#include <cstdint>
#include <map>

namespace c10 {
struct Device { int8_t type, index; };
void reportMemoryUsageToProfiler(void*, int64_t size, size_t in_use, size_t held, Device);
void reportOutOfMemoryToProfiler(int64_t size, size_t in_use, size_t held, Device);
}

#ifdef C10
static int64_t reported;
extern "C" int64_t checksum() { return reported; }
void c10::reportMemoryUsageToProfiler(void*, int64_t size, size_t in_use, size_t held, Device device) {
  reported += size + in_use + held + device.type;
}
void c10::reportOutOfMemoryToProfiler(int64_t size, size_t in_use, size_t held, Device device) {
  reported += size + in_use + held + device.type;
}
#else
#include "gpu.h"

const c10::Device CPU{0, -1}, GPU{1, 0};
static std::multimap<size_t, uint64_t> cache;
static size_t in_use, held;

static size_t block_for(size_t size) { return (size + 0x1fffff) & ~0x1fffff; }

extern "C" uint64_t new_tensor(size_t size) {
  uint64_t address;
  if (auto cached = cache.find(size); cached != cache.end()) {
    address = cached->second, cache.erase(cached);
  } else {
    if (cuMemAlloc_v2(&address, block_for(size))) {
      for (auto [size, block] : cache) cuMemFree_v2(block), held -= block_for(size);
      cache.clear();
      if (cuMemAlloc_v2(&address, block_for(size))) return c10::reportOutOfMemoryToProfiler(size, in_use, held, GPU), 0;
    }
    held += block_for(size);
  }
  c10::reportMemoryUsageToProfiler(&address, 1 << 30, 1 << 30, 0, CPU);
  c10::reportMemoryUsageToProfiler((void*)address, size, in_use += size, held, GPU);
  return address;
}

extern "C" void delete_tensor(uint64_t address, size_t size) {
  cache.insert({size, address});
  c10::reportMemoryUsageToProfiler((void*)address, -size, in_use -= size, held, GPU);
}

extern "C" void work() { launch(1, 200000), launch(1), synchronize(); }
#endif
