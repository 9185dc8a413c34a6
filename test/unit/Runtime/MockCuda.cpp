#include "MockCuda.h"

#include <algorithm>
#include <cstring>
#include <functional>
#include <list>
#include <set>
#include <span>
#include <thread>
#include <utility>
#include <vector>

struct CUctx_st {};
/// Launches are numbered. Events, streams and instances hold the latest that they have waited for.
struct CUevent_st {
  int launch = 0;
};
struct CUstream_st {
  bool isBlocking = false;
  int launch = 0;
};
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
  int launch = 0;
};

mock::Counts &mock::getCounts() {
  static Counts counts;
  return counts;
}

namespace {

struct Capture {
  CUgraph graph;
  std::vector<CUgraphNode> last;
  CUstreamCaptureMode mode;
  std::thread::id thread = std::this_thread::get_id();
  bool isBroken = false;
};

constexpr size_t kMemoryBytes = 64 << 20;
CUctx_st primary;
int contextUsers = 0, contextsMade = 0;
thread_local int contextDepth = 0;
thread_local CUstreamCaptureMode threadMode = CU_STREAM_CAPTURE_MODE_GLOBAL;
std::map<CUstream, Capture> captures;
CUstream_st defaultStream;
std::set<CUstream> streams;

bool isDefault(CUstream stream) { return !stream || stream == CU_STREAM_LEGACY; }

/// The number of the latest launch that the stream has waited for.
int &getLaunch(CUstream stream) {
  if (!isDefault(stream) && !streams.contains(stream))
    std::abort();
  return (isDefault(stream) ? &defaultStream : stream)->launch;
}

void waitFor(int &own, int other) { own = std::max(own, other); }

void countRace(int awaited) {
  mock::Counts &counts = mock::getCounts();
  counts.races += std::max(awaited, counts.launchesAwaited) < counts.launches;
}

int launchOn(CUstream stream) {
  countRace(getLaunch(stream));
  return getLaunch(stream) = ++mock::getCounts().launches;
}

bool conflicts(const std::string &call, CUstream used, CUstream capturing) {
  static const std::set<std::string> kUnsafe = {"cuGraphInstantiate", "cuMemAlloc",
                                                "cuMemFree",          "cuModuleLoadData",
                                                "cuModuleUnload",     "cuStreamSynchronize"};
  const Capture &capture = captures.at(capturing);
  bool isWatched = capture.thread == std::this_thread::get_id()
                       ? capture.mode != CU_STREAM_CAPTURE_MODE_RELAXED &&
                             threadMode != CU_STREAM_CAPTURE_MODE_RELAXED
                       : capture.mode == CU_STREAM_CAPTURE_MODE_GLOBAL &&
                             threadMode == CU_STREAM_CAPTURE_MODE_GLOBAL;
  return call == "cuCtxSynchronize" || (isWatched && kUnsafe.contains(call)) || used == capturing ||
         (isDefault(used) && capturing->isBlocking);
}

/// Counts the call, and does `work` if the thread has a context and no capture conflicts with it.
template <typename Work>
CUresult inContext(const char *name, Work work, CUstream used = CU_STREAM_PER_THREAD) {
  ++mock::getCounts().calls[name];
  CUresult result = contextDepth ? CUDA_SUCCESS : CUDA_ERROR_INVALID_CONTEXT;
  for (auto &[stream, capture] : captures)
    if (conflicts(name, used, stream)) {
      capture.isBroken = true;
      result = CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED;
    }
  if (result == CUDA_SUCCESS)
    work();
  return result;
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
  if (function->name == "copy_all") {
    struct Copy {
      char *source, *target;
      uint64_t bytes;
    };
    // Backwards, since the copies of one launch must not count on an order.
    return [copies = *static_cast<std::array<Copy, 64> *>(arguments[0])] {
      ++mock::getCounts().calls["copy_all"];
      for (auto copy = copies.rbegin(); copy != copies.rend(); ++copy)
        std::copy_n(copy->source, copy->bytes, copy->target);
    };
  }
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

void mock::queue(CUstream stream, std::function<void()> work) {
  if (!captures.contains(stream))
    return work();
  Capture &capture = captures.at(stream);
  capture.last = {&capture.graph->nodes.emplace_back(CUgraphNode_st{
      capture.graph, {capture.last.begin(), capture.last.end()}, std::move(work), {}})};
}

int mock::countCaptures() { return int(captures.size()); }

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)

CUresult cuInit(unsigned) { return CUDA_SUCCESS; }
CUresult cuDriverGetVersion(int *version) {
  return answer(version, mock::getCounts().driverVersion);
}
CUresult cuGetErrorString(CUresult, const char **text) { return answer(text, "refused by mock"); }
CUresult cuDeviceGetCount(int *count) { return answer(count, 1); }
CUresult cuDeviceGet(CUdevice *device, int ordinal) { return answer(device, ordinal); }
CUresult cuDeviceGetAttribute(int *value, CUdevice_attribute attribute, CUdevice) {
  return answer(value, attribute == CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR ? 9 : 0);
}

CUresult cuDevicePrimaryCtxRetain(CUcontext *context, CUdevice) {
  ++mock::getCounts().liveObjects;
  contextsMade += !contextUsers++;
  return answer(context, &primary);
}
CUresult cuDevicePrimaryCtxRelease(CUdevice) {
  if (!--contextUsers)
    defaultStream = {};
  return destroy<int>(nullptr);
}
CUresult cuCtxGetId(CUcontext, unsigned long long *id) { return answer(id, contextsMade); }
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
CUresult cuMemcpyAsync(CUdeviceptr target, CUdeviceptr source, size_t bytes, CUstream stream) {
  return inContext(
      "cuMemcpyAsync", [&] { std::memcpy((void *)target, (void *)source, bytes); }, stream);
}

CUresult cuStreamGetId(CUstream stream, unsigned long long *id) {
  return answer(id, uintptr_t(stream));
}
CUresult cuStreamCreate(CUstream *stream, unsigned flags) {
  CUresult result = create("cuStreamCreate", stream, {flags != CU_STREAM_NON_BLOCKING});
  streams.insert(*stream);
  return result;
}
CUresult cuStreamDestroy(CUstream stream) {
  streams.erase(stream);
  return destroy(stream);
}
CUresult cuThreadExchangeStreamCaptureMode(CUstreamCaptureMode *mode) {
  return answer(mode, std::exchange(threadMode, *mode));
}
CUresult cuStreamBeginCaptureToGraph(CUstream stream, CUgraph graph, const CUgraphNode *after,
                                     const CUgraphEdgeData *, size_t count,
                                     CUstreamCaptureMode mode) {
  return inContext(
      "cuStreamBeginCaptureToGraph",
      [&] { captures.emplace(stream, Capture{graph, {after, after + count}, mode}); }, stream);
}
CUresult cuStreamIsCapturing(CUstream stream, CUstreamCaptureStatus *status) {
  auto isBlocking = [](const auto &entry) { return entry.first->isBlocking; };
  if (isDefault(stream) && std::ranges::any_of(captures, isBlocking))
    return CUDA_ERROR_STREAM_CAPTURE_IMPLICIT;
  return answer(status, !captures.contains(stream)     ? CU_STREAM_CAPTURE_STATUS_NONE
                        : captures.at(stream).isBroken ? CU_STREAM_CAPTURE_STATUS_INVALIDATED
                                                       : CU_STREAM_CAPTURE_STATUS_ACTIVE);
}
CUresult cuStreamGetCaptureInfo_v3(CUstream stream, CUstreamCaptureStatus *status, cuuint64_t *,
                                   CUgraph *, const CUgraphNode **last, const CUgraphEdgeData **,
                                   size_t *count) {
  *last = captures.at(stream).last.data();
  *count = captures.at(stream).last.size();
  return cuStreamIsCapturing(stream, status);
}
CUresult cuStreamEndCapture(CUstream stream, CUgraph *graph) {
  Capture capture = std::move(captures.extract(stream).mapped());
  if (!capture.isBroken)
    return answer(graph, capture.graph);
  // Even one that the caller has made.
  destroy(capture.graph);
  *graph = nullptr;
  return CUDA_ERROR_STREAM_CAPTURE_INVALIDATED;
}
CUresult cuStreamSynchronize(CUstream stream) {
  return inContext(
      "cuStreamSynchronize", [&] { waitFor(mock::getCounts().launchesAwaited, getLaunch(stream)); },
      stream);
}
CUresult cuStreamWaitEvent(CUstream stream, CUevent event, unsigned) {
  return inContext("cuStreamWaitEvent", [&] { waitFor(getLaunch(stream), event->launch); }, stream);
}
CUresult cuEventCreate(CUevent *event, unsigned) { return create("cuEventCreate", event); }
CUresult cuEventDestroy(CUevent event) { return destroy(event); }
CUresult cuEventRecord(CUevent event, CUstream stream) {
  return inContext("cuEventRecord", [&] { event->launch = getLaunch(stream); }, stream);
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
  countRace(0);
  return inContext("cuModuleUnload", [&] { destroy(module); });
}
CUresult cuModuleGetFunction(CUfunction *function, CUmodule module, const char *name) {
  return answer(function, &module->functions.emplace_back(CUfunc_st{name}));
}
CUresult cuLaunchKernelEx(const CUlaunchConfig *config, CUfunction function, void **arguments,
                          void **) {
  mock::getCounts().lastCluster = config->numAttrs ? int(config->attrs->value.clusterDim.x) : 1;
  for (const CUlaunchAttribute &attribute : std::span(config->attrs, config->numAttrs))
    mock::getCounts().earlyStarts +=
        attribute.id == CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION;
  launchOn(config->hStream);
  return inContext("cuLaunchKernelEx", bindKernel(function, arguments), config->hStream);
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
CUresult cuGraphUpload(CUgraphExec instance, CUstream stream) {
  return inContext("cuGraphUpload", [&] { waitFor(getLaunch(stream), instance->launch); }, stream);
}
CUresult cuGraphLaunch(CUgraphExec instance, CUstream stream) {
  waitFor(getLaunch(stream), instance->launch);
  instance->launch = launchOn(stream);
  mock::getCounts().lastRoots = int(std::ranges::count_if(
      instance->graph->nodes, [](const CUgraphNode_st &node) { return node.after.empty(); }));
  return inContext("cuGraphLaunch", [&] { runGraph(instance->graph); }, stream);
}

// NOLINTEND(readability-inconsistent-declaration-parameter-name)
