#include "HloGpu/Analysis/IndexAlgebra.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/Support/MathExtras.h"

#include <algorithm>
#include <numeric>

using namespace mlir;
using namespace hlogpu;
using llvm::divideFloorSigned;

/// Coefficients and constants wrap, as the arithmetic that they stand for does. Only indices
/// read from data come near that.
static int64_t multiplyAdd(int64_t a, int64_t b, int64_t c) {
  return int64_t(uint64_t(a) * uint64_t(b) + uint64_t(c));
}

IndexExpr IndexExpr::ofAtom(AtomId atom) {
  IndexExpr expr;
  expr.terms.emplace_back(atom, 1);
  return expr;
}

int64_t IndexExpr::getCoefficient(AtomId atom) const {
  const Term *term = llvm::find_if(terms, [&](const Term &term) { return term.first == atom; });
  return term == terms.end() ? 0 : term->second;
}

int64_t IndexExpr::getDivisor() const {
  int64_t divisor = constant;
  for (auto [atom, coefficient] : terms)
    divisor = std::gcd(divisor, coefficient);
  return std::abs(divisor);
}

namespace hlogpu {

IndexExpr operator+(const IndexExpr &lhs, const IndexExpr &rhs) {
  IndexExpr sum = lhs;
  sum.constant = multiplyAdd(lhs.constant, 1, rhs.constant);
  for (const IndexExpr::Term &term : rhs.terms) {
    auto *place = llvm::lower_bound(sum.terms, term, llvm::less_first());
    if (place == sum.terms.end() || place->first != term.first)
      sum.terms.insert(place, term);
    else if ((place->second = multiplyAdd(place->second, 1, term.second)) == 0)
      sum.terms.erase(place);
  }
  return sum;
}

IndexExpr operator*(IndexExpr expr, int64_t factor) {
  if (factor == 0)
    return 0;
  expr.constant = multiplyAdd(expr.constant, factor, 0);
  for (IndexExpr::Term &term : expr.terms)
    term.second = multiplyAdd(term.second, factor, 0);
  return expr;
}

} // namespace hlogpu

IndexExpr hlogpu::linearize(ArrayRef<IndexExpr> indices, ArrayRef<int64_t> shape) {
  IndexExpr position;
  for (auto [index, size] : llvm::zip_equal(indices, shape))
    position = position * size + index;
  return position;
}

AtomId IndexAlgebra::addVariable(Interval range) {
  auto atom = AtomId(atoms.size());
  atoms.push_back({range, 0, {}, {atom}});
  return atom;
}

SmallVector<AtomId, 4> IndexAlgebra::getVariables(const IndexExpr &expr) const {
  SmallVector<AtomId, 4> variables;
  for (auto [atom, coefficient] : expr.getTerms())
    variables.append(atoms[atom].variables);
  llvm::sort(variables);
  variables.erase(llvm::unique(variables), variables.end());
  return variables;
}

/// `sum + factor * range`, or everything if that overflows.
static Interval addScaled(Interval sum, Interval range, int64_t factor) {
  if (factor < 0)
    std::swap(range.min, range.max);
  __int128 min = sum.min + __int128(range.min) * factor;
  __int128 max = sum.max + __int128(range.max) * factor;
  if (min <= INT64_MIN || max >= INT64_MAX || sum.min == INT64_MIN)
    return {INT64_MIN, INT64_MAX};
  return {int64_t(min), int64_t(max)};
}

Interval IndexAlgebra::getRange(const IndexExpr &expr) const {
  Interval range{expr.getConstant(), expr.getConstant()};
  for (auto [atom, coefficient] : expr.getTerms())
    range = addScaled(range, atoms[atom].range, coefficient);

  // Term by term, `x - 8 * (x / 8)` looks as wide as x. So find a remainder inside the sum and
  // bound it as a whole, starting from the newest quotient, which no other one contains.
  for (auto [atom, coefficient] : llvm::reverse(expr.getTerms())) {
    const Atom &quotient = atoms[atom];
    if (!quotient.divisor)
      continue;
    // `(x / 8) mod 4` is `x / 8 - 4 * (x / 32)`: the dividend may be there divided as well.
    IndexExpr dividend = quotient.dividend;
    int64_t divisor = quotient.divisor;
    for (auto [other, otherCoefficient] : expr.getTerms()) {
      const Atom &finer = atoms[other];
      if (finer.divisor && finer.divisor < quotient.divisor &&
          quotient.divisor % finer.divisor == 0 && finer.dividend == quotient.dividend &&
          quotient.divisor / finer.divisor < divisor) {
        dividend = IndexExpr::ofAtom(other);
        divisor = quotient.divisor / finer.divisor;
      }
    }
    if (coefficient % divisor != 0)
      continue;
    int64_t factor = -coefficient / divisor;
    IndexExpr rest = expr - (dividend - IndexExpr::ofAtom(atom) * divisor) * factor;
    if (rest.getTerms().size() >= expr.getTerms().size())
      continue;
    Interval tighter = addScaled(getRange(rest), {0, divisor - 1}, factor);
    return {std::max(range.min, tighter.min), std::min(range.max, tighter.max)};
  }
  return range;
}

