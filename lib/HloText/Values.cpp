#include "Values.h"

#include "HloGpu/Dialect/Hlo/HloTypes.h"

#include "mlir/IR/TypeRange.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FormatVariadic.h"

#include <charconv>

using namespace mlir;
using namespace hlogpu;
using namespace hlogpu::text;
using llvm::APFloat;

namespace {

struct ElementType {
  StringLiteral name;
  Type (*get)(MLIRContext *);
};

template <unsigned Width, IntegerType::SignednessSemantics Sign = IntegerType::Signless>
Type integer(MLIRContext *context) {
  return IntegerType::get(context, Width, Sign);
}

template <typename Float>
Type real(MLIRContext *context) {
  return Float::get(context);
}

template <typename Float>
Type complex(MLIRContext *context) {
  return ComplexType::get(Float::get(context));
}

constexpr auto kUnsigned = IntegerType::Unsigned;

constexpr ElementType kElementTypes[] = {
    {"f32", real<Float32Type>},
    {"bf16", real<BFloat16Type>},
    {"f16", real<Float16Type>},
    {"f64", real<Float64Type>},
    {"pred", integer<1>},
    {"s2", integer<2>},
    {"s4", integer<4>},
    {"s8", integer<8>},
    {"s16", integer<16>},
    {"s32", integer<32>},
    {"s64", integer<64>},
    {"u1", integer<1, kUnsigned>},
    {"u2", integer<2, kUnsigned>},
    {"u4", integer<4, kUnsigned>},
    {"u8", integer<8, kUnsigned>},
    {"u16", integer<16, kUnsigned>},
    {"u32", integer<32, kUnsigned>},
    {"u64", integer<64, kUnsigned>},
    {"c64", complex<Float32Type>},
    {"c128", complex<Float64Type>},
    {"f4e2m1fn", real<Float4E2M1FNType>},
    {"f6e2m3fn", real<Float6E2M3FNType>},
    {"f6e3m2fn", real<Float6E3M2FNType>},
    {"f8e3m4", real<Float8E3M4Type>},
    {"f8e4m3", real<Float8E4M3Type>},
    {"f8e4m3b11fnuz", real<Float8E4M3B11FNUZType>},
    {"f8e4m3fn", real<Float8E4M3FNType>},
    {"f8e4m3fnuz", real<Float8E4M3FNUZType>},
    {"f8e5m2", real<Float8E5M2Type>},
    {"f8e5m2fnuz", real<Float8E5M2FNUZType>},
    {"f8e8m0fnu", real<Float8E8M0FNUType>},
};

} // namespace

static StringRef getName(Type element) {
  return llvm::find_if(
             kElementTypes,
             [&](const ElementType &known) { return known.get(element.getContext()) == element; })
      ->name;
}

std::string text::printIntegers(ArrayRef<int64_t> values) {
  return llvm::formatv("{{{0:$[,]}}", llvm::make_range(values.begin(), values.end()));
}

std::string text::printString(StringRef value) {
  std::string quoted = "\"";
  llvm::raw_string_ostream(quoted).write_escaped(value) << '"';
  return quoted;
}

bool text::peekShape(Scanner scanner) {
  if (scanner.peek("("))
    return true;
  scanner.consume(scanner.rest().take_while(llvm::isAlnum));
  return scanner.peek("[");
}

/// After a computation's result shape, braces may hold its instructions instead.
static bool peekLayout(Scanner scanner) {
  return scanner.consume("{") && !scanner.atEnd() &&
         StringRef("0123456789:}").contains(scanner.rest().front());
}

/// `{1,0:T(8,128)S(1)}`
static SmallVector<int64_t> readLayout(Scanner &scanner, size_t rank, std::string &details) {
  StringRef place = scanner.rest();
  SmallVector<int64_t> layout;
  scanner.expect("{");
  if (!scanner.peek(":") && !scanner.peek("}"))
    do
      layout.push_back(scanner.readInteger());
    while (scanner.consume(","));
  if (scanner.consume(":"))
    while (!scanner.peek("}"))
      details += scanner.readRaw();
  scanner.expect("}");
  auto dims = llvm::seq<int64_t>(rank);
  if (!std::is_permutation(layout.begin(), layout.end(), dims.begin(), dims.end()))
    fail(place, "the layout is " + printIntegers(layout) + ", expected a permutation of " +
                    Twine(rank) + " dimensions");
  return layout;
}

