#ifndef HLOGPU_PIPELINES_EMIT_H
#define HLOGPU_PIPELINES_EMIT_H

#include "HloGpu/Pipelines/Pipeline.h"

#include "mlir/IR/BuiltinOps.h"

namespace hlogpu {

/// One value of `--emit`.
struct Stage {
  llvm::StringLiteral name;
  llvm::StringLiteral description;
  /// The level that a program must have reached.
  Level level;
  /// Turns such a program into the stage's bytes. Null where the stage is the program itself.
  mlir::FailureOr<std::string> (*translate)(mlir::ModuleOp, const PipelineOptions &) = nullptr;
};

llvm::ArrayRef<Stage> getStages();

} // namespace hlogpu

#endif // HLOGPU_PIPELINES_EMIT_H
