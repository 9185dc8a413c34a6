//===- UpdateInPlace.cpp - Results that take the memory of an input -------===//
//
// An optimiser writes a result over the parameter that `hlo.aliases` offers for it, and a kernel in
// a loop writes the next state over the last.
//
//===----------------------------------------------------------------------===//

#include "HloGpu/Analysis/ProductPlan.h"
#include "HloGpu/Dialect/Hlo/HloOps.h"
#include "HloGpu/Schedule/PlanRewriter.h"
#include "HloGpu/Schedule/Planner.h"
#include "HloGpu/Schedule/TileForm.h"
#include "HloGpu/Target/TargetPass.h"
#include "HloGpu/Transforms/Passes.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

#include <set>

namespace hlogpu {
#define GEN_PASS_DEF_TILEUPDATEINPLACE
#include "HloGpu/Transforms/Passes.h.inc"
} // namespace hlogpu

using namespace mlir;
using namespace hlogpu;

static bool isReshape(Operation *op) {
  return isa_and_present<tensor::CollapseShapeOp, tensor::ExpandShapeOp>(op);
}

/// The operand by which `kernel` reads the parameter, if that is the last use of its memory.
static OpOperand *findLastUse(Value parameter, Operation *kernel) {
  OpOperand *found = nullptr;
  for (SmallVector<Value> names{parameter}; !names.empty();)
    for (OpOperand &use : names.pop_back_val().getUses()) {
      Operation *user = kernel->getBlock()->findAncestorOpInBlock(*use.getOwner());
      if (isReshape(use.getOwner()))
        names.push_back(use.getOwner()->getResult(0));
      else if (user == kernel && !found)
        found = &use;
      else if (!user || !user->isBeforeInBlock(kernel))
        return nullptr;
    }
  return found;
}

/// For each kernel: from the number of a result to that of the input which it should replace.
using Offers = llvm::MapVector<tile::KernelOp, std::map<int64_t, unsigned>>;

static Offers findOffers(func::FuncOp function) {
  Offers offers;
  auto offer = [&](Value old, Value result) {
    while (isReshape(result.getDefiningOp()))
      result = result.getDefiningOp()->getOperand(0);
    if (auto kernel = result.getDefiningOp<tile::KernelOp>();
        kernel && kernel->getBlock() == old.getParentBlock())
      if (OpOperand *use = findLastUse(old, kernel);
          use && use->getOperandNumber() < kernel.getInputs().size())
        offers[kernel][cast<OpResult>(result).getResultNumber()] = use->getOperandNumber();
  };
  for (func::ReturnOp end : function.getOps<func::ReturnOp>())
    for (auto [result, parameter] : hlo::getAliases(function))
      if (result < end.getNumOperands() && parameter < function.getNumArguments())
        offer(function.getArgument(parameter), end.getOperand(result));
  function.walk([&](scf::WhileOp loop) {
    for (auto [old, next] : llvm::zip(loop.getAfterArguments(), loop.getYieldedValues()))
      offer(old, next);
  });
  return offers;
}

/// Whether one thread stores it for each position of the part's domain.
static bool coversDomain(const Part &part, const Output &output) {
  return llvm::all_of(kAxes,
                      [&](AxisId id) { return output.spans[id] || part.axes[id].extent == 1; });
}

/// Whether a thread reads all that it needs at a position before it stores anything there.
static bool readsBeforeStoring(const Part &part, ArrayRef<Buffer> buffers) {
  if (part.runsLoop || mayReadAgain(part))
    return false;
  // Outputs that differ in their spans or roles are computed and stored one after the other.
  std::set<std::pair<std::array<bool, 2>, Buffer::Role>> groups;
  for (const Output &output : part.outputs) {
    if (output.guard || output.loop || (output.isStaged && part.outputs.size() > 1) ||
        (part.exchange && isStoredAcross(part, output)))
      return false;
    if (coversDomain(part, output))
      groups.emplace(output.spans, buffers[output.buffers.front()].role);
  }
  return groups.size() == 1;
}

/// Threads without a position of their own load their neighbour's, and drop it. In the shared
/// memory of a shard, a checker would take that for a race with the neighbour's store.
static bool leavesNoThreadIdle(const Part &part) {
  return llvm::all_of(part.axes, [](const Axis &axis) {
    return axis.getTile() * axis.split.blocks * axis.getTrips() == axis.extent;
  });
}

/// The part, if it may work in place, which of its members, and the element.
using Access = std::tuple<const Part *, size_t, IndexExpr>;

