// From a program to something that runs. The compiler's failures are reported as diagnostics, and
// the runtime's are thrown.

#ifndef HLOGPU_RUNNER_LOAD_H
#define HLOGPU_RUNNER_LOAD_H

#include "HloGpu/Pipelines/Options.h"
#include "HloGpu/Runner/Check.h"
#include "HloGpu/Runtime/Executable.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/IR/BuiltinOps.h"

namespace hlogpu::runner {

enum class DeviceKind : uint8_t { Cuda, Hip, Cpu, Sim, Reference };

/// Lowers `program` in place. Null on failure.
std::unique_ptr<runtime::Executable>
compileAndLoad(mlir::ModuleOp program, const PipelineOptions &options, DeviceKind device);

struct Reference {
  std::unique_ptr<runtime::Executable> executable;
  /// For each result.
  std::vector<Accuracy> accuracies;
};

/// Lowers `program` in place to plain loops, without any optional pass. With `jitters`, they are
/// those of `jitterRoundings`.
std::optional<Reference> loadReference(mlir::ModuleOp program, const PipelineOptions &options,
                                       bool jitters = false);

/// For each result of a function at the linalg level.
std::vector<Accuracy> estimateAccuracy(mlir::func::FuncOp entry);

/// Moves the result of each math function and each sum in such a function by a few steps, as a
/// right device may. Equal values move alike.
void jitterRoundings(mlir::func::FuncOp entry);

} // namespace hlogpu::runner

#endif // HLOGPU_RUNNER_LOAD_H
