// hlo-split-windows: large sliding windows, from partial results that neighbours share.

#include "HloGpu/Support/Sizes.h"
#include "HloGpu/Target/TargetPass.h"
#include "HloGpu/Transforms/ArrayBuilder.h"
#include "HloGpu/Transforms/Passes.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Transforms/GreedyPatternRewriteDriver.h"

#include <bit>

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

static int64_t countWindows(const WindowDim &dim, int64_t size) {
  int64_t span = (dim.size - 1) * dim.windowDilation + 1;
  return ((size - 1) * dim.baseDilation + 1 + dim.padLow + dim.padHigh - span) / dim.stride + 1;
}

namespace {

/// Builds windows with one combiner, whose initial value may enter any number of times.
struct Slider {
  StringRef combiner;
  Array init;

  Array slide(Array x, const Window &window) const;
  Array slideAlong(Array x, size_t axis, const WindowDim &along) const {
    Window window(x.getRank());
    window[axis] = along;
    return slide(x, window);
  }
  Array slideByScans(Array x, size_t axis, const WindowDim &along) const;
  Array slideInGroups(Array x, size_t axis, Window window) const;
};

} // namespace

Array Slider::slide(Array x, const Window &window) const {
  array::Builder &b = x.getBuilder();
  auto gather = [&](int64_t WindowDim::*field) {
    return b.getDenseI64ArrayAttr(llvm::map_to_vector(window, std::mem_fn(field)));
  };
  SmallVector<int64_t> padding, sizes;
  for (auto [dim, size] : llvm::zip_equal(window, x.getSizes())) {
    padding.append({dim.padLow, dim.padHigh});
    sizes.push_back(countWindows(dim, size));
  }
  auto op = ReduceWindowOp::create(
      b, x.getType().clone(sizes), Value(x), Value(init), gather(&WindowDim::size),
      gather(&WindowDim::stride), gather(&WindowDim::baseDilation),
      gather(&WindowDim::windowDilation),
      DenseIntElementsAttr::get(RankedTensorType::get({x.getRank(), 2}, b.getI64Type()), padding));
  buildCombiner(op.getBody(), b.getLoc(), combiner, x.getElement());
  return {b, op.getResult(0)};
}

/// Cuts the axis into segments of a power of two. A window of 100 that starts at place j of a
/// segment of 64 is the rest of that segment, the 36 elements after it, and j more. The first and
/// the last are scans, and the middle is the same for the whole segment.
Array Slider::slideByScans(Array x, size_t axis, const WindowDim &along) const {
  array::Builder &b = x.getBuilder();
  auto segment = int64_t(std::bit_floor(uint64_t(along.size))), within = int64_t(axis + 1);
  int64_t length = x.getSizes()[axis], count = countWindows(along, length);
  SmallVector<int64_t> flat(x.getSizes()), folded = flat;
  flat[axis] = int64_t(llvm::alignTo(count, segment));
  folded[axis] = flat[axis] / segment;
  folded.insert(folded.begin() + within, segment);
  auto shift = [&](int64_t distance) {
    SmallVector<int64_t> none(flat.size()), low = none, high = none;
    low[axis] = along.padLow - distance;
    high[axis] = flat[axis] - length - low[axis];
    return x.make<PadOp>(x.getType().clone(flat), Value(x), Value(init), low, high, none)
        .reshape(folded);
  };
  Array place = array::iota(b, folded, b.getI32Type(), within), nothing = init.broadcast(folded);
  Array total = slideAlong(shift(0), within, {.size = segment, .padHigh = segment - 1});
  if (along.size > segment) {
    Array middle = shift(segment);
    middle = select(place < double(along.size - segment), middle, nothing);
    auto kept = llvm::to_vector(llvm::seq(std::ssize(folded)));
    llvm::erase(kept, within);
    total = apply(combiner, total, middle.reduce(combiner, init, within).broadcast(folded, kept));
  }
  Array last = shift(along.size - 1);
  last = select(place > 0, last, nothing);
  last = slideAlong(last, within, {.size = segment, .padLow = segment - 1});
  return apply(combiner, total, last).reshape(flat).slice(int64_t(axis), 0, count);
}

/// A window of 100 is 10 sums of 10; one of 101 adds the last element to that.
Array Slider::slideInGroups(Array x, size_t axis, Window window) const {
  const WindowDim whole = window[axis];
  int64_t group = std::min(whole.size, kShortWindow);
  for (int64_t size : llvm::seq_inclusive(kShortWindow / 4, kShortWindow))
    if (whole.size % size == 0)
      group = size;
  int64_t rest = whole.size % group;

  WindowDim first = whole;
  first.size = group;
  first.stride = group == whole.size ? whole.stride : 1;
  first.padHigh -= rest * whole.windowDilation;
  Window second = window;
  second[axis] = {.size = whole.size / group,
                  .stride = whole.stride / first.stride,
                  .windowDilation = group * whole.windowDilation};
  // A few more partial results, which nothing reads, let their rows take wide accesses.
  if (axis + 1 == window.size() && group < whole.size) {
    int64_t length = countWindows(first, x.getSizes()[axis]);
    second[axis].padHigh = length - int64_t(llvm::alignTo(length, kShortWindow / 2));
    first.padHigh -= second[axis].padHigh;
  }
  Array total = slide(slideAlong(x, axis, first), second);
  if (!rest)
    return total;
  window[axis].size = rest;
  window[axis].padLow -= (whole.size - rest) * whole.windowDilation;
  return apply(combiner, total, slide(x, window));
}

