// The formulas avoid overflow and cancellation where a plain one would suffer them. The inverse
// functions and tanh follow W. Kahan, "Branch cuts for complex elementary functions".

#include "Complex.h"

#include "llvm/ADT/TypeSwitch.h"

#include <numbers>

using namespace mlir;
using namespace hlogpu::hlo;

namespace hlogpu::array {

Complex operator*(const Complex &x, const Complex &y) {
  return {x.re * y.re - x.im * y.im, x.re * y.im + x.im * y.re};
}

Complex select(Array condition, const Complex &yes, const Complex &no) {
  return {select(condition, yes.re, no.re), select(condition, yes.im, no.im)};
}

Array compare(ComparisonDirection direction, const Complex &x, const Complex &y) {
  return select(eq(x.re, y.re), apply<CompareOp>(x.im, y.im, direction),
                apply<CompareOp>(x.re, y.re, direction));
}

namespace {

Array isInfinite(Array x) { return eq(abs(x), INFINITY); }
Array isInfinite(const Complex &z) { return isInfinite(z.re) | isInfinite(z.im); }
Array isFinite(const Complex &z) { return apply<IsFiniteOp>(z.re) & apply<IsFiniteOp>(z.im); }
Array equals(const Complex &z, double real) { return eq(z.re, real) & eq(z.im, 0); }
Array square(Array x) { return x * x; }

Complex like(const Complex &z, double real) { return {z.re.like(real), z.re.like(0)}; }
Complex timesI(const Complex &z) { return {-z.im, z.re}; }
Complex overI(const Complex &z) { return {z.im, -z.re}; }
Complex operator-(const Complex &z) { return {-z.re, -z.im}; }
Complex operator+(const Complex &z, double real) { return {z.re + real, z.im}; }
Complex operator+(const Complex &x, const Complex &y) { return {x.re + y.re, x.im + y.im}; }
Complex operator*(const Complex &z, Array real) { return {z.re * real, z.im * real}; }

/// The magnitudes of the parts, and the square of the smaller one's share.
struct Sides {
  Array large, small, share;

