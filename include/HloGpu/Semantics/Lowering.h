// The meaning of each hlo op, stated once, as linalg on tensors.

#ifndef HLOGPU_SEMANTICS_LOWERING_H
#define HLOGPU_SEMANTICS_LOWERING_H

#include "mlir/IR/Builders.h"

namespace hlogpu {

/// On an element-wise f32 op: a relative error of 2^-17 is allowed. Its scalar ops get `afn`.
constexpr llvm::StringLiteral kApproximateAttr = "hlogpu.approximate";

/// On an `hlo.fma` that the program wrote as two ops: a processor without that instruction may
/// round the product. Its scalar ops are a product and a sum with `contract`. On an `hlo.multiply`:
/// only a reduction by `add` takes it, which need not round it.
constexpr llvm::StringLiteral kContractedAttr = "hlogpu.contracted";

/// The signless form of a tensor or element type, without its encoding.
mlir::Type lowerType(mlir::Type type);

/// Registers the dialects whose ops `lowerToLinalg` creates.
void insertLinalgLevelDialects(mlir::DialectRegistry &registry);

/// Builds at `b` the ops that compute the results of `hloOp` from `loweredOperands`, and leaves
/// `hloOp` as it is. A result may be one of the operands. Fails silently, and creates nothing, for
/// fusions, control flow, and ops or types that earlier passes remove.
///
/// A reduction that may run in any order is a generic whose body ends in one op on the accumulator,
/// or a `linalg.reduce`. An input that is a `tensor.empty` only gives loops their ranges.
mlir::FailureOr<llvm::SmallVector<mlir::Value>>
lowerToLinalg(mlir::OpBuilder &b, mlir::Operation *hloOp, mlir::ValueRange loweredOperands);

/// The values whose lowered forms `lowerToLinalg` takes: the operands, and then what the regions of
/// a `while` use from outside.
llvm::SmallVector<mlir::Value> getLoweringInputs(mlir::Operation *hloOp);

/// Whether `lowerToLinalg` succeeds on `hloOp`.
bool hasLinalgForm(mlir::Operation *hloOp);

/// Whether all operands and results are static row-major tensors of types that machines compute
/// with.
bool hasPlainTypes(mlir::Operation *op);
/// Whether a region holds element-wise ops only.
bool hasScalarForm(mlir::Region &region);

} // namespace hlogpu

#endif // HLOGPU_SEMANTICS_LOWERING_H
