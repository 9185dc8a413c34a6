//===- Tilings.cpp - The shared memory and the time of a tiled product ----===//

#include "ProductReader.h"

using namespace mlir;
using namespace hlogpu;
using kernel::kGranule;
using kernel::MatrixUnit;
using kernel::Tiling;

int64_t ProductPlan::getTile(Dim dim) const {
  return PerDim<int64_t>{1, tiling.rows, tiling.columns, tiling.depth,
                         int64_t(llvm::alignTo(axes[kFeature].extent, kGranule))}[dim];
}

Tiling ProductPlan::getScoreTiling() const {
  return {tiling.unit, tiling.rows, tiling.depth, getTile(kFeature), tiling.rowWarps};
}

int64_t ProductPlan::getFactorsSize() const {
  int64_t size = softmax ? getLayout(softmax->queries).getSize() : 0;
  for (const Factor &factor : factors)
    size += getLayout(factor).getSize() * getStages(factor);
  return size;
}

static int64_t getSumBytes(const ProductPlan &plan) {
  return kernel::getSumType(plan.element).getIntOrFloatBitWidth() / 8;
}

/// Takes as many bands of rows at a time as fit where the factors were. The padding spreads the
/// stores of a warp over all banks.
ProductPlan::Handover ProductPlan::getHandover() const {
  bool isShared = tiling.splits == 1;
  for (int64_t rows = tiling.rows;; rows /= 2) {
    int64_t pitch = isTransposed ? rows + 4 * isShared : tiling.columns + 8 * isShared;
    int64_t sums = pitch * (isTransposed ? tiling.columns : rows);
    Handover handover{rows, isTransposed ? 1 : pitch, isTransposed ? pitch : 1, sums,
                      sums + (softmax ? 2 * rows : 0)};
    if (!isShared || rows % (2 * kGranule * tiling.rowWarps) ||
        handover.size * getSumBytes(*this) <= getFactorsSize() * getElementBytes())
      return handover;
  }
}

int64_t ProductPlan::getSharedSize() const {
  int64_t handover = tiling.splits == 1 ? getHandover().size : 0;
  return std::max(getFactorsSize(), handover * getSumBytes(*this) / getElementBytes());
}

/// The units that may multiply the plan's factors on this target, the best first.
static SmallVector<MatrixUnit, 3> getUnits(const ProductPlan &plan, const TargetInfo &target) {
  SmallVector<MatrixUnit, 3> units;
  if (!plan.element.isF32() || plan.mayUseTf32) {
    units.push_back(*kernel::symbolizeMatrixUnit(target.matrixUnit));
    if (units[0] == MatrixUnit::Wgmma)
      units.push_back(MatrixUnit::MmaSync);
  }
  llvm::erase_if(units, [&](MatrixUnit unit) {
    return !Tiling{unit, 128, 128, 128, kernel::kWarpGroup}.findFault(plan.element).empty();
  });
  units.push_back(MatrixUnit::Fma);
  return units;
}

static int64_t countRegisters(const ProductPlan &plan, const TargetInfo &target) {
  constexpr int64_t kBesides = 40;
  const Tiling &tiling = plan.tiling;
  double bytes = double(tiling.rows * tiling.columns * getSumBytes(plan));
  if (plan.softmax)
    bytes += double(tiling.rows * tiling.depth * tiling.columnWarps * (4 + plan.getElementBytes()));
  for (const Factor &factor : plan.factors)
    if (!factor.copied)
      bytes += 2 * factor.bytes * double(plan.getLayout(factor).getSize());
  return kBesides + int64_t(bytes) / 4 / (plan.getWarps() * target.warpSize);
}

/// Why the tiling cannot run; empty if it can.
static StringRef findFault(const ProductPlan &plan, const TargetInfo &target) {
  constexpr int64_t kMostRegisters = 250;
  const Tiling &tiling = plan.tiling;
  StringRef fault = tiling.findFault(plan.element);
  if (fault.empty() && plan.softmax)
    fault = plan.getScoreTiling().findFault(plan.element);
  if (!fault.empty())
    return fault;
  if (tiling.stages == 1 && plan.getTrips() > 1)
    return "a loop over the depth needs two stages or more";
  if (plan.getSharedSize() * plan.getElementBytes() > target.maxTileBytes)
    return "the tiles do not fit in shared memory";
  int64_t threads = plan.getWarps() * target.warpSize, registers = countRegisters(plan, target);
  if (threads > target.maxThreads || registers > kMostRegisters ||
      registers * threads > target.registersPerProcessor)
    return "the sums do not fit in the registers of a block";
  return {};
}

namespace {

/// The cycles for which some work keeps each part of one processor busy.
struct Cycles {
  double matrix = 0, issue = 0, shared = 0, cache = 0;

