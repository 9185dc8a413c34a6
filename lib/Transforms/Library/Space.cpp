#include "Space.h"

#include "mlir/Dialect/Utils/IndexingUtils.h"

using namespace mlir;
using namespace hlogpu;
using namespace hlogpu::library;
using array::Array;

/// Keeps the passes linear in the program, however many contractions share a chain of moves.
constexpr int kMostSteps = 32;

IndexExpr Space::addAxis(Axes &group, int64_t size) {
  if (size == 1)
    return 0;
  return IndexExpr::ofAtom(group.emplace_back(algebra.addVariable({0, size - 1})));
}

int64_t Space::getSize(ArrayRef<AtomId> group) const {
  int64_t size = 1;
  for (AtomId axis : group)
    size *= algebra.getAtom(axis).range.max + 1;
  return size;
}

Sizes Space::getGroupSizes(Groups groups) const {
  return llvm::map_to_vector(groups, [&](const Axes &group) { return getSize(group); });
}

IndexExpr Space::getIndex(const Axes &group) const {
  IndexExpr index;
  for (AtomId axis : group)
    index = index * getSize(axis) + IndexExpr::ofAtom(axis);
  return index;
}

std::optional<Element> Space::stepBack(const Element &element) {
  Operation *op = element.value.getDefiningOp();
  if (dropsAdvice && isa_and_nonnull<hlo::SetDimensionSizeOp>(op))
    return element.in(op->getOperand(0));
  if (!isa_and_nonnull<hlo::ReshapeOp, hlo::TransposeOp, hlo::SliceOp, hlo::BroadcastInDimOp>(op))
    return std::nullopt;
  Value source = op->getOperand(0);
  if (isa<hlo::ReshapeOp>(op))
    return Element{source, algebra.delinearize(element.getPosition(), getSizes(source))};

  Indices indices(getSizes(source).size());
  for (size_t dim = 0; dim < indices.size(); ++dim) {
    if (auto transpose = dyn_cast<hlo::TransposeOp>(op))
      indices[transpose.getPermutation()[dim]] = element.indices[dim];
    else if (auto slice = dyn_cast<hlo::SliceOp>(op))
      indices[dim] = element.indices[dim] * slice.getStrides()[dim] + slice.getStartIndices()[dim];
    else if (getSizes(source)[dim] > 1)
      indices[dim] = element.indices[cast<hlo::BroadcastInDimOp>(op).getBroadcastDimensions()[dim]];
  }
  return Element{source, indices};
}

std::optional<Element> Space::stepForward(const Element &element, Operation *user) {
  if (auto reshape = dyn_cast<hlo::ReshapeOp>(user))
    return Element{reshape, algebra.delinearize(element.getPosition(), getSizes(reshape))};
  if (auto transpose = dyn_cast<hlo::TransposeOp>(user))
    return Element{transpose, applyPermutation(element.indices, transpose.getPermutation())};
  return std::nullopt;
}

Element Space::trace(Element element) {
  std::optional<Element> source;
  for (int step = 0; step < kMostSteps && (source = stepBack(element)); ++step)
    element = *source;
  return element;
}

Element Space::skipWidening(const Element &element) {
  Element source = trace(element);
  auto convert = source.value.getDefiningOp<hlo::ConvertOp>();
  if (!convert || !isDense(source))
    return element;
  Element narrow = source.in(convert.getOperand());
  Type from = narrow.getType(), to = source.getType();
  bool isExact = (isa<BFloat16Type, Float16Type>(from) && to.isF32()) ||
                 (from.isSignlessInteger(8) && to.isSignlessInteger(32));
  return isExact ? narrow : element;
}

std::optional<double> Space::getNumber(const Element &element) {
  auto constant = trace(element).value.getDefiningOp<hlo::ConstantOp>();
  auto splat = constant ? dyn_cast<SplatElementsAttr>(constant.getValue()) : nullptr;
  if (!splat)
    return std::nullopt;
  Type type = splat.getElementType();
  if (isa<FloatType>(type))
    return FloatAttr::getValueAsDouble(splat.getSplatValue<APFloat>());
  return splat.getSplatValue<APInt>().roundToDouble(!type.isUnsignedInteger() &&
                                                    !type.isInteger(1));
}

