//===- Reader.cpp - Ops of the tile dialect as a plan ---------------------===//

#include "Planning.h"

#include "HloGpu/Schedule/TileForm.h"

#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace hlogpu;

namespace {

class PartReader {
public:
  PartReader(tile::PartOp op, const DenseMap<Value, unsigned> &buffers, Part &part,
             ProductPlan *product = nullptr)
      : op(op), buffers(buffers), part(part), graph(part.graph), product(product) {}

  llvm::Error run();

private:
  /// Gives the values of type `index` their atoms.
  void readAtoms();
  IndexExpr getAtom(Value value);
  Axis getAxis(Value value) {
    IndexExpr position = getAtom(value);
    return {position.getTerms().front().first, graph.algebra.getRange(position).max + 1};
  }
  template <typename Op>
  IndexExpr getSum(Op sum);
  Nodes get(ValueRange values) const {
    return llvm::map_to_vector<4>(values, [&](Value value) { return nodes.at(value); });
  }
  SmallVector<unsigned, 1> getBuffers(ValueRange values) const {
    return llvm::map_to_vector<1>(values, [&](Value value) { return buffers.at(value); });
  }

  /// Returns what the block yields.
  Nodes readBlock(Block &block);
  Lambda readLambda(Region &region, std::optional<AtomId> counter = {});
  void readOp(Operation *op);
  NodeId readScalar(Operation *op);
  void readWithLambda(Operation *op, Node node);
  void readStore(tile::StoreOp store);
  /// A result of a product, which differs along these axes.
  NodeId addHole(Value value, ArrayRef<Dim> dims);
  void readProduct(tile::ProductOp sum);
  void readInnerProduct(tile::ProductOp sum);
  void readAttention(tile::AttentionOp attention);

  tile::PartOp op;
  const DenseMap<Value, unsigned> &buffers;
  Part &part;
  ScalarGraph &graph;
  ProductPlan *product;
  DenseMap<Value, NodeId> nodes;
  DenseMap<Value, IndexExpr> atoms;
};

} // namespace

/// The key is one variable in all regions of an attention.
static Value getFirstName(Value value) {
  auto attention = dyn_cast<tile::AttentionOp>(value.getParentBlock()->getParentOp());
  return attention && value == value.getParentBlock()->getArgument(0)
             ? attention.getFactors().getArgument(0)
             : value;
}

static Interval getRange(Value variable) {
  if (auto data = variable.getDefiningOp<tile::AsIndexOp>())
    return {int64_t(data.getMin()), int64_t(data.getMax())};
  if (auto block = variable.getDefiningOp<tile::BlockOp>())
    return {0, int64_t(block.getCount()) - 1};
  unsigned number = cast<BlockArgument>(variable).getArgNumber();
  return {0, TypeSwitch<Operation *, int64_t>(variable.getParentBlock()->getParentOp())
                     .Case([&](tile::PartOp op) { return op.getExtents()[number]; })
                     .Case([&](tile::LoopOp op) { return op.getTrips(); })
                     .Case([&](tile::ProductOp op) { return op.getDepth(); })
                     .Case([&](tile::AttentionOp op) {
                       return number ? op.getFeatures() : op.getKeys();
                     }) -
                 1};
}

IndexExpr PartReader::getAtom(Value value) {
  value = getFirstName(value);
  if (auto known = atoms.find(value); known != atoms.end())
    return known->second;
  auto quotient = value.getDefiningOp<tile::QuotientOp>();
  IndexExpr atom = quotient ? graph.algebra.floorDiv(getSum(quotient), quotient.getDivisor())
                            : IndexExpr::ofAtom(graph.algebra.addVariable(getRange(value)));
  return atoms[value] = atom;
}

template <typename Op>
IndexExpr PartReader::getSum(Op sum) {
  IndexExpr index = sum.getWeights().back();
  for (auto [term, weight] : llvm::zip(sum.getTerms(), sum.getWeights()))
    index = index + getAtom(term) * weight;
  return index;
}

/// The terms of an index are added in the order of their atoms. So the atoms are made in an order
/// that keeps each sum as it is written, as far as the sums agree.
void PartReader::readAtoms() {
  llvm::MapVector<Value, llvm::SmallSetVector<Value, 2>> earlier;
  op.walk([&](Operation *sum) {
    if (!isa<tile::IndexOp, tile::TestOp, tile::QuotientOp, tile::LoadOp>(sum))
      return;
    SmallVector<Value> chain(sum->getOperands().drop_front(isa<tile::LoadOp>(sum)));
    if (isa<tile::QuotientOp>(sum))
      chain.push_back(sum->getResult(0));
    for (auto [before, after] : llvm::zip(chain, llvm::drop_begin(chain, !chain.empty())))
      earlier[getFirstName(after)].insert(getFirstName(before));
  });
  DenseSet<Value> seen;
  SmallVector<std::pair<Value, /*isReady=*/bool>> pending;
  for (Value value : llvm::reverse(llvm::make_first_range(earlier)))
    pending.emplace_back(value, false);
  while (!pending.empty()) {
    auto [value, isReady] = pending.pop_back_val();
    if (isReady) {
      getAtom(value);
    } else if (seen.insert(value).second) {
      pending.emplace_back(value, true);
      for (Value before : earlier.lookup(value))
        pending.emplace_back(before, false);
    }
  }
}

