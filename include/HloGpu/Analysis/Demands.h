#ifndef HLOGPU_ANALYSIS_DEMANDS_H
#define HLOGPU_ANALYSIS_DEMANDS_H

#include "HloGpu/Analysis/Streams.h"

namespace hlogpu {

/// An axis this short stays inside one thread.
constexpr int64_t kShortAxis = 16;
/// The most bytes that a thread should take side by side, if they go through shared memory.
constexpr int64_t kLongestStagedRun = 160;

/// The instructions that a node takes for one element.
double getInstructions(const Node &node);

/// What a part's graph asks of a schedule.
struct Demands {
  llvm::SmallVector<Stream> streams;
  /// Whether threads cooperate along each axis.
  std::array<bool, 2> cooperates = {};
  /// Whether a result of that is needed along the same axis again, so that the axis cannot be
  /// spread over blocks and a loop over it would have to run more than once.
  std::array<bool, 2> revisits = {};
  /// Whether scans are the only reason for that.
  std::array<bool, 2> onlyCarries = {};
  /// Whether the order of the positions matters, to a scan or a sort.
  std::array<bool, 2> scans = {};
  /// Whether a scan runs against that order, so that a block must hold the axis exactly.
  std::array<bool, 2> scansBack = {};
  Nodes sorts = {};
  /// The tests for the edge of a pad, a window or a concatenation that depend on one axis alone.
  std::array<double, 2> borders = {};
  /// The instructions for the values among which such tests of the inner axis choose.
  double discarded = 0;
  /// Whether one thread must do all the work, in order.
  bool isSerial = false;
  /// The longest chain of reductions that wait for each other.
  unsigned depth = 0;
  /// The bytes of the running values of all cooperative nodes, for one position.
  int64_t stateBytes = 0;
  /// The instructions for one point of the domain.
  double work = 0;

  /// The registers for the values of one point that outlast a cooperative step.
  int64_t liveWords = 0;
  /// The registers for one position of the inner axis that outlast a trip along the outer one.
  int64_t columnWords = 0;

  static constexpr double kManyBorders = 4, kMuchWork = 48;

  static Demands get(const Part &part);
  /// Whether a thread should take all of an axis, since it then knows those tests beforehand. That
  /// saves the tests themselves if they are many, and else the work that they would discard.
  bool isBordered(const Part &part, AxisId id) const {
    return (part.axes[id].extent <= kShortAxis && borders[id] >= kManyBorders) ||
           (id == kInner && part.axes[id].extent <= kLongestStagedRun / 4 &&
            discarded >= kMuchWork);
  }
  bool isCrossed() const { return cooperates[kOuter] && cooperates[kInner]; }
};

/// Whether a part may pass over an axis more than once, in this version or in a shorter one.
bool mayReadAgain(const Part &part);

} // namespace hlogpu

#endif // HLOGPU_ANALYSIS_DEMANDS_H
