// The reductions that hlo has ops of their own for: products, convolutions and windows.

#include "Nest.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Complex/IR/Complex.h"
#include "mlir/Dialect/Utils/IndexingUtils.h"
#include "mlir/Dialect/Utils/ReshapeOpsUtils.h"

using namespace mlir;
using namespace hlogpu::hlo;

namespace hlogpu::import {

static Value skipWidening(Value scalar) {
  Operation *source = scalar.getDefiningOp();
  bool widens = isa_and_nonnull<arith::ExtFOp, arith::ExtSIOp>(source) &&
                !source->getOperand(0).getType().isInteger(1);
  return widens ? source->getOperand(0) : scalar;
}

/// Nothing unless the operand has a window, and no loop occurs twice in its indices.
std::optional<SmallVector<Slide>> Nest::matchSlides(OpOperand *operand) {
  if (!operand)
    return std::nullopt;
  SmallVector<Slide> slides;
  DenseSet<int64_t> seen;
  for (AffineExpr expression : structured.getMatchingIndexingMap(operand).getResults()) {
    std::optional<Linear> index = get(expression).linear;
    if (!index || index->offset != 0 || !llvm::all_of(index->factors, [&](auto entry) {
          return entry.second > 0 && seen.insert(entry.first).second;
        }))
      return std::nullopt;
    SmallVector<std::pair<int64_t, int64_t>> steps(index->factors.begin(), index->factors.end());
    if (steps.size() == 2 && isReduced(steps[0].first))
      std::swap(steps[0], steps[1]);
    if (steps.size() == 1 && steps[0].second == 1)
      slides.push_back({steps[0].first});
    else if (steps.size() == 2 && !isReduced(steps[0].first) && isReduced(steps[1].first) &&
             !extents[steps[1].first].runtime)
      slides.push_back({steps[0].first, steps[0].second, steps[1].first, steps[1].second});
    else
      return std::nullopt;
  }
  bool isEmpty = llvm::is_contained(getBounds(extents), 0);
  return isEmpty || llvm::all_of(slides, [](Slide slide) { return slide.tap < 0; })
             ? std::nullopt
             : std::optional(slides);
}

/// An operand may be longer than the loops need, and so give more results.
Term Nest::trim(Array x, Dims loops) {
  for (auto [dim, loop] : llvm::enumerate(loops))
    x = x.slice(int64_t(dim), 0, extents[loop].bound);
  return {x, std::move(loops)};
}

/// The windows over `x`. They take over its padding, if that has the value `neutral`.
Window Nest::getWindows(Array &x, ArrayRef<Slide> slides, TypedAttr neutral) {
  Window windows;
  for (auto [dim, slide] : llvm::enumerate(slides)) {
    int64_t taps = slide.tap < 0 ? 1 : extents[slide.tap].bound;
    int64_t needed =
        (extents[slide.place].bound - 1) * slide.stride + (taps - 1) * slide.dilation + 1;
    if (needed > x.getSizes()[dim])
      importer.refuse("the sizes of the parameters give a window that leaves its operand");
    if (slide.tap < 0)
      x = x.slice(int64_t(dim), 0, needed);
    windows.push_back({.size = taps, .stride = slide.stride, .windowDilation = slide.dilation});
  }
  auto skipCopies = [](Value source) {
    while (isa_and_nonnull<CopyOp, SetDimensionSizeOp>(source.getDefiningOp()))
      source = source.getDefiningOp()->getOperand(0);
    return source;
  };
  // The features of a grouped convolution are split after the padding.
  auto split = skipCopies(x).getDefiningOp<ReshapeOp>();
  auto pad = skipCopies(split ? split.getOperand() : Value(x)).getDefiningOp<PadOp>();
  if (!pad || !neutral || getSplat(pad.getPaddingValue()) != neutral)
    return windows;
  Dims whole = getBoundedSizes(pad.getType()), sizes(x.getSizes());
  SmallVector<ReassociationIndices> parts;
  if (split)
    parts = getReassociationIndicesForCollapse(sizes, whole).value_or(parts);
  else
    for (int64_t dim : llvm::seq(x.getRank()))
      parts.push_back({dim});
  if (parts.size() != whole.size())
    return windows;
  Window padded = windows;
  for (auto [dims, size, low, high, gap] :
       llvm::zip_equal(parts, getBoundedSizes(pad.getOperand().getType()), pad.getEdgePaddingLow(),
                       pad.getEdgePaddingHigh(), pad.getInteriorPadding())) {
    if (!low && !high && !gap)
      continue;
    if (dims.size() != 1 || slides[dims[0]].tap < 0)
      return windows;
    sizes[dims[0]] = size;
    padded[dims[0]].padLow = low;
    padded[dims[0]].padHigh = high;
    padded[dims[0]].baseDilation = gap + 1;
  }
  x = hideSizes(b, pad.getOperand()).reshape(sizes);
  return padded;
}

namespace {

/// The attributes that say a list of windows.
struct WindowLists {
  WindowLists(Builder &b, ArrayRef<WindowDim> windows) {
    auto list = [&](int64_t WindowDim::*field) {
      return b.getDenseI64ArrayAttr(llvm::map_to_vector(windows, std::mem_fn(field)));
    };
    sizes = list(&WindowDim::size);
    strides = list(&WindowDim::stride);
    baseDilations = list(&WindowDim::baseDilation);
    windowDilations = list(&WindowDim::windowDilation);
    Dims edges;
    for (const WindowDim &window : windows)
      edges.append({window.padLow, window.padHigh});
    padding = DenseIntElementsAttr::get(
        RankedTensorType::get({std::ssize(windows), 2}, b.getI64Type()), edges);
  }

