#include "HloGpu/HloText/HloText.h"

#include "mlir/IR/Verifier.h"

using namespace mlir;

static OwningOpRef<ModuleOp> read(StringRef text, MLIRContext &context) {
  llvm::SourceMgr sources;
  sources.AddNewSourceBuffer(llvm::MemoryBuffer::getMemBufferCopy(text), SMLoc());
  return hlogpu::readHloText(sources, context);
}

/// LLVM's headers poison their allocators' slabs, which its libraries do not know to undo.
// NOLINTNEXTLINE(bugprone-reserved-identifier, readability-identifier-naming)
extern "C" const char *__asan_default_options() { return "allow_user_poisoning=0"; }

/// A text gets exactly one error, or gives a valid module whose own text reads too.
extern "C" int LLVMFuzzerTestOneInput(const char *data, size_t size) {
  // A context takes long to make, but never frees a type or an attribute.
  static std::unique_ptr<MLIRContext> context;
  static unsigned runs = 0;
  if (runs++ % 4096 == 0)
    context = std::make_unique<MLIRContext>(MLIRContext::Threading::DISABLED);
  SmallVector<std::string> errors;
  ScopedDiagnosticHandler handler(context.get(), [&](Diagnostic &d) { errors.push_back(d.str()); });

  OwningOpRef<ModuleOp> module = read({data, size}, *context);
  if (!module && errors.size() == 1)
    return 0;
  if (module && succeeded(verify(*module)))
    if (FailureOr<std::string> text = hlogpu::printHloText(*module); succeeded(text))
      if (read(*text, *context))
        return 0;
  llvm::interleave(errors, llvm::errs(), "\n");
  std::abort();
}
