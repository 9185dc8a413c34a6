#ifndef HLOGPU_RUNNER_RUN_H
#define HLOGPU_RUNNER_RUN_H

#include "HloGpu/Runner/Load.h"

namespace hlogpu::runner {

/// What docs/hlogpu-run.md describes.
struct RunRequest {
  std::vector<std::string> files;
  std::optional<DeviceKind> device;
  /// A parameter whose path is empty or missing gets random values.
  std::vector<std::string> inputs;
  std::string output;
  /// Shared libraries with a function for each of the options' custom calls.
  std::vector<std::string> libraries;
  uint64_t seed = 0;
  bool check = false, benchmark = false, json = false, profile = false, takeTurns = false;
};

/// Does all that `hlogpu-run` does. Reports go to `out`, and errors to `errors`.
mlir::LogicalResult run(const RunRequest &request, const PipelineOptions &options,
                        llvm::raw_ostream &out, llvm::raw_ostream &errors);

} // namespace hlogpu::runner

#endif // HLOGPU_RUNNER_RUN_H
