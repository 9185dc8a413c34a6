// hlo-form-fma: makes one op of a product and the sum that takes it, so that no kernel can get one
// without the other.

#include "HloGpu/Dialect/Hlo/HloOps.h"
#include "HloGpu/Semantics/Lowering.h"
#include "HloGpu/Transforms/Passes.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace hlogpu {
#define GEN_PASS_DEF_HLOFORMFMA
#include "HloGpu/Transforms/Passes.h.inc"
} // namespace hlogpu

using namespace mlir;
using namespace hlogpu;
using namespace hlogpu::hlo;

/// The product behind an operand, if nothing else sees its rounding.
static MulOp getOwnProduct(OpOperand &operand) {
  auto product = operand.get().getDefiningOp<MulOp>();
  return product && product->hasOneUse() && product->getBlock() == operand.getOwner()->getBlock() &&
                 isa<Float32Type, Float64Type>(getElementTypeOrSelf(product.getType()))
             ? product
             : nullptr;
}

static void contractSum(IRRewriter &rewriter, Operation *sum) {
  for (unsigned side : {0, 1}) {
    MulOp product = getOwnProduct(sum->getOpOperand(side));
    if (!product)
      continue;
    Value factor = product.getLhs(), term = sum->getOperand(1 - side);
    if (Value &negated = side ? factor : term; isa<SubtractOp>(sum))
      negated = NegOp::create(rewriter, sum->getLoc(), negated);
    auto fma = rewriter.replaceOpWithNewOp<FmaOp>(sum, factor, product.getRhs(), term);
    fma->setLoc(rewriter.getFusedLoc({product.getLoc(), fma.getLoc()}));
    fma->setAttr(kContractedAttr, rewriter.getUnitAttr());
    return rewriter.eraseOp(product);
  }
}

static void contractReduction(ReduceOp sum) {
  if (MulOp product = getOwnProduct(sum->getOpOperand(0));
      product && isa_and_nonnull<AddOp>(getSoleCombiner(sum.getBody())))
    product->setAttr(kContractedAttr, UnitAttr::get(sum.getContext()));
}

namespace {

struct HloFormFma : hlogpu::impl::HloFormFmaBase<HloFormFma> {
  void runOnOperation() override {
    IRRewriter rewriter(&getContext());
    getOperation().walk([&](Operation *op) {
      // A fusion may hold one of several copies of a value, and hides the uses of the others.
      if (op->getParentOfType<FusionOp>())
        return;
      rewriter.setInsertionPoint(op);
      if (isa<AddOp, SubtractOp>(op))
        contractSum(rewriter, op);
      else if (auto reduce = dyn_cast<ReduceOp>(op))
        contractReduction(reduce);
    });
  }
};

} // namespace
