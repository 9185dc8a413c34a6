// hlo-emulate-narrow-types: floats below 16 bits and integers below 8 live in one byte each.
//
// A float is stored as its bits, and an op on it decodes to f32 and encodes its result. An integer
// is stored as its value, and an op on it wraps its result around.

#include "Support/Retyper.h"

#include "HloGpu/Transforms/Passes.h"

#include "mlir/IR/TypeUtilities.h"

namespace hlogpu {
#define GEN_PASS_DEF_HLOEMULATENARROWTYPES
#include "HloGpu/Transforms/Passes.h.inc"
} // namespace hlogpu

using namespace mlir;
using namespace hlogpu;
using namespace hlogpu::hlo;
using array::Array;

namespace {

bool isNarrow(Type element) {
  if (isa<FloatType>(element))
    return getBitWidth(element) < 16;
  return element.isInteger() && getBitWidth(element) > 1 && getBitWidth(element) < 8;
}

Type getByte(MLIRContext *context) { return IntegerType::get(context, 8, IntegerType::Unsigned); }

Type getStorage(Type element) {
  if (!isNarrow(element))
    return element;
  MLIRContext *context = element.getContext();
  return element.isSignlessInteger() ? IntegerType::get(context, 8) : getByte(context);
}

/// The type in which ops on `element` are computed.
Type getWide(Type element) {
  return isNarrow(element) && isa<FloatType>(element) ? Float32Type::get(element.getContext())
                                                      : getStorage(element);
}

/// A float format. A code is the bits of a number, and a magnitude is a code without its sign.
struct Format {
  explicit Format(Type element)
      : semantics(cast<FloatType>(element).getFloatSemantics()),
        mantissa(static_cast<int>(APFloat::semanticsPrecision(semantics)) - 1),
        minExponent(APFloat::semanticsMinExponent(semantics)),
        hasZero(APFloat::semanticsHasZero(semantics)),
        signMask(APFloat::semanticsHasSignedRepr(semantics) ? 1 << (getBitWidth(element) - 1) : 0),
        largest(getCode(APFloat::getLargest(semantics))) {
    if (APFloat::semanticsHasNaN(semantics))
      nan = getCode(APFloat::getNaN(semantics));
    if (APFloat::semanticsHasInf(semantics))
      infinity = getCode(APFloat::getInf(semantics));
  }

  static int getCode(const APFloat &x) { return int(x.bitcastToAPInt().getZExtValue()); }
  /// Without zero and subnormals, the smallest exponent has the field 0 and not 1.
  int getBias() const { return hasZero - minExponent; }
  /// Whether NaN has taken the place of -0.
  bool hasUnsignedZero() const { return signMask && nan == signMask; }
  /// Whether its exponents are those of f16, or fewer and all finite.
  bool isLikeHalf() const {
    return hasZero && !hasUnsignedZero() && (infinity ? getBias() == 15 : getBias() < 15);
  }

