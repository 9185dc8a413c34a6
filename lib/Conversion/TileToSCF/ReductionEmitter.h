#ifndef HLOGPU_LIB_CONVERSION_LINALGTOSCF_REDUCTIONEMITTER_H
#define HLOGPU_LIB_CONVERSION_LINALGTOSCF_REDUCTIONEMITTER_H

#include "NodeEmitter.h"

namespace hlogpu {

/// Runs reductions along one axis together: within a thread, and then across threads in one
/// `kernel.reduce`. A CPU combines its steps lane by lane, in vectors. A GPU combines the lanes of
/// each step first, which leaves one value to mask and to keep in a register.
class ReductionEmitter {
public:
  ReductionEmitter(ThreadBuilder &b, NodeEmitter &nodes, const Part &part, AxisId axis,
                   llvm::ArrayRef<NodeId> reductions, const TargetInfo &target)
      : b(b), nodes(nodes), part(part), axis(axis), reductions(reductions),
        foldsSteps(target.isGpu()) {}

  /// Adds the values at a fragment's points.
  void accumulate(Fragment &fragment);
  /// Starts from the neutral element in all lanes of a fragment, as the state of a loop must.
  void clear(Fragment &fragment);
  llvm::SmallVector<mlir::Value> getState();
  void setState(mlir::ValueRange state);
  /// Combines the state with one that holds earlier values.
  void prepend(mlir::ValueRange earlier);
  /// Makes the results known to the node emitter.
  void finish();

private:
  /// What one thread has gathered of one reduction, for one step of the other axis.
  struct Partial {
    NodeId reduction;
    /// Describes the lanes of `values`.
    Fragment layout;
    LanesList values;
  };

  Partial *find(NodeId reduction, const Fragment &fragment);
  LanesList getNeutral(NodeId reduction, Fragment &fragment);
  LanesList combine(NodeId reduction, const LanesList &lhs, const LanesList &rhs);
  /// `count` places along the axis of a value, from `first` on.
  Lanes take(const Fragment &layout, const Lanes &value, size_t first, size_t count) const;
  /// The values that a fragment adds to a reduction. Contracted products are added up already where
  /// steps are folded.
  Partial getStep(NodeId reduction, Fragment &fragment);
  /// Leaves one lane along the axis.
  void foldLanes(Partial &partial);
  /// Halves the lanes along the axis until one is left.
  LanesList foldInHalves(const Fragment &layout, LanesList values,
                         llvm::function_ref<LanesList(const LanesList &, const LanesList &)> join);
  LanesList foldRescaling(const Partial &partial);
  void combineThreads();

  ThreadBuilder &b;
  NodeEmitter &nodes;
  const Part &part;
  AxisId axis;
  Nodes reductions;
  bool foldsSteps;
  std::vector<Partial> partials;
};

} // namespace hlogpu

#endif // HLOGPU_LIB_CONVERSION_LINALGTOSCF_REDUCTIONEMITTER_H
