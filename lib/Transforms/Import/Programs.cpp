#include "HloGpu/Transforms/Import/Programs.h"

#include "HloGpu/Dialect/Hlo/HloOps.h"
#include "HloGpu/Dialect/Hlo/Precision.h"

#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

using namespace mlir;
using namespace hlogpu;

Origin hlogpu::getOrigin(func::FuncOp function) {
  bool isLowered = false, hasLinalg = false, hasHlo = false, isForeign = false;
  auto needsHlo = [](Type type) {
    return hlo::isUnbounded(type) || isa<ComplexType>(getElementTypeOrSelf(type));
  };
  bool hasHardTypes = llvm::any_of(function.getArgumentTypes(), hlo::isUnbounded);
  function.walk([&](Operation *op) {
    StringRef dialect = op->getName().getDialectNamespace();
    if (dialect == "hlo" || dialect == "func") {
      hasHlo |= dialect == "hlo";
      return;
    }
    isLowered |= llvm::is_contained({"kernel", "library", "tile"}, dialect);
    isForeign |= llvm::is_contained({"chlo", "stablehlo", "tm_tensor"}, dialect);
    hasLinalg |= dialect == "linalg" || isa<linalg::AggregatedOpInterface, tensor::GenerateOp>(op);
    hasHardTypes |= dialect == "shape" || isa<cf::AssertOp>(op) ||
                    llvm::any_of(op->getResultTypes(), needsHlo) ||
                    llvm::any_of(op->getOperandTypes(), needsHlo);
    // Exporters of StableHLO leave constants of arith among its ops.
    hasLinalg |= hasHlo && (dialect == "arith" || dialect == "tensor");
  });
  hasLinalg |= hasHlo && !function.getOps<arith::ConstantOp>().empty();
  if (isLowered)
    return Origin::Lowered;
  if (isForeign || (hasHardTypes && (hasHlo || hasLinalg)))
    return Origin::Foreign;
  return hasLinalg ? Origin::Linalg : Origin::Plain;
}

SmallVector<func::FuncOp> hlogpu::findPrograms(ModuleOp module) {
  // JAX leaves public the functions that its custom calls apply.
  DenseSet<StringAttr> applied;
  module.walk([&](Operation *op) {
    if (op->getName().stripDialect() == "custom_call")
      if (Attribute names = hlo::getAllAttributes(op).get("called_computations"))
        names.walk([&](FlatSymbolRefAttr name) { applied.insert(name.getAttr()); });
  });
  return llvm::filter_to_vector(module.getOps<func::FuncOp>(), [&](func::FuncOp function) {
    return (function.isPublic() || function.getSymName() == "main") &&
           function.getBody().hasOneBlock() && !applied.contains(function.getSymNameAttr());
  });
}
