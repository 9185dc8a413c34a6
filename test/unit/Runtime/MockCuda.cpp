#include "MockCuda.h"

#include <cuda.h>

#include <algorithm>
#include <cstring>
#include <functional>
#include <list>
#include <set>
#include <vector>

struct CUctx_st {};
struct CUevent_st {};
struct CUstream_st {};
struct CUfunc_st {
  std::string name;
};
struct CUmod_st {
  std::list<CUfunc_st> functions;
};
struct CUgraphNode_st {
  CUgraph graph;
  std::set<CUgraphNode> after;
  std::function<void()> work;
  std::vector<CUgraph> bodies;
  int cluster = 1;
  CUgraphNodeType type = CU_GRAPH_NODE_TYPE_KERNEL;
};
struct CUgraph_st {
  std::list<CUgraphNode_st> nodes;
  std::list<CUgraph_st> children;
  std::list<unsigned> conditions;
};
struct CUgraphExec_st {
  CUgraph graph;
};

mock::Counts &mock::getCounts() {
  static Counts counts;
  return counts;
}

struct Recording {
  CUgraph graph;
  std::vector<CUgraphNode> last;
};
static std::map<CUstream, Recording> recordings;

void mock::queue(CUstream stream, std::function<void()> work) {
  if (!recordings.contains(stream))
    return work();
  auto &[graph, last] = recordings[stream];
  last = {&graph->nodes.emplace_back(
      CUgraphNode_st{graph, {last.begin(), last.end()}, std::move(work), {}})};
}

namespace {

constexpr size_t kMemoryBytes = 64 << 20;
CUctx_st primary;
thread_local int contextDepth = 0;

/// Counts the call, and does `work` if the thread has a context.
template <typename Work>
CUresult inContext(const char *name, Work work) {
  ++mock::getCounts().calls[name];
  if (!contextDepth)
    return CUDA_ERROR_INVALID_CONTEXT;
  work();
  return CUDA_SUCCESS;
}

template <typename Object>
CUresult create(const char *name, Object **handle, Object object = {}) {
  return inContext(name, [&] {
    *handle = new Object(std::move(object));
    ++mock::getCounts().liveObjects;
  });
}

template <typename Object>
CUresult destroy(Object *handle) {
  delete handle;
  --mock::getCounts().liveObjects;
  return CUDA_SUCCESS;
}

/// Copies the arguments now, as the driver does.
std::function<void()> bindKernel(CUfunction function, void **arguments) {
  auto cell = [&](int i) { return *static_cast<int32_t **>(arguments[i]); };
  auto number = [&](int i) { return *static_cast<uint32_t *>(arguments[i]); };
  if (function->name == "add")
    return [a = cell(0), b = cell(1), sum = cell(2)] { *sum = *a + *b; };
  if (function->name == "increment")
    return [x = cell(0)] { ++*x; };
  if (function->name == "is_below_five")
    return [x = cell(0), out = cell(1)] {
      ++mock::getCounts().calls["is_below_five"];
      *reinterpret_cast<char *>(out) = *x < 5 ? 1 : 0;
    };
  if (function->name == "set_condition")
    return [selector = cell(0), condition = cell(1), bytes = number(2), last = number(3)] {
      uint32_t value = 0;
      std::memcpy(&value, selector, bytes);
      *condition = int32_t(bytes == 1 ? uint32_t(value != 0) ^ last : std::min(value, last));
    };
  return [] {};
}

/// Runs each node as late as its edges allow, which is as far from the plan's order as it gets.
void runGraph(CUgraph graph) {
  std::set<CUgraphNode> done;
  std::function<void(CUgraphNode)> run = [&](CUgraphNode node) {
    if (!done.insert(node).second)
      return;
    std::ranges::for_each(node->after, run);
    mock::getCounts().lastCluster = node->cluster;
    node->work();
  };
  std::for_each(graph->nodes.rbegin(), graph->nodes.rend(), [&](auto &node) { run(&node); });
}

CUresult setWork(CUgraphNode node, CUgraphNodeParams &parameters) {
  if (parameters.reserved2 || std::end(parameters.reserved1)[-1] || parameters.reserved0[0])
    return CUDA_ERROR_INVALID_VALUE;
  node->type = parameters.type;
  if (parameters.type == CU_GRAPH_NODE_TYPE_KERNEL) {
    node->work = bindKernel(parameters.kernel.func, parameters.kernel.kernelParams);
  } else if (parameters.type == CU_GRAPH_NODE_TYPE_MEMCPY) {
    CUDA_MEMCPY3D copy = parameters.memcpy.copyParams;
    if (!copy.WidthInBytes || copy.Height != 1 || copy.Depth != 1)
      return CUDA_ERROR_INVALID_VALUE;
    node->work = [copy] {
      std::memcpy((void *)copy.dstDevice, (void *)copy.srcDevice, copy.WidthInBytes);
    };
  } else if (parameters.type == CU_GRAPH_NODE_TYPE_CONDITIONAL) {
    CUDA_CONDITIONAL_NODE_PARAMS &control = parameters.conditional;
    while (node->bodies.size() < control.size)
      node->bodies.push_back(&node->graph->children.emplace_back());
    control.phGraph_out = node->bodies.data();
    node->work = [node, type = control.type, value = (unsigned *)control.handle] {
      while (type == CU_GRAPH_COND_TYPE_WHILE && *value)
        runGraph(node->bodies[0]);
      if (type == CU_GRAPH_COND_TYPE_SWITCH && *value < node->bodies.size())
        runGraph(node->bodies[*value]);
    };
  } else {
    node->work = [] {};
  }
  return CUDA_SUCCESS;
}

template <typename Value>
CUresult answer(Value *out, std::type_identity_t<Value> value) {
  *out = value;
  return CUDA_SUCCESS;
}

} // namespace

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)

