#include "AmdShuffles.h"
#include "MapElements.h"

#include "HloGpu/Conversion/KernelToLLVM.h"
#include "HloGpu/Conversion/MatrixSteps.h"
#include "HloGpu/Conversion/Passes.h"
#include "HloGpu/Dialect/Kernel/KernelModule.h"
#include "HloGpu/Dialect/Kernel/KernelOps.h"

#include "mlir/Conversion/AMDGPUToROCDL/AMDGPUToROCDL.h"
#include "mlir/Conversion/GPUToROCDL/GPUToROCDLPass.h"
#include "mlir/Conversion/LLVMCommon/Pattern.h"
#include "mlir/Conversion/MathToLLVM/MathToLLVM.h"
#include "mlir/Dialect/AMDGPU/Utils/Chipset.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlow.h"
#include "mlir/Dialect/LLVMIR/FunctionCallUtils.h"
#include "mlir/Dialect/LLVMIR/ROCDLDialect.h"

using namespace mlir;

namespace hlogpu {

#define GEN_PASS_DEF_CONVERTKERNELSTOROCDL
#include "HloGpu/Conversion/Passes.h.inc"

namespace {

/// LLVM narrows a `frem` of extended bf16 values to one that its back end cannot compile.
struct LowerRemainder : ConvertOpToLLVMPattern<arith::RemFOp> {
  using ConvertOpToLLVMPattern::ConvertOpToLLVMPattern;

  LogicalResult matchAndRewrite(arith::RemFOp op, OpAdaptor adaptor,
                                ConversionPatternRewriter &rewriter) const override {
    Type element = getElementTypeOrSelf(op.getType());
    if (!element.isF32())
      return failure();
    FailureOr<LLVM::LLVMFuncOp> fmod =
        LLVM::lookupOrCreateFn(rewriter, op->getParentOfType<gpu::GPUModuleOp>(), "__ocml_fmod_f32",
                               {element, element}, element);
    if (failed(fmod))
      return failure();
    auto call = [&](ValueRange operands) {
      return LLVM::CallOp::create(rewriter, op.getLoc(), *fmod, operands).getResult();
    };
    rewriter.replaceOp(op, mapElements(rewriter, op.getLoc(), adaptor.getOperands(), call));
    return success();
  }
};

/// A pointer to constant memory that comes with each launch.
Value getLaunchData(ImplicitLocOpBuilder &b, StringRef intrinsic) {
  constexpr unsigned kConstantSpace = 4;
  return LLVM::CallIntrinsicOp::create(b, b.getType<LLVM::LLVMPointerType>(kConstantSpace),
                                       b.getStringAttr(intrinsic), ValueRange())
      .getResult(0);
}

Value readArgument(ImplicitLocOpBuilder &b, Type pointer, Value number, StringRef) {
  Value first = getLaunchData(b, "llvm.amdgcn.kernarg.segment.ptr");
  return LLVM::LoadOp::create(b, pointer,
                              LLVM::GEPOp::create(b, first.getType(), pointer, first, number));
}

/// Upstream calls a function that older device libraries lack. The launch's packet has the threads
/// of a block in its third half word, and those of the grid in its fourth word.
struct LowerGridWidth : ConvertOpToLLVMPattern<gpu::GridDimOp> {
  using ConvertOpToLLVMPattern::ConvertOpToLLVMPattern;

  LogicalResult matchAndRewrite(gpu::GridDimOp op, OpAdaptor,
                                ConversionPatternRewriter &rewriter) const override {
    if (op.getDimension() != gpu::Dimension::x)
      return failure();
    ImplicitLocOpBuilder b(op.getLoc(), rewriter);
    Value packet = getLaunchData(b, "llvm.amdgcn.dispatch.ptr");
    Type pointer = packet.getType();
    auto read = [&](Type field, int32_t number) {
      return LLVM::LoadOp::create(
          b, field, LLVM::GEPOp::create(b, pointer, field, packet, ArrayRef<LLVM::GEPArg>{number}));
    };
    Value threads = LLVM::ZExtOp::create(b, b.getI32Type(), read(b.getI16Type(), 2));
    Value width = LLVM::UDivOp::create(b, read(b.getI32Type(), 3), threads);
    rewriter.replaceOpWithNewOp<arith::IndexCastOp>(op, op.getType(), width);
    return success();
  }
};

/// A pair of 16-bit floats is added by one instruction.
struct LowerPairedAdd : ConvertOpToLLVMPattern<kernel::AtomicAddOp> {
  using ConvertOpToLLVMPattern::ConvertOpToLLVMPattern;

