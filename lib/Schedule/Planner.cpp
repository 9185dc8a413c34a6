//===- Planner.cpp - The order of the decisions about one kernel ----------===//

#include "Planning.h"

#include "HloGpu/Analysis/ProductPlan.h"
#include "HloGpu/Dialect/Hlo/HloOps.h"
#include "HloGpu/Support/Sizes.h"

#include "mlir/Dialect/SCF/IR/SCF.h"

using namespace mlir;
using namespace hlogpu;
using kernel::ScheduleAttr;

static ScheduleAttr toAttr(MLIRContext *context, const Axes &axes, bool exchange) {
  auto toSplit = [&](const Split &s) {
    return kernel::SplitAttr::get(context, s.blocks, s.cluster, s.steps, s.threads, s.vector);
  };
  return ScheduleAttr::get(context, toSplit(axes[kOuter].split), toSplit(axes[kInner].split),
                           exchange, {});
}

SmallVector<ScheduleAttr> KernelPlan::getSchedules(MLIRContext *context) const {
  SmallVector<ScheduleAttr> schedules;
  for (const Part &part : parts)
    if (!part.follows)
      schedules.push_back(toAttr(context, part.axes, part.exchange));
  return schedules;
}

static void apply(ScheduleAttr schedule, Part &part) {
  for (auto [axis, s] : llvm::zip(part.axes, std::array{schedule.getOuter(), schedule.getInner()}))
    axis.split = {s.getBlocks(), s.getCluster(), s.getSteps(), s.getThreads(), s.getVector()};
  part.exchange = schedule.getExchange();
}

/// The threads along one axis of one part have one order, and all single threads have another.
static bool roundsTwice(const KernelPlan &plan, const FusionScope &scope) {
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
      bool isCopy = scope.isCopy && scope.isCopy(stage);
      if (used.contains(id) &&
          orders.try_emplace(stage, isCopy ? nullptr : order).first->second != order)
        return true;
    }
  }
  return false;
}

