//===- ProductEmitter.cpp - The blocks of a product, and their tiles ------===//

#include "ProductEmitter.h"

#include "KeyEmitter.h"
#include "TreeLoop.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"

using namespace mlir;
using namespace hlogpu;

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

TileRange hlogpu::findTerms(const TileContext &context) {
  const ProductPlan &plan = context.plan;
  if (plan.limits[kDepth].empty())
    return {0, plan.countTiles(kDepth)};
  const Limit &limit = plan.limits[kDepth].front();
  IndexExpr size = emitSize(context, kDepth, limit) * limit.stride;
  return {0, context.b.algebra.floorDiv(size + plan.tiling.depth - 1, plan.tiling.depth)};
}

static Sums multiply(const TileContext &context, const Feed &feed) {
  ThreadBuilder &b = context.b;
  const ProductPlan &plan = context.plan;
  Location loc = plan.part.graph[plan.sum].loc;
  b.setLoc(loc);
  auto type = VectorType::get(context.getSumLayout().size(), kernel::getSumType(plan.element));
  Value zeros = arith::ConstantOp::create(b, b.getZeroAttr(type));
  auto step = [&](ValueRange stages, const IndexExpr &, ValueRange sums) {
    b.setLoc(loc);
    SmallVector<Value> added{kernel::MmaOp::create(
        b, type, sums[0], context.tiles, stages[0], stages[1], plan.element,
        plan.tiling.getAttr(b.getContext()), plan.liesTransposed(plan.factors[0]),
        plan.liesTransposed(plan.factors[1]), /*async=*/plan.tiling.isBulk)};
    feed.await({}, 1);
    return added;
  };
  TileRange own = splitTiles(context, findTerms(context));
  // A matrix unit's sums have no registers to spare, and its factors are short of bits anyway.
  constexpr int64_t kLongestChain = 1024;
  int64_t tiles = llvm::divideCeilSigned(kLongestChain, plan.tiling.depth);
  bool isExact = plan.tiling.unit == kernel::MatrixUnit::Fma ||
                 (plan.element.isF32() && !kernel::roundsFactors(plan.tiling.unit, plan.element));
  if (!isExact || plan.element.isInteger() || plan.getTrips() <= tiles)
    return {.sums = Lanes::of(feed.run(own, zeros, step)[0]), .tiles = own.count};
  auto addRun = [&](const IndexExpr &run, ValueRange sums) {
    Value count = arith::MinSIOp::create(b, b.emit(own.count - run * tiles), b.emit(tiles));
    TileRange range{own.first + run * tiles, b.bind(count, {1, tiles})};
    return addGroup(b, sums, [&](ValueRange start) { return feed.run(range, start, step); });
  };
  IndexExpr runs = b.algebra.floorDiv(own.count + tiles - 1, tiles);
  return {.sums = Lanes::of(b.loop(runs, zeros, addRun)[0]), .tiles = own.count};
}

Sums hlogpu::emitSums(const TileContext &context, const Feed &feed) {
  const ProductPlan &plan = context.plan;
  return (plan.softmax ? emitAttention : plan.chain ? emitChain : multiply)(context, feed);
}

/// As variables of their own, coordinates keep the terms of an offset small.
static Indices split(ThreadBuilder &b, const IndexExpr &number, ArrayRef<int64_t> shape) {
  Indices digits = b.algebra.delinearize(number, shape);
  for (auto [digit, size] : llvm::zip_equal(digits, shape))
    digit = b.bind(b.emit(digit), {0, size - 1});
  return digits;
}

/// Blocks that run together share the larger factor's tile in the cache. A chain starts with the
/// rows that its masks leave the most keys.
void hlogpu::moveTo(TileContext &context, const IndexExpr &tile, const IndexExpr &rank) {
  const ProductPlan &plan = context.plan;
  std::array order{kBatch, kRow, kColumn};
  if (!plan.chain && plan.countTiles(kRow) < plan.countTiles(kColumn))
    std::swap(order[1], order[2]);
  auto counts = llvm::map_to_vector(order, [&](Dim dim) { return plan.countJointTiles(dim); });
  for (auto [dim, digit, count] : llvm::zip_equal(order, split(context.b, tile, counts), counts)) {
    IndexExpr place = plan.chain && plan.chain->widens && dim == kRow ? count - 1 - digit : digit;
    if (int64_t sharers = plan.countSharers(dim); sharers > 1)
      place = place * sharers + rank;
    context.origin[dim] = place * plan.getTile(dim);
  }
}

