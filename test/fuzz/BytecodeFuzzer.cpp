#include "HloGpu/Conversion/StableHloToHlo.h"
#include "HloGpu/Dialect/Hlo/HloOps.h"

#include "mlir/Bytecode/BytecodeReader.h"
#include "mlir/IR/Verifier.h"
#include "mlir/Parser/Parser.h"
#include "llvm/Support/MemoryBuffer.h"
#include "llvm/Support/SourceMgr.h"

using namespace mlir;

/// LLVM's headers poison their allocators' slabs, which its libraries do not know to undo.
// NOLINTNEXTLINE(bugprone-reserved-identifier, readability-identifier-naming)
extern "C" const char *__asan_default_options() { return "allow_user_poisoning=0"; }

/// Bytecode is refused with an error, or gives a valid module.
extern "C" int LLVMFuzzerTestOneInput(const char *data, size_t size) {
  // A context takes long to make, but never frees a type or an attribute.
  static std::unique_ptr<MLIRContext> context;
  static unsigned runs = 0;
  if (runs++ % 1024 == 0) {
    DialectRegistry registry;
    hlogpu::registerStableHloStandIns(registry);
    context = std::make_unique<MLIRContext>(registry, MLIRContext::Threading::DISABLED);
    context->loadDialect<hlogpu::hlo::HloDialect>();
    context->printOpOnDiagnostic(false);
  }
  bool hasError = false;
  ScopedDiagnosticHandler handler(context.get(), [&](Diagnostic &) { hasError = true; });
  llvm::SourceMgr sources;
  sources.AddNewSourceBuffer(llvm::MemoryBuffer::getMemBufferCopy({data, size}), SMLoc());
  if (!isBytecode(*sources.getMemoryBuffer(sources.getMainFileID())))
    return -1;
  OwningOpRef<ModuleOp> module = parseSourceFile<ModuleOp>(sources, context.get());
  bool isRead = module && succeeded(hlogpu::convertStableHloToHlo(*module));
  if (isRead ? failed(verify(*module)) : !hasError)
    std::abort();
  return 0;
}
