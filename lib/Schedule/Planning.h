#ifndef HLOGPU_LIB_SCHEDULE_PLANNING_H
#define HLOGPU_LIB_SCHEDULE_PLANNING_H

#include "HloGpu/Analysis/Demands.h"
#include "HloGpu/Schedule/PlanRewriter.h"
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

/// Divides a fusion's roots into parts, and gives each a domain and a graph. If there are
/// schedules, the parts have their domains and their splits.
llvm::Error findParts(const FusionScope &scope, const PlanOptions &options, KernelPlan &plan,
                      llvm::ArrayRef<kernel::ScheduleAttr> schedules = {});
/// Gives a domain to each schedule that lacks one.
llvm::Expected<llvm::SmallVector<kernel::ScheduleAttr>>
completeSchedules(const FusionScope &scope, const PlanOptions &options,
                  llvm::ArrayRef<kernel::ScheduleAttr> schedules);

/// Marks the parts that do the same work on different tensors, if they are enough for a batch.
void findBatches(KernelPlan &plan);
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

/// Computes sums of `exp(x - max(x))` along an axis in the same pass as that maximum, if the part's
/// schedule gains from that. Returns whether the part changed.
bool formOnlineSoftmax(Part &part, Demands &demands, AxisId id, const TargetInfo &target);

/// Sets a part's schedule. It has at least `threads` threads in a block.
void chooseSchedule(Part &part, const Demands &demands, llvm::ArrayRef<Buffer> buffers,
                    const PlanOptions &options, int64_t threads);

/// The same where the target is one block. Returns the time of all its blocks.
double chooseWarpSchedule(Part &part, const Demands &demands, llvm::ArrayRef<Buffer> buffers,
                          const PlanOptions &options);

/// Moves the first part from the rules' schedule to a neighbour, for as long as the cost model
/// finds one clearly faster.
void descend(KernelPlan &plan, llvm::function_ref<std::optional<KernelPlan>(const Axes &)> replan);

/// The axis, if there is one, whose blocks share a reduction that nothing finishes yet.
std::optional<AxisId> findSharedReduction(const Part &part);

/// At least the shared memory that the part's reductions, scans and exchanges will take.
int64_t boundSharedBytes(const Part &part, const Demands &demands, llvm::ArrayRef<Buffer> buffers,
                         const TargetInfo &target);

/// The shared memory that a part's staged stores take, or an error if one cannot be staged.
llvm::Expected<int64_t> countStagedBytes(const Part &part, const Demands &demands,
                                         llvm::ArrayRef<Buffer> buffers, const TargetInfo &target);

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

/// The time for which one warp is busy with a block of a part, where the target is one block.
class WarpCost {
public:
  WarpCost(const Part &part, const Demands &demands, llvm::ArrayRef<Buffer> buffers,
           const TargetInfo &target);
  double getMicroseconds(const Axes &axes) const;

private:
  double countAccess(const Stream &stream, const Axes &axes) const;

  const Demands &demands;
  llvm::ArrayRef<Buffer> buffers;
  const TargetInfo &target;
  /// The instructions for one element, by whether it depends on the outer axis and on the inner.
  std::array<std::array<double, 2>, 2> instructions = {};
  /// The values that threads combine along each axis.
  std::array<double, 2> combined = {};
};

/// Derives all that follows from a product's graph, and gives the kernel that product, with the
/// given tiling or else the best.
llvm::Error completeProduct(KernelPlan &kernel, std::shared_ptr<ProductPlan> plan,
                            const TargetInfo &target, kernel::TilingAttr tiling);
/// All tilings for the unit that the plan has, by their estimated times.
llvm::SmallVector<kernel::Tiling> rankTilings(ProductPlan plan, const TargetInfo &target);
/// The blocks whose threads and shared memory fit one SM.
int64_t countFittingBlocks(const ProductPlan &plan, const TargetInfo &target);
/// Of one thread, for a plan that has its tiling.
int64_t estimateRegisters(const ProductPlan &plan, const TargetInfo &target);
/// The time of such a plan.
double estimateProduct(const ProductPlan &plan, const TargetInfo &target);
/// What those two give for a direct tiling.
int64_t estimateDirectRegisters(const ProductPlan &plan, const TargetInfo &target);
double estimateDirectProduct(const ProductPlan &plan, const TargetInfo &target);

} // namespace hlogpu

#endif // HLOGPU_LIB_SCHEDULE_PLANNING_H
