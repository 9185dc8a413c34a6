// StableHLO as MLIR's bytecode: plain, or as VHLO, the versioned form of portable artifacts.
//
// Upstream's reader does the container. What the dialects encode themselves is decoded here,
// straight into builtin and hlo types and attributes.

#ifndef HLOGPU_LIB_CONVERSION_STABLEHLOTOHLO_BYTECODE_BYTECODE_H
#define HLOGPU_LIB_CONVERSION_STABLEHLOTOHLO_BYTECODE_BYTECODE_H

#include "mlir/Bytecode/BytecodeImplementation.h"

namespace hlogpu {

/// For the stand-ins of `vhlo`, `stablehlo`, `chlo` and `sdy`.
struct StandInBytecode : mlir::BytecodeDialectInterface {
  explicit StandInBytecode(mlir::Dialect *dialect) : BytecodeDialectInterface(dialect) {}

  mlir::Attribute readAttribute(mlir::DialectBytecodeReader &reader) const override;
  mlir::Type readType(mlir::DialectBytecodeReader &reader) const override;
};

/// Tells the reader which attributes each op of a loaded stand-in keeps as its properties.
void describeProperties(mlir::Dialect *standIn);

} // namespace hlogpu

#endif // HLOGPU_LIB_CONVERSION_STABLEHLOTOHLO_BYTECODE_BYTECODE_H