static std::vector<SmallVector<Access, 1>> findAccesses(const KernelPlan &plan,
                                                        const TargetInfo &target) {
  std::vector<SmallVector<Access, 1>> accesses(plan.buffers.size());
  for (const Part &part : plan.parts) {
    bool isSafe =
        readsBeforeStoring(part, plan.buffers) && (!target.isOneBlock || leavesNoThreadIdle(part));
    auto add = [&](unsigned buffer, NodeId place, bool isOwn = true) {
      const Part *owner = isSafe && isOwn ? &part : nullptr;
      if (part.members.empty())
        accesses[buffer].emplace_back(owner, 0, part.graph[place].index);
      for (auto [number, member] : llvm::enumerate(part.members))
        for (auto [model, own] : llvm::zip_equal(part.members.front().buffers, member.buffers))
          if (model == buffer)
            accesses[own].emplace_back(owner, number, part.graph[place].index);
    };
    // Another thread loads what passes through shared memory.
    DenseSet<NodeId> exchanged;
    for (const Stream &stream : part.exchange ? findStreams(part) : SmallVector<Stream>())
      if (stream.isTransposed())
        exchanged.insert_range(stream.nodes);
    for (NodeId id : part.graph.collect(part.getRoots()))
      if (part.graph[id].kind == Node::Load)
        add(part.graph[id].number, id, !exchanged.contains(id));
    for (const Output &output : part.outputs)
      for (unsigned buffer : output.buffers)
        add(buffer, output.offset, coversDomain(part, output));
  }
  if (const ProductPlan *product = plan.product.get(); product && target.isOneBlock) {
    const Part &part = product->part;
    bool isSafe = llvm::all_of(std::array{kRow, kColumn}, [&](Dim dim) {
      return product->axes[dim].extent % product->getTile(dim) == 0;
    });
    Nodes roots = part.getRoots();
    for (const Factor &factor : product->factors)
      roots.push_back(factor.value);
    auto add = [&](unsigned buffer, NodeId place) {
      accesses[buffer].emplace_back(isSafe ? &part : nullptr, 0, part.graph[place].index);
    };
    for (NodeId id : part.graph.collect(roots))
      if (part.graph[id].kind == Node::Load)
        add(part.graph[id].number, id);
    for (const Output &output : part.outputs)
      add(output.buffers.front(), output.offset);
  }
  return accesses;
}

static void update(tile::KernelOp kernel, const KernelPlan &plan,
                   const Offers::value_type::second_type &offers, const TargetInfo &info) {
  std::vector<SmallVector<Access, 1>> accesses = findAccesses(plan, info);
  Block &body = *kernel.getBody();
  std::map<int64_t, Value> inits;
  for (auto [number, init] : llvm::zip_equal(kernel.getUpdates(), kernel.getInits()))
    inits[number] = init;
  llvm::BitVector isTaken(body.getNumArguments());
  for (auto [result, input] : offers) {
    Value source = body.getArgument(input),
          target = body.getArgument(kernel.getInputs().size() + result);
    // An element must be read only by the thread that then writes it.
    ArrayRef<Access> writes = accesses[result];
    if (isTaken[input] || inits.contains(result) || source.getType() != target.getType() ||
        writes.size() != 1 || !std::get<const Part *>(writes.front()) ||
        !writes.equals(accesses[kernel.getNumResults() + input]))
      continue;
    isTaken.set(input);
    inits[result] = kernel.getInputs()[input];
    source.replaceAllUsesWith(target);
  }
  for (unsigned input : llvm::reverse(llvm::seq(isTaken.size())))
    if (isTaken[input])
      kernel.getInputsMutable().erase(input);
  body.eraseArguments(isTaken);
  kernel.setUpdates(llvm::to_vector_of<int64_t>(llvm::make_first_range(inits)));
  kernel.getInitsMutable().assign(llvm::to_vector(llvm::make_second_range(inits)));
}

namespace {

struct TileUpdateInPlace : TargetPass<hlogpu::impl::TileUpdateInPlaceBase<TileUpdateInPlace>> {
  using TargetPass::TargetPass;

  void runFor(const TargetInfo &info) override {
    for (auto &[kernel, offers] : findOffers(getOperation())) {
      llvm::Expected<KernelPlan> plan = readKernel(kernel, info);
      if (failed(
              reportRefusal(plan ? PlanRewriter(*plan, {info}).checkSchedules() : plan.takeError(),
                            kernel.getLoc(), kernel.getName())))
        return signalPassFailure();
      update(kernel, *plan, offers, info);
    }
  }
};

} // namespace
