//===- ProductEmitter.cpp - A block's tile of a product, and its results --===//
//
// A matrix unit leaves each thread scattered elements. So the sums are handed over through shared
// memory, and the results are computed and stored in whole vectors. Blocks that split the depth
// hand theirs over through a scratch buffer instead, to the last to finish, which adds them in
// order.
//
//===----------------------------------------------------------------------===//

#include "ProductEmitter.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;
using namespace hlogpu;

namespace {

class ProductEmitter {
public:
  ProductEmitter(const TileContext &context, const IndexExpr &split, const IndexExpr &tile)
      : context(context), b(context.b), plan(context.plan), split(split), tile(tile),
        handover(plan.getHandover()), layout(plan.tiling, context.target.warpSize),
        sumType(kernel::getSumType(plan.element)),
        place(plan.tiling.splits > 1 ? context.memrefs[plan.partials] : context.tiles),
        nodes(context, getLines(), getContiguous(), plan.part.getRoots()) {}

  void run();

private:
  Dim getLines() const { return plan.isTransposed ? kColumn : kRow; }
  Dim getContiguous() const { return plan.isTransposed ? kRow : kColumn; }
  Sums multiply();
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
  IndexExpr split, tile;
  ProductPlan::Handover handover;
  kernel::SumLayout layout;
  Type sumType;
  /// Where the sums are handed over.
  Value place;
  MatrixEmitter nodes;
};

} // namespace

static IndexExpr emitSize(const TileContext &context, Dim dim, const Limit &limit) {
  ThreadBuilder &b = context.b;
  int64_t most = std::min<int64_t>(
      INT32_MAX, limit.period
                     ? limit.period
                     : llvm::divideCeilSigned(context.plan.axes[dim].extent, limit.stride));
  Fragment anywhere{{Step{Indices(1)}, Step{Indices(1)}}};
  Value size =
      b.getDense(MatrixEmitter(context, kRow, kColumn, {limit.size})->get(limit.size, anywhere));
  size = arith::MaxSIOp::create(b, size, arith::ConstantIntOp::create(b, 0, 32));
  size = arith::MinSIOp::create(b, size, arith::ConstantIntOp::create(b, most, 32));
  return b.bind(Element{size}, {0, most});
}

/// Whether the block's tile has more than padding; null if that is certain. With a period, the next
/// live position after the tile's first may be the start of the next period.
static Value emitIsLive(const TileContext &context) {
  ThreadBuilder &b = context.b;
  Value isLive;
  for (Dim dim : {kBatch, kRow, kColumn})
    for (const Limit &limit : context.plan.limits[dim]) {
      int64_t span = limit.stride * limit.period, tile = context.plan.getTile(dim);
      if (span && tile > span)
        continue;
      IndexExpr first = span ? b.algebra.mod(context.origin[dim], span) : context.origin[dim];
      Value holds = b.emitTest(emitSize(context, dim, limit) * limit.stride - 1 - first);
      if (span % tile != 0)
        holds = arith::OrIOp::create(b, holds, b.emitTest(first + tile - 1 - span));
      isLive = isLive ? arith::AndIOp::create(b, isLive, holds) : holds;
    }
  return isLive;
}

Sums ProductEmitter::multiply() {
  b.setLoc(plan.part.graph[plan.sum].loc);
  Value zeros =
      arith::ConstantOp::create(b, b.getZeroAttr(VectorType::get(layout.size(), sumType)));
  auto step = [&](std::array<Value, 2> stages, const IndexExpr &, ValueRange sums) {
    b.setLoc(plan.part.graph[plan.sum].loc);
    return SmallVector<Value>{
        kernel::MmaOp::create(b, sums[0].getType(), sums[0], context.tiles, stages[0], stages[1],
                              plan.element, plan.tiling.getAttr(b.getContext()),
                              plan.factors[0].isTransposed, plan.factors[1].isTransposed)};
  };
  IndexExpr tiles = plan.countTiles(kDepth);
  for (const Limit &limit : ArrayRef(plan.limits[kDepth]).take_front())
    tiles = b.algebra.floorDiv(
        emitSize(context, kDepth, limit) * limit.stride + plan.tiling.depth - 1, plan.tiling.depth);
  auto [first, count] = splitTiles(context, {0, tiles}, split);
  return {Lanes::of(emitTrips(context, 0, first, count, zeros, step)[0])};
}

