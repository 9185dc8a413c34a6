// hlo-tile-dots. The scheduler runs a dot as a reduction for each vector of the result, which loads
// a vector for each one that it adds. Here the rows are cut into bands, whose dots share a kernel.
// A thread then holds one row of each band in registers, and loads a vector once for all of them.
// The columns are cut into panels, which stay in the cache while a core takes row after row.

#include "TileDots.h"

#include "HloGpu/Transforms/Library/Passes.h"

#include "mlir/Dialect/Utils/IndexingUtils.h"
#include "mlir/Dialect/Utils/StructuredOpsUtils.h"

namespace hlogpu {
#define GEN_PASS_DEF_HLOTILEDOTS
#include "HloGpu/Transforms/Library/Passes.h.inc"
} // namespace hlogpu

using namespace mlir;
using namespace hlogpu;
using namespace hlogpu::library;
using array::Array;
using array::Ints;

constexpr int64_t kBands = 8;

/// From [batch, band, row, k] and [batch, panel, k, column] to [batch, panel, band, row, column].
static Array multiplyBands(Array lhs, Array rhs, Type element) {
  array::Builder &b = lhs.getBuilder();
  Sizes sizes{rhs.getSizes()[0], rhs.getSizes()[1], 1, lhs.getSizes()[2], lhs.getSizes()[3]};
  auto type = RankedTensorType::get({sizes[0], sizes[1], 1, sizes[3], rhs.getSizes()[3]}, element);
  auto dims = b.getAttr<hlo::DotDimensionNumbersAttr>(Ints{0, 1}, Ints{0, 1}, Ints{4}, Ints{2});
  auto multiply = [&](ValueRange factors) {
    SmallVector<Value> products;
    for (int64_t band : llvm::seq(kBands)) {
      Array rows = Array(b, factors[0]).slice(1, band, band + 1).broadcast(sizes, {0, 2, 3, 4});
      products.push_back(
          hlo::DotGeneralOp::create(b, type, rows, factors[1], dims, nullptr, nullptr));
    }
    return products;
  };
  ValueRange bands = buildApart(b, {lhs, rhs}, SmallVector<Type>(kBands, type), multiply);
  return lhs.make<hlo::ConcatenateOp>(bands, 2);
}

/// Where the large factor of a thin product is contiguous along the sum, a vector is several terms.
/// So the small factor is stored in that order too.
static StringRef transposeThinFactor(Contraction &dot, array::Builder &b) {
  ProductSizes work = dot.getWork();
  size_t thin = work.n < work.m;
  if (std::min(work.m, work.n) >= kHalfVector || std::max(work.m, work.n) < 2 * kVector ||
      work.k < 2 * kVector || !dot.hasContiguousSums(1 - thin) || dot.hasContiguousSums(thin))
    return "the product is too thin to repay tiling";
  std::array<Value, 2> factors{dot.space.arrange(b, dot.factors[0], {dot.batch, dot.m, dot.k}),
                               dot.space.arrange(b, dot.factors[1], {dot.batch, dot.n, dot.k})};
  factors[thin] =
      hlo::OptimizationBarrierOp::create(b, factors[thin].getType(), factors[thin]).getResult(0);
  Array product(b, hlo::DotGeneralOp::create(
                       b, RankedTensorType::get({work.batch, work.m, work.n}, dot.result.getType()),
                       factors[0], factors[1],
                       b.getAttr<hlo::DotDimensionNumbersAttr>(Ints{0}, Ints{0}, Ints{2}, Ints{2}),
                       nullptr, nullptr));
  dot.result.value.replaceAllUsesWith(product.reshape(getSizes(dot.result.value)));
  return {};
}

static StringRef tile(Operation *op, const TargetInfo &target) {
  Contraction dot(cast<hlo::DotGeneralOp>(op));
  ProductSizes work = dot.getWork();
  if (work.getGeneratedMicroseconds(target) < 4 * target.launchMicroseconds)
    return "the product is too small to repay tiling";
  array::Builder b(op->getLoc(), op);
  if (std::min({work.m, work.n, work.k}) < 2 * kVector)
    return transposeThinFactor(dot, b);

  int64_t rows = llvm::divideCeilSigned(work.m, kBands);
  int64_t columns = llvm::divideCeilSigned(work.n, kVector) * kVector;
  Array lhs = resize(dot.space.arrange(b, dot.factors[0], dot.getGroups(0)),
                     {work.batch, kBands * rows, work.k});
  Array rhs =
      resize(dot.space.arrange(b, dot.factors[1], dot.getGroups(1)), {work.batch, work.k, columns});
  lhs = lhs.reshape({work.batch, kBands, rows, work.k});
  rhs = rhs.reshape({work.batch, work.k, columns / kVector, kVector}).transpose({0, 2, 1, 3});
  Array product = multiplyBands(lhs, rhs, dot.result.getType()).transpose({0, 2, 3, 1, 4});
  product =
      resize(product.reshape({work.batch, kBands * rows, columns}), {work.batch, work.m, work.n});
  dot.result.value.replaceAllUsesWith(product.reshape(getSizes(dot.result.value)));
  return {};
}

namespace {

struct HloTileDots : hlogpu::impl::HloTileDotsBase<HloTileDots> {
  using Base::Base;

  void runOnOperation() override {
    if (failed(rewriteEach(getOperation(), hlo::DotGeneralOp::getOperationName(), target, tile)) ||
        failed(rewriteEach(getOperation(), hlo::ConvolutionOp::getOperationName(), target,
                           arrangeConvolution)))
      signalPassFailure();
  }
};

} // namespace
