//===- AttentionEmitter.cpp - A chain with a softmax in it ----------------===//

#include "ChainEmitter.h"
#include "LaneOps.h"
#include "ProductEmitter.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

#include <numbers>

using namespace mlir;
using namespace hlogpu;

/// `value`, but `otherwise` where `tested` is `number`.
static Lanes replace(ThreadBuilder &b, const Lanes &tested, float number, float otherwise,
                     const Lanes &value) {
  return b.map({tested, splat(b, number, value.size()), splat(b, otherwise, value.size()), value},
               [&](ValueRange x) {
                 Value isEqual = arith::CmpFOp::create(b, arith::CmpFPredicate::OEQ, x[0], x[1]);
                 return arith::SelectOp::create(b, isEqual, x[2], x[3]);
               });
}

static Lanes zeroIfEmpty(ThreadBuilder &b, const Lanes &maximum, const Lanes &value) {
  return replace(b, maximum, -INFINITY, 0, value);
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

/// Calls `body` with the op that takes the softmax's maxima.
static Lanes withMaximum(const Softmax &softmax, auto body) {
  return softmax.needsMaximum ? body(arith::MaximumFOp()) : body(arith::MaxNumFOp());
}

static Value narrow(ThreadBuilder &b, const Lanes &lanes, Type element) {
  Value dense = b.getDense(lanes);
  return element.isF32() ? dense : arith::TruncFOp::create(b, b.getTypeLike(dense, element), dense);
}

Sums hlogpu::emitAttention(const TileContext &context, const Feed &feed) {
  ThreadBuilder &b = context.b;
  const ProductPlan &plan = context.plan;
  const Softmax &softmax = *plan.softmax;
  Nodes roots{plan.chain->padded, softmax.candidate};
  if (softmax.scaling)
    roots.push_back(softmax.scaled);
  ChainEmitter chain(context, feed, roots);
  size_t rows = chain.layout.rows.size(), size = context.getSumLayout().size();
  SmallVector<Value> state{b.getDense(splat(b, 0, size)), b.getDense(splat(b, -INFINITY, rows)),
                           b.getDense(splat(b, 0, rows))};
  auto score = [&](Fragment &terms) {
    Value scores = b.getDense(chain.nodes->get(plan.chain->padded, terms));
    Lanes maximum = withMaximum(softmax, [&]<typename Op>(Op) {
      return reduceRows<Op>(b, chain.nodes->get(softmax.candidate, terms), rows);
    });
    return SmallVector<Value>{scores, b.getDense(maximum)};
  };
  auto getLeft = [&](const Lanes &weights, Fragment &terms) {
    if (!softmax.scaling)
      return narrow(b, weights, plan.element);
    NodeId weight = softmax.scaling->front();
    terms.values[weight] = Lanes::of(narrow(b, weights, plan.part.graph[weight].type));
    return b.getDense(chain.nodes->get(softmax.scaled, terms));
  };
  auto step = [&](ValueRange stages, const IndexExpr &tile, ValueRange before) {
    Value sums = before[0];
    Fragment terms = chain.multiplyInner(stages, tile, sums);
    std::array types{terms.values[plan.chain->sums[0]].data.getType(), before[1].getType()};
    SmallVector<Value> scored = chain.compute(terms, tile, types, score);
    Lanes scores = Lanes::of(scored[0]);
    b.setLoc(plan.part.graph[plan.sum].loc);
    Lanes maximum = withMaximum(softmax, [&]<typename Op>(Op) {
      return apply<Op>(b, Lanes::of(before[1]),
                       reduceAcross<Op>(b, Lanes::of(scored[1]), chain.layout.columns.lane));
    });
    Lanes decay = weigh(b, Lanes::of(before[1]), maximum);
    Lanes weights = weigh(b, scores, spread(maximum, scores.size()), getHeadroom(plan));
    Lanes total = apply<arith::AddFOp>(b, apply<arith::MulFOp>(b, Lanes::of(before[2]), decay),
                                       reduceRows<arith::AddFOp>(b, weights, rows));
    sums = b.getDense(apply<arith::MulFOp>(b, Lanes::of(sums), spread(decay, size)));
    return SmallVector<Value>{chain.multiplyOuter(sums, getLeft(weights, terms), stages),
                              b.getDense(maximum), b.getDense(total)};
  };
  IndexExpr tiles = visitKeys(
      context, chain.seen, state,
      [&](const TileRange &range, ValueRange before) { return feed.run(range, before, step); },
      [&](ValueRange sofar) {
        Indices own = context.getPositions(chain.layout.rows, context.origin[kRow]);
        return feed.vote(mayWeighSkipped(context, chain.seen, own, Lanes::of(sofar[1])));
      });
  return {Lanes::of(state[0]), Lanes::of(state[1]),
          reduceAcross<arith::AddFOp>(b, Lanes::of(state[2]), chain.layout.columns.lane),
          /*sibling=*/{}, tiles};
}

Sums hlogpu::mergeAttention(ThreadBuilder &b, const ProductPlan &plan, ArrayRef<Sums> parts) {
  const Softmax &softmax = *plan.softmax;
  Sums all = parts.front();
  for (const Sums &part : parts.drop_front())
    all.maximum = withMaximum(
        softmax, [&]<typename Op>(Op) { return apply<Op>(b, all.maximum, part.maximum); });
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
  // The program's statistics of such a row are -inf and NaN, unless no key of it is live.
  Lanes maximum = replace(b, all.total, 0, -INFINITY, all.maximum);
  Lanes total = replace(b, all.total, 0, NAN, all.total);
  all.total = softmax.live ? zeroIfEmpty(b, all.maximum, total) : total;
  all.maximum = maximum;
  return all;
}
