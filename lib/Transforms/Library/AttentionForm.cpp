// Recognises an attention, and finds what else uses its scores.

#include "Attention.h"

using namespace mlir;
using namespace hlogpu;
using namespace hlogpu::library;

AttentionForm::AttentionForm(hlo::DotGeneralOp dot, size_t side)
    : dot(dot), side(side), result{dot, {}} {
  space.dropsAdvice = true;
}

/// A dimension is two axes where the values repeat along it, as shared heads do.
void AttentionForm::addAxes() {
  hlo::DotDimensionNumbersAttr dims = dot.getDotDimensionNumbers();
  size_t shared = dims.getLhsBatchingDimensions().size();
  size_t leftEnd = getSizes(dot.getLhs()).size() - dims.getLhsContractingDimensions().size();
  Axes unused;
  Indices probe;
  for (int64_t size : getSizes(dot))
    probe.push_back(space.addAxis(unused, size));
  IndexExpr position = space.trace(getFactors(space, dot, probe, unused)[side]).getPosition();

  for (auto [dim, size] : llvm::enumerate(getSizes(dot))) {
    Axes &group = dim >= shared && (dim >= leftEnd) == (side == 1) ? features : outer;
    int64_t repeats = 1;
    for (AtomId atom : llvm::make_first_range(position.getTerms()))
      if (const auto &quotient = space.algebra.getAtom(atom);
          quotient.divisor && quotient.dividend == probe[dim] && size % quotient.divisor == 0)
        repeats = quotient.divisor;
    IndexExpr major = space.addAxis(group, size / repeats);
    result.indices.push_back(major * repeats + space.addAxis(group, repeats));
  }
}

std::optional<Element> AttentionForm::stepForward(const Element &element, Operation *user) {
  if (isa<hlo::ConvertOp>(user) && isa<FloatType>(getElementTypeOrSelf(user->getResult(0))))
    return Element{user->getResult(0), element.indices};
  return space.stepForward(element, user);
}

bool AttentionForm::isDividedLater() {
  Element last = result;
  Operation *user = getSoleUser(last.value);
  for (std::optional<Element> next; user && (next = stepForward(last, user));) {
    last = *next;
    user = getSoleUser(last.value);
  }
  auto divide = dyn_cast_or_null<hlo::DivOp>(user);
  if (!divide || divide.getLhs() != last.value || !space.isDense(last) ||
      !reader.isSum(last.in(divide.getRhs()), numerator))
    return false;
  result = {divide, last.indices};
  return true;
}

std::optional<Element> AttentionForm::readWeight(const Element &element, int depth) {
  constexpr int kMostScalings = 4;
  isScaled = depth > 0;
  isBounded = reader.readBound(element);
  std::optional<Element> divided = reader.readQuotient(element);
  numerator = divided.value_or(element);
  if (divided || isDividedLater())
    return reader.readNumerator(numerator);

  Element x = reader.follow(element, /*skipsPadding=*/false);
  Operation *op = depth < kMostScalings ? x.value.getDefiningOp() : nullptr;
  SmallVector<Value, 2> scaled;
  if (isa_and_nonnull<hlo::MulOp, hlo::DivOp>(op))
    scaled = op->getOperands().take_front(isa<hlo::MulOp>(op) ? 2 : 1);
  else if (isa_and_nonnull<hlo::SelectOp>(op) && space.getNumber(x.in(op->getOperand(2))) == 0)
    scaled = {op->getOperand(1)};
  for (Value operand : scaled)
    if (std::optional<Element> score = readWeight(x.in(operand), depth + 1))
      return score;
  return std::nullopt;
}

std::optional<Element> AttentionForm::readSoftmax() {
  addAxes();
  sum = result;
  std::array factors = getFactors(space, dot, result.indices, keys);
  v = space.skipWidening(factors[side]);
  weight = factors[1 - side];
  return readWeight(weight, 0);
}

