#ifndef HLOGPU_DIALECT_HLO_PRECISION_H
#define HLOGPU_DIALECT_HLO_PRECISION_H

#include "mlir/IR/Operation.h"

namespace hlogpu::hlo {

/// Whether a dot or a convolution of that many multiplications may round f32 factors to TF32. Large
/// ones may, unless they ask for the highest precision. A dot's algorithm decides where it has one.
bool mayUseTf32(mlir::Operation *contraction, double products);

} // namespace hlogpu::hlo

#endif // HLOGPU_DIALECT_HLO_PRECISION_H