  LogicalResult matchAndRewrite(kernel::AtomicAddOp op, OpAdaptor adaptor,
                                ConversionPatternRewriter &rewriter) const override {
    auto type = cast<VectorType>(op.getValue().getType());
    if (type.getNumElements() != 2 || type.getElementTypeBitWidth() != 16)
      return failure();
    Value address = getStridedElementPtr(rewriter, op.getLoc(), op.getBuffer().getType(),
                                         adaptor.getBuffer(), adaptor.getIndex());
    LLVM::AtomicRMWOp::create(rewriter, op.getLoc(), LLVM::AtomicBinOp::fadd, address,
                              adaptor.getValue(), LLVM::AtomicOrdering::monotonic);
    rewriter.eraseOp(op);
    return success();
  }
};

/// One vote for each bit.
LogicalResult lowerMatch(kernel::MatchOp op, PatternRewriter &rewriter) {
  ImplicitLocOpBuilder b(op.getLoc(), rewriter);
  Value all = LLVM::ConstantOp::create(b, op.getType(), -1), peers = all;
  for (int64_t bit : llvm::seq<int64_t>(op.getBits())) {
    Value shift = LLVM::ConstantOp::create(b, b.getI32Type(), bit);
    Value isSet =
        LLVM::TruncOp::create(b, b.getI1Type(), LLVM::LShrOp::create(b, op.getValue(), shift));
    Value set = ROCDL::BallotOp::create(b, op.getType(), isSet);
    Value same = LLVM::SelectOp::create(b, isSet, set, LLVM::XOrOp::create(b, set, all));
    peers = LLVM::AndOp::create(b, peers, same);
  }
  rewriter.replaceOp(op, peers);
  return success();
}

struct ConvertKernelsToROCDL : impl::ConvertKernelsToROCDLBase<ConvertKernelsToROCDL> {
  using Base::Base;

  void runOnOperation() override {
    if (kernel::isForeign(getOperation()))
      return;
    gpu::GPUModuleOp kernels = getOperation();
    FailureOr<amdgpu::Chipset> chip = amdgpu::Chipset::parse(target);
    if (failed(chip)) {
      emitError(kernels.getLoc()) << "expected an AMD target, found '" << target << "'";
      return signalPassFailure();
    }
    auto configure = [&](LLVMTypeConverter &converter, RewritePatternSet &patterns,
                         ConversionTarget &legal) {
      amdgpu::populateCommonGPUTypeAndAttributeConversions(converter);
      legal.addLegalDialect<ROCDL::ROCDLDialect>();
      populateGpuToROCDLConversionPatterns(converter, patterns, gpu::amd::HIP, *chip);
      populatePicksToLLVMPatterns(converter, patterns, readArgument);
      patterns.add(lowerMatch);
      patterns.add<LowerGridWidth, LowerPairedAdd, LowerRemainder>(converter, /*benefit=*/2);
      populateMathToLLVMConversionPatterns(converter, patterns, true, /*benefit=*/0);
    };
    if (failed(expandMatrixStepsForAmd(kernels, target)))
      return signalPassFailure();
    lowerAmdShuffles(kernels, *chip);
    if (failed(convertKernelsToLLVM(kernels, "agent", configure)))
      return signalPassFailure();
    kernels.walk([&](LLVM::AtomicRMWOp update) { allowNative(update); });
    for (auto function : kernels.getOps<LLVM::LLVMFuncOp>())
      setLaunchBounds(function);
    if (ftz)
      setFlushToZero(kernels);
  }

  /// The hardware's atomics may flush subnormals, and work only on the GPU's own ordinary memory.
  /// Unless told that this is so, the back end makes a loop of each.
  void allowNative(LLVM::AtomicRMWOp update) {
    auto *dialect = getContext().getLoadedDialect<ROCDL::ROCDLDialect>();
    auto yes = UnitAttr::get(&getContext());
    dialect->getNoFineGrainedMemoryAttrHelper().setAttr(update, yes);
    dialect->getNoRemoteMemoryAttrHelper().setAttr(update, yes);
    dialect->getIgnoreDenormalModeAttrHelper().setAttr(update, yes);
  }

  /// Without them, the back end assumes at most 256 threads.
  void setLaunchBounds(LLVM::LLVMFuncOp function) {
    auto *dialect = getContext().getLoadedDialect<ROCDL::ROCDLDialect>();
    if (DenseI32ArrayAttr sizes = dialect->getReqdWorkGroupSizeAttrHelper().getAttr(function)) {
      std::string range = llvm::formatv("{0},{0}", llvm::product_of(sizes.asArrayRef()));
      dialect->getFlatWorkGroupSizeAttrHelper().setAttr(function,
                                                        StringAttr::get(&getContext(), range));
    }
  }
};

} // namespace
} // namespace hlogpu
