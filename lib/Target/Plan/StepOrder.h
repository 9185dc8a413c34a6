#ifndef HLOGPU_LIB_TARGET_PLAN_STEPORDER_H
#define HLOGPU_LIB_TARGET_PLAN_STEPORDER_H

#include "Aliases.h"

namespace hlogpu {

/// The ops of a block that become steps. A launch or a call that frees more memory than it takes
/// comes as soon as it does so, but only if that lowers the peak by a tenth: steps that share less
/// memory can overlap more.
llvm::SmallVector<mlir::Operation *> orderSteps(mlir::Block &block, Aliases &aliases);

} // namespace hlogpu

#endif // HLOGPU_LIB_TARGET_PLAN_STEPORDER_H
