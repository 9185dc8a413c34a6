#ifndef HLOGPU_LIB_CONVERSION_KERNELTOGPU_RESIDENTGRID_H
#define HLOGPU_LIB_CONVERSION_KERNELTOGPU_RESIDENTGRID_H

#include "Phases.h"

#include "HloGpu/Target/TargetInfo.h"

namespace hlogpu {

/// The blocks that stay through all trips, by the barrier that they meet at.
struct ResidentGrid {
  enum Kind : uint8_t { Block, Cluster, Grid } kind;
  int64_t blocks, threads;
};

/// Such a kernel needs blocks of the size that it was written for.
bool hasBarrier(mlir::gpu::GPUFuncOp kernel);

/// The fastest resident grid for a loop, which `isNested` in other control flow. The error says why
/// launches are better.
llvm::Expected<ResidentGrid> chooseResidentGrid(const PhasedLoop &loop, bool isNested,
                                                const TargetInfo &target);

} // namespace hlogpu

#endif // HLOGPU_LIB_CONVERSION_KERNELTOGPU_RESIDENTGRID_H
