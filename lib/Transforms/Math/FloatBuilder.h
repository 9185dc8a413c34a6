#ifndef HLOGPU_TRANSFORMS_MATH_FLOATBUILDER_H
#define HLOGPU_TRANSFORMS_MATH_FLOATBUILDER_H

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/Math/IR/Math.h"

namespace hlogpu {

/// `type`, a scalar or a vector, with other elements.
inline mlir::Type withElement(mlir::Type type, mlir::Type element) {
  auto vector = mlir::dyn_cast<mlir::VectorType>(type);
  return vector ? vector.clone(element) : element;
}

/// Writes f32 formulas, on scalars or vectors, in front of an op.
class FloatBuilder : public mlir::ImplicitLocOpBuilder {
public:
  using Value = mlir::Value;
  using Predicate = mlir::arith::CmpFPredicate;

  explicit FloatBuilder(mlir::Operation *op) : ImplicitLocOpBuilder(op->getLoc(), op) {}

  template <typename Op, typename... Arguments>
  Value make(Arguments... arguments) {
    return Op::create(*this, arguments...);
  }

  /// A constant of the same shape as `like`.
  Value number(Value like, float value) {
    return mlir::createScalarOrSplatConstant(*this, getLoc(), like.getType(), llvm::APFloat(value));
  }

  Value abs(Value x) { return make<mlir::math::AbsFOp>(x); }
  Value negate(Value x) { return make<mlir::arith::NegFOp>(x); }
  Value multiply(Value x, Value y) { return make<mlir::arith::MulFOp>(x, y); }
  Value multiply(Value x, float y) { return multiply(x, number(x, y)); }
  Value fma(Value x, Value y, Value z) { return make<mlir::math::FmaOp>(x, y, z); }
  Value fma(Value x, float y, float z) {
    Value factor = number(x, y);
    return fma(x, factor, number(x, z));
  }
  Value compare(Value x, Predicate predicate, float y) {
    return make<mlir::arith::CmpFOp>(predicate, x, number(x, y));
  }
  Value select(Value condition, Value x, Value y) {
    return make<mlir::arith::SelectOp>(condition, x, y);
  }

  /// Horner's rule, from the highest coefficient down.
  Value polynomial(Value x, llvm::ArrayRef<float> coefficients) {
    Value sum = number(x, coefficients.front());
    for (float coefficient : coefficients.drop_front())
      sum = fma(sum, x, number(x, coefficient));
    return sum;
  }

  // One instruction each on a GPU, good to about 2 ULP, which may flush subnormals.
  Value fastExp2(Value x) { return make<mlir::math::Exp2Op>(x, kFast); }
  Value fastLog2(Value x) { return make<mlir::math::Log2Op>(x, kFast); }
  Value fastReciprocal(Value x) { return make<mlir::arith::DivFOp>(number(x, 1), x, kFast); }

private:
  static constexpr auto kFast = mlir::arith::FastMathFlags::afn;
};

/// The narrow type that an f32 op was written in: each operand is a constant or is extended from
/// that type, and the result is only truncated to it. Null if there is none.
mlir::Type getNarrowType(mlir::Operation *op);

inline bool isApproximate(mlir::arith::ArithFastMathInterface op) {
  return bitEnumContainsAll(op.getFastMathFlagsAttr().getValue(), mlir::arith::FastMathFlags::afn);
}

/// A cheaper form of a division that is rounded to bf16, is approximate, or divides a vector by one
/// scalar. Null for other ones.
mlir::Value expandDivision(mlir::arith::DivFOp op);

/// Takes over the uses of a conversion, of a select, or of a shift or an addition of a constant, if
/// it works on a vector of bytes. Logical shifts of 16 bits count too.
void expandOnWords(mlir::Operation *op);
/// The same for a conversion of four bits. It must see the ops before that as they were written.
void expandNibbles(mlir::Operation *op);

} // namespace hlogpu

#endif // HLOGPU_TRANSFORMS_MATH_FLOATBUILDER_H
