#ifndef HLOGPU_CONVERSION_MATRIXSTEPS_H
#define HLOGPU_CONVERSION_MATRIXSTEPS_H

#include "HloGpu/Dialect/Kernel/KernelOps.h"

#include "mlir/Dialect/GPU/IR/GPUDialect.h"

namespace hlogpu {

/// Each of these expands the `kernel.mma`s in a kernel or a module of them, and the steps that fill
/// their tiles. Those for one vendor fail on another's unit. `roundsToEven` picks the conversion to
/// TF32 that takes one instruction, but needs sm_90.
mlir::LogicalResult expandMatrixStepsForNvidia(mlir::Operation *kernels, bool roundsToEven);
mlir::LogicalResult expandMatrixStepsForAmd(mlir::Operation *kernels, llvm::StringRef chip);
/// Into loads, shuffles and plain arithmetic, with each sum where its unit would have it.
void expandMatrixStepsPortably(mlir::Operation *kernels, int64_t warpSize);

/// The relative error that NVIDIA's units add to the products of a program that has been through
/// their expansion; 0 if it has none.
double getProductError(mlir::ModuleOp program);

} // namespace hlogpu

#endif // HLOGPU_CONVERSION_MATRIXSTEPS_H
