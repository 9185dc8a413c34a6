#ifndef HLOGPU_LIB_TRANSFORMS_SORT_RADIXLAYOUT_H
#define HLOGPU_LIB_TRANSFORMS_SORT_RADIXLAYOUT_H

#include "HloGpu/Dialect/Kernel/KernelOps.h"
#include "HloGpu/Target/TargetInfo.h"

namespace hlogpu {

/// A block has one thread for each value of a digit.
constexpr int64_t kDigitBits = 8, kDigits = 1 << kDigitBits;

/// What a sort moves, and in which tiles.
struct RadixLayout {
  RadixLayout(kernel::SortOp op, const TargetInfo &target);

  int64_t getTile() const { return held * kDigits; }
  int64_t getSize() const { return rows * tiles * getTile(); }

  int64_t length, rows;
  /// Numbers of operands. Those that are moved start with the compared ones.
  llvm::SmallVector<unsigned> compared, moved;
  /// The bytes moved for one position, the positions of a thread, and the tiles of a row.
  int64_t bytes = 0, held = 0, tiles = 0;
  /// The blocks that move tiles on one SM.
  int64_t residentBlocks = 2;
};

bool canSortByRadix(kernel::SortOp sort, const TargetInfo &target);
/// Whether `hlogpu-tile-radix-sorts` can sort the whole rows, and is faster than merging.
bool prefersRadix(kernel::SortOp sort, const TargetInfo &target);

} // namespace hlogpu

#endif // HLOGPU_LIB_TRANSFORMS_SORT_RADIXLAYOUT_H