  double getLongest() const { return std::max({matrix, issue, shared, cache}); }
};

// What a processor does in a cycle.
constexpr double kLanes = 128, kSharedBytes = 128, kCacheBytes = 40;

} // namespace

static void addProduct(Cycles &cycles, const ProductPlan &plan, const Tiling &tiling,
                       bool holdsLeft, double productsPerCycle) {
  constexpr double kWithoutWgmma = 0.6;
  auto bytes = double(plan.getElementBytes());
  auto rows = double(tiling.rows / tiling.rowWarps),
       columns = double(tiling.columns / tiling.columnWarps);
  auto depths = double(tiling.depth * plan.getWarps());
  double products = rows * columns * depths;
  double read =
      (holdsLeft ? 0 : rows) + (tiling.unit == MatrixUnit::Wgmma ? columns * rows / 64 : columns);
  cycles.shared += read * depths * bytes / kSharedBytes;
  if (tiling.unit == MatrixUnit::Fma)
    cycles.issue +=
        (products * std::max(1.0, bytes / 4) + (2 * rows + 4 * columns) * depths) / kLanes;
  else
    cycles.matrix +=
        products * bytes / 2 / productsPerCycle /
        (tiling.unit == MatrixUnit::MmaSync && productsPerCycle > 2000 ? kWithoutWgmma : 1);
  if (tiling.unit == MatrixUnit::MmaSync)
    cycles.issue += (products / 128 + read * depths / 4) * bytes / 2 / kLanes;
}

static void addFactor(Cycles &cycles, const ProductPlan &plan, const Factor &factor) {
  constexpr double kPerAccess = 8, kUnaligned = 2;
  auto tile = double(plan.getLayout(factor).getSize());
  double live = 1;
  for (Dim dim : {factor.kept, factor.summed})
    live *= double(std::min(plan.getTile(dim), plan.axes[dim].extent));
  bool isOdd = !factor.copied && plan.axes[factor.getContiguous()].extent % factor.vector;
  double each = kPerAccess / double(factor.vector) + (factor.copied ? 0 : factor.instructions) +
                isOdd * kUnaligned;
  cycles.issue += tile * each / kLanes;
  cycles.shared += tile * double(plan.getElementBytes()) / kSharedBytes;
  cycles.cache += live * factor.bytes / kCacheBytes;
}

/// The blocks on one processor cover each other's waits. One block alone multiplies, computes and
/// waits at its barrier in turn, and has only its stages to hide the memory behind.
static double estimateMicroseconds(const ProductPlan &plan, double bytes,
                                   const TargetInfo &target) {
  constexpr double kPerScore = 6, kPerResult = 5, kTripCycles = 120, kOverlapLoss = 0.2;
  constexpr double kSchedulers = 4;
  const Tiling &tiling = plan.tiling;
  auto processors = double(target.processors);
  double cyclesPerMicrosecond = target.instructionsPerMicrosecond / processors / kLanes;
  double productsPerCycle = target.productsPerMicrosecond / processors / cyclesPerMicrosecond;
  double latency = target.roundTripMicroseconds * cyclesPerMicrosecond;

  Cycles trip;
  auto trips = double(plan.getTrips());
  addProduct(trip, plan, tiling, plan.softmax.has_value(), productsPerCycle);
  int64_t ahead = tiling.stages - 1;
  for (const Factor &factor : plan.factors) {
    addFactor(trip, plan, factor);
    ahead = std::min(ahead, plan.getStages(factor) - 1);
  }
  if (plan.softmax) {
    addProduct(trip, plan, plan.getScoreTiling(), false, productsPerCycle);
    trip.issue +=
        double(tiling.rows) / kLanes *
        (double(tiling.depth * tiling.columnWarps) * (kPerScore + plan.softmax->instructions) +
         double(tiling.columns));
    double edges = double(tiling.rows + tiling.depth) / double(tiling.depth * tiling.splits);
    trips = std::min(trips, trips * plan.softmax->density + edges);
    bytes *= plan.axes[kRow].extent > tiling.rows ? 1 : plan.softmax->density;
  }
  auto results = double(tiling.rows * tiling.columns);
  double finish = results * (kPerResult + plan.instructions) / kLanes;
  if (tiling.splits > 1)
    finish += 2 * results * double(getSumBytes(plan)) / kCacheBytes;

  int64_t threads = plan.getWarps() * target.warpSize;
  int64_t resident = std::min(
      {target.sharedBytesPerProcessor / (plan.getSharedSize() * plan.getElementBytes() + 1024),
       target.registersPerProcessor / (countRegisters(plan, target) * threads),
       target.threadsPerProcessor / threads});
  double each = std::ceil(double(plan.getBlocks()) / processors);
  double waves = std::ceil(each / double(std::max<int64_t>(resident, 1)));
  double narrowness = std::max(1.0, kSchedulers / double(plan.getWarps()));
  double alone = kTripCycles + (std::max(trip.matrix, trip.shared) + 2 * trip.issue) * narrowness;
  alone = std::max({alone, trip.cache, ahead ? latency / double(ahead) : 0});
  double waiting = waves * (2 * latency + trips * alone + 2 * finish * narrowness);
  if (tiling.splits > 1)
    waiting += 2 * latency + double(tiling.splits) * results * 4 / kCacheBytes;
  double busy = each * (trips * trip.getLongest() + finish);

  std::array times{waiting / cyclesPerMicrosecond, busy / cyclesPerMicrosecond,
                   bytes / target.bytesPerMicrosecond};
  llvm::sort(times);
  return target.launchMicroseconds + times[2] + kOverlapLoss * (times[1] + times[0] / 4);
}

