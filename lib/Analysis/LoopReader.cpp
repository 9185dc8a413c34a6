#include "HloGpu/Analysis/LoopReader.h"

#include "mlir/Dialect/Utils/IndexingUtils.h"
#include "mlir/IR/TypeUtilities.h"

#include <bit>

using namespace mlir;
using namespace hlogpu;

/// The most elements of the state that a thread keeps in registers.
constexpr size_t kMaxSlots = 2 * LoopLayout::kMaxCoupled;

static std::optional<int64_t> getTrips(Operation *op) {
  auto loop = dyn_cast<scf::ForOp>(op);
  if (!loop || !isZeroInteger(loop.getLowerBound()) || !isOneInteger(loop.getStep()) ||
      !loop.getInductionVar().getType().isIndex())
    return std::nullopt;
  return getConstantIntValue(loop.getUpperBound());
}

bool hlogpu::isLoopStage(Operation *op) {
  if (!isa<scf::ForOp, scf::WhileOp>(op) ||
      !llvm::all_of(op->getResultTypes(), llvm::IsaPred<RankedTensorType>))
    return false;
  auto loop = dyn_cast<scf::WhileOp>(op);
  if (!loop)
    return getTrips(op) > 0 && isMemoryEffectFree(op);
  return op->hasAttr(kernel::kInKernelAttr) &&
         llvm::equal(loop.getConditionOp().getArgs(), loop.getBeforeArguments());
}

namespace {

/// A result of which each trip writes the whole slice at one position of `dim`.
struct Stack {
  tensor::InsertSliceOp insert;
  unsigned dim;
};

} // namespace

static std::optional<Stack> matchStack(OpResult result) {
  auto loop = dyn_cast<scf::ForOp>(result.getOwner());
  if (!loop)
    return std::nullopt;
  auto insert =
      loop.getYieldedValues()[result.getResultNumber()].getDefiningOp<tensor::InsertSliceOp>();
  if (!insert || insert.getDest() != loop.getTiedLoopRegionIterArg(loop.getTiedLoopInit(result)) ||
      insert.getOffsets().size() != 1 || !insert.hasUnitStride())
    return std::nullopt;
  unsigned dim = llvm::find(insert.getStaticOffsets(), ShapedType::kDynamic) -
                 insert.getStaticOffsets().begin();
  auto shape = llvm::to_vector(getSizes(result));
  if (std::exchange(shape[dim], 1) != getTrips(loop) ||
      getSizes(insert.getSource()) != ArrayRef(shape))
    return std::nullopt;
  return Stack{insert, dim};
}

std::optional<unsigned> LoopReader::findStackDim(OpResult result) {
  std::optional<Stack> stack = matchStack(result);
  return stack ? std::optional(stack->dim) : std::nullopt;
}

/// The mask of which a loop's condition asks whether any element is set, as in a vectorised loop
/// whose elements finish at different times.
static Value matchAny(Value condition) {
  auto stage = condition.getDefiningOp<linalg::LinalgOp>();
  if (!stage || stage.getNumDpsInputs() != 1 || stage.getNumDpsInits() != 1 ||
      stage.getNumReductionLoops() == 0 || !stage.getIndexingMapsArray().front().isPermutation())
    return {};
  Block &body = *stage.getBlock();
  auto either = body.getTerminator()->getOperand(0).getDefiningOp<arith::OrIOp>();
  return either && std::ranges::is_permutation(llvm::to_vector(either->getOperands()),
                                               body.getArguments())
             ? stage.getDpsInputs().front()
             : Value();
}

LoopReader::LoopReader(StageReader &reader, Operation *loop)
    : reader(reader), graph(reader.graph), loop(loop), trips(getTrips(loop)),
      yielded(cast<LoopLikeOpInterface>(loop).getYieldedValues()) {
  counter = graph.algebra.addVariable({0, trips.value_or(kUsualTrips) - 1});
  if (!trips && llvm::any_of(reader.openLoops, [](LoopReader *outer) { return !outer->trips; }))
    reader.fail(loop->getResult(0), "an idle trip of the outer loop might never end");
  reader.openLoops.push_back(this);
}

