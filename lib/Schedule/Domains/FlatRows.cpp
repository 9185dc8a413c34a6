//===- FlatRows.cpp - Where the flat order of results is folded into rows -===//

#include "PartFinder.h"

#include <map>

using namespace mlir;
using namespace hlogpu;
using namespace hlogpu::parts;

std::set<int64_t> parts::findLengths(const Part &flat, NodeId access) {
  std::set<int64_t> lengths;
  for (AtomId id : llvm::make_first_range(flat.graph[access].index.getTerms()))
    if (int64_t length = flat.graph.algebra.getAtom(id).divisor;
        length && flat.axes[kInner].extent % length == 0)
      lengths.insert(length);
  return lengths;
}

/// Whether a read transposes matrices so small that a warp's loads stay within a few cache lines
/// anyway, while a tile would be mostly empty. Those with a side of up to 4 turn in registers.
static bool turnsSmallMatrices(const Part &flat, NodeId access, int64_t rowLength,
                               const Buffer &buffer) {
  constexpr int64_t kFewLines = 1024, kRegisterSide = 4;
  // A tile of narrow elements in odd rows is slow too, as it stores them one by one.
  int64_t most = buffer.getElementBytes() < 4 && rowLength % 2 ? 5 * kFewLines : kFewLines;
  return llvm::any_of(findLengths(flat, access), [&](int64_t period) {
    return period * buffer.getElementBytes() <= most &&
           std::min(rowLength, period / rowLength) > kRegisterSide &&
           (getStride(flat, access, kInner, period) == period ||
            (period * buffer.getElementBytes() >= 2 * kSectorBytes &&
             getStride(flat, access, kInner, period - 1) == period - 1));
  });
}

/// Rows become an axis if a large read is contiguous from one to the next, or if they are long and
/// so odd that vectors of the flat order would straddle them.
static std::optional<int64_t> findRowLength(const Part &flat, ArrayRef<Buffer> buffers,
                                            bool sparesTiles) {
  constexpr int64_t kLongRow = 256, kWidestVector = 8, kLargeShare = 8;
  int64_t size = flat.axes[kInner].extent;
  std::optional<int64_t> odd;
  for (const Stream &stream : findStreams(flat)) {
    const Buffer &buffer = buffers[stream.buffer];
    if (stream.repeats > 1 || buffer.size * kLargeShare < size)
      continue;
    NodeId access = stream.nodes.front();
    std::set<int64_t> lengths = findLengths(flat, access);
    for (int64_t length : lengths)
      if (std::abs(getStride(flat, access, kInner, length)) == 1 &&
          std::abs(stream.strides[kInner]) > 1 && !stream.isStore && !stream.isIndirect &&
          !(sparesTiles && turnsSmallMatrices(flat, access, length, buffer)))
        return length;
    if (int64_t shortest = lengths.empty() ? size : *lengths.begin();
        shortest != size && shortest >= kLongRow && shortest % kWidestVector != 0)
      odd = shortest;
  }
  return odd;
}

/// In a transposition that keeps a short minor dimension, each row reads the runs that follow those
/// of the row before. Runs that fill a sector gain nothing from that.
static std::optional<int64_t> findRowsOfRuns(const Part &flat, ArrayRef<Buffer> buffers) {
  // With shorter rows, the neighbours of a run are read soon enough in the flat order.
  constexpr int64_t kLongRow = 128;
  int64_t size = flat.axes[kInner].extent;
  for (const Stream &stream : findStreams(flat)) {
    if (!stream.isPlainRead() || stream.strides[kInner] != 1 ||
        buffers[stream.buffer].size < size || flat.outputs.front().guard)
      continue;
    NodeId access = stream.nodes.front();
    std::set<int64_t> lengths = findLengths(flat, access);
    for (int64_t length : lengths)
      if (int64_t run = *lengths.begin();
          length >= kLongRow && run > 1 &&
          run * buffers[stream.buffer].getElementBytes() < kSectorBytes &&
          getStride(flat, access, kInner, length) == run)
        return length;
  }
  return std::nullopt;
}

/// For the statistics of 943 channels, rows of 8 * 943 elements keep vectors aligned, and a thread
/// that goes down a column reads the statistics once.
static std::optional<int64_t> findPeriod(const Part &flat, ArrayRef<Buffer> buffers,
                                         const TargetInfo &target) {
  constexpr int64_t kWidestVector = 8, kLongRow = 2048, kShortRow = 128, kFewArrays = 2;
  int64_t size = flat.axes[kInner].extent;
  if (!target.isGpu() || size < kWidestVector * target.getResidentThreads() ||
      flat.countGuarded() > 0)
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

std::optional<int64_t> parts::chooseRowLength(const Part &flat, ArrayRef<int64_t> shape,
                                              ArrayRef<Buffer> buffers, const TargetInfo &target) {
  std::optional<int64_t> length = findStencilRows(flat, shape, target);
  if (!length)
    length = findRowLength(flat, buffers, target.isGpu());
  if (!length && target.isGpu())
    length = findRowsOfRuns(flat, buffers);
  // Several odd rows together may be aligned.
  auto isPlain = [](const Stream &stream) {
    return stream.strides[kInner] <= 1 && stream.nodes.size() == 1;
  };
  if (!length || (*length % 4 && llvm::all_of(findStreams(flat), isPlain)))
    if (std::optional<int64_t> period = findPeriod(flat, buffers, target))
      return period;
  return length;
}