/// Powers of two up to `most` that an axis can fill half of, and the axis itself if it is no
/// longer.
static SmallVector<int64_t> listTiles(int64_t extent, int64_t most) {
  SmallVector<int64_t> tiles;
  for (int64_t tile = extent > most ? 2 * kGranule : kGranule; tile <= most && tile < 2 * extent;
       tile *= 2)
    tiles.push_back(tile);
  if (int64_t whole = llvm::alignTo(extent, kGranule);
      whole <= most && !llvm::is_contained(tiles, whole))
    tiles.push_back(whole);
  return tiles;
}

/// Calls `visit` with each tiling of the results that is worth a look.
static void forEachShape(const ProductPlan &plan, MatrixUnit unit,
                         function_ref<void(Tiling)> visit) {
  constexpr int64_t kMostRows = 128, kMostColumns = 256, kMostWarps = 8;
  int64_t least = plan.getElementBytes() == 1 ? 2 * kGranule : kGranule;
  for (int64_t rows : listTiles(std::max(least, plan.axes[kRow].extent), kMostRows))
    for (int64_t columns : listTiles(std::max(least, plan.axes[kColumn].extent), kMostColumns))
      for (int64_t rowWarps = 1; rows % (kGranule * rowWarps) == 0; rowWarps *= 2)
        for (int64_t columnWarps = 1;
             columns % (kGranule * columnWarps) == 0 && rowWarps * columnWarps <= kMostWarps;
             columnWarps *= 2)
          if (int64_t warps = rowWarps * columnWarps;
              warps >= kernel::kWarpGroup || rows * columns <= 1024 * warps)
            visit({unit, rows, columns, least, rowWarps, columnWarps});
}

llvm::Expected<double> hlogpu::chooseTiling(ProductPlan &plan, double bytes,
                                            const TargetInfo &target, kernel::TilingAttr given) {
  SmallVector<MatrixUnit, 3> units = getUnits(plan, target);
  if (given) {
    plan.tiling = Tiling::get(given);
    StringRef fault = llvm::is_contained(units, plan.tiling.unit)
                          ? findFault(plan, target)
                          : "the target has no such unit for these factors and their precision";
    if (!fault.empty())
      return llvm::createStringError(fault);
    return estimateMicroseconds(plan, bytes, target);
  }

  constexpr int64_t kMostSplits = 32, kMostStages = 4, kLongestLine = 512;
  Tiling best;
  double least = INFINITY;
  SmallVector<int64_t> depths = listTiles(
      plan.axes[kDepth].extent, kLongestLine / std::max<int64_t>(2, plan.getElementBytes()));
  if (plan.softmax || plan.getElementBytes() > 2)
    depths.push_back(kGranule);
  auto tryDepths = [&](Tiling tiling) {
    for (int64_t depth : depths)
      for (int64_t splits = 1; splits <= kMostSplits; splits *= 2) {
        tiling.depth = depth;
        tiling.splits = splits;
        plan.tiling = tiling;
        int64_t trips = plan.getTrips();
        for (int64_t stages :
             llvm::seq_inclusive<int64_t>(1 + (trips > 1), std::min(kMostStages, trips))) {
          plan.tiling.stages = stages;
          if (!findFault(plan, target).empty())
            break;
          if (double time = estimateMicroseconds(plan, bytes, target); time < least)
            least = time, best = plan.tiling;
        }
        if (plan.getBlocks() >= 4 * target.processors || 2 * splits > plan.countTiles(kDepth))
          break;
      }
  };
  for (MatrixUnit unit : units)
    if (unit != MatrixUnit::Fma || std::isinf(least))
      forEachShape(plan, unit, tryDepths);
  if (std::isinf(least))
    return llvm::createStringError("no tiling fits the target");
  plan.tiling = best;
  return least;
}
