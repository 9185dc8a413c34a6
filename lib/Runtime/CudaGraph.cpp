#include "CudaGraph.h"

#include "HloGpu/Runtime/Dependences.h"

#include <algorithm>
#include <cstring>

namespace hlogpu::runtime::cuda {
namespace {

/// Sets a graph's condition from a selector: to `min(selector, last)` if that has four bytes, and
/// to `(selector != 0) ^ last` if it has one. The driver supplies the external function.
constexpr char kSetConditionPtx[] = R"(
.version 7.0
.target sm_80
.address_size 64

.extern .func cudaGraphSetConditional(.param .b64 handle, .param .b32 value);

.visible .entry set_condition(.param .u64 selector, .param .u64 condition, .param .u32 bytes,
                              .param .u32 last) {
  .reg .pred %narrow;
  .reg .b32 %bytes, %last, %value;
  .reg .b64 %selector, %condition;
  ld.param.u64 %selector, [selector];
  ld.param.u64 %condition, [condition];
  ld.param.u32 %bytes, [bytes];
  ld.param.u32 %last, [last];
  setp.eq.u32 %narrow, %bytes, 1;
  @%narrow ld.u8 %value, [%selector];
  @%narrow min.u32 %value, %value, 1;
  @%narrow xor.b32 %value, %value, %last;
  @!%narrow ld.u32 %value, [%selector];
  @!%narrow min.u32 %value, %value, %last;
  {
    .param .b64 first;
    .param .b32 second;
    st.param.b64 [first], %condition;
    st.param.b32 [second], %value;
    call.uni cudaGraphSetConditional, (first, second);
  }
  ret;
}
)";

/// The driver insists that unused bytes are zero.
CUgraphNodeParams makeParameters(CUgraphNodeType type) {
  CUgraphNodeParams parameters;
  std::memset(&parameters, 0, sizeof parameters);
  parameters.type = type;
  return parameters;
}

CUgraphNode addNode(CUgraph parent, CUgraphNodeParams &parameters,
                    const std::vector<CUgraphNode> &after, const CUgraphEdgeData *edges = nullptr) {
  CUgraphNode node = nullptr;
  CUDA_CALL(cuGraphAddNode_v2, &node, parent, after.data(), edges, after.size(), &parameters);
  return node;
}

/// A conditional node costs several launches per iteration, so a loop with a known count is
/// unrolled to about this many steps.
constexpr int64_t kUnrolledSteps = 1024;

/// How many copies of the body run before the conditional node, and in each of its iterations. With
/// room for 4, 10 trips are 2 + 2 x 4, and 3 trips are 3 and need no such node.
std::pair<int64_t, int64_t> unroll(const WhileT &loop, int64_t bodySteps) {
  int64_t room = std::max<int64_t>(1, kUnrolledSteps / std::max<int64_t>(1, bodySteps));
  if (loop.trip_count < 0)
    return {0, 1};
  if (loop.trip_count <= room)
    return {loop.trip_count, 0};
  return {loop.trip_count % room, room};
}

int64_t countUnrolledSteps(const Steps &steps) {
  int64_t count = std::ssize(steps);
  for (const auto &step : steps)
    for (const Steps *nested : getNestedSteps(*step)) {
      int64_t inner = countUnrolledSteps(*nested);
      const WhileT *loop = step->action.AsWhile();
      auto [before, within] =
          loop && nested == &loop->body ? unroll(*loop, inner) : std::pair<int64_t, int64_t>(0, 1);
      count += (before + within) * inner;
    }
  return count;
}

CUgraphNode addEmpty(CUgraph parent, const std::vector<CUgraphNode> &after) {
  CUgraphNode node = nullptr;
  CUDA_CALL(cuGraphAddEmptyNode, &node, parent, after.data(), after.size());
  return node;
}

CUgraphNodeParams describeKernel(CUfunction function, unsigned gridX, unsigned gridY,
                                 unsigned threads, void **arguments) {
  CUgraphNodeParams parameters = makeParameters(CU_GRAPH_NODE_TYPE_KERNEL);
  CUDA_KERNEL_NODE_PARAMS_v3 &kernel = parameters.kernel;
  kernel.func = function;
  kernel.gridDimX = gridX;
  kernel.gridDimY = gridY;
  kernel.blockDimX = threads;
  kernel.gridDimZ = kernel.blockDimY = kernel.blockDimZ = 1;
  kernel.kernelParams = arguments;
  return parameters;
}

CUgraphNodeParams describeCopy(void *source, void *target, uint64_t bytes, CUcontext context) {
  CUgraphNodeParams parameters = makeParameters(CU_GRAPH_NODE_TYPE_MEMCPY);
  parameters.memcpy.copyCtx = context;
  CUDA_MEMCPY3D &copy = parameters.memcpy.copyParams;
  copy.srcMemoryType = copy.dstMemoryType = CU_MEMORYTYPE_DEVICE;
  copy.srcDevice = CUdeviceptr(source);
  copy.dstDevice = CUdeviceptr(target);
  copy.WidthInBytes = bytes;
  copy.Height = copy.Depth = 1;
  return parameters;
}

} // namespace

