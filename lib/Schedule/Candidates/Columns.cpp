//===- Columns.cpp - Schedules in which neighbouring threads take different columns ===//

#include "Scheduler.h"

#include <numeric>

using namespace mlir;
using namespace hlogpu;
using namespace hlogpu::scheduling;
using llvm::divideCeilSigned;

/// Each column of a thread is combined by itself, so a thread takes few columns and many rows.
bool Scheduler::holdColumns() {
  takeRuns();
  inner.split.vector =
      std::gcd(limit(outer.split.vector > 1 ? 1 : 2), std::gcd(vector, inner.extent));
  for (const Stream &stream : demands.streams)
    if (stream.isStore && stream.varies[kOuter] && stream.strides[kInner] == 1)
      inner.split.vector = std::gcd(inner.split.vector, getRunLength(part, stream));
  // Half a cache line is the narrowest tile that memory serves at full speed, if its rows start at
  // sectors.
  int64_t line = kLineThreads * target.vectorBytes / widest;
  int64_t width = inner.extent % (line / 4) == 0 ? line / 2 : line;
  int64_t across = std::min(ceilPow2(countVectors(inner)), threads);
  inner.split.threads = std::min(across, floorPow2(width / inner.split.vector));
  return holdOnChip(kOuter, std::max<int64_t>(1, threads / across));
}

void Scheduler::chooseColumnVectors() {
  bool scans = demands.scans[kOuter];
  // Every column costs registers for its running values, and work when they are combined.
  constexpr int64_t kFewColumns = 4, kScannedLanes = 32;
  if ((!isLight() || demands.work > kLightReduction) && target.isGpu())
    vector = std::min({vector, kFewColumns, std::max(4 / widest, std::gcd(vector, inner.extent))});
  for (const Stream &stream : demands.streams) {
    // A scan stores every element, and a vector that is not aligned is stored in pieces.
    if (target.isGpu() && scans && stream.isStore)
      vector = std::gcd(vector, stream.strides[kOuter]);
    if (target.isGpu() && !scans && stream.varies[kOuter] && stream.repeats == 1)
      vector = std::gcd(getUnbrokenVector(stream),
                        getShortRun(part, stream, buffers[stream.buffer], kInner));
  }
  if (!target.isGpu() || !takeRuns())
    inner.split.vector = getVectorAlong(inner);
  // A thread scans a run of rows by itself, so that fewer values cross between threads.
  if (scans && target.isGpu())
    outer.split.vector =
        std::gcd(floorPow2(limit(kScannedLanes / inner.split.vector)), outer.extent);
  if (scans)
    return;

  // The coordinates of a gathered point share their index.
  for (const Stream &stream : demands.streams)
    if (int64_t run = getRunLength(part, stream);
        target.isGpu() && stream.isIndirect && stream.strides[kInner] == 1 &&
        llvm::is_contained({3, 5, 7}, run) && inner.extent % run == 0 && limit(run) == run)
      inner.split.vector = run;
  // A few odd columns make aligned vectors when a thread takes several whole rows.
  if (outer.split.vector == 1 && inner.extent < vector * 2 && inner.split.vector < vector &&
      limit(inner.extent) == inner.extent) {
    inner.split.vector = inner.extent;
    outer.split.vector = std::min({vector / std::gcd(vector, inner.extent),
                                   floorPow2(kMaxLanes / inner.extent), floorPow2(outer.extent)});
  }
}

