#ifndef HLOGPU_SCHEDULE_TUNEDSCHEDULES_H
#define HLOGPU_SCHEDULE_TUNEDSCHEDULES_H

#include "HloGpu/Analysis/KernelPlan.h"

#include <map>

namespace hlogpu {

/// The file in which `--tune` keeps its winners. docs/tuning.md has the format.
struct TunedSchedules {
  struct Entry {
    /// The text of a fusion's `schedules`.
    std::string schedules;
    /// For people: the kernel that was timed, its time, and its time under the planner's schedules.
    std::string kernel = {};
    double microseconds = 0, untunedMicroseconds = 0;
  };

  /// A file that does not exist has no entries.
  static llvm::Expected<TunedSchedules> read(const std::string &path);
  void print(llvm::raw_ostream &stream) const;

  /// Stands for all that a fusion's best schedule depends on, which its names do not.
  static std::string getKey(kernel::FusionOp fusion, const PlanOptions &options);

  std::map<std::string, Entry> entries;
};

} // namespace hlogpu

#endif // HLOGPU_SCHEDULE_TUNEDSCHEDULES_H