std::optional<CUlaunchAttribute> getGroupAttribute(const LaunchT &launch) {
  CUlaunchAttribute attribute{};
  if (launch.cooperative) {
    attribute.id = CU_LAUNCH_ATTRIBUTE_COOPERATIVE;
    attribute.value.cooperative = 1;
  } else if (launch.cluster > 1) {
    attribute.id = CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION;
    attribute.value.clusterDim = {launch.cluster, 1, 1};
  } else {
    return std::nullopt;
  }
  return attribute;
}

unsigned getGridWidth(const PlanT &plan, const LaunchT &launch, CUfunction function) {
  if (!launch.cooperative)
    return launch.grid_x;
  CUdevice device = 0;
  int processors = 0, blocksEach = 0;
  CUDA_CALL(cuCtxGetDevice, &device);
  CUDA_CALL(cuDeviceGetAttribute, &processors, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, device);
  CUDA_CALL(cuOccupancyMaxActiveBlocksPerMultiprocessor, &blocksEach, function,
            int(plan.kernels[launch.kernel]->threads), 0);
  return std::min(launch.grid_x, unsigned(processors * blocksEach));
}

bool startsEarly(const PlanT &plan, const LaunchT &launch) {
  // Blocks that start early pile up on the processors that were free first. That costs more than
  // it saves where they are few and long.
  constexpr uint64_t kLongThreadBytes = 768, kFewThreads = 1 << 18, kLargeBytes = 16 << 20;
  const KernelT &kernel = *plan.kernels[launch.kernel];
  uint64_t bytes = 0, threads = uint64_t(launch.grid_x) * launch.grid_y * kernel.threads;
  for (uint32_t buffer : launch.arguments)
    bytes += plan.buffers[buffer]->bytes;
  bool isFewAndLong =
      threads <= kFewThreads && bytes > std::max(kLargeBytes, kLongThreadBytes * threads);
  return plan.modules[kernel.module_index]->starts_early && !isFewAndLong && !launch.cooperative;
}

std::vector<void *> pointAt(std::vector<void *> &arguments) {
  std::vector<void *> pointers(arguments.size());
  std::ranges::transform(arguments, pointers.begin(), [](void *&argument) { return &argument; });
  return pointers;
}

Graph::Graph(const Executable &executable, std::span<const CUfunction> functions,
             const Calls &calls, CUcontext context)
    : executable(executable), functions(functions), calls(calls), context(context) {
  CUgraph created = nullptr;
  CUDA_CALL(cuGraphCreate, &created, 0);
  graph = {created, CUDA_FUNCTION(cuGraphDestroy)};
  addSteps(created, executable.getPlan().steps, {});
  CUgraphExec instantiated = nullptr;
  CUDA_CALL(cuGraphInstantiateWithFlags, &instantiated, created, 0);
  instance = {instantiated, CUDA_FUNCTION(cuGraphExecDestroy)};
}

