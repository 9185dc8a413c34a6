#include "HloGpu/Pipelines/Compiler.h"

#include "HloGpu/Dialect/Kernel/KernelModule.h"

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
    if (failed(convertToBinary(getOperation(), kernel::kModuleName)))
      signalPassFailure();
  }
};

} // namespace

FailureOr<TargetInfo> getLoweredGpu(ModuleOp program) {
  auto name = program->getAttrOfType<StringAttr>("hlogpu.target");
  auto kernels = cast_or_null<gpu::GPUModuleOp>(findKernels(program));
  Location loc = kernels ? kernels.getLoc() : program.getLoc();
  if (!name || (kernels && !kernels.getOps<gpu::GPUFuncOp>().empty()))
    return emitError(loc, "expected kernels that hlogpu-pipeline has lowered");
  FailureOr<TargetInfo> target = TargetInfo::get(name, loc);
  if (succeeded(target) && !target->isGpu())
    return emitError(loc) << "expected a GPU target, found " << name;
  return target;
}

LogicalResult convertToBinary(ModuleOp program, StringRef name) {
  Operation *kernels = findKernels(program);
  if (!kernels)
    return success();
  FailureOr<TargetInfo> target = getLoweredGpu(program);
  if (failed(target))
    return failure();
  bool isNvidia = target->vendor == Vendor::Nvidia;
  FailureOr<std::string> code =
      generateCode(kernels, {.target = *target}, isNvidia ? CodeForm::Assembly : CodeForm::Binary);
  if (failed(code))
    return failure();
  OpBuilder b(kernels);
  Attribute chip =
      isNvidia ? Attribute(b.getAttr<NVVM::NVVMTargetAttr>(2, "nvptx64-nvidia-cuda", target->name))
               : b.getAttr<ROCDL::ROCDLTargetAttr>(2, "amdgcn-amd-amdhsa", target->name);
  auto format = isNvidia ? gpu::CompilationTarget::Assembly : gpu::CompilationTarget::Binary;
  gpu::BinaryOp::create(b, kernels->getLoc(), name, /*offloadingHandler=*/nullptr,
                        b.getArrayAttr(gpu::ObjectAttr::get(chip, format, b.getStringAttr(*code))));
  kernels->erase();
  return success();
}

} // namespace hlogpu
