#ifndef HLOGPU_LIB_CONVERSION_LINALGTOSCF_PRODUCTEMITTER_H
#define HLOGPU_LIB_CONVERSION_LINALGTOSCF_PRODUCTEMITTER_H

#include "TileEmitter.h"

namespace hlogpu {

/// Builds what thread number `thread` does in block number `block` of a kernel around a product.
void emitProduct(ThreadBuilder &b, const KernelPlan &plan, llvm::ArrayRef<mlir::Value> memrefs,
                 const PlanOptions &options, const IndexExpr &block, const IndexExpr &thread);

/// The same for a block whose stages are filled by bulk copies.
void emitRoles(TileContext &context, const IndexExpr &block);

/// Gets a block's turn, the number of its tile, and the loop's state.
using TurnBody = llvm::function_ref<llvm::SmallVector<mlir::Value>(
    const IndexExpr &, const IndexExpr &, mlir::ValueRange)>;
/// Builds a loop over every `step`-th turn of a block, or of a cluster that shares a factor.
void emitTurns(const TileContext &context, const IndexExpr &block, mlir::ValueRange state,
               TurnBody body, const IndexExpr &firstTurn = 0, int64_t step = 1);
/// Sets the origin to that of a tile. `rank` is the block's place in such a cluster.
void moveTo(TileContext &context, const IndexExpr &tile, const IndexExpr &rank = 0);
/// The tiles along the depth that hold any terms of a product that is no chain.
TileRange findTerms(const TileContext &context);

/// The sums of some products. Those of an attention are of weights `exp(score - maximum)` times a
/// fixed power of two, which add up to `total`.
struct Sums {
  Lanes sums, maximum = {}, total = {}, sibling = {};
  /// How many tiles along the depth the block has taken for them.
  IndexExpr tiles = 0;
};

/// The thread's share of the sums of the block's tile, whatever the kind of product.
Sums emitSums(const TileContext &context, const Feed &feed);
/// The sums of a direct tiling. Only the first warps along the depth have them.
Sums multiplyDirectly(const TileContext &context);
/// The thread's share of the sums of a chain. The held factors lie in shared memory already.
Sums emitChain(const TileContext &context, const Feed &feed);
/// The same for an attention, with one maximum and one total for each row.
Sums emitAttention(const TileContext &context, const Feed &feed);
/// Joins the sums over parts of the keys, which have all their values in each lane, and divides by
/// the total where the program does. The results have the program's own scale.
Sums mergeAttention(ThreadBuilder &b, const ProductPlan &plan, llvm::ArrayRef<Sums> parts);

/// Turns the sums over the block's share of the depth into the results of the tile with that
/// number.
void handOverAndStore(const TileContext &context, const Sums &sums, const IndexExpr &tile);
/// The same for a direct tiling of one warp, whose lanes store the runs that they hold.
void storeRuns(const TileContext &context, const Sums &sums);

} // namespace hlogpu

#endif // HLOGPU_LIB_CONVERSION_LINALGTOSCF_PRODUCTEMITTER_H
