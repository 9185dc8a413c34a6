#ifndef HLOGPU_LIB_SCHEDULE_PLANNING_H
#define HLOGPU_LIB_SCHEDULE_PLANNING_H

#include "HloGpu/Analysis/Demands.h"
#include "HloGpu/Schedule/Planner.h"

#include "llvm/Support/FormatVariadic.h"

#include <bit>
#include <numeric>

namespace hlogpu {

inline int64_t ceilPow2(int64_t n) { return int64_t(std::bit_ceil(uint64_t(n))); }
inline int64_t floorPow2(int64_t n) {
  return int64_t(std::bit_floor(uint64_t(std::max<int64_t>(n, 1))));
}
/// The smallest share, up to `most`, that covers `count` in as few rounds as `most` does. It leaves
/// the least idle.
inline int64_t getEvenShare(int64_t count, int64_t most) {
  return llvm::divideCeilSigned(count, llvm::divideCeilSigned(count, std::max<int64_t>(most, 1)));
}

/// The most elements in one step of a thread.
constexpr int64_t kMaxLanes = 64;

template <typename... Ts>
llvm::Error refuse(const char *format, Ts &&...values) {
  return llvm::createStringError(llvm::formatv(format, std::forward<Ts>(values)...));
}

/// How the domains of a fusion's parts are chosen.
struct Spaces {
  /// Otherwise they follow from reductions and strides alone, whatever the sizes.
  bool refines = true;
  /// If given: a flat part that this refuses is folded into the first rows that it accepts, and
  /// a reducing one has its axes swapped.
  llvm::function_ref<bool(Part &, size_t number)> accepts = {};
};
/// Divides a fusion's roots into parts, and gives each a domain and a graph.
llvm::Error findParts(const FusionScope &scope, const PlanOptions &options, KernelPlan &plan,
                      Spaces spaces);

/// Replaces parts that do the same work on different tensors by one: element-wise ones, or those
/// that are `reducing` whole tensors.
void joinBatches(KernelPlan &plan, bool reducing);
/// The most elements that one block takes of a tensor that is reduced in a batch.
constexpr int64_t kMemberTile = 8192;

/// The threads whose widest accesses make up one cache line.
constexpr int64_t kLineThreads = 8;
/// Stores reach memory at full speed only while those of neighbouring threads start at most this
/// many bytes apart.
constexpr int64_t kStoredRun = 24;
/// How many rows of this size make whole 4-byte words.
inline int64_t getRowsPerWord(int64_t bytes) { return 4 / std::gcd(bytes, int64_t(4)); }
/// How many such rows a thread takes to stay within `most` bytes, but at least whole words.
inline int64_t getRowsWithin(int64_t most, int64_t bytes) {
  return floorPow2(std::max(most / bytes, getRowsPerWord(bytes)));
}
/// The registers that a thread with much state is expected to take.
constexpr int64_t kManyRegisters = 128;

/// What stays in the shared cache while results stream through it as well.
inline int64_t getUsableCache(const TargetInfo &target) { return target.cacheBytes * 2 / 3; }

/// About how many registers a thread takes under the part's schedule.
int64_t estimateRegisters(const Part &part, const Demands &demands, llvm::ArrayRef<Buffer> buffers);
/// The most that one thread of a block of this size can have.
int64_t getMaxRegisters(int64_t threads, const TargetInfo &target);
/// The blocks that one SM holds when each thread has many registers, and at least those that
/// the part needs.
int64_t countResidentBlocks(const Part &part, const Demands &demands,
                            llvm::ArrayRef<Buffer> buffers, const TargetInfo &target);

/// Checks what the emitter and the target need of a schedule, whoever chose it.
llvm::Error checkSchedule(const Part &part, const Demands &demands, const TargetInfo &target);

/// Computes sums of `exp(x - max(x))` along an axis in the same pass as that maximum. Returns
/// whether there were any.
bool mergeDependentReductions(Part &part, AxisId axis, const TargetInfo &target);

/// Sets a part's schedule. It has at least `threads` threads in a block.
void chooseSchedule(Part &part, const Demands &demands, llvm::ArrayRef<Buffer> buffers,
                    const PlanOptions &options, int64_t threads);

using Axes = std::array<Axis, 2>;
/// Moves the first part from the rules' schedule to a neighbour, for as long as the cost model
/// finds one clearly faster.
void descend(KernelPlan &plan, llvm::function_ref<std::optional<KernelPlan>(const Axes &)> replan);

/// Blocks that share a reduced axis of part `number` leave their partial results in scratch
/// buffers. Returns the part that combines those and computes all that depends on them.
Part splitOffFollower(KernelPlan &plan, unsigned number, AxisId id);

/// At least the shared memory that the part's reductions, scans and exchanges will take.
int64_t boundSharedBytes(const Part &part, const Demands &demands, llvm::ArrayRef<Buffer> buffers,
                         const TargetInfo &target);

/// Sends the results through shared memory of which each thread has a long run, as far as
/// `freeBytes` allow. Returns the bytes that this takes.
int64_t stageStores(Part &part, const Demands &demands, llvm::ArrayRef<Buffer> buffers,
                    const TargetInfo &target, int64_t freeBytes);

/// Whether the axis is scanned, and its last vector may reach past its end.
bool mayBeRagged(const Part &part, const Demands &demands, AxisId id);
/// Replaces the schedule of a part that sorts, or that scans too few rows to fill the machine.
void scheduleOrder(Part &part, const Demands &demands, llvm::ArrayRef<Buffer> buffers,
                   const PlanOptions &options, int64_t threads);

/// Checks the schedule of a part's sorts and scans, and gives it the look-backs that it needs.
/// Returns the shared memory that these and the sorts take.
llvm::Expected<int64_t> planOrder(Part &part, const Demands &demands, KernelPlan &plan);

/// For a flat part of a result with this shape: the length of the rows whose neighbours load the
/// same elements, if so much lies in between that the nearest cache would not serve both.
std::optional<int64_t> findStencilRows(const Part &flat, llvm::ArrayRef<int64_t> shape,
                                       const TargetInfo &target);
/// Whether the part is a large stencil that needs no wide blocks to find its neighbours in the
/// cache.
bool prefersSmallBlocks(const Part &part, const Demands &demands, const TargetInfo &target);
/// Replaces the schedule of an element-wise part whose points share loads.
void scheduleStencil(Part &part, const Demands &demands, const PlanOptions &options);

/// Reorders the `updates` of a scatter whose rows of `width` elements fall on a `buffer` that is
/// too large for the cache: all rows give their first few columns, then all their next few, and so
/// on.
IndexExpr orderInBands(const IndexExpr &position, int64_t updates, int64_t width,
                       const Buffer &buffer, const TargetInfo &target, IndexAlgebra &algebra);
/// The widest vector, up to `vector`, that stays aligned and within one row of a stream.
int64_t getAlignedWidth(const Part &part, const Stream &stream, int64_t vector);
/// Gives a thread no more neighbours than one atomic instruction updates.
void narrowToAtomics(Part &part, const Demands &demands, const TargetInfo &target);
/// Whether each row is a scatter of its own, with many updates for a small share of the target.
bool hasContendedRows(const Part &part, llvm::ArrayRef<Buffer> buffers, const TargetInfo &target);
/// Into how many shares to cut the target of a flat scatter, so that a block can have a copy of
/// one.
int64_t countTargetShares(const Part &part, llvm::ArrayRef<Buffer> buffers,
                          const TargetInfo &target);
/// Gives a part whose scatters have many updates for a small target few blocks that loop.
void gatherContendedUpdates(Part &part, llvm::ArrayRef<Buffer> buffers, const TargetInfo &target);
/// Shares `freeBytes` of shared memory out among those scatters.
llvm::Error assignPrivateCopies(KernelPlan &plan, int64_t freeBytes, const TargetInfo &target);

/// The time of a kernel whose parts have their schedules.
double estimateMicroseconds(const KernelPlan &plan, llvm::ArrayRef<Demands> demands,
                            const TargetInfo &target);

/// The blocks whose threads and shared memory fit one SM.
int64_t countFittingBlocks(const ProductPlan &plan, const TargetInfo &target);
/// Of one thread, for a plan that has its tiling.
int64_t estimateRegisters(const ProductPlan &plan, const TargetInfo &target);
/// The time of such a plan, with `bytes` of arguments.
double estimateProduct(const ProductPlan &plan, double bytes, const TargetInfo &target);

} // namespace hlogpu

#endif // HLOGPU_LIB_SCHEDULE_PLANNING_H
