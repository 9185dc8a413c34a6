// --ftz on a CPU. The processor's own mode would flush f64 too, and belongs to the caller's thread.

#include "Backend.h"

#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/IntrinsicInst.h"

using namespace llvm;

static bool isF32(const Value *value) { return value->getType()->getScalarType()->isFloatTy(); }

/// Whether `op` computes with its floats, and does not only move them or change their signs.
static bool computes(const Instruction &op) {
  if (const auto *call = dyn_cast<IntrinsicInst>(&op))
    return call->doesNotAccessMemory() && call->getIntrinsicID() != Intrinsic::fabs &&
           call->getIntrinsicID() != Intrinsic::copysign;
  if (const auto *call = dyn_cast<CallInst>(&op))
    return isF32(call);
  return isa<BinaryOperator, FCmpInst, FPExtInst, FPTruncInst>(op);
}

static void flush(Use &use) {
  Value *x = use.get();
  auto *user = cast<Instruction>(use.getUser());
  auto *phi = dyn_cast<PHINode>(user);
  IRBuilder<> b(phi ? phi->getIncomingBlock(use)->getTerminator() : user);
  Value *zero = b.CreateCopySign(ConstantFP::getZero(x->getType()), x);
  use.set(b.CreateSelect(b.createIsFPClass(x, fcSubnormal), zero, x));
}

void hlogpu::flushSubnormals(Module &module) {
  SetVector<Use *> uses;
  for (Function &function : module)
    for (Instruction &op : make_filter_range(instructions(function), computes)) {
      for (Use &operand : op.operands())
        if (isF32(operand))
          uses.insert(&operand);
      if (isF32(&op))
        uses.insert_range(make_pointer_range(op.uses()));
    }
  for_each(make_pointee_range(uses), flush);
}
