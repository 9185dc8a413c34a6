// The sizes that a program computes from those of its parameters.

#ifndef HLOGPU_LIB_CONVERSION_UPSTREAMTOHLO_SIZES_H
#define HLOGPU_LIB_CONVERSION_UPSTREAMTOHLO_SIZES_H

#include "HloGpu/Transforms/ArrayBuilder.h"

namespace hlogpu::import {

using array::Array;
using array::Builder;
using array::Ints;
using Arrays = llvm::SmallVector<Array>;
using Dims = llvm::SmallVector<int64_t>;

/// `bound` is the value when all parameters are at their bounds. A run in which a size exceeds it
/// fails an assertion, so nothing relies on sizes growing with the parameters.
struct Size {
  int64_t bound = 0;
  /// A `tensor<i32>`, or null for a constant.
  mlir::Value runtime = {};
};
using Sizes = llvm::SmallVector<Size>;

inline Dims getBounds(llvm::ArrayRef<Size> sizes) {
  return llvm::map_to_vector(sizes, std::mem_fn(&Size::bound));
}

/// The size as a scalar of an integer type.
Array toArray(Builder &b, Size size, mlir::Type element);
/// A static tensor with the run-time sizes that its dimensions have. Its type shows them.
mlir::Value setSizes(Array x, llvm::ArrayRef<Size> sizes);
/// The same value under a static type. `hlo-dynamic-bounds` still follows its sizes.
Array hideSizes(Builder &b, mlir::Value x);

/// Evaluates small hlo tensors that follow from constants and `hlo.get_dimension_size`.
class SizeEvaluator {
public:
  explicit SizeEvaluator(Builder &b) : b(b) {}

  /// Element `index` of an integer tensor; nothing if it depends on the contents of arrays.
  std::optional<Size> evaluate(mlir::Value tensor, int64_t index = 0);

private:
  struct Known {
    mlir::DenseElementsAttr atBounds;
    bool varies = false;
  };

  Known find(mlir::Value tensor, unsigned depth = 0);
  Known compute(mlir::Operation *op, unsigned depth);

  Builder &b;
  llvm::DenseMap<mlir::Value, Known> known;
};

} // namespace hlogpu::import

#endif // HLOGPU_LIB_CONVERSION_UPSTREAMTOHLO_SIZES_H
