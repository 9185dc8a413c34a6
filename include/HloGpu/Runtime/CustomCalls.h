// The targets of custom calls, which the program that embeds the runtime supplies.

#ifndef HLOGPU_RUNTIME_CUSTOMCALLS_H
#define HLOGPU_RUNTIME_CUSTOMCALLS_H

#include "HloGpu-c/Runtime.h"
#include "HloGpu/Runtime/Device.h"
#include "HloGpu/Runtime/Plan.h"

namespace hlogpu::runtime {

/// Replaces any earlier target of that name and platform, for executables that are loaded later.
void registerCustomTarget(const std::string &name, HloGpuPlatform platform,
                          HloGpuCustomTarget function, void *userData);

/// A step of a plan, bound to its target.
class CustomCaller {
public:
  /// Throws if no such target is registered.
  CustomCaller(const CustomCallT &call, HloGpuPlatform platform);

  /// Throws the target's error.
  void operator()(std::span<void *const> buffers, Stream stream) const;

private:
  const CustomCallT &call;
  std::vector<HloGpuTensor> tensors;
  HloGpuCustomTarget function;
  void *userData;
};

/// The result points into `tensor`.
HloGpuTensor describeForC(const TensorT &tensor);

} // namespace hlogpu::runtime

#endif // HLOGPU_RUNTIME_CUSTOMCALLS_H
