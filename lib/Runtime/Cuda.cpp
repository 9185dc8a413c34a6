#include "HloGpu/Runtime/Cuda.h"

#include "CudaGraph.h"
#include "CudaLaunch.h"
#include "CudaTurns.h"

#include <algorithm>
#include <atomic>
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
    fitsGraph = !hasCustomCalls() && calls->canRecord();
    isQueuedByHost = !fitsGraph || isFasterOneByOne(getPlan());
    // A failure unloads them within the scope.
    std::vector<Owned<CUmodule>> loaded;
    for (const auto &module : getPlan().modules)
      loaded.push_back(load(*module));
    for (const auto &kernel : getPlan().kernels) {
      CUDA_CALL(cuModuleGetFunction, &functions.emplace_back(), loaded[kernel->module_index].get(),
                kernel->symbol.c_str());
      if (kernel->shared_bytes &&
          CUDA_FUNCTION(cuFuncSetAttribute)(functions.back(),
                                            CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES,
                                            int(kernel->shared_bytes)))
        fail("kernel '", kernel->symbol, "' needs ", kernel->shared_bytes,
             " bytes of shared memory, which this ", getTarget(gpu->device),
             " lacks; compile for that target, or for ", getPlan().target, ":shared=48");
    }
    modules = std::move(loaded);
  }

  ~CudaExecutable() override {
    Scope scope(gpu.context);
    // Queued runs still need the code and the arena.
    try {
      turns.orderAfterRuns(CUstream(gpu.getOwnStream()));
      gpu.wait(gpu.getOwnStream());
    } catch (const Error &) { // NOLINT(bugprone-empty-catch)
      // The context is lost, or else the driver itself waits before it unloads and frees.
    }
    turns = {};
    graphs.clear();
    helpers = {};
    modules.clear();
  }

  bool needsPreparing() const override { return lacksGraph; }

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
    if (result == CUDA_ERROR_INVALID_IMAGE || result == CUDA_ERROR_UNSUPPORTED_PTX_VERSION)
      fail("the executable's code is damaged or comes from too new a CUDA toolkit; ",
           describeDriver());
    check(result, "cuModuleLoadData");
    return {loaded, CUDA_FUNCTION(cuModuleUnload)};
  }

  void takeTurn(Stream stream, const std::function<void()> &queue) override {
    Scope scope(gpu.context);
    turns.take(CUstream(stream), queue);
  }

  void runPlan(const RunOptions &options) override {
    if (!isQueuedByHost && pickGraph(/*mayBuild=*/!options.isPrepared))
      return turns.launch(*graphs.front().graph, CUstream(options.stream));
    hasLaunched = false;
    Executable::runPlan(options);
  }

  /// A plan that is faster one by one gets a graph too, since libraries load their kernels for it.
  void preparePlan(Stream stream) override {
    Scope scope(gpu.context);
    if (fitsGraph && graphs.size() < wantedGraphs)
      addGraph().upload(CUstream(stream));
    lacksGraph = fitsGraph && graphs.size() < wantedGraphs;
  }

  /// For the current addresses. It counts as the least recently used.
  Graph &addGraph() {
    auto graph = std::make_unique<Graph>(*this, functions, helpers, *calls, gpu.context);
    return *graphs.emplace_back(hashAddresses(), std::move(graph)).graph;
  }

  /// Puts first in `graphs` one that is ready for the current addresses: the one that last ran on
  /// them, else a new one, else the least recently used. Fails only if that takes a forbidden
  /// build.
  bool pickGraph(bool mayBuild) {
    uint64_t key = hashAddresses();
    auto found = std::ranges::find(graphs, key, &KeyedGraph::key);
    if (found == graphs.end()) {
      wantedGraphs = std::min(wantedGraphs + 1, kMaxGraphs);
      lacksGraph = true;
      if (mayBuild && graphs.size() < kMaxGraphs)
        addGraph();
      if (graphs.empty())
        return false;
      (--found)->key = key;
    }
    // Out of the list meanwhile, so that a graph that is updated only in part is gone.
    std::list<KeyedGraph> taken;
    taken.splice(taken.end(), graphs, found);
    if (found->graph->follow()) {
      graphs.splice(graphs.begin(), taken);
      return true;
    }
    lacksGraph = true;
    if (mayBuild) {
      addGraph();
      graphs.splice(graphs.begin(), graphs, std::prev(graphs.end()));
    }
    return mayBuild;
  }

  void launch(const LaunchT &launch, Stream stream) override {
    std::vector<CUlaunchAttribute> attributes;
    if (std::optional<CUlaunchAttribute> group = getGroupAttribute(launch))
      attributes.push_back(*group);
    bool isFirst = !std::exchange(hasLaunched, true);
    if (startsEarly(getPlan(), launch) &&
        !(isFirst && getPlan().kernels[launch.kernel]->reads_early)) {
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
                          .sharedMemBytes = getPlan().kernels[launch.kernel]->shared_bytes,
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
  bool fitsGraph = false, isQueuedByHost = false;
  /// Whether the run that is being queued has launched a kernel yet.
  bool hasLaunched = false;
  std::vector<Owned<CUmodule>> modules;
  std::vector<CUfunction> functions;
  Helpers helpers;
  struct KeyedGraph {
    uint64_t key;
    std::unique_ptr<Graph> graph;
  };
  std::list<KeyedGraph> graphs;
  /// Each run that finds no graph for its addresses makes `prepare` add one.
  size_t wantedGraphs = 1;
  std::atomic<bool> lacksGraph = true;
  Turns turns;
};

} // namespace
} // namespace cuda

CudaLoader::CudaLoader(int ordinal)
    : gpu(std::make_shared<cuda::Gpu>(ordinal)), calls(std::make_shared<cuda::Calls>(gpu)) {}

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
