#ifndef HLOGPU_LIB_CONVERSION_LINALGTOSCF_LIMITEMITTER_H
#define HLOGPU_LIB_CONVERSION_LINALGTOSCF_LIMITEMITTER_H

#include "NodeEmitter.h"

#include "HloGpu/Analysis/Limits.h"

namespace hlogpu {

/// Keeps a part from working past its run-time sizes. Where threads need each other it decides for
/// whole tiles, so that all of a block or a cluster take the same way and meet at their barriers.
class LimitEmitter {
public:
  /// Computes the sizes at the insertion point.
  LimitEmitter(ThreadBuilder &b, NodeEmitter &nodes, const Part &part);

  /// Also keeps all accesses below `extent`, which is at least 1. The axis has no vector.
  void endAt(AxisId axis, const IndexExpr &extent) { bounds[axis].push_back({{}, extent}); }

  bool isLimited(AxisId axis) const { return !bounds[axis].empty(); }

  /// Builds `body` for a `worker` whose only tile along the axis is `tile`, if it has work there.
  /// Its positions may start up to `head` later.
  void guard(AxisId axis, const IndexExpr &tile, const IndexExpr &worker, int64_t head,
             llvm::function_ref<void()> body);
  /// The run-time size of an axis that is only reduced. Steps that end there need no masks.
  const std::optional<IndexExpr> &getLiveExtent(AxisId axis) const { return liveExtents[axis]; }
  /// Whether all live positions of the axis are among its first `extent`.
  mlir::Value fitsIn(AxisId axis, int64_t extent);
  /// The last block along a scanned axis that `guard` lets pass.
  IndexExpr getLastBlock(AxisId axis);
  /// The trips that a block needs if it takes the tiles `first`, `first + stride` and so on.
  IndexExpr countTrips(AxisId axis, const IndexExpr &first, int64_t stride);
  /// Runs one trip from `state`, unless its tile lies in the padding of a minor dimension.
  llvm::SmallVector<mlir::Value>
  guardTrip(AxisId axis, const IndexExpr &tile, int64_t head, mlir::ValueRange state,
            llvm::function_ref<llvm::SmallVector<mlir::Value>(mlir::ValueRange)> body);
  /// Makes a step at vector `number` invalid if it is idle, and moves it to the last live vector,
  /// whose loads the cache serves. Only the tiles of a reduction are long enough to repay that.
  void confine(AxisId axis, const IndexExpr &number, Step &step);

private:
  struct Bound {
    Limit limit;
    /// At least 1, which keeps the first tile.
    IndexExpr size;
  };

  /// The number of the last vector with live elements, if a reduced axis ends there.
  std::optional<IndexExpr> getLastVector(AxisId axis);
  IndexExpr min(const IndexExpr &x, const IndexExpr &y);
  /// Whether any of `length` positions from `start` is live; null if that is certain.
  mlir::Value hasWork(AxisId axis, const IndexExpr &start, int64_t length, bool onlyMinor);

  ThreadBuilder &b;
  const Part &part;
  std::array<llvm::SmallVector<Bound, 1>, 2> bounds;
  std::array<std::optional<IndexExpr>, 2> liveExtents;
  std::array<bool, 2> cooperates = {}, reduces = {};
};

} // namespace hlogpu

#endif // HLOGPU_LIB_CONVERSION_LINALGTOSCF_LIMITEMITTER_H
