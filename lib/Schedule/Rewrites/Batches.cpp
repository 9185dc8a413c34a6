//===- Batches.cpp - One part for the same work on many tensors -----------===//

#include "Planning.h"

#include "HloGpu/Analysis/Limits.h"

using namespace mlir;
using namespace hlogpu;

using Signature = std::vector<intptr_t>;

/// What a part computes, apart from its size and its buffers, which go to `member`. Empty unless
/// each access is to the thread's own position or to one fixed element.
static Signature describe(const Part &part, ArrayRef<Buffer> buffers, Member &member) {
  const ScalarGraph &graph = part.graph;
  IndexExpr position = part.axes[kInner].getPosition();
  if (part.axes[kOuter].extent > 1 || position.isConstant() || !part.members.empty())
    return {};
  Signature signature;
  auto addBuffer = [&](unsigned buffer) {
    if (!llvm::is_contained(member.buffers, buffer))
      member.buffers.push_back(buffer);
    signature.push_back(llvm::find(member.buffers, buffer) - member.buffers.begin());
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
static bool mayReduceInBatch(const Part &part) {
  return (part.axes[kInner].extent <= kMemberTile || !Demands::get(part).revisits[kInner]) &&
         findLimits(part)[kInner].empty();
}

void hlogpu::joinBatches(KernelPlan &plan, bool reducing) {
  // A few copies of the code cost less than choosing the buffers.
  constexpr size_t kFewestMembers = 4;
  if (plan.parts.size() < kFewestMembers)
    return;
  std::vector<Member> members;
  std::map<Signature, SmallVector<size_t>> kinds;
  for (auto [number, part] : llvm::enumerate(plan.parts)) {
    Member &member = members.emplace_back(Member{part.axes[kInner].extent, {}});
    if (part.isCooperative() != reducing)
      continue;
    if (Signature signature = describe(part, plan.buffers, member);
        !signature.empty() && (!reducing || mayReduceInBatch(part)))
      kinds[signature].push_back(number);
  }
  for (SmallVector<size_t> &numbers : llvm::make_second_range(kinds)) {
    if (numbers.size() < kFewestMembers)
      continue;
    llvm::sort(numbers, [&](size_t a, size_t b) {
      return std::tie(members[b].extent, a) < std::tie(members[a].extent, b);
    });
    plan.parts[numbers.front()].batchReduces = reducing;
    for (size_t number : numbers) {
      plan.parts[numbers.front()].members.push_back(members[number]);
      if (number != numbers.front())
        plan.parts[number].outputs.clear();
    }
  }
  std::erase_if(plan.parts, [](const Part &part) { return part.outputs.empty(); });
}
