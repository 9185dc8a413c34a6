// hlo-tile-dots. The scheduler runs a dot as a reduction for each vector of the result, which loads
// a vector for each one that it adds. Here the rows are cut into bands, whose dots share a kernel.
// A thread then holds one row of each band in registers, and loads a vector once for all of them.
// The columns are cut into panels, which stay in the cache while a core takes row after row.

#include "Calls.h"

#include "HloGpu/Transforms/Library/Passes.h"

namespace hlogpu {
#define GEN_PASS_DEF_HLOTILEDOTS
#include "HloGpu/Transforms/Library/Passes.h.inc"
} // namespace hlogpu

using namespace mlir;
using namespace hlogpu;
using namespace hlogpu::library;
using array::Array;
using array::Ints;

constexpr int64_t kBands = 8, kVector = 16;

/// From [batch, band, row, k] and [batch, panel, k, column] to [batch, panel, band, row, column].
static Array multiplyBands(Array lhs, Array rhs, Type element) {
  array::Builder &b = lhs.getBuilder();
  Sizes sizes{rhs.getSizes()[0], rhs.getSizes()[1], 1, lhs.getSizes()[2], lhs.getSizes()[3]};
  auto type = RankedTensorType::get({sizes[0], sizes[1], 1, sizes[3], rhs.getSizes()[3]}, element);
  SmallVector<Value> inputs{lhs, rhs}, products;
  auto named = b.getLoc()->findInstanceOf<NameLoc>();
  auto fusion = hlo::FusionOp::create(b, SmallVector<Type>(kBands, type), inputs,
                                      named ? named.getName().getValue() : "dot", /*kind=*/nullptr);
  Block *body =
      b.createBlock(&fusion.getBody(), {}, ValueRange(inputs).getTypes(), {b.getLoc(), b.getLoc()});
  auto dims = b.getAttr<hlo::DotDimensionNumbersAttr>(Ints{0, 1}, Ints{0, 1}, Ints{4}, Ints{2});
  for (int64_t band : llvm::seq(kBands)) {
    Array rows = Array(b, body->getArgument(0)).slice(1, band, band + 1);
    products.push_back(hlo::DotGeneralOp::create(b, type, rows.broadcast(sizes, {0, 2, 3, 4}),
                                                 body->getArgument(1), dims, nullptr, nullptr));
  }
  hlo::ReturnOp::create(b, products);
  b.setInsertionPointAfter(fusion);
  return lhs.make<hlo::ConcatenateOp>(fusion.getResults(), 2);
}

static StringRef tile(Operation *op, const TargetInfo &target) {
  Contraction dot(cast<hlo::DotGeneralOp>(op));
  Work work = dot.getWork();
  if (std::min({work.m, work.n, work.k}) < 2 * kVector ||
      work.getGeneratedMicroseconds(target) < 4 * target.launchMicroseconds)
    return "the product is too small or too thin to repay tiling";

  array::Builder b(op->getLoc(), op);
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
    LogicalResult done =
        rewriteEach(getOperation(), hlo::DotGeneralOp::getOperationName(), target, tile);
    if (failed(done))
      signalPassFailure();
  }
};

} // namespace
