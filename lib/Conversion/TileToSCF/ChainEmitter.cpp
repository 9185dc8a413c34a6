//===- ChainEmitter.cpp - A product whose left factor comes from others ---===//

#include "ChainEmitter.h"
#include "LaneOps.h"
#include "ProductEmitter.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;
using namespace hlogpu;

ChainEmitter::ChainEmitter(const TileContext &context, const Feed &feed, const Nodes &roots)
    : layout(context.plan.getInnerTiling(context.plan.chain->held[0]), context.target.warpSize),
      nodes(context, kRow, kDepth, roots), seen(findKeys(context)), context(context), feed(feed),
      b(context.b), plan(context.plan),
      invariant{{Step{.positions = context.getPositions(layout.rows, context.origin[kRow]),
                      .isRagged = true},
                 Step{Indices(layout.columns.size())}}} {
  const ScalarGraph &graph = plan.part.graph;
  for (NodeId id : graph.collect(roots))
    if (graph[id].kind == Node::Load && !plan.dependsOn(id, kDepth))
      nodes->get(id, invariant);
}

Value ChainEmitter::multiply(Value sums, Value lhs, Value rhs, const kernel::Tiling &tiling,
                             bool isLhsTransposed, bool isRhsTransposed) {
  return kernel::MmaOp::create(b, sums.getType(), sums, context.tiles, lhs, rhs, plan.element,
                               tiling.getAttr(b.getContext()), isLhsTransposed, isRhsTransposed,
                               /*async=*/plan.tiling.isBulk);
}

Fragment ChainEmitter::multiplyInner(ValueRange stages, const IndexExpr &tile,
                                     MutableArrayRef<Value> sums) {
  Fragment fragment = invariant;
  fragment.steps[kInner].positions = context.getPositions(layout.columns, tile * plan.tiling.depth);
  // The loads are under way while the matrix unit works.
  nodes->get(nodes.findLoads(plan.axes[kDepth]), fragment);
  SmallVector<Value> all;
  for (auto [number, sum, held] : llvm::enumerate(plan.chain->sums, plan.chain->held)) {
    b.setLoc(plan.part.graph[sum].loc);
    Value zeros = b.getDense(splat(b, 0, layout.size()));
    all.push_back(multiply(zeros, context.held[number], stages[number], plan.getInnerTiling(held),
                           plan.liesTransposed(held), plan.liesTransposed(plan.factors[number])));
  }
  llvm::append_range(all, sums);
  all = feed.await(all, 0);
  llvm::copy(ArrayRef(all).take_back(sums.size()), sums.begin());
  for (auto [sum, value] : llvm::zip(plan.chain->sums, all))
    fragment.values[sum] = Lanes::of(value);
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
  // LLVM would take a vector of narrow elements apart where two branches meet.
  auto inWords = [&](Type type) -> Type {
    auto vector = dyn_cast<VectorType>(type);
    bool isNarrow = vector && vector.getElementTypeBitWidth() == 16;
    return isNarrow ? VectorType::get(vector.getNumElements() / 2, b.getI32Type()) : type;
  };
  auto cast = [&](ValueRange values, TypeRange to) {
    return llvm::map_to_vector(llvm::seq(to.size()), [&](size_t i) {
      return values[i].getType() == to[i] ? values[i]
                                          : vector::BitCastOp::create(b, to[i], values[i]);
    });
  };
  IndexExpr first = tile * plan.tiling.depth;
  Value isInside = b.emitTest({first - seen.innerFirst, seen.innerEnd - first - plan.tiling.depth});
  if (!isInside)
    return build(/*isInside=*/true);
  auto words = llvm::map_to_vector(types, inWords);
  return cast(branch(b, isInside, words, [&](bool holds) { return cast(build(holds), words); }),
              types);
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
                  plan.liesTransposed(plan.factors.back()));
}

Value ChainEmitter::multiplySibling(Value sums, Value left, ValueRange stages) {
  size_t number = plan.chain->sibling->sharing;
  return multiply(sums, left, stages[number], plan.tiling, /*isLhsTransposed=*/false,
                  !plan.liesTransposed(plan.factors[number]));
}

/// The loop's state has the sums, and then the sibling's or the totals.
Sums hlogpu::emitChain(const TileContext &context, const Feed &feed) {
  ThreadBuilder &b = context.b;
  const ProductPlan &plan = context.plan;
  const std::optional<Chain::Sibling> &sibling = plan.chain->sibling;
  Nodes lefts{plan.chain->padded}, roots = plan.getTerms();
  if (sibling)
    lefts.push_back(sibling->padded);
  roots.append(lefts);
  if (plan.hasTotals())
    roots.push_back(plan.chain->paddedSummand);
  ChainEmitter chain(context, feed, roots);
  int64_t rows = chain.layout.rows.size();
  SmallVector<Value> state(lefts.size(), b.getDense(splat(b, 0, context.getSumLayout().size())));
  SmallVector<Type> types(lefts.size(), VectorType::get(chain.layout.size(), plan.element));
  if (plan.hasTotals())
    types.push_back(state.emplace_back(b.getDense(splat(b, 0, rows))).getType());
  auto compute = [&](Fragment &terms) {
    auto values = llvm::map_to_vector(chain.nodes->get(lefts, terms),
                                      [&](const Lanes &left) { return b.getDense(left); });
    chain.storeOutputs(terms);
    if (plan.hasTotals())
      values.push_back(b.getDense(
          reduceRows<arith::AddFOp>(b, chain.nodes->get(plan.chain->paddedSummand, terms), rows)));
    return values;
  };
  auto step = [&](ValueRange stages, const IndexExpr &tile, ValueRange before) {
    SmallVector<Value> sums(before.take_front(lefts.size()));
    SmallVector<Value> after =
        chain.compute(chain.multiplyInner(stages, tile, sums), tile, types, compute);
    b.setLoc(plan.part.graph[plan.sum].loc);
    if (plan.hasTotals())
      after[1] = arith::AddFOp::create(b, before[1], after[1]);
    after[0] = chain.multiplyOuter(sums[0], after[0], stages);
    if (sibling)
      after[1] = chain.multiplySibling(sums[1], after[1], stages);
    return after;
  };
  TileRange own = splitTiles(context, chain.seen.tiles);
  state = feed.run(own, state, step);
  Sums sums{.sums = Lanes::of(state[0]), .tiles = own.count};
  if (sibling)
    sums.sibling = Lanes::of(state[1]);
  if (plan.hasTotals())
    sums.total = reduceAcross<arith::AddFOp>(b, Lanes::of(state[1]), chain.layout.columns.lane);
  return sums;
}
