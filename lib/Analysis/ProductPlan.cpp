//===- ProductPlan.cpp - The layout of a product's tiles ------------------===//

#include "HloGpu/Analysis/ProductPlan.h"

using namespace mlir;
using namespace hlogpu;
using kernel::kGranule;
using kernel::Tiling;

Nodes ProductPlan::getTerms() const {
  Nodes roots{chain->term};
  for (const Output &output : chain->outputs)
    roots.append(Part::getRoots(output));
  if (chain->summand)
    roots.push_back(*chain->summand);
  if (chain->sibling)
    roots.push_back(chain->sibling->term);
  if (softmax && softmax->scaling)
    roots.push_back(softmax->scaling->back());
  return roots;
}

void ProductPlan::swapSides() {
  std::swap(axes[kRow], axes[kColumn]);
  std::swap(limits[kRow], limits[kColumn]);
  std::swap(part.axes[kOuter], part.axes[kInner]);
  std::swap(factors[0], factors[1]);
  std::swap(factors[0].kept, factors[1].kept);
  isTransposed = !isTransposed;
  isSwapped = !isSwapped;
}

int64_t ProductPlan::getTile(Dim dim) const {
  return dim >= kFeature ? int64_t(llvm::alignTo(axes[dim].extent, kGranule))
                         : PerDim<int64_t>{1, tiling.rows, tiling.columns, tiling.depth}[dim];
}

size_t ProductPlan::getRightSlot() const {
  bool isShared =
      chain && chain->sharing && tiling.columns == getTile(factors[*chain->sharing].summed);
  return isShared ? *chain->sharing : factors.size() - 1;
}

ArrayRef<Factor> ProductPlan::getStreamed() const {
  return ArrayRef(factors).drop_back(getRightSlot() + 1 < factors.size());
}

SmallVector<Factor *> ProductPlan::getFactors() {
  SmallVector<Factor *> all(llvm::make_pointer_range(factors));
  if (chain)
    llvm::append_range(all, llvm::make_pointer_range(chain->held));
  return all;
}

bool ProductPlan::needsTiles() const {
  constexpr double kManyProducts = 1 << 22;
  constexpr int64_t kFewLines = 8, kShortDepth = 32;
  double products = double(axes[kBatch].extent * axes[kRow].extent) * double(axes[kDepth].extent);
  int64_t across = axes[kColumn].extent;
  for (const Factor &held : getHeld())
    across += axes[held.summed].extent;
  products *= double(across);
  // The few tiles of a deep product must be split, and then wait long for each other.
  constexpr double kDeepShare = 4;
  auto depth = double(axes[kDepth].extent);
  bool isDeep = depth > products / depth;
  return softmax || (products >= kManyProducts * (isDeep ? kDeepShare : 1) &&
                     axes[kDepth].extent >= kShortDepth &&
                     std::min(axes[kRow].extent, axes[kColumn].extent) >= kFewLines);
}

Tiling ProductPlan::getInnerTiling(const Factor &held) const {
  return {tiling.unit, tiling.rows, tiling.depth, getTile(held.summed), tiling.rowWarps};
}

int64_t ProductPlan::getSideRun(const Factor &factor) const {
  int64_t warps = factor.kept == kRow ? tiling.rowWarps : tiling.columnWarps;
  int64_t each = getTile(factor.kept) / warps / kernel::kSideLanes;
  // A lone warp stores its results from its registers, so they should be neighbours too.
  bool isStored = getSumWarps() == 1 && factor.kept == getResultOrder()[kInner];
  return factor.isTransposed || isStored ? std::gcd(factor.vector, each) : 1;
}

int64_t ProductPlan::getDepthRun() const {
  int64_t run = 1, each = tiling.depth / tiling.depthWarps / kernel::kDepthLanes;
  for (const Factor &factor : factors)
    run = std::max(run, factor.isTransposed ? 1 : std::gcd(factor.vector, each));
  return run;
}

int64_t ProductPlan::getHeldStages() const {
  constexpr int64_t kSmallBytes = 48 << 10;
  int64_t bytes = 0;
  for (const Factor &factor : getHeld())
    bytes += getLayout(factor).getSize() * getElementBytes();
  return tiling.isBulk && hasHeldMatrices() && bytes <= kSmallBytes ? 2 : 1;
}

int64_t ProductPlan::getHeldSize(size_t count) const {
  int64_t size = 0;
  for (const Factor &factor : getHeld().take_front(count))
    size += getLayout(factor).getSize();
  return size * getHeldStages();
}

int64_t ProductPlan::getStagesStart(size_t number) const {
  if (tiling.isDirect)
    return 0;
  int64_t size = getHeldSize();
  for (const Factor &factor : getStreamed().take_front(number))
    size += getLayout(factor).getSize() * getStages(factor);
  return size;
}

/// Takes as many bands of rows at a time as fit where the factors were. The padding spreads the
/// stores of a warp over all banks.
ProductPlan::Handover ProductPlan::getHandover() const {
  bool isShared = !splitsThroughMemory();
  for (int64_t rows = tiling.rows;; rows /= 2) {
    int64_t pitch = isTransposed ? rows + 4 * isShared : tiling.columns + 8 * isShared;
    int64_t sums = pitch * (isTransposed ? tiling.columns : rows);
    Handover handover{rows, isTransposed ? 1 : pitch, isTransposed ? pitch : 1, sums,
                      sums + (hasTotals() ? 2 * rows : 0)};
    if (tiling.splits > 1 || tiling.isDirect || rows % (2 * kGranule * tiling.rowWarps) ||
        handover.size * getSumBytes() <= getFactorsSize() * getElementBytes())
      return handover;
  }
}

int64_t ProductPlan::getSharedSize() const {
  int64_t handover = tiling.splits == 1 && !tiling.isBulk ? getHandover().size : 0;
  return std::max<int64_t>({1, getFactorsSize(), handover * getSumBytes() / getElementBytes()});
}

int64_t ProductPlan::getSharedBytes() const {
  int64_t exchanged = (tiling.depthWarps - 1) * tiling.rows * tiling.columns +
                      (getCluster() > 1 ? getHandover().size : 0) +
                      tiling.teams * getBandSumsSize();
  // The mbarriers of bulk copies push the tiles on to their next alignment.
  return getSharedSize() * getElementBytes() + exchanged * getSumBytes() +
         (tiling.isBulk || exchanged ? kernel::kTileAlignment : 0);
}
