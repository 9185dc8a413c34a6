#include "StepOrder.h"

#include "HloGpu/Dialect/Kernel/KernelOps.h"
#include "HloGpu/Target/PlanExport.h"

#include <set>

using namespace mlir;
using namespace hlogpu;

namespace {

struct StepMemory {
  /// The earlier steps whose results it reads, once each.
  SmallVector<unsigned> producers;
  /// Of its results. They live until the last step that reads any.
  int64_t bytes = 0;
  bool isMovable = false;
};

/// Takes the steps one by one, and follows the memory in use.
class Order {
public:
  Order(ArrayRef<StepMemory> steps, bool isEager) : steps(steps), states(steps.size()) {
    for (auto [number, step] : llvm::enumerate(steps)) {
      states[number].waits = step.producers.size();
      for (unsigned producer : step.producers)
        states[producer].readers.insert(number);
    }
    for (unsigned number : llvm::seq<unsigned>(steps.size())) {
      take(number);
      while (isEager && !candidates.empty())
        if (unsigned next = candidates.pop_back_val(); isWorthHoisting(next))
          take(next);
    }
  }

  SmallVector<unsigned> taken;
  int64_t peak = 0;

private:
  struct State {
    /// Those that have yet to be taken.
    std::set<unsigned> readers;
    size_t waits = 0;
    /// The bytes that only this step still needs.
    int64_t frees = 0;
    bool isTaken = false;
  };

  bool isWorthHoisting(unsigned number) const {
    return steps[number].isMovable && !states[number].waits &&
           states[number].frees > steps[number].bytes;
  }

  void take(unsigned number) {
    State &state = states[number];
    if (std::exchange(state.isTaken, true))
      return;
    taken.push_back(number);
    peak = std::max(peak, live += steps[number].bytes);
    live -= state.frees;
    for (unsigned reader : state.readers)
      if (!--states[reader].waits)
        candidates.push_back(reader);
    noteLastReader(number);
    for (unsigned producer : steps[number].producers) {
      states[producer].readers.erase(number);
      noteLastReader(producer);
    }
  }

  void noteLastReader(unsigned producer) {
    const std::set<unsigned> &readers = states[producer].readers;
    if (readers.size() == 1)
      states[candidates.emplace_back(*readers.begin())].frees += steps[producer].bytes;
  }

  ArrayRef<StepMemory> steps;
  std::vector<State> states;
  SmallVector<unsigned> candidates;
  int64_t live = 0;
};

} // namespace

SmallVector<Operation *> hlogpu::orderSteps(Block &block, Aliases &aliases) {
  SmallVector<Operation *> ops;
  SmallVector<StepMemory> memory;
  DenseMap<Operation *, unsigned> places;
  for (Operation &op : block) {
    if (Aliases::isRenaming(&op))
      continue;
    SetVector<unsigned> producers;
    op.walk([&](Operation *nested) {
      for (Value operand : nested->getOperands())
        if (Operation *source = aliases.getRoot(operand).getDefiningOp(); places.contains(source))
          producers.insert(places[source]);
    });
    StepMemory &step = memory.emplace_back(StepMemory{producers.takeVector()});
    auto launch = dyn_cast<kernel::LaunchOp>(op);
    runtime::CallT call;
    // An update in place must stay behind the other readers of its operand.
    step.isMovable = launch ? launch.getInits().empty() : describeCall(&op, call).has_value();
    if (launch || step.isMovable)
      for (Value result : op.getResults())
        step.bytes += int64_t(getBufferBytes(result.getType()));
    places[&op] = ops.size();
    ops.push_back(&op);
  }
  Order given(memory, /*isEager=*/false), eager(memory, /*isEager=*/true);
  const Order &best = eager.peak < given.peak - given.peak / 10 ? eager : given;
  // The terminator stays last.
  return llvm::map_to_vector(llvm::drop_end(best.taken),
                             [&](unsigned place) { return ops[place]; });
}