std::optional<NodeId> LoopReader::readArgument(StageReader &reader, Value value,
                                               const Indices &indices) {
  auto argument = dyn_cast<BlockArgument>(value);
  auto *owner = llvm::find_if(reader.openLoops, [&](LoopReader *active) {
    return argument && active->loop == argument.getOwner()->getParentOp();
  });
  if (owner == reader.openLoops.end())
    return std::nullopt;
  LoopReader &self = **owner;
  if (argument.getType().isIndex())
    return self.graph.getIndex(self.trip, argument.getLoc());
  return self.readState(argument.getArgNumber() - self.trips.has_value(), indices);
}

NodeId LoopReader::readState(unsigned number, Indices indices) {
  const Axis &lanes = reader.part.axes[kInner];
  if (auto across = acrossDims.find(number);
      across != acrossDims.end() && indices[across->second] != lanes.getPosition()) {
    IndexExpr source = std::exchange(indices[across->second], lanes.getPosition());
    NodeId own = readState(number, indices);
    if (!graph[own].dependsOn(lanes.variable) && isClosed)
      return own;
    if (llvm::any_of(graph.getFreeVariables(source), [&](AtomId id) { return id > counter; }))
      return reader.fail(loop->getResult(number), "an inner loop reads from other lanes");
    return graph.add({.kind = Node::Shuffle,
                      .loc = loop->getLoc(),
                      .type = graph[own].type,
                      .operands = {own, graph.getIndex(source, loop->getLoc())},
                      .variable = lanes.variable});
  }

  auto isCounter = [&](AtomId id) { return id >= counter && !graph.getSource(id); };
  for (auto [index, size] : llvm::zip_equal(indices, getSizes(loop->getResult(number)))) {
    SmallVector<AtomId, 4> variables = graph.algebra.getVariables(index);
    if (variables.empty() || !llvm::all_of(variables, isCounter))
      continue;
    if (auto any = anywhere.find(size); any != anywhere.end()) {
      index = IndexExpr::ofAtom(any->second);
    } else if (isUnrolled && variables.back() == counter) {
      // The trips that are written out may read any of these elements.
      for (index = 0; index != size - 1 && reader.failure.empty(); index = index + 1)
        readState(number, indices);
    }
  }
  return readSlot(number, indices);
}

NodeId LoopReader::readSlot(unsigned number, const Indices &indices) {
  Value tensor = loop->getResult(number);
  IndexExpr offset = linearize(indices, getSizes(tensor));
  if (auto known = places.find({number, offset}); known != places.end())
    return state[known->second];
  if (llvm::any_of(graph.getFreeVariables(offset), [&](AtomId id) { return id >= counter; }))
    return reader.fail(tensor, "each trip reads other elements of the state");
  if (isClosed || slots.size() == kMaxSlots)
    return reader.fail(tensor, "too many elements of the state depend on each other");
  if (!trips && !graph.algebra.getRange(offset).isWithin(0, getSize(tensor) - 1))
    return reader.fail(tensor, "the loop might never end for an element outside the state");
  places[{number, offset}] = slots.size();
  slots.push_back({number, indices});
  return state.emplace_back(graph.add({.kind = Node::Argument,
                                       .loc = loop->getLoc(),
                                       .type = graph[reader.getZero(tensor)].type,
                                       .number = unsigned(state.size()),
                                       .variable = counter}));
}

void LoopReader::want(unsigned number, const Indices &indices) {
  if (matchStack(loop->getResult(number)))
    stacked.push_back({number, indices});
  else
    readState(number, indices);
}

void LoopReader::enterTrip(const IndexExpr &number) {
  trip = number;
  auto forget = [&](ValueRange values) {
    for (Value value : values) {
      void *key = value.getAsOpaquePointer();
      auto entry = reader.elements.lower_bound({key, {}});
      while (entry != reader.elements.end() && entry->first.first == key)
        entry = reader.elements.erase(entry);
    }
  };
  for (Region &region : loop->getRegions())
    for (Operation &op : region.front())
      forget(op.getResults());
}

/// Whether the loop goes on, as far as a slot is concerned.
NodeId LoopReader::readActivity(const Slot &slot) {
  Value condition = cast<scf::WhileOp>(loop).getConditionOp().getCondition();
  auto extract = condition.getDefiningOp<tensor::ExtractOp>();
  if (!extract || !extract.getIndices().empty())
    return reader.fail(condition, "the condition is not a scalar tensor");
  // An element that the body leaves alone while its own bit of the mask is clear need not wait
  // for the others.
  if (Value mask = matchAny(extract.getTensor())) {
    ArrayRef<int64_t> shape = getSizes(mask);
    Value start = extract.getTensor().getDefiningOp<linalg::LinalgOp>().getDpsInits().front();
    if (getSizes(getResult(slot)).take_front(shape.size()) == shape &&
        graph.getKnownTruth(reader.read(start, {})) == false) {
      NodeId bit = reader.read(mask, Indices(ArrayRef(slot.indices).take_front(shape.size())));
      NodeId next = reader.read(yielded[slot.number], slot.indices);
      NodeId old = readState(slot.number, slot.indices);
      if (const Node &node = graph[next];
          node.operands.size() == 3 &&
          next == graph.getSelect(bit, node.operands[1], old, node.loc))
        return bit;
    }
  }
  return reader.read(extract.getTensor(), {});
}

