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

/// The thread's share of an attention's sums over part `split` of the keys. It has one maximum and
/// one total for each row.
Sums emitAttention(const TileContext &context, const IndexExpr &split);
/// Joins the sums over parts of the keys, which have all their values in each lane, and divides by
/// the total where the program does.
Sums mergeAttention(ThreadBuilder &b, const Softmax &softmax, llvm::ArrayRef<Sums> parts);

} // namespace hlogpu

#endif // HLOGPU_LIB_CONVERSION_LINALGTOSCF_PRODUCTEMITTER_H