  const llvm::fltSemantics &semantics;
  int mantissa, minExponent;
  bool hasZero;
  int signMask, largest;
  std::optional<int> nan, infinity;
};

/// An f16 with the same fields differs only by the bias, also where it is subnormal.
Array decodeThroughHalf(Array stored, const Format &format) {
  array::Builder &b = stored.getBuilder();
  Array code = stored.convert(b.getI16Type()), magnitude = code & (format.signMask - 1);
  Array sign = (code & format.signMask) << (15 - llvm::Log2_32(format.signMask));
  // Without infinities, NaN has all bits set, and carries into the one that it lacks in an f16.
  if (format.nan && !format.infinity)
    magnitude = magnitude | ((magnitude + 1) & format.signMask);
  Array value = ((magnitude << (10 - format.mantissa)) | sign).bitcast(b.getF16Type());
  return value * std::ldexp(1.0, 15 - format.getBias());
}

Array decodeFloat(Array stored, const Format &format) {
  if (format.isLikeHalf())
    return decodeThroughHalf(stored, format).convert(stored.getBuilder().getF32Type());
  array::Builder &b = stored.getBuilder();
  Array code = stored.convert(b.getI32Type()), magnitude = code & ~format.signMask;
  Array value =
      ((magnitude + ((127 - format.getBias()) << format.mantissa)) << (23 - format.mantissa))
          .bitcast(b.getF32Type());
  double unit = std::ldexp(1.0, format.minExponent - format.mantissa);
  Array subnormal = format.hasZero ? magnitude.convert(b.getF32Type()) * unit : value.like(unit);
  value = select(magnitude < (1 << format.mantissa), subnormal, value);
  if (format.nan)
    value = select(format.hasUnsignedZero() ? eq(code, *format.nan) : magnitude > format.largest,
                   NAN, value);
  if (format.infinity)
    value = select(eq(magnitude, *format.infinity), INFINITY, value);
  return select(ne(code & format.signMask, 0), -value, value);
}

/// The magnitude that is nearest to an f32 or an f64, or one above the largest. Added to a power of
/// two whose neighbours are as far apart as the format's, the number is rounded by the hardware,
/// and the low bits of the sum count its steps.
Array roundMagnitude(Array x, const Format &format) {
  int fraction = x.getElement().isF64() ? 52 : 23, bias = x.getElement().isF64() ? 1023 : 127;
  int beyond = APFloat::semanticsMaxExponent(format.semantics) + 1;
  Array bits = min(toBits(abs(x)), std::ldexp(bias + beyond, fraction));
  Array exponent = max(bits >> fraction, bias + format.minExponent);
  Array power = (exponent + (fraction - format.mantissa)) << fraction;
  Array steps = toBits(bits.bitcast(x.getElement()) + power.bitcast(x.getElement())) - power;
  return (steps + ((exponent - (bias + format.minExponent)) << format.mantissa))
      .convert(x.getBuilder().getI32Type());
}

/// The same for a format of powers of two alone, where ties go up.
Array roundExponent(Array x, const Format &format) {
  int fraction = x.getElement().isF64() ? 52 : 23, bias = x.getElement().isF64() ? 1023 : 127;
  Array rounded = (toBits(abs(x)) + std::ldexp(1.0, fraction - 1)) >> fraction;
  Array magnitude = rounded.convert(x.getBuilder().getI32Type()) - (bias - format.getBias());
  // The smallest number is a subnormal of f32, whose bits do not round as above.
  return select(abs(x) < std::ldexp(1.5, format.minExponent), 0, magnitude);
}

/// Rounds to nearest even, once. What is too large becomes infinity, or else NaN, or else the
/// largest number.
Array encodeFloat(Array x, const Format &format) {
  array::Builder &b = x.getBuilder();
  if (!x.getElement().isF64())
    x = x.convert(b.getF32Type());
  int overflow = format.infinity.value_or(format.nan.value_or(format.largest));
  Array magnitude =
      min(format.hasZero ? roundMagnitude(x, format) : roundExponent(x, format), overflow);
  // NaN has overflowed so far. A format without one takes it as -0.
  if (!format.hasZero || format.nan != overflow)
    magnitude = select(format.hasZero ? ne(x, x) : ~(x > 0), format.nan.value_or(format.signMask),
                       magnitude);
  Array isNegative = format.hasUnsignedZero() ? signBit(x) & ne(magnitude, 0) : signBit(x);
  return select(isNegative, magnitude | format.signMask, magnitude)
      .convert(getByte(b.getContext()));
}

/// Extends the low `width` bits to the byte.
Array extend(Array x, unsigned width, bool isSigned) {
  return isSigned ? array::apply<ShiftRightArithmeticOp>(x << (8 - width), 8 - width)
                  : x & ((1 << width) - 1);
}

/// Between the storage of an element and its bits, which are the low ones of a `ui8`.
Array toCode(Array stored, Type element) {
  Array byte = stored.convert(getByte(element.getContext()));
  return element.isSignlessInteger() ? extend(byte, getBitWidth(element), false) : byte;
}

Array fromCode(Array code, Type element) {
  Array stored = code.convert(getStorage(element));
  unsigned width = getBitWidth(element);
  return width < 8 ? extend(stored, width, element.isSignlessInteger()) : stored;
}

Array decode(Array stored, Type element) {
  return isNarrow(element) && isa<FloatType>(element) ? decodeFloat(stored, Format(element))
                                                      : stored;
}

/// Matrix units are fastest on 16 bits, and a bf16 holds any narrower float.
Array narrowFactor(Array decoded, Type element, Type result) {
  if (!isNarrow(element) || !isa<FloatType>(element) || !Format(element).isLikeHalf())
    return decoded;
  return decoded.convert(result.isF16() ? result : decoded.getBuilder().getBF16Type());
}

/// Converts a value of any type that is not narrow.
Array encode(Array x, Type element) {
  if (!isNarrow(element))
    return x.convert(element);
  if (isa<FloatType>(element))
    return encodeFloat(x, Format(element));
  if (x.getElement().isInteger())
    return fromCode(x, element);
  int end = 1 << (getBitWidth(element) - element.isSignlessInteger());
  return max(min(x.convert(getStorage(element)), end - 1), element.isSignlessInteger() ? -end : 0);
}

/// How many elements share a byte in memory; the first takes the low bits.
int64_t countPerByte(Type element) { return isNarrow(element) ? 8 / getBitWidth(element) : 1; }

RankedTensorType getPackedType(RankedTensorType type) {
  Type element = type.getElementType();
  if (countPerByte(element) == 1)
    return type.clone(getStorage(element));
  return RankedTensorType::get(llvm::divideCeilSigned(type.getNumElements(), countPerByte(element)),
                               getByte(type.getContext()));
}

Array pack(Array stored, RankedTensorType type) {
  Type element = type.getElementType();
  int64_t count = countPerByte(element), bytes = getPackedType(type).getNumElements();
  if (count == 1)
    return stored;
  Array codes = toCode(stored, element).reshape(type.getNumElements());
  if (int64_t missing = bytes * count - type.getNumElements())
    codes = array::concatenate(
        {codes, array::full(codes.getBuilder(), missing, codes.getElement(), 0)}, 0);
  codes = codes.reshape({bytes, count});
  Array packed = codes.at(1, 0);
  for (int i = 1; i < count; ++i)
    packed = packed | (codes.at(1, i) << (i * getBitWidth(element)));
  return packed;
}

Array unpack(Array packed, RankedTensorType type) {
  Type element = type.getElementType();
  int64_t count = countPerByte(element), bytes = packed.getType().getNumElements();
  if (count == 1)
    return packed;
  Array shifts = array::iota(packed.getBuilder(), {bytes, count}, packed.getElement(), 1) *
                 getBitWidth(element);
  Array codes = (packed.broadcast({bytes, count}, 0) >> shifts).reshape(bytes * count);
  return fromCode(codes.slice(0, 0, type.getNumElements()).reshape(type.getShape()), element);
}

class Emulator : Retyper {
public:
  explicit Emulator(func::FuncOp function) : Retyper(function) {}

