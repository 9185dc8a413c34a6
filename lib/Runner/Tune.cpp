//===- Tune.cpp - Chooses schedules by timing them ------------------------===//
//
// Each fusion is timed as a program of its own, on random data. A round compiles the neighbours of
// the best schedule so far. The fastest of them takes its place, if it is clearly faster when timed
// again and its results agree with those of the planner's schedule.
//
//===----------------------------------------------------------------------===//

#include "HloGpu/Runner/Tune.h"

#include "HloGpu/Conversion/MatrixSteps.h"
#include "HloGpu/Dialect/Kernel/Hints.h"
#include "HloGpu/Pipelines/Compiler.h"
#include "HloGpu/Pipelines/Output.h"
#include "HloGpu/Runner/Load.h"
#include "HloGpu/Runner/Session.h"
#include "HloGpu/Runtime/Cuda.h"
#include "HloGpu/Schedule/Planner.h"
#include "HloGpu/Schedule/TunedSchedules.h"

#include "mlir/Interfaces/LoopLikeInterface.h"
#include "mlir/Parser/Parser.h"
#include "llvm/ADT/ScopeExit.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/Path.h"
#include "llvm/Support/ThreadPool.h"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

using namespace mlir;
using namespace hlogpu::runtime;

namespace hlogpu::runner {
namespace {

struct Candidate {
  ArrayAttr schedules;
  std::optional<PlanT> plan = {};
  std::unique_ptr<Executable> executable = {};
  double productError = 0, microseconds = INFINITY;
};

class Tuner {
public:
  Tuner(kernel::FusionOp original, const PipelineOptions &options, const PlanOptions &planOptions);

  /// Nothing if the fusion has no other schedule that is worth timing.
  std::optional<TunedSchedules::Entry> run(ArrayAttr planned);

private:
  /// Leaves those that do not compile without an executable.
  void compileAll(MutableArrayRef<Candidate> candidates);
  bool agrees(const Candidate &candidate, const Candidate &planned, const Arrays &inputs);

