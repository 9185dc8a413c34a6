//===- Batches.cpp - One part for the same work on many tensors -----------===//

#include "Planning.h"

#include "HloGpu/Analysis/Limits.h"

using namespace mlir;
using namespace hlogpu;

using Signature = std::vector<intptr_t>;

/// Only a single block can take a second look at a tensor, and a long one would hold up the rest.
/// A run-time size needs steps of its own at the end.
static bool mayReduceInBatch(const Part &part) {
  return (part.axes[kInner].extent <= kMemberTile || !Demands::get(part).revisits[kInner]) &&
         findLimits(part)[kInner].empty();
}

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
    if (node.isOrdered() || node.kind == Node::Loop || node.kind == Node::Shuffle ||
        node.kind == Node::Test || (!node.index.isConstant() && node.index != position))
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
  return part.isCooperative() && !mayReduceInBatch(part) ? Signature() : signature;
}

void hlogpu::findBatches(KernelPlan &plan) {
  // A few copies of the code cost less than choosing the buffers.
  constexpr size_t kFewestMembers = 4;
  if (plan.parts.size() < kFewestMembers)
    return;
  std::map<Signature, SmallVector<unsigned>> kinds;
  for (auto [number, part] : llvm::enumerate(plan.parts)) {
    Member member{};
    if (Signature signature = describe(part, plan.buffers, member); !signature.empty())
      kinds[signature].push_back(number);
  }
  for (ArrayRef<unsigned> numbers : llvm::make_second_range(kinds))
    for (unsigned number : numbers.size() < kFewestMembers ? ArrayRef<unsigned>() : numbers)
      plan.parts[number].batch = numbers.front();
}

llvm::Error hlogpu::joinBatches(KernelPlan &plan) {
  std::map<unsigned, SmallVector<Part *>> batches;
  for (Part &part : plan.parts)
    if (part.batch)
      batches[*std::exchange(part.batch, std::nullopt)].push_back(&part);
  for (auto &[number, parts] : batches) {
    llvm::sort(parts, [](const Part *a, const Part *b) {
      return std::tie(b->axes[kInner].extent, a) < std::tie(a->axes[kInner].extent, b);
    });
    Part &first = *parts.front();
    std::vector<Member> members;
    SmallVector<Signature> signatures;
    for (const Part *part : parts) {
      members.push_back({part->axes[kInner].extent, {}});
      signatures.push_back(describe(*part, plan.buffers, members.back()));
    }
    if (signatures.front().empty() || !llvm::all_equal(signatures) ||
        llvm::any_of(plan.parts, [](const Part &part) { return part.follows.has_value(); }))
      return refuse("batch {0} must do the same simple work on each of its tensors", number);
    first.members = std::move(members);
    first.batchReduces = first.isCooperative();
    for (Part *part : llvm::drop_begin(parts)) {
      first.domain.results.append(part->domain.results);
      part->outputs.clear();
    }
    llvm::sort(first.domain.results);
    first.domain.results.erase(llvm::unique(first.domain.results), first.domain.results.end());
  }
  std::erase_if(plan.parts, [](const Part &part) { return part.outputs.empty(); });
  return llvm::Error::success();
}
