//===- RadixSort.cpp - Long rows, one byte of the key at a time -----------===//
//
// Each round is a stable sort by one digit. A tile's elements with some digit go after those of the
// row that have lower digits, and those of earlier tiles with the same one. A block first sorts its
// tile in shared memory, which makes those elements neighbours for the stores too.
//
// Counting reads the keys once more, but no block has to wait for another.
//
//===----------------------------------------------------------------------===//

#include "RadixLayout.h"
#include "SortKey.h"

#include "HloGpu/Dialect/Kernel/Hints.h"
#include "HloGpu/Target/TargetPass.h"
#include "HloGpu/Transforms/Passes.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

namespace hlogpu {
#define GEN_PASS_DEF_HLOGPUTILERADIXSORTS
#include "HloGpu/Transforms/Passes.h.inc"
} // namespace hlogpu

using namespace mlir;
using namespace hlogpu;

constexpr int64_t kThreads = kDigits;

namespace {

/// Builds the kernels of one round. Each warp takes a stretch of the tile, and reads it a lane
/// apart. Positions and counts are `i32`.
class Round {
public:
  Round(kernel::SortOp op, const RadixLayout &layout, const TargetInfo &target, int64_t shift)
      : b(op.getLoc(), op), op(op), key(*SortKey::find(op.getComparator().front())), layout(layout),
        warpSize(target.warpSize), warps(kThreads / warpSize), shift(shift) {}

  /// Takes the tensors that are moved, and returns those at the places `wanted` among them.
  Values run(ValueRange tensors, ArrayRef<unsigned> wanted);

private:
  Value word(int64_t value) { return b.number(b.getI32Type(), value); }
  Value join(Value major, int64_t factor, Value minor) {
    return b.add(b.multiply(major, word(factor)), minor);
  }
  Value toIndex(Value x) { return b.make<arith::IndexCastOp>(b.getIndexType(), x); }
  Value load(Value buffer, Value slot) { return b.make<memref::LoadOp>(buffer, toIndex(slot)); }
  void store(Value x, Value buffer, Value slot) {
    memref::StoreOp::create(b, x, buffer, toIndex(slot));
  }
  Value fetchAndAdd(Value x, Value buffer, Value slot) {
    return b.make<memref::AtomicRMWOp>(arith::AtomicRMWKind::addi, x, buffer, toIndex(slot));
  }
  Value share(int64_t size, Type element) {
    auto space = b.getAttr<gpu::AddressSpaceAttr>(gpu::AddressSpace::Workgroup);
    return b.make<memref::AllocaOp>(MemRefType::get(size, element, AffineMap(), space));
  }
  void when(Value condition, function_ref<void()> body);

  /// Builds a dispatch with a block for each tile. `body` takes the buffers.
  kernel::DispatchOp dispatch(StringRef name, ValueRange inputs, TypeRange results,
                              bool isBackwards, function_ref<void(ValueRange)> body);
  /// Builds `body` for the full tiles, and again for the last of a row if that is not.
  void forEachFill(function_ref<void()> body);
  /// Whether a position of the tile lies in the row; null if all do.
  Value exists(Value position) {
    return filled == layout.getTile() ? Value() : b.less(position, word(filled));
  }
  Value getPosition(int64_t step) {
    return b.plus(join(warp, layout.held * warpSize, lane), step * warpSize);
  }
  /// Where the count of the thread's digit lies, for a tile.
  Value getCountSlot(Value number) {
    return join(join(row, kDigits, thread), layout.tiles, number);
  }
  /// The digit that starts at bit `first` of the key.
  Value getDigit(ValueRange stored, Value first);
  /// What lies past the row's end gets the last digit, and so stays last.
  Values getDigits(ArrayRef<Values> items, Value first);
  SmallVector<Values> loadTile(ValueRange buffers);
  /// Counts the digits of each warp. Returns for each warp the count of the thread's digit.
  Values countDigits(ValueRange digits, Value counts, bool withPadding);
  /// For two counts of the thread's digit, their sums over the lower digits.
  Values sumLowerDigits(ValueRange counts);
  void takeSlots(ValueRange digits, Value counts, function_ref<void(size_t, Value)> use);

  Value count(ValueRange keys);
  Value sum(Value counts);
  void moveTile(ValueRange inputs, Value sums, ValueRange outputs, ArrayRef<unsigned> wanted);

