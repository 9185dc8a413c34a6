// hlo-call-convolution. HLO writes the gradients of a convolution as convolutions too, which a
// library would run slowly or not at all: that for the input has holes between the elements of its
// left operand, and that for the filter has a window larger than its result.

#include "Calls.h"

#include "HloGpu/Transforms/Library/Passes.h"

#include "mlir/Dialect/Utils/IndexingUtils.h"

namespace hlogpu {
#define GEN_PASS_DEF_HLOCALLCONVOLUTION
#include "HloGpu/Transforms/Library/Passes.h.inc"
} // namespace hlogpu

using namespace mlir;
using namespace hlogpu;
using namespace hlogpu::library;
using array::Array;
using array::Ints;

namespace {

/// As in `library.convolution`.
enum Unknown : uint8_t { kInput, kFilter, kOutput };

/// Exchanges the first and the last dimension.
Array swapEnds(Array x) {
  auto order = llvm::to_vector(llvm::seq(x.getRank()));
  std::swap(order.front(), order.back());
  return x.transpose(order);
}

class Convolution {
public:
  explicit Convolution(hlo::ConvolutionOp op)
      : op(op), b(op.getLoc(), op), window(op.getWindow()), element(op.getType().getElementType()) {
  }

  StringRef rewrite(const TargetInfo &target) {
    auto fits = [&](Type type) { return hlo::getBitWidth(type) <= hlo::getBitWidth(element); };
    if (!isa<BFloat16Type, Float16Type, Float32Type, Float64Type>(element) ||
        !fits(getElementTypeOrSelf(op.getLhs())) || !fits(getElementTypeOrSelf(op.getRhs())))
      return "cuDNN has no kernel for these types";
    auto any = [&](auto test) { return llvm::any_of(window, test); };
    bool hasHoles = any([](const hlo::WindowDim &dim) { return dim.baseDilation > 1; });
    bool hasStrides = any([](const hlo::WindowDim &dim) { return dim.stride > 1; });
    int64_t groups = int64_t(op.getFeatureGroupCount());
    // Groups of the batch are how the gradient by a grouped filter is written.
    int64_t batchGroups = int64_t(op.getBatchGroupCount());
    if (window.size() > 3 || (hasHoles && (hasStrides || groups > 1 || batchGroups > 1)))
      return "cuDNN has no such convolution";

    isOnCpu = !target.isGpu();
    if (isOnCpu && (element.isF64() || window.size() > 2 || groups * batchGroups > 1))
      return "oneDNN has no such convolution here";
    if (isOnCpu)
      element = b.getF32Type();

    readOperands();
    int64_t places = computeProduct(Ints(sizes).drop_back().drop_front());
    int64_t taps = computeProduct(w.getSizes().drop_back().drop_front());
    ProductSizes work{groups * batchGroups, sizes[0] * places, sizes.back() / groups / batchGroups,
                      taps * w.getSizes().back()};
    int64_t elements =
        computeProduct(x.getSizes()) + computeProduct(w.getSizes()) + computeProduct(sizes);
    tf32 = !isOnCpu && mayUseTf32(work, element, op);
    bool isByInput = hasHoles || (isOnCpu && !hasStrides && taps <= places && hasFewFilters(work));
    Array y;
    // A generated reduction reads both images again for each place of the filter.
    constexpr double kLaunchesToRepay = 10;
    if (batchGroups > 1 && (taps <= places || work.getGeneratedMicroseconds(target) <
                                                  kLaunchesToRepay * target.launchMicroseconds))
      return "the gradient by this grouped filter is too small for cuDNN";
    if (groups > 1 && taps > places)
      return "the library is slow on groups with so large a window";
    if (batchGroups > 1)
      y = buildFilterGradient();
    else if ((taps == 1 || places == 1) && groups == 1 && !hasHoles)
      y = buildDot(places == 1);
    else if (isOnCpu ? !isWorthACpuCall(work, target, hasHoles)
                     : !work.isWorthACall(target, double(elements) * hlo::getBitWidth(element) / 8))
      return "the convolution is too small or too thin for the library";
    else if (!isByInput && taps <= places && groups == 1 && isGeneratedFaster(work, target))
      return "a generated kernel is faster than the library and the kernels around it";
    else if (hasHoles && taps > places &&
             !any([](const hlo::WindowDim &dim) { return dim.windowDilation > 1; }))
      y = buildExchanged();
    else if (isByInput)
      y = buildInputGradient();
    else
      y = taps > places ? buildFilterGradient() : buildForward();

    Sizes order = getChannelsLast(op.getDimensionNumbers().getOutput());
    y = y.convert(op.getType().getElementType()).reshape(applyPermutation(getSizes(op), order));
    op.replaceAllUsesWith(Value(y.transpose(invertPermutationVector(order))));
    return {};
  }

private:
  /// From the order [batch, feature, spatial...].
  static Sizes getChannelsLast(Ints dims) {
    Sizes order(dims);
    std::rotate(order.begin() + 1, order.begin() + 2, order.end());
    return order;
  }

