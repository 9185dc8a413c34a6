// hlo-split-filter-gradients. The gradient by a filter is a convolution whose window is a whole
// image. With few channels in a group it is no product worth the name, and libraries are slow on
// it.

#include "Calls.h"

#include "HloGpu/Semantics/Lowering.h"
#include "HloGpu/Transforms/Library/Passes.h"

#include "mlir/Dialect/Utils/IndexingUtils.h"

namespace hlogpu {
#define GEN_PASS_DEF_HLOSPLITFILTERGRADIENTS
#include "HloGpu/Transforms/Library/Passes.h.inc"
} // namespace hlogpu

using namespace mlir;
using namespace hlogpu;
using namespace hlogpu::library;
using array::Array;
using array::Ints;

namespace {

class FilterGradient {
public:
  explicit FilterGradient(hlo::ConvolutionOp op)
      : op(op), b(op.getLoc(), op), window(op.getWindow()), dims(op.getDimensionNumbers()),
        sizes(applyPermutation(getSizes(op), dims.getOutput())) {}

  void rewrite(const TargetInfo &target);

private:
  /// Each place of a depthwise filter is a sum over the same points. A thread that has all those
  /// sums loads each element once.
  Array buildSums();
  SmallVector<Value> buildEach(Array x, Array byResult);
  /// Groups of images become a batch of products, so that the long sums fill all SMs. The thin
  /// operand is the one that is read again for each place.
  Array buildGroups(int64_t groups);

  hlo::ConvolutionOp op;
  array::Builder b;
  hlo::Window window;
  hlo::ConvDimensionNumbersAttr dims;
  /// Of the result, as [channels, filters, places...]. Both builders give that order, in f32.
  Sizes sizes;
};

} // namespace

SmallVector<Value> FilterGradient::buildEach(Array x, Array byResult) {
  Ints input = dims.getInput();
  Sizes low(input.size()), high(low), order(low);
  for (auto [i, dim] : llvm::enumerate(window))
    std::tie(low[input[i + 2]], high[input[i + 2]]) = std::tie(dim.padLow, dim.padHigh);
  x = padWithZeros(x, low, high);
  // The channels are the batch of one operand, and the output features of the other.
  for (auto [role, dim] : llvm::enumerate(dims.getKernel()))
    order[input[role < 2 ? 1 - role : role]] = dim;
  byResult = byResult.transpose(order).convert(b.getF32Type());

  Ints places = Ints(sizes).drop_front(2);
  Sizes summed = hlo::listOtherDims(input.size(), input.front());
  Array zero = array::full(b, {}, b.getF32Type(), 0);
  SmallVector<Value> sums;
  for (int64_t place : llvm::seq(computeProduct(places))) {
    Array met = x;
    for (auto [dim, at, along] :
         llvm::zip_equal(window, delinearize(place, computeStrides(places)), input.drop_front(2)))
      met =
          met.slice(along, at * dim.stride,
                    at * dim.stride + (dim.size - 1) * dim.windowDilation + 1, dim.windowDilation);
    Array term = met.convert(b.getF32Type()) * byResult;
    Value(term).getDefiningOp()->setAttr(kContractedAttr, b.getUnitAttr());
    sums.push_back(term.reduce(hlo::AddOp::getOperationName(), zero, summed));
  }
  return sums;
}

Array FilterGradient::buildSums() {
  // No single term is worth moving into the reduction, so fusion would not find this kernel.
  SmallVector<Type> types(computeProduct(Ints(sizes).drop_front(2)),
                          RankedTensorType::get(sizes[1], b.getF32Type()));
  ValueRange sums = buildApart(b, op->getOperands(), types, [&](ValueRange operands) {
    return buildEach({b, operands[0]}, {b, operands[1]});
  });
  return array::stack(llvm::map_to_vector(sums, [&](Value sum) { return Array(b, sum); }))
      .reshape(sizes);
}

