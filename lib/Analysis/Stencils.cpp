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
         part.axes[kOuter].extent * part.axes[kInner].extent >= 8 * target.getResidentThreads();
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

void hlogpu::scheduleStencil(Part &part, const Demands &demands, const PlanOptions &options) {
  const TargetInfo &target = options.target;
  auto &[outer, inner] = part.axes;
  if (!isLarge(part, target) || outer.extent == 1 || options.maxUnroll || part.isCooperative() ||
      part.runsLoop || !part.twins.empty() ||
      llvm::any_of(demands.streams, std::mem_fn(&Stream::isTransposed)) ||
      llvm::any_of(part.outputs, [](const Output &output) { return output.guard.has_value(); }))
    return;
  // Rows of odd length differ in their alignment, so neighbouring threads take single elements.
  bool isOdd = llvm::any_of(demands.streams, [&](const Stream &stream) {
    return stream.strides[kInner] == 1 && getAlignedWidth(part, stream, inner.split.vector) <
                                              std::min<int64_t>(inner.split.vector, 2);
  });
  int64_t threads = part.getThreads();
  constexpr int64_t kMuchWork = 256, kRows = 4, kMostLanes = 4;
  bool isAcross = llvm::any_of(demands.streams, [&](const Stream &stream) {
    return stream.repeats > 1 && getOverlap(part, stream, 1, 0, /*trips=*/1) > kLargeOverlap;
  });
  bool isWide = inner.split.vector > kMostLanes && !isAcross;
  if (isAcross || (getOverlap(part, demands.streams, 1, 0) > (isWide ? kLargeOverlap : 0) &&
                   demands.work < kMuchWork)) {
    inner.split = {.vector = isOdd    ? 1
                             : isWide ? inner.split.vector
                                      : std::min(inner.split.vector, kMostLanes)};
    outer.split = {.vector =
                       chooseRows(part, inner.split.vector == 1 || isAcross ? 2 * kRows : kRows)};
    // The widest block that wastes no more than a fifth of its threads at the end of a row.
    inner.split.threads = std::max(target.warpSize, threads / (isAcross ? 4 : isWide ? 2 : 1));
    while (inner.split.threads >
               (isAcross && inner.split.vector > 1 ? kLineThreads : target.warpSize) &&
           4 * inner.getTiles() * inner.getTile() > 5 * inner.extent)
      inner.split.threads /= 2;
  } else if (isOdd && getOverlap(part, demands.streams, 0, target.warpSize) > 0) {
    // A dilated window finds its elements in the thread's other steps.
    inner.split = {.steps = 2 * kRows, .threads = target.warpSize};
    outer.split = {};
  } else {
    return;
  }
  outer.split.threads = threads / inner.split.threads;
  for (Axis &axis : part.axes)
    axis.split.blocks = axis.getTiles();
}
