#include "Saturation.h"
#include "MapElements.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/IR/Matchers.h"
#include "llvm/ADT/APSInt.h"

using namespace mlir;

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
    Value word = LLVM::InlineAsmOp::create(b, b.getI32Type(), scalar, assembly, "=r,f",
                                           /*has_side_effects=*/false, /*is_align_stack=*/false,
                                           LLVM::TailCallKind::None, nullptr, nullptr)
                     .getResult(0);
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
