#ifndef HLOGPU_LIB_RUNTIME_WORKERS_H
#define HLOGPU_LIB_RUNTIME_WORKERS_H

#include <cstdint>
#include <functional>

namespace hlogpu::runtime {

/// The cores that this process may use, which can be fewer than the machine has.
int64_t countCores();

/// Calls `work(first, end)` on ranges that make up `count` tasks, on this thread and on helpers for
/// all `cores`. Tasks are handed out in rising order, so one that waits for a lower one waits for a
/// thread that is running. Returns how long the tasks would take on one core, or 0 if that is not
/// known.
double runOnAllCores(int64_t cores, int64_t count,
                     const std::function<void(int64_t, int64_t)> &work);

/// Waking the helpers costs more than it saves for less work than this.
constexpr double kShortMicroseconds = 40;

} // namespace hlogpu::runtime

#endif // HLOGPU_LIB_RUNTIME_WORKERS_H
