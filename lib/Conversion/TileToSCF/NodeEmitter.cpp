#include "NodeEmitter.h"
#include "TreeLoop.h"

#include "HloGpu/Analysis/Limits.h"
#include "HloGpu/Dialect/Kernel/Shuffle.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"

using namespace mlir;
using namespace hlogpu;

NodeEmitter::NodeEmitter(ThreadBuilder &b, MemoryEmitter &memory, const Part &part,
                         ArrayRef<Buffer> buffers, ArrayRef<Value> memrefs)
    : b(b), memory(memory), part(part), graph(part.graph), buffers(buffers), memrefs(memrefs),
      streams(findStreams(part)) {
  for (const Stream &stream : streams)
    for (NodeId id : stream.nodes)
      streamOf[id] = &stream;
  for (NodeId id : graph.collect(part.getRoots()))
    if (graph[id].kind == Node::Result)
      resultsOf[graph[id].operands.front()].push_back(id);
}

std::pair<NodeId, unsigned> NodeEmitter::getTotalKey(NodeId reduction, const Step &across) const {
  return {reduction,
          part.dependsOn(reduction, other(part.getAxisOf(reduction))) ? across.number : 0};
}

void NodeEmitter::setTotal(NodeId reduction, const Step &across, LanesList values) {
  totals[getTotalKey(reduction, across)] = std::move(values);
}

void NodeEmitter::setResults(NodeId owner, Fragment &fragment, ArrayRef<Lanes> results) {
  for (NodeId result : resultsOf.lookup(owner))
    remember(result, fragment, results[graph[result].number]);
}

void NodeEmitter::remember(NodeId id, Fragment &fragment, Lanes value) {
  if (std::optional<SharedKey> key = getSharedKey(id, fragment))
    shared[*key] = value;
  fragment.values[id] = std::move(value);
}

std::optional<NodeEmitter::SharedKey> NodeEmitter::getSharedKey(NodeId id,
                                                                const Fragment &fragment) const {
  const auto &[outer, inner] = fragment.steps;
  size_t axes = part.dependsOn(id, kOuter) + part.dependsOn(id, kInner);
  if (!outer.number || !inner.number || axes == 2 || graph[id].freeVariables.size() != axes)
    return std::nullopt;
  return SharedKey{id,
                   part.dependsOn(id, kOuter)   ? outer.number
                   : part.dependsOn(id, kInner) ? inner.number
                                                : 0,
                   outer.size(), inner.size()};
}

bool NodeEmitter::isKnown(NodeId id, Fragment &fragment) {
  if (auto known = fragment.values.find(id); known != fragment.values.end())
    if (b.isVisible(known->second.data))
      return true;
  if (std::optional<SharedKey> key = getSharedKey(id, fragment))
    if (auto known = shared.find(*key); known != shared.end() && b.isVisible(known->second.data)) {
      fragment.values[id] = known->second;
      return true;
    }
  if (graph[id].kind != Node::Result || graph[graph[id].operands.front()].kind != Node::Reduce)
    return false;

  NodeId reduction = graph[id].operands.front();
  AxisId across = other(part.getAxisOf(reduction));
  auto found = totals.find(getTotalKey(reduction, fragment.steps[across]));
  if (found == totals.end() || !b.isVisible(found->second[graph[id].number].data))
    return false;
  bool varies = part.dependsOn(reduction, across);
  fragment.values[id] = found->second[graph[id].number].select(
      fragment.size(), [&](size_t lane) { return varies ? fragment.getPlace(lane, across) : 0; });
  return true;
}

Lanes NodeEmitter::get(NodeId id, Fragment &fragment) {
  auto isDone = [&](NodeId node) { return isKnown(node, fragment); };
  if (!isDone(id))
    for (NodeId next : graph.collect(id, /*enterLambdas=*/false, isDone))
      if (!isDone(next) && (next == id || !graph[next].isContracted()))
        emit(next, fragment);
  return fragment.values[id];
}

LanesList NodeEmitter::get(ArrayRef<NodeId> ids, Fragment &fragment) {
  return llvm::map_to_vector<2>(ids, [&](NodeId id) { return get(id, fragment); });
}

/// On a CPU the flag says that two instructions will do, where it has none for this.
Lanes NodeEmitter::multiplyAdd(const Lanes &x, const Lanes &y, const Lanes &sum) {
  using enum arith::FastMathFlags;
  return b.map({x, y, sum}, [&](ValueRange z) {
    return math::FmaOp::create(b, z[0], z[1], z[2], memory.getTarget().isGpu() ? none : contract);
  });
}

