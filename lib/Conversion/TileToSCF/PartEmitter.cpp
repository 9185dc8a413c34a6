//===- PartEmitter.cpp - Walks one thread over its share of a part's space ===//
//
// A sweep visits some steps of each axis with everything in registers: it issues the loads, runs
// the cooperative nodes in order, and stores. If the schedule covers the domain without a loop,
// that is the whole part. Otherwise each reduction along the looped axis that others wait for
// costs one more pass of the loop, with a sweep in each trip.
//
//===----------------------------------------------------------------------===//

#include "PartEmitter.h"
#include "ExchangeEmitter.h"
#include "LimitEmitter.h"
#include "ReductionEmitter.h"
#include "ScanEmitter.h"
#include "ScatterEmitter.h"
#include "TreeLoop.h"

#include "mlir/Dialect/Arith/IR/Arith.h"

using namespace mlir;
using namespace hlogpu;

namespace {

using Steps = SmallVector<Step, 1>;
using Outputs = SmallVector<const Output *>;
/// For each buffer, offsets and what goes there.
using Stores = llvm::MapVector<unsigned, std::pair<Indices, SmallVector<Element>>>;

class PartEmitter {
public:
  PartEmitter(ThreadBuilder &b, const Part &part, ArrayRef<Buffer> buffers, ArrayRef<Value> memrefs,
              const PlanOptions &options, const IndexExpr &block, const IndexExpr &thread);

  void enter(const MemberPlace &member);
  void run();
  void finish() {
    for (ScatterEmitter &scatter : llvm::make_second_range(scatters))
      scatter.finish();
  }

private:
  /// Where the thread stands along one axis.
  struct Place {
    IndexExpr block, worker;
    /// The positions before the first vector.
    IndexExpr head;
  };

  void alignRows(const Steps &rows);
  IndexExpr getTile(AxisId id, const IndexExpr &trip) const;
  /// Builds `body` unless the thread has only padding along an axis without a loop.
  void unlessIdle(AxisId id, function_ref<void()> body);
  /// The run-time size of an axis, unless a head might reach past it.
  std::optional<IndexExpr> getLiveExtent(AxisId id) const {
    return places[id].head == 0 ? limits.getLiveExtent(id) : std::nullopt;
  }
  Steps getSteps(AxisId id, const IndexExpr &trip);
  Steps getEdgeSteps(AxisId id);
  Steps getAllSteps(AxisId id);
  /// A step at which only what does not depend on the axis is computed.
  Step getStandIn(AxisId id) const { return {Indices(part.axes[id].split.vector)}; }
  std::vector<unsigned> countBefore(function_ref<bool(NodeId)> counts) const;

  /// The nodes that a sweep computes, in order.
  std::vector<NodeId> findNeeded(const Outputs &outputs, const Nodes &carried, Fragment &fragment);
  void runPasses(AxisId looped, std::array<Steps, 2> steps);
  Nodes findLeadingLoads(ArrayRef<NodeId> needed) const;
  void hoistLoops(AxisId looped, ArrayRef<NodeId> needed, std::vector<Fragment> fragments);
  void runLoop(AxisId looped, std::array<Steps, 2> steps, const Outputs &outputs,
               const Nodes &carried, ReductionEmitter &carrier);
  Outputs exchange(MutableArrayRef<Fragment> fragments, const Outputs &outputs);
  void sweep(std::vector<Fragment> fragments, Outputs outputs, const Nodes &carried = {},
             ReductionEmitter *carrier = nullptr);
  Stores collectStores(Fragment &fragment, const Outputs &outputs,
                       function_ref<bool(size_t)> isStored);
  void store(Fragment &fragment, const Outputs &outputs);

  ThreadBuilder &b;
  const Part &part;
  const ScalarGraph &graph;
  ArrayRef<Buffer> buffers;
  ArrayRef<Value> memrefs;
  const TargetInfo &target;
  IndexExpr thread;
  MemoryEmitter memory;
  NodeEmitter nodes;
  LimitEmitter limits{b, nodes, part};
  ScanEmitter scanner;
  std::map<const Output *, ScatterEmitter> scatters;
  std::array<Place, 2> places;
  /// The cooperative nodes that each node waits for, one after the other.
  std::vector<unsigned> depths;
  unsigned stepCount = 0;
};

} // namespace

