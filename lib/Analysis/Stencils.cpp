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
  constexpr int64_t kLongRow = 256, kFewRows = 8;
  if (!isLarge(flat, target))
    return std::nullopt;
  SmallVector<Stream> streams = findStreams(flat);
  int64_t length = llvm::product_of(shape);
  for (int64_t size : shape) {
    length /= size;
    if (length >= kLongRow && size >= kFewRows && sharesLoads(flat, streams, 0, length))
      return length;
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
    return stream.strides[kInner] == 1 &&
           getAlignedWidth(part, stream, inner.split.vector) < inner.split.vector;
  });
  int64_t threads = part.getThreads();
  constexpr int64_t kMuchWork = 256, kRows = 4, kMostLanes = 4;
  if (sharesLoads(part, demands.streams, 1, 0) && demands.work < kMuchWork &&
      inner.split.vector <= kMostLanes) {
    inner.split = {.vector = isOdd ? 1 : inner.split.vector};
    outer.split = {.vector = std::min(outer.extent, inner.split.vector == 1 ? 2 * kRows : kRows)};
    // The widest block that wastes no more than a fifth of its threads at the end of a row.
    inner.split.threads = threads;
    while (inner.split.threads > target.warpSize &&
           4 * inner.getTiles() * inner.getTile() > 5 * inner.extent)
      inner.split.threads /= 2;
  } else if (isOdd && sharesLoads(part, demands.streams, 0, target.warpSize)) {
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
