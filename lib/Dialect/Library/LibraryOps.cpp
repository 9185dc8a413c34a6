#include "HloGpu/Dialect/Library/LibraryOps.h"

#include "mlir/IR/Builders.h"
#include "mlir/IR/DialectImplementation.h"
#include "llvm/ADT/TypeSwitch.h"

#include "HloGpu/Dialect/Library/LibraryDialect.cpp.inc"

#define GET_ATTRDEF_CLASSES
#include "HloGpu/Dialect/Library/LibraryAttrs.cpp.inc"

#define GET_OP_CLASSES
#include "HloGpu/Dialect/Library/LibraryOps.cpp.inc"

void hlogpu::library::LibraryDialect::initialize() {
  addAttributes<ViewAttr>();
  addOperations<
#define GET_OP_LIST
#include "HloGpu/Dialect/Library/LibraryOps.cpp.inc"
      >();
}
