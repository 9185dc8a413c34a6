// Updates of a fixed box, such as `u.at[1:-1, 1:-1].set(f(u))`, as element-wise work.

#include "ScatterForms.h"

#include "HloGpu/Support/Sizes.h"
#include "HloGpu/Transforms/ArrayBuilder.h"

#include "mlir/IR/Matchers.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace hlogpu;
using namespace hlogpu::hlo;
using array::Array;

namespace {

struct Box {
  SmallVector<int64_t> origin, sizes;
  Value update;
  /// Null if the update replaces what was there.
  Operation *combiner = nullptr;
};

/// Appends the integers in a constant. Unsigned ones beyond any size come out negative.
bool appendConstants(Value value, SmallVector<int64_t> &numbers) {
  auto broadcast = value.getDefiningOp<BroadcastInDimOp>();
  DenseIntElementsAttr constant;
  if (!matchPattern(broadcast ? broadcast.getOperand() : value, m_Constant(&constant)) ||
      (broadcast && !constant.isSplat()))
    return false;
  for (const APInt &number : constant)
    numbers.append(getSize(value) / constant.size(), number.getSExtValue());
  return true;
}

std::optional<Box> matchBox(DynamicUpdateSliceOp op) {
  Box box{{}, llvm::to_vector(getSizes(op.getUpdate())), op.getUpdate()};
  for (Value start : op.getStartIndices())
    if (!appendConstants(start, box.origin))
      return std::nullopt;
  return box;
}

std::optional<Box> matchBox(ScatterOp op) {
  ScatterDimensionNumbersAttr dims = op.getScatterDimensionNumbers();
  ArrayRef<int64_t> scattered = dims.getScatterDimsToOperandDims();
  SmallVector<int64_t> starts;
  if (op.getNumResults() != 1 || !dims.getInputBatchingDims().empty() ||
      op.getScatterIndices().getType().getNumElements() != std::ssize(scattered) ||
      scattered.empty() || !appendConstants(op.getScatterIndices(), starts))
    return std::nullopt;
  size_t rank = getSizes(op.getResult(0)).size();
  Box box{SmallVector<int64_t>(rank), {}, op.getUpdates()[0]};
  for (auto [dim, start] : llvm::zip_equal(scattered, starts))
    box.origin[dim] = start;
  const int64_t *window = dims.getUpdateWindowDims().begin();
  for (int64_t dim : llvm::seq<int64_t>(rank))
    box.sizes.push_back(llvm::is_contained(dims.getInsertedWindowDims(), dim)
                            ? 1
                            : getSizes(box.update)[*window++]);
  Block &body = op.getUpdateComputation().front();
  box.combiner = getSoleCombiner(op.getUpdateComputation());
  bool isKnown = box.combiner ? box.combiner->getAttrs().empty()
                              : body.back().getOperand(0) == body.getArgument(1);
  return isKnown ? std::optional(box) : std::nullopt;
}

/// An update in place would have to wait for the other readers of the array, or have a copy of it.
bool isWorthSelecting(const Box &box, Value whole, Value result) {
  for (auto [start, size, limit] : llvm::zip_equal(box.origin, box.sizes, getSizes(whole)))
    if (start < 0 || start > limit - size)
      return false;
  return whole.getType() == result.getType() &&
         getElementTypeOrSelf(box.update) == getElementTypeOrSelf(whole) && !whole.hasOneUse() &&
         4 * llvm::product_of(box.sizes) > 3 * getSize(whole);
}

Array buildSelect(const Box &box, Array whole) {
  array::Builder &b = whole.getBuilder();
  Array update = Array(b, box.update).reshape(box.sizes), old = whole;
  SmallVector<int64_t> after;
  for (auto [dim, start, size] : llvm::enumerate(box.origin, box.sizes)) {
    after.push_back(whole.getSizes()[dim] - start - size);
    if (box.combiner)
      old = old.slice(int64_t(dim), start, start + size);
  }
  if (box.combiner)
    update = apply(box.combiner->getName().getStringRef(), old, update);
  auto widen = [&](Array inside) {
    Value zero = array::full(b, {}, inside.getElement(), 0);
    return inside.make<PadOp>(inside.getType().clone(whole.getSizes()), Value(inside), zero,
                              box.origin, after, SmallVector<int64_t>(after.size()));
  };
  Array isInside = widen(array::full(b, box.sizes, b.getI1Type(), 1));
  return select(isInside, widen(update), whole);
}

} // namespace

void hlogpu::selectBoxUpdates(Operation *root) {
  root->walk([](Operation *op) {
    std::optional<Box> box =
        TypeSwitch<Operation *, std::optional<Box>>(op)
            .Case<DynamicUpdateSliceOp, ScatterOp>([](auto update) { return matchBox(update); })
            .Default(std::nullopt);
    if (!box || op->getParentOfType<FusionOp>() ||
        !isWorthSelecting(*box, op->getOperand(0), op->getResult(0)))
      return;
    array::Builder b(op->getLoc(), op);
    IRRewriter(op).replaceOp(op, Value(buildSelect(*box, {b, op->getOperand(0)})));
  });
}