  SortBuilder b;
  kernel::SortOp op;
  const SortKey key;
  const RadixLayout &layout;
  const int64_t warpSize, warps, shift;
  /// Where the thread stands, and how many positions its tile has.
  Value row, tile, thread, warp, lane;
  int64_t filled = 0;
};

} // namespace

void Round::when(Value condition, function_ref<void()> body) {
  OpBuilder::InsertionGuard restore(b);
  if (condition)
    b.setInsertionPointToStart(scf::IfOp::create(b, condition).thenBlock());
  body();
}

kernel::DispatchOp Round::dispatch(StringRef name, ValueRange inputs, TypeRange results,
                                   bool isBackwards, function_ref<void(ValueRange)> body) {
  auto dispatch = kernel::DispatchOp::create(b, results, name, inputs, ValueRange());
  dispatch.setIndexBits(32);
  OpBuilder::InsertionGuard restore(b);
  Block *block = b.createBlock(&dispatch.getBody());
  for (Value tensor : concat(inputs, dispatch.getResults()))
    block->addArgument(kernel::getBufferType(tensor.getType()), b.getLoc());
  b.setInsertionPoint(kernel::YieldOp::create(b, ValueRange()));
  auto enter = [&](int64_t count, Attribute mapping) {
    auto loop = scf::ForallOp::create(b, ArrayRef<OpFoldResult>{b.getIndexAttr(count)},
                                      ValueRange(), b.getArrayAttr(mapping));
    b.setInsertionPointToStart(loop.getBody());
    return b.make<arith::IndexCastOp>(b.getI32Type(), loop.getInductionVar(0));
  };
  auto divide = [&](Value x, int64_t divisor) {
    return std::pair(b.make<arith::DivUIOp>(x, word(divisor)),
                     b.make<arith::RemUIOp>(x, word(divisor)));
  };
  Value number =
      enter(layout.rows * layout.tiles, b.getAttr<gpu::GPUBlockMappingAttr>(gpu::MappingId::DimX));
  thread = enter(kThreads, b.getAttr<gpu::GPUThreadMappingAttr>(gpu::MappingId::DimX));
  if (isBackwards)
    number = b.minus(word(layout.rows * layout.tiles - 1), number);
  std::tie(row, tile) = divide(number, layout.tiles);
  std::tie(warp, lane) = divide(thread, warpSize);
  body(block->getArguments());
  return dispatch;
}

void Round::forEachFill(function_ref<void()> body) {
  filled = layout.length - (layout.tiles - 1) * layout.getTile();
  if (filled == layout.getTile() || layout.tiles == 1)
    return body();
  auto branch = scf::IfOp::create(b, b.equals(tile, layout.tiles - 1), /*withElseRegion=*/true);
  OpBuilder::InsertionGuard restore(b);
  b.setInsertionPointToStart(branch.thenBlock());
  body();
  filled = layout.getTile();
  b.setInsertionPointToStart(branch.elseBlock());
  body();
}

Value Round::getDigit(ValueRange stored, Value first) {
  Values elements(op.getNumOperands());
  for (auto [number, x] : llvm::zip(layout.compared, stored)) {
    Type type = getElementTypeOrSelf(op.getType(number));
    elements[number] = type.isIndex() ? toIndex(x) : type == x.getType() ? x : b.resize(x, 1);
  }
  Value bits = key.compute(b, elements);
  bits = b.make<arith::ShRUIOp>(bits, b.resize(first, getWidth(bits)));
  return b.make<arith::AndIOp>(b.resize(bits, 32), word(kDigits - 1));
}

Values Round::getDigits(ArrayRef<Values> items, Value first) {
  Values digits;
  for (auto [step, item] : llvm::enumerate(items)) {
    Value digit = getDigit(item, first), isInRow = exists(getPosition(int64_t(step)));
    digits.push_back(isInRow ? b.select(isInRow, digit, word(kDigits - 1)) : digit);
  }
  return digits;
}

/// For each step, one element of each buffer. Past the row's end, its last ones stand in.
SmallVector<Values> Round::loadTile(ValueRange buffers) {
  Value start = join(row, layout.length, b.multiply(tile, word(layout.getTile())));
  return llvm::map_to_vector(llvm::seq(layout.held), [&](int64_t step) -> Values {
    Value position = getPosition(step);
    if (exists(position))
      position = b.min(position, word(filled - 1));
    Value offset = b.add(start, position);
    return llvm::map_to_vector(buffers, [&](Value buffer) { return load(buffer, offset); });
  });
}

