#include "HloGpu/Conversion/KernelToLLVM.h"
#include "HloGpu/Conversion/Passes.h"

#include "mlir/Conversion/GPUToNVVM/GPUToNVVMPass.h"
#include "mlir/Conversion/MathToLLVM/MathToLLVM.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlow.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"

using namespace mlir;

namespace hlogpu {

#define GEN_PASS_DEF_CONVERTKERNELSTONVVM
#include "HloGpu/Conversion/Passes.h.inc"

namespace {

void configure(LLVMTypeConverter &converter, RewritePatternSet &patterns,
               ConversionTarget &target) {
  configureGpuToNVVMTypeConverter(converter);
  target.addLegalDialect<NVVM::NVVMDialect>();
  populateGpuToNVVMConversionPatterns(converter, patterns, /*benefit=*/2);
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
