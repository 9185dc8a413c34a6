//===- Rows.cpp - Schedules in which neighbouring threads reduce a row ----===//

#include "Scheduler.h"

#include <numeric>

using namespace mlir;
using namespace hlogpu;
using namespace hlogpu::scheduling;
using llvm::divideCeilSigned;

/// Each of a few rows gets a cluster, where that leaves hardly an SM idle in the last wave.
static int64_t chooseCluster(int64_t rows, int64_t tiles, const TargetInfo &target) {
  if (rows > 2 * target.sms)
    return 1;
  for (int64_t cluster = 1; cluster <= std::min(target.maxCluster, tiles); cluster *= 2) {
    int64_t blocks = cluster * rows;
    // Large clusters of large blocks wait long for room.
    bool waits = blocks > target.sms && cluster > target.maxCluster / 2;
    if (!waits && 6 * blocks >= 5 * int64_t(llvm::alignTo(blocks, target.sms)))
      return cluster;
  }
  return 1;
}

/// Sets the vector of a row, and returns the fewest threads that should share one.
int64_t Scheduler::chooseRowVector() {
  int64_t widestVector = vector;
  if (target.isGpu() && !demands.scans[kInner])
    for (const Stream &stream : demands.streams)
      vector = stream.repeats > 1 ? vector : getUnbrokenVector(stream);
  // A scan cannot shift its vectors to where a row's stores are aligned.
  bool storesInPieces = target.isGpu() && demands.scansBack[kInner] &&
                        llvm::any_of(demands.streams, [&](const Stream &stream) {
                          return stream.isStore && getAlignedWidth(part, stream, vector) < vector;
                        });
  if (storesInPieces)
    vector = limit(2);
  if (demands.isCrossed() || !target.isGpu() || !takeRuns())
    inner.split.vector = getVectorAlong(inner);
  // The threads of a row should store whole cache lines, also with narrow vectors.
  int64_t line = kLineThreads;
  if (storesAll())
    line = std::clamp(floorPow2(countVectors(inner) / 2), line,
                      std::max(line, std::min(target.warpSize, line * widestVector /
                                                                   floorPow2(inner.split.vector))));
  if (storesInPieces)
    line = std::clamp(countVectors(inner) / 2, line, target.warpSize);
  constexpr int64_t kShortRow = 64, kFewThreads = 4, kReuse = 4;
  // Several reductions of a short row spend more on shuffles than on their elements.
  if (target.isGpu() && !storesAll() && demands.depth > 1 && !demands.isCrossed() &&
      countVectors(inner) <= kShortRow)
    line = kFewThreads;
  if (!target.isGpu() || demands.isCrossed() || demands.scans[kInner] || outer.split.vector > 1 ||
      inner.extent >= kShortRow)
    return line;
  // Short odd rows of narrow elements are not worth more threads than fill a sector with words.
  if (inner.split.vector == 1 && widest < 4 && demands.depth == 1 && widestVector >= kFewThreads)
    inner.split.vector = line = kFewThreads;
  // What the cache serves needs no neighbours, and each thread of a row costs a shuffle.
  bool isCached = llvm::all_of(demands.streams, [&](const Stream &stream) {
    return buffers[stream.buffer].size * kReuse <= part.countPoints();
  });
  return isCached ? kFewThreads / 2 : line;
}

/// For a row that does not stay on chip.
void Scheduler::loopOverRow(int64_t fewestThreads) {
  int64_t steps = getStepsToHideLatency(1), most = threads, vectors = countVectors(inner);
  if (demands.scans[kInner]) {
    // Smaller blocks hide each other's barriers, where there are enough of them.
    most = std::clamp(floorPow2(target.getResidentThreads() / outer.extent), threads,
                      target.maxThreads);
  } else if (demands.revisits[kInner]) {
    // Rows that are read again should be few at a time, so that the cache still has them.
    int64_t inFlight = 2 * target.sms * inner.extent * bytesRead;
    most = std::max(threads, target.maxThreads / (inFlight <= getUsableCache(target) ? 2 : 1));
    steps = target.isGpu() ? std::max(steps, 2 * target.maxThreads / most) : steps;
    inner.split.cluster =
        part.follows ? 1 : chooseCluster(outer.extent, vectors / most / steps, target);
    if (inner.split.cluster > 1 && inner.split.cluster * outer.extent > target.sms) {
      constexpr int64_t kLongSteps = 8;
      most = std::max(threads, target.maxThreads / 2);
      steps = std::max(steps, kLongSteps);
    }
  } else if (outer.extent >= target.sms &&
             2 * threads * outer.extent <= target.getResidentThreads()) {
    // Larger blocks fill the machine here without the cost of splitting the rows.
    most = std::min(2 * threads, target.maxThreads);
  }
  inner.split.threads = std::clamp(floorPow2(vectors / steps), fewestThreads, most);
  setSteps(inner, steps);
}

