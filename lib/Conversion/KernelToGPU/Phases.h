#ifndef HLOGPU_LIB_CONVERSION_KERNELTOGPU_PHASES_H
#define HLOGPU_LIB_CONVERSION_KERNELTOGPU_PHASES_H

#include "HloGpu/Dialect/Kernel/KernelOps.h"

#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "llvm/Support/Error.h"

#include <map>

namespace hlogpu {

/// A loop around launches, as work on buffers that stay where they are through all trips.
struct PhasedLoop {
  struct Buffer {
    mlir::Type tensor;
    /// What it holds before the first trip, if that matters.
    mlir::Value initial = {};
    bool isReadOnly = false;
    /// The buffer that takes its role in odd trips: a kernel cannot write over what it reads.
    std::optional<unsigned> alternate = {};
  };

  /// A launch, or else a copy from the first buffer to the second.
  struct Phase {
    kernel::LaunchOp launch;
    mlir::gpu::GPUFuncOp kernel;
    llvm::SmallVector<unsigned> buffers;
    /// This many leading buffers are only read.
    size_t inputs;
    int64_t threads;
  };

  /// The error says what the loop holds besides plain launches.
  static llvm::Expected<PhasedLoop> read(mlir::scf::WhileOp loop,
                                         mlir::SymbolTableCollection &symbols);

  llvm::SmallVector<Buffer> buffers;
  /// A loop with a count of `trips` has no condition and no predicate.
  std::optional<int64_t> trips;
  llvm::SmallVector<Phase, 0> condition, body;
  unsigned predicate = 0;
  /// The buffer of each part of the state that changes, by its number.
  std::map<unsigned, unsigned> state;
};

} // namespace hlogpu

#endif // HLOGPU_LIB_CONVERSION_KERNELTOGPU_PHASES_H
