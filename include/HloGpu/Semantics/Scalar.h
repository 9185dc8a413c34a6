// What hlo ops mean on single elements.

#ifndef HLOGPU_SEMANTICS_SCALAR_H
#define HLOGPU_SEMANTICS_SCALAR_H

#include "HloGpu/Dialect/Hlo/HloOps.h"
#include "HloGpu/Semantics/Lowering.h"

#include "mlir/Dialect/Arith/IR/Arith.h"

namespace hlogpu {

using Values = llvm::SmallVector<mlir::Value>;

inline Values concat(mlir::ValueRange first, mlir::ValueRange second) {
  return llvm::to_vector(llvm::concat<mlir::Value>(first, second));
}

inline bool isNarrowFloat(mlir::Type element) { return element.isF16() || element.isBF16(); }

/// Builds arithmetic on signless scalars. Where signedness matters, a method also takes the hlo
/// element type.
class ScalarBuilder : public mlir::ImplicitLocOpBuilder {
public:
  using ImplicitLocOpBuilder::ImplicitLocOpBuilder;
  using Type = mlir::Type;
  using Value = mlir::Value;

  template <typename Op, typename... Args>
  Value make(Args &&...args) {
    return Op::create(*this, getLoc(), std::forward<Args>(args)...)->getResult(0);
  }

  /// A constant of any scalar type.
  Value number(Type type, int64_t value);
  Value integer(const llvm::APInt &value);
  Value real(Type type, double value);

  Value select(Value condition, Value yes, Value no);
  Value cmp(mlir::arith::CmpIPredicate predicate, Value x, Value y);
  Value cmp(mlir::arith::CmpIPredicate predicate, Value x, int64_t y);
  Value cmp(mlir::arith::CmpFPredicate predicate, Value x, Value y);
  /// The conjunction, in which a null value counts as true.
  Value both(Value x, Value y);
  Value bitcast(Value x, Type type);

  Value add(Value x, Value y);
  Value multiply(Value x, Value y);
  /// `sum + x * y`. A float product need not be rounded.
  Value multiplyAdd(Value x, Value y, Value sum);
  /// A narrow float as an f32, and anything else as it is.
  Value widen(Value x);
  Value convert(Value x, Type from, Type to);
  Value compare(hlo::ComparisonDirection direction, Value x, Value y, Type element,
                bool totalOrder);

  /// Applies an op for which `hasScalarForm` holds.
  Value apply(mlir::Operation *op, mlir::ValueRange operands);
  /// Applies a region for which `hasScalarForm` holds. If it `isWide`, it takes, computes and
  /// gives f32 in place of narrow floats.
  Values apply(mlir::Region &region, mlir::ValueRange arguments, bool isWide = false);
};

/// A signed integer that orders as the float does: negative floats have their magnitude inverted.
/// Given such a key, it returns the float's bits.
mlir::Value getTotalOrderKey(ScalarBuilder &b, mlir::Value x);

/// Whether `op` is element-wise and needs no expansion.
bool hasScalarForm(mlir::Operation *op);
/// Whether `region` returns the sum of its two arguments.
bool isSum(mlir::Region &region);

/// Whether a reduction or a scan carries f32 in place of narrow floats. Those would lose small
/// terms in a long chain: a bf16 sum of ones stops at 256.
bool needsWideState(mlir::Region &combiner);

} // namespace hlogpu

#endif // HLOGPU_SEMANTICS_SCALAR_H
