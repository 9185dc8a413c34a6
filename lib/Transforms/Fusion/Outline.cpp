#include "Outline.h"

#include "HloGpu/Dialect/Hlo/HloOps.h"
#include "HloGpu/Semantics/Lowering.h"
#include "HloGpu/Support/Locations.h"

#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/IRMapping.h"
#include "mlir/IR/Matchers.h"
#include "mlir/Transforms/RegionUtils.h"

using namespace mlir;
using namespace hlogpu;

/// A kernel is named after its last instruction.
static std::string getName(const Group &group) {
  if (auto named = getInstructions(group.ops.back()->getLoc()); !named.empty())
    return named.back().getName().str();
  return group.ops.back()->getName().stripDialect().str();
}

void hlogpu::outline(Block &block, ArrayRef<Group> groups, FusionFactory createFusion,
                     StringRef terminator) {
  auto original = llvm::to_vector(llvm::make_pointer_range(block));
  Operation *end = &block.back();
  DenseSet<Operation *> kept;
  SmallVector<std::pair<Value, Value>> replacements;
  for (const Group &group : groups) {
    if (!group.isKernel) {
      kept.insert(group.ops.front());
      if (group.ops.front() != end)
        group.ops.front()->moveBefore(end);
      continue;
    }
    OpBuilder b(end);
    Location loc = b.getFusedLoc(llvm::map_to_vector(group.ops, std::mem_fn(&Operation::getLoc)));
    Operation *fusion =
        createFusion(b, loc, getName(group), ValueRange(group.results).getTypes(), group.inputs);
    Block *body = b.createBlock(&fusion->getRegion(0));
    IRMapping mapping;
    for (Value input : group.inputs)
      mapping.map(input, body->addArgument(input.getType(), input.getLoc()));
    for (Operation *op : group.ops)
      b.clone(*op, mapping);
    b.create(
        group.ops.back()->getLoc(), b.getStringAttr(terminator),
        llvm::map_to_vector(group.results, [&](Value result) { return mapping.lookup(result); }));
    for (auto [from, to] : llvm::zip_equal(group.results, fusion->getResults()))
      replacements.emplace_back(from, to);
  }
  for (auto [from, to] : replacements)
    from.replaceAllUsesWith(to);
  for (Operation *op : llvm::reverse(original))
    if (!kept.contains(op))
      op->erase();
}

static bool isUniform(Value value) {
  Operation *op = value.getDefiningOp();
  if (Attribute constant; matchPattern(value, m_Constant(&constant)))
    return !isa<ElementsAttr>(constant) || isa<SplatElementsAttr>(constant);
  return isa_and_nonnull<hlo::BroadcastInDimOp, hlo::IotaOp, linalg::FillOp, tensor::EmptyOp>(op) &&
         llvm::all_of(op->getOperands(), isUniform);
}

static Value cloneUniform(OpBuilder &b, Value value) {
  IRMapping mapping;
  for (Value operand : value.getDefiningOp()->getOperands())
    mapping.map(operand, cloneUniform(b, operand));
  return b.clone(*value.getDefiningOp(), mapping)->getResult(0);
}

/// A scatter overwrites its operand, which is cheaper to make anew than to copy for other users.
static void unshareOperands(hlo::ScatterOp scatter) {
  OpBuilder b(scatter);
  for (OpOperand &input : scatter.getInputsMutable())
    if (!input.get().hasOneUse() && isUniform(input.get()))
      input.set(cloneUniform(b, input.get()));
}

SmallVector<Block *> hlogpu::prepareHostBlocks(Operation *root) {
  SmallVector<Block *> blocks;
  root->walk<WalkOrder::PreOrder>([&](Operation *op) {
    // Filling what is updated in place is cheaper than copying it.
    if (isa<hlo::ScatterOp, hlo::DynamicUpdateSliceOp>(op) && !op->getOperand(0).hasOneUse() &&
        isUniform(op->getOperand(0))) {
      OpBuilder b(op);
      op->setOperand(0, cloneUniform(b, op->getOperand(0)));
    }
    if (op != root &&
        !isa<hlo::WhileOp, hlo::IfOp, hlo::CaseOp, scf::WhileOp, scf::IfOp, scf::IndexSwitchOp>(op))
      return WalkResult::skip();
    if (op->hasAttr(kernel::kInKernelAttr) && (isStage(op) || hasLinalgForm(op)))
      return WalkResult::skip();
    for (Region &region : op->getRegions()) {
      llvm::SetVector<Value> captured;
      getUsedValuesDefinedAbove(region, captured);
      OpBuilder b(region);
      for (Value value : llvm::make_filter_range(captured, isUniform))
        replaceAllUsesInRegionWith(value, cloneUniform(b, value), region);
      llvm::for_each(region.getOps<hlo::ScatterOp>(), unshareOperands);
      llvm::append_range(blocks, llvm::make_pointer_range(region));
    }
    return WalkResult::advance();
  });
  std::ranges::reverse(blocks);
  return blocks;
}
