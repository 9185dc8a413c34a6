//===- Rewrites.cpp - The passes that carry a kernel's schedules out ------===//
//
// The planner has weighed each schedule with the very same rewrites. So a pass only reads a kernel
// as a plan, applies one of them, and writes the plan back.
//
//===----------------------------------------------------------------------===//

#include "HloGpu/Schedule/PlanRewriter.h"
#include "HloGpu/Schedule/Planner.h"
#include "HloGpu/Schedule/TileForm.h"
#include "HloGpu/Target/TargetPass.h"
#include "HloGpu/Transforms/Passes.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/IR/Threading.h"

namespace hlogpu {
#define GEN_PASS_DEF_TILEADDVERSIONS
#define GEN_PASS_DEF_TILEBATCHTENSORS
#define GEN_PASS_DEF_TILEOCCUPANCY
#define GEN_PASS_DEF_TILEONLINESOFTMAX
#define GEN_PASS_DEF_TILEPRIVATIZESCATTERS
#define GEN_PASS_DEF_TILESPLITREDUCTIONS
#define GEN_PASS_DEF_TILESTAGESTORES
#include "HloGpu/Transforms/Passes.h.inc"
} // namespace hlogpu

using namespace mlir;
using namespace hlogpu;
using kernel::ScheduleAttr;

namespace {

template <typename Generated>
class RewritePass : public TargetPass<Generated> {
public:
  using TargetPass<Generated>::TargetPass;

protected:
  /// A quick look that spares most kernels from being read.
  virtual bool mayChange(tile::PartOp part, ScheduleAttr schedule) const = 0;
  virtual llvm::Error rewrite(KernelPlan &plan, const PlanOptions &options) const = 0;

private:
  void runFor(const TargetInfo &info) final {
    llvm::SetVector<tile::KernelOp> kernels;
    this->getOperation().template walk<WalkOrder::PreOrder>([&](tile::PartOp part) {
      if (auto schedule = dyn_cast<ScheduleAttr>(part.getSchedule());
          schedule && mayChange(part, schedule))
        kernels.insert(part.getParentOp());
      return WalkResult::skip();
    });
    if (kernels.empty())
      return this->markAllAnalysesPreserved();
    auto run = [&](tile::KernelOp kernel) {
      llvm::Expected<KernelPlan> plan = readKernel(kernel, info);
      llvm::Error error =
          plan ? rewrite(*plan, {info, this->maxUnroll, this->deterministic}) : plan.takeError();
      if (!error)
        writeKernel(*plan, kernel);
      return reportRefusal(std::move(error), kernel.getLoc(), kernel.getName());
    };
    if (failed(failableParallelForEach(&this->getContext(), kernels, run)))
      this->signalPassFailure();
  }
};

/// Applies a rewrite that needs to know how much shared memory is free.
llvm::Error rewriteLaidOut(KernelPlan &plan, const PlanOptions &options,
                           PlanRewriter::Rewrite rewrite) {
  return PlanRewriter(plan, options)
      .run({&PlanRewriter::checkSchedules, &PlanRewriter::layOut, rewrite});
}

bool cooperates(tile::PartOp part) {
  return llvm::any_of(*part.getBody(), llvm::IsaPred<tile::ReduceOp, tile::ScanOp, tile::SortOp>);
}

struct TileBatchTensors : RewritePass<hlogpu::impl::TileBatchTensorsBase<TileBatchTensors>> {
  using RewritePass::RewritePass;

  bool mayChange(tile::PartOp part, ScheduleAttr) const override {
    return part.getBatch().has_value();
  }
  llvm::Error rewrite(KernelPlan &plan, const PlanOptions &) const override {
    return joinBatches(plan);
  }
};

struct TileOnlineSoftmax : RewritePass<hlogpu::impl::TileOnlineSoftmaxBase<TileOnlineSoftmax>> {
  using RewritePass::RewritePass;

  bool mayChange(tile::PartOp part, ScheduleAttr) const override {
    return cooperates(part) && !part.getOps<math::ExpOp>().empty();
  }
  llvm::Error rewrite(KernelPlan &plan, const PlanOptions &options) const override {
    return PlanRewriter(plan, options).formOnlineSoftmax();
  }
};

struct TileOccupancy : RewritePass<hlogpu::impl::TileOccupancyBase<TileOccupancy>> {
  using RewritePass::RewritePass;

  bool mayChange(tile::PartOp part, ScheduleAttr) const override {
    return !part.getBody()->getArgument(kOuter).use_empty() && cooperates(part);
  }
  llvm::Error rewrite(KernelPlan &plan, const PlanOptions &options) const override {
    return PlanRewriter(plan, options)
        .run({&PlanRewriter::checkSchedules, &PlanRewriter::setOccupancy});
  }
};

struct TileSplitReductions
    : RewritePass<hlogpu::impl::TileSplitReductionsBase<TileSplitReductions>> {
  using RewritePass::RewritePass;

  bool mayChange(tile::PartOp part, ScheduleAttr schedule) const override {
    return llvm::any_of(part.getOps<tile::ReduceOp>(), [&](tile::ReduceOp reduce) {
      bool isOuter = reduce.getAxis() == part.getBody()->getArgument(kOuter);
      return (isOuter ? schedule.getOuter() : schedule.getInner()).getBlocks() > 1;
    });
  }
  llvm::Error rewrite(KernelPlan &plan, const PlanOptions &options) const override {
    return PlanRewriter(plan, options)
        .run({&PlanRewriter::checkSchedules, &PlanRewriter::splitReductions});
  }
};

struct TilePrivatizeScatters
    : RewritePass<hlogpu::impl::TilePrivatizeScattersBase<TilePrivatizeScatters>> {
  using RewritePass::RewritePass;

  bool mayChange(tile::PartOp part, ScheduleAttr) const override {
    return llvm::any_of(part.getOps<tile::StoreOp>(),
                        [](tile::StoreOp store) { return store.getGuard(); });
  }
  llvm::Error rewrite(KernelPlan &plan, const PlanOptions &options) const override {
    return rewriteLaidOut(plan, options, &PlanRewriter::privatizeScatters);
  }
};

struct TileStageStores : RewritePass<hlogpu::impl::TileStageStoresBase<TileStageStores>> {
  using RewritePass::RewritePass;

  bool mayChange(tile::PartOp, ScheduleAttr) const override { return true; }
  llvm::Error rewrite(KernelPlan &plan, const PlanOptions &options) const override {
    return rewriteLaidOut(plan, options, &PlanRewriter::stageStores);
  }
};

struct TileAddVersions : RewritePass<hlogpu::impl::TileAddVersionsBase<TileAddVersions>> {
  using RewritePass::RewritePass;

  bool mayChange(tile::PartOp part, ScheduleAttr) const override {
    return cooperates(part) && !part.getOps<arith::CmpIOp>().empty();
  }
  llvm::Error rewrite(KernelPlan &plan, const PlanOptions &options) const override {
    return rewriteLaidOut(plan, options, &PlanRewriter::addVersions);
  }
};

} // namespace
