#include "HloGpu/Pipelines/Emit.h"

#include "HloGpu/Pipelines/Compiler.h"
#include "HloGpu/Target/CodeGen.h"

using namespace mlir;
using namespace hlogpu;

namespace {

template <CodeForm form>
FailureOr<std::string> emitCode(ModuleOp program, const PipelineOptions &options) {
  FailureOr<CodeGenOptions> codeGen = getCodeGenOptions(options, program.getLoc());
  if (failed(codeGen))
    return failure();
  OwningOpRef<ModuleOp> none = ModuleOp::create(program.getLoc());
  Operation *kernels = findKernels(program);
  return generateCode(kernels ? kernels : *none, *codeGen, form);
}

constexpr Stage kStages[] = {
    {"hlo", "MLIR: simplified, in physical order", Level::Hlo},
    {"fused", "MLIR: one hlo.fusion per kernel", Level::Fused},
    {"linalg", "MLIR: linalg on tensors", Level::Linalg},
    {"scf", "MLIR: loops over blocks and threads", Level::Scf},
    {"gpu", "MLIR: kernels and their launches", Level::Gpu},
    {"llvm", "MLIR: kernels in the LLVM dialect", Level::Llvm},
    {"llvm-ir", "Optimised LLVM IR", Level::Llvm, emitCode<CodeForm::LlvmIr>},
    {"ptx", "NVIDIA's assembly", Level::Llvm, emitCode<CodeForm::Assembly>, Vendor::Nvidia},
    {"cubin", "NVIDIA's machine code", Level::Llvm, emitCode<CodeForm::Binary>, Vendor::Nvidia},
    {"hsaco", "AMD's machine code", Level::Llvm, emitCode<CodeForm::Binary>, Vendor::Amd},
};

} // namespace

FailureOr<std::string> hlogpu::emit(ModuleOp program, const PipelineOptions &options,
                                    const Stage &stage) {
  FailureOr<TargetInfo> target = TargetInfo::get(options.target, program.getLoc());
  if (failed(target))
    return failure();
  if (stage.vendor && stage.vendor != target->vendor) {
    constexpr std::array kExamples = {"sm_90a", "gfx942", "host"};
    return emitError(program.getLoc())
           << "cannot emit " << stage.name << " for the target " << target->name
           << "; expected one like " << kExamples[llvm::to_underlying(*stage.vendor)];
  }
  return stage.translate(program, options);
}

ArrayRef<Stage> hlogpu::getStages() { return kStages; }
