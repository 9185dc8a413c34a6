//===- SplitReductions.cpp - The part that finishes a reduction which blocks share ===//

#include "Planning.h"

using namespace mlir;
using namespace hlogpu;

/// Makes the follower's axis run over the partial results, and returns where each of those lies.
static IndexExpr followPartials(const Part &leader, Part &follower, AxisId id, int64_t partials) {
  IndexAlgebra &algebra = follower.graph.algebra;
  Axis &axis = follower.axes[id];
  SmallVector<int64_t> starts = leader.getMemberStarts();
  int64_t longest = leader.members.empty() ? partials : 0;
  for (auto [member, start, end] : llvm::zip(follower.members, starts, llvm::drop_begin(starts))) {
    member.extent = end - start;
    longest = std::max(longest, member.extent);
  }
  axis = {algebra.addVariable({0, longest - 1}), longest};
  if (leader.members.empty())
    return IndexExpr::ofAtom(axis.variable);
  axis.blockVariable = algebra.addVariable({0, partials - 1});
  return IndexExpr::ofAtom(axis.variable) + IndexExpr::ofAtom(*axis.blockVariable);
}

static Part splitOffFollower(KernelPlan &plan, unsigned number, AxisId id) {
  Part &leader = plan.parts[number];
  Part follower = leader;
  follower.follows = number;
  follower.outputs.clear();
  follower.lookBacks.clear();
  int64_t blocks = leader.members.empty() ? leader.axes[id].split.blocks : leader.getBlocks();
  IndexExpr source = followPartials(leader, follower, id, blocks);

  auto isSplit = [&](NodeId node) {
    return leader.graph[node].kind == Node::Reduce && leader.getAxisOf(node) == id;
  };
  llvm::SetVector<NodeId> reductions;
  for (const Output &output : std::exchange(leader.outputs, {})) {
    auto needed = llvm::filter_to_vector(leader.graph.collect(Part::getRoots(output)), isSplit);
    (needed.empty() ? leader : follower).outputs.push_back(output);
    reductions.insert_range(needed);
  }

  // A scratch buffer is laid out like the follower's domain.
  AtomId block = leader.graph.algebra.addVariable({0, blocks - 1});
  leader.axes[id].blockVariable = block;
  std::array extents{follower.axes[kOuter].extent, follower.axes[kInner].extent};
  extents[id] = blocks;
  // Rows of whole vectors are stored with wide accesses.
  if (id == kOuter)
    extents[kInner] = int64_t(llvm::alignTo(extents[kInner], leader.axes[kInner].split.vector));
  for (NodeId reduction : reductions) {
    Node partial = leader.graph[reduction], total = partial;
    Output output{.buffers = {}, .values = {}, .offset = 0, .spans = {}};
    output.spans[other(id)] = leader.dependsOn(reduction, other(id));
    auto getOffset = [&](const IndexExpr &along) {
      Indices position(2, output.spans[other(id)] ? leader.axes[other(id)].getPosition() : 0);
      position[id] = along;
      return linearize(position, extents);
    };
    total.variable = follower.axes[id].variable;
    for (NodeId &value : MutableArrayRef(total.operands).take_back(total.getCombined().size())) {
      Type type = follower.graph[value].type;
      output.buffers.push_back(plan.buffers.size());
      plan.buffers.push_back({Buffer::Scratch, type, llvm::product_of(extents)});
      value = follower.graph.add({.kind = Node::Load,
                                  .loc = total.loc,
                                  .type = type,
                                  .index = getOffset(source),
                                  .number = output.buffers.back()});
    }
    follower.graph.redefine(reduction, total);

    if (partial.attribute)
      partial.operands[0] = leader.graph.getConstant(cast<TypedAttr>(partial.attribute), total.loc);
    output.values = leader.graph.addWithResults(partial);
    output.offset = leader.graph.getIndex(getOffset(IndexExpr::ofAtom(block)), total.loc);
    leader.outputs.push_back(output);
  }
  return follower;
}

std::optional<AxisId> hlogpu::findSharedReduction(const Part &part) {
  for (AxisId id : kAxes) {
    auto isReduced = [&](NodeId node) {
      return part.graph[node].kind == Node::Reduce && part.getAxisOf(node) == id;
    };
    if (const Axis &axis = part.axes[id];
        axis.split.blocks > 1 && (!axis.blockVariable || part.follows) &&
        llvm::any_of(part.graph.collect(part.getRoots()), isReduced))
      return id;
  }
  return std::nullopt;
}

llvm::Error PlanRewriter::splitReductions() {
  size_t given = plan.parts.size();
  for (unsigned number = 0; number < plan.parts.size(); ++number) {
    std::optional<AxisId> axis = findSharedReduction(plan.parts[number]);
    if (!axis)
      continue;
    Part follower = splitOffFollower(plan, number, *axis);
    demands[number] = Demands::get(plan.parts[number]);
    demands.push_back(Demands::get(follower));
    Part &added = plan.parts.emplace_back(std::move(follower));
    chooseSchedule(added, demands.back(), plan.buffers, options, plan.parts[number].getThreads());
  }
  return plan.parts.size() > given ? checkSchedules() : llvm::Error::success();
}