Array FilterGradient::buildGroups(int64_t groups) {
  Sizes input(dims.getInput()), kernel(dims.getKernel()), padding;
  Array x(b, op.getLhs()), w(b, op.getRhs());
  bool isExchanged = sizes[1] < sizes[0];
  for (auto [i, dim] : llvm::enumerate(window)) {
    int64_t reach = sizes[i + 2] - 1;
    padding.append({isExchanged ? reach - dim.padLow : dim.padLow,
                    isExchanged ? reach - dim.padHigh : dim.padHigh});
  }
  if (isExchanged) {
    std::swap(x, w);
    std::swap(input, kernel);
    std::swap(input[0], input[1]);
    std::swap(kernel[0], kernel[1]);
  }
  // [images, filters, ...] becomes [images of a group, groups and filters, ...].
  w = w.transpose(kernel);
  Sizes split(w.getSizes()), joined(split);
  split[0] = joined[0] /= groups;
  joined[1] *= groups;
  split.insert(split.begin(), groups);
  auto order = llvm::to_vector(llvm::seq<int64_t>(split.size()));
  std::swap(order[0], order[1]);
  w = w.reshape(split).transpose(order).reshape(joined);

  // With the places first, the rows of the product follow each other in an image.
  Sizes shape(Ints(sizes).drop_front(2)), output{std::ssize(window), std::ssize(window) + 1};
  auto places = llvm::to_vector(llvm::seq<int64_t>(window.size()));
  output.append(places);
  shape.append({sizes[isExchanged], joined[1]});
  auto copy = cast<hlo::ConvolutionOp>(
      mlir::clone(b, op, RankedTensorType::get(shape, b.getF32Type()), ValueRange{x, w}));
  copy.setDimensionNumbersAttr(b.getAttr<hlo::ConvDimensionNumbersAttr>(
      input, llvm::to_vector(llvm::seq<int64_t>(joined.size())), output));
  copy.setFeatureGroupCount(groups);
  copy.setPaddingAttr(DenseIntElementsAttr::get(
      RankedTensorType::get({std::ssize(window), 2}, b.getI64Type()), padding));
  shape.back() = groups;
  shape.push_back(sizes[!isExchanged]);
  Array y = Array(b, copy).reshape(shape).reduce(
      hlo::AddOp::getOperationName(), array::full(b, {}, b.getF32Type(), 0), std::ssize(shape) - 2);
  if (isExchanged) {
    y = y.make<hlo::ReverseOp>(Value(y), places);
    std::swap(output[0], output[1]);
  }
  return y.transpose(output);
}

void FilterGradient::rewrite(const TargetInfo &target) {
  constexpr int64_t kMostSums = 64, kFewChannels = 4;
  Type element = getElementTypeOrSelf(op);
  int64_t places = computeProduct(Ints(sizes).drop_front(2));
  int64_t images = getSizes(op.getLhs())[dims.getInput()[1]];
  int64_t taps = llvm::product_of(llvm::map_range(window, std::mem_fn(&hlo::WindowDim::size)));
  auto any = [&](auto test) { return llvm::any_of(window, test); };
  ProductSizes work{1, sizes[0] * places, sizes[1], images * taps};
  if (!isa<BFloat16Type, Float16Type, Float32Type>(element) ||
      getElementTypeOrSelf(op.getLhs()) != element ||
      getElementTypeOrSelf(op.getRhs()) != element || taps <= places ||
      op.getFeatureGroupCount() > 1 ||
      any([](const hlo::WindowDim &dim) { return dim.baseDilation > 1 || dim.reversed; }) ||
      work.getGeneratedMicroseconds(target) < target.launchMicroseconds)
    return;

  Array y;
  bool isPlain =
      !any([](const hlo::WindowDim &dim) { return dim.stride * dim.windowDilation > 1; });
  if (int64_t(op.getBatchGroupCount()) == sizes[1] && sizes[0] == 1 && places <= kMostSums) {
    y = buildSums();
  } else if (op.getBatchGroupCount() == 1 && !element.isF32() &&
             (sizes[0] <= kFewChannels || (sizes[1] <= kFewChannels && isPlain))) {
    int64_t groups = std::min(images, target.sms);
    while (images % groups)
      --groups;
    y = buildGroups(groups);
  } else {
    return;
  }
  op.replaceAllUsesWith(
      Value(y.convert(element).transpose(invertPermutationVector(dims.getOutput()))));
}

namespace {

struct HloSplitFilterGradients
    : hlogpu::impl::HloSplitFilterGradientsBase<HloSplitFilterGradients> {
  using Base::Base;

  void runOnOperation() override {
    auto rewrite = [](Operation *op, const TargetInfo &info) {
      FilterGradient(cast<hlo::ConvolutionOp>(op)).rewrite(info);
      return StringRef();
    };
    if (failed(
            rewriteEach(getOperation(), hlo::ConvolutionOp::getOperationName(), target, rewrite)))
      signalPassFailure();
  }
};

} // namespace
