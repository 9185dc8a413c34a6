// hlogpu-widen-reference: computes in a wider type what a kernel may compute with some error.

#include "HloGpu/Conversion/Passes.h"
#include "HloGpu/Conversion/Reference.h"
#include "HloGpu/Dialect/Kernel/KernelOps.h"

#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Linalg/Transforms/Transforms.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

namespace hlogpu {
#define GEN_PASS_DEF_WIDENREFERENCE
#include "HloGpu/Conversion/Passes.h.inc"
} // namespace hlogpu

using namespace mlir;
using namespace hlogpu;

double hlogpu::countTerms(Operation *op) {
  double terms = 1;
  if (auto structured = dyn_cast<linalg::LinalgOp>(op)) {
    for (auto [size, type] :
         llvm::zip_equal(structured.getStaticLoopRanges(), structured.getIteratorTypesArray()))
      terms *= type == utils::IteratorType::reduction ? double(size) : 1;
  } else if (isa<kernel::ScanOp, kernel::ScatterOp>(op)) {
    for (Type type : op->getOperandTypes())
      if (auto tensor = dyn_cast<RankedTensorType>(type))
        terms = std::max(terms, double(tensor.getNumElements()));
  }
  return terms;
}

namespace {

/// The widest float that the host adds in hardware, or else f128.
Type getLongDouble(MLIRContext *context) {
  return std::numeric_limits<long double>::digits == 64 ? Type(Float80Type::get(context))
                                                        : Float128Type::get(context);
}

/// Converts a float, or a tensor of them.
Value convert(OpBuilder &b, Value value, Type element) {
  Location loc = value.getLoc();
  auto type = dyn_cast<RankedTensorType>(value.getType());
  if (!type)
    return convertScalarToDtype(b, loc, value, element, /*isUnsignedCast=*/false);
  Value empty = tensor::EmptyOp::create(b, loc, type.getShape(), element);
  return linalg::CopyOp::create(b, loc, value, empty).getResult(0);
}

/// Gives `result` the element `wide`, and rounds it for its users.
void widenResult(OpResult result, Type wide) {
  Type narrow = getElementTypeOrSelf(result);
  auto uses = llvm::to_vector(llvm::make_pointer_range(result.getUses()));
  OpBuilder b(result.getContext());
  b.setInsertionPointAfter(result.getOwner());
  auto tensor = dyn_cast<ShapedType>(result.getType());
  result.setType(tensor ? Type(tensor.clone(wide)) : wide);
  Value rounded = convert(b, result, narrow);
  for (OpOperand *use : uses)
    use->set(rounded);
}

void widenOperand(OpOperand &operand, Type wide) {
  OpBuilder b(operand.getOwner());
  operand.set(convert(b, operand.get(), wide));
}

/// If `result` is a sum, carries it in f64, or a long one of f64 in a wider type still. `arguments`
/// are the elements of `operands` in the region, the accumulator first.
void widenSum(OpResult result, ArrayRef<OpOperand *> operands, ArrayRef<BlockArgument> arguments) {
  Value yielded = arguments[0].getOwner()->back().getOperand(result.getResultNumber());
  auto sum = yielded.getDefiningOp<arith::AddFOp>();
  auto onlyAdded = [&](Value x) { return x.hasOneUse() && *x.user_begin() == sum; };
  // A device may add this many terms in a row too.
  constexpr double kShortSum = 256;
  if (!sum || !yielded.hasOneUse() || !llvm::all_of(arguments, onlyAdded) ||
      (sum.getType().isF64() && countTerms(result.getOwner()) <= kShortSum))
    return;
  MLIRContext *context = result.getContext();
  Type wide = sum.getType().isF64() ? getLongDouble(context) : Float64Type::get(context);
  for (BlockArgument argument : arguments)
    argument.setType(wide);
  for (OpOperand *operand : operands)
    widenOperand(*operand, wide);
  for (OpOperand &term : sum->getOpOperands()) {
    // The products of a contraction are not rounded to its own type.
    if (auto product = term.get().getDefiningOp<arith::MulFOp>(); product && product->hasOneUse()) {
      for (OpOperand &factor : product->getOpOperands())
        widenOperand(factor, wide);
      product.getResult().setType(wide);
    }
    widenOperand(term, wide);
  }
  yielded.setType(wide);
  widenResult(result, wide);
}

void widenSums(Operation *op) {
  auto reduction = dyn_cast<linalg::LinalgOp>(op);
  if (reduction ? !reduction.getNumReductionLoops() : !isa<kernel::ScanOp, kernel::ScatterOp>(op))
    return;
  // A named op's body follows from its types.
  if (IRRewriter rewriter(op); reduction && !isa<linalg::GenericOp, linalg::ReduceOp>(op))
    op = linalg::generalizeNamedOp(rewriter, reduction)->getOperation();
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
  Type wide = Float64Type::get(op->getContext());
  for (OpOperand &operand : op->getOpOperands())
    widenOperand(operand, wide);
  widenResult(op->getResult(0), wide);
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
      // Either may replace the op.
      op->getNumRegions() ? widenSums(op) : widenFunction(op);
    });
  }
};

} // namespace
