// The element-wise ops, by the rules of docs/numerics.md.
//
// Where arith is undefined and HLO is not, there are two cases. Poison (a wide shift, a float out
// of range) is computed and then not selected. A trap (division by zero) gets a harmless operand.

#include "HloGpu/Semantics/Scalar.h"

#include "HloGpu/Dialect/Kernel/Contraction.h"
#include "HloGpu/Semantics/Lowering.h"

#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/IR/IRMapping.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace hlogpu;
using Int = arith::CmpIPredicate;
using Float = arith::CmpFPredicate;

static unsigned getWidth(Value x) { return x.getType().getIntOrFloatBitWidth(); }
static bool isFloat(Value x) { return isa<FloatType>(x.getType()); }
static bool isUnsigned(Type element) { return element.isUnsignedInteger() || element.isInteger(1); }

/// Marks an op as part of one hlo op with its neighbours, which lets later passes join them.
static constexpr auto kContract = arith::FastMathFlags::contract;

static void setFlags(Operation *op, arith::FastMathFlags flags) {
  op->setAttr(cast<arith::ArithFastMathInterface>(op).getFastMathAttrName(),
              arith::FastMathFlagsAttr::get(op->getContext(), flags));
}

Value ScalarBuilder::number(Type type, int64_t value) {
  if (isa<FloatType>(type))
    return real(type, static_cast<double>(value));
  if (type.isIndex())
    return make<arith::ConstantIndexOp>(value);
  return integer(APInt(64, value).sextOrTrunc(type.getIntOrFloatBitWidth()));
}

Value ScalarBuilder::integer(const APInt &value) {
  return make<arith::ConstantOp>(getIntegerAttr(getIntegerType(value.getBitWidth()), value));
}

Value ScalarBuilder::real(Type type, double value) {
  return make<arith::ConstantOp>(getFloatAttr(type, value));
}

Value ScalarBuilder::select(Value condition, Value yes, Value no) {
  return make<arith::SelectOp>(condition, yes, no);
}

Value ScalarBuilder::cmp(Int predicate, Value x, Value y) {
  return make<arith::CmpIOp>(predicate, x, y);
}

Value ScalarBuilder::cmp(Int predicate, Value x, int64_t y) {
  return cmp(predicate, x, number(x.getType(), y));
}

Value ScalarBuilder::cmp(Float predicate, Value x, Value y) {
  return make<arith::CmpFOp>(predicate, x, y);
}

Value ScalarBuilder::both(Value x, Value y) {
  if (x && y)
    return make<arith::AndIOp>(x, y);
  return x ? x : y;
}

Value ScalarBuilder::bitcast(Value x, Type type) {
  if (x.getType() == type)
    return x;
  // A predicate is a byte in memory.
  if (type.isInteger(1))
    return cmp(Int::ne, x, 0);
  return getWidth(x) == 1 ? make<arith::ExtUIOp>(type, x) : make<arith::BitcastOp>(type, x);
}

Value ScalarBuilder::add(Value x, Value y) {
  if (isFloat(x))
    return make<arith::AddFOp>(x, y);
  return getWidth(x) == 1 ? make<arith::OrIOp>(x, y) : make<arith::AddIOp>(x, y);
}

Value ScalarBuilder::multiply(Value x, Value y) {
  if (isFloat(x))
    return make<arith::MulFOp>(x, y);
  return getWidth(x) == 1 ? make<arith::AndIOp>(x, y) : make<arith::MulIOp>(x, y);
}

Value ScalarBuilder::multiplyAdd(Value x, Value y, Value sum) {
  return isFloat(x) ? make<arith::AddFOp>(sum, make<arith::MulFOp>(x, y, kContract), kContract)
                    : add(sum, multiply(x, y));
}

static Value resizeFloat(ScalarBuilder &b, Value x, Type type) {
  if (x.getType() == type)
    return x;
  if (getWidth(x) == type.getIntOrFloatBitWidth())
    x = b.make<arith::ExtFOp>(b.getF32Type(), x);
  return getWidth(x) < type.getIntOrFloatBitWidth() ? b.make<arith::ExtFOp>(type, x)
                                                    : b.make<arith::TruncFOp>(type, x);
}

