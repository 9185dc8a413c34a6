#ifndef HLOGPU_TRANSFORMS_EXPANDCHLO_H
#define HLOGPU_TRANSFORMS_EXPANDCHLO_H

#include "mlir/IR/Operation.h"

namespace hlogpu {

/// Writes out the functions that XLA has no opcode for, such as `lgamma`, in those that it has.
mlir::LogicalResult expandChloOps(mlir::Operation *root);

} // namespace hlogpu

#endif // HLOGPU_TRANSFORMS_EXPANDCHLO_H
