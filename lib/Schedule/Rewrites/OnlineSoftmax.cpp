//===- OnlineSoftmax.cpp - Sums that need not wait for their maximum ------===//
//
// For any m, sum(g * exp(x - c)) = sum(g * exp(x - m)) * exp(m - c). So where c comes from the
// maximum of x, a pair (m, s) can stand for s * exp(m), with m the maximum so far, and one
// reduction gives both. No exponential has a positive argument, as in the program's own form.
//
// Until the true maximum arrives, a term may weigh far more than it does in the end: two logits
// that are masked by the lowest f32 have the weight 1 beside each other, and their sum overflows.
// So the other factors g are applied in f64, which holds any product of a few f32.
//
//===----------------------------------------------------------------------===//

#include "Planning.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"

#include <numbers>

using namespace mlir;
using namespace hlogpu;

namespace {

/// The result of a sum of `exp(x - shift)` times some factors.
struct Sum {
  NodeId result;
  std::optional<NodeId> exponent = {};
  /// Those that vary along the sum, and those that do not.
  Nodes weights = {}, factors = {}, divisors = {};
};

class Merger {
public:
  Merger(ScalarGraph &graph, AtomId axis, Location loc, FloatType type)
      : graph(graph), axis(axis), loc(loc), type(type), wide(Float64Type::get(loc.getContext())) {}

  std::optional<Sum> match(NodeId sum, NodeId maximum) const;
  void merge(NodeId maximum, ArrayRef<Sum> sums);

private:
  const Node &getOwner(NodeId result) const { return graph[graph[result].operands.front()]; }
  bool needs(NodeId id, function_ref<bool(NodeId)> isWanted) const {
    return llvm::any_of(graph.collect(id), isWanted);
  }
  NodeId number(const APFloat &value) {
    return graph.getConstant(FloatAttr::get(type, value), loc);
  }
  NodeId number(double value, Type of) { return graph.getConstant(FloatAttr::get(of, value), loc); }
  NodeId convert(NodeId id, Type to) {
    StringRef name =
        to == wide ? arith::ExtFOp::getOperationName() : arith::TruncFOp::getOperationName();
    return graph[id].type == to ? id : graph.getApply(name, to, id, loc);
  }
  template <typename Op>
  NodeId apply(ArrayRef<NodeId> operands, arith::FastMathFlags flags = {}) {
    Builder b(loc.getContext());
    NamedAttribute property(Op::getAttributeNames()[0], b.getAttr<arith::FastMathFlagsAttr>(flags));
    return graph.getApply(Op::getOperationName(), graph[operands[0]].type, operands, loc,
                          b.getDictionaryAttr(property));
  }
  /// For a maximum and sums of these types.
  Lambda buildCombiner(ArrayRef<Type> types);

  ScalarGraph &graph;
  AtomId axis;
  Location loc;
  FloatType type, wide;
};

} // namespace

std::optional<Sum> Merger::match(NodeId result, NodeId maximum) const {
  constexpr size_t kMaxFactors = 16;
  auto isReduced = [&](NodeId id) {
    return graph[id].isCooperative() && graph[id].variable == axis;
  };
  auto isExponent = [&](const Node &node) {
    return node.applies<arith::SubFOp>() &&
           node.operands[0] == getOwner(maximum).getCombined().front() &&
           !graph[node.operands[1]].dependsOn(axis) &&
           needs(node.operands[1], [&](NodeId id) { return id == maximum; });
  };
  if (graph[result].freeVariables != graph[maximum].freeVariables)
    return std::nullopt;
  Sum sum{result};
  Nodes pending(getOwner(result).getCombined());
  for (size_t next = 0; next < pending.size(); ++next) {
    NodeId id = pending[next];
    const Node &node = graph[id];
    if (!needs(id, isReduced))
      sum.weights.push_back(id);
    else if (!node.dependsOn(axis))
      sum.factors.push_back(id);
    else if (node.applies<arith::MulFOp>() && next < kMaxFactors)
      pending.append(node.operands);
    else if (node.applies<arith::DivFOp>() && !graph[node.operands[1]].dependsOn(axis)) {
      pending.push_back(node.operands[0]);
      sum.divisors.push_back(node.operands[1]);
    } else if (node.applies<math::ExpOp>() && !sum.exponent && isExponent(graph[node.operands[0]]))
      sum.exponent = node.operands[0];
    else
      return std::nullopt;
  }
  size_t others = sum.weights.size() + sum.factors.size() + sum.divisors.size();
  constexpr size_t kFactorsInF64 = 6;
  return sum.exponent && others <= (type == wide ? 0 : kFactorsInF64) ? std::optional(sum)
                                                                      : std::nullopt;
}

