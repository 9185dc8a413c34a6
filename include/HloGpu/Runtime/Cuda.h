#ifndef HLOGPU_RUNTIME_CUDA_H
#define HLOGPU_RUNTIME_CUDA_H

#include "HloGpu/Runtime/Card.h"
#include "HloGpu/Runtime/Executable.h"

#include <future>

namespace hlogpu::runtime {

namespace cuda {
class Calls;
class Gpu;
} // namespace cuda

/// Whether NVIDIA's driver is installed and has a GPU. The driver is loaded on first use.
bool hasCudaDevice();

/// Throws if there is no such GPU.
Card describeCudaCard(int ordinal);

/// Holds the GPU's primary context, which the CUDA runtime and the frameworks built on it use too.
std::shared_ptr<Device> getCudaDevice(int ordinal);

std::unique_ptr<Executable> loadOnCuda(PlanT plan, int ordinal);

/// Starts to load a program that is still being compiled. NVIDIA's libraries take as long to start
/// and to choose their kernels as a model's own kernels take to compile.
class CudaLoader {
public:
  struct ExpectedCall {
    /// Only its routine and views count.
    CallT call;
    uint64_t workspaceBytes;
  };

  explicit CudaLoader(int ordinal);

  /// Prepares the calls on another thread. The plan need not have them in the end.
  void expect(std::vector<ExpectedCall> expected);
  std::unique_ptr<Executable> load(PlanT plan) &&;

private:
  std::shared_ptr<cuda::Gpu> gpu;
  std::shared_ptr<cuda::Calls> calls;
  std::future<void> preparing;
};

} // namespace hlogpu::runtime

#endif // HLOGPU_RUNTIME_CUDA_H
