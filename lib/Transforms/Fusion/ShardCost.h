#ifndef HLOGPU_LIB_TRANSFORMS_FUSION_SHARDCOST_H
#define HLOGPU_LIB_TRANSFORMS_FUSION_SHARDCOST_H

#include "BatchDims.h"
#include "FuseLoops.h"

#include "HloGpu/Target/TargetInfo.h"

namespace hlogpu {

/// How a loop is cut. Without a batch, one block runs all of it.
struct Sharding {
  std::optional<BatchDims::Batch> batch;
  int64_t shards, warps;
  /// The shards that a block takes one after the other, so that they share their running sums. Only
  /// a loop of one trip has more than one.
  int64_t turns = 1;

  int64_t getBlocks() const { return shards / turns; }
};

using ThreadWorkFinder = llvm::function_ref<std::optional<ThreadWork>(hlo::WhileOp)>;

/// The fastest sharding, unless launches for each trip are about as fast.
std::optional<Sharding> chooseSharding(hlo::WhileOp loop, const BatchDims &dims,
                                       const TargetInfo &target, ThreadWorkFinder findThreadWork);

} // namespace hlogpu

#endif // HLOGPU_LIB_TRANSFORMS_FUSION_SHARDCOST_H
