// Evaluates both groupings of a combiner on symbols, and compares their normal forms. Arithmetic
// gives polynomials. Each comparison splits the proof into cases, in which a boolean is a constant
// and a select is one of its operands.

#include "Associativity.h"

#include "Cases.h"

#include "mlir/IR/Matchers.h"
#include "llvm/ADT/TypeSwitch.h"

#include <set>

using namespace mlir;
using namespace hlogpu;
using namespace hlogpu::hlo;

TypedAttr hlogpu::getUniformScalar(Value tensor) {
  Type element = getElementTypeOrSelf(tensor);
  while (isa_and_nonnull<BroadcastInDimOp, ConvertOp>(tensor.getDefiningOp()) &&
         getElementTypeOrSelf(tensor) == element)
    tensor = tensor.getDefiningOp()->getOperand(0);
  SplatElementsAttr splat;
  if (!matchPattern(tensor, m_Constant(&splat)) || splat.getElementType() != element ||
      !element.isIntOrFloat())
    return nullptr;
  return cast<TypedAttr>(splat.getSplatValue<Attribute>());
}

bool hlogpu::isSatisfied(ComparisonDirection direction, std::partial_ordering order) {
  using enum ComparisonDirection;
  return direction == NE ? order != 0
         : order < 0     ? direction == LT || direction == LE
         : order > 0     ? direction == GT || direction == GE
                         : order == 0 && direction != LT && direction != GT;
}

/// The difference of the operands of JAX's `logaddexp`, if `choice` ends one.
static SubtractOp matchLogAddExp(SelectOp choice) {
  auto test = choice.getPred().getDefiningOp<CompareOp>();
  auto difference = test ? test.getLhs().getDefiningOp<SubtractOp>() : nullptr;
  if (!difference || test.getRhs() != difference ||
      test.getComparisonDirection() != ComparisonDirection::NE ||
      test.getCompareType() == ComparisonType::TOTALORDER)
    return nullptr;
  using matchers::m_Val;
  auto x = m_Val(difference.getLhs()), y = m_Val(difference.getRhs());
  auto rest = m_Op<Log1pOp>(m_Op<ExpOp>(m_Op<NegOp>(m_Op<AbsOp>(m_Val(difference)))));
  bool matches = matchPattern(choice.getOnTrue(), m_Op<AddOp>(x, y)) &&
                 matchPattern(choice.getOnFalse(), m_Op<AddOp>(m_Op<MaxOp>(x, y), rest));
  return matches ? difference : nullptr;
}

namespace {

/// The associative and commutative ops. A sum of floats distributes over the first three.
enum class Fold : uint8_t { Max, Min, LogAddExp, And, Or, Xor };

/// A polynomial, or the fold of several.
struct Term {
  std::vector<Polynomial> parts{{}};
  Fold fold = Fold::Max;
  /// It is NaN if one of these symbols is.
  std::set<unsigned> sources = {};
  /// Whether no rounding or wrapping around has entered it.
  bool isExact = true;

  bool isTrue() const { return !parts.front().empty(); }
};

Term getNumber(int64_t number) { return {{makePolynomial({}, number)}}; }

/// What a result inherits from its operands.
Term derive(const Term &x, const Term &y, std::vector<Polynomial> parts, Fold fold, bool isExact) {
  llvm::sort(parts);
  if (fold != Fold::LogAddExp && fold != Fold::Xor)
    parts.erase(llvm::unique(parts), parts.end());
  Term result{std::move(parts), fold, x.sources, isExact && x.isExact && y.isExact};
  result.sources.insert(y.sources.begin(), y.sources.end());
  return result;
}

/// Evaluates a combiner in one case.
class Prover {
public:
  Prover(const Combiner &f, Case &facts, bool mayBeNaN)
      : f(f), facts(facts), mayBeNaN(mayBeNaN), symbols(kNaN + 1 + 3 * f.results.size()) {}

  bool groupingsAgree(size_t member) {
    Tuple x = getInput(0), y = getInput(1), z = getInput(2);
    Term left = apply(apply(x, y), z)(member), right = apply(x, apply(y, z))(member);
    return areEqual(left, right) && !isStuck;
  }

private:
  /// Members are evaluated on demand, so that what a result does not need makes no cases.
  using Tuple = std::function<Term(size_t)>;
  struct Application {
    Tuple earlier, later;
    DenseMap<Value, Term> known;
  };
  static constexpr unsigned kNaN = 0;
  static constexpr size_t kMostTerms = 1024;

  Term giveUp() {
    isStuck = true;
    return {};
  }

  Tuple getInput(unsigned position) {
    return [this, position](size_t member) {
      unsigned symbol = kNaN + 1 + 3 * member + position;
      Type element = getElementTypeOrSelf(f.results[member]);
      if (element.isInteger(1))
        return getNumber(facts.getFlag(symbol));
      Term input{{makePolynomial({symbol})}};
      if (isa<ComplexType>(element) || (mayBeNaN && isa<FloatType>(element)))
        input.sources.insert(symbol);
      return input;
    };
  }

