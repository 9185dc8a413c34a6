#ifndef HLOGPU_TRANSFORMS_PASSES_H
#define HLOGPU_TRANSFORMS_PASSES_H

#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Pass/Pass.h"

namespace hlogpu {

#define GEN_PASS_DECL
#define GEN_PASS_REGISTRATION
#include "HloGpu/Transforms/Passes.h.inc"

} // namespace hlogpu

#endif // HLOGPU_TRANSFORMS_PASSES_H
