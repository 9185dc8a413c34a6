#include "HloGpu/Dialect/Kernel/Tiles.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"

using namespace mlir;
using namespace hlogpu;
using namespace hlogpu::kernel;

Tiling Tiling::get(TilingAttr a) {
  return {a.getUnit(),       a.getRows(),
          a.getColumns(),    a.getDepth(),
          a.getRowWarps(),   a.getColumnWarps(),
          a.getStages(),     a.getSplits(),
          a.getBulk(),       a.getDirect(),
          a.getDepthWarps(), a.getCluster(),
          a.getTeams(),      {a.getMulticastLeft(), a.getMulticastRight()}};
}

TilingAttr Tiling::getAttr(MLIRContext *context) const {
  return TilingAttr::get(context, unit, rows, columns, depth, rowWarps, columnWarps, stages, splits,
                         isBulk, isDirect, depthWarps, isCluster, teams, multicasts[0],
                         multicasts[1]);
}

StringRef Tiling::findFault(Type element) const {
  bool isHalf = element.isF16() || element.isBF16(), isByte = element.isSignlessInteger(8);
  bool takesF32 = !isAmdUnit(unit) || unit == MatrixUnit::Mfma;
  if (unit == MatrixUnit::Fma ? !element.isIntOrFloat() || element.isInteger(1)
                              : !isHalf && !isByte && !(takesF32 && element.isF32()))
    return "the unit does not multiply this type";
  // It would cut an f32 short, where a bulk copy rounds it.
  if (unit == MatrixUnit::Wgmma && !isHalf && !isBulk)
    return "wgmma needs bulk copies for this type";
  if (isDirect && unit != MatrixUnit::MmaSync)
    return "only mma_sync takes both factors from registers";
  if (isByte && (rows | columns | depth / depthWarps) % (2 * kGranule))
    return "a tile of bytes needs multiples of 32";
  constexpr int64_t kWidest = 256, kPanel = 64;
  if (unit == MatrixUnit::Wgmma && (rowWarps % kWarpGroup || columns / columnWarps > kWidest ||
                                    (columnWarps > 1 && columns / columnWarps % kPanel)))
    return "wgmma needs groups of 4 row warps, with up to 256 columns that start at a multiple of "
           "64";
  return {};
}

LogicalResult TilingAttr::verify(function_ref<InFlightDiagnostic()> emitError, MatrixUnit,
                                 int64_t rows, int64_t columns, int64_t depth, int64_t rowWarps,
                                 int64_t columnWarps, int64_t stages, int64_t splits, bool bulk,
                                 bool direct, int64_t depthWarps, bool, int64_t teams,
                                 bool multicastLeft, bool multicastRight) {
  constexpr int64_t kLargest = 1024;
  auto [least, most] =
      std::minmax({rows, columns, depth, rowWarps, columnWarps, depthWarps, stages, splits});
  if (least < 1 || most > kLargest)
    return emitError() << "every figure of a tiling must be from 1 to " << kLargest;
  if (int64_t warps = rowWarps * columnWarps * depthWarps; !bulk && !llvm::isPowerOf2_64(warps))
    return emitError() << "the warps must be a power of two, but are " << warps;
  if (teams < 1 || teams > 1 + bulk)
    return emitError() << "a block has one team, or two with bulk copies, but here " << teams;
  if (multicastLeft + multicastRight > bulk)
    return emitError() << "a multicast needs bulk copies, and takes only one factor";
  if (depthWarps > 1 && !direct)
    return emitError() << "only the warps of a direct tiling share the depth";
  if (rows % (kGranule * rowWarps) || columns % (kGranule * columnWarps) ||
      depth % (kGranule * depthWarps))
    return emitError() << "the depth, and the rows and columns of a warp, must be multiples of "
                       << kGranule;
  return success();
}

Type kernel::getSumType(Type element) {
  if (element.getIntOrFloatBitWidth() >= 32)
    return element;
  Builder b(element.getContext());
  return element.isInteger() ? Type(b.getI32Type()) : b.getF32Type();
}