void Graph::launch(CUstream stream) {
  auto getAddress = [&](uint32_t buffer) -> void * { return executable.getAddress(buffer); };
  for (Binding &binding : bindings)
    if (!std::ranges::equal(binding.buffers, binding.addresses, {}, getAddress))
      describe(binding, [&](CUgraphNodeParams &parameters) {
        CUDA_CALL(cuGraphExecNodeSetParams, instance.get(), binding.node, &parameters);
      });
  CUDA_CALL(cuGraphLaunch, instance.get(), stream);
}

Graph::Nodes Graph::addSteps(CUgraph parent, const Steps &steps, const Nodes &after,
                             int64_t times) {
  if (steps.empty())
    return after.empty() ? Nodes{addEmpty(parent, after)} : after;
  Nodes nodes, last;
  for (const std::vector<uint32_t> &dependences :
       findDependences(executable.getPlan(), steps, times)) {
    Nodes before;
    for (uint32_t earlier : dependences) {
      before.push_back(nodes[earlier]);
      last[earlier] = nullptr;
    }
    const StepT &step = *steps[nodes.size() % steps.size()];
    nodes.push_back(addStep(parent, step, before.empty() ? after : before));
    last.push_back(nodes.back());
  }
  std::erase(last, nullptr);
  return last;
}

CUgraphNode Graph::addStep(CUgraph parent, const StepT &step, const Nodes &after) {
  if (const LaunchT *launch = step.action.AsLaunch()) {
    CUgraphNode node = addBound(parent, {&step, launch->arguments}, after);
    if (std::optional<CUlaunchAttribute> group = getGroupAttribute(*launch))
      CUDA_CALL(cuGraphKernelNodeSetAttribute, node, group->id, &group->value);
    return node;
  }
  if (const CallT *call = step.action.AsCall())
    return addBound(parent, {&step, call->arguments}, after);
  if (const CopyT *copy = step.action.AsCopy())
    return executable.getPlan().buffers[copy->source]->bytes
               ? addBound(parent, {&step, {copy->source, copy->target}}, after)
               : addEmpty(parent, after);

  return step.action.AsWhile() ? addLoop(parent, step, after) : addBranch(parent, step, after);
}

CUgraphNodeParams Graph::describeControl(CUgraph parent, CUgraphConditionalNodeType type,
                                         unsigned bodies) const {
  CUgraphNodeParams parameters = makeParameters(CU_GRAPH_NODE_TYPE_CONDITIONAL);
  CUDA_CONDITIONAL_NODE_PARAMS &control = parameters.conditional;
  control.type = type;
  control.size = bodies;
  control.ctx = context;
  CUDA_CALL(cuGraphConditionalHandleCreate, &control.handle, parent, context, 0, 0);
  return parameters;
}

CUgraphNode Graph::addLoop(CUgraph parent, const StepT &step, const Nodes &after) {
  const WhileT &loop = *step.action.AsWhile();
  auto [peeled, repeated] = unroll(loop, countUnrolledSteps(loop.body));
  Nodes last = peeled ? addSteps(parent, loop.body, after, peeled) : after;
  if (!repeated)
    return addEmpty(parent, last);

  // The node tests its condition before each iteration but cannot compute it, so the steps that
  // do are added twice: before the node, and at the end of its body.
  CUgraphNodeParams parameters = describeControl(parent, CU_GRAPH_COND_TYPE_WHILE, 1);
  auto addTest = [&](CUgraph into, const Nodes &before) {
    return addBound(into, {&step, {loop.predicate}, parameters.conditional.handle},
                    addSteps(into, loop.condition, before));
  };
  CUgraphNode node = addNode(parent, parameters, {addTest(parent, last)});
  CUgraph body = parameters.conditional.phGraph_out[0];
  addTest(body, addSteps(body, loop.body, {}, repeated));
  return node;
}

