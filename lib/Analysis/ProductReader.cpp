//===- ProductReader.cpp - Reductions as holes, and the softmax among them ===//

#include "HloGpu/Analysis/ProductReader.h"
#include "HloGpu/Analysis/Demands.h"

#include "HloGpu/Analysis/Limits.h"

#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/IR/Matchers.h"

#include <cfloat>

using namespace mlir;
using namespace hlogpu;

std::optional<double> hlogpu::getNumber(const Node &node) {
  auto number = dyn_cast_if_present<FloatAttr>(node.attribute);
  return node.kind == Node::Constant && number ? std::optional(number.getValueAsDouble())
                                               : std::nullopt;
}

bool hlogpu::isContraction(Operation *op) {
  auto stage = dyn_cast_or_null<linalg::LinalgOp>(op);
  if (!stage || stage->getNumResults() != 1 || stage.getNumReductionLoops() == 0)
    return false;
  Operation *sum = stage.getBlock()->getTerminator()->getOperand(0).getDefiningOp();
  return isa_and_nonnull<arith::AddFOp, arith::AddIOp>(sum) &&
         llvm::any_of(sum->getOperands(), [](Value term) {
           return isa_and_nonnull<arith::MulFOp, arith::MulIOp>(term.getDefiningOp());
         });
}

ProductReader::ProductReader(const FusionScope &scope, SmallVectorImpl<Buffer> &buffers,
                             ProductPlan &plan, int64_t depth)
    : plan(plan), graph(plan.part.graph), stages(scope, buffers, plan.part, /*cooperate=*/false) {
  AtomId binder = graph.algebra.addVariable({});
  stages.intercept = [=, this](OpResult result, const Indices &indices) -> std::optional<NodeId> {
    auto stage = dyn_cast<linalg::LinalgOp>(result.getOwner());
    if (!stage || stage.getNumReductionLoops() == 0)
      return std::nullopt;
    StageLoops loops = StageLoops::get(stage);
    int64_t extent = loops.getExtent(loops.combined);
    if (extent <= kFullUnroll && extent != depth && !isContraction(stage))
      return std::nullopt;
    NodeId id = graph.add({.kind = Node::Argument,
                           .loc = stage.getLoc(),
                           .type = getElementTypeOrSelf(result),
                           .index = linearize(indices, getSizes(result)),
                           .number = holes.size(),
                           .variable = binder});
    holes[id] = {stage, indices};
    return id;
  };
}

Nodes ProductReader::findHoles(ArrayRef<NodeId> roots) const {
  return llvm::filter_to_vector<4>(graph.collect(roots),
                                   [&](NodeId id) { return holes.contains(id); });
}

std::optional<NodeId> ProductReader::readUpdate(NodeId id, const Axis &axis, double initial) {
  if (!holes.contains(id))
    return std::nullopt;
  auto [stage, indices] = holes.at(id);
  StageLoops loops = StageLoops::get(stage);
  if (!loops.isAssociative || stage->getNumResults() != 1 || loops.kept.size() != indices.size() ||
      loops.getExtent(loops.combined) != axis.extent)
    return std::nullopt;
  NodeId init = read(stage.getDpsInits()[0], indices);
  while (graph[init].applies<arith::ExtFOp>())
    init = graph[init].operands[0];
  if (getNumber(graph[init]) != initial &&
      (graph[init].kind != Node::Constant || !matchPattern(graph[init].attribute, m_Zero())))
    return std::nullopt;
  if (sortsDepth && &axis == &plan.axes[kDepth])
    llvm::sort(loops.combined, [&](auto a, auto b) {
      return std::pair(-loops.sizes[a], a) < std::pair(-loops.sizes[b], b);
    });
  Indices point(loops.sizes.size());
  for (auto [loop, index] : llvm::zip_equal(loops.kept, indices))
    point[loop] = index;
  loops.place(point, loops.combined, axis.getPosition(), graph.algebra);
  NodeId update = stages.readTrip(stage, point, {id}).front();
  return llvm::count(graph[update].operands, id) == 1 ? std::optional(update) : std::nullopt;
}

