#ifndef HLOGPU_ANALYSIS_KERNELPLAN_H
#define HLOGPU_ANALYSIS_KERNELPLAN_H

#include "HloGpu/Analysis/ScalarGraph.h"
#include "HloGpu/Dialect/Kernel/KernelOps.h"
#include "HloGpu/Target/TargetInfo.h"

#include "llvm/Support/Error.h"

#include <array>
#include <memory>

namespace hlogpu {

/// The two axes of a part's domain. Neighbouring threads differ along the inner one.
enum AxisId : uint8_t { kOuter, kInner };
constexpr std::array<AxisId, 2> kAxes = {kOuter, kInner};
inline AxisId other(AxisId axis) { return axis == kOuter ? kInner : kOuter; }

/// The figures of a `#kernel.split`.
struct Split {
  int64_t blocks = 1, cluster = 1, steps = 1, threads = 1, vector = 1;
};

/// The figures of a `#kernel.domain`.
struct Domain {
  llvm::SmallVector<int64_t, 3> shape, outer = {0};
  bool combines = false;
  llvm::SmallVector<int64_t, 2> results = {};

  static Domain get(kernel::DomainAttr attribute);
  /// The dimensions that an axis runs over, the fastest last.
  llvm::SmallVector<int64_t, 3> getDims(AxisId axis) const;
  llvm::SmallVector<int64_t, 3> getSizes(AxisId axis) const;
};

struct Axis {
  AtomId variable = 0;
  int64_t extent = 1;
  Split split = {};
  /// Stands for the number of the block, where each leaves a partial result of a reduction. Where
  /// those of a batch are combined, it stands for the number of the member's first.
  std::optional<AtomId> blockVariable = {};
  /// More than this many positions lie below the run-time size, if it is not 0.
  int64_t surelyLive = 0;
  /// Whether the last vector may reach past the end, as along a scan, where it must come last.
  bool isRagged = false;

  IndexExpr getPosition() const { return extent == 1 ? 0 : IndexExpr::ofAtom(variable); }
  /// The threads that share one tile, in all blocks of the cluster.
  int64_t getWorkers() const { return split.cluster * split.threads; }
  /// The positions that they take in one trip.
  int64_t getTile() const { return split.steps * getWorkers() * split.vector; }
  /// How many tiles cover the axis. Unless it is ragged, positions past the last whole vector are
  /// handled apart.
  int64_t getTiles() const {
    return llvm::divideCeilSigned((extent + isRagged * (split.vector - 1)) / split.vector,
                                  split.steps * getWorkers());
  }
  /// The trips of the serial loop.
  int64_t getTrips() const { return llvm::divideCeilSigned(getTiles(), split.blocks); }
};

using Axes = std::array<Axis, 2>;

kernel::ScheduleAttr getSchedule(mlir::MLIRContext *context, const Axes &axes, bool exchange,
                                 kernel::DomainAttr domain = {});
void setSplits(Axes &axes, kernel::ScheduleAttr schedule);

/// Memory that a kernel reads or writes.
struct Buffer {
  enum Role : uint8_t { Input, Result, Scratch };

  Role role;
  mlir::Type element;
  int64_t size;
  /// The input, or the root that the result holds.
  mlir::Value tensor = {};
  /// The input that it starts as, if the kernel writes only some elements.
  mlir::Value init = {};

  int64_t getElementBytes() const {
    return kernel::getStorageType(element).getIntOrFloatBitWidth() / 8;
  }
  int64_t getBytes() const { return size * getElementBytes(); }
};

/// Writes `values` to position `offset` of `buffers`, once for each point of the axes it spans.
struct Output {
  llvm::SmallVector<unsigned, 1> buffers;
  Nodes values;
  NodeId offset;
  std::array<bool, 2> spans;

  /// For a scatter: where it writes at all.
  std::optional<NodeId> guard = {};
  /// From the old elements and `values` to the new ones; empty if `values` replace them.
  Lambda combiner = {};
  /// How updates of the same element are kept from overtaking each other.
  enum Order : uint8_t { Unique, Atomic, Serial } order = Unique;
  /// The combiner's neutral element, if it has one and may take updates together in any order.
  mlir::TypedAttr neutral = {};
  /// Unless 0: its updates are rows of so many elements, whose neighbours often go to the same
  /// place. Only the choice of a schedule needs this.
  int64_t sortedRows = 0;
  /// How many copies each block collects its updates in, in shared memory, and of how many
  /// elements: the whole buffer, or the share that belongs to the block's row.
  int64_t copies = 0, window = 0;
  /// Or else, how many of its elements a block collects there: the first to claim each slot.
  int64_t slots = 0;

  /// Whether the runs of a block's threads pass through shared memory, so that threads store side
  /// by side.
  bool isStaged = false;
  /// Beside a product: whether the values are summed over each band of rows.
  bool isBandSum = false;
  /// The `Loop` in each of whose trips it is written.
  std::optional<NodeId> loop = {};
};

/// How the blocks along a scanned axis learn the sum of those before them. Each publishes its own
/// sum at level 0, and the last of each `radix` entries publishes theirs one level up. With radix
/// 10, block 345 then combines entries 0-2 of level 2, 30-33 of level 1 and 340-344 of level 0.
struct LookBack {
  NodeId scan;
  int64_t radix;
  /// The first entry of each level, and then the number of entries.
  llvm::SmallVector<int64_t> starts;
  /// The values that one thread across the axis has in each entry.
  int64_t lanes;
  /// The scratch buffer for each operand of the scan.
  llvm::SmallVector<unsigned, 1> buffers = {};
  /// Each block across the axis has a counter for each entry, and one for the finished blocks.
  int64_t firstCounter = 0;

