// What is known of an attention, and of its gradient, once they are recognised.

#ifndef HLOGPU_LIB_TRANSFORMS_LIBRARY_ATTENTION_H
#define HLOGPU_LIB_TRANSFORMS_LIBRARY_ATTENTION_H

#include "Scores.h"

namespace hlogpu::library {

/// Reads back from the second dot, whose dimensions become axes, to the first.
struct AttentionForm {
  /// `side` is the operand of `dot` that may be the values.
  AttentionForm(hlo::DotGeneralOp dot, size_t side);
  AttentionForm(const AttentionForm &) = delete;

  /// The scores, if the other operand is a softmax.
  std::optional<Element> readSoftmax();
  /// The same if the softmax runs along the free dimensions of that operand. Leaves out `v`.
  std::optional<Element> readTransposedSoftmax();
  /// The element of the dot that such scores come from.
  std::optional<Element> findProduct();
  /// Whether only the attention itself needs that dot.
  bool isClosed(const Element &product) const {
    return reader.isClosed(product.value, {dot, result.value.getDefiningOp()});
  }
  /// Also through a conversion to a float.
  std::optional<Element> stepForward(const Element &element, mlir::Operation *user);

  /// The product of the weights and the values.
  hlo::DotGeneralOp dot;
  size_t side;
  Space space = {};
  /// The axes of the result but for its features. A call divides them into the next four.
  Axes outer = {};
  /// `sharing` counts the heads that share one of the keys' and values' `heads`.
  Axes batch = {}, heads = {}, sharing = {}, queries = {}, keys = {}, depth = {}, features = {};
  SoftmaxReader reader{space, keys};
  /// The `numerator` is `exp(score - maximum)`.
  Element q = {}, k = {}, v = {}, numerator = {};
  /// The other factor and the element of `dot`, and that element after any later division.
  Element weight = {}, sum = {}, result = {};
  Scores scores = {};
  /// Whether some keys take no part at all, and whether the weights are scaled after the softmax.
  bool isBounded = false, isScaled = false;

  Axes getHeads() const { return llvm::to_vector<4>(llvm::concat<const AtomId>(heads, sharing)); }
  /// The dimensions of q, k or v, by their number.
  std::array<Axes, 4> getGroups(size_t input) const {
    return {batch, input == 0 ? getHeads() : heads, input == 0 ? queries : keys,
            input == 2 ? features : depth};
  }

private:
  void addAxes();
  std::optional<Element> readWeight(const Element &element, int depth);
  /// Moves `result` past a division by the sum of the weights.
  bool isDividedLater();
};

/// All that follows from the first dot of an attention, up to other dots.
struct ScoreUsers {
  ScoreUsers(AttentionForm &form, const Element &product);

  /// The ops that have a value for each score, or that follow from such a one by a sum.
  llvm::SetVector<mlir::Operation *> ops;
  /// For each tensor with an element for each score, that element.
  llvm::DenseMap<mlir::Value, Element> elements;
  /// Where later dots than the attention's own take them in, in order.
  llvm::SmallVector<mlir::OpOperand *> products;
  /// Whether anything else needs them.
  bool escape = false;
};

/// If `element` is a product of the values with something else along the features, that. It is the
/// gradient by the attention's result where `element` is the gradient by a weight.
std::optional<Element> readByResult(AttentionForm &form, const Element &element);
/// If `dot` gives the gradient by the values of an attention whose result the program does not
/// compute, a new dot that does. Otherwise `dot` itself.
hlo::DotGeneralOp findOrAddForward(hlo::DotGeneralOp dot);
/// Whether an attention with this first dot can be one generated kernel.
bool isGenerated(const Element &product, const TargetInfo &target);
bool isSame(Space &space, const Element &x, const Element &y);

struct AttentionGradient {
  /// The gradient by the attention's result, as the `first` of the products below has it.
  Element byResult;
  /// The products that give the gradients by q, k and v, where the program needs them.
  std::array<std::optional<Element>, 3> byInputs;
  mlir::Operation *first = nullptr;
  /// The ops that have a value for each score, or that follow from such a one by a sum.
  llvm::SetVector<mlir::Operation *> ops;
};

/// Succeeds if the scores are used only by the attention and by its gradient. If that keeps the
/// heads apart which share keys and values, so does the form from then on.
std::optional<AttentionGradient> readGradient(AttentionForm &form);

/// Returns values that are `fast` where `holds`, and otherwise like the `originals`. A branch at
/// the builder's place then computes those again, from the ops in `redone` on.
llvm::SmallVector<mlir::Value> chooseAtRunTime(array::Array holds, mlir::ValueRange fast,
                                               mlir::ValueRange originals,
                                               const llvm::SetVector<mlir::Operation *> &redone);

} // namespace hlogpu::library

#endif // HLOGPU_LIB_TRANSFORMS_LIBRARY_ATTENTION_H