NodeId LoopReader::readNext(Slot slot) {
  NodeId next = reader.read(yielded[slot.number], slot.indices);
  if (trips)
    return next;
  NodeId isActive = readActivity(slot);
  return graph.getSelect(isActive, next, readState(slot.number, slot.indices), loop->getLoc());
}

std::pair<NodeId, IndexExpr> LoopReader::readStacked(const Slot &slot) {
  Stack stack = *matchStack(getResult(slot));
  StageReader::Scalars scalars;
  Indices indices = slot.indices;
  indices[stack.dim] = graph.asIndex(reader.readScalar(stack.insert.getOffsets()[0], scalars));
  if (indices[stack.dim] != trip && indices[stack.dim] != *trips - 1 - trip && *trips > 1)
    reader.fail(getResult(slot), "its trips do not fill a result in order");
  return {reader.read(stack.insert.getSource(), slot.indices),
          linearize(indices, getSizes(getResult(slot)))};
}

void LoopReader::close() {
  enterTrip(IndexExpr::ofAtom(counter));
  for (const Slot &slot : stacked)
    readStacked(slot);
  for (size_t next = 0; next < slots.size() && reader.failure.empty(); ++next)
    readNext(slots[next]);
  isClosed = true;
}

void LoopReader::publish(const Slot &slot, const IndexExpr &offset, NodeId value, Store store) {
  reader.elements[{Value(getResult(slot)).getAsOpaquePointer(), {offset}}] = value;
  if (store)
    store(getResult(slot), offset);
}

void LoopReader::advance(const IndexExpr &number, Store store) {
  enterTrip(number);
  // All are known before any is stored, since one output may be computed from several.
  auto elements = llvm::map_to_vector(stacked, [&](const Slot &slot) { return readStacked(slot); });
  for (Store use : {Store(), store})
    for (auto [slot, element] : llvm::zip_equal(stacked, elements))
      publish(slot, element.second, element.first, use);
  state = llvm::map_to_vector<4>(slots, [&](const Slot &slot) { return readNext(slot); });
}

void LoopReader::runCounted(int64_t unroll, Store store) {
  int64_t rounds = *trips / unroll > 1 ? *trips / unroll : 0;
  if (rounds) {
    size_t firstOutput = reader.part.outputs.size();
    Node node{.kind = Node::Loop,
              .loc = loop->getLoc(),
              .operands = state,
              .variable = graph.algebra.addVariable({0, rounds - 1})};
    auto types = llvm::map_to_vector(state, [&](NodeId id) { return graph[id].type; });
    node.lambda.arguments = state = graph.getArguments(node.variable, types, node.loc);
    for (int64_t step : llvm::seq(unroll))
      advance(IndexExpr::ofAtom(node.variable) * unroll + step, store);
    node.lambda.results = state;
    state = graph.addWithResults(node);
    for (Output &output : MutableArrayRef(reader.part.outputs).drop_front(firstOutput))
      output.loop = graph.add(node);
  }
  for (int64_t number : llvm::seq(rounds * unroll, *trips))
    advance(number, store);
}

/// The last trip finds that no slot is active, and leaves all as they are.
void LoopReader::runConditional() {
  Location loc = loop->getLoc();
  NodeId no = graph.getTest(-1, loc), yes = graph.getTest(0, loc), isActive = no;
  Node node{.kind = Node::Loop,
            .loc = loc,
            .operands = state,
            .number = Node::kConditional,
            .variable = counter};
  node.operands.push_back(yes);
  auto types = llvm::map_to_vector(node.operands, [&](NodeId id) { return graph[id].type; });
  node.lambda.arguments = state = graph.getArguments(counter, types, loc);
  enterTrip(0);
  for (const Slot &slot : slots) {
    node.lambda.results.push_back(readNext(slot));
    isActive = graph.getSelect(readActivity(slot), yes, isActive, loc);
  }
  node.lambda.results.push_back(graph.getSelect(state.back(), isActive, no, loc));
  state = graph.addWithResults(node);
  state.pop_back();
}

