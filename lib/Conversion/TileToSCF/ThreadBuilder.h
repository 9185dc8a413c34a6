#ifndef HLOGPU_LIB_CONVERSION_LINALGTOSCF_THREADBUILDER_H
#define HLOGPU_LIB_CONVERSION_LINALGTOSCF_THREADBUILDER_H

#include "HloGpu/Analysis/IndexAlgebra.h"

#include "mlir/IR/Builders.h"

namespace hlogpu {

/// One scalar: `source` itself, or an element of it if it is a vector.
struct Element {
  mlir::Value source;
  int64_t position = 0;

  friend bool operator==(const Element &, const Element &) = default;
};

/// A value at each of the points that a thread handles at once. Points with equal values pick
/// the same element, so what is the same for a whole row is computed once.
struct Lanes {
  mlir::Value data;
  llvm::SmallVector<int64_t, 8> picks;

  /// One lane for each element of `data`.
  static Lanes of(mlir::Value data);
  static Lanes splat(mlir::Value scalar, size_t count) {
    return {scalar, llvm::SmallVector<int64_t, 8>(count)};
  }
  size_t size() const { return picks.size(); }
  Element operator[](size_t lane) const { return {data, picks[lane]}; }
  llvm::SmallVector<Element> getElements() const;
  /// The lanes `laneOf(0)` to `laneOf(count - 1)`.
  Lanes select(size_t count, llvm::function_ref<size_t(size_t)> laneOf) const;
};

/// Builds the code of one thread: its indices, its lanes and its branches.
class ThreadBuilder : public mlir::ImplicitLocOpBuilder {
public:
  using ImplicitLocOpBuilder::ImplicitLocOpBuilder;

  /// Its variables stand for values that the thread has.
  IndexAlgebra algebra;
  /// Whether sums get `kDisjointAttr` where that holds.
  bool marksDisjoint = false;

  /// A variable for an `index` value that lies in `range`.
  IndexExpr bind(mlir::Value value, Interval range);
  /// The same for an integer computed from data. One element always gives the same variable.
  IndexExpr bind(Element element, Interval range);
  mlir::Value emit(const IndexExpr &expr);
  /// Whether all of `exprs` are at least 0; null if that is certain.
  mlir::Value emitTest(llvm::ArrayRef<IndexExpr> exprs);
  /// Whether every index so far fits a signed 32-bit integer.
  bool fitsInt32() const { return isNarrow; }

  /// Whether a value built earlier can be used at the insertion point.
  bool isVisible(mlir::Value value);
  /// Builds `body` under `condition`, which may be null.
  void guard(mlir::Value condition, llvm::function_ref<void()> body);
  /// Builds `body` for each of the ranges that begin at `starts`, under tests that find the one in
  /// which `position` lies.
  void bisect(const IndexExpr &position, llvm::ArrayRef<int64_t> starts,
              llvm::function_ref<void(size_t)> body, size_t first = 0);
  /// Builds a counted loop, and returns what its last trip yields.
  llvm::SmallVector<mlir::Value>
  loop(const IndexExpr &trips, mlir::ValueRange state,
       llvm::function_ref<llvm::SmallVector<mlir::Value>(IndexExpr, mlir::ValueRange)> body);
  /// Repeats `body` while `allowed`, which may be null, and any lane of the last value hold.
  llvm::SmallVector<mlir::Value>
  repeatWhileLast(mlir::Value allowed, mlir::ValueRange state,
                  llvm::function_ref<llvm::SmallVector<mlir::Value>(mlir::ValueRange)> body);

  mlir::Value getScalar(Element element);
  /// The lanes in order: a scalar if there is one, else a vector.
  mlir::Value getDense(const Lanes &lanes);
  Lanes pack(llvm::ArrayRef<Element> elements);
  /// Applies an element-wise function to each distinct set of operands.
  Lanes map(llvm::ArrayRef<Lanes> operands, llvm::function_ref<mlir::Value(mlir::ValueRange)> fn);
  /// `element`, as a vector if `like` is one.
  static mlir::Type getTypeLike(mlir::Value like, mlir::Type element);

private:
  mlir::Value emitSum(const IndexExpr &expr);
  void note(Interval range) { isNarrow &= range.isWithin(INT32_MIN, INT32_MAX); }

  std::map<IndexExpr, mlir::Value> values;
  llvm::DenseMap<std::pair<mlir::Value, int64_t>, IndexExpr> variables;
  bool isNarrow = true;
};

} // namespace hlogpu

#endif // HLOGPU_LIB_CONVERSION_LINALGTOSCF_THREADBUILDER_H