std::optional<Lanes> NodeEmitter::emitFma(const Node &node, Fragment &fragment) {
  if (!node.applies<arith::AddFOp, arith::SubFOp>())
    return std::nullopt;
  for (size_t side : {0, 1}) {
    const Node &product = graph[node.operands[side]];
    if (!product.isContracted())
      continue;
    LanesList x =
        get({product.operands[0], product.operands[1], node.operands[1 - side]}, fragment);
    if (Lanes &negated = x[side ? 0 : 2]; node.applies<arith::SubFOp>())
      negated = b.map(negated, [&](ValueRange y) { return arith::NegFOp::create(b, y[0]); });
    return multiplyAdd(x[0], x[1], x[2]);
  }
  return std::nullopt;
}

LanesList NodeEmitter::combine(const Lambda &lambda, ArrayRef<Lanes> lhs, ArrayRef<Lanes> rhs) {
  Fragment fragment{{Step{Indices(1)}, Step{Indices(lhs.front().size())}}};
  for (auto [number, id] : llvm::enumerate(lambda.arguments))
    fragment.values[id] = number < lhs.size() ? lhs[number] : rhs[number - lhs.size()];
  return get(lambda.results, fragment);
}

LanesList NodeEmitter::select(Value condition, LanesList ifTrue, ArrayRef<Lanes> ifFalse) {
  if (condition)
    for (auto [value, otherwise] : llvm::zip_equal(ifTrue, ifFalse))
      value = b.map({value, otherwise}, [&](ValueRange x) {
        return arith::SelectOp::create(b, condition, x[0], x[1]);
      });
  return ifTrue;
}

void NodeEmitter::buildCombiner(Region &region, ArrayRef<NodeId> owners) {
  OpBuilder::InsertionGuard restore(b);
  Block *block = b.createBlock(&region);
  SmallVector<LanesList> lhs(owners.size()), rhs(owners.size());
  for (SmallVector<LanesList> *side : {&lhs, &rhs})
    for (auto [owner, arguments] : llvm::zip_equal(owners, *side))
      for (NodeId argument : ArrayRef(graph[owner].lambda.arguments)
                                 .take_front(graph[owner].lambda.arguments.size() / 2))
        arguments.push_back(Lanes::of(block->addArgument(graph[argument].type, b.getLoc())));
  SmallVector<Value> results;
  for (auto [owner, left, right] : llvm::zip_equal(owners, lhs, rhs))
    for (const Lanes &result : combine(graph[owner].lambda, left, right))
      results.push_back(b.getDense(result));
  kernel::YieldOp::create(b, results);
}

SmallVector<Value> NodeEmitter::concatenate(ArrayRef<LanesList> lists) {
  return llvm::map_to_vector(llvm::seq(lists.front().size()), [&](size_t number) {
    SmallVector<Element> elements;
    for (const LanesList &list : lists)
      elements.append(list[number].getElements());
    return b.getDense(b.pack(elements));
  });
}

SmallVector<LanesList> NodeEmitter::split(ValueRange values, ArrayRef<LanesList> like) {
  SmallVector<LanesList> lists;
  size_t start = 0;
  for (const LanesList &list : like) {
    lists.push_back(llvm::map_to_vector<2>(values, [&](Value value) {
      return Lanes::of(value).select(list.front().size(),
                                     [&](size_t lane) { return start + lane; });
    }));
    start += list.front().size();
  }
  return lists;
}

Indices NodeEmitter::getIndices(NodeId id, Fragment &fragment) {
  get(graph[id].operands, fragment);
  return llvm::map_to_vector<4>(llvm::seq(fragment.size()), [&](size_t lane) {
    return b.algebra.substitute(graph.algebra, graph[id].index, [&](AtomId variable) -> IndexExpr {
      for (AxisId axis : kAxes)
        if (variable == part.axes[axis].variable)
          return fragment.steps[axis].positions[fragment.getPlace(lane, axis)];
      if (std::optional<NodeId> source = graph.getSource(variable))
        return b.bind(fragment.values[*source][lane], graph.algebra.getAtom(variable).range);
      return counters.at(variable);
    });
  });
}

Lanes NodeEmitter::emitIndex(NodeId id, Fragment &fragment) {
  auto type = cast<IntegerType>(graph[id].type);
  SmallVector<Element> bases;
  SmallVector<APInt> constants;
  std::map<IndexExpr, Value> casts;
  Indices indices = getIndices(id, fragment);
  bool isUniform = llvm::all_equal(indices);
  for (const IndexExpr &index : indices) {
    IndexExpr base = isUniform ? index : index.getVariablePart();
    if (!casts[base])
      casts[base] = b.createOrFold<arith::IndexCastOp>(type, b.emit(base));
    bases.push_back({casts[base]});
    constants.push_back(APInt(64, index.getConstant()).trunc(type.getWidth()));
  }
  if (isUniform)
    return b.pack(bases);
  Value base = b.getDense(b.pack(bases));
  Value steps = arith::ConstantOp::create(
      b, DenseElementsAttr::get(cast<VectorType>(base.getType()), constants));
  return Lanes::of(b.createOrFold<arith::AddIOp>(base, steps));
}

