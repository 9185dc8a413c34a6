#include "Backend.h"

#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "mlir/IR/BuiltinOps.h"
#include "mlir/IR/Threading.h"
#include "mlir/Target/LLVMIR/Export.h"
#include "llvm/IR/DiagnosticInfo.h"
#include "llvm/IR/DiagnosticPrinter.h"
#include "llvm/MC/MCSubtargetInfo.h"
#include "llvm/MC/TargetRegistry.h"
#include "llvm/Passes/PassBuilder.h"
#include "llvm/Support/TargetSelect.h"

#include <map>
#include <mutex>

using namespace mlir;
using namespace hlogpu;
using llvm::Expected;

namespace {

std::unique_ptr<Backend> createBackend(const CodeGenOptions &options) {
  static std::once_flag once;
  std::call_once(once, [] {
    llvm::InitializeAllTargetInfos();
    llvm::InitializeAllTargets();
    llvm::InitializeAllTargetMCs();
    llvm::InitializeAllAsmPrinters();
  });
  switch (options.target.vendor) {
  case Vendor::Nvidia:
    return createNvidiaBackend(options);
  case Vendor::Amd:
    return createAmdBackend(options);
  case Vendor::Cpu:
    return createCpuBackend(options);
  }
  llvm_unreachable("unknown vendor");
}

/// LLVM would only warn, and go on without them.
llvm::Error checkCpuOptions(const llvm::MCSubtargetInfo &known, const CodeGenOptions &options) {
  auto refuse = [&](const Twine &what) {
    return llvm::createStringError("unknown " + what + " for " + options.target.name);
  };
  if (!options.cpu.empty() && !known.isCPUStringValid(options.cpu))
    return refuse("CPU '" + options.cpu + "'");
  for (StringRef feature : llvm::split(options.features, ',')) {
    auto isNamed = [&](const auto &entry) { return feature.drop_front() == entry.Key; };
    if (!feature.empty() && (!StringRef("+-").contains(feature.front()) ||
                             llvm::none_of(known.getAllProcessorFeatures(), isNamed)))
      return refuse("feature '" + feature + "' (expected +NAME or -NAME)");
  }
  return llvm::Error::success();
}

Expected<std::unique_ptr<llvm::TargetMachine>> createMachine(const Backend &backend) {
  Backend::Machine machine = backend.getMachine();
  llvm::Triple triple(machine.triple);
  std::string error;
  const llvm::Target *target = llvm::TargetRegistry::lookupTarget(triple, error);
  if (!target)
    return llvm::createStringError(error);
  std::unique_ptr<llvm::MCSubtargetInfo> known(target->createMCSubtargetInfo(triple, "", ""));
  if (llvm::Error wrong = checkCpuOptions(*known, backend.options))
    return wrong;
  return std::unique_ptr<llvm::TargetMachine>(target->createTargetMachine(
      triple, machine.cpu, machine.features, llvm::TargetOptions(),
      backend.options.positionIndependent ? llvm::Reloc::PIC_ : llvm::Reloc::Static, std::nullopt,
      backend.options.optimize ? llvm::CodeGenOptLevel::Default : llvm::CodeGenOptLevel::None));
}

void optimize(llvm::Module &module, llvm::TargetMachine &machine, StringRef pipeline) {
  llvm::PassInstrumentationCallbacks callbacks;
  // It looks for CRCs along every path through a loop's selects, and an unrolled scan has 2^n.
  callbacks.registerShouldRunOptionalPassCallback(
      [](StringRef pass, const llvm::Any &) { return pass != "LoopIdiomRecognizePass"; });
  llvm::LoopAnalysisManager loops;
  llvm::FunctionAnalysisManager functions;
  llvm::CGSCCAnalysisManager calls;
  llvm::ModuleAnalysisManager modules;
  llvm::PassBuilder builder(&machine, {}, std::nullopt, &callbacks);
  builder.registerModuleAnalyses(modules);
  builder.registerCGSCCAnalyses(calls);
  builder.registerFunctionAnalyses(functions);
  builder.registerLoopAnalyses(loops);
  builder.crossRegisterProxies(loops, functions, calls, modules);
  llvm::ModulePassManager passes;
  llvm::cantFail(builder.parsePassPipeline(passes, pipeline));
  passes.run(module, modules);
}

Expected<std::string> compile(llvm::Module &module, llvm::TargetMachine &machine,
                              const Backend &backend, CodeForm form) {
  module.setTargetTriple(machine.getTargetTriple());
  if (llvm::Error error = backend.prepare(module))
    return error;
  optimize(module, machine, backend.getPasses());

  switch (form) {
  case CodeForm::LlvmIr:
    return llvm::formatv("{0}", module).str();
  case CodeForm::Assembly:
    return backend.emitAssembly(module, machine);
  case CodeForm::Object:
    return emitFile(module, machine, llvm::CodeGenFileType::ObjectFile);
  case CodeForm::Binary:
    return backend.emitBinary(module, machine);
  }
  llvm_unreachable("unknown form");
}

/// Keeps LLVM's errors, which would otherwise end the process.
struct ErrorCollector : llvm::DiagnosticHandler {
  bool handleDiagnostics(const llvm::DiagnosticInfo &info) override {
    llvm::raw_string_ostream stream(first);
    llvm::DiagnosticPrinterRawOStream printer(stream);
    if (info.getSeverity() == llvm::DS_Error && first.empty())
      info.print(printer);
    return true;
  }
  std::string first;
};

Expected<std::string> translateAndCompile(Operation *module, const Backend &backend,
                                          CodeForm form) {
  llvm::LLVMContext context;
  auto collector = std::make_unique<ErrorCollector>();
  const std::string &error = collector->first;
  context.setDiagnosticHandler(std::move(collector));
  Expected<std::unique_ptr<llvm::TargetMachine>> machine = createMachine(backend);
  if (!machine)
    return machine.takeError();
  // Translation aligns accesses by this layout. The default one would split each i64 in two.
  module->setAttr("llvm.data_layout",
                  StringAttr::get(module->getContext(),
                                  (*machine)->createDataLayout().getStringRepresentation()));
  std::unique_ptr<llvm::Module> translated = translateModuleToLLVMIR(module, context, "hlogpu");
  if (!translated)
    return llvm::createStringError("cannot translate the kernels to LLVM IR");
  Expected<std::string> code = compile(*translated, **machine, backend, form);
  if (error.empty())
    return code;
  llvm::consumeError(code.takeError());
  return llvm::createStringError(error);
}

/// Whether the kernel waits by itself for the launch before it.
bool startsEarly(Operation *kernel) {
  auto look = [](NVVM::GriddepcontrolOp op) {
    return op.getKind() == NVVM::GridDepActionKind::wait ? WalkResult::interrupt()
                                                         : WalkResult::advance();
  };
  return kernel->walk(look).wasInterrupted();
}

/// Deals the kernels out to pieces, the largest first, and returns each piece's kernels. The
/// pieces do not depend on the number of cores, so neither does the output. Either all kernels of a
/// piece start early, or none.
SmallVector<SmallVector<Operation *>> dealKernels(const SymbolTable &symbols,
                                                  runtime::PlanT &plan) {
  // Starting ptxas takes as long as compiling about a hundred ops.
  constexpr size_t kMinOps = 300, kMaxPieces = 48;
  std::multimap<size_t, runtime::KernelT *, std::greater<>> bySize;
  for (const auto &kernel : plan.kernels) {
    size_t size = 0;
    symbols.lookup(kernel->symbol)->walk([&](Operation *) { ++size; });
    bySize.emplace(size, kernel.get());
  }
  size_t limit = std::max(kMinOps, llvm::sum_of(llvm::make_first_range(bySize)) / kMaxPieces);

  SmallVector<SmallVector<Operation *>> pieces;
  for (bool isEarly : {false, true})
    for (size_t filled = limit; auto [size, kernel] : bySize) {
      if (startsEarly(symbols.lookup(kernel->symbol)) != isEarly)
        continue;
      if (filled >= limit) {
        pieces.emplace_back();
        filled = 0;
      }
      filled += size;
      pieces.back().push_back(symbols.lookup(kernel->symbol));
      kernel->module_index = pieces.size() - 1;
    }
  return pieces;
}

/// A module with copies of `kernels` and of all that they refer to.
OwningOpRef<ModuleOp> extract(ArrayRef<Operation *> kernels, const SymbolTable &symbols) {
  OwningOpRef<ModuleOp> piece = ModuleOp::create(symbols.getOp()->getLoc());
  SetVector<Operation *> needed(llvm::from_range, kernels);
  for (size_t i = 0; i < needed.size(); ++i) {
    piece->push_back(needed[i]->clone());
    if (auto uses = SymbolTable::getSymbolUses(needed[i]))
      for (const SymbolTable::SymbolUse &use : *uses)
        needed.insert(symbols.lookup(use.getSymbolRef().getRootReference()));
  }
  return piece;
}

} // namespace

