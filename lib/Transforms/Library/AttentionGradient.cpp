// Recognises the gradient of an attention by what it computes, whichever way it is written.
//
// With the numerators E, their sum Z along the keys, and the gradient G by the weights, the weights
// are E / Z and the gradient by the scores is E G / Z - E sum(E G) / Z^2. Automatic
// differentiation, a custom rule and a hand-written formula all arrive there by other ops. So each
// candidate is multiplied out into a polynomial, and compared.

#include "Attention.h"

#include <map>

using namespace mlir;
using namespace hlogpu;
using namespace hlogpu::library;

namespace {

/// The variables of a polynomial: E, Z, G and sum(E G).
enum Variable : uint8_t { kNumerator, kTotal, kByWeight, kWeightedSum };
/// The exponent of each variable.
using Monomial = std::array<int, 4>;
using Polynomial = std::map<Monomial, double>;

constexpr Monomial kWeight{1, -1, 0, 0}, kOwnTerm{1, -1, 1, 0}, kMeanTerm{1, -2, 0, 1};

Polynomial add(Polynomial x, const Polynomial &y, double sign) {
  for (auto [monomial, coefficient] : y)
    x[monomial] += sign * coefficient;
  std::erase_if(x, [](const auto &term) { return term.second == 0; });
  return x;
}

/// `x * y`, or `x / y` for an exponent of -1 and a `y` of one term.
Polynomial multiply(const Polynomial &x, const Polynomial &y, int exponent) {
  Polynomial product;
  for (auto [left, a] : x)
    for (auto [right, b] : y) {
      Monomial monomial;
      std::ranges::transform(left, right, monomial.begin(),
                             [&](int l, int r) { return l + exponent * r; });
      product[monomial] += a * std::pow(b, exponent);
    }
  return add({}, product, 1);
}

class GradientReader {
public:
  explicit GradientReader(AttentionForm &form)
      : form(form), space(form.space), users(form, form.scores.product) {}

  std::optional<AttentionGradient> run();

private:
  bool readProduct(OpOperand &use);
  std::optional<Polynomial> expand(const Element &element);
  std::optional<Polynomial> expandSum(const Element &sum);
  /// Whether an element of a dot is the gradient by a weight.
  bool isByWeight(const Element &element);
  bool noteByResult(const Element &element);
  bool covers(const Element &element, Groups groups) const;

  AttentionForm &form;
  Space &space;
  AttentionGradient gradient;
  ScoreUsers users;
  /// Bounds the time spent on ops that are no such gradient.
  int budget = 512;
};

} // namespace

bool GradientReader::noteByResult(const Element &element) {
  if (!gradient.byResult.value)
    gradient.byResult = space.skipWidening(element);
  return isSame(space, element, gradient.byResult);
}

bool GradientReader::isByWeight(const Element &element) {
  gradient.ops.insert(element.value.getDefiningOp());
  std::optional<Element> byResult = readByResult(form, element);
  return byResult && noteByResult(*byResult);
}

std::optional<Polynomial> GradientReader::expandSum(const Element &sum) {
  std::optional<Element> term = form.reader.readTerm<hlo::AddOp>(sum, 0);
  std::optional<Polynomial> terms = term ? expand(*term) : std::nullopt;
  if (!terms)
    return std::nullopt;
  Polynomial total;
  for (auto [original, coefficient] : *terms) {
    Monomial monomial = original;
    int byWeight = std::exchange(monomial[kByWeight], 0);
    if (std::exchange(monomial[kNumerator], 0) != 1 || byWeight < 0 || byWeight > 1)
      return std::nullopt;
    ++monomial[byWeight ? kWeightedSum : kTotal];
    total[monomial] += coefficient;
  }
  return total;
}