Value ScalarBuilder::widen(Value x) {
  return isFloat(x) && getWidth(x) < 32 ? resizeFloat(*this, x, getF32Type()) : x;
}

static Value floatToInteger(ScalarBuilder &b, Value x, Type to) {
  x = b.widen(x);
  Type type = lowerType(to);
  unsigned width = to.getIntOrFloatBitWidth();
  bool isSigned = !to.isUnsignedInteger();
  // A power of two, and so exact, which the largest integer need not be.
  double end = std::ldexp(1.0, static_cast<int>(width) - isSigned);
  Value result = isSigned ? b.make<arith::FPToSIOp>(type, x) : b.make<arith::FPToUIOp>(type, x);
  Value tooLarge = b.cmp(Float::OGE, x, b.real(x.getType(), end));
  result = b.select(tooLarge, b.integer(APInt::getLowBitsSet(width, width - isSigned)), result);
  if (isSigned) {
    Value tooSmall = b.cmp(Float::OLE, x, b.real(x.getType(), -end));
    result = b.select(tooSmall, b.integer(APInt::getSignedMinValue(width)), result);
  }
  Value isZero = b.cmp(isSigned ? Float::UEQ : Float::ULE, x, b.real(x.getType(), 0));
  return b.select(isZero, b.number(type, 0), result);
}

Value ScalarBuilder::convert(Value x, Type from, Type to) {
  Type type = lowerType(to);
  if (x.getType() == type)
    return x;
  if (to.isInteger(1))
    return isFloat(x) ? cmp(Float::UNE, x, real(x.getType(), 0)) : cmp(Int::ne, x, 0);
  if (isFloat(x))
    return isa<FloatType>(to) ? resizeFloat(*this, x, to) : floatToInteger(*this, x, to);
  if (isa<FloatType>(to))
    return isUnsigned(from) ? make<arith::UIToFPOp>(to, x) : make<arith::SIToFPOp>(to, x);
  if (getWidth(x) > to.getIntOrFloatBitWidth())
    return make<arith::TruncIOp>(type, x);
  return isUnsigned(from) ? make<arith::ExtUIOp>(type, x) : make<arith::ExtSIOp>(type, x);
}

Value hlogpu::getTotalOrderKey(ScalarBuilder &b, Value x) {
  Type type = b.getIntegerType(getWidth(x));
  Value bits = b.bitcast(x, type);
  Value sign = b.make<arith::ShRSIOp>(bits, b.number(type, getWidth(x) - 1));
  return b.make<arith::XOrIOp>(bits, b.make<arith::ShRUIOp>(sign, b.number(type, 1)));
}

Value ScalarBuilder::compare(hlo::ComparisonDirection direction, Value x, Value y, Type element,
                             bool totalOrder) {
  struct Predicates {
    Float floats;
    Int signedIntegers, unsignedIntegers;
  };
  // In the order of hlo::ComparisonDirection.
  static constexpr Predicates table[] = {
      {Float::OEQ, Int::eq, Int::eq},   {Float::UNE, Int::ne, Int::ne},
      {Float::OGE, Int::sge, Int::uge}, {Float::OGT, Int::sgt, Int::ugt},
      {Float::OLE, Int::sle, Int::ule}, {Float::OLT, Int::slt, Int::ult}};
  const Predicates &row = table[static_cast<size_t>(direction)];
  if (!isFloat(x))
    return cmp(isUnsigned(element) ? row.unsignedIntegers : row.signedIntegers, x, y);
  if (!totalOrder)
    return cmp(row.floats, x, y);
  Value key = getTotalOrderKey(*this, x);
  return cmp(row.signedIntegers, key, getTotalOrderKey(*this, y));
}

namespace {

/// One application of an op: `x` and `y` are its first two operands.
struct Call {
  ScalarBuilder &b;
  Operation *op;
  ValueRange operands;
  Value x, y;
  /// The hlo element type of `x`.
  Type element;