  explicit Sides(const Complex &z)
      : large(max(abs(z.re), abs(z.im))), small(min(abs(z.re), abs(z.im))),
        share(select(eq(large, small), 1, square(small / large))) {}
};

/// Smith's method, then the cases of C99 in which it gives NaN for a result that is 0 or infinite.
Complex operator/(const Complex &x, const Complex &y) {
  Array isFlat = abs(y.re) >= abs(y.im);
  Complex top = select(isFlat, x, overI(x)), bottom = select(isFlat, y, overI(y));
  Array ratio = bottom.im / bottom.re, scale = bottom.re + bottom.im * ratio;
  Complex quotient{(top.re + top.im * ratio) / scale, (top.im - top.re * ratio) / scale};

  auto getDirection = [](const Complex &z) {
    auto unit = [](Array part) {
      return copySign(isInfinite(part).convert(part.getElement()), part);
    };
    return select(isInfinite(z), Complex{unit(z.re), unit(z.im)}, z);
  };
  Array infinity = x.re.like(INFINITY);
  Complex divisor = getDirection(y);
  Complex limit =
      getDirection(x) * Complex{divisor.re, -divisor.im} * select(isFinite(y), infinity, 0);
  Array hasLimit = (isInfinite(x) & isFinite(y)) | (isFinite(x) & isInfinite(y));
  limit = select(equals(y, 0), x * copySign(infinity, y.re), select(hasLimit, limit, quotient));
  return select(ne(quotient.re, quotient.re) & ne(quotient.im, quotient.im), limit, quotient);
}

/// `size * factor`, which is `factor` if that is zero, even where `size` has overflowed.
Array scale(Array size, Array factor) {
  return select(eq(factor, 0), copySign(size.like(1), size) * factor, size * factor);
}

/// `Op(exponent)` in the direction `angle`. Above `limit` it is made of two factors, since one
/// would overflow before the cosine brings it back.
template <typename Op>
Complex fromPolar(Array exponent, Array angle, double limit) {
  Array isLarge = exponent > limit;
  Array size = apply<Op>(select(isLarge, exponent * 0.5, exponent)),
        rest = select(isLarge, size, 1);
  return {size * apply<CosineOp>(angle) * rest, scale(rest, scale(size, apply<SineOp>(angle)))};
}

Complex exp(const Complex &z) { return fromPolar<ExpOp>(z.re, z.im, 700); }
Complex exp2(const Complex &z) { return fromPolar<Exp2Op>(z.re, z.im * std::numbers::ln2, 1000); }

Complex expm1(const Complex &z) {
  return {apply<Expm1Op>(z.re) * apply<CosineOp>(z.im) - 2 * square(apply<SineOp>(z.im * 0.5)),
          exp(z).im};
}

Complex log(const Complex &z) {
  Sides sides(z);
  Array nearOne = (sides.large > 0.5) & (sides.large < 2);
  Array excess = (sides.large - 1) * (sides.large + 1) + square(sides.small);
  Array size = select(nearOne, 0, apply<LogOp>(sides.large)) +
               0.5 * apply<Log1pOp>(select(nearOne, excess, sides.share));
  return {select(isInfinite(z), INFINITY, size), apply<Atan2Op>(z.im, z.re)};
}

Complex log1p(const Complex &z) {
  Complex plain = log(z + 1);
  Array small = 0.5 * apply<Log1pOp>(z.re * (z.re + 2) + square(z.im));
  return {select(Sides(z).large < 0.5, small, plain.re), plain.im};
}

Complex sqrt(const Complex &z) {
  // Scaled by a power of 4, so that the sum below neither overflows nor loses subnormals.
  Array root = select(Sides(z).large > 1, z.re.like(0.5), 0x1p27);
  Complex scaled = z * square(root);
  Array major = apply<SqrtOp>((abs(scaled.re) + abs(scaled)) * 0.5) / root;
  Array minor = select(eq(major, 0), 0, abs(z.im) / (2 * major));
  minor = select(isInfinite(z.im), INFINITY, minor);
  return {select(z.re < 0, minor, major), copySign(select(z.re < 0, major, minor), z.im)};
}

Complex power(const Complex &x, const Complex &y) {
  Complex general = select(equals(x, 0) & (y.re > 0), like(x, 0), exp(y * log(x)));
  return select(equals(y, 0) | equals(x, 1), like(x, 1), general);
}

Complex cbrt(const Complex &z) {
  Array angle = apply<Atan2Op>(z.im, z.re) / 3;
  return Complex{apply<CosineOp>(angle), apply<SineOp>(angle)} * apply<CbrtOp>(abs(z));
}

Complex sign(const Complex &z) {
  Array size = abs(z);
  return select(eq(size, 0), z, Complex{z.re / size, z.im / size});
}

Complex sinh(const Complex &z) {
  return {apply<SinhOp>(z.re) * apply<CosineOp>(z.im),
          scale(apply<CoshOp>(z.re), apply<SineOp>(z.im))};
}

Complex cosh(const Complex &z) {
  return {apply<CoshOp>(z.re) * apply<CosineOp>(z.im),
          scale(apply<SinhOp>(z.re), apply<SineOp>(z.im))};
}

Complex tanh(const Complex &z) {
  Array t = apply<TanOp>(z.im), s = apply<SinhOp>(z.re), beta = 1 + square(t);
  Array divisor = 1 + beta * square(s);
  Complex saturated{copySign(t.like(1), z.re), 4 * t / beta * apply<ExpOp>(-2 * abs(z.re))};
  return select(abs(z.re) > 22, saturated,
                Complex{beta * apply<CoshOp>(z.re) * s / divisor, t / divisor});
}

Complex asin(const Complex &z) {
  Complex p = sqrt(-z + 1), q = sqrt(z + 1);
  return {apply<Atan2Op>(z.re, p.re * q.re - p.im * q.im),
          apply<AsinhOp>(p.re * q.im - p.im * q.re)};
}

Complex acos(const Complex &z) {
  Complex p = sqrt(-z + 1), q = sqrt(z + 1);
  return {2 * apply<Atan2Op>(p.re, q.re), apply<AsinhOp>(q.re * p.im - q.im * p.re)};
}

Complex acosh(const Complex &z) {
  Complex p = sqrt(z + -1), q = sqrt(z + 1);
  return {apply<AsinhOp>(p.re * q.re + p.im * q.im), 2 * apply<Atan2Op>(p.im, q.re)};
}

Complex atanh(const Complex &z) {
  Array x = abs(z.re), distance = abs(Complex{1 - x, z.im});
  Array size = select(isInfinite(z), 0, 0.25 * apply<Log1pOp>(x / distance * 4 / distance));
  return {copySign(size, z.re), 0.5 * apply<Atan2Op>(2 * z.im, (1 - x) * (1 + x) - square(z.im))};
}

} // namespace

Array abs(const Complex &z) {
  Sides sides(z);
  return select(isInfinite(z), INFINITY, sides.large * apply<SqrtOp>(1 + sides.share));
}

std::optional<Complex> applyFunction(Operation *op, const Complex &x, const Complex &y) {
  return TypeSwitch<Operation *, std::optional<Complex>>(op)
      .Case([&](AcosOp) { return acos(x); })
      .Case([&](AcoshOp) { return acosh(x); })
      .Case([&](AsinOp) { return asin(x); })
      .Case([&](AsinhOp) { return overI(asin(timesI(x))); })
      .Case([&](Atan2Op) { return overI(log((y + timesI(x)) / sqrt(x * x + y * y))); })
      .Case([&](AtanOp) { return overI(atanh(timesI(x))); })
      .Case([&](AtanhOp) { return atanh(x); })
      .Case([&](CbrtOp) { return cbrt(x); })
      .Case([&](CoshOp) { return cosh(x); })
      .Case([&](CosineOp) { return cosh(timesI(x)); })
      .Case([&](DivOp) { return x / y; })
      .Case([&](Exp2Op) { return exp2(x); })
      .Case([&](ExpOp) { return exp(x); })
      .Case([&](Expm1Op) { return expm1(x); })
      .Case([&](Log1pOp) { return log1p(x); })
      .Case([&](Log2Op) { return log(x) * x.re.like(std::numbers::log2e); })
      .Case([&](LogOp) { return log(x); })
      .Case([&](LogisticOp) { return like(x, 1) / (exp(-x) + 1); })
      .Case([&](PowOp) { return power(x, y); })
      .Case([&](RsqrtOp) { return like(x, 1) / sqrt(x); })
      .Case([&](SignOp) { return sign(x); })
      .Case([&](SineOp) { return overI(sinh(timesI(x))); })
      .Case([&](SinhOp) { return sinh(x); })
      .Case([&](SqrtOp) { return sqrt(x); })
      .Case([&](TanOp) { return overI(tanh(timesI(x))); })
      .Case([&](TanhOp) { return tanh(x); })
      .Default(std::nullopt);
}

} // namespace hlogpu::array
