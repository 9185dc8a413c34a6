#include "HloGpu/Transforms/ArrayBuilder.h"

#include "mlir/Dialect/Utils/IndexingUtils.h"

using namespace mlir;
using namespace hlogpu::hlo;

namespace hlogpu::array {

static Array repeatScalar(Builder &b, Ints sizes, DenseElementsAttr scalar) {
  return Array(b, ConstantOp::create(b, scalar)).broadcast(sizes);
}

static Array fullOfBits(Builder &b, Ints sizes, Type element, uint64_t bits) {
  APInt value = APInt(64, bits).trunc(getBitWidth(element));
  auto scalar = DenseElementsAttr::get(getScalarType(b.getIntegerType(value.getBitWidth())), value);
  return repeatScalar(b, sizes, scalar.bitcast(element));
}

Array Array::overwrite(Value indices, Value updates, ScatterDimensionNumbersAttr numbers) const {
  auto scatter = ScatterOp::create(*b, getType(), value, indices, updates, numbers,
                                   /*indices_are_sorted=*/false, /*unique_indices=*/true);
  OpBuilder::InsertionGuard restore(*b);
  Type scalar = getScalarType(getElement());
  Block *body = b->createBlock(&scatter.getUpdateComputation(), {}, {scalar, scalar},
                               {b->getLoc(), b->getLoc()});
  ReturnOp::create(*b, body->getArgument(1));
  return {*b, scatter.getResult(0)};
}

Array full(Builder &b, Ints sizes, Type element, double number) {
  if (element.isInteger())
    return fullOfBits(b, sizes, element, static_cast<int64_t>(number));
  auto get = [&](double part) { return b.getFloatAttr(getRealType(element), part).getValue(); };
  RankedTensorType type = getScalarType(element);
  return repeatScalar(b, sizes,
                      isa<ComplexType>(element)
                          ? DenseElementsAttr::get(type, std::complex<APFloat>(get(number), get(0)))
                          : DenseElementsAttr::get(type, get(number)));
}

Array Array::like(double number) const {
  return full(*b, getBoundedSizes(getType()), getElement(), number);
}
Array Array::likeBits(uint64_t bits) const {
  return fullOfBits(*b, getSizes(), getElement(), bits);
}

Array Array::convert(Type element) const {
  return element == getElement() ? *this : make<ConvertOp>(value, element);
}

Array Array::bitcast(Type element) const {
  if (element == getElement())
    return *this;
  auto getWidth = [](Type type) { return type.isInteger(1) ? 8 : getBitWidth(type); };
  unsigned from = getWidth(getElement()), to = getWidth(element);
  SmallVector<int64_t> sizes = getBoundedSizes(getType());
  sizes.pop_back_n(from < to);
  if (from > to)
    sizes.push_back(from / to);
  return make<BitcastConvertOp>(RankedTensorType::get(sizes, element), value);
}

Array Array::reinterpret(RankedTensorType type) const {
  int64_t from = getType().getNumElements(), to = type.getNumElements();
  if (to == 0)
    return full(*b, type.getShape(), type.getElementType(), 0);
  // Groups of the narrower elements that fill one of the wider.
  Array grouped = from > to ? reshape({to, from / to}) : *this;
  return grouped.bitcast(type.getElementType()).reshape(type.getShape());
}

Array Array::reshape(Ints sizes) const {
  return sizes == getSizes() ? *this
                             : make<ReshapeOp>(RankedTensorType::get(sizes, getElement()), value);
}

Array Array::broadcast(Ints sizes, Ints dims) const {
  if (sizes == getSizes() && isIdentityPermutation(dims))
    return *this;
  return make<BroadcastInDimOp>(RankedTensorType::get(sizes, getElement()), value, dims);
}

Array Array::transpose(Ints permutation) const {
  return isIdentityPermutation(permutation) ? *this : make<TransposeOp>(value, permutation);
}

Array Array::slice(int64_t dim, int64_t start, int64_t limit, int64_t stride) const {
  if (start == 0 && limit == getSizes()[dim] && stride == 1)
    return *this;
  SmallVector<int64_t> starts(getRank(), 0), limits(getSizes()), strides(getRank(), 1);
  starts[dim] = start;
  limits[dim] = limit;
  strides[dim] = stride;
  return make<SliceOp>(value, starts, limits, strides);
}

Array Array::at(int64_t dim, int64_t index) const {
  SmallVector<int64_t> sizes(getSizes());
  sizes.erase(sizes.begin() + dim);
  return slice(dim, index, index + 1).reshape(sizes);
}

static Array gather(Array x, int64_t dim, Array starts, int64_t length, bool collapses) {
  SmallVector<int64_t> slice(x.getSizes());
  slice[dim] = length;
  auto numbers = GatherDimensionNumbersAttr::get(
      x.getType().getContext(), llvm::to_vector(llvm::seq<int64_t>(1, x.getRank() + !collapses)),
      Ints(dim).take_front(collapses), {}, {}, dim, 1);
  return x.make<GatherOp>(Value(x), Value(starts), numbers, slice);
}

Array Array::take(int64_t dim, Array indices) const { return gather(*this, dim, indices, 1, true); }

Array Array::takeRuns(int64_t dim, Array starts, int64_t length) const {
  return gather(*this, dim, starts, length, false);
}

Array Array::reduce(StringRef combiner, Array init, Ints dims) const {
  SmallVector<int64_t> sizes;
  for (int64_t dim : llvm::seq(getRank()))
    if (!llvm::is_contained(dims, dim))
      sizes.push_back(getSizes()[dim]);
  auto op =
      ReduceOp::create(*b, RankedTensorType::get(sizes, getElement()), value, Value(init), dims);
  buildCombiner(op.getBody(), b->getLoc(), combiner, getElement());
  return {*b, op.getResult(0)};
}

Array iota(Builder &b, Ints sizes, Type element, int64_t dim) {
  return {b, IotaOp::create(b, RankedTensorType::get(sizes, element), dim)};
}

std::pair<Array, Array> sortKeys(Array keys) {
  Builder &b = keys.getBuilder();
  SmallVector<Value> inputs{keys, iota(b, keys.getSizes(), b.getI32Type(), 0)};
  auto sort = SortOp::create(b, inputs, /*dimension=*/0, /*is_stable=*/true, /*limit=*/nullptr);
  OpBuilder::InsertionGuard restore(b);
  Block *body = b.createBlock(&sort.getComparator());
  SmallVector<Array> x;
  for (Value like : {inputs[0], inputs[0], inputs[1], inputs[1]})
    x.emplace_back(b, body->addArgument(getScalarType(getElementTypeOrSelf(like)), b.getLoc()));
  ReturnOp::create(b, Value(x[0] < x[1]));
  return {{b, sort.getResult(0)}, {b, sort.getResult(1)}};
}

Array concatenate(ArrayRef<Array> pieces, int64_t dim) {
  return pieces[0].make<ConcatenateOp>(llvm::to_vector_of<Value>(pieces), dim);
}

Array stack(ArrayRef<Array> pieces) {
  SmallVector<int64_t> sizes(pieces[0].getSizes());
  sizes.push_back(1);
  return concatenate(llvm::map_to_vector(pieces, [&](Array x) { return x.reshape(sizes); }),
                     pieces[0].getRank());
}

Array apply(StringRef name, Array x, Array y) {
  Builder &b = x.getBuilder();
  OperationState state(b.getLoc(), name, {x, y}, x.getType());
  return {b, b.OpBuilder::create(state)->getResult(0)};
}

Array operator-(Array x) { return apply<NegOp>(x); }
Array operator~(Array x) { return apply<NotOp>(x); }
Array operator+(const Operand &x, const Operand &y) { return apply<AddOp>(x, y); }
Array operator-(const Operand &x, const Operand &y) { return apply<SubtractOp>(x, y); }
Array operator*(const Operand &x, const Operand &y) { return apply<MulOp>(x, y); }
Array operator/(const Operand &x, const Operand &y) { return apply<DivOp>(x, y); }
Array operator&(const Operand &x, const Operand &y) { return apply<AndOp>(x, y); }
Array operator|(const Operand &x, const Operand &y) { return apply<OrOp>(x, y); }
Array operator^(const Operand &x, const Operand &y) { return apply<XorOp>(x, y); }
Array operator<<(const Operand &x, const Operand &y) { return apply<ShiftLeftOp>(x, y); }
Array operator>>(const Operand &x, const Operand &y) { return apply<ShiftRightLogicalOp>(x, y); }

using enum ComparisonDirection;
Array operator<(const Operand &x, const Operand &y) { return apply<CompareOp>(x, y, LT); }
Array operator<=(const Operand &x, const Operand &y) { return apply<CompareOp>(x, y, LE); }
Array operator>(const Operand &x, const Operand &y) { return apply<CompareOp>(x, y, GT); }
Array operator>=(const Operand &x, const Operand &y) { return apply<CompareOp>(x, y, GE); }
Array eq(const Operand &x, const Operand &y) { return apply<CompareOp>(x, y, EQ); }
Array ne(const Operand &x, const Operand &y) { return apply<CompareOp>(x, y, NE); }
Array max(const Operand &x, const Operand &y) { return apply<MaxOp>(x, y); }
Array min(const Operand &x, const Operand &y) { return apply<MinOp>(x, y); }
Array abs(Array x) { return apply<AbsOp>(x); }

Array select(Array condition, const Operand &yes, const Operand &no) {
  Value onTrue = yes.beside(no), onFalse = no.beside(yes);
  return condition.make<SelectOp>(Value(condition), onTrue, onFalse);
}

Array toBits(Array x) {
  return x.bitcast(x.getBuilder().getIntegerType(getBitWidth(x.getElement()), /*isSigned=*/false));
}

Array signBit(Array x) {
  return x.bitcast(x.getBuilder().getIntegerType(getBitWidth(x.getElement()))) < 0;
}

Array copySign(Array magnitude, Array sign) {
  Array positive = abs(magnitude);
  return select(signBit(sign), -positive, positive);
}

Value copyAs(Builder &b, Value value, Type type) {
  return value.getType() == type ? value : CopyOp::create(b, type, value);
}

SmallVector<Value> inlineRegion(Builder &b, Region &region, ValueRange arguments,
                                IRMapping copies) {
  for (auto [parameter, argument] : llvm::zip_equal(region.getArguments(), arguments))
    copies.map(parameter, copyAs(b, argument, parameter.getType()));
  for (Operation &op : region.front().without_terminator())
    if (op.getNumResults() != 1 || !copies.contains(op.getResult(0)))
      b.clone(op, copies);
  return llvm::map_to_vector(region.front().back().getOperands(),
                             [&](Value result) { return copies.lookupOrDefault(result); });
}

WhileOp buildLoop(Builder &b, ValueRange inits, RegionBuilder test, RegionBuilder body) {
  auto loop = WhileOp::create(b, TypeRange(inits), inits);
  OpBuilder::InsertionGuard restore(b);
  for (auto [region, build] : llvm::zip_equal(loop->getRegions(), std::array{test, body})) {
    Block *block = b.createBlock(&region, {}, inits, SmallVector(inits.size(), b.getLoc()));
    ReturnOp::create(b, build(block->getArguments()));
  }
  return loop;
}

SmallVector<Array> repeatWhile(Builder &b, ArrayRef<Array> state,
                               function_ref<Array(ArrayRef<Array>)> test,
                               function_ref<SmallVector<Array>(ArrayRef<Array>)> body) {
  auto wrap = [&](ValueRange values) -> SmallVector<Array> {
    return llvm::map_to_vector(values, [&](Value value) { return Array(b, value); });
  };
  WhileOp loop = buildLoop(
      b, llvm::to_vector_of<Value>(state),
      [&](ValueRange last) { return SmallVector<Value>{test(wrap(last))}; },
      [&](ValueRange last) { return llvm::to_vector_of<Value>(body(wrap(last))); });
  return wrap(loop.getResults());
}

SmallVector<Array> repeat(Builder &b, const Operand &count, ArrayRef<Array> state,
                          function_ref<SmallVector<Array>(Array, ArrayRef<Array>)> body) {
  SmallVector<Array> all{full(b, {}, b.getI32Type(), 0)};
  llvm::append_range(all, state);
  all = repeatWhile(
      b, all, [&](ArrayRef<Array> last) { return last[0] < count; },
      [&](ArrayRef<Array> last) {
        SmallVector<Array> next = body(last[0], last.drop_front());
        next.insert(next.begin(), last[0] + 1);
        return next;
      });
  return {std::next(all.begin()), all.end()};
}

} // namespace hlogpu::array
