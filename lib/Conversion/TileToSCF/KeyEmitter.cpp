#include "KeyEmitter.h"
#include "LaneOps.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"

using namespace mlir;
using namespace hlogpu;

static Value getTruth(ThreadBuilder &b, bool truth) {
  return arith::ConstantOp::create(b, b.getBoolAttr(truth));
}

/// Whether all of `exprs` are at least 0.
static Value test(ThreadBuilder &b, ArrayRef<IndexExpr> exprs) {
  Value holds = b.emitTest(exprs);
  return holds ? holds : getTruth(b, true);
}

/// Whether the chain's masks leak anywhere along the depth.
static Value testLeaks(const TileContext &context) {
  constexpr int64_t kVector = 8;
  ThreadBuilder &b = context.b;
  const ProductPlan &plan = context.plan;
  int64_t warpSize = context.target.warpSize, span = warpSize * kVector;
  MatrixEmitter nodes(context, kRow, kDepth, {*plan.chain->leaks});
  auto test = [&](const IndexExpr &trip, ValueRange before) {
    IndexExpr first = trip * span + b.algebra.mod(context.thread, warpSize) * kVector;
    Fragment fragment{{Step{Indices(1)}, context.getStep(kDepth, first, kVector)}};
    Lanes leaks = nodes->get(*plan.chain->leaks, fragment);
    leaks = apply<arith::AndIOp>(b, leaks, nodes->testInside(fragment, kInner));
    Value any = b.getScalar(reduceRows<arith::OrIOp>(b, leaks, 1)[0]);
    return SmallVector<Value>{arith::OrIOp::create(b, before[0], any)};
  };
  Value own =
      b.loop(llvm::divideCeilSigned(plan.axes[kDepth].extent, span), getTruth(b, false), test)[0];
  own = arith::ExtUIOp::create(b, b.getI32Type(), own);
  IndexExpr any =
      b.bind(reduceAcross<arith::OrIOp>(b, Lanes::of(own), {1, warpSize, 1})[0], {0, 1});
  return b.emitTest(makeUniform(context, any) - 1);
}

/// Each warp looks at all rows of the block, so all get the same answer without a barrier.
Keys hlogpu::findKeys(const TileContext &context) {
  ThreadBuilder &b = context.b;
  const ProductPlan &plan = context.plan;
  const Chain &chain = *plan.chain;
  int64_t keys = plan.axes[kDepth].extent, warpSize = context.target.warpSize;
  if (chain.tests.size() == 1)
    return {{0, plan.countTiles(kDepth)}, 0, keys};
  MatrixEmitter ranges(context, kDepth, kRow,
                       {chain.first, chain.end, chain.innerFirst, chain.innerEnd});
  Fragment fragment{{Step{Indices(1)}}};
  int64_t lastRow = plan.axes[kRow].extent - 1;
  for (int64_t first = 0; first < plan.tiling.rows; first += warpSize) {
    IndexExpr row =
        context.origin[kRow] +
        b.algebra.mod(b.algebra.mod(context.thread, warpSize) + first, plan.tiling.rows);
    Value exists = b.createOrFold<arith::MinUIOp>(b.emit(row), b.emit(lastRow));
    fragment.steps[kInner].positions.push_back(b.bind(exists, {0, lastRow}));
  }
  auto combine = [&]<typename Op>(Op, NodeId id) {
    Lanes own = reduceRows<Op>(b, ranges->get(id, fragment), 1);
    IndexExpr all = b.bind(reduceAcross<Op>(b, own, {1, warpSize, 1})[0], {0, keys});
    return plan.tiling.isBulk ? makeUniform(context, all) : all;
  };
  int64_t depth = plan.tiling.depth;
  IndexExpr first = b.algebra.floorDiv(combine(arith::MinSIOp(), chain.first), depth);
  IndexExpr end = b.algebra.floorDiv(combine(arith::MaxSIOp(), chain.end) + depth - 1, depth);
  Value count = arith::MaxSIOp::create(b, b.emit(end - first), b.emit(0));
  if (chain.leaks) {
    Value leaks = testLeaks(context);
    std::array starts{b.emit(0), b.emit(first)};
    first =
        b.bind(arith::SelectOp::create(b, leaks, starts[0], starts[1]), b.algebra.getRange(first));
    count = arith::SelectOp::create(b, leaks, b.emit(plan.countTiles(kDepth)), count);
  }
  return {{first, b.bind(count, {0, plan.countTiles(kDepth)})},
          combine(arith::MaxSIOp(), chain.innerFirst),
          combine(arith::MinSIOp(), chain.innerEnd)};
}

