#ifndef HLOGPU_TRANSFORMS_COUNTEDLOOP_H
#define HLOGPU_TRANSFORMS_COUNTEDLOOP_H

#include "HloGpu/Dialect/Hlo/HloOps.h"

namespace hlogpu {

/// An integer that is `first + step * trip`, without wrapping around in any trip.
struct Progression {
  int64_t first, step;

  int64_t at(int64_t trip) const { return first + step * trip; }
};

/// A `while` whose trip count is a constant, and at least 1.
class CountedLoop {
public:
  static std::optional<CountedLoop> match(hlo::WhileOp loop);

  int64_t getTrips() const { return trips; }
  /// Of a constant or a value of the body that has one element.
  std::optional<Progression> getProgression(mlir::Value value) const;

private:
  std::optional<Progression> evaluate(mlir::Operation *op) const;
  void record(mlir::Value value, Progression progression);

  int64_t trips = 0;
  llvm::DenseMap<mlir::Value, Progression> progressions;
};

} // namespace hlogpu

#endif // HLOGPU_TRANSFORMS_COUNTEDLOOP_H
