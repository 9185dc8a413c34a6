#include "Checker.h"

#include "llvm/ADT/SmallBitVector.h"

using namespace mlir;
using namespace hlogpu;
using namespace hlogpu::hlo;

LogicalResult hlo::detail::verifyInferred(Operation *op, function_ref<bool(Checker &)> infer) {
  Checker check(op);
  return success(infer(check));
}

bool Checker::equal(const Twine &what, int64_t found, int64_t expected) {
  return found == expected || fail(what, " is ", found, ", expected ", expected);
}

bool Checker::equal(const Twine &what, Dims found, Dims expected) {
  return found == expected || fail(what, " is [", found, "], expected [", expected, "]");
}

bool Checker::atLeast(const Twine &what, int64_t found, int64_t least) {
  return found >= least || fail(what, " is ", found, ", expected at least ", least);
}

bool Checker::within(const Twine &what, int64_t found, int64_t least, int64_t most) {
  return (found >= least && found <= most) ||
         fail(what, " is ", found, ", expected ", least, " to ", most);
}

bool Checker::count(const Twine &what, Dims list, size_t expected) {
  return equal("the number of " + what, std::ssize(list), static_cast<int64_t>(expected));
}

bool Checker::dimensions(const Twine &what, Dims dims, size_t rank) {
  llvm::SmallBitVector seen(rank);
  for (int64_t dim : dims) {
    if (static_cast<size_t>(dim) >= rank || seen.test(dim))
      return fail(what, " [", dims, "] must be different dimensions of a tensor of rank ", rank);
    seen.set(dim);
  }
  return true;
}

bool Checker::sorted(const Twine &what, Dims dims) {
  return llvm::is_sorted(dims) || fail(what, " [", dims, "] must be in ascending order");
}

bool Checker::resize(Dim &dim, WideInt size) {
  if (size > kMaxElements)
    return fail("a dimension of the result has more than ", kMaxElements, " elements");
  dim.size = static_cast<int64_t>(std::max<WideInt>(size, INT64_MIN));
  return atLeast("a dimension of the result", dim.size, 0);
}

bool Checker::type(const Twine &what, Type found, Type expected) {
  return areCompatible(found, expected) || fail(what, " is ", found, ", expected ", expected);
}

bool Checker::types(const Twine &what, TypeRange found, TypeRange expected) {
  return equal("the number of " + what + "s", std::ssize(found), std::ssize(expected)) &&
         llvm::all_of(llvm::seq(found.size()), [&](size_t i) {
           return found.size() == 1 ? type("the " + what, found[i], expected[i])
                                    : type(what + " " + Twine(i), found[i], expected[i]);
         });
}

bool Checker::scalar(const Twine &what, Value found, Type element) {
  return type(what, found.getType(), getScalarType(element));
}

bool Checker::sameShapes(ValueRange operands, Shape &shape) {
  if (!atLeast("the number of inputs", std::ssize(operands), 1))
    return false;
  shape = getShape(operands.front());
  for (Value operand : operands.drop_front()) {
    if (operand.getType() == operands.front().getType())
      continue;
    if (!equal("the shape of an operand", getBoundedSizes(operand.getType()),
               getBoundedSizes(operands.front().getType())))
      return false;
    for (auto [dim, other] : llvm::zip_equal(shape, getShape(operand)))
      dim.dynamic |= other.dynamic;
  }
  return true;
}

bool Checker::region(const Twine &what, Region &region, TypeRange arguments, TypeRange results) {
  if (!op)
    return true;
  Operation &last = region.front().back();
  // StableHLO's generic form may still be waiting for its conversion.
  if (!isa<ReturnOp>(last) && last.getName().getStringRef() != "stablehlo.return")
    return fail(what, " ends in '", last.getName(), "', expected 'hlo.return'");
  return types(what + " argument", region.getArgumentTypes(), arguments) &&
         types(what + " result", last.getOperandTypes(), results);
}

