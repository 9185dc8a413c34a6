//===- Rows.cpp - Where the flat order of a part is folded into rows -------===//

#include "Planning.h"

#include <set>

using namespace mlir;
using namespace hlogpu;

/// The divisors in an offset are the lengths of the rows that it distinguishes. Rows become an
/// axis if a large read is contiguous from one to the next, or if they are long and so odd that
/// vectors of the flat order would straddle them.
std::optional<int64_t> hlogpu::findRowLength(const Part &flat, ArrayRef<Buffer> buffers) {
  constexpr int64_t kLongRow = 256, kWidestVector = 8, kLargeShare = 8;
  const IndexAlgebra &algebra = flat.graph.algebra;
  int64_t size = flat.axes[kInner].extent;
  std::optional<int64_t> odd;
  for (const Stream &stream : findStreams(flat)) {
    if (stream.repeats > 1 || buffers[stream.buffer].size * kLargeShare < size)
      continue;
    NodeId access = stream.nodes.front();
    int64_t shortest = size;
    for (auto [id, coefficient] : flat.graph[access].index.getTerms()) {
      int64_t length = algebra.getAtom(id).divisor;
      if (!length || size % length != 0)
        continue;
      shortest = std::min(shortest, length);
      int64_t stride = getOffsetAt(flat, access, 0, length) - getOffsetAt(flat, access, 0, 0);
      if (std::abs(stride) == 1 && std::abs(stream.strides[kInner]) > 1 && !stream.isStore &&
          !stream.isIndirect)
        return length;
    }
    if (shortest != size && shortest >= kLongRow && shortest % kWidestVector != 0)
      odd = shortest;
  }
  return odd;
}

std::optional<int64_t> hlogpu::findRowsOfRuns(const Part &flat, ArrayRef<Buffer> buffers) {
  int64_t size = flat.axes[kInner].extent;
  for (const Stream &stream : findStreams(flat)) {
    if (stream.isStore || stream.isIndirect || stream.repeats > 1 || stream.strides[kInner] != 1 ||
        buffers[stream.buffer].size < size || flat.outputs.front().guard)
      continue;
    NodeId access = stream.nodes.front();
    std::set<int64_t> lengths;
    for (AtomId id : llvm::make_first_range(flat.graph[access].index.getTerms()))
      if (int64_t length = flat.graph.algebra.getAtom(id).divisor; length && size % length == 0)
        lengths.insert(length);
    for (int64_t length : lengths)
      if (int64_t run = *lengths.begin();
          length > run && isShortRun(run, buffers[stream.buffer]) &&
          getOffsetAt(flat, access, 0, length) - getOffsetAt(flat, access, 0, 0) == run)
        return length;
  }
  return std::nullopt;
}

/// For the statistics of 943 channels, rows of 8 * 943 elements keep vectors aligned, and a thread
/// that goes down a column reads the statistics once.
std::optional<int64_t> hlogpu::findPeriod(const Part &flat, ArrayRef<Buffer> buffers,
                                          const TargetInfo &target) {
  constexpr int64_t kWidestVector = 8, kLongRow = 2048, kShortRow = 128, kFewArrays = 2;
  int64_t size = flat.axes[kInner].extent;
  if (!target.isGpu() || size < kWidestVector * target.getResidentThreads() ||
      llvm::any_of(flat.outputs, [](const Output &output) { return output.guard.has_value(); }))
    return std::nullopt;
  std::map<int64_t, int64_t> arrays;
  IndexAlgebra algebra = flat.graph.algebra;
  for (const Stream &stream : findStreams(flat))
    if (int64_t period = buffers[stream.buffer].size;
        period > 1 && size % period == 0 && period * kShortRow <= size && !stream.isStore &&
        flat.graph[stream.nodes.front()].index ==
            algebra.mod(flat.axes[kInner].getPosition(), period))
      ++arrays[period];
  for (auto [length, count] : arrays) {
    // A period that divides a block's stride is shared by the steps of the flat order too.
    if (count < kFewArrays || kLongRow / 2 % length == 0)
      continue;
    int64_t row = length;
    while ((row < kLongRow || row % kWidestVector != 0) && size % (2 * row) == 0)
      row *= 2;
    if (row >= kShortRow)
      return row;
  }
  return std::nullopt;
}
