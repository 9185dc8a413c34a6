#ifndef HLOGPU_LIB_RUNTIME_CUDAHELPERS_H
#define HLOGPU_LIB_RUNTIME_CUDAHELPERS_H

#include "CudaDriver.h"

#include <array>

namespace hlogpu::runtime::cuda {

/// The runtime's own kernels, each loaded on first use. An executable's graphs share them, so that
/// one of those can go while its launches are still queued.
class Helpers {
public:
  /// Hands a predicate or a selector to a conditional node.
  CUfunction getConditionSetter();

  /// The argument of the copier. Block (x, y) does chunk x of copy y.
  struct Copy {
    void *source, *target;
    uint64_t bytes;
  };
  using Copies = std::array<Copy, 64>;
  static constexpr unsigned kCopierThreads = 256, kChunkBytes = 16 * kCopierThreads;
  CUfunction getCopier();
  /// Writes a table of evenly spaced addresses, one with each block.
  CUfunction getLister();

private:
  struct Kernel {
    CUfunction get(const char *name, const char *ptx);

    Owned<CUmodule> module{nullptr, nullptr};
    CUfunction function = nullptr;
  };
  Kernel setter, copier, lister;
};

} // namespace hlogpu::runtime::cuda

#endif // HLOGPU_LIB_RUNTIME_CUDAHELPERS_H
