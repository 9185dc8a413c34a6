//===- Roots.cpp - The kernels that fusion starts from --------------------===//

#include "KernelGraph.h"

#include "HloGpu/Analysis/ProductPlan.h"
#include "HloGpu/Dialect/Hlo/HloOps.h"
#include "HloGpu/Dialect/Kernel/Contraction.h"
#include "HloGpu/Schedule/Planner.h"
#include "HloGpu/Support/Inputs.h"
#include "HloGpu/Support/Sizes.h"

#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

using namespace mlir;
using namespace hlogpu;
using UnitId = KernelGraph::UnitId;

/// Limits that keep fusion linear in the size of the program.
constexpr size_t kMaxInlined = 128, kMaxMoves = 16;

/// `iota < size`, or a select by it. A reduction can stop at the size only if it sees its mask.
static bool isMask(Operation *op) {
  if (isa<hlo::SelectOp>(op) && op->getOperand(2).getDefiningOp<hlo::BroadcastInDimOp>())
    op = op->getOperand(0).getDefiningOp();
  auto test = dyn_cast_or_null<hlo::CompareOp>(op);
  auto size = test ? test.getRhs().getDefiningOp<hlo::BroadcastInDimOp>() : nullptr;
  return size && size.getBroadcastDimensions().empty() &&
         !size.getOperand().getDefiningOp<hlo::ConstantOp>() &&
         test.getLhs().getDefiningOp<hlo::IotaOp>();
}

KernelGraph::Kind KernelGraph::classify(Item &item) {
  Operation *op = item.op;
  std::optional<SmallVector<Operation *>> stages = view.getStages(op);
  if (!stages || op->getNumResults() == 0 || !llvm::all_of(*stages, isStage))
    return Kind::Outside;
  item.stages = *stages;
  if (isa<hlo::SetDimensionSizeOp>(op))
    return Kind::View;
  if (isMask(op))
    return Kind::Free;
  auto classifyStage = [](Operation *stage) {
    auto generic = dyn_cast<linalg::LinalgOp>(stage);
    if (!generic) {
      if (isOrderedStage(stage) || isa<kernel::ScatterOp>(stage))
        return Kind::Heavy;
      if (isLoopStage(stage))
        return Kind::Heavy;
      if (isa<tensor::ConcatOp>(stage))
        return Kind::Other;
      return isa<tensor::ExtractSliceOp>(stage) ? Kind::Free : Kind::View;
    }
    if (generic.getNumReductionLoops() > 0)
      return Kind::Heavy;
    // An iota reads no array.
    bool extracts =
        generic->walk([](tensor::ExtractOp) { return WalkResult::interrupt(); }).wasInterrupted();
    if (generic.getBlock()->without_terminator().empty() ||
        (generic.getNumDpsInputs() == 0 && !extracts))
      return Kind::Free;
    return !extracts &&
                   llvm::all_of(generic.getIndexingMapsArray(), std::mem_fn(&AffineMap::isIdentity))
               ? Kind::Elementwise
               : Kind::Other;
  };
  if (llvm::any_of(*stages, isContraction))
    contractions.insert(op);
  auto kinds = llvm::map_to_vector(*stages, classifyStage);
  // Two reductions of one op may want a kernel each, which they can get at the linalg level.
  if (llvm::count(kinds, Kind::Heavy) > 1)
    return Kind::Outside;
  return kinds.empty() ? Kind::View : *llvm::max_element(kinds);
}