IndexExpr IndexAlgebra::getQuotient(const IndexExpr &dividend, int64_t divisor) {
  auto [place, isNew] = quotients.try_emplace({dividend, divisor}, AtomId(atoms.size()));
  if (isNew) {
    Interval range = getRange(dividend);
    atoms.push_back({{divideFloorSigned(range.min, divisor), divideFloorSigned(range.max, divisor)},
                     divisor,
                     dividend,
                     getVariables(dividend)});
  }
  return IndexExpr::ofAtom(place->second);
}

/// Writes `expr` as `divisor * whole + rest`, moving only the terms that the divisor divides.
static std::pair<IndexExpr, IndexExpr> splitMultiples(const IndexExpr &expr, int64_t divisor) {
  IndexExpr whole = divideFloorSigned(expr.getConstant(), divisor);
  for (auto [atom, coefficient] : expr.getTerms())
    if (coefficient % divisor == 0)
      whole = whole + IndexExpr::ofAtom(atom) * (coefficient / divisor);
  return {whole, expr - whole * divisor};
}

IndexExpr IndexAlgebra::floorDiv(const IndexExpr &expr, int64_t divisor) {
  auto getFixedQuotient = [&](const IndexExpr &part, int64_t by) -> std::optional<int64_t> {
    Interval range = getRange(part);
    int64_t quotient = divideFloorSigned(range.min, by);
    return quotient == divideFloorSigned(range.max, by) ? std::optional(quotient) : std::nullopt;
  };
  if (divisor == 1)
    return expr;
  if (std::optional<int64_t> fixed = getFixedQuotient(expr, divisor))
    return *fixed;
  auto [whole, rest] = splitMultiples(expr, divisor);
  if (std::optional<int64_t> fixed = getFixedQuotient(rest, divisor))
    return whole + *fixed;

  // (8 * t + 3) / 64 is t / 8: a part too small to carry into a common factor drops out.
  SmallVector<int64_t> factors;
  for (auto [atom, coefficient] : rest.getTerms())
    factors.push_back(std::gcd(coefficient, divisor));
  factors.push_back(std::gcd(rest.getVariablePart().getDivisor(), divisor));
  llvm::sort(factors, std::greater<>());
  for (int64_t factor : factors) {
    auto [coarse, fine] = splitMultiples(rest, factor);
    if (std::optional<int64_t> carry = getFixedQuotient(fine, factor); carry && factor > 1)
      return whole + floorDiv(coarse + *carry, divisor / factor);
  }

  // (x / 8) / 4 is x / 32.
  if (auto [atom, coefficient] = rest.getTerms().front();
      rest.getTerms().size() == 1 && coefficient == 1 && atoms[atom].divisor) {
    Atom inner = atoms[atom];
    return whole +
           floorDiv(inner.dividend + rest.getConstant() * inner.divisor, inner.divisor * divisor);
  }
  return whole + getQuotient(rest, divisor);
}

Indices IndexAlgebra::delinearize(const IndexExpr &position, ArrayRef<int64_t> shape) {
  Indices indices(shape.size());
  IndexExpr major = position;
  for (size_t dim = shape.size(); dim-- > 0;) {
    bool isFirst = llvm::all_of(shape.take_front(dim), [](int64_t size) { return size == 1; });
    IndexExpr next = isFirst ? 0 : floorDiv(major, shape[dim]);
    indices[dim] = shape[dim] == 1 ? 0 : major - next * shape[dim];
    major = next;
  }
  return indices;
}

