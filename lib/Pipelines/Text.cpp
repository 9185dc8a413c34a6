#include "HloGpu/Pipelines/Text.h"

#include "HloGpu/Conversion/StableHloToHlo.h"
#include "HloGpu/Dialect/Hlo/HloOps.h"
#include "HloGpu/Pipelines/Compiler.h"
#include "HloGpu/Pipelines/Emit.h"
#include "HloGpu/Runtime/Fork.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/InitAllPasses.h"
#include "mlir/Parser/Parser.h"
#include "llvm/ADT/ScopeExit.h"
#include "llvm/Support/Signals.h"

#include <mutex>

using namespace mlir;
using namespace hlogpu;

namespace {

struct Stopper : PassInstrumentation {
  explicit Stopper(const std::atomic<bool> &stop) : stop(stop) {}

  void runBeforePass(Pass *pass, Operation *) override {
    if (stop)
      signalPassFailure(pass);
  }

  const std::atomic<bool> &stop;
};

} // namespace

static FailureOr<std::string> withProgram(llvm::MemoryBufferRef file, raw_ostream &messages,
                                          const std::atomic<bool> &stop,
                                          function_ref<FailureOr<std::string>(ModuleOp)> use) {
  // LLVM takes over the process's signals when it makes a temporary file. They are the host's.
  llvm::scope_exit restoreSignals(llvm::sys::unregisterHandlers);
  DialectRegistry registry;
  registerDialects(registry);
  MLIRContext context(registry);
  context.printOpOnDiagnostic(false);
  context.registerActionHandler([&](function_ref<void()> work, const tracing::Action &action) {
    if (!stop || !isa<CodeGenAction>(action))
      work();
  });
  llvm::SourceMgr sources;
  sources.AddNewSourceBuffer(
      llvm::MemoryBuffer::getMemBufferCopy(file.getBuffer(), file.getBufferIdentifier()), SMLoc());
  SourceMgrDiagnosticHandler handler(sources, &context, messages);
  OwningOpRef<ModuleOp> program = parseProgram(sources, context);
  if (!program)
    return failure();
  return use(*program);
}

static std::string print(ModuleOp program) {
  std::string printed;
  llvm::raw_string_ostream(printed) << *program << "\n";
  return printed;
}

FailureOr<std::string> hlogpu::compileText(llvm::MemoryBufferRef file, StringRef flags,
                                           StringRef stageName, raw_ostream &messages,
                                           const std::atomic<bool> &stop, Tune tune) {
  runtime::ForkDelay delay;
  PipelineOptions options;
  if (failed(options.parseFromString(flags, messages))) {
    messages << "error: invalid options '" << flags << "'" << options.suggestName(flags) << "\n";
    return failure();
  }
  const Stage *stage =
      llvm::find_if(getStages(), [&](const Stage &known) { return known.name == stageName; });
  if (stage == getStages().end()) {
    messages << "error: unknown stage '" << stageName << "'; choose from ";
    llvm::interleaveComma(getStages(), messages,
                          [&](const Stage &known) { messages << known.name; });
    messages << "\n";
    return failure();
  }
  stage->adjust(options);

  return withProgram(file, messages, stop, [&](ModuleOp program) -> FailureOr<std::string> {
    if (options.tune && !tune)
      return emitError(program.getLoc(), "only the tools and Python can tune");
    if (options.tune && failed(tune(program, options, llvm::errs())))
      return failure();
    if (failed(lower(program, options, stage->level, std::make_unique<Stopper>(stop))))
      return failure();
    return stage->translate ? emit(program, options, *stage) : print(program);
  });
}

/// MLIR's parser demands `func.func(...)` around a pass on functions. At the top level, this nests
/// it as the flags of `mlir-opt` do.
static LogicalResult addPasses(StringRef pipeline, OpPassManager &manager, raw_ostream &messages) {
  auto report = [&](const Twine &message) {
    messages << message << "\n";
    return failure();
  };
  while (!pipeline.empty()) {
    int depth = 0;
    StringRef element = pipeline.take_until([&](char c) {
      depth += StringRef("({").contains(c) - StringRef(")}").contains(c);
      return c == ',' && !depth;
    });
    pipeline = pipeline.substr(element.size() + 1);
    auto [name, options] = element.trim().split('{');
    const PassInfo *pass = PassInfo::lookup(name);
    if (failed(pass && (options.empty() || options.consume_back("}"))
                   ? pass->addToPipeline(manager, options, report)
                   : parsePassPipeline(element, manager, messages)))
      return failure();
  }
  return success();
}

FailureOr<std::string> hlogpu::transformText(llvm::MemoryBufferRef file, StringRef pipeline,
                                             raw_ostream &messages, const std::atomic<bool> &stop) {
  runtime::ForkDelay delay;
  static std::once_flag once;
  std::call_once(once, [] {
    registerAllPasses();
    hlogpu::registerPasses();
  });
  if (pipeline = pipeline.trim(); pipeline.consume_front("builtin.module("))
    pipeline.consume_back(")");
  return withProgram(file, messages, stop, [&](ModuleOp program) -> FailureOr<std::string> {
    PassManager manager(program->getName(), OpPassManager::Nesting::Implicit);
    manager.addInstrumentation(std::make_unique<Stopper>(stop));
    if (failed(addPasses(pipeline, manager, messages)) || failed(manager.run(program)))
      return failure();
    return print(program);
  });
}

static std::string replaceAll(StringRef text, StringRef old, StringRef replacement) {
  return llvm::join(llvm::to_vector(llvm::split(text, old)), replacement);
}

FailureOr<std::string> hlogpu::outlineText(llvm::MemoryBufferRef file, StringRef key,
                                           raw_ostream &messages) {
  runtime::ForkDelay delay;
  MLIRContext context(MLIRContext::Threading::DISABLED);
  context.allowUnregisteredDialects();
  context.loadDialect<func::FuncDialect, hlo::HloDialect>();
  // Versions of MLIR differ in how they pack booleans, so raw data pass through as opaque text.
  constexpr StringLiteral kRaw = "dense<\"0x", kOpaque = "#raw.dense<\"0x";
  llvm::SourceMgr sources;
  sources.AddNewSourceBuffer(
      llvm::MemoryBuffer::getMemBufferCopy(replaceAll(file.getBuffer(), kRaw, kOpaque),
                                           file.getBufferIdentifier()),
      SMLoc());
  SourceMgrDiagnosticHandler handler(sources, &context, messages);
  // The verifier cannot look up a symbol from within an unknown op.
  auto program = parseSourceFile<ModuleOp>(sources, {&context, /*verifyAfterParse=*/false});
  if (!program)
    return failure();
  outlinePieces(*program, key);
  std::string printed;
  llvm::raw_string_ostream stream(printed);
  program->print(stream, OpPrintingFlags().printGenericOpForm().enableDebugInfo());
  return replaceAll(printed, kOpaque, kRaw);
}
