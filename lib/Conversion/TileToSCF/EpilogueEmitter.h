// The results of a block whose shared memory is taken by the next tile's factors.

#ifndef HLOGPU_LIB_CONVERSION_TILETOSCF_EPILOGUEEMITTER_H
#define HLOGPU_LIB_CONVERSION_TILETOSCF_EPILOGUEEMITTER_H

#include "BulkEmitter.h"
#include "ResultEmitter.h"

namespace hlogpu {

/// Sums results over each band of rows. A warp adds up each *strip* of 16 rows that it holds, and
/// the strips of a band then meet in shared memory.
class BandSums {
public:
  explicit BandSums(const TileContext &context);

  /// Waits until the team has stored the sums of its last round.
  BandSums &start(const IndexExpr &team, const IndexExpr &round);
  /// For sum number `sum`, adds the thread's `terms` to those of the warp's other lanes with the
  /// same columns. These start at `column` in the tile.
  void add(int64_t sum, const IndexExpr &strip, const IndexExpr &column, Lanes terms);
  void store(ResultEmitter &results);

private:
  IndexExpr getSlot(int64_t sum, const IndexExpr &strip, const IndexExpr &column) const;

  const TileContext &context;
  ThreadBuilder &b;
  const ProductPlan &plan;
  Mbarriers isFull, isFree;
  mlir::Value strips;
  IndexExpr team, round;
};

/// Takes the sums of a `wgmma` from registers to memory. The lanes of a warp exchange them by
/// shuffles, so that each has whole vectors.
class EpilogueEmitter {
public:
  /// Starts the first loads that the results need, which are then under way during the product.
  explicit EpilogueEmitter(const TileContext &context);

  void store(const Sums &sums, BandSums *bands);

private:
  /// Gives a fragment its sums. The thread holds these in row number `row`, from column number
  /// `first` on.
  void compute(const Sums &sums, size_t row, int64_t first, Fragment &fragment);

  const TileContext &context;
  ThreadBuilder &b;
  const ProductPlan &plan;
  ResultEmitter results;
  kernel::SumLayout layout;
  int64_t vector;
  Indices rows, columns;
  /// By their columns, and then by their rows.
  std::vector<Fragment> fragments;
  Nodes loads;
  /// By how many fragments the loads run ahead.
  size_t ahead = 0;
};

} // namespace hlogpu

#endif // HLOGPU_LIB_CONVERSION_TILETOSCF_EPILOGUEEMITTER_H
