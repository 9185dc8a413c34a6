// mlir-opt with HloGpu's dialects and passes, XLA's text as input, and --emit.

#include "../Tools.h"

#include "HloGpu/Pipelines/Compiler.h"
#include "HloGpu/Pipelines/Emit.h"
#include "HloGpu/Pipelines/Output.h"
#include "HloGpu/Pipelines/Progress.h"
#include "HloGpu/Runner/Tune.h"

#include "mlir/Bytecode/BytecodeWriter.h"
#include "mlir/InitAllPasses.h"
#include "mlir/Pass/PassInstrumentation.h"
#include "mlir/Support/FileUtilities.h"
#include "mlir/Tools/mlir-opt/MlirOptMain.h"
#include "llvm/Support/InitLLVM.h"
#include "llvm/Support/WithColor.h"

using namespace mlir;
using namespace hlogpu;
namespace cl = llvm::cl;

namespace {

int fail(const Twine &message) {
  llvm::WithColor::error() << message << "\n";
  return EXIT_FAILURE;
}

/// MlirOptMain ends by printing the module. This last pass takes the stage's bytes instead, and
/// leaves nothing to print.
struct TranslatePass : PassWrapper<TranslatePass, OperationPass<ModuleOp>> {
  TranslatePass(const Stage &stage, const PipelineOptions &options, std::string &output)
      : stage(stage), options(options), output(output) {}

  StringRef getName() const override { return "Translate"; }

  void runOnOperation() override {
    FailureOr<std::string> bytes = emit(getOperation(), options, stage);
    if (failed(bytes))
      return signalPassFailure();
    output += *bytes;
    getOperation().getBody()->clear();
  }

  const Stage &stage;
  const PipelineOptions &options;
  std::string &output;
};

struct TunePass : PassWrapper<TunePass, OperationPass<ModuleOp>> {
  explicit TunePass(const PipelineOptions &options) : options(options) {}

  StringRef getName() const override { return "Tune"; }

  void runOnOperation() override {
    if (failed(runner::tune(getOperation(), options, llvm::errs())))
      signalPassFailure();
  }

  const PipelineOptions &options;
};

/// Shows progress for as long as MlirOptMain's pass manager lives.
struct ProgressOwner : PassInstrumentation {
  explicit ProgressOwner(MLIRContext &context) : progress(context) {}
  Progress progress;
};

/// MlirOptMain reads only MLIR, so XLA's text reaches it as bytecode. Null on failure.
std::unique_ptr<llvm::MemoryBuffer> importHloText(std::unique_ptr<llvm::MemoryBuffer> file,
                                                  const DialectRegistry &registry) {
  std::string name = file->getBufferIdentifier().str();
  llvm::SourceMgr sources;
  sources.AddNewSourceBuffer(std::move(file), SMLoc());
  MLIRContext context(registry);
  SourceMgrDiagnosticHandler handler(sources, &context);
  OwningOpRef<ModuleOp> program = parseProgram(sources, context);
  std::string bytecode;
  llvm::raw_string_ostream stream(bytecode);
  if (!program || failed(writeBytecodeToFile(*program, stream)))
    return nullptr;
  // Under the file's own name, diagnostics would quote the bytecode as their source line.
  return llvm::MemoryBuffer::getMemBufferCopy(bytecode, name + " as bytecode");
}

/// Runs the passes named by flags and then, if there is a `stage`, the pipeline down to it.
FailureOr<std::string> process(std::unique_ptr<llvm::MemoryBuffer> file, DialectRegistry &registry,
                               const Stage *stage, const PipelineOptions &options) {
  std::string printed, translated;
  MlirOptMainConfig config = MlirOptMainConfig::createFromCLOptions();
  if (stage)
    config.allowUnregisteredDialects(true);
  config.setPassPipelineSetupFn([&, flags = config](PassManager &manager) {
    Level last = stage ? stage->level : Level::Input;
    if (failed(flags.setupPassPipeline(manager)))
      return failure();
    if (options.tune)
      manager.addPass(std::make_unique<TunePass>(options));
    if (failed(buildPipeline(manager, options, last, fail)))
      return failure();
    // Tuning has its own lines of progress.
    if (!options.tune)
      manager.addInstrumentation(std::make_unique<ProgressOwner>(*manager.getContext()));
    if (stage && stage->translate)
      manager.addPass(std::make_unique<TranslatePass>(*stage, options, translated));
    return success();
  });
  llvm::raw_string_ostream stream(printed);
  if (failed(MlirOptMain(stream, std::move(file), registry, config)))
    return failure();
  return std::move(stage && stage->translate ? translated : printed);
}

} // namespace

int hlogpu::optMain(int argc, char **argv) {
  cl::OptionCategory category("HloGpu options");
  PipelineOptions options;
  cl::opt<const Stage *> stage("emit", cl::desc("Compile down to this stage"), cl::cat(category));
  for (const Stage &choice : getStages())
    stage.getParser().addLiteralOption(choice.name, &choice, choice.description);

  DialectRegistry registry;
  registerDialects(registry);
  registerAllPasses();
  registerPasses();
  std::string inputPath, outputPath;
  options.parseAsFlags(category, [&] {
    std::tie(inputPath, outputPath) = registerAndParseCLIOptions(argc, argv, "HloGpu\n", registry);
  });
  if (stage && stage->name == "exe")
    options.preferLibraries();
  MlirOptMainConfig flags = MlirOptMainConfig::createFromCLOptions();
  if (flags.shouldShowDialects() || flags.shouldListPasses())
    return asMainReturnCode(MlirOptMain(argc, argv, inputPath, outputPath, registry));

  llvm::InitLLVM init(argc, argv);
  std::string error;
  std::unique_ptr<llvm::MemoryBuffer> file = openInputFile(inputPath, &error);
  if (!file)
    return fail(error);
  if (isHloText(*file))
    file = importHloText(std::move(file), registry);
  if (!file)
    return EXIT_FAILURE;

  FailureOr<std::string> output = process(std::move(file), registry, stage, options);
  if (failed(output))
    return EXIT_FAILURE;
  auto write = [&](raw_ostream &stream) { stream << *output; };
  if (outputPath == "-")
    write(llvm::outs());
  else if (std::error_code error = writeWholeFile(outputPath, write))
    return fail("cannot write '" + outputPath + "': " + error.message());
  return EXIT_SUCCESS;
}
