#ifndef HLOGPU_CONVERSION_PASSES
#define HLOGPU_CONVERSION_PASSES

include "HloGpu/Target/TargetOption.td"
include "mlir/Pass/PassBase.td"

#endif // HLOGPU_CONVERSION_PASSES
