#ifndef HLOGPU_LIB_ANALYSIS_LEAKS_H
#define HLOGPU_LIB_ANALYSIS_LEAKS_H

#include "FloatRanges.h"

namespace hlogpu {

/// A condition without which the float `root` has a factor of 0 wherever a mask has the `given`
/// value. It does not depend on `variable`.
///
/// Where `mask` is false, `exp(select(mask, score, -1e9) - maximum) / total` has the condition
/// `exp(-1e9 - maximum) / total != 0`, which needs no score.
std::optional<NodeId> findLeaks(ScalarGraph &graph, NodeId root, FloatRanges::Given given,
                                AtomId variable);

} // namespace hlogpu

#endif // HLOGPU_LIB_ANALYSIS_LEAKS_H
