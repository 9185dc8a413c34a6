//===- DirectProducts.cpp - The time of a product under a direct tiling ---===//
//
// Its warps load and multiply in turn, with no barrier to keep them in step. So the times of the
// memory, of an SM and of a lone block add up more than they overlap. The constants are fitted to
// 330 tilings of seven products with weights of 4 and 8 bits on an H200, which they typically miss
// by an eighth.
//
//===----------------------------------------------------------------------===//

#include "Planning.h"

using namespace mlir;
using namespace hlogpu;

/// The rows or columns of a factor's tile that a lane loads.
static double countLive(const ProductPlan &plan, const Factor &factor) {
  return double(std::min<int64_t>(
      plan.getTile(factor.kept), llvm::alignTo(plan.axes[factor.kept].extent, kernel::kSideLanes)));
}

/// The warps that each load the same elements of a factor.
static double countCopies(const kernel::Tiling &tiling, const Factor &factor) {
  return double(factor.kept == kRow ? tiling.columnWarps : tiling.rowWarps);
}

int64_t hlogpu::estimateDirectRegisters(const ProductPlan &plan, const TargetInfo &target) {
  constexpr int64_t kBesides = 40;
  const kernel::Tiling &tiling = plan.tiling;
  auto words = double(tiling.rows * tiling.columns * tiling.depthWarps);
  for (const Factor &factor : plan.factors)
    words += countLive(plan, factor) * countCopies(tiling, factor) *
             double(tiling.depth * tiling.stages) * factor.bytes / 4;
  return kBesides + int64_t(words) / (plan.getSumWarps() * target.warpSize);
}

/// In a shard, what counts is the instructions that each warp issues.
static double estimateInBlock(const ProductPlan &plan, const TargetInfo &target) {
  // The banks take as long for a byte of each lane as this many instructions.
  constexpr double kPerByte = 0.7, kPerLoad = 4, kPerTile = 80, kPerTrip = 12;
  const kernel::Tiling &tiling = plan.tiling;
  auto bytes = double(plan.getElementBytes());
  double trip = double(tiling.rows * tiling.columns * tiling.depth) * bytes / 2 *
                target.instructionsPerMicrosecond / target.productsPerMicrosecond;
  // Each f32 is rounded, and each pair of narrower floats that lie apart is packed.
  for (const Factor &factor : plan.factors)
    trip += countLive(plan, factor) * double(tiling.depth) *
            (std::max(kPerByte * factor.bytes, kPerLoad / double(plan.getRun(factor))) +
             factor.instructions + (bytes == 4 ? 1 : factor.isTransposed / 2.0));
  double each = kPerTile + double(plan.getTrips()) * (kPerTrip + trip / double(target.warpSize)) +
                double(tiling.rows * tiling.columns) / double(target.warpSize) *
                    (plan.instructions + kPerByte * bytes * double(plan.part.outputs.size()));
  // Warps that idle in the last round leave their turns to other shards.
  double rounds = double(plan.getBlocks()) / double(target.sms);
  return target.launchMicroseconds + (rounds + std::ceil(rounds)) / 2 * each *
                                         double(target.getResidentThreads()) /
                                         target.instructionsPerMicrosecond;
}

double hlogpu::estimateDirectProduct(const ProductPlan &plan, const TargetInfo &target) {
  if (target.isOneBlock)
    return estimateInBlock(plan, target);
  // All in cycles, of which an SM has 128 lanes.
  constexpr double kLanes = 128, kPerElement = 1.8, kPerInstruction = 0.32, kCacheBytes = 68;
  constexpr double kStart = 1900, kPerTrip = 310, kLoneIssue = 3.5, kNorm = 1.2;
  constexpr double kCluster = 490, kPerClusterSum = 1, kThroughMemory = 2900, kShortLineLoss = 0.13;
  const kernel::Tiling &tiling = plan.tiling;
  double cyclesPerMicrosecond = target.instructionsPerMicrosecond / double(target.sms) / kLanes;
  double issue = double(tiling.rows * tiling.columns * tiling.depth * target.sms) *
                 cyclesPerMicrosecond / target.productsPerMicrosecond;
  double cache = 0, sums = 1, most = 0, shortness = 0;
  for (const Factor &factor : plan.factors) {
    double elements = countLive(plan, factor) * double(tiling.depth);
    issue += elements * countCopies(tiling, factor) / kLanes *
             (factor.copied ? 0 : kPerElement + kPerInstruction * factor.instructions);
    cache += elements * factor.bytes / kCacheBytes;
    sums *= countLive(plan, factor);
    if (elements > std::exchange(most, std::max(most, elements)))
      shortness =
          kLanes / std::min(kLanes, double(plan.getTile(factor.getContiguous())) * factor.bytes) -
          1;
  }
  int64_t threads = plan.getSumWarps() * target.warpSize;
  int64_t resident =
      std::min(countFittingBlocks(plan, target),
               target.registersPerSm / (estimateDirectRegisters(plan, target) * threads));
  int64_t each = llvm::divideCeilSigned(plan.getBlocks(), target.countSmsFor(plan.getCluster()));
  auto waves = double(llvm::divideCeilSigned(each, std::max<int64_t>(1, resident)));
  auto trips = double(plan.getTrips());

  double all = 0;
  for (double bound :
       {plan.bytes / target.bytesPerMicrosecond * cyclesPerMicrosecond *
            (1 + kShortLineLoss * shortness),
        double(each) * trips * std::max(issue, cache),
        waves * trips *
            (kPerTrip / double(tiling.stages) + issue * kLoneIssue / double(plan.getSumWarps()))})
    all += std::pow(bound, kNorm);
  // Each sum of another warp is stored and loaded, and an SM moves 32 in a cycle.
  double handover =
      waves * sums * (double(tiling.depthWarps - 1) / 16 + plan.instructions / kLanes) +
      (plan.getCluster() > 1 ? kCluster + kPerClusterSum * sums
       : tiling.splits > 1   ? kThroughMemory
                             : 0);
  return (kStart + std::pow(all, 1 / kNorm) + handover) / cyclesPerMicrosecond;
}
