//===- ReductionSchedules.cpp - Schedules along rows, columns or both ------===//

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
  constexpr double kLightWork = 6;
  int64_t blocks = target.getResidentThreads() / threads;
  if (!target.isGpu() || 4 * part.getBlocks() > blocks)
    return blocks;
  // In a short kernel, each block's signal to the follower counts.
  if (!isLong())
    return blocks / 2;
  // Only the lightest loops are sure to be all resident at once. Otherwise the blocks that start
  // last have the machine to themselves for as long as a block takes, so that must be shorter.
  return demands.work > kLightWork ? 2 * blocks : blocks;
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
/// one processor can load while others compute: a longer axis gets more registers, then a
/// cluster, then still more registers, and only then larger blocks.
bool Scheduler::holdOnChip(AxisId id, int64_t fewestThreads) {
  constexpr std::array<int64_t, 3> kBudgets{32, 64, 104};
  Axis &axis = part.axes[id];
  const Split &across = part.axes[other(id)].split;
  int64_t words = std::max({int64_t(1), arraysRead, demands.scans[id] ? 0 : demands.liveWords}) *
                  axis.split.vector * across.vector;
  int64_t cluster = part.follows || demands.scans[id] ? 1 : target.maxCluster;
  // A cluster of blocks that each fill a processor would have nothing to overlap with.
  int64_t largest = cluster > 1
                        ? std::max(threads, target.registersPerProcessor / kManyRegisters / 2)
                        : target.maxThreads;
  for (int64_t block = threads; block <= largest && target.isGpu(); block *= 2) {
    int64_t inBlock = std::max<int64_t>(block / across.threads, 1);
    for (int64_t budget : kBudgets) {
      int64_t steps = std::max<int64_t>(1, budget / words);
      int64_t workers =
          std::max(fewestThreads, ceilPow2(divideCeilSigned(countVectors(axis), steps)));
      bool maySpread = budget > kBudgets.front() || !fillsMachine();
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
  for (const Stream &stream : demands.streams) {
    int64_t run = getShortRun(part, stream, buffers[stream.buffer], kOuter);
    if (run == 0 || limit(run) != run || llvm::is_contained(demands.scans, true))
      continue;
    outer.split.vector = run;
    inner.split.vector = std::gcd(
        std::min(vector / std::gcd(vector, run), floorPow2(kMaxLanes / run)), inner.extent);
    return true;
  }
  return false;
}

void Scheduler::scheduleReducedTwins() {
  constexpr int64_t kSteps = 4;
  bool isWhole = inner.extent <= kTwinTile || part.follows;
  inner.split = {.threads = threads,
                 .vector = isWhole ? 1 : std::min(vector, kTwinTile / 2 / threads)};
  setSteps(inner, std::min(kSteps, kTwinTile / 2 / inner.getTile()));
  if (!isWhole)
    inner.split.blocks = inner.getTiles();
}

void Scheduler::scheduleRows() {
  int64_t widestVector = vector;
  if (target.isGpu() && !demands.scans[kInner])
    for (const Stream &stream : demands.streams)
      vector = stream.repeats > 1 ? vector : getUnbrokenVector(stream);
  if (demands.isCrossed() || !target.isGpu() || !takeRuns())
    inner.split.vector = getVectorAlong(inner);
  int64_t vectors = countVectors(inner), resident = target.getResidentThreads();
  // The threads of a row should store whole cache lines, also with narrow vectors.
  int64_t line = kLineThreads;
  if (storesAll())
    line = std::clamp(floorPow2(vectors / 2), line,
                      std::max(line, std::min(target.warpSize, line * widestVector /
                                                                   floorPow2(inner.split.vector))));
  // Short odd rows of narrow elements are not worth more threads than fill a sector with words.
  constexpr int64_t kShortRow = 64, kFewThreads = 4, kReuse = 4;
  if (target.isGpu() && !demands.isCrossed() && !demands.scans[kInner] && outer.split.vector == 1) {
    if (inner.split.vector == 1 && widest < 4 && demands.depth == 1 &&
        widestVector >= kFewThreads && inner.extent < kShortRow) {
      inner.split.vector = line = kFewThreads;
      vectors = countVectors(inner);
    }
    // What the cache serves needs no neighbours, and each thread of a row costs a shuffle.
    if (llvm::all_of(demands.streams,
                     [&](const Stream &stream) {
                       return buffers[stream.buffer].size * kReuse <= part.countPoints();
                     }) &&
        inner.extent < kShortRow)
      line = kFewThreads / 2;
  }
  // Few rows need more threads each to fill the machine.
  int64_t fewest = std::min(
      {ceilPow2(vectors), threads, std::max(line, floorPow2(resident / 2 / countVectors(outer)))});
  if (demands.isCrossed())
    return scheduleRowsAndColumns(fewest);
  bool isHeld = demands.revisits[kInner] && !part.rereads && holdOnChip(kInner, fewest);
  if (!isHeld) {
    int64_t steps = getStepsToHideLatency(1), most = threads;
    if (demands.scans[kInner]) {
      most = target.maxThreads;
    } else if (demands.revisits[kInner]) {
      // Rows that are read again should be few at a time, so that the cache still has them.
      int64_t inFlight = 2 * target.processors * inner.extent * bytesRead;
      most = std::max(threads, target.maxThreads / (inFlight <= getUsableCache(target) ? 2 : 1));
      steps = target.isGpu() ? std::max(steps, 2 * target.maxThreads / most) : steps;
      // Each of a few rows gets a cluster, so that they fill the machine.
      if (!part.follows)
        inner.split.cluster =
            std::min({target.maxCluster, floorPow2(target.processors / outer.extent),
                      floorPow2(vectors / most / steps)});
    } else if (outer.extent >= target.processors && 2 * threads * outer.extent <= resident) {
      // Larger blocks fill the machine here without the cost of splitting the rows.
      most = std::min(2 * threads, target.maxThreads);
    }
    inner.split.threads = std::clamp(floorPow2(vectors / steps), fewest, most);
    setSteps(inner, steps);
  }
  threads = std::max(threads, inner.split.threads);
  // A thread with little to read of one row would keep too few bytes in flight.
  constexpr int64_t kBytesInFlight = 32, kMostRows = 4;
  int64_t bytes =
      std::max<int64_t>(bytesRead, 1) * inner.getTile() / inner.getWorkers() * outer.split.vector;
  bool takesSeveral = target.isGpu() && fillsMachine() && inner.getTiles() == 1 &&
                      !demands.scans[kInner] && inner.extent % inner.split.vector == 0;
  spread(kOuter, takesSeveral ? std::min(kMostRows, kBytesInFlight / bytes) : 1);
  if (!isHeld)
    splitReduction(kInner, getBlocksToFill());
}

/// Each block walks over many rows, and keeps the sums of its columns in registers. A thread takes
/// as much of a row as those allow, which makes the row's reductions cheap.
void Scheduler::scheduleRowsAndColumns(int64_t fewestThreads) {
  constexpr int64_t kMostSteps = 4, kMostElements = 32;
  // A thread's columns are fixed, so its vectors cannot follow the alignment of each row.
  if (target.isGpu() && demands.revisits[kInner])
    inner.split.vector = std::gcd(vector, inner.extent);
  // Where a quarter of the lanes would idle, half the vector may fill them all.
  if (int64_t vectors = countVectors(inner);
      target.isGpu() && inner.split.vector >= 8 && 2 * vectors == 3 * fewestThreads)
    inner.split.vector /= 2;
  for (int64_t workers = fewestThreads; target.isGpu() && workers <= target.maxThreads;
       workers *= 2) {
    inner.split.threads = workers;
    inner.split.steps = divideCeilSigned(countVectors(inner), workers);
    outer.split.threads = std::max<int64_t>(1, threads / workers);
    int64_t most =
        workers <= threads && inner.split.vector > 1 ? kMostSteps * vector : kMostElements;
    // Single elements need more registers for their addresses than the estimate has.
    if (inner.split.vector == 1 && workers < target.maxThreads)
      most /= 2;
    // Of very short rows, a thread takes several at a time.
    constexpr int64_t kFewestElements = 16;
    outer.split.steps = 1;
    if (fillsMachine() && inner.extent <= kShortAxis)
      setSteps(outer,
               std::min(kMostSteps, kFewestElements / (inner.split.steps * inner.split.vector)));
    if (inner.split.steps * inner.split.vector <= std::min(most, kMostElements) &&
        estimateRegisters(part, demands, buffers) <= getMaxRegisters(part.getThreads(), target))
      return splitReduction(kOuter, target.processors *
                                        countResidentBlocks(part, demands, buffers, target));
  }
  // Still longer rows are shared by the blocks of a cluster.
  for (int64_t cluster = 2; cluster <= target.maxCluster && !part.follows && !part.rereads;
       cluster *= 2) {
    outer.split = {};
    inner.split = {.cluster = cluster,
                   .threads = std::max(threads, target.maxThreads / 4),
                   .vector = inner.split.vector};
    setSteps(inner, kMostElements / inner.split.vector);
    if (inner.getTiles() == 1 && inner.split.vector > 1 && !demands.scans[kInner] &&
        estimateRegisters(part, demands, buffers) <= getMaxRegisters(part.getThreads(), target))
      return splitReduction(kOuter, target.processors *
                                        countResidentBlocks(part, demands, buffers, target));
  }
  // The columns' sums can then be kept only if one block takes all rows.
  inner.split = {.threads = threads, .vector = inner.split.vector};
  outer.split = {};
  splitReduction(kOuter, getPersistentBlocks());
}

/// In a short kernel, large blocks that each take a cache line of all rows are done before smaller
/// ones could have combined their results.
bool Scheduler::scheduleFewColumns() {
  constexpr int64_t kFewestRows = 128, kSteps = 8, kMostTrips = 4;
  int64_t lanes = std::gcd(inner.split.vector, inner.extent);
  int64_t across =
      std::clamp(kLineThreads * target.vectorBytes / widest / lanes, kLineThreads, target.warpSize);
  int64_t blocks = divideCeilSigned(inner.extent, across * lanes);
  int64_t sharing =
      std::max(threads, target.maxThreads / (blocks > target.processors || lanes > 1 ? 2 : 1)) /
      across;
  if (!target.isGpu() || part.follows || demands.revisits[kOuter] || outer.split.vector > 1 ||
      demands.stateBytes > kLightState || !std::has_single_bit(uint64_t(lanes)) || isLong() ||
      2 * blocks < target.processors || blocks > 2 * target.processors ||
      outer.extent < kFewestRows || outer.extent > sharing * kSteps * 2 * kMostTrips)
    return false;
  inner.split = {.blocks = blocks, .threads = across, .vector = lanes};
  outer.split = {.threads = sharing};
  setSteps(outer, lanes > 1 ? kSteps : 2 * kSteps);
  return true;
}

void Scheduler::scheduleColumns() {
  int64_t resident = target.getResidentThreads();
  if (demands.revisits[kOuter] && !demands.scans[kOuter]) {
    takeRuns();
    // Each column of a thread is combined by itself, so a thread takes few columns and many rows.
    // Half a cache line is the narrowest tile that memory serves at full speed, if its rows start
    // at sectors.
    inner.split.vector =
        std::gcd(limit(outer.split.vector > 1 ? 1 : 2), std::gcd(vector, inner.extent));
    int64_t tile = kLineThreads * target.vectorBytes / widest;
    inner.split.threads = std::min(
        {ceilPow2(countVectors(inner)), threads,
         floorPow2((inner.extent % (tile / 4) == 0 ? tile / 2 : tile) / inner.split.vector)});
    if (holdOnChip(kOuter, std::max<int64_t>(
                               1, threads / std::min(threads, ceilPow2(countVectors(inner))))))
      return spread(kInner);
  }
  // Every column costs registers for its running values, and work when they are combined.
  constexpr int64_t kFewColumns = 4;
  bool isLight = demands.stateBytes <= kLightState;
  if (!isLight && target.isGpu())
    vector = std::min(vector, kFewColumns);
  for (const Stream &stream : demands.streams)
    if (target.isGpu() && !demands.scans[kOuter] && stream.varies[kOuter] && stream.repeats == 1 &&
        !getShortRun(part, stream, buffers[stream.buffer], kInner))
      vector = getUnbrokenVector(stream);
  // A scan stores every element, and a vector that is not aligned is stored in pieces.
  for (const Stream &stream : demands.streams)
    if (demands.scans[kOuter] && stream.isStore && target.isGpu())
      vector = std::gcd(vector, stream.strides[kOuter]);
  if (!target.isGpu() || !takeRuns())
    inner.split.vector = getVectorAlong(inner);
  // The coordinates of a gathered point share their index.
  for (const Stream &stream : demands.streams)
    if (int64_t run = getRunLength(part, stream);
        stream.isIndirect && stream.strides[kInner] == 1 && run > 2 && run % 2 &&
        run < kLineThreads && inner.extent % run == 0 && limit(run) == run && target.isGpu() &&
        !demands.scans[kOuter])
      inner.split.vector = run;
  // A thread scans a run of rows by itself, so that fewer values cross between threads.
  if (demands.scans[kOuter] && target.isGpu())
    outer.split.vector = std::gcd(floorPow2(limit(32 / inner.split.vector)), outer.extent);
  // A few odd columns make aligned vectors when a thread takes several whole rows.
  if (outer.split.vector == 1 && inner.extent < vector * 2 && inner.split.vector < vector &&
      limit(inner.extent) == inner.extent && !demands.scans[kOuter]) {
    inner.split.vector = inner.extent;
    outer.split.vector = std::min({vector / std::gcd(vector, inner.extent),
                                   floorPow2(kMaxLanes / inner.extent), floorPow2(outer.extent)});
  }
  if (scheduleFewColumns())
    return;
  // Columns get as few threads each as fill the machine, since those must then be combined.
  int64_t steps = getStepsToHideLatency(4);
  // The few threads of heavy reductions each need more bytes in flight.
  if (!isLight && target.isGpu() && fillsMachine() && arraysRead == 1 && outer.split.vector == 1 &&
      !demands.scans[kOuter])
    outer.split.vector = std::min(limit(2), outer.extent);
  // Stores and misaligned loads waste less in wide tiles.
  constexpr int64_t kLongRow = 1024;
  bool isWide =
      !demands.scans[kOuter] && fillsMachine() &&
      (storesAll() || inner.extent % inner.split.vector != 0 ||
       (inner.extent >= kLongRow && inner.extent % (kLineThreads * inner.split.vector) != 0));
  int64_t sharing = std::min(ceilPow2(divideCeilSigned(resident / 2, countVectors(inner))),
                             floorPow2(countVectors(outer) / steps));
  int64_t narrowest =
      std::min({ceilPow2(countVectors(inner)),
                std::max(isWide ? target.warpSize : kLineThreads,
                         kLineThreads * target.vectorBytes / widest / inner.split.vector),
                threads});
  inner.split.threads =
      std::clamp(threads / sharing, narrowest,
                 std::max(narrowest, std::min(threads, ceilPow2(countVectors(inner)))));
  // A core streams well only where it takes several cache lines of each row.
  constexpr int64_t kCoreSteps = 8;
  if (!target.isGpu() && isLight && !demands.revisits[kOuter] && !options.maxUnroll)
    setSteps(inner, kCoreSteps);
  inner.split.blocks = inner.getTiles();
  outer.split.threads = threads / inner.split.threads;
  setSteps(outer, steps);
  splitReduction(kOuter, isLight ? getBlocksToFill() : getPersistentBlocks());
}
