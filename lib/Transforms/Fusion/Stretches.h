#ifndef HLOGPU_LIB_TRANSFORMS_FUSION_STRETCHES_H
#define HLOGPU_LIB_TRANSFORMS_FUSION_STRETCHES_H

#include "BatchDims.h"

#include "mlir/IR/IRMapping.h"

namespace hlogpu {

/// Ops of one block that share a batch and can run as one step, such as the layers of a narrow
/// network and their gradients. Nothing in a stretch mixes the members of the batch, except for
/// sums over it whose results it does not need.
class Stretch {
public:
  using Filter = llvm::function_ref<bool(mlir::Operation *)>;

  /// The stretch that grows from a product or a loop along its largest batch, over the ops that
  /// `mayJoin`.
  Stretch(mlir::Operation *seed, Filter mayJoin);

  /// In the order of the block.
  llvm::ArrayRef<mlir::Operation *> getOps() const { return ops.getArrayRef(); }
  bool hasResults() const { return !results.empty(); }
  /// Builds a loop of one trip behind the last op, which holds `copies` of them all.
  hlo::WhileOp buildLoop(mlir::IRMapping &copies);
  /// Lets that loop take the place of the ops.
  void replaceBy(hlo::WhileOp loop);

  /// One way to cut an op: the dimension of the batch in each input and result that has it.
  struct Cut {
    /// Whether its result is a sum over the batch.
    bool isSum = false;
    llvm::SmallDenseMap<mlir::Value, int64_t> dims = llvm::SmallDenseMap<mlir::Value, int64_t>();
  };

private:
  void grow(mlir::Operation *seed, Filter mayJoin);
  void select(mlir::Block &block);
  bool combinesSums(mlir::Operation *op) const;
  bool fits(mlir::Operation *op, mlir::Value input) const;
  void copy(mlir::Operation *op, mlir::ImplicitLocOpBuilder &b, mlir::IRMapping &copies) const;

  /// Of all ops that the batch reaches.
  llvm::DenseMap<mlir::Operation *, Cut> cuts;
  /// The ops that are taken, and the others among them that need their results.
  llvm::SetVector<mlir::Operation *> ops, followers;
  llvm::SmallVector<mlir::Value> results;
};

} // namespace hlogpu

#endif // HLOGPU_LIB_TRANSFORMS_FUSION_STRETCHES_H
