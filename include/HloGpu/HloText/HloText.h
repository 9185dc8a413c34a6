// XLA's text format, to and from the hlo dialect.

#ifndef HLOGPU_HLOTEXT_HLOTEXT_H
#define HLOGPU_HLOTEXT_HLOTEXT_H

#include "mlir/IR/BuiltinOps.h"
#include "mlir/IR/OwningOpRef.h"
#include "llvm/Support/SourceMgr.h"

namespace hlogpu {

/// Reads and verifies the main file of `sources`. The entry computation becomes `@main`, and each
/// op's location is a `NameLoc` with its instruction's name. Emits one error and returns null if
/// the text is not a valid module.
mlir::OwningOpRef<mlir::ModuleOp> readHloText(const llvm::SourceMgr &sources,
                                              mlir::MLIRContext &context);

/// Prints a verified module of functions and hlo ops. Emits an error if it holds anything that
/// XLA cannot say.
mlir::FailureOr<std::string> printHloText(mlir::ModuleOp module);

} // namespace hlogpu

#endif // HLOGPU_HLOTEXT_HLOTEXT_H
