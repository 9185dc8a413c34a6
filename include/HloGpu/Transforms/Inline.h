#ifndef HLOGPU_TRANSFORMS_INLINE_H
#define HLOGPU_TRANSFORMS_INLINE_H

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace hlogpu {

/// Functions with one block, by their names.
using Functions = llvm::DenseMap<mlir::StringAttr, mlir::func::FuncOp>;

/// Replaces each call of these functions in `root` by its callee's ops, until none is left. It
/// reports recursion, and a result of more than some millions of ops.
mlir::LogicalResult inlineCalls(mlir::func::FuncOp root, const Functions &functions);

} // namespace hlogpu

#endif // HLOGPU_TRANSFORMS_INLINE_H
