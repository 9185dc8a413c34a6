//===- ResultEmitter.cpp - From a block's sums to its results -------------===//
//
// A matrix unit leaves each thread scattered elements, but results are best computed and stored in
// whole vectors. So the sums are handed over through shared memory, unless bulk copies keep that
// busy; see EpilogueEmitter.h. Blocks that split the depth add their sums in order. In a cluster,
// each reads a share of them from all the others. Otherwise they go through a scratch buffer, to
// the last block to finish.
//
//===----------------------------------------------------------------------===//

#include "ResultEmitter.h"
#include "LaneOps.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;
using namespace hlogpu;

int64_t hlogpu::chooseVector(const TileContext &context) {
  constexpr int64_t kWidest = 8;
  const ProductPlan &plan = context.plan;
  // Another block's sums are read one by one.
  if (plan.getCluster() > 1)
    return 1;
  bool isWide =
      plan.tiling.splits > 1 || llvm::all_of(plan.part.outputs, [&](const Output &output) {
        return !output.spans[kInner] || context.buffers[output.buffers[0]].getElementBytes() >= 4;
      });
  return std::gcd(plan.axes[plan.getResultOrder()[kInner]].extent, isWide ? kWidest / 2 : kWidest);
}

namespace {

/// Takes a block's sums through memory.
class Handover {
public:
  Handover(const TileContext &context, const IndexExpr &tile)
      : context(context), b(context.b), plan(context.plan), tile(tile),
        handover(plan.getHandover()), layout(context.getSumLayout()),
        sumType(kernel::getSumType(plan.element)),
        place(plan.splitsThroughMemory() ? context.memrefs[plan.scratch]
              : plan.getCluster() > 1    ? allocateShared(b, handover.size, 8 * plan.getSumBytes())
                                         : context.tiles),
        results(context) {}

  void run(const Sums &sums);

private:
  /// The offsets of the pieces of sums, where those are wider than the elements of `place`.
  Indices locate(ArrayRef<IndexExpr> slots, const IndexExpr &part) const;
  void write(ArrayRef<IndexExpr> slots, const Lanes &values);
  void handOver(const Sums &sums, int64_t firstRow);
  Lanes read(ArrayRef<IndexExpr> slots, int64_t part);
  Sums takeOver(const Fragment &fragment, int64_t firstRow);
  void storeResults(int64_t firstRow);

  const TileContext &context;
  ThreadBuilder &b;
  const ProductPlan &plan;
  IndexExpr tile;
  ProductPlan::Handover handover;
  kernel::SumLayout layout;
  Type sumType;
  /// Where the sums are handed over.
  Value place;
  ResultEmitter results;
};

} // namespace

Fragment ResultEmitter::getFragment(const IndexExpr &line, const IndexExpr &position,
                                    int64_t size) const {
  auto [outer, inner] = plan.getResultOrder();
  return {{context.getStep(outer, context.origin[outer] + line, 1),
           context.getStep(inner, context.origin[inner] + position, size)}};
}

void ResultEmitter::provide(ArrayRef<NodeId> ids, const Lanes &sums, Fragment &fragment) {
  for (NodeId id : ids)
    fragment.values[id] = b.map(sums, [&](ValueRange x) -> Value {
      Type type = b.getTypeLike(x[0], plan.part.graph[id].type);
      if (type == x[0].getType())
        return x[0];
      if (plan.element.isInteger())
        return arith::TruncIOp::create(b, type, x[0]);
      return arith::TruncFOp::create(b, type, x[0]);
    });
}

void ResultEmitter::compute(const Sums &sums, Fragment &fragment) {
  if (sums.sums.data)
    provide(plan.sum, sums.sums, fragment);
  if (plan.softmax)
    provide(plan.softmax->maxima, sums.maximum, fragment);
  if (plan.hasTotals())
    provide(plan.chain->totals, sums.total, fragment);
  for (const Output &output : plan.part.outputs)
    nodes->get(output.values, fragment);
}

void ResultEmitter::store(Fragment &fragment, Indices tests) {
  auto &[outer, inner] = fragment.steps;
  tests.append({outer.validity, inner.validity});
  b.guard(b.emitTest(tests), [&] {
    for (const Output &output : plan.part.outputs) {
      if (output.isBandSum)
        continue;
      // The threads with the first column store what belongs to whole rows.
      bool isOfRow = !output.spans[kInner];
      const Step &columns = plan.isTransposed ? outer : inner;
      size_t count = isOfRow ? fragment.size() / columns.size() : fragment.size();
      b.guard(isOfRow ? b.emitTest(columns.positions.front() * -1) : Value(), [&] {
        Indices offsets = nodes->getIndices(output.offset, fragment);
        Lanes values = context.memory.toStorage(nodes->get(output.values[0], fragment));
        context.memory.store(context.memrefs[output.buffers[0]],
                             ArrayRef(offsets).take_front(count),
                             ArrayRef<Element>(values.getElements()).take_front(count));
      });
    }
  });
}