Lanes NodeEmitter::testInside(const Fragment &fragment, AxisId axis) {
  return emitTests(llvm::map_to_vector(llvm::seq(fragment.size()), [&](size_t lane) {
    return part.axes[axis].extent - 1 -
           fragment.steps[axis].positions[fragment.getPlace(lane, axis)];
  }));
}

/// An op of another compiler's dialect gets one lane at a time, so it needs no form for vectors.
static Value apply(ThreadBuilder &b, const Node &node, ValueRange operands) {
  auto vector = dyn_cast<VectorType>(operands[0].getType());
  if (vector && !llvm::is_contained({"arith", "math"}, node.name->getDialectNamespace())) {
    auto lanes = llvm::map_to_vector(llvm::seq(vector.getNumElements()), [&](int64_t lane) {
      return apply(b, node, llvm::map_to_vector(operands, [&](Value x) -> Value {
                     return vector::ExtractOp::create(b, x, lane);
                   }));
    });
    return vector::FromElementsOp::create(b, vector.clone(node.type), lanes);
  }
  OperationState state(node.loc, *node.name, operands, b.getTypeLike(operands[0], node.type));
  state.propertiesAttr = node.attribute;
  return b.OpBuilder::create(state)->getResult(0);
}

Lanes NodeEmitter::emitTests(ArrayRef<IndexExpr> indices) {
  std::map<IndexExpr, Value> tests{{0, arith::ConstantOp::create(b, b.getBoolAttr(true))}};
  return b.pack(llvm::map_to_vector(indices, [&](const IndexExpr &index) {
    Value &test = tests[b.algebra.simplifySign(index)];
    return Element{test ? test : test = b.emitTest(index)};
  }));
}

/// The most elements of one stream that a loop whose trips are written out keeps in registers.
constexpr int64_t kMostLoads = 64;

bool NodeEmitter::isPiecemeal(const Stream &stream) const {
  return part.runsLoop && stream.repeats == 1 && std::ssize(stream.nodes) > kMostLoads;
}

/// The loads of a stream are made together, so that neighbours share wide accesses.
void NodeEmitter::emitStream(Stream stream, NodeId wanted, Fragment &fragment) {
  const Buffer &buffer = buffers[stream.buffer];
  if (isPiecemeal(stream)) {
    int64_t width = memory.getTarget().vectorBytes / buffer.getElementBytes();
    auto getVector = [&](NodeId id) { return graph[id].index.getConstant() / width; };
    llvm::erase_if(stream.nodes, [&](NodeId id) { return isKnown(id, fragment); });
    ArrayRef<NodeId> next(llvm::find(stream.nodes, wanted), stream.nodes.end());
    DenseSet<int64_t> vectors;
    for (NodeId id : next)
      if (int64_t(vectors.size()) * width < kMostLoads / 2)
        vectors.insert(getVector(id));
    llvm::erase_if(stream.nodes, [&](NodeId id) { return !vectors.contains(getVector(id)); });
  }
  Indices offsets;
  bool allOrNone = true;
  for (NodeId id : stream.nodes) {
    offsets.append(getIndices(id, fragment));
    allOrNone &= graph.algebra.getRange(graph[id].index).isWithin(0, buffer.size - 1);
  }
  // A staged tile may reach past the end of the domain in some lanes only.
  allOrNone &= !(part.exchange && stream.isTransposed()) && !fragment.steps[kOuter].isRagged &&
               !fragment.steps[kInner].isRagged;
  bool scattered =
      stream.isIndirect && (stream.strides[kInner] == 0 || part.axes[kInner].split.threads == 1);
  SmallVector<Element> elements =
      memory.load(memrefs[stream.buffer], offsets, allOrNone, scattered);
  for (auto [number, id] : llvm::enumerate(stream.nodes)) {
    Lanes stored = b.pack(ArrayRef(elements).slice(number * fragment.size(), fragment.size()));
    fragment.values[id] = memory.fromStorage(stored, buffer.element);
  }
}

