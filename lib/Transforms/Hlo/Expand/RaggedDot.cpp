//===- RaggedDot.cpp - Products whose rows, or whose sums, fall into groups ===//
//
// The ragged dimension is cut into tiles that each lie in one group, which gives a batch of plain
// products. Its size is known: only the last tile of a group can be partly used. Where that would
// save little, one dense product takes a masked copy of the left factor for each group.
//
//===----------------------------------------------------------------------===//

#include "Library.h"

#include "HloGpu/Support/Sizes.h"

#include <bit>

using namespace mlir;
using namespace hlogpu;
using namespace hlogpu::hlo;
using namespace hlogpu::array;

namespace {

Array sum(Array x, int64_t dim) {
  return x.reduce(AddOp::getOperationName(), full(x.getBuilder(), {}, x.getElement(), 0), dim);
}

/// Along the last dimension, the sum of each element and those before it.
Array sumUpTo(Array x) {
  array::Builder &b = x.getBuilder();
  int64_t last = x.getRank() - 1;
  SmallVector<int64_t> pairs(x.getSizes());
  pairs.push_back(pairs.back());
  Array isEarlier =
      iota(b, pairs, b.getI32Type(), last) <= iota(b, pairs, b.getI32Type(), last + 1);
  return sum(select(isEarlier, x.broadcast(pairs, llvm::to_vector(llvm::seq(last + 1))), 0), last);
}

/// For each of the `positions`, how many of the `ends` are not after it.
Array countReached(Array ends, Array positions) {
  std::array pairs{positions.getSizes()[0], ends.getSizes()[0]};
  return sum((ends.broadcast(pairs, 1) <= positions.broadcast(pairs, 0)).convert(ends.getElement()),
             1);
}

/// Keeps the elements for which `holds`, which has some of their dimensions.
Array keep(Array x, Array holds, Ints dims) {
  return select(holds.broadcast(x.getSizes(), dims), x, 0);
}

/// `lhs` once for each group, along a new first dimension, with zeros outside that group.
Array maskGroups(RaggedDotOp op, Array lhs, Array groupSizes) {
  array::Builder &b = lhs.getBuilder();
  Type index = b.getI64Type();
  Array counts = groupSizes.convert(index);
  Array ends = sumUpTo(counts);
  SmallVector<int64_t> sizes{counts.getSizes().back()};
  llvm::append_range(sizes, lhs.getSizes());
  SmallVector<int64_t> dims =
      llvm::map_to_vector(op.getOuterDimensions(), [](int64_t dim) { return dim + 1; });
  dims.push_back(0);
  Array position =
      iota(b, sizes, index, op.getRaggedDotDimensionNumbers().getLhsRaggedDimensions()[0] + 1);
  return select((position >= (ends - counts).broadcast(sizes, dims)) &
                    (position < ends.broadcast(sizes, dims)),
                lhs.broadcast(sizes, llvm::to_vector(llvm::seq<int64_t>(1, std::ssize(sizes)))), 0);
}

/// One dense contraction, which does the work of every group for every row.
Array expandDensely(RaggedDotOp op, Array lhs, Array rhs, Array groupSizes) {
  RaggedDotDimensionNumbersAttr dims = op.getRaggedDotDimensionNumbers();
  SmallVector<int64_t> lhsBatch(dims.getLhsBatchingDimensions());
  SmallVector<int64_t> lhsContracted(dims.getLhsContractingDimensions());
  SmallVector<int64_t> rhsContracted(dims.getRhsContractingDimensions());
  int64_t ragged = dims.getLhsRaggedDimensions()[0];
  bool isContracted = llvm::is_contained(lhsContracted, ragged);
  if (!llvm::is_contained(lhsBatch, ragged)) {
    lhs = maskGroups(op, lhs, groupSizes);
    for (int64_t &dim : llvm::concat<int64_t>(lhsBatch, lhsContracted))
      ++dim;
  }
  for (int64_t group : dims.getRhsGroupDimensions()) {
    lhsContracted.push_back(0);
    rhsContracted.push_back(group);
  }

  // Where the groups stay in the result, the contraction leaves them behind the batch.
  SmallVector<int64_t> sizes(op.getType().getShape());
  auto order = llvm::to_vector(llvm::seq(op.getType().getRank()));
  if (isContracted) {
    std::rotate(sizes.begin(), sizes.begin() + 1, sizes.begin() + lhsBatch.size() + 1);
    std::rotate(order.begin(), order.begin() + lhsBatch.size(),
                order.begin() + lhsBatch.size() + 1);
  }
  auto numbers = DotDimensionNumbersAttr::get(
      op.getContext(), lhsBatch, dims.getRhsBatchingDimensions(), lhsContracted, rhsContracted);
  return lhs
      .make<DotGeneralOp>(RankedTensorType::get(sizes, op.getType().getElementType()), Value(lhs),
                          Value(rhs), numbers, op.getPrecisionConfigAttr(), nullptr)
      .transpose(order);
}

/// A ragged dot with one vector of groups, and without a batch.
class TiledDot {
public:
  TiledDot(RaggedDotOp op, Array lhs, Array rhs)
      : op(op), dims(op.getRaggedDotDimensionNumbers()), b(lhs.getBuilder()), lhs(lhs), rhs(rhs),
        ragged(dims.getLhsRaggedDimensions()[0]), length(lhs.getSizes()[ragged]),
        groups(getSizes(op.getGroupSizes()).back()),
        isSummed(dims.getRhsGroupDimensions().empty()) {
    // Longer tiles multiply more padding. Shorter ones read the weights more often, or leave more
    // partial sums, of which one costs as much as this many terms.
    constexpr int64_t kFewestRows = 16, kMostRows = 128, kTermsPerSum = 800;
    int64_t mean = length / groups;
    int64_t best =
        isSummed ? int64_t(std::sqrt(double(mean * kTermsPerSum))) : std::min(mean, kMostRows);
    tile = std::min<int64_t>(length,
                             std::bit_floor<uint64_t>(std::max(std::min(best, mean), kFewestRows)));
    tiles = std::min(length, (length + groups * (tile - 1)) / tile);
  }