PartEmitter::PartEmitter(ThreadBuilder &b, const Part &part, ArrayRef<Buffer> buffers,
                         ArrayRef<Value> memrefs, const PlanOptions &options,
                         const IndexExpr &block, const IndexExpr &thread)
    : b(b), part(part), graph(part.graph), buffers(buffers), memrefs(memrefs),
      target(options.target), thread(thread), memory(b, options),
      nodes(b, memory, part, buffers, memrefs), scanner(b, memory, nodes, limits, part, memrefs),
      depths(countBefore([&](NodeId id) { return graph[id].isCooperative(); })) {
  const Split &outer = part.axes[kOuter].split, &inner = part.axes[kInner].split;
  Indices blocks =
      b.algebra.delinearize(block, {outer.blocks, inner.blocks, outer.cluster, inner.cluster});
  if (part.exchange)
    llvm::copy(placeTile(b, nodes, part, block), blocks.begin());
  Indices threads = b.algebra.delinearize(thread, {outer.threads, inner.threads});
  for (AxisId id : kAxes) {
    const Axis &axis = part.axes[id];
    places[id] = {blocks[id], blocks[2 + id] * axis.split.threads + threads[id], 0};
    if (axis.blockVariable)
      nodes.setCounter(*axis.blockVariable, blocks[id]);
  }
  if (part.shuffles())
    nodes.setFirstLane(b.algebra.mod(threads[kOuter], target.warpSize / inner.threads) *
                       inner.threads);
  for (const Output &output : part.outputs)
    if (output.guard)
      scatters.try_emplace(&output, b, memory, nodes, part, output, memrefs, target, blocks[kOuter],
                           thread);
}

void PartEmitter::enter(const MemberPlace &member) {
  if (member.extent)
    limits.endAt(kInner, *member.extent);
  if (std::optional<AtomId> variable = part.axes[kInner].blockVariable)
    nodes.setCounter(*variable, member.partial);
}

/// For each node, the most nodes that `counts` picks on any path to it, itself included.
std::vector<unsigned> PartEmitter::countBefore(function_ref<bool(NodeId)> counts) const {
  std::vector<unsigned> before(graph.size());
  for (NodeId id : graph.collect(part.getRoots())) {
    for (NodeId input : llvm::concat<const NodeId>(graph[id].operands, graph[id].lambda.results))
      before[id] = std::max(before[id], before[input]);
    before[id] += counts(id);
  }
  return before;
}

/// Starts the vectors of a row where its first store, or else its first load, is aligned. For
/// rows of 1001 elements and vectors of 8, row 1 starts at offset 1001 and has a head of 7. All
/// rows of a thread must agree on that.
void PartEmitter::alignRows(const Steps &rows) {
  const Axis &inner = part.axes[kInner];
  int64_t vector = inner.split.vector;
  bool mayShift = llvm::none_of(graph.collect(part.getRoots()), [&](NodeId id) {
    return graph[id].isOrdered() ||
           (graph[id].kind == Node::Reduce && part.getAxisOf(id) == kOuter);
  });
  int64_t unit = part.exchange ? Staging::getMargin(part) : vector;
  mayShift &= llvm::none_of(part.outputs, std::mem_fn(&Output::isStaged));
  if (!mayShift || part.runsLoop || unit == 0 || !target.isGpu() || inner.extent < 4 * unit)
    return;
  for (const Stream &stream : nodes.getStreams()) {
    if (!stream.varies[kInner] || stream.isIndirect || stream.repeats > 1 ||
        (part.axes[kOuter].extent > 1 && !stream.varies[kOuter]))
      continue;
    IndexExpr start = graph[stream.nodes.front()].index - inner.getPosition();
    if (llvm::is_contained(graph.getFreeVariables(start), inner.variable))
      continue;
    Indices heads;
    for (const Step &step : rows)
      for (const IndexExpr &row : step.positions)
        heads.push_back(b.algebra.mod(
            b.algebra.substitute(graph.algebra, start, [&](AtomId) { return row; }) * -1, unit));
    if (llvm::all_equal(heads))
      places[kInner].head = heads.front();
    return;
  }
}

/// A GPU's blocks stream through memory side by side; a CPU's cores each take one stretch.
IndexExpr PartEmitter::getTile(AxisId id, const IndexExpr &trip) const {
  return target.isGpu() ? trip * part.axes[id].split.blocks + places[id].block
                        : places[id].block * part.axes[id].getTrips() + trip;
}

void PartEmitter::unlessIdle(AxisId id, function_ref<void()> body) {
  limits.guard(id, getTile(id, 0), places[id].worker, b.algebra.getRange(places[id].head).max,
               body);
}

