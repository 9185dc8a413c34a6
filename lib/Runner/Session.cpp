#include "HloGpu/Runner/Session.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FormatVariadic.h"

#include <algorithm>

using namespace hlogpu::runtime;

namespace hlogpu::runner {

/// So that an element which no kernel writes cannot pass a check.
static Memory allocatePoisoned(Device &device, uint64_t bytes) {
  constexpr uint64_t kPatternBytes = 1 << 16;
  std::vector<uint8_t> pattern(std::min(bytes, kPatternBytes), uint8_t(kPoison));
  return device.allocateFilled(bytes, pattern);
}

Session::Session(Executable &executable, const Arrays &inputs) : executable(executable) {
  const PlanT &plan = executable.getPlan();
  Device &device = executable.getDevice();
  for (auto [input, tensor] : llvm::zip_equal(inputs, plan.parameters))
    parameters.push_back(memory.emplace_back(upload(input, *tensor, device)).get());
  for (const auto &tensor : plan.results)
    results.push_back(tensor->aliased_parameter >= 0
                          ? parameters[tensor->aliased_parameter]
                          : memory.emplace_back(allocatePoisoned(device, tensor->bytes)).get());
}

Arrays Session::run() {
  executable.run(parameters, results);
  executable.getDevice().wait(nullptr);
  Arrays arrays;
  for (auto [buffer, tensor] : llvm::zip_equal(results, executable.getPlan().results))
    arrays.push_back(download(static_cast<std::byte *>(buffer), *tensor, executable.getDevice()));
  return arrays;
}

double Session::benchmark(Executable &timed, double batchMicroseconds) {
  constexpr double kMaxBatch = 200;
  auto timeBatch = [&](int count) {
    auto runAll = [&] {
      for (int i = 0; i < count; ++i)
        timed.run(parameters, results, {.checksAssertions = false});
      executable.getDevice().wait(nullptr);
    };
    return getHostDevice()->time(runAll, nullptr) / count;
  };
  timeBatch(2);
  auto count = int(std::clamp(batchMicroseconds / timeBatch(2), 1.0, kMaxBatch));
  std::array<double, 5> times{};
  std::ranges::generate(times, [&] { return timeBatch(count); });
  std::ranges::sort(times);
  return times[times.size() / 2];
}

void Session::profile(llvm::raw_ostream &stream) {
  constexpr int kRuns = 3;
  constexpr size_t kShownInstructions = 6;
  Profile times;
  for (int i = 0; i < kRuns; ++i)
    executable.run(parameters, results, {.profile = &times});

  const PlanT &plan = executable.getPlan();
  std::vector<const StepT *> steps;
  double total = 0;
  walk(plan.steps, [&](const StepT &step) {
    if (times.contains(&step)) {
      steps.push_back(&step);
      total += times[&step].microseconds;
    }
  });
  std::ranges::sort(steps, std::greater(),
                    [&](const StepT *step) { return times[step].microseconds; });

  stream << "     time/us   share   calls         bytes      GB/s  kernel, source, instructions\n";
  for (const StepT *step : steps) {
    uint64_t bytes = 0;
    std::string what = "(copy)";
    auto describe = [&](const std::string &name, const auto &action, size_t buffers) {
      for (uint32_t buffer : llvm::ArrayRef(action.arguments).take_front(buffers))
        bytes += plan.buffers[buffer]->bytes;
      llvm::ArrayRef all(action.instructions);
      what = concat(name, "  ", action.source, "  ",
                    llvm::join(all.take_back(kShownInstructions), ", "));
      if (all.size() > kShownInstructions)
        what += concat(" and ", all.size() - kShownInstructions, " before");
    };
    if (const LaunchT *launch = step->action.AsLaunch()) {
      describe(plan.kernels[launch->kernel]->symbol, *launch, launch->arguments.size());
    } else if (const CallT *call = step->action.AsCall()) {
      describe(concat("(", EnumNameRoutine(call->routine.type), ")"), *call, call->views.size());
    } else if (const CustomCallT *custom = step->action.AsCustomCall()) {
      describe(concat("(", custom->target, ")"), *custom, custom->arguments.size());
    } else {
      bytes = 2 * plan.buffers[step->action.AsCopy()->source]->bytes;
    }
    auto [calls, microseconds] = times[step];
    stream << llvm::formatv("{0,12:f1} {1,7:P1} {2,7} {3,13} {4,9:f1}  {5}\n", microseconds / kRuns,
                            microseconds / total, calls / kRuns, bytes * calls / kRuns,
                            double(bytes * calls) / microseconds / 1e3, what);
  }
}

} // namespace hlogpu::runner
