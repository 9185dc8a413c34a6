// How a kernel is launched, whether on a stream or in a graph.

#ifndef HLOGPU_LIB_RUNTIME_CUDALAUNCH_H
#define HLOGPU_LIB_RUNTIME_CUDALAUNCH_H

#include "CudaDriver.h"

#include "HloGpu/Runtime/Plan.h"

#include <optional>

namespace hlogpu::runtime::cuda {

/// The attribute that makes a launch cooperative or gives it clusters, if it needs one.
std::optional<CUlaunchAttribute> getGroupAttribute(const LaunchT &launch);

/// The blocks to start along x: for a cooperative launch, no more than the device runs at once.
unsigned getGridWidth(const PlanT &plan, const LaunchT &launch, CUfunction function);

/// Whether the kernel may be started before the launch ahead of it has ended.
bool startsEarly(const PlanT &plan, const LaunchT &launch);

} // namespace hlogpu::runtime::cuda

#endif // HLOGPU_LIB_RUNTIME_CUDALAUNCH_H
