#ifndef HLOGPU_ANALYSIS_FACTORREADER_H
#define HLOGPU_ANALYSIS_FACTORREADER_H

#include "HloGpu/Analysis/ProductPlan.h"

namespace hlogpu {

/// The instructions for an access to one element, where a matrix unit has scattered them.
constexpr double kPerScattered = 7;

/// Looks at the values and the accesses of a product whose axes are known.
class FactorReader {
public:
  FactorReader(ProductPlan &plan, llvm::ArrayRef<Buffer> buffers, const TargetInfo &target)
      : plan(plan), graph(plan.part.graph), buffers(buffers), target(target) {}

  /// The factors, and `left` where a chain computes it, take the narrow type that they were all
  /// widened from. A byte fits any float.
  void chooseElement(NodeId left);
  /// Decides how a factor gets into shared memory.
  void describe(Factor &factor);
  /// Whether most of the data that some loads or offsets reach lies closer together along `first`.
  bool prefersFirst(llvm::ArrayRef<NodeId> accesses, Dim first, Dim second) const;
  /// Those that each point of two axes takes.
  double countInstructions(llvm::ArrayRef<NodeId> roots, Dim first, Dim second) const;
  /// The inner product whose other factor is a copy of the same elements as `right`, once the
  /// factors are described.
  std::optional<size_t> findSharing(NodeId right);

private:
  /// The share of a factor's neighbouring elements for which a load reads something new.
  double getDistinctShare(NodeId load, const Factor &factor) const;
  std::optional<IndexExpr> getVectorStart(NodeId id, Dim dim, int64_t vector, int64_t stride);
  std::optional<Factor::Matrices> findMatrices(const Factor &factor) const;

  ProductPlan &plan;
  ScalarGraph &graph;
  llvm::ArrayRef<Buffer> buffers;
  const TargetInfo &target;
};

} // namespace hlogpu

#endif // HLOGPU_ANALYSIS_FACTORREADER_H
