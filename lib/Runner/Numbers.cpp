// The values in an array: reading them, drawing them at random, and summing them up.

#include "HloGpu/Runner/Array.h"

#include "llvm/ADT/APFloat.h"
#include "llvm/ADT/StringSwitch.h"
#include "llvm/Support/Parallel.h"

#include <boost/random/normal_distribution.hpp>

#include <cmath>
#include <cstring>
#include <iomanip>
#include <map>
#include <mutex>

using namespace hlogpu::runtime;
using llvm::APFloat;

namespace hlogpu::runner {
namespace {

const llvm::fltSemantics *getFormat(const ElementType &type) {
  return llvm::StringSwitch<const llvm::fltSemantics *>(type.name)
      .Cases({"f64", "c128"}, &APFloat::IEEEdouble())
      .Cases({"f32", "c64"}, &APFloat::IEEEsingle())
      .Case("f16", &APFloat::IEEEhalf())
      .Case("bf16", &APFloat::BFloat())
      .Case("f8e3m4", &APFloat::Float8E3M4())
      .Case("f8e4m3", &APFloat::Float8E4M3())
      .Case("f8e4m3fn", &APFloat::Float8E4M3FN())
      .Case("f8e4m3fnuz", &APFloat::Float8E4M3FNUZ())
      .Case("f8e4m3b11fnuz", &APFloat::Float8E4M3B11FNUZ())
      .Case("f8e5m2", &APFloat::Float8E5M2())
      .Case("f8e5m2fnuz", &APFloat::Float8E5M2FNUZ())
      .Case("f8e8m0fnu", &APFloat::Float8E8M0FNU())
      .Case("f4e2m1fn", &APFloat::Float4E2M1FN())
      .Default(nullptr);
}

/// APFloat is too slow for every element of a large array.
const float *getTable(const llvm::fltSemantics &format, unsigned bits) {
  static std::mutex mutex;
  static std::map<const llvm::fltSemantics *, std::vector<float>> tables;
  std::scoped_lock lock(mutex);
  std::vector<float> &table = tables[&format];
  while (table.size() < 1U << bits)
    table.push_back(APFloat(format, llvm::APInt(bits, table.size())).convertToFloat());
  return table.data();
}

/// SplitMix64. Unlike the standard's generators it costs nothing to seed.
struct Generator {
  using result_type = uint64_t;
  static constexpr uint64_t min() { return 0; }
  static constexpr uint64_t max() { return UINT64_MAX; }

  uint64_t operator()() {
    uint64_t bits = state += 0x9e3779b97f4a7c15;
    bits = (bits ^ (bits >> 30)) * 0xbf58476d1ce4e5b9;
    bits = (bits ^ (bits >> 27)) * 0x94d049bb133111eb;
    return bits ^ (bits >> 31);
  }

