#ifndef HLOGPU_RUNNER_SESSION_H
#define HLOGPU_RUNNER_SESSION_H

#include "HloGpu/Runner/Check.h"
#include "HloGpu/Runtime/Executable.h"

namespace hlogpu::runner {

/// An executable with its inputs and results in the device's memory.
class Session {
public:
  Session(runtime::Executable &executable, const Arrays &inputs);

  /// Runs once. A result that aliases a parameter replaces it for later runs.
  Arrays run();

  /// The median microseconds of wall time per run, among runs queued back to back.
  double benchmark() { return benchmark(executable, /*batchMicroseconds=*/30e3); }
  /// The same for another executable with the same parameters and results, from a few batches of
  /// runs that each take about that long.
  double benchmark(runtime::Executable &timed, double batchMicroseconds);

  /// A table of the launches and copies, slowest first.
  void profile(llvm::raw_ostream &stream);

private:
  runtime::Executable &executable;
  std::vector<runtime::Memory> memory;
  std::vector<void *> parameters, results;
};

} // namespace hlogpu::runner

#endif // HLOGPU_RUNNER_SESSION_H