Indices IndexAlgebra::reshape(ArrayRef<IndexExpr> indices, ArrayRef<int64_t> from,
                              ArrayRef<int64_t> to) {
  auto count = [](ArrayRef<int64_t> shape) { return llvm::product_of(shape, int64_t{1}); };
  for (size_t dim = 1; dim < from.size(); ++dim) {
    if (getRange(indices[dim]).isWithin(0, from[dim] - 1))
      continue;
    for (size_t cut = 1; cut < to.size(); ++cut)
      if (count(to.take_front(cut)) == count(from.take_front(dim))) {
        Indices all = reshape(indices.take_front(dim), from.take_front(dim), to.take_front(cut));
        all.append(reshape(indices.drop_front(dim), from.drop_front(dim), to.drop_front(cut)));
        return all;
      }
  }
  return delinearize(linearize(indices, from), to);
}

std::optional<bool> IndexAlgebra::isNonNegative(const IndexExpr &expr) const {
  Interval range = getRange(expr);
  if (range.min >= 0 || range.max < 0)
    return range.min >= 0;
  return std::nullopt;
}

IndexExpr IndexAlgebra::simplifySign(const IndexExpr &expr) {
  if (std::optional<bool> known = isNonNegative(expr))
    return *known ? 0 : -1;
  return splitMultiples(expr, expr.getVariablePart().getDivisor()).first;
}

IndexExpr IndexAlgebra::substitute(const IndexAlgebra &source, const IndexExpr &expr,
                                   Binding binding) {
  // Nested quotients share their parts, which would otherwise be rebuilt exponentially often.
  llvm::SmallDenseMap<AtomId, IndexExpr, 8> rebuilt;
  auto rebuild = [&](auto &self, const IndexExpr &sum) -> IndexExpr {
    IndexExpr result = sum.getConstant();
    for (auto [atom, coefficient] : sum.getTerms()) {
      if (!rebuilt.contains(atom)) {
        int64_t divisor = source.atoms[atom].divisor;
        IndexExpr dividend = source.atoms[atom].dividend;
        IndexExpr value = divisor ? floorDiv(self(self, dividend), divisor) : binding(atom);
        rebuilt[atom] = value;
      }
      result = result + rebuilt[atom] * coefficient;
    }
    return result;
  };
  return rebuild(rebuild, expr);
}

int64_t IndexAlgebra::evaluate(const IndexExpr &expr, function_ref<int64_t(AtomId)> valueOf) const {
  llvm::SmallDenseMap<AtomId, int64_t, 16> known;
  auto sum = [&](auto &self, const IndexExpr &part) -> int64_t {
    int64_t total = part.getConstant();
    for (auto [id, coefficient] : part.getTerms()) {
      if (const Atom &atom = atoms[id]; !known.contains(id)) {
        int64_t value =
            atom.divisor ? divideFloorSigned(self(self, atom.dividend), atom.divisor) : valueOf(id);
        known[id] = value;
      }
      total = multiplyAdd(known[id], coefficient, total);
    }
    return total;
  };
  return sum(sum, expr);
}

std::optional<IndexExpr> IndexAlgebra::fromAffine(AffineExpr expr, ArrayRef<IndexExpr> dims,
                                                  ArrayRef<IndexExpr> symbols) {
  if (auto dim = dyn_cast<AffineDimExpr>(expr))
    return dims[dim.getPosition()];
  if (auto symbol = dyn_cast<AffineSymbolExpr>(expr))
    return symbols[symbol.getPosition()];
  if (auto constant = dyn_cast<AffineConstantExpr>(expr))
    return constant.getValue();

  auto binary = cast<AffineBinaryOpExpr>(expr);
  std::optional<IndexExpr> lhs = fromAffine(binary.getLHS(), dims, symbols);
  std::optional<IndexExpr> rhs = fromAffine(binary.getRHS(), dims, symbols);
  if (!lhs || !rhs)
    return std::nullopt;
  if (expr.getKind() == AffineExprKind::Add)
    return *lhs + *rhs;
  if (expr.getKind() == AffineExprKind::Mul && lhs->isConstant())
    std::swap(lhs, rhs);
  if (!rhs->isConstant())
    return std::nullopt;
  int64_t constant = rhs->getConstant();
  if (expr.getKind() == AffineExprKind::Mul)
    return *lhs * constant;
  if (constant <= 0)
    return std::nullopt;
  if (expr.getKind() == AffineExprKind::Mod)
    return mod(*lhs, constant);
  return floorDiv(expr.getKind() == AffineExprKind::CeilDiv ? *lhs + (constant - 1) : *lhs,
                  constant);
}
