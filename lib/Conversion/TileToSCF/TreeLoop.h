// A float sum that one thread adds term by term has an error that grows with its length. So a long
// loop runs in groups of trips, and groups of such groups, each of which has a sum of its own.

#ifndef HLOGPU_LIB_CONVERSION_LINALGTOSCF_TREELOOP_H
#define HLOGPU_LIB_CONVERSION_LINALGTOSCF_TREELOOP_H

#include "ThreadBuilder.h"

#include "HloGpu/Analysis/ScalarGraph.h"
#include "HloGpu/Target/TargetInfo.h"

namespace hlogpu {

/// The most terms that a thread may combine one after the other for a loop, a reduction or a scan.
/// There is no limit if its combiner does not round.
int64_t getLongestChain(const ScalarGraph &graph, NodeId owner, const TargetInfo &target);

struct TreeLoop {
  using State = llvm::SmallVector<mlir::Value>;
  /// Runs the trips of a group from a state of its own, and returns their last.
  using Group = llvm::function_ref<State(mlir::ValueRange)>;

  /// Like `ThreadBuilder::loop`.
  State emit(const IndexExpr &trips, mlir::ValueRange state) const;

  ThreadBuilder &b;
  /// The most terms in a row, and the terms of one trip.
  int64_t longestChain, terms;
  /// Gets the trip's number, its place in its group, and the state.
  llvm::function_ref<State(const IndexExpr &, const IndexExpr &, mlir::ValueRange)> trip;
  /// Gets a group's place among its siblings and the state before it, and returns that after it.
  llvm::function_ref<State(const IndexExpr &, mlir::ValueRange, Group)> group;
};

/// A `TreeLoop::group` for a state of plain float sums.
TreeLoop::State addGroup(ThreadBuilder &b, mlir::ValueRange sums, TreeLoop::Group group);

} // namespace hlogpu

#endif // HLOGPU_LIB_CONVERSION_LINALGTOSCF_TREELOOP_H
