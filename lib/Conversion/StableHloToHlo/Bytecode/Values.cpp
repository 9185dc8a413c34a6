// Each attribute and type is a code and then its fields. The codes are fixed by StableHLO's format.

#include "Bytecode.h"

#include "HloGpu/Dialect/Hlo/HloOps.h"
#include "HloGpu/Dialect/Hlo/Precision.h"

#include "mlir/AsmParser/AsmParser.h"
#include "llvm/Support/FormatVariadic.h"

using namespace mlir;
using namespace hlogpu;
using namespace hlogpu::hlo;

namespace {

using Numbers = SmallVector<int64_t>;

/// Reads one field after another. After a failure, which it reports once, each read gives a
/// harmless value, and the result is to be dropped.
class Fields {
public:
  explicit Fields(DialectBytecodeReader &reader) : reader(reader), b(reader.getContext()) {}

  Attribute readVhloAttribute();
  Attribute readStableHloAttribute();
  Attribute readChloAttribute();
  Type readVhloType();
  Type readStableHloType() {
    return readCode() == 0 ? TokenType::get(b.getContext()) : fail<Type>("type");
  }
  /// For what decides nothing on one device, such as a sharding.
  Attribute skip();

  bool isGood = true;

private:
  template <typename Result>
  Result fail(const Twine &what) {
    if (std::exchange(isGood, false))
      reader.emitError("cannot read this ")
          << what << " of StableHLO; the file is damaged, or from a later version";
    return {};
  }

  template <typename T>
  T read(T value, function_ref<LogicalResult(T &)> into) {
    T found = value;
    isGood = isGood && succeeded(into(found));
    return isGood ? found : value;
  }

  /// Unlike upstream's, it reserves no room for a length that may be damaged.
  template <typename T>
  SmallVector<T> readList(T (Fields::*readOne)()) {
    SmallVector<T> list;
    for (uint64_t count = readCode(); isGood && count > 0; --count)
      list.push_back((this->*readOne)());
    return list;
  }

  template <typename Attr>
  Attribute readEnum(uint64_t first = 0) {
    using Enum = decltype(Attr().getValue());
    uint64_t code = readCode() - first;
    bool isKnown = code <= INT32_MAX && !stringifyEnum(Enum(code)).empty();
    return isKnown ? Attr::get(b.getContext(), Enum(code)) : fail<Attribute>("enumerator");
  }

  uint64_t readCode() {
    return read<uint64_t>(0, [&](uint64_t &x) { return reader.readVarInt(x); });
  }
  int64_t readNumber() {
    return read<int64_t>(0, [&](int64_t &x) { return reader.readSignedVarInt(x); });
  }
  bool readByte() {
    return read<bool>(false, [&](bool &x) { return reader.readBool(x); });
  }
  Type readType() {
    return read<Type>(b.getF32Type(), [&](Type &x) { return reader.readType(x); });
  }
  Attribute readAttribute() {
    return read<Attribute>(b.getUnitAttr(), [&](Attribute &x) { return reader.readAttribute(x); });
  }
  Numbers readNumbers() { return readList(&Fields::readNumber); }
  APInt readBits(unsigned width);
  NamedAttribute readEntry();

  Attribute readScalar(bool isFloat);
  Attribute readTensor();
  Attribute readDictionary();
  Attribute readAlias();
  Attribute readAccuracy();
  Attribute readBounds() { return EncodingAttr::get(b.getContext(), {}, readNumbers(), {}); }
  Attribute readConvolution();
  Type readTensorType(Attribute encoding);

