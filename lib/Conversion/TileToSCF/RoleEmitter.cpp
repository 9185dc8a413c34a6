//===- RoleEmitter.cpp - A block whose warps have different jobs ----------===//
//
// The last warps fill the stages for the others, which form one team or two. Only mbarriers join
// them, so the next tile's factors arrive while the results of this one are stored.
//
//===----------------------------------------------------------------------===//

#include "BulkEmitter.h"
#include "EpilogueEmitter.h"
#include "KeyEmitter.h"

#include "mlir/Dialect/GPU/IR/GPUDialect.h"

using namespace mlir;
using namespace hlogpu;

namespace {

class Roles {
public:
  /// The barrier that the mbarriers and the maps need is left to the caller.
  Roles(TileContext &context, const IndexExpr &block);

  /// `context.thread` counts from the first thread with that role.
  void produce();
  void consume(const IndexExpr &team);

private:
  /// `body` gets the turn and the fillings before it, and returns the number of its own.
  void forEachTile(const IndexExpr &firstTurn, int64_t step,
                   function_ref<IndexExpr(const IndexExpr &, const IndexExpr &)> body);
  /// Runs a body on each tile of a range, as its fillings from number `first` on arrive.
  SmallVector<Value> drain(const TileRange &range, const IndexExpr &first, ValueRange state,
                           TripBody body, function_ref<void()> afterLastTrip);

  TileContext &context;
  ThreadBuilder &b;
  const ProductPlan &plan;
  IndexExpr block;
  Ring factors;
  std::optional<HeldFactors> held;
  std::optional<Ballot> ballot;
  std::optional<BandSums> bands;
  /// Each team's says that the other has started its last matrix step.
  std::optional<Mbarriers> batons;
  /// The trip that is being built, and its filling.
  IndexExpr trip, filling;
};

} // namespace

Roles::Roles(TileContext &context, const IndexExpr &block)
    : context(context), b(context.b), plan(context.plan), block(block),
      factors(context, plan.getStreamed(), plan.getHeldSize(), plan.tiling.stages, block, 0) {
  if (plan.chain)
    held.emplace(context, block);
  if (plan.mayGoBack())
    ballot.emplace(context);
  if (plan.countBandSums())
    bands.emplace(context);
  if (plan.tiling.teams > 1)
    batons.emplace(context, plan.tiling.teams, plan.getSumWarps());
}

void Roles::forEachTile(const IndexExpr &firstTurn, int64_t step,
                        function_ref<IndexExpr(const IndexExpr &, const IndexExpr &)> body) {
  int64_t most =
      (plan.countJointTiles() - 1) / (plan.getBlocks() / plan.countSharers()) * plan.getTrips();
  auto visit = [&](const IndexExpr &turn, const IndexExpr &tile, ValueRange state) {
    moveTo(context, tile, b.algebra.mod(block, plan.countSharers()));
    // Only the tiles of a chain differ in their trips.
    IndexExpr earlier = plan.chain ? b.bind(state[0], {0, most}) : turn * plan.getTrips();
    IndexExpr own = body(turn, earlier);
    return SmallVector<Value>{plan.chain ? b.emit(earlier + own) : state[0]};
  };
  emitTurns(context, b.algebra.floorDiv(block, plan.countSharers()), b.emit(0), visit, firstTurn,
            step);
}

void Roles::produce() {
  forEachTile(0, 1, [&](const IndexExpr &turn, const IndexExpr &earlier) {
    Value isFirstLane = b.emitTest(context.thread * -1);
    if (held)
      b.guard(isFirstLane, [&] { held->fill(turn); });
    Keys seen = plan.chain ? findKeys(context) : Keys{findTerms(context), 0, 0};
    auto fill = [&](const TileRange &range, ValueRange) {
      b.guard(isFirstLane, [&] {
        b.loop(range.count, {}, [&](const IndexExpr &trip, ValueRange) {
          factors.fill(earlier + range.earlier + trip, range.first + trip);
          return SmallVector<Value>();
        });
      });
      return SmallVector<Value>();
    };
    SmallVector<Value> none;
    if (ballot)
      return visitKeys(context, seen, none, fill, [&](ValueRange) { return ballot->count(turn); });
    fill(seen.tiles, none);
    return seen.tiles.count;
  });
}

