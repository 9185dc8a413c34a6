#include "Backend.h"

#include "llvm/IR/Constants.h"
#include "llvm/TargetParser/TargetParser.h"

using namespace hlogpu;

namespace {

constexpr unsigned char kOcml[] = {
#embed HLOGPU_OCML
};

/// The library reads its settings from constants that it leaves undefined.
void defineSetting(llvm::Module &module, llvm::StringRef name, uint64_t value) {
  if (llvm::GlobalVariable *setting = module.getGlobalVariable(name)) {
    setting->setInitializer(llvm::ConstantInt::get(setting->getValueType(), value));
    setting->setLinkage(llvm::GlobalValue::PrivateLinkage);
  }
}

struct AmdBackend : Backend {
  using Backend::Backend;

  Machine getMachine() const override {
    return {"amdgcn-amd-amdhsa", options.target.name,
            "+wavefrontsize" + std::to_string(options.target.warpSize)};
  }

  runtime::CodeFormat getFormat() const override { return runtime::CodeFormat::Hsaco; }

  llvm::Error prepare(llvm::Module &module) const override {
    bool ftz = flushesToZero(module);
    if (llvm::Error error = linkLibrary(module, kOcml))
      return error;
    // A function is inlined only into callers with the same mode.
    for (llvm::Function &function : module)
      if (!function.isDeclaration())
        function.addFnAttr("denormal-fp-math-f32",
                           ftz ? "preserve-sign,preserve-sign" : "ieee,ieee");

    llvm::AMDGPU::IsaVersion isa = llvm::AMDGPU::getIsaVersion(options.target.name);
    defineSetting(module, "__oclc_ISA_version", isa.Major * 1000 + isa.Minor * 100 + isa.Stepping);
    defineSetting(module, "__oclc_correctly_rounded_sqrt32", true);
    defineSetting(module, "__oclc_daz_opt", ftz);
    defineSetting(module, "__oclc_finite_only_opt", false);
    defineSetting(module, "__oclc_unsafe_math_opt", false);
    return llvm::Error::success();
  }
};

} // namespace

std::unique_ptr<Backend> hlogpu::createAmdBackend(const CodeGenOptions &options) {
  return std::make_unique<AmdBackend>(options);
}
