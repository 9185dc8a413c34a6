#include "Steps.h"
#include "MatrixBuilder.h"

#include "HloGpu/Dialect/Kernel/KernelOps.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace hlogpu;

namespace {

/// How the groups of a step lie in a block. A *unit* is the threads of a warp, or of a stride if
/// that is longer, whose groups go on in the same next unit. A *slot* is one lane of one group.
struct Groups {
  template <typename Op>
  Groups(BlockBuilder &b, Op op) : stride(int64_t(op.getStride())) {
    int64_t span = int64_t(op.getThreads()) * stride;
    unit = std::min(span, std::max(stride, b.warpSize));
    units = span / unit;
    count = b.threads / int64_t(op.getThreads());
    auto vector = dyn_cast<VectorType>(op.getOperand(0).getType());
    slots = count * (vector ? vector.getNumElements() : 1);
    llvm::append_range(types, op.getCombiner().front().getTerminator()->getOperandTypes());
    number = b.join(b.div(b.thread, span), stride, b.rem(b.thread, stride));
    unitNumber = b.div(b.rem(b.thread, span), unit);
  }

  Value getSlot(BlockBuilder &b, size_t lane) const { return b.add(number, int64_t(lane) * count); }

  /// Has one thread of each unit and group put its lanes into shared memory, for all to read.
  Scalars publish(BlockBuilder &b, ArrayRef<Scalars> lanes, Value isWriter) const {
    Scalars arrays = b.allocate(types, units * slots);
    b.when(isWriter, [&] {
      for (auto [lane, values] : llvm::enumerate(lanes))
        b.store(values, arrays, b.join(unitNumber, slots, getSlot(b, lane)));
    });
    gpu::BarrierOp::create(b);
    return arrays;
  }

  int64_t stride, unit, units, count, slots;
  SmallVector<Type> types;
  /// The thread's group, and its unit within the group.
  Value number, unitNumber;
};

} // namespace

static void forEachSlot(BlockBuilder &b, int64_t slots, function_ref<void(Value)> body) {
  for (int64_t first = 0; first < slots; first += b.threads) {
    Value slot = b.add(b.thread, first);
    b.when(b.isBelow(slot, slots), [&] { body(slot); });
  }
}

/// `count` is a power of two.
static Scalars combineTree(BlockBuilder &b, Region &combiner, int64_t count,
                           function_ref<Scalars(int64_t)> read) {
  auto values = llvm::map_to_vector(llvm::seq(count), read);
  for (int64_t half = count / 2; half > 0; half /= 2)
    for (int64_t i : llvm::seq(half))
      values[i] = b.combine(combiner, values[i], values[i + half]);
  return values.front();
}

/// Combines the units of each group, and then the blocks of a cluster. Each array is written and
/// read on opposite sides of two barriers, so it can be used again at once.
static void combineUnits(BlockBuilder &b, kernel::ReduceOp op, const Groups &groups,
                         MutableArrayRef<Scalars> lanes) {
  Region &combiner = op.getCombiner();
  auto combineSlots = [&](int64_t count, function_ref<Scalars(Value, int64_t)> read) {
    Scalars arrays = b.allocate(groups.types, groups.slots);
    forEachSlot(b, groups.slots, [&](Value slot) {
      b.store(combineTree(b, combiner, count, [&](int64_t i) { return read(slot, i); }), arrays,
              slot);
    });
    return arrays;
  };
  Scalars partials =
      groups.publish(b, lanes, b.isBelow(b.rem(b.thread, groups.unit), groups.stride));
  Scalars totals = combineSlots(groups.units, [&](Value slot, int64_t i) {
    return b.load(groups.types, partials, b.add(slot, i * groups.slots));
  });
  if (op.getCluster() == 1) {
    gpu::BarrierOp::create(b);
  } else {
    kernel::ClusterBarrierOp::create(b);
    totals = combineSlots(int64_t(op.getCluster()), [&](Value slot, int64_t rank) {
      return b.load(groups.types, totals, slot, b.index(rank));
    });
    kernel::ClusterBarrierOp::create(b);
  }
  for (auto [number, lane] : llvm::enumerate(lanes))
    lane = b.load(groups.types, totals, groups.getSlot(b, number));
}

/// The lane that starts the thread's group, of threads `stride` apart within a `span` of lanes.
static Value getFirstInWarp(BlockBuilder &b, int64_t span, int64_t stride) {
  if (b.rowSize && span == b.warpSize && stride == 1)
    return b.index(0);
  return b.join(b.div(b.rem(b.thread, b.warpSize), span), span, b.rem(b.thread, stride));
}

