// Counters, and atomic updates that no single instruction makes.

#include "HloGpu/Conversion/KernelToLLVM.h"
#include "HloGpu/Dialect/Kernel/KernelOps.h"

#include "mlir/Conversion/LLVMCommon/Pattern.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/IRMapping.h"

using namespace mlir;
using namespace hlogpu;
using LLVM::AtomicOrdering;

namespace {

Value loadAtomically(OpBuilder &builder, Location loc, Type type, Value address,
                     AtomicOrdering ordering) {
  auto load = LLVM::LoadOp::create(builder, loc, type, address, type.getIntOrFloatBitWidth() / 8);
  load.setOrdering(ordering);
  return load;
}

/// Splits the block at the insertion point and puts an empty one in between, where building goes
/// on. Returns it and the block after it.
std::pair<Block *, Block *> openLoop(RewriterBase &rewriter, Location loc, ValueRange initial) {
  Block *before = rewriter.getInsertionBlock();
  Block *after = rewriter.splitBlock(before, rewriter.getInsertionPoint());
  Block *loop = rewriter.createBlock(after, initial.getTypes(), SmallVector(initial.size(), loc));
  rewriter.setInsertionPointToEnd(before);
  LLVM::BrOp::create(rewriter, loc, initial, loop);
  rewriter.setInsertionPointToStart(loop);
  return {loop, after};
}

struct LowerSignal : ConvertOpToLLVMPattern<kernel::SignalOp> {
  using ConvertOpToLLVMPattern::ConvertOpToLLVMPattern;

  LogicalResult matchAndRewrite(kernel::SignalOp op, OpAdaptor adaptor,
                                ConversionPatternRewriter &rewriter) const override {
    Location loc = op.getLoc();
    Value counter = getStridedElementPtr(rewriter, loc, op.getCounters().getType(),
                                         adaptor.getCounters(), adaptor.getIndex());
    Value one = LLVM::ConstantOp::create(rewriter, loc, op.getType(), 1);
    // NVPTX drops the ordering of an atomicrmw, so fences say it.
    LLVM::FenceOp::create(rewriter, loc, AtomicOrdering::acq_rel);
    Value old = LLVM::AtomicRMWOp::create(rewriter, loc, LLVM::AtomicBinOp::add, counter, one,
                                          AtomicOrdering::monotonic);
    if (!op.use_empty())
      LLVM::FenceOp::create(rewriter, loc, AtomicOrdering::acq_rel);
    rewriter.replaceOp(op, old);
    return success();
  }
};

struct LowerAwait : ConvertOpToLLVMPattern<kernel::AwaitOp> {
  using ConvertOpToLLVMPattern::ConvertOpToLLVMPattern;

  LogicalResult matchAndRewrite(kernel::AwaitOp op, OpAdaptor adaptor,
                                ConversionPatternRewriter &rewriter) const override {
    Location loc = op.getLoc();
    Value counter = getStridedElementPtr(rewriter, loc, op.getCounters().getType(),
                                         adaptor.getCounters(), adaptor.getIndex());
    auto [loop, after] = openLoop(rewriter, loc, {});
    Value count =
        loadAtomically(rewriter, loc, rewriter.getI32Type(), counter, AtomicOrdering::acquire);
    Value excess = LLVM::SubOp::create(rewriter, loc, count, adaptor.getValue());
    Value reached =
        LLVM::ICmpOp::create(rewriter, loc, LLVM::ICmpPredicate::sge, excess,
                             LLVM::ConstantOp::create(rewriter, loc, count.getType(), 0));
    LLVM::CondBrOp::create(rewriter, loc, reached, after, loop);
    rewriter.eraseOp(op);
    return success();
  }
};

/// A compare-and-swap loop on the element's bits. Upstream's takes only integers.
struct LowerGenericAtomic : ConvertOpToLLVMPattern<memref::GenericAtomicRMWOp> {
  using ConvertOpToLLVMPattern::ConvertOpToLLVMPattern;

