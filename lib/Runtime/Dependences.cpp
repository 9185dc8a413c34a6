#include "HloGpu/Runtime/Dependences.h"

#include <algorithm>
#include <map>
#include <optional>
#include <set>
#include <tuple>

namespace hlogpu::runtime {
namespace {

/// Who last used each byte of a plan's memory.
class History {
public:
  explicit History(const PlanT &plan) : plan(plan) {}

  /// Notes what the steps of a batch and those inside them touch, and returns those that came
  /// before.
  std::vector<uint32_t> add(const Batch &batch, uint32_t number) {
    current = number;
    earlier.clear();
    for (const StepT *step : batch)
      touchAll(*step);
    earlier.erase(number);
    return {earlier.begin(), earlier.end()};
  }

private:
  using Address = std::tuple<Space, uint32_t, uint64_t>;
  struct Users {
    std::optional<uint32_t> writer;
    std::vector<uint32_t> readers;
  };

  void touchAll(const StepT &step) {
    if (const LaunchT *launch = step.action.AsLaunch()) {
      for (size_t i = 0; i < launch->arguments.size(); ++i)
        touch(launch->arguments[i], i >= launch->inputs);
    } else if (const CallT *call = step.action.AsCall()) {
      for (size_t i = 0; i < call->arguments.size(); ++i)
        touch(call->arguments[i], isWritten(*call, i));
    } else if (const CustomCallT *custom = step.action.AsCustomCall()) {
      for (size_t i = 0; i < custom->arguments.size(); ++i)
        touch(custom->arguments[i], i >= custom->inputs);
    } else if (const CopyT *copy = step.action.AsCopy()) {
      touch(copy->source, false);
      touch(copy->target, true);
    } else if (const WhileT *loop = step.action.AsWhile()) {
      touch(loop->predicate, false);
    } else if (const BranchT *branch = step.action.AsBranch()) {
      touch(branch->selector, false);
    }
    for (const Steps *nested : getNestedSteps(step))
      for (const auto &inner : *nested)
        touchAll(*inner);
  }

  void touch(uint32_t index, bool isWrite) {
    BufferT buffer = *plan.buffers[index];
    if (buffer.space == Space::Result && plan.results[buffer.index]->aliased_parameter >= 0) {
      buffer.space = Space::Parameter;
      buffer.index = plan.results[buffer.index]->aliased_parameter;
    }
    auto first = splitAt({buffer.space, buffer.index, buffer.offset});
    auto end = splitAt({buffer.space, buffer.index, buffer.offset + buffer.bytes});
    for (auto range = first; range != end; ++range) {
      Users &users = range->second;
      if (users.writer)
        earlier.insert(*users.writer);
      if (isWrite)
        earlier.insert(users.readers.begin(), users.readers.end());
      else
        users.readers.push_back(current);
    }
    if (isWrite && first != end) {
      first->second = {current, {}};
      ranges.erase(std::next(first), end);
    }
  }

  std::map<Address, Users>::iterator splitAt(const Address &address) {
    return ranges.try_emplace(address, std::prev(ranges.upper_bound(address))->second).first;
  }

  const PlanT &plan;
  /// Each entry covers the bytes up to the next one.
  std::map<Address, Users> ranges{{Address(), Users()}};
  uint32_t current = 0;
  std::set<uint32_t> earlier;
};

} // namespace

std::vector<Batch> formBatches(const PlanT &plan, const Steps &steps, size_t mostCopies,
                               uint64_t mostBytes) {
  auto isSmallCopy = [&](const auto &step) {
    const CopyT *copy = step->action.AsCopy();
    return copy && plan.buffers[copy->source]->bytes <= mostBytes;
  };
  std::vector<Batch> batches;
  for (auto next = steps.begin(); next != steps.end();) {
    if (!isSmallCopy(*next)) {
      batches.push_back({next++->get()});
      continue;
    }
    // Each copy of a run joins the first batch that comes after all that it waits for.
    History history(plan);
    std::vector<size_t> places;
    for (size_t first = batches.size(); next != steps.end() && isSmallCopy(*next); ++next) {
      size_t place = first;
      for (uint32_t earlier : history.add({next->get()}, places.size()))
        place = std::max(place, places[earlier] + 1);
      while (place < batches.size() && batches[place].size() == mostCopies)
        ++place;
      batches.resize(std::max(batches.size(), place + 1));
      batches[places.emplace_back(place)].push_back(next->get());
    }
  }
  return batches;
}

Dependences findDependences(const PlanT &plan, const std::vector<Batch> &batches, int64_t times) {
  History history(plan);
  Dependences dependences;
  for (; times > 0; --times)
    for (const Batch &batch : batches)
      dependences.push_back(history.add(batch, dependences.size()));
  return dependences;
}

Dependences assignLanes(const Dependences &needed, size_t lanes) {
  // For each lane, its last step that has ended when some step ends; -1 for none.
  using Clock = std::vector<int64_t>;
  std::vector<Clock> clocks;
  Clock ends(lanes, -1);
  Dependences reduced;
  for (const std::vector<uint32_t> &earlier : needed) {
    Clock clock(lanes, -1);
    auto follow = [&](int64_t step) {
      std::ranges::transform(clock, clocks[step], clock.begin(), std::ranges::max);
    };
    std::ranges::for_each(earlier, follow);

    // The latest lane that the step waits for anyway, else the one that has been idle the longest.
    auto getMerit = [&](size_t lane) {
      return ends[lane] >= 0 && clock[lane] == ends[lane] ? ends[lane] : -2 - ends[lane];
    };
    size_t own = 0;
    for (size_t lane = 1; lane < lanes; ++lane)
      own = getMerit(lane) > getMerit(own) ? lane : own;
    if (ends[own] >= 0)
      follow(ends[own]);

    std::vector<uint32_t> &direct = reduced.emplace_back();
    for (size_t lane = 0; lane < lanes; ++lane) {
      auto implies = [&](int64_t other) {
        return other > clock[lane] && clocks[other][lane] == clock[lane];
      };
      if (clock[lane] >= 0 && std::ranges::none_of(clock, implies))
        direct.push_back(clock[lane]);
    }
    clock[own] = ends[own] = std::ssize(clocks);
    clocks.push_back(std::move(clock));
  }
  return reduced;
}

} // namespace hlogpu::runtime