/// Whether each result is one commutative op on its own two arguments.
static bool isCommutative(Region &combiner) {
  Block &block = combiner.front();
  size_t count = block.back().getNumOperands();
  return llvm::all_of(block.back().getOpOperands(), [&](OpOperand &result) {
    Operation *op = result.get().getDefiningOp();
    size_t number = result.getOperandNumber();
    return op && op->hasTrait<OpTrait::IsCommutative>() &&
           std::ranges::is_permutation(
               Scalars(op->getOperands()),
               Scalars{block.getArgument(number), block.getArgument(count + number)});
  });
}

/// Partners combine the same values in opposite orders. Where that may give other bits, and all
/// threads need the result, they take that of the first.
static void combineButterfly(BlockBuilder &b, Region &combiner, MutableArrayRef<Scalars> lanes,
                             int64_t stride, int64_t threads, bool isForAll) {
  // Beyond the next row, it is cheaper for all lanes to read the same one.
  bool readsRows = b.rowSize && stride == 1 && threads > 2 * b.rowSize;
  for (int64_t distance = stride; distance < (readsRows ? b.rowSize : stride * threads);
       distance *= 2)
    for (Scalars &lane : lanes)
      lane = b.combine(combiner, lane, b.shuffle(lane, gpu::ShuffleMode::XOR, b.index(distance)));
  if (readsRows) {
    for (Scalars &lane : lanes)
      lane = combineTree(b, combiner, threads / b.rowSize, [&](int64_t row) {
        return b.shuffle(lane, gpu::ShuffleMode::IDX, b.index(row * b.rowSize));
      });
    return;
  }
  if (threads == 1 || !isForAll || isCommutative(combiner))
    return;
  Value first = getFirstInWarp(b, stride * threads, stride);
  for (Scalars &lane : lanes)
    lane = b.shuffle(lane, gpu::ShuffleMode::IDX, first);
}

/// Keeps a step's arrays until all have read them. A block must outlive the reads of its cluster,
/// and the next trip of a loop must not overtake this one, which another barrier may see to.
static void protectArrays(BlockBuilder &b, kernel::ReduceOp op) {
  Block *block = op->getBlock();
  OpBuilder::InsertionGuard restore(b);
  b.setInsertionPoint(block->getTerminator());
  if (op.getCluster() > 1) {
    if (!isa<kernel::ClusterBarrierOp>(block->getTerminator()->getPrevNode()))
      kernel::ClusterBarrierOp::create(b);
    return;
  }
  auto isAlike = [&](kernel::ReduceOp other) {
    return other != op && other.getThreads() == op.getThreads() &&
           other.getStride() == op.getStride();
  };
  if (op->getParentOfType<LoopLikeOpInterface>() &&
      llvm::range_size(block->getOps<gpu::BarrierOp>()) == 1 &&
      llvm::none_of(block->getOps<kernel::ReduceOp>(), isAlike))
    gpu::BarrierOp::create(b);
}

/// With few lanes, each warp combines the units for itself, so one barrier is enough. `sharing`
/// threads of a group divide the reading among them.
static void combineInEachWarp(BlockBuilder &b, kernel::ReduceOp op, const Groups &groups,
                              int64_t sharing, MutableArrayRef<Scalars> lanes) {
  Value inUnit = b.rem(b.thread, groups.unit);
  Scalars partials = b.allocate(groups.types, groups.units * groups.slots);
  // The units of a slot lie side by side, where one wide load gets several.
  b.when(b.isBelow(inUnit, groups.stride), [&] {
    for (auto [lane, values] : llvm::enumerate(lanes))
      b.store(values, partials, b.join(groups.getSlot(b, lane), groups.units, groups.unitNumber));
  });
  if (op.getCluster() == 1)
    gpu::BarrierOp::create(b);
  else
    kernel::ClusterBarrierOp::create(b);

  int64_t each = groups.units * int64_t(op.getCluster()) / sharing;
  Value share = b.rem(b.div(inUnit, groups.stride), sharing);
  for (auto [number, lane] : llvm::enumerate(lanes))
    lane = combineTree(b, op.getCombiner(), each, [&](int64_t i) {
      Value unit = b.join(share, each, b.index(i));
      return b.load(groups.types, partials,
                    b.join(groups.getSlot(b, number), groups.units, b.rem(unit, groups.units)),
                    op.getCluster() > 1 ? b.div(unit, groups.units) : Value());
    });
  combineButterfly(b, op.getCombiner(), lanes, groups.stride, sharing, /*isForAll=*/true);
  protectArrays(b, op);
}

