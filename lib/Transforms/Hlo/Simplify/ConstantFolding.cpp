// hlo-constant-folding: replaces each small op on constants by its values.

#include "HloGpu/Dialect/Hlo/HloOps.h"
#include "HloGpu/Semantics/Evaluate.h"
#include "HloGpu/Semantics/Lowering.h"
#include "HloGpu/Transforms/Passes.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace hlogpu {
#define GEN_PASS_DEF_HLOCONSTANTFOLDING
#include "HloGpu/Transforms/Passes.h.inc"
} // namespace hlogpu

using namespace mlir;
using namespace hlogpu;

namespace {

/// The elements of a constant, or of one value that is broadcast.
DenseElementsAttr getConstant(Value value) {
  auto type = dyn_cast<RankedTensorType>(value.getType());
  bool isRepeated = isa_and_nonnull<hlo::BroadcastInDimOp, hlo::ReshapeOp>(value.getDefiningOp());
  auto constant =
      (isRepeated ? value.getDefiningOp()->getOperand(0) : value).getDefiningOp<hlo::ConstantOp>();
  auto elements = constant ? dyn_cast<DenseElementsAttr>(constant.getValue()) : nullptr;
  if (!elements || !isRepeated)
    return elements;
  return elements.isSplat() ? elements.resizeSplat(type) : nullptr;
}

struct HloConstantFolding : hlogpu::impl::HloConstantFoldingBase<HloConstantFolding> {
  using Base::Base;

  void getDependentDialects(DialectRegistry &registry) const override {
    insertLinalgLevelDialects(registry);
  }

  FailureOr<SmallVector<DenseElementsAttr>> evaluate(Operation *op) {
    // An iota or a broadcast costs less to compute than to load.
    if (op->getNumOperands() == 0 || isa<hlo::BroadcastInDimOp>(op) ||
        !llvm::all_of(op->getOperands(), getConstant))
      return failure();
    auto inputs = llvm::map_to_vector(op->getOperands(), getConstant);
    return hlogpu::evaluate(op, inputs, maxElements);
  }

  void runOnOperation() override {
    if (!hlo::isHloFunction(getOperation()))
      return;
    getOperation().getBody().walk([&](Operation *op) {
      FailureOr<SmallVector<DenseElementsAttr>> values = evaluate(op);
      if (failed(values))
        return;
      OpBuilder b(op);
      for (auto [result, value] : llvm::zip_equal(op->getResults(), *values))
        result.replaceAllUsesWith(hlo::ConstantOp::create(b, op->getLoc(), value));
      op->erase();
    });
    getOperation().getBody().walk([](hlo::ConstantOp constant) {
      if (constant->use_empty())
        constant.erase();
    });
  }
};

} // namespace
