//===- Stencils.cpp - Schedules in which neighbours share their loads -----===//
//
// The emitter loads each element once for all that a thread holds. So a thread that takes a few
// neighbouring rows of a stencil loads the rows between them once, where blocks that each take one
// row would all fetch them from the shared cache, which is little faster than memory.
//
//===----------------------------------------------------------------------===//

#include "Planning.h"

#include <numeric>

using namespace mlir;
using namespace hlogpu;

constexpr int64_t kSomeTrips = 3;
/// The overlap that repays narrower vectors, or many more registers.
constexpr double kLargeOverlap = 0.5;

/// The share of their loads that two points which lie so far apart have in common as neighbours,
/// like overlapping windows, rather than by a broadcast. It looks at so many `trips` of a loop.
static double getOverlap(const Part &part, ArrayRef<Stream> streams, int64_t outer, int64_t inner,
                         int64_t trips = kSomeTrips) {
  DenseSet<std::pair<unsigned, int64_t>> here, there;
  for (const Stream &stream : streams) {
    if (stream.isStore || stream.isIndirect || std::abs(stream.strides[kInner]) != 1)
      continue;
    for (int64_t trip : llvm::seq<int64_t>(stream.repeats > 1 ? trips : 1))
      for (NodeId access : stream.nodes) {
        int64_t first = getOffsetAt(part, access, 0, 0, trip);
        int64_t second = getOffsetAt(part, access, outer, inner, trip);
        if (first == second)
          continue;
        here.insert({stream.buffer, first});
        there.insert({stream.buffer, second});
      }
  }
  auto common = llvm::count_if(here, [&](auto element) { return there.contains(element); });
  return here.empty() ? 0 : double(common) / double(here.size());
}

/// About `usual` rows, if possible a number that never straddles the edge of an image. The rows
/// then share their tests for padding, and under a stride only then their loads.
static int64_t chooseRows(const Part &part, int64_t usual) {
  int64_t side = part.axes[kOuter].extent;
  for (NodeId node : part.graph.collect(part.getRoots()))
    for (AtomId id : llvm::make_first_range(part.graph[node].index.getTerms()))
      if (const IndexAlgebra::Atom &atom = part.graph.algebra.getAtom(id);
          atom.dividend == part.axes[kOuter].getPosition())
        side = std::gcd(side, atom.divisor);
  for (int64_t rows : {usual, usual - 1, usual + 1, usual - 2, usual - 3, usual / 2, usual / 2 - 1})
    if (rows > 2 && side % rows == 0)
      return rows;
  return std::min(usual, part.axes[kOuter].extent);
}

int64_t hlogpu::getAlignedWidth(const Part &part, const Stream &stream, int64_t vector) {
  for (auto [atom, coefficient] : part.graph[stream.nodes.front()].index.getTerms())
    if (atom != part.axes[kInner].variable)
      vector = std::gcd(vector, coefficient);
  return vector;
}

/// A smaller part is over soonest when it has many threads with little to do.
static bool isLarge(const Part &part, const TargetInfo &target) {
  return target.isGpu() &&
         part.axes[kOuter].extent * part.axes[kInner].extent >= 4 * target.getResidentThreads();
}

bool hlogpu::prefersSmallBlocks(const Part &part, const Demands &demands,
                                const TargetInfo &target) {
  constexpr double kManyReads = 6;
  double reads = 0;
  for (const Stream &stream : demands.streams) {
    if (stream.isStore || stream.isIndirect || !stream.varies[kInner] || !stream.varies[kOuter])
      continue;
    reads += stream.repeats * double(stream.nodes.size());
    if (stream.nodes.size() == 1 || stream.repeats > 1 || demands.isBordered(part, kOuter))
      continue;
    // With many channels, the next pixel is another warp's.
    int64_t apart = std::abs(getOffsetAt(part, stream.nodes[1], 0, 0) -
                             getOffsetAt(part, stream.nodes[0], 0, 0));
    if (apart >= target.warpSize && apart < part.axes[kInner].extent)
      return false;
  }
  return isLarge(part, target) && (reads >= kManyReads || demands.isBordered(part, kInner)) &&
         !part.isCooperative() && !part.runsLoop &&
         llvm::none_of(demands.streams, std::mem_fn(&Stream::isTransposed));
}

