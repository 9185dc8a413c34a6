#ifndef HLOGPU_LIB_PIPELINES_PICTURE_H
#define HLOGPU_LIB_PIPELINES_PICTURE_H

#include "mlir/IR/BuiltinOps.h"

namespace hlogpu {

/// Graphviz's text for a program at the linalg level or below.
mlir::FailureOr<std::string> drawPicture(mlir::ModuleOp program);

} // namespace hlogpu

#endif // HLOGPU_LIB_PIPELINES_PICTURE_H