Lambda Merger::buildCombiner(ArrayRef<Type> types) {
  SmallVector<Type> both(types);
  both.append(types.begin(), types.end());
  Nodes arguments = graph.getArguments(graph.algebra.addVariable({}), both, loc);
  std::array sides{ArrayRef(arguments).take_front(types.size()),
                   ArrayRef(arguments).take_back(types.size())};
  NodeId maximum = apply<arith::MaximumFOp>({sides[0][0], sides[1][0]});
  // A finite base keeps -inf a term of 0, and inf one of inf.
  APFloat largest = APFloat::getLargest(type.getFloatSemantics());
  NodeId base = apply<arith::MaximumFOp>({maximum, number(-largest)});
  base = apply<arith::MinimumFOp>({base, number(largest)});

  Nodes scales = llvm::map_to_vector<4>(sides, [&](ArrayRef<NodeId> side) {
    NodeId exponent = apply<arith::SubFOp>({side[0], base});
    if (llvm::is_contained(types, wide))
      return apply<math::ExpOp>(exponent);
    // Rounding this product costs a term as much as rounding the difference does, and what is
    // flushed to zero is lost beside the term 1 anyway.
    return apply<math::Exp2Op>(apply<arith::MulFOp>({exponent, number(std::numbers::log2e, type)}),
                               arith::FastMathFlags::afn);
  });
  Nodes results{maximum};
  for (size_t sum : llvm::seq<size_t>(1, types.size())) {
    auto rescale = [&](size_t side) {
      return apply<arith::MulFOp>({sides[side][sum], convert(scales[side], types[sum])},
                                  arith::FastMathFlags::contract);
    };
    results.push_back(
        apply<arith::AddFOp>({rescale(0), rescale(1)}, arith::FastMathFlags::contract));
  }
  return {arguments, results};
}

void Merger::merge(NodeId maximum, ArrayRef<Sum> sums) {
  Nodes inits(getOwner(maximum).getInits()), values(getOwner(maximum).getCombined());
  SmallVector<Type> types{type};
  for (const Sum &sum : sums) {
    types.push_back(sum.weights.empty() ? type : wide);
    inits.push_back(number(0, types.back()));
    values.push_back(number(1, types.back()));
    for (NodeId weight : sum.weights)
      values.back() = apply<arith::MulFOp>({values.back(), convert(weight, wide)});
  }
  inits.append(values);
  Nodes results = graph.addWithResults({.kind = Node::Reduce,
                                        .loc = loc,
                                        .operands = inits,
                                        .number = Node::kRescales,
                                        .variable = axis,
                                        .lambda = buildCombiner(types)});
  for (auto [sum, total] : llvm::zip_equal(sums, MutableArrayRef(results).drop_front())) {
    NodeId exponent = apply<arith::SubFOp>({maximum, graph[*sum.exponent].operands[1]});
    Type carried = sum.factors.empty() && sum.divisors.empty() ? graph[total].type : wide;
    total = apply<arith::MulFOp>(
        {convert(total, carried), convert(apply<math::ExpOp>(exponent), carried)});
    for (NodeId factor : sum.factors)
      total = apply<arith::MulFOp>({total, convert(factor, wide)});
    for (NodeId divisor : sum.divisors)
      total = apply<arith::DivFOp>({total, convert(divisor, wide)});
    total = apply<arith::AddFOp>({getOwner(sum.result).getInits().front(), convert(total, type)});
    graph.redefine(sum.result, graph[total]);
  }
  graph.redefine(maximum, graph[results.front()]);
}

/// Returns whether there were any such sums.
static bool mergeDependentReductions(Part &part, AxisId axis, const TargetInfo &target) {
  ScalarGraph &graph = part.graph;
  AtomId variable = part.axes[axis].variable;
  auto findResults = [&]<typename Combiner>(Combiner) {
    return llvm::filter_to_vector(graph.collect(part.getRoots()), [&](NodeId id) {
      const Node *owner = graph[id].kind == Node::Result ? &graph[graph[id].operands[0]] : nullptr;
      return owner && owner->kind == Node::Reduce && owner->variable == variable &&
             owner->attribute && graph[owner->lambda.results[0]].applies<Combiner>();
    });
  };
  bool hasMerged = false;
  for (NodeId maximum : findResults(arith::MaximumFOp())) {
    // Narrow types round each difference, as written.
    Type type = graph[maximum].type;
    if (!type.isF32() && !type.isF64())
      continue;
    Merger merger(graph, variable, graph[maximum].loc, cast<FloatType>(type));
    SmallVector<Sum, 1> sums;
    for (NodeId result : findResults(arith::AddFOp()))
      if (std::optional<Sum> sum = merger.match(result, maximum);
          sum && (sum->weights.empty() || target.hasFastF64))
        sums.push_back(*sum);
    if (!sums.empty())
      merger.merge(maximum, sums);
    hasMerged |= !sums.empty();
  }
  return hasMerged;
}

/// A second look at an axis is free while its values are in one block, and worth a cluster only if
/// there is no way around it.
bool hlogpu::formOnlineSoftmax(Part &part, Demands &demands, AxisId id, const TargetInfo &target) {
  const Axis &axis = part.axes[id];
  if (!target.isGpu() || !demands.revisits[id] || axis.getTiles() * axis.split.cluster == 1)
    return false;
  Part merged = part;
  if (!mergeDependentReductions(merged, id, target))
    return false;
  Demands fewer = Demands::get(merged);
  if (fewer.revisits[id] && axis.getTiles() == 1)
    return false;
  part = std::move(merged);
  demands = std::move(fewer);
  return true;
}

llvm::Error PlanRewriter::formOnlineSoftmax() {
  for (auto [part, demand] : llvm::zip_equal(plan.parts, demands))
    for (AxisId id : kAxes)
      hlogpu::formOnlineSoftmax(part, demand, id, options.target);
  return llvm::Error::success();
}