  Tuple apply(Tuple earlier, Tuple later) {
    auto call = std::make_shared<Application>();
    call->earlier = std::move(earlier);
    call->later = std::move(later);
    return [this, call](size_t member) { return evaluate(f.results[member], *call); };
  }

  /// Any other than a small whole number is a symbol: what holds for all values holds for it.
  Term getConstant(TypedAttr scalar) {
    constexpr double kLargest = 16;
    auto real = dyn_cast<FloatAttr>(scalar);
    double number = real ? real.getValueAsDouble()
                         : cast<IntegerAttr>(scalar).getValue().roundToDouble(
                               getElementKind(scalar.getType()) == kSigned);
    if (std::abs(number) <= kLargest && number == std::trunc(number))
      return getNumber(int64_t(number));
    Term constant{{makePolynomial({constants.try_emplace(scalar, symbols++).first->second})}};
    if (std::isnan(number))
      constant.sources.insert(kNaN);
    return constant;
  }

  bool isNaN(const Term &x) {
    return x.sources.contains(kNaN) ||
           llvm::any_of(x.sources, [&](unsigned symbol) { return facts.getFlag(symbol); });
  }

  int compare(const Polynomial &x, const Polynomial &y) {
    return isStuck || x == y ? 0 : facts.getSign(addPolynomials(x, y, -1));
  }

  /// The part that wins a maximum or minimum, or a symbol for any other fold.
  Polynomial resolve(const Term &x) {
    if (x.parts.size() > 1 && x.fold > Fold::Min)
      return makePolynomial({folds.try_emplace({x.fold, x.parts}, symbols++).first->second});
    const Polynomial *best = &x.parts.front();
    for (const Polynomial &part : llvm::drop_begin(x.parts))
      if (compare(part, *best) == (x.fold == Fold::Max ? 1 : -1))
        best = &part;
    return *best;
  }

  std::vector<Polynomial> getParts(const Term &x, Fold fold) {
    return x.fold == fold ? x.parts : std::vector{resolve(x)};
  }

  bool areEqual(const Term &x, const Term &y) {
    if (x.parts == y.parts && x.fold == y.fold && x.sources == y.sources)
      return true;
    if (isNaN(x) || isNaN(y))
      return isNaN(x) && isNaN(y);
    Polynomial left = resolve(x);
    return compare(left, resolve(y)) == 0;
  }

  Term join(Fold fold, const Term &x, const Term &y, Type element) {
    // Rounding keeps the order of numbers, but wrapping around does not.
    if (fold <= Fold::Min &&
        (isa<ComplexType>(element) || (element.isInteger() && !(x.isExact && y.isExact))))
      return giveUp();
    std::vector<Polynomial> parts = getParts(x, fold);
    llvm::append_range(parts, getParts(y, fold));
    return derive(x, y, std::move(parts), fold, fold != Fold::LogAddExp);
  }

  /// In `(a + b + 1e7) - 1e7`, or in a compensated sum, the rounding is the point.
  static bool cancels(const Polynomial &x, const Polynomial &y) {
    auto isConstant = [](const Polynomial &p) { return p.size() == 1 && p.contains({}); };
    return !(isConstant(x) && isConstant(y)) && llvm::any_of(x, [&](const auto &term) {
      auto other = y.find(term.first);
      return other != y.end() && other->second * term.second < 0;
    });
  }

  Term add(const Term &x, const Term &y, Type element) {
    Fold fold = x.parts.size() > 1 ? x.fold : y.fold;
    auto spread = [&](const Term &term) {
      return element.isInteger() ? std::vector{resolve(term)} : getParts(term, fold);
    };
    std::vector<Polynomial> lefts = spread(x), rights = spread(y), sums;
    for (const Polynomial &left : lefts)
      for (const Polynomial &right : rights) {
        if (sums.size() > kMostTerms || (!element.isInteger() && cancels(left, right)))
          return giveUp();
        sums.push_back(addPolynomials(left, right));
      }
    return derive(x, y, std::move(sums), fold, /*isExact=*/false);
  }

  Term multiply(const Term &x, const Term &y, bool isExact = false) {
    Polynomial left = resolve(x), right = resolve(y);
    if (left.size() * right.size() > kMostTerms)
      return giveUp();
    return derive(x, y, {multiplyPolynomials(left, right)}, Fold::Max, isExact);
  }

  Term negate(const Term &x, Type element) {
    return multiply(x, getNumber(-1), /*isExact=*/!element.isInteger());
  }

