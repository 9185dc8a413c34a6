#ifndef HLOGPU_LIB_TRANSFORMS_HLO_SUPPORT_CASES_H
#define HLOGPU_LIB_TRANSFORMS_HLO_SUPPORT_CASES_H

#include "mlir/Analysis/Presburger/Simplex.h"

#include <map>
#include <vector>

namespace hlogpu {

/// The numbers of the symbols that are multiplied, in order. That of a constant is empty.
using Monomial = std::vector<unsigned>;
/// No coefficient is 0, so equal polynomials are equal maps.
using Polynomial = std::map<Monomial, llvm::DynamicAPInt>;

Polynomial makePolynomial(Monomial monomial, int64_t coefficient = 1);
Polynomial addPolynomials(Polynomial x, const Polynomial &y, int64_t timesY = 1);
Polynomial multiplyPolynomials(const Polynomial &x, const Polynomial &y);

/// One case of a proof by cases. A claim asks what it needs to know about its symbols, and is run
/// again for each other set of answers that do not contradict each other.
class Case {
public:
  /// False also if there are too many cases.
  static bool holdsInAll(llvm::function_ref<bool(Case &)> claim);

  /// A fact about `symbol` that does not depend on any other.
  bool getFlag(unsigned symbol);
  /// -1, 0 or 1, for real symbols. Each monomial counts as an unknown of its own, which can only
  /// add cases.
  int getSign(const Polynomial &x);

private:
  struct Choice {
    size_t taken, options;
  };

  explicit Case(std::vector<Choice> &choices) : choices(choices) {}
  size_t choose(size_t options);
  void assume(const Polynomial &x, int sign);

  /// Those of the case before, up to the one that differs now.
  std::vector<Choice> &choices;
  size_t depth = 0;
  std::map<unsigned, bool> flags;
  std::map<Monomial, unsigned> columns;
  mlir::presburger::Simplex signs{0};
};

} // namespace hlogpu

#endif // HLOGPU_LIB_TRANSFORMS_HLO_SUPPORT_CASES_H
