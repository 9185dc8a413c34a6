#include "HloGpu/Analysis/ScalarGraph.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "llvm/ADT/BitVector.h"

using namespace mlir;
using namespace hlogpu;

bool Node::hasFlag(arith::FastMathFlags flag) const {
  auto properties = dyn_cast_or_null<DictionaryAttr>(attribute);
  auto flags = properties ? properties.getAs<arith::FastMathFlagsAttr>("fastmath") : nullptr;
  return flags && bitEnumContainsAll(flags.getValue(), flag);
}

/// Completes a node with what follows from its definition.
void ScalarGraph::link(Node &node) const {
  node.freeVariables.clear();
  for (AtomId variable : algebra.getVariables(node.index)) {
    if (std::optional<NodeId> source = getSource(variable))
      node.operands.push_back(*source);
    else
      node.freeVariables.push_back(variable);
  }
  for (NodeId input : llvm::concat<NodeId>(node.operands, node.lambda.results))
    node.freeVariables.append(nodes[input].freeVariables);
  if (node.kind == Node::Argument || node.kind == Node::Shuffle || node.isOrdered())
    node.freeVariables.push_back(node.variable);
  if (node.kind == Node::Loop || node.kind == Node::Reduce)
    llvm::erase(node.freeVariables, node.variable);
  if (!node.lambda.arguments.empty())
    llvm::erase(node.freeVariables, nodes[node.lambda.arguments.front()].variable);
  llvm::sort(node.freeVariables);
  node.freeVariables.erase(llvm::unique(node.freeVariables), node.freeVariables.end());
}

static auto getKey(const Node &node) {
  return std::tie(node.kind, node.type, node.operands, node.index, node.attribute, node.name,
                  node.number, node.variable, node.lambda.results);
}

NodeId ScalarGraph::add(Node node) {
  link(node);
  size_t hash = llvm::hash_combine(node.kind, llvm::hash_combine_range(node.operands), node.index,
                                   node.attribute, node.number, node.variable);
  for (auto [key, id] : llvm::make_range(byHash.equal_range(hash)))
    if (getKey(nodes[id]) == getKey(node))
      return id;
  nodes.push_back(std::move(node));
  return byHash.emplace(hash, NodeId(nodes.size() - 1))->second;
}

void ScalarGraph::redefine(NodeId id, Node node) {
  link(node);
  nodes[id] = std::move(node);
}

NodeId ScalarGraph::getConstant(TypedAttr value, Location loc) {
  if (value.getType().isIndex())
    return getIndex(cast<IntegerAttr>(value).getInt(), loc);
  return add({.kind = Node::Constant, .loc = loc, .type = value.getType(), .attribute = value});
}

NodeId ScalarGraph::getIndex(const IndexExpr &index, Location loc) {
  Type type = IntegerType::get(loc.getContext(), 64);
  return add({.kind = Node::Index, .loc = loc, .type = type, .index = index});
}

NodeId ScalarGraph::getTest(const IndexExpr &index, Location loc) {
  IndexExpr sign = algebra.simplifySign(index);
  if (sign.isConstant())
    return getConstant(BoolAttr::get(loc.getContext(), sign.getConstant() >= 0), loc);
  Type type = IntegerType::get(loc.getContext(), 1);
  return add({.kind = Node::Test, .loc = loc, .type = type, .index = sign});
}

NodeId ScalarGraph::getApply(StringRef name, Type type, ArrayRef<NodeId> operands, Location loc,
                             Attribute properties) {
  return add({.kind = Node::Apply,
              .loc = loc,
              .type = type,
              .operands = Nodes(operands),
              .attribute = properties,
              .name = OperationName(name, loc.getContext())});
}

NodeId ScalarGraph::getSelect(NodeId condition, NodeId ifTrue, NodeId ifFalse, Location loc) {
  if (std::optional<bool> known = getKnownTruth(condition))
    return *known ? ifTrue : ifFalse;
  return getApply(arith::SelectOp::getOperationName(), nodes[ifTrue].type,
                  {condition, ifTrue, ifFalse}, loc);
}

Nodes ScalarGraph::getArguments(AtomId binder, TypeRange types, Location loc) {
  Nodes arguments;
  for (auto [number, type] : llvm::enumerate(types))
    arguments.push_back(add({.kind = Node::Argument,
                             .loc = loc,
                             .type = type,
                             .number = unsigned(number),
                             .variable = binder}));
  return arguments;
}

