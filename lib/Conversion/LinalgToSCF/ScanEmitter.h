#ifndef HLOGPU_LIB_CONVERSION_LINALGTOSCF_SCANEMITTER_H
#define HLOGPU_LIB_CONVERSION_LINALGTOSCF_SCANEMITTER_H

#include "NodeEmitter.h"

namespace hlogpu {

/// Runs scans: across a thread's lanes, then across threads in one `kernel.prefix`, and then from
/// step to step and from trip to trip. No neutral element is needed, as positions past the end
/// of the axis come last.
class ScanEmitter {
public:
  ScanEmitter(ThreadBuilder &b, NodeEmitter &nodes, const Part &part)
      : b(b), nodes(nodes), part(part) {}

  /// Provides the scan's results in the fragments of a sweep. `worker` is the thread's place
  /// along the scanned axis.
  void run(NodeId scan, llvm::MutableArrayRef<Fragment> fragments, const IndexExpr &worker);

  /// Makes a scan go on from one trip of a loop to the next.
  void addCarry(NodeId scan, const Step &across);
  llvm::SmallVector<mlir::Value> getState();
  void setState(mlir::ValueRange state, mlir::Value isLaterTrip);
  void dropCarries() { carries.clear(); }

private:
  /// The combination of a range of positions, with one lane for each place across the axis.
  struct Sum {
    /// Empty if the range is empty.
    LanesList values = {};
    /// Whether it has any positions; null if that is certain.
    mlir::Value exists = {};
  };

  Sum append(NodeId scan, const Sum &earlier, const Sum &later);
  /// For each of `sums`, those of the threads before this one and of all threads.
  std::array<llvm::SmallVector<Sum>, 2> combineThreads(NodeId scan, llvm::ArrayRef<Sum> sums,
                                                       const IndexExpr &worker);

  ThreadBuilder &b;
  NodeEmitter &nodes;
  const Part &part;
  /// By the scan and the step of the other axis.
  std::map<std::pair<NodeId, unsigned>, Sum> carries;
};

} // namespace hlogpu

#endif // HLOGPU_LIB_CONVERSION_LINALGTOSCF_SCANEMITTER_H
