//===- DirectEmitter.cpp - Products whose factors skip shared memory ------===//
//
// In a thin product, one warp is the only user of each element of the large factor, so a tile in
// shared memory would only cost a store, a load and a barrier. A sum does not depend on the order
// of its terms, and the rows and columns can be renumbered. So each lane loads whole vectors, and
// hands them to the matrix unit as whichever elements the unit expects of that lane.
//
//===----------------------------------------------------------------------===//

#include "LaneOps.h"
#include "ProductEmitter.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

#include <deque>

using namespace mlir;
using namespace hlogpu;
using kernel::kDepthLanes;
using kernel::kSideLanes;

/// What one warp multiplies in a trip.
static kernel::Tiling getWarpTiling(const kernel::Tiling &all) {
  return {all.unit, all.rows / all.rowWarps, all.columns / all.columnWarps,
          all.depth / all.depthWarps};
}

namespace {

/// Computes a lane's share of one factor, in the order in which `kernel.warp_mma` takes it.
class ShareEmitter : public FactorEmitter {
public:
  ShareEmitter(const TileContext &context, const Factor &factor);

  /// `loaded` is what `load` has given for the tile.
  Value compute(const IndexExpr &tile, ValueRange loaded);

private:
  /// The lane's rows or columns, and its positions along the depth.
  int64_t sides, depths;
  /// Where the first element of each access lies in the share.
  SmallVector<int64_t> places;
};

} // namespace

ShareEmitter::ShareEmitter(const TileContext &context, const Factor &factor)
    : FactorEmitter(context, factor) {
  const ProductPlan &plan = context.plan;
  kernel::SumLayout layout = context.getSumLayout();
  const kernel::Share::Digit &warp = (factor.kept == kRow ? layout.rows : layout.columns).warp;
  sides = warp.weight / kSideLanes;
  depths = getWarpTiling(plan.tiling).depth / kDepthLanes;
  int64_t sideRun = plan.getSideRun(factor), depthRun = plan.getDepthRun();
  vector = plan.getRun(factor);

  kernel::Share side{{kDepthLanes, kSideLanes, sideRun}, warp, {0}};
  kernel::Share depth{{1, kDepthLanes, depthRun},
                      {context.countHolders(), plan.tiling.depthWarps, depths * kDepthLanes},
                      {0}};
  IndexExpr firstSide = context.getPositions(side, 0)[0];
  IndexExpr firstDepth = context.getPositions(depth, 0)[0];
  for (int64_t i = 0; i < sides; i += factor.isTransposed ? sideRun : 1) {
    int64_t offset = i / sideRun * sideRun * kSideLanes + i % sideRun;
    if (offset >= plan.axes[factor.kept].extent)
      break;
    for (int64_t k = 0; k < depths; k += factor.isTransposed ? 1 : vector) {
      IndexExpr across = firstSide + offset;
      IndexExpr along = firstDepth + k / depthRun * depthRun * kDepthLanes + k % depthRun;
      accesses.push_back(factor.isTransposed ? Access{along, across, 0} : Access{across, along, 0});
      places.push_back(i * depths + k);
    }
  }
}

Value ShareEmitter::compute(const IndexExpr &tile, ValueRange loaded) {
  auto getZero = [&](Type type) { return arith::ConstantOp::create(b, b.getZeroAttr(type)); };
  SmallVector<Element> share(sides * depths, {getZero(context.plan.element)});
  for (auto [access, place] : llvm::zip_equal(accesses, places)) {
    Fragment fragment = resume(access, tile, loaded);
    Value values = b.getDense(nodes->get(factor.value, fragment));
    // Past the depth there may be any bits, and NaN times 0 is not 0.
    AxisId summed = factor.isTransposed ? kOuter : kInner;
    const Step &step = fragment.steps[summed];
    if (Value exists = step.isRagged ? b.getDense(nodes->testInside(fragment, summed))
                                     : b.emitTest(step.validity))
      values = b.createOrFold<arith::SelectOp>(exists, values, getZero(values.getType()));
    for (int64_t lane : llvm::seq(vector))
      share[place + lane * (factor.isTransposed ? depths : 1)] = {values, lane};
  }
  return b.getDense(b.pack(share));
}

