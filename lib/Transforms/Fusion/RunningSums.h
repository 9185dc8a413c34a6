#ifndef HLOGPU_LIB_TRANSFORMS_FUSION_RUNNINGSUMS_H
#define HLOGPU_LIB_TRANSFORMS_FUSION_RUNNINGSUMS_H

#include "HloGpu/Dialect/Hlo/HloOps.h"

#include <map>

namespace hlogpu {

/// For a number in a loop's state, the products, reductions and scatters that add to it.
using RunningSums = std::map<unsigned, llvm::SmallVector<mlir::Operation *>>;

/// The state that only collects sums, as the gradient of a weight does. Nothing else in the loop
/// sees it or its terms. So the terms can be split up, and their parts added after the loop.
RunningSums findRunningSums(hlo::WhileOp loop);

/// Whether the op is a product, or a reduction that adds from zero.
bool isSumOfTerms(mlir::Operation *op);

/// The element type in which the parts of a sum are added: at least f32 for floats.
mlir::Type getPartType(mlir::Value sum);

} // namespace hlogpu

#endif // HLOGPU_LIB_TRANSFORMS_FUSION_RUNNINGSUMS_H
