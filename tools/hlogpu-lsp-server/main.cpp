// MLIR's language server, with HloGpu's dialects.

#include "../Tools.h"

#include "HloGpu/Pipelines/Pipeline.h"

#include "mlir/Tools/mlir-lsp-server/MlirLspServerMain.h"

int hlogpu::lspServerMain(int argc, char **argv) {
  mlir::DialectRegistry registry;
  hlogpu::registerDialects(registry);
  return mlir::failed(mlir::MlirLspServerMain(argc, argv, registry));
}
