//===- MissingDomains.cpp - Domains for schedules that come without them --===//
//
// People write such schedules, and earlier releases stored them. They are taken in the order of the
// parts, for the domains that the planner would choose or else for the nearest that they fit.
//
//===----------------------------------------------------------------------===//

#include "Planning.h"

#include "HloGpu/Support/Sizes.h"

using namespace mlir;
using namespace hlogpu;
using kernel::DomainAttr;
using kernel::ScheduleAttr;

static ScheduleAttr withDomain(ScheduleAttr schedule, DomainAttr domain) {
  return ScheduleAttr::get(schedule.getContext(), schedule.getOuter(), schedule.getInner(),
                           schedule.getExchange(), domain);
}

/// The same domain with its axes swapped, or with rows along each dimension of its first result.
static SmallVector<DomainAttr> listOthers(DomainAttr domain, const FusionScope &scope) {
  Builder b(domain.getContext());
  SmallVector<DomainAttr> others;
  auto add = [&](ArrayRef<int64_t> shape, int64_t outer) {
    others.push_back(b.getAttr<DomainAttr>(domain.getResults(), b.getDenseI64ArrayAttr(shape),
                                           b.getDenseI64ArrayAttr(outer), domain.getCombines(),
                                           domain.getBatched()));
  };
  ArrayRef<int64_t> sizes = getSizes(scope.roots[domain.getResults()[0]]);
  int64_t points = llvm::product_of(domain.getShape().asArrayRef());
  if (domain.getCombines())
    add(domain.getShape(), 1 - domain.getOuter()[0]);
  else
    for (size_t dim : llvm::seq(sizes.size()))
      if (int64_t length = dim ? llvm::product_of(sizes.drop_front(dim)) : points;
          points % length == 0)
        add({points / length, length}, 0);
  return others;
}

/// The numbers of the schedules that their parts refuse.
static SmallVector<size_t> findMisfits(const FusionScope &scope, const PlanOptions &options,
                                       ArrayRef<ScheduleAttr> schedules) {
  KernelPlan plan;
  if (errorToBool(findParts(scope, options, plan, schedules)) || errorToBool(joinBatches(plan)))
    return llvm::to_vector(llvm::seq(schedules.size()));
  PlanRewriter rewriter(plan, options);
  cantFail(rewriter.formOnlineSoftmax());
  return llvm::filter_to_vector(llvm::seq(plan.parts.size()), [&](size_t number) {
    return errorToBool(checkSchedule(plan.parts[number], rewriter.demands[number], options.target));
  });
}

/// With the domains that the planner would choose under these options.
static llvm::Expected<SmallVector<ScheduleAttr>> addUsualDomains(const FusionScope &scope,
                                                                 const PlanOptions &options,
                                                                 ArrayRef<ScheduleAttr> given) {
  KernelPlan plan;
  if (llvm::Error error = findParts(scope, options, plan))
    return std::move(error);
  // A schedule for each tensor keeps them apart.
  if (plan.parts.size() != given.size() && options.target.isGpu()) {
    findBatches(plan);
    cantFail(joinBatches(plan));
  }
  if (plan.parts.size() != given.size())
    return refuse("it has {0} parts, but {1} schedules", plan.parts.size(), given.size());
  SmallVector<ScheduleAttr> schedules = plan.getSchedules(given.front().getContext());
  for (auto [schedule, own] : llvm::zip_equal(schedules, given))
    schedule = own.getDomain() ? own : withDomain(own, schedule.getDomain());
  return schedules;
}

llvm::Expected<SmallVector<ScheduleAttr>> hlogpu::completeSchedules(const FusionScope &scope,
                                                                    const PlanOptions &options,
                                                                    ArrayRef<ScheduleAttr> given) {
  if (llvm::all_of(given, std::mem_fn(&ScheduleAttr::getDomain)))
    return llvm::to_vector(given);
  // A CPU's domains follow from reductions and strides alone, whatever the sizes.
  PlanOptions plain = options;
  plain.target.vendor = Vendor::Cpu;
  for (bool triesOthers : {false, true})
    for (const PlanOptions &chooser : {options, plain}) {
      std::optional schedules = llvm::expectedToOptional(addUsualDomains(scope, chooser, given));
      if (!schedules)
        continue;
      SmallVector<size_t> misfits = findMisfits(scope, options, *schedules);
      for (size_t number : triesOthers ? misfits : SmallVector<size_t>())
        for (DomainAttr other : given[number].getDomain()
                                    ? SmallVector<DomainAttr>()
                                    : listOthers((*schedules)[number].getDomain(), scope))
          if (llvm::is_contained(misfits, number)) {
            (*schedules)[number] = withDomain(given[number], other);
            misfits = findMisfits(scope, options, *schedules);
          }
      if (misfits.empty())
        return *schedules;
    }
  // The caller will find what is wrong with these.
  return addUsualDomains(scope, options, given);
}
