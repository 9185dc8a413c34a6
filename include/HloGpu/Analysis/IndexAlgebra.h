#ifndef HLOGPU_ANALYSIS_INDEXALGEBRA_H
#define HLOGPU_ANALYSIS_INDEXALGEBRA_H

#include "mlir/IR/AffineExpr.h"
#include "mlir/Support/LLVM.h"
#include "llvm/ADT/SmallVector.h"

#include <cstdint>
#include <map>
#include <optional>
#include <vector>

namespace hlogpu {

/// The integers from `min` to `max`, both included.
struct Interval {
  int64_t min = 0, max = 0;

  bool isWithin(int64_t low, int64_t high) const { return low <= min && max <= high; }
};

/// A variable or a quotient, by its number in an `IndexAlgebra`.
using AtomId = uint32_t;

/// A constant plus a weighted sum of atoms. Terms are sorted, so equal sums compare equal.
class IndexExpr {
public:
  using Term = std::pair<AtomId, int64_t>;

  IndexExpr(int64_t constant = 0) : constant(constant) {} // NOLINT(google-explicit-constructor)
  static IndexExpr ofAtom(AtomId atom);

  int64_t getConstant() const { return constant; }
  llvm::ArrayRef<Term> getTerms() const { return terms; }
  bool isConstant() const { return terms.empty(); }
  /// The sum without its constant.
  IndexExpr getVariablePart() const { return *this - constant; }
  int64_t getCoefficient(AtomId atom) const;
  /// The greatest number known to divide the value; 0 for the constant 0.
  int64_t getDivisor() const;

  friend IndexExpr operator+(const IndexExpr &lhs, const IndexExpr &rhs);
  friend IndexExpr operator*(IndexExpr expr, int64_t factor);
  friend IndexExpr operator-(const IndexExpr &lhs, const IndexExpr &rhs) { return lhs + rhs * -1; }
  friend bool operator==(const IndexExpr &, const IndexExpr &) = default;
  friend bool operator<(const IndexExpr &lhs, const IndexExpr &rhs) {
    auto [left, right] = std::ranges::mismatch(lhs.terms, rhs.terms);
    if (left == lhs.terms.end())
      return right != rhs.terms.end() || lhs.constant < rhs.constant;
    return right != rhs.terms.end() && *left < *right;
  }
  friend llvm::hash_code hash_value(const IndexExpr &expr) { // NOLINT: LLVM's name
    return llvm::hash_combine(expr.constant, llvm::hash_combine_range(expr.terms));
  }

private:
  llvm::SmallVector<Term, 3> terms;
  int64_t constant;
};

using Indices = llvm::SmallVector<IndexExpr, 4>;

/// The row-major position of `indices` in `shape`.
IndexExpr linearize(llvm::ArrayRef<IndexExpr> indices, llvm::ArrayRef<int64_t> shape);

/// Index arithmetic that knows its ranges.
///
/// The only operation beyond sums is division by a constant, rounded down; `x mod 8` is
/// `x - 8 * (x / 8)`. Splitting a position into coordinates and joining them again therefore
/// cancels by itself, which `mlir::AffineExpr` does not manage, and chains of reshapes leave
/// contiguity and alignment in plain view. Ranges do the rest: with t in [0, 255],
/// `(8 * t + 3) / 64` is `t / 8`, and `(8 * t + 3) / 2048` is 0.
class IndexAlgebra {
public:
  struct Atom {
    Interval range;
    /// 0 for a variable.
    int64_t divisor = 0;
    IndexExpr dividend;
    /// The variables in it, sorted.
    llvm::SmallVector<AtomId, 4> variables;
  };
  /// Gives the replacement of a variable.
  using Binding = llvm::function_ref<IndexExpr(AtomId)>;

  AtomId addVariable(Interval range);
  const Atom &getAtom(AtomId atom) const { return atoms[atom]; }
  /// The variables in `expr`, sorted.
  llvm::SmallVector<AtomId, 4> getVariables(const IndexExpr &expr) const;
  Interval getRange(const IndexExpr &expr) const;

  IndexExpr floorDiv(const IndexExpr &expr, int64_t divisor);
  IndexExpr mod(const IndexExpr &expr, int64_t divisor) {
    return expr - floorDiv(expr, divisor) * divisor;
  }
  /// The inverse of `linearize`. Only the first coordinate is left to exceed its size.
  Indices delinearize(const IndexExpr &position, llvm::ArrayRef<int64_t> shape);
  /// The indices of the same element in another shape. One that may lie outside its dimension, as
  /// under a pad, does not carry into the dimensions that the new shape keeps apart from it.
  Indices reshape(llvm::ArrayRef<IndexExpr> indices, llvm::ArrayRef<int64_t> from,
                  llvm::ArrayRef<int64_t> to);

  /// Whether `expr >= 0`, if the ranges decide it.
  std::optional<bool> isNonNegative(const IndexExpr &expr) const;
  /// The simplest sum that is negative exactly where `expr` is: `8 * t - 61` gives `t - 8`.
  IndexExpr simplifySign(const IndexExpr &expr);

  /// Rebuilds an expression of `source`, which may be this algebra, with its variables replaced.
  IndexExpr substitute(const IndexAlgebra &source, const IndexExpr &expr, Binding binding);
  int64_t evaluate(const IndexExpr &expr, llvm::function_ref<int64_t(AtomId)> valueOf) const;
  /// Fails on a product of two variables, or a division by one.
  std::optional<IndexExpr> fromAffine(mlir::AffineExpr expr, llvm::ArrayRef<IndexExpr> dims,
                                      llvm::ArrayRef<IndexExpr> symbols);

private:
  IndexExpr getQuotient(const IndexExpr &dividend, int64_t divisor);

  std::vector<Atom> atoms;
  std::map<std::pair<IndexExpr, int64_t>, AtomId> quotients;
};

} // namespace hlogpu

#endif // HLOGPU_ANALYSIS_INDEXALGEBRA_H
