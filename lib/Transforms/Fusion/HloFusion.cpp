#include "LinalgView.h"
#include "Outline.h"

#include "HloGpu/Dialect/Hlo/HloOps.h"
#include "HloGpu/Semantics/Lowering.h"
#include "HloGpu/Target/TargetPass.h"
#include "HloGpu/Transforms/Passes.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace hlogpu {
#define GEN_PASS_DEF_HLOFUSION
#include "HloGpu/Transforms/Passes.h.inc"
} // namespace hlogpu

using namespace mlir;
using namespace hlogpu;

namespace {

struct HloFusion : TargetPass<hlogpu::impl::HloFusionBase<HloFusion>> {
  using TargetPass::TargetPass;

  void getDependentDialects(DialectRegistry &registry) const override {
    insertLinalgLevelDialects(registry);
  }

  void runFor(const TargetInfo &info) override {
    func::FuncOp function = getOperation();
    if (!hlo::isHloFunction(function))
      return;
    auto createFusion = [](OpBuilder &b, Location loc, StringRef name, TypeRange types,
                           ValueRange inputs) {
      return hlo::FusionOp::create(b, loc, types, inputs, name, /*kind=*/nullptr).getOperation();
    };
    for (Block *block : prepareHostBlocks(function)) {
      LinalgView view;
      PlanOptions options{info, maxUnroll, deterministic};
      std::vector<Group> groups = partition(*block, view, options, /*fuse=*/true);
      explainPartition(groups, view, options);
      outline(*block, groups, createFusion, hlo::ReturnOp::getOperationName());
    }
  }
};

} // namespace
