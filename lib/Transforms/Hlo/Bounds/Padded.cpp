#include "Padded.h"

#include "mlir/Dialect/Utils/IndexingUtils.h"

using namespace mlir;
using namespace hlogpu::hlo;

namespace hlogpu::bounds {

Type getStaticType(Type type) {
  auto tensor = dyn_cast<RankedTensorType>(type);
  if (!tensor || tensor.hasStaticShape())
    return type;
  Shape shape = getShape(tensor);
  for (Dim &dim : shape)
    dim.dynamic = false;
  return getTensorType(shape, tensor.getElementType(), getLayout(tensor));
}

Value mergeSizes(Builder &b, Value x, Value y) {
  auto covers = [](Value size, Value other) {
    auto least = size ? size.getDefiningOp<MinOp>() : nullptr;
    return !other || size == other || (least && llvm::is_contained(least->getOperands(), other));
  };
  if (covers(x, y))
    return x;
  return covers(y, x) ? y : Value(min(Array(b, x), Array(b, y)));
}

void unify(MutableArrayRef<Padded> tensors) {
  Sizes sizes = tensors.front().sizes;
  for (const Padded &tensor : tensors)
    for (auto [size, own] : llvm::zip_equal(sizes, tensor.sizes))
      size = mergeSizes(tensor.data.getBuilder(), size, own);
  for (Padded &tensor : tensors)
    tensor.sizes = sizes;
}

Array isBelow(Ints shape, int64_t dim, Array limit) {
  Array position = array::iota(limit.getBuilder(), shape, limit.getElement(), dim);
  return position < limit.broadcast(shape);
}

Array shift(Array x, int64_t dim, Array by, int64_t length) {
  SmallVector<int64_t> none(x.getRank(), 0), edge = none, sizes(x.getSizes());
  edge[dim] = sizes[dim] = length;
  Value zero = array::full(x.getBuilder(), {}, x.getElement(), 0);
  Value wide = x.make<PadOp>(Value(x), zero, edge, edge, none);
  SmallVector<Value> starts(x.getRank(), by.like(0));
  starts[dim] = double(length) - by;
  return x.make<DynamicSliceOp>(wide, starts, sizes);
}

Array getNeutral(Region &body, Array init) {
  Operation *combiner = body.front().back().getOperand(0).getDefiningOp();
  if (!isa_and_nonnull<AddOp, XorOp, MulOp>(combiner) ||
      !std::ranges::is_permutation(llvm::to_vector(combiner->getOperands()), body.getArguments()))
    return init;
  return init.like(isa<MulOp>(combiner) ? 1 : -0.0);
}

Array Padded::getSize(int64_t dim, Type element) const {
  Builder &b = data.getBuilder();
  element = element ? element : b.getI32Type();
  return sizes[dim] ? Array(b, sizes[dim]).convert(element)
                    : array::full(b, {}, element, double(getBound(dim)));
}

SmallVector<int64_t> Padded::getBoundedDims() const {
  return llvm::filter_to_vector(llvm::seq(getRank()),
                                [&](int64_t dim) { return bool(sizes[dim]); });
}

Array Padded::marked() const {
  Array x = data;
  for (int64_t dim : getBoundedDims()) {
    x = x.make<SetDimensionSizeOp>(x.getType(), Value(x), sizes[dim], dim);
    Value(x).getDefiningOp()->setAttr(kAdvisoryAttr, x.getBuilder().getUnitAttr());
  }
  return x;
}

Padded Padded::masked(Ints dims, Array fill) const {
  Padded result = *this;
  for (int64_t dim : dims) {
    if (!std::exchange(result.sizes[dim], nullptr))
      continue;
    Array isLive = isBelow(data.getSizes(), dim, getSize(dim));
    result.data = select(isLive, result.data, fill.broadcast(data.getSizes()));
  }
  return result;
}

Padded Padded::zeroed(Ints dims) const {
  return masked(dims, array::full(data.getBuilder(), {}, data.getElement(), 0));
}

Padded Padded::transposed(Ints permutation) const {
  if (isIdentityPermutation(permutation))
    return *this;
  return {marked().transpose(permutation), applyPermutation(sizes, permutation)};
}

Padded Padded::reversed(int64_t dim) const {
  Array x = data.make<ReverseOp>(Value(marked()), Ints(dim));
  return {sizes[dim] ? shift(x, dim, getSize(dim) - double(getBound(dim)), getBound(dim)) : x,
          sizes};
}

namespace {

/// A shape seen as a table. Its rows are the full dimensions after the last bounded one, and stay
/// in one piece wherever they move.
struct Table {
  explicit Table(Builder &b, Ints bounds, const Sizes &sizes) {
    last = std::ssize(sizes) - 1;
    while (last >= 0 && !sizes[last])
      --last;
    rows = llvm::product_of(bounds.take_front(last + 1), int64_t{1});
    width = llvm::product_of(bounds.drop_front(last + 1), int64_t{1});
    isDense = last < 0 || rows * width == 0 || rows == bounds[last];
    index = b.getIntegerType(llvm::isInt<32>(rows) ? 32 : 64);
  }

