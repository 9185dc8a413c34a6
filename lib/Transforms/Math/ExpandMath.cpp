// Short forms of the math that limits kernels on 16-bit data. docs/numerics.md has their errors.

#include "FloatBuilder.h"

#include "HloGpu/Dialect/Kernel/Contraction.h"
#include "HloGpu/Dialect/Kernel/KernelModule.h"
#include "HloGpu/Transforms/Passes.h"

#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/Matchers.h"
#include "llvm/ADT/TypeSwitch.h"

#include <numbers>

namespace hlogpu {
#define GEN_PASS_DEF_EXPANDMATH
#define GEN_PASS_DEF_PINROUNDING
#include "HloGpu/Transforms/Passes.h.inc"
} // namespace hlogpu

using namespace mlir;
using namespace hlogpu;
using Predicate = FloatBuilder::Predicate;

namespace {

/// On an op that had `contract`: its neighbours are the same in each kernel that computes it, so
/// its form may depend on them.
constexpr llvm::StringLiteral kWholeAttr = "hlogpu.whole";

constexpr float kLog2E = std::numbers::log2e_v<float>;

/// Rounding x * log2(e) costs up to 2^-17 of the result, which a narrow type does not see.
Value expandNarrowExp(FloatBuilder &b, Value x, bool mayFlush) {
  if (mayFlush)
    return b.fastExp2(b.multiply(x, kLog2E));
  // Only the multiplication reaches the subnormals.
  Value root = b.fastExp2(b.multiply(x, kLog2E / 2));
  return b.multiply(root, root);
}

/// The hardware's error is absolute, about 2^-22, and no bf16 but 1 has a logarithm below 2^-8.
Value expandBf16Log(FloatBuilder &b, Value x) {
  constexpr float ln2 = std::numbers::ln2_v<float>;
  Value isTiny = b.compare(x, Predicate::OLT, std::numeric_limits<float>::min());
  Value log2 = b.fastLog2(b.select(isTiny, b.multiply(x, 0x1p32), x));
  Value unscaled = b.fma(log2, ln2, -32 * ln2);
  return b.select(isTiny, unscaled, b.multiply(log2, ln2));
}

/// 1 - 2 / (exp(2x) + 1), which cancels near 0.
Value tanhFarFromZero(FloatBuilder &b, Value x) {
  Value exp = b.fastExp2(b.multiply(x, 2 * kLog2E));
  return b.fma(b.fastReciprocal(b.make<arith::AddFOp>(exp, b.number(x, 1))), -2, 1);
}

// The polynomials are minimax fits for relative error, with coefficients rounded to f32.

Value expandTanh(FloatBuilder &b, Value x, Type narrow) {
  Value size = b.abs(x);
  // Below 1/16, x^3 / 3 is less than half a step of a bf16.
  if (narrow && narrow.isBF16()) {
    Value far = tanhFarFromZero(b, x);
    return b.select(b.compare(size, Predicate::OLT, 0.0625), x, far);
  }
  Value square = b.multiply(x, x);
  Value series = b.polynomial(square, {1.5613174e-2F, -5.2212223e-2F, 0.13313127F, -0.33332598F});
  Value near = b.fma(b.multiply(series, square), size, size);
  Value far = tanhFarFromZero(b, size);
  return b.make<math::CopySignOp>(b.select(b.compare(size, Predicate::OLT, 0.6F), near, far), x);
}

Value expandErf(FloatBuilder &b, Value x) {
  Value size = b.abs(x);
  Value series =
      b.polynomial(b.multiply(x, x), {7.806903e-5F, -7.997853e-4F, 5.187162e-3F, -2.6853347e-2F,
                                      0.11283579F, -0.37612626F, 0.12837917F});
  Value near = b.fma(series, size, size);
  // log2(erfc(x)) on [1, 4]. It keeps falling beyond, so nothing has to be clamped.
  Value tail = b.fastExp2(b.polynomial(size, {-1.6594501e-3F, 2.1318404e-2F, -0.12786654F,
                                              -0.9442358F, -1.6121175F, -3.8559258e-3F}));
  Value far = b.make<arith::SubFOp>(b.number(x, 1), tail);
  return b.make<math::CopySignOp>(b.select(b.compare(size, Predicate::OLT, 1), near, far), x);
}

/// Looks through changes of precision and broadcasts.
Value skipConversions(Value value) {
  while (
      isa_and_nonnull<arith::ExtFOp, arith::TruncFOp, vector::BroadcastOp>(value.getDefiningOp()))
    value = value.getDefiningOp()->getOperand(0);
  return value;
}

bool isOne(Value value) { return matchPattern(skipConversions(value), m_OneFloat()); }

bool addsOne(Operation *op) {
  return isa<arith::AddFOp>(op) && llvm::any_of(op->getOperands(), isOne);
}

/// 1 / (1 + exp(x)). The divisor is at least 1, and a quarter of it has a normal reciprocal. These
/// are the bits of a rough division, so it does not matter in which kernels the pattern shows.
Value expandLogistic(FloatBuilder &b, arith::DivFOp op) {
  auto sum = skipConversions(op.getRhs()).getDefiningOp<arith::AddFOp>();
  auto isExp = [](Value value) { return skipConversions(value).getDefiningOp<math::ExpOp>(); };
  Type narrow = getNarrowType(op);
  bool mayBeRough = isApproximate(op) || (op->hasAttr(kWholeAttr) && !(narrow && narrow.isF16()));
  if (!mayBeRough || !isOne(op.getLhs()) || !sum || !addsOne(sum) ||
      !llvm::any_of(sum.getOperands(), isExp))
    return nullptr;
  Value quarter = op.getRhs() == sum && !isApproximate(op)
                      ? b.fma(isOne(sum.getLhs()) ? sum.getRhs() : sum.getLhs(), 0.25, 0.25)
                      : b.multiply(op.getRhs(), 0.25);
  return b.multiply(b.fastReciprocal(quarter), 0.25);
}

Value expandF32(FloatBuilder &b, Operation *op) {
  Type narrow = getNarrowType(op);
  return llvm::TypeSwitch<Operation *, Value>(op)
      .Case([&](math::ExpOp exp) {
        bool mayFlush = narrow && narrow.isF16();
        return narrow || isApproximate(exp) ? expandNarrowExp(b, exp.getOperand(), mayFlush)
                                            : nullptr;
      })
      .Case([&](math::LogOp log) {
        return narrow && narrow.isBF16() ? expandBf16Log(b, log.getOperand()) : nullptr;
      })
      .Case([&](math::TanhOp tanh) { return expandTanh(b, tanh.getOperand(), narrow); })
      .Case([&](math::ErfOp erf) { return expandErf(b, erf.getOperand()); })
      .Case([&](arith::DivFOp division) {
        Value logistic = expandLogistic(b, division);
        return logistic ? logistic : expandDivision(division);
      })
      .Default(Value());
}

struct ExpandMath : hlogpu::impl::ExpandMathBase<ExpandMath> {
  void runOnOperation() override {
    if (kernel::isForeign(getOperation()))
      return;
    getOperation().walk(expandNibbles);
    getOperation().walk(expandOnWords);
    SmallVector<Operation *> ops;
    getOperation().walk([&](arith::ArithFastMathInterface op) { ops.push_back(op); });
    // Users first, so that each form still sees its operands as they were written.
    for (Operation *op : llvm::reverse(ops)) {
      if (isOpTriviallyDead(op)) {
        op->erase();
        continue;
      }
      if (!getElementTypeOrSelf(op->getResult(0)).isF32())
        continue;
      FloatBuilder b(op);
      if (Value expanded = expandF32(b, op)) {
        op->getResult(0).replaceAllUsesWith(expanded);
        op->erase();
      }
    }
  }
};

struct PinRounding : hlogpu::impl::PinRoundingBase<PinRounding> {
  static bool needsWidening(Operation *op) {
    if (isa<math::AbsFOp, math::CopySignOp, math::FmaOp>(op) ||
        !(isa<arith::DivFOp, arith::RemFOp>(op) ||
          isa_and_nonnull<math::MathDialect>(op->getDialect())))
      return false;
    Type type = op->getResult(0).getType();
    return isa<Float16Type, BFloat16Type>(getElementTypeOrSelf(type)) &&
           llvm::all_of(op->getOperandTypes(), [&](Type other) { return other == type; });
  }

