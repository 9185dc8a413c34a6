#include "TreeLoop.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace hlogpu;

/// A GPU's threads are many, so their errors average out, and have no registers to spare. A
/// product on a CPU keeps all of its registers busy too.
int64_t hlogpu::getLongestChain(const ScalarGraph &graph, NodeId owner, const TargetInfo &target) {
  constexpr int64_t kShortChain = 32, kLongChain = 256;
  const Node &node = graph[owner];
  std::vector<NodeId> combiner = graph.collect(node.lambda.results, /*enterLambdas=*/false);
  auto rounds = [&](NodeId id) {
    return graph[id].applies<arith::AddFOp, arith::SubFOp, arith::MulFOp, arith::DivFOp>();
  };
  if (node.kind == Node::Loop ? !node.attribute : llvm::none_of(combiner, rounds))
    return INT64_MAX;
  bool isProduct = llvm::any_of(node.kind == Node::Loop ? ArrayRef(combiner) : node.getCombined(),
                                [&](NodeId id) { return graph[id].isContracted(); });
  return target.isGpu() || isProduct ? kLongChain : kShortChain;
}

/// With chains of 32 and 2 terms in a trip, 1,000 trips are 2 groups of up to 32 groups of up
/// to 16.
TreeLoop::State TreeLoop::emit(const IndexExpr &trips, ValueRange state) const {
  int64_t most = b.algebra.getRange(trips).max, leaf = std::max<int64_t>(1, longestChain / terms);
  std::function<State(IndexExpr, IndexExpr, ValueRange)> nest =
      [&](const IndexExpr &first, const IndexExpr &count, ValueRange start) {
        int64_t longest = b.algebra.getRange(count).max, span = leaf;
        if (longest <= leaf)
          return b.loop(count, start, [&](const IndexExpr &place, ValueRange before) {
            // The last group may be short, which the ranges of its terms do not say.
            IndexExpr number = first + place;
            if (b.algebra.getRange(number).max >= most)
              number = b.bind(b.emit(number), {0, most - 1});
            return trip(number, place, before);
          });
        while (span * longestChain < longest)
          span *= longestChain;
        IndexExpr groups = b.algebra.floorDiv(count + span - 1, span);
        return b.loop(groups, start, [&](const IndexExpr &place, ValueRange before) {
          IndexExpr left = count - place * span, length = span;
          if (b.algebra.isNonNegative(left - span) != true)
            length = b.bind(arith::MinSIOp::create(b, b.emit(left), b.emit(span)), {1, span});
          return group(place, before,
                       [&](ValueRange own) { return nest(first + place * span, length, own); });
        });
      };
  return nest(0, trips, state);
}

TreeLoop::State hlogpu::addGroup(ThreadBuilder &b, ValueRange sums, TreeLoop::Group group) {
  TreeLoop::State own = group(llvm::map_to_vector(sums, [&](Value sum) {
    auto type = cast<FloatType>(getElementTypeOrSelf(sum));
    return createScalarOrSplatConstant(b, b.getLoc(), sum.getType(),
                                       APFloat::getZero(type.getFloatSemantics(), true));
  }));
  for (auto [total, earlier] : llvm::zip_equal(own, sums))
    total = arith::AddFOp::create(b, earlier, total);
  return own;
}
