//===- Maps.cpp - Schedules in which each thread works alone --------------===//

#include "Scheduler.h"

#include <numeric>

using namespace mlir;
using namespace hlogpu;
using namespace hlogpu::scheduling;

/// Narrows the vector where a wide one would cost more than it saves.
void Scheduler::narrowMapVector() {
  // The values of repeating arrays stay in registers for all steps.
  constexpr int64_t kRepeatedBytes = 64, kNarrowVector = 4;
  if (bytesRepeated * vector > kRepeatedBytes)
    vector = std::min(vector, kNarrowVector);
  int64_t wide = vector, broken = 0;
  for (const Stream &stream : demands.streams) {
    if (!stream.isStore && getUnbrokenVector(stream) < wide)
      broken += countDistinctLoads(stream);
    // A single load in pieces is cheap enough, but not the many of a window.
    if (stream.isStore || (stream.repeats > 1 && buffers[stream.buffer].size >= part.countPoints()))
      vector = getUnbrokenVector(stream);
  }
  if (broken > 1)
    vector = std::min(vector, std::max<int64_t>(2, 4 / widest));
}

void Scheduler::scheduleMap() {
  int64_t wide = vector;
  if (target.isGpu())
    narrowMapVector();
  inner.split.vector = getVectorAlong(inner);
  // Enough bytes in flight to hide the memory's latency, where the code stays small.
  constexpr int64_t kBytesInFlight = 32, kLightWork = 64, kMostSteps = 4;
  bool isLarge = target.isGpu() && fillsMachine();
  int64_t steps = 1, bytes = std::max<int64_t>(bytesRead, 1);
  if (isLarge && demands.work < kLightWork)
    steps = std::clamp<int64_t>(kBytesInFlight / (bytes * vector), 1, kMostSteps);
  if (isLarge && vector < wide)
    steps = std::max(steps, std::clamp<int64_t>(wide / vector / 2, 2, kMostSteps));
  // Steps share what they read from a repeating array, whose loads would else crowd out the rest.
  if (isLarge && demands.work < 2 * kLightWork)
    steps = std::max(steps, std::min(kMostSteps, bytesRepeated / bytes));
  if (outer.extent > 1 && isLarge && bytesRepeated >= 2 * bytes) {
    inner.split.threads = std::clamp(floorPow2(countVectors(inner) / 4), target.warpSize, threads);
    inner.split.blocks = inner.getTiles();
    return spread(kOuter, steps);
  }
  if (outer.extent > 1)
    outer.split.threads = threads / std::min(threads, floorPow2(countVectors(inner) / steps));
  // One more step is better than a block that is mostly idle.
  spread(kInner, steps + (outer.extent > 1 && isLarge));
  outer.split.blocks = outer.getTiles();
}

/// A thread's work is long anyway, so it takes a vector only if threads abound and it is light.
void Scheduler::scheduleLoop() {
  constexpr size_t kLightLoop = 256;
  constexpr int64_t kTasksPerSm = 4;
  if (outer.extent > 1 || part.shuffles()) {
    inner.split.threads = ceilPow2(inner.extent);
    return spread(kOuter);
  }
  bool isWide = inner.extent >= target.getResidentThreads() && part.graph.size() < kLightLoop;
  inner.split.vector = target.isGpu() ? std::gcd(isWide ? vector : 1, inner.extent)
                                      : std::min(vector, floorPow2(inner.extent));
  spread(kInner);
  if (!target.isGpu())
    inner.split.blocks = std::min(inner.getTiles(), kTasksPerSm * target.sms);
}

