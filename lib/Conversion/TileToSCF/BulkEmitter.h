#ifndef HLOGPU_LIB_CONVERSION_LINALGTOSCF_BULKEMITTER_H
#define HLOGPU_LIB_CONVERSION_LINALGTOSCF_BULKEMITTER_H

#include "TileEmitter.h"

namespace hlogpu {

/// Stages in shared memory that one thread, the producer, fills by bulk copies, and that the warps
/// with the sums drain. Each has an mbarrier that says it is full, and one that says it is free.
///
/// Both sides count the fillings. Number `n` goes to stage `n % stages`, in round `n / stages` of
/// both mbarriers.
class Ring {
public:
  /// The stages of the factors start at `base`. The barrier that the mbarriers need is left to the
  /// caller.
  Ring(const TileContext &context, llvm::ArrayRef<Factor> factors, int64_t base, int64_t stages);

  /// For the producer's whole warp, before any filling. Takes a map for each factor from `first`
  /// on.
  void describe(const IndexExpr &first);
  /// Copies the tiles with the number `tile` along the depth, once the stage is free.
  void fill(const IndexExpr &filling, const IndexExpr &tile);

  /// Waits for a filling, and returns where each factor's tile starts.
  llvm::SmallVector<mlir::Value, 2> take(const IndexExpr &filling);
  void release(const IndexExpr &filling);

private:
  enum Mbarrier : uint8_t { kFull, kFree };

  mlir::Value emitMbarrier(Mbarrier mbarrier, const IndexExpr &filling);
  void pass(Mbarrier mbarrier, const IndexExpr &filling);
  mlir::Value emitSlot(size_t factor, const IndexExpr &filling);

  const TileContext &context;
  ThreadBuilder &b;
  llvm::ArrayRef<Factor> factors;
  int64_t base, stages;
  mlir::Value mbarriers;
  llvm::SmallVector<kernel::TensorMapOp, 2> maps;
};

/// One vote in each turn among the warps with the sums, whose outcome the producer learns too. No
/// warp can vote again before all have counted, since it first needs the next turn's held factors.
class Ballot {
public:
  /// The barrier that its mbarrier needs is left to the caller.
  explicit Ballot(const TileContext &context);

  void cast(mlir::Value condition);
  /// Waits for all votes, and returns whether any condition held.
  mlir::Value count(const IndexExpr &turn);

private:
  const TileContext &context;
  ThreadBuilder &b;
  mlir::Value mbarrier, votes;
};

} // namespace hlogpu

#endif // HLOGPU_LIB_CONVERSION_LINALGTOSCF_BULKEMITTER_H
