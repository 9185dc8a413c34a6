#include "HloGpu/Pipelines/Compiler.h"

#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "mlir/Dialect/LLVMIR/ROCDLDialect.h"

using namespace mlir;

namespace hlogpu {

#define GEN_PASS_DEF_TOBINARY
#include "HloGpu/Pipelines/Passes.h.inc"

namespace {

struct ToBinary : impl::ToBinaryBase<ToBinary> {
  void getDependentDialects(DialectRegistry &registry) const override {
    registry.insert<NVVM::NVVMDialect, ROCDL::ROCDLDialect>();
  }

  void runOnOperation() override {
    if (auto kernels = cast_or_null<gpu::GPUModuleOp>(findKernels(getOperation())))
      if (failed(replace(kernels)))
        signalPassFailure();
  }

  LogicalResult replace(gpu::GPUModuleOp kernels) {
    auto name = getOperation()->getAttrOfType<StringAttr>("hlogpu.target");
    if (!name || !kernels.getOps<gpu::GPUFuncOp>().empty())
      return emitError(kernels.getLoc(), "expected kernels that hlogpu-pipeline has lowered");
    FailureOr<TargetInfo> target = TargetInfo::get(name, kernels.getLoc());
    if (failed(target))
      return failure();
    if (!target->isGpu())
      return emitError(kernels.getLoc()) << "expected a GPU target, found " << name;

    bool isNvidia = target->vendor == Vendor::Nvidia;
    FailureOr<std::string> code = generateCode(kernels, {.target = *target},
                                               isNvidia ? CodeForm::Assembly : CodeForm::Binary);
    if (failed(code))
      return failure();
    OpBuilder b(kernels);
    Attribute chip =
        isNvidia ? Attribute(b.getAttr<NVVM::NVVMTargetAttr>(2, "nvptx64-nvidia-cuda", name))
                 : b.getAttr<ROCDL::ROCDLTargetAttr>(2, "amdgcn-amd-amdhsa", name);
    auto format = isNvidia ? gpu::CompilationTarget::Assembly : gpu::CompilationTarget::Binary;
    gpu::BinaryOp::create(
        b, kernels.getLoc(), kernels.getName(), /*offloadingHandler=*/nullptr,
        b.getArrayAttr(gpu::ObjectAttr::get(chip, format, b.getStringAttr(*code))));
    kernels.erase();
    return success();
  }
};

} // namespace
} // namespace hlogpu
