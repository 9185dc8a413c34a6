#include "HloGpu/Runtime/Cuda.h"

#include "CudaGraph.h"
#include "CudaLaunch.h"

#include <algorithm>
#include <list>
#include <optional>

namespace hlogpu::runtime {
namespace cuda {
namespace {

/// The host needs 3 to 4 us to queue a kernel, and 1.5 us for a whole graph. But a graph cannot
/// overlap with the run before it, so a few kernels are queued one by one if they take that long
/// anyway.
bool isFasterOneByOne(const PlanT &plan) {
  constexpr uint64_t kMostSteps = 3, kBytesPerStep = 24 << 20;
  uint64_t bytes = 0;
  for (const auto &step : plan.steps) {
    if (const LaunchT *launch = step->action.AsLaunch())
      bytes += countBytes(plan, launch->arguments);
    else if (const CallT *call = step->action.AsCall()) // A library takes longer to queue one.
      bytes += countBytes(plan, std::span(call->arguments).first(call->views.size())) / 4;
    else if (!step->action.AsCopy())
      return false;
  }
  return plan.steps.size() <= kMostSteps && bytes >= kBytesPerStep * plan.steps.size();
}

/// A caller such as JAX cycles through a few sets of buffers, and pointing a graph at another set
/// costs a capture for each library call. So this many sets keep a graph each.
constexpr size_t kMaxGraphs = 8;

class CudaExecutable final : public Executable {
public:
  CudaExecutable(PlanT plan, const std::shared_ptr<Gpu> &gpu, std::shared_ptr<Calls> prepared)
      : Executable(std::move(plan), gpu, HloGpuPlatformCuda), gpu(*gpu),
        calls(std::move(prepared)) {
    Scope scope(gpu->context);
    calls->adopt(getPlan());
    // A custom target runs on the host, and may do what no graph can hold.
    isQueuedByHost = hasCustomCalls() || !calls->canRecord() || isFasterOneByOne(getPlan());
    for (const auto &module : getPlan().modules)
      modules.push_back(load(*module));
    for (const auto &kernel : getPlan().kernels) {
      if (modules.empty())
        fail("the executable has no code for kernel '", kernel->symbol, "'");
      CUDA_CALL(cuModuleGetFunction, &functions.emplace_back(), modules[kernel->module_index].get(),
                kernel->symbol.c_str());
    }
  }

  ~CudaExecutable() override {
    Scope scope(gpu.context);
    // Queued runs still need the code and the arena.
    if (lastStream)
      CUDA_FUNCTION(cuCtxSynchronize)();
    graphs.clear();
    calls.reset();
    modules.clear();
  }

private:
  Owned<CUmodule> load(const ModuleT &module) const {
    // PTX must end in a null character.
    std::string image(module.image.begin(), module.image.end());
    CUmodule loaded = nullptr;
    CUresult result = module.format == CodeFormat::Ptx || module.format == CodeFormat::Cubin
                          ? CUDA_FUNCTION(cuModuleLoadData)(&loaded, image.c_str())
                          : CUDA_ERROR_NO_BINARY_FOR_GPU;
    if (result == CUDA_ERROR_NO_BINARY_FOR_GPU)
      fail("the executable is compiled for ", getPlan().target, ", but the GPU is ",
           getTarget(gpu.device));
    check(result, "cuModuleLoadData");
    return {loaded, CUDA_FUNCTION(cuModuleUnload)};
  }

  /// A run must not use the arena while one on another stream does. An event after each run sees
  /// to that, but callers who keep to one stream should not pay for it.
  void takeTurn(Stream stream, const std::function<void()> &queue) override {
    Scope scope(gpu.context);
    unsigned long long id = 0;
    if (getPlan().arena_bytes || getPlan().counter_bytes)
      CUDA_CALL(cuStreamGetId, CUstream(stream), &id);
    if (lastStream && id != *lastStream) {
      if (lastRun) {
        CUDA_CALL(cuStreamWaitEvent, CUstream(stream), lastRun.get(), CU_EVENT_WAIT_DEFAULT);
      } else {
        check(CUDA_FUNCTION(cuCtxSynchronize)(), "cuCtxSynchronize");
        lastRun = createEvent(CU_EVENT_DISABLE_TIMING);
      }
    }
    lastStream = id;
    queue();
    if (lastRun)
      CUDA_CALL(cuEventRecord, lastRun.get(), CUstream(stream));
  }

