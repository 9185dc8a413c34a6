#ifndef HLOGPU_LIB_CONVERSION_KERNELTOGPU_SHARDMEMORY_H
#define HLOGPU_LIB_CONVERSION_KERNELTOGPU_SHARDMEMORY_H

#include "HloGpu/Dialect/Kernel/KernelOps.h"
#include "HloGpu/Runtime/Plan.h"
#include "HloGpu/Target/TargetInfo.h"

#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "llvm/ADT/MapVector.h"

namespace hlogpu {

/// Where the buffers of one shard's plan lie.
struct ShardMemory {
  /// Some elements of one of the kernel's arguments. Each shard's are `stride` further on.
  struct Slice {
    unsigned argument;
    int64_t stride = 0, offset = 0;
  };

  /// Memory for buffers of one type that never live at the same time.
  struct Home {
    mlir::MemRefType type;
    /// Null for shared memory.
    std::optional<Slice> slice = {};
    /// The parameter that is copied here first, and the result that is copied from here last.
    std::optional<Slice> source = {}, target = {};
    /// Whether a matrix unit reads it from shared memory.
    bool isSwizzled = false;
  };

  /// The kernel's arguments are the op's inputs, the `constants`, its results, and the `scratch`.
  /// An SM is to hold `resident` blocks.
  ShardMemory(kernel::ShardsOp op, mlir::FunctionType function, const runtime::PlanT &plan,
              llvm::ArrayRef<mlir::gpu::GPUFuncOp> kernels,
              llvm::ArrayRef<mlir::TypedAttr> constants, int64_t resident,
              const TargetInfo &target);

  llvm::SmallVector<Home> homes;
  /// For each of the plan's buffers.
  llvm::SmallVector<unsigned> homeOf;
  /// For each type of element, how many each shard needs.
  llvm::MapVector<mlir::Type, int64_t> scratch;
};

} // namespace hlogpu

#endif // HLOGPU_LIB_CONVERSION_KERNELTOGPU_SHARDMEMORY_H
