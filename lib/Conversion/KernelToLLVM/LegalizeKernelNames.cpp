#include "HloGpu/Conversion/Passes.h"
#include "HloGpu/Dialect/Kernel/KernelModule.h"
#include "HloGpu/Dialect/Kernel/KernelOps.h"

#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringSet.h"

using namespace mlir;

namespace hlogpu {

#define GEN_PASS_DEF_LEGALIZEKERNELNAMES
#include "HloGpu/Conversion/Passes.h.inc"

namespace {

std::string makeIdentifier(StringRef name) {
  std::string identifier = name.str();
  std::ranges::replace_if(identifier, [](char c) { return !llvm::isAlnum(c); }, '_');
  // Device libraries own the names with a leading underscore, and PTX owns these few.
  bool isFree = !name.empty() && llvm::isAlpha(name.front()) &&
                !llvm::is_contained({"WARP_SZ", "function_name", "inlined_at"}, identifier);
  return isFree ? identifier : "kernel_" + identifier;
}

struct LegalizeKernelNames : impl::LegalizeKernelNamesBase<LegalizeKernelNames> {
  using Base::Base;

  void runOnOperation() override {
    DenseMap<Attribute, SymbolRefAttr> renamed;
    if (auto kernels = getOperation().lookupSymbol<gpu::GPUModuleOp>(kernel::kModuleName)) {
      llvm::StringMap<unsigned> taken;
      for (auto kernel : kernels.getOps<gpu::GPUFuncOp>()) {
        std::string stem = makeIdentifier(prefix + kernel.getName().str()), name = stem;
        while (!taken.try_emplace(name).second)
          name = stem + "_" + std::to_string(++taken[stem]);
        auto refer = [&] {
          return SymbolRefAttr::get(kernels.getNameAttr(), FlatSymbolRefAttr::get(kernel));
        };
        SymbolRefAttr old = refer();
        kernel.setName(name);
        renamed[old] = refer();
      }
    }
    getOperation().walk([&](kernel::LaunchOp launch) {
      launch.setKernelAttr(renamed.lookup_or(launch.getKernel(), launch.getKernel()));
    });
  }
};

} // namespace
} // namespace hlogpu
