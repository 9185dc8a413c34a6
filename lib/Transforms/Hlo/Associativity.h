#ifndef HLOGPU_LIB_TRANSFORMS_HLO_ASSOCIATIVITY_H
#define HLOGPU_LIB_TRANSFORMS_HLO_ASSOCIATIVITY_H

#include "mlir/IR/Operation.h"

namespace hlogpu {

/// The scalar that fills a tensor, if it is one of the small numbers that the trials reach.
mlir::TypedAttr getModelConstant(mlir::Value tensor);
/// Whether `evaluateModel` knows an element-wise op.
bool hasModel(mlir::Operation *op);
/// The op on numbers: floats are `double`, and integers wrap around at 32 bits.
double evaluateModel(mlir::Operation *op, llvm::ArrayRef<double> operands);

using ModelCombiner =
    llvm::function_ref<llvm::SmallVector<double>(llvm::ArrayRef<double>, llvm::ArrayRef<double>)>;

/// Whether (x f y) f z = x f (y f z) at many random tuples of `elements`. A combiner without
/// large constants is made of polynomials and the comparisons between them. A false identity of
/// polynomials has few roots, and small whole numbers reach the ties and every order.
bool seemsAssociative(llvm::ArrayRef<mlir::Type> elements, ModelCombiner combine);

} // namespace hlogpu

#endif // HLOGPU_LIB_TRANSFORMS_HLO_ASSOCIATIVITY_H
