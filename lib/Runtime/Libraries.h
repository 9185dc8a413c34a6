// NVIDIA's libraries, called without linking them.

#ifndef HLOGPU_LIB_RUNTIME_LIBRARIES_H
#define HLOGPU_LIB_RUNTIME_LIBRARIES_H

#include "CudaDriver.h"

#include "HloGpu/Runtime/Plan.h"

#include <unordered_map>

/// The function `name` of the library that `open` returns.
#define LIBRARY_FUNCTION(open, name)                                                               \
  [] {                                                                                             \
    static void *const address = ::hlogpu::runtime::cuda::findSymbol(open(), #name);               \
    return reinterpret_cast<decltype(&::name)>(address);                                           \
  }()

namespace hlogpu::runtime::cuda {

/// Looks where the dynamic loader does, then among the wheels of the Python environments on the
/// PATH, then where the build found the library. Each throws if it finds nothing.
void *openLibrary(const std::string &name);
void *findSymbol(void *library, const char *symbol);

/// The libraries want the parts of their workspaces aligned like this.
constexpr uint64_t alignForLibraries(uint64_t bytes) { return (bytes + 255) / 256 * 256; }

/// Queues a call whose kernels have been chosen. It takes the addresses of the call's buffers.
using ReadyCall = std::function<void(std::span<void *const> arguments, CUstream stream)>;

/// A library's handle, which one executable's calls of a routine share. The first of them creates
/// it, unless an earlier executable has left one.
using Handle = std::shared_ptr<void>;

ReadyCall prepareCublasCall(const CallT &call, uint64_t workspaceBytes, Handle &handle);
ReadyCall prepareCudnnCall(const CallT &call, uint64_t workspaceBytes, Handle &handle);
ReadyCall prepareCufftCall(const CallT &call, uint64_t workspaceBytes, Handle &handle);
ReadyCall prepareCholesky(const CallT &call, uint64_t workspaceBytes, Handle &handle);
ReadyCall prepareSolve(const CallT &call, uint64_t workspaceBytes, Handle &handle);

/// The nodes that a call has added to a graph. Equal calls list theirs in the same order.
struct Recording {
  std::vector<CUgraphNode> all, last;
};

/// The library calls of a plan. Every method needs the context to be current.
class Calls {
public:
  explicit Calls(std::shared_ptr<Gpu> gpu);
  /// Needs no context, but the calls must have ended.
  ~Calls();
  Calls(const Calls &) = delete;
  Calls &operator=(const Calls &) = delete;

  /// Chooses the kernels for all calls like this one, or throws a `LibraryError`.
  const ReadyCall &prepare(const CallT &call, uint64_t workspaceBytes);
  /// Prepares the rest of the plan's calls. Only those can be queued.
  void adopt(const PlanT &plan);

  void queue(const CallT &call, std::span<void *const> arguments, CUstream stream) const;
  /// Adds to `graph` what `queue` would put on a stream that has queued `after`. `root` is that
  /// graph or holds it. If the capture is broken, the driver destroys `graph`, and `root` is let
  /// go.
  Recording record(const CallT &call, std::span<void *const> arguments, Owned<CUgraph> &root,
                   CUgraph graph, std::span<const CUgraphNode> after) const;
  /// Whether a graph can hold all of the plan's calls.
  bool canRecord() const { return isRecordable; }

private:
  bool tryToRecord(const CallT &call) const;

  std::shared_ptr<Gpu> gpu;
  bool isRecordable = true;
  /// Unlike its address, this changes when a context is reset.
  unsigned long long contextId = 0;
  std::unordered_map<Routine, Handle> handles;
  /// What is queued here is recorded, and never runs.
  Owned<CUstream> recorder{nullptr, nullptr};
  /// cuDNN compiles a kernel for each attention, and a model's layers are mostly alike.
  std::unordered_map<std::string, ReadyCall> distinct;
  std::unordered_map<const CallT *, ReadyCall> ready;
};

} // namespace hlogpu::runtime::cuda

#endif // HLOGPU_LIB_RUNTIME_LIBRARIES_H