/// A butterfly within each warp, then shared memory for as many lanes at a time as fit.
static Scalars expand(BlockBuilder &b, kernel::ReduceOp op) {
  Groups groups(b, op);
  SmallVector<Scalars> lanes = b.getLanes(op.getInputs());
  int64_t inWarp = groups.unit / groups.stride, all = groups.units * int64_t(op.getCluster());
  combineButterfly(b, op.getCombiner(), lanes, groups.stride, inWarp, /*isForAll=*/all == 1);

  // Reading a few values from the block's own memory is quicker than shuffling them, unless the
  // combiner is long.
  constexpr int64_t kFewReads = 8;
  bool isShort = op.getCombiner().front().getOperations().size() <= 2 * op.getNumResults();
  int64_t sharing = op.getCluster() == 1 && all <= kFewReads && isShort ? 1 : std::min(all, inWarp);
  if (all > 1 && std::ssize(lanes) * all <= kFewReads * sharing) {
    combineInEachWarp(b, op, groups, sharing, lanes);
    return b.fromLanes(lanes, op.getResultTypes());
  }
  size_t batch = kernel::kMaxPartials / (groups.units * groups.count);
  for (size_t first = 0; first < lanes.size() && all > 1; first += batch) {
    MutableArrayRef<Scalars> some = MutableArrayRef(lanes).drop_front(first).take_front(batch);
    groups.slots = groups.count * std::ssize(some);
    b.reuseArrays();
    combineUnits(b, op, groups, some);
  }
  return b.fromLanes(lanes, op.getResultTypes());
}

/// The inclusive scan of each `unit` of a warp's lanes. `rank` counts them in its direction.
static Scalars scanInWarp(BlockBuilder &b, kernel::PrefixOp op, Scalars lane, Value rank,
                          int64_t stride, int64_t unit) {
  auto fromEarlier = op.getReverse() ? gpu::ShuffleMode::DOWN : gpu::ShuffleMode::UP;
  auto join = [&](int64_t span, int64_t distance, const Scalars &earlier) {
    Value isFirst = b.isBelow(span == unit ? rank : b.rem(rank, span), distance);
    lane = b.select(isFirst, lane, b.combine(op.getCombiner(), earlier, lane));
  };
  int64_t row = b.rowSize && stride == 1 ? std::min(unit, b.rowSize) : unit;
  for (int64_t distance = stride; distance < row; distance *= 2)
    join(row, distance, b.shuffle(lane, fromEarlier, b.index(distance), row <= b.rowSize));
  // The later half of a span takes the total of the earlier from one fixed lane.
  for (int64_t half = row; half < unit; half *= 2) {
    Scalars total;
    for (int64_t first = 0; first < std::min(b.threads, b.warpSize); first += 2 * half) {
      Scalars own =
          b.shuffle(lane, gpu::ShuffleMode::IDX, b.index(first + half - !op.getReverse()));
      total = first ? b.select(b.isBelow(b.rem(b.thread, b.warpSize), first), total, own) : own;
    }
    join(2 * half, half, total);
  }
  return lane;
}