void Scheduler::scheduleRows() {
  int64_t line = chooseRowVector();
  // Few rows need more threads each to fill the machine.
  int64_t fewest =
      std::min({ceilPow2(countVectors(inner)), threads,
                std::max(line, floorPow2(target.getResidentThreads() / 2 / countVectors(outer)))});
  if (demands.isCrossed())
    return scheduleRowsAndColumns(fewest);
  bool isHeld = demands.revisits[kInner] && !part.rereads && holdOnChip(kInner, fewest);
  if (!isHeld)
    loopOverRow(fewest);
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

/// Whether a thread has the registers for a share of a row, and for the sums of those columns.
bool Scheduler::holdRowAndColumns(int64_t workers, int64_t cluster) {
  constexpr int64_t kMostSteps = 4, kMostElements = 32, kFewestElements = 16;
  inner.split.cluster = cluster;
  inner.split.threads = workers;
  inner.split.steps = divideCeilSigned(countVectors(inner), inner.getWorkers());
  outer.split = {.threads = std::max<int64_t>(1, threads / workers)};
  int64_t elements = inner.split.steps * inner.split.vector;
  // Of short rows, a thread takes several at a time.
  if (fillsMachine() && workers <= target.warpSize)
    setSteps(outer, std::min(kMostSteps, kFewestElements / elements));
  int64_t most =
      inner.getWorkers() <= threads && inner.split.vector > 1 ? kMostSteps * vector : kMostElements;
  // Single elements need more registers for their addresses than the estimate has.
  if (inner.split.vector == 1 && workers < target.maxThreads)
    most /= 2;
  return elements <= std::min(most, kMostElements) &&
         estimateRegisters(part, demands, buffers) <= getMaxRegisters(part.getThreads(), target);
}

/// Where rows are few and long, each block takes a band of columns through all of them, and the
/// rows' sums are those that a follower completes.
void Scheduler::scheduleWideRowsAndColumns() {
  constexpr int64_t kSteps = 4, kHeldRows = 8;
  int64_t warps = threads / target.warpSize;
  bool holdsRows = outer.extent <= kHeldRows * warps;
  outer.split = {.threads =
                     holdsRows ? ceilPow2(divideCeilSigned(outer.extent, kHeldRows)) : warps};
  setSteps(outer, holdsRows ? kHeldRows : kSteps);
  inner.split = {.threads = threads / outer.split.threads, .vector = inner.split.vector};
  if (!holdsRows) {
    inner.split.blocks = inner.getTiles();
    return;
  }
  setSteps(inner, kSteps / outer.split.steps);
  splitReduction(kInner, target.sms * countResidentBlocks(part, demands, buffers, target));
}

/// A thread takes whole short rows, so that only the sums of the columns cross between threads.
bool Scheduler::holdShortRows() {
  constexpr int64_t kElements = 16;
  if (!target.isGpu() || outer.extent < threads * target.sms || inner.extent > kShortAxis ||
      limit(inner.extent) != inner.extent || inner.extent * widest % (2 * target.vectorBytes) == 0)
    return false;
  int64_t rows =
      std::max(getRowsPerWord(inner.extent * widestStored), floorPow2(kElements / inner.extent));
  inner.split = {.vector = inner.extent};
  outer.split = {.threads = threads, .vector = std::min({rows, vector, floorPow2(outer.extent)})};
  return estimateRegisters(part, demands, buffers) <= getMaxRegisters(threads, target);
}

/// Each block walks over many rows, and keeps the sums of its columns in registers. A thread takes
/// as much of a row as those allow, which makes the row's reductions cheap.
void Scheduler::scheduleRowsAndColumns(int64_t fewestThreads) {
  constexpr int64_t kWideShare = 16;
  if (target.isGpu() && !demands.revisits[kInner] && !part.follows &&
      inner.extent >= kWideShare * outer.extent && countVectors(inner) > 2 * threads)
    return scheduleWideRowsAndColumns();
  // A thread's columns are fixed, so its vectors cannot follow the alignment of each row.
  if (target.isGpu() && demands.revisits[kInner])
    inner.split.vector = std::gcd(vector, inner.extent);
  // Where a quarter of the lanes would idle, half the vector may fill them all. Odd rows would
  // be shifted into place at a price.
  if (target.isGpu() && inner.split.vector >= 8 &&
      (2 * countVectors(inner) == 3 * fewestThreads || inner.extent % 2))
    inner.split.vector /= 2;
  Split plain = inner.split;
  bool isHeld = holdShortRows();
  if (!isHeld)
    inner.split = plain;
  for (int64_t workers = fewestThreads; target.isGpu() && workers <= target.maxThreads && !isHeld;
       workers *= 2)
    isHeld = holdRowAndColumns(workers, /*cluster=*/1);
  // Still longer rows are shared by a pair of blocks. Larger clusters that fill their SMs
  // would not all start at once, and narrow vectors leave too little in flight between the
  // cluster barriers.
  if (!isHeld && target.maxCluster > 1 && !part.follows && !part.rereads &&
      inner.split.vector * widest >= target.vectorBytes && !llvm::is_contained(demands.scans, true))
    isHeld = holdRowAndColumns(std::max(threads, target.maxThreads / 4), /*cluster=*/2);
  if (isHeld)
    return splitReduction(kOuter, target.sms * countResidentBlocks(part, demands, buffers, target));
  // The columns' sums can then be kept only if one block takes all rows.
  inner.split = {.threads = threads, .vector = inner.split.vector};
  outer.split = {};
  splitReduction(kOuter, getPersistentBlocks());
}
