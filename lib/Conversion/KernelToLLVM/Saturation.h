#ifndef HLOGPU_CONVERSION_KERNELTOLLVM_SATURATION_H
#define HLOGPU_CONVERSION_KERNELTOLLVM_SATURATION_H

#include "mlir/IR/Operation.h"

namespace hlogpu {

/// PTX's conversion from f32 to an integer rounds, saturates and takes NaN to 0. This puts it in
/// place of upstream's conversion, the rounding before it and the selects behind it.
void useSaturatingConversions(mlir::Operation *root);

} // namespace hlogpu

#endif // HLOGPU_CONVERSION_KERNELTOLLVM_SATURATION_H
