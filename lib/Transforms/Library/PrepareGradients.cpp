// hlo-prepare-attention-gradients.
//
// With the weights W, the gradient G by them and the gradient H by the result, a gradient sums W G
// along each row of keys. Since G = H V^T, that is also the sum of H (W V) along the features, and
// W V is the attention's own result. The products that need the sum can then start at once.

#include "Attention.h"

#include "HloGpu/Semantics/Lowering.h"
#include "HloGpu/Transforms/Library/Passes.h"

namespace hlogpu {
#define GEN_PASS_DEF_HLOPREPAREATTENTIONGRADIENTS
#include "HloGpu/Transforms/Library/Passes.h.inc"
} // namespace hlogpu

using namespace mlir;
using namespace hlogpu;
using namespace hlogpu::library;
using array::Array;

namespace {

/// A number times some powers, or 0 where one of the `masks` is false.
struct Monomial {
  struct Power {
    Element base;
    int exponent;
  };

  /// Multiplies by a power of `element`, which is taken apart as far as it goes.
  void multiply(AttentionForm &form, const Element &element, int exponent = 1);
  void multiply(const Power &power);
  /// Fails unless each factor of `divisor` is one of these.
  bool divide(const Monomial &divisor);

  double number = 1;
  std::vector<Power> powers;
  std::vector<Element> masks;
  int budget = 64;
};

} // namespace

void Monomial::multiply(const Power &power) {
  auto known = std::ranges::find(powers, power.base, &Power::base);
  if (known == powers.end())
    powers.push_back(power);
  else
    known->exponent += power.exponent;
}

void Monomial::multiply(AttentionForm &form, const Element &element, int exponent) {
  Element x = form.reader.follow(element, /*skipsPadding=*/false);
  Operation *op = --budget > 0 ? x.value.getDefiningOp() : nullptr;
  auto add = [&](unsigned operand, int sign) {
    multiply(form, x.in(op->getOperand(operand)), exponent * sign);
  };
  if (std::optional<double> constant = form.space.getNumber(x)) {
    number *= std::pow(*constant, exponent);
  } else if (isa_and_nonnull<hlo::MulOp, hlo::DivOp>(op)) {
    add(0, 1);
    add(1, isa<hlo::MulOp>(op) ? 1 : -1);
  } else if (isa_and_nonnull<hlo::NegOp>(op)) {
    number = -number;
    add(0, 1);
  } else if (isa_and_nonnull<hlo::SelectOp>(op) && exponent > 0 &&
             form.space.getNumber(x.in(op->getOperand(2))) == 0) {
    masks.push_back(form.space.trace(x.in(op->getOperand(0))));
    add(1, 1);
  } else {
    multiply({x, exponent});
  }
}

bool Monomial::divide(const Monomial &divisor) {
  for (const auto &[base, exponent] : divisor.powers) {
    auto own = std::ranges::find(powers, base, &Power::base);
    if (own == powers.end() || own->exponent * exponent < exponent * exponent)
      return false;
    own->exponent -= exponent;
  }
  llvm::erase_if(powers, [](const Power &power) { return power.exponent == 0; });
  number /= divisor.number;
  auto includes = [](ArrayRef<Element> all, ArrayRef<Element> some) {
    return llvm::all_of(some, [&](const Element &mask) { return llvm::is_contained(all, mask); });
  };
  return std::isnormal(float(number)) && includes(masks, divisor.masks) &&
         includes(divisor.masks, masks);
}

