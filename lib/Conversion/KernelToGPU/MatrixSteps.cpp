//===- MatrixSteps.cpp - The matrix steps without a matrix unit -----------===//
//
// This serves the simulator, and on a GPU the types that no unit multiplies exactly.
//
//===----------------------------------------------------------------------===//

#include "HloGpu/Conversion/MatrixSteps.h"

#include "MatrixBuilder.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace hlogpu;

static SmallVector<Scalars> splitRows(ArrayRef<Value> scalars, int64_t rows) {
  size_t length = scalars.size() / rows;
  return llvm::map_to_vector(
      llvm::seq(rows), [&](int64_t row) { return Scalars(scalars.slice(row * length, length)); });
}

MatrixBuilder::MatrixBuilder(kernel::MmaOp op, int64_t warpSize)
    : BlockBuilder(op, /*threads=*/0, warpSize), op(op), tiles(op.getTiles()),
      tiling(kernel::Tiling::get(op.getTiling())), layout(tiling, warpSize),
      element(op.getElement()) {
  auto getTile = [&](Value start, int64_t side, bool isTransposed) {
    return Tile{start,
                {isTransposed ? tiling.depth : side, isTransposed ? side : tiling.depth,
                 element.getIntOrFloatBitWidth() / 8},
                isTransposed};
  };
  bool isHeld = !op.getLhs().getType().isIndex();
  lhs = getTile(isHeld ? Value() : op.getLhs(), tiling.rows, op.getLhsTransposed());
  rhs = getTile(op.getRhs(), tiling.columns, op.getRhsTransposed());
  sums = splitRows(unpack(op.getSums()), layout.rows.size());
  if (isHeld)
    held = splitRows(unpack(op.getLhs()), layout.rows.size());
}

MatrixBuilder::MatrixBuilder(kernel::WarpMmaOp op)
    : BlockBuilder(op, /*threads=*/0, kernel::kSideLanes * kernel::kDepthLanes), op(op),
      tiling(kernel::Tiling::get(op.getTiling())), layout(tiling, warpSize),
      element(getElementTypeOrSelf(op.getLhs())) {
  sums = splitRows(unpack(op.getSums()), layout.rows.size());
  held = splitRows(unpack(op.getLhs()), layout.rows.size());
  heldRight = splitRows(unpack(op.getRhs()), tiling.columns / kernel::kSideLanes);
}

Value MatrixBuilder::getDigit(kernel::Share::Digit digit) {
  return join(rem(div(thread, digit.stride), digit.count), digit.weight, index(0));
}

Value MatrixBuilder::getSlot(const Tile &tile, Place side, Place depth) {
  if (tile.isTransposed)
    std::swap(side, depth);
  return join(tile.start, 1,
              tile.layout.emitSlot(*this, side.own, side.constant, depth.own, depth.constant));
}

Scalars MatrixBuilder::read(const Tile &tile, Place side, Place depth, int64_t count,
                            bool isAlongDepth) {
  int64_t bytes = tile.layout.elementBytes;
  int64_t width = isAlongDepth == tile.isTransposed ? 1 : std::min(count, 16 / bytes);
  Scalars scalars;
  for (; std::ssize(scalars) < count; (isAlongDepth ? depth : side).constant += width) {
    Value slot = getSlot(tile, side, depth);
    auto type = VectorType::get(width, getElementTypeOrSelf(tiles));
    Value bits = vector::LoadOp::create(*this, type, tiles, slot, /*nontemporal=*/false,
                                        llvm::Align(width * bytes));
    scalars.append(unpack(createOrFold<arith::BitcastOp>(type.clone(element), bits)));
  }
  return scalars;
}

Scalars MatrixBuilder::unpack(Value vector) {
  return Scalars(vector::ToElementsOp::create(*this, vector).getResults());
}

Value MatrixBuilder::pack(ValueRange scalars) {
  return vector::FromElementsOp::create(
      *this, VectorType::get(int64_t(scalars.size()), scalars.front().getType()), scalars);
}

void MatrixBuilder::finish() {
  Scalars all;
  for (const Scalars &row : sums)
    all.append(row);
  op->getResult(0).replaceAllUsesWith(pack(all));
  op->erase();
}

/// The elements of the thread's rows or columns, for `count` positions along the depth.
static SmallVector<Scalars> readShare(MatrixBuilder &b, const MatrixBuilder::Tile &tile,
                                      const kernel::Share &share, MatrixBuilder::Place depth,
                                      int64_t count) {
  Value first = b.join(b.getDigit(share.lane), 1, b.getDigit(share.warp));
  SmallVector<Scalars> byDepth(count);
  if (!tile.isTransposed) {
    for (int64_t offset : share.offsets)
      for (auto [line, value] :
           llvm::zip_equal(byDepth, b.read(tile, {first, offset}, depth, count)))
        line.push_back(value);
    return byDepth;
  }
  for (auto [step, line] : llvm::enumerate(byDepth))
    while (std::ssize(line) < share.size())
      line.append(b.read(tile, {first, share.offsets[line.size()]},
                         {depth.own, depth.constant + int64_t(step)}, share.lane.weight,
                         /*isAlongDepth=*/false));
  return byDepth;
}

