#include "HloGpu/Runner/Load.h"

#include "HloGpu/Conversion/GPUToHost.h"
#include "HloGpu/Conversion/Passes.h"
#include "HloGpu/Pipelines/Compiler.h"
#include "HloGpu/Runtime/Cuda.h"
#include "HloGpu/Simulator/Instrument.h"
#include "HloGpu/Target/PlanExport.h"

#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"

using namespace mlir;
using namespace hlogpu::runtime;

namespace hlogpu::runner {
namespace {

LogicalResult runPasses(ModuleOp program, function_ref<void(OpPassManager &)> add) {
  PassManager manager(program->getName(), OpPassManager::Nesting::Implicit);
  add(manager);
  return manager.run(program);
}

LogicalResult generateHostModules(Operation *module, PlanT &plan) {
  return generateModules(module, {.target = *TargetInfo::get("host", module->getLoc())}, plan);
}

std::unique_ptr<Executable> simulate(ModuleOp program, const PipelineOptions &options,
                                     const TargetInfo &target) {
  if (failed(lower(program, options, Level::Math)) ||
      failed(runPasses(program, [](OpPassManager &manager) {
        manager.addPass(createLegalizeKernelNames({"kernel_"}));
      })))
    return nullptr;
  FailureOr<PlanT> plan = exportPlan(program, target.name);
  if (failed(plan))
    return nullptr;
  FailureOr<sim::Instrumentation> kernels = sim::instrument(program);
  if (failed(kernels))
    return nullptr;
  if (kernels->size() < plan->kernels.size())
    fail("the simulator needs a program at the gpu level or above");

  if (!plan->kernels.empty() &&
      (failed(runPasses(program,
                        [](OpPassManager &manager) {
                          manager.addPass(createConvertGPUToHost({.vectorMath = false}));
                        })) ||
       failed(generateHostModules(findKernels(program), *plan))))
    return nullptr;
  return sim::loadOnSimulator(std::move(*plan), std::move(*kernels), target.warpSize);
}

} // namespace

std::optional<Reference> loadReference(ModuleOp program) { fail("the reference has not landed"); }

std::unique_ptr<Executable> compileAndLoad(ModuleOp program, const PipelineOptions &options,
                                           DeviceKind device) {
  FailureOr<TargetInfo> target = TargetInfo::get(options.target, program.getLoc());
  if (failed(target))
    return nullptr;
  if (device == DeviceKind::Sim)
    return simulate(program, options, *target);
  if (device == DeviceKind::Reference) {
    std::optional<Reference> reference = loadReference(program);
    return reference ? std::move(reference->executable) : nullptr;
  }

  bool isCuda = device == DeviceKind::Cuda;
  if (target->vendor != (isCuda ? Vendor::Nvidia : Vendor::Cpu))
    fail("the device ", isCuda ? "cuda" : "cpu", " cannot run code for ", target->name,
         "; --device=sim can");
  FailureOr<PlanT> plan = compile(program, options);
  return failed(plan) ? nullptr : load(std::move(*plan), 0);
}

} // namespace hlogpu::runner
