//===- Search.cpp - The schedules that are weighed or timed against a rule's ===//

#include "Planning.h"

#include "HloGpu/Analysis/Limits.h"

using namespace mlir;
using namespace hlogpu;
using llvm::divideCeilSigned;

/// The model knows nothing of what the rules of the other forms are tuned for: bank conflicts,
/// collisions of updates, the rounds of a network, the registers of rows beside their columns, or
/// the sizes that a run will have.
static bool isModelled(const Part &part) {
  auto isOrdered = [&](NodeId id) { return part.graph[id].isOrdered(); };
  return !part.exchange && !part.runsLoop && part.members.empty() &&
         !Demands::get(part).isCrossed() && part.countGuarded() == 0 &&
         llvm::none_of(part.graph.collect(part.getRoots()), isOrdered) && !hasLimits(part);
}

/// Makes changed axes cover the domain as the `old` ones do: in one tile, with a block for each
/// tile, or with about as many blocks that loop.
static void refit(Axes &axes, const Axes &old) {
  for (auto [axis, before] : llvm::zip_equal(axes, old)) {
    if (before.getTiles() == 1)
      axis.split.steps = divideCeilSigned(axis.extent / axis.split.vector, axis.getWorkers());
    if (before.getTrips() == 1)
      axis.split.blocks = axis.getTiles();
  }
  for (AxisId id : kAxes) {
    if (old[id].getTrips() == 1 || old[id].split.blocks == 1)
      continue;
    int64_t wanted =
        old[id].split.blocks * old[other(id)].split.blocks / axes[other(id)].split.blocks;
    axes[id].split.blocks = getEvenShare(axes[id].getTiles(), wanted);
  }
}

/// The schedules that differ from the part's by a factor of two in one figure. The cost model can
/// judge only some of those that timing can.
static SmallVector<Axes> listNeighbours(const Part &part, bool areTimed) {
  SmallVector<Axes> neighbours;
  if (!areTimed && !isModelled(part))
    return neighbours;
  int64_t held = 1;
  for (const Axis &axis : part.axes)
    held *= axis.split.steps * axis.split.vector;
  for (AxisId id : kAxes) {
    const Axis &axis = part.axes[id];
    auto add = [&](bool isPossible, function_ref<void(Split &, Split &)> change) {
      if (!isPossible)
        return;
      Axes &axes = neighbours.emplace_back(part.axes);
      change(axes[id].split, axes[other(id)].split);
      refit(axes, part.axes);
    };
    bool hasRoom = axis.getTiles() > 1;
    bool mayShare = hasRoom || axis.split.steps > 1;
    add(hasRoom && 2 * held <= kMaxLanes / 2, [](Split &own, Split &) { own.steps *= 2; });
    add(axis.split.vector % 2 == 0, [](Split &own, Split &) { own.vector /= 2; });
    add(mayShare, [](Split &own, Split &) { own.threads *= 2; });
    // Too few threads side by side would waste parts of cache lines.
    add(mayShare && part.axes[other(id)].split.threads > (id == kOuter ? kLineThreads : 1),
        [](Split &own, Split &across) {
          own.threads *= 2;
          across.threads /= 2;
        });
    if (!areTimed)
      continue;
    const Split &split = axis.split;
    add(split.steps > 1, [](Split &own, Split &) { own.steps /= 2; });
    add(split.threads > 1, [](Split &own, Split &) { own.threads /= 2; });
    add(split.cluster > 1, [](Split &own, Split &) { own.cluster /= 2; });
    add(mayShare, [](Split &own, Split &) { own.cluster *= 2; });
    add(mayShare && 2 * split.vector <= axis.extent, [](Split &own, Split &) { own.vector *= 2; });
    add(split.threads > 1, [](Split &own, Split &across) {
      own.threads /= 2;
      across.threads *= 2;
    });
    // Other numbers of blocks leave more or less to a loop.
    for (int64_t blocks : {split.blocks / 4, split.blocks / 2, split.blocks * 2, split.blocks * 4})
      if (blocks > 0)
        neighbours.emplace_back(part.axes)[id].split.blocks = getEvenShare(axis.getTiles(), blocks);
  }
  return neighbours;
}