/// In a short kernel, large blocks that each take a cache line of all rows are done before smaller
/// ones could have combined their results.
bool Scheduler::scheduleFewColumns() {
  constexpr int64_t kFewestRows = 128, kSteps = 8, kMostTrips = 6;
  int64_t lanes = std::gcd(inner.split.vector, inner.extent);
  int64_t across =
      std::clamp(kLineThreads * target.vectorBytes / widest / lanes, kLineThreads, target.warpSize);
  // Half a line, where whole ones would leave most SMs idle.
  if (target.isGpu() && 2 * divideCeilSigned(inner.extent, across * lanes) < target.sms)
    across /= 2;
  int64_t blocks = divideCeilSigned(inner.extent, across * lanes);
  int64_t sharing =
      std::max(threads, target.maxThreads / (blocks > target.sms || lanes > 1 ? 2 : 1)) / across;
  if (!target.isGpu() || part.follows || demands.revisits[kOuter] || outer.split.vector > 1 ||
      !isLight() || !std::has_single_bit(uint64_t(lanes)) || isLong() || 2 * blocks < target.sms ||
      blocks > 2 * target.sms || outer.extent < kFewestRows ||
      outer.extent > sharing * kSteps * 2 * kMostTrips)
    return false;
  inner.split = {.blocks = blocks, .threads = across, .vector = lanes};
  outer.split = {.threads = sharing};
  setSteps(outer, lanes > 1 ? kSteps : 2 * kSteps);
  return true;
}

/// Whether the blocks of a cluster could share the rows of each column, with whole vectors.
bool Scheduler::suitsCluster() const {
  constexpr int64_t kMostStateBytes = 128;
  // A second pass reads the rows again, unless all that it needs is the first one's result.
  return target.maxCluster > 1 && !part.follows && !options.threads && !demands.scans[kOuter] &&
         !(demands.revisits[kOuter] && demands.liveWords > 0) && !storesAll() &&
         demands.stateBytes * vector <= kMostStateBytes && inner.extent % vector == 0 &&
         llvm::none_of(demands.streams, [&](const Stream &stream) {
           return stream.repeats > 1 || getUnbrokenVector(stream) < vector ||
                  (stream.varies[kOuter] && stream.strides[kInner] > 1);
         });
}

/// A vector times a matrix that comes from memory. One large block on each SM is faster than two
/// small ones, and a small cluster than a large one, even at the price of half cache lines. But
/// large blocks leave the next kernel less room to start in, which a single trip does not repay.
bool Scheduler::streamMatrix() {
  constexpr int64_t kSteps = 8, kMostTrips = 16;
  auto isVector = [](const Stream &stream) {
    return !stream.isStore && stream.varies[kOuter] && !stream.varies[kInner];
  };
  int64_t large = target.maxThreads / 2;
  if (arraysRead == 0 || threads > large || llvm::none_of(demands.streams, isVector))
    return false;
  int64_t across = std::max<int64_t>(2, kLineThreads * target.vectorBytes / widest / vector);
  auto countBlocks = [&] { return divideCeilSigned(inner.extent, across * vector); };
  if (countBlocks() > target.sms)
    across *= 2;
  else if (4 * countBlocks() <= target.sms)
    across /= 2;
  int64_t cluster = std::min(floorPow2(target.sms / countBlocks()), target.maxCluster);
  int64_t sharing = large / across, blocks = countBlocks() * cluster;
  int64_t trips = divideCeilSigned(outer.extent, std::max<int64_t>(1, cluster) * sharing * kSteps);
  if (2 * blocks <= target.sms || blocks > target.sms || trips < 2 || trips > kMostTrips)
    return false;
  inner.split = {.blocks = countBlocks(), .threads = across, .vector = vector};
  outer.split = {.cluster = cluster, .threads = sharing};
  // So many threads have few registers each.
  setSteps(outer, arraysRead > 1 || vector > kSteps ? kSteps / 2 : kSteps);
  return true;
}

/// In a short kernel, the blocks of a cluster combine their results sooner than a follower could.
/// Each takes a cache line of its rows, and all are resident at once.
bool Scheduler::shareColumnsInCluster() {
  constexpr int64_t kSteps = 8, kMostTrips = 8;
  int64_t across = std::max<int64_t>(1, kLineThreads * target.vectorBytes / widest / vector);
  auto countColumnBlocks = [&] { return divideCeilSigned(inner.extent, across * vector); };
  // Less than a line, where whole ones would leave most SMs idle.
  while (across * vector * widest > kSectorBytes && across > 1 &&
         2 * countColumnBlocks() * target.maxCluster < target.sms)
    across /= 2;
  int64_t blocks = countColumnBlocks(), sharing = threads / across;
  int64_t cluster = std::min({floorPow2(2 * target.sms / blocks), target.maxCluster,
                              floorPow2(2 * outer.extent / (sharing * kSteps))});
  if (cluster < 2 || 2 * blocks * cluster < target.sms ||
      outer.extent > cluster * sharing * kSteps * kMostTrips)
    return false;
  inner.split = {.blocks = blocks, .threads = across, .vector = vector};
  outer.split = {.cluster = cluster, .threads = sharing};
  setSteps(outer, kSteps);
  return true;
}

