// NVIDIA's driver API, called without linking it.

#ifndef HLOGPU_LIB_RUNTIME_CUDADRIVER_H
#define HLOGPU_LIB_RUNTIME_CUDADRIVER_H

#include "HloGpu/Runtime/Device.h"
#include "HloGpu/Runtime/Error.h"

#include <cuda.h>

static_assert(CUDA_VERSION >= 12080, "graphs with a switch need the headers of CUDA 12.8");

// cuda.h renames functions by macros, such as cuMemAlloc to cuMemAlloc_v2. Expanding the name
// before quoting it picks the symbol that matches the declaration.
#define CUDA_QUOTE(symbol) #symbol
#define CUDA_FUNCTION(name)                                                                        \
  [] {                                                                                             \
    static void *const address = ::hlogpu::runtime::cuda::findFunction(CUDA_QUOTE(name));          \
    return reinterpret_cast<decltype(&::name)>(address);                                           \
  }()
/// Throws unless the call succeeds.
#define CUDA_CALL(name, ...) ::hlogpu::runtime::cuda::check(CUDA_FUNCTION(name)(__VA_ARGS__), #name)

namespace hlogpu::runtime::cuda {

/// Loads and starts the driver if needed.
void *findFunction(const char *symbol);

void check(CUresult result, const char *call);

/// Such as "the NVIDIA driver supports CUDA 12.8".
std::string describeDriver();

/// One of the driver's objects, such as a `CUmodule`, with the function that destroys it.
template <typename Handle>
using Owned = std::unique_ptr<std::remove_pointer_t<Handle>, CUresult (*)(Handle)>;

/// Throws if the driver is too old for this build.
class Gpu final : public Device {
public:
  explicit Gpu(int ordinal);
  ~Gpu() override;
  Gpu(const Gpu &) = delete;
  Gpu &operator=(const Gpu &) = delete;

  Memory allocate(uint64_t bytes) override;
  void copy(void *target, const void *source, uint64_t bytes, Stream stream) override;
  void wait(Stream stream) override;
  double time(const std::function<void()> &queue, Stream stream) override;
  Stream getOwnStream() override { return ownStream.get(); }

  CUdevice device = 0;
  CUcontext context = nullptr;

private:
  Owned<CUstream> ownStream{nullptr, nullptr};
};

/// Such as `sm_90a`.
std::string getTarget(CUdevice device);

/// Makes a context current, and leaves the calling thread as it found it.
///
/// By default, to allocate, free, load or wait breaks a capture that is under way in this thread or
/// another, in case its graph should have done so too. None of our work belongs to such a graph,
/// and the relaxed mode says so. To wait for the whole context breaks a capture in any mode.
class Scope {
public:
  explicit Scope(CUcontext context) : isPushed(!CUDA_FUNCTION(cuCtxPushCurrent)(context)) {
    exchange(&mode);
  }
  ~Scope() {
    exchange(&mode);
    if (CUcontext popped = nullptr; isPushed)
      pop(&popped);
  }
  Scope(const Scope &) = delete;
  Scope &operator=(const Scope &) = delete;

private:
  decltype(&cuCtxPopCurrent) pop = CUDA_FUNCTION(cuCtxPopCurrent);
  decltype(&cuThreadExchangeStreamCaptureMode) exchange =
      CUDA_FUNCTION(cuThreadExchangeStreamCaptureMode);
  CUstreamCaptureMode mode = CU_STREAM_CAPTURE_MODE_RELAXED;
  // Destructors use this class too, so it is the next call that reports a failure.
  bool isPushed;
};

/// `Gpu::copy` in the current context.
void queueCopy(void *target, const void *source, uint64_t bytes, CUstream stream);

Owned<CUevent> createEvent(unsigned flags);

/// One that the default stream neither waits for nor holds up.
Owned<CUstream> createStream();
Owned<CUgraph> createGraph();
CUgraphNodeType getType(CUgraphNode node);

} // namespace hlogpu::runtime::cuda

#endif // HLOGPU_LIB_RUNTIME_CUDADRIVER_H
