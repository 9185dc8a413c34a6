// Reads what lies between the two dots of an attention, one element at a time.

#ifndef HLOGPU_LIB_TRANSFORMS_LIBRARY_SCORES_H
#define HLOGPU_LIB_TRANSFORMS_LIBRARY_SCORES_H

#include "Calls.h"

namespace hlogpu::library {

/// The keys below a number that is known only at run time, or up to it. If `count` is a predicate,
/// the keys for which that holds.
struct Length {
  Element count;
  bool isInclusive;

  bool operator==(const Length &) const = default;
};

/// `cap * tanh(scale * product) + bias`, or without the `tanh` if there is no cap.
struct Scores {
  /// An element of the first dot.
  Element product;
  double scale = 1;
  std::optional<double> cap;
  bool hasBias = false;

  /// A condition for a score to count. Where it compares indices, it holds if `bound` is not
  /// negative.
  struct Mask {
    std::optional<IndexExpr> bound;
  };
  std::vector<Mask> masks;
  /// The predicates that the masks come from, and the value of each that keeps a score.
  std::vector<std::pair<Element, bool>> selects;
  /// The highest number that a mask gives to a score, or adds to it.
  double fill = -INFINITY;

  /// Whether masked keys have no weight for any input, in a row that keeps some key.
  bool areMasksExact() const;
};

/// Recognises the steps of a softmax along the axes `keys`.
class SoftmaxReader {
public:
  SoftmaxReader(Space &space, const Axes &keys) : space(space), keys(keys) {}

  /// Whether `weight` is 0 for keys that take no part, such as those past a bounded dimension. From
  /// then on, this reads only the live keys, and expects each reduction to mask the others.
  bool readBound(const Element &weight);

  /// The numerator of `weight`, if that is divided by the numerators' sum.
  std::optional<Element> readQuotient(const Element &weight);
  /// Whether `total` is the sum of `numerator`.
  bool isSum(const Element &total, const Element &numerator);
  /// The score `x` behind a numerator `exp(x - max(x))`.
  std::optional<Element> readNumerator(const Element &numerator);
  /// The same in the terms that cuDNN has. `scores` holds what is done to it before the softmax.
  std::optional<Scores> readScores(const Element &element, Scores scores = {}, int depth = 0);
  /// The dots that a score comes from, by any element-wise ops.
  std::vector<Element> findProducts(const Element &score);

  /// Whether nothing but the ops read so far, up to those in `last`, depends on `first`.
  bool isClosed(mlir::Value first, llvm::ArrayRef<mlir::Operation *> last) const;
  llvm::SmallVector<mlir::Location> getLocations() const;

  /// Steps back through moves and conversions between floats, and masks of the padding if asked.
  Element follow(Element element, bool skipsPadding = true);
  /// The term at the current key, if this combines the terms of all keys from `initial` on.
  template <typename Combiner>
  std::optional<Element> readTerm(const Element &reduced, double initial);
  const llvm::SetVector<mlir::Operation *> &getVisited() const { return visited; }

private:
  Length readLength(const Element &predicate);
  /// Whether a select gives this element, with `fill`, if that is given, past the bound.
  bool isPadded(const Element &element, std::optional<double> fill);
  template <typename Combiner>
  bool isReduction(const Element &reduced, const Element &operand, double initial);
  /// Takes a select for a mask if its side for `!keeps` is a negative number.
  bool readMask(Scores &scores, const Element &select, bool keeps, double scale);
  void addMask(Scores &scores, const Element &predicate, bool keeps, int depth = 0);
  std::optional<IndexExpr> readIndex(const Element &element, int depth);

  Space &space;
  const Axes &keys;
  std::optional<Length> bound;
  llvm::SetVector<mlir::Operation *> visited;
};

} // namespace hlogpu::library

#endif // HLOGPU_LIB_TRANSFORMS_LIBRARY_SCORES_H