/// A block takes one cache line of every row, and a thread a run of rows.
void Scheduler::holdScannedColumns() {
  constexpr int64_t kScannedLanes = 32;
  inner.split.vector = getVectorAlong(inner);
  for (const Stream &stream : demands.streams)
    if (stream.varies[kOuter])
      inner.split.vector = std::gcd(inner.split.vector, stream.strides[kOuter]);
  outer.split.vector =
      std::gcd(floorPow2(limit(kScannedLanes / 2 / inner.split.vector)), outer.extent);
  outer.split.threads = std::min(floorPow2(countVectors(outer)), threads / kLineThreads);
  setSteps(outer, kScannedLanes);
  spread(kInner);
}

/// All else waits for a follower, so it should load its partial results in one round trip.
void Scheduler::scheduleFollowingColumns() {
  constexpr int64_t kSteps = 8, kSectorThreads = 4;
  int64_t most = threads / std::min(kSectorThreads, ceilPow2(inner.extent));
  outer.split.threads = std::clamp(ceilPow2(divideCeilSigned(outer.extent, kSteps)),
                                   std::max<int64_t>(1, threads / ceilPow2(inner.extent)), most);
  setSteps(outer, 2 * kSteps);
  spread(kInner);
}

void Scheduler::scheduleColumns() {
  if (part.follows && target.isGpu() && !demands.revisits[kOuter] &&
      part.countPoints() <= target.getResidentThreads() * 2)
    return scheduleFollowingColumns();
  if (demands.scansBack[kOuter] && target.isGpu())
    return holdScannedColumns();
  if (suitsCluster() && (streamMatrix() || shareColumnsInCluster()))
    return;
  if (demands.revisits[kOuter] && !demands.scans[kOuter] && holdColumns())
    return spread(kInner);
  chooseColumnVectors();
  if (scheduleFewColumns())
    return;
  // Columns get as few threads each as fill the machine, since those must then be combined.
  int64_t steps = getStepsToHideLatency(4);
  // The few threads of heavy reductions each need more bytes in flight.
  if (!isLight() && target.isGpu() && fillsMachine() && arraysRead == 1 &&
      outer.split.vector == 1 && !demands.scans[kOuter])
    outer.split.vector = std::min(limit(2), outer.extent);
  // Stores and misaligned loads waste less in wide tiles.
  constexpr int64_t kLongRow = 1024;
  bool isWide =
      !demands.scans[kOuter] && fillsMachine() &&
      (storesAll() || inner.extent % inner.split.vector != 0 ||
       (inner.extent >= kLongRow && inner.extent % (kLineThreads * inner.split.vector) != 0));
  int64_t sharing =
      std::min(ceilPow2(divideCeilSigned(target.getResidentThreads() / 2, countVectors(inner))),
               floorPow2(countVectors(outer) / steps));
  int64_t narrowest = std::min(
      {ceilPow2(countVectors(inner)),
       std::max(isWide ? target.warpSize : kLineThreads,
                bytesRead ? kLineThreads * target.vectorBytes / widest / inner.split.vector : 1),
       threads});
  inner.split.threads =
      std::clamp(threads / sharing, narrowest,
                 std::max(narrowest, std::min(threads, ceilPow2(countVectors(inner)))));
  // A core streams well only where it takes several cache lines of each row.
  constexpr int64_t kCoreSteps = 8;
  if (!target.isGpu() && isLight() && !demands.revisits[kOuter] && !options.maxUnroll)
    setSteps(inner, kCoreSteps);
  inner.split.blocks = inner.getTiles();
  outer.split.threads = threads / inner.split.threads;
  setSteps(outer, steps);
  splitReduction(kOuter, isLight() ? getBlocksToFill() : getPersistentBlocks());
}