Nodes PartReader::readBlock(Block &block) {
  for (Operation &inner : block) {
    if (isa<kernel::YieldOp>(inner))
      return get(inner.getOperands());
    readOp(&inner);
  }
  return {};
}

Lambda PartReader::readLambda(Region &region, std::optional<AtomId> counter) {
  ValueRange values = region.getArguments().drop_front(counter.has_value());
  Nodes arguments = graph.getArguments(counter ? *counter : graph.algebra.addVariable({}),
                                       values.getTypes(), region.getLoc());
  for (auto [value, id] : llvm::zip_equal(values, arguments))
    nodes[value] = id;
  return {arguments, readBlock(region.front())};
}

void PartReader::readWithLambda(Operation *owner, Node node) {
  size_t firstOutput = part.outputs.size();
  bool isLoop = node.kind == Node::Loop;
  node.variable =
      getAxis(isLoop ? owner->getRegion(0).getArgument(0) : owner->getOperand(0)).variable;
  node.operands = get(owner->getOperands().drop_front(!isLoop));
  node.lambda =
      readLambda(owner->getRegion(0), isLoop ? std::optional(node.variable) : std::nullopt);
  for (auto [result, id] : llvm::zip_equal(owner->getResults(), graph.addWithResults(node)))
    nodes[result] = id;
  for (Output &output : MutableArrayRef(part.outputs).drop_front(firstOutput))
    output.loop = graph.add(node);
}

void PartReader::readStore(tile::StoreOp store) {
  Output output{.buffers = getBuffers(store.getBuffers()),
                .values = get(store.getValues()),
                .offset = nodes.at(store.getOffset()),
                .spans = {},
                .order = store.getSerial()   ? Output::Serial
                         : store.getAtomic() ? Output::Atomic
                                             : Output::Unique,
                .neutral = store.getNeutralAttr(),
                .copies = int64_t(store.getCopies().value_or(0)),
                .window = int64_t(store.getWindow().value_or(0)),
                .slots = int64_t(store.getSlots().value_or(0)),
                .isStaged = store.getStaged(),
                .isBandSum = store.getBandSum()};
  SmallVector<Value, 2> axes(op.getBody()->getArguments().take_back(2));
  bool isOfChain = isa<tile::ProductOp>(store->getParentOp());
  if (isOfChain)
    axes[kInner] = store->getBlock()->getArgument(0);
  for (AxisId id : kAxes)
    output.spans[id] = llvm::is_contained(store.getAxes(), axes[id]);
  if (store.getGuard())
    output.guard = nodes.at(store.getGuard());
  if (!store.getCombiner().empty())
    output.combiner = readLambda(store.getCombiner());
  if (isOfChain)
    product->chain->outputs.push_back(std::move(output));
  else
    part.outputs.push_back(std::move(output));
}

NodeId PartReader::addHole(Value value, ArrayRef<Dim> dims) {
  IndexExpr index;
  for (Dim dim : dims)
    index = index * product->axes[dim].extent + product->axes[dim].getPosition();
  return nodes[value] = graph.add({.kind = Node::Argument,
                                   .loc = value.getLoc(),
                                   .type = value.getType(),
                                   .index = index,
                                   .variable = graph.algebra.addVariable({})});
}

void PartReader::readAttention(tile::AttentionOp attention) {
  product->axes[kDepth] = getAxis(attention.getFactors().getArgument(0));
  product->axes[kFeature] = getAxis(attention.getFactors().getArgument(1));
  product->mayUseTf32 = attention.getTf32();
  Nodes factors = readBlock(attention.getFactors().front());
  NodeId score = addHole(attention.getTerms().getArgument(1), {kBatch, kRow, kDepth});
  Nodes terms = readBlock(attention.getTerms().front());
  product->factors = {{factors[1], kDepth, kFeature}, {terms[1], kColumn, kDepth}};
  product->chain = {.held = {{factors[0], kRow, kFeature}}, .sums = {score}, .term = terms[0]};
  product->softmax = {.live = terms.size() > 2 ? std::optional(terms[2]) : std::nullopt,
                      .isNormalized = attention.getNormalized()};
  if (Region &scaled = attention.getScaled(); !scaled.empty()) {
    NodeId weight = addHole(scaled.getArgument(1), {kBatch, kRow, kDepth});
    product->softmax->scaling = {weight, readBlock(scaled.front()).front()};
  }
  product->sum = addHole(attention, {kBatch, kRow, kColumn});
}

