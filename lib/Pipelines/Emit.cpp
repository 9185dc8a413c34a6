#include "HloGpu/Pipelines/Emit.h"

#include "Picture.h"

#include "HloGpu/HloText/HloText.h"
#include "HloGpu/Pipelines/Compiler.h"
#include "HloGpu/Target/CodeGen.h"
#include "HloGpu/Target/PlanExport.h"
#include "HloGpu/Transforms/ExpandChlo.h"

#include "llvm/Support/Regex.h"

using namespace mlir;
using namespace hlogpu;

namespace {

/// Exports the plan into `plan`, which the result refers to.
FailureOr<EntryPoint> getEntryPoint(ModuleOp program, const PipelineOptions &options,
                                    runtime::PlanT &plan) {
  if (!llvm::Regex("^[A-Za-z_][A-Za-z0-9_]*$").match(options.entryPoint))
    return emitError(program.getLoc()) << "expected a C identifier as the entry point, found '"
                                       << options.entryPoint.getValue() << "'";
  FailureOr<runtime::PlanT> exported = exportPlan(program, options.target);
  if (failed(exported))
    return failure();
  plan = std::move(*exported);
  return EntryPoint{options.entryPoint, &plan, options.profile};
}

/// Code holds only the kernels, so whatever else the entry computes would be lost. Among several
/// public functions none is the entry, and those without kernels are another compiler's.
LogicalResult checkNothingIsLost(ModuleOp program) {
  Operation *kernels = findKernels(program);
  auto visible = llvm::make_filter_range(program.getOps<func::FuncOp>(),
                                         [](func::FuncOp function) { return function.isPublic(); });
  if (kernels && !kernels->getRegion(0).front().empty() && !program.lookupSymbol("main") &&
      !llvm::hasSingleElement(visible))
    return success();
  FailureOr<func::FuncOp> entry = findEntry(program);
  return failed(entry) ? failure() : checkSteps(*entry, [](Operation *) { return true; });
}

template <CodeForm form>
FailureOr<std::string> emitCode(ModuleOp program, const PipelineOptions &options) {
  FailureOr<CodeGenOptions> codeGen = getCodeGenOptions(options, program.getLoc());
  if (failed(codeGen) || failed(checkNothingIsLost(program)))
    return failure();
  runtime::PlanT plan;
  if (!codeGen->target.isGpu()) {
    codeGen->positionIndependent = options.relocationModel == llvm::Reloc::PIC_;
    codeGen->entryPoint = getEntryPoint(program, options, plan);
    if (!codeGen->entryPoint)
      return failure();
  }
  OwningOpRef<ModuleOp> none = ModuleOp::create(program.getLoc());
  Operation *kernels = findKernels(program);
  return generateCode(kernels ? kernels : *none, *codeGen, form);
}

FailureOr<std::string> emitHeader(ModuleOp program, const PipelineOptions &options) {
  runtime::PlanT plan;
  FailureOr<EntryPoint> entry = getEntryPoint(program, options, plan);
  if (failed(entry))
    return failure();
  return generateHeader(*entry);
}

FailureOr<std::string> emitHloText(ModuleOp program, const PipelineOptions &) {
  if (failed(expandChloOps(program)))
    return failure();
  return printHloText(program);
}

FailureOr<std::string> emitUpstream(ModuleOp program, const PipelineOptions &) {
  if (failed(convertToUpstream(program)))
    return failure();
  std::string printed;
  llvm::raw_string_ostream(printed) << *program << "\n";
  return printed;
}

FailureOr<std::string> emitPlan(ModuleOp program, const PipelineOptions &options) {
  FailureOr<runtime::PlanT> plan = exportPlan(program, options.target);
  if (failed(plan))
    return failure();
  return runtime::toJson(*plan);
}

FailureOr<std::string> emitExecutable(ModuleOp program, const PipelineOptions &options) {
  FailureOr<runtime::PlanT> plan = buildExecutable(program, options);
  if (failed(plan))
    return failure();
  return runtime::serialize(*plan);
}

constexpr Stage kStages[] = {
    {"hlo-text", "XLA's text format, before any optimisation", Level::Imported, emitHloText},
    {"hlo", "MLIR: simplified, in physical order", Level::Hlo},
    {"fused", "MLIR: one hlo.fusion per kernel", Level::Fused},
    {"linalg", "MLIR: linalg on tensors", Level::Linalg},
    {"dot", "A Graphviz picture of the kernels and the bytes between them", Level::Linalg,
     [](ModuleOp program, const PipelineOptions &) { return drawPicture(program); }},
    {"tile", "MLIR: each kernel as loads and stores over its domains", Level::Tile},
    {"scf", "MLIR: loops over blocks and threads", Level::Scf},
    {"gpu", "MLIR: kernels and their launches", Level::Gpu},
    {"llvm", "MLIR: kernels in the LLVM dialect", Level::Llvm},
    {"llvm-ir", "Optimised LLVM IR", Level::Llvm, emitCode<CodeForm::LlvmIr>},
    {"upstream", "MLIR: host code and a gpu.binary, in upstream's dialects", Level::Llvm,
     emitUpstream},
    {"ptx", "NVIDIA's assembly", Level::Llvm, emitCode<CodeForm::Assembly>, Vendor::Nvidia},
    {"cubin", "NVIDIA's machine code", Level::Llvm, emitCode<CodeForm::Binary>, Vendor::Nvidia},
    {"hsaco", "AMD's machine code", Level::Llvm, emitCode<CodeForm::Binary>, Vendor::Amd},
    {"obj", "An object file with one C function", Level::Llvm, emitCode<CodeForm::Object>,
     Vendor::Cpu},
    {"header", "The C header for that object file", Level::Llvm, emitHeader, Vendor::Cpu},
    {"plan", "JSON that says how to launch the kernels", Level::Llvm, emitPlan},
    {"exe", "The plan with its machine code", Level::Llvm, emitExecutable},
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
  try {
    return stage.translate(program, options);
  } catch (const runtime::Error &error) {
    return emitError(program.getLoc(), error.what());
  }
}

ArrayRef<Stage> hlogpu::getStages() { return kStages; }

void Stage::adjust(PipelineOptions &options) const {
  // The machine that runs a file for a CPU may lack oneDNN.
  if (name == "exe" && StringRef(options.target).starts_with("sm_"))
    options.preferLibraries();
  // Upstream has no cooperative launch.
  if (name == "upstream")
    options.disablePasses.push_back("hlogpu-persist-loops");
}
