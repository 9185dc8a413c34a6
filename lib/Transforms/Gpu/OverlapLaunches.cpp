// hlogpu-overlap-launches: lets a kernel start while the one before it ends, by CUDA's programmatic
// dependent launch.
//
// Such a kernel lives while its inputs are still written, so it must not read them through
// `ld.global.nc`, which promises memory that is constant for as long as the kernel lives. Other
// people's kernels, XLA's among them, do make that promise, and count on their predecessor not to
// let them start before its blocks have ended. So only a kernel that the plan itself follows up
// signals. A kernel that never starts early keeps such loads, which ptxas schedules more freely.

#include "EarlyLoads.h"

#include "HloGpu/Dialect/Kernel/KernelModule.h"
#include "HloGpu/Dialect/Kernel/KernelOps.h"
#include "HloGpu/Target/PlanExport.h"
#include "HloGpu/Target/TargetPass.h"
#include "HloGpu/Transforms/Passes.h"

#include "mlir/Dialect/LLVMIR/NVVMDialect.h"

namespace hlogpu {
#define GEN_PASS_DEF_OVERLAPLAUNCHES
#include "HloGpu/Transforms/Passes.h.inc"
} // namespace hlogpu

using namespace mlir;
using namespace hlogpu;

namespace {

/// What holds for all launches of one kernel.
struct Launches {
  const runtime::LaunchT *last = nullptr;
  bool signal = true;
  /// The arguments that no step writes.
  BitVector unchanged = {};
};

class Overlaps {
public:
  Overlaps(const runtime::PlanT &plan, const TargetInfo &target);

  void apply(const SymbolTable &symbols) const;

private:
  /// `isLast` says that someone else's kernel may come right after the steps.
  void silenceLastKernels(const runtime::Steps &steps, bool isLast);
  void add(const runtime::LaunchT &launch);
  int64_t countThreads(const runtime::LaunchT &launch) const {
    return int64_t(launch.grid_x) * launch.grid_y * plan.kernels[launch.kernel]->threads;
  }
  bool isUnchanged(const runtime::BufferT &buffer) const;
  bool isFewAndLong(const runtime::LaunchT &launch) const;
  bool streamsWeights(const Launches &launches) const;

  const runtime::PlanT &plan;
  const TargetInfo &target;
  std::vector<Launches> kernels;
  /// The parameters that become results.
  DenseSet<int64_t> donated;
};

} // namespace

void Overlaps::silenceLastKernels(const runtime::Steps &steps, bool isLast) {
  for (const auto &step : llvm::reverse(steps)) {
    const runtime::LaunchT *launch = step->action.AsLaunch();
    const runtime::CopyT *copy = step->action.AsCopy();
    if (launch && isLast)
      kernels[launch->kernel].signal = false;
    if (launch || step->action.AsCall() || (copy && plan.buffers[copy->source]->bytes))
      isLast = false;
    // A custom target is someone else's too, wherever in a loop or a branch it stands.
    for (const runtime::Steps *nested : runtime::getNestedSteps(*step))
      runtime::walk(*nested, [&](const auto &inner) { isLast |= !!inner.action.AsCustomCall(); });
    isLast |= step->action.AsCustomCall() != nullptr;
    for (const runtime::Steps *nested : runtime::getNestedSteps(*step))
      silenceLastKernels(*nested, isLast);
  }
}

bool Overlaps::isUnchanged(const runtime::BufferT &buffer) const {
  return buffer.space == runtime::Space::Constant
             ? int64_t(buffer.index) != plan.run_count
             : buffer.space == runtime::Space::Parameter && !donated.contains(buffer.index);
}

void Overlaps::add(const runtime::LaunchT &launch) {
  Launches &all = kernels[launch.kernel];
  all.last = &launch;
  all.unchanged.resize(launch.arguments.size(), true);
  for (auto [number, id] : llvm::enumerate(launch.arguments))
    if (!isUnchanged(*plan.buffers[id]))
      all.unchanged.reset(number);
}

Overlaps::Overlaps(const runtime::PlanT &plan, const TargetInfo &target)
    : plan(plan), target(target), kernels(plan.kernels.size()) {
  for (const auto &result : plan.results)
    donated.insert(result->aliased_parameter);
  silenceLastKernels(plan.steps, /*isLast=*/true);
  runtime::walk(plan.steps, [&](const runtime::StepT &step) {
    if (const runtime::LaunchT *launch = step.action.AsLaunch())
      add(*launch);
  });
}

