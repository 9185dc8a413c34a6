#ifndef HLOGPU_LIB_CONVERSION_KERNELTOGPU_BLOCKBUILDER_H
#define HLOGPU_LIB_CONVERSION_KERNELTOGPU_BLOCKBUILDER_H

#include "mlir/Dialect/GPU/IR/GPUDialect.h"

namespace hlogpu {

using Scalars = llvm::SmallVector<mlir::Value, 2>;

/// The means by which the threads of a block work together.
class BlockBuilder : public mlir::ImplicitLocOpBuilder {
public:
  /// Builds before `step`, which stands in a `gpu.func`.
  BlockBuilder(mlir::Operation *step, int64_t threads, int64_t warpSize);

  const int64_t threads, warpSize;
  /// The thread's number in its block.
  const mlir::Value thread;
  /// See `TargetInfo`.
  int64_t rowSize = 0;

  // Arithmetic on indices that are not negative.
  mlir::Value index(int64_t value);
  mlir::Value div(mlir::Value value, int64_t divisor);
  mlir::Value rem(mlir::Value value, int64_t divisor);
  /// `major * factor + minor`.
  mlir::Value join(mlir::Value major, int64_t factor, mlir::Value minor);
  mlir::Value add(mlir::Value value, int64_t constant) { return join(value, 1, index(constant)); }
  mlir::Value isBelow(mlir::Value value, int64_t limit);
  void when(mlir::Value condition, llvm::function_ref<void()> body);

  /// The elements of each of `values`, which are scalars or vectors of one length, by lane.
  llvm::SmallVector<Scalars> getLanes(mlir::ValueRange values);
  /// The inverse, for values of `types`.
  Scalars fromLanes(llvm::ArrayRef<Scalars> lanes, mlir::TypeRange types);
  /// Inlines a region that takes two sets of scalars.
  Scalars combine(mlir::Region &combiner, mlir::ValueRange lhs, mlir::ValueRange rhs);
  /// Shuffles scalars of any type within the warp. `isInRow` sets `kernel.in_row`.
  Scalars shuffle(mlir::ValueRange values, mlir::gpu::ShuffleMode mode, mlir::Value offset,
                  bool isInRow = false);
  Scalars select(mlir::Value condition, mlir::ValueRange ifTrue, mlir::ValueRange ifFalse);

  /// One array of `size` elements in shared memory for each type.
  Scalars allocate(mlir::TypeRange types, int64_t size);
  /// Makes the calls of `allocate` that follow return the same arrays as those so far.
  void reuseArrays() { nextArray = 0; }
  void store(mlir::ValueRange values, mlir::ValueRange arrays, mlir::Value slot);
  /// Reads from this block, or from block `rank` of the cluster.
  Scalars load(mlir::TypeRange types, mlir::ValueRange arrays, mlir::Value slot,
               mlir::Value rank = {});

private:
  mlir::gpu::GPUFuncOp function;
  Scalars allArrays;
  size_t nextArray = 0;
};

} // namespace hlogpu

#endif // HLOGPU_LIB_CONVERSION_KERNELTOGPU_BLOCKBUILDER_H
