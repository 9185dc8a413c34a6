#ifndef HLOGPU_LIB_TRANSFORMS_FUSION_BATCHDIMS_H
#define HLOGPU_LIB_TRANSFORMS_FUSION_BATCHDIMS_H

#include "RunningSums.h"

#include "llvm/ADT/IntEqClasses.h"

namespace hlogpu {

/// Finds the batches of a loop. A *batch* is a set of dimensions, one at most of each value, along
/// which nothing in the loop mixes elements. If all of them are cut into the same number of equal
/// runs, the loop can be run on each run by itself. Values without such a dimension are needed
/// whole by each. Only the terms of a running sum may add up along a batch.
class BatchDims {
public:
  using Batch = unsigned;

  /// The loop must have static tensors only.
  explicit BatchDims(hlo::WhileOp loop);

  /// The batches of the state and of its terms, each with the most shards that it can be cut into.
  llvm::SmallVector<std::pair<Batch, int64_t>> getBatches() const;
  /// The dimension of a batch in a value of the loop, or in one use of any value. Those from
  /// outside may be cut differently for each use.
  std::optional<int64_t> find(Batch batch, mlir::Value value) const;
  std::optional<int64_t> find(Batch batch, mlir::OpOperand &use) const;

  /// Whether each shard collects its own part of this number in the state.
  bool isPartial(Batch batch, unsigned number) const {
    return sums.contains(number) && addsUp(batch, sums.at(number).front());
  }

private:
  /// A value or a use.
  using Key = void *;
  Key getKey(mlir::OpOperand &use) const;
  std::optional<int64_t> find(Batch batch, Key key) const;
  bool addsUp(Batch batch, mlir::Operation *term) const;
  /// The node of its first dimension; the others follow.
  unsigned getNodes(Key key, mlir::Value value);
  unsigned getNodes(mlir::Value value) { return getNodes(value.getAsOpaquePointer(), value); }
  unsigned getNodes(mlir::OpOperand &use) { return getNodes(getKey(use), use.get()); }
  void tieWhole(unsigned first, unsigned second, mlir::Value like);
  void visitLoop(hlo::WhileOp nested);
  void visit(mlir::Operation *op);

  hlo::WhileOp loop;
  RunningSums sums;
  llvm::DenseSet<mlir::Operation *> terms;
  /// For each key, its first node and its rank.
  llvm::DenseMap<Key, std::pair<unsigned, unsigned>> nodes;
  llvm::SmallVector<int64_t> sizes;
  llvm::IntEqClasses classes;
  /// The nodes along which some op mixes elements.
  llvm::SmallVector<unsigned> mixed;
  /// Reductions that only ask whether any element of a vectorised loop goes on.
  llvm::DenseSet<mlir::Operation *> votes;
};

/// Visits a loop, and the ops in it and in its nested loops and branches, but not in combiners.
void walkControl(mlir::Operation *root, llvm::function_ref<void(mlir::Operation *)> visit);

} // namespace hlogpu

#endif // HLOGPU_LIB_TRANSFORMS_FUSION_BATCHDIMS_H
