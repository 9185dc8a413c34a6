// The rules of the element-wise ops.

#include "Checker.h"

using namespace mlir;
using namespace hlogpu;
using namespace hlogpu::hlo;

bool hlo::isElementwise(Operation *op) {
  if (auto cast = dyn_cast<BitcastConvertOp>(op))
    return cast.getType().getRank() == cast.getOperand().getType().getRank();
  return op->hasTrait<Elementwise>();
}

bool hlo::inferElementwise(Checker &check, ValueRange operands,
                           function_ref<Type(Type)> getResultElement) {
  Shape shape;
  constexpr std::array kNames = {"the second operand", "the third operand"};
  for (auto [name, operand] : llvm::zip(kNames, operands.drop_front()))
    if (!check.type(name, operand.getType(), operands.front().getType()))
      return false;
  return check.sameShapes(operands, shape) &&
         check.yields(shape, getResultElement(getElement(operands.front())));
}

bool CompareOp::infer(Checker &check, Adaptor op) {
  return inferElementwise(check, op.getOperands(), getPredType);
}

static SmallVector<Value> dropScalars(Value kept, ValueRange others) {
  SmallVector<Value> values{kept};
  llvm::copy_if(others, std::back_inserter(values),
                [](Value value) { return !getShape(value).empty(); });
  return values;
}

bool SelectOp::infer(Checker &check, Adaptor op) {
  Shape shape;
  return check.type("on_false", op.getOnFalse().getType(), op.getOnTrue().getType()) &&
         check.sameShapes(dropScalars(op.getOnTrue(), op.getOperands()), shape) &&
         check.yields(shape, getElement(op.getOnTrue()));
}

bool ClampOp::infer(Checker &check, Adaptor op) {
  Type element = getElement(op.getOperand());
  Shape shape;
  return check.type("the element type of min", getElement(op.getMin()), element) &&
         check.type("the element type of max", getElement(op.getMax()), element) &&
         check.sameShapes(dropScalars(op.getOperand(), op.getOperands()), shape) &&
         check.yields(shape, element);
}

static LogicalResult verifyConversion(Operation *op) {
  Checker check(op);
  Shape shape;
  return success(check.sameShapes(op->getOperands(), shape) &&
                 check.yieldsEach(shape, op->getResults().getTypes()));
}

LogicalResult PointwiseOp::verify() {
  getContext()->getOrLoadDialect(getScalarOp().split('.').first);
  OperationName name(getScalarOp(), getContext());
  if (!name.hasTrait<OpTrait::OneResult>() || !name.hasTrait<OpTrait::ZeroRegions>())
    return emitOpError() << "expected the name of an op with one result, found "
                         << getScalarOpAttr();
  return verifyConversion(*this);
}

LogicalResult ConvertOp::verify() { return verifyConversion(*this); }

LogicalResult StochasticConvertOp::verify() {
  Type bits =
      IntegerType::get(getContext(), getBitWidth(getElement(getOperand())), IntegerType::Unsigned);
  return success(Checker(*this).type("the element type of random", getElement(getRandom()), bits) &&
                 succeeded(verifyConversion(*this)));
}

LogicalResult BitcastConvertOp::verify() {
  Checker check(*this);
  Type element = getType().getElementType();
  // XLA gives a predicate a whole byte.
  auto getWidth = [](Type type) -> int64_t { return type.isInteger(1) ? 8 : getBitWidth(type); };
  int64_t from = getWidth(getElement(getOperand()));
  int64_t to = getWidth(element);
  Shape shape = getShape(getOperand());
  if (std::max(from, to) % std::min(from, to) != 0)
    return emitOpError() << "cannot regroup elements of " << from << " bits into " << to;
  if (from > to)
    shape.push_back({from / to});
  return success(
      (from >= to || check.equal("the operand's last dimension",
                                 shape.empty() ? 1 : shape.pop_back_val().size, to / from)) &&
      check.yields(shape, element));
}
