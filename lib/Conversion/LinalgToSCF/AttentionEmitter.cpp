//===- AttentionEmitter.cpp - Two products with a softmax between them ----===//
//
// The queries stay in shared memory while the tiles of keys and values pass by. The scores of a
// tile are sums in registers, where they become the weights, and so the next product's left factor.
//
//===----------------------------------------------------------------------===//

#include "ProductEmitter.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

#include <numbers>

using namespace mlir;
using namespace hlogpu;

template <typename Op>
static Lanes apply(ThreadBuilder &b, const Lanes &lhs, const Lanes &rhs) {
  return b.map({lhs, rhs}, [&](ValueRange x) { return Op::create(b, x[0], x[1]); });
}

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

/// `exp(value - maximum)`, which is 0 where both are -inf. The difference comes first, since a mask
/// near the lowest number would overflow in any other order.
static Lanes weigh(ThreadBuilder &b, const Lanes &value, const Lanes &maximum) {
  Lanes difference = apply<arith::SubFOp>(b, value, zeroIfEmpty(b, maximum, maximum));
  Lanes power =
      apply<arith::MulFOp>(b, difference, splat(b, std::numbers::log2e_v<float>, value.size()));
  return b.map(power, [&](ValueRange x) {
    return math::Exp2Op::create(b, x[0], arith::FastMathFlags::afn);
  });
}

/// Combines `value` across the threads of a warp that `lane` tells apart.
template <typename Op>
static Lanes reduceAcross(ThreadBuilder &b, const Lanes &value, kernel::Share::Digit lane) {
  Value input = b.getDense(value);
  Type element = getElementTypeOrSelf(input);
  auto reduce = kernel::ReduceOp::create(b, input.getType(), input, lane.count, lane.stride, 1);
  OpBuilder::InsertionGuard restore(b);
  Block *body =
      b.createBlock(&reduce.getCombiner(), {}, {element, element}, {b.getLoc(), b.getLoc()});
  kernel::YieldOp::create(b, Value(Op::create(b, body->getArgument(0), body->getArgument(1))));
  return Lanes::of(reduce.getResult(0));
}

/// Combines each of `rows` equal runs of `values`, as a tree.
template <typename Op>
static Lanes reduceRows(ThreadBuilder &b, Lanes values, size_t rows) {
  for (size_t length = values.size() / rows; length > 1;) {
    size_t parts = length % 2 ? length : 2, next = length / parts;
    auto getPart = [&](size_t part) {
      return values.select(rows * next,
                           [&](size_t i) { return i / next * length + part * next + i % next; });
    };
    Lanes combined = getPart(0);
    for (size_t part : llvm::seq<size_t>(1, parts))
      combined = apply<Op>(b, combined, getPart(part));
    values = combined;
    length = next;
  }
  return values;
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

  Sums run(Trips trips);

private:
  /// The scores of a tile, and the thread's maximum of each row.
  std::array<Lanes, 2> score(Value keys, const IndexExpr &tile);
  Value multiply(Value sums, Value lhs, Value rhs, const kernel::Tiling &tiling,
                 bool isLhsTransposed, const Factor &factor) {
    return kernel::MmaOp::create(b, sums.getType(), sums, context.tiles, lhs, rhs, plan.element,
                                 tiling.getAttr(b.getContext()), isLhsTransposed,
                                 factor.isTransposed);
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

/// Each warp looks at all rows of the block, so all get the same answer without a barrier.
Keys hlogpu::findKeys(const TileContext &context) {
  ThreadBuilder &b = context.b;
  const ProductPlan &plan = context.plan;
  const Softmax &softmax = *plan.softmax;
  int64_t keys = plan.axes[kDepth].extent, warpSize = context.target.warpSize;
  if (softmax.tests.size() == 1)
    return {{0, plan.countTiles(kDepth)}, 0, keys};
  MatrixEmitter ranges(context, kDepth, kRow,
                       {softmax.first, softmax.end, softmax.innerFirst, softmax.innerEnd});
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
    return b.bind(reduceAcross<Op>(b, own, {1, warpSize, 1})[0], {0, keys});
  };
  int64_t depth = plan.tiling.depth;
  IndexExpr first = b.algebra.floorDiv(combine(arith::MinSIOp(), softmax.first), depth);
  IndexExpr end = b.algebra.floorDiv(combine(arith::MaxSIOp(), softmax.end) + depth - 1, depth);
  Value count = arith::MaxSIOp::create(b, b.emit(end - first), b.emit(0));
  return {{first, b.bind(count, {0, plan.countTiles(kDepth)})},
          combine(arith::MaxSIOp(), softmax.innerFirst),
          combine(arith::MinSIOp(), softmax.innerEnd)};
}

std::array<Lanes, 2> AttentionEmitter::score(Value keys, const IndexExpr &tile) {
  IndexExpr firstKey = tile * plan.tiling.depth;
  Fragment fragment{{Step{.positions = context.getPositions(scoreLayout.rows, context.origin[kRow]),
                          .isRagged = true},
                     Step{context.getPositions(scoreLayout.columns, firstKey)}}};
  nodes->get(nodes.findLoads(plan.axes[kDepth]), fragment);
  b.setLoc(plan.part.graph[softmax.product].loc);
  fragment.values[softmax.product] =
      Lanes::of(multiply(b.getDense(splat(b, 0, fragment.size())), b.emit(0), keys,
                         plan.getScoreTiling(), softmax.queries.isTransposed, plan.factors[0]));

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

Sums AttentionEmitter::run(Trips trips) {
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
    Lanes weights = weigh(b, scores, spread(maximum, scores.size()));
    Lanes total = apply<arith::AddFOp>(b, apply<arith::MulFOp>(b, Lanes::of(before[2]), decay),
                                       reduceRows<arith::AddFOp>(b, weights, rows));
    Value sums = b.getDense(apply<arith::MulFOp>(b, Lanes::of(before[0]), spread(decay, size)));
    Value left = b.getDense(weights);
    if (!plan.element.isF32())
      left = arith::TruncFOp::create(b, b.getTypeLike(left, plan.element), left);
    return SmallVector<Value>{multiply(sums, left, stages[1], plan.tiling, false, plan.factors[1]),
                              b.getDense(maximum), b.getDense(total)};
  };
  state = trips(seen.tiles, state, step);
  return {Lanes::of(state[0]), Lanes::of(state[1]),
          reduceAcross<arith::AddFOp>(b, Lanes::of(state[2]), scoreLayout.columns.lane)};
}

Sums hlogpu::emitAttention(const TileContext &context, Trips trips) {
  return AttentionEmitter(context).run(trips);
}

Sums hlogpu::mergeAttention(ThreadBuilder &b, const Softmax &softmax, ArrayRef<Sums> parts) {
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
  Lanes divisor = all.total;
  if (!softmax.isNormalized)
    divisor = b.map(all.total, [&](ValueRange x) { return arith::DivFOp::create(b, x[0], x[0]); });
  Lanes scale = apply<arith::DivFOp>(b, splat(b, 1, divisor.size()), divisor);
  if (softmax.mayBeEmpty)
    scale = zeroIfEmpty(b, all.maximum, scale);
  all.sums = apply<arith::MulFOp>(b, all.sums, scale);
  return all;
}