std::optional<int64_t> hlogpu::findStencilRows(const Part &flat, ArrayRef<int64_t> shape,
                                               const TargetInfo &target) {
  constexpr int64_t kLongRow = 256, kFewChannels = 20, kFewRows = 7;
  if (!isLarge(flat, target))
    return std::nullopt;
  SmallVector<Stream> streams = findStreams(flat);
  // A window too large to unroll shares loads only within a trip of its loop, so across its width.
  bool loops = llvm::any_of(streams, [](const Stream &stream) { return stream.repeats > 1; });
  for (int64_t trips : {int64_t(1), kSomeTrips}) {
    int64_t length = llvm::product_of(shape);
    for (int64_t size : shape) {
      length /= size;
      bool isAcross = loops && trips == 1;
      if (length >= (isAcross ? kFewChannels : kLongRow) && size >= kFewRows &&
          getOverlap(flat, streams, 0, length, trips) > (isAcross ? kLargeOverlap : 0))
        return length;
    }
    if (!loops)
      break;
  }
  return std::nullopt;
}

constexpr int64_t kRows = 4;

/// The widest block, from `most` threads down, that wastes no more than a fifth of them at the end
/// of a row.
static void fitThreads(Axis &row, int64_t most, int64_t fewest) {
  row.split.threads = std::max(most, fewest);
  while (row.split.threads > fewest && 4 * row.getTiles() * row.getTile() > 5 * row.extent)
    row.split.threads /= 2;
}

/// Gives a thread several rows, if they share enough loads. `isOdd` rows differ in their alignment,
/// so neighbouring threads take single elements.
static bool shareRows(Part &part, const Demands &demands, bool isOdd, int64_t warpSize) {
  constexpr int64_t kMuchWork = 256, kMostLanes = 4;
  auto &[outer, inner] = part.axes;
  int64_t threads = part.getThreads(), vector = inner.split.vector;
  bool isAcross = llvm::any_of(demands.streams, [&](const Stream &stream) {
    return stream.repeats > 1 && getOverlap(part, stream, 1, 0, /*trips=*/1) > kLargeOverlap;
  });
  if (isAcross && !demands.isBordered(part, kInner)) {
    inner.split = {.vector = isOdd ? 1 : std::min(vector, kMostLanes)};
    outer.split = {.vector = chooseRows(part, 2 * kRows)};
    fitThreads(inner, std::max(warpSize, threads / 4),
               inner.split.vector > 1 ? kLineThreads : warpSize);
    return true;
  }
  bool isWide = vector > kMostLanes;
  if (getOverlap(part, demands.streams, 1, 0) <= (isWide ? kLargeOverlap : 0) ||
      demands.work >= kMuchWork)
    return false;
  if (demands.isBordered(part, kInner)) {
    outer.split.vector = std::min(kRows, floorPow2(kMaxLanes / inner.extent));
    outer.split.steps = 1;
    return true;
  }
  inner.split = {.vector = isOdd ? 1 : vector};
  outer.split = {.vector = chooseRows(part, inner.split.vector == 1 ? 2 * kRows : kRows)};
  fitThreads(inner, threads, warpSize);
  return true;
}

void hlogpu::scheduleStencil(Part &part, const Demands &demands, const PlanOptions &options) {
  const TargetInfo &target = options.target;
  auto &[outer, inner] = part.axes;
  if (!isLarge(part, target) || outer.extent == 1 || options.maxUnroll || part.isCooperative() ||
      part.runsLoop || !part.members.empty() || demands.isBordered(part, kOuter) ||
      llvm::any_of(demands.streams, std::mem_fn(&Stream::isTransposed)) || part.countGuarded() > 0)
    return;
  bool isOdd = llvm::any_of(demands.streams, [&](const Stream &stream) {
    return stream.strides[kInner] == 1 && getAlignedWidth(part, stream, inner.split.vector) <
                                              std::min<int64_t>(inner.split.vector, 2);
  });
  int64_t threads = part.getThreads();
  if (!shareRows(part, demands, isOdd, target.warpSize)) {
    if (!isOdd || inner.extent <= target.warpSize ||
        getOverlap(part, demands.streams, 0, target.warpSize) == 0)
      return;
    // A dilated window finds its elements in the thread's other steps.
    inner.split = {.steps = 2 * kRows, .threads = target.warpSize};
    outer.split = {};
  }
  outer.split.threads = threads / inner.split.threads;
  for (Axis &axis : part.axes)
    axis.split.blocks = axis.getTiles();
}
