//===- Writer.cpp - A plan as ops of the tile dialect ---------------------===//

#include "HloGpu/Schedule/TileForm.h"

using namespace mlir;
using namespace hlogpu;

namespace {

/// Writes one part. Each op lands in the outermost region that has all that it needs.
class PartWriter {
public:
  PartWriter(const Part &part, ArrayRef<Value> buffers, OpBuilder &kernel, Location loc)
      : part(part), graph(part.graph), buffers(buffers), kernel(kernel), b(loc.getContext()),
        loc(loc) {}

  void writePart();
  void writeProduct(const ProductPlan &plan);

private:
  struct Scope {
    Block *block = nullptr;
    DenseMap<NodeId, ValueRange> nodes;
    DenseMap<AtomId, Value> atoms;
  };
  using Sum = std::pair<SmallVector<Value>, SmallVector<int64_t>>;

  /// Gives the region a block that takes these variables, and then these nodes.
  void enter(Region &region, ArrayRef<AtomId> variables, ArrayRef<NodeId> arguments = {});
  void leave(ArrayRef<NodeId> results);
  /// Inserts an op that `b` has made, and returns its scope.
  Scope &place(Operation *op);
  void define(NodeId id, Operation *op) { place(op).nodes[id] = op->getResults(); }

  const ValueRange *find(NodeId id) const;
  SmallVector<Value> get(ArrayRef<NodeId> ids);
  Value getAtom(AtomId id);
  Sum getSum(const IndexExpr &index);
  SmallVector<Value> getBuffers(ArrayRef<unsigned> numbers) const {
    return llvm::map_to_vector(numbers, [&](unsigned number) { return buffers[number]; });
  }
  IntegerAttr getCount(int64_t count) { return count ? b.getI64IntegerAttr(count) : nullptr; }

  void writeNode(NodeId id);
  void writeChain(const ProductPlan &plan);
  Operation *createWithLambda(NodeId id);
  /// With `inner`, that stands for the inner axis.
  void writeStore(const Output &output, const Axis *inner = nullptr);

  const Part &part;
  const ScalarGraph &graph;
  ArrayRef<Value> buffers;
  OpBuilder &kernel;
  /// Has no insertion point.
  OpBuilder b;
  Location loc;
  std::vector<Scope> scopes;
};

} // namespace

void PartWriter::enter(Region &region, ArrayRef<AtomId> variables, ArrayRef<NodeId> arguments) {
  Scope &scope = scopes.emplace_back();
  scope.block = &region.emplaceBlock();
  for (AtomId variable : variables)
    scope.atoms[variable] = scope.block->addArgument(b.getIndexType(), loc);
  for (NodeId id : arguments)
    scope.block->addArgument(graph[id].type, graph[id].loc);
  for (auto [number, id] : llvm::enumerate(arguments))
    scope.nodes[id] = scope.block->getArguments().slice(variables.size() + number, 1);
}

void PartWriter::leave(ArrayRef<NodeId> results) {
  SmallVector<Value> values = get(results);
  scopes.back().block->push_back(kernel::YieldOp::create(b, loc, values));
  scopes.pop_back();
}

PartWriter::Scope &PartWriter::place(Operation *op) {
  llvm::SmallPtrSet<Block *, 4> sources;
  op->walk([&](Operation *inner) {
    for (Value operand : inner->getOperands())
      sources.insert(operand.getParentBlock());
  });
  Scope *home = &scopes.front();
  for (Scope &scope : scopes)
    if (sources.contains(scope.block))
      home = &scope;
  home->block->push_back(op);
  return *home;
}

const ValueRange *PartWriter::find(NodeId id) const {
  for (const Scope &scope : llvm::reverse(scopes))
    if (auto found = scope.nodes.find(id); found != scope.nodes.end())
      return &found->second;
  return nullptr;
}

SmallVector<Value> PartWriter::get(ArrayRef<NodeId> ids) {
  auto isKnown = [&](NodeId id) { return find(id) != nullptr; };
  if (!llvm::all_of(ids, isKnown))
    for (NodeId id : graph.collect(ids, /*enterLambdas=*/false, isKnown))
      // A lambda on the way may have needed it already.
      if (!isKnown(id))
        writeNode(id);
  return llvm::map_to_vector(ids, [&](NodeId id) {
    ValueRange values = *find(id);
    return graph[id].kind == Node::Result ? values[graph[id].number]
           : values.empty()               ? Value()
                                          : values.front();
  });
}

Value PartWriter::getAtom(AtomId id) {
  for (const Scope &scope : llvm::reverse(scopes))
    if (Value known = scope.atoms.lookup(id))
      return known;
  const IndexAlgebra::Atom &atom = graph.algebra.getAtom(id);
  Operation *op = nullptr;
  if (std::optional<NodeId> source = graph.getSource(id)) {
    op = tile::AsIndexOp::create(b, graph[*source].loc, get(*source).front(), atom.range.min,
                                 atom.range.max);
  } else {
    auto [terms, weights] = getSum(atom.dividend);
    op = tile::QuotientOp::create(b, loc, terms, weights, atom.divisor);
  }
  return place(op).atoms[id] = op->getResult(0);
}

