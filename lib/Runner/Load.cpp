#include "HloGpu/Runner/Load.h"
#include "HloGpu/Transforms/Import/Passes.h"

#include "HloGpu/Conversion/GPUToHost.h"
#include "HloGpu/Conversion/MatrixSteps.h"
#include "HloGpu/Conversion/Passes.h"
#include "HloGpu/Conversion/Reference.h"
#include "HloGpu/Dialect/Kernel/KernelOps.h"
#include "HloGpu/Dialect/Tile/TileOps.h"
#include "HloGpu/Pipelines/Compiler.h"
#include "HloGpu/Runtime/Cuda.h"
#include "HloGpu/Simulator/Instrument.h"
#include "HloGpu/Target/PlanExport.h"

#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"

using namespace mlir;
using namespace hlogpu::runtime;

namespace hlogpu::runner {
namespace {

LogicalResult runPasses(ModuleOp program, function_ref<void(OpPassManager &)> add,
                        bool verifies = true) {
  PassManager manager(program->getName(), OpPassManager::Nesting::Implicit);
  manager.enableVerifier(verifies);
  add(manager);
  return manager.run(program);
}

/// Optimising a loop takes as long as it saves in about this many iterations.
constexpr double kIterationsToOptimize = 2e6;

/// Whether the loop nests of a program at the linalg level run long enough to be optimised.
bool isLongRunning(ModuleOp program) {
  // The trips of a loop, and the passes of a sort.
  constexpr double kRepeats = 32;
  double iterations = 0, nests = 0;
  program.walk([&](Operation *op) {
    double count = 1;
    if (auto structured = dyn_cast<linalg::LinalgOp>(op)) {
      for (int64_t size : structured.getStaticLoopRanges())
        count *= double(size);
    } else if (isa<kernel::ScanOp, kernel::ScatterOp, kernel::SortOp>(op)) {
      count = double(cast<ShapedType>(op->getOperands().back().getType()).getNumElements());
    } else {
      return;
    }
    for (; op; op = op->getParentOp())
      count *= isa<LoopLikeOpInterface, kernel::SortOp>(op) ? kRepeats : 1;
    iterations += count;
    ++nests;
  });
  return iterations > kIterationsToOptimize * nests;
}

/// For the processor that `options` name, whatever their target is.
LogicalResult generateHostModules(Operation *module, PlanT &plan, const PipelineOptions &options,
                                  bool ftz, bool optimize) {
  return generateModules(module,
                         {.target = *TargetInfo::get("host", module->getLoc()),
                          .cpu = options.cpu,
                          .features = options.features,
                          .ftz = ftz,
                          .optimize = optimize},
                         plan);
}

std::unique_ptr<Executable> simulate(ModuleOp program, const PipelineOptions &options,
                                     const TargetInfo &target) {
  if (failed(lower(program, options, Level::Linalg)))
    return nullptr;
  bool optimize = isLongRunning(program);
  if (failed(lower(program, options, Level::Math)) ||
      failed(runPasses(program, [](OpPassManager &manager) {
        manager.addPass(createLegalizeKernelNames({"kernel_"}));
      })))
    return nullptr;
  FailureOr<PlanT> plan = exportPlan(program, target.name);
  if (failed(plan))
    return nullptr;
  expandMatrixStepsPortably(program, target.warpSize);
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
       failed(generateHostModules(findKernels(program), *plan, options, options.ftz, optimize))))
    return nullptr;
  return sim::loadOnSimulator(std::move(*plan), std::move(*kernels), target.warpSize);
}

/// Tells a loader of each library call as soon as a pass has made it.
struct CallWatcher : PassInstrumentation {
  explicit CallWatcher(CudaLoader &loader) : loader(loader) {}

  void runAfterPass(Pass *pass, Operation *root) override {
    if (!pass->getArgument().starts_with("hlo-call-"))
      return;
    std::vector<CudaLoader::ExpectedCall> calls;
    root->walk([&](Operation *op) {
      if (CallT call; std::optional<uint64_t> workspace = describeCall(op, call))
        calls.push_back({std::move(call), *workspace});
    });
    loader.expect(std::move(calls));
  }

  CudaLoader &loader;
};

std::unique_ptr<Executable> compileForCuda(ModuleOp program, const PipelineOptions &options) {
  CudaLoader loader(0);
  if (failed(lower(program, options, Level::Llvm, std::make_unique<CallWatcher>(loader))))
    return nullptr;
  FailureOr<PlanT> plan = buildExecutable(program, options);
  return failed(plan) ? nullptr : std::move(loader).load(std::move(*plan));
}

