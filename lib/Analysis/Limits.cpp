//===- Limits.cpp - Where a part may stop at a run-time size ---------------===//
//
// A *condition* is a node `position < size`. Two things can make the points that fail it idle: the
// values stored there do not matter, which spreads forward from `getLiveValue`, and the values
// reduced there are masked with the neutral element.
//
//===----------------------------------------------------------------------===//

#include "HloGpu/Analysis/Limits.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/IR/Matchers.h"

using namespace mlir;
using namespace hlogpu;

/// The `number` that tells a live value from a select that the program wrote.
constexpr unsigned kLive = 1;

NodeId hlogpu::getLiveValue(ScalarGraph &graph, NodeId condition, NodeId value, Location loc) {
  return graph.add({.kind = Node::Apply,
                    .loc = loc,
                    .type = graph[value].type,
                    .operands = {condition, value, value},
                    .name = OperationName(arith::SelectOp::getOperationName(), loc.getContext()),
                    .number = kLive});
}

bool hlogpu::isLiveValue(const Node &node) {
  return node.kind == Node::Apply && node.number == kLive;
}

static void addAll(Nodes &set, const Nodes &more) {
  for (NodeId id : more)
    if (!llvm::is_contained(set, id))
      set.push_back(id);
}

static Nodes intersect(Nodes set, const Nodes &other) {
  llvm::erase_if(set, [&](NodeId id) { return !llvm::is_contained(other, id); });
  return set;
}

/// For each node, the conditions without any one of which its value does not matter.
static std::vector<Nodes> findLiveness(const ScalarGraph &graph, ArrayRef<NodeId> order) {
  std::vector<Nodes> liveness(graph.size());
  for (NodeId id : order) {
    const Node &node = graph[id];
    Nodes &own = liveness[id];
    if (node.applies<arith::SelectOp>()) {
      own = intersect(liveness[node.operands[1]], liveness[node.operands[2]]);
      addAll(own, isLiveValue(node) ? Nodes{node.operands[0]} : liveness[node.operands[0]]);
      continue;
    }
    for (NodeId operand : node.operands)
      addAll(own, liveness[operand]);
    // A loop's result is its last trip's, or its initial value if it may make no trip.
    if (const Node *owner = node.kind == Node::Result ? &graph[node.operands[0]] : nullptr;
        owner && owner->kind == Node::Loop) {
      own = liveness[owner->lambda.results[node.number]];
      if (owner->number == Node::kConditional)
        own = intersect(own, liveness[owner->operands[node.number]]);
    }
    llvm::erase_if(own, [&](NodeId condition) {
      const Node &test = graph[condition];
      return (node.isCooperative() && test.dependsOn(node.variable)) ||
             !llvm::includes(node.freeVariables, test.freeVariables);
    });
  }
  return liveness;
}

static bool isZero(Attribute constant) {
  return matchPattern(constant, m_AnyZeroFloat()) || matchPattern(constant, m_Zero());
}

/// The conditions without any one of which operand `number` adds nothing to a reduction.
static Nodes findMasks(const ScalarGraph &graph, const Node &reduction, size_t number) {
  const Node &combiner = graph[reduction.lambda.results[number]];
  bool isSum = reduction.attribute && combiner.applies<arith::AddFOp, arith::AddIOp>();
  bool mayRepeatInit =
      !reduction.attribute ||
      combiner.applies<arith::MaximumFOp, arith::MinimumFOp, arith::MaxSIOp, arith::MinSIOp,
                       arith::MaxUIOp, arith::MinUIOp, arith::AndIOp, arith::OrIOp>();
  auto isNeutral = [&](NodeId id) {
    Attribute constant = graph[id].kind == Node::Constant ? graph[id].attribute : nullptr;
    return (mayRepeatInit && id == reduction.getInits()[number]) ||
           (constant && (isSum ? isZero(constant) : constant == reduction.attribute));
  };
  auto peel = [&](NodeId id) {
    Nodes masks;
    for (;;) {
      const Node &node = graph[id];
      if (isSum && node.applies<arith::ExtFOp, arith::ExtSIOp, arith::ExtUIOp>()) {
        id = node.operands[0];
        continue;
      }
      if (!isLiveValue(node)) {
        if (!node.applies<arith::SelectOp>() || !isNeutral(node.operands[2]))
          return masks;
        masks.push_back(node.operands[0]);
      }
      id = node.operands[1];
    }
  };
  NodeId term = reduction.getCombined()[number];
  if (isSum && graph[term].applies<arith::MulFOp, arith::MulIOp>())
    return intersect(peel(graph[term].operands[0]), peel(graph[term].operands[1]));
  return peel(term);
}

