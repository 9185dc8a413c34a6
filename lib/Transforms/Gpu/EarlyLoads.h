#ifndef HLOGPU_LIB_TRANSFORMS_GPU_EARLYLOADS_H
#define HLOGPU_LIB_TRANSFORMS_GPU_EARLYLOADS_H

#include "mlir/IR/Builders.h"

namespace hlogpu {

/// Moves the first reads of the `ready` buffers to the start of a kernel's `body`, up to `bytes` of
/// them into a thread's registers. Then calls `wait` at the place behind them, once on each path,
/// where the kernel has touched no other memory yet. Returns whether it has moved any.
bool loadEarly(mlir::Block &body, llvm::ArrayRef<mlir::Value> ready, int64_t bytes,
               llvm::function_ref<void(mlir::OpBuilder &)> wait);

} // namespace hlogpu

#endif // HLOGPU_LIB_TRANSFORMS_GPU_EARLYLOADS_H
