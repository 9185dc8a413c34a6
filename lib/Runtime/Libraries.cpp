#include "Libraries.h"

#include "HloGpu/Runtime/Fork.h"
#include "HloGpu/Runtime/Tensor.h"

#include <dlfcn.h>
#include <glob.h>

#include <cstdlib>
#include <map>
#include <mutex>
#include <ranges>
#include <sstream>
#include <unordered_set>

namespace hlogpu::runtime::cuda {

void *openLibrary(const std::string &name) {
  if (void *library = dlopen(name.c_str(), RTLD_NOW))
    return library;
  std::string reason = dlerror();

  std::vector<std::string> folders;
  const char *path = std::getenv("PATH");
  std::istringstream entries(path ? path : "");
  for (std::string entry; std::getline(entries, entry, ':');)
    if (entry.starts_with('/'))
      folders.push_back(entry + "/../lib/python3*/site-packages/nvidia/*/lib");
  folders.insert(folders.end(), {HLOGPU_CUDA_DIR "/lib*", HLOGPU_CUDNN_DIR "/lib*"});

  void *library = nullptr;
  for (const std::string &folder : folders) {
    glob_t found{};
    if (!library && !glob(concat(folder, "/", name).c_str(), 0, nullptr, &found))
      library = dlopen(found.gl_pathv[0], RTLD_NOW);
    globfree(&found);
  }
  if (!library)
    fail("a library cannot be loaded (", reason, ")");
  return library;
}

void *findSymbol(void *library, const char *symbol) {
  void *address = dlsym(library, symbol);
  if (!address)
    fail("a library is too old (", dlerror(), ")");
  return address;
}

/// The same for calls that differ only in their buffers and origin.
static std::string getKey(CallT call, uint64_t workspaceBytes) {
  call.arguments.clear();
  call.instructions.clear();
  call.source = std::to_string(workspaceBytes);
  flatbuffers::FlatBufferBuilder builder;
  builder.Finish(Call::Pack(builder, &call));
  return {reinterpret_cast<const char *>(builder.GetBufferPointer()), builder.GetSize()};
}

namespace {

/// To destroy a handle, a library waits for the whole context, which breaks any thread's capture.
/// So handles are never destroyed, and serve the next executable.
struct SpareHandles {
  static SpareHandles &get() {
    static auto *spare = new SpareHandles();
    return *spare;
  }

  void put(unsigned long long contextId, Routine routine, Handle handle) {
    ForkDelay delay;
    std::scoped_lock lock(mutex);
    handles.emplace(std::pair(contextId, routine), std::move(handle));
  }

  /// Null if there is none.
  Handle take(unsigned long long contextId, Routine routine) {
    ForkDelay delay;
    std::scoped_lock lock(mutex);
    auto entry = handles.extract({contextId, routine});
    return entry ? std::move(entry.mapped()) : nullptr;
  }