void NodeEmitter::emitLoop(NodeId id, Fragment &fragment, function_ref<void()> endTrip) {
  const Node &node = graph[id];
  // Which lanes share a value is known only after a first trip, so each gets its own unless the
  // loop does not depend on an axis at all. The state of a loop around it may depend on any.
  bool isNested = llvm::any_of(node.freeVariables, [&](AtomId variable) {
    return variable != part.axes[kOuter].variable && variable != part.axes[kInner].variable;
  });
  std::array<size_t, 2> counts;
  for (AxisId axis : kAxes)
    counts[axis] = isNested || part.dependsOn(id, axis) ? fragment.steps[axis].size() : 1;
  auto toState = [&](ArrayRef<NodeId> ids) {
    return llvm::map_to_vector(get(ids, fragment), [&](const Lanes &lanes) {
      return b.getDense(lanes.select(counts[kOuter] * counts[kInner], [&](size_t slot) {
        return fragment.getLane(kOuter, slot / counts[kInner], slot % counts[kInner]);
      }));
    });
  };
  auto fromState = [&](ValueRange state) {
    return llvm::map_to_vector(state, [&](Value value) {
      return Lanes::of(value).select(fragment.size(), [&](size_t lane) {
        return fragment.getPlace(lane, kOuter) % counts[kOuter] * counts[kInner] +
               fragment.getPlace(lane, kInner) % counts[kInner];
      });
    });
  };
  auto advance = [&](const IndexExpr &trip, ValueRange state) {
    setCounter(node.variable, trip);
    for (auto [argument, value] : llvm::zip_equal(node.lambda.arguments, fromState(state)))
      fragment.values[argument] = value;
    SmallVector<Value> next = toState(node.lambda.results);
    if (endTrip)
      endTrip();
    return next;
  };
  SmallVector<Value> state = toState(node.operands);
  if (node.number == Node::kConditional) {
    // What a thread makes of positions that do not exist might never meet the condition.
    Value exists = b.emitTest({fragment.steps[kOuter].validity, fragment.steps[kInner].validity});
    state = b.repeatWhileLast(exists, state, [&](ValueRange now) { return advance(0, now); });
  } else {
    auto terms = cast_or_null<IntegerAttr>(node.attribute);
    state = TreeLoop{
        b, getLongestChain(graph, id, memory.getTarget()), terms ? terms.getInt() : 1,
        [&](auto &trip, auto &, ValueRange now) { return advance(trip, now); },
        [&](auto &, ValueRange sums, auto group) {
          return addGroup(b, sums, group);
        }}.emit(graph.algebra.getAtom(node.variable).range.max + 1, state);
  }
  setResults(id, fragment, fromState(state));
}

Lanes NodeEmitter::emitShuffle(const Node &node, Fragment &fragment) {
  LanesList operands = get(node.operands, fragment);
  int64_t threads = part.axes[kInner].split.threads;
  Value first = b.createOrFold<arith::IndexCastOp>(b.getI32Type(), b.emit(firstLane));
  Value last = arith::ConstantIntOp::create(b, threads - 1, 32);
  return b.pack(llvm::map_to_vector(llvm::seq(fragment.size()), [&](size_t lane) {
    Value source = b.createOrFold<arith::TruncIOp>(b.getI32Type(), b.getScalar(operands[1][lane]));
    source = b.createOrFold<arith::OrIOp>(first, b.createOrFold<arith::AndIOp>(source, last));
    return Element{kernel::shuffle(b, b.getScalar(operands[0][lane]), gpu::ShuffleMode::IDX, source,
                                   memory.getTarget().warpSize)};
  }));
}

void NodeEmitter::emit(NodeId id, Fragment &fragment) {
  const Node &node = graph[id];
  b.setLoc(node.loc);
  Lanes value;
  switch (node.kind) {
  case Node::Constant:
    value = Lanes::splat(arith::ConstantOp::create(b, cast<TypedAttr>(node.attribute)),
                         fragment.size());
    break;
  case Node::Index:
    value = emitIndex(id, fragment);
    break;
  case Node::Test:
    value = emitTests(getIndices(id, fragment));
    break;
  case Node::Apply:
    if (isLiveValue(node)) {
      value = get(node.operands.back(), fragment);
      break;
    }
    if (auto live = liveConditions.find(id);
        live != liveConditions.end() && fragment.steps[live->second].isLive) {
      value = Lanes::splat(arith::ConstantOp::create(b, b.getBoolAttr(true)), fragment.size());
      break;
    }
    if (std::optional<Lanes> fused = emitFma(node, fragment)) {
      value = *fused;
      break;
    }
    value = b.map(get(node.operands, fragment),
                  [&](ValueRange operands) { return apply(b, node, operands); });
    break;
  case Node::Shuffle:
    value = emitShuffle(node, fragment);
    break;
  case Node::Load:
    return emitStream(*streamOf.at(id), id, fragment);
  case Node::Loop:
    return emitLoop(id, fragment);
  case Node::Argument:
  case Node::Reduce:
  case Node::Scan:
  case Node::Sort:
  case Node::Result:
    llvm_unreachable("the owner of this node provides its value");
  }
  remember(id, fragment, std::move(value));
}