std::optional<Polynomial> GradientReader::expand(const Element &element) {
  Element x = form.reader.follow(element);
  Operation *op = x.value.getDefiningOp();
  if (!op || --budget < 0 || !isa<FloatType>(x.getType()))
    return std::nullopt;
  if (x == form.reader.follow(form.numerator))
    return Polynomial{{{1, 0, 0, 0}, 1}};
  if (std::optional<double> number = space.getNumber(x))
    return add({}, {{{}, *number}}, 1);
  if (isa<hlo::DotGeneralOp>(op))
    return isByWeight(x) ? std::optional(Polynomial{{{0, 0, 1, 0}, 1}}) : std::nullopt;
  if (isa<hlo::ReduceOp>(op))
    return expandSum(x);
  auto read = [&](unsigned number) { return expand(x.in(op->getOperand(number))); };
  // Where a mask of the scores gives 0, the numerator is 0 as well.
  for (const auto &[predicate, keeps] :
       isa<hlo::SelectOp>(op) ? form.scores.selects : decltype(Scores::selects)())
    if (space.trace(x.in(op->getOperand(0))) == predicate &&
        space.getNumber(x.in(op->getOperand(1 + keeps))) == 0)
      if (std::optional<Polynomial> kept = read(2 - keeps);
          kept && llvm::all_of(*kept, [](const auto &term) { return term.first[kNumerator] > 0; }))
        return kept;
  if (!isa<hlo::AddOp, hlo::SubtractOp, hlo::MulOp, hlo::DivOp, hlo::NegOp>(op))
    return std::nullopt;
  std::optional<Polynomial> left = isa<hlo::NegOp>(op) ? Polynomial() : read(0),
                            right = read(op->getNumOperands() - 1);
  constexpr size_t kMostTerms = 16;
  if (!left || !right || left->size() * right->size() > kMostTerms ||
      (isa<hlo::DivOp>(op) && right->size() != 1))
    return std::nullopt;
  return isa<hlo::MulOp, hlo::DivOp>(op) ? multiply(*left, *right, isa<hlo::MulOp>(op) ? 1 : -1)
                                         : add(*left, *right, isa<hlo::AddOp>(op) ? 1 : -1);
}

bool GradientReader::covers(const Element &element, Groups groups) const {
  Axes all;
  for (const Axes &group : groups)
    all.append(group);
  llvm::sort(all);
  return space.isDense(element) && space.algebra.getVariables(element.getPosition()) == all;
}

bool GradientReader::readProduct(OpOperand &use) {
  auto known = users.elements.find(use.get());
  std::optional<Polynomial> terms =
      known == users.elements.end() ? std::nullopt : expand(known->second);
  if (!terms)
    return false;
  auto has = [&](const Monomial &monomial, double coefficient) {
    return terms->contains(monomial) && float(terms->at(monomial)) == float(coefficient);
  };
  bool isWeight = terms->size() == 1 && has(kWeight, 1);
  if (!isWeight && !(terms->size() == 2 && has(kOwnTerm, form.scores.scale) &&
                     has(kMeanTerm, -form.scores.scale)))
    return false;

  auto dot = cast<hlo::DotGeneralOp>(use.getOwner());
  auto found = getOtherFactor(space, dot, use.getOperandNumber(), known->second.indices,
                              isWeight ? form.features : form.depth);
  if (!found)
    return false;
  auto [other, result] = *found;
  size_t input = isWeight ? 2 : space.dependsOn(result, form.keys);
  if (gradient.byInputs[input] ||
      !(isWeight ? noteByResult(other) : isSame(space, other, input ? form.q : form.k)))
    return false;
  gradient.byInputs[input] = result;
  gradient.ops.insert(dot);
  return true;
}

std::optional<AttentionGradient> GradientReader::run() {
  gradient.ops = users.ops;
  if (form.scores.cap || !space.isDense(form.scores.product) || users.escape ||
      users.products.empty() ||
      !llvm::all_of(users.products, [&](OpOperand *use) { return readProduct(*use); }) ||
      !space.isDense(gradient.byResult) || space.dependsOn(gradient.byResult, form.keys))
    return std::nullopt;
  if (llvm::any_of(llvm::drop_begin(gradient.byInputs), [&](const std::optional<Element> &result) {
        return result && space.dependsOn(*result, form.sharing);
      }))
    form.heads.append(std::exchange(form.sharing, {}));
  for (auto [input, result] : llvm::enumerate(gradient.byInputs))
    if (result && !covers(*result, form.getGroups(input)))
      return std::nullopt;
  gradient.first = users.products.front()->getOwner();
  return gradient;
}

std::optional<AttentionGradient> library::readGradient(AttentionForm &form) {
  return GradientReader(form).run();
}
