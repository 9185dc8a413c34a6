#ifndef HLOGPU_LIB_CONVERSION_KERNELTOLLVM_AMDSHUFFLES_H
#define HLOGPU_LIB_CONVERSION_KERNELTOLLVM_AMDSHUFFLES_H

#include "mlir/Dialect/AMDGPU/Utils/Chipset.h"
#include "mlir/IR/Operation.h"

namespace hlogpu {

/// Rewrites each `gpu.shuffle` by a constant that DPP, a permlane or a read of one lane can do. The
/// others are left for upstream, whose `ds_bpermute` goes through the shared memory's crossbar.
void lowerAmdShuffles(mlir::Operation *kernels, mlir::amdgpu::Chipset chip);

} // namespace hlogpu

#endif // HLOGPU_LIB_CONVERSION_KERNELTOLLVM_AMDSHUFFLES_H