FailureOr<std::string> hlogpu::generateCode(Operation *module, const CodeGenOptions &options,
                                            CodeForm form) {
  std::unique_ptr<Backend> backend = createBackend(options);
  Expected<std::string> code = translateAndCompile(module, *backend, form);
  if (!code)
    return emitError(module->getLoc(), llvm::toString(code.takeError()));
  return std::move(*code);
}

LogicalResult hlogpu::generateModules(Operation *module, const CodeGenOptions &options,
                                      runtime::PlanT &plan) {
  std::unique_ptr<Backend> backend = createBackend(options);
  backend->servesNewerChips = true;
  SymbolTable symbols(module);
  SmallVector<SmallVector<Operation *>> pieces = dealKernels(symbols, plan);
  plan.modules.resize(pieces.size());
  std::vector<std::string> errors(pieces.size());

  auto compilePiece = [&](size_t index) {
    Expected<std::string> binary =
        translateAndCompile(*extract(pieces[index], symbols), *backend, CodeForm::Binary);
    if (!binary) {
      errors[index] = llvm::toString(binary.takeError());
      return failure();
    }
    plan.modules[index] = std::make_unique<runtime::ModuleT>();
    plan.modules[index]->format = backend->getFormat();
    plan.modules[index]->starts_early = startsEarly(pieces[index].front());
    plan.modules[index]->image.assign(binary->begin(), binary->end());
    return success();
  };
  auto announceAndCompile = [&](size_t index) {
    LogicalResult done = failure();
    module->getContext()->executeAction<CodeGenAction>([&] { done = compilePiece(index); }, {},
                                                       index, pieces.size());
    return done;
  };
  if (succeeded(
          failableParallelForEachN(module->getContext(), 0, pieces.size(), announceAndCompile)))
    return success();
  // Pieces tend to fail for one reason, such as a missing ptxas.
  return emitError(module->getLoc(), *llvm::max_element(errors));
}
