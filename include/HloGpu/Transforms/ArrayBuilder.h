// Builds hlo ops in the notation of NumPy, for passes that expand an op into others:
//
//   Array x(b, op.getOperand());
//   Array y = select(x < 0, -x, x * 2 + apply<hlo::ExpOp>(x));
//
// C++ leaves open the order in which operands are evaluated, and so that of the ops.

#ifndef HLOGPU_TRANSFORMS_ARRAYBUILDER_H
#define HLOGPU_TRANSFORMS_ARRAYBUILDER_H

#include "HloGpu/Dialect/Hlo/HloOps.h"

#include "mlir/IR/IRMapping.h"

namespace hlogpu::array {

using Builder = mlir::ImplicitLocOpBuilder;
using Ints = llvm::ArrayRef<int64_t>;

/// A static tensor, and the builder with which to compute from it.
class Array {
public:
  Array() = default;
  Array(Builder &builder, mlir::Value value) : b(&builder), value(value) {}
  operator mlir::Value() const { return value; }

  Builder &getBuilder() const { return *b; }
  mlir::RankedTensorType getType() const { return cast<mlir::RankedTensorType>(value.getType()); }
  mlir::Type getElement() const { return getType().getElementType(); }
  Ints getSizes() const { return getType().getShape(); }
  int64_t getRank() const { return getType().getRank(); }

  /// The first result of a new op.
  template <typename Op, typename... Args>
  Array make(Args &&...args) const {
    return {*b, Op::create(*b, std::forward<Args>(args)...)->getResult(0)};
  }

  /// A tensor of this type in which each element is `number`, or has the low bits of `bits`.
  Array like(double number) const;
  Array likeBits(uint64_t bits) const;

  // These return the array itself where there is nothing to do.
  Array convert(mlir::Type element) const;
  Array bitcast(mlir::Type element) const;
  Array reshape(Ints sizes) const;
  Array broadcast(Ints sizes, Ints dims = {}) const;
  Array transpose(Ints permutation) const;
  Array slice(int64_t dim, int64_t start, int64_t limit, int64_t stride = 1) const;

  /// The same bytes, in row-major order, under another shape and element type.
  Array reinterpret(mlir::RankedTensorType type) const;
  /// Element `index` of dimension `dim`, without that dimension.
  Array at(int64_t dim, int64_t index) const;
  /// For each of the `indices`, a vector, the same along a new first dimension. They are clamped.
  Array take(int64_t dim, Array indices) const;
  /// Likewise `length` neighbours from each of the `starts` on, which keep their dimension.
  Array takeRuns(int64_t dim, Array starts, int64_t length) const;
  /// Reduces by the binary op named `combiner`, from the rank-0 `init`.
  Array reduce(llvm::StringRef combiner, Array init, Ints dims) const;
  /// A scatter that stores `updates` at `indices`, of which no two in range are equal.
  Array overwrite(mlir::Value indices, mlir::Value updates,
                  hlo::ScatterDimensionNumbersAttr numbers) const;

private:
  Builder *b = nullptr;
  mlir::Value value;
};

/// A rank-0 constant, repeated to `sizes`.
Array full(Builder &b, Ints sizes, mlir::Type element, double number);
Array iota(Builder &b, Ints sizes, mlir::Type element, int64_t dim);
Array concatenate(llvm::ArrayRef<Array> pieces, int64_t dim);
/// Sorts a vector stably, and returns it with the places that its elements came from.
std::pair<Array, Array> sortKeys(Array keys);
/// Joins the pieces along a new last dimension.
Array stack(llvm::ArrayRef<Array> pieces);

/// An array, or a number that takes the type of the array beside it.
struct Operand {
  Operand(Array array) : array(array) {}
  Operand(double number) : number(number) {}
  Array beside(const Operand &other) const {
    return mlir::Value(array) ? array : other.array.like(number);
  }

  Array array;
  double number = 0;
};

template <typename Op>
Array apply(Array x) {
  return x.make<Op>(mlir::Value(x));
}

template <typename Op, typename... Attributes>
Array apply(const Operand &x, const Operand &y, Attributes... attributes) {
  Array lhs = x.beside(y), rhs = y.beside(x);
  return lhs.make<Op>(mlir::Value(lhs), mlir::Value(rhs), attributes...);
}

/// The binary op with this name.
Array apply(llvm::StringRef name, Array x, Array y);

Array operator-(Array x);
Array operator~(Array x);
Array operator+(const Operand &x, const Operand &y);
Array operator-(const Operand &x, const Operand &y);
Array operator*(const Operand &x, const Operand &y);
Array operator/(const Operand &x, const Operand &y);
Array operator&(const Operand &x, const Operand &y);
Array operator|(const Operand &x, const Operand &y);
Array operator^(const Operand &x, const Operand &y);
Array operator<<(const Operand &x, const Operand &y);
/// Shifts zeros in, whatever the type.
Array operator>>(const Operand &x, const Operand &y);
Array operator<(const Operand &x, const Operand &y);
Array operator<=(const Operand &x, const Operand &y);
Array operator>(const Operand &x, const Operand &y);
Array operator>=(const Operand &x, const Operand &y);
Array eq(const Operand &x, const Operand &y);
Array ne(const Operand &x, const Operand &y);
Array max(const Operand &x, const Operand &y);
Array min(const Operand &x, const Operand &y);
Array abs(Array x);
Array select(Array condition, const Operand &yes, const Operand &no);

/// The bits of each element, as an unsigned integer.
Array toBits(Array x);
/// Whether a float's sign bit is set, as it is in -0.
Array signBit(Array x);
Array copySign(Array magnitude, Array sign);

/// `value`, or a copy of it in the layout of `type`. A bitcast reads its operand's layout, so
/// whoever replaces a value must keep its type.
mlir::Value copyAs(Builder &b, mlir::Value value, mlir::Type type);

/// Copies the ops of a one-block `region` to `b`, and returns what it yields for `arguments`. The
/// values that `copies` has are not made again.
llvm::SmallVector<mlir::Value> inlineRegion(Builder &b, mlir::Region &region,
                                            mlir::ValueRange arguments,
                                            mlir::IRMapping copies = {});

/// A `while` whose regions return what `test` and `body` make of their arguments.
using RegionBuilder = llvm::function_ref<llvm::SmallVector<mlir::Value>(mlir::ValueRange)>;
hlo::WhileOp buildLoop(Builder &b, mlir::ValueRange inits, RegionBuilder test, RegionBuilder body);
/// Runs `body` on `state` for as long as `test` holds; returns the last state.
llvm::SmallVector<Array>
repeatWhile(Builder &b, llvm::ArrayRef<Array> state,
            llvm::function_ref<Array(llvm::ArrayRef<Array>)> test,
            llvm::function_ref<llvm::SmallVector<Array>(llvm::ArrayRef<Array>)> body);
/// Runs `body` on `state` for each `tensor<i32>` counter below `count`; returns the last state.
llvm::SmallVector<Array>
repeat(Builder &b, const Operand &count, llvm::ArrayRef<Array> state,
       llvm::function_ref<llvm::SmallVector<Array>(Array, llvm::ArrayRef<Array>)> body);

} // namespace hlogpu::array

#endif // HLOGPU_TRANSFORMS_ARRAYBUILDER_H
