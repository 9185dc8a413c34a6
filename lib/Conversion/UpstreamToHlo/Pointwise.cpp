// The ops of arith, math and complex as hlo ops. Any other pure scalar op is carried along whole.

#include "Importer.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Complex/IR/Complex.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/UB/IR/UBOps.h"
#include "mlir/IR/Matchers.h"

using namespace mlir;
using namespace hlogpu::hlo;

namespace hlogpu::import {

Type importElement(Location loc, Type type) {
  Type element = isa<TensorType>(type) ? getElementTypeOrSelf(type) : type;
  if (element.isIndex())
    return IntegerType::get(type.getContext(), 64);
  if (!getElementKind(element))
    refuse(loc, "cannot compute with values of type ", type);
  return element;
}

Array importConstant(Builder &b, Operation *op) {
  Type type = op->getResult(0).getType(), element = importElement(b.getLoc(), type);
  auto tensor = dyn_cast<RankedTensorType>(type);
  if (tensor && !tensor.hasStaticShape())
    refuse(b.getLoc(), "expected a constant of a static shape, found ", type);
  auto plain = RankedTensorType::get(tensor ? tensor.getShape() : Ints(), element);
  Attribute value;
  matchPattern(op, m_Constant(&value));
  if (isa_and_nonnull<ub::PoisonAttr>(value))
    return array::full(b, plain.getShape(), element, 0);
  if (auto number = dyn_cast_or_null<IntegerAttr>(value))
    value = DenseElementsAttr::get(plain, number.getValue());
  else if (isa_and_nonnull<FloatAttr>(value))
    value = DenseElementsAttr::get(plain, value);
  else if (auto parts = dyn_cast_or_null<ArrayAttr>(value); parts && isa<complex::ConstantOp>(op))
    value = DenseElementsAttr::get(plain, std::complex(cast<FloatAttr>(parts[0]).getValue(),
                                                       cast<FloatAttr>(parts[1]).getValue()));
  else if (auto list = dyn_cast_or_null<DenseIntElementsAttr>(value); list && type != plain)
    value = DenseElementsAttr::getFromRawBuffer(plain, list.getRawData());
  if (!isa_and_nonnull<DenseIntOrFPElementsAttr, DenseResourceElementsAttr>(value))
    refuse(b.getLoc(), "cannot read the value of '", op->getName(), "'");
  return {b, ConstantOp::create(b, cast<ElementsAttr>(value))};
}

TypedAttr getSplat(Value x) {
  while (isa_and_nonnull<BroadcastInDimOp, CopyOp, ReshapeOp, SetDimensionSizeOp, SliceOp,
                         TransposeOp>(x.getDefiningOp()))
    x = x.getDefiningOp()->getOperand(0);
  SplatElementsAttr splat;
  return matchPattern(x, m_Constant(&splat)) && splat.getElementType().isIntOrFloat()
             ? splat.getSplatValue<TypedAttr>()
             : nullptr;
}

void assertAll(Array holds, StringRef message) {
  Builder &b = holds.getBuilder();
  if (holds.getRank())
    holds = holds.reduce(AndOp::getOperationName(), array::full(b, {}, b.getI1Type(), 1),
                         llvm::to_vector(llvm::seq(holds.getRank())));
  CustomCallOp::create(b, TypeRange(), Value(holds),
                       {b.getNamedAttr("call_target_name", b.getStringAttr(kAssertionTarget)),
                        b.getNamedAttr("has_side_effect", b.getBoolAttr(true)),
                        b.getNamedAttr(kAssertionMessageAttr, b.getStringAttr(message))});
}

/// The hlo op that does the same on floats, complex numbers and integers wider than a bit.
static StringRef findCounterpart(StringRef name) {
  // clang-format off
  static const llvm::StringMap<StringRef> table{
      {"abs", "abs"}, {"absf", "abs"}, {"absi", "abs"}, {"acos", "acos"}, {"acosh", "acosh"},
      {"add", "add"}, {"addf", "add"}, {"addi", "add"}, {"andi", "and"}, {"asin", "asin"},
      {"asinh", "asinh"}, {"atan", "atan"}, {"atan2", "atan2"}, {"atanh", "atanh"},
      {"cbrt", "cbrt"}, {"ceil", "ceil"}, {"cos", "cosine"}, {"cosh", "cosh"},
      {"create", "complex"}, {"ctlz", "count_leading_zeros"}, {"ctpop", "popcnt"},
      {"div", "divide"}, {"divf", "divide"}, {"divsi", "divide"}, {"divui", "divide"},
      {"erf", "erf"}, {"erfc", "erfc"}, {"exp", "exponential"}, {"exp2", "exp2"},
      {"expm1", "exponential_minus_one"}, {"floor", "floor"}, {"fma", "fma"}, {"im", "imag"},
      {"ipowi", "power"}, {"isfinite", "is_finite"}, {"log", "log"}, {"log1p", "log_plus_one"},
      {"log2", "log2"}, {"maximumf", "maximum"}, {"maxsi", "maximum"}, {"maxui", "maximum"},
      {"minimumf", "minimum"}, {"minsi", "minimum"}, {"minui", "minimum"}, {"mul", "multiply"},
      {"mulf", "multiply"}, {"muli", "multiply"}, {"neg", "negate"}, {"negf", "negate"},
      {"ori", "or"}, {"pow", "power"}, {"powf", "power"}, {"re", "real"}, {"remf", "remainder"},
      {"remsi", "remainder"}, {"remui", "remainder"}, {"round", "round_nearest_afz"},
      {"roundeven", "round_nearest_even"}, {"rsqrt", "rsqrt"}, {"select", "select"},
      {"shli", "shift_left"}, {"shrsi", "shift_right_arithmetic"},
      {"shrui", "shift_right_logical"}, {"sign", "sign"}, {"sin", "sine"}, {"sinh", "sinh"},
      {"sqrt", "sqrt"}, {"sub", "subtract"}, {"subf", "subtract"}, {"subi", "subtract"},
      {"tan", "tan"}, {"tanh", "tanh"}, {"xori", "xor"}};
  // clang-format on
  return table.lookup(name);
}

static Array toUnsigned(Array x) { return x.getElement().isInteger(1) ? x : array::toBits(x); }

static Array compareFloats(arith::CmpFPredicate predicate, Array x, Array y) {
  using enum arith::CmpFPredicate;
  switch (predicate) {
  case OEQ:
    return eq(x, y);
  case OGT:
    return x > y;
  case OGE:
    return x >= y;
  case OLT:
    return x < y;
  case OLE:
    return x <= y;
  case UNE:
    return ne(x, y);
  case ONE:
    return (x < y) | (x > y);
  case UNO:
    return ne(x, x) | ne(y, y);
  case AlwaysFalse:
    return array::full(x.getBuilder(), x.getSizes(), x.getBuilder().getI1Type(), 0);
  default:
    // The other predicates are the opposites of these, in the reverse order.
    constexpr std::array kOpposites{UNO, ONE, OLE, OLT, OGE, OGT, UNE, UNE, AlwaysFalse};
    return ~compareFloats(kOpposites[llvm::to_underlying(predicate) - llvm::to_underlying(ORD)], x,
                          y);
  }
}

static Array compareIntegers(arith::CmpIPredicate predicate, Array x, Array y) {
  using enum ComparisonDirection;
  constexpr std::array kDirections{EQ, NE, LT, LE, GT, GE, LT, LE, GT, GE};
  ComparisonDirection direction = kDirections[llvm::to_underlying(predicate)];
  if (predicate >= arith::CmpIPredicate::ult)
    return array::apply<CompareOp>(toUnsigned(x), toUnsigned(y), direction);
  // As a signed number, true is -1.
  return x.getElement().isInteger(1) ? array::apply<CompareOp>(y, x, direction)
                                     : array::apply<CompareOp>(x, y, direction);
}

static Array importCast(Operation *op, Array x, Type to) {
  Builder &b = x.getBuilder();
  bool fromBit = x.getElement().isInteger(1), toBit = to.isInteger(1);
  if (isa<arith::BitcastOp, complex::BitcastOp>(op))
    return isa<ComplexType>(to) || isa<ComplexType>(x.getElement()) ? Array() : x.bitcast(to);
  if (auto narrowing = dyn_cast<arith::TruncFOp>(op); narrowing && narrowing.getRoundingmode())
    return {};
  if (toBit)
    return isa<FloatType>(x.getElement()) ? Array() : ne(x & 1, 0);
  if (isa<arith::ExtUIOp, arith::IndexCastUIOp, arith::UIToFPOp>(op))
    return toUnsigned(x).convert(to);
  if (isa<arith::FPToUIOp>(op))
    return x.convert(b.getIntegerType(getBitWidth(to), /*isSigned=*/false)).bitcast(to);
  return fromBit ? select(x, array::full(b, x.getSizes(), to, -1), 0) : x.convert(to);
}

/// Null for an op that no hlo ops say.
static Array importKnown(Operation *op, ArrayRef<Array> x, Type element) {
  Builder &b = x[0].getBuilder();
  if (auto compare = dyn_cast<arith::CmpFOp>(op))
    return compareFloats(compare.getPredicate(), x[0], x[1]);
  if (auto compare = dyn_cast<arith::CmpIOp>(op))
    return compareIntegers(compare.getPredicate(), x[0], x[1]);
  if (isa<complex::EqualOp, complex::NotEqualOp>(op))
    return isa<complex::EqualOp>(op) ? eq(x[0], x[1]) : ne(x[0], x[1]);
  if (isa<complex::ConjOp, complex::AngleOp>(op)) {
    Array real = array::apply<RealOp>(x[0]), imaginary = array::apply<ImagOp>(x[0]);
    return isa<complex::ConjOp>(op) ? array::apply<hlo::ComplexOp>(real, -imaginary)
                                    : array::apply<Atan2Op>(imaginary, real);
  }
  if (isa<complex::PowiOp, math::FPowIOp>(op))
    return array::apply<PowOp>(x[0], x[1].convert(element));
  if (isa<math::IsNaNOp>(op))
    return ne(x[0], x[0]);
  if (isa<math::IsInfOp>(op))
    return eq(x[0], x[0]) & ~array::apply<IsFiniteOp>(x[0]);
  if (isa<math::IsNormalOp>(op)) {
    APFloat least =
        APFloat::getSmallestNormalized(cast<FloatType>(x[0].getElement()).getFloatSemantics());
    return array::apply<IsFiniteOp>(x[0]) & (array::apply<AbsOp>(x[0]) >= least.convertToDouble());
  }
  if (isa<math::ClampFOp>(op))
    return min(max(x[0], x[1]), x[2]);
  if (x.size() == 1 && isa<CastOpInterface, complex::BitcastOp>(op))
    return importCast(op, x[0], element);

  StringRef name = findCounterpart(op->getName().stripDialect());
  bool isLogical = isa<arith::AndIOp, arith::OrIOp, arith::XOrIOp, arith::SelectOp>(op);
  if (name.empty() || (x[0].getElement().isInteger(1) && !isLogical))
    return {};
  bool isUnsigned = isa<arith::DivUIOp, arith::MaxUIOp, arith::MinUIOp, arith::RemUIOp>(op);
  OperationState state(b.getLoc(), ("hlo." + name).str());
  for (Array operand : x)
    state.addOperands(Value(isUnsigned ? toUnsigned(operand) : operand));
  state.addTypes(isUnsigned ? state.operands[0].getType() : x.back().getType().clone(element));
  return Array(b, b.create(state)->getResult(0)).bitcast(element);
}

Array importPointwise(Operation *op, ArrayRef<Array> operands) {
  if (operands.empty() || op->getNumResults() != 1 || op->getNumRegions() != 0 ||
      !isMemoryEffectFree(op))
    return {};
  Type element = importElement(op->getLoc(), op->getResult(0).getType());
  if (isa<arith::ArithDialect, complex::ComplexDialect, math::MathDialect>(op->getDialect()))
    if (Array known = importKnown(op, operands, element); Value(known))
      return known;
  auto type = operands.back().getType().clone(element);
  auto isPlain = [&](Array x) {
    return x.getSizes() == type.getShape() && isMachineType(x.getElement());
  };
  if (!isMachineType(element) ||
      !(OpTrait::hasElementwiseMappableTraits(op) ||
        (isPure(op) && llvm::all_of(llvm::concat<Type>(op->getOperandTypes(), op->getResultTypes()),
                                    std::mem_fn(&Type::isIntOrFloat)))) ||
      !llvm::all_of(operands, isPlain))
    return {};
  return operands[0].make<PointwiseOp>(type, op->getName().getStringRef(),
                                       llvm::to_vector_of<Value>(operands),
                                       op->getAttrDictionary());
}

} // namespace hlogpu::import