std::optional<std::array<NodeId, 2>> ProductReader::readFactors(NodeId id, const Axis &axis) {
  std::optional<NodeId> term = readTerm<arith::AddFOp, arith::AddIOp>(id, axis, 0);
  if (!term || !graph[*term].applies<arith::MulFOp, arith::MulIOp>())
    return std::nullopt;
  return std::array{graph[*term].operands[0], graph[*term].operands[1]};
}

bool ProductReader::readChain(ArrayRef<NodeId> roots) {
  Chain chain{.held = {}, .sums = findHoles(roots), .term = roots.front()};
  if (chain.sums.empty() || chain.sums.size() > kMostInnerProducts)
    return false;
  SmallVector<Factor, kMostInnerProducts> streamed;
  for (auto [sum, dim] : llvm::zip(chain.sums, std::array{kFeature, kSecondFeature})) {
    StageLoops loops = StageLoops::get(getHole(sum).stage);
    plan.axes[dim] = plan.addAxis(loops.getExtent(loops.combined));
    std::optional<std::array<NodeId, 2>> pair = readFactors(sum, plan.axes[dim]);
    if (!pair || !graph[sum].type.isF32() || !plan.dependsOn(sum, kDepth) ||
        !findHoles(*pair).empty())
      return false;
    bool isStreamedFirst = plan.dependsOn(pair->front(), kDepth);
    streamed.push_back({(*pair)[!isStreamedFirst], kDepth, dim});
    chain.held.push_back({(*pair)[isStreamedFirst], kRow, dim});
  }
  plan.factors.erase(plan.factors.begin());
  plan.factors.insert(plan.factors.begin(), streamed.begin(), streamed.end());
  plan.chain = std::move(chain);
  return true;
}

NodeId SoftmaxMatcher::skip(NodeId id, bool skipsLive) const {
  for (;;) {
    const Node &node = graph[id];
    if (node.applies<arith::ExtFOp, arith::TruncFOp>())
      id = node.operands[0];
    else if (isLiveValue(node) ||
             (skipsLive && node.applies<arith::SelectOp>() && node.operands[0] == live))
      id = node.operands[1];
    else
      return id;
  }
}

bool SoftmaxMatcher::isTermOf(std::optional<NodeId> term, NodeId value, double fill) const {
  if (!term || skip(*term) != skip(value))
    return false;
  const Node &outer = graph[skip(*term, /*skipsLive=*/false)];
  return !live || (outer.applies<arith::SelectOp>() && outer.operands[0] == live &&
                   getNumber(graph[outer.operands[2]]) == fill);
}

bool SoftmaxMatcher::isTotal(NodeId hole) {
  const Axis &keys = reader.plan.axes[kDepth];
  return !graph[hole].dependsOn(keys.variable) &&
         isTermOf(reader.readTerm<arith::AddFOp>(hole, keys, 0), numerator, 0);
}

std::optional<NodeId> SoftmaxMatcher::getScaled(NodeId id) const {
  const Node &node = graph[id];
  Nodes moving = llvm::filter_to_vector<4>(
      node.operands, [&](NodeId operand) { return !reader.findHoles(operand).empty(); });
  if (moving.size() != 1)
    return std::nullopt;
  bool isLinear = node.applies<arith::ExtFOp, arith::TruncFOp, arith::MulFOp>() ||
                  (node.applies<arith::DivFOp>() && moving[0] == node.operands[0]) ||
                  (node.applies<arith::SelectOp>() && moving[0] == node.operands[1] &&
                   getNumber(graph[node.operands[2]]) == 0);
  return isLinear ? std::optional(moving[0]) : std::nullopt;
}

