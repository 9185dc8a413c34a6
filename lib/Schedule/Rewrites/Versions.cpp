//===- Versions.cpp - Schedules for rows that are shorter than their bound ===//

#include "Planning.h"

#include "HloGpu/Analysis/Limits.h"

using namespace mlir;
using namespace hlogpu;

static void addVersions(KernelPlan &plan, Part &part, const Demands &demands,
                        const PlanOptions &options) {
  const TargetInfo &target = options.target;
  if (!target.isGpu() || part.follows || !part.lookBacks.empty() || !part.versions.empty() ||
      !part.isCooperative() || llvm::any_of(part.outputs, [](const Output &output) {
        return output.order != Output::Unique;
      }))
    return;
  std::array limits = findLimits(part);
  const auto *axis = llvm::find_if(kAxes, [&](AxisId id) {
    return demands.cooperates[id] && !demands.cooperates[other(id)] && demands.sorts.empty() &&
           part.axes[id].split.blocks == 1 &&
           llvm::any_of(limits[id], [](const Limit &limit) { return limit.period == 0; });
  });
  if (axis == kAxes.end())
    return;

  // Idle lanes cost as much arithmetic as live ones, so the steps are finer where that shows.
  constexpr double kShortLaunches = 2, kLaunchesPerStep = 12;
  constexpr int64_t kShortest = 16, kMostSteps = 8;
  int64_t registers = estimateRegisters(part, demands, plan.buffers);
  int64_t sharedBytes = plan.sharedBytes, bound = part.axes[*axis].extent;
  double launchesEach = (plan.microseconds / target.launchMicroseconds - 1) / double(bound);
  for (auto extent = int64_t(std::bit_ceil(uint64_t(bound))); extent > kShortest;) {
    double launches = launchesEach * double(extent);
    if (launches < kShortLaunches)
      break;
    // 4096, 3584, 3072, 2560, 2048, 1536, 1024, 512, 128.
    auto octave = int64_t(std::bit_ceil(uint64_t(extent)));
    auto steps =
        int64_t(std::bit_floor(uint64_t(launchesEach * double(octave) / kLaunchesPerStep)));
    extent = steps < 2 ? octave / 4 : extent - octave / std::min<int64_t>(steps, kMostSteps);
    if (extent >= bound)
      continue;
    Part version = part;
    version.axes[*axis].extent = extent;
    chooseSchedule(version, demands, plan.buffers, options, part.getThreads());
    version.axes[*axis].split.blocks = 1;
    sharedBytes += boundSharedBytes(version, demands, plan.buffers, target);
    if (!errorToBool(checkSchedule(version, demands, target)) &&
        version.getThreads() == part.getThreads() &&
        llvm::is_contained({int64_t(1), plan.getCluster()}, version.getCluster()) &&
        sharedBytes <= target.maxSharedBytes / std::ssize(plan.parts)) {
      part.versions.push_back(version.axes);
      registers = std::max(registers, estimateRegisters(version, demands, plan.buffers));
    }
  }
  // Left alone, ptxas gives so long a kernel far more registers than any version needs.
  constexpr double kSlack = 1.4;
  if (!part.versions.empty() && llvm::all_of(plan.parts, [&](const Part &other) {
        return &other == &part || other.getBlocks() == 1;
      }))
    plan.residentBlocks =
        std::max(plan.residentBlocks, int64_t(double(target.registersPerSm) /
                                              (kSlack * double(registers * part.getThreads()))));
}

llvm::Error PlanRewriter::addVersions() {
  plan.microseconds = estimateMicroseconds(plan, demands, options.target);
  for (auto [part, demand] : llvm::zip_equal(plan.parts, demands))
    ::addVersions(plan, part, demand, options);
  return llvm::Error::success();
}
