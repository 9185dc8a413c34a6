#include "HloGpu/Runner/Run.h"
#include "HloGpu/Conversion/MatrixSteps.h"

#include "HloGpu/Conversion/StableHloToHlo.h"
#include "HloGpu/Dialect/Hlo/HloTypes.h"
#include "HloGpu/Pipelines/Compiler.h"
#include "HloGpu/Pipelines/Output.h"
#include "HloGpu/Pipelines/Progress.h"
#include "HloGpu/Runner/Session.h"
#include "HloGpu/Runner/Tune.h"
#include "HloGpu/Runtime/Cuda.h"
#include "HloGpu/Runtime/CustomCalls.h"
#include "HloGpu/Runtime/Hip.h"
#include "HloGpu/Target/NearestTarget.h"
#include "HloGpu/Transforms/Import/Programs.h"

#include "mlir/Bytecode/BytecodeReader.h"
#include "llvm/ADT/ScopeExit.h"
#include "llvm/Support/DynamicLibrary.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/JSON.h"
#include "llvm/Support/WithColor.h"

#include <iostream>

using namespace mlir;
using namespace hlogpu::runtime;
namespace fs = llvm::sys::fs;

namespace hlogpu::runner {
namespace {

std::unique_ptr<llvm::MemoryBuffer> readFile(const std::string &path) {
  auto file = llvm::MemoryBuffer::getFileOrSTDIN(path);
  if (!file)
    throw Error("cannot open the file: " + file.getError().message(), path);
  return std::move(*file);
}

Arrays readInputs(const RunRequest &request, const PlanT &plan) {
  if (request.inputs.size() > plan.parameters.size())
    fail("got ", request.inputs.size(), " inputs, expected at most ", plan.parameters.size());
  Arrays inputs;
  for (auto [i, tensor] : llvm::enumerate(plan.parameters)) {
    const ElementType &type = ElementType::get(tensor->element_type);
    if (i >= request.inputs.size() || request.inputs[i].empty()) {
      inputs.push_back(makeRandomArray(type, tensor->dims, request.seed << 32 | i));
      continue;
    }
    try {
      inputs.push_back(parseNpy(readFile(request.inputs[i])->getBuffer(), type));
      checkFit(inputs.back(), *tensor);
    } catch (const Error &error) {
      throw Error(concat("parameter ", i, ": ", error.what()), request.inputs[i]);
    }
  }
  return inputs;
}

/// The files get their names only once all of them are complete.
void writeResults(const Arrays &results, const std::string &folder) {
  auto require = [&](std::error_code error) {
    if (error)
      throw Error("cannot write the results: " + error.message(), folder);
  };
  auto getPath = [](StringRef in, size_t index) { return concat(in.str(), "/", index, ".npy"); };
  SmallString<128> staging(folder);
  require(fs::create_directories(folder));
  require(fs::make_absolute(staging));
  require(fs::createUniqueDirectory(staging.str().str() + "/.partial", staging));
  llvm::scope_exit cleanUp([&] { std::ignore = fs::remove_directories(staging); });

  for (auto [i, result] : llvm::enumerate(results)) {
    require(
        writeWholeFile(getPath(staging, i), [&](raw_ostream &file) { writeNpy(result, file); }));
    if (fs::is_directory(getPath(folder, i)))
      require(std::make_error_code(std::errc::is_a_directory));
  }
  for (size_t i = 0; i < results.size(); ++i)
    require(fs::rename(getPath(staging, i), getPath(folder, i)));
}

/// What takes long to start, and so serves all the files of a request.
struct Setting {
  Setting() {
    DialectRegistry registry;
    registerDialects(registry);
    context.appendDialectRegistry(registry);
    context.printOpOnDiagnostic(false);
  }