Indices Handover::locate(ArrayRef<IndexExpr> slots, const IndexExpr &part) const {
  int64_t pieces =
      sumType.getIntOrFloatBitWidth() / getElementTypeOrSelf(place).getIntOrFloatBitWidth();
  IndexExpr start =
      plan.splitsThroughMemory() ? (tile * plan.tiling.splits + part) * handover.size : 0;
  Indices offsets;
  for (const IndexExpr &slot : slots)
    for (int64_t piece : llvm::seq(pieces))
      offsets.push_back((start + slot) * pieces + piece);
  return offsets;
}

Value hlogpu::bitcast(ThreadBuilder &b, const Lanes &lanes, int64_t count, Type element) {
  auto type = VectorType::get(int64_t(lanes.size()), getElementTypeOrSelf(lanes.data));
  return b.createOrFold<vector::BitCastOp>(
      VectorType::get(count, element),
      b.createOrFold<vector::BroadcastOp>(type, b.getDense(lanes)));
}

void Handover::write(ArrayRef<IndexExpr> slots, const Lanes &values) {
  Indices offsets = locate(slots, context.split);
  Value pieces = bitcast(b, values, std::ssize(offsets), getElementTypeOrSelf(place));
  context.memory.store(place, offsets, Lanes::of(pieces).getElements());
}

void Handover::handOver(const Sums &sums, int64_t firstRow) {
  Indices rows = context.getPositions(layout.rows, -firstRow);
  Indices columns = context.getPositions(layout.columns, 0);
  size_t run = plan.isTransposed ? 1 : layout.columns.lane.weight;
  for (auto [number, row] : llvm::enumerate(rows)) {
    if (layout.rows.offsets[number] / handover.rows != firstRow / handover.rows)
      continue;
    for (size_t first = 0; first < columns.size(); first += run)
      write(llvm::map_to_vector(ArrayRef(columns).slice(first, run),
                                [&](const IndexExpr &column) {
                                  return row * handover.rowStride + column * handover.columnStride;
                                }),
            sums.sums.select(run, [&](size_t i) { return number * columns.size() + first + i; }));
    if (plan.hasTotals())
      b.guard(b.emitTest(columns.front() * -1), [&] {
        auto pick = [&](size_t) { return number; };
        if (plan.softmax)
          write(handover.maxima + row, sums.maximum.select(1, pick));
        write(handover.maxima + handover.rows + row, sums.total.select(1, pick));
      });
  }
}

Lanes Handover::read(ArrayRef<IndexExpr> slots, int64_t part) {
  if (plan.getCluster() > 1) {
    auto fetch = [&](const IndexExpr &slot) {
      Value index = b.emit(slot);
      if (!b.algebra.getRange(slot).isWithin(0, handover.size - 1))
        index = arith::MinUIOp::create(b, index, b.emit(handover.size - 1));
      Value bits =
          kernel::ClusterLoadOp::create(b, getElementTypeOrSelf(place), place, index, b.emit(part));
      return Element{b.createOrFold<arith::BitcastOp>(sumType, bits)};
    };
    return b.pack(llvm::map_to_vector(slots, fetch));
  }
  // Shared memory changes between the bands, so nothing that was read before may be used again.
  MemoryEmitter memory = context.memory.withoutHistory();
  Lanes pieces = b.pack(memory.load(place, locate(slots, part), /*allOrNone=*/true));
  return Lanes::of(bitcast(b, pieces, std::ssize(slots), sumType));
}

Sums Handover::takeOver(const Fragment &fragment, int64_t firstRow) {
  Indices slots, maxima, totals;
  for (size_t lane : llvm::seq(fragment.size())) {
    auto getOffset = [&](Dim dim) {
      AxisId axis = dim == plan.getResultOrder()[kOuter] ? kOuter : kInner;
      return fragment.steps[axis].positions[fragment.getPlace(lane, axis)] - context.origin[dim];
    };
    IndexExpr row = getOffset(kRow) - firstRow;
    slots.push_back(row * handover.rowStride + getOffset(kColumn) * handover.columnStride);
    if (plan.isTransposed || lane == 0) {
      maxima.push_back(handover.maxima + row);
      totals.push_back(handover.maxima + handover.rows + row);
    }
  }
  auto spread = [&](const Lanes &lanes) {
    return lanes.select(fragment.size(), [&](size_t lane) { return lane % lanes.size(); });
  };
  std::vector<Sums> parts;
  for (int64_t part : llvm::seq(plan.tiling.splits)) {
    parts.push_back({read(slots, part)});
    if (plan.softmax)
      parts.back().maximum = spread(read(maxima, part));
    if (plan.hasTotals())
      parts.back().total = spread(read(totals, part));
  }
  if (plan.softmax)
    return mergeAttention(b, plan, parts);
  for (const Sums &part : llvm::drop_begin(parts)) {
    if (plan.hasTotals())
      parts[0].total = apply<arith::AddFOp>(b, parts[0].total, part.total);
    parts[0].sums = add(b, parts[0].sums, part.sums);
  }
  return parts[0];
}

