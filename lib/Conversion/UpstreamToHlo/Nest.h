// The loop nest of a linalg op, whose body is applied to all of its points at once.

#ifndef HLOGPU_LIB_CONVERSION_UPSTREAMTOHLO_NEST_H
#define HLOGPU_LIB_CONVERSION_UPSTREAMTOHLO_NEST_H

#include "Importer.h"

namespace hlogpu::import {

/// `offset` plus the sum of each loop's counter times its factor.
struct Linear {
  int64_t offset = 0;
  /// By loop. None is zero.
  std::map<int64_t, int64_t> factors = {};
};

/// A scalar of the body at all points. Dimension `i` of `data` runs over the loop `loops[i]`, and
/// the scalar is the same along all other loops.
struct Term {
  Array data;
  Dims loops = {};
  /// For an index that is known to be so.
  std::optional<Linear> linear = {};

  bool dependsOn(int64_t loop) const { return llvm::is_contained(loops, loop); }
};
using Terms = llvm::SmallVector<Term, 2>;

/// The index of one dimension under a window: `x[stride * place + dilation * tap]`.
struct Slide {
  int64_t place = 0, stride = 1;
  /// Negative where the dimension has only a `place`.
  int64_t tap = -1, dilation = 1;
};

class Nest {
public:
  Nest(Importer &importer, mlir::Operation *op);

  /// Gives the op's results their counterparts.
  void run();

private:
  bool isReduced(int64_t loop) const { return llvm::is_contained(reduced, loop); }
  Sizes getExtents(Ints loops) const;
  /// The loops that any of the terms depends on, in their order.
  static Dims unite(llvm::ArrayRef<Term> terms, Ints more = {});
  /// The term along exactly these loops, which include its own.
  Array spread(const Term &term, Ints loops);
  /// Likewise with the loops' run-time sizes, as a reduction needs them.
  Array spreadLive(const Term &term, Ints loops);
  /// Applies `function` to the terms along the loops of all.
  Term combine(llvm::ArrayRef<Term> terms,
               llvm::function_ref<Array(llvm::ArrayRef<Array>)> function);

  Term getConstant(int64_t value);
  Term getCounter(int64_t loop);
  Term get(mlir::AffineExpr index);
  Term get(mlir::Value scalar);
  Terms get(mlir::ValueRange scalars);
  Terms apply(mlir::Operation *op);
  Terms applyLoop(mlir::Operation *op);
  /// `array::repeat` on terms along `loops`.
  Terms repeat(Array count, const Terms &state, Ints loops,
               llvm::function_ref<Terms(Array, const Terms &)> step);
  /// Builds the assertions of a block.
  void check(mlir::Block &block);
  /// What a block yields.
  Terms apply(mlir::Block &block);
  void forget(mlir::Block &block);

  // In Reads.cpp.
  Term read(mlir::Value tensor, llvm::ArrayRef<Term> indices);
  Term read(mlir::OpOperand *operand);
  bool cut(Array &x, int64_t dim, bool isBounded, const Linear &index, Dims &loops);

  // In Reductions.cpp.
  Term reduce(mlir::OpOperand *init);
  std::optional<Term> reduceSimply(mlir::OpOperand *init);
  std::optional<Term> findExtreme(mlir::OpOperand *init);
  /// Reduces by a binary op of the body or of hlo, from a scalar.
  Term reduceBy(const Term &term, Array init, llvm::function_ref<Array(Array, Array)> combiner);
  Terms reduceInOrder(Ints loops, const Terms &state);
  bool usesAccumulator(mlir::Value scalar);

  // In Contractions.cpp.
  std::optional<Term> multiply(mlir::Value product, mlir::Type element);
  std::optional<Term> convolve(mlir::OpOperand *image, mlir::Value weight, mlir::Type element);
  hlo::Window getWindows(Array &x, llvm::ArrayRef<Slide> slides, mlir::TypedAttr neutral);
  std::optional<Term> pool(mlir::Value term, Array init,
                           llvm::function_ref<Array(Array, Array)> combiner);
  std::optional<llvm::SmallVector<Slide>> matchSlides(mlir::OpOperand *operand);
  Term trim(Array x, Dims loops);
  mlir::OpOperand *getOperand(mlir::Value scalar);

  Importer &importer;
  Builder &b;
  mlir::Operation *op;
  /// Null for a `tensor.generate`.
  mlir::linalg::LinalgOp structured;
  mlir::Block &body;
  Sizes extents;
  Dims parallel, reduced;
  llvm::DenseMap<mlir::Value, Term> terms;
  /// The counters of the loops that run in order.
  std::map<int64_t, Term> fixed;
  /// The conditions of the branches that are being applied.
  Terms guards;
  std::optional<Terms> inOrder;
};

/// Fills the region of a reduction with `combiner`, on scalars of `element`.
void buildCombiner(Builder &b, mlir::Region &region, mlir::Type element,
                   llvm::function_ref<Array(Array, Array)> combiner);

} // namespace hlogpu::import

#endif // HLOGPU_LIB_CONVERSION_UPSTREAMTOHLO_NEST_H
