#ifndef HLOGPU_LIB_SCHEDULE_CANDIDATES_SCHEDULER_H
#define HLOGPU_LIB_SCHEDULE_CANDIDATES_SCHEDULER_H

#include "Planning.h"

namespace hlogpu::scheduling {

/// The instructions for each element of the plainest reductions.
constexpr double kLightReduction = 6;

/// Chooses the schedule of one part. Each kind of part has a rule, whose figures come from timing
/// the alternatives.
class Scheduler {
public:
  Scheduler(Part &part, const Demands &demands, llvm::ArrayRef<Buffer> buffers,
            const PlanOptions &options, int64_t threads)
      : part(part), outer(part.axes[kOuter]), inner(part.axes[kInner]), demands(demands),
        buffers(buffers), options(options), target(options.target), threads(threads) {}

  void run();

private:
  /// The close neighbours in a stencil come with the same access.
  int64_t countDistinctLoads(const Stream &stream) const;
  void measureStreams();
  void narrowToRuns();
  int64_t limit(int64_t lanes) const {
    return options.maxUnroll ? std::min<int64_t>(lanes, options.maxUnroll) : lanes;
  }
  int64_t getVectorAlong(const Axis &axis) const;
  int64_t getUnbrokenVector(const Stream &stream) const;
  void narrowMapVector();
  /// Whether a result has an element for each point of the domain.
  bool storesAll() const {
    return llvm::any_of(part.outputs, [](const Output &output) {
      return output.spans[kOuter] && output.spans[kInner];
    });
  }
  int64_t countVectors(const Axis &axis) const { return axis.extent / axis.split.vector; }
  /// The steps of a reduction's loop that keep enough bytes in flight, and at least `fewest` rows.
  int64_t getStepsToHideLatency(int64_t fewest) const;
  /// As many blocks as are sure to run at once when each thread has many registers.
  int64_t getPersistentBlocks() const {
    return target.sms * std::max<int64_t>(1, target.registersPerSm / kManyRegisters / threads);
  }
  /// The blocks over which to share a reduction whose threads take few registers.
  int64_t getBlocksToFill() const;
  bool fillsMachine() const {
    return part.countPoints() >= 4 * vector * target.getResidentThreads();
  }
  /// Whether the running values are no more than those of two plain reductions.
  bool isLight() const { return demands.stateBytes <= 8; }
  /// Whether a wait for other blocks would be a small share of its time.
  bool isLong() const { return part.countPoints() >= 32 * target.getResidentThreads(); }
  /// Takes as many steps as cover the axis, up to `most`.
  void setSteps(Axis &axis, int64_t most) const;
  /// Gives an axis the threads that the other one leaves, and blocks enough to need no loop.
  void spread(AxisId id, int64_t steps = 1);
  /// Shares a reduced axis between blocks until there are about `wanted` of them in all.
  void splitReduction(AxisId id, int64_t wanted);
  bool holdOnChip(AxisId id, int64_t fewestThreads);
  /// Makes a thread take the whole of each short run that the outer axis has in memory.
  bool takeRuns();

  void scheduleMap();
  void scheduleLoop();
  void scheduleShortAxis(AxisId id, int64_t length);
  void schedulePairs();
  void scheduleSortedRows();
  void scheduleReducedBatch();

  void scheduleTransposition(const Stream &stream);
  /// `run` rows are read close together, and each point reads `bytes` through tiles.
  bool shiftRows(const Stream &stream, int64_t run, int64_t bytes);
  bool takeWholeRows(int64_t run);
  void scheduleInterleavedRows(const Stream &stream);

  void scheduleRows();
  int64_t chooseRowVector();
  void loopOverRow(int64_t fewestThreads);
  void scheduleRowsAndColumns(int64_t fewestThreads);
  void scheduleWideRowsAndColumns();
  bool holdShortRows();
  bool holdRowAndColumns(int64_t workers, int64_t cluster);

  void scheduleColumns();
  void scheduleFollowingColumns();
  bool holdColumns();
  bool suitsCluster() const;
  bool streamMatrix();
  bool shareColumnsInCluster();
  void holdScannedColumns();
  void chooseColumnVectors();
  bool scheduleFewColumns();

  Part &part;
  Axis &outer, &inner;
  const Demands &demands;
  llvm::ArrayRef<Buffer> buffers;
  const PlanOptions &options;
  const TargetInfo &target;
  int64_t threads;

  /// The elements of a full-width access.
  int64_t vector = 1;
  /// The bytes of the largest element that is streamed, and of the largest that is stored.
  int64_t widest = 1, widestStored = 1;
  /// The bytes read, and the arrays read, for each point of the domain.
  int64_t bytesRead = 0, arraysRead = 0;
  /// The bytes read from small arrays that repeat along the domain.
  int64_t bytesRepeated = 0;
};

} // namespace hlogpu::scheduling

#endif // HLOGPU_LIB_SCHEDULE_CANDIDATES_SCHEDULER_H
