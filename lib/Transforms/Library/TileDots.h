#ifndef HLOGPU_LIB_TRANSFORMS_LIBRARY_TILEDOTS_H
#define HLOGPU_LIB_TRANSFORMS_LIBRARY_TILEDOTS_H

#include "Calls.h"

namespace hlogpu::library {

/// Stores a convolution's operands so that a CPU reads whole vectors. Returns why not, or nothing.
llvm::StringRef arrangeConvolution(mlir::Operation *op, const TargetInfo &target);

} // namespace hlogpu::library

#endif // HLOGPU_LIB_TRANSFORMS_LIBRARY_TILEDOTS_H