/// To 11 bits, with ties away from zero, as a matrix unit gets its f32 factors. From sm_90 on,
/// the real conversion rounds ties to even.
static Value roundToTf32(MatrixBuilder &b, Value factors) {
  b.op->getParentOfType<gpu::GPUModuleOp>()->setAttr(kRoundsAttr, b.getBoolAttr(true));
  auto words = cast<VectorType>(factors.getType()).clone(b.getI32Type());
  auto word = [&](int32_t x) {
    return arith::ConstantOp::create(b, DenseElementsAttr::get(words, x));
  };
  Value bits = arith::AddIOp::create(b, arith::BitcastOp::create(b, words, factors), word(0x1000));
  bits = arith::AndIOp::create(b, bits, word(-0x2000));
  Value isNaN = arith::CmpFOp::create(b, arith::CmpFPredicate::UNO, factors, factors);
  return arith::SelectOp::create(b, isNaN, factors,
                                 arith::BitcastOp::create(b, factors.getType(), bits));
}

/// The elements of the thread's columns in a right factor that the lanes hold, at one position of
/// number `lane` of those along the depth.
static Scalars fetchHeldRight(MatrixBuilder &b, Value lane, int64_t position) {
  Scalars values;
  for (int64_t offset : b.layout.columns.offsets) {
    Value holder = b.add(b.getDigit(b.layout.columns.lane), offset % kernel::kSideLanes);
    values.append(b.shuffle(b.heldRight[offset / kernel::kSideLanes][position],
                            gpu::ShuffleMode::IDX, b.join(holder, kernel::kDepthLanes, lane)));
  }
  return values;
}

/// Adds the products of some positions along the depth to one vector of sums for each row.
static Scalars advance(MatrixBuilder &b, ArrayRef<Scalars> left, ArrayRef<Scalars> right,
                       ValueRange sums) {
  auto type = cast<VectorType>(sums.front().getType());
  bool isFloat = isa<FloatType>(b.element);
  auto widen = [&](ValueRange scalars) -> Value {
    Value narrow = b.pack(scalars);
    Type wide = cast<VectorType>(narrow.getType()).clone(type.getElementType());
    if (kernel::roundsFactors(b.tiling.unit, b.element))
      return roundToTf32(b, narrow);
    if (wide == narrow.getType())
      return narrow;
    return isFloat ? Value(arith::ExtFOp::create(b, wide, narrow))
                   : arith::ExtSIOp::create(b, wide, narrow);
  };
  Scalars next(sums);
  for (auto [column, row] : llvm::zip_equal(left, right)) {
    Value y = widen(row);
    for (auto [sum, scalar] : llvm::zip_equal(next, b.unpack(widen(column)))) {
      Value x = vector::BroadcastOp::create(b, type, scalar);
      sum = isFloat ? Value(math::FmaOp::create(b, x, y, sum))
                    : arith::AddIOp::create(b, sum, arith::MulIOp::create(b, x, y));
    }
  }
  return next;
}

void hlogpu::expandPortably(MatrixBuilder b) {
  Scalars sums = llvm::map_to_vector<2>(b.sums, [&](const Scalars &row) { return b.pack(row); });
  auto repeat = [&](int64_t end, int64_t step, function_ref<Scalars(Value, ValueRange)> body) {
    auto loop = scf::ForOp::create(b, b.index(0), b.index(end), b.index(step), sums);
    OpBuilder::InsertionGuard restore(b);
    b.setInsertionPointToStart(loop.getBody());
    scf::YieldOp::create(b, body(loop.getInductionVar(), loop.getRegionIterArgs()));
    sums = loop.getResults();
  };
  if (b.lhs.start) {
    constexpr int64_t kRun = 4;
    repeat(b.tiling.depth, kRun, [&](Value depth, ValueRange before) {
      SmallVector<Scalars> right = readShare(b, b.rhs, b.layout.columns, {depth}, kRun);
      return advance(b, readShare(b, b.lhs, b.layout.rows, {depth}, kRun), right, before);
    });
  } else {
    // The lanes of a row hold its positions in turn, a run of them each.
    auto [stride, lanes, run] = b.layout.columns.lane;
    Value firstLane = b.join(b.getDigit({stride, lanes, stride}), -1, b.rem(b.thread, b.warpSize));
    for (int64_t first = 0; first < std::ssize(b.held.front()); first += run)
      repeat(lanes, 1, [&](Value lane, ValueRange before) {
        SmallVector<Scalars> left, right;
        if (b.rhs.start)
          right = readShare(b, b.rhs, b.layout.columns,
                            {b.join(lane, run, b.index(0)), first * lanes}, run);
        for (int64_t position : llvm::seq(first, first + run)) {
          left.push_back(b.shuffle(
              llvm::map_to_vector(b.held, [&](const Scalars &row) { return row[position]; }),
              gpu::ShuffleMode::IDX, b.join(lane, stride, firstLane)));
          if (!b.rhs.start)
            right.push_back(fetchHeldRight(b, lane, position));
        }
        return advance(b, left, right, before);
      });
  }
  b.sums = llvm::map_to_vector(sums, [&](Value row) { return b.unpack(row); });
  b.finish();
}

