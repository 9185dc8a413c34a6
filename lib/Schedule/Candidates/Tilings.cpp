//===- Tilings.cpp - Checks and chooses the tiles of a product ------------===//

#include "Planning.h"

#include "HloGpu/Analysis/ProductReader.h"

using namespace mlir;
using namespace hlogpu;
using kernel::kGranule;
using kernel::MatrixUnit;
using kernel::Tiling;

int64_t hlogpu::countFittingBlocks(const ProductPlan &plan, const TargetInfo &target) {
  return std::min(target.sharedBytesPerSm / (plan.getSharedBytes() + kernel::kTileAlignment),
                  target.threadsPerSm / (plan.getWarps() * target.warpSize));
}

/// The units that may multiply the plan's factors on this target, the best first.
static SmallVector<MatrixUnit, 3> getUnits(const ProductPlan &plan, const TargetInfo &target) {
  SmallVector<MatrixUnit, 3> units{*kernel::symbolizeMatrixUnit(target.matrixUnit)};
  if (units[0] == MatrixUnit::Wgmma)
    units.push_back(MatrixUnit::MmaSync);
  llvm::erase_if(units, [&](MatrixUnit unit) {
    Tiling sample{unit, 128, 128, 128, kernel::kWarpGroup};
    sample.isBulk = true;
    return unit == MatrixUnit::Fma ||
           (kernel::roundsFactors(unit, plan.element) && !plan.mayUseTf32) ||
           !sample.findFault(plan.element).empty();
  });
  units.push_back(MatrixUnit::Fma);
  return units;
}

bool hlogpu::hasPlainFactors(const ProductPlan &plan) {
  auto isPlain = [&](const Factor &factor) {
    return factor.matrices &&
           (plan.getElementBytes() == 2 || (!factor.isTransposed && !plan.chain));
  };
  return llvm::all_of(plan.factors, isPlain) && !plan.isTransposed &&
         llvm::all_of(plan.limits, [](ArrayRef<Limit> limits) { return limits.empty(); });
}

/// Bulk copies need results with contiguous rows. The other tilings keep the program's sides.
static void orient(ProductPlan &plan, bool isBulk) {
  if (isBulk ? plan.isTransposed && !plan.chain && !plan.countBandSums() : plan.isSwapped)
    plan.swapSides();
}

static StringRef findBulkFault(const ProductPlan &plan) {
  if (plan.tiling.unit != MatrixUnit::Wgmma || plan.tiling.splits > 1)
    return "bulk copies need wgmma, and sums that are not split";
  if (!hasPlainFactors(plan))
    return "bulk copies need aligned matrices of static sizes, and results with contiguous rows. "
           "In f32 and s8 they need factors that are contiguous along the depth, and no chain";
  for (Dim dim : {kRow, kColumn, kDepth, kFeature, kSecondFeature})
    if (plan.getTile(dim) > kernel::kMostBulkLines)
      return "a bulk copy takes at most 256 lines";
  if (plan.chain && plan.tiling.teams * plan.countSharers() > 1)
    return "a chain has one team, and no multicast";
  return {};
}

static StringRef findDirectFault(const ProductPlan &plan) {
  if (plan.chain || !plan.limits[kDepth].empty())
    return "a direct tiling takes a single product of a static depth";
  return {};
}

/// Shares out the registers among as many blocks as fit an SM. The producer's group gives up
/// most of its own.
static bool shareRegisters(ProductPlan &plan, const TargetInfo &target) {
  constexpr int64_t kMostBlocks = 3, kUnit = 8, kPlenty = 232, kBesides = 32;
  int64_t threads = plan.getWarps() * target.warpSize;
  int64_t producers = kernel::kWarpGroup * target.warpSize;
  // ptxas wants each single instruction to fit an equal share, and some registers besides.
  int64_t widest = std::max(plan.tiling.columns, plan.chain ? plan.tiling.depth : 0) / 2 + kBesides;
  for (plan.residentBlocks = std::min(
           {kMostBlocks, countFittingBlocks(plan, target),
            llvm::divideCeilSigned(plan.countResultTiles(), target.sms * plan.tiling.teams)});
       plan.residentBlocks > 0; --plan.residentBlocks) {
    int64_t equal = target.registersPerSm / (plan.residentBlocks * threads * kUnit) * kUnit;
    int64_t most = (equal * threads - kProducerRegisters * producers) / (threads - producers);
    plan.sumRegisters = equal >= kPlenty ? 0 : most / kUnit * kUnit;
    plan.spareRegisters = std::min(most, kPlenty) - estimateRegisters(plan, target);
    if (plan.spareRegisters >= 0 && equal >= widest)
      return true;
  }
  return false;
}