void LoopReader::finish(int64_t unroll, Store store) {
  size_t wanted = slots.size();
  close();
  if (!reader.failure.empty())
    return;
  ValueRange inits = cast<LoopLikeOpInterface>(loop).getInits();
  state = llvm::map_to_vector<4>(
      slots, [&](const Slot &slot) { return reader.read(inits[slot.number], slot.indices); });
  if (trips)
    runCounted(unroll, store);
  else
    runConditional();
  for (auto [count, use] : {std::pair(slots.size(), Store()), std::pair(wanted, store)})
    for (auto [slot, value] : llvm::zip(ArrayRef(slots).take_front(count), state))
      publish(slot, linearize(slot.indices, getSizes(getResult(slot))), value, use);
}

NodeId LoopReader::readResult(StageReader &reader, OpResult result, const Indices &indices) {
  std::pair key(Value(result).getAsOpaquePointer(), Indices{linearize(indices, getSizes(result))});
  auto holdsIt = [&](LoopReader *outer) { return outer->loop == result.getOwner()->getParentOp(); };
  if (!reader.elements.contains(key) && !matchStack(result) &&
      llvm::any_of(reader.openLoops, holdsIt)) {
    LoopReader inner(reader, result.getOwner());
    inner.want(result.getResultNumber(), indices);
    inner.finish(/*unroll=*/1, nullptr);
  }
  auto found = reader.elements.find(key);
  return found != reader.elements.end()
             ? found->second
             : reader.fail(result, "it reads the result of a loop out of order");
}

/// The loads of the trips that are unrolled together start together. The fewer threads there are,
/// the more each must have under way to keep the memory busy.
static int64_t chooseUnroll(ArrayRef<LoopLayout> layouts, int64_t trips,
                            const PlanOptions &options) {
  constexpr int64_t kFewestLoads = 4, kMostLoads = 64, kMostNodes = 2048;
  constexpr int64_t kLoadsPerResidentThread = 4;
  int64_t nodes = 1, loads = 0;
  for (const LoopLayout &layout : layouts) {
    nodes = std::max(nodes, layout.nodes);
    loads = std::max(loads, layout.loads);
  }
  int64_t wanted = std::clamp(options.target.getResidentThreads() * kLoadsPerResidentThread /
                                  layouts.front().getWidth(),
                              kFewestLoads, kMostLoads);
  int64_t unroll = std::min(loads ? wanted / loads : kFewestLoads, kMostNodes / nodes);
  if (options.maxUnroll)
    unroll = std::min<int64_t>(unroll, options.maxUnroll);
  unroll = int64_t(std::bit_floor<uint64_t>(std::max<int64_t>(unroll, 1)));
  // Trips that are left over would repeat the code.
  for (int64_t divisor = unroll; 2 * divisor > unroll; --divisor)
    if (trips % divisor == 0)
      return divisor;
  return unroll;
}

void LoopReader::run(ArrayRef<LoopLayout> layouts, LoopLayout::Across across,
                     const PlanOptions &options, Store store) {
  isUnrolled = llvm::any_of(layouts, std::mem_fn(&LoopLayout::isUnrolled));
  acrossDims = std::move(across.dims);
  const Axes &axes = reader.part.axes;
  for (const LoopLayout &layout : layouts) {
    Indices indices(getSizes(layout.result).size());
    auto place = [&](ArrayRef<unsigned> dims, const IndexExpr &flat) {
      for (auto [dim, index] :
           llvm::zip(dims, graph.algebra.delinearize(flat, layout.getSizes(dims))))
        indices[dim] = index;
    };
    place(layout.spread, axes[across.lanes > 1 ? kOuter : kInner].getPosition());
    if (layout.across) {
      if (layout.getSizes(*layout.across)[0] != across.lanes)
        reader.fail(layout.result, "its tensors need different numbers of lanes");
      indices[*layout.across] = axes[kInner].getPosition();
    }
    for (int64_t number : llvm::seq(llvm::product_of(layout.getSizes(layout.coupled)))) {
      place(layout.coupled, number);
      want(layout.result.getResultNumber(), indices);
    }
  }
  finish(isUnrolled ? *trips : trips ? chooseUnroll(layouts, *trips, options) : 1, store);
}
