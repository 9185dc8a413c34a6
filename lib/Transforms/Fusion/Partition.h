#ifndef HLOGPU_LIB_TRANSFORMS_FUSION_PARTITION_H
#define HLOGPU_LIB_TRANSFORMS_FUSION_PARTITION_H

#include "HloGpu/Analysis/KernelPlan.h"

namespace hlogpu {

/// Shows the ops of one block to the scheduler, which knows only linalg.
class StageView {
public:
  virtual ~StageView() = default;
  /// The stages that compute an op's results, in order. Called once for each op, in order.
  virtual std::optional<llvm::SmallVector<mlir::Operation *>> getStages(mlir::Operation *op) = 0;
  /// The value among the stages that stands for a value of the block.
  virtual mlir::Value getLowered(mlir::Value value) = 0;
};

/// One kernel, or one op that stays outside all kernels.
struct Group {
  bool isKernel;
  /// In order. An op may be part of several kernels.
  llvm::SmallVector<mlir::Operation *> ops;
  llvm::SmallVector<mlir::Value> inputs = {}, results = {};
  double microseconds = 0;
};

/// Divides a block into groups, in an order in which they can run. Without `fuse`, each op that
/// computes something is a kernel of its own.
std::vector<Group> partition(mlir::Block &block, StageView &view, const PlanOptions &options,
                             bool fuse);

/// Where remarks are asked for, says what the groups fuse and why they are not fewer.
void explainPartition(llvm::ArrayRef<Group> groups, StageView &view, const PlanOptions &options);

} // namespace hlogpu

#endif // HLOGPU_LIB_TRANSFORMS_FUSION_PARTITION_H