/// One launch of `symbol`, which takes a buffer for each parameter and result of `entry`.
FailureOr<PlanT> planReference(func::FuncOp entry, StringRef symbol) {
  PlanT plan;
  plan.target = "host";
  if (failed(describeSignature(entry, plan)))
    return failure();
  append(plan.kernels).symbol = symbol;
  auto &launch = appendStep<LaunchT>(plan.steps);
  launch.inputs = entry.getNumArguments();
  auto pass = [&](Space space, uint32_t index, uint64_t offset, uint64_t bytes) {
    append(plan.buffers) = {.space = space, .index = index, .offset = offset, .bytes = bytes};
    return launch.arguments.emplace_back(plan.buffers.size() - 1);
  };

  for (auto [index, parameter] : llvm::enumerate(plan.parameters))
    pass(Space::Parameter, index, 0, parameter->bytes);
  for (unsigned index = 0, visible = 0; index < entry.getNumResults(); ++index) {
    if (StringAttr message = getAssertion(entry, index)) {
      append(plan.assertions) = {.predicate = pass(Space::Arena, 0, plan.arena_bytes++, 1),
                                 .message = message.str(),
                                 .source = getAssertionSource(entry, index)};
    } else {
      pass(Space::Result, visible, 0, plan.results[visible]->bytes);
      ++visible;
    }
  }
  return plan;
}

/// Adds `symbol`, which has the signature of a CPU kernel and calls `body`.
void wrapAsKernel(LLVM::LLVMFuncOp body, StringRef symbol) {
  // Exported, a name such as `main` could bind to the one in this process.
  body.setLinkage(LLVM::Linkage::Internal);
  ImplicitLocOpBuilder b(body.getLoc(), body);
  Type word = b.getI64Type();
  auto type = LLVM::LLVMFunctionType::get(b.getType<LLVM::LLVMVoidType>(),
                                          {b.getType<LLVM::LLVMPointerType>(), word, word, word});
  Block *block = LLVM::LLVMFuncOp::create(b, symbol, type).addEntryBlock(b);
  b.setInsertionPointToStart(block);
  LLVM::CallOp::create(b, body,
                       loadKernelArguments(b, block->getArgument(0), body.getNumArguments()));
  LLVM::ReturnOp::create(b, ValueRange());
}

} // namespace

std::optional<Reference> loadReference(ModuleOp program, const PipelineOptions &options,
                                       bool jitters) {
  constexpr StringLiteral symbol = "hlogpu.reference";
  if (findKernels(program) || program
                                  .walk([](Operation *op) {
                                    return isa<kernel::DispatchOp, tile::KernelOp>(op)
                                               ? WalkResult::interrupt()
                                               : WalkResult::advance();
                                  })
                                  .wasInterrupted())
    fail("the reference needs a program at the linalg level or above");
  auto addPasses = [&](OpPassManager &manager) {
    manager.addPass(createConvertVhloToStableHlo());
    manager.addPass(createSelectFunction({options.function}));
    buildUnfusedPipeline(manager, options.shapes);
  };
  if (failed(runPasses(program, addPasses)))
    return std::nullopt;
  FailureOr<func::FuncOp> entry = findEntry(program);
  if (failed(entry))
    return std::nullopt;
  FailureOr<PlanT> plan = planReference(*entry, symbol);
  std::vector<Accuracy> accuracies = estimateAccuracy(*entry);
  if (jitters)
    jitterRoundings(*entry);
  bool optimize = isLongRunning(program);

  // The passes from here on are mostly upstream's, and verifying after each takes as long as they
  // do. The function must not share its name with one of the C library that it calls.
  entry->setName("hlogpu.main");
  StringAttr name = entry->getSymNameAttr();
  if (failed(plan) || failed(runPasses(program, buildReferencePipeline, /*verifies=*/false)))
    return std::nullopt;
  wrapAsKernel(program.lookupSymbol<LLVM::LLVMFuncOp>(name), symbol);
  if (failed(generateHostModules(program, *plan, options, /*ftz=*/false, optimize)))
    return std::nullopt;
  return Reference{loadOnCpu(std::move(*plan)), std::move(accuracies)};
}

std::unique_ptr<Executable> compileAndLoad(ModuleOp program, const PipelineOptions &options,
                                           DeviceKind device) {
  FailureOr<TargetInfo> target = TargetInfo::get(options.target, program.getLoc());
  if (failed(target))
    return nullptr;
  if (device == DeviceKind::Sim)
    return simulate(program, options, *target);
  if (device == DeviceKind::Reference) {
    std::optional<Reference> reference = loadReference(program, options);
    return reference ? std::move(reference->executable) : nullptr;
  }

  auto [vendor, name] = device == DeviceKind::Cuda  ? std::pair(Vendor::Nvidia, "cuda")
                        : device == DeviceKind::Hip ? std::pair(Vendor::Amd, "hip")
                                                    : std::pair(Vendor::Cpu, "cpu");
  if (target->vendor != vendor)
    fail("the device ", name, " cannot run code for ", target->name, "; --device=sim can");
  if (device == DeviceKind::Cuda)
    return compileForCuda(program, options);
  FailureOr<PlanT> plan = compile(program, options);
  return failed(plan) ? nullptr : runtime::load(std::move(*plan), 0);
}

} // namespace hlogpu::runner
