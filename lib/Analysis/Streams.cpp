#include "HloGpu/Analysis/Streams.h"

#include "HloGpu/Analysis/Demands.h"

using namespace mlir;
using namespace hlogpu;

int64_t hlogpu::getOffsetAt(const Part &part, NodeId access, int64_t outer, int64_t inner,
                            int64_t rest) {
  return part.graph.algebra.evaluate(part.graph[access].index, [&](AtomId variable) -> int64_t {
    if (variable == part.axes[kOuter].variable)
      return outer;
    return variable == part.axes[kInner].variable ? inner : rest;
  });
}

int64_t hlogpu::getStride(const Part &part, NodeId access, AxisId axis, int64_t distance) {
  return getOffsetAt(part, access, axis == kOuter ? distance : 0, axis == kInner ? distance : 0) -
         getOffsetAt(part, access, 0, 0);
}

double hlogpu::getRepeats(const Part &part, NodeId id) {
  double repeats = 1;
  for (AtomId variable : part.graph[id].freeVariables)
    if (llvm::none_of(part.axes, [&](const Axis &axis) {
          return variable == axis.variable || variable == axis.blockVariable;
        }))
      repeats *= double(part.graph.algebra.getAtom(variable).range.max + 1);
  return repeats;
}

int64_t hlogpu::getRunLength(const Part &part, const Stream &stream) {
  int64_t length = 0;
  for (AtomId id : llvm::make_first_range(part.graph[stream.nodes.front()].index.getTerms()))
    if (const IndexAlgebra::Atom &atom = part.graph.algebra.getAtom(id);
        llvm::is_contained(atom.variables, part.axes[kInner].variable))
      length = std::gcd(length, atom.divisor);
  return length;
}

/// Whether a run of this many elements wastes much of its memory sectors, and fits a thread.
static bool isShortRun(int64_t length, const Buffer &buffer) {
  constexpr int64_t kLongest = 24;
  int64_t bytes = length * buffer.getElementBytes();
  return length > 1 && length <= kLongest && bytes < 2 * kSectorBytes && bytes != kSectorBytes;
}

int64_t hlogpu::getShortRun(const Part &part, const Stream &stream, const Buffer &buffer,
                            AxisId axis) {
  int64_t run = stream.strides[other(axis)], extent = part.axes[axis].extent;
  if (stream.isIndirect || stream.repeats > 1 || stream.strides[axis] != 1 ||
      !isShortRun(run, buffer) || run >= extent || extent % run != 0)
    return 0;
  auto at = [&](int64_t position) { return getStride(part, stream.nodes.front(), axis, position); };
  return at(run - 1) == run - 1 && at(run) != run ? run : 0;
}

bool hlogpu::isScattered(const Part &part, const Stream &stream) {
  if (!stream.isIndirect || stream.isStore || stream.strides[kInner] != 0)
    return false;
  return llvm::any_of(
      part.graph.collect(part.graph[stream.nodes.front()].operands), [&](NodeId id) {
        return part.graph[id].kind == Node::Load && getStride(part, id, kInner) != 0;
      });
}

bool hlogpu::isPairwise(const Part &part, ArrayRef<Stream> streams) {
  constexpr double kSeveral = 3;
  constexpr int64_t kManyPoints = 1 << 22;
  std::array<double, 2> reads = {};
  for (const Stream &stream : streams) {
    if (stream.isStore)
      continue;
    if (stream.varies[kOuter] && stream.varies[kInner])
      return false;
    for (AxisId axis : kAxes)
      reads[axis] += stream.varies[axis] * stream.repeats * double(stream.nodes.size());
  }
  double least = std::min(reads[kOuter], reads[kInner]);
  return least >= kSeveral && least * double(part.countPoints()) >= kSeveral * kManyPoints;
}

bool hlogpu::isStoredAcross(const Part &part, const Output &output) {
  return !output.guard && getStride(part, output.offset, kOuter) == 1 &&
         getStride(part, output.offset, kInner) > 1;
}

Staging Staging::get(const Part &part, const Stream &stream, const Buffer &buffer,
                     const TargetInfo &target) {
  int64_t height = part.axes[kOuter].getTile(), width = part.axes[kInner].getTile();
  int64_t threads = part.getThreads(), bytes = buffer.getElementBytes();
  Split outer, inner;
  outer.vector = std::gcd(std::gcd(height, target.vectorBytes / bytes), height * width / threads);
  // Across gaps, a vector would only put the loads of neighbouring threads further apart.
  int64_t last = std::min(Stream::kFewSkipped, part.axes[kOuter].extent) - 1;
  if (std::abs(getStride(part, stream.nodes.front(), kOuter, last)) != last &&
      std::abs(stream.strides[kInner]) > Stream::kFewSkipped)
    outer.vector = 1;
  // A vector that is stored must lie wholly inside the domain, or outside.
  if (llvm::any_of(part.outputs,
                   [&](const Output &output) { return isStoredAcross(part, output); }))
    outer.vector = std::gcd(outer.vector, part.axes[kOuter].extent);
  outer.threads = std::gcd(height / outer.vector, threads);
  outer.steps = height / outer.vector / outer.threads;
  inner.threads = threads / outer.threads;
  inner.steps = llvm::divideCeilSigned(width + getMargin(part), inner.threads);
  int64_t perWord = std::max<int64_t>(1, 4 / bytes);
  int64_t pitch = (llvm::divideCeilSigned(height, perWord) | 1) * perWord;
  return {{outer, inner}, pitch, pitch * inner.steps * inner.threads};
}

SmallVector<Stream> hlogpu::findStreams(const Part &part) {
  const ScalarGraph &graph = part.graph;
  SmallVector<Stream> streams;
  std::map<std::pair<unsigned, IndexExpr>, size_t> numbers;
  auto add = [&](unsigned buffer, NodeId access, bool isStore) {
    auto [number, isNew] =
        numbers.try_emplace({buffer, graph[access].index.getVariablePart()}, streams.size());
    if (isNew) {
      Stream stream{buffer, isStore};
      for (AxisId axis : kAxes) {
        stream.varies[axis] = part.dependsOn(access, axis);
        stream.strides[axis] = getStride(part, access, axis);
      }
      stream.isIndirect = !graph[access].operands.empty();
      stream.repeats = getRepeats(part, access);
      streams.push_back(stream);
    }
    streams[number->second].nodes.push_back(access);
  };
  for (const Output &output : part.outputs)
    for (unsigned buffer : output.buffers)
      add(buffer, output.offset, /*isStore=*/true);
  for (NodeId id : graph.collect(part.getRoots()))
    if (graph[id].kind == Node::Load)
      add(graph[id].number, id, /*isStore=*/false);
  return streams;
}
