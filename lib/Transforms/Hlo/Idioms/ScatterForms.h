#ifndef HLOGPU_LIB_TRANSFORMS_HLO_IDIOMS_SCATTERFORMS_H
#define HLOGPU_LIB_TRANSFORMS_HLO_IDIOMS_SCATTERFORMS_H

#include "mlir/IR/Operation.h"

namespace hlogpu {

/// Replaces each long chain of scatters of single elements to constant positions by a lookup in one
/// vector of their values, if those are computed alike. Needs static row-major tensors.
void batchPointUpdates(mlir::Operation *root);

/// Replaces each update of a constant box that covers most of an array with other readers, such as
/// the interior of a grid, by a select.
void selectBoxUpdates(mlir::Operation *root);

/// Replaces each running sum of a histogram of a mask's running count by a scatter of positions.
void scatterPositions(mlir::Operation *root);

} // namespace hlogpu

#endif // HLOGPU_LIB_TRANSFORMS_HLO_IDIOMS_SCATTERFORMS_H
