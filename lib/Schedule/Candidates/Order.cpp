//===- Order.cpp - The schedules of sorts and of long scans ---------------===//

#include "Planning.h"

#include "HloGpu/Schedule/SortLimits.h"

#include <bit>
#include <numeric>

using namespace mlir;
using namespace hlogpu;
using llvm::divideCeilSigned;

/// The registers that a thread fills with the values that it sorts or scans.
constexpr int64_t kHeldWords = 32;
constexpr int64_t kSortThreads = 256;

/// How many sets of `elements` a thread holds.
static int64_t countHeld(TypeRange elements) {
  int64_t words = 0;
  for (Type element : elements)
    words += divideCeilSigned(element.getIntOrFloatBitWidth(), 32);
  return std::max<int64_t>(2, floorPow2(kHeldWords / words));
}

static SmallVector<Type> getOperandTypes(const Part &part, ArrayRef<NodeId> owners) {
  SmallVector<Type> types;
  for (NodeId owner : owners)
    for (NodeId operand : part.graph[owner].operands)
      types.push_back(part.graph[operand].type);
  return types;
}

static Nodes findScans(const Part &part, AxisId axis) {
  return llvm::filter_to_vector<4>(part.graph.collect(part.getRoots()), [&](NodeId id) {
    return part.graph[id].kind == Node::Scan && part.getAxisOf(id) == axis;
  });
}

int64_t hlogpu::getLongestShortSort(TypeRange elements, const TargetInfo &target) {
  return target.isGpu() ? countHeld(elements) * kSortThreads
                        : std::max<int64_t>(4, countHeld(elements) / 2);
}

static void scheduleSort(Part &part, const Demands &demands, const PlanOptions &options,
                         int64_t threads) {
  const TargetInfo &target = options.target;
  AxisId id = part.getAxisOf(demands.sorts.front());
  Axis &axis = part.axes[id], &rows = part.axes[other(id)];
  auto length = int64_t(std::bit_ceil(uint64_t(axis.extent)));
  int64_t held = length;
  if (target.isGpu()) {
    // Few rows are over soonest when many threads share each.
    constexpr int64_t kBusyThreads = 256, kFewest = 4;
    int64_t share = floorPow2(rows.extent * length / (target.sms * kBusyThreads));
    held = std::min({length, countHeld(getOperandTypes(part, demands.sorts)),
                     std::max({share, kFewest, length / target.maxThreads})});
  }
  // A merge reads from places that only the run knows, so its accesses cannot be wide.
  bool merges = target.isGpu() && part.graph[demands.sorts.front()].attribute;
  int64_t vector = merges ? 1 : id == kInner ? target.vectorBytes / 4 : held;
  vector = std::gcd(std::min(vector, options.maxUnroll ? floorPow2(options.maxUnroll) : held),
                    std::gcd(held, axis.extent));
  axis.split = {.steps = held / vector, .threads = length / held, .vector = vector};
  rows.split = {.threads = std::max<int64_t>(1, threads / axis.split.threads)};
  // A CPU's blocks are tasks, which should be few and long.
  constexpr int64_t kTaskRows = 128;
  rows.split.blocks = divideCeilSigned(rows.getTiles(), target.isGpu() ? 1 : kTaskRows);
}

/// The largest radix at which each entry that a block combines has a thread of its own.
static std::optional<LookBack> findLookBack(const Axis &axis, const Axis &across) {
  bool hasEdge = across.extent % across.split.vector != 0;
  for (int64_t radix = axis.split.threads; radix > 1; radix /= 2) {
    LookBack plan{0, radix, {0}, (across.split.steps + hasEdge) * across.split.vector};
    for (int64_t entries = axis.split.blocks; entries > 1;
         entries = divideCeilSigned(entries, radix))
      plan.starts.push_back(plan.starts.back() + entries);
    if (plan.getLevels() * radix <= axis.split.threads)
      return plan;
  }
  return std::nullopt;
}

static int64_t getBytes(Type element) { return Buffer{{}, element, 1}.getBytes(); }

