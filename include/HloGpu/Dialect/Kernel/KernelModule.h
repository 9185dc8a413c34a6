#ifndef HLOGPU_DIALECT_KERNEL_KERNELMODULE_H
#define HLOGPU_DIALECT_KERNEL_KERNELMODULE_H

#include "mlir/Dialect/GPU/IR/GPUDialect.h"

namespace hlogpu::kernel {

/// The name of the `gpu.module` that holds a program's kernels. Any other is another compiler's.
constexpr llvm::StringLiteral kModuleName = "kernels";

inline bool isForeign(mlir::gpu::GPUModuleOp module) { return module.getName() != kModuleName; }

} // namespace hlogpu::kernel

#endif // HLOGPU_DIALECT_KERNEL_KERNELMODULE_H
