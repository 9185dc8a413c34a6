//===- Products.cpp - The time of a tiled product -------------------------===//
//
// Three things bound it: the memory, the busiest part of an SM, and the time that one block
// takes by itself, which only other blocks on the same SM can fill. The constants are fitted
// to 1,600 tilings of 70 programs on an H200 and an H100, which they typically miss by a fifth.
// Those for bulk copies are fitted to 2,500 tilings of 48 kernels on an H200, and miss by 7%.
//
//===----------------------------------------------------------------------===//

#include "Planning.h"

#include "HloGpu/Analysis/ProductReader.h"

using namespace mlir;
using namespace hlogpu;
using kernel::MatrixUnit;
using kernel::Tiling;

namespace {

// What an SM does in a cycle.
constexpr double kLanes = 128, kSharedBytes = 128, kCacheBytes = 84;
/// The bytes that move together, to an SM and from the memory.
constexpr double kCacheLine = 128, kBurst = 64;
/// The instructions for each one that the graph counts.
constexpr double kPerInstruction = 1.1;

/// The cycles for which one trip of one block keeps each part of an SM busy.
struct Trip {
  Trip(const ProductPlan &plan, double productsPerCycle, bool hasWgmma);

  double getBusy() const {
    constexpr double kOverlapLoss = 0.24;
    double longest = std::max({matrix, issue, shared, cache});
    return longest + kOverlapLoss * (matrix + issue + shared + cache - longest);
  }

  double matrix = 0, issue = 0, shared = 0, cache = 0;

private:
  void addProduct(const Tiling &tiling, bool holdsLeft, bool isRightTransposed);
  void addFactor(const Factor &factor);

  const ProductPlan &plan;
  double bytes, productsPerCycle;
};

} // namespace

Trip::Trip(const ProductPlan &plan, double productsPerCycle, bool hasWgmma)
    : plan(plan), bytes(double(plan.getElementBytes())), productsPerCycle(productsPerCycle) {
  constexpr double kWithoutWgmma = 2.1, kPerScore = 9, kPerSum = 1.6;
  const Tiling &tiling = plan.tiling;
  if (hasWgmma && tiling.unit != MatrixUnit::Wgmma)
    this->productsPerCycle /= kWithoutWgmma;
  addProduct(tiling, plan.chain.has_value(), plan.factors.back().isTransposed);
  for (const Factor &factor : plan.getStreamed())
    addFactor(factor);
  if (!plan.chain)
    return;
  if (plan.chain->sibling)
    addProduct(tiling, /*holdsLeft=*/true, /*isRightTransposed=*/true);
  for (auto [held, streamed] : llvm::zip(plan.chain->held, plan.factors))
    addProduct(plan.getInnerTiling(held), /*holdsLeft=*/false, streamed.isTransposed);
  double each = (plan.softmax ? kPerScore : 1) + kPerInstruction * plan.chain->instructions;
  issue += double(tiling.rows) / kLanes *
           (double(tiling.depth * tiling.columnWarps) * each +
            (plan.softmax ? double(tiling.columns) * kPerSum : 0));
}

void Trip::addProduct(const Tiling &tiling, bool holdsLeft, bool isRightTransposed) {
  constexpr double kGroupRows = kernel::kWarpGroup * kernel::kGranule;
  constexpr double kPerByte = 0.11, kPerElement = 3.6;
  double rows = double(tiling.rows) / double(tiling.rowWarps);
  double columns = double(tiling.columns) / double(tiling.columnWarps);
  auto depths = double(tiling.depth * plan.getSumWarps());
  double read = (holdsLeft ? 0 : rows) +
                (tiling.unit == MatrixUnit::Wgmma ? columns * rows / kGroupRows : columns);
  shared += read * depths * bytes / kSharedBytes;
  if (tiling.unit == MatrixUnit::Fma) {
    // A left factor in registers reaches the other lanes of its row by shuffles.
    double perRow = holdsLeft ? 16 : 2;
    issue +=
        (rows * columns * std::max(1.0, bytes / 4) + perRow * rows + 4 * columns) * depths / kLanes;
    return;
  }
  // Unrounded f32 factors take four times as long as their size says.
  double slowness = bytes / 2 * (bytes == 4 && tiling.unit == MatrixUnit::Mfma ? 4 : 1);
  matrix += rows * columns * depths * slowness / productsPerCycle;
  // Only 16-bit elements are transposed by the load, and f32 are rounded one by one.
  double single = (bytes != 2 && isRightTransposed ? columns : 0) + (bytes == 4 ? read : 0);
  if (tiling.unit != MatrixUnit::Wgmma)
    issue += (kPerByte * read * bytes + kPerElement * single) * depths / kLanes;
}

