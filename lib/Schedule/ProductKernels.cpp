//===- ProductKernels.cpp - What follows from the graph of a product ------===//

#include "Planning.h"

#include "HloGpu/Analysis/FactorReader.h"
#include "HloGpu/Analysis/ProductReader.h"

using namespace mlir;
using namespace hlogpu;

/// Puts a plain reduction in the place of the product, to see where that could stop.
static void findProductLimits(ProductPlan &plan) {
  const ScalarGraph &graph = plan.part.graph;
  // A chain may give anything where its held factor is padding.
  if ((plan.chain && !plan.softmax) ||
      llvm::none_of(llvm::seq<NodeId>(graph.size()),
                    [&](NodeId id) { return graph[id].applies<arith::CmpIOp>(); }))
    return;
  Part part = plan.part;
  Location loc = graph[plan.sum].loc;
  Type type = plan.element;
  bool isFloat = isa<FloatType>(type);
  Nodes pair = part.graph.getArguments(part.graph.algebra.addVariable({}), {type, type}, loc);
  NodeId add = part.graph.getApply(isFloat ? arith::AddFOp::getOperationName()
                                           : arith::AddIOp::getOperationName(),
                                   type, pair, loc);
  NodeId term = part.graph.getApply(
      isFloat ? arith::MulFOp::getOperationName() : arith::MulIOp::getOperationName(), type,
      {(plan.chain ? plan.chain->held[0] : plan.factors[0]).value, plan.factors.back().value}, loc);
  TypedAttr zero = Builder(loc.getContext()).getZeroAttr(type);
  NodeId sum = part.graph.addWithResults({.kind = Node::Reduce,
                                          .loc = loc,
                                          .operands = {part.graph.getConstant(zero, loc), term},
                                          .attribute = zero,
                                          .variable = plan.axes[kDepth].variable,
                                          .lambda = {pair, {add}}})[0];
  part.graph.redefine(plan.sum, part.graph[sum]);
  for (Output &output : part.outputs)
    output.spans = {true, false};
  for (Dim dim : {kBatch, kRow, kColumn}) {
    part.axes = {plan.axes[dim], plan.axes[kDepth]};
    auto [across, along] = findLimits(part);
    plan.limits[dim] = across;
    plan.limits[kDepth] = along;
  }
  llvm::erase_if(plan.limits[kDepth],
                 [&](const Limit &limit) { return limit.period || plan.softmax; });
}

/// A layer's product reads only its own slice of the weights that a `scan` has stacked.
static double countTouchedBytes(ProductPlan &plan, ArrayRef<Buffer> buffers) {
  Nodes roots = plan.part.getRoots();
  for (const Factor *factor : plan.getFactors())
    roots.push_back(factor->value);
  if (plan.chain)
    roots.append(plan.getTerms());
  std::vector<double> loaded(buffers.size());
  for (NodeId id : plan.part.graph.collect(roots)) {
    double points = 1;
    for (Dim dim : {kBatch, kRow, kColumn, kDepth, kFeature, kSecondFeature})
      points *= plan.dependsOn(id, dim) ? double(plan.axes[dim].extent) : 1;
    if (const Node &node = plan.part.graph[id]; node.kind == Node::Load)
      loaded[node.number] += points;
  }
  double bytes = 0;
  for (auto [buffer, count] : llvm::zip_equal(buffers, loaded))
    bytes +=
        double(buffer.getElementBytes()) *
        (buffer.role == Buffer::Input ? std::min(count, double(buffer.size)) : double(buffer.size));
  return bytes;
}

static void countResultBytes(ProductPlan &plan, ArrayRef<Buffer> buffers) {
  for (const Output &output : plan.part.outputs)
    if (output.spans[kInner] && !output.isBandSum)
      plan.storedBytes += double(buffers[output.buffers[0]].getElementBytes());
  for (NodeId id : plan.part.graph.collect(plan.part.getRoots()))
    if (const Node &node = plan.part.graph[id];
        node.kind == Node::Load && plan.dependsOn(id, kRow) && plan.dependsOn(id, kColumn))
      plan.loadedBytes += double(buffers[node.number].getElementBytes());
}

llvm::Error hlogpu::completeProduct(KernelPlan &kernel, std::shared_ptr<ProductPlan> product,
                                    const TargetInfo &target, kernel::TilingAttr tiling) {
  ProductPlan &plan = *product;
  FactorReader factors(plan, kernel.buffers, target);
  for (Factor *factor : plan.getFactors()) {
    for (Dim dim : {kRow, kColumn, kDepth})
      if (dim != factor->kept && dim != factor->summed && plan.dependsOn(factor->value, dim))
        return refuse("a factor is no matrix");
    factors.describe(*factor);
  }
  Nodes offsets;
  for (const Output &output : plan.part.outputs)
    if (output.spans[kInner] && !output.isBandSum)
      offsets.push_back(output.offset);
  plan.isTransposed = factors.prefersFirst(offsets, kRow, kColumn);
  plan.instructions = factors.countInstructions(plan.part.getRoots(), kRow, kColumn);
  countResultBytes(plan, kernel.buffers);
  findProductLimits(plan);
  if (plan.chain) {
    plan.chain->instructions = factors.countInstructions(plan.getTerms(), kRow, kDepth);
    // Results leave as scattered as loads arrive, and singly unless they lie along the depth.
    for (const Output &output : plan.chain->outputs)
      plan.chain->instructions +=
          kPerScattered / (factors.prefersFirst(output.offset, kDepth, kRow) ? 2 : 1);
    const Factor &right = plan.factors.back();
    if (std::optional<size_t> number = factors.findSharing(right.value);
        number && right.copied && plan.factors[*number].isTransposed != right.isTransposed)
      plan.chain->sharing = number;
    if (std::optional<Chain::Sibling> &sibling = plan.chain->sibling) {
      std::optional<size_t> number = factors.findSharing(sibling->right);
      if (!number)
        return refuse("the right factor of a sibling is none of an inner product");
      sibling->sharing = *number;
    }
    describeChain(plan);
  }

  plan.bytes = countTouchedBytes(plan, kernel.buffers);
  if (llvm::Error error = chooseTiling(plan, target, tiling).moveInto(kernel.microseconds))
    return error;
  kernel.residentBlocks = plan.residentBlocks;
  plan.scratch = kernel.buffers.size();
  if (plan.tiling.isBulk)
    kernel.buffers.push_back({Buffer::Scratch, IntegerType::get(plan.element.getContext(), 64),
                              plan.getBlocks() * plan.countTiled() * kernel::kMapBytes / 8});
  if (plan.splitsThroughMemory()) {
    kernel.buffers.push_back({Buffer::Scratch, kernel::getSumType(plan.element),
                              plan.getBlocks() * plan.getHandover().size});
    kernel.counters = plan.countResultTiles();
  }
  kernel.product = std::move(product);
  return llvm::Error::success();
}