/// One loop serves both purposes, so the code for a tile exists once. The skipped tiles come in
/// runs that are no longer than a block's share. With tiles 2 to 4 of 8 seen, those are 0 to 1 and
/// 5 to 7.
IndexExpr hlogpu::visitKeys(const TileContext &context, const Keys &seen, SmallVector<Value> &state,
                            function_ref<SmallVector<Value>(const TileRange &, ValueRange)> run,
                            function_ref<Value(ValueRange)> goesBack) {
  ThreadBuilder &b = context.b;
  const ProductPlan &plan = context.plan;
  TileRange own = splitTiles(context, seen.tiles);
  if (!plan.mayGoBack()) {
    state = run(own, state);
    return own.count;
  }

  int64_t tiles = plan.countTiles(kDepth), most = plan.getTrips();
  SmallVector<Value> all(state);
  all.append({b.emit(own.first), b.emit(own.count), b.emit(0), /*isFirstRun=*/getTruth(b, true),
              /*goesOn=*/getTruth(b, true)});
  all = b.repeatWhileLast(nullptr, all, [&](ValueRange before) {
    ValueRange control = before.drop_front(state.size());
    TileRange range{b.bind(control[0], {0, tiles}), b.bind(control[1], {0, most}),
                    b.bind(control[2], {0, tiles})};
    SmallVector<Value> after = run(range, before.take_front(state.size()));
    Value isWanted = branch(b, control[3], b.getI1Type(), [&](bool isFirstRun) {
      return SmallVector<Value>{isFirstRun ? goesBack(after) : getTruth(b, true)};
    })[0];

    IndexExpr taken = range.earlier + range.count, fetched = taken - own.count;
    IndexExpr left = tiles - seen.tiles.count - fetched;
    Value isAhead = test(b, seen.tiles.first - 1 - fetched);
    auto pick = [&](const IndexExpr &ahead, const IndexExpr &behind) -> Value {
      std::array sides{b.emit(ahead), b.emit(behind)};
      return arith::SelectOp::create(b, isAhead, sides[0], sides[1]);
    };
    Value first = pick(fetched, fetched + seen.tiles.count);
    Value count = pick(seen.tiles.first - fetched, left);
    after.append({first, arith::MinSIOp::create(b, count, b.emit(most)), b.emit(taken),
                  getTruth(b, false), arith::AndIOp::create(b, isWanted, test(b, left - 1))});
    return after;
  });
  state.assign(all.begin(), all.begin() + state.size());
  return b.bind(all[state.size() + 2], {0, tiles});
}

/// Where blocks share the keys, each knows only a maximum of its own, which is no higher than the
/// row's. So one may answer for all: the one with the last key that all rows see.
static Value isJudge(const TileContext &context, const Keys &seen) {
  ThreadBuilder &b = context.b;
  const ProductPlan &plan = context.plan;
  if (plan.tiling.splits == 1)
    return getTruth(b, true);
  TileRange own = splitTiles(context, seen.tiles);
  IndexExpr tile = b.algebra.floorDiv(seen.innerEnd - 1, plan.tiling.depth);
  auto either = [&](const IndexExpr &x, const IndexExpr &y) -> Value {
    std::array sides{test(b, x), test(b, y)};
    return b.createOrFold<arith::OrIOp>(sides[0], sides[1]);
  };
  // The first and the last block also stand for what lies outside all shares.
  Value isStarted = either(tile - own.first, context.split * -1);
  return arith::AndIOp::create(
      b, isStarted,
      either(own.first + own.count - 1 - tile, context.split + 1 - plan.tiling.splits));
}

Value hlogpu::mayWeighSkipped(const TileContext &context, const Keys &seen, const Indices &rows,
                              const Lanes &maxima) {
  ThreadBuilder &b = context.b;
  auto number = [&](double x) { return arith::ConstantOp::create(b, b.getF32FloatAttr(float(x))); };
  Value ceiling = number(context.plan.softmax->ceiling), any = getTruth(b, false);
  for (auto [row, maximum] : llvm::zip_equal(rows, maxima.getElements())) {
    Value exponent = arith::SubFOp::create(b, ceiling, b.getScalar(maximum));
    Value weighs =
        arith::CmpFOp::create(b, arith::CmpFPredicate::UGT, exponent, number(kExpUnderflow));
    weighs =
        b.createOrFold<arith::AndIOp>(weighs, test(b, context.plan.axes[kRow].extent - 1 - row));
    any = b.createOrFold<arith::OrIOp>(any, weighs);
  }
  return b.createOrFold<arith::AndIOp>(any, isJudge(context, seen));
}

void hlogpu::castVote(const TileContext &context, Value condition, Value memory,
                      const IndexExpr &start) {
  ThreadBuilder &b = context.b;
  int64_t warpSize = context.target.warpSize;
  Value own = arith::ExtUIOp::create(b, getElementTypeOrSelf(memory), condition);
  Value any = reduceAcross<arith::OrIOp>(b, Lanes::of(own), {1, warpSize, 1}).data;
  b.guard(b.emitTest(b.algebra.mod(context.thread, warpSize) * -1), [&] {
    memref::StoreOp::create(b, any, memory,
                            b.emit(start + b.algebra.floorDiv(context.thread, warpSize)));
  });
}

Value hlogpu::countVotes(const TileContext &context, Value memory, const IndexExpr &start) {
  ThreadBuilder &b = context.b;
  Value any = memref::LoadOp::create(b, memory, b.emit(start));
  for (int64_t warp : llvm::seq<int64_t>(1, context.plan.getSumWarps()))
    any = arith::OrIOp::create(b, any, memref::LoadOp::create(b, memory, b.emit(start + warp)));
  return arith::TruncIOp::create(b, b.getI1Type(), any);
}
