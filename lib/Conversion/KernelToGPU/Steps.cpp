#include "Steps.h"
#include "BlockBuilder.h"

#include "HloGpu/Dialect/Kernel/KernelOps.h"

#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace hlogpu;

/// Gives each of `slots` slots to one thread, which combines the `count` values that `read`
/// finds for it. Returns the arrays with the results.
static Scalars combineSlots(BlockBuilder &b, Region &combiner, TypeRange types, int64_t slots,
                            int64_t count, function_ref<Scalars(Value, int64_t)> read) {
  Scalars totals = b.allocate(types, slots);
  for (int64_t first = 0; first < slots; first += b.threads) {
    Value slot = b.add(b.thread, first);
    b.when(b.isBelow(slot, slots), [&] {
      auto values = llvm::map_to_vector(llvm::seq(count), [&](int64_t i) { return read(slot, i); });
      for (int64_t half = count / 2; half > 0; half /= 2)
        for (int64_t i : llvm::seq(half))
          values[i] = b.combine(combiner, values[i], values[i + half]);
      b.store(values.front(), totals, slot);
    });
  }
  return totals;
}

/// A butterfly within each warp, then shared memory between warps and between blocks. Each array
/// is written and read on opposite sides of two barriers, so the step is safe in a loop.
static Scalars expand(BlockBuilder &b, kernel::ReduceOp op) {
  Region &combiner = op.getCombiner();
  SmallVector<Scalars> lanes = b.getLanes(op.getInputs());
  auto stride = int64_t(op.getStride()), span = int64_t(op.getThreads()) * stride;
  for (int64_t distance = stride; distance < std::min(span, b.warpSize); distance *= 2)
    for (Scalars &lane : lanes)
      lane = b.combine(combiner, lane, b.shuffle(lane, gpu::ShuffleMode::XOR, distance));
  // The threads in a unit now hold one value for each group.
  int64_t unit = std::min(span, std::max(stride, b.warpSize)), units = span / unit;
  if (units == 1 && op.getCluster() == 1)
    return b.fromLanes(lanes, op.getResultTypes());

  SmallVector<Type> types(ValueRange(lanes.front()).getTypes());
  int64_t groups = b.threads / int64_t(op.getThreads()), slots = groups * std::ssize(lanes);
  Value group = b.join(b.div(b.thread, span), stride, b.rem(b.thread, stride));
  Scalars partials = b.allocate(types, units * slots);
  b.when(b.isBelow(b.rem(b.thread, unit), stride), [&] {
    Value first = b.join(b.div(b.rem(b.thread, span), unit), slots, group);
    for (auto [number, lane] : llvm::enumerate(lanes))
      b.store(lane, partials, b.add(first, int64_t(number) * groups));
  });
  gpu::BarrierOp::create(b);
  Scalars totals = combineSlots(b, combiner, types, slots, units, [&](Value slot, int64_t i) {
    return b.load(types, partials, b.add(slot, i * slots));
  });
  if (op.getCluster() == 1) {
    gpu::BarrierOp::create(b);
  } else {
    kernel::ClusterBarrierOp::create(b);
    totals = combineSlots(b, combiner, types, slots, int64_t(op.getCluster()), [&](Value slot, int64_t rank) {
      return b.load(types, totals, slot, b.index(rank));
    });
    kernel::ClusterBarrierOp::create(b);
  }
  for (auto [number, lane] : llvm::enumerate(lanes))
    lane = b.load(types, totals, b.add(group, int64_t(number) * groups));
  return b.fromLanes(lanes, op.getResultTypes());
}

static Scalars expand(BlockBuilder &b, kernel::ExchangeOp op) {
  Type element = op.getType().getElementType();
  Scalars tile = b.allocate(element, int64_t(op.getSize()));
  for (auto [lane, offset] : llvm::zip_equal(b.getLanes(op.getInput()), op.getWriteOffsets()))
    b.store(lane, tile, b.add(op.getWriteBase(), offset));
  gpu::BarrierOp::create(b);
  return b.fromLanes(llvm::map_to_vector(op.getReadOffsets(), [&](int64_t offset) {
                       return b.load(element, tile, b.add(op.getReadBase(), offset));
                     }), op->getResultTypes());
}

void hlogpu::expandSteps(gpu::GPUFuncOp kernel, int64_t threads, const TargetInfo &target) {
  kernel.walk([&](Operation *op) {
    TypeSwitch<Operation *>(op).Case<kernel::ReduceOp, kernel::ExchangeOp>([&](auto step) {
      BlockBuilder b(step, threads, target.warpSize);
      step->replaceAllUsesWith(expand(b, step));
      step->erase();
    });
  });
}
