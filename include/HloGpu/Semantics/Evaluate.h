#ifndef HLOGPU_SEMANTICS_EVALUATE_H
#define HLOGPU_SEMANTICS_EVALUATE_H

#include "mlir/IR/Operation.h"

namespace hlogpu {

/// The results of an hlo op for these values of its operands. Fails silently if that takes more
/// than `maxElements` elements or steps, or an op that upstream does not fold. The dialects of
/// `insertLinalgLevelDialects` must be loaded.
mlir::FailureOr<llvm::SmallVector<mlir::DenseElementsAttr>>
evaluate(mlir::Operation *hloOp, llvm::ArrayRef<mlir::DenseElementsAttr> inputs,
         int64_t maxElements);

} // namespace hlogpu

#endif // HLOGPU_SEMANTICS_EVALUATE_H
