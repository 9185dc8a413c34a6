// What `mlir-opt --load-dialect-plugin` and `--load-pass-plugin` look for.

#include "HloGpu/Pipelines/Pipeline.h"

#include "mlir/Tools/Plugins/DialectPlugin.h"
#include "mlir/Tools/Plugins/PassPlugin.h"

extern "C" mlir::DialectPluginLibraryInfo mlirGetDialectPluginInfo() {
  return {MLIR_PLUGIN_API_VERSION, "HloGpu", HLOGPU_VERSION,
          [](mlir::DialectRegistry *registry) { hlogpu::registerDialects(*registry); }};
}

extern "C" mlir::PassPluginLibraryInfo mlirGetPassPluginInfo() {
  return {MLIR_PLUGIN_API_VERSION, "HloGpu", HLOGPU_VERSION, hlogpu::registerPasses};
}