Steps PartEmitter::getSteps(AxisId id, const IndexExpr &trip) {
  const Axis &axis = part.axes[id];
  const Place &place = places[id];
  IndexExpr tile = getTile(id, trip), extent = getLiveExtent(id).value_or(axis.extent);
  Steps steps;
  for (int64_t step : llvm::seq(axis.split.steps)) {
    IndexExpr number = (tile * axis.split.steps + step) * axis.getWorkers() + place.worker;
    IndexExpr first = place.head + number * axis.split.vector;
    steps.push_back(
        {{}, extent - (axis.isRagged ? 1 : axis.split.vector) - first, false, ++stepCount});
    steps.back().isLive = getLiveExtent(id).has_value();
    for (int64_t lane : llvm::seq(axis.split.vector))
      steps.back().positions.push_back(first + lane);
    steps.back().isRagged = axis.isRagged && axis.extent % axis.split.vector != 0;
    limits.confine(id, number, steps.back());
  }
  return steps;
}

/// The head and the tail of an axis, one element for each thread of its first block.
Steps PartEmitter::getEdgeSteps(AxisId id) {
  const Axis &axis = part.axes[id];
  const Place &place = places[id];
  int64_t vector = axis.split.vector, longestHead = b.algebra.getRange(place.head).max;
  IndexExpr extent = getLiveExtent(id).value_or(axis.extent);
  IndexExpr tail = axis.isRagged ? 0 : b.algebra.mod(extent - place.head, vector);
  int64_t longest = longestHead + b.algebra.getRange(tail).max;
  Steps steps;
  for (int64_t first = 0; first < longest; first += axis.getWorkers()) {
    IndexExpr number = place.worker + first;
    IndexExpr position = extent - tail + number - place.head;
    if (longestHead > 0) {
      Value isInTail = b.emitTest(number - place.head);
      if (isInTail)
        position = b.bind(arith::SelectOp::create(b, isInTail, b.emit(position), b.emit(number)),
                          {0, b.algebra.getRange(position).max});
    }
    IndexExpr validity = place.head + tail - 1 - number - place.block * longest;
    steps.push_back({{position}, validity, true, ++stepCount});
  }
  return steps;
}

Steps PartEmitter::getAllSteps(AxisId id) {
  Steps steps = getSteps(id, 0);
  steps.append(getEdgeSteps(id));
  return steps;
}

Stores PartEmitter::collectStores(Fragment &fragment, const Outputs &outputs,
                                  function_ref<bool(size_t)> isStored) {
  Stores stores;
  for (const Output *output : outputs) {
    Indices offsets = nodes.getIndices(output->offset, fragment);
    for (auto [buffer, value] : llvm::zip_equal(output->buffers, output->values)) {
      Lanes values = memory.toStorage(nodes.get(value, fragment));
      for (size_t lane : llvm::make_filter_range(llvm::seq(fragment.size()), isStored)) {
        stores[buffer].first.push_back(offsets[lane]);
        stores[buffer].second.push_back(values[lane]);
      }
    }
  }
  return stores;
}

/// Stores outputs that span the same axes. Along any other axis, one thread stores for all.
void PartEmitter::store(Fragment &fragment, const Outputs &outputs) {
  Indices conditions;
  for (AxisId id : kAxes) {
    std::optional<AtomId> block = part.axes[id].blockVariable;
    if (outputs.front()->spans[id])
      conditions.push_back(fragment.steps[id].validity);
    else if (block && graph[outputs.front()->offset].dependsOn(*block))
      conditions.push_back(places[id].worker * -1);
    else
      conditions.append({places[id].worker * -1, places[id].block * -1});
  }
  Value exists = b.emitTest(conditions);
  bool isEdge = fragment.steps[kOuter].isEdge || fragment.steps[kInner].isEdge;
  Outputs staged, direct;
  for (const Output *output : outputs)
    if (output->guard)
      scatters.at(output).update(fragment, exists);
    else
      (output->isStaged && !isEdge ? staged : direct).push_back(output);
  for (const auto &[buffer, store] : collectStores(fragment, staged, [](size_t) { return true; }))
    emitStagedStore(b, memory, part, memrefs[buffer], thread, fragment, store.first, store.second);
  auto storeLanes = [&](function_ref<bool(size_t)> isStored) {
    for (const auto &[buffer, store] : collectStores(fragment, direct, isStored))
      memory.store(memrefs[buffer], store.first, store.second);
  };
  for (AxisId id : kAxes) {
    const Axis &axis = part.axes[id];
    int64_t rest = axis.extent % axis.split.vector;
    if (!axis.isRagged || rest == 0 || !outputs.front()->spans[id])
      continue;
    IndexExpr whole = axis.extent - axis.split.vector - fragment.steps[id].positions.front();
    conditions.push_back(whole * -1 - 1);
    b.guard(b.emitTest(conditions), [&] {
      storeLanes([&](size_t lane) { return fragment.getPlace(lane, id) < size_t(rest); });
    });
    conditions.back() = whole;
    exists = b.emitTest(conditions);
  }
  b.guard(exists, [&] { storeLanes([](size_t) { return true; }); });
}