std::optional<Softmax> SoftmaxMatcher::match(NodeId weight) {
  for (std::optional<NodeId> inner = weight; inner; inner = getScaled(*inner))
    if (std::optional<Softmax> softmax = matchUnscaled(*inner)) {
      if (*inner != weight)
        softmax->scaling = {*inner, weight};
      return softmax;
    }
  return std::nullopt;
}

std::optional<Softmax> SoftmaxMatcher::matchUnscaled(NodeId weight) {
  PerDim<Axis> &axes = reader.plan.axes;
  live.reset();
  if (const Node &outer = graph[skip(weight)];
      outer.applies<arith::SelectOp>() && getNumber(graph[outer.operands[2]]) == 0)
    live = outer.operands[0];
  Node quotient = graph[skip(weight)];
  bool isNormalized = quotient.applies<arith::DivFOp>();
  numerator = skip(isNormalized ? quotient.operands[0] : weight);
  if (!graph[numerator].applies<math::ExpOp>() || graph[numerator].type.isF64() ||
      (isNormalized && !isTotal(skip(quotient.operands[1]))))
    return std::nullopt;

  Node shifted = graph[skip(graph[numerator].operands[0])];
  if (!shifted.applies<arith::SubFOp>() || shifted.type.isF64())
    return std::nullopt;
  NodeId score = shifted.operands[0], maximum = skip(shifted.operands[1]);
  if (graph[maximum].dependsOn(axes[kDepth].variable) ||
      !isTermOf(reader.readTerm<arith::MaximumFOp>(maximum, axes[kDepth], -INFINITY), score,
                -INFINITY))
    return std::nullopt;

  std::array roots{score, live.value_or(score)};
  if (reader.findHoles(roots).size() != 1 || !reader.readChain(roots))
    return std::nullopt;
  return Softmax{.live = live, .maxima = {maximum}, .isNormalized = isNormalized};
}

void hlogpu::describeChain(ProductPlan &plan) {
  ScalarGraph &graph = plan.part.graph;
  Chain &chain = *plan.chain;
  findKeyRanges(plan);
  Location loc = graph[chain.term].loc;
  Type f32 = Float32Type::get(loc.getContext());
  auto number = [&](double value) { return graph.getConstant(FloatAttr::get(f32, value), loc); };
  NodeId exists = chain.tests.front().first;
  if (!plan.softmax) {
    NodeId zero = graph.getConstant(FloatAttr::get(plan.element, 0), loc);
    chain.padded = graph.getSelect(exists, chain.term, zero, loc);
    if (chain.sibling)
      chain.sibling->padded = graph.getSelect(exists, chain.sibling->term, zero, loc);
    if (chain.summand)
      chain.paddedSummand = graph.getSelect(exists, *chain.summand, number(0), loc);
    return;
  }

  Softmax &softmax = *plan.softmax;
  chain.padded = graph[chain.term].type == f32
                     ? chain.term
                     : graph.getApply(arith::ExtFOp::getOperationName(), f32, chain.term, loc);
  softmax.needsMaximum = llvm::any_of(graph.collect(plan.part.getRoots()), [&](NodeId id) {
    return llvm::is_contained(softmax.maxima, id);
  });
  StringRef higher = softmax.needsMaximum ? arith::MaximumFOp::getOperationName()
                                          : arith::MaxNumFOp::getOperationName();
  // A maximum of -inf then means that no key is live, which gives 0. Live scores of -inf give NaN.
  softmax.candidate = softmax.live
                          ? graph.getApply(higher, f32, {chain.padded, number(-FLT_MAX)}, loc)
                          : chain.padded;
  for (NodeId *value : {&chain.padded, &softmax.candidate}) {
    if (softmax.live)
      *value = graph.getSelect(*softmax.live, *value, number(-INFINITY), loc);
    *value = graph.getSelect(exists, *value, number(-INFINITY), loc);
  }
  if (softmax.scaling) {
    NodeId zero = graph.getConstant(FloatAttr::get(plan.element, 0), loc);
    softmax.scaled = graph.getSelect(exists, softmax.scaling->back(), zero, loc);
  }
}
