// The rules of the ops that make tensors or rearrange them.

#include "Checker.h"

#include "mlir/Dialect/Utils/IndexingUtils.h"

using namespace mlir;
using namespace hlogpu::hlo;

static int64_t countElements(Type tensor) {
  return ShapedType::getNumElements(getBoundedSizes(tensor));
}

static bool keepsElementType(Checker &check, Operation *op) {
  return check.yields(getShape(op->getResult(0)), getElement(op->getOperand(0)));
}

bool ConstantOp::infer(Checker &check, Adaptor op) {
  if (!isa<DenseIntOrFPElementsAttr, DenseResourceElementsAttr>(op.getValue()))
    return check.fail("needs its values as dense<...> or dense_resource<...>");
  return check.yields(op.getValue().getType());
}

LogicalResult IotaOp::verify() {
  return success(
      Checker(*this).dimensions("dim", getIotaDimensionAttr().getInt(), getType().getRank()));
}

LogicalResult BroadcastInDimOp::verify() {
  Checker check(*this);
  Shape from = getShape(getOperand());
  Shape to = getShape(getType());
  Dims dims = getBroadcastDimensions();
  if (!check.count("dimensions", dims, from.size()) ||
      !check.dimensions("dimensions", dims, to.size()))
    return failure();
  for (auto [source, dim] : llvm::zip_equal(from, dims))
    if (source.size != 1 &&
        !check.equal("dimension " + Twine(dim) + " of the result", to[dim].size, source.size))
      return failure();
  return success(keepsElementType(check, *this));
}

static bool keepsElements(Checker &check, Operation *op) {
  return check.equal("the result's number of elements", countElements(op->getResult(0).getType()),
                     countElements(op->getOperand(0).getType())) &&
         keepsElementType(check, op);
}

LogicalResult ReshapeOp::verify() {
  Checker check(*this);
  return success(keepsElements(check, *this));
}

LogicalResult DynamicReshapeOp::verify() {
  Checker check(*this);
  SmallVector<Type> sizes(getType().getRank(), getScalarType(IntegerType::get(getContext(), 32)));
  return success(check.types("size", getSizes().getTypes(), sizes) && keepsElements(check, *this));
}

LogicalResult BitcastOp::verify() {
  auto countBits = [](RankedTensorType type) {
    Type element = type.getElementType();
    return countElements(type) * (element.isInteger(1) ? 8 : getBitWidth(element));
  };
  return success(Checker(*this).equal("the result's number of bits", countBits(getType()),
                                      countBits(getOperand().getType())));
}

bool CopyOp::infer(Checker &check, Adaptor op) { return check.yields(op.getOperand().getType()); }

bool TransposeOp::infer(Checker &check, Adaptor op) {
  Shape shape = getShape(op.getOperand());
  Dims dims = op.getPermutation();
  return check.count("dimensions", dims, shape.size()) &&
         check.dimensions("dimensions", dims, shape.size()) &&
         check.yields(applyPermutation(shape, dims), getElement(op.getOperand()));
}

bool ReverseOp::infer(Checker &check, Adaptor op) {
  Shape shape = getShape(op.getOperand());
  return check.dimensions("dimensions", op.getDimensions(), shape.size()) &&
         check.yields(shape, getElement(op.getOperand()));
}

bool SliceOp::infer(Checker &check, Adaptor op) {
  Shape shape = getShape(op.getOperand());
  for (Dims list : {op.getStartIndices(), op.getLimitIndices(), op.getStrides()})
    if (!check.count("ranges", list, shape.size()))
      return false;
  for (auto [i, dim, start, limit, stride] :
       llvm::enumerate(shape, op.getStartIndices(), op.getLimitIndices(), op.getStrides())) {
    if (!(check.within("the limit in dimension " + Twine(i), limit, 0, dim.size) &&
          check.within("the start in dimension " + Twine(i), start, 0, limit) &&
          check.atLeast("the stride in dimension " + Twine(i), stride, 1)))
      return false;
    dim.size = llvm::divideCeilSigned(limit - start, stride);
    dim.dynamic &= dim.size != 1;
  }
  return check.yields(shape, getElement(op.getOperand()));
}

bool ConcatenateOp::infer(Checker &check, Adaptor op) {
  ValueRange inputs = op.getInputs();
  if (!check.atLeast("the number of inputs", std::ssize(inputs), 1))
    return false;
  Shape shape = getShape(inputs.front());
  Type element = getElement(inputs.front());
  int64_t axis = op.getDimensionAttr().getInt();
  if (!check.dimensions("dim", axis, shape.size()))
    return false;
  WideInt total = 0;
  for (auto [i, input] : llvm::enumerate(inputs)) {
    Shape part = getShape(input);
    if (part.size() == shape.size())
      shape[axis].size = part[axis].size;
    if (!check.type("operand " + Twine(i), input.getType(), getTensorType(shape, element)))
      return false;
    total += part[axis].size;
    for (auto [dim, other] : llvm::zip_equal(shape, part))
      dim.dynamic |= other.dynamic;
  }
  return check.resize(shape[axis], total) && check.yields(shape, element);
}

bool PadOp::infer(Checker &check, Adaptor op) {
  Shape shape = getShape(op.getOperand());
  Type element = getElement(op.getOperand());
  for (Dims list : {op.getEdgePaddingLow(), op.getEdgePaddingHigh(), op.getInteriorPadding()})
    if (!check.count("paddings", list, shape.size()))
      return false;
  for (auto [dim, low, high, interior] : llvm::zip_equal(
           shape, op.getEdgePaddingLow(), op.getEdgePaddingHigh(), op.getInteriorPadding())) {
    WideInt gaps = std::max<int64_t>(dim.size - 1, 0);
    if (!(check.within("the interior padding", interior, 0, kMaxElements) &&
          check.within("the low padding", low, -kMaxElements, kMaxElements) &&
          check.within("the high padding", high, -kMaxElements, kMaxElements) &&
          check.resize(dim, gaps * interior + dim.size + low + high)))
      return false;
  }
  return check.scalar("the padding value", op.getPaddingValue(), element) &&
         check.yields(shape, element);
}

bool GetDimensionSizeOp::infer(Checker &check, Adaptor op) {
  return check.dimensions("dim", op.getDimensionAttr().getInt(),
                          getShape(op.getOperand()).size()) &&
         check.yields({}, IntegerType::get(check.getContext(), 32));
}

bool SetDimensionSizeOp::infer(Checker &check, Adaptor op) {
  Shape shape = getShape(op.getOperand());
  if (!check.dimensions("dim", op.getDimensionAttr().getInt(), shape.size()))
    return false;
  shape[op.getDimension()].dynamic = true;
  return check.scalar("the size", op.getSize(), IntegerType::get(check.getContext(), 32)) &&
         check.yields(shape, getElement(op.getOperand()));
}