static void copyAtOnce(kernel::CopyOp op) {
  ImplicitLocOpBuilder b(op.getLoc(), op);
  auto type = VectorType::get(int64_t(op.getCount()), getElementTypeOrSelf(op.getTiles()));
  llvm::Align alignment(op.getCount() * type.getElementTypeBitWidth() / 8);
  auto write = [&](Value bits) {
    vector::StoreOp::create(b, bits, op.getTiles(), op.getSlot(), /*nontemporal=*/false, alignment);
  };
  write(arith::ConstantOp::create(b, b.getZeroAttr(type)));
  b.setInsertionPointToStart(scf::IfOp::create(b, op.getValid()).thenBlock());
  Value data =
      vector::LoadOp::create(b, type.clone(getElementTypeOrSelf(op.getSource())), op.getSource(),
                             op.getOffset(), /*nontemporal=*/false, alignment);
  write(b.createOrFold<arith::BitcastOp>(type, data));
}

static void copyAtOnce(kernel::BulkCopyOp op) {
  BlockBuilder b(op, /*threads=*/0, /*warpSize=*/0);
  auto map = op.getMap().getDefiningOp<kernel::TensorMapOp>();
  kernel::SwizzledTile layout = kernel::getLayout(map);
  auto loop = scf::ForOp::create(b, b.index(0), b.index(layout.lines * layout.length), b.index(1));
  kernel::ArriveOp::create(b, op.getGates(), op.getIndex(), /*alone=*/true);

  b.setInsertionPointToStart(loop.getBody());
  Value line = b.div(loop.getInductionVar(), layout.length);
  Value position = b.rem(loop.getInductionVar(), layout.length);
  Value slot = b.join(op.getSlot(), 1, layout.emitSlot(b, line, 0, position, 0));
  Type bits = getElementTypeOrSelf(map.getTiles());
  b.store(Value(arith::ConstantOp::create(b, b.getZeroAttr(bits))), map.getTiles(), slot);
  std::array place{Value(op.getMatrix()), b.join(op.getLine(), 1, line),
                   b.join(op.getPosition(), 1, position)};
  for (auto [coordinate, size] : llvm::zip_equal(place, map.getSizes()))
    b.setInsertionPointToStart(scf::IfOp::create(b, b.isBelow(coordinate, size)).thenBlock());
  Value offset =
      b.join(place[0], map.getStrides()[0], b.join(place[1], map.getStrides()[1], place[2]));
  Value element = memref::LoadOp::create(b, map.getSource(), offset);
  b.store(b.createOrFold<arith::BitcastOp>(bits, element), map.getTiles(), slot);
}

void hlogpu::expandMatrixStepsPortably(Operation *kernels, int64_t warpSize) {
  kernels->getContext()->loadDialect<math::MathDialect, scf::SCFDialect, vector::VectorDialect>();
  kernels->walk([&](Operation *op) {
    if (auto step = dyn_cast<kernel::MmaOp>(op))
      return expandPortably({step, warpSize});
    if (auto step = dyn_cast<kernel::WarpMmaOp>(op))
      return expandPortably(MatrixBuilder(step));
    TypeSwitch<Operation *>(op).Case<kernel::CopyOp, kernel::BulkCopyOp>(
        [](auto copy) { copyAtOnce(copy); });
    if (auto await = dyn_cast<kernel::AwaitMmaOp>(op))
      await.replaceAllUsesWith(await.getSums());
    if (OpBuilder b(op); isa<kernel::PublishOp>(op))
      gpu::BarrierOp::create(b, op->getLoc());
    if (isa<kernel::CopyOp, kernel::CommitOp, kernel::PublishOp, kernel::BulkCopyOp,
            kernel::RegistersOp, kernel::AwaitMmaOp, kernel::ScheduleBarrierOp>(op))
      op->erase();
  });
  kernels->walk([](kernel::TensorMapOp map) {
    if (map.use_empty())
      map.erase();
  });
}
