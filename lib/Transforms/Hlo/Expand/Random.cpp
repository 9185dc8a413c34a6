// The counter-based generators of Salmon et al., "Parallel random numbers: as easy as 1, 2, 3",
// with counters and outputs arranged as XLA arranges them.

#include "Library.h"

#include <cmath>
#include <numbers>

using namespace mlir;
using namespace hlogpu::hlo;

namespace hlogpu::array {

static Array toUnsigned(Array x, unsigned width) {
  return x.convert(x.getBuilder().getIntegerType(width, /*isSigned=*/false));
}

/// The low and the high half.
using Words = std::array<Array, 2>;
static Words split(Array x) { return {toUnsigned(x, 32), toUnsigned(x >> 32, 32)}; }
static Array join(Array low, Array high) {
  return toUnsigned(low, 64) | (toUnsigned(high, 64) << 32);
}

/// `start`, `start + 1`, ... in row-major order.
static Array countFrom(Array start, Ints sizes) {
  int64_t count = ShapedType::getNumElements(sizes);
  return start.broadcast(sizes) +
         iota(start.getBuilder(), count, start.getElement(), 0).reshape(sizes);
}

static Words threeFry(Words x, Words key) {
  constexpr std::array rotations = {13, 15, 26, 6, 17, 29, 16, 24};
  std::array keys{key[0], key[1], key[0] ^ key[1] ^ 0x1BD11BDA};
  x = {x[0] + keys[0], x[1] + keys[1]};
  for (int group = 1; group <= 5; ++group) {
    for (int bits : ArrayRef(rotations).slice(group % 2 == 1 ? 0 : 4, 4)) {
      x[0] = x[0] + x[1];
      x[1] = ((x[1] << bits) | (x[1] >> (32 - bits))) ^ x[0];
    }
    x = {x[0] + keys[group % 3], x[1] + keys[(group + 1) % 3] + group};
  }
  return x;
}

static RandomBits generateThreeFry(Array state, Ints sizes, unsigned width) {
  Array key = state.at(0, 0), counter = state.at(0, 1);
  // For 32 bits, the two words of a counter are neighbours along the first even dimension, or else
  // the first longest one.
  SmallVector<int64_t> shape = sizes.empty() ? SmallVector<int64_t>{1} : llvm::to_vector(sizes);
  auto *even = llvm::find_if(shape, [](int64_t size) { return size % 2 == 0; });
  int64_t dim = (even != shape.end() ? even : llvm::max_element(shape)) - shape.begin();
  int64_t length = shape[dim];
  if (width < 64) {
    shape[dim] = (length + 1) / 2;
    shape.insert(shape.begin() + dim + 1, 1);
  }
  Words words = threeFry(split(countFrom(counter, shape)), split(key.broadcast(shape)));
  Array next = stack({key, counter + counter.likeBits(ShapedType::getNumElements(shape))});
  if (width == 64)
    return {next, join(words[0], words[1]).reshape(sizes)};
  shape.erase(shape.begin() + dim + 1);
  shape[dim] *= 2;
  return {next, concatenate(words, dim + 1).reshape(shape).slice(dim, 0, length).reshape(sizes)};
}

static std::array<Array, 4> philox(std::array<Array, 4> x, Words key) {
  for (int round = 0; round < 10; ++round) {
    Words first = split(toUnsigned(x[0], 64) * 0xD2511F53);
    Words second = split(toUnsigned(x[2], 64) * 0xCD9E8D57);
    x = {second[1] ^ x[1] ^ key[0], second[0], first[1] ^ x[3] ^ key[1], first[0]};
    key = {key[0] + 0x9E3779B9, key[1] + 0xBB67AE85};
  }
  return x;
}

static RandomBits generatePhilox(Array state, Ints sizes, unsigned width) {
  // A short state has no high half of the counter, and the key stands in for it.
  bool isShort = state.getSizes()[0] == 2;
  Array key = state.at(0, 0), low = state.at(0, 1), high = isShort ? key : state.at(0, 2);
  int64_t count = ShapedType::getNumElements(sizes), perCounter = width == 64 ? 2 : 4;
  int64_t counters = llvm::divideCeilSigned(count, perCounter);
  auto carryInto = [&](Array sum) {
    return high.broadcast(sum.getSizes()) + toUnsigned(sum < low.broadcast(sum.getSizes()), 64);
  };

  Array lows = countFrom(low, counters);
  Words lower = split(lows), upper = split(carryInto(lows));
  auto x = philox({lower[0], lower[1], upper[0], upper[1]}, split(key.broadcast(counters)));
  Array bits = width == 64 ? stack({join(x[0], x[1]), join(x[2], x[3])}) : stack(x);
  Array next = low + low.likeBits(counters);
  return {isShort ? stack({key, next}) : stack({key, next, carryInto(next)}),
          bits.reshape(counters * perCounter).slice(0, 0, count).reshape(sizes)};
}

RandomBits generateBits(Array state, RngAlgorithm algorithm, Ints sizes, unsigned width) {
  RandomBits result = algorithm == RngAlgorithm::THREE_FRY ? generateThreeFry(state, sizes, width)
                                                           : generatePhilox(state, sizes, width);
  return {result.state, toUnsigned(result.bits, width)};
}

Array draw(Array state, RngDistribution distribution, Array a, Array b, Ints sizes) {
  Type element = a.getElement();
  if (element.isInteger()) {
    Array low = toUnsigned(a, 64), range = toUnsigned(b, 64) - low;
    Array bits = generatePhilox(state, sizes, 64).bits;
    return (low.broadcast(sizes) + apply<RemOp>(bits, range.broadcast(sizes))).convert(element);
  }

  Array low = widen(a).broadcast(sizes), high = widen(b).broadcast(sizes);
  unsigned width = getBitWidth(low.getElement());
  bool isNormal = distribution == RngDistribution::NORMAL;
  // No more digits than the result has, so that they do not round up to 1.
  int digits =
      static_cast<int>(cast<FloatType>(isNormal ? low.getElement() : element).getFPMantissaWidth());
  Array whole = generatePhilox(state, sizes, width).bits >> (width - digits);
  double unit = std::ldexp(1.0, -digits);
  if (isNormal) {
    // The odd multiples of the unit lie evenly between -1 and 1, and miss both.
    Array uniform = (whole | 1).convert(low.getElement()) * (2 * unit) - 1;
    return (low + high * std::numbers::sqrt2 * erfInverse(uniform)).convert(element);
  }
  Array value = (low + whole.convert(low.getElement()) * unit * (high - low)).convert(element);
  return select(value < b.broadcast(sizes), value, a.broadcast(sizes));
}

} // namespace hlogpu::array