  /// Even a thin gradient gains, unless each element that the call copies is used only once.
  bool isWorthACpuCall(const ProductSizes &work, const TargetInfo &target, bool hasHoles) const {
    return work.getGeneratedMicroseconds(target) >= target.launchMicroseconds &&
           (hasHoles || sizes.front() * sizes.back() > 1);
  }

  /// Few filters would not fill a CPU's vectors, but their taps together do. Without strides, any
  /// convolution is the gradient of another by its input, whose product has that form.
  bool hasFewFilters(const ProductSizes &work) const {
    return work.n < kHalfVector && w.getSizes().back() >= kHalfVector;
  }

  bool isGeneratedFaster(const ProductSizes &work, const TargetInfo &target) {
    constexpr int64_t kFewWindows = 256;
    // It would first have to copy each window.
    if (isOnCpu)
      return true;
    hlo::ConvDimensionNumbersAttr dims = op.getDimensionNumbers();
    int64_t last = std::ssize(dims.getKernel()) - 1;
    bool copiesFilter = (dims.getKernel()[1] != 0 || dims.getKernel()[0] != last) &&
                        isa<BlockArgument>(op.getRhs());
    // Without tensor cores, the library is well ahead.
    if (!tf32 && hlo::getBitWidth(element) > 16)
      return false;
    // For a few windows, the copy takes half as long as the convolution itself.
    if (copiesFilter && work.m <= kFewWindows)
      return true;
    bool isPadded = x.getSizes().back() % getGranule(element) != 0;
    return dims.getInput()[1] == last &&
           isTiledFaster(op, work, {element, tf32, {isPadded, isPadded || copiesFilter}, op},
                         target);
  }

  /// Brings `x` to [batch, ..., c] and `w` to [k, ..., c], with at least two spatial dimensions.
  void readOperands() {
    hlo::ConvDimensionNumbersAttr dims = op.getDimensionNumbers();
    Sizes kernel(dims.getKernel());
    std::swap(kernel[0], kernel[1]);
    x = Array(b, op.getLhs()).convert(element).transpose(getChannelsLast(dims.getInput()));
    w = Array(b, op.getRhs()).convert(element).transpose(getChannelsLast(kernel));
    sizes = applyPermutation(getSizes(op), getChannelsLast(dims.getOutput()));
    while (window.size() < 2) {
      window.insert(window.begin(), hlo::WindowDim());
      sizes.insert(sizes.begin() + 1, 1);
      for (Array *operand : {&x, &w}) {
        Sizes longer(operand->getSizes());
        longer.insert(longer.begin() + 1, 1);
        *operand = operand->reshape(longer);
      }
    }
  }

  /// The filter as the window meets it, or the other way round.
  Array getFilter(bool isBackwards) {
    Sizes dims;
    for (auto [i, dim] : llvm::enumerate(window))
      if (dim.reversed != isBackwards && dim.size > 1)
        dims.push_back(int64_t(i) + 1);
    return dims.empty() ? w : w.make<hlo::ReverseOp>(Value(w), dims);
  }

