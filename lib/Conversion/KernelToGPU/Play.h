// What kernels share that run the launches of other kernels as their phases.

#ifndef HLOGPU_LIB_CONVERSION_KERNELTOGPU_PLAY_H
#define HLOGPU_LIB_CONVERSION_KERNELTOGPU_PLAY_H

#include "BlockBuilder.h"

#include "llvm/ADT/DenseSet.h"

namespace hlogpu {

/// The elements of a buffer from `offset` on, or from its start if that is null.
struct Window {
  mlir::Value memref, offset = {};
  /// Whether the 32-byte pieces of each line of banks are permuted, by the parities of the line's
  /// even and odd bits. The lanes of a matrix unit, which read up to four rows of a matrix at once,
  /// then meet in no bank, whatever power of two those lie apart.
  bool isSwizzled = false;

  mlir::Value locate(BlockBuilder &b, mlir::Value index) const;
  static constexpr int64_t kLineBytes = 128;
};

/// Builds what `kernel` does in the thread with this `number` among all of a launch, whose blocks
/// have `threads` each. There is a window for each argument, and then for each shared array.
void playThread(BlockBuilder &b, mlir::gpu::GPUFuncOp kernel, llvm::ArrayRef<Window> windows,
                mlir::Value number, int64_t threads);

/// The buffers that were read and written since the last barrier.
class Hazards {
public:
  /// Calls `meet` unless these accesses cannot race with those so far.
  void order(llvm::ArrayRef<unsigned> reads, llvm::ArrayRef<unsigned> writes,
             llvm::function_ref<void()> meet);
  bool isEmpty() const { return read.empty() && written.empty(); }

private:
  llvm::DenseSet<unsigned> read, written;
};

/// A matrix unit needs its tiles aligned, and its threads in their own warps.
bool hasMatrixStep(mlir::gpu::GPUFuncOp kernel);

/// The name for the kernel of the loop at `loc`.
llvm::StringRef getLoopName(mlir::Location loc);

/// Runs `rewrite`, and erases the kernels that it has taken all launches from.
void dropPlayedKernels(mlir::ModuleOp program, llvm::function_ref<void()> rewrite);

} // namespace hlogpu

#endif // HLOGPU_LIB_CONVERSION_KERNELTOGPU_PLAY_H