static bool isUnaligned(const ProductPlan &plan, const Factor &factor) {
  return !factor.copied && plan.axes[factor.getContiguous()].extent % factor.vector;
}

/// How much more than a tile's own data moves, if its lines are cut into pieces below `unit` bytes.
static double getWaste(const ProductPlan &plan, const Factor &factor, double unit) {
  Dim along = factor.getContiguous();
  double piece = double(plan.getTile(along)) * factor.bytes;
  bool isCut = plan.getTile(along) < plan.axes[along].extent && piece > 0;
  return isCut ? std::max(1.0, unit / piece) : 1;
}

void Trip::addFactor(const Factor &factor) {
  constexpr double kPerUnaligned = 74;
  auto tile = double(plan.getTile(factor.kept) * plan.getTile(factor.summed));
  double live = 1;
  for (Dim dim : {factor.kept, factor.summed})
    live *= double(std::min(plan.getTile(dim), plan.axes[dim].extent));
  double each = (isUnaligned(plan, factor) ? kPerUnaligned : 1) / double(factor.vector) +
                (factor.copied ? 0 : kPerInstruction * factor.instructions);
  issue += plan.tiling.isBulk ? 0 : tile * each / kLanes;
  shared += tile * bytes / kSharedBytes;
  cache += live * factor.bytes / kCacheBytes * getWaste(plan, factor, kCacheLine);
}

int64_t hlogpu::estimateRegisters(const ProductPlan &plan, const TargetInfo &target) {
  const Tiling &tiling = plan.tiling;
  if (tiling.isDirect)
    return estimateDirectRegisters(plan, target);
  auto sums = double(plan.getSums().size());
  double all = sums * double(tiling.rows * tiling.columns * plan.getSumBytes()) / 4;
  if (plan.chain)
    all += double(tiling.rows * tiling.depth * tiling.columnWarps) *
           (double(plan.chain->sums.size()) + 0.5 * sums +
            std::min(plan.chain->instructions, 16.0) / 16);
  constexpr double kConverting = 0.2;
  // Each access has its address, and the data of two trips unless it is a copy.
  for (const Factor &factor : tiling.isBulk ? ArrayRef<Factor>() : plan.getStreamed())
    all += double(plan.getTile(factor.kept) * plan.getTile(factor.summed)) *
           (1.5 / double(factor.vector) +
            (factor.copied ? 0 : factor.bytes / 2 * (1 + isUnaligned(plan, factor)) + kConverting));
  constexpr int64_t kBesides = 36;
  int64_t words = tiling.unit == MatrixUnit::Wgmma
                      ? 0
                      : (tiling.rows / tiling.rowWarps + tiling.columns / tiling.columnWarps) / 4;
  return kBesides + words + int64_t(all) / (plan.getSumWarps() * target.warpSize);
}

namespace {

/// All times are in cycles.
class Estimate {
public:
  Estimate(const ProductPlan &plan, double bytes, const TargetInfo &target);

  double getMicroseconds() const;

private:
  /// The time for computing a tile's held factors.
  double getHeld() const;
  /// With that for its results, which take so many instructions to reach their threads.
  double getFinish(double perResult) const;
  double getBusy(double finish) const;
  double getWaiting(double finish) const;
  double getHandover() const;
  double getBulkTrip() const;
  double getBulkEpilogue(double issue) const;
  double getWithBulkCopies() const;

  const ProductPlan &plan;
  const Tiling &tiling;
  const TargetInfo &target;
  double sms, cyclesPerMicrosecond, latency, memory;
  Trip trip;
  /// The tiles of one SM, and the trips of one tile.
  double each, trips;
};

} // namespace

Estimate::Estimate(const ProductPlan &plan, double bytes, const TargetInfo &target)
    : plan(plan), tiling(plan.tiling), target(target), sms(double(target.sms)),
      cyclesPerMicrosecond(target.instructionsPerMicrosecond / sms / kLanes),
      latency(target.roundTripMicroseconds * cyclesPerMicrosecond),
      trip(plan, target.productsPerMicrosecond / sms / cyclesPerMicrosecond, target.hasWgmma()),
      each(std::ceil(double(plan.countResultTiles() * tiling.splits) /
                     double(target.countSmsFor(plan.getCluster())))),
      trips(double(plan.getTrips())) {
  if (plan.chain && plan.chain->density < 1) {
    double edge = double(tiling.rows + tiling.depth) / double(2 * tiling.depth * tiling.splits);
    trips = std::min(trips, trips * plan.chain->density + edge);
    bytes *= plan.axes[kRow].extent > tiling.rows ? 1 : plan.chain->density;
  }
  // Plain loads reach less of the memory's rate in short pieces, and in blocks of few warps.
  constexpr double kFewWarpsLoss = 1.15;
  if (!plan.factors.back().copied)
    bytes *= std::sqrt(getWaste(plan, plan.factors.back(), kBurst)) *
             (plan.getSumWarps() < kernel::kWarpGroup ? kFewWarpsLoss : 1);
  memory = getMemoryMicroseconds(bytes, target) * cyclesPerMicrosecond;
}

