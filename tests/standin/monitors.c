// A stand-in NVML, or with SMI defined ROCm SMI, or with AMD_SMI that one.
// STANDIN_MONITOR makes it "hot", "limited", "partial", "fail" or "crash".
// With NEW defined, NVML has the newer functions for memory, power and throttling in place of the older ones.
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
#elif defined AMD_SMI
int amdsmi_init(uint64_t flags) { return flags == 2 ? start() : 1; }
int amdsmi_get_socket_handles(uint32_t* count, uint64_t* sockets) { return *count = 2, sockets && (sockets[0] = 10, sockets[1] = 20), 0; }
int amdsmi_get_processor_handles(uint64_t socket, uint32_t* count, uint64_t* devices) { return *count = 1, devices && (*devices = socket + 1), 0; }
int amdsmi_get_gpu_bdf_id(uint64_t device, uint64_t* id) { return *id = device == 21 ? 3 << 28 | 0xc100 : 0x200, 0; }
int amdsmi_get_gpu_activity(uint64_t device, uint32_t* activity) { return memset(activity, 0, 64), *activity = is("partial") ? 0xffff : device, 0; }
int amdsmi_get_gpu_memory_usage(uint64_t device, int kind, uint64_t* bytes) { return *bytes = 1 << 28, 0; }
int amdsmi_get_power_info(uint64_t device, uint32_t* power) { return memset(power, 0xff, 192), power[2] = 0xffff, power[3] = 300, 0; }
int amdsmi_get_temp_metric(uint64_t device, int sensor, int metric, int64_t* celsius) { return *celsius = is("hot") ? 108 : 37, 0; }
// As RDNA 3 does, it always says that the hotspot holds it back.
int amdsmi_get_gpu_metrics_info(uint64_t device, uint16_t* metrics) {
  memset(metrics, 0xff, 8192);
  return metrics[3] = is("hot") ? 108 : 37, metrics[54 / 2] = 2400, metrics[58 / 2] = 1250, metrics[68 / 2] = 2, metrics[70 / 2] = 0;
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
int nvmlDeviceGetCurrentClocksEventReasons(uintptr_t device, uint64_t* reasons) { return *reasons = is("limited") ? 0x200 : 0x4, 0; }
int nvmlDeviceGetFieldValues(uintptr_t device, int count, unsigned* field) { return field[6] = 1, field[7] = field[0] == 186 ? 0 : 3, field[8] = 410000, 0; }
#else
int nvmlDeviceGetMemoryInfo(uintptr_t device, uint64_t* memory) { return memory[2] = 1 << 30, 0; }
int nvmlDeviceGetCurrentClocksThrottleReasons(uintptr_t device, uint64_t* reasons) { return *reasons = is("hot") ? 0x48 : 1, 0; }
#endif
#endif
