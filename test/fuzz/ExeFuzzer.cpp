#include "HloGpu/Runtime/Dependences.h"

#include <zlib.h>

#include <cstring>

using namespace hlogpu::runtime;

/// Mends the header first, or nearly every input would end at the checksum.
extern "C" int LLVMFuzzerTestOneInput(const char *data, size_t size) {
  constexpr size_t checksumOffset = 12, sizeOffset = 16, headerBytes = 24;
  std::string file(data, size);
  if (size >= headerBytes) {
    uint64_t bytes = size - headerBytes;
    auto checksum =
        uint32_t(crc32_z(0, reinterpret_cast<const Bytef *>(data + headerBytes), bytes));
    std::memcpy(&file[checksumOffset], &checksum, sizeof checksum);
    std::memcpy(&file[sizeOffset], &bytes, sizeof bytes);
  }
  try {
    PlanT plan = deserialize(file);
    findDependences(plan, formBatches(plan, plan.steps, 4, 64));
    toJson(plan);
  } catch (const Error &) {
    return 0;
  }
  return 0;
}
