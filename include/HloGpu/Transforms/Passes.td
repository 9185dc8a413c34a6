#ifndef HLOGPU_TRANSFORMS_PASSES
#define HLOGPU_TRANSFORMS_PASSES

include "HloGpu/Target/TargetOption.td"
include "HloGpu/Transforms/HloPasses.td"
include "mlir/Pass/PassBase.td"

#endif // HLOGPU_TRANSFORMS_PASSES
