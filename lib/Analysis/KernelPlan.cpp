#include "HloGpu/Analysis/KernelPlan.h"

#include "HloGpu/Analysis/ProductPlan.h"

using namespace mlir;
using namespace hlogpu;

Domain Domain::get(kernel::DomainAttr attribute) {
  return {llvm::to_vector<3>(attribute.getShape().asArrayRef()),
          llvm::to_vector<3>(attribute.getOuter().asArrayRef()), attribute.getCombines(),
          llvm::to_vector<2>(attribute.getResults().asArrayRef())};
}

SmallVector<int64_t, 3> Domain::getDims(AxisId axis) const {
  return axis == kOuter
             ? outer
             : llvm::filter_to_vector<3>(llvm::seq<int64_t>(std::ssize(shape)), [&](int64_t dim) {
                 return !llvm::is_contained(outer, dim);
               });
}

SmallVector<int64_t, 3> Domain::getSizes(AxisId axis) const {
  return llvm::map_to_vector<3>(getDims(axis), [&](int64_t dim) { return shape[dim]; });
}

kernel::ScheduleAttr hlogpu::getSchedule(MLIRContext *context, const Axes &axes, bool exchange,
                                         kernel::DomainAttr domain) {
  auto toSplit = [&](const Split &s) {
    return kernel::SplitAttr::get(context, s.blocks, s.cluster, s.steps, s.threads, s.vector);
  };
  return kernel::ScheduleAttr::get(context, toSplit(axes[kOuter].split),
                                   toSplit(axes[kInner].split), exchange, domain);
}

void hlogpu::setSplits(Axes &axes, kernel::ScheduleAttr schedule) {
  for (auto [axis, s] : llvm::zip(axes, std::array{schedule.getOuter(), schedule.getInner()}))
    axis.split = {s.getBlocks(), s.getCluster(), s.getSteps(), s.getThreads(), s.getVector()};
}

Nodes Part::getRoots(const Output &output) {
  Nodes roots = output.values;
  roots.push_back(output.offset);
  roots.append(output.combiner.results);
  if (output.guard)
    roots.push_back(*output.guard);
  if (output.loop)
    roots.push_back(*output.loop);
  return roots;
}

Nodes Part::getRoots() const {
  Nodes roots;
  for (const Output &output : outputs)
    roots.append(getRoots(output));
  return roots;
}

int64_t Part::getBlocks() const {
  if (members.empty())
    return axes[kOuter].split.blocks * axes[kInner].split.blocks * getCluster();
  return getMemberStarts().back();
}

int64_t Part::countPoints() const {
  return members.empty() ? axes[kOuter].extent * axes[kInner].extent
                         : llvm::sum_of(llvm::map_range(members, std::mem_fn(&Member::extent)));
}

bool Part::isCooperative() const {
  return exchange || llvm::any_of(graph.collect(getRoots()),
                                  [&](NodeId id) { return graph[id].isCooperative(); });
}

bool Part::shuffles() const {
  return runsLoop && llvm::any_of(llvm::seq<NodeId>(graph.size()),
                                  [&](NodeId id) { return graph[id].kind == Node::Shuffle; });
}

SmallVector<int64_t> Part::getMemberStarts() const {
  const Axis &axis = axes[kInner];
  SmallVector<int64_t> starts{0};
  for (const Member &member : members) {
    int64_t rest = llvm::divideCeilSigned(member.extent % axis.getTile(), axis.split.threads);
    starts.push_back(starts.back() +
                     (takesMembersWhole() ? 1 : member.extent / axis.getTile() + rest));
  }
  return starts;
}

int64_t KernelPlan::getCluster() const {
  int64_t cluster = product ? product->getCluster() * product->countSharers() : 1;
  for (const Part &part : parts)
    cluster = std::max(cluster, part.getCluster());
  return cluster;
}

SmallVector<kernel::ScheduleAttr> KernelPlan::getSchedules(MLIRContext *context) const {
  auto list = [&](ArrayRef<int64_t> numbers) { return DenseI64ArrayAttr::get(context, numbers); };
  SmallVector<kernel::ScheduleAttr> schedules;
  for (const Part &part : parts)
    if (const Domain &domain = part.domain; !part.follows)
      schedules.push_back(getSchedule(
          context, part.axes, part.exchange,
          kernel::DomainAttr::get(context, list(domain.results), list(domain.shape),
                                  list(domain.outer), domain.combines, !part.members.empty())));
  return schedules;
}
