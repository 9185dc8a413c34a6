#ifndef HLOGPU_SCHEDULE_SORTLIMITS_H
#define HLOGPU_SCHEDULE_SORTLIMITS_H

#include "HloGpu/Target/TargetInfo.h"

#include "mlir/IR/TypeRange.h"

namespace hlogpu {

/// The longest row of a `kernel.short_sort` on these elements that the scheduler surely accepts.
int64_t getLongestShortSort(mlir::TypeRange elements, const TargetInfo &target);

} // namespace hlogpu

#endif // HLOGPU_SCHEDULE_SORTLIMITS_H