/// Each level has a `kernel.prefix`, with two arrays of flagged values for each warp and slot.
static int64_t boundLookBackBytes(const LookBack &plan, const Axis &axis, const Axis &across,
                                  TypeRange elements) {
  constexpr int64_t kSmallestWarp = 32;
  int64_t warps =
      std::min(axis.split.threads, axis.split.threads * across.split.threads / kSmallestWarp);
  int64_t bytes = 0;
  for (Type element : elements)
    bytes += getBytes(element) + 1;
  return plan.getLevels() * 2 * warps * across.split.threads * plan.lanes * bytes;
}

/// Gives each tile of a scanned axis a block of its own.
static void spreadScan(Part &part, AxisId id, const Demands &demands, const TargetInfo &target,
                       int64_t threads) {
  constexpr int64_t kFewestThreads = 32, kFewest = 4, kMostSteps = 16, kLightWork = 48;
  Axis axis = part.axes[id], across = part.axes[other(id)];
  SmallVector<Type> elements = getOperandTypes(part, findScans(part, id));
  // Columns take their share of the threads, and the rows should not be left with fewer.
  if (id == kOuter)
    threads = std::max(threads, target.maxThreads / 2);
  // Blocks spend most of their time waiting, so they should be few and hold many bytes.
  int64_t share = ceilPow2(divideCeilSigned(axis.extent * across.extent, target.sms * threads));
  int64_t held =
      std::min((demands.work > kLightWork ? 1 : 2) * countHeld(elements), std::max(share, kFewest));
  int64_t along = floorPow2(held / (across.split.steps * across.split.vector));
  axis.split.vector = std::gcd(axis.split.vector, along);
  // Each step also takes registers for its prefix and its total.
  axis.split.steps = std::min(along / axis.split.vector, kMostSteps);

  // A narrower tile needs fewer levels and less shared memory.
  int64_t widest = id == kInner ? 1 : std::min(threads / kFewestThreads, across.split.threads);
  for (across.split.threads = widest; across.split.threads > 0; across.split.threads /= 2) {
    axis.split.threads = threads / across.split.threads;
    axis.split.blocks = axis.getTiles();
    across.split.blocks = across.getTiles();
    std::optional<LookBack> plan = findLookBack(axis, across);
    if (plan && boundLookBackBytes(*plan, axis, across, elements) <= target.maxSharedBytes / 3) {
      part.axes[id] = axis;
      part.axes[other(id)] = across;
      return;
    }
  }
}

/// Whether a thread's share of an axis takes more instructions than fit in the waits for other
/// blocks.
static bool isLongerThanLookBack(const Part &part, AxisId id, const Demands &demands) {
  constexpr double kWait = 1200, kShuffles = 12, kUpdate = 32;
  const Axis &axis = part.axes[id];
  auto scans = double(findScans(part, id).size());
  auto scatters = double(part.countGuarded());
  double step = double(axis.split.vector) * (demands.work + scatters * kUpdate) + scans * kShuffles;
  return double(axis.getTrips() * axis.split.steps) * step > scans * kWait;
}

/// Gives a scan of many or wide values a smaller tile, until its threads can exchange their sums.
static void fitScan(Part &part, AxisId id, const Demands &demands, const TargetInfo &target) {
  Axis &axis = part.axes[id], &across = part.axes[other(id)];
  while (boundSharedBytes(part, demands, {}, target) > target.maxSharedBytes * 2 / 3) {
    if (axis.split.steps > 1) {
      axis.split.steps /= 2;
    } else if (across.split.vector > 1) {
      across.split.vector /= 2;
    } else if (across.split.threads > 1) {
      across.split.threads /= 2;
      axis.split.threads *= 2;
    } else {
      return;
    }
    axis.split.blocks = axis.split.blocks > 1 ? axis.getTiles() : 1;
    across.split.blocks = across.getTiles();
  }
}

bool hlogpu::mayBeRagged(const Part &part, const Demands &demands, AxisId id) {
  return demands.scans[id] && llvm::all_of(part.graph.collect(part.getRoots()), [&](NodeId node) {
           return !part.graph[node].isCooperative() ||
                  (part.graph[node].kind != Node::Sort && part.getAxisOf(node) == id);
         });
}