/// A mask or a table of shifts may have any number of readers, each of which is better off without
/// a load, and can skip what it sees to be masked.
std::optional<double> KernelGraph::countPositionInstructions(const Item &item) const {
  constexpr double kMostInstructions = 8;
  constexpr int64_t kWidely = 32;
  Operation *op = item.op;
  if (auto constant = dyn_cast<hlo::ConstantOp>(op))
    return isa<SplatElementsAttr>(constant.getValue()) ? std::optional(0) : std::nullopt;
  if (item.kind == Kind::Outside || item.kind > Kind::Elementwise)
    return std::nullopt;
  if (isa<hlo::BroadcastInDimOp>(op) &&
      getSize(op->getResult(0)) >= kWidely * getSize(op->getOperand(0)))
    return 0;
  bool computes = item.kind == Kind::Elementwise;
  if (computes && !isa<hlo::ConvertOp>(op) && !getElementTypeOrSelf(op->getResult(0)).isInteger())
    return std::nullopt;
  double count = computes ? std::max(1.0, countInstructions(op)) : 0;
  for (Value input : getInputs(op)) {
    std::optional<UnitId> producer = findItem(input);
    if (!producer || !items[*producer].positionInstructions)
      return std::nullopt;
    count += *items[*producer].positionInstructions;
  }
  return count <= kMostInstructions ? std::optional(count) : std::nullopt;
}

bool KernelGraph::ordersProduct(UnitId id) const {
  Operation *op = items[id].op;
  return isa<hlo::TransposeOp>(op) && op->getOperand(0).hasOneUse() &&
         contractions.contains(op->getOperand(0).getDefiningOp());
}

/// Makes a root of every op whose inlining is not plainly good, and leaves the rest to the cost
/// model: an element-wise op is inlined if all its users lead element-wise to the same root.
void KernelGraph::chooseRoots(bool fuse) {
  constexpr UnitId kNone = -1U, kSeveral = -2U;
  std::vector<UnitId> leadsTo(items.size(), kNone);
  // The ops inlined into each root, and the inlined ops that move elements between each op and one.
  std::vector<size_t> inlined(items.size()), moves(items.size());
  for (UnitId id : llvm::reverse(llvm::seq<UnitId>(items.size()))) {
    Item &item = items[id];
    bool isOutside = item.kind == Kind::Outside || (item.kind == Kind::View && item.isPinned);
    if (item.kind != Kind::Outside && !item.isPinned && leadsTo[id] == kNone)
      continue;
    bool followsOne = leadsTo[id] < kSeveral && ++inlined[leadsTo[id]] < kMaxInlined;
    bool mayInline = item.kind == Kind::Elementwise
                         ? followsOne
                         : item.kind == Kind::Free && moves[id] < kMaxMoves;
    bool isInlined = !item.isPinned && (item.kind == Kind::View ||
                                        (fuse && mayInline && !item.isCut && !ordersProduct(id)));
    item.unit = isInlined ? std::nullopt : std::optional(id);
    // Kernels keep their own copies of constants and of what tells them a run-time size.
    if (isOutside && item.op->getNumOperands() > 0 && !isa<hlo::SetDimensionSizeOp>(item.op))
      item.kind = Kind::Outside;

    bool keepsPosition = item.kind == Kind::Elementwise || item.kind == Kind::View;
    UnitId leads = !keepsPosition || (isInlined && !followsOne) ? kSeveral
                   : isInlined                                  ? leadsTo[id]
                                                                : id;
    for (Value input : getInputs(item.op)) {
      std::optional<UnitId> producer = findItem(input);
      if (!producer)
        continue;
      Item &source = items[*producer];
      leadsTo[*producer] =
          llvm::is_contained({kNone, leads}, leadsTo[*producer]) ? leads : kSeveral;
      source.isPinned |= isOutside;
      if (isInlined)
        moves[*producer] = std::max(moves[*producer], moves[id] + (item.kind == Kind::Free));
      if (isOverwritten(view.getLowered(input))) {
        source.isPinned = true;
        source.kind = source.kind == Kind::View ? Kind::Outside : source.kind;
      }
    }
  }
}

bool KernelGraph::cutInputs(const Item &item) {
  bool hasCut = false;
  for (SmallVector<Value> pending = getInputs(item.op); !pending.empty();) {
    std::optional<UnitId> producer = findItem(pending.pop_back_val());
    if (!producer || items[*producer].unit)
      continue;
    if (Item &source = items[*producer]; source.kind == Kind::View)
      pending.append(getInputs(source.op));
    else
      hasCut = source.isCut = true;
  }
  return hasCut;
}
