#include "StepOrder.h"

#include "llvm/ADT/STLExtras.h"

#include <set>

using namespace hlogpu;
using llvm::ArrayRef;
using llvm::SmallVector;

namespace {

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

SmallVector<unsigned> hlogpu::orderSteps(ArrayRef<StepMemory> steps) {
  Order given(steps, /*isEager=*/false), eager(steps, /*isEager=*/true);
  return eager.peak < given.peak - given.peak / 10 ? eager.taken : given.taken;
}
