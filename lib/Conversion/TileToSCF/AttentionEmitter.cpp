//===- AttentionEmitter.cpp - Two products with a softmax between them ----===//
//
// The queries stay in shared memory while the tiles of keys and values pass by. The scores of a
// tile are sums in registers, where they become the weights, and so the next product's left factor.
//
//===----------------------------------------------------------------------===//

#include "KeyEmitter.h"
#include "LaneOps.h"
#include "ProductEmitter.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

#include <numbers>

using namespace mlir;
using namespace hlogpu;

static Lanes splat(ThreadBuilder &b, float value, size_t count) {
  return Lanes::splat(arith::ConstantOp::create(b, b.getF32FloatAttr(value)), count);
}

/// `value`, but 0 where the maximum is -inf.
static Lanes zeroIfEmpty(ThreadBuilder &b, const Lanes &maximum, const Lanes &value) {
  return b.map({maximum, splat(b, -INFINITY, value.size()), splat(b, 0, value.size()), value},
               [&](ValueRange x) {
                 Value isEmpty = arith::CmpFOp::create(b, arith::CmpFPredicate::OEQ, x[0], x[1]);
                 return arith::SelectOp::create(b, isEmpty, x[2], x[3]);
               });
}

/// The weights are scaled down by so many bits, after which they add up to less than 1. Their sums
/// of values then stay finite, as those of the program's normalised weights do, even while masked
/// keys are the highest so far. No sum of f16 values overflows, and its weights have no bits to
/// spare.
static int getHeadroom(const ProductPlan &plan) {
  return plan.element.isF16() ? 0 : int(llvm::Log2_64_Ceil(plan.axes[kDepth].extent)) + 1;
}

/// `exp(value - maximum) / 2^headroom`, which is 0 where both are -inf. The difference comes first,
/// since a mask near the lowest number would overflow in any other order.
static Lanes weigh(ThreadBuilder &b, const Lanes &value, const Lanes &maximum, int headroom = 0) {
  Lanes difference = apply<arith::SubFOp>(b, value, zeroIfEmpty(b, maximum, maximum));
  Lanes power = b.map({difference, splat(b, std::numbers::log2e_v<float>, value.size()),
                       splat(b, -float(headroom), value.size())},
                      [&](ValueRange x) { return math::FmaOp::create(b, x[0], x[1], x[2]); });
  return b.map(power, [&](ValueRange x) {
    return math::Exp2Op::create(b, x[0], arith::FastMathFlags::afn);
  });
}

/// Repeats the value of each row, to `count` lanes in all.
static Lanes spread(const Lanes &rows, size_t count) {
  return rows.select(count, [&](size_t lane) { return lane / (count / rows.size()); });
}

namespace {

class AttentionEmitter {
public:
  explicit AttentionEmitter(const TileContext &context)
      : context(context), b(context.b), plan(context.plan), softmax(*plan.softmax),
        scoreLayout(plan.getScoreTiling(), context.target.warpSize),
        nodes(context, kRow, kDepth, {softmax.score, softmax.candidate}), seen(findKeys(context)) {}

  Sums run(const Feed &feed);

private:
  /// The scores of a tile, and the thread's maximum of each row.
  std::array<Lanes, 2> score(Value keys, const IndexExpr &tile);
  Value multiply(Value sums, Value lhs, Value rhs, const kernel::Tiling &tiling,
                 bool isLhsTransposed, const Factor &factor) {
    return kernel::MmaOp::create(b, sums.getType(), sums, context.tiles, lhs, rhs, plan.element,
                                 tiling.getAttr(b.getContext()), isLhsTransposed,
                                 plan.liesTransposed(factor));
  }

  const TileContext &context;
  ThreadBuilder &b;
  const ProductPlan &plan;
  const Softmax &softmax;
  kernel::SumLayout scoreLayout;
  MatrixEmitter nodes;
  Keys seen;
};

} // namespace

