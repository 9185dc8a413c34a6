#ifndef HLOGPU_RUNNER_TUNE_H
#define HLOGPU_RUNNER_TUNE_H

#include "HloGpu/Pipelines/Options.h"

#include "mlir/IR/BuiltinOps.h"

namespace hlogpu::runner {

/// Times other schedules for the kernels of a program on this machine, and adds the winners to the
/// options' tuned file. The program stays as it is. Each kernel gets a line of `progress`.
mlir::LogicalResult tune(mlir::ModuleOp program, const PipelineOptions &options,
                         llvm::raw_ostream &progress);

} // namespace hlogpu::runner

#endif // HLOGPU_RUNNER_TUNE_H