std::vector<NodeId> PartEmitter::findNeeded(const Outputs &outputs, const Nodes &carried,
                                            Fragment &fragment) {
  Nodes roots;
  for (const Output *output : outputs)
    roots.append(Part::getRoots(*output));
  for (NodeId reduction : carried)
    roots.append(graph[reduction].operands);
  return graph.collect(roots, /*enterLambdas=*/true,
                       [&](NodeId id) { return nodes.isKnown(id, fragment); });
}

static std::vector<Fragment> cross(const std::array<Steps, 2> &steps) {
  std::vector<Fragment> fragments;
  for (const Step &outer : steps[kOuter])
    for (const Step &inner : steps[kInner])
      fragments.push_back({{outer, inner}});
  return fragments;
}

/// The loads among `needed` that stream through a large array and wait for no other thread.
Nodes PartEmitter::findLeadingLoads(ArrayRef<NodeId> needed) const {
  return llvm::filter_to_vector<4>(needed, [&](NodeId id) {
    auto spans = [&](AxisId axis) {
      return part.axes[axis].extent == 1 || part.dependsOn(id, axis);
    };
    auto isAxis = [&](AtomId v) {
      return v == part.axes[kOuter].variable || v == part.axes[kInner].variable;
    };
    return graph[id].kind == Node::Load && depths[id] == 0 && llvm::all_of(kAxes, spans) &&
           llvm::all_of(graph[id].freeVariables, isAxis);
  });
}

/// Gives the fragments their transposed loads, and returns the outputs that are left to store.
Outputs PartEmitter::exchange(MutableArrayRef<Fragment> fragments, const Outputs &outputs) {
  bool hasEdges = llvm::any_of(
      part.axes, [](const Axis &axis) { return axis.extent % axis.split.vector != 0; });
  bool hasTiles = llvm::any_of(nodes.getStreams(), std::mem_fn(&Stream::isTransposed));
  Outputs across, rest;
  for (const Output *output : outputs)
    (hasTiles && !hasEdges && isStoredAcross(part, *output) ? across : rest).push_back(output);
  emitExchange(b, nodes, part, buffers, target, {places[kOuter].block, places[kInner].block},
               thread, fragments, [&](Fragment &staged) {
                 if (!across.empty())
                   store(staged, across);
               });
  return rest;
}

void PartEmitter::sweep(std::vector<Fragment> fragments, Outputs outputs, const Nodes &carried,
                        ReductionEmitter *carrier) {
  if (fragments.empty())
    return;
  std::vector<NodeId> needed = findNeeded(outputs, carried, fragments.front());

  std::map<NodeId, Outputs> loops;
  for (const Output *output : outputs)
    if (output->loop)
      loops[*output->loop].push_back(output);
  for (Fragment &fragment : fragments)
    for (const auto &[loop, streamed] : loops)
      nodes.emitLoop(loop, fragment, [&] { store(fragment, streamed); });

  // All reads of the large arrays start first: none would pass a barrier or a branch by itself.
  Nodes leading = findLeadingLoads(needed);
  for (const Stream &stream : nodes.getStreams())
    if ((part.exchange && stream.isTransposed()) || nodes.isPiecemeal(stream))
      llvm::erase_if(leading, [&](NodeId id) { return llvm::is_contained(stream.nodes, id); });
  for (Fragment &fragment : fragments)
    if (!fragment.steps[kOuter].isEdge && !fragment.steps[kInner].isEdge)
      nodes.get(leading, fragment);
  if (part.exchange)
    outputs = exchange(fragments, outputs);

  // Threads that store nothing take part in the shuffles too.
  for (Fragment &fragment : fragments)
    for (NodeId id : needed)
      if (graph[id].kind == Node::Shuffle)
        nodes.get(id, fragment);

  std::map<std::tuple<unsigned, AxisId, Node::Kind>, Nodes> rounds;
  for (NodeId id : needed)
    if (graph[id].isCooperative())
      rounds[{depths[id], part.getAxisOf(id), graph[id].kind}].push_back(id);
  for (const auto &[round, reductions] : rounds) {
    auto [depth, axis, kind] = round;
    if (kind != Node::Reduce) {
      for (NodeId id : reductions)
        if (kind == Node::Sort)
          emitSort(b, nodes, part, id, fragments);
        else
          scanner.run(id, fragments, {places[kOuter].block, places[kInner].block},
                      {places[kOuter].worker, places[kInner].worker});
      continue;
    }
    ReductionEmitter reducer(b, nodes, part, axis, reductions, target);
    for (Fragment &fragment : fragments)
      reducer.accumulate(fragment);
    reducer.finish();
  }

  std::map<std::pair<std::array<bool, 2>, bool>, Outputs> groups;
  for (const Output *output : outputs)
    if (!output->loop)
      groups[{output->spans, buffers[output->buffers.front()].role == Buffer::Scratch}].push_back(
          output);
  for (Fragment &fragment : fragments) {
    if (carrier)
      carrier->accumulate(fragment);
    for (const auto &[key, group] : groups)
      if (llvm::all_of(kAxes, [&](AxisId id) {
            return key.first[id] || fragment.steps[id].number == fragments.front().steps[id].number;
          }))
        store(fragment, group);
  }
}

