#include "InPlace.h"

#include "HloGpu/Analysis/Demands.h"
#include "HloGpu/Dialect/Hlo/HloOps.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

#include <set>

using namespace mlir;
using namespace hlogpu;

static bool isReshape(Operation *op) {
  return isa_and_present<tensor::CollapseShapeOp, tensor::ExpandShapeOp>(op);
}

/// The operand by which `fusion` reads the parameter, if that is the last use of its memory.
static OpOperand *findLastUse(Value parameter, Operation *fusion) {
  OpOperand *found = nullptr;
  for (SmallVector<Value> names{parameter}; !names.empty();)
    for (OpOperand &use : names.pop_back_val().getUses()) {
      Operation *user = fusion->getBlock()->findAncestorOpInBlock(*use.getOwner());
      if (isReshape(use.getOwner()))
        names.push_back(use.getOwner()->getResult(0));
      else if (user == fusion && !found)
        found = &use;
      else if (!user || !user->isBeforeInBlock(fusion))
        return nullptr;
    }
  return found;
}

void Donations::offer(Value old, Value result) {
  while (isReshape(result.getDefiningOp()))
    result = result.getDefiningOp()->getOperand(0);
  if (auto fusion = result.getDefiningOp<kernel::FusionOp>();
      fusion && fusion->getBlock() == old.getParentBlock())
    if (OpOperand *use = findLastUse(old, fusion))
      offers[result] = fusion.getBody().getArgument(use->getOperandNumber());
}

Donations::Donations(Operation *root) {
  root->walk([&](func::ReturnOp end) {
    func::FuncOp function = end.getParentOp();
    auto aliases = function->getAttrOfType<DenseIntElementsAttr>(hlo::kAliasesAttr);
    if (!aliases)
      return;
    auto numbers = llvm::map_to_vector(aliases, [](const APInt &n) { return n.getLimitedValue(); });
    for (size_t i = 0; i + 1 < numbers.size(); i += 2)
      if (numbers[i] < end.getNumOperands() && numbers[i + 1] < function.getNumArguments())
        offer(function.getArgument(numbers[i + 1]), end.getOperand(numbers[i]));
  });
  root->walk([&](scf::WhileOp loop) {
    for (auto [old, next] : llvm::zip(loop.getAfterArguments(), loop.getYieldedValues()))
      offer(old, next);
  });
}

/// Whether one thread stores it for each position of the part's domain.
static bool coversSpace(const Part &part, const Output &output) {
  return llvm::all_of(kAxes,
                      [&](AxisId id) { return output.spans[id] || part.axes[id].extent == 1; });
}

/// Whether a thread reads all that it needs at a position before it stores anything there.
static bool readsBeforeStoring(const Part &part, ArrayRef<Buffer> buffers) {
  if (part.runsLoop || (part.isCooperative() && part.exchange) || mayReadAgain(part))
    return false;
  // Outputs that differ in their spans or roles are computed and stored one after the other.
  std::set<std::pair<std::array<bool, 2>, Buffer::Role>> groups;
  for (const Output &output : part.outputs) {
    if (output.guard || output.loop || (output.isStaged && part.outputs.size() > 1))
      return false;
    if (coversSpace(part, output))
      groups.emplace(output.spans, buffers[output.buffers.front()].role);
  }
  return groups.size() == 1;
}

/// The part, if it may work in place, which of its members, and the element.
using Access = std::tuple<const Part *, size_t, IndexExpr>;

static std::vector<SmallVector<Access, 1>> findAccesses(const KernelPlan &plan) {
  std::vector<SmallVector<Access, 1>> accesses(plan.buffers.size());
  for (const Part &part : plan.parts) {
    bool isSafe = readsBeforeStoring(part, plan.buffers);
    auto add = [&](unsigned buffer, NodeId place, bool isOwn = true) {
      const Part *owner = isSafe && isOwn ? &part : nullptr;
      if (part.members.empty())
        accesses[buffer].emplace_back(owner, 0, part.graph[place].index);
      for (auto [number, member] : llvm::enumerate(part.members))
        for (auto [model, own] : llvm::zip_equal(part.members.front().buffers, member.buffers))
          if (model == buffer)
            accesses[own].emplace_back(owner, number, part.graph[place].index);
    };
    for (NodeId id : part.graph.collect(part.getRoots()))
      if (part.graph[id].kind == Node::Load)
        add(part.graph[id].number, id);
    for (const Output &output : part.outputs)
      for (unsigned buffer : output.buffers)
        add(buffer, output.offset, coversSpace(part, output));
  }
  return accesses;
}

Homes Donations::take(kernel::FusionOp fusion, KernelPlan &plan) const {
  Homes homes;
  if (offers.empty() || plan.product)
    return homes;
  std::vector<SmallVector<Access, 1>> accesses = findAccesses(plan);
  DenseMap<Value, unsigned> inputs;
  for (auto [number, buffer] : llvm::enumerate(plan.buffers))
    if (buffer.role == Buffer::Input)
      inputs[buffer.tensor] = number;

  // An element must be read only by the thread that then writes it.
  for (OpResult result : fusion.getResults()) {
    unsigned number = result.getResultNumber();
    auto input = inputs.find(offers.lookup(result));
    if (input == inputs.end())
      continue;
    Buffer &source = plan.buffers[input->second], &target = plan.buffers[number];
    ArrayRef<Access> writes = accesses[number];
    if (!target.init && source.element == target.element && source.size == target.size &&
        writes.size() == 1 && std::get<const Part *>(writes.front()) &&
        writes.equals(accesses[input->second]) && homes.try_emplace(input->second, number).second)
      target.init = std::exchange(source.tensor, {});
  }
  return homes;
}