bool Space::dependsOn(const Element &element, ArrayRef<AtomId> axes) {
  return llvm::any_of(algebra.getVariables(trace(element).getPosition()),
                      [&](AtomId axis) { return llvm::is_contained(axes, axis); });
}

ViewAttr Space::getView(const Element &element, Groups groups) const {
  IndexExpr position = element.getPosition();
  for (auto [atom, stride] : position.getTerms())
    if (algebra.getAtom(atom).divisor)
      return nullptr;
  Sizes sizes = getGroupSizes(groups), strides(groups.size());
  // A dimension of size 1 gets the stride that it would have in a packed array.
  int64_t packed = 1;
  for (size_t dim : llvm::reverse(llvm::seq(groups.size()))) {
    strides[dim] = groups[dim].empty() ? packed : position.getCoefficient(groups[dim].back());
    packed = strides[dim];
    for (AtomId axis : llvm::reverse(groups[dim])) {
      if (position.getCoefficient(axis) != packed)
        return nullptr;
      packed *= getSize(axis);
    }
  }
  return ViewAttr::get(element.value.getContext(), sizes, strides, position.getConstant());
}

std::optional<Strided> Space::findStrided(const Element &element, Groups groups,
                                          function_ref<bool(ViewAttr)> accepts) {
  std::optional<Strided> earliest;
  std::optional<Element> source = element;
  for (int step = 0; step < kMostSteps && source; ++step, source = stepBack(*source))
    if (ViewAttr view = getView(*source, groups); view && accepts(view))
      earliest = {source->value, view};
  return earliest;
}

Axes Space::getOrder(const Element &element) {
  IndexExpr position = element.getPosition();
  Axes order(llvm::make_first_range(position.getTerms()));
  llvm::sort(order, [&](AtomId a, AtomId b) {
    return position.getCoefficient(a) > position.getCoefficient(b);
  });
  return order;
}

bool Space::isDense(const Element &element) const {
  Axes order = getOrder(element);
  return getView(element, {}) && getIndex(order) == element.getPosition() &&
         getSize(order) == hlogpu::getSize(element.value);
}

static Axes join(Groups groups) {
  Axes all;
  for (const Axes &group : groups)
    all.append(group);
  return all;
}

/// Where each of `axes` is in `list`.
static Sizes locate(const Axes &axes, const Axes &list) {
  return llvm::map_to_vector(
      axes, [&](AtomId axis) -> int64_t { return llvm::find(list, axis) - list.begin(); });
}

Array Space::arrange(array::Builder &b, const Element &element, Groups groups) const {
  auto getEach = [&](const Axes &axes) {
    return llvm::map_to_vector(axes, [&](AtomId axis) { return getSize(axis); });
  };
  Axes order = getOrder(element), wanted = join(groups);
  Array x = Array(b, element.value).reshape(getEach(order));
  for (int64_t dim : llvm::reverse(llvm::seq<int64_t>(order.size())))
    if (!llvm::is_contained(wanted, order[dim])) {
      x = x.at(dim, 0);
      order.erase(order.begin() + dim);
    }
  Axes present =
      llvm::filter_to_vector(wanted, [&](AtomId axis) { return llvm::is_contained(order, axis); });
  x = x.transpose(locate(present, order));
  return x.broadcast(getEach(wanted), locate(present, wanted)).reshape(getGroupSizes(groups));
}

Array Space::restore(Array arranged, const Element &element, Groups groups) const {
  Axes all = join(groups);
  return arranged.reshape(llvm::map_to_vector(all, [&](AtomId axis) { return getSize(axis); }))
      .transpose(locate(getOrder(element), all))
      .reshape(getSizes(element.value));
}

Strided library::viewWhole(Value array, array::Ints order) {
  return {array, ViewAttr::get(array.getContext(), applyPermutation(getSizes(array), order),
                               applyPermutation(computeStrides(getSizes(array)), order), 0)};
}
