// The ops of StableHLO and CHLO that take several hlo ops to say.

#ifndef HLOGPU_LIB_CONVERSION_STABLEHLOTOHLO_RESTATE_H
#define HLOGPU_LIB_CONVERSION_STABLEHLOTOHLO_RESTATE_H

#include "mlir/IR/Operation.h"

namespace hlogpu {

/// Takes a name without its dialect.
bool isRestated(llvm::StringRef name);

/// Whether the op takes a list of sizes as an operand. `convert-upstream-to-hlo` evaluates those.
bool takesSizes(llvm::StringRef name);

/// Replaces such an op, or reports what is wrong with it. `attributes` include its properties.
mlir::FailureOr<mlir::Value> restate(mlir::Operation *op, mlir::DictionaryAttr attributes);

/// Passes the scalars that a combiner takes from outside as further operands, and so isolates it.
/// An op that cannot have more operands stays as it is. Returns the op or its replacement.
mlir::Operation *passCapturedValues(mlir::Operation *op);

} // namespace hlogpu

#endif // HLOGPU_LIB_CONVERSION_STABLEHLOTOHLO_RESTATE_H
