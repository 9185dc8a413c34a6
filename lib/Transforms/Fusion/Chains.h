#ifndef HLOGPU_LIB_TRANSFORMS_FUSION_CHAINS_H
#define HLOGPU_LIB_TRANSFORMS_FUSION_CHAINS_H

#include "KernelGraph.h"

namespace hlogpu {

/// Joins products with the products in their factors, where that saves time.
void formChains(KernelGraph &graph);

} // namespace hlogpu

#endif // HLOGPU_LIB_TRANSFORMS_FUSION_CHAINS_H