CUgraphNode Graph::addBranch(CUgraph parent, const StepT &step, const Nodes &after) {
  const BranchT &branch = *step.action.AsBranch();
  CUgraphNodeParams parameters =
      describeControl(parent, CU_GRAPH_COND_TYPE_SWITCH, branch.cases.size());
  CUgraphNode select =
      addBound(parent, {&step, {branch.selector}, parameters.conditional.handle}, after);
  CUgraphNode node = addNode(parent, parameters, {select});
  for (size_t i = 0; i < branch.cases.size(); ++i)
    addSteps(parameters.conditional.phGraph_out[i], branch.cases[i]->steps, {});
  return node;
}

CUgraphNode Graph::addBound(CUgraph parent, Binding binding, const Nodes &after) {
  const LaunchT *launch = binding.step->action.AsLaunch();
  bool overlaps = launch && parent == graph.get() && startsEarly(executable.getPlan(), *launch);
  CUgraphEdgeData early{};
  early.from_port = CU_GRAPH_KERNEL_NODE_PORT_PROGRAMMATIC;
  early.type = CU_GRAPH_DEPENDENCY_TYPE_PROGRAMMATIC;
  bool followsOne = overlaps && after.size() == 1 && overlapping.contains(after.front());
  describe(binding, [&](CUgraphNodeParams &parameters) {
    binding.node = addNode(parent, parameters, after, followsOne ? &early : nullptr);
  });
  if (overlaps)
    overlapping.insert(binding.node);
  return bindings.emplace_back(std::move(binding)).node;
}

void Graph::describe(Binding &binding, const std::function<void(CUgraphNodeParams &)> &use) {
  const PlanT &plan = executable.getPlan();
  std::vector<void *> addresses = executable.getAddresses(binding.buffers);
  std::vector<void *> arguments = pointAt(addresses);
  uint32_t selectorBytes = 0, last = 0;
  Owned<CUgraph> captured(nullptr, nullptr);
  CUgraphNodeParams parameters;
  if (const LaunchT *launch = binding.step->action.AsLaunch()) {
    parameters = describeKernel(
        functions[launch->kernel], getGridWidth(plan, *launch, functions[launch->kernel]),
        launch->grid_y, plan.kernels[launch->kernel]->threads, arguments.data());
  } else if (const CallT *call = binding.step->action.AsCall()) {
    // The driver copies this graph into the node.
    captured = calls.capture(*call, addresses);
    parameters = makeParameters(CU_GRAPH_NODE_TYPE_GRAPH);
    parameters.graph.graph = captured.get();
  } else if (const CopyT *copy = binding.step->action.AsCopy()) {
    parameters =
        describeCopy(addresses[0], addresses[1], plan.buffers[copy->source]->bytes, context);
  } else {
    selectorBytes = plan.buffers[binding.buffers[0]]->bytes;
    if (const BranchT *branch = binding.step->action.AsBranch())
      last = branch->cases.size() - 1;
    arguments.insert(arguments.end(), {&binding.condition, &selectorBytes, &last});
    parameters = describeKernel(getConditionSetter(), 1, 1, 1, arguments.data());
  }
  use(parameters);
  binding.addresses = std::move(addresses);
}

CUfunction Graph::getConditionSetter() {
  if (!setter) {
    CUmodule module = nullptr;
    CUDA_CALL(cuModuleLoadData, &module, kSetConditionPtx);
    setterModule = {module, CUDA_FUNCTION(cuModuleUnload)};
    CUDA_CALL(cuModuleGetFunction, &setter, module, "set_condition");
  }
  return setter;
}

} // namespace hlogpu::runtime::cuda