Type text::readShape(Scanner &scanner, MLIRContext *context, unsigned depth) {
  StringRef place = scanner.rest();
  if (scanner.consume("(")) {
    if (depth == kMaxNesting)
      fail(place, "tuples nest more than " + Twine(kMaxNesting) + " deep");
    SmallVector<Type> members;
    scanner.readUntil(")", [&] { members.push_back(readShape(scanner, context, depth + 1)); });
    return TupleType::get(context, members);
  }

  StringRef name = scanner.readName("a shape");
  scanner.expect("[");
  if (name == "token") {
    scanner.expect("]");
    return hlo::TokenType::get(context);
  }
  const ElementType *element =
      llvm::find_if(kElementTypes, [&](const ElementType &known) { return known.name == name; });
  if (element == std::end(kElementTypes))
    fail(name, "unknown element type '" + name + "'");

  hlo::Shape shape;
  scanner.readUntil("]", [&] {
    StringRef dim = scanner.rest();
    bool isUnbounded = scanner.consume("?"), dynamic = isUnbounded || scanner.consume("<=");
    shape.push_back({isUnbounded ? ShapedType::kDynamic : scanner.readInteger(), dynamic});
    if (shape.back().size < 0 && !isUnbounded)
      fail(dim, "the size is " + Twine(shape.back().size) + ", expected at least 0");
    if (shape.size() > kMaxNesting)
      fail(dim, "more than " + Twine(kMaxNesting) + " dimensions");
  });
  SmallVector<int64_t> layout;
  std::string details;
  if (peekLayout(scanner))
    layout = readLayout(scanner, shape.size(), details);
  Type type = hlo::getTensorType(shape, element->get(context), layout,
                                 details.empty() ? nullptr : StringAttr::get(context, details));
  if (!hlo::isValueType(type) && !hlo::isUnbounded(type))
    fail(place, "this shape has more than " + Twine(hlo::kMaxElements) + " elements");
  return type;
}

std::string text::printShape(Type type) {
  if (auto tuple = dyn_cast<TupleType>(type))
    return "(" + llvm::join(llvm::map_to_vector(tuple.getTypes(), printShape), ", ") + ")";
  auto tensor = dyn_cast<RankedTensorType>(type);
  if (!tensor)
    return "token[]";
  std::string result;
  llvm::raw_string_ostream out(result);
  out << getName(tensor.getElementType()) << '[';
  llvm::interleave(
      hlo::getShape(tensor), out,
      [&](hlo::Dim dim) {
        dim.size < 0 ? out << "?" : out << (dim.dynamic ? "<=" : "") << dim.size;
      },
      ",");
  out << ']';
  auto encoding = cast_or_null<hlo::EncodingAttr>(tensor.getEncoding());
  StringAttr details = encoding ? encoding.getDetails() : nullptr;
  if (tensor.getRank() != 0 || details)
    out << printIntegers(hlo::getLayout(tensor));
  if (details)
    result.insert(result.size() - 1, ":" + details.str());
  return result;
}

Type text::joinTypes(MLIRContext *context, TypeRange types) {
  return types.size() == 1 ? types.front() : TupleType::get(context, types);
}

void text::requireShape(StringRef place, const Twine &what, Type found, Type expected) {
  if (!hlo::areCompatible(found, expected))
    fail(place, what + " is " + printShape(found) + ", expected " + printShape(expected));
}

[[noreturn]] static void failRange(StringRef atom, Type type) {
  fail(atom, "'" + atom + "' is not a value of " + getName(type));
}

static APInt readInteger(Scanner &scanner, IntegerType type) {
  StringRef atom = scanner.readAtom();
  unsigned width = type.getWidth();
  if (type.isSignlessInteger(1) && (atom == "true" || atom == "false"))
    return {1, atom == "true"};
  uint64_t bits = 0;
  int64_t value = 0;
  if ((type.isUnsigned() || width == 1) && !atom.getAsInteger(10, bits) &&
      llvm::isUIntN(width, bits))
    return {width, bits};
  // XLA reads all integers as signed, so it lets negative ones stand for the upper half of u64.
  if ((type.isUnsigned() ? width == 64 : width > 1) && !atom.getAsInteger(10, value) &&
      llvm::isIntN(width, value))
    return {width, static_cast<uint64_t>(value), /*isSigned=*/true};
  failRange(atom, type);
}

/// Rounds through a double, as XLA does.
static APInt readFloat(Scanner &scanner, FloatType type) {
  StringRef atom = scanner.readAtom();
  const llvm::fltSemantics &format = type.getFloatSemantics();
  double parsed = 0;
  auto [end, error] = std::from_chars(atom.begin(), atom.end(), parsed);
  if (error != std::errc() || end != atom.end() ||
      (!std::isfinite(parsed) && !APFloat::semanticsHasNaN(format)) ||
      (std::signbit(parsed) && !APFloat::semanticsHasSignedRepr(format)))
    failRange(atom, type);

  APFloat value(parsed);
  bool isInexact = false;
  if (value.convert(format, APFloat::rmNearestTiesToEven, &isInexact) & APFloat::opOverflow)
    failRange(atom, type);
  APInt bits = value.bitcastToAPInt();
  if (std::isnan(parsed) && scanner.consume("(")) {
    uint64_t payload = 0;
    unsigned width = type.getFPMantissaWidth() - 1;
    if (scanner.readAtom().getAsInteger(0, payload) || payload == 0 ||
        !llvm::isUIntN(width, payload))
      fail(atom, "this NaN's payload does not fit " + getName(type));
    scanner.expect(")");
    if (APFloat::semanticsHasInf(format))
      bits.insertBits(payload, 0, width);
  }
  return bits;
}

