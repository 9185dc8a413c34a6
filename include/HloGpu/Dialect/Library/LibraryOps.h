#ifndef HLOGPU_DIALECT_LIBRARY_LIBRARYOPS_H
#define HLOGPU_DIALECT_LIBRARY_LIBRARYOPS_H

#include "mlir/Bytecode/BytecodeOpInterface.h"
#include "mlir/IR/BuiltinTypes.h"
#include "mlir/IR/OpImplementation.h"
#include "mlir/Interfaces/SideEffectInterfaces.h"

#include "HloGpu/Dialect/Library/LibraryDialect.h.inc"

#define GET_ATTRDEF_CLASSES
#include "HloGpu/Dialect/Library/LibraryAttrs.h.inc"

#define GET_OP_CLASSES
#include "HloGpu/Dialect/Library/LibraryOps.h.inc"

#endif // HLOGPU_DIALECT_LIBRARY_LIBRARYOPS_H
