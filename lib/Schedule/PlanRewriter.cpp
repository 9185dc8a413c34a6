//===- PlanRewriter.cpp - What concerns all parts of a kernel at once -----===//

#include "Planning.h"

using namespace mlir;
using namespace hlogpu;

PlanRewriter::PlanRewriter(KernelPlan &plan, const PlanOptions &options)
    : demands(llvm::map_to_vector(plan.parts, Demands::get)), plan(plan), options(options) {
  for (auto [part, demand] : llvm::zip_equal(plan.parts, demands))
    for (AxisId id : kAxes) {
      part.axes[id].isRagged = mayBeRagged(part, demand, id);
      for (Axes &version : part.versions)
        version[id].isRagged = part.axes[id].isRagged;
    }
}

llvm::Error PlanRewriter::run(ArrayRef<Rewrite> rewrites) {
  for (Rewrite rewrite : rewrites)
    if (llvm::Error error = (this->*rewrite)())
      return error;
  return llvm::Error::success();
}

llvm::Error PlanRewriter::checkSchedules() {
  auto check = [&](const Part &part, const Demands &demand) -> llvm::Error {
    if (llvm::Error error = checkSchedule(part, demand, options.target))
      return error;
    if (part.getThreads() != plan.parts.front().getThreads() ||
        !llvm::is_contained({int64_t(1), plan.getCluster()}, part.getCluster()))
      return refuse("its parts have blocks or clusters of different sizes");
    return llvm::Error::success();
  };
  for (auto [part, demand] : llvm::zip_equal(plan.parts, demands)) {
    if (llvm::Error error = check(part, demand))
      return error;
    for (const Axes &axes : part.versions) {
      Part version = part;
      version.axes = axes;
      if (llvm::Error error = check(version, demand))
        return error;
    }
  }
  return llvm::Error::success();
}

static bool wantsRegisters(const KernelPlan &plan, const Part &part, const Demands &demands,
                           const TargetInfo &target) {
  if (part.axes[kOuter].getTrips() == 1 || !demands.cooperates[kOuter] || part.follows)
    return false;
  return demands.isCrossed() ||
         (plan.parts.size() == 1 &&
          4 * part.getBlocks() * part.getThreads() <= target.getResidentThreads());
}

llvm::Error PlanRewriter::setOccupancy() {
  for (auto [part, demand] : llvm::zip_equal(plan.parts, demands))
    if (options.target.isGpu() && wantsRegisters(plan, part, demand, options.target))
      plan.residentBlocks = countResidentBlocks(part, demand, plan.buffers, options.target);
  return llvm::Error::success();
}

llvm::Error PlanRewriter::layOut() {
  const TargetInfo &target = options.target;
  for (auto [part, demand] : llvm::zip_equal(plan.parts, demands)) {
    if (findSharedReduction(part))
      return refuse("its blocks share a reduction, which hlogpu-tile-split-reductions must finish");
    llvm::Expected<int64_t> ordering = planOrder(part, demand, plan);
    if (!ordering)
      return ordering.takeError();
    llvm::Expected<int64_t> staging = countStagedBytes(part, demand, plan.buffers, target);
    if (!staging)
      return staging.takeError();
    plan.sharedBytes += *ordering + *staging + boundSharedBytes(part, demand, plan.buffers, target);
    if (plan.sharedBytes > target.maxSharedBytes)
      return refuse("it needs {0} bytes of shared memory, but {1} has {2}", plan.sharedBytes,
                    target.name, target.maxSharedBytes);
  }
  return llvm::Error::success();
}

llvm::Error PlanRewriter::privatizeScatters() {
  return assignPrivateCopies(plan, options.target.maxSharedBytes - plan.sharedBytes,
                             options.target);
}
