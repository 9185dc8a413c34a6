#include "Backend.h"

#include "lld/Common/Driver.h"
#include "llvm/Bitcode/BitcodeReader.h"
#include "llvm/IR/LegacyPassManager.h"
#include "llvm/Linker/Linker.h"
#include "llvm/Plugins/PassPlugin.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/FileUtilities.h"
#include "llvm/Support/MemoryBuffer.h"
#include "llvm/Transforms/IPO/Internalize.h"

#include <mutex>

LLD_HAS_DRIVER(elf)

/// lld's link-time optimiser, which never runs here, refers to Polly, which Debian packs apart.
llvm::PassPluginLibraryInfo getPollyPluginInfo() { return {}; }

using namespace hlogpu;
using llvm::Error;
using llvm::Expected;

std::string hlogpu::emitFile(llvm::Module &module, llvm::TargetMachine &machine,
                             llvm::CodeGenFileType type) {
  llvm::SmallString<0> bytes;
  llvm::raw_svector_ostream stream(bytes);
  llvm::legacy::PassManager passes;
  machine.addPassesToEmitFile(passes, stream, nullptr, type);
  passes.run(module);
  return std::string(bytes);
}

std::string Backend::emitAssembly(llvm::Module &module, llvm::TargetMachine &machine) const {
  return emitFile(module, machine, llvm::CodeGenFileType::AssemblyFile);
}

Expected<std::string> Backend::emitBinary(llvm::Module &module,
                                          llvm::TargetMachine &machine) const {
  std::string object = emitFile(module, machine, llvm::CodeGenFileType::ObjectFile);
  return runOnFiles(object, [](const char *from, const char *to) -> Error {
    // lld keeps its state in globals.
    static std::mutex mutex;
    std::scoped_lock lock(mutex);
    std::string log;
    llvm::raw_string_ostream stream(log);
    if (lld::lldMain({"ld.lld", "--threads=1", "-shared", "--eh-frame-hdr", from, "-o", to}, stream,
                     stream, {{lld::Gnu, &lld::elf::link}})
            .retCode)
      return llvm::createStringError(log);
    return Error::success();
  });
}

bool hlogpu::flushesToZero(const llvm::Module &module) {
  return llvm::any_of(module, [](const llvm::Function &function) {
    return function.getDenormalModeF32Raw() == llvm::DenormalMode::getPreserveSign();
  });
}

Error hlogpu::linkLibrary(llvm::Module &module, llvm::ArrayRef<unsigned char> bitcode) {
  if (llvm::none_of(module, [](const llvm::Function &function) {
        return function.isDeclaration() && !function.isIntrinsic();
      }))
    return Error::success();

  Expected<std::unique_ptr<llvm::Module>> library = llvm::getLazyBitcodeModule(
      llvm::MemoryBufferRef(llvm::toStringRef(bitcode), "device library"), module.getContext());
  if (!library)
    return library.takeError();
  (*library)->setTargetTriple(module.getTargetTriple());
  (*library)->setDataLayout(module.getDataLayout());

  auto internalize = [](llvm::Module &linked, const llvm::StringSet<> &added) {
    llvm::internalizeModule(
        linked, [&](const llvm::GlobalValue &value) { return !added.contains(value.getName()); });
  };
  if (llvm::Linker::linkModules(module, std::move(*library), llvm::Linker::LinkOnlyNeeded,
                                internalize))
    return llvm::createStringError("cannot link the device library");
  for (const llvm::Function &function : module)
    if (function.isDeclaration() && !function.isIntrinsic() &&
        !function.getName().starts_with("__nvvm_reflect"))
      return llvm::createStringError("the device library has no function " + function.getName());
  return Error::success();
}

Expected<std::string>
hlogpu::runOnFiles(llvm::StringRef input,
                   llvm::function_ref<Error(const char *from, const char *to)> tool) {
  llvm::SmallString<128> from, to;
  llvm::FileRemover removeFrom, removeTo;
  for (auto [path, remover] : {std::pair(&from, &removeFrom), std::pair(&to, &removeTo)}) {
    if (std::error_code error = llvm::sys::fs::createTemporaryFile("hlogpu", "", *path))
      return llvm::createStringError("cannot create a temporary file: " + error.message());
    remover->setFile(*path);
  }
  if (Error error = llvm::writeToOutput(from, [&](llvm::raw_ostream &stream) {
        stream << input;
        return Error::success();
      }))
    return error;
  if (Error error = tool(from.c_str(), to.c_str()))
    return error;
  auto output = llvm::MemoryBuffer::getFile(to);
  if (!output)
    return llvm::createFileError(to, output.getError());
  return (*output)->getBuffer().str();
}
