//===- Twins.cpp - One part for the same work on many tensors -------------===//

#include "Planning.h"

#include "HloGpu/Analysis/Limits.h"

using namespace mlir;
using namespace hlogpu;

using Signature = std::vector<intptr_t>;

/// What a part computes, apart from its size and its buffers, which go to `twin`. Empty unless
/// each access is to the thread's own position or to one fixed element.
static Signature describe(const Part &part, ArrayRef<Buffer> buffers, Twin &twin) {
  const ScalarGraph &graph = part.graph;
  IndexExpr position = part.axes[kInner].getPosition();
  if (part.axes[kOuter].extent > 1 || position.isConstant() || !part.twins.empty())
    return {};
  Signature signature;
  auto addBuffer = [&](unsigned buffer) {
    if (!llvm::is_contained(twin.buffers, buffer))
      twin.buffers.push_back(buffer);
    signature.push_back(llvm::find(twin.buffers, buffer) - twin.buffers.begin());
  };
  DenseMap<NodeId, intptr_t> numbers;
  for (NodeId id : graph.collect(part.getRoots())) {
    const Node &node = graph[id];
    if (node.isOrdered() || node.kind == Node::Loop || node.kind == Node::Test ||
        (!node.index.isConstant() && node.index != position))
      return {};
    signature.insert(signature.end(),
                     {node.kind, intptr_t(node.type.getAsOpaquePointer()),
                      intptr_t(node.attribute.getAsOpaquePointer()),
                      intptr_t(node.name ? node.name->getAsOpaquePointer() : nullptr),
                      node.index.isConstant(), node.index.getConstant()});
    signature.push_back(node.kind == Node::Load ? 0 : node.number);
    for (NodeId operand :
         llvm::concat<const NodeId>(node.operands, node.lambda.arguments, node.lambda.results))
      signature.push_back(numbers.lookup_or(operand, -1));
    if (node.kind == Node::Load) {
      if (!graph.algebra.getRange(node.index).isWithin(0, buffers[node.number].size - 1))
        return {};
      addBuffer(node.number);
    }
    numbers.try_emplace(id, numbers.size());
  }
  for (const Output &output : part.outputs) {
    const IndexExpr &offset = graph[output.offset].index;
    if (output.guard || (output.spans[kInner] ? offset != position : !offset.isConstant()))
      return {};
    addBuffer(output.buffers.front());
    signature.insert(signature.end(),
                     {numbers[output.values.front()], output.spans[kInner], offset.getConstant()});
  }
  return signature;
}

/// Only a single block can take a second look at a tensor, and a long one would hold up the rest.
/// A run-time size needs steps of its own at the end.
static bool mayReduceBesideTwins(const Part &part) {
  return (part.axes[kInner].extent <= kTwinTile || !Demands::get(part).revisits[kInner]) &&
         findLimits(part)[kInner].empty();
}

void hlogpu::joinTwins(KernelPlan &plan, bool reducing) {
  // A few copies of the code cost less than choosing the buffers.
  constexpr size_t kFewestTwins = 4;
  if (plan.parts.size() < kFewestTwins)
    return;
  std::vector<Twin> twins;
  std::map<Signature, SmallVector<size_t>> kinds;
  for (auto [number, part] : llvm::enumerate(plan.parts)) {
    Twin &twin = twins.emplace_back(Twin{part.axes[kInner].extent, {}});
    if (part.isCooperative() != reducing)
      continue;
    if (Signature signature = describe(part, plan.buffers, twin);
        !signature.empty() && (!reducing || mayReduceBesideTwins(part)))
      kinds[signature].push_back(number);
  }
  for (SmallVector<size_t> &numbers : llvm::make_second_range(kinds)) {
    if (numbers.size() < kFewestTwins)
      continue;
    llvm::sort(numbers, [&](size_t a, size_t b) {
      return std::tie(twins[b].extent, a) < std::tie(twins[a].extent, b);
    });
    plan.parts[numbers.front()].twinsReduce = reducing;
    for (size_t number : numbers) {
      plan.parts[numbers.front()].twins.push_back(twins[number]);
      if (number != numbers.front())
        plan.parts[number].outputs.clear();
    }
  }
  std::erase_if(plan.parts, [](const Part &part) { return part.outputs.empty(); });
}

SmallVector<int64_t> Part::getTwinStarts() const {
  const Axis &axis = axes[kInner];
  SmallVector<int64_t> starts{0};
  for (const Twin &twin : twins) {
    int64_t rest = llvm::divideCeilSigned(twin.extent % axis.getTile(), axis.split.threads);
    starts.push_back(starts.back() + (takesTwinsWhole() ? 1 : twin.extent / axis.getTile() + rest));
  }
  return starts;
}
