//===- LinalgToTile.cpp - kernel.fusion to tile.kernel --------------------===//

#include "HloGpu/Conversion/Passes.h"
#include "HloGpu/Schedule/Planner.h"
#include "HloGpu/Schedule/TileForm.h"
#include "HloGpu/Target/TargetPass.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/IR/Threading.h"

namespace hlogpu {
#define GEN_PASS_DEF_CONVERTLINALGTOTILE
#include "HloGpu/Conversion/Passes.h.inc"
} // namespace hlogpu

using namespace mlir;
using namespace hlogpu;

/// The kernel is in no block yet, and its operands are the arguments of the fusion's body, so that
/// fusions can be converted in parallel.
static tile::KernelOp createKernel(kernel::FusionOp fusion, const KernelPlan &plan) {
  SmallVector<Value> inputs, inits;
  SmallVector<Type> results;
  SmallVector<int64_t> updates;
  for (const Buffer &buffer : plan.buffers) {
    if (buffer.role == Buffer::Input)
      inputs.push_back(buffer.tensor);
    if (buffer.init) {
      inits.push_back(buffer.init);
      updates.push_back(std::ssize(results));
    }
    if (isReturned(buffer))
      results.push_back((buffer.tensor ? buffer.tensor : buffer.init).getType());
  }
  OpBuilder b(fusion.getContext());
  auto kernel =
      tile::KernelOp::create(b, fusion.getLoc(), results, fusion.getName(), inputs, inits, updates);
  Block &body = kernel.getBodyRegion().emplaceBlock();
  for (Value tensor : llvm::concat<Value>(kernel.getInputs(), kernel.getOutputs()))
    body.addArgument(tile::KernelOp::getBufferType(tensor.getType()), fusion.getLoc());
  writeKernel(plan, kernel);
  return kernel;
}

namespace {

struct ConvertLinalgToTile
    : TargetPass<hlogpu::impl::ConvertLinalgToTileBase<ConvertLinalgToTile>> {
  using TargetPass::TargetPass;

  void runFor(const TargetInfo &info) override {
    SmallVector<std::pair<kernel::FusionOp, tile::KernelOp>> work;
    getOperation().walk([&](kernel::FusionOp fusion) { work.emplace_back(fusion, nullptr); });
    auto convert = [&](auto &item) {
      auto &[fusion, kernel] = item;
      llvm::Expected<KernelPlan> plan = planDomains(fusion, {info, maxUnroll, deterministic});
      if (plan)
        kernel = createKernel(fusion, *plan);
      return reportRefusal(plan.takeError(), fusion.getLoc(), fusion.getName());
    };
    if (failed(failableParallelForEach(&getContext(), work, convert)))
      signalPassFailure();
    for (auto [fusion, kernel] : work) {
      if (!kernel)
        continue;
      OpBuilder(fusion).insert(kernel);
      for (OpOperand &operand : kernel->getOpOperands())
        operand.set(fusion.getOperand(cast<BlockArgument>(operand.get()).getArgNumber()));
      fusion.replaceAllUsesWith(kernel.getResults().take_front(fusion.getNumResults()));
      fusion.erase();
    }
  }
};

} // namespace
