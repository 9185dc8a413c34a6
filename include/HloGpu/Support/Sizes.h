#ifndef HLOGPU_SUPPORT_SIZES_H
#define HLOGPU_SUPPORT_SIZES_H

#include "mlir/IR/BuiltinTypes.h"
#include "mlir/IR/Value.h"

namespace hlogpu {

inline llvm::ArrayRef<int64_t> getSizes(mlir::Value tensor) {
  return llvm::cast<mlir::ShapedType>(tensor.getType()).getShape();
}

inline int64_t getSize(mlir::Value tensor) {
  return llvm::cast<mlir::ShapedType>(tensor.getType()).getNumElements();
}

/// Whether `type` is an array without the encoding that holds bounds and layouts.
inline bool isPlain(mlir::Type type) {
  auto tensor = llvm::dyn_cast<mlir::RankedTensorType>(type);
  return tensor && !tensor.getEncoding();
}

} // namespace hlogpu

#endif // HLOGPU_SUPPORT_SIZES_H
