// Keeps the program's own ops for the inputs on which a library's routine would differ from them.

#include "Attention.h"

using namespace mlir;
using namespace hlogpu;
using namespace hlogpu::library;

namespace {

/// Copies ops into a branch. What they read stays outside, unless it would be stored just for them.
class Copier {
public:
  Copier(OpBuilder &b, Operation *branch, const llvm::SetVector<Operation *> &redone)
      : b(b), branch(branch), redone(redone) {}

  Value copy(Value value) {
    Operation *op = value.getDefiningOp();
    if (op && !copies.contains(value) && belongsInside(op)) {
      for (Value operand : op->getOperands())
        copy(operand);
      b.clone(*op, copies);
    }
    return copies.lookupOrDefault(value);
  }

private:
  bool belongsInside(Operation *op) const {
    return redone.contains(op) ||
           (op->getBlock() == branch->getBlock() && branch->isBeforeInBlock(op)) ||
           isa<hlo::BroadcastInDimOp, hlo::ReshapeOp, hlo::SliceOp, hlo::TransposeOp>(op) ||
           isMadeOfNothing(op);
  }

  /// As masks are, from iotas and constants.
  static bool isMadeOfNothing(Operation *op, int depth = 0) {
    constexpr int kDeepest = 8;
    if (isa_and_nonnull<hlo::IotaOp, hlo::ConstantOp>(op))
      return true;
    return op && depth < kDeepest &&
           (hlo::isElementwise(op) || isa<hlo::BroadcastInDimOp, hlo::ReshapeOp>(op)) &&
           llvm::all_of(
               op->getOperands(),
               [&](Value operand) { return isMadeOfNothing(operand.getDefiningOp(), depth + 1); });
  }

  OpBuilder &b;
  Operation *branch;
  const llvm::SetVector<Operation *> &redone;
  IRMapping copies;
};

} // namespace

SmallVector<Value> library::chooseAtRunTime(array::Array holds, ValueRange fast,
                                            ValueRange originals,
                                            const llvm::SetVector<Operation *> &redone) {
  array::Builder &b = holds.getBuilder();
  auto branch = hlo::IfOp::create(b, fast.getTypes(), Value(holds));
  OpBuilder::InsertionGuard restore(b);
  b.createBlock(&branch.getTrueBranch());
  hlo::ReturnOp::create(b, fast);
  b.createBlock(&branch.getFalseBranch());
  Copier copier(b, branch, redone);
  hlo::ReturnOp::create(
      b, llvm::map_to_vector(originals, [&](Value value) { return copier.copy(value); }));
  return branch.getResults();
}
