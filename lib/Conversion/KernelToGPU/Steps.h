#ifndef HLOGPU_LIB_CONVERSION_KERNELTOGPU_STEPS_H
#define HLOGPU_LIB_CONVERSION_KERNELTOGPU_STEPS_H

#include "BlockBuilder.h"

#include "HloGpu/Dialect/Kernel/KernelOps.h"
#include "HloGpu/Target/TargetInfo.h"

#include "mlir/Dialect/GPU/IR/GPUDialect.h"

namespace hlogpu {

/// A kernel without a name that does nothing yet, and only reads its first `inputs` arguments.
/// With `hasGridBarrier`, its blocks may hand data to each other through the others.
mlir::gpu::GPUFuncOp createKernel(mlir::Location loc, mlir::TypeRange arguments, size_t inputs,
                                  int64_t threads, bool hasNarrowIndices, bool hasGridBarrier);

int64_t getSharedBytes(mlir::gpu::GPUFuncOp kernel);

/// Expands the cooperative steps of a kernel with `threads` threads in a block into shuffles,
/// barriers and shared memory.
void expandSteps(mlir::gpu::GPUFuncOp kernel, int64_t threads, const TargetInfo &target);

/// Builds what the step does, and returns its results.
Scalars expandNetwork(BlockBuilder &b, kernel::NetworkOp op);

} // namespace hlogpu

#endif // HLOGPU_LIB_CONVERSION_KERNELTOGPU_STEPS_H