double Estimate::getHeld() const {
  double held = 0;
  for (const Factor &factor : plan.getHeld())
    if (!factor.copied)
      held += double(tiling.rows * plan.getTile(factor.summed)) * kPerInstruction *
              factor.instructions / kLanes;
  return held;
}

double Estimate::getFinish(double perResult) const {
  return getHeld() +
         double(tiling.rows * tiling.columns) *
             ((perResult + kPerInstruction * plan.instructions) / kLanes +
              (plan.splitsThroughMemory() ? 2 * double(plan.getSumBytes()) / kCacheBytes : 0));
}

double Estimate::getBusy(double finish) const {
  constexpr double kPerTile = 75, kPerBlock = 275;
  return std::max(each * (trips * trip.getBusy() + finish + kPerTile),
                  double(plan.getBlocks()) / sms * kPerBlock);
}

double Estimate::getWaiting(double finish) const {
  constexpr double kStart = 770, kBarrier = 320, kSchedulers = 4;
  int64_t threads = plan.getSumWarps() * target.warpSize;
  auto resident = double(std::clamp<int64_t>(
      std::min(countFittingBlocks(plan, target),
               target.registersPerSm / (estimateRegisters(plan, target) * threads)),
      1, 32));
  double waves = each > 2 * resident ? each / resident + 0.5 : std::ceil(each / resident);
  // A block by itself leaves gaps between its instructions, the more so the fewer warps it has.
  constexpr double kLoneMatrix = 0.1, kLoneIssue = 1.85, kLoneFinish = 3.1, kLeastNarrowness = 0.7;
  double narrowness = std::max(kLeastNarrowness, kSchedulers / double(plan.getSumWarps()));
  // A factor that is computed is loaded two trips ahead.
  auto ahead = double(tiling.stages - 1);
  if (ahead > 0 &&
      !llvm::all_of(plan.factors, [](const Factor &factor) { return factor.copied.has_value(); }))
    ahead = 2;
  double alone =
      kBarrier +
      (kLoneMatrix * std::max(trip.matrix, trip.shared) + kLoneIssue * trip.issue) * narrowness;
  // In a model, weights are not in the cache when their turn comes.
  alone = std::max({alone, trip.cache, ahead > 0 ? latency / ahead : 0});
  return waves * (kStart + trips * alone + kLoneFinish * finish * narrowness);
}

/// The last block adds up the parts when all else is over, so nothing hides this time.
double Estimate::getHandover() const {
  constexpr double kHandover = 2400, kPerPart = 70, kInCluster = 800, kPerSum = 0.5;
  int64_t vectors = std::min(tiling.rows, plan.axes[kRow].extent) * tiling.columns / 4;
  int64_t steps = llvm::divideCeilSigned(vectors, plan.getSumWarps() * target.warpSize);
  if (plan.getCluster() > 1)
    return kInCluster + kPerSum * double(4 * vectors);
  return tiling.splits > 1 ? kHandover + kPerPart * double(tiling.splits * steps) : 0;
}

/// Once the maps are built, nothing waits for a start or a barrier. Groups of warps take turns at
/// the matrix unit and at a chain's terms.
double Estimate::getBulkTrip() const {
  constexpr double kStageLoss = 0.34, kSharedOverlap = 0.89, kPerMulticast = 73, kPerWait = 200;
  constexpr double kTermShare = 0.29, kLoneTermShare = 0.22, kPerLine = 1.9, kCacheLoss = 1.4;
  auto resident = double(plan.residentBlocks), stages = double(tiling.stages) * resident;
  double lines = 0;
  for (const Factor &factor : plan.getStreamed()) {
    kernel::SwizzledTile layout = plan.getLayout(factor);
    lines += double(layout.lines * layout.length) / double(layout.getPanel());
  }
  double unit = std::max(trip.matrix, kSharedOverlap * trip.shared) * (1 + kStageLoss / stages) +
                kPerMulticast * double(plan.countSharers() - 1);
  double groups = resident * double(plan.getSumWarps()) / kernel::kWarpGroup;
  // The maxima of a softmax make its terms wait for each other.
  double terms = trip.issue * (plan.softmax ? 2 : 1) * (kTermShare + kLoneTermShare / groups);
  auto waits = double(!plan.chain ? 0 : plan.softmax ? 1 : 1 + plan.getSums().size());
  double fetched = (double(tiling.rows) / double(plan.countSharers(kColumn)) +
                    double(tiling.columns) / double(plan.countSharers(kRow))) /
                   double(tiling.rows + tiling.columns);
  double busySms = std::min(1.0, double(plan.countResultTiles()) / sms);
  return std::max({unit + terms + kPerWait * waits / resident, kPerLine * lines,
                   kCacheLoss * trip.cache * fetched * busySms, latency / (stages - 1)});
}

