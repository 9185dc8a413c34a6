//===- Twins.cpp - One part for the same work on many tensors -------------===//

#include "Planning.h"

using namespace mlir;
using namespace hlogpu;

using Signature = std::vector<intptr_t>;

/// What a part computes, apart from its size and its buffers, which go to `twin`. Empty unless
/// each access is to the thread's own position or to one fixed element.
static Signature describe(const Part &part, ArrayRef<Buffer> buffers, Twin &twin) {
  const ScalarGraph &graph = part.graph;
  IndexExpr position = part.axes[kInner].getPosition();
  if (part.axes[kOuter].extent > 1 || position.isConstant())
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
    if (!llvm::is_contained({Node::Constant, Node::Index, Node::Load, Node::Apply}, node.kind) ||
        (!node.index.isConstant() && node.index != position))
      return {};
    signature.insert(signature.end(),
                     {node.kind, intptr_t(node.type.getAsOpaquePointer()),
                      intptr_t(node.attribute.getAsOpaquePointer()),
                      intptr_t(node.name ? node.name->getAsOpaquePointer() : nullptr),
                      node.index.isConstant(), node.index.getConstant()});
    for (NodeId operand : node.operands)
      signature.push_back(numbers[operand]);
    if (node.kind == Node::Load) {
      if (!graph.algebra.getRange(node.index).isWithin(0, buffers[node.number].size - 1))
        return {};
      addBuffer(node.number);
    }
    numbers.try_emplace(id, numbers.size());
  }
  for (const Output &output : part.outputs) {
    if (output.guard || graph[output.offset].index != position)
      return {};
    addBuffer(output.buffers.front());
    signature.push_back(numbers[output.values.front()]);
  }
  return signature;
}

void hlogpu::joinTwins(KernelPlan &plan) {
  // A few copies of the code cost less than choosing the buffers.
  constexpr size_t kFewestTwins = 4;
  if (plan.parts.size() < kFewestTwins)
    return;
  std::vector<Twin> twins;
  std::map<Signature, SmallVector<size_t>> kinds;
  for (auto [number, part] : llvm::enumerate(plan.parts)) {
    Twin &twin = twins.emplace_back(Twin{part.axes[kInner].extent, {}});
    if (Signature signature = describe(part, plan.buffers, twin); !signature.empty())
      kinds[signature].push_back(number);
  }
  for (SmallVector<size_t> &numbers : llvm::make_second_range(kinds)) {
    if (numbers.size() < kFewestTwins)
      continue;
    llvm::sort(numbers, [&](size_t a, size_t b) {
      return std::tie(twins[b].extent, a) < std::tie(twins[a].extent, b);
    });
    for (size_t number : numbers) {
      plan.parts[numbers.front()].twins.push_back(twins[number]);
      if (number != numbers.front())
        plan.parts[number].outputs.clear();
    }
  }
  std::erase_if(plan.parts, [](const Part &part) { return part.outputs.empty(); });
}
