#ifndef HLOGPU_LIB_CONVERSION_LINALGTOSCF_PRODUCTEMITTER_H
#define HLOGPU_LIB_CONVERSION_LINALGTOSCF_PRODUCTEMITTER_H

#include "TileEmitter.h"

namespace hlogpu {

/// Builds what thread number `thread` does in block number `block` of a kernel around a product.
void emitProduct(ThreadBuilder &b, const KernelPlan &plan, llvm::ArrayRef<mlir::Value> memrefs,
                 const PlanOptions &options, const IndexExpr &block, const IndexExpr &thread);

/// The sums of some products. Those of an attention are of weights `exp(score - maximum)`, which
/// add up to `total`.
struct Sums {
  Lanes sums, maximum = {}, total = {};
};

/// The keys that the rows of a block's tile see.
struct Keys {
  TileRange tiles;
  /// Those that pass the tests in all rows.
  IndexExpr innerFirst, innerEnd;
};

/// For all lanes of a warp together.
Keys findKeys(const TileContext &context);
/// The thread's share of an attention's sums, with one maximum and one total for each row. The
/// queries lie at the start of the shared memory.
Sums emitAttention(const TileContext &context, Trips trips);
/// Joins the sums over parts of the keys, which have all their values in each lane, and divides by
/// the total where the program does.
Sums mergeAttention(ThreadBuilder &b, const Softmax &softmax, llvm::ArrayRef<Sums> parts);

/// Turns the sums over part `split` of the depth into the results of the tile with that number.
void handOverAndStore(const TileContext &context, const Sums &sums, const IndexExpr &tile,
                      const IndexExpr &split);
/// The same for whole sums of a `wgmma`, with neither shared memory nor a barrier.
void storeFromRegisters(const TileContext &context, const Sums &sums);

} // namespace hlogpu

#endif // HLOGPU_LIB_CONVERSION_LINALGTOSCF_PRODUCTEMITTER_H
