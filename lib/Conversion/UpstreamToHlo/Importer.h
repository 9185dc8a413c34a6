// Builds a function of hlo ops beside one that holds upstream's dialects or sizes without bounds.

#ifndef HLOGPU_LIB_CONVERSION_UPSTREAMTOHLO_IMPORTER_H
#define HLOGPU_LIB_CONVERSION_UPSTREAMTOHLO_IMPORTER_H

#include "Sizes.h"

#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/IR/IRMapping.h"

namespace hlogpu::import {

using Values = llvm::SmallVector<mlir::Value>;

/// Thrown where an op cannot be said in hlo. Without a reason, the error has been reported.
struct Refusal {
  mlir::Location loc;
  std::string reason;
};

template <typename... Parts>
[[noreturn]] void refuse(mlir::Location loc, const Parts &...parts) {
  std::string reason;
  llvm::raw_string_ostream stream(reason);
  ((stream << parts), ...);
  throw Refusal{loc, reason};
}

/// The hlo type of the elements of a scalar or a tensor. An `index` becomes an `i64`.
mlir::Type importElement(mlir::Location loc, mlir::Type type);
Array importConstant(Builder &b, mlir::Operation *op);
/// Applies an op on scalars to arrays of one shape. Null if it is no pure element-wise op.
Array importPointwise(mlir::Operation *op, llvm::ArrayRef<Array> operands);
/// The value of all elements, if the array is built from one constant.
mlir::TypedAttr getSplat(mlir::Value x);
/// Makes a run fail with `message` unless all of `holds` is true.
void assertAll(Array holds, llvm::StringRef message);

/// Old values are those of the given function. An old scalar becomes a tensor of rank 0.
class Importer {
public:
  explicit Importer(mlir::Operation *function)
      : b(function->getLoc(), function->getContext()), evaluator(b) {}

  /// Builds the ops of a block at the insertion point, and returns what its terminator takes.
  Values import(mlir::Block &block, mlir::ValueRange arguments);

  Array get(mlir::Value old) { return hideSizes(b, values.lookup(old)); }
  Arrays get(mlir::ValueRange old);
  /// The sizes of an old tensor's dimensions.
  Sizes getShape(mlir::Value old);
  /// The value of an old integer.
  Size getSize(mlir::OpFoldResult old);
  Sizes getSizes(llvm::ArrayRef<mlir::OpFoldResult> old);
  /// The elements of an old list of integers.
  Sizes getList(mlir::Value old);
  /// An old integer as an `i64`, which may depend on the contents of arrays.
  Array getIndex(mlir::OpFoldResult old);

  /// Checks `x` and its `sizes` against the type of `old`. Without sizes it is static.
  void define(mlir::Value old, Array x, llvm::ArrayRef<Size> sizes = {});
  /// Tensors that have the same sizes in a run, cut to the least of their bounds.
  void alignBounds(llvm::MutableArrayRef<Array> tensors, mlir::ValueRange old, int64_t skip = -1);

  template <typename... Parts>
  [[noreturn]] void refuse(const Parts &...parts) const {
    import::refuse(b.getLoc(), parts...);
  }

  Builder b;

private:
  /// Where a slice lies. The starts are `i64` scalars.
  struct Box {
    Arrays starts;
    Sizes sizes, strides;
  };

  void import(mlir::Operation *op);
  Values lookup(mlir::ValueRange old);
  Size require(std::optional<Size> size);

  // Each of these returns false for the ops of the others.
  bool importControl(mlir::Operation *op);
  bool importMove(mlir::Operation *op);
  bool importShape(mlir::Operation *op);
  bool importElementwise(mlir::Operation *op);
  void importStableHlo(mlir::Operation *op);

  // In Control.cpp.
  using Step = llvm::function_ref<Values(mlir::ValueRange)>;
  Values buildLoop(mlir::ValueRange inits, Step goesOn, Step body);
  hlo::ReturnOp importRegion(mlir::Region &old, mlir::Region &region);
  Values buildBranches(mlir::Value selector, llvm::ArrayRef<mlir::Region *> branches);
  void importFor(mlir::Operation *op);
  void importForall(mlir::Operation *op);
  void importWhile(mlir::Operation *op);
  void importHloWhile(mlir::Operation *op);
  void importTiles(mlir::Operation *op);
  void importAssertion(mlir::Value old, llvm::StringRef message);

  // In Moves.cpp.
  Array fill(Array scalar, llvm::ArrayRef<Size> sizes);
  Box getBox(mlir::OffsetSizeAndStrideOpInterface slice);
  Array extract(Array x, const Box &box);
  Array insert(Array x, Array update, const Box &box);
  Array pad(Array x, llvm::ArrayRef<Size> shape, Array value, llvm::ArrayRef<Size> low,
            llvm::ArrayRef<Size> high, Ints interior, Sizes &padded);
  Array reshape(mlir::Value old, llvm::ArrayRef<Size> sizes);
  Size add(Size x, Size y);
  Size multiply(Size x, Size y);
  void importScatter(mlir::Operation *op);

  // In Unbounded.cpp.
  void importDynamicGather(mlir::Operation *op, mlir::NamedAttrList &attributes);
  bool importDynamic(mlir::Operation *op, mlir::NamedAttrList &attributes);
  void importDynamicSlice(mlir::Operation *op);
  bool importCustomCall(mlir::Operation *op, mlir::NamedAttrList &attributes);
  void importDynamicWindow(mlir::Operation *op, mlir::FlatSymbolRefAttr combiner);
  Values create(mlir::Operation *like, llvm::StringRef name, mlir::ValueRange operands,
                const mlir::NamedAttrList &attributes, mlir::TypeRange types = {});

  mlir::IRMapping values;
  SizeEvaluator evaluator;
};

/// A linalg op, or a `tensor.generate`.
void importNest(Importer &importer, mlir::Operation *op);

} // namespace hlogpu::import

#endif // HLOGPU_LIB_CONVERSION_UPSTREAMTOHLO_IMPORTER_H