/// Replaces a sum of `term` along the keys, if that is W G times what is the same for all keys.
static void shortenSum(AttentionForm &form, hlo::ReduceOp reduce, const Element &term) {
  Space &space = form.space;
  Element total{reduce.getResult(0), {}};
  for (int64_t dim : hlo::listOtherDims(term.indices.size(), reduce.getDimensions()))
    total.indices.push_back(term.indices[dim]);
  Monomial rest, weight;
  rest.multiply(form, term);
  weight.multiply(form, form.weight);
  if (form.reader.readTerm<hlo::AddOp>(total, 0) != term || !rest.divide(weight))
    return;
  auto byWeight = llvm::partition(rest.powers, [&](const Monomial::Power &power) {
    return !space.dependsOn(power.base, form.keys);
  });
  std::optional<Element> byResult = byWeight + 1 == rest.powers.end() && byWeight->exponent == 1
                                        ? readByResult(form, byWeight->base)
                                        : std::nullopt;
  // The result is stored in the type that the program rounds it to.
  Element result = form.sum;
  for (std::optional<Element> next;
       getSoleUser(result.value) && getSoleUser(result.value)->isBeforeInBlock(reduce) &&
       (next = form.stepForward(result, getSoleUser(result.value))) &&
       hlo::getBitWidth(next->getType()) >= hlo::getBitWidth(form.v.getType());)
    result = *next;
  if (!byResult || space.dependsOn(*byResult, form.keys) || !space.isDense(*byResult) ||
      !space.isDense(result) || !space.isDense(total) ||
      getSize(total.value) != space.getSize(form.outer) || !form.dot->isBeforeInBlock(reduce) ||
      !std::all_of(rest.powers.begin(), byWeight,
                   [&](const auto &power) { return space.isDense(power.base); }))
    return;

  array::Builder b(reduce.getLoc(), reduce);
  Type wide = b.getF32Type();
  auto get = [&](const Element &element, Groups groups) {
    return space.arrange(b, element, groups).convert(wide);
  };
  // The result keeps its order, which is the one that it is stored in anyway.
  SmallVector<Axes> all, rows;
  Sizes summed;
  for (AtomId axis : Space::getOrder(result)) {
    if (llvm::is_contained(form.features, axis))
      summed.push_back(std::ssize(all));
    else
      rows.push_back({axis});
    all.push_back({axis});
  }
  Array left = get(*byResult, all), terms = left * get(result, all);
  Array sum = terms.reduce(hlo::AddOp::getOperationName(), array::full(b, {}, wide, 0), summed);
  for (const auto &[base, exponent] : llvm::drop_end(rest.powers))
    for (int count = 0; count < std::abs(exponent); ++count)
      sum = exponent > 0 ? sum * get(base, rows) : sum / get(base, rows);
  sum = rest.number == 1 ? sum : sum * rest.number;
  total.value.replaceAllUsesWith(space.restore(sum.convert(total.getType()), total, rows));

  // The gradient subtracts this sum from G. Where one key has all the weight, the two cancel only
  // if both are rounded or neither is.
  Value product = byWeight->base.value;
  if (auto widened = dyn_cast_or_null<hlo::ConvertOp>(getSoleUser(product));
      widened && getElementTypeOrSelf(widened) == wide)
    product.setType(widened.getType());
}

