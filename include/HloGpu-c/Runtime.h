/* Loads and runs an `exe` file. Link HloGpu::Runtime, which needs neither LLVM nor, until a GPU
 * is used, NVIDIA's driver. All functions are thread-safe, and none aborts. */

#ifndef HLOGPU_C_RUNTIME_H
#define HLOGPU_C_RUNTIME_H

#include "HloGpu-c/Support.h"

#include <stdint.h>

HLOGPU_BEGIN_C

typedef struct HloGpuExecutable HloGpuExecutable;

/** A parameter or result. Its pointers last as long as the executable. */
typedef struct HloGpuTensor {
  const char *name;
  /** XLA's spelling, such as "pred", "s32" or "bf16". */
  const char *elementType;
  size_t rank;
  /** The logical dimensions; for a bounded one, its bound. */
  const int64_t *dims;
  /** The dimensions in memory order, fastest first. NULL means row-major. */
  const int32_t *minorToMajor;
  /** If there are any, the buffer holds the live elements densely, and ends in one int32_t size
   * for every dimension. */
  size_t boundedCount;
  const int32_t *boundedDims;
  uint64_t bytes;
  /** For a result, the parameter whose buffer it may share; otherwise -1. */
  int32_t aliasedParameter;
} HloGpuTensor;

/** One execution of a `custom-call` instruction. Its pointers last until the target returns. */
typedef struct HloGpuCustomCall {
  const char *target;
  /** The instruction's `backend_config`, followed by a null character. */
  const char *config;
  size_t configBytes;
  size_t operandCount, resultCount;
  /** The operands and then the results, with tuples flattened. */
  const HloGpuTensor *tensors;
  void *const *buffers;
  /** On a GPU, the CUstream on which the operands become ready and the work must be queued. */
  void *stream;
} HloGpuCustomCall;

/** Returns NULL, or a message that ends the run and lasts until the target's next call. */
typedef const char *(*HloGpuCustomTarget)(const HloGpuCustomCall *call, void *userData);

typedef enum HloGpuPlatform {
  HloGpuPlatformCpu = 0,
  HloGpuPlatformCuda = 1,
  HloGpuPlatformHip = 2
} HloGpuPlatform;

/** Why this thread's latest failed call failed. The text lasts until its next failure. */
HLOGPU_EXPORT const char *hlogpuGetLastError(void);

/** Makes `target` the function behind the custom calls of that name, in the executables that are
 * loaded from now on. They must have been compiled with the name in `custom-calls`. */
HLOGPU_EXPORT HloGpuStatus hlogpuRegisterCustomTarget(const char *name, HloGpuPlatform platform,
                                                      HloGpuCustomTarget target, void *userData);

/** Verifies and loads the contents of an `exe` file, which need not outlast the call. GPU code
 * goes to the primary context of the CUDA device `gpu`, or to that HIP device; CPU code ignores
 * that number. */
HLOGPU_EXPORT HloGpuStatus hlogpuLoad(const void *file, size_t bytes, int gpu,
                                      HloGpuExecutable **executable);

/** Waits for the executable's queued runs, and frees it. Accepts NULL. */
HLOGPU_EXPORT void hlogpuUnload(HloGpuExecutable *executable);

/** "sm_90a", "host" and so on. */
HLOGPU_EXPORT const char *hlogpuGetTarget(const HloGpuExecutable *executable);

HLOGPU_EXPORT size_t hlogpuCountParameters(const HloGpuExecutable *executable);
HLOGPU_EXPORT size_t hlogpuCountResults(const HloGpuExecutable *executable);
HLOGPU_EXPORT HloGpuStatus hlogpuGetParameter(const HloGpuExecutable *executable, size_t index,
                                              HloGpuTensor *tensor);
HLOGPU_EXPORT HloGpuStatus hlogpuGetResult(const HloGpuExecutable *executable, size_t index,
                                           HloGpuTensor *tensor);

/** Runs the program on buffers in its device's memory, each aligned to 16 bytes. No result may
 * overlap another buffer, except its aliased parameter. On a GPU the run is queued on `stream`, a
 * CUstream, cudaStream_t or hipStream_t, and the call waits for it only if the program has
 * assertions. */
HLOGPU_EXPORT HloGpuStatus hlogpuRun(HloGpuExecutable *executable, void *const *parameters,
                                     size_t parameterCount, void *const *results,
                                     size_t resultCount, void *stream);

HLOGPU_END_C

#endif /* HLOGPU_C_RUNTIME_H */
