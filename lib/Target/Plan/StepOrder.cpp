#include "StepOrder.h"

#include "HloGpu/Dialect/Kernel/KernelOps.h"
#include "HloGpu/Target/PlanExport.h"

#include <set>

using namespace mlir;
using namespace hlogpu;

namespace {

/// A result of a step. It lives until the last step that reads it.
struct Array {
  int64_t bytes;
  std::set<unsigned> readers = {};
};

struct Step {
  Operation *op;
  /// The numbers of arrays, once each.
  SmallVector<unsigned> reads, writes = {};
  bool isMovable = false;
};

/// Takes the steps one by one, and follows the memory in use.
class Order {
public:
  Order(ArrayRef<Step> steps, std::vector<Array> arrays, bool isEager)
      : steps(steps), arrays(std::move(arrays)), states(steps.size()) {
    for (auto [step, state] : llvm::zip_equal(steps, states)) {
      state.waits = step.reads.size();
      for (unsigned array : step.writes)
        state.takes += this->arrays[array].bytes;
    }
    for (unsigned number : llvm::seq<unsigned>(steps.size())) {
      take(number);
      while (isEager && !candidates.empty())
        if (unsigned next = candidates.pop_back_val(); isWorthHoisting(next))
          take(next);
    }
  }

  SmallVector<Operation *> taken;
  int64_t peak = 0;

private:
  struct State {
    /// The arrays that it reads and that do not exist yet.
    size_t waits = 0;
    /// The bytes that it writes, and those that only it still needs.
    int64_t takes = 0, frees = 0;
    bool isTaken = false;
  };

  bool isWorthHoisting(unsigned number) const {
    const State &state = states[number];
    return steps[number].isMovable && !state.waits && state.frees > state.takes;
  }

  void take(unsigned number) {
    State &state = states[number];
    if (std::exchange(state.isTaken, true))
      return;
    taken.push_back(steps[number].op);
    peak = std::max(peak, live += state.takes);
    for (unsigned array : steps[number].writes)
      for (unsigned reader : arrays[array].readers)
        if (!--states[reader].waits)
          candidates.push_back(reader);
    for (unsigned touched :
         llvm::concat<const unsigned>(steps[number].writes, steps[number].reads)) {
      auto &[bytes, readers] = arrays[touched];
      readers.erase(number);
      if (readers.empty())
        live -= bytes;
      else if (readers.size() == 1)
        states[candidates.emplace_back(*readers.begin())].frees += bytes;
    }
  }

  ArrayRef<Step> steps;
  /// With the readers that have yet to be taken.
  std::vector<Array> arrays;
  std::vector<State> states;
  SmallVector<unsigned> candidates;
  int64_t live = 0;
};

} // namespace

SmallVector<Operation *> hlogpu::orderSteps(Block &block, Aliases &aliases) {
  SmallVector<Step> steps;
  std::vector<Array> arrays;
  DenseMap<Value, unsigned> numbers;
  for (Operation &op : block) {
    if (Aliases::isRenaming(&op))
      continue;
    Step &step = steps.emplace_back(Step{&op, {}});
    op.walk([&](Operation *nested) {
      for (Value operand : nested->getOperands())
        if (auto known = numbers.find(aliases.getRoot(operand));
            known != numbers.end() && arrays[known->second].readers.insert(steps.size() - 1).second)
          step.reads.push_back(known->second);
    });
    auto launch = dyn_cast<kernel::LaunchOp>(op);
    runtime::CallT call;
    // An update in place must stay behind the other readers of its operand.
    step.isMovable = launch ? launch.getInits().empty() : describeCall(&op, call).has_value();
    for (Value result : op.getResults()) {
      step.writes.push_back(numbers[result] = arrays.size());
      arrays.push_back({launch || step.isMovable ? int64_t(getBufferBytes(result.getType())) : 0});
    }
  }
  Order given(steps, arrays, /*isEager=*/false), eager(steps, arrays, /*isEager=*/true);
  Order &best = eager.peak < given.peak - given.peak / 10 ? eager : given;
  // The terminator stays last.
  best.taken.pop_back();
  return std::move(best.taken);
}
