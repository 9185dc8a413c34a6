#include "Planning.h"

#include "HloGpu/Analysis/ProductPlan.h"

using namespace mlir;
using namespace hlogpu;
using kernel::ScheduleAttr;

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
  if (twins.empty())
    return axes[kOuter].split.blocks * axes[kInner].split.blocks * getCluster();
  return getTwinStarts().back();
}

int64_t Part::countPoints() const {
  return twins.empty() ? axes[kOuter].extent * axes[kInner].extent
                       : llvm::sum_of(llvm::map_range(twins, std::mem_fn(&Twin::extent)));
}

bool Part::isCooperative() const {
  return exchange || llvm::any_of(graph.collect(getRoots()),
                                  [&](NodeId id) { return graph[id].isCooperative(); });
}

SmallVector<ScheduleAttr> KernelPlan::getSchedules(MLIRContext *context) const {
  auto toAttr = [&](const Split &s) {
    return kernel::SplitAttr::get(context, s.blocks, s.cluster, s.steps, s.threads, s.vector);
  };
  SmallVector<ScheduleAttr> schedules;
  for (const Part &part : parts)
    if (!part.follows)
      schedules.push_back(ScheduleAttr::get(context, toAttr(part.axes[kOuter].split),
                                            toAttr(part.axes[kInner].split), part.exchange));
  return schedules;
}

static void apply(ScheduleAttr schedule, Part &part) {
  for (auto [axis, s] : llvm::zip(part.axes, std::array{schedule.getOuter(), schedule.getInner()}))
    axis.split = {s.getBlocks(), s.getCluster(), s.getSteps(), s.getThreads(), s.getVector()};
  part.exchange = schedule.getExchange();
}

template <typename... Ts>
static llvm::Error refuse(const char *format, Ts &&...values) {
  return llvm::createStringError(llvm::formatv(format, std::forward<Ts>(values)...));
}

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
        (axis.split.cluster > 1 || (axis.extent % axis.split.vector != 0 && !axis.isRagged)))
      return refuse("the {0} axis is scanned, so it needs whole vectors and no cluster", name);
    if (axis.split.blocks > 1 && demands.revisits[id] && !demands.onlyCarries[id])
      return refuse("the {0} axis is spread over blocks, but its reduction is used along it", name);
  }
  if (part.takesTwinsWhole() && inner.split.vector * inner.split.cluster > 1)
    return refuse("each of its {0} tensors has one block, so it cannot have a vector or a cluster",
                  part.twins.size());
  if (!part.twins.empty() && !part.takesTwinsWhole() &&
      (inner.getTrips() > 1 || part.getCluster() > 1 || part.exchange))
    return refuse("it serves {0} tensors, so it cannot have a loop, a cluster or an exchange",
                  part.twins.size());
  if (demands.isSerial && (inner.getTile() > 1 || inner.split.blocks > 1))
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

