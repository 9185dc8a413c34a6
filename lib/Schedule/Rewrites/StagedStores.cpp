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

static auto getStores(auto &part, const Stream &stream) {
  return llvm::make_filter_range(
      part.outputs, [&](const Output &output) { return output.buffers[0] == stream.buffer; });
}

/// The shared memory that it takes to stage a stream, or 0 if that is impossible or needless.
static int64_t getStagingBytes(const Part &part, const Stream &stream, const Buffer &buffer,
                               const TargetInfo &target) {
  const auto &[outer, inner] = part.axes;
  auto isRagged = [](const Axis &axis) { return axis.isRagged && axis.extent % axis.split.vector; };
  auto isPlain = [&](const Output &output) {
    return !output.guard && output.spans[kOuter] && output.spans[kInner] &&
           llvm::is_contained(stream.nodes, output.offset);
  };
  int64_t run =
      outer.split.vector * inner.split.vector * std::ssize(stream.nodes) * buffer.getElementBytes();
  if (!target.isGpu() || !stream.isStore || part.runsLoop || part.exchange ||
      !part.members.empty() || llvm::any_of(part.axes, isRagged) || buffer.role != Buffer::Result ||
      run <= target.vectorBytes || !llvm::all_of(getStores(part, stream), isPlain) ||
      !fillsRun(part, stream) || hasLimits(part))
    return 0;
  return outer.split.steps * inner.split.steps * part.getThreads() *
         int64_t(llvm::alignTo(run, target.vectorBytes));
}

llvm::Expected<int64_t> hlogpu::countStagedBytes(const Part &part, const Demands &demands,
                                                 ArrayRef<Buffer> buffers,
                                                 const TargetInfo &target) {
  int64_t total = 0;
  for (const Stream &stream : demands.streams) {
    if (!stream.isStore || llvm::none_of(getStores(part, stream), std::mem_fn(&Output::isStaged)))
      continue;
    int64_t bytes = getStagingBytes(part, stream, buffers[stream.buffer], target);
    if (!bytes || !llvm::all_of(getStores(part, stream), std::mem_fn(&Output::isStaged)))
      return refuse("a staged store must give each thread one run that is longer than a vector");
    total += bytes;
  }
  return total;
}

llvm::Error PlanRewriter::stageStores() {
  // Private copies may take all the shared memory that is left.
  if (llvm::any_of(plan.buffers, [](const Buffer &buffer) { return bool(buffer.init); }))
    return llvm::Error::success();
  // A few blocks are over before their stores could queue, and may be a phase of a loop.
  constexpr int64_t kFewBlocks = 8;
  for (auto [part, demand] : llvm::zip_equal(plan.parts, demands))
    for (const Stream &stream :
         part.getBlocks() > kFewBlocks ? demand.streams : ArrayRef<Stream>()) {
      int64_t bytes = getStagingBytes(part, stream, plan.buffers[stream.buffer], options.target);
      if (!bytes || plan.sharedBytes + bytes > options.target.maxSharedBytes)
        continue;
      for (Output &output : getStores(part, stream))
        output.isStaged = true;
      plan.sharedBytes += bytes;
    }
  return llvm::Error::success();
}
