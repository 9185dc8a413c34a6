#ifndef HLOGPU_LIB_TRANSFORMS_FUSION_FUSELOOPS_H
#define HLOGPU_LIB_TRANSFORMS_FUSION_FUSELOOPS_H

#include "HloGpu/Analysis/KernelPlan.h"
#include "HloGpu/Dialect/Hlo/HloOps.h"

namespace hlogpu {

/// The kernel of a loop that runs inside its threads.
struct ThreadWork {
  double microseconds = 0, threads = 0;
  /// Those of one thread, in all trips.
  double instructions = 0;
};

/// Nothing unless `hlo-fuse-loops` will run the loop in that way.
std::optional<ThreadWork> runInThreads(hlo::WhileOp loop, const PlanOptions &options);

} // namespace hlogpu

#endif // HLOGPU_LIB_TRANSFORMS_FUSION_FUSELOOPS_H
