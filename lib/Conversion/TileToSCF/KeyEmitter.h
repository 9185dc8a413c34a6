// The tiles of keys that a block of a chain visits.

#ifndef HLOGPU_LIB_CONVERSION_LINALGTOSCF_KEYEMITTER_H
#define HLOGPU_LIB_CONVERSION_LINALGTOSCF_KEYEMITTER_H

#include "TileEmitter.h"

namespace hlogpu {

/// The keys that the rows of a block's tile see.
struct Keys {
  TileRange tiles;
  /// Those that pass the tests in all rows.
  IndexExpr innerFirst, innerEnd;
};

/// For all lanes of a warp together.
Keys findKeys(const TileContext &context);

/// Calls `run` for the block's share of the tiles that are seen. If the masks are finite,
/// `goesBack` then says whether the others may have weight, and `run` is called for them too. Both
/// get the state, which `run` advances. Returns the number of tiles taken.
IndexExpr visitKeys(
    const TileContext &context, const Keys &seen, llvm::SmallVector<mlir::Value> &state,
    llvm::function_ref<llvm::SmallVector<mlir::Value>(const TileRange &, mlir::ValueRange)> run,
    llvm::function_ref<mlir::Value(mlir::ValueRange)> goesBack);

/// Whether the skipped keys may have weight in any of a thread's rows, which have these maxima.
mlir::Value mayWeighSkipped(const TileContext &context, const Keys &seen, const Indices &rows,
                            const Lanes &maxima);

/// A vote among the warps that hold sums, through one element of shared memory for each from
/// `start` on. They cast theirs, and once all have, any warp of the block may count.
void castVote(const TileContext &context, mlir::Value condition, mlir::Value memory,
              const IndexExpr &start);
mlir::Value countVotes(const TileContext &context, mlir::Value memory, const IndexExpr &start);

} // namespace hlogpu

#endif // HLOGPU_LIB_CONVERSION_LINALGTOSCF_KEYEMITTER_H