/// A lane's sums over the block's share of the depth, in the unit's order. Each stage is a set of
/// registers, which is loaded again as soon as its tile is multiplied.
static Value multiplyTiles(const TileContext &context) {
  ThreadBuilder &b = context.b;
  const ProductPlan &plan = context.plan;
  std::deque<ShareEmitter> factors;
  for (const Factor &factor : plan.factors)
    factors.emplace_back(context, factor);
  int64_t trips = plan.getTrips(), stages = std::min(plan.tiling.stages, trips);
  IndexExpr first = context.split * trips;

  auto type = VectorType::get(context.getSumLayout().size(), kernel::getSumType(plan.element));
  SmallVector<Value> state{arith::ConstantOp::create(b, b.getZeroAttr(type))};
  std::array<size_t, 2> sizes{};
  auto load = [&](const IndexExpr &trip) {
    SmallVector<Value> loaded;
    IndexExpr tile = b.bind(b.emit(first + trip), {0, trips * plan.tiling.splits - 1});
    for (auto [factor, size] : llvm::zip_equal(factors, sizes)) {
      SmallVector<Value> own = factor.load(tile);
      size = own.size();
      loaded.append(own);
    }
    return loaded;
  };
  for (int64_t trip : llvm::seq(stages))
    state.append(load(trip));
  auto advance = [&](MutableArrayRef<Value> now, const IndexExpr &trip, int64_t stage,
                     bool reloads) {
    auto held = now.slice(1 + stage * (sizes[0] + sizes[1]), sizes[0] + sizes[1]);
    Value left = factors[0].compute(first + trip, held.take_front(sizes[0]));
    Value right = factors[1].compute(first + trip, held.drop_front(sizes[0]));
    b.setLoc(plan.part.graph[plan.sum].loc);
    now[0] = kernel::WarpMmaOp::create(b, type, now[0], left, right,
                                       getWarpTiling(plan.tiling).getAttr(b.getContext()));
    if (reloads)
      llvm::copy(load(trip + stages), held.begin());
  };
  int64_t rounds = trips / stages - 1;
  if (rounds > 0)
    state = b.loop(rounds, state, [&](const IndexExpr &round, ValueRange before) {
      SmallVector<Value> now(before);
      for (int64_t stage : llvm::seq(stages))
        advance(now, round * stages + stage, stage, /*reloads=*/true);
      return now;
    });
  for (int64_t trip : llvm::seq(rounds * stages, trips))
    advance(state, trip, trip % stages, trip + stages < trips);
  return state[0];
}

/// Adds the sums of the other warps along the depth to those of the first, in order.
static Lanes addWarps(const TileContext &context, const Lanes &sums) {
  constexpr int64_t kVector = 4;
  ThreadBuilder &b = context.b;
  int64_t others = context.plan.tiling.depthWarps - 1, holders = context.countHolders();
  if (!others)
    return sums;
  Value dense = b.getDense(sums);
  auto count = int64_t(sums.size());
  auto words = VectorType::get(count, b.getI32Type());
  Value array = allocateShared(b, others * holders * count, 32);
  auto locate = [&](const IndexExpr &warp) {
    return llvm::map_to_vector<4>(llvm::seq(count), [&](int64_t i) {
      return warp * holders * count + i / kVector * kVector * holders +
             b.algebra.mod(context.thread, holders) * kVector + i % kVector;
    });
  };
  Value isOther = b.emitTest(context.thread - holders);
  b.guard(isOther, [&] {
    context.memory.store(array, locate(b.algebra.floorDiv(context.thread, holders) - 1),
                         Lanes::of(b.createOrFold<arith::BitcastOp>(words, dense)).getElements());
  });
  gpu::BarrierOp::create(b);
  return Lanes::of(branch(b, isOther, dense.getType(), [&](bool skips) {
    Lanes total = Lanes::of(dense);
    for (int64_t warp : llvm::seq(skips ? 0 : others)) {
      Value bits = b.getDense(b.pack(context.memory.load(array, locate(warp), /*allOrNone=*/true)));
      total = add(b, total, Lanes::of(b.createOrFold<arith::BitcastOp>(dense.getType(), bits)));
    }
    return SmallVector<Value>{b.getDense(total)};
  })[0]);
}

Sums hlogpu::multiplyDirectly(const TileContext &context) {
  const ProductPlan &plan = context.plan;
  kernel::SumLayout layout = context.getSumLayout();
  // The unit gives a lane pairs of columns, which lie a run apart.
  int64_t width = layout.columns.size(), run = plan.getSideRun(plan.factors[1]);
  Lanes sums = Lanes::of(multiplyTiles(context));
  // Rows that are only padding are not worth the exchange.
  int64_t live = llvm::count_if(layout.rows.offsets,
                                [&](int64_t row) { return row < plan.axes[kRow].extent; });
  Lanes total = addWarps(context, sums.select(live * width, [&](size_t lane) {
    int64_t within = int64_t(lane) % (2 * run);
    return lane - within + within % run * 2 + within / run;
  }));
  return {.sums = total.select(layout.size(), [&](size_t lane) { return lane % total.size(); })};
}
