#ifndef HLOGPU_SCHEDULE_PLANNER_H
#define HLOGPU_SCHEDULE_PLANNER_H

#include "HloGpu/Analysis/ProductPlan.h"
#include "HloGpu/Schedule/Cost.h"

namespace hlogpu {

/// Plans a fusion with the given schedules, or else with the best that the cost model finds.
/// The error says why the fusion cannot be one kernel, or why a schedule was refused.
llvm::Expected<KernelPlan> planKernel(const FusionScope &scope, const PlanOptions &options,
                                      llvm::ArrayRef<kernel::ScheduleAttr> schedules = {});
llvm::Expected<KernelPlan> planKernel(kernel::FusionOp fusion, const PlanOptions &options);
/// The parts or the product of a fusion under its schedules, before any rewrite.
llvm::Expected<KernelPlan> planDomains(kernel::FusionOp fusion, const PlanOptions &options);

/// The value of a fusion's `schedules` that gives this plan.
mlir::ArrayAttr getSchedules(const KernelPlan &plan, mlir::MLIRContext *context);
/// Other schedules of a fusion that are worth timing beside those that it has, the likeliest first.
/// There are none where its time depends on its data.
llvm::SmallVector<mlir::ArrayAttr> listCandidates(kernel::FusionOp fusion,
                                                  const PlanOptions &options);

/// The best schedules under which each block computes one of the `tiles` of `kernel::kTilesAttr`;
/// null if there are none. `usual` is the plan without that demand.
mlir::ArrayAttr followTiles(kernel::FusionOp fusion, const KernelPlan &usual,
                            llvm::ArrayRef<int64_t> tiles, const PlanOptions &options);

/// Reports an error about the fusion or the kernel with this name, if there is one.
mlir::LogicalResult reportRefusal(llvm::Error error, mlir::Location loc, llvm::StringRef name);

/// Plans a fusion whose results all follow element-wise from one product, with the given tiling or
/// else the best that the cost model finds.
llvm::Expected<KernelPlan> planProduct(const FusionScope &scope, const PlanOptions &options,
                                       kernel::TilingAttr tiling = {});

/// Sets the tiling of a plan, which needs no graph for that. Returns its time.
llvm::Expected<double> chooseTiling(ProductPlan &plan, const TargetInfo &target,
                                    kernel::TilingAttr given = {});

/// Whether bulk copies can bring the factors.
bool hasPlainFactors(const ProductPlan &plan);

} // namespace hlogpu

#endif // HLOGPU_SCHEDULE_PLANNER_H
