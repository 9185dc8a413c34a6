// Many numbers divided by one, as in a softmax or a normalisation. A correctly rounded division
// takes a GPU some ten instructions and a branch; with the reciprocal shared, three are left.

#include "FloatBuilder.h"

#include "mlir/AsmParser/AsmParser.h"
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
    // LLVM multiplies by an exact reciprocal.
    if (constant.getExactInverse(nullptr))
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
  return scalar.getType() == like.getType() ? scalar
                                            : b.make<vector::BroadcastOp>(like.getType(), scalar);
}

Value invert(FloatBuilder &b, Value x) { return b.make<arith::DivFOp>(b.number(x, 1), x); }

/// Good to 2^-21. A quotient of two bf16 is at least 2^-17 away from any midpoint between two
/// normal others, so it is rounded correctly. The scale keeps the reciprocal normal.
Value divideRoughly(FloatBuilder &b, Value dividends, Value divisor) {
  Value size = b.abs(divisor), scale = b.number(divisor, 1);
  Value isTiny = b.compare(size, Predicate::OLT, 0x1p-100);
  scale = b.select(isTiny, b.number(divisor, 0x1p32), scale);
  Value isHuge = b.compare(size, Predicate::OGT, 0x1p100);
  scale = b.select(isHuge, b.number(divisor, 0x1p-32), scale);
  Value reciprocal = b.fastReciprocal(b.multiply(divisor, scale));
  Value scaled = b.multiply(dividends, spread(b, reciprocal, dividends));
  return b.multiply(scaled, spread(b, scale, dividends));
}

/// Whether each of `values` is at least `least` in magnitude, or is zero where `allowZero` holds.
/// Doubling the bits drops the sign, and subtracting 1 makes a zero the largest.
Value areAbove(FloatBuilder &b, Value values, Value least, Value allowZero) {
  Value offset = b.make<arith::ExtSIOp>(b.getI32Type(), allowZero);
  auto getKey = [&](Value x) {
    Value bits = b.make<arith::BitcastOp>(b.getI32Type(), x);
    return b.make<arith::AddIOp>(b.make<arith::AddIOp>(bits, bits), offset);
  };
  ValueRange elements = vector::ToElementsOp::create(b, values).getResults();
  Value smallest = getKey(elements.front());
  for (Value element : elements.drop_front())
    smallest = b.make<arith::MinUIOp>(smallest, getKey(element));
  return b.make<arith::CmpIOp>(arith::CmpIPredicate::uge, smallest, getKey(least));
}

/// The plain division, as a loop that stays rolled: inline, it would double the size of a softmax
/// and the time to assemble it. Each trip rotates the vector, so no element has a variable index.
Value divideInLoop(FloatBuilder &b, Value dividends, Value divisor) {
  OpBuilder::InsertionGuard guard(b);
  auto integer = [&](int64_t value) { return b.make<arith::ConstantIntOp>(value, 32); };
  Value zero = integer(0), one = integer(1);
  Value count = integer(cast<VectorType>(dividends.getType()).getNumElements());
  auto loop = scf::ForOp::create(b, zero, count, one, dividends);
  loop->setAttr("loop_annotation",
                parseAttribute("#llvm.loop_annotation<unroll = <disable = true>>", b.getContext()));

  b.setInsertionPointToStart(loop.getBody());
  ValueRange elements = vector::ToElementsOp::create(b, loop.getRegionIterArg(0)).getResults();
  SmallVector<Value> rotated(elements.drop_front());
  rotated.push_back(b.make<arith::DivFOp>(elements.front(), divisor));
  scf::YieldOp::create(b, b.make<vector::FromElementsOp>(dividends.getType(), rotated));
  return loop.getResult(0);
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
  Value size = b.abs(divisor), scaled = b.multiply(size, 0x1p-124);
  Value least = b.make<arith::MaxNumFOp>(b.number(size, 0x1p-78), scaled);
  Value isSafe = areAbove(b, dividends, least, b.compare(divisor, Predicate::OGT, 0));
  isSafe = b.make<arith::AndIOp>(isSafe, b.compare(size, Predicate::OGE, 0x1p-125));
  isSafe = b.make<arith::AndIOp>(isSafe, b.compare(size, Predicate::OLE, 0x1p125));
  // An overflow has left a NaN. One comparison tests two elements.
  ValueRange elements = vector::ToElementsOp::create(b, quotients).getResults();
  for (size_t i = 0; i < elements.size(); i += 2)
    isSafe = b.make<arith::AndIOp>(
        isSafe, b.make<arith::CmpFOp>(Predicate::ORD, elements[i],
                                      elements[std::min(i + 1, elements.size() - 1)]));

  auto branch = scf::IfOp::create(b, op.getType(), isSafe, /*withElseRegion=*/true);
  b.setInsertionPointToStart(branch.thenBlock());
  scf::YieldOp::create(b, quotients);
  b.setInsertionPointToStart(branch.elseBlock());
  scf::YieldOp::create(b, divideInLoop(b, dividends, divisor));
  return branch.getResult(0);
}

} // namespace

Value hlogpu::expandDivision(arith::DivFOp op) {
  FloatBuilder b(op);
  auto type = dyn_cast<VectorType>(op.getType());
  Value divisor = type ? findScalar(b, op.getRhs()) : nullptr;
  Type narrow = getNarrowType(op);
  if (isApproximate(op) || (narrow && narrow.isBF16()))
    return divideRoughly(b, op.getLhs(), divisor ? divisor : op.getRhs());
  return divisor && type.getNumElements() >= 4 ? divideF32(b, op, divisor) : nullptr;
}