SmallVector<Value> Roles::drain(const TileRange &range, const IndexExpr &first, ValueRange state,
                                TripBody body, function_ref<void()> afterLastTrip) {
  SmallVector<Value> last =
      b.loop(range.count, state, [&](const IndexExpr &number, ValueRange before) {
        trip = number;
        filling = first + trip;
        // As a variable of its own, the tile shows which loads stay inside their buffers.
        IndexExpr tile = b.bind(b.emit(range.first + trip), {0, plan.countTiles(kDepth) - 1});
        return body(factors.take(filling), tile, before);
      });
  afterLastTrip();
  last = kernel::AwaitMmaOp::create(b, ValueRange(last).getTypes(), last, 0).getResults();
  b.guard(b.emitTest(range.count - 1), [&] { factors.release(first + range.count - 1); });
  return last;
}

void Roles::consume(const IndexExpr &team) {
  int64_t teams = plan.tiling.teams;
  forEachTile(team, teams, [&](const IndexExpr &turn, const IndexExpr &earlier) {
    IndexExpr round = b.algebra.floorDiv(turn - team, teams);
    EpilogueEmitter epilogue(context);
    if (held)
      context.held = held->take(turn);
    if (batons)
      batons->pass(team, round + team - 1);
    auto run = [&](const TileRange &range, ValueRange state, TripBody body) {
      return drain(range, earlier + range.earlier, state, body, [&] {
        if (batons)
          batons->arrive(1 - team);
      });
    };
    auto await = [&](ValueRange sums, int64_t pending) {
      auto ended = kernel::AwaitMmaOp::create(b, sums.getTypes(), sums, pending);
      b.guard(b.emitTest(trip - 1), [&] { factors.release(filling - 1); });
      return SmallVector<Value>(ended.getResults());
    };
    auto vote = [&](Value condition) {
      ballot->cast(condition, turn);
      return ballot->count(turn);
    };
    Sums sums = emitSums(context, {run, await, vote});
    if (held)
      held->release(turn);
    epilogue.store(sums, bands ? &bands->start(team, round) : nullptr);
    return sums.tiles;
  });
}

void hlogpu::emitRoles(TileContext &context, const IndexExpr &block) {
  ThreadBuilder &b = context.b;
  const ProductPlan &plan = context.plan;
  Roles roles(context, block);
  bool isShared = plan.countSharers() > 1;
  if (isShared)
    kernel::ClusterBarrierOp::create(b);
  else
    gpu::BarrierOp::create(b);
  int64_t warpSize = context.target.warpSize, warps = plan.getSumWarps();
  IndexExpr thread = context.thread;
  IndexExpr warp = makeUniform(context, b.algebra.floorDiv(thread, warpSize));
  IndexExpr firstProducer = plan.tiling.teams * warps;
  branch(b, b.emitTest(firstProducer - 1 - warp), {}, [&](bool holdsSums) {
    if (plan.sumRegisters)
      kernel::RegistersOp::create(b, holdsSums ? plan.sumRegisters : kProducerRegisters, holdsSums);
    int64_t threads = holdsSums ? context.getThreads() : warpSize;
    context.thread = b.bind(b.emit(b.algebra.mod(thread, threads)), {0, threads - 1});
    if (holdsSums)
      roles.consume(b.bind(b.emit(b.algebra.floorDiv(warp, warps)), {0, plan.tiling.teams - 1}));
    else
      b.guard(b.emitTest(firstProducer - warp), [&] { roles.produce(); });
    return SmallVector<Value>();
  });
  // A block must outlive the other's arrivals at its mbarriers.
  if (isShared)
    kernel::ClusterBarrierOp::create(b);
}