/// Blocks that start early pile up on the SMs that were free first. That costs more than it saves
/// where they are few and long.
bool Overlaps::isFewAndLong(const runtime::LaunchT &launch) const {
  constexpr uint64_t kLongThreadBytes = 768, kFewThreads = 1 << 18, kLargeBytes = 16 << 20;
  uint64_t threads = countThreads(launch);
  return threads <= kFewThreads &&
         countBytes(plan, launch.arguments) > std::max(kLargeBytes, kLongThreadBytes * threads);
}

/// Whether most of a kernel's bytes are there before its predecessor has ended, and so are all its
/// blocks.
bool Overlaps::streamsWeights(const Launches &launches) const {
  const runtime::LaunchT &launch = *launches.last;
  uint64_t weights = 0;
  for (unsigned number : launches.unchanged.set_bits())
    weights += plan.buffers[launch.arguments[number]]->bytes;
  return !launch.cooperative && &launch != plan.steps[0]->action.AsLaunch() &&
         countThreads(launch) <= target.getResidentThreads() / 2 &&
         4 * weights > countBytes(plan, launch.arguments);
}

void Overlaps::apply(const SymbolTable &symbols) const {
  for (auto [description, launches] : llvm::zip_equal(plan.kernels, kernels)) {
    auto kernel = symbols.lookup<gpu::GPUFuncOp>(description->symbol);
    if (!kernel)
      continue;
    const runtime::LaunchT &launch = *launches.last;
    bool streams = streamsWeights(launches);
    auto meet = [&](OpBuilder &b) {
      using enum NVVM::GridDepActionKind;
      if (streams || (!launch.cooperative && !isFewAndLong(launch)))
        NVVM::GriddepcontrolOp::create(b, kernel.getLoc(), wait);
      if (launches.signal)
        NVVM::GriddepcontrolOp::create(b, kernel.getLoc(), launch_dependents);
    };
    auto ready = llvm::map_to_vector(launches.unchanged.set_bits(), [&](unsigned number) -> Value {
      return kernel.getArgument(number);
    });
    // Any more would take the registers that the blocks of the kernel before still need.
    constexpr int64_t kEarlyBytes = 272;
    if (OpBuilder b(kernel.getBody()); !streams)
      meet(b);
    else if (loadEarly(kernel.front(), ready, kEarlyBytes, meet))
      kernel->setAttr(kernel::kReadsEarlyAttr, b.getUnitAttr());
  }
}

/// The last launch must not signal. So that the layers before it still can, it gets a copy of a
/// kernel that they share.
static void separateLastLaunch(func::FuncOp entry, SymbolTable &symbols) {
  constexpr int64_t kManyLaunches = 3;
  auto launches = entry.front().getOps<kernel::LaunchOp>();
  if (launches.empty())
    return;
  kernel::LaunchOp last = *llvm::reverse(launches).begin();
  SymbolRefAttr shared = last.getKernel();
  auto isSame = [&](kernel::LaunchOp other) { return other.getKernel() == shared; };
  Operation *kernel = symbols.lookup(shared.getLeafReference());
  if (kernel && llvm::count_if(launches, isSame) >= kManyLaunches)
    last.setKernelAttr(SymbolRefAttr::get(shared.getRootReference(),
                                          FlatSymbolRefAttr::get(symbols.insert(kernel->clone()))));
}

namespace {

struct OverlapLaunches : TargetPass<hlogpu::impl::OverlapLaunchesBase<OverlapLaunches>> {
  using TargetPass::TargetPass;

  void runFor(const TargetInfo &info) override {
    auto kernels = getOperation().lookupSymbol<gpu::GPUModuleOp>(kernel::kModuleName);
    if (!info.hasDependentLaunch || !kernels || kernels.getOps<gpu::GPUFuncOp>().empty())
      return;
    // Kernels without one entry function have no plan, and still have their code.
    ScopedDiagnosticHandler quiet(&getContext(), [](Diagnostic &) {});
    SymbolTable symbols(kernels);
    if (FailureOr<func::FuncOp> entry = findEntry(getOperation()); succeeded(entry))
      separateLastLaunch(*entry, symbols);
    if (FailureOr<runtime::PlanT> plan = exportPlan(getOperation(), info.name); succeeded(plan))
      Overlaps(*plan, info).apply(symbols);
  }
};

} // namespace