/// One thread takes `length` positions of an axis, so that nothing crosses between threads.
void Scheduler::scheduleShortAxis(AxisId id, int64_t length) {
  Axis &whole = part.axes[id], &rest = part.axes[other(id)];
  (limit(length) == length ? whole.split.vector : whole.split.steps) = length;
  // Short rows that lie back to back make aligned vectors when several are taken together.
  bool isRows = id == kInner && demands.cooperates[id];
  int64_t lanes = isRows ? vector / std::gcd(vector, length) : getVectorAlong(rest);

  // Each position of a window takes registers for all that it covers.
  bool isBordered = demands.isBordered(part, id);
  lanes =
      std::min({lanes, floorPow2((isBordered && id == kOuter ? kShortAxis : kMaxLanes) / length),
                floorPow2(rest.extent)});
  const Stream *store = llvm::find_if(demands.streams, [&](const Stream &stream) {
    return stream.isStore && stream.varies[kOuter] && stream.varies[kInner];
  });
  if (target.isGpu() && store != demands.streams.end()) {
    int64_t bytes = length * widestStored;
    if (std::abs(store->strides[id]) > 1) {
      // Planes of odd length would have their vectors stored in pieces. Small ones are taken whole.
      int64_t plane = std::gcd(rest.extent, store->strides[id]);
      bool isSmall = plane > 1 && plane * bytes <= kLongestStagedRun && limit(plane) == plane;
      lanes = isSmall && !isBordered ? plane : std::gcd(lanes, plane);
    } else {
      lanes = std::min(lanes, getRowsWithin(kStoredRun, bytes));
      // A row of a few whole vectors is better shared than staged.
      int64_t sharing = std::has_single_bit(uint64_t(bytes)) ? bytes / target.vectorBytes : 1;
      if (id == kInner && sharing > 2 && whole.split.vector == length && !isBordered)
        whole.split = {.threads = sharing, .vector = length / sharing};
    }
  }
  rest.split.vector = lanes;
  // The threads that the other axis has no use for take the next positions of this one.
  if (target.isGpu() && whole.extent > length && !demands.cooperates[id])
    whole.split.threads *=
        std::max<int64_t>(1, threads / whole.split.threads / ceilPow2(countVectors(rest)));
  whole.split.blocks = whole.getTiles();
  constexpr int64_t kBytesInFlight = 16;
  int64_t loaded = std::max<int64_t>(bytesRead, 1) * lanes * whole.split.vector * whole.split.steps;
  // Narrow vectors make many waves of threads out of a domain that wide ones would not.
  bool hasWaves = fillsMachine() || countVectors(rest) >= 4 * target.getResidentThreads();
  spread(other(id), target.isGpu() && hasWaves && !demands.scans[id] ? kBytesInFlight / loaded : 1);
}

/// A thread takes several neighbouring rows of a scatter, and makes one update for each run of
/// them.
void Scheduler::scheduleSortedRows() {
  constexpr int64_t kRows = 4, kLanes = 4;
  inner.split.vector = std::gcd(limit(kLanes), inner.extent);
  inner.split.threads = std::min(threads, ceilPow2(countVectors(inner)));
  inner.split.blocks = inner.getTiles();
  outer.split.vector = floorPow2(std::min(limit(kRows), outer.extent));
  spread(kOuter);
}

/// Where each point combines something of its row with something of its column, a thread takes a
/// small tile, so that each value that it loads serves several points.
void Scheduler::schedulePairs() {
  constexpr int64_t kWidth = 4, kHeight = 8;
  bool isRows = demands.cooperates[kInner];
  // The loads of long columns lie apart from those of the next thread, so each should serve more
  // rows.
  constexpr int64_t kLongColumn = 64;
  auto readsLongColumns = [&](const Stream &stream) {
    return stream.strides[kInner] * buffers[stream.buffer].getElementBytes() >= kLongColumn;
  };
  int64_t stretch =
      demands.cooperates[kOuter] && llvm::any_of(demands.streams, readsLongColumns) ? 2 : 1;
  inner.split.vector = floorPow2(std::min(limit(kWidth / stretch), inner.extent));
  outer.split.vector =
      floorPow2(std::min(limit(isRows ? kWidth : kHeight * stretch), outer.extent));
  // Many short rows for each thread would scatter its stores.
  if (inner.extent <= kShortAxis && storesAll())
    outer.split.vector = std::min<int64_t>(outer.split.vector, 2);
  if (demands.cooperates[kOuter]) {
    spread(kInner);
    return splitReduction(kOuter, target.getResidentThreads() / threads);
  }
  inner.split.threads = std::min(target.warpSize, ceilPow2(countVectors(inner)));
  inner.split.blocks = isRows ? 1 : inner.getTiles();
  spread(kOuter);
  if (isRows)
    splitReduction(kInner, target.getResidentThreads() / threads);
}
