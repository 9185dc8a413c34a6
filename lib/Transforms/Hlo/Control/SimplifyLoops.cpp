// hlo-simplify-loops: takes out of each loop the work that no trip needs to do.

#include "HloGpu/Dialect/Hlo/HloOps.h"
#include "HloGpu/Dialect/Library/LibraryOps.h"
#include "HloGpu/Support/Inputs.h"
#include "HloGpu/Transforms/Passes.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Transforms/LoopInvariantCodeMotionUtils.h"

namespace hlogpu {
#define GEN_PASS_DEF_HLOSIMPLIFYLOOPS
#include "HloGpu/Transforms/Passes.h.inc"
} // namespace hlogpu

using namespace mlir;
using namespace hlogpu;
using namespace hlogpu::hlo;

namespace {

int64_t countBits(TypeRange types) {
  int64_t bits = 0;
  for (Type type : types)
    if (auto tensor = dyn_cast<RankedTensorType>(type))
      bits += llvm::product_of(getBoundedSizes(tensor)) * getBitWidth(tensor.getElementType());
  return bits;
}

/// On the values for which a loop makes no trip, one inside it might never end, and a user's
/// function might fail.
bool acceptsAnyOperands(Operation *root) {
  auto visit = [](Operation *op) {
    return WalkResult(failure(isa<WhileOp, CustomCallOp, library::CustomCallOp>(op)));
  };
  return !root->walk(visit).wasInterrupted();
}

bool mayHoist(Operation *op) {
  return isMemoryEffectFree(op) && !isa<IfOp, CaseOp>(op) && acceptsAnyOperands(op);
}

/// The sorts that are the same in each trip, and all that they need.
DenseSet<Operation *> findInvariantSorts(WhileOp loop) {
  llvm::SetVector<Operation *> invariant;
  for (Operation &op : loop.getBody().front().without_terminator())
    if (mayHoist(&op) && llvm::all_of(getInputs(&op), [&](Value input) {
          return isDefinedOutside(loop, input) || invariant.contains(input.getDefiningOp());
        }))
      invariant.insert(&op);
  DenseSet<Operation *> needed;
  for (Operation *op : llvm::reverse(invariant))
    if (isa<SortOp>(op) ||
        llvm::any_of(op->getUsers(), [&](Operation *user) { return needed.contains(user); }))
      needed.insert(op);
  return needed;
}

void hoistInvariants(WhileOp loop) {
  DenseSet<Operation *> sorts = findInvariantSorts(loop);
  auto isOutside = [&](Value value, Region *) { return isDefinedOutside(loop, value); };
  // An op that makes its input larger, such as an iota, costs less to repeat than to load.
  auto pays = [&](Operation *op, Region *) {
    return mayHoist(op) && (isa<ConstantOp>(op) || sorts.contains(op) ||
                            countBits(op->getResultTypes()) <= countBits(op->getOperandTypes()));
  };
  moveLoopInvariantCode({&loop.getCond(), &loop.getBody()}, isOutside, pays,
                        [&](Operation *op, Region *) { op->moveBefore(loop); });
}

/// A product reads a factor as fast in either order. A copy in the other one only serves a factor
/// that is small enough to stay on chip.
void sinkTransposition(TransposeOp op) {
  constexpr int64_t kOnChipBits = 8 << 20;
  if (!op->hasOneUse() || countBits(op->getResultTypes()) <= kOnChipBits)
    return;
  if (Operation *user = *op->user_begin();
      isa<DotGeneralOp>(user) && user->getBlock() != op->getBlock())
    op->moveBefore(user);
}

void freezeDeadState(WhileOp loop) {
  Block &body = loop.getBody().front();
  DenseSet<Value> live;
  SmallVector<Value> pending;
  auto keepInputs = [&](Operation *op) {
    op->walk([&](Operation *nested) { llvm::append_range(pending, nested->getOperands()); });
  };
  for (BlockArgument state : body.getArguments())
    if (unsigned number = state.getArgNumber();
        !loop.getResult(number).use_empty() || !loop.getCond().getArgument(number).use_empty())
      pending.push_back(state);
  for (Operation &op : body)
    if (!isMemoryEffectFree(&op))
      keepInputs(&op);
  while (!pending.empty()) {
    Value value = pending.pop_back_val();
    if (value.getParentBlock() != &body || !live.insert(value).second)
      continue;
    if (auto state = dyn_cast<BlockArgument>(value))
      pending.push_back(body.back().getOperand(state.getArgNumber()));
    else
      keepInputs(value.getDefiningOp());
  }
  for (auto [state, next] : llvm::zip_equal(body.getArguments(), body.back().getOpOperands()))
    if (!live.contains(state) && state.getType() == next.get().getType())
      next.set(state);
}

struct HloSimplifyLoops : hlogpu::impl::HloSimplifyLoopsBase<HloSimplifyLoops> {
  void runOnOperation() override {
    getOperation().walk([](WhileOp loop) {
      freezeDeadState(loop);
      hoistInvariants(loop);
    });
    getOperation().walk(sinkTransposition);
  }
};

} // namespace
