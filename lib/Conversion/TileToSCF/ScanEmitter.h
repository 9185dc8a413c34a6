#ifndef HLOGPU_LIB_CONVERSION_LINALGTOSCF_SCANEMITTER_H
#define HLOGPU_LIB_CONVERSION_LINALGTOSCF_SCANEMITTER_H

#include "LimitEmitter.h"

namespace hlogpu {

/// Runs scans: across a thread's lanes, then across threads in one `kernel.prefix`, and then from
/// step to step, and from trip to trip or block to block. No neutral element is needed, as
/// positions past the end of the axis come last.
class ScanEmitter {
public:
  /// `memrefs` ends with the counters.
  ScanEmitter(ThreadBuilder &b, MemoryEmitter &memory, NodeEmitter &nodes, LimitEmitter &limits,
              const Part &part, llvm::ArrayRef<mlir::Value> memrefs)
      : b(b), memory(memory), nodes(nodes), limits(limits), part(part), memrefs(memrefs) {}

  /// Provides the scan's results in the fragments of a sweep. `blocks` and `workers` say where
  /// the thread stands along each axis.
  void run(NodeId scan, llvm::MutableArrayRef<Fragment> fragments, const Indices &blocks,
           const Indices &workers);

  /// Makes a scan go on from one trip of a loop to the next.
  void addCarry(NodeId scan, const Step &across);
  llvm::SmallVector<mlir::Value> getState();
  void setState(mlir::ValueRange state, mlir::Value isLaterTrip);
  /// `run` builds the next trips, which count what they carry from nothing, and sets their state.
  void runGroup(llvm::function_ref<void()> run);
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

  /// The same for all threads, some of whose sums do not exist.
  Sum combineExisting(NodeId scan, const Sum &sum);
  /// Publishes the block's sum, and returns that of the blocks before it.
  Sum lookBack(const LookBack &plan, const Sum &own, const Indices &blocks, const Indices &workers);
  void clearCounters(const LookBack &plan, const Indices &blocks, const Indices &workers);

  ThreadBuilder &b;
  MemoryEmitter &memory;
  NodeEmitter &nodes;
  LimitEmitter &limits;
  const Part &part;
  llvm::ArrayRef<mlir::Value> memrefs;
  /// By the scan and the step of the other axis: the trips so far in this group, and all before it.
  std::map<std::pair<NodeId, unsigned>, Sum> carries, bases;
};

/// Provides a sort's results in the fragments of a sweep, which cover its axis.
void emitSort(ThreadBuilder &b, NodeEmitter &nodes, const Part &part, NodeId sort,
              llvm::MutableArrayRef<Fragment> fragments);

} // namespace hlogpu

#endif // HLOGPU_LIB_CONVERSION_LINALGTOSCF_SCANEMITTER_H
