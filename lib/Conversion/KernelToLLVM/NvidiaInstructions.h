// Groups of upstream ops that NVIDIA's GPUs have a better instruction for.

#ifndef HLOGPU_CONVERSION_KERNELTOLLVM_NVIDIAINSTRUCTIONS_H
#define HLOGPU_CONVERSION_KERNELTOLLVM_NVIDIAINSTRUCTIONS_H

#include "mlir/IR/Operation.h"

namespace hlogpu {

/// PTX's conversion from f32 to an integer rounds, saturates and takes NaN to 0. This puts it in
/// place of upstream's conversion, the rounding before it and the selects behind it.
void useSaturatingConversions(mlir::Operation *root);

/// Random generators are bound by the integer unit, which does their rotations and logic, while the
/// multiplier has time to spare. This gives it some of the rotations that feed an `xor`.
void rotateByMultiplying(mlir::Operation *root);

} // namespace hlogpu

#endif // HLOGPU_CONVERSION_KERNELTOLLVM_NVIDIAINSTRUCTIONS_H
