#include "Leaks.h"

#include "HloGpu/Analysis/ProductReader.h"

#include "mlir/Dialect/Math/IR/Math.h"

using namespace mlir;
using namespace hlogpu;

std::optional<NodeId> hlogpu::findLeaks(ScalarGraph &graph, NodeId root, FloatRanges::Given given,
                                        AtomId variable) {
  Location loc = graph[root].loc;
  Builder b(loc.getContext());
  NodeId never = graph.getConstant(b.getBoolAttr(false), loc);
  // What the nodes that the mask changes become, and the condition of each that has one.
  DenseMap<NodeId, NodeId> masked{
      {given.first, graph.getConstant(b.getBoolAttr(given.second), loc)}},
      conditions;
  auto find = [&](NodeId id) -> std::optional<NodeId> {
    if (getNumber(graph[id]) == 0)
      return never;
    return conditions.contains(id) ? std::optional(conditions.at(id)) : std::nullopt;
  };
  auto either = [&](NodeId x, NodeId y) {
    return find(y) == never || !find(x) ? find(y) : find(x);
  };
  auto both = [](std::optional<NodeId> x, std::optional<NodeId> y) {
    return x == y ? x : std::nullopt;
  };
  auto inherit = [&](const Node &node) -> std::optional<NodeId> {
    ArrayRef<NodeId> x = node.operands;
    if (node.applies<arith::ExtFOp, arith::TruncFOp, arith::NegFOp, arith::DivFOp>())
      return find(x[0]);
    if (node.applies<arith::MulFOp>())
      return either(x[0], x[1]);
    if (node.applies<arith::AddFOp, arith::SubFOp>())
      return both(find(x[0]), find(x[1]));
    if (node.applies<math::FmaOp>())
      return both(either(x[0], x[1]), find(x[2]));
    if (node.applies<arith::SelectOp>())
      return find(x[2]) == never ? find(x[1]) : both(find(x[1]), find(x[2]));
    return std::nullopt;
  };

  for (NodeId id : graph.collect(root)) {
    Node node = graph[id];
    if (node.kind != Node::Apply || masked.contains(id) ||
        llvm::none_of(node.operands, [&](NodeId operand) { return masked.contains(operand); }))
      continue;
    for (NodeId &operand : node.operands)
      operand = masked.lookup_or(operand, operand);
    NodeId value = masked[id] =
        node.applies<arith::SelectOp>()
            ? graph.getSelect(node.operands[0], node.operands[1], node.operands[2], node.loc)
            : graph.add(node);
    if (!isa<FloatType>(node.type) || find(value))
      continue;
    // The outermost factor that can be tested also shows a NaN that a row's total has.
    std::optional<NodeId> condition = inherit(graph[value]);
    if (condition != never && !graph[value].dependsOn(variable) &&
        (condition || node.applies<math::ExpOp>())) {
      Attribute differs = b.getDictionaryAttr(b.getNamedAttr(
          "predicate", b.getAttr<arith::CmpFPredicateAttr>(arith::CmpFPredicate::UNE)));
      condition =
          graph.getApply(arith::CmpFOp::getOperationName(), b.getI1Type(),
                         {value, graph.getConstant(b.getZeroAttr(node.type), loc)}, loc, differs);
    }
    if (condition)
      conditions[value] = *condition;
  }
  return find(masked.lookup_or(root, root));
}
