#include "HloGpu/Analysis/KernelPlan.h"

using namespace mlir;
using namespace hlogpu;

Nodes Part::getRoots(const Output &output) {
  Nodes roots = output.values;
  roots.push_back(output.offset);
  roots.append(output.combiner.results);
  if (output.guard)
    roots.push_back(*output.guard);
  if (output.loop)
    roots.push_back(*output.loop);
  return roots;
}

Nodes Part::getRoots() const {
  Nodes roots;
  for (const Output &output : outputs)
    roots.append(getRoots(output));
  return roots;
}

int64_t Part::getBlocks() const {
  if (members.empty())
    return axes[kOuter].split.blocks * axes[kInner].split.blocks * getCluster();
  return getMemberStarts().back();
}

int64_t Part::countPoints() const {
  return members.empty() ? axes[kOuter].extent * axes[kInner].extent
                         : llvm::sum_of(llvm::map_range(members, std::mem_fn(&Member::extent)));
}

bool Part::isCooperative() const {
  return exchange || llvm::any_of(graph.collect(getRoots()),
                                  [&](NodeId id) { return graph[id].isCooperative(); });
}

SmallVector<int64_t> Part::getMemberStarts() const {
  const Axis &axis = axes[kInner];
  SmallVector<int64_t> starts{0};
  for (const Member &member : members) {
    int64_t rest = llvm::divideCeilSigned(member.extent % axis.getTile(), axis.split.threads);
    starts.push_back(starts.back() +
                     (takesMembersWhole() ? 1 : member.extent / axis.getTile() + rest));
  }
  return starts;
}

int64_t KernelPlan::getCluster() const {
  int64_t cluster = 1;
  for (const Part &part : parts)
    cluster = std::max(cluster, part.getCluster());
  return cluster;
}