  Term test(CompareOp op, const Term &x, const Term &y) {
    using enum ComparisonDirection;
    ComparisonDirection direction = op.getComparisonDirection();
    if (!x.isExact || !y.isExact || op.getCompareType() == ComparisonType::TOTALORDER ||
        isa<ComplexType>(getElementTypeOrSelf(op.getLhs())))
      return giveUp();
    if (isNaN(x) || isNaN(y))
      return getNumber(direction == NE);
    Polynomial right = resolve(y);
    // Integers that serve as flags.
    if (x.fold == Fold::Or && right.empty() && (direction == EQ || direction == NE))
      return getNumber(llvm::all_of(x.parts, [&](const Polynomial &part) {
                         return compare(part, right) == 0;
                       }) == (direction == EQ));
    return getNumber(isSatisfied(direction, compare(resolve(x), right) <=> 0));
  }

  Term evaluateLogic(Operation *op, Application &call) {
    auto holds = [&](unsigned i) { return evaluate(op->getOperand(i), call).isTrue(); };
    return TypeSwitch<Operation *, Term>(op)
        .Case<AndOp, MulOp, MinOp>([&](auto) { return getNumber(holds(0) && holds(1)); })
        .Case<OrOp, AddOp, MaxOp>([&](auto) { return getNumber(holds(0) || holds(1)); })
        .Case([&](XorOp) { return getNumber(holds(0) ? !holds(1) : holds(1)); })
        .Case([&](NotOp) { return getNumber(!holds(0)); })
        .Default([&](Operation *) { return giveUp(); });
  }

  Term evaluate(Operation *op, Application &call) {
    Type element = getElementTypeOrSelf(op->getOperands().back());
    auto choice = dyn_cast<SelectOp>(op);
    SubtractOp logarithms = choice ? matchLogAddExp(choice) : nullptr;
    if (choice && !logarithms)
      return evaluate(op->getOperand(evaluate(choice.getPred(), call).isTrue() ? 1 : 2), call);
    if (isa<ConvertOp>(op))
      return element.isInteger(1) || element == getElementTypeOrSelf(op->getResult(0))
                 ? evaluate(op->getOperand(0), call)
                 : giveUp();
    if (element.isInteger(1) && !isa<CompareOp>(op))
      return evaluateLogic(op, call);
    // With so few digits, a sum is too far from the real one.
    if (isa<FloatType>(element) && getBitWidth(element) < 16 && !isa<CompareOp, MaxOp, MinOp>(op))
      return giveUp();

    ValueRange operands = (logarithms ? logarithms.getOperation() : op)->getOperands();
    Term x = evaluate(operands.front(), call), y = evaluate(operands.back(), call);
    return TypeSwitch<Operation *, Term>(op)
        .Case([&](AddOp) { return add(x, y, element); })
        .Case([&](SubtractOp) { return add(x, negate(y, element), element); })
        .Case([&](MulOp) { return multiply(x, y); })
        .Case([&](NegOp) { return negate(x, element); })
        .Case([&](NotOp) { return add(negate(x, element), getNumber(-1), element); })
        .Case([&](AbsOp) { return join(Fold::Max, x, negate(x, element), element); })
        .Case([&](MaxOp) { return join(Fold::Max, x, y, element); })
        .Case([&](MinOp) { return join(Fold::Min, x, y, element); })
        .Case([&](SelectOp) { return join(Fold::LogAddExp, x, y, element); })
        .Case([&](AndOp) { return join(Fold::And, x, y, element); })
        .Case([&](OrOp) { return join(Fold::Or, x, y, element); })
        .Case([&](XorOp) { return join(Fold::Xor, x, y, element); })
        .Case([&](CompareOp comparison) { return test(comparison, x, y); })
        .Default([&](Operation *) { return giveUp(); });
  }

  Term evaluate(Value value, Application &call) {
    if (auto operand = f.operands.find(value); operand != f.operands.end())
      return (operand->second.isLater ? call.later : call.earlier)(operand->second.member);
    if (auto known = call.known.find(value); known != call.known.end())
      return known->second;
    TypedAttr constant = getUniformScalar(value);
    Term term = constant ? getConstant(constant) : evaluate(value.getDefiningOp(), call);
    return call.known[value] = std::move(term);
  }

  const Combiner &f;
  Case &facts;
  bool mayBeNaN, isStuck = false;
  /// How many there are: NaN, the members of the three tuples, then constants and folds.
  unsigned symbols;
  DenseMap<Attribute, unsigned> constants;
  std::map<std::pair<Fold, std::vector<Polynomial>>, unsigned> folds;
};

} // namespace

Associativity hlogpu::proveAssociative(const Combiner &f) {
  auto holds = [&](bool mayBeNaN) {
    return llvm::all_of(llvm::seq(f.results.size()), [&](size_t member) {
      return Case::holdsInAll(
          [&](Case &facts) { return Prover(f, facts, mayBeNaN).groupingsAgree(member); });
    });
  };
  if (!holds(/*mayBeNaN=*/false))
    return Associativity::Unproved;
  return holds(/*mayBeNaN=*/true) ? Associativity::Always : Associativity::WithoutNaN;
}
