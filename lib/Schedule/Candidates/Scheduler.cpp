//===- Scheduler.cpp - Chooses how a part's domain is spread over the machine ===//

#include "Scheduler.h"

#include "HloGpu/Analysis/Limits.h"

#include <numeric>

using namespace mlir;
using namespace hlogpu;
using namespace hlogpu::scheduling;
using llvm::divideCeilSigned;

int64_t Scheduler::countDistinctLoads(const Stream &stream) const {
  constexpr int64_t kClose = 4;
  if (stream.strides[kInner] != 1)
    return std::ssize(stream.nodes);
  auto offsets = llvm::map_to_vector(stream.nodes,
                                     [&](NodeId id) { return part.graph[id].index.getConstant(); });
  llvm::sort(offsets);
  return llvm::unique(offsets, [](int64_t x, int64_t y) { return y - x < kClose; }) -
         offsets.begin();
}

void Scheduler::measureStreams() {
  int64_t narrowest = 8;
  for (const Stream &stream : demands.streams) {
    const Buffer &buffer = buffers[stream.buffer];
    // A small array that is broadcast over the domain stays in the cache.
    constexpr int64_t kBroadcast = 16;
    if (!stream.isStore && buffer.size < outer.extent * inner.extent / kBroadcast) {
      // Two steps meet the same elements if they are in one column, or a whole period apart.
      bool repeats = outer.extent > 1 ? inner.extent % buffer.size == 0 && !stream.varies[kOuter]
                                      : threads * target.vectorBytes / 4 % buffer.size == 0;
      if (stream.strides[kInner] && repeats)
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
      bytesRead += buffer.getElementBytes() * countDistinctLoads(stream);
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
  // But a row that one block can reduce in one go should not need several.
  constexpr int64_t kSteps = 8;
  int64_t needed = demands.cooperates[kInner] && !demands.revisits[kInner]
                       ? ceilPow2(divideCeilSigned(inner.extent, threads * kSteps))
                       : 1;
  // And each step of a scan costs its shuffles.
  if (demands.scans[kInner])
    needed = std::min(vector, ceilPow2(divideCeilSigned(inner.extent, threads)));
  if (target.isGpu())
    vector =
        std::min(vector, std::max(needed <= 2 * vector ? needed : 1,
                                  floorPow2(part.countPoints() / (target.sms * kBusyThreads))));
  if (target.isGpu())
    narrowToRuns();
  vector = floorPow2(limit(vector));
}

/// The more a thread reads for each position, the more cache lines each of a warp's loads touches.
void Scheduler::narrowToRuns() {
  constexpr int64_t kLongRun = 64, kManyGathers = 3;
  int64_t gathers = 0;
  for (const Stream &stream : demands.streams) {
    const Buffer &buffer = buffers[stream.buffer];
    int64_t stride = stream.strides[kInner], bytes = stride * buffer.getElementBytes();
    // A vector would often span two gathered rows that are short and odd.
    int64_t row =
        stream.isIndirect && !stream.isStore && widest >= 4 ? getRunLength(part, stream) : 0;
    if (isScattered(part, stream) || (row % 2 && row < kLongRun))
      gathers += int64_t(stream.repeats) * std::ssize(stream.nodes);
    if (stream.nodes.size() > 1 && stride > 1 && buffer.size > inner.extent && !stream.isIndirect &&
        2 * stream.repeats * double(stream.nodes.size()) >= double(stride))
      vector = std::min(vector, getRowsWithin(stream.isStore ? kStoredRun : kLongRun, bytes));
  }
  if (gathers >= kManyGathers)
    vector = 1;
}

/// Elements that fill no vector cost a step of their own, which only a long axis repays.
int64_t Scheduler::getVectorAlong(const Axis &axis) const {
  if (demands.scans[&axis == &outer ? kOuter : kInner])
    return std::gcd(vector, axis.extent);
  return axis.extent >= vector * 32 || (!target.isGpu() && axis.extent >= vector)
             ? vector
             : std::gcd(vector, axis.extent);
}

/// A vector that must be moved in pieces costs a warp more than as many steps of single words. That
/// is so where the inner axis is made of runs of odd length, and for weights beside rows that
/// shift.
int64_t Scheduler::getUnbrokenVector(const Stream &stream) const {
  auto fitTo = [&](int64_t length) {
    return std::min(
        vector, std::max(4 / buffers[stream.buffer].getElementBytes(), std::gcd(vector, length)));
  };
  if (stream.isIndirect || stream.strides[kInner] != 1)
    return vector;
  if (!stream.varies[kOuter] && outer.extent > 1)
    return demands.revisits[kInner]
               ? std::min(vector, std::max({int64_t(2), 4 / widest, fitTo(inner.extent)}))
               : vector;
  return fitTo(getRunLength(part, stream));
}

void Scheduler::setSteps(Axis &axis, int64_t most) const {
  axis.split.steps = getEvenShare(divideCeilSigned(countVectors(axis), axis.getWorkers()), most);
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

void Scheduler::run() {
  outer.split = inner.split = {};
  part.exchange = false;
  if (demands.isSerial) {
    outer.split.threads = threads;
    if (target.isGpu())
      return;
    // A CPU computes a vector of updates at once, or a whole row, and applies a row's together.
    inner.split.vector = std::min({floorPow2(inner.extent), target.vectorBytes / 4,
                                   options.maxUnroll ? floorPow2(options.maxUnroll) : INT64_MAX});
    if (outer.extent > 1)
      inner.split.steps = llvm::divideCeilSigned(inner.extent, inner.split.vector);
    return;
  }
  measureStreams();
  if (part.runsLoop)
    return scheduleLoop();
  if (part.batchReduces)
    return scheduleReducedBatch();
  if (!part.isCooperative() && llvm::any_of(part.outputs, [&](const Output &output) {
        return output.sortedRows == inner.extent;
      }))
    return scheduleSortedRows();
  for (AxisId id : kAxes)
    if (demands.cooperates[id] && !demands.cooperates[other(id)] &&
        part.axes[id].extent <= kShortAxis)
      return scheduleShortAxis(id, part.axes[id].extent);
  for (AxisId id : kAxes)
    if (target.isGpu() && demands.isBordered(part, id) && !part.isCooperative())
      return scheduleShortAxis(id, part.axes[id].extent);
  // Without a loop inside, the steps of a column share their loads anyway.
  bool loops =
      llvm::any_of(demands.streams, [](const Stream &stream) { return stream.repeats > 1; });
  if (target.isGpu() && isPairwise(part, demands.streams) && !demands.isCrossed() &&
      !llvm::is_contained(demands.revisits, true) && (!demands.cooperates[kOuter] || loops))
    return schedulePairs();
  if (demands.cooperates[kInner])
    return scheduleRows();
  if (demands.cooperates[kOuter])
    return scheduleColumns();
  const Stream *transposed = llvm::find_if(demands.streams, std::mem_fn(&Stream::isTransposed));
  if (transposed != demands.streams.end())
    return scheduleTransposition(*transposed);
  const Stream *interleaved = llvm::find_if(demands.streams, [&](const Stream &stream) {
    const Buffer &buffer = buffers[stream.buffer];
    int64_t stride = stream.strides[kOuter];
    return stream.isPlainRead() && stride > 1 && stride * buffer.getElementBytes() < kSectorBytes &&
           inner.extent > kShortAxis && buffer.size >= part.countPoints();
  });
  if (target.isGpu() && interleaved != demands.streams.end())
    return scheduleInterleavedRows(*interleaved);
  if (outer.extent > 1 && inner.extent <= kShortAxis)
    return scheduleShortAxis(kInner, inner.extent);
  scheduleMap();
}

/// A block that finds only padding still costs its launch, so an axis that may end early gets a
/// bounded number of blocks, which loop up to the run-time size.
static void foldIdleBlocks(Part &part, const Demands &demands, const TargetInfo &target) {
  int64_t most = getMostIdleBlocks(target);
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

/// Gives a thread fewer points at once where each takes much code. ptxas would interleave all of
/// it, until the registers spill.
static void limitUnrolling(Part &part, const Demands &demands) {
  constexpr double kMostInstructions = 4096;
  // Points that a thread holds for a second pass would be computed twice.
  if (demands.revisits[kOuter] || demands.revisits[kInner] || part.exchange || part.runsLoop ||
      part.batchReduces)
    return;
  double instructions = 0;
  for (NodeId id : part.graph.collect(part.getRoots())) {
    double copies = 1;
    for (AxisId axis : kAxes)
      if (const Split &split = part.axes[axis].split; part.dependsOn(id, axis))
        copies *= double(split.steps * split.vector);
    instructions += copies * getInstructions(part.graph[id]);
  }
  for (int64_t Split::*figure : {&Split::steps, &Split::vector})
    for (AxisId id : kAxes) {
      Axis &axis = part.axes[id];
      bool takesBlocks = !demands.cooperates[id] && axis.getTrips() == 1;
      // Only one axis can have a loop.
      while (instructions > kMostInstructions && axis.split.*figure % 2 == 0 &&
             (takesBlocks || part.axes[other(id)].getTrips() == 1)) {
        instructions /= 2;
        axis.split.*figure /= 2;
        if (takesBlocks)
          axis.split.blocks = axis.getTiles();
      }
    }
}

void hlogpu::chooseSchedule(Part &part, const Demands &demands, ArrayRef<Buffer> buffers,
                            const PlanOptions &options, int64_t threads) {
  if (options.target.isOneBlock) {
    chooseWarpSchedule(part, demands, buffers, options);
    return;
  }
  Scheduler(part, demands, buffers, options, threads).run();
  if (options.target.isGpu())
    limitUnrolling(part, demands);
  scheduleStencil(part, demands, options);
  scheduleOrder(part, demands, buffers, options, threads);
  foldIdleBlocks(part, demands, options.target);
  narrowToAtomics(part, demands, options.target);
  gatherContendedUpdates(part, buffers, options.target);
}
