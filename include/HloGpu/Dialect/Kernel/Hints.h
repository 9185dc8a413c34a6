#ifndef HLOGPU_DIALECT_KERNEL_HINTS_H
#define HLOGPU_DIALECT_KERNEL_HINTS_H

#include "llvm/ADT/StringRef.h"

namespace hlogpu::kernel {

/// On a `kernel.dispatch` or a `gpu.func`: how many of its blocks should fit one SM. The
/// assembler takes the registers that this leaves, and no more.
constexpr llvm::StringLiteral kResidentBlocksAttr = "kernel.resident_blocks";

} // namespace hlogpu::kernel

#endif // HLOGPU_DIALECT_KERNEL_HINTS_H
