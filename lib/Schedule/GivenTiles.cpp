// Schedules that give each block one of the tiles that the user has chosen.

#include "Planning.h"

using namespace mlir;
using namespace hlogpu;
using kernel::ScheduleAttr;
using kernel::SplitAttr;

/// The largest power of two up to `most` that divides `count`.
static int64_t getEvenPart(int64_t count, int64_t most) { return std::min(count & -count, most); }

/// The tiles are the outer axis, and a block's threads share the elements of one.
static SmallVector<ScheduleAttr> listFlat(kernel::FusionOp fusion, ArrayRef<int64_t> tiles,
                                          int64_t blocks, const TargetInfo &target) {
  Builder b(fusion);
  SmallVector<int64_t> outer;
  for (int64_t dim = 0; dim < std::ssize(tiles); dim += 2)
    outer.push_back(dim);
  auto domain = b.getAttr<kernel::DomainAttr>(
      b.getDenseI64ArrayAttr(llvm::to_vector(llvm::seq<int64_t>(fusion.getNumResults()))),
      b.getDenseI64ArrayAttr(tiles), b.getDenseI64ArrayAttr(outer), false, false);
  int64_t elements = ShapedType::getNumElements(tiles) / blocks;
  SmallVector<ScheduleAttr> schedules;
  for (int64_t vector = 1; vector <= getEvenPart(tiles.back(), 8); vector *= 2)
    for (int64_t threads = target.warpSize; threads <= target.maxThreads; threads *= 2)
      if (threads == target.warpSize || threads * vector <= elements)
        schedules.push_back(b.getAttr<ScheduleAttr>(b.getAttr<SplitAttr>(blocks, 1, 1, 1, 1),
                                                    b.getAttr<SplitAttr>(1, 1, 1, threads, vector),
                                                    false, domain));
  return schedules;
}

/// A tile holds whole rows of a reduction, which the threads go on to combine as in `usual`.
static SmallVector<ScheduleAttr> listRows(ScheduleAttr usual, ArrayRef<int64_t> tiles,
                                          int64_t blocks, const TargetInfo &target) {
  Builder b(usual.getContext());
  kernel::DomainAttr domain = usual.getDomain();
  SplitAttr inner = usual.getInner();
  if (!domain || !domain.getCombines() || domain.getOuter().asArrayRef() != ArrayRef<int64_t>(0) ||
      tiles[0] != blocks || domain.getShape()[0] % blocks != 0)
    return {};
  int64_t rows = domain.getShape()[0] / blocks;
  SmallVector<ScheduleAttr> schedules;
  for (int64_t threads = 1; threads <= getEvenPart(rows, target.maxThreads); threads *= 2)
    for (int64_t along : {inner.getThreads(), std::min(inner.getThreads(), target.warpSize)})
      if (rows / threads <= kernel::kMostInSplit)
        for (int64_t steps : {inner.getSteps() * inner.getThreads() / along, int64_t{1}})
          schedules.push_back(b.getAttr<ScheduleAttr>(
              b.getAttr<SplitAttr>(blocks, 1, rows / threads, threads, 1),
              b.getAttr<SplitAttr>(1, 1, std::min(steps, kernel::kMostInSplit), along,
                                   inner.getVector()),
              false, domain));
  return schedules;
}

ArrayAttr hlogpu::followTiles(kernel::FusionOp fusion, const KernelPlan &usual,
                              ArrayRef<int64_t> tiles, const PlanOptions &options) {
  Builder b(fusion);
  if (tiles.empty() || tiles.size() % 2 ||
      llvm::any_of(tiles, [](int64_t size) { return size < 1; }))
    return nullptr;
  int64_t blocks = 1;
  SmallVector<int64_t> sizes;
  for (size_t dim = 0; dim < tiles.size(); dim += 2) {
    blocks *= tiles[dim];
    sizes.push_back(tiles[dim + 1]);
  }
  SmallVector<Value> roots(fusion.getBody().front().getTerminator()->getOperands());
  FusionScope scope{roots, llvm::IsaPred<BlockArgument>};
  ArrayAttr best;
  double least = INFINITY;
  auto weigh = [&](llvm::Expected<KernelPlan> plan) {
    std::optional<KernelPlan> legal = llvm::expectedToOptional(std::move(plan));
    if (legal && legal->microseconds < least &&
        (!legal->product || legal->product->getBlocks() == blocks)) {
      least = legal->microseconds;
      best = getSchedules(*legal, b.getContext());
    }
  };
  if (std::optional<KernelPlan> tiled = llvm::expectedToOptional(planProduct(scope, options))) {
    const ProductPlan &product = *tiled->product;
    auto isTile = [&](Dim dim, int64_t size) {
      return size >= product.axes[dim].extent || llvm::is_contained(sizes, size);
    };
    for (const kernel::Tiling &tiling : rankTilings(product, options.target))
      if (!best && !tiling.isBulk && tiling.splits == 1 && isTile(kRow, tiling.rows) &&
          isTile(kColumn, tiling.columns))
        weigh(planProduct(scope, options, tiling.getAttr(b.getContext())));
  }
  SmallVector<ScheduleAttr> schedules = listFlat(fusion, tiles, blocks, options.target);
  if (!usual.product)
    schedules.append(
        listRows(usual.getSchedules(b.getContext()).front(), tiles, blocks, options.target));
  for (ScheduleAttr schedule : schedules)
    weigh(planKernel(scope, options, schedule));
  return best;
}
