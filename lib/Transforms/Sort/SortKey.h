#ifndef HLOGPU_LIB_TRANSFORMS_SORT_SORTKEY_H
#define HLOGPU_LIB_TRANSFORMS_SORT_SORTKEY_H

#include "SortBuilder.h"

#include "HloGpu/Dialect/Kernel/KernelOps.h"

namespace hlogpu {

/// Inlines a comparator up to its value `wanted`. Arguments without uses may be null.
mlir::Value evaluate(SortBuilder &b, mlir::Value wanted, mlir::ValueRange first,
                     mlir::ValueRange second);

/// The numbers of the operands that the comparator reads.
llvm::SmallVector<unsigned> findCompared(kernel::SortOp sort);

/// An unsigned integer, computed from one set of elements, whose order is a comparator's.
class SortKey {
public:
  /// Finds it where the comparator is one comparison of the same function of each set, or several
  /// of which each decides the ties of the one before.
  static std::optional<SortKey> find(mlir::Block &comparator);

  unsigned getBits() const { return getWidth(value) + (next ? next->getBits() : 0); }
  mlir::Value compute(SortBuilder &b, mlir::ValueRange elements) const;

  /// Whether the key tells the element of `operand`, which `recover` then returns.
  bool determines(unsigned operand) const { return source == operand && !isCanonical; }
  mlir::Value recover(SortBuilder &b, mlir::Value key) const;

  /// A float key that takes all zeros and all NaNs as equal leaves values to spare, where these
  /// can keep their position. Such a code is the element's place in a stable order, and tells
  /// the element or else where to find it.
  bool hasCodes(unsigned operand, int64_t length) const;
  mlir::Value encode(SortBuilder &b, mlir::Value key, mlir::Value position) const;
  mlir::Value decode(SortBuilder &b, mlir::Value code, mlir::Value rows) const;

private:
  class Shapes;
  static std::optional<SortKey> findSimple(mlir::Value verdict, Shapes &shapes);
  static std::optional<SortKey> findComposite(mlir::Value verdict, Shapes &shapes);
  /// Notes the operand that it is, if it is one.
  void findSource(mlir::Block &comparator, Shapes &shapes);

  /// The NaNs of one sign.
  int64_t getSpare() const;

  /// In the comparator, computed from its first set.
  mlir::Value value;
  bool isSigned = false, isDescending = false;
  /// The operand that it is, or is the total order of, and that operand's type.
  std::optional<unsigned> source;
  mlir::Type element;
  bool isCanonical = false;
  /// The key that decides ties, and makes the lower bits.
  std::shared_ptr<const SortKey> next;
};

/// A key and a position below `length` as one word, or else as two.
struct Packing {
  unsigned keyBits;
  int64_t length;

  Values pack(SortBuilder &b, mlir::Value key, mlir::Value position) const;
  mlir::Value getKey(SortBuilder &b, mlir::ValueRange item) const;
  mlir::Value getPosition(SortBuilder &b, mlir::ValueRange item) const;

private:
  /// The word's size and its bits for the position; 0 if there are two words.
  std::pair<unsigned, unsigned> getLayout() const;
};

} // namespace hlogpu

#endif // HLOGPU_LIB_TRANSFORMS_SORT_SORTKEY_H
