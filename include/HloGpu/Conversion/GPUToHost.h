#ifndef HLOGPU_CONVERSION_GPUTOHOST_H
#define HLOGPU_CONVERSION_GPUTOHOST_H

#include "mlir/IR/Builders.h"

namespace hlogpu {

/// Reads the `count` buffer addresses from the array that a CPU kernel is given.
llvm::SmallVector<mlir::Value> loadKernelArguments(mlir::ImplicitLocOpBuilder &b, mlir::Value array,
                                                   unsigned count);

} // namespace hlogpu

#endif // HLOGPU_CONVERSION_GPUTOHOST_H
