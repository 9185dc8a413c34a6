#ifndef HLOGPU_TARGET_NEARESTTARGET_H
#define HLOGPU_TARGET_NEARESTTARGET_H

#include "HloGpu/Runtime/Card.h"

#include <string>

namespace hlogpu {

/// For an NVIDIA GPU such as `sm_88`: the target of that name, else the newest one whose PTX it
/// runs. Any other GPU keeps its name. Figures that differ from the typical part's follow, as in
/// `sm_89:sms=58:cache=48`.
std::string findNearestTarget(const runtime::Card &card);

} // namespace hlogpu

#endif // HLOGPU_TARGET_NEARESTTARGET_H