  LogicalResult matchAndRewrite(memref::GenericAtomicRMWOp op, OpAdaptor adaptor,
                                ConversionPatternRewriter &rewriter) const override {
    Location loc = op.getLoc();
    Type bits = rewriter.getIntegerType(op.getType().getIntOrFloatBitWidth());
    Value address = getStridedElementPtr(rewriter, loc, op.getMemref().getType(),
                                         adaptor.getMemref(), adaptor.getIndices());
    auto [loop, after] = openLoop(
        rewriter, loc, loadAtomically(rewriter, loc, bits, address, AtomicOrdering::monotonic));
    Value expected = loop->getArgument(0);

    IRMapping mapping;
    mapping.map(op.getCurrentValue(),
                arith::BitcastOp::create(rewriter, loc, op.getType(), expected));
    Block &body = op.body().front();
    for (Operation &step : body.without_terminator())
      rewriter.clone(step, mapping);
    Value updated = mapping.lookupOrDefault(body.getTerminator()->getOperand(0));

    // Most updates of a maximum change nothing, and need not take their turn.
    Value desired = arith::BitcastOp::create(rewriter, loc, bits, updated);
    Value isSame =
        arith::CmpIOp::create(rewriter, loc, arith::CmpIPredicate::eq, desired, expected);
    Block *test = rewriter.getInsertionBlock(), *exchange = rewriter.createBlock(after);
    rewriter.setInsertionPointToEnd(test);
    LLVM::CondBrOp::create(rewriter, loc, isSame, after, exchange);
    rewriter.setInsertionPointToEnd(exchange);

    Value swap =
        LLVM::AtomicCmpXchgOp::create(rewriter, loc, address, expected, desired,
                                      AtomicOrdering::monotonic, AtomicOrdering::monotonic);
    Value found = LLVM::ExtractValueOp::create(rewriter, loc, swap, 0);
    Value swapped = LLVM::ExtractValueOp::create(rewriter, loc, swap, 1);
    LLVM::CondBrOp::create(rewriter, loc, swapped, after, ValueRange(), loop, found);
    rewriter.replaceOp(op, mapping.lookup(op.getCurrentValue()));
    return success();
  }
};

bool isExtremum(memref::AtomicRMWOp op) {
  return op.getKind() == arith::AtomicRMWKind::maximumf ||
         op.getKind() == arith::AtomicRMWKind::minimumf;
}

/// A float's bits order like a signed integer where it is positive, and against an unsigned one
/// where it is negative. A new NaN takes the form that wins both ways. One that is there already
/// stays, because updates that change nothing are skipped, which most of a maximum's are.
struct LowerExtremum : ConvertOpToLLVMPattern<memref::AtomicRMWOp> {
  using ConvertOpToLLVMPattern::ConvertOpToLLVMPattern;

