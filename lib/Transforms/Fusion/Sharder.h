#ifndef HLOGPU_LIB_TRANSFORMS_FUSION_SHARDER_H
#define HLOGPU_LIB_TRANSFORMS_FUSION_SHARDER_H

#include "ShardCost.h"

#include "mlir/IR/SymbolTable.h"

namespace hlogpu {

/// Moves a loop into a new function that works on one shard, and calls that by a `kernel.shards`.
void moveIntoShards(hlo::WhileOp loop, const BatchDims &dims, Sharding sharding,
                    mlir::SymbolTable &symbols);

} // namespace hlogpu

#endif // HLOGPU_LIB_TRANSFORMS_FUSION_SHARDER_H
