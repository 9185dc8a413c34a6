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

namespace {

struct HloSplitColumnSums : hlogpu::impl::HloSplitColumnSumsBase<HloSplitColumnSums> {
  using Base::Base;

  void runOnOperation() override {
    auto rewrite = [](Operation *op, const TargetInfo &info) {
      Contraction product(cast<hlo::DotGeneralOp>(op));
      Type input = product.space.skipWidening(product.factors[0]).getType();
      if (input.isF32() && !(mayUseTf32(product.getWork(), input, op) &&
                             product.hasContiguousSums(0) && product.hasContiguousSums(1)))
        return StringRef();
      if (int64_t columns = countSummableColumns(product.getWork(), input, info))
        if (Consumers consumers = readConsumers(op->getResult(0), columns);
            consumers.reductions.empty())
          llvm::for_each(consumers.columnSums, split);
      return StringRef();
    };
    if (failed(rewriteEach(getOperation(), hlo::DotGeneralOp::getOperationName(), target, rewrite)))
      signalPassFailure();
  }
};

} // namespace
