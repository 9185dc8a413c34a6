#ifndef HLOGPU_LIB_CONVERSION_TILETOSCF_RESULTEMITTER_H
#define HLOGPU_LIB_CONVERSION_TILETOSCF_RESULTEMITTER_H

#include "ProductEmitter.h"

namespace hlogpu {

/// The neighbouring results that a thread stores at once.
int64_t chooseVector(const TileContext &context);

/// The bits of the lanes, as a vector of `count` other elements.
mlir::Value bitcast(ThreadBuilder &b, const Lanes &lanes, int64_t count, mlir::Type element);

/// Computes and stores vectors of the results.
class ResultEmitter {
public:
  explicit ResultEmitter(const TileContext &context)
      : context(context), b(context.b), plan(context.plan),
        nodes(context, plan.getResultOrder()[kOuter], plan.getResultOrder()[kInner],
              plan.part.getRoots()) {}

  /// `size` results, from a line and a position in the block's tile on.
  Fragment getFragment(const IndexExpr &line, const IndexExpr &position, int64_t size) const;
  void provide(llvm::ArrayRef<NodeId> ids, const Lanes &sums, Fragment &fragment);
  /// The sums have one lane for each result. Any that are null are provided already.
  void compute(const Sums &sums, Fragment &fragment);
  /// Stores those that exist, unless one of the `tests` is negative. Sums of bands are left out.
  void store(Fragment &fragment, Indices tests = {});
  MatrixEmitter &getNodes() { return nodes; }

private:
  const TileContext &context;
  ThreadBuilder &b;
  const ProductPlan &plan;
  MatrixEmitter nodes;
};

} // namespace hlogpu

#endif // HLOGPU_LIB_CONVERSION_TILETOSCF_RESULTEMITTER_H