/// The limit that a condition puts on an axis, if it has that form.
static std::optional<Limit> matchLimit(const ScalarGraph &graph, NodeId condition,
                                       const Axis &axis) {
  const Node &test = graph[condition];
  if (!test.applies<arith::CmpIOp>() || cast<DictionaryAttr>(test.attribute)
                                                .getAs<arith::CmpIPredicateAttr>("predicate")
                                                .getValue() != arith::CmpIPredicate::slt)
    return std::nullopt;
  const Node &position = graph[test.operands[0]];
  Limit limit{test.operands[1], condition};
  if (position.kind != Node::Index || position.index.isConstant() ||
      position.index.getConstant() != 0 || !graph[limit.size].freeVariables.empty() ||
      !position.type.isInteger(32) ||
      llvm::any_of(graph.collect(limit.size), [&](NodeId id) { return graph[id].isCooperative(); }))
    return std::nullopt;

  // `(p / 8) mod 100` is `p / 8 - 100 * (p / 800)`.
  int64_t outerStride = 0;
  for (auto [id, coefficient] : position.index.getTerms()) {
    const IndexAlgebra::Atom &atom = graph.algebra.getAtom(id);
    if ((atom.divisor ? atom.dividend : IndexExpr::ofAtom(id)) != axis.getPosition())
      return std::nullopt;
    (coefficient == 1 ? limit.stride : outerStride) = std::max<int64_t>(atom.divisor, 1);
    limit.period = std::max(limit.period, -coefficient);
  }
  bool isComplete = llvm::count(llvm::make_second_range(position.index.getTerms()), 1) == 1 &&
                    position.index.getTerms().size() == (limit.period ? 2U : 1U);
  if (!isComplete || outerStride != limit.stride * limit.period)
    return std::nullopt;
  return limit;
}

std::array<SmallVector<Limit, 1>, 2> hlogpu::findLimits(const Part &part) {
  // All threads of a warp must reach a shuffle.
  if (part.shuffles())
    return {};
  const ScalarGraph &graph = part.graph;
  std::vector<NodeId> order = graph.collect(part.getRoots());
  std::vector<Nodes> liveness = findLiveness(graph, order);
  std::array<SmallVector<Limit, 1>, 2> limits;
  for (AxisId axis : kAxes) {
    std::optional<Nodes> common;
    auto restrictTo = [&](const Nodes &conditions) {
      common = common ? intersect(*common, conditions) : conditions;
    };
    for (const Output &output : part.outputs)
      if (output.spans[axis])
        for (NodeId value : output.values)
          restrictTo(liveness[value]);
    bool scans = false;
    for (NodeId id : order) {
      if (!graph[id].isCooperative() || part.getAxisOf(id) != axis)
        continue;
      // A scan may stop where its results no longer matter, but not leave out a stretch.
      if (graph[id].kind == Node::Sort || graph[id].isBackwardScan())
        restrictTo({});
      else if (graph[id].kind == Node::Scan)
        scans = true;
      else
        for (size_t number : llvm::seq(graph[id].getCombined().size()))
          restrictTo(findMasks(graph, graph[id], number));
    }
    for (NodeId condition : common.value_or(Nodes()))
      if (std::optional<Limit> limit = matchLimit(graph, condition, part.axes[axis]);
          limit && !(scans && limit->period))
        limits[axis].push_back(*limit);
  }
  return limits;
}
