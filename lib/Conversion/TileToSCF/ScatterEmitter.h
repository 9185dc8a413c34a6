#ifndef HLOGPU_LIB_CONVERSION_LINALGTOSCF_SCATTEREMITTER_H
#define HLOGPU_LIB_CONVERSION_LINALGTOSCF_SCATTEREMITTER_H

#include "NodeEmitter.h"

namespace hlogpu {

/// Makes the updates of one scatter. All threads of a block must reach each method together.
class ScatterEmitter {
public:
  /// Clears the block's private copies, if it has any.
  ScatterEmitter(ThreadBuilder &b, MemoryEmitter &memory, NodeEmitter &nodes, const Part &part,
                 const Output &output, llvm::ArrayRef<mlir::Value> memrefs,
                 const TargetInfo &target, const IndexExpr &outerBlock, const IndexExpr &thread);

  /// Makes the updates at the points of a fragment, if `exists` holds or is null.
  void update(Fragment &fragment, mlir::Value exists);
  /// Hands the private copies on.
  void finish();

private:
  /// The combined values of neighbouring updates of one element.
  struct Run {
    /// The offset, or -1 for updates that are dropped.
    mlir::Value key;
    mlir::Value value;
  };

  mlir::Value combine(mlir::Value earlier, mlir::Value later);
  /// Deals `count` slots out to the block's threads.
  void forEachSlot(int64_t count, llvm::function_ref<void(const IndexExpr &)> body);

  void updateInOrder(const Indices &offsets, LanesList values);
  void updateAtomically(const Indices &offsets, const Lanes &values);
  void updateThroughTable(const IndexExpr &offset, mlir::Value value);
  void updateElement(mlir::Value buffer, const IndexExpr &offset, mlir::Value value);
  /// The most neighbouring elements of `buffer` that one atomic instruction updates.
  int64_t getAtomicWidth(mlir::Value buffer) const;
  mlir::Value isKept(const Run &run);
  mlir::Value hasRuns(llvm::ArrayRef<Run> updates);
  Run getRunBefore(llvm::ArrayRef<Run> updates);
  void updateRuns(llvm::ArrayRef<Run> updates);
  /// `conditions` has one for each row, which may be null.
  void updateRows(llvm::ArrayRef<IndexExpr> offsets, const Lanes &values,
                  llvm::ArrayRef<mlir::Value> conditions);

  ThreadBuilder &b;
  MemoryEmitter &memory;
  NodeEmitter &nodes;
  const Part &part;
  const Output &output;
  llvm::ArrayRef<mlir::Value> memrefs;
  const TargetInfo &target;
  IndexExpr thread;
  /// The first result, and the block's copies of it: those of one element lie side by side.
  mlir::Value result, copies;
  /// Where `copies` is a table of only some elements: the offset in each slot, or -1.
  mlir::Value owners;
  int64_t size;
  /// The offset of the first element that has copies.
  IndexExpr origin;
};

} // namespace hlogpu

#endif // HLOGPU_LIB_CONVERSION_LINALGTOSCF_SCATTEREMITTER_H
