#include "ReductionEmitter.h"

#include "mlir/Dialect/Arith/IR/Arith.h"

using namespace mlir;
using namespace hlogpu;

ReductionEmitter::Partial *ReductionEmitter::find(NodeId reduction, const Fragment &fragment) {
  auto found = llvm::find_if(partials, [&](const Partial &partial) {
    return partial.reduction == reduction &&
           partial.layout.steps[other(axis)].number == fragment.steps[other(axis)].number;
  });
  return found == partials.end() ? nullptr : &*found;
}

LanesList ReductionEmitter::getNeutral(NodeId reduction, Fragment &fragment) {
  const Node &node = part.graph[reduction];
  if (!node.attribute)
    return nodes.get(node.getInits(), fragment);
  return {
      Lanes::splat(arith::ConstantOp::create(b, cast<TypedAttr>(node.attribute)), fragment.size())};
}

LanesList ReductionEmitter::combine(NodeId reduction, const LanesList &lhs, const LanesList &rhs) {
  return nodes.combine(part.graph[reduction].lambda, lhs, rhs);
}

void ReductionEmitter::clear(Fragment &fragment) {
  Fragment layout{fragment.steps};
  if (foldsSteps)
    layout.steps[axis].positions.resize(1);
  for (NodeId reduction : reductions)
    if (!find(reduction, layout))
      partials.push_back({reduction, {layout.steps}, getNeutral(reduction, layout)});
}

Lanes ReductionEmitter::take(const Fragment &layout, const Lanes &value, size_t first,
                             size_t count) const {
  Fragment taken{layout.steps};
  taken.steps[axis].positions.resize(count);
  return value.select(taken.size(), [&](size_t lane) {
    return layout.getLane(axis, first + taken.getPlace(lane, axis),
                          taken.getPlace(lane, other(axis)));
  });
}

/// The factors of the products that a sum adds without rounding them; else none.
static ArrayRef<NodeId> getFactors(const ScalarGraph &graph, NodeId reduction, const Step &along) {
  const Node &term = graph[graph[reduction].getCombined().front()];
  return term.isContracted() && !along.isRagged ? ArrayRef(term.operands) : ArrayRef<NodeId>();
}

ReductionEmitter::Partial ReductionEmitter::getStep(NodeId reduction, Fragment &fragment) {
  ArrayRef<NodeId> factors = getFactors(part.graph, reduction, fragment.steps[axis]);
  if (factors.empty() || !foldsSteps)
    return {reduction, {fragment.steps}, nodes.get(part.graph[reduction].getCombined(), fragment)};
  LanesList x = nodes.get(factors, fragment);
  auto at = [&](size_t side, size_t place) { return take(fragment, x[side], place, 1); };
  Lanes sum = b.map({at(0, 0), at(1, 0)},
                    [&](ValueRange y) { return arith::MulFOp::create(b, y[0], y[1]); });
  for (size_t place : llvm::seq<size_t>(1, fragment.steps[axis].size()))
    sum = nodes.multiplyAdd(at(0, place), at(1, place), sum);
  Partial step{reduction, {fragment.steps}, {sum}};
  step.layout.steps[axis].positions.resize(1);
  return step;
}

void ReductionEmitter::accumulate(Fragment &fragment) {
  Value isValid = b.emitTest(fragment.steps[axis].validity);
  for (NodeId reduction : reductions) {
    Partial *partial = find(reduction, fragment);
    if (ArrayRef<NodeId> factors = getFactors(part.graph, reduction, fragment.steps[axis]);
        !factors.empty() && partial && partial->layout.size() == fragment.size()) {
      LanesList x = nodes.get(factors, fragment);
      partial->values = nodes.select(isValid, {nodes.multiplyAdd(x[0], x[1], partial->values[0])},
                                     partial->values);
      continue;
    }
    Partial step = getStep(reduction, fragment);
    if (const Step &along = fragment.steps[axis]; along.isRagged) {
      Lanes isInside = nodes.testInside(fragment, axis);
      for (auto [value, neutral] : llvm::zip_equal(step.values, getNeutral(reduction, fragment)))
        value = b.map({isInside, value, neutral},
                      [&](ValueRange x) { return arith::SelectOp::create(b, x[0], x[1], x[2]); });
    }
    if (foldsSteps)
      foldLanes(step);
    if (isValid)
      step.values = nodes.select(isValid, step.values, getNeutral(reduction, step.layout));
    if (!partial) {
      partials.push_back({reduction, {step.layout.steps}, step.values});
      continue;
    }
    if (partial->layout.size() != step.layout.size())
      foldLanes(*partial);
    partial->values = combine(reduction, partial->values, step.values);
  }
}

SmallVector<Value> ReductionEmitter::getState() {
  SmallVector<Value> state;
  for (const Partial &partial : partials)
    for (const Lanes &value : partial.values)
      state.push_back(b.getDense(value));
  return state;
}