  bool savesWork() const {
    return 2 * tiles * tile <= groups * length && tiles * tile <= INT32_MAX;
  }
  Array expand(Array groupSizes);

private:
  Array count(int64_t end) { return iota(b, end, b.getI32Type(), 0); }
  Array multiply(Array left, Array right, Ints rightSums, Type element);
  /// Where the ragged dimension lies in the result.
  int64_t getRowDim() const {
    return ragged - llvm::count_if(dims.getLhsContractingDimensions(),
                                   [&](int64_t dim) { return dim < ragged; });
  }
  Array placeRows();
  Array sumTiles();

  RaggedDotOp op;
  RaggedDotDimensionNumbersAttr dims;
  array::Builder &b;
  Array lhs, rhs;
  int64_t ragged, length, groups;
  bool isSummed;
  int64_t tile = 0, tiles = 0;
  /// For each group.
  Array begins, ends, firstTiles, tileCounts;
  /// For each tile: its group, its first position, and where it is read, which is earlier at the
  /// end.
  Array owners, firsts, starts;
};

Array TiledDot::expand(Array groupSizes) {
  Array sizes = min(max(groupSizes.convert(b.getI64Type()), 0), double(length));
  Array reach = sumUpTo(sizes);
  begins = min(reach - sizes, double(length)).convert(b.getI32Type());
  ends = min(reach, double(length)).convert(b.getI32Type());
  tileCounts = (ends - begins + double(tile - 1)) / double(tile);
  Array tileEnds = sumUpTo(tileCounts);
  firstTiles = tileEnds - tileCounts;
  owners = countReached(tileEnds, count(tiles));
  firsts = begins.take(0, owners) + (count(tiles) - firstTiles.take(0, owners)) * double(tile);
  starts = min(firsts, double(length - tile));
  return isSummed ? sumTiles() : placeRows();
}

Array TiledDot::multiply(Array left, Array right, Ints rightSums, Type element) {
  auto shift = [](Ints sums) {
    return llvm::map_to_vector(sums, [](int64_t dim) { return dim + 1; });
  };
  SmallVector<int64_t> sizes(op.getType().getShape().drop_front(isSummed));
  if (!isSummed)
    sizes[getRowDim()] = tile;
  sizes.insert(sizes.begin(), tiles);
  auto numbers = DotDimensionNumbersAttr::get(
      op.getContext(), {0}, {0}, shift(dims.getLhsContractingDimensions()), shift(rightSums));
  return left.make<DotGeneralOp>(RankedTensorType::get(sizes, element), Value(left), Value(right),
                                 numbers, op.getPrecisionConfigAttr(), nullptr);
}

/// A tile's rows past its group are multiplied too, and then left behind.
Array TiledDot::placeRows() {
  int64_t group = dims.getRhsGroupDimensions()[0];
  auto sums = llvm::map_to_vector(dims.getRhsContractingDimensions(),
                                  [&](int64_t dim) { return dim - (dim > group); });
  Array products = multiply(lhs.takeRuns(ragged, starts, tile), rhs.take(group, owners), sums,
                            op.getType().getElementType());
  // The rows of all tiles come first, and then go back to their place.
  auto order = llvm::to_vector(llvm::seq(products.getRank()));
  std::rotate(order.begin() + 1, order.begin() + 1 + getRowDim(), order.begin() + 2 + getRowDim());
  products = products.transpose(order);
  SmallVector<int64_t> sizes(products.getSizes().drop_front());
  sizes[0] = tiles * tile;
  auto back = llvm::to_vector(llvm::seq(op.getType().getRank()));
  std::rotate(back.begin(), back.begin() + 1, back.begin() + 1 + getRowDim());
  Array rows = count(length), own = countReached(ends, rows);
  Array number = firstTiles.take(0, own) + (rows - begins.take(0, own)) / double(tile);
  Array places = number * double(tile) + rows - starts.take(0, number);
  return keep(products.reshape(sizes).take(0, places), own < double(groups), 0).transpose(back);
}

/// The tiles of a group are added in order, so that the result repeats bit for bit.
Array TiledDot::sumTiles() {
  std::array shape{tiles, tile};
  Array positions = starts.broadcast(shape, 0) + iota(b, shape, b.getI32Type(), 1);
  Array isOwn = (positions >= firsts.broadcast(shape, 0)) &
                (positions < ends.take(0, owners).broadcast(shape, 0));
  auto cut = [&](Array x, int64_t dim) {
    return keep(x.takeRuns(dim, starts, tile), isOwn, {0, dim + 1});
  };
  Type element = op.getType().getElementType();
  Type wide = isa<FloatType>(element) && getBitWidth(element) < 32 ? b.getF32Type() : element;
  Ints sums = dims.getRhsContractingDimensions();
  Array left = cut(lhs, ragged);
  size_t which = llvm::find(dims.getLhsContractingDimensions(), ragged) -
                 dims.getLhsContractingDimensions().begin();
  Array partials = multiply(left, cut(rhs, sums[which]), sums, wide);

  Array most = tileCounts.reduce(MaxOp::getOperationName(), full(b, {}, b.getI32Type(), 0), 0);
  auto addNext = [&](Array trip, ArrayRef<Array> total) -> SmallVector<Array> {
    Array trips = trip.broadcast(groups);
    return {total[0] +
            keep(partials.take(0, firstTiles + min(trips, tileCounts - 1)), trips < tileCounts, 0)};
  };
  return repeat(b, most, full(b, op.getType().getShape(), wide, 0), addNext)[0].convert(element);
}

} // namespace

Array array::expandRaggedDot(RaggedDotOp op, Array lhs, Array rhs, Array groupSizes) {
  auto isEmpty = [](Array x) { return x.getType().getNumElements() == 0; };
  RaggedDotDimensionNumbersAttr dims = op.getRaggedDotDimensionNumbers();
  if (dims.getLhsBatchingDimensions().empty() && groupSizes.getRank() == 1 && !isEmpty(lhs) &&
      !isEmpty(rhs) && !isEmpty(groupSizes))
    if (TiledDot tiled(op, lhs, rhs); tiled.savesWork())
      return tiled.expand(groupSizes);
  return expandDensely(op, lhs, rhs, groupSizes);
}
