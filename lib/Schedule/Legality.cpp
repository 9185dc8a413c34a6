//===- Legality.cpp - What the emitter and the target need of any schedule ===//

#include "Planning.h"

using namespace mlir;
using namespace hlogpu;

llvm::Error hlogpu::checkSchedule(const Part &part, const Demands &demands,
                                  const TargetInfo &target) {
  constexpr int64_t kMaxElements = 1024;
  const auto &[outer, inner] = part.axes;
  if (part.getThreads() > target.maxThreads || part.getThreads() < target.warpSize)
    return refuse("a block has {0} threads, but {1} takes {2} to {3}", part.getThreads(),
                  target.name, target.warpSize, target.maxThreads);
  if (part.getCluster() > target.maxCluster)
    return refuse("a cluster has {0} blocks, but {1} takes at most {2}", part.getCluster(),
                  target.name, target.maxCluster);
  if (int64_t held =
          outer.split.steps * outer.split.vector * inner.split.steps * inner.split.vector;
      held > kMaxElements)
    return refuse("a thread holds {0} elements, but at most {1} are allowed", held, kMaxElements);
  for (AxisId id : kAxes) {
    const Axis &axis = part.axes[id];
    StringRef name = id == kOuter ? "outer" : "inner";
    if (axis.split.vector > axis.extent || axis.split.blocks > axis.getTiles())
      return refuse("the {0} axis of {1} elements is too short for its vector and blocks", name,
                    axis.extent);
    if (axis.split.cluster > 1 &&
        (!demands.cooperates[id] || (id == kOuter && demands.isCrossed())))
      return refuse("the {0} axis has a cluster, but is not the innermost one that is reduced",
                    name);
    if (demands.scans[id] &&
        (part.getCluster() > 1 || (axis.extent % axis.split.vector != 0 && !axis.isRagged)))
      return refuse("the {0} axis is scanned, so it needs whole vectors and no cluster", name);
    if (demands.scansBack[id] && axis.getTile() != axis.extent)
      return refuse("the {0} axis is scanned both ways, so it must just fill one tile", name);
    if (axis.split.blocks > 1 && demands.revisits[id] && !demands.onlyCarries[id])
      return refuse("the {0} axis is spread over blocks, but its reduction is used along it", name);
  }
  if (part.shuffles() &&
      (inner.split.threads < inner.extent || inner.split.threads > target.warpSize ||
       inner.getTile() > inner.split.threads))
    return refuse("it shuffles, so each of the {0} positions of the inner axis needs its own "
                  "thread of one warp",
                  inner.extent);
  if (part.takesMembersWhole() && inner.split.vector * inner.split.cluster > 1)
    return refuse("each of its {0} tensors has one block, so it cannot have a vector or a cluster",
                  part.members.size());
  if (!part.members.empty() && !part.takesMembersWhole() &&
      (inner.getTrips() > 1 || part.getCluster() > 1 || part.exchange))
    return refuse("it serves {0} tensors, so it cannot have a loop, a cluster or an exchange",
                  part.members.size());
  auto isShared = [](const Axis &axis) {
    return axis.extent > 1 && axis.split.threads * axis.split.cluster * axis.split.blocks > 1;
  };
  if (demands.isSerial && (isShared(inner) || isShared(outer)))
    return refuse("its updates must be made one at a time");
  if (outer.getTrips() > 1 && inner.getTrips() > 1)
    return refuse("neither axis ({0} by {1}) is covered without a loop", outer.extent,
                  inner.extent);
  if (demands.cooperates[kOuter] && demands.cooperates[kInner] && outer.split.blocks > 1 &&
      inner.split.blocks > 1)
    return refuse("both axes are reduced, so only one can be spread over blocks");
  if (part.exchange && (!target.isGpu() || outer.getTrips() * inner.getTrips() > 1 ||
                        demands.cooperates[kOuter] || demands.cooperates[kInner]))
    return refuse("an exchange needs a GPU, and a part without loops or reductions");
  return llvm::Error::success();
}

int64_t hlogpu::boundSharedBytes(const Part &part, const Demands &demands, ArrayRef<Buffer> buffers,
                                 const TargetInfo &target) {
  int64_t bytes = 0;
  for (const Stream &stream : demands.streams)
    if (part.exchange && stream.isTransposed())
      bytes += Staging::get(part, stream, buffers[stream.buffer], target).size *
               buffers[stream.buffer].getElementBytes() * int64_t(stream.nodes.size());
  for (NodeId id : part.graph.collect(part.getRoots())) {
    if (!part.graph[id].isCooperative() || part.graph[id].kind == Node::Sort)
      continue;
    AxisId axis = part.getAxisOf(id);
    const Split &along = part.axes[axis].split, &across = part.axes[other(axis)].split;
    int64_t stride = part.getStride(axis);
    int64_t warps =
        llvm::divideCeilSigned(along.threads * stride, std::max(stride, target.warpSize));
    if (warps <= 1 && along.cluster == 1)
      continue;
    // The step is repeated in each pass of a loop that it stands in, and for an edge.
    bool isScan = part.graph[id].kind == Node::Scan;
    const Axis &acrossAxis = part.axes[other(axis)];
    int64_t copies = acrossAxis.getTrips() > 1 || (isScan && part.axes[axis].getTrips() > 1)
                         ? demands.depth + 1
                         : 1;
    int64_t edges = llvm::divideCeilSigned(2 * across.vector - 2, across.threads);
    copies *= acrossAxis.getTrips() > 1 && edges ? 2 : 1;
    int64_t partials = warps * across.threads * (across.steps * across.vector + edges);
    partials = isScan ? 2 * partials * along.steps : std::min(partials, kernel::kMaxPartials);
    int64_t totals = isScan ? 0 : partials / warps * (along.cluster > 1 ? 2 : 1);
    for (NodeId value : part.graph[id].getCombined())
      bytes += copies * (partials + totals) * Buffer{{}, part.graph[value].type, 1}.getBytes();
  }
  return bytes;
}
