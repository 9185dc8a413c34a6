#include "Outline.h"

#include "HloGpu/Dialect/Kernel/Hints.h"
#include "HloGpu/Schedule/Planner.h"
#include "HloGpu/Target/TargetPass.h"
#include "HloGpu/Transforms/Passes.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/PatternMatch.h"
#include "mlir/IR/Threading.h"

namespace hlogpu {
#define GEN_PASS_DEF_HLOGPUFORMKERNELS
#include "HloGpu/Transforms/Passes.h.inc"
} // namespace hlogpu

using namespace mlir;
using namespace hlogpu;

namespace {

class Identity : public StageView {
public:
  std::optional<SmallVector<Operation *>> getStages(Operation *op) override { return {{op}}; }
  Value getLowered(Value value) override { return value; }
};

} // namespace

/// The time to move the buffers. Only part of one that is larger than the results may be read.
static double boundMicroseconds(const KernelPlan &plan, const TargetInfo &target) {
  int64_t written = 0, bytes = 0;
  // The results come first.
  for (const Buffer &buffer : plan.buffers) {
    written += buffer.role == Buffer::Result ? buffer.getBytes() : 0;
    bytes += std::min(buffer.getBytes(), written);
  }
  return double(bytes) / target.bytesPerMicrosecond;
}

/// A fusion written for another compiler may not be one kernel here, or be one that repeats a
/// reduction for every element.
static bool shouldSplit(kernel::FusionOp fusion, const PlanOptions &options) {
  constexpr double kSlowLaunches = 50, kSlowdown = 2;
  if (fusion.getSchedules())
    return false;
  std::optional<KernelPlan> plan = llvm::expectedToOptional(planKernel(fusion, options));
  if (!plan || fusion->hasAttr(kernel::kTilesAttr) ||
      plan->microseconds < std::max(kSlowLaunches * options.target.launchMicroseconds,
                                    kSlowdown * boundMicroseconds(*plan, options.target)))
    return !plan;
  Identity view;
  double apart = 0;
  for (const Group &group : partition(fusion.getBody().front(), view, options, /*fuse=*/true))
    apart += group.microseconds;
  return plan->microseconds > kSlowdown * apart;
}

static Value skipReshapes(Value tensor) {
  while (isa_and_nonnull<tensor::CollapseShapeOp, tensor::ExpandShapeOp>(tensor.getDefiningOp()))
    tensor = tensor.getDefiningOp()->getOperand(0);
  return tensor;
}

/// A kernel reads its tables from memory.
static void hoistTables(kernel::FusionOp fusion) {
  for (auto constant : llvm::make_early_inc_range(fusion.getOps<arith::ConstantOp>())) {
    if (isStage(constant))
      continue;
    constant.replaceAllUsesWith(
        Value(fusion.getBody().addArgument(constant.getType(), constant.getLoc())));
    constant->moveBefore(fusion);
    fusion.getInputsMutable().append(constant.getResult());
  }
}

/// A kernel has room for only so many arguments.
static void nestLongConcat(tensor::ConcatOp concat) {
  constexpr size_t kMaxOperands = 128;
  OpBuilder b(concat);
  while (concat->getNumOperands() > kMaxOperands) {
    SmallVector<Value> groups;
    for (ValueRange rest = concat.getInputs(); !rest.empty();
         rest = rest.drop_front(std::min(rest.size(), kMaxOperands)))
      groups.push_back(tensor::ConcatOp::create(b, concat.getLoc(), concat.getDim(),
                                                rest.take_front(kMaxOperands)));
    concat->setOperands(groups);
  }
}

namespace {

struct HlogpuFormKernels : TargetPass<hlogpu::impl::HlogpuFormKernelsBase<HlogpuFormKernels>> {
  using TargetPass::TargetPass;

  void runFor(const TargetInfo &info) override {
    PlanOptions options{info, maxUnroll, deterministic};
    auto createFusion = [](OpBuilder &b, Location loc, StringRef name, TypeRange types,
                           ValueRange inputs) {
      return kernel::FusionOp::create(b, loc, types, name, inputs, /*schedules=*/nullptr)
          .getOperation();
    };
    for (Block *block : prepareHostBlocks(getOperation())) {
      // A fusion next to an op that is in none may do better together with it.
      DenseSet<Value> loose;
      auto isLoose = llvm::IsaAndPresentPred<linalg::LinalgOp, kernel::ScanOp, kernel::ScatterOp>;
      for (Operation *op : llvm::make_filter_range(llvm::make_pointer_range(*block), isLoose))
        op->walk([&](Operation *nested) {
          loose.insert_range(llvm::map_range(nested->getOperands(), skipReshapes));
        });
      for (auto fusion : block->getOps<kernel::FusionOp>())
        if (llvm::any_of(fusion.getInputs(),
                         [&](Value input) { return isLoose(skipReshapes(input).getDefiningOp()); }))
          loose.insert_range(fusion.getResults());
      auto touchesLoose = [&](kernel::FusionOp fusion) {
        return !fusion.getSchedules() && llvm::any_of(fusion.getResults(), [&](Value result) {
          return loose.contains(result);
        });
      };
      auto fusions = llvm::to_vector(block->getOps<kernel::FusionOp>());
      llvm::for_each(fusions, hoistTables);
      SmallVector<bool> dissolves(fusions.size());
      parallelFor(&getContext(), 0, fusions.size(), [&](size_t i) {
        dissolves[i] = (fuse && touchesLoose(fusions[i])) || shouldSplit(fusions[i], options);
      });
      for (auto [fusion, isDissolved] : llvm::zip_equal(fusions, dissolves))
        if (isDissolved) {
          if (fusion->hasAttr(kernel::kTilesAttr))
            emitWarning(
                fusion.getLoc(),
                "the tiling is not followed, since the work on a tile cannot be one kernel");
          kernel::inlineFusion(fusion);
        }
      llvm::for_each(llvm::to_vector(block->getOps<tensor::ConcatOp>()), nestLongConcat);
      Identity view;
      if (llvm::none_of(llvm::make_pointer_range(*block), isStage))
        continue;
      std::vector<Group> groups = partition(*block, view, options, fuse);
      if (fuse)
        explainPartition(groups, view, options);
      outline(*block, groups, createFusion, kernel::YieldOp::getOperationName());
    }
  }
};

} // namespace
