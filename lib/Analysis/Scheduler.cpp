//===- Scheduler.cpp - Chooses how a part's space is spread over the machine ===//

#include "Planning.h"

#include "HloGpu/Analysis/Limits.h"

#include <bit>
#include <numeric>

using namespace mlir;
using namespace hlogpu;
using llvm::divideCeilSigned;

static int64_t ceilPow2(int64_t n) { return int64_t(std::bit_ceil(uint64_t(n))); }
static int64_t floorPow2(int64_t n) {
  return int64_t(std::bit_floor(uint64_t(std::max<int64_t>(n, 1))));
}

/// An axis this short stays inside one thread.
constexpr int64_t kShortAxis = 16;
/// The most elements in one step of a thread.
constexpr int64_t kMaxLanes = 64;
/// The bytes of the running values of two plain reductions.
constexpr int64_t kLightState = 8;
/// The threads whose widest accesses make up one cache line.
constexpr int64_t kLineThreads = 8;

namespace {

class Scheduler {
public:
  Scheduler(Part &part, const Demands &demands, ArrayRef<Buffer> buffers,
            const PlanOptions &options, int64_t threads)
      : part(part), outer(part.axes[kOuter]), inner(part.axes[kInner]), demands(demands),
        buffers(buffers), options(options), target(options.target), threads(threads) {}

  void run();

private:
  void measureStreams();
  int64_t limit(int64_t lanes) const {
    return options.maxUnroll ? std::min<int64_t>(lanes, options.maxUnroll) : lanes;
  }
  int64_t getVectorAlong(const Axis &axis) const;
  int64_t countVectors(const Axis &axis) const { return axis.extent / axis.split.vector; }
  /// The steps of a reduction's loop that keep enough bytes in flight, and at least `fewest` rows.
  int64_t getStepsToHideLatency(int64_t fewest) const;
  /// As many blocks as are sure to run at once when each thread has many registers.
  int64_t getPersistentBlocks() const {
    return target.processors *
           std::max<int64_t>(1, target.registersPerProcessor / kManyRegisters / threads);
  }
  bool fillsMachine() const {
    return part.countPoints() >= 4 * vector * target.getResidentThreads();
  }
  /// Takes as many steps as cover the axis, up to `most`.
  void setSteps(Axis &axis, int64_t most) const;
  /// Gives an axis the threads that the other one leaves, and blocks enough to need no loop.
  void spread(AxisId id, int64_t steps = 1);
  /// Shares a reduced axis between blocks until there are about `wanted` of them in all.
  void splitReduction(AxisId id, int64_t wanted);
  bool holdOnChip(AxisId id, int64_t fewestThreads);
  /// Makes a thread take the whole of each short run that the outer axis has in memory.
  bool takeRuns();

  void scheduleMap();
  void scheduleLoop();
  void scheduleShortAxis(AxisId id, int64_t length);
  void scheduleTransposition(const Stream &stream);
  void scheduleRows();
  void scheduleColumns();
  void scheduleRowsAndColumns(int64_t fewestThreads);
  void schedulePairs();

  Part &part;
  Axis &outer, &inner;
  const Demands &demands;
  ArrayRef<Buffer> buffers;
  const PlanOptions &options;
  const TargetInfo &target;
  int64_t threads;

  /// The elements of a full-width access.
  int64_t vector = 1;
  /// The bytes of the largest element that is streamed.
  int64_t widest = 1;
  /// The bytes read, and the arrays read, for each point of the space.
  int64_t bytesRead = 0, arraysRead = 0;
  /// The bytes read from small arrays that repeat along the space.
  int64_t bytesRepeated = 0;
};

} // namespace