void Handover::storeResults(int64_t firstRow) {
  // Steps in one trip have their loads in flight together.
  constexpr int64_t kMostSteps = 4;
  auto [outer, inner] = plan.getResultOrder();
  PerDim<int64_t> sizes{1, handover.rows, plan.tiling.columns}, first{0, firstRow};
  int64_t vector = chooseVector(context), perLine = sizes[inner] / vector;
  int64_t count = std::min(sizes[outer], plan.axes[outer].extent) * perLine;
  int64_t each = llvm::divideCeilSigned(count, plan.getCluster());
  int64_t steps = llvm::divideCeilSigned(each, context.getThreads());
  int64_t together = plan.splitsThroughMemory() ? 1 : std::gcd(steps, kMostSteps);
  IndexExpr start = plan.getCluster() > 1 ? context.split * each : 0;

  auto compute = [&](const IndexExpr &number) {
    Indices digits = b.algebra.delinearize(
        start + number, {plan.getCluster() * steps * context.getThreads(), perLine});
    Fragment fragment =
        results.getFragment(first[outer] + digits[0], first[inner] + digits[1] * vector, vector);
    b.setLoc(plan.part.graph[plan.sum].loc);
    results.compute(takeOver(fragment, firstRow), fragment);
    return fragment;
  };
  b.loop(steps / together, {}, [&](const IndexExpr &trip, ValueRange) {
    auto numbers = llvm::map_to_vector(llvm::seq(together), [&](int64_t step) {
      return (trip * together + step) * context.getThreads() + context.thread;
    });
    for (auto [number, fragment] :
         llvm::zip_equal(numbers, llvm::map_to_vector<1>(numbers, compute)))
      results.store(fragment, plan.getCluster() > 1
                                  ? Indices{each - 1 - number, count - 1 - number - start}
                                  : Indices{count - 1 - number});
    return SmallVector<Value>();
  });
}

void Handover::run(const Sums &sums) {
  auto handOverOnce = [&](int64_t firstRow) {
    b.guard(b.emitTest(context.countHolders() - 1 - context.thread),
            [&] { handOver(sums, firstRow); });
  };
  if (plan.tiling.splits == 1) {
    for (int64_t row = 0; row < std::min(plan.tiling.rows, plan.axes[kRow].extent);
         row += handover.rows) {
      if (row)
        gpu::BarrierOp::create(b);
      handOverOnce(row);
      gpu::BarrierOp::create(b);
      storeResults(row);
    }
    return;
  }

  handOverOnce(0);
  if (plan.getCluster() > 1) {
    kernel::ClusterBarrierOp::create(b);
    storeResults(0);
    kernel::ClusterBarrierOp::create(b);
    return;
  }
  gpu::BarrierOp::create(b);
  Value counters = context.memrefs.back();
  Type flag = getElementTypeOrSelf(context.tiles);
  auto constant = [&](int64_t value) { return arith::ConstantIntOp::create(b, value, 32); };
  b.guard(b.emitTest(context.thread * -1), [&] {
    Value before = kernel::SignalOp::create(b, b.getI32Type(), counters, b.emit(tile));
    Value isLast = arith::CmpIOp::create(b, arith::CmpIPredicate::eq, before,
                                         constant(plan.tiling.splits - 1));
    b.guard(isLast, [&] { memref::StoreOp::create(b, constant(0), counters, b.emit(tile)); });
    memref::StoreOp::create(b, arith::ExtUIOp::create(b, flag, isLast), context.tiles, b.emit(0));
  });
  gpu::BarrierOp::create(b);
  Value isLast = memref::LoadOp::create(b, context.tiles, b.emit(0));
  b.guard(arith::TruncIOp::create(b, b.getI1Type(), isLast), [&] { storeResults(0); });
}

void hlogpu::handOverAndStore(const TileContext &context, const Sums &sums, const IndexExpr &tile) {
  Handover(context, tile).run(sums);
}

void hlogpu::storeRuns(const TileContext &context, const Sums &sums) {
  const ProductPlan &plan = context.plan;
  kernel::SumLayout layout = context.getSumLayout();
  std::array shares{layout.rows, layout.columns};
  std::array<int64_t, 2> strides{layout.columns.size(), 1};
  auto [outer, inner] = plan.isTransposed ? std::pair(1, 0) : std::pair(0, 1);
  int64_t vector = std::gcd(shares[inner].lane.weight, chooseVector(context));
  Indices positions = context.getPositions(shares[inner], 0);
  ResultEmitter results(context);
  for (auto [number, line] : llvm::enumerate(context.getPositions(shares[outer], 0)))
    for (int64_t first = 0; first < shares[inner].size(); first += vector) {
      Fragment fragment = results.getFragment(line, positions[first], vector);
      context.b.setLoc(plan.part.graph[plan.sum].loc);
      results.compute({sums.sums.select(vector,
                                        [&](size_t i) {
                                          return number * strides[outer] +
                                                 (first + i) * strides[inner];
                                        })},
                      fragment);
      results.store(fragment);
    }
}
