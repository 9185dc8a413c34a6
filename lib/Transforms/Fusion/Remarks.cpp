// Says what a partition has fused, and why the values between its kernels go through memory.

#include "Partition.h"

#include "HloGpu/Schedule/Planner.h"
#include "HloGpu/Support/Locations.h"

#include "mlir/IR/Remarks.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FormatVariadic.h"

using namespace mlir;
using namespace hlogpu;

namespace {

/// The names of the op's instructions if it has any, else its kind.
SmallVector<std::string> getNames(Operation *op) {
  auto quote = [](StringRef name) { return ("'" + name + "'").str(); };
  SmallVector<std::string> names;
  for (NameLoc named : getInstructions(op->getLoc()))
    names.push_back(quote(named.getName()));
  return names.empty() ? SmallVector{quote(op->getName().getStringRef())} : names;
}

std::string getName(Operation *op) { return getNames(op).back(); }

Location getPlace(Operation *op) {
  SmallVector<NameLoc> instructions = getInstructions(op->getLoc());
  return instructions.empty() ? op->getLoc() : instructions.back();
}

class Explainer {
public:
  Explainer(ArrayRef<Group> groups, StageView &view, const PlanOptions &options)
      : groups(groups), view(view), options(options) {
    for (auto [number, group] : llvm::enumerate(groups)) {
      for (Value result : group.results)
        producers[result] = number;
      for (Value input : group.inputs)
        ++readers[input];
    }
  }

  void explain(size_t number) {
    const Group &group = groups[number];
    Operation *last = group.ops.back();
    SetVector<StringAttr> names;
    for (Operation *op : group.ops)
      for (const std::string &name : getNames(op))
        names.insert(StringAttr::get(op->getContext(), name));
    if (group.isKernel && std::max(group.ops.size(), names.size()) > 1) {
      remark::passed(getPlace(last), getOptions("fused"))
          << remark::add("one kernel computes {0}",
                         llvm::join(llvm::map_range(names, std::mem_fn(&StringAttr::strref)), ", "))
          << remark::metric("microseconds", int64_t(std::ceil(group.microseconds)));
    }
    if (last->hasTrait<OpTrait::IsTerminator>())
      return;
    llvm::SmallDenseSet<size_t> seen;
    for (Value input : group.inputs) {
      auto found = producers.find(input);
      Operation *source = input.getDefiningOp();
      if (found == producers.end() || source->getNumOperands() == 0 ||
          (!group.isKernel && !groups[found->second].isKernel) ||
          !seen.insert(found->second).second)
        continue;
      // A reason takes another plan, which only a remark that someone asked for is worth.
      if (auto missed = remark::missed(getPlace(source), getOptions("not-fused")))
        missed << remark::reason("{0} is not fused with {1}: {2}", getName(source), getName(last),
                                 findReason(found->second, number));
    }
  }

private:
  static remark::RemarkOpts getOptions(StringRef name) {
    return remark::RemarkOpts::name(name).category("hlo-fusion");
  }

  /// A group that needs `first` and that `second` needs.
  const Group *findBetween(size_t first, size_t second) const {
    SetVector<size_t> needed;
    needed.insert(second);
    for (size_t next = 0; next < needed.size(); ++next)
      for (Value input : groups[needed[next]].inputs) {
        auto found = producers.find(input);
        if (found == producers.end() || found->second < first)
          continue;
        if (found->second > first)
          needed.insert(found->second);
        else if (next > 0)
          return &groups[needed[next]];
      }
    return nullptr;
  }

  std::string findReason(size_t first, size_t second) {
    const Group &producer = groups[first], &consumer = groups[second];
    for (const Group *group : {&producer, &consumer})
      if (!group->isKernel)
        return llvm::formatv("'{0}' runs on its own, on arrays in memory",
                             group->ops[0]->getName());
    if (const Group *between = findBetween(first, second))
      return getName(between->ops.back()) + " must run between them";

    DenseSet<Value> inputs;
    for (Value input : llvm::concat<const Value>(producer.inputs, consumer.inputs))
      if (!llvm::is_contained(producer.results, input))
        inputs.insert(view.getLowered(input));
    SmallVector<Value> results;
    for (Value result : llvm::concat<const Value>(producer.results, consumer.results))
      if (readers.lookup(result) > size_t(llvm::is_contained(consumer.inputs, result)))
        results.push_back(view.getLowered(result));
    llvm::Expected<KernelPlan> plan =
        planKernel({results, [&](Value value) { return inputs.contains(value); }}, options);
    if (!plan)
      return "no schedule runs both, as " + llvm::toString(plan.takeError());
    double apart = producer.microseconds + consumer.microseconds;
    if (plan->microseconds >= apart)
      return llvm::formatv("one kernel would take {0:f1} us, and two take {1:f1}",
                           plan->microseconds, apart);
    return "the kernel would pass the limits that keep compile time linear";
  }

  ArrayRef<Group> groups;
  StageView &view;
  const PlanOptions &options;
  DenseMap<Value, size_t> producers, readers;
};

} // namespace

void hlogpu::explainPartition(ArrayRef<Group> groups, StageView &view, const PlanOptions &options) {
  if (groups.empty() || !groups.front().ops.front()->getContext()->getRemarkEngine())
    return;
  Explainer explainer(groups, view, options);
  for (size_t number : llvm::seq(groups.size()))
    explainer.explain(number);
}
