// The positions at which a mask holds, as JAX's `nonzero`, `compress` and `unique` find them.
//
// With c the running count of the mask, they take the running sum of a histogram of c. Its element
// k is the number of positions with c <= k, which is where c first exceeds k. So each position at
// which the mask holds can store itself, and neither atomics nor the second scan are needed.

#include "ScatterForms.h"
#include "Support/Associativity.h"

#include "HloGpu/Support/Sizes.h"
#include "HloGpu/Transforms/ArrayBuilder.h"

using namespace mlir;
using namespace hlogpu;
using namespace hlogpu::hlo;
using array::Array;

static bool isAll(Value tensor, int64_t number) {
  auto constant = dyn_cast_or_null<IntegerAttr>(getUniformScalar(tensor));
  return constant && constant.getValue() == number;
}

/// The vector of which `sums` are the running sums; null if there is none.
static Value getSummed(Value sums) {
  Operation *op = sums.getDefiningOp();
  if (!isa_and_nonnull<ScanOp, ReduceWindowOp>(op) || op->getNumOperands() != 2 ||
      sums != op->getResult(0) || sums.getType() != op->getOperand(0).getType() ||
      !isPlain(sums.getType()) || getSizes(sums).size() != 1 || !isAll(op->getOperand(1), 0))
    return {};
  Block &body = op->getRegion(0).front();
  auto add = dyn_cast<AddOp>(body.front());
  if (!add ||
      !std::ranges::is_permutation(llvm::to_vector(add->getOperands()), body.getArguments()) ||
      !llvm::all_of(body.back().getOperands(), [&](Value result) { return result == add; }))
    return {};
  auto window = dyn_cast<ReduceWindowOp>(op);
  bool runsForwards = window ? window.getWindow()[0] ==
                                   WindowDim{.size = getSize(sums), .padLow = getSize(sums) - 1}
                             : !cast<ScanOp>(op).getIsReverse();
  return runsForwards ? op->getOperand(0) : Value();
}

/// Looks through the ops that keep all of a count, which is never negative, as it is.
static Value skipClipping(Value index) {
  while (true) {
    auto larger = index.getDefiningOp<MaxOp>();
    auto choice = index.getDefiningOp<SelectOp>();
    auto test = choice ? choice.getOperand(0).getDefiningOp<CompareOp>() : nullptr;
    if (auto reshape = index.getDefiningOp<ReshapeOp>())
      index = reshape.getOperand();
    else if (larger && (isAll(larger.getLhs(), 0) || isAll(larger.getRhs(), 0)))
      index = isAll(larger.getLhs(), 0) ? larger.getRhs() : larger.getLhs();
    else if (test && test.getComparisonDirection() == ComparisonDirection::LT &&
             test.getLhs() == choice.getOperand(2) && isAll(test.getRhs(), 0))
      index = test.getLhs();
    else
      return index;
  }
}

static void scatterPositionsOf(Operation *op) {
  Value histogram = op->getNumResults() ? getSummed(op->getResult(0)) : Value();
  auto scatter = histogram ? histogram.getDefiningOp<ScatterOp>() : nullptr;
  if (!scatter || op->getParentOfType<FusionOp>() || !histogram.hasOneUse() ||
      !isa_and_nonnull<AddOp>(getSoleCombiner(scatter.getUpdateComputation())) ||
      !isAll(scatter.getInputs()[0], 0) || !isAll(scatter.getUpdates()[0], 1) ||
      scatter.getScatterDimensionNumbers().getInsertedWindowDims().size() != 1)
    return;
  Value counts = skipClipping(scatter.getScatterIndices()), ones = getSummed(counts);
  auto mask = ones ? ones.getDefiningOp<ConvertOp>() : nullptr;
  auto countsAll = [&](Value x) {
    Type element = getElementTypeOrSelf(x);
    return element.isSignlessInteger() && llvm::isIntN(getBitWidth(element), getSize(counts));
  };
  if (!mask || !getElementTypeOrSelf(mask.getOperand()).isInteger(1) || !countsAll(counts) ||
      !countsAll(histogram) || getSizes(scatter.getUpdates()[0]) != getSizes(counts))
    return;

  array::Builder b(op->getLoc(), op);
  Type element = getElementTypeOrSelf(histogram);
  Value absent = array::full(b, getSizes(histogram), element, double(getSize(counts)));
  Value positions = array::iota(b, getSizes(counts), element, 0);
  Value places = select(Array(b, mask.getOperand()), Array(b, counts) - 1, -1)
                     .reshape(getSizes(scatter.getScatterIndices()));
  op->getResult(0).replaceAllUsesWith(
      Array(b, absent).overwrite(places, positions, scatter.getScatterDimensionNumbers()));
}

void hlogpu::scatterPositions(Operation *root) { root->walk(scatterPositionsOf); }