/// Runs the loops inside a thread that every trip along `looped` would repeat. LLVM moves only
/// single instructions out of a loop.
void PartEmitter::hoistLoops(AxisId looped, ArrayRef<NodeId> needed,
                             std::vector<Fragment> fragments) {
  AtomId across = part.axes[other(looped)].variable;
  for (NodeId id : needed) {
    const Node &node = graph[id];
    if (node.kind != Node::Loop || part.runsLoop ||
        llvm::any_of(node.freeVariables, [&](AtomId variable) { return variable != across; }))
      continue;
    for (Fragment &fragment : fragments) {
      auto isKnown = [&](NodeId input) { return nodes.isKnown(input, fragment); };
      if (llvm::none_of(graph.collect(id, /*enterLambdas=*/true, isKnown),
                        [&](NodeId input) { return graph[input].isCooperative(); }))
        nodes.emitLoop(id, fragment);
    }
  }
}

void PartEmitter::runLoop(AxisId looped, std::array<Steps, 2> steps, const Outputs &outputs,
                          const Nodes &carried, ReductionEmitter &carrier) {
  steps[looped] = {getStandIn(looped)};
  std::vector<NodeId> needed;
  int64_t longestChain = INT64_MAX;
  auto limitChain = [&](NodeId id) {
    longestChain = std::min(longestChain, getLongestChain(graph, id, target));
  };
  llvm::for_each(carried, limitChain);
  for (Fragment &fragment : cross(steps)) {
    carrier.clear(fragment);
    needed = findNeeded(outputs, carried, fragment);
    for (NodeId id : needed)
      if (graph[id].kind == Node::Scan && part.getAxisOf(id) == looped) {
        scanner.addCarry(id, fragment.steps[other(looped)]);
        limitChain(id);
      }
  }

  // While threads wait for each other, or are too few to cover for each other, the memory would
  // idle. So each trip loads for the next.
  bool waits = llvm::any_of(needed, [&](NodeId id) {
    return graph[id].isCooperative() && part.axes[part.getAxisOf(id)].getWorkers() > 1;
  });
  bool isSparse =
      target.isGpu() && part.getBlocks() * part.getThreads() * 4 <= target.getResidentThreads();
  Nodes ahead =
      (waits || isSparse) && !limits.isLimited(looped) ? findLeadingLoads(needed) : Nodes();
  auto getFragments = [&](const IndexExpr &trip) {
    steps[looped] = getSteps(looped, trip);
    return cross(steps);
  };
  auto loadAhead = [&](const IndexExpr &trip) {
    SmallVector<Value> values;
    for (Fragment &fragment : getFragments(trip))
      for (const Lanes &lanes : nodes.get(ahead, fragment))
        values.push_back(b.getDense(lanes));
    return values;
  };
  auto getState = [&](ArrayRef<Value> loaded) {
    SmallVector<Value> state = carrier.getState();
    state.append(scanner.getState());
    llvm::append_range(state, loaded);
    return state;
  };

  size_t carriers = carrier.getState().size(), scanners = scanner.getState().size();
  auto setState = [&](ValueRange state, const IndexExpr &earlierTrips) {
    carrier.setState(state);
    scanner.setState(state.drop_front(carriers), b.emitTest(earlierTrips - 1));
  };
  auto body = [&](const IndexExpr &trip, const IndexExpr &place, ValueRange state) {
    setState(state, place);
    SmallVector<Value> next = loadAhead(trip + 1);
    std::vector<Fragment> fragments = getFragments(trip);
    auto loaded = state.drop_front(carriers + scanners).begin();
    for (Fragment &fragment : fragments)
      for (NodeId id : ahead)
        fragment.values[id] = Lanes::of(*loaded++);
    sweep(std::move(fragments), outputs, carried, &carrier);
    return getState(next);
  };
  auto guarded = [&](const IndexExpr &trip, const IndexExpr &place, ValueRange state) {
    auto run = [&](ValueRange before) { return body(trip, place, before); };
    int64_t head = b.algebra.getRange(places[looped].head).max;
    return limits.guardTrip(looped, getTile(looped, trip), head, state, run);
  };
  hoistLoops(looped, needed, getFragments(0));
  IndexExpr first = getTile(looped, 0);
  IndexExpr trips = limits.countTrips(looped, first, (getTile(looped, 1) - first).getConstant());
  SmallVector<Value> initial = getState(loadAhead(0));
  auto group = [&](const IndexExpr &place, ValueRange before, TreeLoop::Group run) {
    SmallVector<Value> own(before);
    llvm::copy(ArrayRef(initial).take_front(carriers), own.begin());
    setState(before, place);
    scanner.runGroup([&] { setState(own = run(own), 1); });
    carrier.prepend(before);
    return getState(ArrayRef(own).drop_front(carriers + scanners));
  };
  TreeLoop loop{b, longestChain, part.axes[looped].split.steps, guarded, group};
  carrier.setState(loop.emit(trips, initial));
  scanner.dropCarries();
}

