#ifndef HLOGPU_CONVERSION_REFERENCE_H
#define HLOGPU_CONVERSION_REFERENCE_H

#include "mlir/Pass/PassManager.h"

namespace hlogpu {

/// Takes a module from the linalg level to the LLVM dialect as plain loops, one nest for each op.
/// Each function then takes a pointer for each argument and then for each result, and calls only
/// the C library. `manager` is on the module.
void buildReferencePipeline(mlir::OpPassManager &manager);

} // namespace hlogpu

#endif // HLOGPU_CONVERSION_REFERENCE_H