Values Round::countDigits(ValueRange digits, Value counts, bool withPadding) {
  for (int64_t number : llvm::seq(warps))
    store(word(0), counts, b.plus(thread, number * kDigits));
  gpu::BarrierOp::create(b);
  for (auto [step, digit] : llvm::enumerate(digits))
    when(withPadding ? Value() : exists(getPosition(int64_t(step))),
         [&] { fetchAndAdd(word(1), counts, join(warp, kDigits, digit)); });
  gpu::BarrierOp::create(b);
  return llvm::map_to_vector(llvm::seq(warps), [&](int64_t number) {
    return load(counts, b.plus(thread, number * kDigits));
  });
}

Value Round::count(ValueRange keys) {
  Type type = RankedTensorType::get({layout.rows * kDigits, layout.tiles}, b.getI32Type());
  return dispatch("count_digits", keys, type, /*isBackwards=*/false,
                  [&](ValueRange buffers) {
                    Value counts = share(warps * kDigits, b.getI32Type());
                    forEachFill([&] {
                      Values digits = getDigits(loadTile(buffers.drop_back()), word(shift));
                      Value total = word(0);
                      for (Value part : countDigits(digits, counts, /*withPadding=*/false))
                        total = b.add(total, part);
                      store(total, buffers.back(), getCountSlot(tile));
                    });
                  })
      .getResult(0);
}

Value Round::sum(Value counts) {
  auto fusion = kernel::FusionOp::create(b, counts.getType(), "sum_counts", counts, nullptr);
  OpBuilder::InsertionGuard restore(b);
  Value input = b.createBlock(&fusion.getBody(), {}, counts.getType(), b.getLoc())->getArgument(0);
  auto scan =
      kernel::ScanOp::create(b, counts.getType(), input, /*dimension=*/1, /*reverse=*/false);
  b.buildRegion(scan.getCombiner(), input, [&](ValueRange x) { return Values{b.add(x[0], x[1])}; });
  kernel::YieldOp::create(b, scan.getResults());
  return fusion.getResult(0);
}

Values Round::sumLowerDigits(ValueRange counts) {
  auto prefix = kernel::PrefixOp::create(b, counts.getTypes(), counts.getTypes(), counts, kThreads,
                                         /*stride=*/1);
  b.buildRegion(prefix.getCombiner(), counts,
                [&](ValueRange x) { return Values{b.add(x[0], x[2]), b.add(x[1], x[3])}; });
  return llvm::map_to_vector(
      prefix.getPrefixes(), [&](Value sum) { return b.select(b.equals(thread, 0), word(0), sum); });
}

/// Hands out the next free slots for the warp's digits, in the order of the steps and lanes. The
/// last lane with each digit takes them for all, while the next step is being matched.
void Round::takeSlots(ValueRange digits, Value counts, function_ref<void(size_t, Value)> use) {
  // Nothing is in order yet, and equal keys cannot be told apart.
  if (shift == 0 && layout.moved.size() == 1 && key.determines(layout.moved[0]) &&
      filled == layout.getTile()) {
    for (auto [step, digit] : llvm::enumerate(digits))
      use(step, fetchAndAdd(word(1), counts, join(warp, kDigits, digit)));
    return;
  }
  Type lanes = b.getIntegerType(warpSize);
  Value before = b.plus(b.make<arith::ShLIOp>(b.number(lanes, 1), b.resize(lane, warpSize)), -1);
  Value first, last, rank;
  auto finish = [&](size_t step) {
    use(step,
        b.add(b.make<gpu::ShuffleOp>(first, last, word(warpSize), gpu::ShuffleMode::IDX), rank));
  };
  for (auto [step, digit] : llvm::enumerate(digits)) {
    Value peers = b.make<kernel::MatchOp>(lanes, digit, kDigitBits);
    if (step > 0)
      finish(step - 1);
    rank = b.resize(b.make<math::CtPopOp>(b.make<arith::AndIOp>(peers, before)), 32);
    last = b.minus(word(warpSize - 1), b.resize(b.make<math::CountLeadingZerosOp>(peers), 32));
    first = b.guard(b.cmp(arith::CmpIPredicate::eq, lane, last), rank, [&] {
      return Values{fetchAndAdd(b.plus(rank, 1), counts, join(warp, kDigits, digit))};
    })[0];
  }
  finish(digits.size() - 1);
}

