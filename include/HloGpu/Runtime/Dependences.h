#ifndef HLOGPU_RUNTIME_DEPENDENCES_H
#define HLOGPU_RUNTIME_DEPENDENCES_H

#include "HloGpu/Runtime/Plan.h"

namespace hlogpu::runtime {

using Dependences = std::vector<std::vector<uint32_t>>;

/// One step, or several copies of which none touches what another writes.
using Batch = std::vector<const StepT *>;

/// The steps in batches that give the same results. Neighbouring copies of up to `mostBytes` share
/// one, up to `mostCopies` of them.
std::vector<Batch> formBatches(const PlanT &plan, const Steps &steps, size_t mostCopies = 1,
                               uint64_t mostBytes = 0);

/// For each of `batches`, repeated `times` times, the earlier ones that it must wait for, in rising
/// order: those that write bytes that it touches, or read bytes that it writes. A loop or branch
/// touches whatever its nested steps do. Steps that no chain of dependences joins may run side by
/// side.
Dependences findDependences(const PlanT &plan, const std::vector<Batch> &batches,
                            int64_t times = 1);

/// Deals the steps out to at most `lanes` chains that run side by side. The result orders all that
/// `needed` does, and has no dependence that follows from others.
Dependences assignLanes(const Dependences &needed, size_t lanes);

} // namespace hlogpu::runtime

#endif // HLOGPU_RUNTIME_DEPENDENCES_H
