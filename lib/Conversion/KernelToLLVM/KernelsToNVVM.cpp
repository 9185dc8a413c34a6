#include "HloGpu/Conversion/KernelToLLVM.h"
#include "HloGpu/Conversion/Passes.h"
#include "HloGpu/Dialect/Kernel/KernelOps.h"

#include "mlir/Conversion/GPUToNVVM/GPUToNVVMPass.h"
#include "mlir/Conversion/LLVMCommon/Pattern.h"
#include "mlir/Conversion/MathToLLVM/MathToLLVM.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlow.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"

using namespace mlir;

namespace hlogpu {

#define GEN_PASS_DEF_CONVERTKERNELSTONVVM
#include "HloGpu/Conversion/Passes.h.inc"

namespace {

/// The two halves release and acquire by default.
struct LowerClusterBarrier : ConvertOpToLLVMPattern<kernel::ClusterBarrierOp> {
  using ConvertOpToLLVMPattern::ConvertOpToLLVMPattern;

  LogicalResult matchAndRewrite(kernel::ClusterBarrierOp op, OpAdaptor,
                                ConversionPatternRewriter &rewriter) const override {
    NVVM::ClusterArriveOp::create(rewriter, op.getLoc(), /*aligned=*/UnitAttr());
    rewriter.replaceOpWithNewOp<NVVM::ClusterWaitOp>(op, /*aligned=*/UnitAttr());
    return success();
  }
};

struct LowerClusterLoad : ConvertOpToLLVMPattern<kernel::ClusterLoadOp> {
  using ConvertOpToLLVMPattern::ConvertOpToLLVMPattern;

  LogicalResult matchAndRewrite(kernel::ClusterLoadOp op, OpAdaptor adaptor,
                                ConversionPatternRewriter &rewriter) const override {
    Location loc = op.getLoc();
    Value local = getStridedElementPtr(rewriter, loc, op.getBuffer().getType(), adaptor.getBuffer(),
                                       adaptor.getIndex());
    Value rank = arith::IndexCastOp::create(rewriter, loc, rewriter.getI32Type(), op.getRank());
    Type pointer = getPtrType(unsigned(NVVM::NVVMMemorySpace::SharedCluster));
    Value remote = NVVM::MapaOp::create(rewriter, loc, pointer, local, rank);
    rewriter.replaceOpWithNewOp<LLVM::LoadOp>(op, typeConverter->convertType(op.getType()), remote);
    return success();
  }
};

void configure(LLVMTypeConverter &converter, RewritePatternSet &patterns,
               ConversionTarget &target) {
  configureGpuToNVVMTypeConverter(converter);
  target.addLegalDialect<NVVM::NVVMDialect>();
  populateGpuToNVVMConversionPatterns(converter, patterns, /*benefit=*/2);
  patterns.add<LowerClusterBarrier, LowerClusterLoad>(converter);
  populateMathToLLVMConversionPatterns(converter, patterns);
}

struct ConvertKernelsToNVVM : impl::ConvertKernelsToNVVMBase<ConvertKernelsToNVVM> {
  using Base::Base;

  void runOnOperation() override {
    if (failed(convertKernelsToLLVM(getOperation(), "device", configure)))
      return signalPassFailure();
    if (ftz)
      setFlushToZero(getOperation());
  }
};

} // namespace
} // namespace hlogpu
