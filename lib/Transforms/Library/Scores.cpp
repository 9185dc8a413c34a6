#include "Scores.h"

#include "HloGpu/Analysis/ProductPlan.h"

#include <cmath>

using namespace mlir;
using namespace hlogpu;
using namespace hlogpu::library;

/// How many ops deep an expression is read.
constexpr int kDeepest = 8;

Element SoftmaxReader::follow(Element element, bool skipsPadding) {
  for (int step = 0; step < 4 * kDeepest; ++step) {
    Operation *op = element.value.getDefiningOp();
    if (!op)
      break;
    visited.insert(op);
    if (std::optional<Element> source = space.stepBack(element))
      element = *source;
    else if (isa<hlo::ConvertOp>(op) && isa<FloatType>(element.getType()) &&
             isa<FloatType>(getElementTypeOrSelf(op->getOperand(0))))
      element.value = op->getOperand(0);
    else if (skipsPadding && isPadded(element, std::nullopt))
      element.value = op->getOperand(1);
    else
      break;
  }
  return element;
}

Length SoftmaxReader::readLength(const Element &predicate) {
  using enum hlo::ComparisonDirection;
  Element x = space.trace(predicate);
  auto compare = x.value.getDefiningOp<hlo::CompareOp>();
  hlo::ComparisonDirection direction = compare ? compare.getComparisonDirection() : EQ;
  if (direction == EQ || direction == NE)
    return {x, false};
  bool isKeyFirst = direction == LT || direction == LE;
  Element count = space.trace(x.in(compare->getOperand(isKeyFirst)));
  // A dot takes the smaller of its operands' sizes.
  for (hlo::MinOp min;
       (min = count.value.getDefiningOp<hlo::MinOp>()) && min.getLhs() == min.getRhs();)
    count.value = min.getLhs();
  if (readIndex(x.in(compare->getOperand(!isKeyFirst)), 0) != space.getIndex(keys) ||
      space.dependsOn(count, keys) || !space.isDense(count))
    return {x, false};
  return Length{count, direction == LE || direction == GE};
}

bool SoftmaxReader::isPadded(const Element &element, std::optional<double> fill) {
  auto select = element.value.getDefiningOp<hlo::SelectOp>();
  return bound && select && readLength(element.in(select.getPred())) == bound &&
         (!fill || space.getNumber(element.in(select.getOnFalse())) == fill);
}

bool SoftmaxReader::readBound(const Element &weight) {
  bound.reset();
  Element x = follow(weight);
  auto select = x.value.getDefiningOp<hlo::SelectOp>();
  if (select && space.getNumber(x.in(select.getOnFalse())) == 0)
    bound = readLength(x.in(select.getPred()));
  return bound.has_value();
}

template <typename Combiner>
std::optional<Element> SoftmaxReader::readTerm(const Element &reduced, double initial) {
  Element result = follow(reduced);
  auto reduce = result.value.getDefiningOp<hlo::ReduceOp>();
  if (!reduce || !isa_and_nonnull<Combiner>(hlo::getSoleCombiner(reduce.getBody())) ||
      space.getNumber({reduce.getInitValues()[0], {}}) != initial || space.dependsOn(result, keys))
    return std::nullopt;
  Value input = reduce.getInputs()[0];
  auto isReduced = [&](size_t dim) { return llvm::is_contained(reduce.getDimensions(), dim); };
  Sizes extents;
  for (auto [dim, size] : llvm::enumerate(getSizes(input)))
    if (isReduced(dim))
      extents.push_back(size);
  if (llvm::product_of(extents, int64_t{1}) != space.getSize(keys))
    return std::nullopt;

  Indices along = space.algebra.delinearize(space.getIndex(keys), extents), indices;
  for (size_t dim = 0, next = 0; dim < getSizes(input).size(); ++dim)
    indices.push_back(isReduced(dim) ? along[next++] : result.indices[dim - next]);
  return Element{input, indices};
}

template std::optional<Element> SoftmaxReader::readTerm<hlo::AddOp>(const Element &, double);

