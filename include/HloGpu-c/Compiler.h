/* Compiles a program. Link HloGpu::Compiler. Calls may run side by side. */

#ifndef HLOGPU_C_COMPILER_H
#define HLOGPU_C_COMPILER_H

#include "HloGpu-c/Support.h"

HLOGPU_BEGIN_C

/** Bytes that belong to the caller, followed by a null character. Release them with `free`. */
typedef struct HloGpuBytes {
  char *data;
  size_t size;
} HloGpuBytes;

/** Does what `hlogpu-opt --emit=STAGE` does.
 *
 * `text` is XLA's text, StableHLO or MLIR at any level, and `name` is its file name in messages.
 * `options` are those of `hlogpu-pipeline`, such as "target=sm_90a ftz=true", or NULL.
 *
 * `output` receives the stage's bytes, or on failure the error messages. */
HLOGPU_EXPORT HloGpuStatus hlogpuCompile(const char *text, size_t size, const char *name,
                                         const char *options, const char *stage,
                                         HloGpuBytes *output);

HLOGPU_END_C

#endif /* HLOGPU_C_COMPILER_H */
