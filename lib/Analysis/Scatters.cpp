//===- Scatters.cpp - Where the updates of a scatter meet ===//
//
// Atomic updates of one cache line take turns, wherever they come from. So where many updates fall
// on a small target, each block first collects its own in shared memory, in up to one copy for each
// lane of a warp, and only the blocks' totals meet in the target. A large target may still have a
// few popular elements. Those are likely to be the first to claim a slot of a block's small table.
//
//===----------------------------------------------------------------------===//

#include "Planning.h"

#include "mlir/Dialect/Arith/IR/Arith.h"

#include <bit>

using namespace mlir;
using namespace hlogpu;

/// What a block may take, so that several still share a processor.
constexpr int64_t kPrivateBytes = 32 << 10, kBlocksPerProcessor = 4;

static int64_t countUpdates(const Part &part, const Output &output) {
  int64_t updates = 1;
  for (AxisId id : kAxes)
    updates *= output.spans[id] ? part.axes[id].extent : 1;
  return updates;
}

/// The elements that one block updates, if many updates fall on each and a copy of them is small:
/// all of the target, or in a batch of scatters those of the block's row. Else 0.
static int64_t getContendedWindow(const Part &part, const Output &output, ArrayRef<Buffer> buffers,
                                  const TargetInfo &target) {
  constexpr int64_t kFewestUpdates = 2048, kUpdatesPerElement = 16, kInBatch = 4;
  if (output.order != Output::Atomic || !output.neutral || !target.isGpu() || part.isCooperative())
    return 0;
  const Buffer &buffer = buffers[output.buffers.front()];
  int64_t updates = countUpdates(part, output);
  if (buffer.getBytes() <= kPrivateBytes)
    return updates >= std::max(kFewestUpdates, kUpdatesPerElement * buffer.size) ? buffer.size : 0;
  const Axis &rows = part.axes[kOuter];
  int64_t window = buffer.size / rows.extent;
  IndexExpr inRow = part.graph[output.offset].index - rows.getPosition() * window;
  bool isBatch = part.graph.algebra.getRange(inRow).isWithin(0, window - 1);
  return isBatch && window * buffer.getElementBytes() <= kPrivateBytes &&
                 updates / rows.extent >= std::max(kFewestUpdates / 2, kInBatch * window)
             ? window
             : 0;
}

bool hlogpu::hasContendedRows(const Part &part, ArrayRef<Buffer> buffers,
                              const TargetInfo &target) {
  return llvm::any_of(part.outputs, [&](const Output &output) {
    int64_t window = getContendedWindow(part, output, buffers, target);
    return window && window < buffers[output.buffers.front()].size;
  });
}

constexpr int64_t kSlots = 2048;

static bool mayBeSkewed(const Part &part, const Output &output, ArrayRef<Buffer> buffers,
                        const TargetInfo &target) {
  // The tables cost a few microseconds, which evenly spread updates never repay.
  constexpr int64_t kUpdatesPerThread = 15;
  return output.order == Output::Atomic && output.neutral && target.isGpu() &&
         !part.isCooperative() &&
         countUpdates(part, output) >= kUpdatesPerThread * target.getResidentThreads() &&
         llvm::isInt<32>(buffers[output.buffers.front()].size) &&
         getOffsetAt(part, output.offset, 0, 1) == getOffsetAt(part, output.offset, 0, 0) &&
         getOffsetAt(part, output.offset, 1, 0) == getOffsetAt(part, output.offset, 0, 0);
}

void hlogpu::narrowToAtomics(Part &part, const Demands &demands, const TargetInfo &target) {
  constexpr int64_t kMostSteps = 4;
  Axis &inner = part.axes[kInner];
  for (const Output &output : part.outputs) {
    const Stream &stream = *llvm::find_if(
        demands.streams, [&](const Stream &each) { return each.buffer == output.buffers.front(); });
    if (output.order != Output::Atomic || output.combiner.results.empty() || !target.isGpu() ||
        stream.strides[kInner] != 1 || part.isCooperative() || inner.getTrips() > 1)
      continue;
    const Node &combiner = part.graph[output.combiner.results.front()];
    bool isWide =
        target.atomicAddBytes && combiner.applies<arith::AddFOp>() && !combiner.type.isF64();
    int64_t vector = isWide ? getAlignedWidth(part, stream, inner.split.vector) : 1;
    inner.split.steps = std::max(
        inner.split.steps, std::min(kMostSteps, inner.split.steps * inner.split.vector / vector));
    inner.split.vector = vector;
    inner.split.blocks = inner.getTiles();
  }
}