  std::mutex mutex;
  std::multimap<std::pair<unsigned long long, Routine>, Handle> handles;
};

} // namespace

Calls::Calls(std::shared_ptr<Gpu> owner) : gpu(std::move(owner)) {
  CUDA_CALL(cuCtxGetId, gpu->context, &contextId);
}

Calls::~Calls() {
  Scope scope(gpu->context);
  ready.clear();
  distinct.clear();
  recorder.reset();
  for (auto &[routine, handle] : handles)
    if (handle)
      SpareHandles::get().put(contextId, routine, std::move(handle));
}

const ReadyCall &Calls::prepare(const CallT &call, uint64_t workspaceBytes) try {
  static const std::unordered_map<Routine, decltype(&prepareCublasCall)> kPreparers = {
      {Routine::Matmul, prepareCublasCall},     {Routine::Attention, prepareCudnnCall},
      {Routine::Convolution, prepareCudnnCall}, {Routine::Fft, prepareCufftCall},
      {Routine::Cholesky, prepareCholesky},     {Routine::Solve, prepareSolve}};
  ReadyCall &prepared = distinct[getKey(call, workspaceBytes)];
  Routine routine = call.routine.type;
  Handle &handle = handles[routine];
  if (!handle)
    handle = SpareHandles::get().take(contextId, routine);
  if (!prepared)
    prepared = kPreparers.at(routine)(call, workspaceBytes, handle);
  return prepared;
} catch (const Error &error) {
  throw LibraryError(error.what(), call.source, EnumNameRoutine(call.routine.type));
}

void Calls::adopt(const PlanT &plan) {
  walk(plan.steps, [&](const StepT &step) {
    if (const CallT *call = step.action.AsCall())
      ready[call] = prepare(*call, plan.buffers[call->arguments.back()]->bytes);
  });
  if (!ready.empty())
    recorder = createStream();
  // The makers of these routines do not promise that a graph can hold them.
  for (const CallT *call : std::views::keys(ready))
    if (call->routine.AsCholesky() || call->routine.AsSolve())
      isRecordable = isRecordable && tryToRecord(*call);
}

/// Nothing runs, so one buffer can stand for all. The body of a loop takes only these kinds of
/// nodes.
bool Calls::tryToRecord(const CallT &call) const try {
  std::vector<void *> arguments(call.arguments.size());
  uint64_t bytes = 0;
  for (const auto &view : call.views)
    bytes = std::max(bytes, getDenseBytes(*view));
  Memory memory = gpu->allocate(bytes);
  std::ranges::fill(arguments, memory.get());
  Owned<CUgraph> draft = createGraph();
  return std::ranges::all_of(
      record(call, arguments, draft, draft.get(), {}).all, [](CUgraphNode node) {
        CUgraphNodeType type = getType(node);
        return type == CU_GRAPH_NODE_TYPE_KERNEL || type == CU_GRAPH_NODE_TYPE_MEMCPY ||
               type == CU_GRAPH_NODE_TYPE_MEMSET || type == CU_GRAPH_NODE_TYPE_EMPTY;
      });
} catch (const Error &) {
  return false;
}

void Calls::queue(const CallT &call, std::span<void *const> arguments, CUstream stream) const try {
  ready.at (&call)(arguments, stream);
} catch (const Error &error) {
  throw Error(error.what(), call.source);
}

Recording Calls::record(const CallT &call, std::span<void *const> arguments, Owned<CUgraph> &root,
                        CUgraph graph, std::span<const CUgraphNode> after) const {
  CUstream stream = recorder.get();
  // The stricter modes would forbid a library to load its kernels on first use, and other threads
  // to allocate.
  CUDA_CALL(cuStreamBeginCaptureToGraph, stream, graph, after.data(), nullptr, after.size(),
            CU_STREAM_CAPTURE_MODE_RELAXED);
  auto endCapture = [&] {
    CUresult result = CUDA_FUNCTION(cuStreamEndCapture)(stream, &graph);
    if (result != CUDA_SUCCESS)
      std::ignore = root.release();
    return result;
  };
  Recording recording;
  size_t count = 0;
  try {
    queue(call, arguments, stream);
    CUstreamCaptureStatus status{};
    const CUgraphNode *last = nullptr;
    const CUgraphEdgeData *lastEdges = nullptr;
    CUDA_CALL(cuStreamGetCaptureInfo_v3, stream, &status, nullptr, nullptr, &last, &lastEdges,
              &count);
    if (status == CU_STREAM_CAPTURE_STATUS_ACTIVE)
      recording.last.assign(last, last + count);
  } catch (...) {
    endCapture();
    throw;
  }
  check(endCapture(), "cuStreamEndCapture");

  std::unordered_set seen(after.begin(), after.end());
  for (std::vector<CUgraphNode> pending = recording.last; !pending.empty();) {
    CUgraphNode node = pending.back();
    pending.pop_back();
    if (!seen.insert(node).second)
      continue;
    recording.all.push_back(node);
    CUDA_CALL(cuGraphNodeGetDependencies_v2, node, nullptr, nullptr, &count);
    std::vector<CUgraphEdgeData> edges(count);
    pending.resize(pending.size() + count);
    if (count)
      CUDA_CALL(cuGraphNodeGetDependencies_v2, node, &pending[pending.size() - count], edges.data(),
                &count);
  }
  return recording;
}

} // namespace hlogpu::runtime::cuda
