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

void hlogpu::library::CustomCallOp::getEffects(
    llvm::SmallVectorImpl<mlir::MemoryEffects::EffectInstance> &effects) {
  if (getHasSideEffect())
    effects.emplace_back(mlir::MemoryEffects::Write::get());
}

mlir::LogicalResult hlogpu::library::CustomCallOp::verify() {
  if (getTypes().size() != getNumOperands() + getNumResults() ||
      getAliases().size() != getNumResults())
    return emitOpError("needs a type for each operand and result, and an alias for each result");
  for (auto [alias, type] : llvm::zip_equal(getAliases(), getResultTypes()))
    if (alias != -1 && (size_t(alias) >= getNumOperands() || getOperand(alias).getType() != type))
      return emitOpError() << "has the alias " << alias << ", expected an operand of " << type;
  return mlir::success();
}