Nodes ScalarGraph::addWithResults(Node node) {
  Nodes results = node.kind == Node::Sort ? node.operands : node.lambda.results;
  Location loc = node.loc;
  NodeId owner = add(std::move(node));
  for (auto [number, result] : llvm::enumerate(results))
    result = add({.kind = Node::Result,
                  .loc = loc,
                  .type = nodes[result].type,
                  .operands = {owner},
                  .number = unsigned(number)});
  return results;
}

std::optional<bool> ScalarGraph::getKnownTruth(NodeId id) const {
  if (auto truth = dyn_cast_if_present<BoolAttr>(nodes[id].attribute))
    return truth.getValue();
  return std::nullopt;
}

bool ScalarGraph::isZero(NodeId id) const {
  auto number = dyn_cast_if_present<FloatAttr>(nodes[id].attribute);
  return nodes[id].kind == Node::Constant && number && number.getValue().isPosZero();
}

/// Sees through the widening and clamping that turn data into an index.
Interval ScalarGraph::getRange(NodeId id) const {
  const Node &node = nodes[id];
  if (node.kind == Node::Index)
    return algebra.getRange(node.index);
  if (node.kind == Node::Constant) {
    int64_t value = cast<IntegerAttr>(node.attribute).getValue().getSExtValue();
    return {value, value};
  }
  if (node.applies<arith::ExtSIOp>())
    return getRange(node.operands[0]);
  if (node.applies<arith::ExtUIOp>()) {
    Interval range = getRange(node.operands[0]);
    unsigned bits = nodes[node.operands[0]].type.getIntOrFloatBitWidth();
    return range.min >= 0 ? range : Interval{0, int64_t(llvm::maxUIntN(bits))};
  }
  // Only a bound on the right is followed, which keeps the walk linear.
  if (node.operands.size() == 2 && nodes[node.operands[1]].operands.empty()) {
    if (node.applies<arith::MaxSIOp>() || node.applies<arith::MinSIOp>()) {
      Interval lhs = getRange(node.operands[0]), rhs = getRange(node.operands[1]);
      if (node.applies<arith::MaxSIOp>())
        return {std::max(lhs.min, rhs.min), std::max(lhs.max, rhs.max)};
      return {std::min(lhs.min, rhs.min), std::min(lhs.max, rhs.max)};
    }
    if (node.applies<arith::MinUIOp>() && getRange(node.operands[1]).min >= 0)
      return {0, getRange(node.operands[1]).max};
  }
  unsigned bits = node.type.getIntOrFloatBitWidth();
  return {llvm::minIntN(bits), llvm::maxIntN(bits)};
}

IndexExpr ScalarGraph::asIndex(NodeId id) {
  if (nodes[id].kind == Node::Index)
    return nodes[id].index;
  if (!variableOf.contains(id)) {
    Interval range = getRange(id);
    if (range.min == range.max)
      return range.min;
    bind(algebra.addVariable(range), id);
  }
  return IndexExpr::ofAtom(variableOf[id]);
}

void ScalarGraph::bind(AtomId variable, NodeId id) {
  variableOf[id] = variable;
  sources[variable] = id;
}

std::optional<NodeId> ScalarGraph::getSource(AtomId variable) const {
  auto found = sources.find(variable);
  return found == sources.end() ? std::nullopt : std::optional(found->second);
}

SmallVector<AtomId, 4> ScalarGraph::getFreeVariables(const IndexExpr &index) const {
  SmallVector<AtomId, 4> variables;
  for (AtomId variable : algebra.getVariables(index)) {
    if (std::optional<NodeId> source = getSource(variable))
      variables.append(nodes[*source].freeVariables);
    else
      variables.push_back(variable);
  }
  return variables;
}

std::vector<NodeId> ScalarGraph::collect(ArrayRef<NodeId> roots, bool enterLambdas,
                                         function_ref<bool(NodeId)> isKnown) const {
  std::vector<NodeId> order;
  llvm::BitVector seen(nodes.size());
  SmallVector<std::pair<NodeId, /*operandsDone=*/bool>, 32> stack;
  auto push = [&](ArrayRef<NodeId> ids) {
    for (NodeId id : llvm::reverse(ids))
      stack.emplace_back(id, false);
  };
  push(roots);
  while (!stack.empty()) {
    auto [id, operandsDone] = stack.pop_back_val();
    if (operandsDone) {
      order.push_back(id);
    } else if (!seen[id] && !(isKnown && isKnown(id))) {
      seen.set(id);
      stack.emplace_back(id, true);
      if (enterLambdas)
        push(nodes[id].lambda.results);
      push(nodes[id].operands);
    }
  }
  return order;
}
