//===- Search.cpp - The schedules that the cost model weighs against a rule's ===//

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

/// The schedules that differ from the part's by a factor of two in one figure.
static SmallVector<Axes> listNeighbours(const Part &part) {
  SmallVector<Axes> neighbours;
  if (!isModelled(part))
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
  }
  return neighbours;
}

void hlogpu::descend(KernelPlan &plan,
                     function_ref<std::optional<KernelPlan>(const Axes &)> replan) {
  // Smaller differences are within the model's error.
  constexpr double kGain = 0.9;
  for (bool hasMoved = true; std::exchange(hasMoved, false);) {
    double least = kGain * plan.microseconds;
    for (const Axes &axes : listNeighbours(plan.parts.front()))
      if (std::optional<KernelPlan> other = replan(axes); other && other->microseconds < least) {
        least = other->microseconds;
        plan = std::move(*other);
        hasMoved = true;
      }
  }
}
