#ifndef HLOGPU_LIB_CONVERSION_KERNELTOGPU_MATRIXBUILDER_H
#define HLOGPU_LIB_CONVERSION_KERNELTOGPU_MATRIXBUILDER_H

#include "BlockBuilder.h"

#include "HloGpu/Dialect/Kernel/Tiles.h"

namespace hlogpu {

/// On a `gpu.module` that uses a matrix unit: whether that rounds any factors to TF32.
constexpr llvm::StringLiteral kRoundsAttr = "kernel.rounds_factors";

/// What all expansions of a `kernel.mma` or a `kernel.warp_mma` need.
class MatrixBuilder : public BlockBuilder {
public:
  MatrixBuilder(kernel::MmaOp op, int64_t warpSize);
  explicit MatrixBuilder(kernel::WarpMmaOp op);

  /// A factor in shared memory.
  struct Tile {
    mlir::Value start;
    kernel::SwizzledTile layout;
    bool isTransposed;
  };
  /// A coordinate, as what the thread adds to a constant.
  struct Place {
    mlir::Value own;
    int64_t constant = 0;
  };

  mlir::Operation *op;
  mlir::Value tiles;
  const kernel::Tiling tiling;
  const kernel::SumLayout layout;
  const mlir::Type element;
  /// One has no start if the threads hold it.
  Tile lhs, rhs;
  /// The thread's sums, and its part of each factor that it holds, by row or by column.
  llvm::SmallVector<Scalars> sums, held, heldRight;

  mlir::Value getDigit(kernel::Share::Digit digit);
  /// The number of an element in the block's tiles. `side` is its row or column.
  mlir::Value getSlot(const Tile &tile, Place side, Place depth);
  /// Reads `count` elements that follow each other along the depth, or else along the side.
  Scalars read(const Tile &tile, Place side, Place depth, int64_t count, bool isAlongDepth = true);
  Scalars unpack(mlir::Value vector);
  mlir::Value pack(mlir::ValueRange scalars);
  /// Replaces the op by the `sums`.
  void finish();
};

/// Expands a step into loads, shuffles and plain arithmetic.
void expandPortably(MatrixBuilder b);

} // namespace hlogpu

#endif // HLOGPU_LIB_CONVERSION_KERNELTOGPU_MATRIXBUILDER_H