std::array<Lanes, 2> AttentionEmitter::score(Value keys, const IndexExpr &tile) {
  IndexExpr firstKey = tile * plan.tiling.depth;
  Fragment fragment{{Step{.positions = context.getPositions(scoreLayout.rows, context.origin[kRow]),
                          .isRagged = true},
                     Step{context.getPositions(scoreLayout.columns, firstKey)}}};
  nodes->get(nodes.findLoads(plan.axes[kDepth]), fragment);
  b.setLoc(plan.part.graph[softmax.product].loc);
  fragment.values[softmax.product] = Lanes::of(
      multiply(b.getDense(splat(b, 0, fragment.size())), b.emit(0), keys, plan.getScoreTiling(),
               plan.liesTransposed(softmax.queries), plan.factors[0]));

  size_t rows = scoreLayout.rows.size();
  auto compute = [&](bool isInside) {
    Fragment own = fragment;
    for (auto [test, outcome] : ArrayRef(softmax.tests).take_front(isInside ? SIZE_MAX : 0))
      own.values[test] =
          Lanes::splat(arith::ConstantOp::create(b, b.getBoolAttr(outcome)), own.size());
    Value scores = b.getDense(nodes->get(softmax.score, own));
    Lanes maximum = reduceRows<arith::MaxNumFOp>(b, nodes->get(softmax.candidate, own), rows);
    return SmallVector<Value>{scores, b.getDense(maximum)};
  };
  Value isInside =
      b.emitTest({firstKey - seen.innerFirst, seen.innerEnd - firstKey - plan.tiling.depth});
  std::array types{fragment.values[softmax.product].data.getType(),
                   b.getDense(splat(b, 0, rows)).getType()};
  SmallVector<Value> results =
      isInside ? branch(b, isInside, types, compute) : compute(/*isInside=*/true);
  return {Lanes::of(results[0]), Lanes::of(results[1])};
}

Sums AttentionEmitter::run(const Feed &feed) {
  size_t rows = scoreLayout.rows.size();
  size_t size = context.getSumLayout().size();
  SmallVector<Value> state{b.getDense(splat(b, 0, size)), b.getDense(splat(b, -INFINITY, rows)),
                           b.getDense(splat(b, 0, rows))};
  auto step = [&](ValueRange stages, const IndexExpr &tile, ValueRange before) {
    auto [scores, highest] = score(stages[0], tile);
    b.setLoc(plan.part.graph[plan.sum].loc);
    Lanes maximum = apply<arith::MaxNumFOp>(
        b, Lanes::of(before[1]),
        reduceAcross<arith::MaxNumFOp>(b, highest, scoreLayout.columns.lane));
    Lanes decay = weigh(b, Lanes::of(before[1]), maximum);
    Lanes weights = weigh(b, scores, spread(maximum, scores.size()), getHeadroom(plan));
    Lanes total = apply<arith::AddFOp>(b, apply<arith::MulFOp>(b, Lanes::of(before[2]), decay),
                                       reduceRows<arith::AddFOp>(b, weights, rows));
    Value sums = b.getDense(apply<arith::MulFOp>(b, Lanes::of(before[0]), spread(decay, size)));
    Value left = b.getDense(weights);
    if (!plan.element.isF32())
      left = arith::TruncFOp::create(b, b.getTypeLike(left, plan.element), left);
    return SmallVector<Value>{multiply(sums, left, stages[1], plan.tiling, false, plan.factors[1]),
                              b.getDense(maximum), b.getDense(total)};
  };
  IndexExpr tiles = visitKeys(
      context, seen, state,
      [&](const TileRange &range, ValueRange before) { return feed.run(range, before, step); },
      [&](ValueRange sofar) {
        Indices own = context.getPositions(scoreLayout.rows, context.origin[kRow]);
        return feed.vote(mayWeighSkipped(context, seen, own, Lanes::of(sofar[1])));
      });
  return {Lanes::of(state[0]), Lanes::of(state[1]),
          reduceAcross<arith::AddFOp>(b, Lanes::of(state[2]), scoreLayout.columns.lane), tiles};
}

Sums hlogpu::emitAttention(const TileContext &context, const Feed &feed) {
  return AttentionEmitter(context).run(feed);
}

Sums hlogpu::mergeAttention(ThreadBuilder &b, const ProductPlan &plan, ArrayRef<Sums> parts) {
  const Softmax &softmax = *plan.softmax;
  Sums all = parts.front();
  for (const Sums &part : parts.drop_front())
    all.maximum = apply<arith::MaxNumFOp>(b, all.maximum, part.maximum);
  for (auto [number, part] : llvm::enumerate(parts.take_front(parts.size() > 1 ? SIZE_MAX : 0))) {
    Lanes decay = weigh(b, part.maximum, all.maximum);
    for (Lanes Sums::*field : {&Sums::sums, &Sums::total}) {
      Lanes term = apply<arith::MulFOp>(b, part.*field, decay);
      all.*field = number ? apply<arith::AddFOp>(b, all.*field, term) : term;
    }
  }
  // A row of -inf has no weights here, and NaN for them in the program.
  Lanes restore = splat(b, std::ldexp(1.0F, getHeadroom(plan)), all.total.size());
  Lanes scale =
      softmax.isNormalized
          ? apply<arith::DivFOp>(b, splat(b, 1, all.total.size()), all.total)
          : apply<arith::MulFOp>(b, apply<arith::DivFOp>(b, all.total, all.total), restore);
  all.total = apply<arith::MulFOp>(b, all.total, restore);
  if (softmax.live)
    scale = zeroIfEmpty(b, all.maximum, scale);
  all.sums = apply<arith::MulFOp>(b, all.sums, scale);
  return all;
}
