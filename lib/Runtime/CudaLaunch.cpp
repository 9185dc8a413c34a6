#include "CudaLaunch.h"

#include <algorithm>

namespace hlogpu::runtime::cuda {

std::optional<CUlaunchAttribute> getGroupAttribute(const LaunchT &launch) {
  CUlaunchAttribute attribute{};
  if (launch.cooperative) {
    attribute.id = CU_LAUNCH_ATTRIBUTE_COOPERATIVE;
    attribute.value.cooperative = 1;
  } else if (launch.cluster > 1) {
    attribute.id = CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION;
    attribute.value.clusterDim = {launch.cluster, 1, 1};
  } else {
    return std::nullopt;
  }
  return attribute;
}

unsigned getGridWidth(const PlanT &plan, const LaunchT &launch, CUfunction function) {
  if (!launch.cooperative)
    return launch.grid_x;
  CUdevice device = 0;
  int processors = 0, blocksEach = 0;
  CUDA_CALL(cuCtxGetDevice, &device);
  CUDA_CALL(cuDeviceGetAttribute, &processors, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, device);
  CUDA_CALL(cuOccupancyMaxActiveBlocksPerMultiprocessor, &blocksEach, function,
            int(plan.kernels[launch.kernel]->threads), 0);
  return std::min(launch.grid_x, unsigned(processors * blocksEach));
}

uint64_t countBytes(const PlanT &plan, std::span<const uint32_t> buffers) {
  uint64_t bytes = 0;
  for (uint32_t buffer : buffers)
    bytes += plan.buffers[buffer]->bytes;
  return bytes;
}

bool startsEarly(const PlanT &plan, const LaunchT &launch) {
  // Blocks that start early pile up on the processors that were free first. That costs more than
  // it saves where they are few and long.
  constexpr uint64_t kLongThreadBytes = 768, kFewThreads = 1 << 18, kLargeBytes = 16 << 20;
  const KernelT &kernel = *plan.kernels[launch.kernel];
  uint64_t bytes = countBytes(plan, launch.arguments);
  uint64_t threads = uint64_t(launch.grid_x) * launch.grid_y * kernel.threads;
  bool isFewAndLong =
      threads <= kFewThreads && bytes > std::max(kLargeBytes, kLongThreadBytes * threads);
  return plan.modules[kernel.module_index]->starts_early && !isFewAndLong && !launch.cooperative;
}

std::vector<void *> pointAt(std::vector<void *> &arguments) {
  std::vector<void *> pointers(arguments.size());
  std::ranges::transform(arguments, pointers.begin(), [](void *&argument) { return &argument; });
  return pointers;
}

} // namespace hlogpu::runtime::cuda
