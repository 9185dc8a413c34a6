// What is known of an attention, and of its gradient, once they are recognised.

#ifndef HLOGPU_LIB_TRANSFORMS_LIBRARY_ATTENTION_H
#define HLOGPU_LIB_TRANSFORMS_LIBRARY_ATTENTION_H

#include "Scores.h"

namespace hlogpu::library {

struct AttentionForm {
  /// The product of the weights and the values.
  hlo::DotGeneralOp dot;
  Space space = {};
  /// `sharing` counts the heads that share one of the keys' and values' `heads`.
  Axes batch = {}, heads = {}, sharing = {}, queries = {}, keys = {}, depth = {}, features = {};
  SoftmaxReader reader{space, keys};
  /// The `numerator` is `exp(score - maximum)`.
  Element q = {}, k = {}, v = {}, numerator = {};
  Scores scores = {};

  Axes getHeads() const { return llvm::to_vector<4>(llvm::concat<const AtomId>(heads, sharing)); }
  /// The dimensions of q, k or v, by their number.
  std::array<Axes, 4> getGroups(size_t input) const {
    return {batch, input == 0 ? getHeads() : heads, input == 0 ? queries : keys,
            input == 2 ? features : depth};
  }
};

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
