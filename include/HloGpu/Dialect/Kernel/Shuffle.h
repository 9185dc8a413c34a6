#ifndef HLOGPU_DIALECT_KERNEL_SHUFFLE_H
#define HLOGPU_DIALECT_KERNEL_SHUFFLE_H

#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/IR/ImplicitLocOpBuilder.h"

namespace hlogpu::kernel {

/// A `gpu.shuffle` of a scalar of any width, in words of 32 bits. `offset` is an `i32`, and
/// `isInRow` stands for `kInRowAttr`.
mlir::Value shuffle(mlir::ImplicitLocOpBuilder &b, mlir::Value value, mlir::gpu::ShuffleMode mode,
                    mlir::Value offset, int64_t warpSize, bool isInRow = false);

} // namespace hlogpu::kernel

#endif // HLOGPU_DIALECT_KERNEL_SHUFFLE_H