  DialectBytecodeReader &reader;
  Builder b;
};

APInt Fields::readBits(unsigned width) {
  return read<APInt>(APInt::getZero(width), [&](APInt &bits) {
    FailureOr<APInt> found = reader.readAPIntWithKnownWidth(width);
    bits = found.value_or(bits);
    return LogicalResult(found);
  });
}

Attribute Fields::skip() {
  // Only a read past the end shows where that is.
  ScopedDiagnosticHandler quiet(b.getContext(), [](Diagnostic &) {});
  for (bool byte = false; succeeded(reader.readBool(byte));)
    ;
  return b.getUnitAttr();
}

Attribute Fields::readScalar(bool isFloat) {
  Type type = readType();
  if (isFloat ? !isa<FloatType>(type) : !type.isIntOrIndex())
    return fail<Attribute>("number");
  unsigned width = type.isIndex() ? 64 : type.getIntOrFloatBitWidth();
  if (width == 0 || width > 64)
    return fail<Attribute>("number");
  if (isFloat)
    return FloatAttr::get(type,
                          APFloat(cast<FloatType>(type).getFloatSemantics(), readBits(width)));
  return IntegerAttr::get(type, readBits(width));
}

/// Booleans take a bit each, as in this version of MLIR, but some writers gave them a byte.
Attribute Fields::readTensor() {
  auto type = dyn_cast<RankedTensorType>(readType());
  auto bytes = read<ArrayRef<char>>({}, [&](ArrayRef<char> &x) { return reader.readBlob(x); });
  if (!type || !type.hasStaticShape() ||
      !isValueType(type.getElementType().isIndex() ? type.clone(b.getI64Type()) : type))
    return fail<Attribute>("tensor");
  if (type.getElementType().isInteger(1) && std::ssize(bytes) == type.getNumElements() &&
      !bytes.empty())
    return DenseElementsAttr::get(type, SmallVector<bool>(bytes));
  bool isSplat = false;
  return DenseElementsAttr::isValidRawBuffer(type, bytes, isSplat)
             ? DenseElementsAttr::getFromRawBuffer(type, bytes)
             : fail<Attribute>("tensor");
}

NamedAttribute Fields::readEntry() {
  auto name = dyn_cast<StringAttr>(readAttribute());
  if (!name || name.empty())
    return fail<bool>("dictionary"), b.getNamedAttr("?", b.getUnitAttr());
  return {name, readAttribute()};
}

Attribute Fields::readDictionary() {
  SmallVector<NamedAttribute> entries = readList(&Fields::readEntry);
  return DictionaryAttr::findDuplicate(entries, /*isSorted=*/false) ? fail<Attribute>("dictionary")
                                                                    : b.getDictionaryAttr(entries);
}

/// In the form that the stand-in gives the same attribute as text.
Attribute Fields::readAlias() {
  Numbers output = readNumbers();
  int64_t operand = readNumber();
  Numbers member = readNumbers();
  std::string text =
      llvm::formatv("output_operand_alias<output_tuple_indices = [{0}], operand_index = {1}, "
                    "operand_tuple_indices = [{2}]>",
                    llvm::iterator_range(output), operand, llvm::iterator_range(member));
  return OpaqueAttr::get(b.getStringAttr("stablehlo"), text, b.getNoneType());
}

Attribute Fields::readAccuracy() {
  ResultAccuracy accuracy{.atol = readBits(64).bitsToDouble(),
                          .rtol = readBits(64).bitsToDouble(),
                          .ulps = readNumber()};
  auto mode = dyn_cast<IntegerAttr>(readAttribute());
  if (!mode || mode.getValue().ugt(ResultAccuracy::Tolerance))
    return fail<Attribute>("accuracy");
  accuracy.mode = ResultAccuracy::Mode(mode.getValue().getZExtValue());
  return accuracy.toAttribute(b.getContext());
}

Attribute Fields::readConvolution() {
  std::array<Numbers, 3> lists;
  for (Numbers &list : lists) {
    list = {readNumber(), readNumber()};
    list.append(readNumbers());
  }
  return b.getAttr<ConvDimensionNumbersAttr>(lists[0], lists[1], lists[2]);
}

Attribute Fields::readVhloAttribute() {
  switch (readCode()) {
  case 1:
    return b.getArrayAttr(readList(&Fields::readAttribute));
  case 2:
    return b.getBoolAttr(readCode());
  case 3:
    return readEnum<ComparisonDirectionAttr>();
  case 4:
    return readEnum<ComparisonTypeAttr>();
  case 5:  // The version of a custom call's interface.
  case 19: // The mode of an accuracy.
    return b.getI32IntegerAttr(int32_t(readCode()));
  case 6:
    return readDictionary();
  case 7:
    return readEnum<FftTypeAttr>();
  case 8:
    return readScalar(/*isFloat=*/true);
  case 9:
    return readScalar(/*isFloat=*/false);
  case 10:
    return readAlias();
  case 11:
    return readEnum<PrecisionAttr>();
  case 12:
    return readEnum<RngAlgorithmAttr>();
  case 13:
    return readEnum<RngDistributionAttr>(1);
  case 14:
    return b.getStringAttr(read<StringRef>("", [&](StringRef &x) { return reader.readString(x); }));
  case 15:
    return readTensor();
  case 16:
    return readEnum<TransposeAttr>(1);
  case 17:
    return TypeAttr::get(readType());
  case 18:
    return readBounds();
  case 20:
    return readAccuracy();
  case 23: // The groups of a collective, as axes of a mesh.
    return skip();
  default:
    return fail<Attribute>("attribute");
  }
}

// The elements of a braced list are evaluated in their order, unlike the arguments of a call.
Attribute Fields::readStableHloAttribute() {
  auto make = [&]<typename Attr>(std::type_identity<Attr>, const auto &fields) -> Attribute {
    return std::apply([&](const auto &...each) { return b.getAttr<Attr>(each...); }, fields);
  };
  auto readRoles = [&] {
    return std::tuple{readNumbers(), readNumbers(), readNumbers(),
                      readNumbers(), readNumbers(), readNumber()};
  };
  switch (readCode()) {
  case 1:
    return make(std::type_identity<ChannelHandleAttr>(), std::tuple{readNumber(), readNumber()});
  case 2:
    return readEnum<ComparisonDirectionAttr>();
  case 3:
    return readEnum<ComparisonTypeAttr>();
  case 4:
    return readConvolution();
  case 5:
    return make(std::type_identity<DotDimensionNumbersAttr>(),
                std::tuple{readNumbers(), readNumbers(), readNumbers(), readNumbers()});
  case 6:
    return readEnum<FftTypeAttr>();
  case 7:
    return make(std::type_identity<GatherDimensionNumbersAttr>(), readRoles());
  case 8:
    return readEnum<PrecisionAttr>();
  case 9:
    return readEnum<RngAlgorithmAttr>();
  case 10:
    return readEnum<RngDistributionAttr>(1);
  case 11:
    return make(std::type_identity<ScatterDimensionNumbersAttr>(), readRoles());
  case 12:
    return readEnum<TransposeAttr>(1);
  case 13:
    return readBounds();
  case 14:
    return readAlias();
  case 15:
    return make(std::type_identity<DotAlgorithmAttr>(),
                std::tuple{readType(), readType(), readType(), readNumber(), readNumber(),
                           readNumber(), readByte()});
  case 16:
    return b.getI32IntegerAttr(int32_t(readCode()));
  case 17:
    return readAccuracy();
  case 18:
    return skip();
  default:
    return fail<Attribute>("attribute");
  }
}

Attribute Fields::readChloAttribute() {
  uint64_t code = readCode();
  return code == 0   ? readEnum<ComparisonDirectionAttr>()
         : code == 1 ? readEnum<ComparisonTypeAttr>()
                     : fail<Attribute>("attribute");
}

Type Fields::readTensorType(Attribute encoding) {
  Numbers sizes = readNumbers();
  Type element = readType();
  if (!isGood)
    return {};
  return RankedTensorType::getChecked([&] { return reader.emitError(); }, ArrayRef(sizes), element,
                                      encoding);
}

Type Fields::readVhloType() {
  // The types without fields, by their codes.
  static constexpr std::array kPlain{
      "i1",       "",         "bf16",     "f16",        "f32",        "f64",
      "f8E4M3FN", "f8E5M2",   "",         "index",      "i4",         "i8",
      "i16",      "i32",      "i64",      "ui4",        "ui8",        "ui16",
      "ui32",     "ui64",     "",         "",           "!hlo.token", "",
      "",         "",         "",         "f8E4M3FNUZ", "f8E5M2FNUZ", "f8E4M3B11FNUZ",
      "",         "i2",       "ui2",      "none",       "tf32",       "f8E4M3",
      "f8E3M4",   "f4E2M1FN", "f6E2M3FN", "f6E3M2FN",   "f8E8M0FNU"};
  auto report = [&] { return reader.emitError(); };
  switch (uint64_t code = readCode()) {
  case 1:
    return ComplexType::getChecked(report, readType());
  case 8: {
    SmallVector<Type> inputs = readList(&Fields::readType);
    return b.getFunctionType(inputs, readList(&Fields::readType));
  }
  case 20:
    return readTensorType({});
  case 21:
    return readTensorType(readAttribute());
  case 23:
    return b.getTupleType(readList(&Fields::readType));
  case 25:
    return UnrankedTensorType::getChecked(report, readType());
  case 24:
  case 30:
    reader.emitError(
        "quantized types are not supported; export the model with integer ops in their place");
    return {};
  default:
    return code < kPlain.size() && *kPlain[code] ? parseType(kPlain[code], b.getContext())
                                                 : fail<Type>("type");
  }
}

} // namespace

Attribute StandInBytecode::readAttribute(DialectBytecodeReader &reader) const {
  Fields fields(reader);
  StringRef name = getDialect()->getNamespace();
  Attribute attribute = name == "vhlo"        ? fields.readVhloAttribute()
                        : name == "stablehlo" ? fields.readStableHloAttribute()
                        : name == "chlo"      ? fields.readChloAttribute()
                                              : fields.skip();
  return fields.isGood ? attribute : nullptr;
}

Type StandInBytecode::readType(DialectBytecodeReader &reader) const {
  Fields fields(reader);
  Type type =
      getDialect()->getNamespace() == "vhlo" ? fields.readVhloType() : fields.readStableHloType();
  return fields.isGood ? type : nullptr;
}
