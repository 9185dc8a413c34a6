#ifndef HLOGPU_LIB_CONVERSION_LINALGTOSCF_BULKEMITTER_H
#define HLOGPU_LIB_CONVERSION_LINALGTOSCF_BULKEMITTER_H

#include "TileEmitter.h"

namespace hlogpu {

/// An array of mbarriers. The barrier that must follow their set-up is left to the caller, here and
/// in the classes that have some.
class Mbarriers {
public:
  Mbarriers(const TileContext &context, int64_t count, int64_t arrivals);

  /// For a whole warp.
  void arrive(const IndexExpr &number, bool isMulticast = false, bool publishes = false) const;
  /// Round -1 has always ended.
  void pass(const IndexExpr &number, const IndexExpr &round) const;

  const mlir::Value array;

private:
  ThreadBuilder &b;
};

/// Stages in shared memory that one thread, the producer, fills by bulk copies, and that the warps
/// with the sums drain. Each has an mbarrier that says it is full, and one that says it is free.
///
/// Both sides count the fillings. Number `n` goes to stage `n % stages`, in round `n / stages` of
/// both mbarriers.
class Ring {
public:
  /// The stages of the factors start at `base`. They take the block's maps from `firstMap` on.
  Ring(const TileContext &context, llvm::ArrayRef<Factor> factors, int64_t base, int64_t stages,
       const IndexExpr &block, int64_t firstMap);

  /// Copies the tiles with the number `tile` along the depth, once the stage is free.
  void fill(const IndexExpr &filling, const IndexExpr &tile);

  /// Waits for a filling, and returns where each factor's tile starts.
  llvm::SmallVector<mlir::Value, 2> take(const IndexExpr &filling);
  void release(const IndexExpr &filling);

private:
  mlir::Value emitSlot(size_t factor, const IndexExpr &filling);

  const TileContext &context;
  ThreadBuilder &b;
  llvm::ArrayRef<Factor> factors;
  int64_t base, stages;
  Mbarriers isFull, isFree;
  llvm::SmallVector<kernel::TensorMapOp, 2> maps;
};

/// The held factors of a chain. Unless bulk copies can bring them all, the warps with the sums
/// compute them at the start of each turn.
class HeldFactors {
public:
  HeldFactors(const TileContext &context, const IndexExpr &block);

  /// For the producer.
  void fill(const IndexExpr &turn);

  /// Returns where each factor starts.
  llvm::SmallVector<mlir::Value, 2> take(const IndexExpr &turn);
  void release(const IndexExpr &turn);

private:
  const TileContext &context;
  std::optional<Ring> ring;
  std::optional<Mbarriers> isFull, isFree;
};

/// One vote in each turn among the warps with the sums, whose outcome the producer learns too. The
/// turns use two sets of votes in alternation, since a warp may vote before all have counted the
/// last ones.
class Ballot {
public:
  explicit Ballot(const TileContext &context);

  void cast(mlir::Value condition, const IndexExpr &turn);
  /// Waits for all votes, and returns whether any condition held.
  mlir::Value count(const IndexExpr &turn);

private:
  IndexExpr getStart(const IndexExpr &turn) const;

  const TileContext &context;
  Mbarriers hasAll;
  mlir::Value votes;
};

} // namespace hlogpu

#endif // HLOGPU_LIB_CONVERSION_LINALGTOSCF_BULKEMITTER_H
