#include "CudaGraph.h"
#include "CudaLaunch.h"

#include <algorithm>
#include <cstring>

namespace hlogpu::runtime::cuda {
namespace {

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

/// The most steps that run side by side.
constexpr size_t kLanes = 4;

/// A copy of this size takes little longer than its node, so several of them share one.
constexpr uint64_t kSmallCopyBytes = 1 << 20;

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

/// Makes the node `to` of an instance do what `from` does, if the driver can.
bool copyParameters(CUgraphNode from, CUgraphExec instance, CUgraphNode to, CUcontext context) {
  CUgraphNodeType type = getType(from);
  if (CUDA_KERNEL_NODE_PARAMS kernel{}; type == CU_GRAPH_NODE_TYPE_KERNEL) {
    CUDA_CALL(cuGraphKernelNodeGetParams, from, &kernel);
    return !CUDA_FUNCTION(cuGraphExecKernelNodeSetParams)(instance, to, &kernel);
  }
  if (CUDA_MEMSET_NODE_PARAMS fill{}; type == CU_GRAPH_NODE_TYPE_MEMSET) {
    CUDA_CALL(cuGraphMemsetNodeGetParams, from, &fill);
    return !CUDA_FUNCTION(cuGraphExecMemsetNodeSetParams)(instance, to, &fill, context);
  }
  if (CUDA_MEMCPY3D copy; type == CU_GRAPH_NODE_TYPE_MEMCPY) {
    CUDA_CALL(cuGraphMemcpyNodeGetParams, from, &copy);
    return !CUDA_FUNCTION(cuGraphExecMemcpyNodeSetParams)(instance, to, &copy, context);
  }
  return type == CU_GRAPH_NODE_TYPE_EMPTY && getType(to) == type;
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

Graph::Graph(const Executable &executable, std::span<const CUfunction> functions, Helpers &helpers,
             const Calls &calls, CUcontext context)
    : executable(executable), functions(functions), helpers(helpers), calls(calls),
      context(context) {
  graph = createGraph();
  addSteps(graph.get(), executable.getPlan().steps, {});
  CUgraphExec instantiated = nullptr;
  CUDA_CALL(cuGraphInstantiateWithFlags, &instantiated, graph.get(), 0);
  instance = {instantiated, CUDA_FUNCTION(cuGraphExecDestroy)};
}

bool Graph::follow() {
  auto getAddress = [&](uint32_t buffer) -> void * { return executable.getAddress(buffer); };
  return std::ranges::all_of(bindings, [&](Binding &binding) {
    return std::ranges::equal(binding.buffers, binding.addresses, {}, getAddress) ||
           (binding.step->action.AsCall() ? moveCall(binding) : moveNode(binding));
  });
}

void Graph::launch(CUstream stream) const { CUDA_CALL(cuGraphLaunch, instance.get(), stream); }

void Graph::upload(CUstream stream) const { CUDA_CALL(cuGraphUpload, instance.get(), stream); }

bool Graph::moveNode(Binding &binding) {
  CUresult result = CUDA_SUCCESS;
  describe(binding, [&](CUgraphNodeParams &parameters) {
    result = CUDA_FUNCTION(cuGraphExecNodeSetParams)(instance.get(), binding.nodes[0], &parameters);
  });
  return result == CUDA_SUCCESS;
}

bool Graph::moveCall(Binding &binding) {
  std::vector<void *> addresses = executable.getAddresses(binding.buffers);
  Owned<CUgraph> draft = createGraph();
  Nodes moved = calls.record(*binding.step->action.AsCall(), addresses, draft, draft.get(), {}).all;
  auto copy = [&](CUgraphNode from, CUgraphNode to) {
    return copyParameters(from, instance.get(), to, context);
  };
  if (!std::ranges::equal(moved, binding.nodes, copy))
    return false;
  binding.addresses = std::move(addresses);
  return true;
}

Graph::Nodes Graph::addSteps(CUgraph parent, const Steps &steps, const Nodes &after,
                             int64_t times) {
  if (steps.empty())
    return after.empty() ? Nodes{addEmpty(parent, after)} : after;
  Nodes nodes, last;
  const PlanT &plan = executable.getPlan();
  std::vector<Batch> batches = formBatches(plan, steps, Helpers::Copies().size(), kSmallCopyBytes);
  for (const std::vector<uint32_t> &dependences :
       assignLanes(findDependences(plan, batches, times), kLanes)) {
    Nodes before;
    for (uint32_t earlier : dependences) {
      before.push_back(nodes[earlier]);
      last[earlier] = nullptr;
    }
    if (before.empty())
      before = after;
    const Batch &batch = batches[nodes.size() % batches.size()];
    nodes.push_back(batch.size() > 1 ? addCopies(parent, batch, before)
                                     : addStep(parent, *batch.front(), before));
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
  if (step.action.AsCall())
    return addCall(parent, step, after);
  if (const CopyT *copy = step.action.AsCopy())
    return executable.getPlan().buffers[copy->source]->bytes
               ? addBound(parent, {&step, {copy->source, copy->target}}, after)
               : addEmpty(parent, after);

  return step.action.AsWhile() ? addLoop(parent, step, after) : addBranch(parent, step, after);
}

CUgraphNode Graph::addCopies(CUgraph parent, const Batch &copies, const Nodes &after) {
  Binding binding{copies.front(), {}};
  for (const StepT *step : copies)
    binding.buffers.insert(binding.buffers.end(),
                           {step->action.AsCopy()->source, step->action.AsCopy()->target});
  return addBound(parent, std::move(binding), after);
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

/// The library's nodes lie among ours, so that kernels start early on both sides of them.
CUgraphNode Graph::addCall(CUgraph parent, const StepT &step, const Nodes &after) {
  const CallT &call = *step.action.AsCall();
  std::vector<void *> addresses = executable.getAddresses(call.arguments);
  auto [all, last] = calls.record(call, addresses, graph, parent, after);
  bindings.push_back({&step, call.arguments, 0, all, addresses});
  if (all.empty() || last.size() > 1)
    return addEmpty(parent, last);
  if (getType(last[0]) == CU_GRAPH_NODE_TYPE_KERNEL)
    overlapping.insert(last[0]);
  return last[0];
}

CUgraphNode Graph::addBound(CUgraph parent, Binding binding, const Nodes &after) {
  const LaunchT *launch = binding.step->action.AsLaunch();
  bool overlaps = launch && startsEarly(executable.getPlan(), *launch);
  std::vector<CUgraphEdgeData> edges(after.size());
  for (size_t i = 0; overlaps && i < after.size(); ++i)
    if (overlapping.contains(after[i]) && after.size() == 1) {
      edges[i].from_port = CU_GRAPH_KERNEL_NODE_PORT_PROGRAMMATIC;
      edges[i].type = CU_GRAPH_DEPENDENCY_TYPE_PROGRAMMATIC;
    }
  describe(binding, [&](CUgraphNodeParams &parameters) {
    binding.nodes = {addNode(parent, parameters, after, edges.data())};
  });
  if (overlaps)
    overlapping.insert(binding.nodes[0]);
  return bindings.emplace_back(std::move(binding)).nodes[0];
}

void Graph::describe(Binding &binding, const std::function<void(CUgraphNodeParams &)> &use) {
  const PlanT &plan = executable.getPlan();
  std::vector<void *> addresses = executable.getAddresses(binding.buffers);
  std::vector<void *> arguments = pointAt(addresses);
  uint32_t selectorBytes = 0, last = 0;
  Helpers::Copies copies{};
  CUgraphNodeParams parameters;
  if (const LaunchT *launch = binding.step->action.AsLaunch()) {
    parameters = describeKernel(
        functions[launch->kernel], getGridWidth(plan, *launch, functions[launch->kernel]),
        launch->grid_y, plan.kernels[launch->kernel]->threads, arguments.data());
    parameters.kernel.sharedMemBytes = plan.kernels[launch->kernel]->shared_bytes;
  } else if (size_t count = addresses.size() / 2; count > 1) {
    uint64_t longest = 1;
    for (size_t i = 0; i < count; ++i) {
      copies[i] = {addresses[2 * i], addresses[2 * i + 1],
                   plan.buffers[binding.buffers[2 * i]]->bytes};
      longest = std::max(longest, copies[i].bytes);
    }
    arguments = {&copies};
    parameters = describeKernel(helpers.getCopier(), (longest - 1) / Helpers::kChunkBytes + 1,
                                count, Helpers::kCopierThreads, arguments.data());
  } else if (const CopyT *copy = binding.step->action.AsCopy()) {
    parameters =
        describeCopy(addresses[0], addresses[1], plan.buffers[copy->source]->bytes, context);
  } else {
    selectorBytes = plan.buffers[binding.buffers[0]]->bytes;
    if (const BranchT *branch = binding.step->action.AsBranch())
      last = branch->cases.size() - 1;
    arguments.insert(arguments.end(), {&binding.condition, &selectorBytes, &last});
    parameters = describeKernel(helpers.getConditionSetter(), 1, 1, 1, arguments.data());
  }
  use(parameters);
  binding.addresses = std::move(addresses);
}

} // namespace hlogpu::runtime::cuda
