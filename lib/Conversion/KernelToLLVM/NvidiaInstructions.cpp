#include "NvidiaInstructions.h"
#include "MapElements.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/IR/Matchers.h"
#include "llvm/ADT/APSInt.h"

using namespace mlir;

static Value callAssembly(ImplicitLocOpBuilder &b, Type result, StringRef assembly,
                          StringRef constraints, ValueRange operands) {
  return LLVM::InlineAsmOp::create(
             b, result, operands, assembly, constraints, /*has_side_effects=*/false,
             /*is_align_stack=*/false, LLVM::TailCallKind::None, nullptr, nullptr)
      .getResult(0);
}

static Value skipBroadcast(Value value) {
  auto broadcast = value.getDefiningOp<vector::BroadcastOp>();
  return broadcast ? broadcast.getSource() : value;
}

/// Whether the instruction gives what `select` chooses, for each `x` that meets its condition.
static bool isImplied(arith::SelectOp select, Value x, bool isSigned) {
  auto test = select.getCondition().getDefiningOp<arith::CmpFOp>();
  APFloat limit(0.0);
  APInt chosen;
  if (!test || test.getLhs() != x ||
      !matchPattern(skipBroadcast(test.getRhs()), m_ConstantFloat(&limit)) ||
      !matchPattern(skipBroadcast(select.getTrueValue()), m_ConstantInt(&chosen)))
    return false;
  // The conversion is monotonic, so the ends of the range and NaN decide.
  const llvm::fltSemantics &type = limit.getSemantics();
  std::array probes{limit, APFloat::getInf(type), APFloat::getInf(type, true),
                    APFloat::getNaN(type)};
  return !limit.isNaN() && limit.isInteger() &&
         llvm::is_contained({arith::CmpFPredicate::OGE, arith::CmpFPredicate::OLE,
                             arith::CmpFPredicate::UEQ, arith::CmpFPredicate::ULE},
                            test.getPredicate()) &&
         llvm::all_of(probes, [&](const APFloat &probe) {
           APSInt converted(chosen.getBitWidth(), !isSigned);
           bool isExact = false;
           probe.convertToInteger(converted, APFloat::rmTowardZero, &isExact);
           return !arith::applyCmpPredicate(test.getPredicate(), probe, limit) ||
                  chosen == static_cast<APInt &>(converted);
         });
}

static void replace(Operation *conversion) {
  Value x = conversion->getOperand(0), last = conversion->getResult(0);
  auto type = cast<IntegerType>(getElementTypeOrSelf(last));
  bool isSigned = isa<arith::FPToSIOp>(conversion);
  if (!getElementTypeOrSelf(x).isF32() || !llvm::is_contained({8U, 16U, 32U}, type.getWidth()))
    return;
  while (last.hasOneUse()) {
    auto select = dyn_cast<arith::SelectOp>(*last.user_begin());
    if (!select || select.getFalseValue() != last || !isImplied(select, x, isSigned))
      break;
    last = select;
  }
  auto rounding = x.getDefiningOp<math::RoundEvenOp>();
  std::string assembly = llvm::formatv("cvt.{0}.{1}{2}.f32 $0, $1;", rounding ? "rni" : "rzi",
                                       isSigned ? "s" : "u", type.getWidth());
  ImplicitLocOpBuilder b(conversion->getLoc(), conversion);
  auto convert = [&](ValueRange scalar) -> Value {
    Value word = callAssembly(b, b.getI32Type(), assembly, "=r,f", scalar);
    return type == word.getType() ? word : arith::TruncIOp::create(b, type, word);
  };
  last.replaceAllUsesWith(
      hlogpu::mapElements(b, b.getLoc(), rounding ? rounding.getOperand() : x, convert));
}

void hlogpu::useSaturatingConversions(Operation *root) {
  root->walk([](Operation *op) {
    if (isa<arith::FPToSIOp, arith::FPToUIOp>(op))
      replace(op);
  });
}

/// The distance of `x << n | x >> (32 - n)` on words, else 0.
static uint64_t getRotation(arith::OrIOp op) {
  auto left = op.getLhs().getDefiningOp<arith::ShLIOp>();
  auto right = op.getRhs().getDefiningOp<arith::ShRUIOp>();
  APInt up, down;
  bool matches =
      left && right && left.getLhs() == right.getLhs() && getElementTypeOrSelf(op).isInteger(32) &&
      matchPattern(left.getRhs(), m_ConstantInt(&up)) &&
      matchPattern(right.getRhs(), m_ConstantInt(&down)) && up.ult(32) && up + down == 32;
  return matches ? up.getZExtValue() : 0;
}

void hlogpu::rotateByMultiplying(Operation *root) {
  // A wide product takes twice as long as a shift. This share balances the units for ThreeFry.
  constexpr unsigned kPeriod = 5;
  unsigned count = 0;
  root->walk([&](arith::OrIOp op) {
    uint64_t distance = getRotation(op);
    if (!distance || !llvm::all_of(op->getUsers(), llvm::IsaPred<arith::XOrIOp>) ||
        count++ % kPeriod % 2 == 0)
      return;
    // The two halves of x * 2^n are the two shifts, and one instruction joins them in the `xor`.
    std::string assembly =
        llvm::formatv("{{ .reg .b64 both; .reg .b32 low, high; mul.wide.u32 both, $1, {0}; "
                      "mov.b64 {{low, high}, both; or.b32 $0, low, high; }",
                      uint64_t(1) << distance);
    ImplicitLocOpBuilder b(op.getLoc(), op);
    op.replaceAllUsesWith(
        mapElements(b, b.getLoc(), op.getLhs().getDefiningOp()->getOperand(0), [&](ValueRange x) {
          return callAssembly(b, b.getI32Type(), assembly, "=r,r", x);
        }));
  });
}