/// The time from a tile's last matrix step to its last store, and for held factors that are not
/// copied. Of that, `issue` is for instructions.
double Estimate::getBulkEpilogue(double issue) const {
  constexpr double kStoredBytes = 38, kLoadedBytes = 24, kIssueShare = 0.68, kLoneIssueShare = 0.82;
  constexpr double kPerRoundTrip = 1.6, kFreedRegisters = 16, kPerChainTile = 560;
  auto results = double(tiling.rows * tiling.columns), warps = double(plan.getSumWarps());
  double moving = results * (plan.storedBytes / kStoredBytes + plan.loadedBytes / kLoadedBytes);
  // Only as many loads are under way as have registers.
  double roundTrips = results * plan.loadedBytes / 4 / (warps * double(target.warpSize)) /
                          (double(plan.spareRegisters) + kFreedRegisters) +
                      !plan.hasHeldMatrices();
  return std::hypot(issue * (kIssueShare + kLoneIssueShare * kernel::kWarpGroup / warps), moving) +
         kPerRoundTrip * latency * roundTrips + (plan.chain ? kPerChainTile : 0);
}

/// The teams of an SM, in one block or in several, multiply during each other's epilogues.
double Estimate::getWithBulkCopies() const {
  constexpr double kPerResult = 5, kPerBandSum = 4.1, kPerEpilogueInstruction = 0.56;
  double issue = double(tiling.rows * tiling.columns) / kLanes *
                     (kPerResult + kPerEpilogueInstruction * plan.instructions +
                      kPerBandSum * double(plan.countBandSums())) +
                 getHeld();
  // The results take straight-line code, which crawls once it outgrows the instruction cache.
  constexpr double kCachedInstructions = 6000, kUncachedLoss = 5, kUnhidden = 0.63;
  if (getFinish(kPerResult) * kLanes / double(plan.getSumWarps() * target.warpSize) >
      kCachedInstructions)
    issue *= kUncachedLoss;
  double steps = trips * getBulkTrip(), epilogue = getBulkEpilogue(issue);
  int64_t clusters = target.sms / plan.countSharers();
  double tiles = std::ceil(double(plan.countJointTiles()) / double(clusters));
  double teams = std::min(tiles, double(tiling.teams * plan.residentBlocks));
  // In rows of odd length, the results leave one by one, and no other team can hide that.
  constexpr double kPerSingleStore = 1.9;
  int64_t columns = plan.axes[kColumn].extent;
  auto singles = double(columns % 2 * tiling.rows * std::min(tiling.columns, columns) *
                        std::max<int64_t>(1, std::ssize(plan.part.outputs)));
  return std::max(
      {tiles * steps + (tiles - 1) * kUnhidden * issue + epilogue,
       std::ceil(tiles / teams) * (steps + epilogue) + std::fmod(tiles - 1, teams) * steps,
       steps + tiles * kPerSingleStore * singles});
}

double Estimate::getMicroseconds() const {
  constexpr double kPerResult = 9.5, kNorm = 2.4, kBulkNorm = 5, kMaps = 2000;
  auto blend = [&](ArrayRef<double> bounds, double norm) {
    double sum = 0;
    for (double bound : bounds)
      sum += std::pow(bound, norm);
    return target.launchMicroseconds + std::pow(sum, 1 / norm) / cyclesPerMicrosecond;
  };
  if (tiling.isBulk)
    return blend({getWithBulkCopies(), memory}, kBulkNorm) + kMaps / cyclesPerMicrosecond;
  double finish = getFinish(kPerResult);
  return blend({getWaiting(finish), getBusy(finish), memory}, kNorm) +
         getHandover() / cyclesPerMicrosecond;
}

double hlogpu::estimateProduct(const ProductPlan &plan, const TargetInfo &target) {
  return plan.tiling.isDirect ? estimateDirectProduct(plan, target)
                              : Estimate(plan, plan.bytes, target).getMicroseconds();
}
