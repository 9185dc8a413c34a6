#ifndef HLOGPU_LIB_TARGET_PLAN_STEPORDER_H
#define HLOGPU_LIB_TARGET_PLAN_STEPORDER_H

#include "llvm/ADT/ArrayRef.h"
#include "llvm/ADT/SmallVector.h"

namespace hlogpu {

/// What the order of a block's steps needs to know of each.
struct StepMemory {
  /// The earlier steps whose results it reads, once each.
  llvm::SmallVector<unsigned> producers;
  /// Of its results. They live until the last step that reads any.
  int64_t bytes = 0;
  bool isMovable = false;
};

/// An order in which each movable step that frees more memory than it takes runs as soon as it
/// does so. The given order stays, unless that lowers the peak by a tenth: steps that share less
/// memory can overlap more.
llvm::SmallVector<unsigned> orderSteps(llvm::ArrayRef<StepMemory> steps);

} // namespace hlogpu

#endif // HLOGPU_LIB_TARGET_PLAN_STEPORDER_H