/// Makes the gradient multiply by the reciprocal of a row's total where it divides by that. The
/// total is at least 1. The attention itself gets copies of its ops, so that it stays a softmax.
static void shareReciprocal(AttentionForm &form, const ScoreUsers &users) {
  SmallVector<hlo::DivOp> quotients;
  llvm::SetVector<Operation *> later;
  for (Operation *op : users.ops)
    if (auto divide = dyn_cast<hlo::DivOp>(op);
        divide && users.elements.contains(divide) && !getElementTypeOrSelf(divide).isF16() &&
        form.reader.isSum(users.elements.at(divide).in(divide.getRhs()), form.numerator)) {
      quotients.push_back(divide);
      later.insert(op);
    }
  for (size_t next = 0; next < later.size(); ++next)
    for (Operation *user : later[next]->getUsers())
      if (users.ops.contains(user))
        later.insert(user);
  array::Builder b(form.dot.getLoc(), form.dot);
  auto copy = [&](auto &self, OpOperand &use) -> void {
    if (!later.contains(use.get().getDefiningOp()))
      return;
    b.setInsertionPoint(use.getOwner());
    Operation *own = b.clone(*use.get().getDefiningOp());
    use.set(own->getResult(0));
    for (OpOperand &operand : own->getOpOperands())
      self(self, operand);
  };
  copy(copy, form.dot->getOpOperand(1 - form.side));

  for (hlo::DivOp divide : quotients) {
    Element quotient = users.elements.at(divide);
    Element total = form.reader.follow(quotient.in(divide.getRhs()));
    if (!form.space.isDense(total) || !form.space.isDense(quotient))
      continue;
    b.setInsertionPoint(divide);
    b.setLoc(divide.getLoc());
    Array reciprocal = (1 / Array(b, total.value)).convert(quotient.getType());
    std::array groups{form.outer, form.keys};
    reciprocal = form.space.arrange(b, total.in(reciprocal), groups);
    divide.replaceAllUsesWith(
        Value(Array(b, divide.getLhs()) * form.space.restore(reciprocal, quotient, groups)));
  }
}

/// Rounds the gradient by the scores to the 16 bits of the other factor and of the result, if the
/// product may round it to TF32 anyway.
static void narrowFactor(OpOperand &use) {
  auto dot = cast<hlo::DotGeneralOp>(use.getOwner());
  Contraction product(dot);
  Type narrow = product.space.skipWidening(product.factors[1 - use.getOperandNumber()]).getType();
  Operation *user = getSoleUser(dot);
  while (isa_and_nonnull<hlo::ReshapeOp, hlo::TransposeOp>(user))
    user = getSoleUser(user->getResult(0));
  // In f16 a small gradient would vanish.
  if (!narrow.isBF16() || !isa_and_nonnull<hlo::ConvertOp>(user) ||
      getElementTypeOrSelf(user->getResult(0)) != narrow ||
      !mayUseTf32(product.getWork(), getElementTypeOrSelf(use.get()), dot))
    return;
  array::Builder b(dot.getLoc(), dot);
  for (OpOperand &operand : dot->getOpOperands()) {
    auto widened = operand.get().getDefiningOp<hlo::ConvertOp>();
    bool isNarrow = widened && getElementTypeOrSelf(widened.getOperand()) == narrow;
    operand.set(Array(b, isNarrow ? widened.getOperand() : operand.get()).convert(narrow));
  }
}

namespace {

struct HloPrepareAttentionGradients
    : hlogpu::impl::HloPrepareAttentionGradientsBase<HloPrepareAttentionGradients> {
  using Base::Base;

  void runOnOperation() override {
    auto prepare = [](Operation *op, const TargetInfo &info) {
      hlo::DotGeneralOp dot = findOrAddForward(cast<hlo::DotGeneralOp>(op));
      for (size_t side : {1, 0}) {
        AttentionForm form(dot, side);
        std::optional<Element> product = form.findProduct();
        if (!product || !isGenerated(*product, info))
          continue;
        ScoreUsers users(form, *product);
        for (auto reduce : llvm::map_range(users.ops, llvm::DynCastTo<hlo::ReduceOp>))
          if (reduce && users.elements.contains(reduce.getInputs()[0]))
            shortenSum(form, reduce, users.elements.at(reduce.getInputs()[0]));
        if (users.products.empty())
          continue;
        shareReciprocal(form, users);
        // The weights themselves are rounded to 16 bits.
        if (hlo::getBitWidth(form.v.getType()) == 16)
          form.reader.follow(form.numerator)
              .value.getDefiningOp()
              ->setAttr(kApproximateAttr, UnitAttr::get(op->getContext()));
        for (OpOperand *use : users.products)
          narrowFactor(*use);
      }
      return StringRef();
    };
    if (failed(rewriteEach(getOperation(), hlo::DotGeneralOp::getOperationName(), target, prepare)))
      signalPassFailure();
  }
};

} // namespace