Indices ProductEmitter::locate(ArrayRef<IndexExpr> slots, const IndexExpr &part) const {
  int64_t pieces =
      sumType.getIntOrFloatBitWidth() / getElementTypeOrSelf(place).getIntOrFloatBitWidth();
  IndexExpr start = place == context.tiles ? 0 : (tile * plan.tiling.splits + part) * handover.size;
  Indices offsets;
  for (const IndexExpr &slot : slots)
    for (int64_t piece : llvm::seq(pieces))
      offsets.push_back((start + slot) * pieces + piece);
  return offsets;
}

static Value bitcast(ThreadBuilder &b, const Lanes &lanes, int64_t count, Type element) {
  auto type = VectorType::get(int64_t(lanes.size()), getElementTypeOrSelf(lanes.data));
  return b.createOrFold<vector::BitCastOp>(
      VectorType::get(count, element),
      b.createOrFold<vector::BroadcastOp>(type, b.getDense(lanes)));
}

void ProductEmitter::write(ArrayRef<IndexExpr> slots, const Lanes &values) {
  Indices offsets = locate(slots, split);
  Value pieces = bitcast(b, values, std::ssize(offsets), getElementTypeOrSelf(place));
  context.memory.store(place, offsets, Lanes::of(pieces).getElements());
}

void ProductEmitter::handOver(const Sums &sums, int64_t firstRow) {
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
    if (plan.softmax)
      b.guard(b.emitTest(columns.front() * -1), [&] {
        auto pick = [&](size_t) { return number; };
        write(handover.maxima + row, sums.maximum.select(1, pick));
        write(handover.maxima + handover.rows + row, sums.total.select(1, pick));
      });
  }
}

Lanes ProductEmitter::read(ArrayRef<IndexExpr> slots, int64_t part) {
  // Shared memory changes between the bands, so nothing that was read before may be used again.
  MemoryEmitter memory = context.memory.withoutHistory();
  Lanes pieces = b.pack(memory.load(place, locate(slots, part), /*allOrNone=*/true));
  return Lanes::of(bitcast(b, pieces, std::ssize(slots), sumType));
}

