// Compares results with the reference's. docs/hlogpu-run.md explains the tolerance.

#ifndef HLOGPU_RUNNER_CHECK_H
#define HLOGPU_RUNNER_CHECK_H

#include "HloGpu/Runner/Array.h"

#include <cmath>

namespace hlogpu::runner {

/// How far two right computations of a value may differ, as fractions of a magnitude.
struct Accuracy {
  /// From the operations before the last one, where cancellation may have magnified it.
  double inherited = 0;
  /// From the last one: the spacing of its type. It is relative to the value itself.
  double rounding = 0;

  bool isExact() const { return inherited == 0 && rounding == 0; }
  /// Allows for a further source of error, which leaves exact values alone.
  void include(double error) { inherited = isExact() ? 0 : std::hypot(inherited, error); }
};

using Arrays = std::vector<Array>;
using Evaluate = std::function<Arrays(const Arrays &inputs)>;

/// One message for each result that differs from what `reference` gives for `inputs`. To learn how
/// sensitive a result is, `jittered`, or else the reference, may be evaluated on nearby inputs.
std::vector<std::string> findDifferences(const Arrays &results, const Arrays &inputs,
                                         const Evaluate &reference,
                                         std::span<const Accuracy> accuracies,
                                         const Evaluate &jittered = nullptr);

/// Whether an array has elements, and all are NaN.
bool isAllNan(const Array &array);

} // namespace hlogpu::runner

#endif // HLOGPU_RUNNER_CHECK_H
