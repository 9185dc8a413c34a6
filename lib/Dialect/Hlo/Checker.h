#ifndef HLOGPU_LIB_DIALECT_HLO_CHECKER_H
#define HLOGPU_LIB_DIALECT_HLO_CHECKER_H

#include "HloGpu/Dialect/Hlo/HloOps.h"

#include "mlir/IR/TypeUtilities.h"

namespace hlogpu::hlo {

using Dims = llvm::ArrayRef<int64_t>;

/// Sizes are computed from attributes in this type, in which a product cannot overflow.
using WideInt = __int128;

/// The words in which ops state their rules. Each test returns true, or reports the value found
/// and the value expected and returns false, so that rules chain with `&&`.
class Checker {
public:
  /// For a builder: the result types go to `inferred`, and regions are still empty.
  Checker(mlir::MLIRContext *context, std::optional<mlir::Location> loc, llvm::StringRef opName,
          llvm::SmallVectorImpl<mlir::Type> &inferred)
      : context(context), loc(loc), opName(opName), inferred(&inferred) {}

  /// For a verifier: the result types are compared with those of `op`.
  explicit Checker(mlir::Operation *op)
      : context(op->getContext()), loc(op->getLoc()), opName(op->getName().getStringRef()), op(op) {
  }

  mlir::MLIRContext *getContext() const { return context; }

  /// The element type of the result, for ops that may choose it freely.
  mlir::Type getChosenElement(mlir::Type fallback) const {
    return op ? mlir::getElementTypeOrSelf(op->getResult(0)) : fallback;
  }

  template <typename... Parts>
  bool fail(Parts &&...parts) {
    (void)mlir::emitOptionalError(loc, "'", opName, "' op ", std::forward<Parts>(parts)...);
    return false;
  }

  bool equal(const llvm::Twine &what, int64_t found, int64_t expected);
  bool equal(const llvm::Twine &what, Dims found, Dims expected);
  bool atLeast(const llvm::Twine &what, int64_t found, int64_t least);
  bool within(const llvm::Twine &what, int64_t found, int64_t least, int64_t most);

  /// `list` has `expected` entries.
  bool count(const llvm::Twine &what, Dims list, size_t expected);
  /// `dims` are different dimensions of a tensor of that rank.
  bool dimensions(const llvm::Twine &what, Dims dims, size_t rank);
  bool sorted(const llvm::Twine &what, Dims dims);
  /// Gives `dim` a computed size, if that is not negative or too large.
  bool resize(Dim &dim, WideInt size);

  /// The types are compatible.
  bool type(const llvm::Twine &what, mlir::Type found, mlir::Type expected);
  bool types(const llvm::Twine &what, mlir::TypeRange found, mlir::TypeRange expected);
  bool scalar(const llvm::Twine &what, mlir::Value found, mlir::Type element);
  /// There are operands, all of one shape. In `shape` a dimension is dynamic if any of theirs is.
  bool sameShapes(mlir::ValueRange operands, Shape &shape);
  /// `region` takes and returns these types.
  bool region(const llvm::Twine &what, mlir::Region &region, mlir::TypeRange arguments,
              mlir::TypeRange results);

  /// The attributes of a window have one entry per dimension, or are absent.
  bool windowAttributes(size_t rank, llvm::ArrayRef<mlir::DenseArrayAttr> arrays,
                        mlir::DenseIntElementsAttr padding);
  /// Turns the size of an operand's dimension into the number of positions of the window.
  bool slide(Dim &dim, const WindowDim &window);

  /// States the result types.
  bool yields(mlir::TypeRange results);
  bool yields(llvm::ArrayRef<Dim> shape, mlir::Type element);
  /// One result of `shape` for each of `values`, with its element type.
  bool yieldsEach(llvm::ArrayRef<Dim> shape, mlir::TypeRange like);

private:
  mlir::MLIRContext *context;
  std::optional<mlir::Location> loc;
  llvm::StringRef opName;
  mlir::Operation *op = nullptr;
  llvm::SmallVectorImpl<mlir::Type> *inferred = nullptr;
};

inline Shape getShape(mlir::Value value) { return getShape(value.getType()); }
inline mlir::Type getElement(mlir::Value value) { return mlir::getElementTypeOrSelf(value); }
llvm::SmallVector<mlir::Type> getScalarTypes(mlir::ValueRange values);
/// The same, but as wide as the combiner in `regions` takes them, which StableHLO allows.
llvm::SmallVector<mlir::Type> getPromotedTypes(mlir::ValueRange values, mlir::RegionRange regions);
/// The arguments of a combiner: `types` for the accumulators, then again for the new values.
llvm::SmallVector<mlir::Type> twice(mlir::TypeRange types);

/// The shape without the dimensions `dims`.
Shape dropDims(llvm::ArrayRef<Dim> shape, Dims dims);
llvm::SmallVector<int64_t> join(Dims first, Dims second);

/// A window from its attributes, any of which may be null.
Window makeWindow(size_t rank, Dims sizes, mlir::DenseI64ArrayAttr strides,
                  mlir::DenseIntElementsAttr padding, mlir::DenseI64ArrayAttr baseDilations = {},
                  mlir::DenseI64ArrayAttr windowDilations = {});

/// The rule of an op whose operands have one type, and the element rules that it takes.
bool inferElementwise(Checker &check, mlir::ValueRange operands,
                      llvm::function_ref<mlir::Type(mlir::Type)> getResultElement);
inline mlir::Type getSameType(mlir::Type element) { return element; }
inline mlir::Type getComplexType(mlir::Type element) { return mlir::ComplexType::get(element); }
inline mlir::Type getPredType(mlir::Type element) {
  return mlir::IntegerType::get(element.getContext(), 1);
}

} // namespace hlogpu::hlo

#endif // HLOGPU_LIB_DIALECT_HLO_CHECKER_H