Sums ProductEmitter::takeOver(const Fragment &fragment, int64_t firstRow) {
  Indices slots, maxima, totals;
  for (size_t lane : llvm::seq(fragment.size())) {
    auto getOffset = [&](Dim dim) {
      AxisId axis = dim == getLines() ? kOuter : kInner;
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
    if (plan.softmax) {
      parts.back().maximum = spread(read(maxima, part));
      parts.back().total = spread(read(totals, part));
    }
  }
  if (plan.softmax)
    return mergeAttention(b, *plan.softmax, parts);
  for (const Sums &part : llvm::drop_begin(parts))
    parts[0].sums = b.map({parts[0].sums, part.sums}, [&](ValueRange x) -> Value {
      if (sumType.isInteger())
        return arith::AddIOp::create(b, x[0], x[1]);
      return arith::AddFOp::create(b, x[0], x[1]);
    });
  return parts[0];
}

void ProductEmitter::storeResults(int64_t firstRow) {
  // Steps in one trip have their loads in flight together.
  constexpr int64_t kMostSteps = 4, kWidest = 8, kWidestOfParts = 4;
  const ScalarGraph &graph = plan.part.graph;
  PerDim<int64_t> sizes{1, handover.rows, plan.tiling.columns};
  int64_t vector = std::gcd(plan.axes[getContiguous()].extent,
                            plan.tiling.splits > 1 ? kWidestOfParts : kWidest);
  if (llvm::all_of(plan.part.outputs, [&](const Output &output) {
        return context.buffers[output.buffers[0]].getElementBytes() >= 4;
      }))
    vector = std::gcd(vector, kWidest / 2);
  int64_t lines = std::min(sizes[getLines()], plan.axes[getLines()].extent);
  int64_t perLine = sizes[getContiguous()] / vector, count = lines * perLine;
  int64_t steps = llvm::divideCeilSigned(count, context.getThreads());
  int64_t together = plan.tiling.splits > 1 ? 1 : std::gcd(steps, kMostSteps);

  auto compute = [&](const IndexExpr &number) {
    Indices digits = b.algebra.delinearize(number, {steps * context.getThreads(), perLine});
    Fragment fragment;
    for (auto [step, dim, digit, size] :
         llvm::zip_equal(fragment.steps, std::array{getLines(), getContiguous()}, digits,
                         std::array<int64_t, 2>{1, vector})) {
      IndexExpr first = context.origin[dim] + digit * size + (dim == kRow ? firstRow : 0);
      step.validity = plan.axes[dim].extent - 1 - first;
      for (int64_t lane : llvm::seq(size))
        step.positions.push_back(first + lane);
    }
    b.setLoc(graph[plan.sum].loc);
    Sums sums = takeOver(fragment, firstRow);
    auto provide = [&](ArrayRef<NodeId> holes, const Lanes &lanes) {
      for (NodeId hole : holes)
        fragment.values[hole] = b.map(lanes, [&](ValueRange x) -> Value {
          Type type = b.getTypeLike(x[0], graph[hole].type);
          if (type == x[0].getType())
            return x[0];
          if (sumType.isInteger())
            return arith::TruncIOp::create(b, type, x[0]);
          return arith::TruncFOp::create(b, type, x[0]);
        });
    };
    provide(plan.sum, sums.sums);
    if (plan.softmax) {
      provide(plan.softmax->maxima, sums.maximum);
      provide(plan.softmax->totals, sums.total);
    }
    for (const Output &output : plan.part.outputs)
      nodes->get(output.values, fragment);
    return fragment;
  };
  b.loop(steps / together, {}, [&](const IndexExpr &trip, ValueRange) {
    auto numbers = llvm::map_to_vector(llvm::seq(together), [&](int64_t step) {
      return (trip * together + step) * context.getThreads() + context.thread;
    });
    for (auto [number, fragment] :
         llvm::zip_equal(numbers, llvm::map_to_vector<1>(numbers, compute)))
      b.guard(
          b.emitTest({count - 1 - number, fragment.steps[kOuter].validity,
                      fragment.steps[kInner].validity}),
          [&] {
            for (const Output &output : plan.part.outputs)
              context.memory.store(
                  context.memrefs[output.buffers[0]], nodes->getIndices(output.offset, fragment),
                  context.memory.toStorage(nodes->get(output.values[0], fragment)).getElements());
          });
    return SmallVector<Value>();
  });
}

void ProductEmitter::run() {
  Sums sums = plan.softmax ? emitAttention(context, split) : multiply();
  if (plan.tiling.splits == 1) {
    for (int64_t row = 0; row < std::min(plan.tiling.rows, plan.axes[kRow].extent);
         row += handover.rows) {
      if (row)
        gpu::BarrierOp::create(b);
      handOver(sums, row);
      gpu::BarrierOp::create(b);
      storeResults(row);
    }
    return;
  }

  handOver(sums, 0);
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

void hlogpu::emitProduct(ThreadBuilder &b, const KernelPlan &kernel, ArrayRef<Value> memrefs,
                         const PlanOptions &options, const IndexExpr &block,
                         const IndexExpr &thread) {
  const ProductPlan &plan = *kernel.product;
  MemoryEmitter memory(b, options);
  TileContext context{b, memory, plan, kernel.buffers, memrefs, options.target, thread};
  auto shared =
      MemRefType::get(plan.getSharedSize(), b.getIntegerType(8 * plan.getElementBytes()),
                      AffineMap(), b.getAttr<gpu::AddressSpaceAttr>(gpu::AddressSpace::Workgroup));
  context.tiles = memref::AllocaOp::create(b, shared, b.getI64IntegerAttr(kernel::kTileAlignment));

  // Blocks that run together share the larger factor's tile in the cache. An attention starts with
  // its last rows, which see the most keys under a causal mask.
  std::array order{kBatch, kRow, kColumn};
  if (!plan.softmax && plan.countTiles(kRow) < plan.countTiles(kColumn))
    std::swap(order[1], order[2]);
  // As variables of their own, coordinates keep the terms of an offset small.
  auto split = [&](const IndexExpr &number, ArrayRef<int64_t> shape) {
    Indices digits = b.algebra.delinearize(number, shape);
    for (auto [digit, size] : llvm::zip_equal(digits, shape))
      digit = b.bind(b.emit(digit), {0, size - 1});
    return digits;
  };
  auto emitTile = [&](const IndexExpr &number) {
    Indices place = split(number, {plan.countResultTiles(), plan.tiling.splits});
    Indices tiles =
        split(place[0], llvm::map_to_vector(order, [&](Dim dim) { return plan.countTiles(dim); }));
    for (auto [dim, tile] : llvm::zip_equal(order, tiles))
      context.origin[dim] = (plan.softmax && dim == kRow ? plan.countTiles(dim) - 1 - tile : tile) *
                            plan.getTile(dim);
    b.guard(emitIsLive(context), [&] { ProductEmitter(context, place[1], place[0]).run(); });
  };
  if (plan.tilesPerBlock == 1)
    return emitTile(block);
  int64_t blocks = plan.getBlocks();
  b.loop(b.algebra.floorDiv(plan.countResultTiles() + blocks - 1 - block, blocks), {},
         [&](const IndexExpr &turn, ValueRange) {
           emitTile(turn * blocks + block);
           gpu::BarrierOp::create(b);
           return SmallVector<Value>();
         });
}