/// Gives a long scan whose length is odd the vectors that a round one would have.
static void widenScan(Part &part, AxisId id, const Demands &demands, ArrayRef<Buffer> buffers,
                      const PlanOptions &options) {
  constexpr int64_t kLongAxis = 1024;
  Axis &axis = part.axes[id], &across = part.axes[other(id)];
  int64_t vector = kHeldWords / across.split.vector;
  if (id == kInner)
    for (const Stream &stream : demands.streams)
      if (stream.varies[kInner] && !stream.isIndirect)
        vector = std::min(vector, across.extent == 1 && stream.strides[kInner] == 1
                                      ? options.target.vectorBytes /
                                            buffers[stream.buffer].getElementBytes()
                                      : 1);
  vector = floorPow2(vector);
  if (!axis.isRagged || axis.extent < kLongAxis || axis.extent % vector == 0 || options.maxUnroll)
    return;
  axis.split.steps = std::max<int64_t>(1, axis.split.steps * axis.split.vector / vector);
  axis.split.vector = vector;
}

void hlogpu::scheduleOrder(Part &part, const Demands &demands, ArrayRef<Buffer> buffers,
                           const PlanOptions &options, int64_t threads) {
  if (!demands.sorts.empty())
    return scheduleSort(part, demands, options, threads);
  const TargetInfo &target = options.target;
  for (AxisId id : kAxes) {
    if (!demands.scans[id] || demands.cooperates[other(id)] || demands.isSerial || !target.isGpu())
      continue;
    widenScan(part, id, demands, buffers, options);
    // A block for each row is faster where those keep half of the SMs busy, or where it has
    // so little to do that a wait for other blocks would take longer.
    constexpr int64_t kFewTrips = 3;
    if (demands.onlyCarries[id] && 2 * part.getBlocks() < target.sms &&
        (part.axes[id].getTrips() > kFewTrips || isLongerThanLookBack(part, id, demands)))
      spreadScan(part, id, demands, target, threads);
    fitScan(part, id, demands, target);
  }
}

llvm::Expected<int64_t> hlogpu::planOrder(Part &part, const Demands &demands, KernelPlan &plan) {
  int64_t sharedBytes = 0;
  for (NodeId sort : demands.sorts) {
    AxisId id = part.getAxisOf(sort);
    const Axis &axis = part.axes[id], &rows = part.axes[other(id)];
    int64_t held = axis.split.steps * axis.split.vector;
    if (held < 2 || axis.getTile() != int64_t(std::bit_ceil(uint64_t(axis.extent))) ||
        rows.split.steps * rows.split.vector > 1 || demands.cooperates[other(id)])
      return llvm::createStringError(
          "a sorted row must just fit a tile of a power of two, in which each thread holds two or "
          "more of its elements and none of another row");
    if (axis.split.threads > 1)
      for (Type type : DenseSet<Type>(llvm::from_range, getOperandTypes(part, sort)))
        sharedBytes += part.getThreads() * (held + 1) * getBytes(type);
  }

  for (AxisId id : kAxes) {
    const Axis &axis = part.axes[id], &across = part.axes[other(id)];
    if (!demands.scans[id] || axis.split.blocks == 1)
      continue;
    std::optional<LookBack> lookBack = findLookBack(axis, across);
    if (!lookBack || axis.getTrips() * across.getTrips() > 1 || demands.cooperates[other(id)])
      return llvm::createStringError("a scan that is spread over blocks needs two threads for each "
                                     "doubling of the blocks, and a part without loops");
    // While one block waits for its neighbours, another must be there to load.
    plan.residentBlocks = std::max<int64_t>(1, 2 * kSortThreads / part.getThreads());
    int64_t entries = lookBack->starts.back(), slots = across.split.threads * lookBack->lanes;
    for (NodeId scan : findScans(part, id)) {
      LookBack &own = part.lookBacks.emplace_back(*lookBack);
      own.scan = scan;
      own.firstCounter = plan.counters;
      plan.counters += across.split.blocks * (entries + 1);
      SmallVector<Type> elements = getOperandTypes(part, scan);
      for (Type type : elements) {
        own.buffers.push_back(plan.buffers.size());
        plan.buffers.push_back({Buffer::Scratch, type, across.split.blocks * entries * slots});
      }
      sharedBytes += boundLookBackBytes(own, axis, across, elements);
    }
  }
  return sharedBytes;
}
