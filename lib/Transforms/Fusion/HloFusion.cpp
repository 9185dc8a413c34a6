#include "Outline.h"

#include "HloGpu/Conversion/HloToLinalg.h"
#include "HloGpu/Dialect/Hlo/HloOps.h"
#include "HloGpu/Transforms/Passes.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace hlogpu {
#define GEN_PASS_DEF_HLOFUSION
#include "HloGpu/Transforms/Passes.h.inc"
} // namespace hlogpu

using namespace mlir;
using namespace hlogpu;

namespace {

/// Lowers a block to linalg on the side, so that fusion is judged on what will be scheduled.
class LinalgTwin : public StageView {
public:
  LinalgTwin() { region.emplaceBlock(); }

  std::optional<SmallVector<Operation *>> getStages(Operation *op) override {
    Block &block = region.front();
    OpBuilder b(op->getContext());
    b.setInsertionPointToEnd(&block);
    Operation *before = block.empty() ? nullptr : &block.back();
    if (!hasLinalgForm(op))
      return std::nullopt;
    auto operands =
        llvm::map_to_vector(op->getOperands(), [&](Value value) { return getTwin(value); });
    for (auto [result, twin] : llvm::zip_equal(op->getResults(), *lowerToLinalg(b, op, operands)))
      twins[result] = twin;
    return llvm::to_vector(llvm::make_pointer_range(
        llvm::make_range(before ? std::next(before->getIterator()) : block.begin(), block.end())));
  }

  Value getTwin(Value value) override {
    Value &twin = twins[value];
    return twin ? twin : twin = region.addArgument(lowerType(value.getType()), value.getLoc());
  }

private:
  Region region;
  DenseMap<Value, Value> twins;
};

struct HloFusion : hlogpu::impl::HloFusionBase<HloFusion> {
  using Base::Base;

  void getDependentDialects(DialectRegistry &registry) const override {
    insertLinalgLevelDialects(registry);
  }

  void runOnOperation() override {
    func::FuncOp function = getOperation();
    if (!hlo::isHloFunction(function))
      return;
    FailureOr<TargetInfo> info = TargetInfo::get(target, function.getLoc());
    if (failed(info))
      return signalPassFailure();
    auto createFusion = [](OpBuilder &b, Location loc, StringRef name, TypeRange types,
                           ValueRange inputs) {
      return hlo::FusionOp::create(b, loc, types, inputs, name, /*kind=*/nullptr).getOperation();
    };
    for (Block *block : prepareHostBlocks(function)) {
      LinalgTwin twin;
      numKernels +=
          outline(*block, partition(*block, twin, {*info, maxUnroll, deterministic}, /*fuse=*/true),
                  createFusion, hlo::ReturnOp::getOperationName());
    }
  }
};

} // namespace
