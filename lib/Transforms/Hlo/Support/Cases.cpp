#include "Cases.h"

using namespace hlogpu;
using llvm::DynamicAPInt;

static void addTerm(Polynomial &sum, const Monomial &monomial, const DynamicAPInt &coefficient) {
  if ((sum[monomial] += coefficient) == 0)
    sum.erase(monomial);
}

Polynomial hlogpu::makePolynomial(Monomial monomial, int64_t coefficient) {
  return coefficient ? Polynomial{{std::move(monomial), DynamicAPInt(coefficient)}} : Polynomial();
}

Polynomial hlogpu::addPolynomials(Polynomial x, const Polynomial &y, int64_t timesY) {
  for (const auto &[monomial, coefficient] : y)
    addTerm(x, monomial, coefficient * timesY);
  return x;
}

Polynomial hlogpu::multiplyPolynomials(const Polynomial &x, const Polynomial &y) {
  Polynomial product;
  for (const auto &[left, a] : x)
    for (const auto &[right, b] : y) {
      Monomial both;
      std::ranges::merge(left, right, std::back_inserter(both));
      addTerm(product, both, a * b);
    }
  return product;
}

bool Case::holdsInAll(llvm::function_ref<bool(Case &)> claim) {
  constexpr int kMostCases = 4096;
  std::vector<Choice> choices;
  for (int tried = 0; tried < kMostCases; ++tried) {
    if (Case next(choices); !claim(next))
      return false;
    while (!choices.empty() && ++choices.back().taken == choices.back().options)
      choices.pop_back();
    if (choices.empty())
      return true;
  }
  return false;
}

size_t Case::choose(size_t options) {
  if (depth == choices.size())
    choices.push_back({0, options});
  return choices[depth++].taken;
}

bool Case::getFlag(unsigned symbol) {
  auto [flag, isNew] = flags.try_emplace(symbol);
  if (isNew)
    flag->second = choose(2) == 1;
  return flag->second;
}

/// The simplex has no strict inequalities. But with 1 as one more positive unknown, all conditions
/// are homogeneous, so a solution of x > 0 scales to one of x >= 1.
void Case::assume(const Polynomial &x, int sign) {
  llvm::SmallVector<DynamicAPInt> row(columns.size() + 1);
  for (const auto &[monomial, coefficient] : x)
    row[columns.at(monomial)] = sign < 0 ? -coefficient : coefficient;
  if (sign == 0)
    return signs.addEquality(row);
  row.back() = -1;
  signs.addInequality(row);
}

int Case::getSign(const Polynomial &x) {
  for (const Monomial &monomial : llvm::make_first_range(x)) {
    if (!columns.try_emplace(monomial, columns.size()).second)
      continue;
    signs.appendVariable();
    if (monomial.empty())
      assume(makePolynomial({}), 1);
  }
  llvm::SmallVector<int, 3> possible;
  for (int sign : {-1, 0, 1}) {
    mlir::presburger::SimplexRollbackScopeExit restore(signs);
    assume(x, sign);
    if (!signs.isEmpty())
      possible.push_back(sign);
  }
  int sign = possible[choose(possible.size())];
  if (possible.size() > 1)
    assume(x, sign);
  return sign;
}