  DenseI64ArrayAttr sizes, strides, baseDilations, windowDilations;
  DenseIntElementsAttr padding;
};

/// The loops that make up each dimension of an operand or of the result of a convolution, in the
/// order of `#hlo.conv`.
using Roles = SmallVector<Dims>;

} // namespace

static int64_t countPlaces(int64_t size, const WindowDim &window) {
  int64_t padded = (size - 1) * window.baseDilation + 1 + window.padLow + window.padHigh;
  return (padded - (window.size - 1) * window.windowDilation - 1) / window.stride + 1;
}

std::optional<Term> Nest::pool(Value term, Array init, function_ref<Array(Array, Array)> combiner) {
  OpOperand *operand = getOperand(skipWidening(term));
  std::optional<SmallVector<Slide>> slides = matchSlides(operand);
  if (!slides ||
      llvm::count_if(*slides, [](Slide slide) { return slide.tap >= 0; }) != std::ssize(reduced))
    return std::nullopt;
  Array x = importer.get(operand->get()).convert(init.getElement());
  Window windows = getWindows(x, *slides, getSplat(init));
  Dims sizes;
  for (auto [size, window] : llvm::zip_equal(x.getSizes(), windows))
    sizes.push_back(countPlaces(size, window));
  WindowLists lists(b, windows);
  auto reduction = ReduceWindowOp::create(b, x.getType().clone(sizes), Value(x), Value(init),
                                          lists.sizes, lists.strides, lists.baseDilations,
                                          lists.windowDilations, lists.padding);
  buildCombiner(b, reduction.getBody(), init.getElement(), combiner);
  return trim({b, reduction.getResult(0)},
              llvm::map_to_vector(*slides, std::mem_fn(&Slide::place)));
}

/// The roles in the order in which `loops` first has them, so that an operand keeps its layout.
/// Returns the loops in that order, and sets `places` to the dimension of each role.
static Dims orderRoles(const Roles &roles, Ints loops, Dims &places) {
  Dims order = llvm::to_vector(llvm::seq<int64_t>(std::ssize(roles))), all;
  auto getFirst = [&](int64_t role) {
    return roles[role].empty() ? -1 : llvm::find(loops, roles[role].back()) - loops.begin();
  };
  std::ranges::sort(order, {}, [&](int64_t role) { return std::pair(getFirst(role), role); });
  places = invertPermutationVector(order);
  for (int64_t role : order)
    all.append(roles[role]);
  return all;
}

/// One dimension for each role.
static Array arrange(Array x, Ints loops, const Roles &roles, Dims &places) {
  auto find = [&](int64_t loop) -> int64_t { return llvm::find(loops, loop) - loops.begin(); };
  Dims order = llvm::map_to_vector(orderRoles(roles, loops, places), find), sizes(roles.size(), 1);
  for (auto [role, place] : llvm::zip_equal(roles, places))
    for (int64_t loop : role)
      sizes[place] *= x.getSizes()[find(loop)];
  return x.transpose(order).reshape(sizes);
}

std::optional<Term> Nest::convolve(OpOperand *operand, Value weight, Type element) {
  std::optional<SmallVector<Slide>> slides = matchSlides(operand);
  if (!slides)
    return std::nullopt;
  Term filter = get(weight);
  Roles image(2), kernel(2), result(2);
  Dims groups, places = llvm::map_to_vector(*slides, std::mem_fn(&Slide::place));
  for (Slide slide : *slides) {
    if (slide.tap >= 0 && (filter.dependsOn(slide.place) || !filter.dependsOn(slide.tap)))
      return std::nullopt;
    if (slide.tap < 0) {
      (isReduced(slide.place)          ? kernel[0]
       : filter.dependsOn(slide.place) ? groups
                                       : image[0])
          .push_back(slide.place);
      continue;
    }
    image.push_back({slide.place});
    result.push_back({slide.place});
    kernel.push_back({slide.tap});
  }
  kernel[1] = image[1] = groups;
  image[1].append(kernel[0]);
  for (int64_t loop : filter.loops)
    if (!isReduced(loop) && !llvm::is_contained(groups, loop))
      kernel[1].push_back(loop);
  result[0] = image[0];
  result[1] = kernel[1];
  auto isBounded = [&](Ints loops) {
    return loops.size() > 1 && llvm::any_of(getExtents(loops), std::mem_fn(&Size::runtime));
  };
  if (kernel[0].size() + kernel.size() - 2 != reduced.size() ||
      !llvm::all_of(reduced, [&](int64_t loop) { return filter.dependsOn(loop); }) ||
      isBounded(image[0]) || isBounded(image[1]) || isBounded(kernel[1]))
    return std::nullopt;

  Array x = importer.get(operand->get());
  Window windows;
  Dims counts = getBounds(extents);
  Window all = getWindows(x, *slides,
                          x.getElement().isIntOrFloat() ? b.getZeroAttr(x.getElement()) : nullptr);
  for (auto [window, slide, size] : llvm::zip_equal(all, *slides, x.getSizes()))
    if (slide.tap >= 0)
      counts[slide.place] = countPlaces(size, windows.emplace_back(window));
  std::array<Dims, 3> dims;
  Array lhs = arrange(x, places, image, dims[0]),
        rhs = arrange(filter.data, filter.loops, kernel, dims[1]);
  Dims written;
  for (AffineExpr index : structured.getIndexingMapsArray().back().getResults())
    if (auto counter = dyn_cast<AffineDimExpr>(index))
      written.push_back(counter.getPosition());
  Dims loops = orderRoles(result, written, dims[2]), sizes(result.size(), 1);
  for (auto [role, place] : llvm::zip_equal(result, dims[2]))
    for (int64_t loop : role)
      sizes[place] *= counts[loop];
  WindowLists lists(b, windows);
  Array y = x.make<ConvolutionOp>(
      RankedTensorType::get(sizes, element), Value(lhs), Value(rhs), lists.strides, lists.padding,
      lists.baseDilations, lists.windowDilations,
      /*window_reversal=*/nullptr, b.getAttr<ConvDimensionNumbersAttr>(dims[0], dims[1], dims[2]),
      ShapedType::getNumElements(getBounds(getExtents(groups))), /*batch_group_count=*/1,
      /*precision_config=*/nullptr);
  return trim(y.reshape(llvm::map_to_vector(loops, [&](int64_t loop) { return counts[loop]; })),
              loops);
}

/// The sum of a product whose factors both depend on all reduction loops. Factors that are widened
/// from one type keep that, which matrix units take.
std::optional<Term> Nest::multiply(Value product, Type element) {
  Operation *source = product.getDefiningOp();
  if (!isa_and_nonnull<arith::MulFOp, arith::MulIOp, complex::MulOp>(source) ||
      !op->isAncestor(source))
    return std::nullopt;
  std::array factors{skipWidening(source->getOperand(0)), skipWidening(source->getOperand(1))};
  if (factors[0].getType() != factors[1].getType())
    factors = {source->getOperand(0), source->getOperand(1)};
  for (size_t side : {0, 1})
    if (std::optional<Term> total = convolve(getOperand(factors[side]), factors[1 - side], element))
      return total;

  std::array sides{get(factors[0]), get(factors[1])};
  std::array<Dims, 2> batch, summed;
  Dims loops;
  for (int64_t loop : unite(sides, reduced)) {
    bool isShared = sides[0].dependsOn(loop) && sides[1].dependsOn(loop);
    if (isReduced(loop) && !isShared)
      return std::nullopt;
    for (size_t side : {0, 1})
      if (isShared)
        (isReduced(loop) ? summed : batch)[side].push_back(llvm::find(sides[side].loops, loop) -
                                                           sides[side].loops.begin());
    if (isShared && !isReduced(loop))
      loops.push_back(loop);
  }
  size_t shared = loops.size();
  for (size_t side : {0, 1})
    llvm::copy_if(sides[side].loops, std::back_inserter(loops),
                  [&](int64_t loop) { return !sides[1 - side].dependsOn(loop); });
  if (loops.size() == shared)
    return std::nullopt;
  auto numbers = b.getAttr<DotDimensionNumbersAttr>(batch[0], batch[1], summed[0], summed[1]);
  Values operands{spreadLive(sides[0], sides[0].loops), spreadLive(sides[1], sides[1].loops)};
  auto type = RankedTensorType::get(getBounds(getExtents(loops)), element);
  return Term{
      {b, DotGeneralOp::create(b, type, operands[0], operands[1], numbers, nullptr, nullptr)},
      loops};
}

} // namespace hlogpu::import