IndexExpr hlogpu::orderInBands(const IndexExpr &position, int64_t updates, int64_t width,
                               const Buffer &buffer, const TargetInfo &target,
                               IndexAlgebra &algebra) {
  // The updates and what they are computed from pass through the cache too.
  constexpr int64_t kLineBytes = 128, kCacheShare = 4;
  int64_t band = width;
  while (band % 2 == 0 && band / 2 * buffer.getElementBytes() % kLineBytes == 0 &&
         buffer.getBytes() / width * band * kCacheShare > target.cacheBytes)
    band /= 2;
  // Only what is updated again gains from staying in the cache.
  if (band == width || updates < 2 * buffer.size || !target.isGpu() ||
      buffer.getBytes() / width * band > target.cacheBytes)
    return position;
  Indices place = algebra.delinearize(position, {width / band, updates / width, band});
  return place[1] * width + place[0] * band + place[2];
}

void hlogpu::gatherContendedUpdates(Part &part, ArrayRef<Buffer> buffers,
                                    const TargetInfo &target) {
  bool isBatch = hasContendedRows(part, buffers, target);
  if (auto &[outer, inner] = part.axes; isBatch) {
    inner.split.threads = part.getThreads();
    inner.split.blocks = inner.getTiles();
    outer.split = {.blocks = outer.extent};
  }
  for (const Output &output : part.outputs) {
    int64_t window = getContendedWindow(part, output, buffers, target);
    if (!window && !mayBeSkewed(part, output, buffers, target))
      continue;
    // Clearing a copy and handing it on should not cost more than filling it.
    int64_t blocks = std::min(2 * countUpdates(part, output) / (window ? window : kSlots),
                              kBlocksPerProcessor * target.processors);
    AxisId id = part.axes[kOuter].extent > 1 && !isBatch ? kOuter : kInner;
    Axis &axis = part.axes[id];
    blocks = std::max<int64_t>(1, blocks / part.axes[other(id)].split.blocks);
    constexpr int64_t kStepsInFlight = 4;
    if (axis.getTiles() >= kStepsInFlight * blocks && axis.split.steps * axis.split.vector <= 8)
      axis.split.steps = std::max(axis.split.steps, kStepsInFlight);
    axis.split.blocks =
        llvm::divideCeilSigned(axis.getTiles(), llvm::divideCeilSigned(axis.getTiles(), blocks));
  }
}

llvm::Error hlogpu::assignPrivateCopies(KernelPlan &plan, int64_t freeBytes,
                                        const TargetInfo &target) {
  SmallVector<std::pair<const Part *, Output *>> contended;
  int64_t bytes = 0;
  for (Part &part : plan.parts)
    for (Output &output : part.outputs) {
      const Buffer &buffer = plan.buffers[output.buffers.front()];
      const Axis &rows = part.axes[kOuter];
      if (int64_t window = getContendedWindow(part, output, plan.buffers, target);
          window == buffer.size || (window && rows.split.blocks == rows.extent)) {
        output.window = window;
        contended.emplace_back(&part, &output);
        bytes += window * buffer.getElementBytes();
      }
    }
  if (bytes > freeBytes)
    return llvm::createStringError("the targets of its scatters do not fit in shared memory");
  for (auto [part, output] : contended) {
    int64_t perElement = countUpdates(*part, *output) / part->getBlocks() / output->window;
    int64_t most =
        std::min({target.warpSize, std::min(freeBytes, kPrivateBytes) / bytes, perElement / 2});
    output->copies = int64_t(std::bit_floor<uint64_t>(std::max<int64_t>(most, 1)));
  }
  for (Part &part : plan.parts)
    for (Output &output : part.outputs) {
      int64_t table = kSlots * (plan.buffers[output.buffers.front()].getElementBytes() + 4);
      if (contended.empty() && table <= freeBytes &&
          mayBeSkewed(part, output, plan.buffers, target)) {
        output.slots = kSlots;
        freeBytes -= table;
      }
    }
  return llvm::Error::success();
}
