// Recognises GELU by what it computes, however its factors are grouped: each op after x is read as
// a polynomial in x and in t, which stands for the one `tanh`.

#include "Calls.h"

#include <cmath>
#include <numbers>

using namespace mlir;
using namespace hlogpu;
using namespace hlogpu::library;

/// The coefficient for each pair of exponents of x and t.
using Polynomial = std::map<std::pair<int, int>, double>;

static Polynomial add(Polynomial sum, const Polynomial &other) {
  for (auto [exponents, coefficient] : other)
    sum[exponents] += coefficient;
  return sum;
}

static Polynomial multiply(const Polynomial &lhs, const Polynomial &rhs) {
  Polynomial product;
  for (auto [left, a] : lhs)
    for (auto [right, b] : rhs)
      product[{left.first + right.first, left.second + right.second}] += a * b;
  return product;
}

static bool isClose(const Polynomial &found, const Polynomial &expected, double tolerance) {
  return llvm::equal(found, expected, [&](const auto &a, const auto &b) {
    return a.first == b.first && std::abs(a.second - b.second) <= tolerance * b.second;
  });
}

SmallVector<Operation *> library::matchGelu(Space &space, const Element &x) {
  constexpr size_t kMostOps = 12;
  llvm::SetVector<Operation *> reached(x.value.user_begin(), x.value.user_end());
  // The program's constants are rounded to its type.
  double tolerance = std::ldexp(1, 1 - int(cast<FloatType>(x.getType()).getFPMantissaWidth()));
  const double slope = std::sqrt(2 / std::numbers::pi);
  const Polynomial argument = {{{1, 0}, slope}, {{3, 0}, slope * 0.044715}};

  DenseMap<Value, Polynomial> known = {{x.value, {{{1, 0}, 1}}}};
  auto read = [&](Value value) -> std::optional<Polynomial> {
    if (std::optional<double> number = space.getNumber(x.in(value)))
      return Polynomial{{{0, 0}, *number}};
    return known.contains(value) ? std::optional(known[value]) : std::nullopt;
  };
  Block *block = Value(x.value).getParentBlock();
  auto isElsewhere = [&](Operation *op) { return op->getBlock() != block; };
  SmallVector<Operation *> ops;
  while (!reached.empty() && ops.size() + reached.size() <= kMostOps &&
         llvm::none_of(reached, isElsewhere)) {
    Operation *op = *llvm::min_element(reached, std::mem_fn(&Operation::isBeforeInBlock));
    reached.remove(op);
    if (!isa<hlo::AddOp, hlo::MulOp, hlo::TanhOp>(op))
      break;
    std::optional<Polynomial> lhs = read(op->getOperand(0)), rhs = read(op->getOperands().back());
    if (!lhs || !rhs || (isa<hlo::TanhOp>(op) && !isClose(*lhs, argument, tolerance)))
      break;
    Polynomial value = isa<hlo::TanhOp>(op)  ? Polynomial{{{0, 1}, 1}}
                       : isa<hlo::AddOp>(op) ? add(*lhs, *rhs)
                                             : multiply(*lhs, *rhs);
    ops.push_back(op);
    if (reached.empty() && isClose(value, {{{1, 0}, 0.5}, {{1, 1}, 0.5}}, 0))
      return ops;
    if (value.size() > kMostOps)
      break;
    known[op->getResult(0)] = value;
    reached.insert_range(op->getUsers());
  }
  return {};
}