CUresult cuInit(unsigned) { return CUDA_SUCCESS; }
CUresult cuGetErrorString(CUresult, const char **text) { return answer(text, "refused by mock"); }
CUresult cuDeviceGetCount(int *count) { return answer(count, 1); }
CUresult cuDeviceGet(CUdevice *device, int ordinal) { return answer(device, ordinal); }
CUresult cuDeviceGetAttribute(int *value, CUdevice_attribute attribute, CUdevice) {
  return answer(value, attribute == CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR ? 9 : 0);
}

CUresult cuDevicePrimaryCtxRetain(CUcontext *context, CUdevice) {
  ++mock::getCounts().liveObjects;
  return answer(context, &primary);
}
CUresult cuDevicePrimaryCtxRelease(CUdevice) { return destroy<int>(nullptr); }
CUresult cuCtxPushCurrent(CUcontext) { return answer(&contextDepth, contextDepth + 1); }
CUresult cuCtxPopCurrent(CUcontext *) { return answer(&contextDepth, contextDepth - 1); }
CUresult cuCtxSynchronize() {
  return inContext("cuCtxSynchronize", [] {});
}

CUresult cuMemGetInfo(size_t *free, size_t *total) { return answer(free, *total = kMemoryBytes); }
CUresult cuMemAlloc(CUdeviceptr *address, size_t bytes) {
  if (!bytes || bytes > kMemoryBytes)
    return bytes ? CUDA_ERROR_OUT_OF_MEMORY : CUDA_ERROR_INVALID_VALUE;
  return inContext("cuMemAlloc", [&] {
    *address = CUdeviceptr(std::malloc(bytes));
    ++mock::getCounts().liveObjects;
  });
}
CUresult cuMemFree(CUdeviceptr address) {
  return inContext("cuMemFree", [&] {
    std::free((void *)address);
    --mock::getCounts().liveObjects;
  });
}
CUresult cuMemcpyAsync(CUdeviceptr target, CUdeviceptr source, size_t bytes, CUstream) {
  return inContext("cuMemcpyAsync", [&] { std::memcpy((void *)target, (void *)source, bytes); });
}

CUresult cuStreamGetId(CUstream stream, unsigned long long *id) {
  return answer(id, uintptr_t(stream));
}
CUresult cuStreamCreate(CUstream *stream, unsigned) { return create("cuStreamCreate", stream); }
CUresult cuStreamDestroy(CUstream stream) { return destroy(stream); }
CUresult cuStreamBeginCaptureToGraph(CUstream stream, CUgraph graph, const CUgraphNode *after,
                                     const CUgraphEdgeData *, size_t count, CUstreamCaptureMode) {
  return inContext("cuStreamBeginCaptureToGraph",
                   [&] { recordings[stream] = {graph, {after, after + count}}; });
}
CUresult cuStreamGetCaptureInfo_v3(CUstream stream, CUstreamCaptureStatus *, cuuint64_t *,
                                   CUgraph *, const CUgraphNode **last, const CUgraphEdgeData **,
                                   size_t *count) {
  *last = recordings.at(stream).last.data();
  return answer(count, recordings.at(stream).last.size());
}
CUresult cuStreamEndCapture(CUstream stream, CUgraph *graph) {
  return answer(graph, recordings.extract(stream).mapped().graph);
}
CUresult cuStreamSynchronize(CUstream) {
  return inContext("cuStreamSynchronize", [] {});
}
CUresult cuStreamWaitEvent(CUstream, CUevent, unsigned) {
  return inContext("cuStreamWaitEvent", [] {});
}
CUresult cuEventCreate(CUevent *event, unsigned) { return create("cuEventCreate", event); }
CUresult cuEventDestroy(CUevent event) { return destroy(event); }
CUresult cuEventRecord(CUevent, CUstream) {
  return inContext("cuEventRecord", [] {});
}
CUresult cuEventElapsedTime(float *milliseconds, CUevent, CUevent) {
  return answer(milliseconds, 0.25F);
}

