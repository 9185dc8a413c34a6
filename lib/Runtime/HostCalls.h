// Library calls on the CPU. Each library is loaded on first use.

#ifndef HLOGPU_LIB_RUNTIME_HOSTCALLS_H
#define HLOGPU_LIB_RUNTIME_HOSTCALLS_H

#include "HloGpu/Runtime/Plan.h"

namespace hlogpu::runtime {

/// Runs a call on the addresses of its buffers.
using HostCall = std::function<void(std::span<void *const> arguments)>;

/// Throws a `LibraryError` if the library is missing, or if only NVIDIA's take such a call.
HostCall prepareHostCall(const CallT &call, uint64_t workspaceBytes, int64_t cores);

/// Products and the gradients of convolutions, by oneDNN.
HostCall prepareHostProduct(const CallT &call, int64_t cores);

} // namespace hlogpu::runtime

#endif // HLOGPU_LIB_RUNTIME_HOSTCALLS_H
