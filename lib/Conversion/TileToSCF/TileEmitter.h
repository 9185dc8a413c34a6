#ifndef HLOGPU_LIB_CONVERSION_LINALGTOSCF_TILEEMITTER_H
#define HLOGPU_LIB_CONVERSION_LINALGTOSCF_TILEEMITTER_H

#include "NodeEmitter.h"

#include "HloGpu/Analysis/ProductPlan.h"

namespace hlogpu {

/// One thread of a block that works on a product.
struct TileContext {
  ThreadBuilder &b;
  MemoryEmitter &memory;
  const ProductPlan &plan;
  llvm::ArrayRef<Buffer> buffers;
  /// One for each buffer, and then the counters.
  llvm::ArrayRef<mlir::Value> memrefs;
  const TargetInfo &target;
  IndexExpr thread;
  /// Where the block's tile starts along each axis but the depth.
  PerDim<IndexExpr> origin = {};
  /// Which of the blocks that share the depth it is.
  IndexExpr split = 0;
  /// The block's shared memory, and where each held factor starts in it.
  mlir::Value tiles = {};
  llvm::SmallVector<mlir::Value, kMostInnerProducts> held = {};

  /// Those of one team.
  int64_t getThreads() const { return plan.getSumWarps() * target.warpSize; }
  /// Those that hold the sums of a tile once.
  int64_t countHolders() const { return getThreads() / plan.tiling.depthWarps; }
  kernel::SumLayout getSumLayout() const;
  /// Where a factor's tile with that number starts along an axis.
  IndexExpr getStart(Dim dim, const IndexExpr &tile) const {
    return dim == kDepth ? tile * plan.tiling.depth : origin[dim];
  }
  /// `size` neighbouring positions along an axis.
  Step getStep(Dim dim, const IndexExpr &first, int64_t size) const;
  /// The thread's rows or columns of the sums, from `start` on.
  Indices getPositions(const kernel::Share &share, const IndexExpr &start) const;
};

/// An array of integers in the block's shared memory.
mlir::Value allocateShared(ThreadBuilder &b, int64_t size, unsigned bits, int64_t alignment = 16);

/// A variable for a number that is the same in all lanes of a warp. It passes through a shuffle,
/// after which ptxas knows that too, and computes what follows from it once for the warp.
IndexExpr makeUniform(const TileContext &context, const IndexExpr &number);

/// Builds `body` for both outcomes of a condition, and returns what the one that is taken yields.
llvm::SmallVector<mlir::Value>
branch(ThreadBuilder &b, mlir::Value condition, mlir::TypeRange types,
       llvm::function_ref<llvm::SmallVector<mlir::Value>(bool)> body);

/// Computes nodes of a product's graph at points of two of its axes.
class MatrixEmitter {
public:
  /// `roots` are the nodes that will be asked for.
  MatrixEmitter(const TileContext &context, Dim outer, Dim inner, const Nodes &roots);

  /// The loads that the roots need, and that move along `axis`.
  Nodes findLoads(const Axis &axis) const;
  NodeEmitter *operator->() { return &*nodes; }

private:
  Part part;
  std::optional<NodeEmitter> nodes;
};

/// Computes a thread's part of the tiles of one factor. Tiles are numbered along the depth.
class FactorEmitter {
public:
  const Factor &factor;

  /// Only the loads, which can then be under way while the thread does other work. Tiles of which
  /// the index algebra knows the same give values of the same types.
  llvm::SmallVector<mlir::Value> load(const IndexExpr &tile);

protected:
  FactorEmitter(const TileContext &context, const Factor &factor);

  /// A vector that the thread handles in each tile.
  struct Access {
    IndexExpr line, position, validity;
  };

  Fragment getFragment(const Access &access, const IndexExpr &tile, int64_t lanes) const;
  /// The fragment of an access, with the values of its loads. It takes those off the front of
  /// `loaded`, unless that is empty.
  Fragment resume(const Access &access, const IndexExpr &tile, mlir::ValueRange &loaded) const;

  const TileContext &context;
  ThreadBuilder &b;
  int64_t vector;
  MatrixEmitter nodes;
  Nodes loads;
  llvm::SmallVector<Access> accesses;

private:
  /// For each value of `load`, the element that each lane has. Two nibbles share a byte, for one.
  llvm::SmallVector<Lanes> layouts;
};

/// Brings the tiles of one factor into shared memory.
class TileEmitter : public FactorEmitter {
public:
  /// Its first stage starts at `base` in the shared memory.
  TileEmitter(const TileContext &context, const Factor &factor, int64_t base);

  /// Where stage `number` starts, counting round.
  IndexExpr getStage(const IndexExpr &number) const;
  /// For a factor that is copied. Nothing is read unless `isWanted` is at least 0.
  void copy(const IndexExpr &tile, const IndexExpr &stage, const IndexExpr &isWanted);
  /// For one that is computed, from what `load` has given.
  void store(const IndexExpr &tile, const IndexExpr &stage, mlir::ValueRange loaded);
  /// Either way, for a factor that has only one tile.
  void fillOnce() { factor.copied ? copy(0, 0, 0) : store(0, 0, {}); }

private:
  mlir::Value emitSlot(const Access &access, const IndexExpr &stage, int64_t further);
  /// Stores zeros instead unless `exists`, which may be null.
  void write(const Access &access, const IndexExpr &stage, const Lanes &values, mlir::Value exists);

  void listTurnedAccesses();
  /// Stores the vectors of `turned` accesses from `first` on, each across the lines of the tile.
  void writeTurned(const Access &first, const IndexExpr &stage, llvm::ArrayRef<Lanes> vectors);

  kernel::SwizzledTile layout;
  int64_t base;
  /// How many neighbouring lines a thread transposes together; 0 if the tile lies like its source.
  int64_t turned = 0;
};

/// Some tiles that follow each other along the depth.
struct TileRange {
  IndexExpr first, count;
  /// How many the block has taken before them, for the same results.
  IndexExpr earlier = 0;
};

/// Gets where the streamed factors' tiles start in shared memory, the tile's number and the loop's
/// state.
using TripBody = llvm::function_ref<llvm::SmallVector<mlir::Value>(
    mlir::ValueRange, const IndexExpr &, mlir::ValueRange)>;

/// How the threads that hold sums get their tiles, and agree on whether to take more.
struct Feed {
  /// Runs a body on each tile of a range, from a first state on, and returns the last. With bulk
  /// copies, matrix steps may still be adding to that state when the body ends.
  llvm::function_ref<llvm::SmallVector<mlir::Value>(const TileRange &, mlir::ValueRange, TripBody)>
      run;
  /// A body calls this once. It waits for all matrix steps but the `pending` latest, which must all
  /// be of this trip, and passes their sums on. The tiles of earlier trips are free from here on.
  llvm::function_ref<llvm::SmallVector<mlir::Value>(mlir::ValueRange sums, int64_t pending)> await;
  /// Whether a condition holds in any of them.
  llvm::function_ref<mlir::Value(mlir::Value)> vote;
};

/// What the block's split takes of a range.
TileRange splitTiles(const TileContext &context, const TileRange &range);

/// Runs `body` on each tile of the plan's factors, while the same threads fetch the next ones.
/// Afterwards the shared memory is free again.
llvm::SmallVector<mlir::Value> emitTrips(const TileContext &context, const TileRange &range,
                                         mlir::ValueRange state, TripBody body);

} // namespace hlogpu

#endif // HLOGPU_LIB_CONVERSION_LINALGTOSCF_TILEEMITTER_H