/// The tiles of a chain get shorter and shorter, so every other turn hands them out backwards.
/// The last one, which may be incomplete, does not.
void hlogpu::emitTurns(const TileContext &context, const IndexExpr &block, ValueRange state,
                       TurnBody body, const IndexExpr &firstTurn, int64_t step) {
  ThreadBuilder &b = context.b;
  int64_t tiles = context.plan.countJointTiles();
  int64_t blocks = context.plan.getBlocks() / context.plan.countSharers();
  IndexExpr turns = b.algebra.floorDiv(tiles + blocks - 1 - block, blocks);
  b.loop(b.algebra.floorDiv(turns + step - 1 - firstTurn, step), state,
         [&](const IndexExpr &trip, ValueRange before) {
           IndexExpr turn = trip * step + firstTurn;
           IndexExpr place = block, left = (tiles - 1) / blocks - turn;
           if (context.plan.chain && tiles > blocks) {
             Value isBackwards = b.emitTest(b.algebra.mod(left, 2) - 1);
             Value backwards = b.emit(blocks - 1 - block);
             place = b.bind(arith::SelectOp::create(b, isBackwards, backwards, b.emit(block)),
                            {0, blocks - 1});
           }
           return body(turn, turn * blocks + place, before);
         });
}

/// All threads fill the stages, and all multiply.
static void emitTogether(TileContext &context, const IndexExpr &block) {
  ThreadBuilder &b = context.b;
  const ProductPlan &plan = context.plan;
  auto emitPart = [&](const IndexExpr &number) {
    Indices place = split(b, number, {plan.countResultTiles(), plan.tiling.splits});
    moveTo(context, place[0]);
    context.split = place[1];
    b.guard(emitIsLive(context), [&] {
      for (auto [number, held] : llvm::enumerate(plan.getHeld())) {
        TileEmitter(context, held, plan.getHeldSize(number)).fillOnce();
        context.held.push_back(b.emit(plan.getHeldSize(number)));
      }
      auto run = [&](const TileRange &range, ValueRange state, TripBody body) {
        return emitTrips(context, range, state, body);
      };
      auto await = [](ValueRange sums, int64_t) { return SmallVector<Value>(sums); };
      auto vote = [&](Value condition) {
        castVote(context, condition, context.tiles, plan.getHeldSize());
        gpu::BarrierOp::create(b);
        Value any = countVotes(context, context.tiles, plan.getHeldSize());
        gpu::BarrierOp::create(b);
        return any;
      };
      Sums sums =
          plan.tiling.isDirect ? multiplyDirectly(context) : emitSums(context, {run, await, vote});
      context.tiles ? handOverAndStore(context, sums, place[0]) : storeRuns(context, sums);
    });
  };
  if (plan.getBlocks() >= plan.countResultTiles())
    return emitPart(block);
  emitTurns(context, block, {}, [&](const IndexExpr &, const IndexExpr &tile, ValueRange) {
    emitPart(tile);
    gpu::BarrierOp::create(b);
    return SmallVector<Value>();
  });
}

void hlogpu::emitProduct(ThreadBuilder &b, const KernelPlan &kernel, ArrayRef<Value> memrefs,
                         const PlanOptions &options, const IndexExpr &block,
                         const IndexExpr &thread) {
  const ProductPlan &plan = *kernel.product;
  b.marksDisjoint = options.target.isOneBlock;
  MemoryEmitter memory(b, options);
  TileContext context{b, memory, plan, kernel.buffers, memrefs, options.target, thread};
  if (!options.target.isOneBlock)
    context.tiles =
        allocateShared(b, plan.getSharedSize(), 8 * plan.getElementBytes(), kernel::kTileAlignment);
  plan.tiling.isBulk ? emitRoles(context, block) : emitTogether(context, block);
}