  MLIRContext context;
  std::shared_ptr<Device> gpu;
};

class Run {
public:
  Run(const RunRequest &request, const std::string &path, const PipelineOptions &given,
      Setting &setting, raw_ostream &out, raw_ostream &errors)
      : request(request), path(path), out(out), errors(errors), context(setting.context),
        gpu(setting.gpu), diagnostics(sources, &context, errors) {
    options.copyOptionValuesFrom(given);
  }

  /// Reports its own errors.
  LogicalResult perform();

private:
  StringRef getName() const { return path == "-" ? "<stdin>" : StringRef(path); }
  void report(StringRef place, StringRef message) const;
  void registerCustomTargets() const;
  LogicalResult loadAndRun();
  LogicalResult load();
  void loadExecutable(PlanT plan);
  void takeShapesFromInputs();
  void compile(DeviceKind device);
  LogicalResult check(const Arrays &inputs, const Arrays &results);
  void benchmark(Session &session);
  void awaitTurn(StringRef message);

  const RunRequest &request;
  const std::string &path;
  PipelineOptions options;
  raw_ostream &out, &errors;
  llvm::SourceMgr sources;
  MLIRContext &context;
  std::shared_ptr<Device> &gpu;
  SourceMgrDiagnosticHandler diagnostics;

  std::unique_ptr<Executable> executable;
  std::optional<Reference> reference;
  double compileMicroseconds = 0, productError = 0;
};

void Run::report(StringRef place, StringRef message) const {
  llvm::WithColor::error(errors, place.empty() ? getName() : place) << message << "\n";
}

void Run::registerCustomTargets() const {
  for (const std::string &file : request.libraries) {
    std::string error;
    auto library = llvm::sys::DynamicLibrary::getPermanentLibrary(file.c_str(), &error);
    if (!library.isValid())
      throw Error("cannot load the library: " + error, file);
    for (const std::string &name : options.customCalls)
      if (void *function = library.getAddressOfSymbol(name.c_str()))
        for (HloGpuPlatform platform : {HloGpuPlatformCpu, HloGpuPlatformCuda, HloGpuPlatformHip})
          registerCustomTarget(name, platform, reinterpret_cast<HloGpuCustomTarget>(function),
                               nullptr);
  }
}

void Run::loadExecutable(PlanT plan) {
  if (request.check || request.device == DeviceKind::Sim || request.device == DeviceKind::Reference)
    fail("an executable holds only machine code; --check, --device=sim and --device=reference "
         "need the program");
  if (options.target.hasValue() && StringRef(options.target).split(':').first != plan.target)
    fail("the executable is compiled for ", plan.target, ", not for ", options.target.getValue());
  executable = !request.device                     ? runtime::load(std::move(plan), 0)
               : request.device == DeviceKind::Cpu ? loadOnCpu(std::move(plan))
               : request.device == DeviceKind::Hip ? loadOnHip(std::move(plan), 0)
                                                   : loadOnCuda(std::move(plan), 0);
}

/// Gives the parameters of unknown sizes those of their arrays, if all of them have one.
void Run::takeShapesFromInputs() {
  ScopedDiagnosticHandler quiet(&context, [](Diagnostic &) {});
  StringRef text = sources.getMemoryBuffer(sources.getMainFileID())->getBuffer();
  // Reading a large program twice would be slow.
  if (!isBytecode({text, path}) && !text.contains('?') && !text.contains("<*"))
    return;
  OwningOpRef<ModuleOp> program = parseProgram(sources, context);
  if (!program || failed(convertVhloToStableHlo(*program)))
    return;
  auto entry = program->lookupSymbol<func::FuncOp>(
      options.function.empty() ? "main" : options.function.getValue());
  if (SmallVector<func::FuncOp> all = findPrograms(*program); !entry && all.size() == 1)
    entry = all[0];
  std::vector<std::string> shapes;
  for (auto [i, type] : llvm::enumerate(entry ? entry.getArgumentTypes() : ArrayRef<Type>())) {
    if (!hlo::isUnbounded(type))
      continue;
    if (i >= request.inputs.size() || request.inputs[i].empty())
      return;
    try {
      std::vector<int64_t> dims = parseNpyShape(readFile(request.inputs[i])->getBuffer());
      shapes.push_back(llvm::formatv("{0:$[x]}", llvm::iterator_range(dims)));
    } catch (const Error &error) {
      throw Error(concat("parameter ", i, ": ", error.what()), request.inputs[i]);
    }
  }
  options.shapes = llvm::join(shapes, ",");
}

/// Starts again, with generated kernels for its routine, whenever a library declines a call.
void Run::compile(DeviceKind device) {
  while (OwningOpRef<ModuleOp> program = parseProgram(sources, context)) {
    try {
      Progress progress(context);
      executable = compileAndLoad(*program, options, device);
      productError = getProductError(*program);
      return;
    } catch (const LibraryError &error) {
      std::string pass = "hlo-call-" + StringRef(error.routine).lower();
      // The call was in the file, then.
      if (llvm::is_contained(options.disablePasses, pass))
        throw;
      options.disablePasses.push_back(pass);
      llvm::WithColor::remark(errors, error.place.empty() ? path : error.place)
          << error.what() << "; compiling again without " << pass << "\n";
    }
  }
}

LogicalResult Run::load() {
  std::unique_ptr<llvm::MemoryBuffer> file = readFile(path);
  if (isExecutable(file->getBuffer())) {
    loadExecutable(deserialize(file->getBuffer()));
    return success();
  }

  DeviceKind device = request.device    ? *request.device
                      : hasCudaDevice() ? DeviceKind::Cuda
                                        : DeviceKind::Cpu;
  // Starting the GPU is no part of compiling, and fails before any time is spent on that.
  if (device == DeviceKind::Cuda && !gpu)
    gpu = getCudaDevice(0);
  if (device == DeviceKind::Hip && !gpu)
    gpu = getHipDevice(0);
  if (!options.target.hasValue() && device != DeviceKind::Sim)
    options.target = findNearestTarget(device == DeviceKind::Cuda  ? describeCudaCard(0)
                                       : device == DeviceKind::Hip ? describeHipCard(0)
                                                                   : describeHostCard());
  if (device == DeviceKind::Cuda || (device == DeviceKind::Cpu && hasHostLibraries()))
    options.preferLibraries();

  sources.AddNewSourceBuffer(std::move(file), SMLoc());
  if (options.shapes.empty() && !request.inputs.empty())
    takeShapesFromInputs();
  if (options.tune) {
    if (device != DeviceKind::Cuda && device != DeviceKind::Cpu)
      fail("--tune needs the device cuda or cpu");
    if (OwningOpRef<ModuleOp> program = parseProgram(sources, context);
        !program || failed(tune(*program, options, errors)))
      return failure();
  }
  compileMicroseconds = getHostDevice()->time([&] { compile(device); }, nullptr);
  if (executable && request.check)
    reference = loadReference(*parseProgram(sources, context), options);
  return success(executable && request.check == reference.has_value());
}

LogicalResult Run::check(const Arrays &inputs, const Arrays &results) {
  auto evaluate = [&](const Arrays &values) {
    return Session(*reference->executable, values).run();
  };
  std::optional<Reference> jittered;
  auto evaluateJittered = [&](const Arrays &values) {
    if (!jittered)
      jittered = loadReference(*parseProgram(sources, context), options, /*jitters=*/true);
    return Session(*jittered.value().executable, values).run();
  };
  // TF32 keeps 11 bits of each factor, and a matrix unit's sums in f32 run in longer chains than
  // ours. The plan does not say which results that reaches.
  double error = productError;
  walk(executable->getPlan().steps, [&](const StepT &step) {
    const CallT *call = step.action.AsCall();
    if (call && usesTf32(*call))
      error = std::max(error, 0x1p-11);
    // It sums each row of the attention's result, which is rounded, where the program sums scores.
    if (const AttentionT *attention = call ? call->routine.AsAttention() : nullptr;
        attention && attention->is_gradient) {
      const ViewT &result = *call->views[3];
      error = std::max(error, std::sqrt(double(result.sizes.back())) *
                                  (result.element_type == "f16" ? 0x1p-11 : 0x1p-8));
    }
  });
  for (Accuracy &accuracy : reference->accuracies)
    accuracy.include(error);
  std::vector<std::string> differences =
      findDifferences(results, inputs, evaluate, reference->accuracies, evaluateJittered);
  for (const std::string &difference : differences)
    report({}, difference);
  for (auto [i, result] : llvm::enumerate(results))
    if (differences.empty() && isAllNan(result))
      llvm::WithColor::warning(errors, getName())
          << "result " << i << " is NaN throughout, as the reference's is, so the check says "
          << "little about it; give --input arrays for which it is a number\n";
  if (differences.empty() && !request.json)
    out << "check passed: " << results.size() << " result(s) agree with the reference\n";
  return success(differences.empty());
}

void Run::benchmark(Session &session) {
  const PlanT &plan = executable->getPlan();
  int64_t kernels = 0;
  walk(plan.steps,
       [&](const StepT &step) { kernels += step.action.AsLaunch() || step.action.AsCall(); });
  double microseconds = session.benchmark(), seconds = compileMicroseconds / 1e6;
  if (request.json)
    out << llvm::json::Value(llvm::json::Object{{"run_us", microseconds},
                                                {"compile_s", seconds},
                                                {"kernels", kernels},
                                                {"arena_bytes", plan.arena_bytes}})
        << "\n";
  else
    out << llvm::formatv("{0:f1} us per run for {1}; {2} kernel(s), {3} bytes of arena, compiled "
                         "in {4:f2} s\n",
                         microseconds, plan.target, kernels, plan.arena_bytes, seconds);
}

void Run::awaitTurn(StringRef message) {
  if (!request.takeTurns)
    return;
  (out << message).flush();
  std::string line;
  std::getline(std::cin, line);
}

LogicalResult Run::loadAndRun() {
  registerCustomTargets();
  if (failed(load()))
    return failure();
  Arrays inputs = readInputs(request, executable->getPlan());
  Session session(*executable, inputs);
  if (!request.check)
    inputs.clear();
  Arrays results = session.run();

  if (!request.output.empty())
    writeResults(results, request.output);
  if (request.check && failed(check(inputs, results)))
    return failure();
  if (request.benchmark) {
    awaitTurn("ready\n");
    benchmark(session);
    awaitTurn("");
  }
  if (request.profile)
    session.profile(request.json ? errors : out);
  if (request.output.empty() && !request.check && !request.benchmark && !request.profile)
    for (auto [i, result] : llvm::enumerate(results))
      out << "result " << i << ": " << summarize(result) << "\n";
  return success();
}

LogicalResult Run::perform() {
  try {
    return loadAndRun();
  } catch (const Error &error) {
    report(error.place, error.what());
  } catch (const std::bad_alloc &) {
    report({}, "out of memory");
  }
  return failure();
}

} // namespace

LogicalResult run(const RunRequest &request, const PipelineOptions &options, raw_ostream &out,
                  raw_ostream &errors) {
  bool hasSeveral = request.files.size() > 1, passed = true;
  if (hasSeveral && !request.output.empty()) {
    llvm::WithColor::error(errors)
        << "--output takes the results of one file, found " << request.files.size() << "\n";
    return failure();
  }
  Setting setting;
  for (const std::string &path : request.files) {
    bool passes = succeeded(Run(request, path, options, setting, out, errors).perform());
    passed &= passes;
    if (hasSeveral)
      (request.json ? errors : out) << (passes ? "PASS: " : "FAIL: ") << path << "\n";
    out.flush();
  }
  return success(passed);
}

} // namespace hlogpu::runner