bool Checker::windowAttributes(size_t rank, ArrayRef<DenseArrayAttr> arrays,
                               DenseIntElementsAttr padding) {
  auto expected = static_cast<int64_t>(rank);
  for (DenseArrayAttr array : arrays)
    if (array && !equal("the window's rank", array.size(), expected))
      return false;
  return !padding || equal("the padding's shape", padding.getType().getShape(), {expected, 2});
}

bool Checker::slide(Dim &dim, const WindowDim &window) {
  if (!(within("the window's size", window.size, 0, kMaxElements) &&
        within("the window's stride", window.stride, 1, kMaxElements) &&
        within("the operand's dilation", window.baseDilation, 1, kMaxElements) &&
        within("the window's dilation", window.windowDilation, 1, kMaxElements)))
    return false;
  auto dilate = [](WideInt size, int64_t by) { return size == 0 ? 0 : (size - 1) * by + 1; };
  WideInt room = dilate(dim.size, window.baseDilation) + window.padLow + window.padHigh;
  WideInt reach = dilate(window.size, window.windowDilation);
  Dim padded;
  return resize(padded, std::max<WideInt>(room, 0)) &&
         resize(dim, room <= 0 || reach > room ? 0 : (room - reach) / window.stride + 1);
}

bool Checker::yields(TypeRange results) {
  if (op)
    return types("result", op->getResultTypes(), results);
  llvm::append_range(*inferred, results);
  return true;
}

bool Checker::yields(ArrayRef<Dim> shape, Type element) {
  return yields(getTensorType(shape, element));
}

bool Checker::yieldsEach(ArrayRef<Dim> shape, TypeRange like) {
  return yields(llvm::map_to_vector(
      like, [&](Type type) -> Type { return getTensorType(shape, getElementTypeOrSelf(type)); }));
}

SmallVector<Type> hlo::getScalarTypes(ValueRange values) {
  return llvm::map_to_vector(values.getTypes(), [](Type t) -> Type { return getScalarType(t); });
}

SmallVector<Type> hlo::getPromotedTypes(ValueRange values, RegionRange regions) {
  SmallVector<Type> scalars = getScalarTypes(values);
  if (regions.empty() || regions.front()->empty())
    return scalars;
  for (auto [scalar, argument] : llvm::zip(scalars, regions.front()->getArgumentTypes())) {
    Type from = getElementTypeOrSelf(scalar), to = getElementTypeOrSelf(argument);
    if (getElementKind(from) == getElementKind(to) && getBitWidth(to) > getBitWidth(from))
      scalar = getScalarType(to);
  }
  return scalars;
}

SmallVector<Type> hlo::twice(TypeRange types) {
  SmallVector<Type> both(types);
  llvm::append_range(both, types);
  return both;
}

Shape hlo::dropDims(ArrayRef<Dim> shape, Dims dims) {
  Shape kept;
  for (auto [index, dim] : llvm::enumerate(shape))
    if (!llvm::is_contained(dims, static_cast<int64_t>(index)))
      kept.push_back(dim);
  return kept;
}

SmallVector<int64_t> hlo::join(Dims first, Dims second) {
  return llvm::to_vector_of<int64_t>(llvm::concat<const int64_t>(first, second));
}

Window hlo::makeWindow(size_t rank, Dims sizes, DenseI64ArrayAttr strides,
                       DenseIntElementsAttr padding, DenseI64ArrayAttr baseDilations,
                       DenseI64ArrayAttr windowDilations) {
  Window window(rank);
  for (auto [i, dim] : llvm::enumerate(window)) {
    dim.size = sizes.empty() ? 1 : sizes[i];
    dim.stride = strides ? strides[i] : 1;
    dim.padLow = padding ? padding.getValues<int64_t>()[2 * i] : 0;
    dim.padHigh = padding ? padding.getValues<int64_t>()[2 * i + 1] : 0;
    dim.baseDilation = baseDilations ? baseDilations[i] : 1;
    dim.windowDilation = windowDilations ? windowDilations[i] : 1;
  }
  return window;
}
