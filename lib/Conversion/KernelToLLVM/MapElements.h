#ifndef HLOGPU_CONVERSION_KERNELTOLLVM_MAPELEMENTS_H
#define HLOGPU_CONVERSION_KERNELTOLLVM_MAPELEMENTS_H

#include "mlir/Dialect/Vector/IR/VectorOps.h"

namespace hlogpu {

/// Applies `scalar` to scalars, or element by element to vectors. All have one shape.
inline mlir::Value mapElements(mlir::OpBuilder &builder, mlir::Location loc,
                               mlir::ValueRange operands,
                               llvm::function_ref<mlir::Value(mlir::ValueRange)> scalar) {
  auto type = mlir::dyn_cast<mlir::VectorType>(operands.front().getType());
  if (!type)
    return scalar(operands);
  llvm::SmallVector<mlir::Value> results;
  for (int64_t index : llvm::seq(type.getNumElements()))
    results.push_back(scalar(llvm::map_to_vector(operands, [&](mlir::Value vector) -> mlir::Value {
      return mlir::vector::ExtractOp::create(builder, loc, vector, index);
    })));
  return mlir::vector::FromElementsOp::create(builder, loc, type.clone(results[0].getType()),
                                              results);
}

} // namespace hlogpu

#endif // HLOGPU_CONVERSION_KERNELTOLLVM_MAPELEMENTS_H
