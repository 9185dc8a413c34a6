// Where the elements of a matrix product lie: in shared memory, and in the registers of a block.

#ifndef HLOGPU_DIALECT_KERNEL_TILES_H
#define HLOGPU_DIALECT_KERNEL_TILES_H

#include "HloGpu/Dialect/Kernel/KernelOps.h"

#include <numeric>

namespace hlogpu::kernel {

/// Every unit multiplies whole squares of this size, and at least 32 bytes of depth.
constexpr int64_t kGranule = 16;
/// A swizzle permutes addresses, so each tile starts at a multiple of this many bytes.
constexpr int64_t kTileAlignment = 1024;
/// The warps that issue a `wgmma` together.
constexpr int64_t kWarpGroup = 4;
/// The lanes of a warp of `mma_sync` along a side of a factor, and along its depth.
constexpr int64_t kSideLanes = 8, kDepthLanes = 4;
/// The room that a `kernel.tensor_map` takes, and the most lines of its tiles.
constexpr int64_t kMapBytes = 256, kMostBulkLines = 256;
/// The blocks of a cluster that a multicast serves.
constexpr int64_t kMulticastBlocks = 2;

inline bool isAmdUnit(MatrixUnit unit) {
  return unit == MatrixUnit::Mfma || unit == MatrixUnit::Wmma || unit == MatrixUnit::WmmaRdna4;
}

/// Whether the unit rounds its factors to TF32.
inline bool roundsFactors(MatrixUnit unit, mlir::Type element) {
  return (unit == MatrixUnit::MmaSync || unit == MatrixUnit::Wgmma) && element.isF32();
}

/// The figures of a `#kernel.tiling`.
struct Tiling {
  MatrixUnit unit = MatrixUnit::Fma;
  int64_t rows = 0, columns = 0, depth = 0, rowWarps = 1, columnWarps = 1, stages = 1, splits = 1;
  bool isBulk = false, isDirect = false;
  int64_t depthWarps = 1;
  bool isCluster = false;
  int64_t teams = 1;
  /// For the left factor and the right one.
  std::array<bool, 2> multicasts = {};

  static Tiling get(TilingAttr attribute);
  TilingAttr getAttr(mlir::MLIRContext *context) const;
  /// Why the unit cannot multiply such tiles of `element`; empty if it can.
  llvm::StringRef findFault(mlir::Type element) const;
};

/// The type in which products of `element` are summed.
mlir::Type getSumType(mlir::Type element);

/// A matrix in shared memory, as `lines` that are contiguous in the memory it came from.
///
/// Long lines are cut into panels of up to 128 bytes, which follow each other. Within a panel, bits
/// 7 to 9 of an address flip its bits 4 to 6. So the same 16 bytes of eight lines in a row lie in
/// different banks, and `wgmma` can read the tile as it is.
struct SwizzledTile {
  int64_t lines, length, elementBytes;

  /// The elements of one line in a panel.
  int64_t getPanel() const { return std::gcd(length, 128 / elementBytes); }
  /// The elements that it takes, up to the start of the next tile.
  int64_t getSize() const { return llvm::alignTo(lines * length, kTileAlignment / elementBytes); }
  /// The number of the element at `line + moreLines` and `position + further`. Constants belong in
  /// the latter of each pair, from where they can go into the instruction.
  mlir::Value emitSlot(mlir::ImplicitLocOpBuilder &b, mlir::Value line, int64_t moreLines,
                       mlir::Value position, int64_t further) const;
};

SwizzledTile getLayout(TensorMapOp map);

/// The rows, or the columns, of the sums that a thread holds.
struct Share {
  /// Adds `thread / stride % count * weight` to each.
  struct Digit {
    int64_t stride, count, weight;
  };
  Digit lane, warp;
  llvm::SmallVector<int64_t> offsets;

  int64_t size() const { return std::ssize(offsets); }
};

/// A warp takes every `rowWarps`-th band of 16 rows, and one range of columns. Lane `l` of a warp
/// of `mma_sync`, for one, has the rows `l / 4 + 8 i` and the columns `2 (l % 4) + 8 j + {0, 1}`.
struct SumLayout {
  SumLayout(const Tiling &tiling, int64_t warpSize);
  /// That of a direct tiling, whose warps each take one range of rows and one of columns. What the
  /// unit takes for eight neighbouring rows or columns lies `runs` apart, so that a lane can load
  /// that many at once.
  SumLayout(const Tiling &tiling, std::array<int64_t, 2> runs);

  int64_t size() const { return rows.size() * columns.size(); }

  Share rows, columns;
};

} // namespace hlogpu::kernel

#endif // HLOGPU_DIALECT_KERNEL_TILES_H
