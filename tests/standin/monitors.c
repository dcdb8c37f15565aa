// A stand-in NVML, or with SMI defined ROCm SMI. STANDIN_MONITOR makes it "hot", "partial", "fail" or "crash".
// With NEW defined, NVML has the newer functions for memory and throttling in place of the older ones.
#include <signal.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

static int is(const char* state) { return !strcmp(getenv("STANDIN_MONITOR") ?: "", state); }
static int start(void) { return is("crash") ? *(volatile int*)0 : is("fail") ? 9 : 0; }

#ifdef SMI
int rsmi_init(uint64_t flags) { return start(); }
int rsmi_num_monitor_devices(uint32_t* count) { return *count = 2, 0; }
int rsmi_dev_pci_id_get(uint32_t device, uint64_t* id) { return *id = device ? 3 << 28 | 0xc100 : 0x200, 0; }
int rsmi_dev_busy_percent_get(uint32_t device, uint32_t* percent) { return *percent = 60 * device, 0; }
int rsmi_dev_memory_usage_get(uint32_t device, int kind, uint64_t* bytes) { return *bytes = 1 << 30, 0; }
int rsmi_dev_power_ave_get(uint32_t device, uint32_t sensor, uint64_t* microwatts) { return *microwatts = 350000000, 0; }
int rsmi_dev_temp_metric_get(uint32_t device, uint32_t sensor, int metric, int64_t* value) { return *value = 71000, sensor ? 2 : 0; }
int rsmi_dev_gpu_metrics_info_get(uint32_t device, uint16_t* metrics) {
  memset(metrics, 0xff, 4544);
  return metrics[54 / 2] = 2100, 0;
}
#else
int nvmlInit_v2(void) { return start(); }
int nvmlDeviceGetCount_v2(unsigned* count) { return *count = 2, 0; }
int nvmlDeviceGetHandleByIndex_v2(unsigned index, uintptr_t* device) { return *device = index + 1, 0; }
int nvmlDeviceGetPciInfo_v3(uintptr_t device, unsigned* pci) { return pci[5] = device == 2 ? 0x3b : 1, 0; }
int nvmlDeviceGetUtilizationRates(uintptr_t device, unsigned* rates) { return rates[0] = device == 2 ? 80 : 0, 0; }
int nvmlDeviceGetPowerUsage(uintptr_t device, unsigned* milliwatts) { return *milliwatts = 250000, is("partial") ? 3 : 0; }
int nvmlDeviceGetClockInfo(uintptr_t device, int clock, unsigned* mhz) { return *mhz = clock == 1 ? 1980 : 2619, 0; }
int nvmlDeviceGetTemperature(uintptr_t device, int sensor, unsigned* celsius) { return *celsius = 55, 0; }
#ifdef NEW
int nvmlDeviceGetMemoryInfo_v2(uintptr_t device, uint64_t* memory) { return memory[4] = 1 << 29, (unsigned)*memory == (40 | 2 << 24) ? 0 : 25; }
int nvmlDeviceGetCurrentClocksEventReasons(uintptr_t device, uint64_t* reasons) { return *reasons = 0x4, 0; }
#else
int nvmlDeviceGetMemoryInfo(uintptr_t device, uint64_t* memory) { return memory[2] = 1 << 30, 0; }
int nvmlDeviceGetCurrentClocksThrottleReasons(uintptr_t device, uint64_t* reasons) { return *reasons = is("hot") ? 0x48 : 1, 0; }
#endif
#endif
