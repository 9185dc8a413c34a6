// The order of all passes.

#include "HloGpu/Pipelines/Pipeline.h"

#include "HloGpu/Conversion/Passes.h"
#include "HloGpu/Target/TargetInfo.h"
#include "HloGpu/Transforms/Import/Passes.h"
#include "HloGpu/Transforms/Library/Passes.h"
#include "HloGpu/Transforms/Passes.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/LLVMIR/Transforms/Passes.h"
#include "llvm/ADT/SetVector.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringSwitch.h"

using namespace mlir;
using namespace hlogpu;

namespace {

/// Results are right with or without an optional pass. One that is off may still be disabled.
enum Need : uint8_t { Required, Optional, Off };

struct Entry {
  /// The level that the pass helps to reach.
  Level level;
  Need need;
  std::unique_ptr<Pass> pass;
};

std::vector<Entry> listTilePasses(const PipelineOptions &options) {
  std::vector<Entry> list;
  auto add = [&]<typename Options>(std::unique_ptr<Pass> (*create)(Options),
                                   Level level = Level::Tile) {
    list.push_back(
        {level, Required, create({options.target, options.maxUnroll, options.deterministic})});
  };
  add(createConvertLinalgToTile);
  add(createTileBatchTensors);
  add(createTileOnlineSoftmax);
  add(createTileOccupancy);
  add(createTileSplitReductions);
  add(createTilePrivatizeScatters);
  add(createTileStageStores);
  add(createTileAddVersions);
  add(createTileUpdateInPlace);
  add(createConvertTileToSCF, Level::Scf);
  return list;
}

/// A pass on `func.func` or `gpu.module` is nested as needed.
std::vector<Entry> listPasses(const PipelineOptions &options, Vendor vendor,
                              bool isReference = false) {
  std::vector<Entry> list;
  auto add = [&](Level level, Need need, std::unique_ptr<Pass> pass) {
    list.push_back({level, need, std::move(pass)});
  };
  using enum Level;
  Need call = options.libraries && vendor != Vendor::Amd ? Optional : Off;

  add(Imported, Required, createConvertStableHloToHlo());
  add(Imported, Required, createImportLinalg());
  add(Imported, Required, createConvertUpstreamToHlo({options.shapes, isReference}));

  // To hlo.
  add(Hlo, Required, createHloInline());
  add(Hlo, Required, createHloRemoveTuples());
  add(Hlo, Required, createHloExpand());
  add(Hlo, Required, createHloDynamicBounds());
  if (!options.customCalls.empty())
    add(Hlo, Required, createHloCallCustom({llvm::to_vector(options.customCalls)}));
  if (call != Off)
    add(Hlo, Required, createHloExpandLibrary({.onlyCalls = true}));
  add(Hlo, call, createHloCallFft({options.target}));
  add(Hlo, call, createHloCallCholesky({options.target}));
  add(Hlo, call, createHloCallSolve({options.target}));
  add(Hlo, Required, createHloExpandLibrary());
  add(Hlo, Optional, createHloLayoutAssignment());
  add(Hlo, Optional, createHloRecognizeScans());
  add(Hlo, Optional, createHloSimplify());
  add(Hlo, Optional, createHloSimplifyLoops());
  add(Hlo, Optional, createHloConstantFolding());

  // To fused.
  add(Fused, Required, createHloNormalizeLayouts());
  add(Fused, Required, createHloSplitComplex());
  add(Fused, Required, createHloEmulateNarrowTypes());
  add(Fused, Required, createHloScanToWhile());
  add(Fused, Optional, createHloMergeBranches());
  add(Fused, Optional, createHloFlattenBranches());
  add(Fused, Optional, createHloRewriteScatters({options.target, options.deterministic}));
  add(Fused, Optional, createHloConstantFolding());
  add(Fused, Optional, createHloShortenSorts());
  add(Fused, Optional, createHloSimplify());
  // The sorts of scatters leave the loops that keep their indices.
  add(Fused, options.deterministic ? Optional : Off, createHloSimplifyLoops());
  add(Fused, Optional, createHloBatchTrips());
  add(Fused, Optional, createHloMergeProducts());
  add(Fused, Optional,
      createHloShardLoops({options.target, options.maxUnroll, options.deterministic}));
  add(Fused, vendor == Vendor::Nvidia ? call : Off, createHloCallAttention({options.target}));
  add(Fused, vendor == Vendor::Cpu ? Off : Optional,
      createHloPrepareAttentionGradients({options.target}));
  add(Fused, vendor == Vendor::Cpu ? Off : Optional,
      createHloSplitFilterGradients({options.target}));
  for (auto &&pass : std::array{createHloCallConvolution({options.target}),
                                createHloCallMatmul({options.target}), createHloSimplify()})
    add(Fused, call, std::move(pass));
  add(Fused, vendor == Vendor::Cpu ? Optional : Off, createHloTileDots({options.target}));
  add(Fused, Optional, createHloSplitWindows({options.target}));
  add(Fused, Optional, createHloMergeMoments({options.target}));
  add(Fused, Optional, createHloUntransposeSums());
  add(Fused, vendor == Vendor::Cpu ? Off : Optional, createHloPadProducts({options.target}));
  add(Fused, vendor == Vendor::Nvidia ? Optional : Off,
      createHloTransposeFactors({options.target}));
  add(Fused, Optional, createHloCse());
  add(Fused, vendor == Vendor::Nvidia ? Optional : Off, createHloSplitColumnSums({options.target}));
  add(Fused, vendor == Vendor::Cpu ? Off : Optional, createHloRelaxAccuracy());
  add(Fused, Optional, createHloFormFma());
  add(Fused, options.deterministic ? Off : Optional, createHloSortScatters({options.target}));
  add(Fused, Optional,
      createHloFuseLoops({options.target, options.maxUnroll, options.deterministic}));
  add(Fused, Optional, createHloCountTrips());
  add(Fused, Optional, createHloFusion({options.target, options.maxUnroll, options.deterministic}));

  // To linalg.
  add(Linalg, Required, createDecomposeLinalg());
  add(Linalg, Required, createConvertHloToLinalg());
  bool fuse = !llvm::is_contained(options.disablePasses, "all") &&
              !llvm::is_contained(options.disablePasses, "hlo-fusion");
  add(Linalg, Required, createHlogpuExpandSorts({options.target}));
  add(Linalg, Required,
      createHlogpuFormKernels({options.target, options.maxUnroll, options.deterministic, fuse}));
  add(Linalg, Optional,
      createHlogpuSchedule(
          {options.target, options.maxUnroll, options.deterministic, options.tunedFile}));

  // To tile, and on to scf.
  if (!options.inPlace)
    add(Tile, Required, createHloDropAliases());
  add(Tile, Required, createHlogpuTileRadixSorts({options.target}));
  llvm::move(listTilePasses(options), std::back_inserter(list));

  // To gpu.
  std::string chip = StringRef(options.target).split(':').first.str();
  add(Gpu, Required, createConvertKernelToGPU({options.target}));
  add(Gpu, Required, createInlineShards({options.target}));
  add(Gpu, Optional, createPersistLoops({options.target}));
  add(Gpu, vendor == Vendor::Nvidia ? Optional : Off, createUnrollLayers({options.target}));
  add(Gpu, Optional, createPairIterations());

  // To llvm.
  add(Math, Required, createPinRounding());
  if (vendor != Vendor::Cpu)
    add(Math, Optional, createExpandMath());
  add(Llvm, Required, createCheckLeftovers());
  add(Llvm, Required, createLegalizeKernelNames({vendor == Vendor::Cpu ? "kernel_" : ""}));
  add(Llvm, vendor == Vendor::Nvidia ? Optional : Off, createOverlapLaunches({options.target}));
  if (vendor == Vendor::Nvidia)
    add(Llvm, Required, createConvertKernelsToNVVM({chip, options.ftz}));
  if (vendor == Vendor::Amd)
    add(Llvm, Required, createConvertKernelsToROCDL({chip, options.ftz}));
  if (vendor == Vendor::Cpu)
    add(Llvm, Required, createConvertGPUToHost());
  // With line tables, PTX would ask for a debug build, which ptxas does not optimise.
  using enum LLVM::DIEmissionKind;
  if (options.lines && vendor != Vendor::Cpu)
    add(Llvm, Required,
        LLVM::createDIScopeForLLVMFuncOpPass(
            {vendor == Vendor::Nvidia ? DebugDirectivesOnly : LineTablesOnly}));

  return list;
}

StringRef translateXlaName(StringRef name) {
  return llvm::StringSwitch<StringRef>(name)
      .Case("constant_folding", "hlo-constant-folding")
      .Case("cse", "hlo-cse")
      .Case("layout-assignment", "hlo-layout-assignment")
      .Default(name);
}

/// Removes the passes that `names` turn off.
LogicalResult disablePasses(std::vector<Entry> &list, ArrayRef<std::string> names,
                            function_ref<void(const Twine &)> reportError) {
  llvm::SetVector<StringRef> optional, required, disabled;
  for (const Entry &entry : list)
    (entry.need == Required ? required : optional).insert(entry.pass->getArgument());

  for (StringRef name : llvm::map_range(names, translateXlaName)) {
    if (name == "all") {
      disabled.insert_range(optional);
    } else if (optional.contains(name)) {
      disabled.insert(name);
    } else {
      reportError("cannot disable the " + Twine(required.contains(name) ? "required" : "unknown") +
                  " pass '" + name + "'; choose from " + llvm::join(optional, ", ") + ", or all");
      return failure();
    }
  }
  std::erase_if(list, [&](const Entry &entry) {
    return entry.need == Off ||
           (entry.need == Optional && disabled.contains(entry.pass->getArgument()));
  });
  return success();
}

void addPasses(OpPassManager &manager, std::vector<Entry> list, Level last) {
  // These decide for each function whether they have anything to do.
  auto entry = list.begin();
  for (; entry->level == Level::Imported && last >= Level::Imported; ++entry)
    manager.addPass(std::move(entry->pass));
  while (entry != list.end() && entry->level <= last) {
    Level level = entry->level;
    OpPassManager passes(ModuleOp::getOperationName(), OpPassManager::Nesting::Implicit);
    for (; entry != list.end() && entry->level == level; ++entry)
      passes.addPass(std::move(entry->pass));
    manager.addPass(createLowerToLevel({level, {std::move(passes)}}));
  }
}

} // namespace

