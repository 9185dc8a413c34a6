// Lets a kernel start while the one before it ends: CUDA's programmatic dependent launch.
//
// Such a kernel lives while its inputs are still written, so it must not read them through
// `ld.global.nc`, which promises memory that is constant for as long as the kernel lives. Other
// people's kernels, XLA's among them, do make that promise, and count on their predecessor not to
// let them start before its blocks have ended. So only a kernel that the plan itself follows up
// signals. A kernel that never starts early keeps such loads, which ptxas schedules more freely.

#include "Backend.h"

#include "llvm/ADT/StringExtras.h"

using namespace hlogpu;
using llvm::StringRef;

/// `isLast` says that someone else's kernel may come right after the steps.
static void eraseLastKernels(const runtime::PlanT &plan, const runtime::Steps &steps, bool isLast,
                             llvm::StringSet<> &kernels) {
  for (const auto &step : llvm::reverse(steps)) {
    const runtime::LaunchT *launch = step->action.AsLaunch();
    const runtime::CopyT *copy = step->action.AsCopy();
    if (launch && isLast)
      kernels.erase(plan.kernels[launch->kernel]->symbol);
    if (launch || step->action.AsCall() || (copy && plan.buffers[copy->source]->bytes))
      isLast = false;
    // A custom target is someone else's too, wherever in a loop or a branch it stands.
    for (const runtime::Steps *nested : runtime::getNestedSteps(*step))
      runtime::walk(*nested, [&](const auto &inner) { isLast |= !!inner.action.AsCustomCall(); });
    isLast |= step->action.AsCustomCall() != nullptr;
    for (const runtime::Steps *nested : runtime::getNestedSteps(*step))
      eraseLastKernels(plan, *nested, isLast, kernels);
  }
}

static bool gainsByStartingEarly(const runtime::PlanT &plan, const runtime::LaunchT &launch) {
  // Blocks that start early pile up on the SMs that were free first. That costs more than
  // it saves where they are few and long.
  constexpr uint64_t kLongThreadBytes = 768, kFewThreads = 1 << 18, kLargeBytes = 16 << 20;
  uint64_t bytes = countBytes(plan, launch.arguments);
  uint64_t threads = uint64_t(launch.grid_x) * launch.grid_y * plan.kernels[launch.kernel]->threads;
  bool isFewAndLong =
      threads <= kFewThreads && bytes > std::max(kLargeBytes, kLongThreadBytes * threads);
  return !isFewAndLong && !launch.cooperative;
}

Overlaps hlogpu::planOverlaps(const runtime::PlanT &plan) {
  Overlaps overlaps;
  for (const auto &kernel : plan.kernels)
    overlaps.signalling.insert(kernel->symbol);
  eraseLastKernels(plan, plan.steps, /*isLast=*/true, overlaps.signalling);
  runtime::walk(plan.steps, [&](const runtime::StepT &step) {
    if (const runtime::LaunchT *launch = step.action.AsLaunch();
        launch && !gainsByStartingEarly(plan, *launch))
      overlaps.late.insert(plan.kernels[launch->kernel]->symbol);
  });
  return overlaps;
}

/// This works on the text because LLVM would move loads of unaliased memory above any such wait.
std::string hlogpu::addDependentLaunch(StringRef ptx, const Overlaps &overlaps) {
  std::string result;
  StringRef kernel;
  bool isLate = false;
  for (StringRef line : llvm::split(ptx, '\n')) {
    if (auto [before, after] = line.split("ld.global.nc"); !isLate && !after.empty())
      result.append(before).append("ld.global").append(after).push_back('\n');
    else
      result.append(line).push_back('\n');
    if (line.consume_front(".visible .entry ")) {
      kernel = line.split('(').first;
      isLate = overlaps.late.contains(kernel);
    }
    if (line != "{" || kernel.empty())
      continue;
    result += "\tgriddepcontrol.wait;\n";
    if (overlaps.signalling.contains(std::exchange(kernel, {})))
      result += "\tgriddepcontrol.launch_dependents;\n";
  }
  return result;
}
