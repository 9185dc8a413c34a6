// The two forms of a kernel. Fusion and the scheduler weigh thousands of candidates as
// `KernelPlan`s, and the chosen one stands in the IR as a `tile.kernel`. Each converts to the other
// without loss.

#ifndef HLOGPU_SCHEDULE_TILEFORM_H
#define HLOGPU_SCHEDULE_TILEFORM_H

#include "HloGpu/Analysis/ProductPlan.h"
#include "HloGpu/Dialect/Tile/TileOps.h"

namespace hlogpu {

/// Whether the kernel returns the buffer. Such buffers are its results, in the order of the plan.
inline bool isReturned(const Buffer &buffer) {
  return buffer.role == Buffer::Result || buffer.init;
}

/// Replaces the body of a kernel that has the plan's inputs and results.
void writeKernel(const KernelPlan &plan, tile::KernelOp kernel);

/// The plan has the kernel's results as its first buffers, and then its inputs.
llvm::Expected<KernelPlan> readKernel(tile::KernelOp kernel, const TargetInfo &target);

} // namespace hlogpu

#endif // HLOGPU_SCHEDULE_TILEFORM_H
