#include "HloGpu/Dialect/Hlo/HloOps.h"
#include "HloGpu/Dialect/Kernel/KernelModule.h"
#include "HloGpu/Dialect/Kernel/KernelOps.h"
#include "HloGpu/Dialect/Tile/TileOps.h"
#include "HloGpu/Pipelines/Pipeline.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/IR/Dominance.h"
#include "mlir/Transforms/CSE.h"

using namespace mlir;

namespace hlogpu {

#define GEN_PASS_DEF_HLOCSE
#define GEN_PASS_DEF_HLODROPALIASES
#define GEN_PASS_DEF_LOWERTOLEVEL
#define GEN_PASS_DEF_PINTARGET
#include "HloGpu/Pipelines/Passes.h.inc"

namespace {

/// The level that an op is the mark of. Control flow, constants and the like mark none.
std::optional<Level> getLevel(Operation *op) {
  if (llvm::is_contained({"hlo", "stablehlo", "chlo"}, op->getName().getDialectNamespace()))
    return Level::Input;
  // Linalg outside a fusion has yet to be put into one.
  if (isa<linalg::LinalgOp, linalg::SoftmaxOp>(op))
    return Level::Fused;
  if (isa<kernel::FusionOp>(op))
    return Level::Linalg;
  if (isa<tile::KernelOp>(op))
    return Level::Tile;
  if (isa<kernel::DispatchOp>(op))
    return Level::Scf;
  if (auto kernels = dyn_cast<gpu::GPUModuleOp>(op); kernels && !kernel::isForeign(kernels))
    return kernels.getOps<LLVM::LLVMFuncOp>().empty() ? Level::Gpu : Level::Llvm;
  return std::nullopt;
}

Level findLevel(ModuleOp program) {
  std::optional<Level> highest;
  program.walk<WalkOrder::PreOrder>([&](Operation *op) {
    std::optional<Level> level = getLevel(op);
    if (!level)
      return WalkResult::advance();
    highest = std::min(*level, highest.value_or(*level));
    return WalkResult::skip();
  });
  return highest.value_or(Level::Input);
}

struct LowerToLevel : impl::LowerToLevelBase<LowerToLevel> {
  using Base::Base;

  /// For `--mlir-timing`.
  StringRef getName() const override {
    constexpr std::array kNames{"",        "",       "To hlo", "To fused", "To linalg",
                                "To tile", "To scf", "To gpu", "To math",  "To llvm"};
    return kNames[llvm::to_underlying(level.getValue())];
  }

  void getDependentDialects(DialectRegistry &registry) const override {
    for (const OpPassManager &pipeline : pipelines)
      pipeline.getDependentDialects(registry);
  }

  void runOnOperation() override {
    // The passes inside drop what they spoil and are verified, which need not be done again.
    markAllAnalysesPreserved();
    if (findLevel(getOperation()) >= level)
      return;
    for (OpPassManager &pipeline : pipelines)
      if (failed(runPipeline(pipeline, getOperation())))
        return signalPassFailure();
  }
};

struct PinTarget : impl::PinTargetBase<PinTarget> {
  using Base::Base;

  void runOnOperation() override {
    constexpr StringLiteral name = "hlogpu.target";
    ModuleOp program = getOperation();
    auto pinned = program->getAttrOfType<StringAttr>(name);
    // A card's own figures only steer decisions, so they may differ.
    if (pinned && pinned.getValue().split(':').first != StringRef(target).split(':').first) {
      emitError(program.getLoc()) << "the program was lowered for " << pinned.getValue()
                                  << ", but the target is " << target.getValue();
      return signalPassFailure();
    }
    program->setAttr(name, StringAttr::get(&getContext(), target.getValue()));
  }
};

struct HloDropAliases : impl::HloDropAliasesBase<HloDropAliases> {
  void runOnOperation() override { getOperation()->removeAttr(hlo::kAliasesAttr); }
};

struct HloCse : impl::HloCseBase<HloCse> {
  void runOnOperation() override {
    IRRewriter rewriter(&getContext());
    if (hlo::isHloFunction(getOperation()))
      eliminateCommonSubExpressions(rewriter, getAnalysis<DominanceInfo>(), getOperation());
  }
};

} // namespace

llvm::cl::ValuesClass getLevelNames() {
  return llvm::cl::values(
      clEnumValN(Level::Hlo, "hlo", "Flat and simplified, with layouts"),
      clEnumValN(Level::Fused, "fused", "One hlo.fusion per kernel"),
      clEnumValN(Level::Linalg, "linalg", "Linalg on tensors"),
      clEnumValN(Level::Tile, "tile", "Kernels as loads and stores over their domains"),
      clEnumValN(Level::Scf, "scf", "Loops over blocks and threads"),
      clEnumValN(Level::Gpu, "gpu", "Kernels and their launches"),
      clEnumValN(Level::Math, "math", "Kernels with their math expanded"),
      clEnumValN(Level::Llvm, "llvm", "Kernels in the LLVM dialect"));
}

} // namespace hlogpu
