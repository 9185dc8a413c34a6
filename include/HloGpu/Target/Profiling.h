#ifndef HLOGPU_TARGET_PROFILING_H
#define HLOGPU_TARGET_PROFILING_H

#include <cstdint>

namespace hlogpu {

/// What the code in an object file reads before and after each kernel.
enum class Profiling : uint8_t { Off, Cycles, Clock };

} // namespace hlogpu

#endif // HLOGPU_TARGET_PROFILING_H