Value SwizzledTile::emitSlot(ImplicitLocOpBuilder &b, Value line, int64_t moreLines, Value position,
                             int64_t further) const {
  constexpr int64_t kPeriod = 8;
  int64_t panel = getPanel(), chunk = 16 / elementBytes;
  auto constant = [&](int64_t value) { return arith::ConstantIndexOp::create(b, value); };
  auto join = [&](Value major, int64_t factor, Value minor) {
    return b.createOrFold<arith::AddIOp>(b.createOrFold<arith::MulIOp>(major, constant(factor)),
                                         minor);
  };
  line = join(line, 1, constant(moreLines % kPeriod));
  position = join(position, 1, constant(further % panel));
  Value plain = join(line, panel, b.createOrFold<arith::RemUIOp>(position, constant(panel)));
  Value flips = b.createOrFold<arith::AndIOp>(
      b.createOrFold<arith::DivUIOp>(plain, constant(kPeriod)), constant(panel - chunk));
  Value slot = join(b.createOrFold<arith::DivUIOp>(position, constant(panel)), lines * panel,
                    b.createOrFold<arith::XOrIOp>(plain, flips));
  return join(slot, 1, constant((further / panel * lines + moreLines / kPeriod * kPeriod) * panel));
}

SumLayout::SumLayout(const Tiling &tiling, int64_t warpSize) {
  // AMD's units are given the operands the other way round, so that a lane has part of a row too.
  switch (tiling.unit) {
  case MatrixUnit::Fma:
    rows.lane = {4, warpSize / 4, 1}, columns.lane = {1, 4, 4};
    break;
  case MatrixUnit::MmaSync:
  case MatrixUnit::Wgmma:
    rows.lane = {4, 8, 1}, columns.lane = {1, 4, 2};
    break;
  case MatrixUnit::Mfma:
    rows.lane = {1, 16, 1}, columns.lane = {16, 4, 4};
    break;
  case MatrixUnit::Wmma:
    rows.lane = {1, 16, 1}, columns.lane = {16, 2, 1};
    break;
  case MatrixUnit::WmmaRdna4:
    rows.lane = {1, 16, 1}, columns.lane = {16, 2, 8};
    break;
  }
  rows.warp = {warpSize, tiling.rowWarps, kGranule};
  columns.warp = {warpSize * tiling.rowWarps, tiling.columnWarps,
                  tiling.columns / tiling.columnWarps};
  for (int64_t band = 0; band < tiling.rows; band += kGranule * tiling.rowWarps)
    for (int64_t row = 0; row < kGranule; row += rows.lane.count)
      rows.offsets.push_back(band + row);
  for (int64_t first = 0; first < columns.warp.weight;
       first += columns.lane.count * columns.lane.weight)
    llvm::append_range(columns.offsets, llvm::seq(first, first + columns.lane.weight));
}

SumLayout::SumLayout(const Tiling &tiling, std::array<int64_t, 2> runs) {
  constexpr int64_t kWarpSize = kSideLanes * kDepthLanes;
  rows.lane = {kDepthLanes, kSideLanes, runs[0]}, columns.lane = {1, kDepthLanes, 2 * runs[1]};
  rows.warp = {kWarpSize, tiling.rowWarps, tiling.rows / tiling.rowWarps};
  columns.warp = {kWarpSize * tiling.rowWarps, tiling.columnWarps,
                  tiling.columns / tiling.columnWarps};
  for (Share *share : {&rows, &columns})
    for (int64_t first = 0; first < share->warp.weight;
         first += share->lane.count * share->lane.weight)
      llvm::append_range(share->offsets, llvm::seq(first, first + share->lane.weight));
}

static LogicalResult verifyTiles(Operation *op, MemRefType tiles, Type element) {
  if (!element.isIntOrFloat() ||
      tiles.getElementTypeBitWidth() != element.getIntOrFloatBitWidth() ||
      !gpu::GPUDialect::hasWorkgroupMemoryAddressSpace(tiles))
    return op->emitOpError() << "has tiles in " << tiles
                             << ", expected shared memory with elements as wide as " << element;
  return success();
}