  Value number(int64_t value) const { return b.number(x.getType(), value); }
};
using Rule = Value (*)(Call &);

template <typename Op>
Value plain(Call &c) {
  return c.b.make<Op>(c.x.getType(), c.operands);
}

/// A function that narrow floats compute in f32 and then round once.
template <Rule rule>
Value inF32(Call &c) {
  Values wide = llvm::map_to_vector(c.operands, [&](Value x) { return c.b.widen(x); });
  Call call{c.b, c.op, wide, wide.front(), wide.back(), wide.front().getType()};
  Value result = rule(call);
  if (result.getType() != c.x.getType())
    setFlags(result.getDefiningOp(), kContract);
  return resizeFloat(c.b, result, c.x.getType());
}

template <typename Op>
constexpr Rule function = inF32<plain<Op>>;

template <Rule floats, Rule signedIntegers, Rule unsignedIntegers = signedIntegers>
Value byKind(Call &c) {
  if (isFloat(c.x))
    return floats(c);
  return isUnsigned(c.element) ? unsignedIntegers(c) : signedIntegers(c);
}

constexpr Rule maximum =
    byKind<plain<arith::MaximumFOp>, plain<arith::MaxSIOp>, plain<arith::MaxUIOp>>;
constexpr Rule minimum =
    byKind<plain<arith::MinimumFOp>, plain<arith::MinSIOp>, plain<arith::MinUIOp>>;

Value applyForeign(Call &c) {
  auto op = cast<hlo::PointwiseOp>(c.op);
  return c.b
      .OpBuilder::create(c.b.getLoc(), op.getScalarOpAttr(), c.operands,
                         lowerType(op.getType().getElementType()), op.getOptions().getValue())
      ->getResult(0);
}

Value identity(Call &c) { return c.x; }
Value zero(Call &c) { return c.number(0); }
Value negateInteger(Call &c) { return c.b.make<arith::SubIOp>(c.number(0), c.x); }

Value clamp(Call &c) {
  auto call = [&](Rule rule, Value x, Value y) {
    Value operands[] = {x, y};
    Call inner{c.b, c.op, operands, x, y, c.element};
    return rule(inner);
  };
  return call(minimum, call(maximum, c.y, c.x), c.operands[2]);
}

/// Dividing by 1 in place of -1 gives the defined results of `MIN / -1` and `MIN % -1`.
template <typename Op>
Value divideInteger(Call &c) {
  ScalarBuilder &b = c.b;
  Value byZero = b.cmp(Int::eq, c.y, 0), traps = byZero;
  if (!isUnsigned(c.element)) {
    Value isLeast = b.cmp(Int::eq, c.x, b.integer(APInt::getSignedMinValue(getWidth(c.x))));
    traps = b.make<arith::OrIOp>(byZero, b.both(isLeast, b.cmp(Int::eq, c.y, -1)));
  }
  Value result = b.make<Op>(c.x, b.select(traps, c.number(1), c.y));
  return b.select(byZero, isa<hlo::DivOp>(c.op) ? c.number(-1) : c.x, result);
}

template <typename Op>
Value shiftOut(Call &c) {
  Value inRange = c.b.cmp(Int::ult, c.y, getWidth(c.x));
  Value shifted = plain<Op>(c);
  return c.b.select(inRange, shifted, c.number(0));
}

Value shiftArithmetic(Call &c) {
  return c.b.make<arith::ShRSIOp>(c.x, c.b.make<arith::MinUIOp>(c.y, c.number(getWidth(c.x) - 1)));
}

/// Squares and multiplies over all bits of the exponent. A negative exponent truncates to 0 but
/// for the bases 1 and -1, for which its bits give the right result as they are.
Value powerInteger(Call &c) {
  ScalarBuilder &b = c.b;
  Value one = c.number(1), result = one, square = c.x;
  for (unsigned bit = 0; bit < getWidth(c.x); ++bit) {
    Value masked = b.make<arith::AndIOp>(c.y, b.integer(APInt::getOneBitSet(getWidth(c.x), bit)));
    Value isSet = b.cmp(Int::ne, masked, 0);
    result = b.select(isSet, b.multiply(result, square), result);
    square = b.multiply(square, square);
  }
  if (isUnsigned(c.element))
    return result;
  Value isFraction = b.cmp(Int::ne, b.make<math::AbsIOp>(c.x), one);
  isFraction = b.both(isFraction, b.cmp(Int::slt, c.y, 0));
  return b.select(isFraction, c.number(0), result);
}

Value signFloat(Call &c) {
  Value isKept = c.b.cmp(Float::UEQ, c.x, c.number(0));
  return c.b.select(isKept, c.x, c.b.make<math::CopySignOp>(c.number(1), c.x));
}

Value signUnsigned(Call &c) { return c.b.make<arith::MinUIOp>(c.x, c.number(1)); }

Value signSigned(Call &c) {
  Value atMostOne = c.b.make<arith::MinSIOp>(c.x, c.number(1));
  return c.b.make<arith::MaxSIOp>(atMostOne, c.number(-1));
}

/// Upstream folds atan2(0, 0) to NaN. With a zero lhs only the sign of rhs matters.
Value angle(Call &c) {
  ScalarBuilder &b = c.b;
  Value zero = c.number(0), isOrigin = b.cmp(Float::OEQ, c.x, zero);
  isOrigin = b.both(isOrigin, b.cmp(Float::OEQ, c.y, zero));
  Value unit = b.make<math::CopySignOp>(c.number(1), c.y);
  return b.make<math::Atan2Op>(c.x, b.select(isOrigin, unit, c.y));
}

Value logistic(Call &c) {
  Value one = c.number(1), exp = c.b.make<math::ExpOp>(c.b.make<arith::NegFOp>(c.x));
  return c.b.make<arith::DivFOp>(one, c.b.add(one, exp), kContract);
}

Value isFinite(Call &c) {
  Value magnitude = c.b.make<math::AbsFOp>(c.x);
  return c.b.cmp(Float::OLT, magnitude, c.b.real(c.x.getType(), INFINITY));
}

Value multiplyHigh(Call &c) {
  Type wide = c.b.getIntegerType(2 * getWidth(c.x));
  Value x = c.b.convert(c.x, c.element, wide), y = c.b.convert(c.y, c.element, wide);
  Value product = c.b.multiply(x, y);
  Value high = c.b.make<arith::ShRUIOp>(product, c.b.number(wide, getWidth(c.x)));
  return c.b.convert(high, wide, c.element);
}

/// Rounds the mantissa to nearest even, then turns exponents out of range into 0 or infinity.
Value reducePrecision(Call &c) {
  ScalarBuilder &b = c.b;
  auto op = cast<hlo::ReducePrecisionOp>(c.op);
  unsigned width = getWidth(c.x), mantissa = cast<FloatType>(c.element).getFPMantissaWidth() - 1;
  unsigned exponent = width - mantissa - 1;
  Type type = b.getIntegerType(width);
  auto mask = [&](Value bits, unsigned low, unsigned high) {
    return b.make<arith::AndIOp>(bits, b.integer(APInt::getBitsSet(width, low, high)));
  };

  Value bits = b.bitcast(c.x, type);
  if (op.getMantissaBits() < mantissa) {
    unsigned dropped = mantissa - op.getMantissaBits();
    Value isOdd = mask(b.make<arith::ShRUIOp>(bits, b.number(type, dropped)), 0, 1);
    Value half = b.add(isOdd, b.integer(APInt::getLowBitsSet(width, dropped - 1)));
    bits = mask(b.add(bits, half), dropped, width);
  }
  Value result = b.bitcast(bits, c.element), infinity = b.real(c.element, INFINITY);
  if (op.getExponentBits() < exponent) {
    auto getBias = [](unsigned count) { return (int64_t{1} << (count - 1)) - 1; };
    int64_t bias = getBias(exponent), reach = getBias(op.getExponentBits());
    Value field = mask(bits, mantissa, width - 1);
    result = b.select(b.cmp(Int::ugt, field, (bias + reach) << mantissa), infinity, result);
    Value underflows = b.cmp(Int::ule, field, (bias - reach) << mantissa);
    result = b.make<math::CopySignOp>(b.select(underflows, c.number(0), result), c.x);
  }
  return b.select(b.cmp(Float::UNO, c.x, c.x), op.getMantissaBits() ? c.x : infinity, result);
}

Value compare(Call &c) {
  auto op = cast<hlo::CompareOp>(c.op);
  return c.b.compare(op.getComparisonDirection(), c.x, c.y, c.element,
                     op.getCompareType() == hlo::ComparisonType::TOTALORDER);
}

Type getResultElement(Call &c) { return getElementTypeOrSelf(c.op->getResult(0)); }

template <typename Op>
DenseMap<TypeID, Rule>::value_type row(Rule rule) {
  return {TypeID::get<Op>(), rule};
}

Rule findRule(Operation *op) {
  using namespace hlo;
  static const DenseMap<TypeID, Rule> rules = {
      row<AbsOp>(byKind<plain<math::AbsFOp>, plain<math::AbsIOp>, identity>),
      row<AcosOp>(function<math::AcosOp>),
      row<AcoshOp>(function<math::AcoshOp>),
      row<AddOp>([](Call &c) { return c.b.add(c.x, c.y); }),
      row<AndOp>(plain<arith::AndIOp>),
      row<AsinOp>(function<math::AsinOp>),
      row<AsinhOp>(function<math::AsinhOp>),
      row<Atan2Op>(inF32<angle>),
      row<AtanOp>(function<math::AtanOp>),
      row<AtanhOp>(function<math::AtanhOp>),
      row<BitcastConvertOp>(
          [](Call &c) { return c.b.bitcast(c.x, lowerType(getResultElement(c))); }),
      row<CbrtOp>(function<math::CbrtOp>),
      row<CeilOp>(function<math::CeilOp>),
      row<ClampOp>(clamp),
      row<ClzOp>(plain<math::CountLeadingZerosOp>),
      row<CompareOp>(compare),
      row<ConvertOp>([](Call &c) { return c.b.convert(c.x, c.element, getResultElement(c)); }),
      row<CoshOp>(function<math::CoshOp>),
      row<CosineOp>(function<math::CosOp>),
      row<DivOp>(byKind<function<arith::DivFOp>, divideInteger<arith::DivSIOp>,
                        divideInteger<arith::DivUIOp>>),
      row<ErfOp>(function<math::ErfOp>),
      row<ErfcOp>(function<math::ErfcOp>),
      row<Exp2Op>(function<math::Exp2Op>),
      row<ExpOp>(function<math::ExpOp>),
      row<Expm1Op>(function<math::ExpM1Op>),
      row<FloorOp>(function<math::FloorOp>),
      row<FmaOp>(plain<math::FmaOp>),
      row<ImagOp>(zero),
      row<IsFiniteOp>(isFinite),
      row<Log1pOp>(function<math::Log1pOp>),
      row<Log2Op>(function<math::Log2Op>),
      row<LogOp>(function<math::LogOp>),
      row<LogisticOp>(inF32<logistic>),
      row<MaxOp>(maximum),
      row<MinOp>(minimum),
      row<MulOp>([](Call &c) { return c.b.multiply(c.x, c.y); }),
      row<MulhiOp>(multiplyHigh),
      row<NegOp>(byKind<plain<arith::NegFOp>, negateInteger>),
      row<NotOp>([](Call &c) { return c.b.make<arith::XOrIOp>(c.x, c.number(-1)); }),
      row<OrOp>(plain<arith::OrIOp>),
      row<PopulationCountOp>(plain<math::CtPopOp>),
      row<PowOp>(byKind<function<math::PowFOp>, powerInteger>),
      row<RealOp>(identity),
      row<PointwiseOp>(applyForeign),
      row<ReducePrecisionOp>(reducePrecision),
      row<RemOp>(byKind<function<arith::RemFOp>, divideInteger<arith::RemSIOp>,
                        divideInteger<arith::RemUIOp>>),
      row<RoundNearestEvenOp>(function<math::RoundEvenOp>),
      row<RoundOp>(function<math::RoundOp>),
      row<RsqrtOp>(function<math::RsqrtOp>),
      row<SelectOp>([](Call &c) { return c.b.select(c.x, c.y, c.operands[2]); }),
      row<ShiftLeftOp>(shiftOut<arith::ShLIOp>),
      row<ShiftRightArithmeticOp>(shiftArithmetic),
      row<ShiftRightLogicalOp>(shiftOut<arith::ShRUIOp>),
      row<SignOp>(byKind<signFloat, signSigned, signUnsigned>),
      row<SineOp>(function<math::SinOp>),
      row<SinhOp>(function<math::SinhOp>),
      row<SqrtOp>(function<math::SqrtOp>),
      row<SubtractOp>(byKind<plain<arith::SubFOp>, plain<arith::SubIOp>>),
      row<TanOp>(function<math::TanOp>),
      row<TanhOp>(function<math::TanhOp>),
      row<XorOp>(plain<arith::XOrIOp>)};
  return rules.lookup(op->getName().getTypeID());
}

/// Whether `op` only moves or repeats a single element.
bool passesOneElement(Operation *op) {
  return isa<hlo::BroadcastInDimOp, hlo::ReshapeOp, hlo::TransposeOp>(op) &&
         cast<ShapedType>(op->getOperand(0).getType()).getNumElements() == 1;
}

DenseElementsAttr getSplat(Operation *op) {
  auto constant = dyn_cast<hlo::ConstantOp>(op);
  return constant ? dyn_cast<SplatElementsAttr>(constant.getValue()) : nullptr;
}

} // namespace

