// AMD's GPUs, through HIP of ROCm 6 or 7. The library is loaded on first use.

#ifndef HLOGPU_RUNTIME_HIP_H
#define HLOGPU_RUNTIME_HIP_H

#include "HloGpu/Runtime/Card.h"
#include "HloGpu/Runtime/Executable.h"

namespace hlogpu::runtime {

/// These throw if there is no such GPU.
Card describeHipCard(int ordinal);
std::shared_ptr<Device> getHipDevice(int ordinal);
std::unique_ptr<Executable> loadOnHip(PlanT plan, int ordinal);

} // namespace hlogpu::runtime

#endif // HLOGPU_RUNTIME_HIP_H