template <typename Combiner>
bool SoftmaxReader::isReduction(const Element &reduced, const Element &operand, double initial) {
  std::optional<Element> term = readTerm<Combiner>(reduced, initial);
  return term && (!bound || isPadded(follow(*term, /*skipsPadding=*/false), initial)) &&
         follow(*term) == follow(operand);
}

bool SoftmaxReader::isSum(const Element &total, const Element &numerator) {
  return isReduction<hlo::AddOp>(total, numerator, 0);
}

std::optional<Element> SoftmaxReader::readQuotient(const Element &weight) {
  Element quotient = follow(weight);
  auto divide = quotient.value.getDefiningOp<hlo::DivOp>();
  if (!divide || !isSum(quotient.in(divide.getRhs()), quotient.in(divide.getLhs())))
    return std::nullopt;
  return quotient.in(divide.getLhs());
}

std::optional<Element> SoftmaxReader::readNumerator(const Element &numerator) {
  Element power = follow(numerator);
  auto exp = power.value.getDefiningOp<hlo::ExpOp>();
  if (!exp)
    return std::nullopt;
  Element shifted = follow(power.in(exp.getOperand()));
  auto subtract = shifted.value.getDefiningOp<hlo::SubtractOp>();
  if (!subtract)
    return std::nullopt;
  Element score = shifted.in(subtract.getLhs());
  if (!isReduction<hlo::MaxOp>(shifted.in(subtract.getRhs()), score, -INFINITY))
    return std::nullopt;
  return score;
}

std::vector<Element> SoftmaxReader::findProducts(const Element &score) {
  constexpr size_t kMostOps = 128;
  std::vector<Element> pending{score};
  std::vector<Element> products;
  DenseSet<Operation *> seen;
  for (size_t next = 0; next < pending.size() && seen.size() < kMostOps; ++next) {
    Element x = follow(pending[next]);
    Operation *op = space.dependsOn(x, keys) ? x.value.getDefiningOp() : nullptr;
    if (!op || !seen.insert(op).second)
      continue;
    if (isa<hlo::DotGeneralOp>(op))
      products.push_back(x);
    else if (hlo::isElementwise(op))
      for (Value operand : op->getOperands())
        pending.push_back(x.in(operand));
  }
  return products;
}

/// Scores may lie as low as any finite mask, unless they are capped. Then a masked one is at most
/// `fill + cap` and a kept one at least `-cap`; doubling that distance covers their rounding.
bool Scores::areMasksExact() const {
  return std::isinf(fill) || (cap && !hasBias && fill <= 2 * (kExpUnderflow - 2 * *cap));
}

bool SoftmaxReader::readMask(Scores &scores, const Element &select, bool keeps, double scale) {
  Operation *op = select.value.getDefiningOp();
  double fill = space.getNumber(follow(select.in(op->getOperand(1 + keeps)))).value_or(0) * scale;
  if (!(fill < 0))
    return false;
  scores.fill = std::max(scores.fill, fill);
  scores.selects.emplace_back(space.trace(select.in(op->getOperand(0))), keeps);
  addMask(scores, select.in(op->getOperand(0)), keeps);
  return true;
}

