#include "Backend.h"

#include "llvm/TargetParser/Host.h"
#include "llvm/TargetParser/SubtargetFeature.h"

using namespace hlogpu;

namespace {

struct CpuBackend : Backend {
  using Backend::Backend;

  Machine getMachine() const override {
    if (options.target.name != "host")
      return {llvm::Triple::normalize(options.target.name), options.cpu, options.features};
    if (!options.cpu.empty())
      return {llvm::sys::getProcessTriple(), options.cpu, options.features};
    llvm::SubtargetFeatures features;
    for (const auto &[name, present] : llvm::sys::getHostCPUFeatures())
      features.AddFeature(name, present);
    features.AddFeature(options.features);
    return {llvm::sys::getProcessTriple(), llvm::sys::getHostCPUName().str(), features.getString()};
  }

  runtime::CodeFormat getFormat() const override { return runtime::CodeFormat::SharedLibrary; }

  llvm::StringRef getPasses() const override {
    return options.optimize ? Backend::getPasses() : "function(sroa,early-cse,dce)";
  }

  llvm::Error prepare(llvm::Module &module) const override {
    if (options.ftz)
      flushSubnormals(module);
    emulateBFloat(module);
    return options.entryPoint ? addEntryPoint(module, *options.entryPoint) : llvm::Error::success();
  }
};

} // namespace

std::unique_ptr<Backend> hlogpu::createCpuBackend(const CodeGenOptions &options) {
  return std::make_unique<CpuBackend>(options);
}
