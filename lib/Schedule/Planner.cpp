//===- Planner.cpp - The order of the decisions about one kernel ----------===//

#include "Planning.h"

#include "HloGpu/Analysis/ProductPlan.h"
#include "HloGpu/Dialect/Hlo/HloOps.h"
#include "HloGpu/Support/Sizes.h"

#include "mlir/Dialect/SCF/IR/SCF.h"

using namespace mlir;
using namespace hlogpu;
using kernel::ScheduleAttr;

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
    return part.runsLoop && part.countPoints() < threads * target.sms;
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

/// All parts have blocks of one size: the usual one, or the largest that any asks for.
static void chooseSchedules(KernelPlan &plan, MutableArrayRef<Demands> demands,
                            const PlanOptions &options) {
  int64_t threads = chooseUsualThreads(plan, demands, options);
  for (auto [part, demand] : llvm::zip_equal(plan.parts, demands)) {
    chooseSchedule(part, demand, plan.buffers, options, threads);
    for (AxisId id : kAxes)
      if (formOnlineSoftmax(part, demand, id, options.target))
        chooseSchedule(part, demand, plan.buffers, options,
                       chooseUsualThreads(plan, demands, options));
    threads = std::max(threads, part.getThreads());
  }
  for (auto [part, demand] : llvm::zip_equal(plan.parts, demands))
    if (part.getThreads() != threads)
      chooseSchedule(part, demand, plan.buffers, options, threads);
}

static llvm::Error findScheduledParts(const FusionScope &scope, const PlanOptions &options,
                                      KernelPlan &plan, ArrayRef<ScheduleAttr> given) {
  llvm::Expected<SmallVector<ScheduleAttr>> schedules = completeSchedules(scope, options, given);
  return schedules ? findParts(scope, options, plan, *schedules) : schedules.takeError();
}

static llvm::Expected<KernelPlan> planParts(const FusionScope &scope, const PlanOptions &options,
                                            ArrayRef<ScheduleAttr> schedules,
                                            bool rereads = false) {
  KernelPlan plan;
  if (llvm::Error error = findScheduledParts(scope, options, plan, schedules))
    return std::move(error);
  plan.roundsTwice = roundsTwice(plan, scope);
  for (Part &part : plan.parts)
    part.rereads = rereads;
  if (schedules.empty() && options.target.isGpu() && !options.target.isOneBlock)
    findBatches(plan);
  if (llvm::Error error = joinBatches(plan))
    return std::move(error);

  PlanRewriter rewriter(plan, options);
  if (schedules.empty())
    chooseSchedules(plan, rewriter.demands, options);
  else
    cantFail(rewriter.formOnlineSoftmax());
  if (llvm::Error error =
          rewriter.run({&PlanRewriter::checkSchedules, &PlanRewriter::setOccupancy,
                        &PlanRewriter::splitReductions, &PlanRewriter::layOut,
                        &PlanRewriter::privatizeScatters, &PlanRewriter::stageStores}))
    return std::move(error);
  plan.microseconds = estimateMicroseconds(plan, rewriter.demands, options.target);
  return plan;
}

llvm::Expected<KernelPlan> hlogpu::planKernel(const FusionScope &scope, const PlanOptions &options,
                                              ArrayRef<ScheduleAttr> schedules) {
  if (!schedules.empty())
    return planParts(scope, options, schedules);
  std::optional<KernelPlan> product = llvm::expectedToOptional(planProduct(scope, options));
  if (product && product->product->needsTiles())
    return std::move(*product);
  llvm::Expected<KernelPlan> plan = planParts(scope, options, {});
  // Rows that only a cluster can hold may be quicker to read again.
  if (plan && plan->getCluster() > 1)
    if (std::optional<KernelPlan> again =
            llvm::expectedToOptional(planParts(scope, options, {}, /*rereads=*/true));
        again && again->microseconds < plan->microseconds)
      *plan = std::move(*again);
  // The time of a product without tiles tends to be underestimated.
  constexpr double kMargin = 1.15;
  if (!product ||
      (plan && !plan->roundsTwice && plan->microseconds * kMargin <= product->microseconds))
    return plan;
  consumeError(plan.takeError());
  return std::move(*product);
}