  /// `length` rows from each of `starts`.
  Array gather(Array elements, Array starts, int64_t length) const {
    int64_t rank = starts.getRank();
    auto dims = GatherDimensionNumbersAttr::get(index.getContext(), {rank, rank + 1}, {}, {}, {},
                                                {0}, rank);
    return starts.make<GatherOp>(Value(elements.reshape({rows, width})), Value(starts), dims,
                                 Ints{length, width});
  }

  int64_t last, rows, width;
  /// Whether the live rows come first as they are.
  bool isDense;
  Type index;
};

} // namespace

Array Padded::pack() const {
  Builder &b = data.getBuilder();
  Table table(b, data.getSizes(), sizes);
  if (table.isDense)
    return marked().reshape(table.rows * table.width);

  // With sizes 2 x 2 of 4 x 3, packed row 3 is at (1, 1), which is padded row 4.
  Array rest = array::iota(b, table.rows, table.index, 0), source = rest.like(0);
  Array count = getSize(0, table.index);
  int64_t stride = 1;
  for (int64_t dim = table.last; dim > 0; stride *= getBound(dim--)) {
    Array size = getSize(dim, table.index), divisor = max(size, 1).broadcast(table.rows);
    Array next = rest / divisor;
    source = source + (rest - next * divisor) * double(stride);
    rest = next;
    count = count * size;
  }
  Padded packed = whole(table.gather(data, source + rest * double(stride), 1));
  if (table.index.isInteger(32))
    packed.sizes[0] = count;
  return packed.marked().reshape(table.rows * table.width);
}

Array getUnwritten(Builder &b, int64_t length, Type element) {
  return Padded{array::full(b, length, element, 0), {array::full(b, {}, b.getI32Type(), 0)}}
      .marked();
}

bool Padded::isBetterScattered() const {
  constexpr size_t kMaxSearch = 64;
  Table table(data.getBuilder(), data.getSizes(), sizes);
  if (table.isDense || table.width > 1 || !table.index.isInteger(32))
    return false;
  llvm::SmallSetVector<Value, 16> sources;
  sources.insert(data);
  for (size_t next = 0; next < std::min(sources.size(), kMaxSearch); ++next) {
    Operation *op = sources[next].getDefiningOp();
    if (isa_and_nonnull<ReduceOp, ScanOp>(op) &&
        cast<ShapedType>(op->getOperand(0).getType()).getShape() == data.getSizes())
      return true;
    if (op && (isElementwise(op) || isa<BroadcastInDimOp, ReshapeOp, SetDimensionSizeOp>(op)))
      sources.insert_range(op->getOperands());
  }
  return false;
}

Array Padded::scatterInto(Array flat) const {
  Builder &b = data.getBuilder();
  Ints bounds = data.getSizes();
  Array place = array::full(b, bounds, b.getI32Type(), 0);
  for (int64_t dim : llvm::seq(getRank()))
    place = place * getSize(dim).broadcast(bounds) + array::iota(b, bounds, b.getI32Type(), dim);
  // A scatter drops what lies outside.
  place =
      Padded{place, sizes}.masked(getBoundedDims(), array::full(b, {}, b.getI32Type(), -1)).data;
  Value updates = marked().bitcast(flat.getElement());
  auto scatter = ScatterOp::create(
      b, flat.getType(), Value(flat), Value(place), updates,
      ScatterDimensionNumbersAttr::get(b.getContext(), {}, {0}, {}, {}, {0}, getRank()),
      /*indices_are_sorted=*/false, /*unique_indices=*/true);
  OpBuilder::InsertionGuard restore(b);
  Type scalar = getScalarType(flat.getType());
  Block *body = b.createBlock(&scatter.getUpdateComputation(), {}, {scalar, scalar},
                              {b.getLoc(), b.getLoc()});
  ReturnOp::create(b, body->getArgument(1));
  return {b, scatter.getResult(0)};
}

Padded Padded::unpack(Array flat, Ints bounds, const Sizes &sizes) {
  Builder &b = flat.getBuilder();
  Table table(b, bounds, sizes);
  Padded result{flat.reshape(bounds), sizes};
  if (table.isDense)
    return result;
  Ints outer = bounds.take_front(table.last);
  Array starts = array::full(b, outer, table.index, 0);
  for (int64_t dim : llvm::seq(table.last)) {
    starts = starts + array::iota(b, outer, table.index, dim);
    starts = starts * result.getSize(dim + 1, table.index).broadcast(outer);
  }
  result.data = table.gather(flat, starts, bounds[table.last]).reshape(bounds);
  return result;
}

} // namespace hlogpu::bounds