PartWriter::Sum PartWriter::getSum(const IndexExpr &index) {
  Sum sum;
  for (auto [atom, weight] : index.getTerms()) {
    sum.first.push_back(getAtom(atom));
    sum.second.push_back(weight);
  }
  sum.second.push_back(index.getConstant());
  return sum;
}

Operation *PartWriter::createWithLambda(NodeId id) {
  const Node &node = graph[id];
  SmallVector<Value> values = get(node.kind == Node::Reduce ? node.getCombined() : node.operands);
  TypeRange types = ValueRange(values);
  Operation *op = nullptr;
  if (node.kind == Node::Loop) {
    auto terms = cast_if_present<IntegerAttr>(node.attribute);
    op = tile::LoopOp::create(
        b, node.loc, types, graph.algebra.getAtom(node.variable).range.max + 1, values,
        node.number == Node::kConditional, getCount(terms ? terms.getInt() : 0));
    enter(op->getRegion(0), node.variable, node.lambda.arguments);
    for (const Output &output : part.outputs)
      if (output.loop == id)
        writeStore(output);
  } else {
    Value axis = getAtom(node.variable);
    if (node.kind == Node::Reduce)
      op = tile::ReduceOp::create(b, node.loc, types, axis, get(node.getInits()), values,
                                  cast_if_present<TypedAttr>(node.attribute),
                                  node.number == Node::kRescales);
    else if (node.kind == Node::Scan)
      op = tile::ScanOp::create(b, node.loc, types, axis, values, node.isBackwardScan());
    else
      op =
          tile::SortOp::create(b, node.loc, types, axis, values, node.number, bool(node.attribute));
    enter(op->getRegion(0), {}, node.lambda.arguments);
  }
  leave(node.lambda.results);
  return op;
}

void PartWriter::writeNode(NodeId id) {
  const Node &node = graph[id];
  auto [terms, weights] = getSum(node.index);
  switch (node.kind) {
  case Node::Constant:
    return define(id, arith::ConstantOp::create(b, node.loc, cast<TypedAttr>(node.attribute)));
  case Node::Index:
    return define(id, tile::IndexOp::create(b, node.loc, node.type, terms, weights));
  case Node::Test:
    return define(id, tile::TestOp::create(b, node.loc, terms, weights));
  case Node::Load:
    return define(
        id, tile::LoadOp::create(b, node.loc, node.type, buffers[node.number], terms, weights));
  case Node::Apply: {
    SmallVector<Value> operands = get(node.operands);
    if (isLiveValue(node))
      return define(id, tile::LiveOp::create(b, node.loc, operands[1], operands[0]));
    OperationState state(node.loc, *node.name, operands, node.type);
    state.propertiesAttr = node.attribute;
    return define(id, b.create(state));
  }
  case Node::Shuffle: {
    SmallVector<Value> operands = get(node.operands);
    return define(
        id, tile::ShuffleOp::create(b, node.loc, getAtom(node.variable), operands[0], operands[1]));
  }
  case Node::Result:
    for (Scope &scope : scopes)
      if (auto owner = scope.nodes.find(node.operands.front()); owner != scope.nodes.end())
        scope.nodes.try_emplace(id, ValueRange(owner->second));
    return;
  case Node::Argument:
    llvm_unreachable("the region that binds an argument has defined it");
  default:
    return define(id, createWithLambda(id));
  }
}

void PartWriter::writeStore(const Output &output, const Axis *inner) {
  SmallVector<Value> values = get(output.values), axes;
  for (AxisId id : kAxes)
    if (output.spans[id])
      axes.push_back(getAtom((id == kInner && inner ? *inner : part.axes[id]).variable));
  Value guard = output.guard ? get(*output.guard).front() : Value();
  auto store = tile::StoreOp::create(
      b, graph[output.offset].loc, values, getBuffers(output.buffers), get(output.offset).front(),
      axes, guard, output.order == Output::Atomic, output.order == Output::Serial, output.neutral,
      getCount(output.copies), getCount(output.window), getCount(output.slots), output.isStaged,
      output.isBandSum);
  if (!output.combiner.results.empty()) {
    enter(store.getCombiner(), {}, output.combiner.arguments);
    leave(output.combiner.results);
  }
  scopes.back().block->push_back(store);
}

