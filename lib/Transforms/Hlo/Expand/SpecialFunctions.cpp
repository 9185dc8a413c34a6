// The special functions that neither the math dialect nor the device libraries all have.
//
// The gamma family cancels badly near its zeros, so it is always computed in f64. Logarithms and
// divisions take most of its time, so its terms share them.

#include "Library.h"

#include <cmath>
#include <numbers>

using namespace mlir;
using namespace hlogpu::hlo;

namespace hlogpu::array {

constexpr double kPi = std::numbers::pi;
constexpr double kInfinity = std::numeric_limits<double>::infinity();
constexpr double kNaN = std::numeric_limits<double>::quiet_NaN();

/// B2, B4, ..., B20.
constexpr std::array kBernoulli = {1.0 / 6,       -1.0 / 30,      1.0 / 42, -1.0 / 30,
                                   5.0 / 66,      -691.0 / 2730,  7.0 / 6,  -3617.0 / 510,
                                   43867.0 / 798, -174611.0 / 330};

/// From this far out the asymptotic series reach f64's precision; recurrences lead there.
constexpr int kShift = 10;

static Array toDouble(Array x) { return x.convert(x.getBuilder().getF64Type()); }
static Array log(Array x) { return apply<LogOp>(x); }
static Array isWhole(Array x) { return eq(x, apply<FloorOp>(x)); }
static Array isEven(Array x) { return isWhole(x * 0.5); }

/// The distance of `x` from the nearest whole number, with its sign. It is exact.
static Array getFraction(Array x) { return x - apply<RoundNearestEvenOp>(x); }

/// `sin(pi x)` for `x` from -1/2 to 1/2, by Taylor's series.
static Array sinPi(Array x) {
  constexpr int kHighestPower = 21;
  Array square = x * x, sum = x.like(0);
  for (int n = kHighestPower; n > 0; n -= 2)
    sum = sum * square + (n % 4 == 1 ? 1 : -1) * std::pow(kPi, n) / std::tgamma(n + 1);
  return sum * x;
}

/// The sum over k = 1, 2, ... of `B(2k) / divisor(2k) * t^(k - 1)`.
static Array sumBernoulli(Array t, function_ref<double(double)> divisor) {
  Array sum = t.like(0);
  for (size_t k = kBernoulli.size(); k > 0; --k)
    sum = sum * t + kBernoulli[k - 1] / divisor(2.0 * static_cast<double>(k));
  return sum;
}

Array logGamma(Array operand) {
  Array x = toDouble(operand), a = abs(x);
  // Gamma(a) = Gamma(a + n) / (a (a + 1) ... (a + n - 1)), and Stirling's series for the rest.
  Array isSmall = a < kShift, rest = a + 1;
  for (int k = 2; k < kShift; ++k)
    rest = rest * (a + k);
  Array z = select(isSmall, a + kShift, a), inverse = 1 / z;
  Array series = inverse * sumBernoulli(inverse * inverse, [](double n) { return n * (n - 1); });
  Array stirling = (z - 0.5) * (log(z) - 1) + (std::log(2 * kPi) - 1) / 2 + series;
  // Gamma(x) Gamma(-x) = -pi / (x sin(pi x)). Without the scale, a tiny sine would lose its bits.
  constexpr double kScale = 0x1p19;
  Array sine = abs(sinPi(getFraction(x))) * (1 / kPi);
  Array reflected = select(isSmall, sine * kScale / rest, sine * a);
  Array divisor = log(select(x < 0, reflected, select(isSmall, a * rest, 1)));
  Array result =
      select(x < 0, select(isSmall, std::log(kScale), x.like(0)) - stirling, stirling) - divisor;
  return select((x <= 0) & isWhole(x), kInfinity, select(eq(x, 1) | eq(x, 2), 0, result));
}

Array digamma(Array operand) {
  Array x = toDouble(operand), a = select(x < 0, 1 - x, x);
  // The sum of 1 / (a + k) is the derivative of the product of the a + k, over that product.
  Array isSmall = a < kShift, product = a, slope = a.like(1);
  for (int k = 1; k < kShift; ++k) {
    slope = slope * (a + k) + product;
    product = product * (a + k);
  }
  Array z = select(isSmall, a + kShift, a), inverse = 1 / z, square = inverse * inverse;
  Array positive = log(z) - inverse * 0.5 -
                   square * sumBernoulli(square, [](double n) { return n; }) -
                   select(isSmall, slope / product, 0);
  // psi(x) = psi(1 - x) - pi / tan(pi x)
  Array fraction = getFraction(x);
  Array negative = positive - kPi * sinPi(0.5 - abs(fraction)) / sinPi(fraction);
  return select((x <= 0) & isWhole(x), kNaN, select(x < 0, negative, positive));
}

/// The first terms of the sum of (q + k)^-s, and the rest by Euler and Maclaurin's formula.
Array zeta(Array exponent, Array offset) {
  Array s = toDouble(exponent), q = toDouble(offset);
  Array sum = q.like(0);
  for (int k = kShift - 1; k >= 0; --k)
    sum = sum + apply<PowOp>(q + k, -s);
  Array z = q + kShift, power = apply<PowOp>(z, -s);
  Array tail = z / (s - 1) + 0.5;
  // s (s + 1) ... (s + n - 2) / (n! z^(n - 1)), for n = 2, 4, ...
  Array factor = s / (z * 2), square = 1 / (z * z);
  for (auto [index, bernoulli] : llvm::enumerate(kBernoulli)) {
    double n = 2.0 * static_cast<double>(index + 1);
    tail = tail + factor * bernoulli;
    factor = factor * (s + (n - 1)) * (s + n) * square * (1 / ((n + 1) * (n + 2)));
  }
  sum = sum + select(eq(power, 0), 0, power * tail);

  sum = select((q <= 0) & isWhole(q), select(isEven(s), s.like(kInfinity), kNaN), sum);
  sum = select((s < 1) | ((q <= 0) & ~isWhole(s)), kNaN, sum);
  return select(eq(s, 1), kInfinity, sum);
}

Array polygamma(Array order, Array x) {
  Array n = toDouble(order);
  Array magnitude = apply<ExpOp>(logGamma(n + 1)) * zeta(n + 1, x);
  Array result = select(eq(n, 0), digamma(x), select(isEven(n), -magnitude, magnitude));
  return select((n < 0) | ~isWhole(n), kNaN, result);
}

namespace {

using Real = long double;

/// Where `applies` holds and no later piece's does, the value is `function(variable)`, with the
/// variable between `low` and `high`.
struct Piece {
  Array applies;
  Array variable;
  double low;
  double high;
  Real (*function)(Real);
};

} // namespace

/// The polynomial in t, from -1 to 1 across the piece, that meets the function at Chebyshev's
/// nodes. Deriving it here takes less room than its tables, and shows where they come from.
static std::vector<Real> interpolate(const Piece &piece, int terms) {
  auto getAngle = [&](int node) { return std::numbers::pi_v<Real> * (node + 0.5L) / terms; };
  std::vector<Real> values(terms);
  for (int node = 0; node < terms; ++node)
    values[node] =
        piece.function(std::lerp<Real>(piece.low, piece.high, (std::cos(getAngle(node)) + 1) / 2));

  // T(k + 1) = 2 t T(k) - T(k - 1), from T(-1) = t and T(0) = 1.
  std::vector<Real> sum(terms), previous(terms + 1), current(terms + 1);
  previous[1] = current[0] = 1;
  for (int k = 0; k < terms; ++k) {
    Real weight = 0;
    for (int node = 0; node < terms; ++node)
      weight += values[node] * std::cos(k * getAngle(node)) * (k == 0 ? 1 : 2) / terms;
    for (int power = 0; power < terms; ++power) {
      sum[power] += weight * current[power];
      previous[power] = (power == 0 ? 0 : 2 * current[power - 1]) - previous[power];
    }
    std::swap(previous, current);
  }
  return sum;
}

/// One pass of Horner's rule, over the coefficients of whichever piece applies.
static Array evaluate(ArrayRef<Piece> pieces, int terms) {
  auto pick = [&](function_ref<Array(size_t)> get) {
    Array value = get(0);
    for (size_t i = 1; i < pieces.size(); ++i)
      value = select(pieces[i].applies, get(i), value);
    return value;
  };
  Array t = pick([&](size_t i) {
    const Piece &piece = pieces[i];
    return (piece.variable - (piece.low + piece.high) / 2) * (2 / (piece.high - piece.low));
  });
  auto tables = llvm::map_to_vector(pieces, [&](const Piece &p) { return interpolate(p, terms); });
  Array sum;
  for (int power = terms - 1; power >= 0; --power) {
    Array next = pick([&](size_t i) { return t.like(static_cast<double>(tables[i][power])); });
    sum = power == terms - 1 ? next : sum * t + next;
  }
  return sum;
}

/// erfinv(x) / x at the x for which w = -log(1 - x^2). In w it is smooth out to the poles.
static Real getErfInverseRatio(Real w) {
  Real x = std::sqrt(-std::expm1(-w)), complement = std::exp(-w) / (1 + x);
  Real low = 0, high = 7;
  for (int step = 0; step < 80; ++step) {
    Real y = (low + high) / 2;
    ((x < 0.5 ? std::erf(y) < x : std::erfc(y) > complement) ? low : high) = y;
  }
  return low / x;
}

Array erfInverse(Array operand) {
  Array x = widen(operand);
  Array w = -log((1 - x) * (1 + x)), root = apply<SqrtOp>(w);
  auto ofRoot = [](Real r) { return getErfInverseRatio(r * r); };
  // The last piece ends at the last float below 1.
  SmallVector<Piece> pieces{{{}, w, 0, 4, getErfInverseRatio}, {w >= 4, root, 2, 4, ofRoot}};
  bool isDouble = x.getElement().isF64();
  if (isDouble)
    pieces.push_back({w >= 16, root, 4, 6.01, ofRoot});
  return x * select(eq(abs(x), 1), kInfinity, evaluate(pieces, isDouble ? 30 : 12));
}

/// exp(-x) I1(x) / x, as the mean over angles a of sin(a)^2 exp(x (cos(a) - 1)).
static Real getBesselRatio(Real x) {
  constexpr int steps = 1024;
  Real sum = 0;
  for (int step = 1; step < steps; ++step) {
    Real angle = std::numbers::pi_v<Real> * step / steps;
    sum += std::pow(std::sin(angle), 2) * std::exp(-2 * x * std::pow(std::sin(angle / 2), 2));
  }
  return sum / steps;
}

Array besselI1e(Array operand) {
  Array x = widen(operand), a = abs(x), isLarge = a > 8;
  auto ofInverse = [](Real u) { return getBesselRatio(1 / u) / (u * std::sqrt(u)); };
  Array ratio = evaluate({{{}, a, 0, 2, getBesselRatio},
                          {a > 2, a, 2, 4, getBesselRatio},
                          {a > 4, a, 4, 8, getBesselRatio},
                          {isLarge, 1 / a, 0, 0.125, ofInverse}},
                         x.getElement().isF64() ? 26 : 12);
  return copySign(select(isLarge, ratio / apply<SqrtOp>(a), ratio * a), x);
}

/// Floats of one sign are ordered like their bits.
Array nextAfter(Array from, Array to) {
  Type element = from.getElement();
  Array bits = toBits(from), sign = bits.likeBits(uint64_t{1} << (getBitWidth(element) - 1));
  Array next = select(eq(to > from, from > 0), bits + 1, bits - 1);
  next = select(eq(from, 0), (toBits(to) & sign) | 1, next);
  // In a format without -0, those bits are its NaN.
  if (!APFloat::getZero(cast<FloatType>(element).getFloatSemantics(), true).isNegative())
    next = select(eq(next, sign), 0, next);
  return select(ne(from, from), from, select(eq(from, to) | ne(to, to), to, next.bitcast(element)));
}

/// The product is exact in f64, and Knuth's two-sum gives what the sum loses. An inexact sum is
/// rounded to odd, so that it is no tie for the next rounding.
Array fmaOfNarrow(Array a, Array b, Array c) {
  Array product = toDouble(a) * toDouble(b), addend = toDouble(c), sum = product + addend;
  Array taken = sum - product, lost = (product - (sum - taken)) + (addend - taken);
  Array bits = toBits(sum), truncated = select(eq(lost > 0, sum > 0), bits, bits - 1);
  return select(abs(lost) > 0, (truncated | 1).bitcast(sum.getElement()), sum);
}

/// In the tail, where the difference cancels, by Laplace's continued fraction.
Array erfComplement(Array operand) {
  Array x = toDouble(operand), fraction = x;
  for (int k = operand.getElement().isF64() ? 60 : 24; k > 0; --k)
    fraction = x + (k / 2.0) / fraction;
  return select(x < 2, 1 - apply<ErfOp>(x), apply<ExpOp>(-x * x) / (std::sqrt(kPi) * fraction));
}

} // namespace hlogpu::array
