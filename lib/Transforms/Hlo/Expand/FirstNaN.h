#ifndef HLOGPU_LIB_TRANSFORMS_HLO_EXPAND_FIRSTNAN_H
#define HLOGPU_LIB_TRANSFORMS_HLO_EXPAND_FIRSTNAN_H

#include "HloGpu/Dialect/Hlo/HloOps.h"

namespace hlogpu {

/// If `op` is an argmax or argmin of floats, makes it give the NaN with the lowest index in
/// whatever order it combines. JAX's combiner keeps its left operand where both are NaN.
void preferFirstNaN(hlo::ReduceOp op);

} // namespace hlogpu

#endif // HLOGPU_LIB_TRANSFORMS_HLO_EXPAND_FIRSTNAN_H