void Scheduler::measureStreams() {
  int64_t narrowest = 8, widestStored = 1;
  for (const Stream &stream : demands.streams) {
    const Buffer &buffer = buffers[stream.buffer];
    // A small array that is broadcast over the space stays in the cache.
    constexpr int64_t kBroadcast = 16;
    if (!stream.isStore && buffer.size < outer.extent * inner.extent / kBroadcast) {
      // Only if its period divides a block's stride do two steps meet the same elements.
      if (stream.strides[kInner] && threads * target.vectorBytes / 4 % buffer.size == 0)
        bytesRepeated += buffer.getElementBytes();
      continue;
    }
    if (!stream.varies[kInner] || (outer.extent > 1 && !stream.varies[kOuter]))
      continue;
    narrowest = std::min(narrowest, buffer.getElementBytes());
    widest = std::max(widest, buffer.getElementBytes());
    if (stream.isStore) {
      widestStored = std::max(widestStored, buffer.getElementBytes());
    } else {
      bytesRead += buffer.getElementBytes() * int64_t(stream.nodes.size());
      ++arraysRead;
    }
  }
  narrowest = std::min(narrowest, std::max<int64_t>(widest, 4));
  vector = std::min({target.vectorBytes / narrowest, 2 * target.vectorBytes / widest, kShortAxis});
  // Two loads of half a memory sector meet again in the cache, but two such stores do not.
  if (target.isGpu())
    vector = std::min(vector, target.vectorBytes / widestStored);
  // A small problem is over soonest when it has many threads with little to do.
  constexpr int64_t kBusyThreads = 256;
  if (target.isGpu())
    vector = std::min(vector, floorPow2(part.countPoints() / (target.processors * kBusyThreads)));
  vector = floorPow2(limit(vector));
}

/// Elements that fill no vector cost a step of their own, which only a long axis repays.
int64_t Scheduler::getVectorAlong(const Axis &axis) const {
  if (demands.scans[&axis == &outer ? kOuter : kInner])
    return std::gcd(vector, axis.extent);
  return axis.extent >= vector * 32 || (!target.isGpu() && axis.extent >= vector)
             ? vector
             : std::gcd(vector, axis.extent);
}

int64_t Scheduler::getStepsToHideLatency(int64_t fewest) const {
  constexpr int64_t kBytesInFlight = 64, kMostSteps = 8;
  int64_t bytes = std::max<int64_t>(bytesRead, 1) * inner.split.vector * outer.split.vector;
  return target.isGpu() ? std::clamp(kBytesInFlight / bytes,
                                     divideCeilSigned(fewest, outer.split.vector), kMostSteps)
                        : 1;
}

void Scheduler::setSteps(Axis &axis, int64_t most) const {
  int64_t needed = divideCeilSigned(countVectors(axis), axis.getWorkers());
  // Of the sizes that take equally many tiles, the smallest leaves the least idle.
  axis.split.steps = divideCeilSigned(needed, divideCeilSigned(needed, std::max<int64_t>(most, 1)));
}

