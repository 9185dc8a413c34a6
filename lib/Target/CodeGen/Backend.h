#ifndef HLOGPU_TARGET_CODEGEN_BACKEND_H
#define HLOGPU_TARGET_CODEGEN_BACKEND_H

#include "HloGpu/Target/CodeGen.h"

#include "llvm/IR/Module.h"
#include "llvm/Support/Error.h"
#include "llvm/Target/TargetMachine.h"

namespace hlogpu {

/// The steps from LLVM IR to a binary in which vendors differ. Safe to share between threads.
class Backend {
public:
  explicit Backend(const CodeGenOptions &options) : options(options) {}
  virtual ~Backend() = default;

  struct Machine {
    std::string triple, cpu, features;
  };
  virtual Machine getMachine() const = 0;
  virtual runtime::CodeFormat getFormat() const = 0;
  /// Adds what the module needs before it is optimised, such as the device library.
  virtual llvm::Error prepare(llvm::Module &module) const = 0;
  /// In the syntax of `opt -passes`.
  virtual llvm::StringRef getPasses() const { return "default<O2>"; }
  virtual std::string emitAssembly(llvm::Module &module, llvm::TargetMachine &machine) const;
  /// By default, an object file linked into a shared one.
  virtual llvm::Expected<std::string> emitBinary(llvm::Module &module,
                                                 llvm::TargetMachine &machine) const;

  const CodeGenOptions &options;
  /// Whether `emitBinary` adds what a newer chip needs to run the code, where that is possible.
  bool servesNewerChips = false;
};

std::unique_ptr<Backend> createNvidiaBackend(const CodeGenOptions &options);
std::unique_ptr<Backend> createAmdBackend(const CodeGenOptions &options);
std::unique_ptr<Backend> createCpuBackend(const CodeGenOptions &options);

std::string emitFile(llvm::Module &module, llvm::TargetMachine &machine,
                     llvm::CodeGenFileType type);

/// Whether the kernels in `module` flush f32 subnormals.
bool flushesToZero(const llvm::Module &module);

/// Links in, as private copies, the functions of `bitcode` that `module` calls.
llvm::Error linkLibrary(llvm::Module &module, llvm::ArrayRef<unsigned char> bitcode);

/// Replaces all arithmetic on bf16, and all conversions, by f32 and integer instructions, and the
/// type itself by i16.
void emulateBFloat(llvm::Module &module);

std::string avoidPtxasFaults(llvm::StringRef ptx);

/// Makes all arithmetic on f32 take and give zeros in place of subnormals.
void flushSubnormals(llvm::Module &module);

llvm::Error addEntryPoint(llvm::Module &module, const EntryPoint &entry);

/// Gives `input` to a tool that works on files, and returns what the tool wrote.
llvm::Expected<std::string>
runOnFiles(llvm::StringRef input,
           llvm::function_ref<llvm::Error(const char *from, const char *to)> tool);

} // namespace hlogpu

#endif // HLOGPU_TARGET_CODEGEN_BACKEND_H
