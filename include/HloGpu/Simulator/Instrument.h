#ifndef HLOGPU_SIMULATOR_INSTRUMENT_H
#define HLOGPU_SIMULATOR_INSTRUMENT_H

#include "HloGpu/Simulator/Machine.h"

#include "mlir/IR/BuiltinOps.h"

namespace hlogpu::sim {

/// Rewrites the kernels of a program at the gpu level so that each call plays one thread: it
/// announces every access to the machine, and leaves barriers and shuffles to it. What remains is
/// what `convert-gpu-to-host` takes.
mlir::FailureOr<Instrumentation> instrument(mlir::ModuleOp program);

} // namespace hlogpu::sim

#endif // HLOGPU_SIMULATOR_INSTRUMENT_H