LogicalResult MmaOp::verify() {
  Tiling tiling = Tiling::get(getTiling());
  if (failed(verifyTiles(*this, getTiles().getType(), getElement())))
    return failure();
  if (StringRef fault = tiling.findFault(getElement()); !fault.empty())
    return emitOpError() << "cannot run on " << getElement() << ": " << fault;
  if (getAsync() && tiling.unit != MatrixUnit::Wgmma)
    return emitOpError("can be async only on wgmma");
  if (tiling.unit == MatrixUnit::Wgmma && getElement().getIntOrFloatBitWidth() != 16 &&
      (getLhsTransposed() || getRhsTransposed() || !getLhs().getType().isIndex()))
    return emitOpError("needs 16-bit factors on wgmma, or two tiles that are not transposed");
  // Only `fma` serves both sizes of a warp.
  for (int64_t warpSize : {32, 64}) {
    SumLayout layout(tiling, warpSize);
    auto held = VectorType::get(layout.rows.size() * tiling.depth / layout.columns.lane.count,
                                getElement());
    if (getType() == VectorType::get(layout.size(), getSumType(getElement())) &&
        (getLhs().getType().isIndex() || (getLhs().getType() == held && !getElement().isInteger())))
      return success();
  }
  return emitOpError() << "has sums in " << getType() << " and a left factor in "
                       << getLhs().getType() << ", which are not a thread's share of "
                       << getTiling();
}

LogicalResult WarpMmaOp::verify() {
  Tiling tiling = Tiling::get(getTiling());
  Type element = getLhs().getType().getElementType();
  if (tiling.unit != MatrixUnit::MmaSync ||
      tiling.rowWarps * tiling.columnWarps * tiling.depthWarps > 1)
    return emitOpError("needs the tiling of one warp of mma_sync");
  if (StringRef fault = tiling.findFault(element); !fault.empty())
    return emitOpError() << "cannot run on " << element << ": " << fault;
  auto getShare = [](int64_t elements, Type type) {
    return VectorType::get(elements / (kSideLanes * kDepthLanes), type);
  };
  if (getType() != getShare(tiling.rows * tiling.columns, getSumType(element)) ||
      getLhs().getType() != getShare(tiling.rows * tiling.depth, element) ||
      getRhs().getType() != getShare(tiling.columns * tiling.depth, element))
    return emitOpError() << "has operands that are not a lane's share of " << getTiling();
  return success();
}

LogicalResult CopyOp::verify() {
  MemRefType tiles = getTiles().getType();
  int64_t bits = int64_t(getCount()) * tiles.getElementTypeBitWidth();
  if (!llvm::is_contained({32, 64, 128}, bits))
    return emitOpError() << "copies " << bits << " bits, expected 32, 64 or 128";
  return verifyTiles(*this, tiles, getSource().getType().getElementType());
}

SwizzledTile kernel::getLayout(TensorMapOp map) {
  return {map.getTile()[0], map.getTile()[1],
          map.getTiles().getType().getElementTypeBitWidth() / 8};
}

LogicalResult TensorMapOp::verify() {
  SwizzledTile layout = getLayout(*this);
  if (!llvm::is_contained({1, 2, 4}, layout.elementBytes) || layout.lines < 1 ||
      layout.lines > kMostBulkLines || layout.length < 1 ||
      layout.length * layout.elementBytes % 32)
    return emitOpError() << "needs tiles of up to " << kMostBulkLines
                         << " lines, each a multiple of 32 bytes in elements of 1, 2 or 4";
  if (getMulticast() && layout.lines % kGranule)
    return emitOpError() << "needs a multiple of " << kGranule << " lines for a multicast";
  if (*llvm::min_element(getSizes()) < 1 || *llvm::max_element(getSizes()) > INT32_MAX ||
      llvm::any_of(getStrides(),
                   [&](int64_t n) { return n < 1 || n % (16 / layout.elementBytes); }))
    return emitOpError("needs positive 32-bit sizes, and strides that are multiples of 16 bytes");
  return verifyTiles(*this, getTiles().getType(), getSource().getType().getElementType());
}

LogicalResult BulkCopyOp::verify() {
  if (!getMap().getDefiningOp<TensorMapOp>())
    return emitOpError("needs the result of a 'kernel.tensor_map'");
  return success();
}