  /// The elements of the padded input from the start of the first window to the end of the last.
  int64_t getSpan(size_t i) const {
    const hlo::WindowDim &dim = window[i];
    return (sizes[i + 1] - 1) * dim.stride + (dim.size - 1) * dim.windowDilation + 1;
  }

  /// With one place, the window is summed over. Otherwise it has one element.
  Array buildDot(bool hasOnePlace) {
    Sizes low(sizes.size()), high(sizes.size());
    for (auto [i, dim] : llvm::enumerate(window)) {
      low[i + 1] = dim.padLow;
      high[i + 1] = std::max<int64_t>(0, getSpan(i) - x.getSizes()[i + 1] - dim.padLow);
    }
    x = padWithZeros(x, low, high);
    for (auto [i, dim] : llvm::enumerate(window))
      x = x.slice(int64_t(i) + 1, 0, getSpan(i), hasOnePlace ? dim.windowDilation : dim.stride);
    int64_t rank = x.getRank();
    Sizes left(llvm::to_vector(llvm::seq<int64_t>(hasOnePlace ? 1 : rank - 1, rank)));
    Array filter = hasOnePlace ? getFilter(false) : w.reshape({sizes.back(), x.getSizes().back()});
    Sizes right(llvm::to_vector(llvm::seq<int64_t>(1, filter.getRank())));
    Sizes product(x.getSizes().drop_back(left.size()));
    product.push_back(sizes.back());
    return x.make<hlo::DotGeneralOp>(
        RankedTensorType::get(product, element), Value(x), Value(filter),
        b.getAttr<hlo::DotDimensionNumbersAttr>(Ints(), Ints(), left, right),
        op.getPrecisionConfigAttr(), nullptr);
  }

  /// cuDNN pads both sides alike. This pads or cuts `x` by the rest, unless that only concerns
  /// elements at the end which are too few for another step of `strides`.
  void splitPadding() {
    Sizes low(sizes.size()), high(sizes.size());
    for (auto [i, dim] : llvm::enumerate(window)) {
      int64_t needed = getSpan(i) - x.getSizes()[i + 1] - dim.padLow;
      if (needed <= dim.padLow && dim.padLow < needed + strides[i])
        needed = dim.padLow;
      padding.push_back(std::max<int64_t>(0, std::min(dim.padLow, needed)));
      low[i + 1] = dim.padLow - padding[i];
      high[i + 1] = needed - padding[i];
    }
    x = padWithZeros(x, low, high);
  }

  Sizes collect(int64_t hlo::WindowDim::*member) const {
    return llvm::map_to_vector(window, std::mem_fn(member));
  }

  Array buildForward() {
    strides = collect(&hlo::WindowDim::stride);
    dilations = collect(&hlo::WindowDim::windowDilation);
    splitPadding();
    return call(kOutput, x, getFilter(false), sizes);
  }

  /// The batch is what is summed over, and steps and dilations exchange their roles.
  Array buildFilterGradient() {
    strides = collect(&hlo::WindowDim::windowDilation);
    dilations = collect(&hlo::WindowDim::stride);
    splitPadding();
    std::swap(sizes.front(), sizes.back());
    return swapEnds(call(kFilter, swapEnds(x), swapEnds(getFilter(false)), sizes));
  }

  /// The gradient by the filter of a transposed convolution has both holes and a large window. With
  /// its operands exchanged it has no holes: element i of `x` meets element `i * baseDilation +
  /// padLow - place` of the window, which is a dilated window over the latter, run backwards.
  Array buildExchanged() {
    w = std::exchange(x, getFilter(false));
    Sizes spatial;
    for (auto [i, dim] : llvm::enumerate(window)) {
      dim = {.size = w.getSizes()[i + 1],
             .padLow = sizes[i + 1] - 1 - dim.padLow,
             .windowDilation = dim.baseDilation};
      spatial.push_back(int64_t(i) + 1);
    }
    std::swap(sizes.front(), sizes.back());
    Array y = swapEnds(buildFilterGradient());
    return y.make<hlo::ReverseOp>(Value(y), spatial);
  }

