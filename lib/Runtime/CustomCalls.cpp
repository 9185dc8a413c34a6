#include "HloGpu/Runtime/CustomCalls.h"

#include "HloGpu/Runtime/Fork.h"

#include <array>
#include <map>
#include <mutex>

namespace hlogpu::runtime {
namespace {

struct Registry {
  static Registry &get() {
    static Registry registry;
    return registry;
  }

  std::mutex mutex;
  std::map<std::pair<std::string, HloGpuPlatform>, std::pair<HloGpuCustomTarget, void *>> targets;
};

} // namespace

void registerCustomTarget(const std::string &name, HloGpuPlatform platform,
                          HloGpuCustomTarget function, void *userData) {
  ForkDelay delay;
  Registry &registry = Registry::get();
  std::scoped_lock lock(registry.mutex);
  registry.targets[{name, platform}] = {function, userData};
}

CustomCaller::CustomCaller(const CustomCallT &call, HloGpuPlatform platform) : call(call) {
  for (const auto &tensor : call.tensors)
    tensors.push_back(describeForC(*tensor));
  ForkDelay delay;
  Registry &registry = Registry::get();
  std::scoped_lock lock(registry.mutex);
  auto found = registry.targets.find({call.target, platform});
  if (found == registry.targets.end())
    throw Error(concat("no custom target '", call.target, "' is registered for ",
                       std::array{"the CPU", "CUDA", "HIP"}.at(platform)),
                call.source);
  std::tie(function, userData) = found->second;
}

void CustomCaller::operator()(std::span<void *const> buffers, Stream stream) const {
  HloGpuCustomCall arguments{.target = call.target.c_str(),
                             .config = call.config.c_str(),
                             .configBytes = call.config.size(),
                             .operandCount = call.inputs,
                             .resultCount = tensors.size() - call.inputs,
                             .tensors = tensors.data(),
                             .buffers = buffers.data(),
                             .stream = stream};
  if (const char *error = function(&arguments, userData))
    throw Error(concat("the custom target '", call.target, "' failed: ", error), call.source);
}

HloGpuTensor describeForC(const TensorT &tensor) {
  return {.name = tensor.name.c_str(),
          .elementType = tensor.element_type.c_str(),
          .rank = tensor.dims.size(),
          .dims = tensor.dims.data(),
          .minorToMajor = tensor.minor_to_major.empty() ? nullptr : tensor.minor_to_major.data(),
          .boundedCount = tensor.bounded_dims.size(),
          .boundedDims = tensor.bounded_dims.data(),
          .bytes = tensor.bytes,
          .aliasedParameter = tensor.aliased_parameter};
}

} // namespace hlogpu::runtime
