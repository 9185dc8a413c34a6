// hlo-split-column-sums.

#include "Neighbours.h"

#include "HloGpu/Analysis/ProductPlan.h"
#include "HloGpu/Transforms/Library/Passes.h"

namespace hlogpu {
#define GEN_PASS_DEF_HLOSPLITCOLUMNSUMS
#include "HloGpu/Transforms/Library/Passes.h.inc"
} // namespace hlogpu

using namespace mlir;
using namespace hlogpu;
using namespace hlogpu::library;
using array::Array;

static void split(hlo::ReduceOp sum) {
  array::Builder b(sum.getLoc(), sum);
  Type wide = b.getF32Type();
  Array whole(b, sum.getResult(0)), terms(b, sum.getInputs()[0]);
  int64_t columns = getSize(whole);
  StringRef add = hlo::AddOp::getOperationName();
  terms = terms.convert(wide).reshape({getSize(terms) / columns / kBandRows, kBandRows, columns});
  Array bands = terms.reduce(add, array::full(b, {}, wide, -0.0), 1);
  Array all = bands.reduce(add, Array(b, sum->getOperand(1)).convert(wide), 0);
  sum.getResult(0).replaceAllUsesWith(all.convert(whole.getElement()).reshape(whole.getSizes()));
}

/// The sums that the dot's kernel can start, and is faster for.
static SmallVector<hlo::ReduceOp> findSums(hlo::DotGeneralOp dot, const TargetInfo &target) {
  Contraction product(dot);
  Type input = product.space.skipWidening(product.factors[0]).getType();
  int64_t columns = countSummableColumns(product.getWork(), input, target);
  auto isMatrix = [&](size_t side) {
    return product.space.getView(product.space.trace(product.factors[side]),
                                 product.getGroups(side)) &&
           (!input.isF32() ||
            (mayUseTf32(product.getWork(), input, dot) && product.hasContiguousSums(side)));
  };
  if (!columns || !isMatrix(0) || !isMatrix(1))
    return {};
  // The few warps of a product's kernel hide the loads of one more array, but not of two.
  Consumers consumers = readConsumers(dot, columns);
  if (!consumers.reductions.empty() || consumers.bytes >= 2 * countBytes(dot.getResult()))
    return {};
  return consumers.columnSums;
}

namespace {

struct HloSplitColumnSums : hlogpu::impl::HloSplitColumnSumsBase<HloSplitColumnSums> {
  using Base::Base;

  void runOnOperation() override {
    auto rewrite = [](Operation *op, const TargetInfo &info) {
      llvm::for_each(findSums(cast<hlo::DotGeneralOp>(op), info), split);
      return StringRef();
    };
    if (failed(rewriteEach(getOperation(), hlo::DotGeneralOp::getOperationName(), target, rewrite)))
      signalPassFailure();
  }
};

} // namespace