void ReductionEmitter::setState(ValueRange state) {
  auto next = state.begin();
  for (Partial &partial : partials)
    for (Lanes &value : partial.values)
      value = Lanes::of(*next++);
}

void ReductionEmitter::prepend(ValueRange earlier) {
  for (Partial &partial : partials) {
    size_t count = partial.values.size();
    partial.values =
        combine(partial.reduction, llvm::map_to_vector<2>(earlier.take_front(count), Lanes::of),
                partial.values);
    earlier = earlier.drop_front(count);
  }
}

LanesList
ReductionEmitter::foldInHalves(const Fragment &layout, LanesList values,
                               function_ref<LanesList(const LanesList &, const LanesList &)> join) {
  Fragment rest{layout.steps};
  auto takeAll = [&](size_t first, size_t count) {
    return llvm::map_to_vector<2>(
        values, [&](const Lanes &value) { return take(rest, value, first, count); });
  };
  SmallVector<LanesList> odd;
  for (size_t count = rest.steps[axis].size(); count > 1; count /= 2) {
    if (count % 2)
      odd.push_back(takeAll(count - 1, 1));
    values = join(takeAll(0, count / 2), takeAll(count / 2, count / 2));
    rest.steps[axis].positions.resize(count / 2);
  }
  for (const LanesList &last : odd)
    values = join(values, last);
  return values;
}

/// With their maximum found first, the lanes are rescaled once each and not in every round.
LanesList ReductionEmitter::foldRescaling(const Partial &partial) {
  const Lambda &lambda = part.graph[partial.reduction].lambda;
  const Fragment &layout = partial.layout;
  auto foldBy = [&]<typename Op>(Op, const Lanes &lanes) {
    return foldInHalves(layout, {lanes},
                        [&](const LanesList &lhs, const LanesList &rhs) {
                          return LanesList{b.map({lhs[0], rhs[0]}, [&](ValueRange x) {
                            return Op::create(b, x[0], x[1]);
                          })};
                        })
        .front();
  };
  LanesList folded{foldBy(arith::MaximumFOp(), partial.values.front())};
  Fragment side{{Step{Indices(1)}, Step{Indices(layout.size())}}};
  for (auto [argument, value] : llvm::zip(lambda.arguments, partial.values))
    side.values[argument] = value;
  side.values[lambda.results.front()] = folded.front().select(
      layout.size(), [&](size_t lane) { return layout.getPlace(lane, other(axis)); });
  for (NodeId sum : llvm::drop_begin(lambda.results))
    folded.push_back(foldBy(arith::AddFOp(), nodes.get(part.graph[sum].operands.front(), side)));
  return folded;
}

void ReductionEmitter::foldLanes(Partial &partial) {
  Indices &positions = partial.layout.steps[axis].positions;
  if (positions.size() > 1 && part.graph[partial.reduction].number == Node::kRescales)
    partial.values = foldRescaling(partial);
  else
    partial.values = foldInHalves(partial.layout, partial.values, [&](auto &lhs, auto &rhs) {
      return combine(partial.reduction, lhs, rhs);
    });
  positions.resize(1);
}

/// One op for all, so that they share their barriers.
void ReductionEmitter::combineThreads() {
  llvm::MapVector<NodeId, SmallVector<LanesList>> lists;
  for (const Partial &partial : partials)
    lists[partial.reduction].push_back(partial.values);
  SmallVector<Value> inputs;
  for (NodeId reduction : reductions)
    inputs.append(nodes.concatenate(lists[reduction]));
  const Split &split = part.axes[axis].split;
  auto op = kernel::ReduceOp::create(b, ValueRange(inputs).getTypes(), inputs, split.threads,
                                     part.getStride(axis), split.cluster);
  nodes.buildCombiner(op.getCombiner(), reductions);

  ValueRange totals = op.getResults();
  for (NodeId reduction : reductions) {
    size_t count = lists[reduction].front().size();
    lists[reduction] = NodeEmitter::split(totals.take_front(count), lists[reduction]);
    totals = totals.drop_front(count);
  }
  for (Partial &partial : llvm::reverse(partials))
    partial.values = lists[partial.reduction].pop_back_val();
}

void ReductionEmitter::finish() {
  for (Partial &partial : partials)
    foldLanes(partial);
  if (part.axes[axis].getWorkers() > 1 && !partials.empty())
    combineThreads();
  for (Partial &partial : partials) {
    const Node &node = part.graph[partial.reduction];
    if (node.attribute && part.graph[node.getInits().front()].attribute != node.attribute)
      partial.values =
          combine(partial.reduction, nodes.get(node.getInits(), partial.layout), partial.values);
    nodes.setTotal(partial.reduction, partial.layout.steps[other(axis)], partial.values);
  }
}