void PartWriter::writePart() {
  auto getExtents = [](const Axes &axes) {
    return std::array{axes[kOuter].extent, axes[kInner].extent};
  };
  auto getNumber = [&](std::optional<unsigned> n) { return n ? b.getI64IntegerAttr(*n) : nullptr; };
  auto op = tile::PartOp::create(kernel, loc, getExtents(part.axes),
                                 getSchedule(b.getContext(), part.axes, part.exchange),
                                 getNumber(part.follows), getNumber(part.batch), part.runsLoop);
  enter(op.getBodyRegion(), {part.axes[kOuter].variable, part.axes[kInner].variable});
  for (const Member &member : part.members)
    place(tile::MemberOp::create(b, loc, member.extent, getBuffers(member.buffers)));
  for (const Axes &axes : part.versions)
    place(tile::VersionOp::create(b, loc, getExtents(axes),
                                  getSchedule(b.getContext(), axes, part.exchange)));
  for (const Axis &axis : part.axes)
    if (std::optional<AtomId> variable = axis.blockVariable) {
      auto block = tile::BlockOp::create(b, loc, getAtom(axis.variable),
                                         graph.algebra.getAtom(*variable).range.max + 1);
      place(block).atoms[*variable] = block;
    }
  for (const Output &output : part.outputs)
    if (output.loop)
      get(*output.loop);
    else
      writeStore(output);
}

void PartWriter::writeChain(const ProductPlan &plan) {
  for (auto [sum, held, streamed] : llvm::zip(plan.chain->sums, plan.chain->held, plan.factors)) {
    const Axis &features = plan.axes[held.summed];
    auto inner = tile::ProductOp::create(b, graph[sum].loc, graph[sum].type, features.extent,
                                         plan.mayUseTf32);
    enter(inner.getFactors(), features.variable);
    leave({held.value, streamed.value});
    define(sum, inner);
  }
  for (const Output &output : plan.chain->outputs)
    writeStore(output, &plan.axes[kDepth]);
}

void PartWriter::writeProduct(const ProductPlan &plan) {
  const auto &[batch, rows, columns, depth, features, secondFeatures] = plan.axes;
  auto op = tile::PartOp::create(kernel, loc, std::array{batch.extent, rows.extent, columns.extent},
                                 plan.tiling.getAttr(b.getContext()), nullptr, nullptr);
  enter(op.getBodyRegion(), {batch.variable, rows.variable, columns.variable});
  const Node &sum = graph[plan.sum];
  if (const std::optional<Softmax> &softmax = plan.softmax) {
    auto attention = tile::AttentionOp::create(b, sum.loc, depth.extent, features.extent,
                                               plan.mayUseTf32, softmax->isNormalized);
    enter(attention.getFactors(), {depth.variable, features.variable});
    leave({plan.chain->held[0].value, plan.factors[0].value});
    enter(attention.getTerms(), depth.variable, plan.chain->sums);
    Nodes terms{plan.chain->term, plan.factors[1].value};
    if (softmax->live)
      terms.push_back(*softmax->live);
    leave(terms);
    if (softmax->scaling) {
      enter(attention.getScaled(), depth.variable, softmax->scaling->front());
      leave(softmax->scaling->back());
    }
    define(plan.sum, attention);
    for (NodeId id : softmax->maxima)
      define(id, tile::MaximumOp::create(b, graph[id].loc, graph[id].type, attention));
  } else {
    auto product = tile::ProductOp::create(b, sum.loc, sum.type, depth.extent, plan.mayUseTf32);
    enter(product.getFactors(), depth.variable);
    if (plan.chain)
      writeChain(plan);
    Nodes yielded{plan.chain ? plan.chain->term : plan.factors[0].value, plan.factors.back().value};
    if (plan.hasTotals())
      yielded.push_back(*plan.chain->summand);
    std::optional<Chain::Sibling> sibling = plan.chain ? plan.chain->sibling : std::nullopt;
    if (sibling)
      yielded.append({sibling->term, sibling->right});
    leave(yielded);
    define(plan.sum, product);
    if (sibling)
      define(sibling->sum, tile::SiblingOp::create(b, graph[sibling->sum].loc, sum.type, product));
  }
  for (NodeId id : plan.chain ? plan.chain->totals : Nodes())
    define(id, tile::TotalOp::create(b, graph[id].loc, graph[id].type, get(plan.sum).front()));
  for (const Output &output : part.outputs)
    writeStore(output);
}

void hlogpu::writeKernel(const KernelPlan &plan, tile::KernelOp kernel) {
  Block *body = kernel.getBody();
  body->clear();
  auto b = OpBuilder::atBlockEnd(body);
  unsigned input = 0, result = kernel.getInputs().size();
  SmallVector<Value> buffers =
      llvm::map_to_vector(plan.buffers, [&](const Buffer &buffer) -> Value {
        if (buffer.role == Buffer::Input || isReturned(buffer))
          return body->getArgument(buffer.role == Buffer::Input ? input++ : result++);
        return tile::ScratchOp::create(b, kernel.getLoc(),
                                       MemRefType::get(buffer.size, buffer.element));
      });
  if (plan.product)
    PartWriter(plan.product->part, buffers, b, kernel.getLoc()).writeProduct(*plan.product);
  for (const Part &part : plan.parts)
    PartWriter(part, buffers, b, kernel.getLoc()).writePart();
  // The rest follows from the schedules, and is derived again.
  for (Value buffer : buffers)
    if (buffer.getDefiningOp() && buffer.use_empty())
      buffer.getDefiningOp()->erase();
  if (int64_t blocks = plan.product ? 0 : plan.residentBlocks)
    kernel.setResidentBlocks(blocks);
}