CUresult cuModuleLoadData(CUmodule *module, const void *image) {
  auto *text = static_cast<const char *>(image);
  if (std::strstr(text, "sm_80") && !std::strstr(text, ".version"))
    return CUDA_ERROR_NO_BINARY_FOR_GPU;
  return create("cuModuleLoadData", module);
}
CUresult cuModuleUnload(CUmodule module) {
  return inContext("cuModuleUnload", [&] { destroy(module); });
}
CUresult cuModuleGetFunction(CUfunction *function, CUmodule module, const char *name) {
  return answer(function, &module->functions.emplace_back(CUfunc_st{name}));
}
CUresult cuLaunchKernelEx(const CUlaunchConfig *config, CUfunction function, void **arguments,
                          void **) {
  mock::getCounts().lastCluster = config->numAttrs ? int(config->attrs->value.clusterDim.x) : 1;
  return inContext("cuLaunchKernelEx", bindKernel(function, arguments));
}

CUresult cuGraphCreate(CUgraph *graph, unsigned) { return create("cuGraphCreate", graph); }
CUresult cuGraphDestroy(CUgraph graph) { return destroy(graph); }
CUresult cuGraphAddNode_v2(CUgraphNode *node, CUgraph graph, const CUgraphNode *after,
                           const CUgraphEdgeData *edges, size_t count,
                           CUgraphNodeParams *parameters) {
  for (size_t i = 0; edges && i < count; ++i) {
    if (edges[i].type != CU_GRAPH_DEPENDENCY_TYPE_PROGRAMMATIC)
      continue;
    if (after[i]->type != CU_GRAPH_NODE_TYPE_KERNEL ||
        parameters->type != CU_GRAPH_NODE_TYPE_KERNEL)
      return CUDA_ERROR_INVALID_VALUE;
    ++mock::getCounts().earlyStarts;
  }
  *node = &graph->nodes.emplace_back(CUgraphNode_st{graph, {after, after + count}, {}, {}});
  auto isForeign = [&](CUgraphNode other) { return other->graph != graph; };
  if ((*node)->after.size() != count || std::ranges::any_of((*node)->after, isForeign))
    return CUDA_ERROR_INVALID_VALUE;
  return setWork(*node, *parameters);
}
CUresult cuGraphAddEmptyNode(CUgraphNode *node, CUgraph graph, const CUgraphNode *after,
                             size_t count) {
  CUgraphNodeParams parameters{};
  parameters.type = CU_GRAPH_NODE_TYPE_EMPTY;
  return cuGraphAddNode_v2(node, graph, after, nullptr, count, &parameters);
}
CUresult cuGraphKernelNodeSetAttribute(CUgraphNode node, CUkernelNodeAttrID,
                                       const CUkernelNodeAttrValue *value) {
  return answer(&node->cluster, int(value->clusterDim.x));
}
CUresult cuGraphNodeGetType(CUgraphNode node, CUgraphNodeType *type) {
  return answer(type, node->type);
}
CUresult cuGraphNodeGetDependencies_v2(CUgraphNode node, CUgraphNode *after, CUgraphEdgeData *,
                                       size_t *count) {
  if (after)
    std::ranges::copy(node->after, after);
  return answer(count, node->after.size());
}
// A library's kernel has no function here, so its node stands for all its parameters.
CUresult cuGraphKernelNodeGetParams(CUgraphNode node, CUDA_KERNEL_NODE_PARAMS *parameters) {
  return answer(&parameters->extra, reinterpret_cast<void **>(node));
}
CUresult cuGraphExecKernelNodeSetParams(CUgraphExec, CUgraphNode node,
                                        const CUDA_KERNEL_NODE_PARAMS *parameters) {
  return answer(&node->work, reinterpret_cast<CUgraphNode>(parameters->extra)->work);
}
CUresult cuGraphConditionalHandleCreate(CUgraphConditionalHandle *handle, CUgraph graph, CUcontext,
                                        unsigned initial, unsigned) {
  return answer(handle, uintptr_t(&graph->conditions.emplace_back(initial)));
}
CUresult cuGraphInstantiateWithFlags(CUgraphExec *instance, CUgraph graph, unsigned long long) {
  return create("cuGraphInstantiate", instance, {graph});
}
CUresult cuGraphExecDestroy(CUgraphExec instance) { return destroy(instance); }
CUresult cuGraphExecNodeSetParams(CUgraphExec, CUgraphNode node, CUgraphNodeParams *parameters) {
  ++mock::getCounts().calls["cuGraphExecNodeSetParams"];
  return mock::getCounts().refusesUpdates ? CUDA_ERROR_INVALID_VALUE : setWork(node, *parameters);
}
CUresult cuGraphLaunch(CUgraphExec instance, CUstream) {
  mock::getCounts().lastRoots = int(std::ranges::count_if(
      instance->graph->nodes, [](const CUgraphNode_st &node) { return node.after.empty(); }));
  return inContext("cuGraphLaunch", [&] { runGraph(instance->graph); });
}

// NOLINTEND(readability-inconsistent-declaration-parameter-name)
