#ifndef HLOGPU_ANALYSIS_STREAMS_H
#define HLOGPU_ANALYSIS_STREAMS_H

#include "HloGpu/Analysis/KernelPlan.h"

namespace hlogpu {

/// The fewest bytes that memory moves at a time.
constexpr int64_t kSectorBytes = 32;

/// The accesses of a part to one buffer whose offsets differ only by constants.
struct Stream {
  unsigned buffer;
  bool isStore;
  /// The `Load` nodes, or the offsets of the outputs.
  Nodes nodes = {};
  /// Whether the offset changes along each axis, and by how much at the first step.
  std::array<bool, 2> varies = {};
  std::array<int64_t, 2> strides = {};
  /// Whether the offset depends on data.
  bool isIndirect = false;
  /// How often the loops inside a thread repeat it.
  double repeats = 1;

  /// Whether it is loaded once for each point, at an offset that no data decides.
  bool isPlainRead() const { return !isStore && !isIndirect && repeats == 1; }

  static constexpr int64_t kFewSkipped = 8;
  /// Whether neighbouring threads would miss each other, although the outer axis is contiguous, or
  /// skips only the few elements that later positions of the inner one read.
  bool isTransposed() const {
    int64_t near = std::abs(strides[kOuter]), far = std::abs(strides[kInner]);
    return isPlainRead() && near > 0 && near < kFewSkipped &&
           far > (near == 1 ? 1 : kFewSkipped * near);
  }
};

llvm::SmallVector<Stream> findStreams(const Part &part);

/// An offset at one point of the domain, with data and loop counters at `rest`.
int64_t getOffsetAt(const Part &part, NodeId access, int64_t outer, int64_t inner,
                    int64_t rest = 0);

/// How far an access moves over the first `distance` positions of an axis.
int64_t getStride(const Part &part, NodeId access, AxisId axis, int64_t distance = 1);

/// How often the loops inside a thread repeat a node.
double getRepeats(const Part &part, NodeId id);

/// A length at whose multiples alone a stream jumps along the inner axis; 0 if it never does.
int64_t getRunLength(const Part &part, const Stream &stream);

/// The length of a stream's runs along `axis`, if those are short and the other axis goes on where
/// each ends; else 0. The groups of channels in an image are such runs.
int64_t getShortRun(const Part &part, const Stream &stream, const Buffer &buffer, AxisId axis);

/// Whether each position reads wherever an index of its own says.
bool isScattered(const Part &part, const Stream &stream);

/// Whether the part reads several values for each point, but only such as belong to a whole row
/// or a whole column, as the distances between two sets of points do.
bool isPairwise(const Part &part, llvm::ArrayRef<Stream> streams);

/// Whether an output is contiguous along the outer axis, and so best stored by the threads that
/// read an exchanged tile.
bool isStoredAcross(const Part &part, const Output &output);

/// How a block reads its tile of a transposed stream, with threads along the outer axis first,
/// and lays it out in shared memory.
struct Staging {
  std::array<Split, 2> splits;
  /// The elements from one inner position to the next. An odd number of words spreads those
  /// positions over all banks.
  int64_t pitch;
  int64_t size;

  /// How far a row may shift its part of the tile, so that its stores fill whole sectors.
  static int64_t getMargin(const Part &part) {
    const Axis &row = part.axes[kInner];
    return row.extent % row.split.vector == 0 ? 0 : 2 * row.split.vector;
  }
  static Staging get(const Part &part, const Stream &stream, const Buffer &buffer,
                     const TargetInfo &target);
};

} // namespace hlogpu

#endif // HLOGPU_ANALYSIS_STREAMS_H
