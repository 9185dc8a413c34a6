//===- Demands.cpp - What a part's graph asks of a schedule ---------------===//

#include "HloGpu/Analysis/Demands.h"

#include "HloGpu/Analysis/Limits.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "llvm/ADT/StringSwitch.h"

using namespace mlir;
using namespace hlogpu;

double hlogpu::getInstructions(const Node &node) {
  if (node.kind == Node::Sort) {
    double rounds = std::log2(node.number) + 1;
    return 4 * double(node.operands.size()) * (node.attribute ? rounds : rounds * rounds / 2);
  }
  // An SM makes one shuffle while it could make four additions.
  if (node.kind == Node::Shuffle)
    return node.type.getIntOrFloatBitWidth() == 64 ? 8 : 4;
  if (node.kind == Node::Index || node.kind == Node::Test || node.isCooperative())
    return 1;
  if (node.kind != Node::Apply || isLiveValue(node))
    return 0;
  if (node.hasFlag(arith::FastMathFlags::afn))
    return 3;
  bool isMath = node.name->getDialectNamespace() == "math";
  double count = llvm::StringSwitch<double>(node.name->stripDialect())
                     .Cases({"bitcast", "trunci", "negf"}, 0)
                     .Cases({"absf", "absi", "floor", "ceil", "roundeven", "fma", "copysign"}, 1)
                     .Cases({"exp", "rsqrt", "sqrt", "divf"}, 8)
                     .Cases({"divsi", "divui", "remsi", "remui"}, 12)
                     .Cases({"tanh", "log", "erf"}, 16)
                     .Default(isMath ? 32 : 1);
  return node.type.getIntOrFloatBitWidth() == 64 ? 2 * count : count;
}

/// A value is computed in the round after the reductions that it needs, and lives until the round
/// of its last user. A reduction takes its values in the round before its result.
static void countLiveWords(const Part &part, ArrayRef<NodeId> order,
                           function_ref<unsigned(NodeId)> getRound, Demands &demands) {
  const ScalarGraph &graph = part.graph;
  // What needs no reduction is put off until its first user, which is then its own round.
  std::vector<unsigned> firstUse(graph.size(), demands.depth), lastUse(graph.size());
  SmallVector<int64_t> words(demands.depth + 1);
  auto countWords = [&](NodeId id) { return graph[id].type.getIntOrFloatBitWidth() > 32 ? 2 : 1; };
  for (NodeId id : llvm::reverse(order)) {
    const Node &node = graph[id];
    bool isOnRow = part.dependsOn(id, kInner), isOnColumn = part.dependsOn(id, kOuter);
    unsigned round = node.kind == Node::Reduce ? getRound(id) - 1
                     : isOnRow && isOnColumn   ? std::max(firstUse[id], getRound(id))
                                               : getRound(id);
    for (NodeId operand : node.operands) {
      firstUse[operand] = std::min(firstUse[operand], round);
      lastUse[operand] = std::max(lastUse[operand], round);
    }
    bool isData = node.kind == Node::Load || node.kind == Node::Apply;
    if (isData && (isOnRow || part.axes[kInner].extent == 1) &&
        (isOnColumn || part.axes[kOuter].extent == 1) && !node.type.isInteger(1))
      for (unsigned crossed = round; crossed < lastUse[id]; ++crossed)
        words[crossed] += countWords(id);
    if (isOnRow && !isOnColumn && (node.kind == Node::Load || node.kind == Node::Result))
      demands.columnWords += countWords(id);
  }
  demands.liveWords = *llvm::max_element(words);
}

static bool isBorder(const Part &part, NodeId id, AxisId axis) {
  const Node &node = part.graph[id];
  return node.kind == Node::Test && node.operands.empty() && part.dependsOn(id, axis) &&
         !part.dependsOn(id, other(axis));
}

Demands Demands::get(const Part &part) {
  const ScalarGraph &graph = part.graph;
  Demands demands{findStreams(part)};
  // For each node: the cooperative steps before it, and the axes that they run along.
  struct History {
    unsigned depth = 0;
    std::array<bool, 2> reduced = {};
  };
  std::vector<History> histories(graph.size());
  std::vector<NodeId> order = graph.collect(part.getRoots());
  Nodes choices;
  for (NodeId id : order) {
    const Node &node = graph[id];
    History &history = histories[id];
    for (NodeId input : llvm::concat<const NodeId>(node.operands, node.lambda.results)) {
      history.depth = std::max(history.depth, histories[input].depth);
      for (AxisId axis : kAxes)
        history.reduced[axis] |= histories[input].reduced[axis];
    }
    if (node.isCooperative()) {
      AxisId axis = part.getAxisOf(id);
      demands.cooperates[axis] = true;
      for (NodeId value : node.getCombined())
        demands.stateBytes += llvm::divideCeilSigned(graph[value].type.getIntOrFloatBitWidth(), 8);
      demands.revisits[axis] |=
          history.reduced[axis] || node.kind == Node::Sort || node.isBackwardScan();
      history.reduced[axis] |= node.kind == Node::Reduce;
      demands.scans[axis] |= node.isOrdered();
      demands.scansBack[axis] |= node.isBackwardScan();
      if (node.kind == Node::Sort)
        demands.sorts.push_back(id);
      demands.depth = std::max(demands.depth, history.depth += node.kind == Node::Reduce);
    }
    for (AxisId axis : kAxes)
      demands.borders[axis] += isBorder(part, id, axis) ? getRepeats(part, id) : 0;
    if (node.applies<arith::SelectOp>() && isBorder(part, node.operands[0], kInner))
      llvm::append_range(choices, llvm::drop_begin(node.operands));
    // What follows from a total alone is computed once for all the points along its axis.
    if (node.isCooperative() || llvm::none_of(kAxes, [&](AxisId axis) {
          return history.reduced[axis] && !part.dependsOn(id, axis);
        }))
      demands.work += getInstructions(node) * getRepeats(part, id);
  }
  for (NodeId id : choices.empty() ? std::vector<NodeId>() : graph.collect(choices))
    if (graph[id].kind == Node::Apply && !graph[id].applies<arith::SelectOp>())
      demands.discarded += getInstructions(graph[id]);
  countLiveWords(part, order, [&](NodeId id) { return histories[id].depth; }, demands);
  demands.isSerial = llvm::any_of(
      part.outputs, [](const Output &output) { return output.order == Output::Serial; });
  for (const Output &output : part.outputs)
    for (NodeId root : Part::getRoots(output))
      for (AxisId axis : kAxes)
        demands.revisits[axis] |= output.spans[axis] && histories[root].reduced[axis];
  for (AxisId axis : kAxes) {
    demands.onlyCarries[axis] = demands.scans[axis] && !demands.revisits[axis];
    demands.revisits[axis] |= demands.scans[axis];
  }
  return demands;
}

bool hlogpu::mayReadAgain(const Part &part) {
  Demands demands = Demands::get(part);
  return llvm::any_of(kAxes, [&](AxisId id) {
    return demands.revisits[id] && (part.axes[id].getTrips() > 1 || !findLimits(part)[id].empty());
  });
}
