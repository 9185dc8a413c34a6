// Library calls on the CPU. All of them come down to oneDNN's product of f32 matrices.

#ifndef HLOGPU_LIB_RUNTIME_HOSTCALLS_H
#define HLOGPU_LIB_RUNTIME_HOSTCALLS_H

#include "HloGpu/Runtime/Plan.h"

namespace hlogpu::runtime {

/// Throws a `LibraryError` if oneDNN is missing, or if the call is of a kind that only NVIDIA's
/// libraries take.
void checkHostCall(const CallT &call);
void runHostCall(const CallT &call, std::span<void *const> arguments, int64_t cores);

} // namespace hlogpu::runtime

#endif // HLOGPU_LIB_RUNTIME_HOSTCALLS_H
