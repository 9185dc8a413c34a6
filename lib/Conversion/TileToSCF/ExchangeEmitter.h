#ifndef HLOGPU_LIB_CONVERSION_LINALGTOSCF_EXCHANGEEMITTER_H
#define HLOGPU_LIB_CONVERSION_LINALGTOSCF_EXCHANGEEMITTER_H

#include "NodeEmitter.h"

namespace hlogpu {

/// The row and the column of the tile that a block takes.
Indices placeTile(ThreadBuilder &b, NodeEmitter &nodes, const Part &part, const IndexExpr &block);

/// Reads the tile at `place` of each transposed stream with threads along the outer axis, and hands
/// it to the fragments.
/// `visit` gets the fragments in which the block reads, whose threads run along the outer axis.
void emitExchange(ThreadBuilder &b, NodeEmitter &nodes, const Part &part,
                  llvm::ArrayRef<Buffer> buffers, const TargetInfo &target,
                  const std::array<IndexExpr, 2> &place, const IndexExpr &thread,
                  llvm::MutableArrayRef<Fragment> fragments,
                  llvm::function_ref<void(Fragment &)> visit);

/// Stores the run that each thread has of a staged output, with threads side by side.
void emitStagedStore(ThreadBuilder &b, MemoryEmitter &memory, const Part &part, mlir::Value buffer,
                     const IndexExpr &thread, const Fragment &fragment,
                     llvm::ArrayRef<IndexExpr> offsets, llvm::ArrayRef<Element> elements);

} // namespace hlogpu

#endif // HLOGPU_LIB_CONVERSION_LINALGTOSCF_EXCHANGEEMITTER_H
