// The compiler as a library. Every failure is reported through the context's diagnostics.

#ifndef HLOGPU_PIPELINES_COMPILER_H
#define HLOGPU_PIPELINES_COMPILER_H

#include "HloGpu/Pipelines/Pipeline.h"
#include "HloGpu/Target/CodeGen.h"

#include "mlir/IR/BuiltinOps.h"
#include "mlir/IR/OwningOpRef.h"
#include "mlir/Pass/PassInstrumentation.h"
#include "llvm/Support/SourceMgr.h"

namespace hlogpu {

/// Whether `file` is XLA's text rather than MLIR: by its extension, else by its first word.
bool isHloText(llvm::MemoryBufferRef file);

/// What `file` is and what to do instead, if it is of a known kind that is no program; else empty.
std::string describeUnreadable(llvm::MemoryBufferRef file);
/// Why a portable artifact may have failed to read; empty if its version is no reason.
std::string describeLaterVersion(llvm::MemoryBufferRef file);

/// Reads the main file of `sources`: XLA's text, or MLIR at any level. Null on failure.
mlir::OwningOpRef<mlir::ModuleOp> parseProgram(llvm::SourceMgr &sources,
                                               mlir::MLIRContext &context);

/// Opens `path` ("-" is the standard input) as the main file of `sources`, and reads it.
mlir::OwningOpRef<mlir::ModuleOp> loadProgram(llvm::StringRef path, llvm::SourceMgr &sources,
                                              mlir::MLIRContext &context);

/// Takes `program` from the level that it is at down to `last`. The `watcher` sees each pass.
mlir::LogicalResult lower(mlir::ModuleOp program, const PipelineOptions &options, Level last,
                          std::unique_ptr<mlir::PassInstrumentation> watcher = nullptr);

/// Takes `program` from the level that it is at to a plan with machine code: an executable.
mlir::FailureOr<runtime::PlanT> compile(mlir::ModuleOp program, const PipelineOptions &options);

/// The last step of `compile`, for a program at the llvm level.
mlir::FailureOr<runtime::PlanT> buildExecutable(mlir::ModuleOp program,
                                                const PipelineOptions &options);

/// The `gpu.module` of a program, or null if it has no kernels.
mlir::Operation *findKernels(mlir::ModuleOp program);

/// The GPU for which `hlogpu-pipeline` has lowered the program.
mlir::FailureOr<TargetInfo> getLoweredGpu(mlir::ModuleOp program);

/// The work of the pass `hlogpu-to-binary`. The binary gets this name.
mlir::LogicalResult convertToBinary(mlir::ModuleOp program, llvm::StringRef name);

/// The work of the pass `hlogpu-to-upstream`.
mlir::LogicalResult convertToUpstream(mlir::ModuleOp program);

mlir::FailureOr<CodeGenOptions> getCodeGenOptions(const PipelineOptions &options,
                                                  mlir::Location loc);

} // namespace hlogpu

#endif // HLOGPU_PIPELINES_COMPILER_H