void Scheduler::spread(AxisId id, int64_t steps) {
  Axis &axis = part.axes[id];
  axis.split.threads = std::max(axis.split.threads, threads / part.axes[other(id)].split.threads);
  setSteps(axis, steps);
  axis.split.blocks = axis.getTiles();
  // A CPU's blocks are tasks, which should be few and long.
  if (!target.isGpu() && part.axes[other(id)].getTrips() == 1) {
    constexpr int64_t kTaskElements = 1 << 14;
    int64_t elements = axis.getTile() * part.axes[other(id)].getTile();
    axis.split.blocks =
        divideCeilSigned(axis.getTiles(), divideCeilSigned(kTaskElements, elements));
  }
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
      axis.split.cluster = std::max<int64_t>(workers / inBlock, 1);
      axis.split.threads = workers / axis.split.cluster;
      setSteps(axis, steps);
      threads = block;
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

/// Where each point combines something of its row with something of its column, a thread takes a
/// small tile, so that each value that it loads serves several points.
void Scheduler::schedulePairs() {
  constexpr int64_t kSide = 4;
  for (Axis &axis : part.axes)
    axis.split.vector = std::min(floorPow2(limit(kSide)), floorPow2(axis.extent));
  inner.split.threads = std::min(kLineThreads, ceilPow2(countVectors(inner)));
  if (demands.cooperates[kInner]) {
    spread(kOuter);
    return splitReduction(kInner, target.getResidentThreads() / threads);
  }
  if (demands.cooperates[kOuter]) {
    outer.split.threads = std::min(target.warpSize / kLineThreads, ceilPow2(countVectors(outer)));
    spread(kInner);
    return splitReduction(kOuter, target.getResidentThreads() / threads);
  }
  inner.split.blocks = inner.getTiles();
  spread(kOuter);
}

void Scheduler::scheduleMap() {
  // The values of repeating arrays stay in registers for all steps.
  constexpr int64_t kRepeatedBytes = 64, kNarrowVector = 4;
  if (target.isGpu() && bytesRepeated * vector > kRepeatedBytes)
    vector = std::min(vector, kNarrowVector);
  inner.split.vector = getVectorAlong(inner);
  // Enough bytes in flight to hide the memory's latency, where the code stays small.
  constexpr int64_t kBytesInFlight = 32, kLightWork = 64;
  bool isLarge = fillsMachine();
  int64_t steps =
      isLarge && target.isGpu() && demands.work < kLightWork
          ? std::min<int64_t>(4, kBytesInFlight / (std::max<int64_t>(bytesRead, 1) * vector))
          : 1;
  // Steps share what they read from a repeating array, whose loads would else crowd out the rest.
  if (isLarge && target.isGpu() && demands.work < 2 * kLightWork)
    steps = std::max(steps, std::min<int64_t>(4, bytesRepeated / std::max<int64_t>(bytesRead, 1)));
  if (outer.extent > 1)
    outer.split.threads =
        threads / std::min(threads, floorPow2(countVectors(inner) / std::max<int64_t>(steps, 1)));
  spread(kInner, steps);
  outer.split.blocks = outer.getTiles();
}

/// A thread's work is long anyway, so it takes a vector only if threads abound and it is light.
void Scheduler::scheduleLoop() {
  constexpr size_t kLightLoop = 256;
  constexpr int64_t kTasksPerProcessor = 4;
  bool isWide = inner.extent >= target.getResidentThreads() && part.graph.size() < kLightLoop;
  inner.split.vector = target.isGpu() ? std::gcd(isWide ? vector : 1, inner.extent)
                                      : std::min(vector, floorPow2(inner.extent));
  spread(kInner);
  if (!target.isGpu())
    inner.split.blocks = std::min(inner.getTiles(), kTasksPerProcessor * target.processors);
}

/// One thread takes `length` positions of an axis, so that nothing crosses between threads.
void Scheduler::scheduleShortAxis(AxisId id, int64_t length) {
  Axis &whole = part.axes[id], &rest = part.axes[other(id)];
  (limit(length) == length ? whole.split.vector : whole.split.steps) = length;
  whole.split.blocks = whole.getTiles();
  // Short rows that lie back to back make aligned vectors when several are taken together.
  bool isRows = id == kInner && demands.cooperates[id];
  int64_t lanes = isRows ? vector / std::gcd(vector, length) : getVectorAlong(rest);
  rest.split.vector = std::min({lanes, floorPow2(kMaxLanes / length), floorPow2(rest.extent)});
  spread(other(id));
}

void Scheduler::scheduleTransposition(const Stream &stream) {
  constexpr int64_t kTileBytes = 8 << 10, kLongestRun = 128, kRegisterRun = 4;
  NodeId access = stream.nodes.front();
  int64_t run = 1;
  while (run < std::min(kLongestRun, outer.extent) &&
         std::abs(getOffsetAt(part, access, run, 0) - getOffsetAt(part, access, 0, 0)) == run)
    ++run;
  if (inner.extent <= kRegisterRun)
    return scheduleShortAxis(kInner, inner.extent);
  if (run <= kRegisterRun || !target.isGpu())
    return scheduleShortAxis(kOuter, std::min(run, kLineThreads));

  int64_t bytes = 0;
  for (const Stream &other : demands.streams)
    if (other.isTransposed())
      bytes += buffers[other.buffer].getElementBytes() * int64_t(other.nodes.size());
  // Narrow elements cross shared memory a word at a time, and are sorted out in registers.
  constexpr int64_t kWordBytes = 4;
  inner.split.vector = std::gcd(vector, inner.extent);
  outer.split.vector =
      std::gcd(std::gcd(std::gcd(run, outer.extent), vector),
               std::max<int64_t>(1, kWordBytes / buffers[stream.buffer].getElementBytes()));
  int64_t tile =
      std::clamp(floorPow2(kTileBytes / bytes), threads * inner.split.vector * outer.split.vector,
                 8 * vector * threads);
  // A square tile serves an array that is read straight too: its mirror image is another tile.
  if (arraysRead > 1 && std::countr_zero(uint64_t(tile)) % 2)
    tile *= 2;
  if (tile * bytes > 4 * kTileBytes) {
    outer.split = {};
    return scheduleMap();
  }
  part.exchange = true;
  int64_t height = std::min(ceilPow2(run), floorPow2(int64_t(std::sqrt(tile))));
  // Misaligned rows waste a sector at each end of a tile, so their tiles are wide and flat.
  if (inner.split.vector < vector)
    height = std::min(height, target.warpSize);
  int64_t width = std::min(tile / height, ceilPow2(inner.extent));
  height = std::min(tile / width, ceilPow2(outer.extent));
  inner.split.threads =
      std::clamp(std::max(threads * outer.split.vector / height,
                          std::min(target.warpSize, kLineThreads * vector / inner.split.vector)),
                 int64_t(1), std::clamp(width / inner.split.vector, int64_t(1), threads));
  setSteps(inner, width / inner.split.vector / inner.split.threads);
  inner.split.blocks = inner.getTiles();
  spread(kOuter, height / outer.split.vector * inner.split.threads / threads);
}

void Scheduler::scheduleRows() {
  if (demands.isCrossed() || !target.isGpu() || !takeRuns())
    inner.split.vector = getVectorAlong(inner);
  int64_t vectors = countVectors(inner), resident = target.getResidentThreads();
  // Few rows need more threads each to fill the machine.
  int64_t fewest =
      std::min({ceilPow2(vectors), threads,
                std::max(kLineThreads, floorPow2(resident / 2 / countVectors(outer)))});
  if (demands.isCrossed())
    return scheduleRowsAndColumns(fewest);
  bool isHeld = demands.revisits[kInner] && holdOnChip(kInner, fewest);
  if (!isHeld) {
    int64_t steps = getStepsToHideLatency(1), most = threads;
    // Rows that are read again should be few at a time, so that the cache still has them.
    if (demands.revisits[kInner] && demands.depth > 1) {
      most = std::max(threads, target.maxThreads / 2);
      steps = divideCeilSigned(steps, 2);
    } else if (demands.revisits[kInner]) {
      most = target.maxThreads;
    }
    inner.split.threads = std::clamp(floorPow2(vectors / steps), fewest, most);
    setSteps(inner, steps);
  }
  threads = std::max(threads, inner.split.threads);
  // Short rows of narrow accesses would keep too few bytes in flight.
  bool takesSeveral = fillsMachine() && inner.getTiles() == 1 && !demands.scans[kInner] &&
                      inner.split.vector < vector;
  spread(kOuter, takesSeveral ? getStepsToHideLatency(1) / inner.split.steps * 2 : 1);
  if (!isHeld)
    splitReduction(kInner, resident / threads / 2);
}

/// Each block walks over many rows, and keeps the sums of its columns in registers. A thread takes
/// as much of a row as those allow, which makes the row's reductions cheap.
void Scheduler::scheduleRowsAndColumns(int64_t fewestThreads) {
  constexpr int64_t kMostSteps = 4, kMostElements = 32;
  // A thread's columns are fixed, so its vectors cannot follow the alignment of each row.
  if (target.isGpu() && demands.revisits[kInner])
    inner.split.vector = std::gcd(vector, inner.extent);
  int64_t cluster = part.follows || llvm::is_contained(demands.scans, true) ? 1 : target.maxCluster;
  int64_t largest = cluster > 1 ? std::max(threads, target.maxThreads / 4) : target.maxThreads;
  for (int64_t workers = fewestThreads; target.isGpu() && workers <= largest * cluster;
       workers *= 2) {
    inner.split.threads = std::min(workers, largest);
    inner.split.cluster = workers / inner.split.threads;
    inner.split.steps = divideCeilSigned(countVectors(inner), workers);
    outer.split.threads = std::max<int64_t>(1, threads / inner.split.threads);
    int64_t elements = inner.split.steps * inner.split.vector;
    bool isFew = elements <= (workers < largest ? kMostSteps * vector : kMostElements);
    if (isFew && elements <= kMostElements &&
        estimateRegisters(part, demands, buffers) <= getMaxRegisters(part.getThreads(), target))
      return splitReduction(kOuter, target.processors *
                                        countResidentBlocks(part, demands, buffers, target));
  }
  // The columns' sums can then be kept only if one block takes all rows.
  inner.split = {.threads = threads, .vector = inner.split.vector};
  outer.split.threads = 1;
  splitReduction(kOuter, getPersistentBlocks());
}

void Scheduler::scheduleColumns() {
  int64_t resident = target.getResidentThreads();
  if (demands.revisits[kOuter] && !demands.scans[kOuter]) {
    takeRuns();
    // Each column of a thread is combined by itself, so a thread takes few columns and many rows.
    // Half a cache line is the narrowest tile that memory serves at full speed.
    inner.split.vector =
        std::gcd(limit(outer.split.vector > 1 ? 1 : 2), std::gcd(vector, inner.extent));
    inner.split.threads =
        std::min({ceilPow2(countVectors(inner)), threads,
                  floorPow2(kLineThreads * target.vectorBytes / 2 / widest / inner.split.vector)});
    if (holdOnChip(kOuter, std::max<int64_t>(
                               1, threads / std::min(threads, ceilPow2(countVectors(inner))))))
      return spread(kInner);
  }
  // Every column costs registers for its running values, and work when they are combined.
  constexpr int64_t kFewColumns = 4;
  bool isLight = demands.stateBytes <= kLightState;
  if (!isLight && target.isGpu())
    vector = std::min(vector, kFewColumns);
  // A scan stores every element, and a vector that is not aligned is stored in pieces.
  for (const Stream &stream : demands.streams)
    if (demands.scans[kOuter] && stream.isStore && target.isGpu())
      vector = std::gcd(vector, stream.strides[kOuter]);
  if (!target.isGpu() || !takeRuns())
    inner.split.vector = getVectorAlong(inner);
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
  // Columns get as few threads each as fill the machine, since those must then be combined.
  int64_t steps = getStepsToHideLatency(4);
  int64_t sharing = std::min(ceilPow2(divideCeilSigned(resident / 2, countVectors(inner))),
                             floorPow2(countVectors(outer) / steps));
  int64_t narrowest = std::min(
      {ceilPow2(countVectors(inner)),
       std::max(kLineThreads, kLineThreads * target.vectorBytes / widest / inner.split.vector),
       threads});
  inner.split.threads =
      std::clamp(threads / sharing, narrowest,
                 std::max(narrowest, std::min(threads, ceilPow2(countVectors(inner)))));
  inner.split.blocks = inner.getTiles();
  outer.split.threads = threads / inner.split.threads;
  setSteps(outer, steps);
  splitReduction(kOuter, isLight ? resident / threads : getPersistentBlocks());
}

void Scheduler::run() {
  outer.split = inner.split = {};
  part.exchange = false;
  if (demands.isSerial) {
    outer.split.threads = threads;
    return;
  }
  measureStreams();
  if (part.runsLoop)
    return scheduleLoop();
  for (AxisId id : kAxes)
    if (demands.cooperates[id] && !demands.cooperates[other(id)] &&
        part.axes[id].extent <= kShortAxis)
      return scheduleShortAxis(id, part.axes[id].extent);
  if (target.isGpu() && isPairwise(part, demands.streams) && !demands.isCrossed() &&
      !llvm::is_contained(demands.revisits, true) && !getenv("K_NOPAIRS"))
    return schedulePairs();
  if (demands.cooperates[kInner])
    return scheduleRows();
  if (demands.cooperates[kOuter])
    return scheduleColumns();
  const Stream *transposed = llvm::find_if(demands.streams, std::mem_fn(&Stream::isTransposed));
  if (transposed != demands.streams.end())
    return scheduleTransposition(*transposed);
  scheduleMap();
}

/// A block that finds only padding still costs its launch, so an axis that may end early gets a
/// bounded number of blocks, which loop up to the run-time size.
static void foldIdleBlocks(Part &part, const Demands &demands, const TargetInfo &target) {
  constexpr int64_t kWaves = 8;
  int64_t most = kWaves * target.getResidentThreads() / part.getThreads();
  // A loop over rows would not align their starts.
  const Axis &inner = part.axes[kInner];
  if (!target.isGpu() || part.getBlocks() <= most || part.exchange ||
      llvm::is_contained(demands.scans, true) ||
      (part.axes[kOuter].extent > 1 && inner.extent % inner.split.vector != 0))
    return;
  std::array limits = findLimits(part);
  for (AxisId id : kAxes) {
    Axis &axis = part.axes[id];
    if (limits[id].empty() || demands.cooperates[id] || part.axes[other(id)].getTrips() > 1)
      continue;
    int64_t trips = divideCeilSigned(part.getBlocks(), most);
    axis.split.blocks = divideCeilSigned(axis.split.blocks, trips);
    return;
  }
}

void hlogpu::chooseSchedule(Part &part, const Demands &demands, ArrayRef<Buffer> buffers,
                            const PlanOptions &options, int64_t threads) {
  Scheduler(part, demands, buffers, options, threads).run();
  scheduleOrder(part, demands, options, threads);
  foldIdleBlocks(part, demands, options.target);
  gatherContendedUpdates(part, buffers, options.target);
}
