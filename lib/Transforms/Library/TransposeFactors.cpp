// hlo-transpose-factors.

#include "Calls.h"

#include "HloGpu/Transforms/Library/Passes.h"

namespace hlogpu {
#define GEN_PASS_DEF_HLOTRANSPOSEFACTORS
#include "HloGpu/Transforms/Library/Passes.h.inc"
} // namespace hlogpu

using namespace mlir;
using namespace hlogpu;
using namespace hlogpu::library;

std::optional<size_t> library::findSideToTranspose(Contraction &dot, bool usesTf32,
                                                   const TargetInfo &target) {
  ProductSizes work = dot.getWork();
  Type element = dot.factors[0].getType();
  size_t side = dot.hasContiguousSums(0);
  if (!target.hasWgmma() || !(usesTf32 || element.isSignlessInteger(8)) ||
      dot.factors[1].getType() != element ||
      dot.space.skipWidening(dot.factors[side]).getType() != element || !isWide(work) ||
      work.k % getGranule(element) || dot.hasContiguousSums(side) ||
      !dot.hasContiguousSums(1 - side))
    return std::nullopt;
  bool pays = isWorthACopy(countBytes(dot.factors[side].value), work, element, target);
  return pays ? std::optional(side) : std::nullopt;
}

static void transpose(hlo::DotGeneralOp dot, size_t side) {
  hlo::DotDimensionNumbersAttr dims = dot.getDotDimensionNumbers();
  std::array batched{Sizes(dims.getLhsBatchingDimensions()),
                     Sizes(dims.getRhsBatchingDimensions())};
  std::array summed{Sizes(dims.getLhsContractingDimensions()),
                    Sizes(dims.getRhsContractingDimensions())};
  array::Builder b(dot.getLoc(), dot);
  array::Array factor(b, dot->getOperand(side));
  Sizes order(hlo::listOtherDims(factor.getRank(), summed[side]));
  order.append(summed[side]);
  for (int64_t &dim : llvm::concat<int64_t>(batched[side], summed[side]))
    dim = llvm::find(order, dim) - order.begin();
  Value copy = factor.transpose(order);
  dot->setOperand(side, hlo::OptimizationBarrierOp::create(b, copy.getType(), copy).getResult(0));
  dot.setDotDimensionNumbersAttr(
      b.getAttr<hlo::DotDimensionNumbersAttr>(batched[0], batched[1], summed[0], summed[1]));
}

namespace {

struct HloTransposeFactors : hlogpu::impl::HloTransposeFactorsBase<HloTransposeFactors> {
  using Base::Base;

  void runOnOperation() override {
    auto rewrite = [](Operation *op, const TargetInfo &info) {
      auto dot = cast<hlo::DotGeneralOp>(op);
      Contraction product(dot);
      bool usesTf32 = mayUseTf32(product.getWork(), product.factors[0].getType(), op);
      if (std::optional<size_t> side = findSideToTranspose(product, usesTf32, info))
        transpose(dot, *side);
      return StringRef();
    };
    if (failed(rewriteEach(getOperation(), hlo::DotGeneralOp::getOperationName(), target, rewrite)))
      signalPassFailure();
  }
};

} // namespace
