#include "HloGpu/Analysis/ProductPlan.h"
#include "HloGpu/Schedule/Planner.h"
#include "HloGpu/Target/TargetPass.h"
#include "HloGpu/Transforms/Passes.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/IR/Remarks.h"
#include "mlir/IR/Threading.h"

namespace hlogpu {
#define GEN_PASS_DEF_HLOGPUSCHEDULE
#include "HloGpu/Transforms/Passes.h.inc"
} // namespace hlogpu

using namespace mlir;
using namespace hlogpu;

namespace {

struct HlogpuSchedule : TargetPass<hlogpu::impl::HlogpuScheduleBase<HlogpuSchedule>> {
  using TargetPass::TargetPass;

  void runFor(const TargetInfo &info) override {
    SmallVector<kernel::FusionOp> fusions;
    getOperation().walk([&](kernel::FusionOp fusion) { fusions.push_back(fusion); });
    auto schedule = [&](kernel::FusionOp fusion) -> LogicalResult {
      llvm::Expected<KernelPlan> plan = planKernel(fusion, {info, maxUnroll, deterministic});
      if (!plan)
        return reportRefusal(plan.takeError(), fusion.getLoc(), fusion.getName());
      auto options = remark::RemarkOpts::name("schedule")
                         .category("hlogpu-schedule")
                         .function(fusion.getName());
      auto time = remark::metric("microseconds", int64_t(std::ceil(plan->microseconds)));
      if (const ProductPlan *product = plan->product.get()) {
        Attribute tiling = product->tiling.getAttr(&getContext());
        fusion.setSchedulesAttr(ArrayAttr::get(&getContext(), tiling));
        remark::passed(fusion.getLoc(), options)
            << remark::add("{0} of {1} by {2} by {3} by {4} runs as {5}",
                           product->softmax ? "an attention" : "a product",
                           product->axes[kBatch].extent, product->axes[kRow].extent,
                           product->axes[kColumn].extent, product->axes[kDepth].extent, tiling)
            << time;
        return success();
      }
      fusion.setSchedulesAttr(ArrayAttr::get(
          &getContext(), llvm::to_vector_of<Attribute>(plan->getSchedules(&getContext()))));
      for (const Part &part : ArrayRef(plan->parts).take_front(fusion.getSchedulesAttr().size()))
        remark::passed(fusion.getLoc(), options)
            << remark::add("a domain of {0} by {1} runs as {2}", part.axes[kOuter].extent,
                           part.axes[kInner].extent,
                           getSchedule(&getContext(), part.axes, part.exchange))
            << time;
      return success();
    };
    if (failed(failableParallelForEach(&getContext(), fusions, schedule)))
      signalPassFailure();
  }
};

} // namespace
