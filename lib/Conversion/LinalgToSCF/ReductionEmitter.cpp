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
  return {Lanes::splat(arith::ConstantOp::create(b, cast<TypedAttr>(node.attribute)), fragment.size())};
}

LanesList ReductionEmitter::combine(NodeId reduction, const LanesList &lhs, const LanesList &rhs) {
  LanesList arguments = lhs;
  arguments.append(rhs);
  return nodes.call(part.graph[reduction].lambda, arguments);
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
      for (auto [value, neutral] : llvm::zip_equal(values, getNeutral(reduction, fragment)))
        value = b.map({value, neutral}, [&](ValueRange x) {
          return arith::SelectOp::create(b, isValid, x[0], x[1]);
        });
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
        return layout.getLane(axis, first + taken.getPlace(lane, axis), taken.getPlace(lane, other(axis)));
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
  SmallVector<Value> inputs;
  for (NodeId reduction : reductions) {
    for (size_t number : llvm::seq(part.graph[reduction].lambda.results.size())) {
      SmallVector<Element> elements;
      for (Partial &partial : partials)
        if (const Lanes &value = partial.values[number]; partial.reduction == reduction)
          for (size_t lane : llvm::seq(value.size()))
            elements.push_back(value[lane]);
      inputs.push_back(b.getDense(b.pack(elements)));
    }
  }
  const Split &split = part.axes[axis].split;
  int64_t stride = axis == kOuter ? part.axes[kInner].split.threads : 1;
  auto op = kernel::ReduceOp::create(b, ValueRange(inputs).getTypes(), inputs, split.threads, stride, split.cluster);

  OpBuilder::InsertionGuard restore(b);
  Block *combiner = b.createBlock(&op.getCombiner());
  std::array<LanesList, 2> sides;
  for (LanesList &side : sides)
    for (Value input : inputs)
      side.push_back(Lanes::of(combiner->addArgument(getElementTypeOrSelf(input), b.getLoc())));
  SmallVector<Value> results;
  for (NodeId reduction : reductions) {
    size_t first = results.size(), count = part.graph[reduction].lambda.results.size();
    auto slice = [&](ArrayRef<Lanes> side) { return LanesList(side.slice(first, count)); };
    for (const Lanes &result : combine(reduction, slice(sides[0]), slice(sides[1])))
      results.push_back(b.getDense(result));
    size_t start = 0;
    for (Partial &partial : partials) {
      if (partial.reduction != reduction)
        continue;
      for (auto [value, total] : llvm::zip(partial.values, op.getResults().drop_front(first)))
        value = Lanes::of(total).select(value.size(), [&](size_t lane) { return start + lane; });
      start += partial.layout.size();
    }
  }
  kernel::YieldOp::create(b, results);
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
