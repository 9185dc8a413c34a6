#ifndef HLOGPU_SCHEDULE_PLANREWRITER_H
#define HLOGPU_SCHEDULE_PLANREWRITER_H

#include "HloGpu/Analysis/Demands.h"

namespace hlogpu {

/// Replaces the parts of each batch by one, which has them as its members.
llvm::Error joinBatches(KernelPlan &plan);

/// The rewrites of a kernel that follow from its schedules, in their order. The planner applies
/// them to weigh a schedule, and the passes on the `tile` dialect to carry it out.
class PlanRewriter {
public:
  PlanRewriter(KernelPlan &plan, const PlanOptions &options);

  using Rewrite = llvm::Error (PlanRewriter::*)();
  /// Stops at the first that fails.
  llvm::Error run(llvm::ArrayRef<Rewrite> rewrites);

  llvm::Error formOnlineSoftmax();
  /// Checks each part against its schedule. All that comes below counts on that.
  llvm::Error checkSchedules();
  /// Tells ptxas how few blocks of a looping part share an SM. Left alone, it saves registers for
  /// threads that never come, and holds up the loads.
  llvm::Error setOccupancy();
  /// Blocks that share a reduced axis leave their partial results in scratch buffers. A new part
  /// combines those, and computes all that depends on them.
  llvm::Error splitReductions();

  /// Derives the look-backs of scans, and counts the shared memory. The rest counts on that.
  llvm::Error layOut();
  /// Shares the free shared memory out among scatters that have many updates for a small target.
  llvm::Error privatizeScatters();
  /// Sends the results of which each thread has a long run through shared memory.
  llvm::Error stageStores();
  /// Adds schedules for shorter rows, where threads that are laid out for the bound would waste
  /// much time.
  llvm::Error addVersions();

  /// One for each part.
  llvm::SmallVector<Demands> demands;

private:
  KernelPlan &plan;
  const PlanOptions &options;
};

} // namespace hlogpu

#endif // HLOGPU_SCHEDULE_PLANREWRITER_H
