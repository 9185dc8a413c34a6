#ifndef HLOGPU_RUNTIME_CUDA_H
#define HLOGPU_RUNTIME_CUDA_H

#include "HloGpu/Runtime/Executable.h"

namespace hlogpu::runtime {

/// Whether NVIDIA's driver is installed and has a GPU. The driver is loaded on first use.
bool hasCudaDevice();

/// The best target for a GPU, such as `sm_90a`. Throws if there is no such GPU.
std::string getCudaTarget(int ordinal);

/// Holds the GPU's primary context, which the CUDA runtime and the frameworks built on it use too.
std::shared_ptr<Device> getCudaDevice(int ordinal);

std::unique_ptr<Executable> loadOnCuda(PlanT plan, int ordinal);

} // namespace hlogpu::runtime

#endif // HLOGPU_RUNTIME_CUDA_H
