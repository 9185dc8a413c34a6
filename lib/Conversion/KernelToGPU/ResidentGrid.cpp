//===- ResidentGrid.cpp - Whether a persistent kernel pays, and with which blocks -===//

#include "ResidentGrid.h"
#include "Steps.h"

#include <bit>

using namespace mlir;
using namespace hlogpu;
using llvm::divideCeilSigned;
using Phase = PhasedLoop::Phase;

bool hlogpu::hasBarrier(gpu::GPUFuncOp kernel) {
  return kernel &&
         (kernel.getNumWorkgroupAttributions() > 0 ||
          kernel.walk([](gpu::BarrierOp) { return WalkResult::interrupt(); }).wasInterrupted());
}

/// The ops that a thread runs, and the times that it waits for memory in a loop.
static std::pair<double, double> countWork(Block &block) {
  double ops = 0, waits = 0;
  for (Operation &op : block) {
    auto counted = dyn_cast<scf::ForOp>(op);
    std::optional<APInt> known = counted ? counted.getStaticTripCount() : std::nullopt;
    constexpr double kUsualTrips = 32;
    bool isLoop = isa<LoopLikeOpInterface>(op);
    double trips = known ? known->roundToDouble() : isLoop ? kUsualTrips : 1;
    std::pair<double, double> longest(0, 0);
    for (Region &region : op.getRegions())
      for (Block &nested : region)
        longest = std::max(longest, countWork(nested));
    auto vector = op.getNumResults() == 1 ? dyn_cast<VectorType>(op.getResultTypes()[0]) : nullptr;
    ops += trips * (longest.first + (vector ? double(vector.getNumElements()) : 1));
    waits += trips * (longest.second + isLoop) + 2 * isa<kernel::AwaitOp>(op);
  }
  return {ops, waits};
}

/// The time of a phase on so many SMs, each of which runs `threads` threads at once.
static double estimate(const Phase &phase, int64_t sms, int64_t threads, const TargetInfo &target) {
  gpu::GPUFuncOp kernel = phase.kernel;
  auto [ops, waits] = kernel ? countWork(kernel.front()) : std::pair(4.0, 0.0);
  double share = double(target.sms) / double(sms);
  double rounds = double(divideCeilSigned(phase.threads, sms * threads));
  // The data of a small loop comes from the cache.
  return rounds * (1 + waits) * target.roundTripMicroseconds / 2 +
         share * ops * double(phase.threads) / target.instructionsPerMicrosecond;
}

llvm::Expected<ResidentGrid> hlogpu::chooseResidentGrid(const PhasedLoop &loop, bool isNested,
                                                        const TargetInfo &target) {
  // A block of this size leaves each thread 128 registers. An SM usually holds two.
  constexpr int64_t kThreads = 512;
  constexpr size_t kMaxPhases = 32, kMaxBuffers = 256;
  auto phases = llvm::to_vector(llvm::concat<const Phase>(loop.condition, loop.body));
  int64_t threads = 0, cluster = 0, widest = 1, sharedBytes = 0;
  for (Phase &phase : phases) {
    widest = std::max(widest, phase.threads);
    if (!hasBarrier(phase.kernel))
      continue;
    sharedBytes += getSharedBytes(phase.kernel);
    auto agree = [](int64_t &common, uint64_t own) {
      return llvm::is_contained({int64_t(0), int64_t(own)}, std::exchange(common, int64_t(own)));
    };
    if (!agree(threads, phase.launch.getThreads()) ||
        (phase.launch.getCluster() > 1 && !agree(cluster, phase.launch.getCluster())))
      return llvm::createStringError("its kernels need blocks or clusters of different sizes");
  }
  if (phases.size() > kMaxPhases || loop.buffers.size() > kMaxBuffers ||
      sharedBytes > target.maxSharedBytes || widest > target.getResidentThreads() * 4)
    return llvm::createStringError("it is too large");
  if (!threads)
    threads = std::min(kThreads, int64_t(llvm::alignTo(widest, target.warpSize)));

  // Launches overlap with each other, which is cheaper than any barrier but a block's. They cannot
  // inside a graph's conditional node, where a loop ends up unless it is short enough to unroll.
  constexpr double kTestLaunches = 3, kOverlapped = 0.1;
  constexpr int64_t kUnrolledLaunches = 1024;
  bool overlaps = loop.trips && !isNested && *loop.trips <= kUnrolledLaunches / std::ssize(phases);
  double launch = target.launchMicroseconds * (overlaps ? kOverlapped : 0.6);
  double least = loop.trips ? 0 : kTestLaunches * target.launchMicroseconds;
  for (const Phase &phase : phases)
    least += launch + estimate(phase, target.sms, 2 * kThreads, target);

  int64_t needed = divideCeilSigned(widest, threads);
  int64_t perSm = std::max<int64_t>(1, 2 * kThreads / threads);
  std::optional<ResidentGrid> best;
  auto consider = [&](ResidentGrid grid, double barrier) {
    int64_t sms = std::min(grid.blocks, target.sms);
    double microseconds = 0;
    for (const Phase &phase : phases)
      microseconds += barrier * target.roundTripMicroseconds +
                      estimate(phase, sms, grid.blocks * threads / sms, target);
    if (microseconds < least)
      std::tie(least, best) = std::pair(microseconds, grid);
  };
  constexpr double kClusterTrips = 0.7, kGridTrips = 1.5;
  int64_t blocks = std::min(target.maxCluster, int64_t(std::bit_ceil(uint64_t(needed))));
  if (!cluster)
    consider({ResidentGrid::Block, 1, threads}, 0);
  if (blocks > 1)
    consider({ResidentGrid::Cluster, cluster ? cluster : blocks, threads}, kClusterTrips);
  // Not every driver takes a cooperative launch inside a conditional node.
  if (!cluster && !isNested)
    consider({ResidentGrid::Grid, std::min(needed, perSm * target.sms), threads}, kGridTrips);
  if (!best)
    return llvm::createStringError("launches are faster");
  return *best;
}