std::optional<Scores> SoftmaxReader::readScores(const Element &element, Scores scores, int depth) {
  Element x = follow(element);
  Operation *op = x.value.getDefiningOp();
  if (!op || depth > kDeepest || !space.dependsOn(x, keys))
    return std::nullopt;
  auto goOn = [&](Value operand, const Scores &outer) {
    return readScores(x.in(operand), outer, depth + 1);
  };
  if (isa<hlo::DotGeneralOp>(op)) {
    scores.product = x;
    return scores;
  }
  if (auto scaling = matchScaling(space, x)) {
    scores.scale *= scaling->second;
    return scores.scale > 0 && std::isnormal(float(scores.scale)) ? goOn(scaling->first, scores)
                                                                  : std::nullopt;
  }
  if (scores.cap)
    return std::nullopt;
  if (isa<hlo::TanhOp>(op)) {
    scores.cap = std::exchange(scores.scale, 1);
    return goOn(op->getOperand(0), scores);
  }
  if (isa<hlo::SelectOp>(op)) {
    for (bool keeps : {true, false})
      if (readMask(scores, x, keeps, scores.scale))
        return goOn(op->getOperand(2 - keeps), scores);
  }
  if (!isa<hlo::AddOp>(op))
    return std::nullopt;

  for (unsigned side : {0, 1}) {
    std::optional<Scores> found = goOn(op->getOperand(side), scores);
    if (!found)
      continue;
    // A mask may also be added, as 0 or a very negative number.
    Element source = follow(x.in(op->getOperand(1 - side)));
    if (auto select = source.value.getDefiningOp<hlo::SelectOp>())
      for (bool keeps : {true, false})
        if (space.getNumber(source.in(select->getOperand(2 - keeps))) == 0 &&
            readMask(*found, source, keeps, scores.scale))
          return found;
    found->hasBias = true;
    return found;
  }
  return std::nullopt;
}

/// The elements of a constant, if it has `rank` dimensions longer than 1; and those dimensions.
static std::pair<DenseIntElementsAttr, Sizes> getTable(const Element &element, size_t rank) {
  auto constant = element.value.getDefiningOp<hlo::ConstantOp>();
  array::Ints sizes = getSizes(element.value);
  Sizes dims = llvm::filter_to_vector(llvm::seq<int64_t>(sizes.size()),
                                      [&](int64_t dim) { return sizes[dim] > 1; });
  if (!constant || dims.size() != rank)
    return {};
  return {dyn_cast<DenseIntElementsAttr>(constant.getValue()), dims};
}

/// The two bounds of a constant matrix that is `keeps` exactly on a range of its diagonals.
static std::optional<std::array<IndexExpr, 2>> readBand(const Element &element, bool keeps) {
  auto [table, dims] = getTable(element, 2);
  if (!table)
    return std::nullopt;
  int64_t columns = getSizes(element.value)[dims[1]], lowest = INT32_MAX, highest = INT32_MIN;
  auto getDiagonal = [&](int64_t position) { return position % columns - position / columns; };
  for (auto [position, bit] : llvm::enumerate(table.getValues<bool>()))
    if (bit == keeps) {
      lowest = std::min(lowest, getDiagonal(position));
      highest = std::max(highest, getDiagonal(position));
    }
  for (auto [position, bit] : llvm::enumerate(table.getValues<bool>()))
    if (bit != keeps && lowest <= getDiagonal(position) && getDiagonal(position) <= highest)
      return std::nullopt;
  IndexExpr diagonal = element.indices[dims[1]] - element.indices[dims[0]];
  return std::array{diagonal - lowest, highest - diagonal};
}

/// A constant that counts up in steps of 1, as NumPy's `arange` does.
static std::optional<IndexExpr> readRange(const Element &element) {
  auto [table, dims] = getTable(element, 1);
  if (!table || !(*table.begin()).isSignedIntN(32))
    return std::nullopt;
  APInt first = *table.begin();
  for (auto [position, number] : llvm::enumerate(table))
    if (number != first + position)
      return std::nullopt;
  return element.indices[dims[0]] + first.getSExtValue();
}

