#ifndef HLOGPU_LIB_CONVERSION_LINALGTOSCF_INPLACE_H
#define HLOGPU_LIB_CONVERSION_LINALGTOSCF_INPLACE_H

#include "HloGpu/Analysis/KernelPlan.h"

namespace hlogpu {

/// For an input's buffer, the result's that it is loaded from.
using Homes = llvm::DenseMap<unsigned, unsigned>;

/// Lets kernels such as an optimiser's write a result over the parameter that
/// `hlo.aliases` offers for it, and those in a loop write its next state over the last.
class Donations {
public:
  /// Looks at all of the IR now, so that `take` can run in parallel.
  explicit Donations(mlir::Operation *root);

  /// Makes each such input the `init` of its result, and leaves its own buffer without a tensor.
  Homes take(kernel::FusionOp fusion, KernelPlan &plan) const;

private:
  /// Notes that `result` should end up where `old` lies, if its kernel is the last to read that.
  void offer(mlir::Value old, mlir::Value result);

  /// For a fusion's result, the argument of its body that nothing needs after it.
  llvm::DenseMap<mlir::Value, mlir::Value> offers;
};

} // namespace hlogpu

#endif // HLOGPU_LIB_CONVERSION_LINALGTOSCF_INPLACE_H