std::optional<Element> AttentionForm::readTransposedSoftmax() {
  hlo::DotDimensionNumbersAttr dims = dot.getDotDimensionNumbers();
  size_t shared = dims.getLhsBatchingDimensions().size();
  size_t leftEnd = getSizes(dot.getLhs()).size() - dims.getLhsContractingDimensions().size();
  Axes unused;
  for (auto [dim, size] : llvm::enumerate(getSizes(dot)))
    result.indices.push_back(space.addAxis(dim < shared                      ? outer
                                           : (dim >= leftEnd) == (side == 1) ? unused
                                                                             : keys,
                                           size));
  weight = getFactors(space, dot, result.indices, outer)[1 - side];
  return readWeight(weight, 0);
}

std::optional<Element> AttentionForm::findProduct() {
  std::optional<Element> score = readSoftmax();
  std::vector<Element> products = score ? reader.findProducts(*score) : std::vector<Element>();
  return products.empty() ? std::nullopt : std::optional(products.front());
}

ScoreUsers::ScoreUsers(AttentionForm &form, const Element &product) {
  constexpr size_t kMostOps = 128;
  elements[product.value] = product;
  ops.insert(product.value.getDefiningOp());
  int64_t rows = getSize(product.value) / form.space.getSize(form.keys);
  for (size_t next = 0; next < ops.size(); ++next)
    for (OpOperand &use : ops[next]->getUses()) {
      Operation *user = use.getOwner();
      bool isPlain = user->getBlock() == form.dot->getBlock() && user->getNumResults() == 1 &&
                     ops.size() <= kMostOps;
      if (isPlain && isa<hlo::DotGeneralOp>(user) && !user->isBeforeInBlock(form.dot)) {
        if (user != form.dot)
          products.push_back(&use);
      } else if (isPlain && (hlo::isElementwise(user) ||
                             isa<hlo::BroadcastInDimOp, hlo::ReshapeOp, hlo::TransposeOp>(user) ||
                             (isa<hlo::ReduceOp>(user) && getSize(user->getResult(0)) == rows))) {
        ops.insert(user);
      } else {
        escape = true;
      }
    }

  SmallVector<Operation *> inOrder(ops.getArrayRef());
  llvm::sort(inOrder, [](Operation *a, Operation *b) { return a->isBeforeInBlock(b); });
  for (Operation *op : inOrder)
    for (Value operand : op->getOperands())
      if (auto known = elements.find(operand); known != elements.end())
        if (std::optional<Element> element = hlo::isElementwise(op)
                                                 ? known->second.in(op->getResult(0))
                                                 : form.space.stepForward(known->second, op))
          elements.try_emplace(op->getResult(0), *element);
  for (Operation *op : llvm::reverse(inOrder))
    if (hlo::isElementwise(op) && elements.contains(op->getResult(0)))
      for (Value operand : op->getOperands())
        elements.try_emplace(operand, elements.at(op->getResult(0)).in(operand));
  llvm::sort(products, [](OpOperand *a, OpOperand *b) {
    return a->getOwner()->isBeforeInBlock(b->getOwner());
  });
}

bool library::isSame(Space &space, const Element &x, const Element &y) {
  return space.trace(space.skipWidening(x)) == space.trace(space.skipWidening(y));
}

std::optional<Element> library::readByResult(AttentionForm &form, const Element &element) {
  Space &space = form.space;
  auto dot = element.value.getDefiningOp<hlo::DotGeneralOp>();
  if (!dot)
    return std::nullopt;
  Sizes extents = llvm::map_to_vector(dot.getDotDimensionNumbers().getLhsContractingDimensions(),
                                      [&](int64_t dim) { return getSizes(dot.getLhs())[dim]; });
  if (llvm::product_of(extents) != space.getSize(form.features))
    return std::nullopt;
  std::array factors = getFactors(
      dot, element.indices, space.algebra.delinearize(space.getIndex(form.features), extents));
  for (size_t side : {1, 0})
    if (isSame(space, factors[side], form.v))
      return factors[1 - side];
  return std::nullopt;
}

