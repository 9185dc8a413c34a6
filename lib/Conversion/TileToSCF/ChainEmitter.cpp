//===- ChainEmitter.cpp - A product whose left factor comes from others ---===//

#include "ChainEmitter.h"
#include "LaneOps.h"
#include "ProductEmitter.h"

#include "mlir/Dialect/Arith/IR/Arith.h"

using namespace mlir;
using namespace hlogpu;

ChainEmitter::ChainEmitter(const TileContext &context, const Nodes &roots)
    : layout(context.plan.getInnerTiling(context.plan.chain->held[0]), context.target.warpSize),
      nodes(context, kRow, kDepth, roots), seen(findKeys(context)), context(context), b(context.b),
      plan(context.plan) {}

Value ChainEmitter::multiply(Value sums, Value lhs, Value rhs, const kernel::Tiling &tiling,
                             bool isLhsTransposed, const Factor &right) {
  return kernel::MmaOp::create(b, sums.getType(), sums, context.tiles, lhs, rhs, plan.element,
                               tiling.getAttr(b.getContext()), isLhsTransposed,
                               plan.liesTransposed(right));
}

Fragment ChainEmitter::multiplyInner(ValueRange stages, const IndexExpr &tile) {
  Fragment fragment{
      {Step{.positions = context.getPositions(layout.rows, context.origin[kRow]), .isRagged = true},
       Step{context.getPositions(layout.columns, tile * plan.tiling.depth)}}};
  // The loads are under way while the matrix unit works.
  nodes->get(nodes.findLoads(plan.axes[kDepth]), fragment);
  for (auto [number, sum, held] : llvm::enumerate(plan.chain->sums, plan.chain->held)) {
    b.setLoc(plan.part.graph[sum].loc);
    Value zeros = b.getDense(splat(b, 0, layout.size()));
    fragment.values[sum] = Lanes::of(multiply(zeros, b.emit(plan.getHeldSize(number)),
                                              stages[number], plan.getInnerTiling(held),
                                              plan.liesTransposed(held), plan.factors[number]));
  }
  return fragment;
}

SmallVector<Value> ChainEmitter::compute(const Fragment &fragment, const IndexExpr &tile,
                                         TypeRange types,
                                         function_ref<SmallVector<Value>(Fragment &)> body) {
  auto build = [&](bool isInside) {
    Fragment own = fragment;
    for (auto [test, outcome] : ArrayRef(plan.chain->tests).take_front(isInside ? SIZE_MAX : 0))
      own.values[test] =
          Lanes::splat(arith::ConstantOp::create(b, b.getBoolAttr(outcome)), own.size());
    return body(own);
  };
  IndexExpr first = tile * plan.tiling.depth;
  Value isInside = b.emitTest({first - seen.innerFirst, seen.innerEnd - first - plan.tiling.depth});
  return isInside ? branch(b, isInside, types, build) : build(/*isInside=*/true);
}

void ChainEmitter::storeOutputs(Fragment &fragment) {
  const auto &[rows, positions] = fragment.steps;
  int64_t depth = plan.axes[kDepth].extent;
  size_t run = std::gcd(layout.columns.lane.weight, depth);
  for (const Output &output : plan.chain->outputs) {
    Indices offsets = nodes->getIndices(output.offset, fragment);
    SmallVector<Element> values =
        context.memory.toStorage(nodes->get(output.values[0], fragment)).getElements();
    for (size_t lane = 0; lane < fragment.size(); lane += run) {
      // Each tile of the columns has the same terms.
      Value exists =
          b.emitTest({context.origin[kColumn] * -1,
                      plan.axes[kRow].extent - 1 - rows.positions[fragment.getPlace(lane, kOuter)],
                      depth - 1 - positions.positions[fragment.getPlace(lane, kInner)]});
      b.guard(exists, [&] {
        context.memory.store(context.memrefs[output.buffers[0]], ArrayRef(offsets).slice(lane, run),
                             ArrayRef(values).slice(lane, run));
      });
    }
  }
}

Value ChainEmitter::multiplyOuter(Value sums, Value left, ValueRange stages) {
  return multiply(sums, left, stages[plan.getRightSlot()], plan.tiling, /*isLhsTransposed=*/false,
                  plan.factors.back());
}

Sums hlogpu::emitChain(const TileContext &context, const Feed &feed) {
  ThreadBuilder &b = context.b;
  const ProductPlan &plan = context.plan;
  Nodes roots = plan.getTerms();
  roots.push_back(plan.chain->padded);
  if (plan.hasTotals())
    roots.push_back(plan.chain->paddedSummand);
  ChainEmitter chain(context, roots);
  int64_t rows = chain.layout.rows.size();
  SmallVector<Value> state{b.getDense(splat(b, 0, context.getSumLayout().size()))};
  SmallVector<Type> types{VectorType::get(chain.layout.size(), plan.element)};
  if (plan.hasTotals())
    types.push_back(state.emplace_back(b.getDense(splat(b, 0, rows))).getType());
  auto compute = [&](Fragment &terms) {
    SmallVector<Value> values{b.getDense(chain.nodes->get(plan.chain->padded, terms))};
    chain.storeOutputs(terms);
    if (plan.hasTotals())
      values.push_back(b.getDense(
          reduceRows<arith::AddFOp>(b, chain.nodes->get(plan.chain->paddedSummand, terms), rows)));
    return values;
  };
  auto step = [&](ValueRange stages, const IndexExpr &tile, ValueRange before) {
    SmallVector<Value> after =
        chain.compute(chain.multiplyInner(stages, tile), tile, types, compute);
    b.setLoc(plan.part.graph[plan.sum].loc);
    if (plan.hasTotals())
      after[1] = arith::AddFOp::create(b, before[1], after[1]);
    after[0] = chain.multiplyOuter(before[0], after[0], stages);
    return after;
  };
  TileRange own = splitTiles(context, chain.seen.tiles);
  state = feed.run(own, state, step);
  Sums sums{.sums = Lanes::of(state[0]), .tiles = own.count};
  if (plan.hasTotals())
    sums.total = reduceAcross<arith::AddFOp>(b, Lanes::of(state[1]), chain.layout.columns.lane);
  return sums;
}