  uint64_t state;
};

/// Calls `draw(index, generator)` for each index, in parallel, but the same on any machine.
template <typename Draw>
void drawEach(uint64_t count, uint64_t seed, Draw draw) {
  constexpr uint64_t kChunk = 1 << 18;
  llvm::parallelFor(0, llvm::divideCeil(count, kChunk), [&](size_t chunk) {
    Generator generator{Generator{Generator{seed}() + chunk}()};
    for (uint64_t i = chunk * kChunk, end = std::min(i + kChunk, count); i < end; ++i)
      draw(i, generator);
  });
}

/// A call of memcpy with a variable size costs more than drawing the number.
template <typename Action>
auto withWord(unsigned bytes, Action action) {
  // NOLINTBEGIN(bugprone-branch-clone): the arguments differ in type
  return bytes == 4   ? action(uint32_t())
         : bytes == 2 ? action(uint16_t())
         : bytes == 1 ? action(uint8_t())
                      : action(uint64_t());
  // NOLINTEND(bugprone-branch-clone)
}

void setBits(const Array &array, unsigned bytes, uint64_t index, uint64_t bits) {
  withWord(bytes, [&](auto word) {
    std::memcpy(array.data.get() + index * sizeof word, &bits, sizeof word);
  });
}

} // namespace

Numbers::Numbers(Array held)
    : format(getFormat(*held.type)),
      bytes(held.getElementBytes() / (held.type->kind == ElementType::Complex ? 2 : 1)),
      array(std::move(held)), count(bytes ? array.getBytes() / bytes : 0) {
  if (format && bytes <= 2)
    table = getTable(*format, array.type->bits);
}

uint64_t Numbers::getBits(uint64_t index) const {
  return withWord(bytes, [&](auto word) -> uint64_t {
    std::memcpy(&word, array.data.get() + index * sizeof word, sizeof word);
    return array.type->bits < 8 ? word & ((1 << array.type->bits) - 1) : word;
  });
}

int64_t Numbers::getSigned(uint64_t index) const {
  return llvm::SignExtend64(getBits(index), array.type->bits);
}

double Numbers::operator[](uint64_t index) const {
  uint64_t bits = getBits(index);
  if (table)
    return table[bits];
  if (format)
    return bytes == 4 ? std::bit_cast<float>(uint32_t(bits)) : std::bit_cast<double>(bits);
  return array.type->kind == ElementType::Signed ? double(getSigned(index)) : double(bits);
}

std::string Numbers::toString(uint64_t index) const {
  if (format)
    return concat(std::setprecision(bytes == 8 ? 17 : bytes == 4 ? 9 : 5), (*this)[index]);
  return array.type->kind == ElementType::Signed ? concat(getSigned(index))
                                                 : concat(getBits(index));
}

void Numbers::set(uint64_t index, double value) {
  uint64_t bits =
      bytes == 4 ? std::bit_cast<uint32_t>(float(value)) : std::bit_cast<uint64_t>(value);
  if (table) {
    APFloat narrow(APFloat::semanticsHasSignedRepr(*format) ? value : std::abs(value));
    bool losesInfo = false;
    narrow.convert(*format, APFloat::rmNearestTiesToEven, &losesInfo);
    bits = narrow.bitcastToAPInt().getZExtValue();
  }
  setBits(array, bytes, index, bits);
}

Array makeRandomArray(const ElementType &type, const Dims &dims, uint64_t seed) {
  constexpr int64_t kPoolSize = 1 << 16;
  Array array(type, dims);
  Numbers numbers(array);
  if (!numbers.format) {
    unsigned bits = type.kind == ElementType::Pred ? 1 : std::min(type.bits, 30U);
    drawEach(numbers.size(), seed, [&](uint64_t i, Generator &generator) {
      setBits(array, numbers.bytes, i, generator() >> (64 - bits));
    });
  } else if (numbers.bytes <= 2 && numbers.size() > kPoolSize) {
    // Rounding to a narrow type is slow, and it has no more values than the pool.
    Numbers pool(makeRandomArray(type, {kPoolSize}, ~seed));
    drawEach(numbers.size(), seed, [&](uint64_t i, Generator &generator) {
      setBits(array, numbers.bytes, i, pool.getBits(generator() % kPoolSize));
    });
  } else {
    drawEach(numbers.size(), seed, [&](uint64_t i, Generator &generator) {
      numbers.set(i, boost::random::normal_distribution<double>()(generator));
    });
  }
  return array;
}

Array perturb(const Array &array, double fraction, uint64_t seed) {
  Numbers before(array);
  if (!before.format)
    return array;
  Array moved(*array.type, array.dims);
  Numbers after(moved);
  drawEach(before.size(), seed, [&](uint64_t i, Generator &generator) {
    double step = std::ldexp(double(int64_t(generator())), -63) * fraction;
    if (std::isfinite(before[i]))
      after.set(i, before[i] * (1 + step));
    if (!std::isfinite(before[i]) || !std::isfinite(after[i]))
      setBits(moved, after.bytes, i, before.getBits(i));
  });
  return moved;
}

std::string summarize(const Array &array) {
  constexpr uint64_t kShown = 8;
  Numbers numbers(array);
  bool isComplex = array.type->kind == ElementType::Complex;
  std::string text = array.describe() + " {";
  for (uint64_t i = 0; i < std::min(numbers.size(), kShown); ++i) {
    text += i ? ", " : "";
    text += !isComplex ? numbers.toString(i)
            : i % 2    ? numbers.toString(i) + ")"
                       : "(" + numbers.toString(i);
  }
  if (numbers.size() <= kShown)
    return text + "}";

  uint64_t least = 0, greatest = 0, nans = 0;
  double sum = 0, low = INFINITY, high = -INFINITY;
  for (uint64_t i = 0; i < numbers.size(); ++i) {
    double value = numbers[i];
    nans += std::isnan(value);
    sum += std::isnan(value) ? 0 : value;
    if (value <= low)
      low = value, least = i;
    if (value >= high)
      high = value, greatest = i;
  }
  text += concat(", ...} min ", numbers.toString(least), ", max ", numbers.toString(greatest),
                 ", mean ", sum / double(numbers.size() - nans));
  return nans ? concat(text, ", ", nans, " NaN") : text;
}

} // namespace hlogpu::runner
