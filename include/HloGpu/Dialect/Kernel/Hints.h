#ifndef HLOGPU_DIALECT_KERNEL_HINTS_H
#define HLOGPU_DIALECT_KERNEL_HINTS_H

#include "llvm/ADT/StringRef.h"

namespace hlogpu::kernel {

/// On a `kernel.dispatch` or a `gpu.func`: how many of its blocks should fit one SM. The
/// assembler takes the registers that this leaves, and no more.
constexpr llvm::StringLiteral kResidentBlocksAttr = "kernel.resident_blocks";

/// On a kernel at the llvm level: the bytes of shared memory that its launch must ask for.
constexpr llvm::StringLiteral kSharedBytesAttr = "kernel.shared_bytes";

/// On a kernel: it reads parameters of the program before it waits for the launch ahead.
constexpr llvm::StringLiteral kReadsEarlyAttr = "kernel.reads_early";

/// On a function that `kernel.shards` calls: the warps of the block that runs it.
constexpr llvm::StringLiteral kWarpsAttr = "kernel.warps";

/// On a fusion: each block is to compute one tile of the results. For each dimension of the first
/// result, it lists the number of tiles and then their size.
constexpr llvm::StringLiteral kTilesAttr = "kernel.tiles";

/// On a `gpu.shuffle` up or down: a lane does not use the result if its source lies in another row
/// of the warp. See `TargetInfo::rowSize`.
constexpr llvm::StringLiteral kInRowAttr = "kernel.in_row";

/// On the addition of a constant to an index in a shard: no bit is set in both.
constexpr llvm::StringLiteral kDisjointAttr = "kernel.disjoint";

/// On a store: several threads may write the same element at once, and any of them may win.
constexpr llvm::StringLiteral kMayCollideAttr = "kernel.may_collide";

} // namespace hlogpu::kernel

#endif // HLOGPU_DIALECT_KERNEL_HINTS_H
