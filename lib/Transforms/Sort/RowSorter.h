#ifndef HLOGPU_LIB_TRANSFORMS_SORT_ROWSORTER_H
#define HLOGPU_LIB_TRANSFORMS_SORT_ROWSORTER_H

#include "SortKey.h"

#include "HloGpu/Target/TargetInfo.h"

namespace hlogpu {

/// Orders the rows of tensors of rank 2, whose elements at one position form an item as
/// `kernel.short_sort` describes it.
class RowSorter {
public:
  /// Takes two items. By default they compare as numbers, the first word being the highest.
  using Order = llvm::function_ref<mlir::Value(mlir::ValueRange, mlir::ValueRange)>;

  RowSorter(SortBuilder &b, const TargetInfo &target, int64_t rows, Order order = nullptr)
      : b(b), target(target), rows(rows), order(order) {}

  /// The first `needed` items of each row.
  Values sort(const Values &items, int64_t needed);

  /// Whether `select` does less than `sort` for such rows.
  static bool prefersSelection(int64_t length, int64_t needed);
  /// The `needed` least keys of each row, packed with their positions.
  Values select(mlir::Value keys, int64_t needed);

private:
  mlir::Value precedes(mlir::ValueRange first, mlir::ValueRange second);
  Values getLastItem(mlir::ValueRange items);
  /// Cuts the rows short, or fills them up with the last item.
  Values resize(const Values &items, int64_t length);

  Values sortTiles(const Values &items, int64_t tile, int64_t needed, bool bitonic = false);
  mlir::Value findSplits(const Values &items, int64_t run, int64_t tile, int64_t tiles);
  Values merge(const Values &items, int64_t run, int64_t tile, int64_t tiles);

  /// Like `sort`, for items that all differ.
  Values takeFirst(const Values &items, int64_t needed);
  int64_t chooseGroup(mlir::Value keys, int64_t needed) const;

  SortBuilder &b;
  const TargetInfo &target;
  int64_t rows;
  Order order;
};

} // namespace hlogpu

#endif // HLOGPU_LIB_TRANSFORMS_SORT_ROWSORTER_H