void hlogpu::descend(KernelPlan &plan,
                     function_ref<std::optional<KernelPlan>(const Axes &)> replan) {
  // Smaller differences are within the model's error.
  constexpr double kGain = 0.9;
  for (bool hasMoved = true; std::exchange(hasMoved, false);) {
    double least = kGain * plan.microseconds;
    for (const Axes &axes : listNeighbours(plan.parts.front(), /*areTimed=*/false))
      if (std::optional<KernelPlan> other = replan(axes); other && other->microseconds < least) {
        least = other->microseconds;
        plan = std::move(*other);
        hasMoved = true;
      }
  }
}

/// Timing takes random data, on which such a part would do other work than on the program's.
static bool dependsOnData(const Part &part) {
  return part.runsLoop || hasLimits(part) ||
         llvm::any_of(findStreams(part), std::mem_fn(&Stream::isIndirect));
}

static SmallVector<ArrayAttr> listTilings(const KernelPlan &plan, const TargetInfo &target,
                                          Builder b) {
  // The model's best differ mostly in their stages, and it errs most about shapes.
  constexpr int64_t kEachShape = 3;
  std::map<std::tuple<int64_t, int64_t, bool, bool>, int64_t> counts;
  SmallVector<ArrayAttr> tilings;
  if (llvm::all_of(plan.product->limits, [](ArrayRef<Limit> limits) { return limits.empty(); }))
    for (const kernel::Tiling &tiling : rankTilings(*plan.product, target))
      if (++counts[{tiling.rows, tiling.columns, tiling.isBulk, tiling.isDirect}] <= kEachShape)
        tilings.push_back(b.getArrayAttr(tiling.getAttr(b.getContext())));
  return tilings;
}

SmallVector<ArrayAttr> hlogpu::listCandidates(kernel::FusionOp fusion, const PlanOptions &options) {
  std::optional<KernelPlan> plan = llvm::expectedToOptional(planKernel(fusion, options));
  Builder b(fusion);
  if (!plan || llvm::any_of(plan->parts, dependsOnData))
    return {};
  if (plan->product)
    return listTilings(*plan, options.target, b);

  SmallVector<Value> roots(fusion.getBody().front().getTerminator()->getOperands());
  SmallVector<kernel::ScheduleAttr> given = plan->getSchedules(b.getContext());
  // One change at a time pays only for the part that has the most work.
  ArrayRef parts = ArrayRef(plan->parts).take_front(given.size());
  const Part *largest = std::ranges::max_element(parts, {}, &Part::countPoints);
  std::multimap<double, ArrayAttr> ranked;
  for (const Axes &axes :
       parts.empty() ? SmallVector<Axes>() : listNeighbours(*largest, /*areTimed=*/true)) {
    auto isValid = [](const Axis &axis) {
      const Split &s = axis.split;
      return std::min(s.blocks, s.steps) > 0 &&
             std::max({s.cluster, s.steps, s.threads, s.vector}) <= kernel::kMostInSplit;
    };
    if (!llvm::all_of(axes, isValid))
      continue;
    SmallVector<kernel::ScheduleAttr> changed = given;
    kernel::ScheduleAttr &own = changed[largest - parts.begin()];
    own = getSchedule(b.getContext(), axes, own.getExchange(), own.getDomain());
    if (std::optional<KernelPlan> other = llvm::expectedToOptional(
            planKernel({roots, llvm::IsaPred<BlockArgument>}, options, changed)))
      ranked.emplace(other->microseconds, b.getArrayAttr(llvm::to_vector_of<Attribute>(changed)));
  }
  return llvm::to_vector(llvm::make_second_range(ranked));
}
