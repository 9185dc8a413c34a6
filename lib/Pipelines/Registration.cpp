#include "HloGpu/Conversion/Passes.h"
#include "HloGpu/Conversion/Reference.h"
#include "HloGpu/Conversion/StableHloToHlo.h"
#include "HloGpu/Dialect/Hlo/HloTypes.h"
#include "HloGpu/Dialect/Kernel/KernelOps.h"
#include "HloGpu/Dialect/Library/LibraryOps.h"
#include "HloGpu/Dialect/Tile/TileOps.h"
#include "HloGpu/Pipelines/Pipeline.h"
#include "HloGpu/Transforms/Import/Passes.h"
#include "HloGpu/Transforms/Library/Passes.h"
#include "HloGpu/Transforms/Passes.h"

#include "mlir/InitAllDialects.h"
#include "mlir/InitAllExtensions.h"
#include "mlir/Target/LLVMIR/Dialect/All.h"

using namespace mlir;

void hlogpu::registerDialects(DialectRegistry &registry) {
  registerAllDialects(registry);
  registerAllExtensions(registry);
  registry
      .insert<hlo::HloDialect, kernel::KernelDialect, library::LibraryDialect, tile::TileDialect>();
  registerUpstreamInterfaces(registry);
  registerStableHloStandIns(registry);
  registerAllToLLVMIRTranslations(registry);
}

void hlogpu::registerPasses() {
  registerHloGpuTransformsPasses();
  registerHloGpuConversionPasses();
  registerHloGpuImportPasses();
  registerHloGpuLibraryPasses();
  registerHloGpuPipelinesPasses();
  PassPipelineRegistration<>("hlogpu-reference", "Lowers a program to plain loops for a CPU",
                             [](OpPassManager &manager) {
                               buildUnfusedPipeline(manager);
                               buildReferencePipeline(manager);
                             });
  PassPipelineRegistration<PipelineOptions>(
      "hlogpu-tile", "Lowers fusions through the tile level to scf", buildTilePipeline);
  // PassPipelineRegistration would do, but its builder has no way to fail.
  registerPassPipeline(
      "hlogpu-pipeline", "Lowers a program from any level to the LLVM dialect",
      [](OpPassManager &manager, StringRef text, auto reportError) {
        PipelineOptions options;
        if (failed(options.parseFromString(text)))
          return failure();
        if (options.tune)
          return reportError(
              "only the tools and Python can tune; this pipeline reads their tuned-file");
        return buildPipeline(manager, options, Level::Llvm,
                             [&](const Twine &message) { (void)reportError(message); });
      },
      [](auto visit) { visit(PipelineOptions()); });
}