void PartReader::readProduct(tile::ProductOp sum) {
  product->axes[kDepth] = getAxis(sum.getFactors().getArgument(0));
  product->mayUseTf32 = sum.getTf32();
  if (!sum.getFactors().getOps<tile::ProductOp>().empty())
    product->chain.emplace();
  Nodes factors = readBlock(sum.getFactors().front());
  if (product->chain)
    product->chain->term = factors[0];
  else
    product->factors.push_back({factors[0], kRow, kDepth});
  product->factors.push_back({factors[1], kColumn, kDepth});
  if (factors.size() == 3)
    product->chain->summand = factors[2];
  if (factors.size() == 4)
    product->chain->sibling = {factors[2], factors[3], addHole(sum, {kBatch, kRow, kColumn})};
  product->sum = addHole(sum, {kBatch, kRow, kColumn});
}

void PartReader::readInnerProduct(tile::ProductOp sum) {
  Chain &chain = *product->chain;
  Dim features = chain.sums.empty() ? kFeature : kSecondFeature;
  product->axes[features] = getAxis(sum.getFactors().getArgument(0));
  product->mayUseTf32 &= sum.getTf32();
  Nodes factors = readBlock(sum.getFactors().front());
  chain.held.push_back({factors[0], kRow, features});
  product->factors.push_back({factors[1], kDepth, features});
  chain.sums.push_back(addHole(sum, {kBatch, kRow, kDepth}));
}

NodeId PartReader::readScalar(Operation *scalar) {
  Location loc = scalar->getLoc();
  Type type = scalar->getResult(0).getType();
  auto add = [&](Node::Kind kind, auto sum, unsigned number = 0) {
    return graph.add(
        {.kind = kind, .loc = loc, .type = type, .index = getSum(sum), .number = number});
  };
  return TypeSwitch<Operation *, NodeId>(scalar)
      .Case([&](tile::IndexOp index) { return add(Node::Index, index); })
      .Case([&](tile::TestOp test) { return add(Node::Test, test); })
      .Case([&](tile::LoadOp load) { return add(Node::Load, load, buffers.at(load.getBuffer())); })
      .Case([&](tile::LiveOp live) {
        return getLiveValue(graph, nodes.at(live.getCondition()), nodes.at(live.getValue()), loc);
      })
      .Case([&](tile::ShuffleOp shuffle) {
        return graph.add({.kind = Node::Shuffle,
                          .loc = loc,
                          .type = type,
                          .operands = get(shuffle->getOperands().drop_front()),
                          .variable = getAxis(shuffle.getAxis()).variable});
      })
      .Case([&](tile::MaximumOp maximum) {
        return product->softmax->maxima.emplace_back(addHole(maximum, {kBatch, kRow}));
      })
      .Case([&](tile::TotalOp total) {
        return product->chain->totals.emplace_back(addHole(total, {kBatch, kRow}));
      })
      .Case([&](tile::SiblingOp) { return product->chain->sibling->sum; })
      .Case([&](arith::ConstantOp constant) { return graph.getConstant(constant.getValue(), loc); })
      .Default([&](Operation *) {
        return graph.getApply(scalar->getName().getStringRef(), type, get(scalar->getOperands()),
                              loc, scalar->getPropertiesAsAttribute());
      });
}

