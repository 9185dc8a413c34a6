// Follows single elements through the ops that only move them.
//
// A contraction gets one variable, an axis, for each of its loops. In `dot(transpose(x), w)` with
// x = f32[8,4], the element [m, k] of the left operand is x[k, m], at the position 4 k + m. So a
// library can read x in place, with the strides [1, 4].

#ifndef HLOGPU_LIB_TRANSFORMS_LIBRARY_SPACE_H
#define HLOGPU_LIB_TRANSFORMS_LIBRARY_SPACE_H

#include "HloGpu/Analysis/IndexAlgebra.h"
#include "HloGpu/Dialect/Library/LibraryOps.h"
#include "HloGpu/Support/Sizes.h"
#include "HloGpu/Transforms/ArrayBuilder.h"

#include "mlir/IR/TypeUtilities.h"

namespace hlogpu::library {

/// Axes that act as one dimension, the slowest first.
using Axes = llvm::SmallVector<AtomId, 4>;
using Groups = llvm::ArrayRef<Axes>;
using Sizes = llvm::SmallVector<int64_t>;

/// One element of a tensor, for each point of a space.
struct Element {
  mlir::Value value;
  Indices indices;

  mlir::Type getType() const { return mlir::getElementTypeOrSelf(value); }
  IndexExpr getPosition() const { return linearize(indices, getSizes(value)); }
  /// What an element-wise op reads of an operand, which may be a scalar.
  Element in(mlir::Value operand) const {
    return {operand, getSizes(operand).empty() ? Indices() : indices};
  }
  bool operator==(const Element &) const = default;
};

/// An array inside a tensor.
struct Strided {
  mlir::Value value;
  ViewAttr view;
};

class Space {
public:
  IndexAlgebra algebra;
  /// Whether to step back through the advice that a tensor ends in padding.
  bool dropsAdvice = false;

  /// Adds an axis to `group` and returns its index. A size of 1 needs none.
  IndexExpr addAxis(Axes &group, int64_t size);
  int64_t getSize(llvm::ArrayRef<AtomId> group) const;
  Sizes getGroupSizes(Groups groups) const;
  /// The row-major position among the axes.
  IndexExpr getIndex(const Axes &group) const;

  /// The same element before a reshape, transposition, slice or broadcast.
  std::optional<Element> stepBack(const Element &element);
  /// The same element after `user`, if that is a reshape or a transposition.
  std::optional<Element> stepForward(const Element &element, mlir::Operation *user);
  /// Steps back as far as it goes.
  Element trace(Element element);
  /// Before a conversion that loses nothing from a type that tensor cores take, if there is one.
  Element skipWidening(const Element &element);
  /// The value of a float or an integer that is the same everywhere.
  std::optional<double> getNumber(const Element &element);
  bool dependsOn(const Element &element, llvm::ArrayRef<AtomId> axes);

  /// The strides of each group in the element's tensor, if it has any. Other axes count as 0.
  ViewAttr getView(const Element &element, Groups groups) const;
  /// The earliest tensor that holds the elements with strides that `accepts`.
  std::optional<Strided> findStrided(const Element &element, Groups groups,
                                     llvm::function_ref<bool(ViewAttr)> accepts);
  /// Whether the axes count through the element's tensor once, as `arrange` needs.
  bool isDense(const Element &element) const;
  /// Builds an array with a dimension for each group. Other axes count as 0.
  array::Array arrange(array::Builder &b, const Element &element, Groups groups) const;
  /// The reverse: builds the tensor of `element` from such an array.
  array::Array restore(array::Array arranged, const Element &element, Groups groups) const;
  /// The axes in the element's position, from the largest stride to the smallest.
  static Axes getOrder(const Element &element);
};

/// The whole of an array, with its dimensions in the given order.
Strided viewWhole(mlir::Value array, array::Ints order);

} // namespace hlogpu::library

#endif // HLOGPU_LIB_TRANSFORMS_LIBRARY_SPACE_H