/// The product of the weights and the values, for a form that `readTransposedSoftmax` has read.
static hlo::DotGeneralOp addForward(AttentionForm &form, const Element &byWeight) {
  Space &space = form.space;
  auto source = byWeight.value.getDefiningOp<hlo::DotGeneralOp>();
  std::array factors = getFactors(space, source, byWeight.indices, form.features);
  const Element &values = factors[space.dependsOn(factors[1], form.keys)];
  Operation *last = values.value.getDefiningOp();
  if (!space.isDense(values) || !space.isDense(form.weight) ||
      (last && last->getBlock() == form.dot->getBlock() && !last->isBeforeInBlock(form.dot)))
    return form.dot;
  SmallVector<Axes> batch, rows;
  for (AtomId axis : form.outer)
    (space.dependsOn(values, axis) ? batch : rows).push_back({axis});
  auto join = [&](ArrayRef<Axes> more, ArrayRef<Axes> end) {
    return llvm::to_vector(llvm::concat<const Axes>(batch, more, end));
  };
  array::Builder b(form.dot.getLoc(), form.dot);
  Value left = space.arrange(b, form.weight, join(rows, form.keys));
  Value right = space.arrange(b, values, join(form.keys, form.features));
  auto shared = llvm::to_vector(llvm::seq<int64_t>(batch.size()));
  return hlo::DotGeneralOp::create(
      b, RankedTensorType::get(space.getGroupSizes(join(rows, form.features)), values.getType()),
      left, right,
      b.getAttr<hlo::DotDimensionNumbersAttr>(shared, shared, std::ssize(batch) + std::ssize(rows),
                                              std::ssize(batch)),
      form.dot.getPrecisionConfigAttr(), nullptr);
}

hlo::DotGeneralOp library::findOrAddForward(hlo::DotGeneralOp dot) {
  for (size_t side : {1, 0}) {
    AttentionForm form(dot, side);
    std::optional<Element> score = form.readTransposedSoftmax();
    std::vector<Element> products =
        score ? form.reader.findProducts(*score) : std::vector<Element>();
    if (products.empty())
      continue;
    // The attention's own dot would come first, and so count as an escape.
    ScoreUsers users(form, products.front());
    for (OpOperand *use : users.escape ? ArrayRef<OpOperand *>() : users.products)
      if (auto known = users.elements.find(use->get()); known != users.elements.end())
        for (const Element &inner : form.reader.findProducts(known->second))
          if (!users.ops.contains(inner.value.getDefiningOp()))
            return addForward(form, inner);
  }
  return dot;
}

bool library::isGenerated(const Element &product, const TargetInfo &target) {
  return target.isGpu() && !product.getType().isF64() &&
         Contraction(product.value.getDefiningOp<hlo::DotGeneralOp>()).getWork().k <= kWidestChain;
}

SmallVector<Operation *> library::findAttentionDots(hlo::DotGeneralOp dot,
                                                    const TargetInfo &target) {
  for (size_t side : {1, 0}) {
    AttentionForm form(dot, side);
    std::optional<Element> product = form.findProduct();
    if (!product || !isGenerated(*product, target))
      continue;
    SmallVector<Operation *> dots{product->value.getDefiningOp(), dot};
    if (form.isClosed(*product))
      return dots;
    ScoreUsers users(form, *product);
    for (OpOperand *use : users.products)
      if (auto known = users.elements.find(use->get()); known != users.elements.end()) {
        dots.push_back(use->getOwner());
        for (const Element &inner : form.reader.findProducts(known->second))
          dots.push_back(inner.value.getDefiningOp());
      }
    if (dots.size() > 2)
      return dots;
  }
  return {};
}