  LogicalResult run(func::FuncOp function) {
    return convertPacked(
        function, getPackedType,
        [](Array x, RankedTensorType type) { return Values{unpack(x, type)}; },
        [&](ValueRange x, RankedTensorType type) { return pack({b, x[0]}, type); });
  }

private:
  Types getPartTypes(Type type) override {
    auto tensor = dyn_cast<RankedTensorType>(type);
    bool isStored = tensor && isNarrow(tensor.getElementType());
    return {isStored ? tensor.clone(getStorage(tensor.getElementType())) : type};
  }

  Array getStored(Value value) { return {b, getParts(value)[0]}; }
  Array getDecoded(Value value) { return decode(getStored(value), getElementTypeOrSelf(value)); }

  Value storeConstant(DenseElementsAttr values) {
    Type element = values.getElementType(), storage = getStorage(element);
    if (isa<FloatType>(element))
      values = cast<DenseFPElementsAttr>(values).mapValues(
          storage, [](const APFloat &x) { return x.bitcastToAPInt().zext(8); });
    else
      values = cast<DenseIntElementsAttr>(values).mapValues(storage, [&](const APInt &x) {
        return element.isUnsignedInteger() ? x.zext(8) : x.sext(8);
      });
    return ConstantOp::create(b, values);
  }

