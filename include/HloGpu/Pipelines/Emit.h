#ifndef HLOGPU_PIPELINES_EMIT_H
#define HLOGPU_PIPELINES_EMIT_H

#include "HloGpu/Pipelines/Pipeline.h"
#include "HloGpu/Target/TargetInfo.h"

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
  /// Set where only one vendor has this stage.
  std::optional<Vendor> vendor = std::nullopt;

  /// Sets the options that follow from who will run the result.
  void adjust(PipelineOptions &options) const;
};

llvm::ArrayRef<Stage> getStages();

/// The bytes of a stage that has a translation, from a program at that stage's level.
mlir::FailureOr<std::string> emit(mlir::ModuleOp program, const PipelineOptions &options,
                                  const Stage &stage);

} // namespace hlogpu

#endif // HLOGPU_PIPELINES_EMIT_H
