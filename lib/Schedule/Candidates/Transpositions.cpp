//===- Transpositions.cpp - Schedules for reads in another order than the result's ===//

#include "Scheduler.h"

using namespace mlir;
using namespace hlogpu;
using namespace hlogpu::scheduling;

constexpr int64_t kWordBytes = 4;

/// Long rows of odd length shift their vectors to the next sector, each by its own amount.
bool Scheduler::shiftRows(const Stream &stream, int64_t run, int64_t bytes) {
  constexpr int64_t kLongRow = 1024, kSide = 64;
  // The rows must be equally far apart.
  auto mayShift = [&](const Output &output) {
    auto isQuotient = [&](AtomId id) { return part.graph.algebra.getAtom(id).divisor != 0; };
    return !isStoredAcross(part, output) &&
           llvm::none_of(llvm::make_first_range(part.graph[output.offset].index.getTerms()),
                         isQuotient);
  };
  if (inner.extent < kLongRow || run < kSide || std::abs(stream.strides[kOuter]) != 1 ||
      !fillsMachine() || !llvm::all_of(part.outputs, mayShift) ||
      threads < 2 * vector * kLineThreads)
    return false;
  int64_t more = bytes == 1 ? 2 : 1;
  // With a straight read beside it, the tile is square.
  int64_t rows = more > 1 || arraysRead > 1 ? threads * vector / kSide : 0;
  outer.split = {.threads = std::max({2 * vector, threads / kLineThreads / 2, rows})};
  inner.split = {.threads = threads / outer.split.threads, .vector = vector};
  inner.split.blocks = inner.getTiles();
  spread(kOuter, more * kSide / outer.split.threads);
  return true;
}

/// Short rows of odd length lie in one tile, so that a block's stores join up.
bool Scheduler::takeWholeRows(int64_t run) {
  constexpr int64_t kLongestRow = 320, kLongestTallRow = 288, kHeight = 32;
  if (inner.extent > kLongestRow || run < kHeight || (widest != 2 && widest != kWordBytes) ||
      arraysRead > 1 || part.outputs.size() > 1 || !fillsMachine())
    return false;
  inner.split = {.threads = std::min(target.warpSize, threads),
                 .vector = std::gcd(inner.split.vector, kWordBytes / widest)};
  setSteps(inner, inner.extent);
  outer.split.vector = std::min<int64_t>(outer.split.vector, 2);
  int64_t height = inner.extent <= kLongestTallRow ? kHeight : kHeight / 2;
  spread(kOuter, height / outer.split.vector * inner.split.threads / threads);
  return true;
}

void Scheduler::scheduleTransposition(const Stream &stream) {
  constexpr int64_t kTileBytes = 8 << 10, kLongestRun = 128, kRegisterRun = 4;
  NodeId access = stream.nodes.front();
  // The rows that are read close together, with gaps that the inner axis fills.
  int64_t run = 1;
  while (run < std::min(kLongestRun, outer.extent) &&
         std::abs(getStride(part, access, kOuter, run)) <
             std::min(Stream::kFewSkipped, inner.extent) * run)
    ++run;
  if (inner.extent <= kRegisterRun)
    return scheduleShortAxis(kInner, inner.extent);
  // Short runs that lie apart would leave most of a tile's accesses idle.
  bool isSparse =
      target.isGpu() && run > kRegisterRun && run < kLineThreads && stream.strides[kInner] != run;
  if (isSparse)
    vector = 1;
  if (run <= kRegisterRun || isSparse || !target.isGpu())
    return scheduleShortAxis(kOuter, std::min(run, kLineThreads));

  int64_t bytes = 0;
  for (const Stream &other : demands.streams)
    if (other.isTransposed())
      bytes += buffers[other.buffer].getElementBytes() * int64_t(other.nodes.size());
  // A longer vector of bytes would make the tile too large.
  vector = std::min(vector, kLineThreads);
  // Narrow elements cross shared memory a word at a time, and are sorted out in registers.
  inner.split.vector = std::gcd(vector, inner.extent);
  outer.split.vector =
      std::gcd(std::gcd(std::gcd(run, outer.extent), vector),
               std::max<int64_t>(1, kWordBytes / buffers[stream.buffer].getElementBytes()));
  int64_t tile =
      std::clamp(floorPow2(kTileBytes / bytes), threads * inner.split.vector * outer.split.vector,
                 8 * vector * threads);
  // A square tile serves an array that is read straight too: its mirror image is another tile.
  if (arraysRead > 1 && std::countr_zero(uint64_t(tile)) % 2)
    tile *= 2;
  if (tile * bytes > 4 * kTileBytes) {
    outer.split = {};
    return scheduleMap();
  }
  part.exchange = true;
  if (inner.split.vector < vector && shiftRows(stream, run, bytes))
    return;
  int64_t height =
      std::min(ceilPow2(run), floorPow2(int64_t(std::sqrt(bytes == 1 ? 2 * tile : tile))));
  // Misaligned rows waste a sector at each end of a tile, so their tiles are wide and flat.
  if (inner.split.vector < vector)
    height = std::min(height, target.warpSize * (bytes == 1 ? 2 : 1));
  int64_t width = std::min(tile / height, ceilPow2(inner.extent));
  if (inner.split.vector < vector && inner.extent > width && takeWholeRows(run))
    return;
  // Rows of one and a half tiles are better cut in three.
  if (2 * inner.extent == 3 * width && width * widest >= kLineThreads * target.vectorBytes)
    width /= 2;
  height = std::min(tile / width, ceilPow2(outer.extent));
  inner.split.threads =
      std::clamp(std::max(threads * outer.split.vector / height,
                          std::min(target.warpSize, kLineThreads * vector / inner.split.vector)),
                 int64_t(1), std::clamp(width / inner.split.vector, int64_t(1), threads));
  setSteps(inner, width / inner.split.vector / inner.split.threads);
  inner.split.blocks = inner.getTiles();
  spread(kOuter, height / outer.split.vector * inner.split.threads / threads);
}

/// A warp stores a row word by word, since a thread's run would reach memory in pieces. The next
/// few rows read what lies between its elements, and find it in the nearest cache.
void Scheduler::scheduleInterleavedRows(const Stream &stream) {
  constexpr int64_t kRows = 4;
  const Buffer &buffer = buffers[stream.buffer];
  if (int64_t run = getShortRun(part, stream, buffer, kInner);
      run && buffer.getElementBytes() < kWordBytes)
    inner.split.vector = std::gcd(run, vector);
  int64_t bytes = inner.split.vector * buffer.getElementBytes();
  int64_t rows = bytes == 1 ? 2 * kRows : std::min(kRows, 2 * target.vectorBytes / bytes);
  outer.split.vector = bytes < kWordBytes ? std::gcd(limit(rows), outer.extent) : 1;
  int64_t across =
      std::min(target.warpSize * (widest >= kWordBytes ? 2 : 1), ceilPow2(countVectors(inner)));
  outer.split.threads = std::clamp<int64_t>(threads / across, 1,
                                            ceilPow2(llvm::divideCeilSigned(outer.extent, rows)));
  setSteps(outer, rows / outer.split.vector);
  outer.split.blocks = outer.getTiles();
  spread(kInner, llvm::divideCeilSigned(rows, outer.split.steps * outer.split.vector));
}
