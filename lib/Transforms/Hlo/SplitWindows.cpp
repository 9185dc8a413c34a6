// hlo-split-windows: a large sliding window as a short one over the results of another.

#include "HloGpu/Transforms/ArrayBuilder.h"
#include "HloGpu/Transforms/Passes.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Transforms/GreedyPatternRewriteDriver.h"

namespace hlogpu {
#define GEN_PASS_DEF_HLOSPLITWINDOWS
#include "HloGpu/Transforms/Passes.h.inc"
} // namespace hlogpu

using namespace mlir;
using namespace hlogpu;
using namespace hlogpu::hlo;
using array::Array;

/// Up to this many elements a thread reads straight from the cache.
constexpr int64_t kShortWindow = 16;
/// Below this many reads of each element, a pass through memory costs more than it saves.
constexpr int64_t kMuchOverlap = 28;

static Array slide(Array x, Array init, StringRef combiner, const Window &window) {
  array::Builder &b = x.getBuilder();
  auto gather = [&](int64_t WindowDim::*field) {
    return b.getDenseI64ArrayAttr(llvm::map_to_vector(window, std::mem_fn(field)));
  };
  SmallVector<int64_t> padding, sizes;
  for (auto [dim, size] : llvm::zip_equal(window, x.getSizes())) {
    padding.append({dim.padLow, dim.padHigh});
    int64_t span = (dim.size - 1) * dim.windowDilation + 1;
    sizes.push_back((size + dim.padLow + dim.padHigh - span) / dim.stride + 1);
  }
  auto op = ReduceWindowOp::create(
      b, x.getType().clone(sizes), Value(x), Value(init), gather(&WindowDim::size),
      gather(&WindowDim::stride), nullptr, gather(&WindowDim::windowDilation),
      DenseIntElementsAttr::get(RankedTensorType::get({x.getRank(), 2}, b.getI64Type()), padding));
  buildCombiner(op.getBody(), b.getLoc(), combiner, x.getElement());
  return {b, op.getResult(0)};
}

/// The initial value enters several times, and as padding.
static bool mayRepeat(Operation *combiner, Value init) {
  return isa_and_nonnull<MaxOp, MinOp, AndOp, OrOp>(combiner) ||
         (isa_and_nonnull<AddOp>(combiner) &&
          (matchPattern(init, m_AnyZeroFloat()) || matchPattern(init, m_Zero())));
}

/// A window of 100 is 10 sums of 10, which neighbouring windows share; one of 101 adds the last
/// element to that. Nothing is subtracted, so infinities and rounding stay local.
static LogicalResult splitWindow(ReduceWindowOp op, PatternRewriter &rewriter) {
  Operation *combiner = getSoleCombiner(op.getBody());
  if (op.getNumResults() != 1 || !mayRepeat(combiner, op.getInitValues()[0]))
    return rewriter.notifyMatchFailure(op, "the combiner is not known to regroup");
  array::Builder b(op.getLoc(), rewriter);
  Array x(b, op.getInputs()[0]), init(b, op.getInitValues()[0]), result(b, op.getResult(0));
  Window window = op.getWindow();
  auto getOverlap = [](const WindowDim &dim) {
    return llvm::divideCeilSigned(dim.size, dim.stride);
  };
  if (llvm::product_of(llvm::map_range(window, getOverlap)) < kMuchOverlap ||
      result.getType().getNumElements() == 0 || x.getElement() != result.getElement() ||
      llvm::any_of(window, [](const WindowDim &dim) { return dim.baseDilation != 1; }))
    return rewriter.notifyMatchFailure(op, "the windows overlap little, or the operand is dilated");
  size_t axis =
      llvm::max_element(window, [&](auto &a, auto &c) { return getOverlap(a) < getOverlap(c); }) -
      window.begin();
  const WindowDim whole = window[axis];
  if (whole.size >= x.getSizes()[axis])
    return rewriter.notifyMatchFailure(op, "a window over a whole dimension is a scan");

  if (isa<AddOp>(combiner) && isa<FloatType>(x.getElement()) &&
      x.getElement().getIntOrFloatBitWidth() < 32) {
    x = x.convert(b.getF32Type());
    init = array::full(b, {}, b.getF32Type(), 0);
  }
  int64_t group = std::min(whole.size, kShortWindow);
  for (int64_t size : llvm::seq_inclusive(kShortWindow / 4, kShortWindow))
    if (whole.size % size == 0)
      group = size;
  int64_t rest = whole.size % group;
  StringRef name = combiner->getName().getStringRef();

  Window first(window.size()), second = window;
  first[axis] = whole;
  first[axis].size = group;
  first[axis].stride = group == whole.size ? whole.stride : 1;
  first[axis].padHigh -= rest * whole.windowDilation;
  second[axis] = {.size = whole.size / group,
                  .stride = whole.stride / first[axis].stride,
                  .windowDilation = group * whole.windowDilation};
  // A few more partial results, which nothing reads, let their rows take wide accesses.
  if (axis + 1 == window.size() && group < whole.size) {
    int64_t length = x.getSizes()[axis] + first[axis].padLow + first[axis].padHigh -
                     (group - 1) * whole.windowDilation;
    second[axis].padHigh = length - int64_t(llvm::alignTo(length, kShortWindow / 2));
    first[axis].padHigh -= second[axis].padHigh;
  }
  Array total = slide(slide(x, init, name, first), init, name, second);
  if (rest) {
    window[axis].size = rest;
    window[axis].padLow -= (whole.size - rest) * whole.windowDilation;
    OperationState state(op.getLoc(), name, {total, slide(x, init, name, window)}, total.getType());
    total = {b, b.OpBuilder::create(state)->getResult(0)};
  }
  rewriter.replaceOp(op, Value(total.convert(result.getElement())));
  return success();
}

namespace {

struct HloSplitWindows : hlogpu::impl::HloSplitWindowsBase<HloSplitWindows> {
  void runOnOperation() override {
    SmallVector<Operation *> windows;
    getOperation().walk([&](ReduceWindowOp op) { windows.push_back(op); });
    RewritePatternSet patterns(&getContext());
    patterns.add(splitWindow);
    (void)applyOpPatternsGreedily(windows, std::move(patterns),
                                  GreedyRewriteConfig()
                                      .setStrictness(GreedyRewriteStrictness::ExistingAndNewOps)
                                      .enableFolding(false));
  }
};

} // namespace
