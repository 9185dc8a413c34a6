#ifndef HLOGPU_LIB_CONVERSION_LINALGTOSCF_REDUCTIONEMITTER_H
#define HLOGPU_LIB_CONVERSION_LINALGTOSCF_REDUCTIONEMITTER_H

#include "NodeEmitter.h"

namespace hlogpu {

/// Runs reductions along one axis together: lane by lane over a thread's steps, then across its
/// lanes, then across threads in one `kernel.reduce`.
class ReductionEmitter {
public:
  ReductionEmitter(ThreadBuilder &b, NodeEmitter &nodes, const Part &part, AxisId axis,
                   llvm::ArrayRef<NodeId> reductions)
      : b(b), nodes(nodes), part(part), axis(axis), reductions(reductions) {}

  /// Adds the values at a fragment's points.
  void accumulate(Fragment &fragment);
  /// Starts from the neutral element in all lanes of a fragment, as the state of a loop must.
  void clear(Fragment &fragment);
  llvm::SmallVector<mlir::Value> getState();
  void setState(mlir::ValueRange state);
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
  void foldLanes(Partial &partial);
  void combineThreads();

  ThreadBuilder &b;
  NodeEmitter &nodes;
  const Part &part;
  AxisId axis;
  Nodes reductions;
  std::vector<Partial> partials;
};

} // namespace hlogpu

#endif // HLOGPU_LIB_CONVERSION_LINALGTOSCF_REDUCTIONEMITTER_H