  void runOnOperation() override {
    if (kernel::isForeign(getOperation()))
      return;
    // LLVM would contract whatever meets in a kernel, and differently in each.
    getOperation().walk([](arith::ArithFastMathInterface op) {
      if (!kernel::mayContract(op) || isa<math::FmaOp>(op))
        return;
      auto flags =
          bitEnumClear(op.getFastMathFlagsAttr().getValue(), arith::FastMathFlags::contract);
      op->setAttr(op.getFastMathAttrName(), arith::FastMathFlagsAttr::get(op->getContext(), flags));
      if (!isa<arith::AddFOp, arith::SubFOp, arith::MulFOp>(op))
        op->setAttr(kWholeAttr, UnitAttr::get(op->getContext()));
    });
    getOperation().walk([](Operation *op) {
      if (!needsWidening(op))
        return;
      FloatBuilder b(op);
      Value result = op->getResult(0);
      Type narrow = result.getType(), wide = withElement(narrow, b.getF32Type());
      for (OpOperand &operand : op->getOpOperands())
        operand.set(b.make<arith::ExtFOp>(wide, operand.get()));
      result.setType(wide);
      op->setAttr(kWholeAttr, b.getUnitAttr());
      b.setInsertionPointAfter(op);
      auto rounded = arith::TruncFOp::create(b, narrow, result);
      result.replaceAllUsesExcept(rounded, rounded);
    });
  }
};

} // namespace

Type hlogpu::getNarrowType(Operation *op) {
  auto rounded = op->hasOneUse() ? dyn_cast<arith::TruncFOp>(*op->user_begin()) : nullptr;
  if (!rounded || !op->hasAttr(kWholeAttr))
    return nullptr;
  auto narrow = cast<FloatType>(getElementTypeOrSelf(rounded.getType()));
  auto fits = [&](Value value) {
    if (auto broadcast = value.getDefiningOp<vector::BroadcastOp>())
      value = broadcast.getSource();
    bool isInexact = false;
    if (APFloat constant(0.0); matchPattern(value, m_ConstantFloat(&constant)))
      return constant.convert(narrow.getFloatSemantics(), APFloat::rmTowardZero, &isInexact) ==
             APFloat::opOK;
    auto extended = value.getDefiningOp<arith::ExtFOp>();
    return extended && getElementTypeOrSelf(extended.getIn()) == narrow;
  };
  bool isHalf = narrow.isF16() || narrow.isBF16();
  return isHalf && llvm::all_of(op->getOperands(), fits) ? narrow : nullptr;
}