bool hlogpu::hasScalarForm(Operation *op) { return findRule(op) && hlo::isElementwise(op); }

bool hlogpu::hasScalarForm(Region &region) {
  return llvm::all_of(region.front().without_terminator(), [](Operation &op) {
    return hasScalarForm(&op) || passesOneElement(&op) || getSplat(&op);
  });
}

bool hlogpu::isSum(Region &region) {
  auto sum = region.front().back().getOperand(0).getDefiningOp<hlo::AddOp>();
  return sum &&
         std::ranges::is_permutation(Values(sum->getOperands()), Values(region.getArguments()));
}

bool hlogpu::needsWideState(Region &combiner) {
  using namespace hlo;
  auto rounds = [](Operation &op) {
    return isa<AddOp, SubtractOp, MulOp, DivOp, FmaOp>(op) &&
           isNarrowFloat(getElementTypeOrSelf(op.getResult(0)));
  };
  return llvm::any_of(combiner.front(), rounds) &&
         llvm::none_of(combiner.front(), llvm::IsaPred<BitcastConvertOp, ReducePrecisionOp>);
}

/// Marks the exponentials and quotients on the way from `operands` to `value`.
static void approximate(Value value, ValueRange operands) {
  Operation *op = value.getDefiningOp();
  if (!op || llvm::is_contained(operands, value))
    return;
  if (isa<math::ExpOp, arith::DivFOp>(op))
    setFlags(op, arith::FastMathFlags::afn);
  for (Value operand : op->getOperands())
    approximate(operand, operands);
}

