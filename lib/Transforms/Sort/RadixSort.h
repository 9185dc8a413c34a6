#ifndef HLOGPU_LIB_TRANSFORMS_SORT_RADIXSORT_H
#define HLOGPU_LIB_TRANSFORMS_SORT_RADIXSORT_H

#include "HloGpu/Dialect/Kernel/KernelOps.h"
#include "HloGpu/Target/TargetInfo.h"

namespace hlogpu {

/// Whether `hlogpu-tile-radix-sorts` can sort the whole rows, and is faster than merging.
bool prefersRadix(kernel::SortOp sort, const TargetInfo &target);

} // namespace hlogpu

#endif // HLOGPU_LIB_TRANSFORMS_SORT_RADIXSORT_H