/// Drops the ends of a window that lie in the padding wherever it stands. Returns whether any did.
static bool clip(WindowDim &dim, int64_t size) {
  int64_t low = std::max<int64_t>(0, dim.padLow - (countWindows(dim, size) - 1) * dim.stride);
  int64_t high = std::max<int64_t>(0, dim.size - dim.padLow - size);
  if (dim.windowDilation != 1 || low + high == 0 || low + high >= dim.size)
    return false;
  dim.size -= low + high;
  dim.padLow -= low;
  dim.padHigh -= high;
  return true;
}

/// Takes in a pad that spreads the operand out, as the gradient of a strided window does, so that
/// the holes need not be read. Returns whether it did.
static bool absorbPad(Array &x, Value init, Window &window) {
  auto pad = Value(x).getDefiningOp<PadOp>();
  if (!pad || pad.getPaddingValue() != init || getSize(pad.getOperand()) == 0 ||
      llvm::all_of(pad.getInteriorPadding(), [](int64_t holes) { return holes == 0; }))
    return false;
  Window merged = window;
  int64_t reads = 1;
  for (auto [dim, low, high, holes] : llvm::zip_equal(
           merged, pad.getEdgePaddingLow(), pad.getEdgePaddingHigh(), pad.getInteriorPadding())) {
    if (low < 0 || high < 0)
      return false;
    dim.padLow += low;
    dim.padHigh += high;
    dim.baseDilation = holes + 1;
    reads *= llvm::divideCeilSigned(dim.size, dim.baseDilation);
  }
  if (reads >= kMuchOverlap)
    return false;
  x = {x.getBuilder(), pad.getOperand()};
  window = merged;
  return true;
}

/// Whether a block can hold a segment, as one row or as enough columns for whole cache lines.
static bool suitsScans(const WindowDim &dim, int64_t columns) {
  constexpr int64_t kLongestRow = 4096, kLongestColumn = 256, kFewestColumns = 16;
  return dim.stride == 1 && dim.windowDilation == 1 && dim.size > kShortWindow &&
         (columns == 1 ? dim.size < 2 * kLongestRow
                       : columns >= kFewestColumns && dim.size < 2 * kLongestColumn);
}

/// Nothing is subtracted, so infinities and rounding stay local.
static LogicalResult splitWindow(ReduceWindowOp op, PatternRewriter &rewriter, bool mayScan) {
  Operation *combiner = getSoleCombiner(op.getBody());
  if (!ignoresPadding(op))
    return rewriter.notifyMatchFailure(op, "the combiner is not known to regroup");
  array::Builder b(op.getLoc(), rewriter);
  Array x(b, op.getInputs()[0]), result(b, op.getResult(0));
  Slider slider{combiner->getName().getStringRef(), {b, op.getInitValues()[0]}};
  Window window = op.getWindow();
  if (result.getType().getNumElements() == 0 || x.getElement() != result.getElement() ||
      llvm::any_of(window, [](const WindowDim &dim) { return dim.baseDilation != 1; }))
    return rewriter.notifyMatchFailure(op,
                                       "the result is empty or wider, or the operand is dilated");
  bool isClipped = false;
  for (auto [dim, size] : llvm::zip_equal(window, x.getSizes()))
    isClipped |= clip(dim, size);
  if (isClipped || absorbPad(x, slider.init, window)) {
    rewriter.replaceOp(op, Value(slider.slide(x, window)));
    return success();
  }

  auto getOverlap = [](const WindowDim &dim) {
    return llvm::divideCeilSigned(dim.size, dim.stride);
  };
  if (llvm::product_of(llvm::map_range(window, getOverlap)) < kMuchOverlap)
    return rewriter.notifyMatchFailure(op, "the windows overlap little");
  size_t axis =
      llvm::max_element(window, [&](auto &a, auto &c) { return getOverlap(a) < getOverlap(c); }) -
      window.begin();
  if (window[axis].size >= x.getSizes()[axis])
    return rewriter.notifyMatchFailure(op, "a window over a whole dimension is a scan");

  if (isa<AddOp>(combiner) && isa<FloatType>(x.getElement()) &&
      x.getElement().getIntOrFloatBitWidth() < 32) {
    x = x.convert(b.getF32Type());
    slider.init = array::full(b, {}, b.getF32Type(),
                              matchPattern(op.getInitValues()[0], m_NegZeroFloat()) ? -0.0 : 0.0);
  }
  if (mayScan && suitsScans(window[axis], llvm::product_of(x.getSizes().drop_front(axis + 1)))) {
    x = slider.slideByScans(x, axis, std::exchange(window[axis], {}));
    if (window != Window(window.size()))
      x = slider.slide(x, window);
  } else {
    x = slider.slideInGroups(x, axis, window);
  }
  rewriter.replaceOp(op, Value(x.convert(result.getElement())));
  return success();
}

namespace {

struct SplitWindow : OpRewritePattern<ReduceWindowOp> {
  SplitWindow(MLIRContext *context, bool mayScan) : OpRewritePattern(context), mayScan(mayScan) {}

  LogicalResult matchAndRewrite(ReduceWindowOp op, PatternRewriter &rewriter) const override {
    return splitWindow(op, rewriter, mayScan);
  }

  bool mayScan;
};

struct HloSplitWindows : TargetPass<hlogpu::impl::HloSplitWindowsBase<HloSplitWindows>> {
  using TargetPass::TargetPass;

  void runFor(const TargetInfo &info) override {
    SmallVector<Operation *> windows;
    getOperation().walk([&](ReduceWindowOp op) { windows.push_back(op); });
    RewritePatternSet patterns(&getContext());
    patterns.add<SplitWindow>(&getContext(), info.isGpu());
    (void)applyOpPatternsGreedily(windows, std::move(patterns),
                                  GreedyRewriteConfig()
                                      .setStrictness(GreedyRewriteStrictness::ExistingAndNewOps)
                                      .enableFolding(false));
  }
};

} // namespace
