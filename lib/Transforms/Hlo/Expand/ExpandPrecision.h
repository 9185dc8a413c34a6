#ifndef HLOGPU_TRANSFORMS_HLO_EXPAND_EXPANDPRECISION_H
#define HLOGPU_TRANSFORMS_HLO_EXPAND_EXPANDPRECISION_H

#include "HloGpu/Transforms/ArrayBuilder.h"

namespace hlogpu {

/// Restates the `algorithm` or the `result_accuracy` of `op` as conversions around it, and takes
/// the attribute off, so that no later pass needs to know it. What cannot be met is an error.
/// Running sums of 8-bit floats are widened in the same way.
mlir::LogicalResult expandPrecision(array::Builder &b, mlir::Operation *op);

} // namespace hlogpu

#endif // HLOGPU_TRANSFORMS_HLO_EXPAND_EXPANDPRECISION_H
