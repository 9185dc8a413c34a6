#ifndef HLOGPU_PIPELINES_PIPELINE_H
#define HLOGPU_PIPELINES_PIPELINE_H

#include "HloGpu/Pipelines/Options.h"

#include "mlir/Pass/Pass.h"
#include "mlir/Pass/PassManager.h"

namespace hlogpu {

/// The forms of a program, from the top down. `Imported` has hlo ops in place of those of other
/// dialects, but is otherwise as it was written. `Math` is `Gpu` with its math expanded: what the
/// simulator runs.
enum class Level : uint8_t { Input, Imported, Hlo, Fused, Linalg, Tile, Scf, Gpu, Math, Llvm };

/// The spellings of the levels, for an option of that type.
llvm::cl::ValuesClass getLevelNames();

#define GEN_PASS_DECL
#define GEN_PASS_REGISTRATION
#include "HloGpu/Pipelines/Passes.h.inc"

/// Adds the passes that take a program from whichever level it is at down to `last`. Fails with
/// a message if the options are wrong.
mlir::LogicalResult buildPipeline(mlir::OpPassManager &manager, const PipelineOptions &options,
                                  Level last,
                                  llvm::function_ref<void(const llvm::Twine &)> reportError);

/// Adds the passes that take a program to the linalg level as it is written: none that is optional,
/// and no fusion. `buildReferencePipeline` goes on from there.
void buildUnfusedPipeline(mlir::OpPassManager &manager, llvm::StringRef shapes = "");

/// Adds the passes that take fusions to the tile level, and from there to scf.
void buildTilePipeline(mlir::OpPassManager &manager, const PipelineOptions &options);

/// Adds every dialect that a program may hold or the compiler may produce.
void registerDialects(mlir::DialectRegistry &registry);

/// Makes HloGpu's passes and `hlogpu-pipeline` known by name. Upstream's are left to the tool.
void registerPasses();

} // namespace hlogpu

#endif // HLOGPU_PIPELINES_PIPELINE_H
