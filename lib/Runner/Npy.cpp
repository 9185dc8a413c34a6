// NumPy's .npy format, versions 1 to 3: a magic string, the length of a header, that header as a
// Python dictionary, and the elements.

#include "HloGpu/Runner/Array.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/EndianStream.h"
#include "llvm/Support/raw_ostream.h"

#include <algorithm>
#include <numeric>

using namespace hlogpu::runtime;
using llvm::StringRef;

namespace hlogpu::runner {
namespace {

constexpr llvm::StringLiteral kMagic = "\x93NUMPY";

/// NumPy's code for a type, without the byte order. The types of ml_dtypes are raw records.
std::string getCode(const ElementType &type) {
  unsigned bytes = (type.bits + 7) / 8;
  bool isIeee = type.name == "f8e5m2" || (type.bits >= 16 && type.name != "bf16");
  char letter = type.bits < 8                        ? 'V'
                : type.kind == ElementType::Pred     ? 'b'
                : type.kind == ElementType::Signed   ? 'i'
                : type.kind == ElementType::Unsigned ? 'u'
                : type.kind == ElementType::Complex  ? 'c'
                : isIeee                             ? 'f'
                                                     : 'V';
  return concat(letter, bytes);
}

std::string escape(StringRef text) {
  std::string escaped;
  llvm::raw_string_ostream(escaped).write_escaped(text.take_front(24));
  return escaped;
}

const ElementType &findType(StringRef code, const ElementType &expected) {
  if (code == getCode(expected))
    return expected; // NOLINT(bugprone-return-const-ref-from-parameter): all types are static
  if (!code.starts_with("V"))
    for (const ElementType &type : ElementType::getAll())
      if (code == getCode(type))
        return type;
  fail("the array has NumPy's type '", escape(code), "', expected '", getCode(expected), "' for ",
       expected.name);
}

struct Header {
  std::optional<StringRef> type;
  std::optional<bool> isFortran;
  std::optional<Dims> dims;
};

class HeaderParser {
public:
  explicit HeaderParser(StringRef text) : text(text) {}

  Header parse() {
    Header header;
    parseList("{", "}", [&] {
      StringRef key = parseString();
      expect(":");
      if (key == "descr")
        header.type = parseString();
      else if (key == "fortran_order")
        header.isFortran = accept("True") || (expect("False"), false);
      else if (key == "shape")
        header.dims = parseDims();
      else
        fail("the .npy header has the unknown key '", escape(key), "'");
    });
    if (!header.type || !header.isFortran || !header.dims)
      fail("the .npy header lacks one of 'descr', 'fortran_order' and 'shape'");
    return header;
  }

private:
  [[noreturn]] void reject(StringRef expected) const {
    fail("the .npy header has '", escape(text.rtrim()), "', expected ", expected.str());
  }

  bool accept(StringRef token) { return (text = text.ltrim()).consume_front(token); }

  void expect(StringRef token) {
    if (!accept(token))
      reject("'" + token.str() + "'");
  }

  void parseList(StringRef open, StringRef close, llvm::function_ref<void()> parseItem) {
    expect(open);
    while (!accept(close)) {
      parseItem();
      if (!accept(","))
        return expect(close);
    }
  }

  StringRef parseString() {
    char quote = accept("'") ? '\'' : accept("\"") ? '"' : '\0';
    if (!quote)
      reject("a string");
    StringRef string;
    std::tie(string, text) = text.split(quote);
    return string;
  }

  Dims parseDims() {
    Dims dims;
    parseList("(", ")", [&] {
      if (text.consumeInteger(10, dims.emplace_back()))
        reject("a dimension");
      accept("L"); // Written by Python 2.
    });
    return dims;
  }

  StringRef text;
};

/// Returns the header's text, and leaves the elements in `file`.
StringRef takeHeader(StringRef &file) {
  if (file.starts_with("PK\x03\x04"))
    fail("this is a zip archive such as a .npz, not one array; save each array with numpy.save, "
         "and give each its own --input");
  if (!file.consume_front(kMagic) || file.size() < 2)
    fail("not a .npy file");
  int major = uint8_t(file[0]);
  if (major < 1 || major > 3)
    fail("the .npy file has version ", major, ", expected 1, 2 or 3");
  file = file.drop_front(2);
  uint32_t length = 0;
  size_t lengthBytes = major == 1 ? 2 : 4;
  std::memcpy(&length, file.data(), std::min(lengthBytes, file.size()));
  if (file.size() < lengthBytes + length)
    fail("the .npy file ends inside its header");
  StringRef header = file.substr(lengthBytes, length);
  file = file.drop_front(lengthBytes + length);
  return header;
}

} // namespace

Dims parseNpyShape(std::string_view contents) {
  StringRef file = contents;
  return *HeaderParser(takeHeader(file)).parse().dims;
}

Array parseNpy(std::string_view contents, const ElementType &expected) {
  StringRef file = contents;
  Header header = HeaderParser(takeHeader(file)).parse();
  const ElementType &type = findType(header.type->ltrim("<>|="), expected);
  Dims dims = *header.dims;
  uint64_t bytes = countElements(dims) * ((type.bits + 7) / 8);
  if (file.size() != bytes)
    fail("the .npy file has ", file.size(), " bytes of data, expected ", bytes);

  std::vector<int32_t> order(dims.size());
  std::iota(order.begin(), order.end(), 0);
  if (*header.isFortran) {
    std::ranges::reverse(dims);
    std::ranges::reverse(order);
  }
  Array array(type, dims);
  std::span<std::byte> data(array.data.get(), bytes);
  std::ranges::copy(std::as_bytes(std::span(file)), data.begin());
  if (header.type->starts_with(">"))
    for (size_t i = 0, step = Numbers(array).bytes; i < bytes; i += step)
      std::ranges::reverse(data.subspan(i, step));
  if (type.kind == ElementType::Pred)
    for (std::byte &value : data)
      value = std::byte(value != std::byte{0});
  return transpose(array, order);
}

void writeNpy(const Array &array, llvm::raw_ostream &stream) {
  std::string code = getCode(*array.type);
  bool hasOrder = array.getElementBytes() > 1 || code == "V1" || code == "f1";
  std::string header =
      concat("{'descr': '", hasOrder ? "<" : "|", code, "', 'fortran_order': False, 'shape': (");
  for (llvm::ListSeparator comma; int64_t dim : array.dims)
    header += concat(StringRef(comma).str(), dim);
  header += array.dims.size() == 1 ? ",), }" : "), }";

  // Spaces and a newline bring the data to a multiple of 64 bytes.
  constexpr size_t kPrefixBytes = 10, kAlignment = 64;
  header.resize(llvm::alignTo(kPrefixBytes + header.size() + 1, kAlignment) - kPrefixBytes, ' ');
  header.back() = '\n';
  if (header.size() > UINT16_MAX)
    fail("an array of rank ", array.dims.size(), " cannot be written as .npy");
  stream << kMagic << '\1' << '\0';
  llvm::support::endian::write(stream, uint16_t(header.size()), llvm::endianness::little);
  stream << header << StringRef(reinterpret_cast<const char *>(array.data.get()), array.getBytes());
}

} // namespace hlogpu::runner
