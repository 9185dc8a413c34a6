#ifndef HLOGPU_TRANSFORMS_LIBRARY_PASSES_H
#define HLOGPU_TRANSFORMS_LIBRARY_PASSES_H

#include "mlir/Pass/Pass.h"

namespace hlogpu {

#define GEN_PASS_DECL
#define GEN_PASS_REGISTRATION
#include "HloGpu/Transforms/Library/Passes.h.inc"

} // namespace hlogpu

#endif // HLOGPU_TRANSFORMS_LIBRARY_PASSES_H
