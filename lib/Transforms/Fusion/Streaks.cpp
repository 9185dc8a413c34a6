//===- Streaks.cpp - Spares a large kernel a plan for each small change ---===//
//
// A kernel that takes in 400 like tensors one by one would be planned 400 times, at its full size.
// So once changes of one kind have had the same outcome several times in a row, the next ones get
// that outcome without a plan, until the kernel has grown by a quarter. A plan then checks them
// together. If it does not bear them out, fusion starts again and plans each of those changes.
//
//===----------------------------------------------------------------------===//

#include "KernelGraph.h"

#include <bit>

using namespace mlir;
using namespace hlogpu;

/// Smaller kernels are quick to plan.
constexpr size_t kManyOps = 64;
constexpr int kStreak = 8;

static size_t getDoubtedOps(const KernelGraph::Streaks &streaks,
                            const KernelGraph::Memory &memory) {
  auto found = memory.mispredicted.find(streaks.planned);
  return found == memory.mispredicted.end() ? streaks.doubtedOps : found->second;
}

KernelGraph::Change KernelGraph::describe(ArrayRef<UnitId> ids, bool isMerge) const {
  auto getSize = [&](UnitId id) { return units[id]->group.ops.size(); };
  Change change{*std::ranges::max_element(ids, {}, getSize)};
  const Unit &largest = *units[change.largest];
  llvm::hash_code kind = llvm::hash_value(isMerge);
  size_t ops = 0;
  for (UnitId id : ids) {
    const Unit &unit = *units[id];
    ops += getSize(id);
    if (id == change.largest)
      continue;
    kind = llvm::hash_combine(kind, unit.group.ops.back()->getName(), unit.rank < largest.rank,
                              std::bit_width(getSize(id)),
                              std::ilogb(1 + countBytes(unit.group.inputs)));
    change.othersMicroseconds += unit.streaks.ceiling.value_or(unit.group.microseconds);
  }
  change.kind = kind;
  if (getSize(change.largest) < kManyOps)
    return change;
  const Streaks &streaks = largest.streaks;
  auto found = streaks.lengths.find(change.kind);
  int length = found == streaks.lengths.end() ? 0 : found->second;
  bool copiesLargest = !isMerge && ids.size() > 2 && change.largest == ids.back();
  if (length <= -kStreak)
    change.outcome = false;
  else if (length >= kStreak && !copiesLargest && 4 * ops <= 5 * streaks.plannedOps &&
           memory.mayPredict && getSize(change.largest) > getDoubtedOps(streaks, memory))
    change.outcome = true;
  return change;
}

void KernelGraph::noteRefusal(const Change &change) {
  int &length = units[change.largest]->streaks.lengths[change.kind];
  length = std::min(length, 0) - 1;
}

void KernelGraph::noteGrowth(const Change &change, Unit &grown) const {
  const Unit &largest = *units[change.largest];
  if (change.outcome) {
    grown.streaks = largest.streaks;
    grown.streaks.ceiling =
        largest.streaks.ceiling.value_or(largest.group.microseconds) + change.othersMicroseconds;
    grown.estimate = largest.estimate;
    grown.group.microseconds = grown.estimate.microseconds += largest.streaks.growth;
    return;
  }
  if (largest.group.ops.size() < kManyOps)
    return;
  grown.streaks.lengths = largest.streaks.lengths;
  grown.streaks.doubtedOps = getDoubtedOps(largest.streaks, memory);
  grown.streaks.growth = std::max(0.0, grown.group.microseconds - largest.group.microseconds);
  int &length = grown.streaks.lengths[change.kind];
  length = std::max(length, 0) + 1;
}

void KernelGraph::confirm(UnitId id) {
  Unit &unit = *units[id];
  std::optional<double> ceiling = std::exchange(unit.streaks.ceiling, std::nullopt);
  size_t planned = unit.streaks.planned;
  if (ceiling && !isMistaken &&
      (!plan(unit, FusionScope::kMaxNodes) || unit.group.microseconds >= *ceiling)) {
    memory.mispredicted[planned] = unit.group.ops.size();
    isMistaken = true;
  }
}

bool KernelGraph::confirmAll() {
  for (UnitId id : getUnits())
    confirm(id);
  return !isMistaken;
}
