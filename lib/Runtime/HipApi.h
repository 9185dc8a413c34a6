// The part of HIP's C interface that the runtime calls. It is declared here, since HIP's headers
// come only with all of ROCm, and its binary form is the same in ROCm 6 and 7.

#ifndef HLOGPU_LIB_RUNTIME_HIPAPI_H
#define HLOGPU_LIB_RUNTIME_HIPAPI_H

#include <array>
#include <cstddef>
#include <cstdint>

namespace hlogpu::runtime::hip {

enum Status : int { kSuccess = 0, kOutOfMemory = 2, kNoBinaryForGpu = 209 };
constexpr unsigned kNonBlockingStream = 1, kEventWithoutTiming = 2;
/// The library knows each side of the copy from its address.
constexpr int kAnyDirection = 4;
/// The keys in the last argument of a launch.
enum LaunchKey : uintptr_t { kArgumentBuffer = 1, kArgumentBytes = 2, kEndOfKeys = 3 };

/// `hipDeviceProp_tR0600`, without the fields that are of no use here.
struct alignas(8) Properties {
  std::array<char, 388> before;
  int multiprocessors;
  std::array<char, 296> between;
  int hasCooperativeLaunch;
  std::array<char, 468> after;
  /// Such as `gfx942:sramecc+:xnack-`.
  std::array<char, 256> architecture;
  std::array<char, 56> rest;
};
static_assert(offsetof(Properties, hasCooperativeLaunch) == 688 &&
              offsetof(Properties, architecture) == 1160 && sizeof(Properties) == 1472);

/// A stream, an event, a module or a function.
using Handle = void *;

extern "C" {
const char *hipGetErrorString(Status);
Status hipGetDeviceCount(int *count);
Status hipGetDevice(int *ordinal);
Status hipSetDevice(int ordinal);
Status hipGetDevicePropertiesR0600(Properties *, int ordinal);
Status hipMalloc(void **address, size_t bytes);
Status hipFree(void *address);
Status hipMemGetInfo(size_t *available, size_t *total);
Status hipMemcpyAsync(void *target, const void *source, size_t bytes, int direction, Handle stream);
Status hipStreamCreateWithFlags(Handle *stream, unsigned flags);
Status hipStreamDestroy(Handle stream);
Status hipStreamSynchronize(Handle stream);
Status hipStreamWaitEvent(Handle stream, Handle event, unsigned flags);
Status hipEventCreateWithFlags(Handle *event, unsigned flags);
Status hipEventDestroy(Handle event);
Status hipEventRecord(Handle event, Handle stream);
Status hipEventSynchronize(Handle event);
Status hipEventElapsedTime(float *milliseconds, Handle start, Handle stop);
Status hipModuleLoadData(Handle *module, const void *image);
Status hipModuleUnload(Handle module);
Status hipModuleGetFunction(Handle *function, Handle module, const char *name);
Status hipModuleOccupancyMaxActiveBlocksPerMultiprocessor(int *blocks, Handle function, int threads,
                                                          size_t sharedBytes);
Status hipModuleLaunchKernel(Handle function, unsigned gridX, unsigned gridY, unsigned gridZ,
                             unsigned blockX, unsigned blockY, unsigned blockZ,
                             unsigned sharedBytes, Handle stream, void **arguments, void **keys);
Status hipModuleLaunchCooperativeKernel(Handle function, unsigned gridX, unsigned gridY,
                                        unsigned gridZ, unsigned blockX, unsigned blockY,
                                        unsigned blockZ, unsigned sharedBytes, Handle stream,
                                        void **arguments);
}

} // namespace hlogpu::runtime::hip

#endif // HLOGPU_LIB_RUNTIME_HIPAPI_H
