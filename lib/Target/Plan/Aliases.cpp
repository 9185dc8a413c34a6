#include "Aliases.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

using namespace mlir;
using namespace hlogpu;

Aliases::Aliases(Operation *root) {
  root->walk([&](Operation *op) {
    if (auto loop = dyn_cast<scf::WhileOp>(op))
      addLoop(loop);
    else if (isRenaming(op))
      sources[op->getResult(0)] = op->getOperand(0);
  });
}

bool Aliases::isRenaming(Operation *op) {
  if (auto extract = dyn_cast<tensor::ExtractOp>(op))
    return extract.getTensor().getType().getNumElements() == 1;
  if (auto cast = dyn_cast<arith::IndexCastOp>(op))
    return cast.getType().isIndex();
  return isa<tensor::CollapseShapeOp, tensor::ExpandShapeOp>(op);
}

Value Aliases::getRoot(Value value) {
  SmallVector<Value> path;
  for (; sources.contains(value); value = sources[value])
    path.push_back(value);
  for (Value alias : path)
    sources[alias] = value;
  return value;
}

void Aliases::addLoop(scf::WhileOp loop) {
  OperandRange forwarded = loop.getConditionOp().getArgs();
  for (auto [argument, value] : llvm::zip_equal(loop.getAfterArguments(), forwarded))
    sources[argument] = value;
  for (auto [state, next, initial] :
       llvm::zip_equal(loop.getBeforeArguments(), loop.getYieldedValues(), loop.getInits()))
    if (getRoot(next) == state)
      sources[state] = initial;
  for (auto [result, value] : llvm::zip_equal(loop.getResults(), forwarded))
    if (!loop->isAncestor(getRoot(value).getParentBlock()->getParentOp()))
      sources[result] = value;
}
