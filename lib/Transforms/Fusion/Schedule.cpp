#include "HloGpu/Analysis/ProductPlan.h"
#include "HloGpu/Dialect/Kernel/Hints.h"
#include "HloGpu/Schedule/Planner.h"
#include "HloGpu/Schedule/TunedSchedules.h"
#include "HloGpu/Target/TargetPass.h"
#include "HloGpu/Transforms/Passes.h"

#include "mlir/AsmParser/AsmParser.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/IR/Remarks.h"
#include "mlir/IR/Threading.h"
#include "mlir/Interfaces/LoopLikeInterface.h"

namespace hlogpu {
#define GEN_PASS_DEF_HLOGPUSCHEDULE
#include "HloGpu/Transforms/Passes.h.inc"
} // namespace hlogpu

using namespace mlir;
using namespace hlogpu;

/// Whatever is wrong with a tuned schedule, the program still compiles as it would without it.
static void applyTuned(kernel::FusionOp fusion, const TunedSchedules &tuned,
                       const PlanOptions &options) {
  std::string key = TunedSchedules::getKey(fusion, options);
  auto found = tuned.entries.find(key);
  if (found == tuned.entries.end())
    return;
  std::string reason = "it is no list of schedules";
  ScopedDiagnosticHandler quiet(fusion.getContext(), [](Diagnostic &error) {
    return success(error.getSeverity() == DiagnosticSeverity::Error);
  });
  auto schedules =
      dyn_cast_if_present<ArrayAttr>(parseAttribute(found->second.schedules, fusion.getContext()));
  if (schedules &&
      llvm::all_of(schedules, llvm::IsaPred<kernel::ScheduleAttr, kernel::TilingAttr>)) {
    fusion.setSchedulesAttr(schedules);
    reason = toString(planKernel(fusion, options).takeError());
  }
  if (reason.empty())
    return;
  fusion.removeSchedulesAttr();
  emitWarning(fusion.getLoc()) << "the tuned entry '" << key << "' is not used: " << reason;
}

namespace {

struct HlogpuSchedule : TargetPass<hlogpu::impl::HlogpuScheduleBase<HlogpuSchedule>> {
  using TargetPass::TargetPass;

  void runFor(const TargetInfo &info) override {
    SmallVector<kernel::FusionOp> fusions;
    getOperation().walk([&](kernel::FusionOp fusion) { fusions.push_back(fusion); });
    PlanOptions planOptions{info, maxUnroll, deterministic};
    llvm::Expected<TunedSchedules> tuned =
        tunedFile.empty() ? TunedSchedules() : TunedSchedules::read(tunedFile);
    if (!tuned) {
      emitError(getOperation().getLoc())
          << "cannot read the tuned schedules " << toString(tuned.takeError());
      return signalPassFailure();
    }
    for (kernel::FusionOp fusion : fusions)
      if (!tuned->entries.empty() && !fusion.getSchedules() && !info.isOneBlock &&
          !fusion->getParentOfType<LoopLikeOpInterface>())
        applyTuned(fusion, *tuned, planOptions);
    auto schedule = [&](kernel::FusionOp fusion) -> LogicalResult {
      llvm::Expected<KernelPlan> plan = planKernel(fusion, planOptions);
      auto tiles = dyn_cast_or_null<DenseI64ArrayAttr>(fusion->removeAttr(kernel::kTilesAttr));
      if (plan && tiles && !fusion.getSchedules() && info.isGpu()) {
        fusion.setSchedulesAttr(followTiles(fusion, *plan, tiles, planOptions));
        if (!fusion.getSchedules())
          emitWarning(fusion.getLoc(),
                      "the tiling is not followed, since no schedule gives each block one tile");
        plan = planKernel(fusion, planOptions);
      }
      if (!plan)
        return reportRefusal(plan.takeError(), fusion.getLoc(), fusion.getName());
      fusion.setSchedulesAttr(getSchedules(*plan, &getContext()));
      auto options = remark::RemarkOpts::name("schedule")
                         .category("hlogpu-schedule")
                         .function(fusion.getName());
      auto time = remark::metric("microseconds", int64_t(std::ceil(plan->microseconds)));
      if (const ProductPlan *product = plan->product.get()) {
        remark::passed(fusion.getLoc(), options)
            << remark::add("{0} of {1} by {2} by {3} by {4} runs as {5}",
                           product->softmax ? "an attention"
                           : product->chain ? "a chain"
                                            : "a product",
                           product->axes[kBatch].extent, product->axes[kRow].extent,
                           product->axes[kColumn].extent, product->axes[kDepth].extent,
                           fusion.getSchedulesAttr()[0])
            << time;
        return success();
      }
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
