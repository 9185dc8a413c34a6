#include "RunningSums.h"

#include "mlir/IR/Matchers.h"

using namespace mlir;
using namespace hlogpu;
using namespace hlogpu::hlo;

static bool adds(Operation *op) {
  return isa<ReduceOp, ScatterOp>(op) && op->getNumResults() == 1 &&
         isa_and_nonnull<AddOp>(getSoleCombiner(op->getRegion(0)));
}

bool hlogpu::isSumOfTerms(Operation *op) {
  return isa<DotGeneralOp>(op) || (isa<ReduceOp>(op) && adds(op) && isZero(op->getOperand(1)));
}

Type hlogpu::getPartType(Value sum) {
  Type element = getElementTypeOrSelf(sum);
  return isa<FloatType>(element) && !element.isF64() ? Float32Type::get(sum.getContext()) : element;
}

/// An infinite factor would turn parts of different signs into NaN.
static bool isFiniteConstant(Value value) {
  if (auto spread = value.getDefiningOp<BroadcastInDimOp>())
    value = spread.getOperand();
  APFloat number(0.0);
  return matchPattern(value, m_ConstantFloat(&number)) && number.isFinite();
}

namespace {

/// All that the next value of one part of the state is made of.
struct Cone {
  BlockArgument state;
  llvm::SetVector<Operation *> ops = {};
  SmallVector<Operation *> terms = {};

  /// Whether `value` is linear in terms. With `isChain`, it must also hold the state, once.
  bool add(Value value, bool isChain) {
    Operation *op = value.getDefiningOp();
    if (!op || op->getBlock() != state.getOwner())
      return isChain ? value == state : isZero(value);
    if (isChain && !value.hasOneUse())
      return false;
    if (!ops.insert(op))
      return !isChain;
    if (!isChain && isSumOfTerms(op)) {
      terms.push_back(op);
      return true;
    }
    if (isa<ScatterOp>(op) && adds(op)) {
      terms.push_back(op);
      return isZero(op->getOperand(0)) ? !isChain : add(op->getOperand(0), isChain);
    }
    if (isa<AddOp, SubtractOp>(op)) {
      bool isRight = isa<AddOp>(op) && holdsState(op->getOperand(1));
      return add(op->getOperand(isRight), isChain) && add(op->getOperand(!isRight), false);
    }
    for (unsigned side : {0, 1})
      if (isa<MulOp>(op) && !isChain && isFiniteConstant(op->getOperand(side)))
        return add(op->getOperand(1 - side), false);
    return !isChain && isa<ConcatenateOp, NegOp, ReshapeOp, SliceOp, TransposeOp>(op) &&
           llvm::all_of(op->getOperands(), [&](Value operand) { return add(operand, false); });
  }

  bool holdsState(Value value) const {
    Value sum = state;
    while (sum != value && sum.hasOneUse() && sum.user_begin()->getNumResults() == 1)
      sum = sum.user_begin()->getResult(0);
    return sum == value;
  }
};

} // namespace

RunningSums hlogpu::findRunningSums(WhileOp loop) {
  Block &body = loop.getBody().front();
  std::map<unsigned, Cone> cones;
  for (BlockArgument state : body.getArguments())
    if (Cone cone{state}; state.hasOneUse() && !getElementTypeOrSelf(state).isInteger(1) &&
                          loop.getCond().getArgument(state.getArgNumber()).use_empty() &&
                          cone.add(body.back().getOperand(state.getArgNumber()), true) &&
                          !cone.terms.empty())
      cones.emplace(state.getArgNumber(), std::move(cone));

  // A value of a cone may go on into a cone as a sum, but never as a factor or an index.
  auto staysInside = [&](OpOperand &use) {
    Operation *user = use.getOwner();
    if (user == &body.back())
      return cones.contains(use.getOperandNumber());
    return !isa<DotGeneralOp, ReduceOp>(user) &&
           !(isa<ScatterOp>(user) && use.getOperandNumber()) &&
           llvm::any_of(cones, [&](const auto &entry) { return entry.second.ops.contains(user); });
  };
  auto leaks = [&](const auto &entry) {
    return llvm::any_of(entry.second.ops,
                        [&](Operation *op) { return !llvm::all_of(op->getUses(), staysInside); });
  };
  while (std::erase_if(cones, leaks))
    ;
  RunningSums sums;
  for (auto &[number, cone] : cones)
    sums[number] = std::move(cone.terms);
  return sums;
}
