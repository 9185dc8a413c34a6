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
  int sms = 0, blocksEach = 0;
  CUDA_CALL(cuCtxGetDevice, &device);
  CUDA_CALL(cuDeviceGetAttribute, &sms, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, device);
  CUDA_CALL(cuOccupancyMaxActiveBlocksPerMultiprocessor, &blocksEach, function,
            int(plan.kernels[launch.kernel]->threads), plan.kernels[launch.kernel]->shared_bytes);
  return std::min(launch.grid_x, unsigned(sms * blocksEach));
}

bool startsEarly(const PlanT &plan, const LaunchT &launch) {
  return plan.modules[plan.kernels[launch.kernel]->module_index]->starts_early &&
         !launch.cooperative;
}

} // namespace hlogpu::runtime::cuda