/// Doubling steps within each warp, then one thread for each slot runs over the warps' totals.
static Scalars expand(BlockBuilder &b, kernel::PrefixOp op) {
  Region &combiner = op.getCombiner();
  Groups groups(b, op);
  auto [stride, unit, units] = std::tuple(groups.stride, groups.unit, groups.units);
  auto getRank = [&](Value number, int64_t count) {
    return op.getReverse() ? b.join(number, -1, b.index(count - 1)) : number;
  };
  Value inUnit = getRank(b.rem(b.thread, unit), unit);
  groups.unitNumber = getRank(groups.unitNumber, units);
  auto fromEarlier = op.getReverse() ? gpu::ShuffleMode::DOWN : gpu::ShuffleMode::UP;
  SmallVector<Scalars> lanes = b.getLanes(op.getInputs()), prefixes = lanes, totals = lanes;
  for (auto [lane, prefix, total] : llvm::zip_equal(lanes, prefixes, totals)) {
    lane = scanInWarp(b, op, lane, inUnit, stride, unit);
    if (unit > stride)
      prefix = b.shuffle(lane, fromEarlier, b.index(stride), unit <= b.rowSize);
    if (unit > stride && units == 1) {
      Value first = getFirstInWarp(b, unit, stride);
      total =
          b.shuffle(lane, gpu::ShuffleMode::IDX, b.add(first, op.getReverse() ? 0 : unit - stride));
    }
  }

  if (units > 1) {
    Scalars partials =
        groups.publish(b, lanes, b.isBelow(b.join(inUnit, -1, b.index(unit - 1)), stride));
    Scalars running = b.allocate(groups.types, units * groups.slots);
    forEachSlot(b, groups.slots, [&](Value slot) {
      Scalars sum;
      for (int64_t i : llvm::seq(units)) {
        Scalars next = b.load(groups.types, partials, b.add(slot, i * groups.slots));
        sum = i ? b.combine(combiner, sum, next) : next;
        b.store(sum, running, b.add(slot, i * groups.slots));
      }
    });
    gpu::BarrierOp::create(b);
    Value previous = b.rem(b.add(groups.unitNumber, units - 1), units);
    for (auto [number, prefix, total] : llvm::enumerate(prefixes, totals)) {
      Value slot = groups.getSlot(b, number);
      Scalars earlier = b.load(groups.types, running, b.join(previous, groups.slots, slot));
      Scalars later =
          b.select(b.isBelow(inUnit, stride), earlier, b.combine(combiner, earlier, prefix));
      prefix = b.select(b.isBelow(groups.unitNumber, 1), prefix, later);
      total = b.load(groups.types, running, b.add(slot, (units - 1) * groups.slots));
    }
  }
  Scalars results = b.fromLanes(prefixes, op.getInputs().getTypes());
  results.append(b.fromLanes(totals, op.getInputs().getTypes()));
  return results;
}

static Scalars expand(BlockBuilder &b, kernel::ExchangeOp op) {
  Type element = op.getType().getElementType();
  Scalars tile = b.allocate(element, int64_t(op.getSize()));
  auto kernel = op->getParentOfType<gpu::GPUFuncOp>();
  kernel.setWorkgroupAttributionAttr(kernel.getNumWorkgroupAttributions() - 1,
                                     LLVM::LLVMDialect::getAlignAttrName(),
                                     b.getI64IntegerAttr(16));
  for (auto [lane, offset] : llvm::zip_equal(b.getLanes(op.getInput()), op.getWriteOffsets()))
    b.store(lane, tile, b.add(op.getWriteBase(), offset));
  gpu::BarrierOp::create(b);
  return b.fromLanes(llvm::map_to_vector(op.getReadOffsets(),
                                         [&](int64_t offset) {
                                           return b.load(element, tile,
                                                         b.add(op.getReadBase(), offset));
                                         }),
                     op->getResultTypes());
}

static Scalars expand(BlockBuilder &b, kernel::NetworkOp op) { return expandNetwork(b, op); }

void hlogpu::expandSteps(gpu::GPUFuncOp kernel, int64_t threads, const TargetInfo &target) {
  SmallVector<std::pair<unsigned, Attribute>> aligned;
  kernel.walk([&](memref::AllocaOp array) {
    if (!gpu::GPUDialect::hasWorkgroupMemoryAddressSpace(array.getType()))
      return;
    if (IntegerAttr alignment = array.getAlignmentAttr())
      aligned.emplace_back(kernel.getNumWorkgroupAttributions(), alignment);
    array.replaceAllUsesWith(
        Value(kernel.addWorkgroupAttribution(array.getType(), array.getLoc())));
    array.erase();
  });
  for (auto [number, alignment] : aligned)
    kernel.setWorkgroupAttributionAttr(number, LLVM::LLVMDialect::getAlignAttrName(), alignment);
  kernel.walk([&](Operation *op) {
    TypeSwitch<Operation *>(op)
        .Case([&](kernel::MmaOp step) {
          if (step.getTiling().getUnit() == kernel::MatrixUnit::Fma)
            expandPortably({step, target.warpSize});
        })
        .Case<kernel::ReduceOp, kernel::PrefixOp, kernel::NetworkOp, kernel::ExchangeOp>(
            [&](auto step) {
              BlockBuilder b(step, threads, target.warpSize);
              b.rowSize = target.rowSize;
              step->replaceAllUsesWith(expand(b, step));
              step->erase();
            });
  });
}