/// A short loop with a condition is likely to become one kernel. If that fills the machine, its
/// blocks meet the sooner the fewer they are.
static bool isInLargeLoop(kernel::FusionOp fusion, const TargetInfo &target) {
  // A longer one spends little of its time on the test, which is all that one kernel saves.
  constexpr size_t kFewKernels = 16;
  auto loop = fusion->getParentOfType<scf::WhileOp>();
  if (!loop || loop->hasAttr(hlo::kTripCountAttr) || !target.isGpu())
    return false;
  auto kernels = loop.getAfterBody()->getOps<kernel::FusionOp>();
  auto isLarge = [&](Value tensor) { return getSize(tensor) >= target.getResidentThreads(); };
  return llvm::range_size(kernels) <= kFewKernels &&
         llvm::any_of(kernels, [&](kernel::FusionOp sibling) {
           return llvm::any_of(sibling.getInputs(), isLarge);
         });
}

static llvm::Expected<KernelPlan> search(kernel::FusionOp fusion, const FusionScope &scope,
                                         const PlanOptions &options) {
  if (options.target.isOneBlock)
    return planKernel(scope, options);
  if (isInLargeLoop(fusion, options.target)) {
    PlanOptions inLoop = options;
    inLoop.threads = options.target.maxThreads / 2;
    if (std::optional<KernelPlan> plan = llvm::expectedToOptional(planKernel(scope, inLoop)))
      return std::move(*plan);
  }
  llvm::Expected<KernelPlan> plan = planKernel(scope, options);
  // The kernels of a loop keep their size of block, so that they can still become one.
  if (!plan || !options.target.isGpu() || options.maxUnroll ||
      fusion->getParentOfType<scf::WhileOp>())
    return plan;
  if (SmallVector<ScheduleAttr> first = plan->getSchedules(fusion.getContext()); first.size() == 1)
    descend(*plan, [&](const Axes &axes) {
      return llvm::expectedToOptional(planParts(
          scope, options, getSchedule(fusion.getContext(), axes, false, first[0].getDomain())));
    });
  return plan;
}

/// Plans a fusion that has a tiling, and leaves any other to `planGiven`.
static llvm::Expected<KernelPlan>
planFusion(kernel::FusionOp fusion, const PlanOptions &options,
           function_ref<llvm::Expected<KernelPlan>(const FusionScope &, ArrayRef<ScheduleAttr>)>
               planGiven) {
  SmallVector<Value> roots(fusion.getBody().front().getTerminator()->getOperands());
  auto isInput = llvm::IsaPred<BlockArgument>;
  SmallVector<ScheduleAttr> schedules;
  for (Attribute given : fusion.getSchedules().value_or(ArrayAttr::get(fusion.getContext(), {}))) {
    if (auto tiling = dyn_cast<kernel::TilingAttr>(given))
      return fusion.getSchedules()->size() > 1 ? refuse("a tiling must be its only schedule")
                                               : planProduct({roots, isInput}, options, tiling);
    schedules.push_back(cast<ScheduleAttr>(given));
  }
  return planGiven({roots, isInput}, schedules);
}

llvm::Expected<KernelPlan> hlogpu::planKernel(kernel::FusionOp fusion, const PlanOptions &options) {
  return planFusion(fusion, options, [&](const FusionScope &scope, ArrayRef<ScheduleAttr> given) {
    return given.empty() ? search(fusion, scope, options) : planParts(scope, options, given);
  });
}

llvm::Expected<KernelPlan> hlogpu::planDomains(kernel::FusionOp fusion,
                                               const PlanOptions &options) {
  return planFusion(
      fusion, options,
      [&](const FusionScope &scope, ArrayRef<ScheduleAttr> given) -> llvm::Expected<KernelPlan> {
        SmallVector<ScheduleAttr> schedules(given);
        if (given.empty()) {
          llvm::Expected<KernelPlan> best = search(fusion, scope, options);
          if (!best || best->product)
            return best;
          schedules = best->getSchedules(fusion.getContext());
        }
        KernelPlan plan;
        if (llvm::Error error = findScheduledParts(scope, options, plan, schedules))
          return std::move(error);
        return plan;
      });
}

ArrayAttr hlogpu::getSchedules(const KernelPlan &plan, MLIRContext *context) {
  if (plan.product)
    return ArrayAttr::get(context, plan.product->tiling.getAttr(context));
  return ArrayAttr::get(context, llvm::to_vector_of<Attribute>(plan.getSchedules(context)));
}

LogicalResult hlogpu::reportRefusal(llvm::Error error, Location loc, StringRef name) {
  if (!error)
    return success();
  return emitError(loc) << "cannot schedule the fusion '" << name
                        << "': " << toString(std::move(error));
}