  void runPlan(Stream stream) override {
    if (isQueuedByHost)
      return Executable::runPlan(stream);
    getGraph().launch(CUstream(stream));
  }

  /// The one that last ran on these addresses, else a new one, else the least recently used.
  Graph &getGraph() {
    uint64_t key = hashAddresses();
    auto found = std::ranges::find(graphs, key, &KeyedGraph::key);
    if (found == graphs.end()) {
      if (graphs.size() < kMaxGraphs)
        graphs.emplace_back(key, std::make_unique<Graph>(*this, functions, *calls, gpu.context));
      (--found)->key = key;
    }
    graphs.splice(graphs.begin(), graphs, found);
    return *found->graph;
  }

  void launch(const LaunchT &launch, Stream stream) override {
    std::vector<CUlaunchAttribute> attributes;
    if (std::optional<CUlaunchAttribute> group = getGroupAttribute(launch))
      attributes.push_back(*group);
    if (startsEarly(getPlan(), launch)) {
      CUlaunchAttribute &overlap = attributes.emplace_back();
      overlap.id = CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION;
      overlap.value.programmaticStreamSerializationAllowed = 1;
    }
    CUlaunchConfig config{.gridDimX = getGridWidth(getPlan(), launch, functions[launch.kernel]),
                          .gridDimY = launch.grid_y,
                          .gridDimZ = 1,
                          .blockDimX = getPlan().kernels[launch.kernel]->threads,
                          .blockDimY = 1,
                          .blockDimZ = 1,
                          .sharedMemBytes = 0,
                          .hStream = CUstream(stream),
                          .attrs = attributes.data(),
                          .numAttrs = unsigned(attributes.size())};
    std::vector<void *> arguments = getAddresses(launch.arguments);
    CUDA_CALL(cuLaunchKernelEx, &config, functions[launch.kernel], pointAt(arguments).data(),
              nullptr);
  }

  void call(const CallT &call, Stream stream) override {
    calls->queue(call, getAddresses(call.arguments), CUstream(stream));
  }

  Gpu &gpu;
  std::shared_ptr<Calls> calls;
  bool isQueuedByHost = false;
  std::vector<Owned<CUmodule>> modules;
  std::vector<CUfunction> functions;
  struct KeyedGraph {
    uint64_t key;
    std::unique_ptr<Graph> graph;
  };
  std::list<KeyedGraph> graphs;
  std::optional<unsigned long long> lastStream;
  Owned<CUevent> lastRun{nullptr, nullptr};
};

} // namespace
} // namespace cuda

CudaLoader::CudaLoader(int ordinal)
    : gpu(std::make_shared<cuda::Gpu>(ordinal)), calls(std::make_shared<cuda::Calls>()) {}

void CudaLoader::expect(std::vector<ExpectedCall> expected) {
  auto prepare = [context = gpu->context, &calls = *calls](
                     const std::vector<ExpectedCall> &expected, const std::future<void> &earlier) {
    if (earlier.valid())
      earlier.wait();
    cuda::Scope scope(context);
    for (const auto &[call, workspaceBytes] : expected)
      calls.prepare(call, workspaceBytes);
  };
  if (!expected.empty())
    preparing = std::async(std::launch::async, prepare, std::move(expected), std::move(preparing));
}

std::unique_ptr<Executable> CudaLoader::load(PlanT plan) && {
  // A call that has failed fails again below, where its place in the program is known.
  if (preparing.valid())
    preparing.wait();
  return std::make_unique<cuda::CudaExecutable>(std::move(plan), gpu, std::move(calls));
}

std::unique_ptr<Executable> loadOnCuda(PlanT plan, int ordinal) {
  return CudaLoader(ordinal).load(std::move(plan));
}

} // namespace hlogpu::runtime
