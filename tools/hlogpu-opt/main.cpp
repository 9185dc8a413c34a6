// mlir-opt with HloGpu's dialects and passes, XLA's text as input, and --emit.

#include "../Tools.h"

#include "HloGpu/HloText/HloText.h"
#include "HloGpu/Pipelines/Compiler.h"
#include "HloGpu/Pipelines/Emit.h"
#include "HloGpu/Pipelines/Output.h"
#include "HloGpu/Pipelines/Progress.h"
#include "HloGpu/Runner/Tune.h"

#include "mlir/Bytecode/BytecodeWriter.h"
#include "mlir/InitAllPasses.h"
#include "mlir/Pass/PassInstrumentation.h"
#include "mlir/Support/FileUtilities.h"
#include "mlir/Support/ToolUtilities.h"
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

/// What the pass below has made since `process` last took it.
std::optional<std::string> translated;

/// MlirOptMain ends by printing the module. This last pass takes the stage's bytes instead, and
/// leaves nothing to print. All that it needs is in its options, so that a reproducer holds it too.
struct EmitPass : PassWrapper<EmitPass, OperationPass<ModuleOp>> {
  EmitPass() = default;
  EmitPass(const EmitPass &other) : PassWrapper(other) {}
  EmitPass(const Stage &given, const PipelineOptions &options) {
    std::string text;
    llvm::raw_string_ostream stream(text);
    options.print(stream);
    stage = given.name.str();
    flags = StringRef(text).drop_front().drop_back().str();
  }

  StringRef getName() const override { return "Emit"; }
  StringRef getArgument() const override { return "hlogpu-emit"; }
  StringRef getDescription() const override { return "The last step of --emit"; }

  void runOnOperation() override {
    const Stage *found =
        llvm::find_if(getStages(), [&](const Stage &known) { return known.name == stage; });
    PipelineOptions options;
    if (found == getStages().end() || failed(options.parseFromString(flags))) {
      emitError(getOperation().getLoc(), "expected a stage of --emit and the pipeline's options");
      return signalPassFailure();
    }
    // That reproducer is written afterwards, from what is left.
    OwningOpRef<ModuleOp> copy;
    if (!MlirOptMainConfig::createFromCLOptions().getReproducerFilename().empty())
      copy = getOperation().clone();
    ModuleOp program = copy ? *copy : getOperation();
    FailureOr<std::string> bytes = emit(program, options, *found);
    if (failed(bytes))
      return signalPassFailure();
    translated = translated.value_or("") + *bytes;
    program.getBody()->clear();
  }

  Option<std::string> stage{*this, "stage"}, flags{*this, "options"};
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
  OwningOpRef<ModuleOp> program = readHloText(sources, context);
  std::string bytecode;
  llvm::raw_string_ostream stream(bytecode);
  if (!program || failed(writeBytecodeToFile(*program, stream)))
    return nullptr;
  // Under the file's own name, diagnostics would quote the bytecode as their source line.
  return llvm::MemoryBuffer::getMemBufferCopy(bytecode, name + " as bytecode");
}

/// Runs the passes named by flags and then, if there is a `stage`, the pipeline down to it.
FailureOr<std::string> process(std::unique_ptr<llvm::MemoryBuffer> file, DialectRegistry &registry,
                               const Stage *stage, const PipelineOptions &options,
                               bool isWhole = false) {
  std::string printed;
  MlirOptMainConfig config = MlirOptMainConfig::createFromCLOptions();
  if (isWhole)
    config.splitInputFile("");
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
      manager.addPass(std::make_unique<EmitPass>(*stage, options));
    return success();
  });
  llvm::raw_string_ostream stream(printed);
  if (failed(MlirOptMain(stream, std::move(file), registry, config)))
    return failure();
  return std::exchange(translated, std::nullopt).value_or(std::move(printed));
}

/// Under `--split-input-file` each piece is read, and then processed, on its own.
FailureOr<std::string> processHloText(std::unique_ptr<llvm::MemoryBuffer> file,
                                      DialectRegistry &registry, const Stage *stage,
                                      const PipelineOptions &options) {
  const MlirOptMainConfig flags = MlirOptMainConfig::createFromCLOptions();
  std::string name = file->getBufferIdentifier().str(), printed;
  StringRef text = file->getBuffer();
  auto processPiece = [&](std::unique_ptr<llvm::MemoryBuffer> piece, llvm::MemoryBufferRef,
                          raw_ostream &stream) -> LogicalResult {
    // With the lines before it left empty, a piece's errors have the places that they have in the
    // file.
    std::string lines(StringRef(text.data(), piece->getBufferStart() - text.data()).count('\n'),
                      '\n');
    std::unique_ptr<llvm::MemoryBuffer> bytecode = importHloText(
        llvm::MemoryBuffer::getMemBufferCopy(lines + piece->getBuffer().str(), name), registry);
    if (!bytecode)
      return failure();
    FailureOr<std::string> output =
        process(std::move(bytecode), registry, stage, options, /*isWhole=*/true);
    stream << output.value_or("");
    return output;
  };
  llvm::raw_string_ostream stream(printed);
  if (failed(splitAndProcessBuffer(std::move(file), processPiece, stream, flags.inputSplitMarker(),
                                   flags.outputSplitMarker())))
    return failure();
  return printed;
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
  PassRegistration<EmitPass>();
  std::string inputPath, outputPath;
  options.parseAsFlags(category, [&] {
    std::tie(inputPath, outputPath) = registerAndParseCLIOptions(argc, argv, "HloGpu\n", registry);
  });
  if (stage)
    stage->adjust(options);
  MlirOptMainConfig flags = MlirOptMainConfig::createFromCLOptions();
  if (flags.shouldShowDialects() || flags.shouldListPasses())
    return asMainReturnCode(MlirOptMain(argc, argv, inputPath, outputPath, registry));

  llvm::InitLLVM init(argc, argv);
  std::string error;
  std::unique_ptr<llvm::MemoryBuffer> file = openInputFile(inputPath, &error);
  if (!file)
    return fail(error);
  if (std::string problem = describeUnreadable(*file); !problem.empty())
    return fail(inputPath + ": " + problem);

  std::string later = describeLaterVersion(*file);
  FailureOr<std::string> output = isHloText(*file)
                                      ? processHloText(std::move(file), registry, stage, options)
                                      : process(std::move(file), registry, stage, options);
  if (failed(output) && !later.empty())
    llvm::WithColor::note() << later << "\n";
  if (failed(output))
    return EXIT_FAILURE;
  auto write = [&](raw_ostream &stream) { stream << *output; };
  if (outputPath == "-")
    write(llvm::outs());
  else if (std::error_code error = writeWholeFile(outputPath, write))
    return fail("cannot write '" + outputPath + "': " + error.message());
  return EXIT_SUCCESS;
}