  int64_t getLevels() const { return std::ssize(starts) - 1; }
};

/// One of several tensors that get the same work, from one copy of the code.
struct Member {
  int64_t extent;
  /// In the same order for all members.
  llvm::SmallVector<unsigned> buffers;
};

/// Work that shares one domain and one schedule. The parts of a kernel run in different blocks.
struct Part {
  ScalarGraph graph;
  /// Where its axes lie in the results of a fusion. The graph has that built in.
  Domain domain;
  Axes axes;
  llvm::SmallVector<Output, 1> outputs;
  bool exchange = false;
  /// Whether each thread takes its share of a loop on tensors through all trips.
  bool runsLoop = false;
  /// Whether its schedule should read long rows again from the cache, rather than hold them.
  bool rereads = false;
  /// The part whose partial values this one combines, and so must wait for.
  std::optional<unsigned> follows;
  llvm::SmallVector<LookBack, 0> lookBacks;
  /// Empty, or the tensors that this part serves. The graph is that of the first, the largest.
  std::vector<Member> members;
  bool batchReduces = false;
  /// Parts with the same number are yet to become the members of one.
  std::optional<unsigned> batch;
  /// Its schedules for ever shorter run-time sizes of one axis.
  llvm::SmallVector<Axes, 0> versions;
  /// Each node that a reduction which rounds was read as.
  llvm::SmallVector<std::pair<mlir::Operation *, NodeId>, 0> sums;

  int64_t getThreads() const { return axes[kOuter].split.threads * axes[kInner].split.threads; }
  int64_t getCluster() const { return axes[kOuter].split.cluster * axes[kInner].split.cluster; }
  int64_t getBlocks() const;
  /// Whether each member has one block, which loops over it. Otherwise it has a block for each
  /// whole tile, and then blocks with one element for each thread.
  bool takesMembersWhole() const { return batchReduces && axes[kInner].split.blocks == 1; }
  /// The first block of each member, and then the number of blocks.
  llvm::SmallVector<int64_t> getMemberStarts() const;
  /// The size of the domain, or of those of all members.
  int64_t countPoints() const;
  /// The distance between the numbers of neighbouring threads along an axis.
  int64_t getStride(AxisId axis) const { return axis == kOuter ? axes[kInner].split.threads : 1; }
  bool dependsOn(NodeId id, AxisId axis) const { return graph[id].dependsOn(axes[axis].variable); }
  /// The axis that a cooperative node runs along.
  AxisId getAxisOf(NodeId id) const {
    return graph[id].variable == axes[kOuter].variable ? kOuter : kInner;
  }
  /// Whether any of its threads need each other.
  bool isCooperative() const;
  /// Whether they read each other's values, so that one warp must hold all of the inner axis.
  bool shuffles() const;
  /// The outputs that are stored only where a condition holds, as those of scatters are.
  int64_t countGuarded() const {
    return llvm::count_if(outputs, [](const Output &output) { return output.guard.has_value(); });
  }
  /// Every node that the part's results come from.
  Nodes getRoots() const;
  static Nodes getRoots(const Output &output);
};

/// A fusion: the stages that produce `roots`, back to the tensors for which `isInput` holds.
struct FusionScope {
  llvm::ArrayRef<mlir::Value> roots;
  llvm::function_ref<bool(mlir::Value)> isInput;
  /// Bounds the time to compile a part, and stops chains of stencils, whose inlined size is
  /// exponential.
  size_t maxNodes = kMaxNodes;
  /// Whether other kernels compute this stage too, each in a single thread.
  llvm::function_ref<bool(mlir::Operation *)> isCopy = nullptr;

  static constexpr size_t kMaxNodes = 20000;
};

struct PlanOptions {
  TargetInfo target;
  /// The most elements that a thread takes along an axis in one step; 0 sets no limit.
  unsigned maxUnroll = 0;
  bool deterministic = false;
  /// The size of block that schedules start from; 0 leaves that to the planner.
  int64_t threads = 0;
};

struct ProductPlan;

/// How one kernel runs. Fusion weighs plans in this form, which the `tile` dialect spells out.
struct KernelPlan {
  /// Starts with the results, in the order of the roots.
  llvm::SmallVector<Buffer> buffers;
  /// The parts that schedules describe, then those that follow them.
  std::vector<Part> parts;
  /// Takes the place of the parts where the kernel is built around a matrix product.
  std::shared_ptr<const ProductPlan> product;
  double microseconds = 0;
  /// The counters that look-backs take.
  int64_t counters = 0;
  int64_t sharedBytes = 0;
  /// Whether it adds one sum up in two orders, so that the sum may differ from itself.
  bool roundsTwice = false;
  /// The blocks that the schedule expects each SM to hold at once; 0 if it does not care.
  int64_t residentBlocks = 0;

  int64_t getCluster() const;
  llvm::SmallVector<kernel::ScheduleAttr> getSchedules(mlir::MLIRContext *context) const;
};

/// Whether the op may be part of a fusion.
bool isStage(mlir::Operation *op);
/// Whether it is a scan or a sort.
inline bool isOrderedStage(mlir::Operation *op) {
  return mlir::isa<kernel::ScanOp, kernel::ShortSortOp>(op);
}
/// Whether the op is a loop on tensors that may run inside the threads of a kernel.
bool isLoopStage(mlir::Operation *op);
/// The trips that costs assume where a condition ends a loop.
constexpr int64_t kUsualTrips = 32;
/// Whether a stage updates the tensor in place, so that it must come from memory.
bool isOverwritten(mlir::Value tensor);

} // namespace hlogpu

#endif // HLOGPU_ANALYSIS_KERNELPLAN_H