static int64_t countBlocks(const ProductPlan &plan, const TargetInfo &target) {
  const Tiling &tiling = plan.tiling;
  int64_t tiles = plan.countResultTiles();
  if (tiling.isBulk)
    return plan.countSharers() *
           std::min(plan.countJointTiles(), plan.residentBlocks * target.sms / plan.countSharers());
  // A small tile is done sooner than the next block can start.
  constexpr int64_t kSmall = 32 * 32 * 16, kFewestBlocks = 48, kMostTiles = 8;
  bool isSmall = tiling.splits == 1 && plan.getTrips() == 1 && !plan.chain && !tiling.isDirect &&
                 tiling.rows * tiling.columns * tiling.depth <= kSmall;
  int64_t each =
      std::clamp<int64_t>(tiles / (kFewestBlocks * target.sms), 1, isSmall ? kMostTiles : 1);
  return llvm::divideCeilSigned(tiles, each) * tiling.splits;
}

/// Gives the plan a tiling and what follows from it. Returns why that cannot run, or nothing.
static StringRef setTiling(ProductPlan &plan, const Tiling &tiling, const TargetInfo &target) {
  constexpr int64_t kMostRegisters = 255;
  orient(plan, tiling.isBulk);
  plan.tiling = tiling;
  plan.residentBlocks = 0;
  StringRef fault = tiling.findFault(plan.element);
  for (const Factor &held : plan.getHeld())
    if (fault.empty())
      fault = plan.getInnerTiling(held).findFault(plan.element);
  if (fault.empty() && tiling.isBulk)
    fault = findBulkFault(plan);
  if (fault.empty() && tiling.isDirect)
    fault = findDirectFault(plan);
  if (!fault.empty())
    return fault;
  if (plan.countBandSums() && (!tiling.isBulk || plan.chain))
    return "sums of bands need bulk copies, and no chain";
  if (plan.getSums().size() > 1 &&
      (!tiling.isBulk ||
       tiling.columns != plan.getTile(plan.factors[plan.chain->sibling->sharing].summed)))
    return "a sibling needs bulk copies, and all columns in one tile";
  if (plan.getCluster() * plan.countSharers() > target.maxCluster)
    return "the target has no cluster of that many blocks";
  if (tiling.stages == 1 && !tiling.isDirect && plan.getTrips() > 1)
    return "a loop over the depth needs two stages or more";
  if (target.isOneBlock && (!tiling.isDirect || plan.getSumWarps() * tiling.splits > 1))
    return "in a shard, a tiling must be direct, and have one warp for each tile";
  if (!target.isOneBlock && plan.getSharedBytes() > target.maxTileBytes)
    return "the tiles do not fit in shared memory";
  int64_t threads = plan.getWarps() * target.warpSize, registers = estimateRegisters(plan, target);
  if (threads > target.maxThreads || registers > kMostRegisters ||
      (tiling.isBulk ? !shareRegisters(plan, target) : registers * threads > target.registersPerSm))
    return "the sums do not fit in the registers of a block";
  plan.blocks = countBlocks(plan, target);
  return {};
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

/// Adds warps where their share is longest. A chain's columns of warps repeat its terms, and
/// those of `wgmma` gain nothing.
static bool doubleWarps(Tiling &tiling, bool prefersRows) {
  bool hasRows = tiling.rows % (2 * kGranule * tiling.rowWarps) == 0;
  bool hasColumns =
      tiling.columns % (2 * kGranule * tiling.columnWarps) == 0 && tiling.unit != MatrixUnit::Wgmma;
  bool isTall = tiling.rows / tiling.rowWarps >= tiling.columns / tiling.columnWarps;
  (hasRows && (!hasColumns || isTall || prefersRows) ? tiling.rowWarps : tiling.columnWarps) *= 2;
  return hasRows || hasColumns;
}

/// Calls `visit` with each tiling of the results that is worth a look.
static void forEachShape(const ProductPlan &plan, MatrixUnit unit,
                         function_ref<void(Tiling)> visit) {
  constexpr int64_t kMostRows = 128, kMostColumns = 256, kMostWarps = 8, kFewSums = 1024;
  int64_t least = plan.getElementBytes() == 1 ? 2 * kGranule : kGranule;
  for (int64_t rows : listTiles(std::max(least, plan.axes[kRow].extent), kMostRows))
    for (int64_t columns : listTiles(std::max(least, plan.axes[kColumn].extent), kMostColumns)) {
      Tiling tiling{unit, rows, columns};
      for (int64_t warps = 1; warps <= kMostWarps; warps *= 2) {
        if (warps >= kernel::kWarpGroup ||
            (unit != MatrixUnit::Wgmma && rows * columns <= kFewSums * warps))
          visit(tiling);
        if (!doubleWarps(tiling, plan.chain.has_value()))
          break;
      }
    }
}

/// Calls `visit` with each way to take a tiling along the depth that may run.
static void forEachDepth(ProductPlan &plan, Tiling tiling, const TargetInfo &target,
                         function_ref<void()> visit) {
  constexpr int64_t kMostStages = 4, kEnoughWarps = 16, kLongestLine = 512;
  SmallVector<int64_t> depths =
      listTiles(std::max(plan.axes[kDepth].extent, 32 / plan.getElementBytes()),
                kLongestLine / std::max<int64_t>(2, plan.getElementBytes()));
  if (plan.chain || plan.getElementBytes() > 2)
    depths.push_back(kGranule);
  auto tryStages = [&](int64_t least, int64_t most) {
    for (tiling.stages = least; tiling.stages <= most && setTiling(plan, tiling, target).empty();
         ++tiling.stages)
      if (estimateRegisters(plan, target) < target.registersPerThread)
        visit();
  };
  for (int64_t depth : depths) {
    int64_t tiles = llvm::divideCeilSigned(plan.axes[kDepth].extent, depth);
    tiling.depth = depth;
    for (int64_t splits : {1, 2, 3, 4, 6, 8, 12, 16, 32}) {
      if ((tiling.splits = splits) > tiles)
        break;
      // Only computed factors gain from a closer fit to the SMs.
      if (!llvm::isPowerOf2_64(splits) && plan.factors.back().copied)
        continue;
      int64_t trips = llvm::divideCeilSigned(tiles, tiling.splits);
      // A cluster pays only while all blocks run at once. Those of a chain differ too much in their
      // work to wait for each other.
      constexpr int64_t kResidentBlocks = 3;
      bool mayCluster = splits > 1 && !plan.chain &&
                        plan.countResultTiles() * splits <= kResidentBlocks * target.sms;
      for (int64_t variant : llvm::seq(1 + int64_t(mayCluster))) {
        tiling.isCluster = variant;
        tryStages(1 + (trips > 1), std::min(kMostStages, trips));
      }
      // On AMD the partial sums would pass between chiplets, which no fuller last wave repays.
      bool isFilled = target.vendor == Vendor::Amd && plan.countResultTiles() >= target.sms;
      if (isFilled ||
          plan.countResultTiles() * splits * std::min(plan.getSumWarps(), kernel::kWarpGroup) >=
              kEnoughWarps * target.sms)
        break;
    }
  }
}

/// Calls `visit` with the most stages of a tiling with bulk copies, for each number of blocks that
/// can share an SM. A second team does more for a single group of warps than a second block.
static void forEachResidence(ProductPlan &plan, Tiling tiling, const TargetInfo &target,
                             function_ref<void()> visit) {
  constexpr int64_t kMostStages = 6;
  int64_t resident = 0;
  for (tiling.stages = kMostStages; tiling.stages > 1; --tiling.stages)
    if (setTiling(plan, tiling, target).empty() && plan.residentBlocks > resident) {
      resident = plan.residentBlocks;
      if (plan.chain || resident == 1 || plan.getWarps() > 2 * kernel::kWarpGroup)
        visit();
    }
}

/// Calls `visit` with each tiling with bulk copies that is worth a look. Sizes between the powers
/// of two let the tiles fill the last wave of blocks.
static void forEachBulk(ProductPlan &plan, const TargetInfo &target, function_ref<void()> visit) {
  constexpr int64_t kLongest = kernel::kMostBulkLines;
  orient(plan, /*isBulk=*/true);
  // They pay only where the matrix unit has enough to do.
  if (!hasPlainFactors(plan) ||
      std::min(plan.axes[kRow].extent, plan.axes[kColumn].extent) < kBandRows)
    return;
  auto list = [&](Dim dim, int64_t most, int64_t step) {
    int64_t whole = llvm::alignTo(plan.axes[dim].extent, kGranule);
    auto tiles =
        llvm::to_vector(llvm::map_range(llvm::seq<int64_t>(kBandRows / step, most / step + 1),
                                        [&](int64_t n) { return std::min(n * step, whole); }));
    tiles.erase(llvm::unique(tiles), tiles.end());
    return tiles;
  };
  constexpr int64_t kPanelBytes = 128;
  SmallVector<int64_t> depths{std::min<int64_t>(kPanelBytes / plan.getElementBytes(),
                                                llvm::alignTo(plan.axes[kDepth].extent, kGranule))};
  if (plan.chain) {
    depths = list(kDepth, 2 * kBandRows, kGranule);
    depths.push_back(2 * kGranule);
  }
  for (auto [bands, groups] : {std::pair{1, 1}, {2, 1}, {2, 2}, {3, 1}, {3, 3}, {4, 2}})
    for (int64_t columns : list(kColumn, kLongest, plan.chain ? kBandRows : 2 * kGranule))
      for (int64_t depth : depths) {
        Tiling tiling{MatrixUnit::Wgmma, bands * kBandRows, columns, depth,
                      groups * kernel::kWarpGroup};
        tiling.isBulk = true;
        if (tiling.rows >= plan.axes[kRow].extent + kBandRows)
          continue;
        for (tiling.teams = 1; tiling.teams <= 1 + (groups == 1 && !plan.chain); ++tiling.teams)
          for (int64_t side : llvm::seq<int64_t>(-1, plan.chain ? 0 : 2)) {
            tiling.multicasts = {side == 0, side == 1};
            forEachResidence(plan, tiling, target, visit);
          }
      }
}

/// Calls `visit` with each direct tiling that is worth a look, and returns whether there is any.
/// They serve a thin product whose large factor is computed, and would else pass through registers
/// into shared memory. One warp takes all of the thin side.
static bool forEachDirect(ProductPlan &plan, const TargetInfo &target, function_ref<void()> visit) {
  constexpr int64_t kThin = 32, kLeastDepth = 512, kMostSplits = 8;
  bool hasFewRows = plan.axes[kRow].extent <= plan.axes[kColumn].extent, hasAny = false;
  const Factor &large = plan.factors[hasFewRows];
  auto thin = int64_t(llvm::alignTo(plan.axes[hasFewRows ? kRow : kColumn].extent, kGranule));
  if (!findDirectFault(plan).empty() || thin > kThin || plan.axes[kDepth].extent < kLeastDepth ||
      large.copied || large.bytes >= double(plan.getElementBytes()) || large.bytes == 0)
    return false;
  auto trySplits = [&](Tiling tiling) {
    for (; tiling.splits <= kMostSplits && tiling.depth * tiling.splits <= plan.axes[kDepth].extent;
         tiling.splits *= 2) {
      for (int64_t variant : llvm::seq(1 + int64_t(tiling.splits > 1))) {
        tiling.isCluster = variant;
        if (setTiling(plan, tiling, target).empty()) {
          hasAny = true;
          visit();
        }
      }
      if (plan.countResultTiles() * tiling.splits >= 2 * target.sms)
        break;
    }
  };
  for (int64_t side : {16, 32, 64, 128})
    for (auto [across, along] : {std::pair{1, 4}, {1, 8}, {2, 2}, {2, 4}})
      for (auto [depth, stages] : {std::pair{32, 2}, {64, 1}, {64, 2}}) {
        Tiling tiling{MatrixUnit::MmaSync, thin, side * across, depth * along, 1, across, stages};
        tiling.isDirect = true;
        tiling.depthWarps = along;
        if (!hasFewRows) {
          std::swap(tiling.rows, tiling.columns);
          std::swap(tiling.rowWarps, tiling.columnWarps);
        }
        // A lane should load at least a word at a time.
        if (!large.isTransposed || double(side) * large.bytes >= 4 * kernel::kSideLanes)
          trySplits(tiling);
      }
  return hasAny;
}

/// The factors of a shard lie on chip already.
static void forEachInShard(ProductPlan &plan, MatrixUnit unit, const TargetInfo &target,
                           function_ref<void()> visit) {
  constexpr int64_t kLongest = 64, kLineBytes = 128;
  int64_t depth = std::min<int64_t>(llvm::alignTo(plan.axes[kDepth].extent, kGranule),
                                    kLineBytes / plan.getElementBytes());
  for (int64_t rows = kGranule; rows <= kLongest; rows *= 2)
    for (int64_t columns = kGranule; columns <= kLongest; columns *= 2) {
      Tiling tiling{unit, rows, columns, depth};
      tiling.isDirect = true;
      if (setTiling(plan, tiling, target).empty())
        visit();
    }
}

/// Calls `visit` with each candidate for a unit as the plan's tiling. Where direct ones serve, the
/// best of them has always been the fastest.
static void forEachTiling(ProductPlan &plan, MatrixUnit unit, const TargetInfo &target,
                          function_ref<void()> visit) {
  if (unit == MatrixUnit::Wgmma && !target.isOneBlock)
    forEachBulk(plan, target, visit);
  orient(plan, /*isBulk=*/false);
  if (target.isOneBlock)
    forEachInShard(plan, unit, target, visit);
  else if (unit != MatrixUnit::MmaSync || !forEachDirect(plan, target, visit))
    forEachShape(plan, unit, [&](Tiling shape) { forEachDepth(plan, shape, target, visit); });
}

llvm::Expected<double> hlogpu::chooseTiling(ProductPlan &plan, const TargetInfo &target,
                                            kernel::TilingAttr given) {
  SmallVector<MatrixUnit, 3> units = getUnits(plan, target);
  auto estimate = [&] { return estimateProduct(plan, target); };
  if (given) {
    StringRef fault = llvm::is_contained(units, given.getUnit())
                          ? setTiling(plan, Tiling::get(given), target)
                          : "the target has no such unit for these factors and their precision";
    if (!fault.empty())
      return llvm::createStringError(fault);
    return estimate();
  }

  // TF32 must be worth the bits that it loses.
  constexpr double kTf32Handicap = 1.25;
  Tiling best;
  double least = INFINITY;
  for (MatrixUnit unit : units) {
    // Several chains may compute one inner product, and all must round it alike.
    if (unit == MatrixUnit::Fma && !std::isinf(least) && (!plan.element.isF32() || plan.chain))
      break;
    double handicap = kernel::roundsFactors(unit, plan.element) ? kTf32Handicap : 1;
    forEachTiling(plan, unit, target, [&] {
      if (double time = estimate() * handicap; time < least)
        std::tie(least, best) = std::tie(time, plan.tiling);
    });
  }
  if (std::isinf(least))
    return llvm::createStringError("no tiling fits the target");
  setTiling(plan, best, target);
  return estimate();
}

SmallVector<Tiling> hlogpu::rankTilings(ProductPlan plan, const TargetInfo &target) {
  std::multimap<double, Tiling> ranked;
  forEachTiling(plan, plan.tiling.unit, target,
                [&] { ranked.emplace(estimateProduct(plan, target), plan.tiling); });
  return llvm::to_vector(llvm::make_second_range(ranked));
}