void hlogpu::buildUnfusedPipeline(OpPassManager &manager, StringRef shapes) {
  PipelineOptions options;
  options.shapes = shapes.str();
  std::vector<Entry> list = listPasses(options, Vendor::Cpu, /*isReference=*/true);
  auto last = llvm::find_if(list, [](const Entry &entry) {
    return entry.pass->getArgument() == "convert-hlo-to-linalg";
  });
  list.erase(std::next(last), list.end());
  std::erase_if(list, [](const Entry &entry) { return entry.need != Required; });
  addPasses(manager, std::move(list), Level::Linalg);
}

void hlogpu::buildTilePipeline(OpPassManager &manager, const PipelineOptions &options) {
  OpPassManager &functions = manager.getOpName() == func::FuncOp::getOperationName()
                                 ? manager
                                 : manager.nest<func::FuncOp>();
  for (Entry &entry : listTilePasses(options))
    functions.addPass(std::move(entry.pass));
}

LogicalResult hlogpu::buildPipeline(OpPassManager &manager, const PipelineOptions &options,
                                    Level last, function_ref<void(const Twine &)> reportError) {
  // Pipelines are built without a context, and looking a target up reports to one.
  MLIRContext context(MLIRContext::Threading::DISABLED);
  ScopedDiagnosticHandler handler(&context, [&](Diagnostic &error) { reportError(error.str()); });
  FailureOr<TargetInfo> target = TargetInfo::get(options.target, UnknownLoc::get(&context));
  if (failed(target))
    return failure();

  std::vector<Entry> list = listPasses(options, target->vendor);
  if (failed(disablePasses(list, options.disablePasses, reportError)))
    return failure();
  if (last >= Level::Imported)
    manager.addPass(createConvertVhloToStableHlo());
  manager.addPass(createSelectFunction({options.function}));
  if (last >= Level::Tile)
    manager.addPass(createPinTarget({options.target}));
  addPasses(manager, std::move(list), last);
  return success();
}

std::string PipelineOptions::suggestName(StringRef flags) const {
  constexpr unsigned kMostEdits = 2;
  for (StringRef flag : llvm::split(flags, ' ')) {
    StringRef name = flag.split('=').first;
    for (StringRef known : llvm::make_first_range(OptionsMap))
      if (!OptionsMap.contains(name) &&
          name.edit_distance(known) <= std::min<size_t>(kMostEdits, known.size() / 3))
        return ("; did you mean '" + known + "'?").str();
  }
  return "";
}

void PipelineOptions::parseAsFlags(llvm::cl::OptionCategory &category, function_ref<void()> parse) {
  // An option that belongs to no subcommand is a flag of the process.
  for (llvm::cl::Option *option : llvm::make_second_range(OptionsMap)) {
    option->Subs.clear();
    option->addCategory(category);
    option->addArgument();
  }
  parse();
  // lld resets all flags when it runs, and adds a `relocation-model` of its own.
  for (llvm::cl::Option *option : llvm::make_second_range(OptionsMap))
    option->removeArgument();
}
