#ifndef HLOGPU_LIB_CONVERSION_LINALGTOSCF_PARTEMITTER_H
#define HLOGPU_LIB_CONVERSION_LINALGTOSCF_PARTEMITTER_H

#include "ThreadBuilder.h"

#include "HloGpu/Analysis/KernelPlan.h"

namespace hlogpu {

/// What only the run knows about the member that a block works on.
struct MemberPlace {
  /// Where the inner axis ends, unless the block's tile is sure to be whole.
  std::optional<IndexExpr> extent;
  /// The value of the axis's `blockVariable`.
  IndexExpr partial;
};

/// Builds what thread number `thread` does in the part's block number `block`. `memrefs` has one
/// entry for each of the plan's `buffers`.
void emitPart(ThreadBuilder &b, const Part &part, llvm::ArrayRef<Buffer> buffers,
              llvm::ArrayRef<mlir::Value> memrefs, const PlanOptions &options,
              const IndexExpr &block, const IndexExpr &thread,
              const std::optional<MemberPlace> &member = {});

} // namespace hlogpu

#endif // HLOGPU_LIB_CONVERSION_LINALGTOSCF_PARTEMITTER_H
