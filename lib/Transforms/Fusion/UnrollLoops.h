#ifndef HLOGPU_LIB_TRANSFORMS_FUSION_UNROLLLOOPS_H
#define HLOGPU_LIB_TRANSFORMS_FUSION_UNROLLLOOPS_H

#include "HloGpu/Analysis/KernelPlan.h"
#include "HloGpu/Dialect/Hlo/HloOps.h"

namespace hlogpu {

/// The microseconds of one trip of a loop that launches kernels, with the test of its condition
/// unless it is counted.
double estimateTrip(hlo::WhileOp loop, bool isCounted, const PlanOptions &options);

/// Moves the first kernel of each trip to the end of the trip before it, if it fuses there. Returns
/// the loop that is left.
hlo::WhileOp rotateCounted(hlo::WhileOp loop, const PlanOptions &options);

/// Doubles a short body for as long as its halves fuse into something faster, and notes the trips
/// that are left. Up to three take the place of the loop.
void unrollCounted(hlo::WhileOp loop, int64_t trips, const PlanOptions &options);

/// Replaces a loop by one that computes its condition at the end of its body, where it fuses, and
/// that makes as many trips for each test as is fastest.
void unrollConditional(hlo::WhileOp loop, const PlanOptions &options);

} // namespace hlogpu

#endif // HLOGPU_LIB_TRANSFORMS_FUSION_UNROLLLOOPS_H