void SoftmaxReader::addMask(Scores &scores, const Element &predicate, bool keeps, int depth) {
  Element x = space.trace(predicate);
  Operation *op = depth < kDeepest ? x.value.getDefiningOp() : nullptr;
  auto add = [&](Value operand, bool value) { addMask(scores, x.in(operand), value, depth + 1); };
  if (space.getNumber(x) == double(keeps))
    return;
  // Flax passes masks around as numbers, which are not 0 where they hold.
  auto test = dyn_cast_or_null<hlo::CompareOp>(op);
  if (isa_and_nonnull<hlo::ConvertOp>(op)
          ? x.getType().isInteger(1) || getElementTypeOrSelf(op->getOperand(0)).isInteger(1)
          : test && test.getComparisonDirection() == hlo::ComparisonDirection::NE &&
                space.getNumber(x.in(test.getRhs())) == 0 &&
                space.trace(x.in(test.getLhs())).value.getDefiningOp<hlo::ConvertOp>())
    return add(op->getOperand(0), keeps);
  if (!x.getType().isInteger(1)) {
    scores.masks.emplace_back();
    return;
  }
  if (isa_and_nonnull<hlo::NotOp>(op))
    return add(op->getOperand(0), !keeps);
  bool needsBoth = keeps ? isa_and_nonnull<hlo::AndOp>(op) : isa_and_nonnull<hlo::OrOp>(op);
  if (needsBoth) {
    add(op->getOperand(0), keeps);
    return add(op->getOperand(1), keeps);
  }
  if (isa_and_nonnull<hlo::SelectOp>(op))
    for (bool taken : {true, false})
      if (space.getNumber(x.in(op->getOperand(1 + taken))) == double(!keeps)) {
        add(op->getOperand(0), taken);
        return add(op->getOperand(2 - taken), keeps);
      }

  if (std::optional<std::array<IndexExpr, 2>> bounds = readBand(x, keeps)) {
    for (const IndexExpr &side : *bounds)
      if (space.algebra.isNonNegative(side) != true)
        scores.masks.push_back({side});
    return;
  }
  Scores::Mask &mask = scores.masks.emplace_back();
  auto compare = dyn_cast_or_null<hlo::CompareOp>(op);
  if (!compare)
    return;
  using enum hlo::ComparisonDirection;
  hlo::ComparisonDirection direction = compare.getComparisonDirection();
  std::optional<IndexExpr> lhs = readIndex(x.in(compare.getLhs()), 0),
                           rhs = readIndex(x.in(compare.getRhs()), 0);
  if (!lhs || !rhs || direction == EQ || direction == NE)
    return;
  IndexExpr margin = (*lhs - *rhs) * (direction == GE || direction == GT ? 1 : -1) -
                     int64_t(direction == GT || direction == LT);
  mask.bound = keeps ? margin : margin * -1 - 1;
}

/// An integer made of iotas and constants, if it cannot wrap around.
std::optional<IndexExpr> SoftmaxReader::readIndex(const Element &element, int depth) {
  Element x = space.trace(element);
  Operation *op = x.value.getDefiningOp();
  if (!op || depth > kDeepest || !x.getType().isInteger() || hlo::getBitWidth(x.getType()) < 32)
    return std::nullopt;
  auto read = [&](unsigned i) { return readIndex(x.in(op->getOperand(i)), depth + 1); };
  std::optional<IndexExpr> index;
  if (std::optional<double> number = space.getNumber(x); number && std::abs(*number) < INT32_MAX)
    index = int64_t(*number);
  else if (isa<hlo::ConstantOp>(op))
    index = readRange(x);
  else if (auto iota = dyn_cast<hlo::IotaOp>(op))
    index = x.indices[iota.getIotaDimension()];
  else if (isa<hlo::ConvertOp>(op))
    index = read(0);
  else if (isa<hlo::AddOp, hlo::SubtractOp>(op))
    if (std::optional<IndexExpr> lhs = read(0), rhs = read(1); lhs && rhs)
      index = isa<hlo::AddOp>(op) ? *lhs + *rhs : *lhs - *rhs;
  int64_t lowest = x.getType().isUnsignedInteger() ? 0 : INT32_MIN;
  return index && space.algebra.getRange(*index).isWithin(lowest, INT32_MAX) ? index : std::nullopt;
}

bool SoftmaxReader::isClosed(Value first, ArrayRef<Operation *> last) const {
  llvm::SetVector<Operation *> reached(first.user_begin(), first.user_end());
  for (size_t next = 0; next < reached.size(); ++next) {
    Operation *op = reached[next];
    if (llvm::is_contained(last, op))
      continue;
    if (!visited.contains(op))
      return false;
    reached.insert_range(op->getUsers());
  }
  return true;
}

SmallVector<Location> SoftmaxReader::getLocations() const {
  return llvm::map_to_vector(llvm::reverse(visited), std::mem_fn(&Operation::getLoc));
}