Value ScalarBuilder::apply(Operation *op, ValueRange operands) {
  if (op->hasAttr(kContractedAttr) && isa<hlo::FmaOp>(op))
    return multiplyAdd(operands[0], operands[1], operands[2]);
  if (op->hasAttr(kContractedAttr) && isa<hlo::MulOp>(op)) {
    auto product = arith::MulFOp::create(*this, operands[0], operands[1], kContract);
    product->setAttr(kernel::kSummedAttr, getUnitAttr());
    return product;
  }
  Value second = operands.size() > 1 ? operands[1] : Value();
  Call call{*this, op, operands, operands[0], second, getElementTypeOrSelf(op->getOperand(0))};
  Value result = findRule(op)(call);
  if (op->hasAttr(kApproximateAttr))
    approximate(result, operands);
  return result;
}

Values ScalarBuilder::apply(Region &region, ValueRange arguments, bool isWide) {
  IRMapping scalars;
  scalars.map(region.getArguments(), arguments);
  auto getOperands = [&](Operation &op) -> Values {
    return llvm::map_to_vector(op.getOperands(), [&](Value x) { return scalars.lookup(x); });
  };
  for (Operation &op : region.front().without_terminator()) {
    Value result;
    if (DenseElementsAttr splat = getSplat(&op))
      result = make<arith::ConstantOp>(
          splat.bitcast(lowerType(splat.getElementType())).getSplatValue<TypedAttr>());
    else
      result = passesOneElement(&op) ? getOperands(op)[0] : apply(&op, getOperands(op));
    scalars.map(op.getResult(0), isWide ? widen(result) : result);
  }
  return getOperands(region.front().back());
}
