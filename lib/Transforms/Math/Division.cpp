// Many numbers divided by one, as in a softmax or a normalisation. A correctly rounded division
// takes a GPU some ten instructions and a branch; with the reciprocal shared, three are left.

#include "FloatBuilder.h"

#include "HloGpu/Transforms/MapElements.h"

#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/Matchers.h"

using namespace mlir;
using namespace hlogpu;
using Predicate = FloatBuilder::Predicate;

namespace {

/// The f32 scalar that fills `vector`, or null.
Value findScalar(FloatBuilder &b, Value vector) {
  if (auto extended = vector.getDefiningOp<arith::ExtFOp>())
    vector = extended.getIn();
  Value scalar;
  if (APFloat constant(0.0); matchPattern(vector, m_ConstantFloat(&constant))) {
    // LLVM multiplies by an exact reciprocal, and the short form wants a positive divisor.
    if (constant.getExactInverse(nullptr) || constant.isNegative())
      return nullptr;
    scalar = b.make<arith::ConstantOp>(b.getFloatAttr(getElementTypeOrSelf(vector), constant));
  } else if (auto broadcast = vector.getDefiningOp<vector::BroadcastOp>()) {
    scalar = broadcast.getSource();
    if (auto source = dyn_cast<VectorType>(scalar.getType()))
      scalar = b.make<vector::ExtractOp>(scalar, SmallVector<int64_t>(source.getRank()));
  }
  return !scalar || scalar.getType().isF32() ? scalar
                                             : b.make<arith::ExtFOp>(b.getF32Type(), scalar);
}

Value spread(FloatBuilder &b, Value scalar, Value like) {
  return b.make<vector::BroadcastOp>(like.getType(), scalar);
}

Value invert(FloatBuilder &b, Value x) { return b.make<arith::DivFOp>(b.number(x, 1), x); }

template <typename Combine>
Value reduce(FloatBuilder &b, Value vector) {
  ValueRange elements = vector::ToElementsOp::create(b, vector).getResults();
  Value result = elements.front();
  for (Value element : elements.drop_front())
    result = b.make<Combine>(result, element);
  return result;
}

/// A quotient of two bf16 is a midpoint between two others or at least 2^-17 away from one, so
/// two f32 roundings do not move it across. The scale keeps the reciprocal normal.
Value divideBf16(FloatBuilder &b, Value dividends, Value divisor) {
  Value size = b.abs(divisor), scale = b.number(divisor, 1);
  Value isTiny = b.compare(size, Predicate::OLT, 0x1p-100);
  scale = b.select(isTiny, b.number(divisor, 0x1p32), scale);
  Value isHuge = b.compare(size, Predicate::OGT, 0x1p100);
  scale = b.select(isHuge, b.number(divisor, 0x1p-32), scale);
  Value reciprocal = invert(b, b.multiply(divisor, scale));
  Value scaled = b.multiply(dividends, spread(b, reciprocal, dividends));
  return b.multiply(scaled, spread(b, scale, dividends));
}

/// Whether each of `values` is zero, or else at least `least` in magnitude. Doubling the bits
/// drops the sign, and subtracting 1 makes a zero the largest.
Value areZeroOrAbove(FloatBuilder &b, Value values, Value least) {
  auto getKey = [&](Value x) {
    Value bits = b.make<arith::BitcastOp>(withElement(x.getType(), b.getI32Type()), x);
    Value one = createScalarOrSplatConstant(b, b.getLoc(), bits.getType(), 1);
    return b.make<arith::SubIOp>(b.make<arith::AddIOp>(bits, bits), one);
  };
  Value smallest = reduce<arith::MinUIOp>(b, getKey(values));
  return b.make<arith::CmpIOp>(arith::CmpIPredicate::uge, smallest, getKey(least));
}

/// With r the rounded 1 / d and q = a * r, q - (d * q - a) * r is the rounded a / d unless some
/// step leaves the normal range (Markstein). The plain division takes those rare vectors.
Value divideF32(FloatBuilder &b, arith::DivFOp op, Value divisor) {
  Value dividends = op.getLhs();
  Value reciprocal = spread(b, invert(b, divisor), dividends);
  Value estimates = b.multiply(dividends, reciprocal);
  // In this order of signs a zero keeps its own, if the divisor is positive.
  Value excess = b.fma(op.getRhs(), estimates, b.negate(dividends));
  Value quotients = b.fma(b.negate(excess), reciprocal, estimates);

  // The excess has bits down to 2^-47 of the dividend.
  Value scaled = b.multiply(divisor, 0x1p-124);
  Value least = b.make<arith::MaxNumFOp>(b.number(divisor, 0x1p-78), scaled);
  Value isSafe = b.compare(divisor, Predicate::OGE, 0x1p-125);
  isSafe = b.make<arith::AndIOp>(isSafe, b.compare(divisor, Predicate::OLE, 0x1p125));
  isSafe = b.make<arith::AndIOp>(isSafe, areZeroOrAbove(b, dividends, least));
  // An overflow has left a NaN. One comparison tests two elements.
  ValueRange elements = vector::ToElementsOp::create(b, quotients).getResults();
  for (size_t i = 0; i < elements.size(); i += 2)
    isSafe = b.make<arith::AndIOp>(
        isSafe, b.make<arith::CmpFOp>(Predicate::ORD, elements[i],
                                      elements[std::min(i + 1, elements.size() - 1)]));

  auto branch = scf::IfOp::create(b, op.getType(), isSafe, /*withElseRegion=*/true);
  b.setInsertionPointToStart(branch.thenBlock());
  scf::YieldOp::create(b, quotients);
  // LLVM takes one vector division for cheap, and would run it on both paths.
  b.setInsertionPointToStart(branch.elseBlock());
  scf::YieldOp::create(b, mapElements(b, b.getLoc(), dividends, [&](ValueRange dividend) {
    return b.make<arith::DivFOp>(dividend.front(), divisor);
  }));
  return branch.getResult(0);
}

} // namespace

Value hlogpu::divideByScalar(arith::DivFOp op) {
  auto type = dyn_cast<VectorType>(op.getType());
  if (!type || type.getNumElements() < 4)
    return nullptr;
  FloatBuilder b(op);
  Value divisor = findScalar(b, op.getRhs());
  if (!divisor)
    return nullptr;
  Type narrow = getNarrowType(op);
  return narrow && narrow.isBF16() ? divideBf16(b, op.getLhs(), divisor)
                                   : divideF32(b, op, divisor);
}