void Round::moveTile(ValueRange inputs, Value sums, ValueRange outputs, ArrayRef<unsigned> wanted) {
  Value counts = share(warps * kDigits, b.getI32Type()), shifts = share(kDigits, b.getI32Type());
  Values sorted = llvm::map_to_vector(
      inputs, [&](Value input) { return share(layout.getTile(), getElementTypeOrSelf(input)); });
  forEachFill([&] {
    SmallVector<Values> items = loadTile(inputs);
    Value isFirst = b.equals(tile, 0);
    Value earlier = load(sums, getCountSlot(b.select(isFirst, tile, b.plus(tile, -1))));
    Value inRow = load(sums, getCountSlot(word(layout.tiles - 1)));

    // Each count becomes the first slot of that digit and warp in the sorted tile.
    Values starts{word(0)};
    for (Value part : countDigits(getDigits(items, word(shift)), counts, /*withPadding=*/true))
      starts.push_back(b.add(starts.back(), part));
    Values lower = sumLowerDigits({starts.pop_back_val(), inRow});
    for (auto [number, start] : llvm::enumerate(starts))
      store(b.add(lower[0], start), counts, b.plus(thread, int64_t(number) * kDigits));
    Value target = join(row, layout.length, b.add(lower[1], b.select(isFirst, word(0), earlier)));
    store(b.minus(target, lower[0]), shifts, thread);
    gpu::BarrierOp::create(b);

    // Keeping each digit and its address until now would triple the registers. The sign of a count
    // is a zero that the compilers do not know, so they compute both again.
    Values digits = getDigits(items, b.plus(b.make<arith::ShRUIOp>(lower[1], word(31)), shift));
    takeSlots(digits, counts, [&](size_t step, Value slot) {
      for (auto [x, array] : llvm::zip_equal(items[step], sorted))
        store(x, array, slot);
    });
    gpu::BarrierOp::create(b);

    for (int64_t first = 0; first < filled; first += kThreads) {
      Value slot = b.plus(thread, first);
      when(first + kThreads > filled ? exists(slot) : Value(), [&] {
        Values item = llvm::map_to_vector(sorted, [&](Value array) { return load(array, slot); });
        Value offset = b.add(load(shifts, getDigit(item, word(shift))), slot);
        for (auto [number, output] : llvm::zip_equal(wanted, outputs))
          store(item[number], output, offset);
      });
    }
  });
}

Values Round::run(ValueRange tensors, ArrayRef<unsigned> wanted) {
  Value sums = sum(count(tensors.take_front(layout.compared.size())));
  auto types =
      llvm::map_to_vector(wanted, [&](unsigned place) { return tensors[place].getType(); });
  auto move = [&](ValueRange buffers) {
    moveTile(buffers.take_front(tensors.size()), buffers[tensors.size()],
             buffers.take_back(wanted.size()), wanted);
  };
  // The tiles that were counted last are still in the cache.
  kernel::DispatchOp moved =
      dispatch("move_by_digit", concat(tensors, sums), types, /*isBackwards=*/true, move);
  moved->setAttr(kernel::kResidentBlocksAttr, b.getI32IntegerAttr(int32_t(layout.residentBlocks)));
  return moved.getResults();
}

static void tile(kernel::SortOp op, const TargetInfo &target) {
  RadixLayout layout(op, target);
  int64_t bits = SortKey::find(op.getComparator().front())->getBits();
  Values tensors =
      llvm::map_to_vector(layout.moved, [&](unsigned number) { return op.getOperand(number); });
  auto wanted = llvm::to_vector(llvm::seq<unsigned>(tensors.size()));
  for (int64_t shift = 0; shift < bits; shift += kDigitBits) {
    if (shift + kDigitBits >= bits)
      llvm::erase_if(wanted,
                     [&](unsigned place) { return op.getResult(layout.moved[place]).use_empty(); });
    tensors = Round(op, layout, target, shift).run(tensors, wanted);
  }
  for (auto [place, tensor] : llvm::zip_equal(wanted, tensors))
    op.getResult(layout.moved[place]).replaceAllUsesWith(tensor);
  op.erase();
}

namespace {

struct HlogpuTileRadixSorts
    : TargetPass<hlogpu::impl::HlogpuTileRadixSortsBase<HlogpuTileRadixSorts>> {
  using TargetPass::TargetPass;

  void runFor(const TargetInfo &info) override {
    getOperation().walk([&](kernel::SortOp sort) {
      if (!isa<kernel::FusionOp>(sort->getParentOp()) && canSortByRadix(sort, info) &&
          sort.getOperandTypes() == sort.getResultTypes())
        tile(sort, info);
    });
  }
};

} // namespace