/// Blocks that share a reduced axis leave their partial results in scratch buffers. Returns the
/// part that combines those and computes all that depends on them.
static Part splitOffFollower(KernelPlan &plan, unsigned number, AxisId id) {
  Part &leader = plan.parts[number];
  Part follower = leader;
  follower.follows = number;
  follower.outputs.clear();
  follower.lookBacks.clear();
  int64_t blocks = leader.twins.empty() ? leader.axes[id].split.blocks : leader.getBlocks();
  SmallVector<int64_t> starts = leader.getTwinStarts();
  for (auto [twin, start, end] : llvm::zip(follower.twins, starts, llvm::drop_begin(starts)))
    twin.extent = end - start;
  int64_t longest = leader.twins.empty()
                        ? blocks
                        : llvm::max_element(follower.twins, [](const Twin &x, const Twin &y) {
                            return x.extent < y.extent;
                          })->extent;
  IndexAlgebra &algebra = follower.graph.algebra;
  follower.axes[id] = {algebra.addVariable({0, longest - 1}), longest};
  IndexExpr source = IndexExpr::ofAtom(follower.axes[id].variable);
  if (!leader.twins.empty())
    source = source + IndexExpr::ofAtom(follower.axes[id].blockVariable.emplace(
                          algebra.addVariable({0, blocks - 1})));

  auto isSplit = [&](NodeId node) {
    return leader.graph[node].kind == Node::Reduce && leader.getAxisOf(node) == id;
  };
  llvm::SetVector<NodeId> reductions;
  for (const Output &output : std::exchange(leader.outputs, {})) {
    auto needed = llvm::filter_to_vector(leader.graph.collect(Part::getRoots(output)), isSplit);
    (needed.empty() ? leader : follower).outputs.push_back(output);
    reductions.insert_range(needed);
  }

  // A scratch buffer is laid out like the follower's space.
  AtomId block = leader.graph.algebra.addVariable({0, blocks - 1});
  leader.axes[id].blockVariable = block;
  std::array extents{follower.axes[kOuter].extent, follower.axes[kInner].extent};
  extents[id] = blocks;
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

int64_t hlogpu::boundSharedBytes(const Part &part, const Demands &demands, ArrayRef<Buffer> buffers,
                                 const TargetInfo &target) {
  int64_t bytes = 0;
  for (const Stream &stream : demands.streams)
    if (part.exchange && stream.isTransposed())
      bytes += Staging::get(part, buffers[stream.buffer], target).size *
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

/// The threads along one axis of one part have one order, and all single threads have another.
static bool roundsTwice(const KernelPlan &plan) {
  DenseMap<Operation *, const Axis *> orders;
  for (const Part &part : plan.parts) {
    if (part.sums.empty())
      continue;
    DenseSet<NodeId> used(llvm::from_range, part.graph.collect(part.getRoots()));
    for (auto [stage, id] : part.sums) {
      const Node &node = part.graph[id];
      bool isShared =
          node.kind == Node::Result && part.graph[node.operands[0]].kind == Node::Reduce;
      const Axis *order = isShared ? &part.axes[part.getAxisOf(node.operands[0])] : nullptr;
      if (used.contains(id) && orders.try_emplace(stage, order).first->second != order)
        return true;
    }
  }
  return false;
}

static int64_t chooseUsualThreads(const KernelPlan &plan, ArrayRef<Demands> demands,
                                  const TargetInfo &target) {
  constexpr int64_t kUsualThreads = 256;
  int64_t threads = std::min(kUsualThreads, target.maxThreads);
  // The few threads of a long loop should each have as much of a processor as they can get.
  auto isSparse = [&](const Part &part) {
    return part.runsLoop && part.axes[kInner].extent < threads * target.processors;
  };
  while (threads > target.warpSize && !plan.parts.empty() && llvm::all_of(plan.parts, isSparse))
    threads /= 2;
  // A block that holds rows loads, computes and stores in turn. Many small ones fill each other's
  // gaps best.
  constexpr int64_t kElementsEach = 16;
  for (auto [part, demand] : llvm::zip_equal(plan.parts, demands))
    if (target.isGpu() && (demand.revisits[kInner] || demand.isCrossed()) &&
        !demand.scans[kInner] && !demand.scans[kOuter] &&
        part.countPoints() >= kElementsEach * target.getResidentThreads())
      return kUsualThreads / 2;
  return threads;
}

/// A second look at an axis is free while its values are in one block, and worth a cluster only if
/// there is no way around it. Returns whether the part changed.
static bool avoidRevisits(Part &part, Demands &demands, AxisId id) {
  const Axis &axis = part.axes[id];
  if (!demands.revisits[id] || axis.getTiles() * axis.split.cluster == 1)
    return false;
  Part merged = part;
  if (!mergeDependentReductions(merged, id))
    return false;
  Demands fewer = Demands::get(merged);
  if (fewer.revisits[id] && axis.getTiles() == 1)
    return false;
  part = std::move(merged);
  demands = std::move(fewer);
  return true;
}

static llvm::Expected<KernelPlan> planParts(const FusionScope &scope, const PlanOptions &options,
                                            ArrayRef<ScheduleAttr> schedules, Spaces spaces,
                                            bool rereads = false) {
  KernelPlan plan;
  if (llvm::Error error = findParts(scope, options, plan, spaces))
    return std::move(error);
  plan.roundsTwice = roundsTwice(plan);
  for (Part &part : plan.parts)
    part.rereads = rereads;
  // A schedule for each tensor keeps them apart.
  for (bool reducing : {false, true})
    if (options.target.isGpu() && schedules.size() != plan.parts.size())
      joinTwins(plan, reducing);
  if (!schedules.empty() && schedules.size() != plan.parts.size())
    return refuse("it has {0} parts, but {1} schedules", plan.parts.size(), schedules.size());
  SmallVector<Demands> demands = llvm::map_to_vector(plan.parts, Demands::get);

  // All parts have blocks of one size: the usual one, or the largest that any asks for.
  int64_t threads = schedules.empty() ? chooseUsualThreads(plan, demands, options.target) : 1;
  for (auto [number, part] : llvm::enumerate(plan.parts)) {
    for (AxisId id : kAxes)
      part.axes[id].isRagged = mayBeRagged(part, demands[number], id);
    if (schedules.empty())
      chooseSchedule(part, demands[number], plan.buffers, options, threads);
    else
      apply(schedules[number], part);
    for (AxisId id : kAxes)
      if (options.target.isGpu() && avoidRevisits(part, demands[number], id) && schedules.empty())
        chooseSchedule(part, demands[number], plan.buffers, options,
                       chooseUsualThreads(plan, demands, options.target));
    threads = std::max(threads, part.getThreads());
  }

  int64_t &sharedBytes = plan.sharedBytes;
  for (unsigned number = 0; number < plan.parts.size(); ++number) {
    Part &part = plan.parts[number];
    if (part.follows || (schedules.empty() && part.getThreads() != threads))
      chooseSchedule(part, demands[number], plan.buffers, options, threads);
    if (llvm::Error error = checkSchedule(part, demands[number], options.target))
      return std::move(error);
    if (part.getThreads() != threads ||
        !llvm::is_contained({int64_t(1), plan.getCluster()}, part.getCluster()))
      return refuse("its parts have blocks or clusters of different sizes");
    llvm::Expected<int64_t> orderBytes = planOrder(part, demands[number], plan);
    if (!orderBytes)
      return orderBytes.takeError();
    sharedBytes +=
        *orderBytes + boundSharedBytes(part, demands[number], plan.buffers, options.target);
    if (sharedBytes > options.target.maxSharedBytes)
      return refuse("it needs {0} bytes of shared memory, but {1} has {2}", sharedBytes,
                    options.target.name, options.target.maxSharedBytes);
    if (options.target.isGpu() && demands[number].isCrossed() && part.axes[kOuter].getTrips() > 1 &&
        !part.follows)
      plan.residentBlocks =
          countResidentBlocks(part, demands[number], plan.buffers, options.target);
    const auto *split = llvm::find_if(kAxes, [&](AxisId id) {
      auto isReduced = [&](NodeId node) {
        return part.graph[node].kind == Node::Reduce && part.getAxisOf(node) == id;
      };
      return demands[number].cooperates[id] && part.axes[id].split.blocks > 1 &&
             llvm::any_of(part.graph.collect(part.getRoots()), isReduced);
    });
    if (split != kAxes.end()) {
      plan.parts.push_back(splitOffFollower(plan, number, *split));
      demands[number] = Demands::get(plan.parts[number]);
      demands.push_back(Demands::get(plan.parts.back()));
    }
  }
  if (llvm::Error error =
          assignPrivateCopies(plan, options.target.maxSharedBytes - sharedBytes, options.target))
    return std::move(error);
  plan.microseconds = estimateMicroseconds(plan, demands, options.target);
  return plan;
}

llvm::Expected<KernelPlan> hlogpu::planKernel(const FusionScope &scope, const PlanOptions &options,
                                              ArrayRef<ScheduleAttr> schedules) {
  std::optional<KernelPlan> other;
  if (schedules.empty())
    other = llvm::expectedToOptional(planProduct(scope, options));
  if (other && other->product->needsTiles())
    return std::move(*other);
  llvm::Expected<KernelPlan> plan = planParts(scope, options, schedules, {});
  // Rows that only a cluster can hold may be quicker to read again.
  if (plan && schedules.empty() && plan->getCluster() > 1)
    if (std::optional<KernelPlan> again =
            llvm::expectedToOptional(planParts(scope, options, {}, {}, /*rereads=*/true));
        again && again->microseconds < plan->microseconds)
      *plan = std::move(*again);
  // A schedule may have been written, or stored, for the plain space or for other rows.
  auto fits = [&](Part &part, size_t number) {
    apply(schedules[std::min(number, schedules.size() - 1)], part);
    return !errorToBool(checkSchedule(part, Demands::get(part), options.target));
  };
  for (Spaces spaces : {Spaces{.refines = false}, Spaces{.accepts = fits}})
    if (!plan && !other && !schedules.empty())
      other = llvm::expectedToOptional(planParts(scope, options, schedules, spaces));
  // The time of a product without tiles tends to be underestimated.
  constexpr double kMargin = 1.15;
  if (!other || (plan && !plan->roundsTwice && plan->microseconds * kMargin <= other->microseconds))
    return plan;
  consumeError(plan.takeError());
  return std::move(*other);
}

int64_t KernelPlan::getCluster() const {
  int64_t cluster = 1;
  for (const Part &part : parts)
    cluster = std::max(cluster, part.getCluster());
  return cluster;
}

llvm::Expected<KernelPlan> hlogpu::planKernel(kernel::FusionOp fusion, const PlanOptions &options) {
  SmallVector<Value> roots(fusion.getBody().front().getTerminator()->getOperands());
  auto isInput = llvm::IsaPred<BlockArgument>;
  SmallVector<ScheduleAttr> schedules;
  for (Attribute given : fusion.getSchedules().value_or(ArrayAttr::get(fusion.getContext(), {}))) {
    if (auto tiling = dyn_cast<kernel::TilingAttr>(given))
      return fusion.getSchedules()->size() > 1 ? refuse("a tiling must be its only schedule")
                                               : planProduct({roots, isInput}, options, tiling);
    schedules.push_back(cast<ScheduleAttr>(given));
  }
  return planKernel({roots, isInput}, options, schedules);
}

FailureOr<KernelPlan> hlogpu::planKernelOrReport(kernel::FusionOp fusion,
                                                 const PlanOptions &options) {
  llvm::Expected<KernelPlan> plan = planKernel(fusion, options);
  if (!plan)
    return emitError(fusion.getLoc()) << "cannot schedule the fusion '" << fusion.getName()
                                      << "': " << toString(plan.takeError());
  return std::move(*plan);
}
