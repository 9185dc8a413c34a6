#ifndef HLOGPU_ANALYSIS_STREAMS_H
#define HLOGPU_ANALYSIS_STREAMS_H

#include "HloGpu/Analysis/KernelPlan.h"

namespace hlogpu {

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

  /// Whether neighbouring threads would miss each other, although the outer axis is contiguous.
  bool isTransposed() const {
    return !isStore && !isIndirect && repeats == 1 && std::abs(strides[kOuter]) == 1 &&
           std::abs(strides[kInner]) > 1;
  }
};

llvm::SmallVector<Stream> findStreams(const Part &part);

/// An offset at one point of the space, with data and loop counters at 0.
int64_t getOffsetAt(const Part &part, NodeId access, int64_t outer, int64_t inner);

/// How often the loops inside a thread repeat a node.
double getRepeats(const Part &part, NodeId id);

/// The elements between the rows of an exchanged tile. An odd number of words spreads a column
/// over all banks.
int64_t getExchangePitch(const Part &part, const Buffer &buffer);

} // namespace hlogpu

#endif // HLOGPU_ANALYSIS_STREAMS_H
