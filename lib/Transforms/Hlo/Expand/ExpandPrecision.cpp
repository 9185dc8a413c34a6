#include "ExpandPrecision.h"

#include "HloGpu/Dialect/Hlo/Precision.h"

#include "llvm/ADT/TypeSwitch.h"

#include <cmath>

using namespace mlir;
using namespace hlogpu;
using namespace hlogpu::hlo;
using array::Array;

namespace {

/// Makes an op give `element`, and the users of `result` get the type that they had.
void computeIn(array::Builder &b, Value result, Type element) {
  auto type = cast<RankedTensorType>(result.getType());
  if (type.getElementType() == element)
    return;
  OpBuilder::InsertionGuard guard(b);
  b.setInsertionPointAfterValue(result);
  result.setType(type.clone(element));
  auto restored = ConvertOp::create(b, type, result);
  result.replaceAllUsesExcept(restored, restored);
}

bool isTinyFloat(Value tensor) {
  auto real = dyn_cast<FloatType>(getElementTypeOrSelf(tensor));
  return real && real.getWidth() < 16;
}

/// Carries sums and products of 8-bit and smaller floats in f32. `convert-hlo-to-linalg` does so
/// for 16 bits, but by then these types have become bytes.
void widenTinyState(array::Builder &b, Operation *op) {
  Block &body = op->getRegion(0).front();
  auto rounds = [](Operation &inner) {
    return isa<AddOp, SubtractOp, MulOp, DivOp>(inner) && isTinyFloat(inner.getResult(0));
  };
  auto suitsAnyType = [](Operation &inner) {
    return isa<ConstantOp>(inner) ||
           (isElementwise(&inner) && !isa<BitcastConvertOp, ConvertOp, ReducePrecisionOp>(inner));
  };
  if (llvm::none_of(body, rounds) || !llvm::all_of(body.without_terminator(), suitsAnyType))
    return;
  Type wide = b.getF32Type();
  auto retype = [&](Value x) {
    if (isTinyFloat(x))
      x.setType(cast<ShapedType>(x.getType()).clone(wide));
  };
  llvm::for_each(body.getArguments(), retype);
  for (Operation &inner : body.without_terminator()) {
    if (auto constant = dyn_cast<ConstantOp>(inner); constant && isTinyFloat(constant))
      constant.setValueAttr(
          cast<DenseFPElementsAttr>(constant.getValue()).mapValues(wide, [](const APFloat &x) {
            return APFloat(x.convertToFloat()).bitcastToAPInt();
          }));
    retype(inner.getResult(0));
  }
  for (OpOperand &operand : op->getOpOperands())
    if (isTinyFloat(operand.get()))
      operand.set(Array(b, operand.get()).convert(wide));
  for (Value result : op->getResults())
    if (isTinyFloat(result))
      computeIn(b, result, wide);
}

/// Whether every value of the type `narrow` is one of `wide` too.
bool holds(Type wide, Type narrow) {
  auto from = dyn_cast<FloatType>(narrow), to = dyn_cast<FloatType>(wide);
  return from && to && APFloat::isRepresentableBy(from.getFloatSemantics(), to.getFloatSemantics());
}

/// `x` rounded to `precision`; nothing if there is no such rounding.
std::optional<Array> roundFactor(Array x, Type precision) {
  array::Builder &b = x.getBuilder();
  // To XLA, one 8-bit type stands for all, so it cannot say what a wider operand becomes.
  if (precision.isFloat(8))
    return x.getElement().isFloat(8) ? std::optional(x) : std::nullopt;
  if (holds(precision, x.getElement()))
    return x;
  if (!precision.isTF32())
    return x.convert(precision);
  if (!x.getElement().isF64())
    x = x.convert(b.getF32Type());
  return x.make<ReducePrecisionOp>(Value(x), /*exponent_bits=*/8, /*mantissa_bits=*/10)
      .convert(b.getF32Type());
}

LogicalResult expandAlgorithm(array::Builder &b, Operation *op, DotAlgorithmAttr algorithm) {
  auto refuse = [&](Type element) {
    return emitError(op->getLoc()) << "cannot compile " << algorithm << " on " << element;
  };
  Type single = b.getF32Type(), sum = algorithm.getAccumulationType();
  // Several narrow products stand in for one in f32, which is at least as accurate.
  bool isSplit = algorithm.getNumPrimitiveOperations() > 1 ||
                 algorithm.getLhsComponentCount() > 1 || algorithm.getRhsComponentCount() > 1;
  std::array precisions{algorithm.getLhsPrecisionType(), algorithm.getRhsPrecisionType()};
  for (auto [operand, precision] : llvm::zip_equal(op->getOpOperands(), precisions)) {
    Array x(b, operand.get());
    if (!holds(b.getF64Type(), sum) ||
        !holds(isSplit ? b.getTF32Type() : Type(b.getF64Type()), precision))
      return refuse(x.getElement());
    if (auto complex = dyn_cast<ComplexType>(x.getElement())) {
      if (complex.getElementType() != (isSplit ? single : precision) ||
          complex.getElementType() != sum)
        return refuse(complex);
      continue;
    }
    std::optional<Array> rounded = roundFactor(x, isSplit ? single : precision);
    if (!rounded)
      return refuse(x.getElement());
    operand.set(sum.isF64() ? rounded->convert(sum) : *rounded);
  }

  // Sums of floats are carried in f32 at least, whatever the result's type is.
  Type result = getElementTypeOrSelf(op->getResult(0));
  if (!isa<ComplexType>(result) && (sum.isF64() || !holds(single, result)))
    computeIn(b, op->getResult(0), sum.isF64() ? sum : single);
  // Factors that are TF32 already lose nothing on the units that multiply such numbers.
  bool isTf32 =
      !isSplit && llvm::all_of(precisions, [&](Type type) { return holds(b.getTF32Type(), type); });
  Attribute precision = b.getAttr<PrecisionAttr>(isTf32 ? Precision::DEFAULT : Precision::HIGHEST);
  op->setAttr("precision_config", b.getArrayAttr({precision, precision}));
  op->removeAttr(kAlgorithmAttr);
  return success();
}

/// The bound of docs/numerics.md for f64, in units of the last place; infinite where it has none.
double getDocumentedUlps(Operation *op) {
  return TypeSwitch<Operation *, double>(op)
      .Case([](SqrtOp) { return 0.5; })
      .Case<LogOp, Log2Op>([](auto) { return 1.5; })
      .Case<Expm1Op, Log1pOp>([](auto) { return 2.0; })
      .Case<ExpOp, Exp2Op, RsqrtOp, SineOp, CosineOp>([](auto) { return 2.5; })
      .Case<TanhOp, ErfOp>([](auto) { return 3.0; })
      .Case<LogisticOp, CbrtOp>([](auto) { return 4.0; })
      .Case([](TanOp) { return 4.5; })
      .Default(double(INFINITY));
}

LogicalResult expandAccuracy(array::Builder &b, Operation *op) {
  std::optional<ResultAccuracy> wanted = ResultAccuracy::of(op);
  if (!wanted)
    return emitError(op->getLoc()) << "the result_accuracy is " << op->getAttr(kAccuracyAttr)
                                   << ", expected a #stablehlo.result_accuracy";
  op->removeAttr(kAccuracyAttr);
  if (wanted->mode == ResultAccuracy::Default)
    return success();
  Type element = getElementTypeOrSelf(op->getOperand(0)), wide = b.getF64Type();
  auto real = dyn_cast<FloatType>(element);

  if (wanted->mode == ResultAccuracy::Tolerance) {
    if (!real)
      return emitError(op->getLoc())
             << "cannot promise a tolerance on " << element << ", expected a float type";
    // All in units of the last place. An absolute error says as much of results within [-1, 1].
    double epsilon = std::ldexp(1.0, 1 - static_cast<int>(real.getFPMantissaWidth()));
    bool isBounded = isa<CosineOp, ErfOp, LogisticOp, SineOp, TanhOp>(op);
    double allowed = std::max({static_cast<double>(wanted->ulps), wanted->rtol / epsilon,
                               isBounded ? wanted->atol / epsilon : 0});
    // A narrower result is rounded from f64, whose own error hardly adds to the half unit.
    double best = real.isF64() ? getDocumentedUlps(op) : 0.501;
    if (std::isinf(best))
      return emitError(op->getLoc())
             << "cannot promise a tolerance for '" << op->getName() << "' on " << element;
    if (allowed < best || std::isnan(allowed))
      return emitError(op->getLoc()) << "the tolerance of '" << op->getName() << "' on " << element
                                     << " allows " << llvm::formatv("{0:f2}", allowed)
                                     << " ULP, expected at least " << llvm::formatv("{0:f2}", best);
    // The loosest of the usual forms are those that hlo-relax-accuracy picks for f32.
    if (std::isfinite(getDocumentedUlps(op)) && allowed >= std::max(1.0, 0x1p-17 / epsilon))
      return success();
  }
  // f64 has only one form of each function, and so have complex numbers, which are computed in it.
  if (real && getElementTypeOrSelf(op->getResult(0)) == element && !isa<ReducePrecisionOp>(op)) {
    op->setOperand(0, Array(b, op->getOperand(0)).convert(wide));
    computeIn(b, op->getResult(0), wide);
  }
  return success();
}

} // namespace

LogicalResult hlogpu::expandPrecision(array::Builder &b, Operation *op) {
  if (auto scan = dyn_cast<ScanOp>(op);
      scan ? scan.getIsAssociative().value_or(false) : isa<ReduceOp, ReduceWindowOp>(op))
    widenTinyState(b, op);
  if (isa<DotGeneralOp, ConvolutionOp>(op))
    if (auto algorithm = op->getAttrOfType<DotAlgorithmAttr>(kAlgorithmAttr))
      return expandAlgorithm(b, op, algorithm);
  if (op->hasTrait<Elementwise>() && op->getNumOperands() == 1 && op->hasAttr(kAccuracyAttr))
    return expandAccuracy(b, op);
  return success();
}
