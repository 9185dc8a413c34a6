#include "HloGpu/Conversion/KernelToLLVM.h"
#include "HloGpu/Conversion/Passes.h"

#include "mlir/Conversion/AMDGPUToROCDL/AMDGPUToROCDL.h"
#include "mlir/Conversion/GPUToROCDL/GPUToROCDLPass.h"
#include "mlir/Conversion/MathToLLVM/MathToLLVM.h"
#include "mlir/Dialect/AMDGPU/Utils/Chipset.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlow.h"
#include "mlir/Dialect/LLVMIR/ROCDLDialect.h"

using namespace mlir;

namespace hlogpu {

#define GEN_PASS_DEF_CONVERTKERNELSTOROCDL
#include "HloGpu/Conversion/Passes.h.inc"

namespace {

struct ConvertKernelsToROCDL : impl::ConvertKernelsToROCDLBase<ConvertKernelsToROCDL> {
  using Base::Base;

  void runOnOperation() override {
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
      populateMathToLLVMConversionPatterns(converter, patterns, true, /*benefit=*/0);
    };
    if (failed(convertKernelsToLLVM(kernels, "agent", configure)))
      return signalPassFailure();
    for (auto function : kernels.getOps<LLVM::LLVMFuncOp>())
      setLaunchBounds(function);
    if (ftz)
      setFlushToZero(kernels);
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
