#ifndef HLOGPU_LIB_TRANSFORMS_HLO_SUPPORT_ASSOCIATIVITY_H
#define HLOGPU_LIB_TRANSFORMS_HLO_SUPPORT_ASSOCIATIVITY_H

#include "HloGpu/Dialect/Hlo/HloOps.h"

#include <compare>

namespace hlogpu {

/// The integer or float that fills a tensor; null if that is not known.
mlir::TypedAttr getUniformScalar(mlir::Value tensor);

/// The result of a comparison whose operands have this order.
bool isSatisfied(hlo::ComparisonDirection direction, std::partial_ordering order);

/// A function f(earlier, later) of two tuples, made of element-wise ops and uniform constants.
struct Combiner {
  struct Operand {
    size_t member;
    bool isLater;
  };
  llvm::DenseMap<mlir::Value, Operand> operands;
  /// One for each member of the tuple, and of its type.
  llvm::SmallVector<mlir::Value> results;
};

enum class Associativity : uint8_t { Unproved, WithoutNaN, Always };

/// Proves (x f y) f z = x f (y f z). Integers wrap around, and comparisons know NaN. Sums and
/// products of floats count as real ones, so the sides may differ by rounding, and in the sign of a
/// zero. A combiner whose rounding decides a comparison or is all that is left of a term is
/// refused.
Associativity proveAssociative(const Combiner &f);

} // namespace hlogpu

#endif // HLOGPU_LIB_TRANSFORMS_HLO_SUPPORT_ASSOCIATIVITY_H