  Value bitcast(BitcastConvertOp op) {
    RankedTensorType from = op.getOperand().getType(), to = op.getType();
    Array stored = getStored(op.getOperand());
    if (isElementwise(op) && getBitWidth(to.getElementType()) < 8 && isNarrow(to.getElementType()))
      return fromCode(toCode(stored, from.getElementType()), to.getElementType());
    return unpack(pack(stored, from).reinterpret(getPackedType(to)), to);
  }

  /// The ops on narrow integers whose results depend on the width.
  std::optional<Array> applyToBits(Operation *op, Array x, Array y, unsigned width) {
    if (isa<ShiftRightLogicalOp>(op))
      return extend(x, width, false) >> y;
    if (isa<ShiftRightArithmeticOp>(op))
      return array::apply<ShiftRightArithmeticOp>(extend(x, width, true), y);
    if (isa<PopulationCountOp>(op))
      return array::apply<PopulationCountOp>(extend(x, width, false));
    if (isa<ClzOp>(op))
      return array::apply<ClzOp>(extend(x, width, false)) - (8 - width);
    if (isa<MulhiOp>(op))
      return (x * y) >> width;
    return std::nullopt;
  }

  Values compute(Operation *op) {
    Values operands =
        llvm::map_to_vector(op->getOperands(), [&](Value x) -> Value { return getDecoded(x); });
    Type element = getElementTypeOrSelf(op->getResult(0));
    if (isa<ConvertOp>(op))
      return {encode({b, operands[0]}, element)};
    if (isElementwise(op) && element.isInteger())
      if (auto result =
              applyToBits(op, {b, operands.front()}, {b, operands.back()}, getBitWidth(element)))
        return {encode(*result, element)};

    if (isa<DotGeneralOp, ConvolutionOp>(op))
      for (auto [operand, original] : llvm::zip_equal(operands, op->getOperands()))
        operand = narrowFactor({b, operand}, getElementTypeOrSelf(original), element);
    Operation *counterpart = b.clone(*op);
    counterpart->setOperands(operands);
    Values results;
    for (Value result : counterpart->getResults()) {
      auto type = cast<RankedTensorType>(result.getType());
      result.setType(type.clone(getWide(type.getElementType())));
      results.push_back(encode({b, result}, type.getElementType()));
    }
    return results;
  }

  FailureOr<Values> rewrite(Operation *op) override {
    if (auto constant = dyn_cast<ConstantOp>(op);
        constant && isa<DenseElementsAttr>(constant.getValue()))
      return Values{storeConstant(cast<DenseElementsAttr>(constant.getValue()))};
    if (auto cast = dyn_cast<BitcastConvertOp>(op))
      return Values{bitcast(cast)};
    if ((isElementwise(op) && !isa<SelectOp>(op)) ||
        isa<IotaOp, DotGeneralOp, ConvolutionOp, TopKOp>(op))
      return compute(op);
    // An op that only moves elements, or leaves the arithmetic to its regions.
    return rebuild(op);
  }
};

struct HloEmulateNarrowTypes : hlogpu::impl::HloEmulateNarrowTypesBase<HloEmulateNarrowTypes> {
  void runOnOperation() override {
    func::FuncOp function = getOperation();
    if (isHloFunction(function) && failed(Emulator(function).run(function)))
      signalPassFailure();
  }
};

} // namespace