static int64_t chooseUsualThreads(const KernelPlan &plan, ArrayRef<Demands> demands,
                                  const PlanOptions &options) {
  const TargetInfo &target = options.target;
  if (options.threads)
    return options.threads;
  constexpr int64_t kUsualThreads = 256;
  int64_t threads = std::min(kUsualThreads, target.maxThreads);
  // The few threads of a long loop should each have as much of an SM as they can get.
  auto isSparse = [&](const Part &part) {
    return part.runsLoop && part.axes[kInner].extent < threads * target.sms;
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
  // So do the threads of a stencil, which take many registers.
  if (plan.parts.size() == 1 && prefersSmallBlocks(plan.parts[0], demands[0], target))
    return kUsualThreads / 2;
  return threads;
}

/// A second look at an axis is free while its values are in one block, and worth a cluster only if
/// there is no way around it. Returns whether the part changed.
static bool avoidRevisits(Part &part, Demands &demands, AxisId id, const TargetInfo &target) {
  const Axis &axis = part.axes[id];
  if (!demands.revisits[id] || axis.getTiles() * axis.split.cluster == 1)
    return false;
  Part merged = part;
  if (!mergeDependentReductions(merged, id, target))
    return false;
  Demands fewer = Demands::get(merged);
  if (fewer.revisits[id] && axis.getTiles() == 1)
    return false;
  part = std::move(merged);
  demands = std::move(fewer);
  return true;
}

/// Whether ptxas should be told how few blocks of a looping part share an SM. Left alone, it
/// saves registers for threads that never come, and holds up the loads.
static bool wantsRegisters(const KernelPlan &plan, const Part &part, const Demands &demands,
                           const TargetInfo &target) {
  if (part.axes[kOuter].getTrips() == 1 || !demands.cooperates[kOuter] || part.follows)
    return false;
  return demands.isCrossed() ||
         (plan.parts.size() == 1 &&
          4 * part.getBlocks() * part.getThreads() <= target.getResidentThreads());
}

static llvm::Expected<KernelPlan> planParts(const FusionScope &scope, const PlanOptions &options,
                                            ArrayRef<ScheduleAttr> schedules, Spaces spaces,
                                            bool rereads = false) {
  KernelPlan plan;
  if (llvm::Error error = findParts(scope, options, plan, spaces))
    return std::move(error);
  plan.roundsTwice = roundsTwice(plan, scope);
  for (Part &part : plan.parts)
    part.rereads = rereads;
  // A schedule for each tensor keeps them apart.
  for (bool reducing : {false, true})
    if (options.target.isGpu() && schedules.size() != plan.parts.size())
      joinBatches(plan, reducing);
  if (!schedules.empty() && schedules.size() != plan.parts.size())
    return refuse("it has {0} parts, but {1} schedules", plan.parts.size(), schedules.size());
  SmallVector<Demands> demands = llvm::map_to_vector(plan.parts, Demands::get);

  // All parts have blocks of one size: the usual one, or the largest that any asks for.
  int64_t threads = schedules.empty() ? chooseUsualThreads(plan, demands, options) : 1;
  for (auto [number, part] : llvm::enumerate(plan.parts)) {
    for (AxisId id : kAxes)
      part.axes[id].isRagged = mayBeRagged(part, demands[number], id);
    if (schedules.empty())
      chooseSchedule(part, demands[number], plan.buffers, options, threads);
    else
      apply(schedules[number], part);
    for (AxisId id : kAxes)
      if (options.target.isGpu() && avoidRevisits(part, demands[number], id, options.target) &&
          schedules.empty())
        chooseSchedule(part, demands[number], plan.buffers, options,
                       chooseUsualThreads(plan, demands, options));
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
    if (options.target.isGpu() && wantsRegisters(plan, part, demands[number], options.target))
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
  // Private copies may take all the shared memory that is left.
  if (llvm::none_of(plan.buffers, [](const Buffer &buffer) { return bool(buffer.init); }))
    for (auto [part, demand] : llvm::zip_equal(plan.parts, demands))
      sharedBytes += stageStores(part, demand, plan.buffers, options.target,
                                 options.target.maxSharedBytes - sharedBytes);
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
  // A schedule may have been written, or stored, for the plain domain or for other rows.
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

/// A loop with a condition is likely to become one kernel. If that fills the machine, its blocks
/// meet the sooner the fewer they are.
static bool isInLargeLoop(kernel::FusionOp fusion, const TargetInfo &target) {
  auto loop = fusion->getParentOfType<scf::WhileOp>();
  auto isLarge = [&](Value tensor) { return getSize(tensor) >= target.getResidentThreads(); };
  return loop && !loop->hasAttr(hlo::kTripCountAttr) && target.isGpu() &&
         llvm::any_of(
             loop.getAfterBody()->getOps<kernel::FusionOp>(),
             [&](kernel::FusionOp sibling) { return llvm::any_of(sibling.getInputs(), isLarge); });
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
  if (schedules.empty() && isInLargeLoop(fusion, options.target)) {
    PlanOptions inLoop = options;
    inLoop.threads = options.target.maxThreads / 2;
    if (std::optional<KernelPlan> plan =
            llvm::expectedToOptional(planKernel({roots, isInput}, inLoop)))
      return std::move(*plan);
  }
  llvm::Expected<KernelPlan> plan = planKernel({roots, isInput}, options, schedules);
  // The kernels of a loop keep their size of block, so that they can still become one.
  if (plan && schedules.empty() && !roots.empty() && options.target.isGpu() && !options.maxUnroll &&
      !fusion->getParentOfType<scf::WhileOp>() &&
      plan->getSchedules(fusion.getContext()).size() == 1)
    descend(*plan, [&](const Axes &axes) {
      return llvm::expectedToOptional(
          planParts({roots, isInput}, options, toAttr(fusion.getContext(), axes, false), {}));
    });
  return plan;
}

FailureOr<KernelPlan> hlogpu::planKernelOrReport(kernel::FusionOp fusion,
                                                 const PlanOptions &options) {
  llvm::Expected<KernelPlan> plan = planKernel(fusion, options);
  if (!plan)
    return emitError(fusion.getLoc()) << "cannot schedule the fusion '" << fusion.getName()
                                      << "': " << toString(plan.takeError());
  return std::move(*plan);
}
