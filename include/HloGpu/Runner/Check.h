// Compares results with the reference's. docs/hlogpu-run.md explains the tolerance.

#ifndef HLOGPU_RUNNER_CHECK_H
#define HLOGPU_RUNNER_CHECK_H

#include "HloGpu/Runner/Array.h"

namespace hlogpu::runner {

/// How far two right computations of a value may differ, as fractions of a magnitude.
struct Accuracy {
  /// From the operations before the last one, where cancellation may have magnified it.
  double inherited = 0;
  /// From the last one: the spacing of its type. It is relative to the value itself.
  double rounding = 0;

  bool isExact() const { return inherited == 0 && rounding == 0; }
};

using Arrays = std::vector<Array>;
using Evaluate = std::function<Arrays(const Arrays &inputs)>;

/// One message for each result that differs from what `reference` gives for `inputs`. The
/// reference may be evaluated again on nearby inputs, to learn how sensitive a result is.
std::vector<std::string> findDifferences(const Arrays &results, const Arrays &inputs,
                                         const Evaluate &reference,
                                         std::span<const Accuracy> accuracies);

} // namespace hlogpu::runner

#endif // HLOGPU_RUNNER_CHECK_H