/// Appends one element in the form in which a dense attribute stores it.
static void readElement(Scanner &scanner, Type type, SmallVectorImpl<char> &bytes) {
  if (auto pair = dyn_cast<ComplexType>(type)) {
    for (StringRef before : {"(", ","}) {
      scanner.expect(before);
      readElement(scanner, pair.getElementType(), bytes);
    }
    return scanner.expect(")");
  }
  APInt bits = isa<FloatType>(type) ? readFloat(scanner, cast<FloatType>(type))
                                    : readInteger(scanner, cast<IntegerType>(type));
  for (unsigned shift = 0; shift < bits.getBitWidth(); shift += 8)
    bytes.push_back(static_cast<char>(bits.getZExtValue() >> shift));
}

static void readElements(Scanner &scanner, ArrayRef<int64_t> sizes, Type type,
                         SmallVectorImpl<char> &bytes) {
  if (sizes.empty())
    return readElement(scanner, type, bytes);
  StringRef place = scanner.rest();
  int64_t count = 0;
  scanner.readList([&] {
    readElements(scanner, sizes.drop_front(), type, bytes);
    ++count;
  });
  if (count != sizes.front())
    fail(place, "this list has " + Twine(count) + " entries, expected " + Twine(sizes.front()));
}

DenseElementsAttr text::readLiteral(Scanner &scanner, RankedTensorType type) {
  if (Scanner ahead = scanner; ahead.consume("{") && ahead.consume("...") && ahead.consume("}")) {
    scanner = ahead;
    return nullptr;
  }
  SmallVector<char> bytes;
  if (StringRef place = scanner.rest(); !scanner.peek("{") && type.getNumElements() != 0) {
    // To XLA a lone value is the first element, and all others are zero.
    readElement(scanner, type.getElementType(), bytes);
    if (llvm::count(bytes, 0) != std::ssize(bytes)) {
      if (type.getNumElements() > (1 << 24))
        fail(place, "a lone value sets only the first element; broadcast it to fill the array");
      bytes.resize(bytes.size() * type.getNumElements());
    }
  } else {
    readElements(scanner, type.getShape(), type.getElementType(), bytes);
  }
  if (type.getElementType().isInteger(1))
    return DenseElementsAttr::get(type, SmallVector<bool>(bytes.begin(), bytes.end()));
  return DenseElementsAttr::getFromRawBuffer(type, bytes);
}

/// The shortest text that reads back to the same bits.
static std::string printFloat(const APFloat &value) {
  if (value.isNaN()) {
    const llvm::fltSemantics &format = value.getSemantics();
    APInt bits = value.bitcastToAPInt();
    std::string nan = value.isNegative() ? "-nan" : "nan";
    if (!APFloat::semanticsHasInf(format) ||
        bits == APFloat::getQNaN(format, value.isNegative()).bitcastToAPInt())
      return nan;
    APInt payload = bits.getLoBits(APFloat::semanticsPrecision(format) - 1);
    return nan + "(0x" + llvm::utohexstr(payload.getZExtValue(), /*LowerCase=*/true) + ")";
  }
  std::array<char, 32> digits{};
  double wide = value.convertToDouble();
  if (APFloat::getSizeInBits(value.getSemantics()) <= 32) {
    // Digits that suffice for a float can still be misread by way of a double.
    auto narrow = static_cast<float>(wide);
    char *end = std::to_chars(digits.begin(), digits.end(), narrow, std::chars_format::general).ptr;
    double read = 0;
    std::from_chars(digits.begin(), end, read);
    if (static_cast<float>(read) == narrow)
      wide = read;
  }
  // Written out in full, a large number would be taken for an integer that overflows.
  return {digits.begin(),
          std::to_chars(digits.begin(), digits.end(), wide, std::chars_format::general).ptr};
}

static std::string printElement(DenseElementsAttr literal, size_t index) {
  Type type = literal.getElementType();
  if (isa<ComplexType>(type)) {
    auto value = literal.getValues<std::complex<APFloat>>()[index];
    return "(" + printFloat(value.real()) + ", " + printFloat(value.imag()) + ")";
  }
  if (isa<FloatType>(type))
    return printFloat(literal.getValues<APFloat>()[index]);
  APInt value = literal.getValues<APInt>()[index];
  if (type.isSignlessInteger(1))
    return value.isOne() ? "true" : "false";
  return llvm::toString(value, 10, /*Signed=*/!type.isUnsignedInteger());
}

static void printElements(DenseElementsAttr literal, ArrayRef<int64_t> sizes, size_t &index,
                          std::string &out) {
  if (sizes.empty()) {
    out += printElement(literal, index++);
    return;
  }
  out += '{';
  for (int64_t i = 0; i < sizes.front(); ++i) {
    out += i == 0 ? "" : ", ";
    printElements(literal, sizes.drop_front(), index, out);
  }
  out += '}';
}

std::string text::printLiteral(DenseElementsAttr literal) {
  std::string out;
  size_t index = 0;
  printElements(literal, literal.getType().getShape(), index, out);
  return out;
}