  /// Without padding, each element of `x` adds a whole filter to the result. `padding` cuts that on
  /// both sides, and a pad does the rest.
  Array buildInputGradient() {
    strides = collect(&hlo::WindowDim::baseDilation);
    dilations = collect(&hlo::WindowDim::windowDilation);
    Sizes whole(sizes), low(sizes.size()), high(sizes.size());
    for (auto [i, dim] : llvm::enumerate(window)) {
      int64_t reach = (dim.size - 1) * dim.windowDilation;
      int64_t cutLow = reach - dim.padLow, cutHigh = reach - dim.padHigh;
      padding.push_back(std::max<int64_t>(0, std::min(cutLow, cutHigh)));
      low[i + 1] = padding[i] - cutLow;
      high[i + 1] = padding[i] - cutHigh;
      whole[i + 1] -= low[i + 1] + high[i + 1];
    }
    return padWithZeros(call(kInput, swapEnds(getFilter(true)), x, whole), low, high);
  }

  /// All three arrays have their channels last.
  Array call(Unknown unknown, Array first, Array second, Ints resultSizes) {
    int64_t granule =
        op.getFeatureGroupCount() * op.getBatchGroupCount() > 1 || element.isF64() || isOnCpu
            ? 1
            : getGranule(element);
    int64_t bytes = 0;
    auto align = [&](Ints unpadded, bool isFilter) {
      Sizes padded(unpadded);
      padded.back() = int64_t(llvm::alignTo(padded.back(), granule));
      if (isFilter)
        padded.front() = int64_t(llvm::alignTo(padded.front(), granule));
      if (!isFilter)
        bytes += computeProduct(padded) * hlo::getBitWidth(element) / 8;
      return padded;
    };
    auto order = llvm::to_vector(llvm::seq<int64_t>(resultSizes.size()));
    order = invertPermutationVector(getChannelsLast(order));
    std::array inputs{
        viewWhole(resize(first, align(first.getSizes(), unknown == kInput)), order),
        viewWhole(resize(second, align(second.getSizes(), unknown == kOutput)), order)};
    Sizes padded = align(resultSizes, unknown == kFilter);
    auto view = b.getAttr<ViewAttr>(applyPermutation(padded, order),
                                    applyPermutation(computeStrides(padded), order), 0);
    // Engines keep a copy of the images there. Those for a filter split their long sums.
    constexpr int64_t kLeast = 3 << 19, kMost = 512 << 20;
    if (unknown == kFilter)
      bytes = kLeast + 2 * (bytes + computeProduct(padded) * hlo::getBitWidth(element) / 8);
    return resize(buildCall<ConvolutionOp>(b, inputs, RankedTensorType::get(padded, element), view,
                                           isOnCpu ? kNoWorkspace : std::min(kMost, kLeast + bytes),
                                           unknown, strides, padding, dilations, tf32),
                  resultSizes);
  }

  hlo::ConvolutionOp op;
  array::Builder b;
  hlo::Window window;
  Type element;
  Array x, w;
  /// Of the result, as [batch, ..., k].
  Sizes sizes;
  /// The call's settings.
  Sizes strides, padding, dilations;
  bool tf32 = false, isOnCpu = false;
};

struct HloCallConvolution : hlogpu::impl::HloCallConvolutionBase<HloCallConvolution> {
  using Base::Base;

  void runOnOperation() override {
    LogicalResult done =
        rewriteEach(getOperation(), hlo::ConvolutionOp::getOperationName(), target,
                    [](Operation *op, const TargetInfo &info) {
                      return Convolution(cast<hlo::ConvolutionOp>(op)).rewrite(info);
                    });
    if (failed(done))
      signalPassFailure();
  }
};

} // namespace
