#ifndef HLOGPU_DIALECT_KERNEL_KERNELOPS_H
#define HLOGPU_DIALECT_KERNEL_KERNELOPS_H

#include "mlir/Bytecode/BytecodeOpInterface.h"
#include "mlir/IR/BuiltinTypes.h"
#include "mlir/IR/OpImplementation.h"
#include "mlir/IR/SymbolTable.h"
#include "mlir/IR/TypeUtilities.h"
#include "mlir/Interfaces/ControlFlowInterfaces.h"
#include "mlir/Interfaces/InferTypeOpInterface.h"
#include "mlir/Interfaces/SideEffectInterfaces.h"

#include "HloGpu/Dialect/Kernel/KernelDialect.h.inc"
#include "HloGpu/Dialect/Kernel/KernelEnums.h.inc"

#define GET_ATTRDEF_CLASSES
#include "HloGpu/Dialect/Kernel/KernelAttrs.h.inc"

#define GET_OP_CLASSES
#include "HloGpu/Dialect/Kernel/KernelOps.h.inc"

namespace hlogpu::kernel {

/// On a `gpu.func`: 32 where all its `index` values fit in that many bits. Absent means 64.
constexpr llvm::StringLiteral kIndexBitsAttr = "kernel.index_bits";

/// A `kernel.reduce` passes at most this many partial values of each input through shared memory
/// at a time.
constexpr int64_t kMaxPartials = 2048;

/// No figure of a `#kernel.split` is larger, except for its blocks.
constexpr int64_t kMostInSplit = 1024;

/// Even the smallest slice of a GPU runs this many blocks at once.
constexpr int64_t kFewestResidentBlocks = 8;

/// On a loop at the hlo or linalg level: it is part of a kernel rather than launching any.
constexpr llvm::StringLiteral kInKernelAttr = "hlogpu.in_kernel";

/// On a linalg op that sums products: its f32 factors may be rounded to TF32.
constexpr llvm::StringLiteral kTf32Attr = "hlogpu.tf32";

/// The type in which an element lies in memory: `i8` for `i1`, `i64` for `index`, else itself.
mlir::Type getStorageType(mlir::Type element);

/// The flat buffer through which a kernel sees a tensor.
mlir::MemRefType getBufferType(mlir::Type tensor);

/// Checks what a region of the op takes, and what its `kernel.yield` gives back.
mlir::LogicalResult verifySignature(mlir::Operation *op, mlir::TypeRange arguments,
                                    mlir::TypeRange results, unsigned region = 0);

/// Replaces a fusion by the ops in it.
void inlineFusion(FusionOp fusion);

} // namespace hlogpu::kernel

#endif // HLOGPU_DIALECT_KERNEL_KERNELOPS_H
