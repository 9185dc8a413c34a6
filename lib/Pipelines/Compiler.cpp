#include "HloGpu/Pipelines/Compiler.h"

#include "HloGpu/Dialect/Kernel/KernelModule.h"
#include "HloGpu/HloText/HloText.h"
#include "HloGpu/Target/PlanExport.h"

#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Parser/Parser.h"
#include "mlir/Support/FileUtilities.h"
#include "llvm/Support/Path.h"

using namespace mlir;

bool hlogpu::isHloText(llvm::MemoryBufferRef file) {
  StringRef extension = llvm::sys::path::extension(file.getBufferIdentifier());
  if (extension == ".hlo" || extension == ".txt")
    return true;
  StringRef text = file.getBuffer().ltrim();
  while (text.starts_with("//"))
    text = text.split('\n').second.ltrim();
  return text.starts_with("HloModule") || text.starts_with("ENTRY") || text.starts_with("/*");
}

OwningOpRef<ModuleOp> hlogpu::parseProgram(llvm::SourceMgr &sources, MLIRContext &context) {
  llvm::MemoryBufferRef file = *sources.getMemoryBuffer(sources.getMainFileID());
  auto report = [&](const std::string &problem) {
    if (!problem.empty())
      emitError(UnknownLoc::get(&context)) << file.getBufferIdentifier() << ": " << problem;
    return !problem.empty();
  };
  if (report(describeUnreadable(file)))
    return nullptr;
  if (isHloText(file))
    return readHloText(sources, context);
  // Other compilers leave attributes of their own dialects.
  context.allowUnregisteredDialects();
  OwningOpRef<ModuleOp> program = parseSourceFile<ModuleOp>(sources, &context);
  if (!program)
    report(describeLaterVersion(file));
  return program;
}

OwningOpRef<ModuleOp> hlogpu::loadProgram(StringRef path, llvm::SourceMgr &sources,
                                          MLIRContext &context) {
  std::string error;
  std::unique_ptr<llvm::MemoryBuffer> file = openInputFile(path, &error);
  if (!file) {
    emitError(UnknownLoc::get(&context), error);
    return nullptr;
  }
  sources.AddNewSourceBuffer(std::move(file), SMLoc());
  return parseProgram(sources, context);
}

LogicalResult hlogpu::lower(ModuleOp program, const PipelineOptions &options, Level last,
                            std::unique_ptr<PassInstrumentation> watcher) {
  PassManager manager(program->getName());
  if (watcher)
    manager.addInstrumentation(std::move(watcher));
  auto reportError = [&](const Twine &message) { emitError(program.getLoc(), message); };
  if (failed(buildPipeline(manager, options, last, reportError)))
    return failure();
  return manager.run(program);
}

FailureOr<hlogpu::runtime::PlanT> hlogpu::compile(ModuleOp program,
                                                  const PipelineOptions &options) {
  if (failed(lower(program, options, Level::Llvm)))
    return failure();
  return buildExecutable(program, options);
}

FailureOr<hlogpu::runtime::PlanT> hlogpu::buildExecutable(ModuleOp program,
                                                          const PipelineOptions &options) {
  FailureOr<CodeGenOptions> codeGen = getCodeGenOptions(options, program.getLoc());
  if (failed(codeGen))
    return failure();
  FailureOr<runtime::PlanT> plan = exportPlan(program, options.target);
  if (failed(plan) ||
      (!plan->kernels.empty() && failed(generateModules(findKernels(program), *codeGen, *plan))))
    return failure();
  return plan;
}

Operation *hlogpu::findKernels(ModuleOp program) {
  return program.lookupSymbol<gpu::GPUModuleOp>(kernel::kModuleName);
}

FailureOr<hlogpu::CodeGenOptions> hlogpu::getCodeGenOptions(const PipelineOptions &options,
                                                            Location loc) {
  FailureOr<TargetInfo> target = TargetInfo::get(options.target, loc);
  if (failed(target))
    return failure();
  if (target->isGpu() && !(options.cpu.empty() && options.features.empty()))
    return emitError(loc) << "--cpu and --features need a CPU target, found " << target->name;
  return CodeGenOptions{
      .target = *target, .cpu = options.cpu, .features = options.features, .ftz = options.ftz};
}
