// One rank of a job, with functions that announce themselves to NVTX as NCCL 2.28's do, on the stand-in driver.
// The arguments are the rank, the number of ranks, and then words that say what to do.
#include <unistd.h>

#include <cstddef>
#include <cstdlib>
#include <string>
#include <vector>

#include <nvtx3/nvToolsExt.h>
#include <nvtx3/nvToolsExtPayload.h>

#include "gpu.h"

const auto domain = nvtxDomainCreateA("NCCL");
const uint64_t SCHEMAS = NVTX_PAYLOAD_SCHEMA_ID_STATIC_START;
int groups;

struct Message { uint64_t communicator; size_t bytes; };
struct Membership { uint64_t communicator, parent; int ranks, rank, device; };

void declare(uint64_t id, size_t size, std::vector<nvtxPayloadSchemaEntry_t> entries) {
  nvtxPayloadSchemaAttr_t schema = {};
  schema.fieldMask = 1 << 2 | 1 << 4 | 1 << 5 | 1 << 6 | 1 << 8;
  schema.type = NVTX_PAYLOAD_SCHEMA_TYPE_STATIC, schema.schemaId = SCHEMAS + id, schema.payloadStaticSize = size;
  schema.entries = entries.data(), schema.numEntries = entries.size();
  nvtxPayloadSchemaRegister(domain, &schema);
}

void push(const std::string& function, const nvtxPayloadData_t* payload = nullptr) {
  nvtxEventAttributes_t range = {NVTX_VERSION, NVTX_EVENT_ATTRIB_STRUCT_SIZE};
  range.messageType = NVTX_MESSAGE_TYPE_REGISTERED;
  range.message.registered = nvtxDomainRegisterStringA(domain, ("nccl" + function).c_str());
  if (payload) range.payloadType = NVTX_PAYLOAD_TYPE_EXT, range.reserved0 = 1, range.payload.ullValue = (uintptr_t)payload;
  nvtxDomainRangePushEx(domain, &range);
}

void communicate() {
  void *module, *kernel;
  uint64_t nanoseconds = 100000;
  void* arguments[] = {&nanoseconds};
  cuModuleLoadData(&module, ""), cuModuleGetFunction(&kernel, module, "ncclDevKernel_Generic");
  cuLaunchKernel(kernel, 1, 1, 1, 1, 1, 1, 0, nullptr, arguments, nullptr);
}

int main(int count, char** words) {
  int rank = atoi(words[1]), ranks = atoi(words[2]);
  const nvtxPayloadSchemaEntry_t id = {0, NVTX_PAYLOAD_ENTRY_TYPE_UINT64, "NCCL communicator ID"};
  std::vector<nvtxPayloadSchemaEntry_t> membership = {
      id,
      {0, NVTX_PAYLOAD_ENTRY_TYPE_INT, "No. of ranks", nullptr, 0, offsetof(Membership, ranks)},
      {0, NVTX_PAYLOAD_ENTRY_TYPE_INT, "Rank", nullptr, 0, offsetof(Membership, rank)},
      {0, NVTX_PAYLOAD_ENTRY_TYPE_INT, "CUDA device", nullptr, 0, offsetof(Membership, device)}};
  declare(0, sizeof(Membership), membership);
  membership.push_back({0, NVTX_PAYLOAD_ENTRY_TYPE_UINT64, "Parent NCCL communicator ID", nullptr, 0, 8});
  declare(1, sizeof(Membership), membership);
  declare(2, sizeof(Message), {id, {0, NVTX_PAYLOAD_ENTRY_TYPE_SIZE, "Message size [bytes]", nullptr, 0, 8}});
  launch(1);

  uint64_t communicator = 77;
  for (int at = 3; at < count; at++) {
    std::string word = words[at];
    if (word == "init" || word == "split") {  // A split makes pairs of ranks, and states its parent's size.
      if (word == "split") communicator = 100 + rank / 2;
      Membership own = {communicator, 77, ranks, rank, 0};
      nvtxPayloadData_t payload = {SCHEMAS + (word == "split"), sizeof own, &own};
      push("CommInitRank"), nvtxRangePopPayload(domain, &payload, 1);
    } else if (word == "GroupStart" || word == "GroupEnd") {
      push(word);
      if ((groups += word == "GroupStart" ? 1 : -1) == 0) communicate();
      nvtxDomainRangePop(domain);
    } else if (word == "setenv") {  // NAME VALUE
      setenv(words[at + 1], words[at + 2], 1), at += 2;
    } else {  // FUNCTION BYTES
      Message message = {communicator, strtoull(words[++at], nullptr, 10)};
      nvtxPayloadData_t payload = {SCHEMAS + 2, sizeof message, &message};
      push(word, &payload);
      if (groups == 0 && message.bytes > 0) communicate();
      nvtxDomainRangePop(domain);
    }
  }
  synchronize();
}