  LogicalResult matchAndRewrite(memref::AtomicRMWOp op, OpAdaptor adaptor,
                                ConversionPatternRewriter &rewriter) const override {
    unsigned width = op.getType().getIntOrFloatBitWidth();
    if (!isExtremum(op) || width < 32 || !op.use_empty())
      return failure();
    Location loc = op.getLoc();
    bool isMax = op.getKind() == arith::AtomicRMWKind::maximumf;
    Type bits = rewriter.getIntegerType(width);
    auto constant = [&](const APInt &x) {
      return LLVM::ConstantOp::create(rewriter, loc, bits, x);
    };
    auto compare = [&](LLVM::FCmpPredicate predicate, Value x, Value y) {
      return LLVM::FCmpOp::create(rewriter, loc, predicate, x, y);
    };
    Value address = getStridedElementPtr(rewriter, loc, op.getMemref().getType(),
                                         adaptor.getMemref(), adaptor.getIndices());
    Value value = adaptor.getValue(), own = LLVM::BitcastOp::create(rewriter, loc, bits, value);
    Value found = loadAtomically(rewriter, loc, bits, address, AtomicOrdering::monotonic);
    Value old = LLVM::BitcastOp::create(rewriter, loc, op.getType(), found);
    Value wins = LLVM::AndOp::create(
        rewriter, loc, compare(LLVM::FCmpPredicate::ord, old, old),
        compare(isMax ? LLVM::FCmpPredicate::uge : LLVM::FCmpPredicate::ule, value, old));
    wins = LLVM::AndOp::create(
        rewriter, loc, wins,
        LLVM::ICmpOp::create(rewriter, loc, LLVM::ICmpPredicate::ne, own, found));
    own = LLVM::SelectOp::create(
        rewriter, loc, compare(LLVM::FCmpPredicate::uno, value, value),
        constant(isMax ? APInt::getSignedMaxValue(width) : APInt::getAllOnes(width)), own);
    Value isNegative = LLVM::ICmpOp::create(rewriter, loc, LLVM::ICmpPredicate::slt, own,
                                            constant(APInt::getZero(width)));

    Block *test = rewriter.getInsertionBlock();
    Block *after = rewriter.splitBlock(test, rewriter.getInsertionPoint());
    auto addUpdate = [&](LLVM::AtomicBinOp kind) {
      Block *block = rewriter.createBlock(after);
      LLVM::AtomicRMWOp::create(rewriter, loc, kind, address, own, AtomicOrdering::monotonic);
      LLVM::BrOp::create(rewriter, loc, after);
      return block;
    };
    Block *negative = addUpdate(isMax ? LLVM::AtomicBinOp::umin : LLVM::AtomicBinOp::umax);
    Block *positive = addUpdate(isMax ? LLVM::AtomicBinOp::max : LLVM::AtomicBinOp::min);
    Block *choice = rewriter.createBlock(negative);
    LLVM::CondBrOp::create(rewriter, loc, isNegative, negative, positive);
    rewriter.setInsertionPointToEnd(test);
    LLVM::CondBrOp::create(rewriter, loc, wins, choice, after);
    rewriter.replaceOp(op, old);
    return success();
  }
};

struct ExpandAtomic : OpRewritePattern<memref::AtomicRMWOp> {
  ExpandAtomic(MLIRContext *context, bool (*filter)(memref::AtomicRMWOp))
      : OpRewritePattern(context, /*benefit=*/2), filter(filter) {}

  LogicalResult matchAndRewrite(memref::AtomicRMWOp op, PatternRewriter &rewriter) const override {
    if (!filter(op))
      return failure();
    auto loop =
        memref::GenericAtomicRMWOp::create(rewriter, op.getLoc(), op.getMemref(), op.getIndices());
    rewriter.setInsertionPointToStart(&loop.body().front());
    Value updated = op.getKind() == arith::AtomicRMWKind::assign
                        ? op.getValue()
                        : arith::getReductionOp(op.getKind(), rewriter, op.getLoc(),
                                                loop.getCurrentValue(), op.getValue());
    memref::AtomicYieldOp::create(rewriter, op.getLoc(), updated);
    rewriter.replaceOp(op, loop);
    return success();
  }

  bool (*filter)(memref::AtomicRMWOp);
};

LogicalResult splitAtomicAdd(kernel::AtomicAddOp op, PatternRewriter &rewriter) {
  ImplicitLocOpBuilder b(op.getLoc(), rewriter);
  for (int64_t lane : llvm::seq(cast<VectorType>(op.getValue().getType()).getNumElements())) {
    Value index = arith::AddIOp::create(b, op.getIndex(), arith::ConstantIndexOp::create(b, lane));
    Value element = vector::ExtractOp::create(b, op.getValue(), lane);
    memref::AtomicRMWOp::create(b, arith::AtomicRMWKind::addf, element, op.getBuffer(), index);
  }
  rewriter.eraseOp(op);
  return success();
}

} // namespace

void hlogpu::populateAtomicLoopPatterns(RewritePatternSet &patterns,
                                        bool (*filter)(memref::AtomicRMWOp)) {
  patterns.add<ExpandAtomic>(patterns.getContext(), filter);
}

void hlogpu::populateAtomicsToLLVMPatterns(const LLVMTypeConverter &converter,
                                           RewritePatternSet &patterns) {
  patterns.add<LowerSignal, LowerAwait, LowerGenericAtomic>(converter, /*benefit=*/2);
  patterns.add<LowerExtremum>(converter, /*benefit=*/3);
  patterns.add(splitAtomicAdd);
  populateAtomicLoopPatterns(patterns, [](memref::AtomicRMWOp op) {
    return isExtremum(op) || op.getKind() == arith::AtomicRMWKind::mulf ||
           op.getKind() == arith::AtomicRMWKind::muli;
  });
}
