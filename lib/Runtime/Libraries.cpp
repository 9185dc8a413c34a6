#include "Libraries.h"

#include <dlfcn.h>
#include <glob.h>

#include <cstdlib>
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

const ReadyCall &Calls::prepare(const CallT &call, uint64_t workspaceBytes) try {
  static const std::unordered_map<Routine, decltype(&prepareCublasCall)> kPreparers = {
      {Routine::Matmul, prepareCublasCall},     {Routine::Attention, prepareCudnnCall},
      {Routine::Convolution, prepareCudnnCall}, {Routine::Fft, prepareCufftCall},
      {Routine::Cholesky, prepareCholesky},     {Routine::Solve, prepareSolve}};
  ReadyCall &prepared = distinct[getKey(call, workspaceBytes)];
  if (Routine routine = call.routine.type; !prepared)
    prepared = kPreparers.at(routine)(call, workspaceBytes, handles[routine]);
  return prepared;
} catch (const Error &error) {
  throw LibraryError(error.what(), call.source, EnumNameRoutine(call.routine.type));
}

void Calls::adopt(const PlanT &plan) {
  walk(plan.steps, [&](const StepT &step) {
    if (const CallT *call = step.action.AsCall())
      ready[call] = prepare(*call, plan.buffers[call->arguments.back()]->bytes);
  });
  if (CUstream stream = nullptr; !ready.empty()) {
    CUDA_CALL(cuStreamCreate, &stream, CU_STREAM_NON_BLOCKING);
    recorder = {stream, CUDA_FUNCTION(cuStreamDestroy)};
  }
}

void Calls::queue(const CallT &call, std::span<void *const> arguments, CUstream stream) const {
  ready.at (&call)(arguments, stream);
}

Recording Calls::record(const CallT &call, std::span<void *const> arguments, CUgraph graph,
                        std::span<const CUgraphNode> after) const {
  CUstream stream = recorder.get();
  // The stricter modes would forbid a library to load its kernels on first use.
  CUDA_CALL(cuStreamBeginCaptureToGraph, stream, graph, after.data(), nullptr, after.size(),
            CU_STREAM_CAPTURE_MODE_RELAXED);
  queue(call, arguments, stream);
  CUstreamCaptureStatus status{};
  const CUgraphNode *last = nullptr;
  const CUgraphEdgeData *lastEdges = nullptr;
  size_t count = 0;
  CUDA_CALL(cuStreamGetCaptureInfo_v3, stream, &status, nullptr, nullptr, &last, &lastEdges,
            &count);
  Recording recording{{}, {last, last + count}};
  CUDA_CALL(cuStreamEndCapture, stream, &graph);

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
