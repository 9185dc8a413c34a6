#ifndef HLOGPU_ANALYSIS_PRODUCTREADER_H
#define HLOGPU_ANALYSIS_PRODUCTREADER_H

#include "HloGpu/Analysis/StageReader.h"

#include "HloGpu/Analysis/ProductPlan.h"

namespace hlogpu {

/// The value of a float constant.
std::optional<double> getNumber(const Node &node);

/// Reads a fusion into a graph in which each long reduction is a *hole*: a node that stands for one
/// of its results. What a hole combines is read on request, along an axis of the caller's choice.
class ProductReader {
public:
  ProductReader(const FusionScope &scope, llvm::SmallVectorImpl<Buffer> &buffers, ProductPlan &plan,
                int64_t depth);

  struct Hole {
    mlir::linalg::LinalgOp stage;
    Indices indices;
  };

  NodeId read(mlir::Value tensor, const Indices &indices) { return stages.read(tensor, indices); }
  const std::string &getFailure() const { return stages.getFailure(); }
  Nodes findHoles(llvm::ArrayRef<NodeId> roots) const;
  const Hole &getHole(NodeId id) const { return holes.at(id); }

  /// The term along `axis`, if the node is a hole that combines such terms with a `Combiner`,
  /// starting from `initial`.
  template <typename... Combiners>
  std::optional<NodeId> readTerm(NodeId id, const Axis &axis, double initial) {
    std::optional<NodeId> update = readUpdate(id, axis, initial);
    if (!update || !graph[*update].template applies<Combiners...>())
      return std::nullopt;
    return graph[*update].operands[graph[*update].operands[0] == id];
  }
  /// The same for the two factors of a contraction.
  std::optional<std::array<NodeId, 2>> readFactors(NodeId id, const Axis &axis);
  /// Gives the plan a chain whose inner products are the holes in `roots`, if all are products of
  /// floats. The first root is its term. Factors are as wide as the sums.
  bool readChain(llvm::ArrayRef<NodeId> roots);

  ProductPlan &plan;
  ScalarGraph &graph;
  /// Whether the longest loop of the product's sum counts slowest along the depth. A mask of that
  /// loop then leaves one range, even where the sum runs over several heads too.
  bool sortsDepth = false;

private:
  /// The hole, combined with one more term.
  std::optional<NodeId> readUpdate(NodeId id, const Axis &axis, double initial);

  StageReader stages;
  llvm::DenseMap<NodeId, Hole> holes;
};

/// Recognises a softmax of a product along the plan's depth.
class SoftmaxMatcher {
public:
  explicit SoftmaxMatcher(ProductReader &reader) : reader(reader), graph(reader.graph) {}

  /// Also gives the plan its chain.
  std::optional<Softmax> match(NodeId weight);
  /// Whether a hole is the sum of the weights' numerators.
  bool isTotal(NodeId hole);

private:
  std::optional<Softmax> matchUnscaled(NodeId weight);
  /// The operand that has all holes, if the node only multiplies it by something.
  std::optional<NodeId> getScaled(NodeId id) const;
  /// Steps back through conversions between floats, and through selects by `live` if asked.
  NodeId skip(NodeId id, bool skipsLive = true) const;
  /// Whether a term is `value`, and `fill` for the keys that are not live.
  bool isTermOf(std::optional<NodeId> term, NodeId value, double fill) const;

  ProductReader &reader;
  ScalarGraph &graph;
  NodeId numerator = 0;
  std::optional<NodeId> live;
};

/// Sets the chain's ranges along the depth from the masks in its term.
void findKeyRanges(ProductPlan &plan);
/// Derives those ranges, and what the threads compute from the term.
void describeChain(ProductPlan &plan);

} // namespace hlogpu

#endif // HLOGPU_ANALYSIS_PRODUCTREADER_H
