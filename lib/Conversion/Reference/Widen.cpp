// hlogpu-widen-reference: computes in f64 what a kernel may compute with some error.

#include "HloGpu/Conversion/Passes.h"
#include "HloGpu/Conversion/Reference.h"
#include "HloGpu/Dialect/Kernel/KernelOps.h"

#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

namespace hlogpu {
#define GEN_PASS_DEF_WIDENREFERENCE
#include "HloGpu/Conversion/Passes.h.inc"
} // namespace hlogpu

using namespace mlir;
using namespace hlogpu;

namespace {

/// Converts a float, or a tensor of them, from or to f64.
Value convert(OpBuilder &b, Value value, Type element) {
  Location loc = value.getLoc();
  auto type = dyn_cast<RankedTensorType>(value.getType());
  if (!type)
    return convertScalarToDtype(b, loc, value, element, /*isUnsignedCast=*/false);
  Value empty = tensor::EmptyOp::create(b, loc, type.getShape(), element);
  return linalg::CopyOp::create(b, loc, value, empty).getResult(0);
}

/// Makes `result` an f64, and rounds it for its users.
void widenResult(OpResult result) {
  Type narrow = getElementTypeOrSelf(result);
  auto uses = llvm::to_vector(llvm::make_pointer_range(result.getUses()));
  OpBuilder b(result.getContext());
  b.setInsertionPointAfter(result.getOwner());
  auto tensor = dyn_cast<ShapedType>(result.getType());
  result.setType(tensor ? Type(tensor.clone(b.getF64Type())) : b.getF64Type());
  Value rounded = convert(b, result, narrow);
  for (OpOperand *use : uses)
    use->set(rounded);
}

void widenOperand(OpOperand &operand) {
  OpBuilder b(operand.getOwner());
  operand.set(convert(b, operand.get(), b.getF64Type()));
}

/// If `result` is a sum, carries it in f64. `arguments` are the elements of `operands` in the
/// region, the accumulator first.
void widenSum(OpResult result, ArrayRef<OpOperand *> operands, ArrayRef<BlockArgument> arguments) {
  Value yielded = arguments[0].getOwner()->back().getOperand(result.getResultNumber());
  auto sum = yielded.getDefiningOp<arith::AddFOp>();
  auto onlyAdded = [&](Value x) { return x.hasOneUse() && *x.user_begin() == sum; };
  if (!sum || sum.getType().isF64() || !yielded.hasOneUse() || !llvm::all_of(arguments, onlyAdded))
    return;
  Type wide = Float64Type::get(result.getContext());
  for (BlockArgument argument : arguments)
    argument.setType(wide);
  for (OpOperand *operand : operands)
    widenOperand(*operand);
  for (OpOperand &term : sum->getOpOperands()) {
    // The products of a contraction are exact in f64.
    if (auto product = term.get().getDefiningOp<arith::MulFOp>(); product && product->hasOneUse()) {
      llvm::for_each(product->getOpOperands(), widenOperand);
      product.getResult().setType(wide);
    }
    widenOperand(term);
  }
  yielded.setType(wide);
  widenResult(result);
}

void widenSums(Operation *op) {
  auto reduction = dyn_cast<linalg::LinalgOp>(op);
  if (reduction ? !isa<linalg::GenericOp, linalg::ReduceOp>(op) || !reduction.getNumReductionLoops()
                : !isa<kernel::ScanOp, kernel::ScatterOp>(op))
    return;
  Block::BlockArgListType arguments = op->getRegion(0).getArguments();
  unsigned count = op->getNumResults();
  for (OpResult result : op->getResults()) {
    unsigned i = result.getResultNumber();
    // The inits of a reduction, the updates of a scatter or the inputs of a scan.
    OpOperand *last = &op->getOpOperand(op->getNumOperands() - count + i);
    if (reduction)
      widenSum(result, last, arguments.take_back(count)[i]);
    else
      widenSum(result, {&op->getOpOperand(i), last}, {arguments[i], arguments[count + i]});
  }
}

/// Rounded from f64, a function is correctly rounded in all but the rarest cases.
void widenFunction(Operation *op) {
  if (!isa_and_nonnull<math::MathDialect>(op->getDialect()) ||
      !isa<FloatType>(op->getResult(0).getType()) || isa<math::AbsFOp, math::CopySignOp>(op) ||
      !llvm::all_of(op->getOperandTypes(), llvm::IsaPred<FloatType>))
    return;
  llvm::for_each(op->getOpOperands(), widenOperand);
  widenResult(op->getResult(0));
  // The C library has no rsqrt.
  if (isa<math::RsqrtOp>(op)) {
    ImplicitLocOpBuilder b(op->getLoc(), op);
    Value one = arith::ConstantOp::create(b, b.getF64FloatAttr(1));
    op->replaceAllUsesWith(
        arith::DivFOp::create(b, one, math::SqrtOp::create(b, op->getOperand(0))));
    op->erase();
  }
}

struct WidenReference : hlogpu::impl::WidenReferenceBase<WidenReference> {
  void runOnOperation() override {
    if (!isTensorProgram(getOperation()))
      return;
    getOperation().walk([](Operation *op) {
      if (auto fast = dyn_cast<arith::ArithFastMathInterface>(op);
          fast && fast.getFastMathFlagsAttr())
        op->setAttr(fast.getFastMathAttrName(),
                    arith::FastMathFlagsAttr::get(op->getContext(), arith::FastMathFlags::none));
      widenSums(op);
      widenFunction(op);
    });
  }
};

} // namespace
