#ifndef HLOGPU_LIB_TRANSFORMS_SORT_SORTBUILDER_H
#define HLOGPU_LIB_TRANSFORMS_SORT_SORTBUILDER_H

#include "HloGpu/Semantics/TensorBuilder.h"

#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/TypeUtilities.h"

namespace hlogpu {

inline unsigned getWidth(mlir::Value x) {
  return mlir::getElementTypeOrSelf(x).getIntOrFloatBitWidth();
}

/// The length of the rows of tensors of rank 2.
inline int64_t getLength(mlir::ValueRange tensors) { return getSizes(tensors.front())[1]; }

/// Builds generics over rows, with arithmetic on unsigned integers.
class SortBuilder : public TensorBuilder {
public:
  using TensorBuilder::TensorBuilder;

  Value like(Value x, int64_t value) { return number(x.getType(), value); }
  Value plus(Value x, int64_t y) { return add(x, like(x, y)); }
  Value minus(Value x, Value y) { return make<mlir::arith::SubIOp>(x, y); }
  Value min(Value x, Value y) { return make<mlir::arith::MinUIOp>(x, y); }
  Value less(Value x, Value y) { return cmp(mlir::arith::CmpIPredicate::ult, x, y); }
  Value equals(Value x, int64_t y) { return cmp(mlir::arith::CmpIPredicate::eq, x, y); }
  Value flip(Value x, int64_t bits = -1) { return make<mlir::arith::XOrIOp>(x, like(x, bits)); }
  Value resize(Value x, unsigned bits) {
    if (getWidth(x) == bits)
      return x;
    return getWidth(x) < bits ? make<mlir::arith::ExtUIOp>(getIntegerType(bits), x)
                              : make<mlir::arith::TruncIOp>(getIntegerType(bits), x);
  }

  /// Leaves room for a few times `length`.
  static unsigned getCountBits(int64_t length) { return length < 1 << 28 ? 32 : 64; }
  /// An index as an integer.
  Value count(AffineExpr expr, int64_t length, ValueRange symbols = {}) {
    return make<mlir::arith::IndexCastOp>(getIntegerType(getCountBits(length)),
                                          index(expr, symbols));
  }
  /// The elements at `position` of the row of loop 0, or the last ones if that is past its end.
  Values fetch(ValueRange tensors, Value position) {
    position = min(position, like(position, getLength(tensors) - 1));
    Values place{index(loop(0)), make<mlir::arith::IndexCastOp>(getIndexType(), position)};
    return llvm::map_to_vector(
        tensors, [&](Value tensor) { return make<mlir::tensor::ExtractOp>(tensor, place); });
  }
  Values reshapeAll(ValueRange tensors, llvm::ArrayRef<int64_t> sizes) {
    return llvm::map_to_vector(tensors, [&](Value tensor) { return reshape(tensor, sizes); });
  }
};

} // namespace hlogpu

#endif // HLOGPU_LIB_TRANSFORMS_SORT_SORTBUILDER_H