void PartReader::readOp(Operation *inner) {
  Location loc = inner->getLoc();
  TypeSwitch<Operation *>(inner)
      .Case([](tile::QuotientOp) {})
      .Case([&](tile::AsIndexOp data) {
        graph.bind(getAtom(data).getTerms().front().first, nodes.at(data.getValue()));
      })
      .Case([&](tile::BlockOp block) {
        part.axes[cast<BlockArgument>(block.getAxis()).getArgNumber()].blockVariable =
            getAxis(block).variable;
      })
      .Case([&](tile::MemberOp member) {
        part.members.push_back({int64_t(member.getExtent()), getBuffers(member.getBuffers())});
      })
      .Case([&](tile::VersionOp version) {
        Axes &axes = part.versions.emplace_back(part.axes);
        setSplits(axes, version.getSchedule());
        for (auto [axis, extent] : llvm::zip_equal(axes, version.getExtents()))
          axis.extent = extent;
      })
      .Case([&](tile::StoreOp store) { readStore(store); })
      .Case([&](tile::ReduceOp reduce) {
        readWithLambda(reduce, {.kind = Node::Reduce,
                                .loc = loc,
                                .attribute = reduce.getNeutralAttr(),
                                .number = reduce.getRescales() ? Node::kRescales : 0});
      })
      .Case([&](tile::ScanOp scan) {
        readWithLambda(
            scan,
            {.kind = Node::Scan, .loc = loc, .number = scan.getBackward() ? Node::kBackward : 0});
      })
      .Case([&](tile::SortOp sort) {
        readWithLambda(sort, {.kind = Node::Sort,
                              .loc = loc,
                              .attribute = sort.getBitonicAttr(),
                              .number = unsigned(sort.getNeeded())});
      })
      .Case([&](tile::LoopOp loop) {
        readWithLambda(loop, {.kind = Node::Loop,
                              .loc = loc,
                              .attribute = loop.getTermsAttr(),
                              .number = loop.getConditional() ? Node::kConditional : 0});
      })
      .Case([&](tile::ProductOp sum) {
        isa<tile::PartOp>(sum->getParentOp()) ? readProduct(sum) : readInnerProduct(sum);
      })
      .Case([&](tile::AttentionOp attention) { readAttention(attention); })
      .Default([&](Operation *) {
        NodeId id = readScalar(inner);
        nodes[inner->getResult(0)] = id;
      });
}

llvm::Error PartReader::run() {
  readAtoms();
  Block::BlockArgListType positions = op.getBody()->getArguments();
  for (auto [axis, position] : llvm::zip_equal(part.axes, positions.take_back(2)))
    axis = getAxis(position);
  if (product) {
    product->axes.fill(product->addAxis(1));
    llvm::transform(positions, product->axes.begin(), [&](Value value) { return getAxis(value); });
  } else {
    auto schedule = cast<kernel::ScheduleAttr>(op.getSchedule());
    setSplits(part.axes, schedule);
    part.exchange = schedule.getExchange();
  }
  part.follows = op.getFollows();
  part.batch = op.getBatch();
  part.runsLoop = op.getRunsLoop();
  readBlock(*op.getBody());
  part.batchReduces = !part.members.empty() && part.isCooperative();
  if (product)
    product->element = graph[product->factors[0].value].type;

  auto dependsOn = [&](const Output &output, AxisId id) {
    return llvm::any_of(Part::getRoots(output),
                        [&](NodeId root) { return part.dependsOn(root, id); });
  };
  for (const Output &output : part.outputs)
    for (AxisId id : kAxes)
      if (!output.spans[id] && ((product && id == kOuter) || dependsOn(output, id)))
        return refuse("a store must name each axis that it depends on");
  if (product && product->chain)
    for (const Output &output : product->chain->outputs)
      if (!output.spans[kOuter] || !output.spans[kInner] || dependsOn(output, kInner))
        return refuse("a store in a product must name the row and the depth, and need no column");
  return llvm::Error::success();
}

llvm::Expected<KernelPlan> hlogpu::readKernel(tile::KernelOp kernel, const TargetInfo &target) {
  KernelPlan plan;
  plan.residentBlocks = int64_t(kernel.getResidentBlocks());
  DenseMap<Value, unsigned> buffers;
  auto add = [&](Buffer::Role role, ValueRange memrefs, ValueRange tensors) {
    for (auto [number, memref] : llvm::enumerate(memrefs)) {
      auto type = cast<MemRefType>(memref.getType());
      buffers[memref] = plan.buffers.size();
      plan.buffers.push_back({role, type.getElementType(), type.getNumElements(),
                              tensors.empty() ? Value() : tensors[number]});
    }
  };
  ValueRange arguments = kernel.getBody()->getArguments();
  add(Buffer::Result, arguments.take_back(kernel.getNumResults()), kernel.getResults());
  add(Buffer::Input, arguments.drop_back(kernel.getNumResults()), kernel.getInputs());
  for (tile::ScratchOp scratch : kernel.getOps<tile::ScratchOp>())
    add(Buffer::Scratch, scratch->getResults(), {});
  for (auto [number, init] : llvm::zip_equal(kernel.getUpdates(), kernel.getInits()))
    plan.buffers[number].init = init;

  for (tile::PartOp op : kernel.getOps<tile::PartOp>()) {
    auto tiling = dyn_cast<kernel::TilingAttr>(op.getSchedule());
    auto product = tiling ? std::make_shared<ProductPlan>() : nullptr;
    Part &part = product ? product->part : plan.parts.emplace_back();
    if (llvm::Error error = PartReader(op, buffers, part, product.get()).run())
      return std::move(error);
    if (product)
      if (llvm::Error error = completeProduct(plan, std::move(product), target, tiling))
        return std::move(error);
  }
  return plan;
}
