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
  for (NodeId reduction : reductions)
    if (!find(reduction, fragment))
      partials.push_back({reduction, {fragment.steps}, getNeutral(reduction, fragment)});
}

void ReductionEmitter::accumulate(Fragment &fragment) {
  Value isValid = b.emitTest(fragment.steps[axis].validity);
  for (NodeId reduction : reductions) {
    LanesList values = nodes.get(part.graph[reduction].getCombined(), fragment);
    if (isValid)
      values = nodes.select(isValid, values, getNeutral(reduction, fragment));
    Partial *partial = find(reduction, fragment);
    if (!partial) {
      partials.push_back({reduction, {fragment.steps}, values});
      continue;
    }
    if (partial->layout.size() != fragment.size())
      foldLanes(*partial);
    partial->values = combine(reduction, partial->values, values);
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

/// Halves the lanes along the axis until one is left.
void ReductionEmitter::foldLanes(Partial &partial) {
  Fragment &layout = partial.layout;
  auto take = [&](size_t first, size_t count) {
    Fragment taken{layout.steps};
    taken.steps[axis].positions.resize(count);
    return llvm::map_to_vector<2>(partial.values, [&](const Lanes &value) {
      return value.select(taken.size(), [&](size_t lane) {
        return layout.getLane(axis, first + taken.getPlace(lane, axis),
                              taken.getPlace(lane, other(axis)));
      });
    });
  };
  SmallVector<LanesList> odd;
  for (size_t count = layout.steps[axis].size(); count > 1; count /= 2) {
    if (count % 2)
      odd.push_back(take(count - 1, 1));
    partial.values = combine(partial.reduction, take(0, count / 2), take(count / 2, count / 2));
    layout.steps[axis].positions.resize(count / 2);
  }
  for (const LanesList &values : odd)
    partial.values = combine(partial.reduction, partial.values, values);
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
