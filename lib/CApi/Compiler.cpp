#include "HloGpu-c/Compiler.h"

#include "HloGpu/Pipelines/Compiler.h"
#include "HloGpu/Pipelines/Emit.h"

#include <cstring>

using namespace mlir;
using namespace hlogpu;

static FailureOr<std::string> compileText(StringRef text, StringRef name, StringRef flags,
                                          StringRef stageName, raw_ostream &errors) {
  PipelineOptions options;
  if (failed(options.parseFromString(flags, errors))) {
    errors << "error: invalid options '" << flags << "'\n";
    return failure();
  }
  const Stage *stage =
      llvm::find_if(getStages(), [&](const Stage &known) { return known.name == stageName; });
  if (stage == getStages().end()) {
    errors << "error: unknown stage '" << stageName << "'; choose from ";
    llvm::interleaveComma(getStages(), errors, [&](const Stage &known) { errors << known.name; });
    errors << "\n";
    return failure();
  }

  if (stage->name == "exe")
    options.preferLibraries();

  DialectRegistry registry;
  registerDialects(registry);
  MLIRContext context(registry);
  context.printOpOnDiagnostic(false);
  llvm::SourceMgr sources;
  sources.AddNewSourceBuffer(llvm::MemoryBuffer::getMemBufferCopy(text, name), SMLoc());
  SourceMgrDiagnosticHandler handler(sources, &context, errors);
  OwningOpRef<ModuleOp> program = parseProgram(sources, context);
  if (!program || failed(lower(*program, options, stage->level)))
    return failure();
  if (stage->translate)
    return emit(*program, options, *stage);
  std::string printed;
  llvm::raw_string_ostream(printed) << **program << "\n";
  return printed;
}

HloGpuStatus hlogpuCompile(const char *text, size_t size, const char *name, const char *options,
                           const char *stage, HloGpuBytes *output) {
  if (!output)
    return HloGpuFailure;
  std::string messages;
  llvm::raw_string_ostream errors(messages);
  FailureOr<std::string> compiled =
      compileText(StringRef(text, text ? size : 0), name ? name : "<text>", options, stage, errors);
  const std::string &bytes = succeeded(compiled) ? *compiled : messages;
  *output = {static_cast<char *>(std::malloc(bytes.size() + 1)), bytes.size()};
  if (!output->data)
    return HloGpuFailure;
  std::memcpy(output->data, bytes.c_str(), bytes.size() + 1);
  return succeeded(compiled) ? HloGpuSuccess : HloGpuFailure;
}
