#ifndef HLOGPU_SUPPORT_SIZES_H
#define HLOGPU_SUPPORT_SIZES_H

#include "mlir/IR/BuiltinTypes.h"
#include "mlir/IR/Value.h"

namespace hlogpu {

inline llvm::ArrayRef<int64_t> getSizes(mlir::Value tensor) {
  return llvm::cast<mlir::ShapedType>(tensor.getType()).getShape();
}

} // namespace hlogpu

#endif // HLOGPU_SUPPORT_SIZES_H
