#include "HloGpu/Analysis/KernelPlan.h"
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

struct HlogpuSchedule : hlogpu::impl::HlogpuScheduleBase<HlogpuSchedule> {
  using Base::Base;

  void runOnOperation() override {
    FailureOr<TargetInfo> info = TargetInfo::get(target, getOperation().getLoc());
    if (failed(info))
      return signalPassFailure();
    SmallVector<kernel::FusionOp> fusions;
    getOperation().walk([&](kernel::FusionOp fusion) { fusions.push_back(fusion); });
    auto schedule = [&](kernel::FusionOp fusion) -> LogicalResult {
      FailureOr<KernelPlan> plan = planKernelOrReport(fusion, {*info, maxUnroll, deterministic});
      if (failed(plan))
        return failure();
      fusion.setSchedulesAttr(ArrayAttr::get(
          &getContext(), llvm::to_vector_of<Attribute>(plan->getSchedules(&getContext()))));
      for (auto [part, attribute] : llvm::zip(plan->parts, fusion.getSchedulesAttr()))
        remark::passed(fusion.getLoc(), remark::RemarkOpts::name("schedule")
                                            .category("hlogpu-schedule")
                                            .function(fusion.getName()))
            << remark::add("a space of {0} by {1} runs as {2}", part.axes[kOuter].extent,
                           part.axes[kInner].extent, attribute)
            << remark::metric("microseconds", int64_t(std::ceil(plan->microseconds)));
      return success();
    };
    if (failed(failableParallelForEach(&getContext(), fusions, schedule)))
      signalPassFailure();
  }
};

} // namespace
