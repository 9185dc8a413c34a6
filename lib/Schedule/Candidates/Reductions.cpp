//===- Reductions.cpp - What the schedules of rows and columns share ------===//

#include "Scheduler.h"

#include <numeric>

using namespace mlir;
using namespace hlogpu;
using namespace hlogpu::scheduling;
using llvm::divideCeilSigned;

int64_t Scheduler::getStepsToHideLatency(int64_t fewest) const {
  constexpr int64_t kBytesInFlight = 64, kMostSteps = 8;
  // Long work hides the latency by itself, and wastes more in a last tile that is partly empty.
  constexpr double kLongWork = 512;
  int64_t lanes = inner.split.vector * outer.split.vector;
  int64_t steps = std::min(kBytesInFlight / (std::max<int64_t>(bytesRead, 1) * lanes),
                           floorPow2(int64_t(kLongWork / (demands.work + 1)) / lanes));
  return target.isGpu()
             ? std::clamp(steps, divideCeilSigned(fewest, outer.split.vector), kMostSteps)
             : 1;
}

int64_t Scheduler::getBlocksToFill() const {
  int64_t blocks = target.getResidentThreads() / threads;
  if (!target.isGpu() || 4 * part.getBlocks() > blocks)
    return blocks;
  // In a short kernel, each block's signal to the follower counts.
  if (!isLong())
    return blocks * 3 / 8;
  // Only the lightest loops are sure to be all resident at once. Otherwise the blocks that start
  // last have the machine to themselves for as long as a block takes, so that must be shorter.
  return demands.work > kLightReduction ? 2 * blocks : blocks;
}

void Scheduler::splitReduction(AxisId id, int64_t wanted) {
  Axis &axis = part.axes[id];
  if (demands.revisits[id] || part.follows)
    return;
  // Fewer trips do not repay combining the blocks' results; more make float sums drift.
  constexpr int64_t kFewestTrips = 4, kMostTrips = 4096;
  int64_t blocks = std::max<int64_t>(1, wanted / part.getBlocks());
  int64_t trips = std::min(divideCeilSigned(axis.getTiles(), blocks), kMostTrips);
  // Where the blocks divide the tiles evenly, no step needs a mask.
  for (int64_t more : llvm::seq_inclusive(trips, trips + trips / 8))
    if (axis.getTiles() % more == 0 && axis.getTiles() % trips != 0)
      trips = more;
  if (axis.getTiles() > (target.isGpu() ? kFewestTrips : kMostTrips))
    axis.split.blocks = divideCeilSigned(axis.getTiles(), trips);
}

/// Tries to keep all of an axis in registers. Small blocks come first, since several of them on
/// one SM can load while others compute: a longer axis gets more registers, then a
/// cluster, then still more registers, and only then larger blocks.
bool Scheduler::holdOnChip(AxisId id, int64_t fewestThreads) {
  constexpr std::array<int64_t, 3> kBudgets{32, 64, 104};
  Axis &axis = part.axes[id];
  const Split &across = part.axes[other(id)].split;
  int64_t words = std::max({int64_t(1), arraysRead, demands.scans[id] ? 0 : demands.liveWords}) *
                  axis.split.vector * across.vector;
  int64_t cluster = part.follows || demands.scans[id] ? 1 : target.maxCluster;
  // A cluster of blocks that each fill an SM would have nothing to overlap with.
  int64_t largest = cluster > 1 ? std::max(threads, target.registersPerSm / kManyRegisters / 2)
                                : target.maxThreads;
  for (int64_t block = threads; block <= largest && target.isGpu(); block *= 2) {
    int64_t inBlock = std::max<int64_t>(block / across.threads, 1);
    for (int64_t budget : kBudgets) {
      int64_t steps = std::max<int64_t>(1, budget / words);
      int64_t workers =
          std::max(fewestThreads, ceilPow2(divideCeilSigned(countVectors(axis), steps)));
      bool maySpread = budget > kBudgets.front() ||
                       (!fillsMachine() && 2 * workers * countVectors(part.axes[other(id)]) <=
                                               target.getResidentThreads());
      if (workers > inBlock * (maySpread ? cluster : 1) ||
          budget >= getMaxRegisters(block, target) ||
          (budget == kBudgets.back() && demands.scans[id]))
        continue;
      // One block is quicker than a cluster of two.
      if (workers == 2 * inBlock && 2 * block <= largest)
        inBlock *= 2;
      axis.split.cluster = std::max<int64_t>(workers / inBlock, 1);
      axis.split.threads = workers / axis.split.cluster;
      setSteps(axis, steps);
      threads = std::max(block, axis.split.threads * across.threads);
      return true;
    }
  }
  return false;
}

bool Scheduler::takeRuns() {
  // The nearest cache must keep the runs of all threads until they have read them.
  constexpr int64_t kLongestRun = 64;
  for (const Stream &stream : demands.streams) {
    int64_t run = getShortRun(part, stream, buffers[stream.buffer], kOuter);
    if (run == 0 || limit(run) != run || !demands.sorts.empty() || demands.scans[kOuter] ||
        demands.scansBack[kInner])
      continue;
    outer.split.vector = run;
    int64_t runs = std::max(vector / std::gcd(vector, run), limit(demands.scans[kInner] ? 2 : 1));
    runs = std::min(runs, floorPow2(kLongestRun / widest / run));
    inner.split.vector = std::gcd(runs, inner.extent);
    return true;
  }
  return false;
}

void Scheduler::scheduleReducedBatch() {
  constexpr int64_t kSteps = 4;
  bool isWhole = inner.extent <= kMemberTile || part.follows;
  inner.split = {.threads = threads,
                 .vector = isWhole ? 1 : std::min(vector, kMemberTile / 2 / threads)};
  setSteps(inner, std::min(kSteps, kMemberTile / 2 / inner.getTile()));
  if (!isWhole)
    inner.split.blocks = inner.getTiles();
}
