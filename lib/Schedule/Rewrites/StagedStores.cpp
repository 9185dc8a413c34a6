//===- StagedStores.cpp - Results that cross shared memory on their way out ===//
//
// A thread that takes a whole short row stores a run of its own. The nearest cache joins such
// loads again, but not such stores: each of a warp's would write a part of 32 sectors. So the block
// lines its runs up in shared memory, and neighbouring threads store neighbouring elements.
//
//===----------------------------------------------------------------------===//

#include "Planning.h"

#include "HloGpu/Analysis/Limits.h"

#include <set>

using namespace mlir;
using namespace hlogpu;

/// Whether what a thread stores in one step lies side by side.
static bool fillsRun(const Part &part, const Stream &stream) {
  IndexAlgebra algebra = part.graph.algebra;
  std::array<AtomId, 2> numbers{};
  for (auto [number, axis] : llvm::zip_equal(numbers, part.axes))
    number = algebra.addVariable({0, axis.extent / axis.split.vector - 1});
  int64_t width = part.axes[kInner].split.vector;
  std::set<IndexExpr> offsets;
  for (NodeId access : stream.nodes)
    for (int64_t lane : llvm::seq(part.axes[kOuter].split.vector * width))
      offsets.insert(algebra.substitute(algebra, part.graph[access].index, [&](AtomId variable) {
        AxisId id = variable == part.axes[kOuter].variable ? kOuter : kInner;
        return IndexExpr::ofAtom(numbers[id]) * part.axes[id].split.vector +
               (id == kOuter ? lane / width : lane % width);
      }));
  return *offsets.rbegin() == *offsets.begin() + (std::ssize(offsets) - 1);
}

int64_t hlogpu::stageStores(Part &part, const Demands &demands, ArrayRef<Buffer> buffers,
                            const TargetInfo &target, int64_t freeBytes) {
  const auto &[outer, inner] = part.axes;
  auto isRagged = [](const Axis &axis) { return axis.isRagged && axis.extent % axis.split.vector; };
  constexpr int64_t kFewBlocks = 8;
  // A few blocks are over before their stores could queue, and may be a phase of a loop.
  if (!target.isGpu() || part.getBlocks() <= kFewBlocks || part.runsLoop || part.exchange ||
      !part.members.empty() || llvm::any_of(part.axes, isRagged))
    return 0;
  int64_t taken = 0;
  for (const Stream &stream : demands.streams) {
    const Buffer &buffer = buffers[stream.buffer];
    int64_t run = outer.split.vector * inner.split.vector * std::ssize(stream.nodes) *
                  buffer.getElementBytes();
    int64_t bytes = outer.split.steps * inner.split.steps * part.getThreads() *
                    int64_t(llvm::alignTo(run, target.vectorBytes));
    auto own = llvm::make_filter_range(
        part.outputs, [&](const Output &output) { return output.buffers[0] == stream.buffer; });
    auto isPlain = [&](const Output &output) {
      return !output.guard && output.spans[kOuter] && output.spans[kInner] &&
             llvm::is_contained(stream.nodes, output.offset);
    };
    if (buffer.role != Buffer::Result || run <= target.vectorBytes || taken + bytes > freeBytes ||
        !llvm::all_of(own, isPlain) || !fillsRun(part, stream) || hasLimits(part))
      continue;
    for (Output &output : own)
      output.isStaged = true;
    taken += bytes;
  }
  return taken;
}