void PartEmitter::runPasses(AxisId looped, std::array<Steps, 2> steps) {
  auto isCarried = [&](NodeId id) {
    return graph[id].kind == Node::Reduce && part.getAxisOf(id) == looped;
  };
  std::vector<unsigned> passOf = countBefore(isCarried);
  std::map<unsigned, std::pair<Nodes, Outputs>> passes;
  for (NodeId id : llvm::filter_to_vector(graph.collect(part.getRoots()), isCarried))
    passes[passOf[id] - 1].first.push_back(id);
  Outputs last;
  for (const Output &output : part.outputs) {
    unsigned pass = 0;
    for (NodeId root : Part::getRoots(output))
      pass = std::max(pass, passOf[root]);
    (output.spans[looped] ? passes[pass].second : last).push_back(&output);
  }

  for (const auto &[carried, outputs] : llvm::make_second_range(passes)) {
    ReductionEmitter carrier(b, nodes, part, looped, carried, target);
    runLoop(looped, steps, outputs, carried, carrier);
    steps[looped] = getEdgeSteps(looped);
    sweep(cross(steps), outputs, carried, &carrier);
    carrier.finish();
  }
  steps[looped] = {getStandIn(looped)};
  sweep(cross(steps), last);
}

void PartEmitter::run() {
  std::array<Steps, 2> steps;
  auto withInnerSteps = [&](function_ref<void()> body) {
    unlessIdle(kInner, [&] {
      steps[kInner] = getAllSteps(kInner);
      body();
    });
  };
  if (part.axes[kOuter].getTrips() > 1)
    return withInnerSteps([&] { runPasses(kOuter, steps); });
  unlessIdle(kOuter, [&] {
    steps[kOuter] = getAllSteps(kOuter);
    alignRows(steps[kOuter]);
    if (part.axes[kInner].getTrips() > 1)
      return runPasses(kInner, steps);
    withInnerSteps(
        [&] { sweep(cross(steps), llvm::to_vector(llvm::make_pointer_range(part.outputs))); });
  });
}

void hlogpu::emitPart(ThreadBuilder &b, const Part &part, ArrayRef<Buffer> buffers,
                      ArrayRef<Value> memrefs, const PlanOptions &options, const IndexExpr &block,
                      const IndexExpr &thread, const std::optional<MemberPlace> &member) {
  PartEmitter emitter(b, part, buffers, memrefs, options, block, thread);
  if (member)
    emitter.enter(*member);
  emitter.run();
  emitter.finish();
}