  const PipelineOptions &options;
  const PlanOptions &planOptions;
  OwningOpRef<ModuleOp> program;
  kernel::FusionOp fusion;
  std::optional<Reference> reference;
};

Tuner::Tuner(kernel::FusionOp original, const PipelineOptions &options,
             const PlanOptions &planOptions)
    : options(options), planOptions(planOptions), program(ModuleOp::create(original.getLoc())) {
  auto b = ImplicitLocOpBuilder::atBlockEnd(original.getLoc(), program->getBody());
  auto entry = func::FuncOp::create(
      b, "main", b.getFunctionType(original.getOperandTypes(), original.getResultTypes()));
  b.setInsertionPointToEnd(entry.addEntryBlock());
  fusion = cast<kernel::FusionOp>(b.clone(*original));
  fusion->setOperands(entry.getArguments());
  func::ReturnOp::create(b, fusion.getResults());
}

/// Each has a context of its own, since pass managers cannot share one between threads.
void Tuner::compileAll(MutableArrayRef<Candidate> candidates) {
  llvm::DefaultThreadPool pool;
  for (Candidate &candidate : candidates) {
    fusion.setSchedulesAttr(candidate.schedules);
    std::string text;
    llvm::raw_string_ostream(text) << *program;
    pool.async([&, text] {
      MLIRContext context(fusion.getContext()->getDialectRegistry(),
                          MLIRContext::Threading::DISABLED);
      context.allowUnregisteredDialects();
      ScopedDiagnosticHandler quiet(&context, [](Diagnostic &) {});
      OwningOpRef<ModuleOp> copy = parseSourceString<ModuleOp>(text, &context);
      if (FailureOr<PlanT> plan = copy ? compile(*copy, options) : FailureOr<PlanT>();
          succeeded(plan)) {
        candidate.plan = std::move(*plan);
        candidate.productError = getProductError(*copy);
      }
    });
  }
  pool.wait();
  for (Candidate &candidate : candidates)
    if (candidate.plan)
      candidate.executable = load(std::move(*candidate.plan), 0);
}

/// The reference would take too long on a large kernel, so it gives only the tolerance.
bool Tuner::agrees(const Candidate &candidate, const Candidate &planned, const Arrays &inputs) {
  if (!reference && (reference = loadReference(*OwningOpRef(program->clone()), options)))
    for (Accuracy &accuracy : reference->accuracies)
      accuracy.include(planned.productError);
  auto evaluate = [&](const Arrays &values) { return Session(*planned.executable, values).run(); };
  return reference && findDifferences(Session(*candidate.executable, inputs).run(), inputs,
                                      evaluate, reference->accuracies)
                          .empty();
}

std::optional<TunedSchedules::Entry> Tuner::run(ArrayAttr planned) {
  constexpr size_t kMostRounds = 4, kMostEachRound = 24;
  // A quick look ranks the candidates, and a longer one must show a gain above the noise.
  constexpr double kQuickMicroseconds = 500, kLongMicroseconds = 5000, kGain = 0.98;
  fusion.setSchedulesAttr(planned);
  SmallVector<ArrayAttr> next = listCandidates(fusion, planOptions);
  Candidate first{planned};
  if (!next.empty())
    compileAll(first);
  if (!first.executable)
    return std::nullopt;
  Arrays inputs;
  for (auto [number, tensor] : llvm::enumerate(first.executable->getPlan().parameters))
    inputs.push_back(makeRandomArray(ElementType::get(tensor->element_type), tensor->dims, number));
  Session session(*first.executable, inputs);
  auto time = [&](Candidate &candidate, double batchMicroseconds) {
    return candidate.microseconds =
               candidate.executable ? session.benchmark(*candidate.executable, batchMicroseconds)
                                    : INFINITY;
  };

  std::array<std::vector<Candidate>, kMostRounds> rounds;
  Candidate *best = &first;
  DenseSet<ArrayAttr> seen{planned};
  for (std::vector<Candidate> &candidates : rounds) {
    for (ArrayAttr schedules : next)
      if (candidates.size() < kMostEachRound && seen.insert(schedules).second)
        candidates.push_back({schedules});
    compileAll(candidates);
    for (Candidate &candidate : candidates)
      time(candidate, kQuickMicroseconds);
    auto fastest = std::ranges::min_element(candidates, {}, &Candidate::microseconds);
    double limit = kGain * time(*best, kLongMicroseconds);
    if (candidates.empty() || time(*fastest, kLongMicroseconds) > limit ||
        !agrees(*fastest, first, inputs))
      break;
    best = &*fastest;
    fusion.setSchedulesAttr(best->schedules);
    next = listCandidates(fusion, planOptions);
  }
  TunedSchedules::Entry entry{"", fusion.getName().str(), best->microseconds, first.microseconds};
  llvm::raw_string_ostream(entry.schedules) << best->schedules;
  return entry;
}

/// Several processes may tune at once, so each reads the file again under a lock on its folder.
llvm::Error addEntry(const std::string &path, const std::string &key, TunedSchedules::Entry entry) {
  std::string folder = llvm::sys::path::parent_path(path).str();
  int lock = open(folder.empty() ? "." : folder.c_str(), O_RDONLY | O_CLOEXEC);
  llvm::scope_exit unlock([&] { close(lock); });
  flock(lock, LOCK_EX);
  llvm::Expected<TunedSchedules> tuned = TunedSchedules::read(path);
  if (!tuned)
    return tuned.takeError();
  tuned->entries[key] = std::move(entry);
  std::error_code error = writeWholeFile(path, [&](raw_ostream &stream) { tuned->print(stream); });
  return error ? llvm::createFileError(path, error) : llvm::Error::success();
}

llvm::Error tuneFusions(ModuleOp program, const PipelineOptions &options,
                        const PlanOptions &planOptions, raw_ostream &progress) {
  llvm::Expected<TunedSchedules> tuned = TunedSchedules::read(options.tunedFile);
  if (!tuned)
    return tuned.takeError();
  // A kernel that takes little more than its launch has nothing to gain.
  constexpr double kFewestLaunches = 2;
  llvm::MapVector<std::string, std::pair<kernel::FusionOp, ArrayAttr>, llvm::StringMap<unsigned>>
      work;
  program.walk([&](kernel::FusionOp fusion) {
    // The kernels of a loop keep their sizes of block, so that they can still become one.
    if (fusion.getSchedules() || fusion->getParentOfType<LoopLikeOpInterface>() ||
        fusion->getParentOfType<func::FuncOp>()->hasAttr(kernel::kWarpsAttr))
      return;
    std::string key = TunedSchedules::getKey(fusion, planOptions);
    if (tuned->entries.contains(key) || work.contains(key))
      return;
    if (std::optional<KernelPlan> plan = llvm::expectedToOptional(planKernel(fusion, planOptions));
        plan && plan->microseconds >= kFewestLaunches * planOptions.target.launchMicroseconds)
      work.insert({key, {fusion, getSchedules(*plan, program.getContext())}});
  });
  for (auto [number, item] : llvm::enumerate(work)) {
    auto [fusion, planned] = item.second;
    std::optional<TunedSchedules::Entry> entry = Tuner(fusion, options, planOptions).run(planned);
    progress << "tuned " << number + 1 << " of " << work.size() << ", " << fusion.getNameAttr()
             << ": ";
    if (!entry) {
      progress << "no other schedule can be timed\n";
      continue;
    }
    progress << llvm::formatv("{0:f1} us, from {1:f1} us\n", entry->microseconds,
                              entry->untunedMicroseconds);
    if (llvm::Error error = addEntry(options.tunedFile, item.first, *entry))
      return error;
  }
  return llvm::Error::success();
}

} // namespace

LogicalResult tune(ModuleOp program, const PipelineOptions &given, raw_ostream &progress) {
  auto report = [&](const Twine &reason) {
    return emitError(program.getLoc(), "cannot tune: " + reason);
  };
  FailureOr<TargetInfo> target = TargetInfo::get(given.target, program.getLoc());
  if (failed(target))
    return failure();
  if (given.tunedFile.empty())
    return report("the winners need a tuned-file");
  if (target->name != "host" && (target->vendor != Vendor::Nvidia || !hasCudaDevice()))
    return report("this machine has no device for " + target->name);

  // Only the schedules that the user wrote are in this copy.
  PipelineOptions options;
  options.copyOptionValuesFrom(given);
  options.disablePasses.push_back("hlogpu-schedule");
  OwningOpRef<ModuleOp> copy = program.clone();
  if (failed(lower(*copy, options, Level::Linalg)))
    return failure();
  options.function = "";
  try {
    if (llvm::Error error = tuneFusions(
            *copy, options, {*target, options.maxUnroll, options.deterministic}, progress))
      return report(toString(std::move(error)));
  } catch (const Error &error) {
    return report(error.what());
  }
  return success();
}

} // namespace hlogpu::runner
