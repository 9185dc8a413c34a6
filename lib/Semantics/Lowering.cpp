// Finds the lowering of each op.

#include "HloGpu/Semantics/Lowering.h"

#include "HloGpu/Semantics/TensorBuilder.h"

#include "HloGpu/Dialect/Kernel/KernelOps.h"

#include "mlir/Dialect/Affine/IR/AffineOps.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Dialect/UB/IR/UBOps.h"

using namespace mlir;
using namespace hlogpu;

Type hlogpu::lowerType(Type type) {
  if (auto tensor = dyn_cast<RankedTensorType>(type))
    return RankedTensorType::get(tensor.getShape(), lowerType(tensor.getElementType()));
  return type.isInteger() ? IntegerType::get(type.getContext(), type.getIntOrFloatBitWidth())
                          : type;
}

void hlogpu::insertLinalgLevelDialects(DialectRegistry &registry) {
  registry.insert<affine::AffineDialect, arith::ArithDialect, kernel::KernelDialect,
                  linalg::LinalgDialect, math::MathDialect, scf::SCFDialect, tensor::TensorDialect,
                  ub::UBDialect>();
}

static Values lowerElementwise(TensorBuilder &b, Operation *op, ValueRange operands) {
  return b.tabulate(getSizes(op->getResult(0)), b.readInPlace(operands),
                    [&](ValueRange x) { return Values{b.apply(op, x)}; });
}

static Lowering findLowering(Operation *op) {
  static const Lowerings table = [] {
    Lowerings all;
    addShapeLowerings(all);
    addReductionLowerings(all);
    addIndexingLowerings(all);
    addOrderLowerings(all);
    return all;
  }();
  return hasScalarForm(op) ? lowerElementwise : table.lookup(op->getName().getTypeID());
}

/// Whether `type` is a static row-major tensor of elements that machines compute with.
static bool isPlainTensor(Type type) {
  auto tensor = dyn_cast<RankedTensorType>(type);
  return tensor && tensor.hasStaticShape() && !tensor.getEncoding() &&
         hlo::isMachineType(tensor.getElementType());
}

bool hlogpu::hasPlainTypes(Operation *op) {
  return llvm::all_of(op->getOperandTypes(), isPlainTensor) &&
         llvm::all_of(op->getResultTypes(), isPlainTensor);
}

bool hlogpu::hasLinalgForm(Operation *hloOp) {
  if (hloOp->hasAttr(kernel::kInKernelAttr) && hasPlainTypes(hloOp) && isLoopInKernel(hloOp))
    return true;
  if (!findLowering(hloOp) || !hasPlainTypes(hloOp))
    return false;
  if (isa<hlo::ScanOp>(hloOp) && !isPlainScan(cast<hlo::ScanOp>(hloOp)))
    return false;
  if (llvm::is_contained(getSizes(hloOp->getResult(0)), 0))
    return true;
  for (Region &region : hloOp->getRegions())
    if (!llvm::all_of(llvm::make_pointer_range(region.front()), hasPlainTypes) ||
        !hasScalarForm(region))
      return false;
  auto constant = dyn_cast<hlo::ConstantOp>(hloOp);
  return !constant || isa<DenseElementsAttr>(constant.getValue());
}

FailureOr<SmallVector<Value>> hlogpu::lowerToLinalg(OpBuilder &b, Operation *hloOp,
                                                    ValueRange loweredOperands) {
  if (!hasLinalgForm(hloOp))
    return failure();
  TensorBuilder builder(hloOp->getLoc(), b);
  if (isLoopInKernel(hloOp))
    return lowerLoop(builder, hloOp, loweredOperands);
  if (!llvm::is_contained(getSizes(hloOp->getResult(0)), 0))
    return findLowering(hloOp)(builder, hloOp, loweredOperands);
  return Values(llvm::map_range(hloOp->getResults(), [&](Value result) {
    return builder.empty(getSizes(result), lowerType(getElementTypeOrSelf(result)));
  }));
}
