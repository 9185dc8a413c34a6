#ifndef HLOGPU_LIB_RUNTIME_CUDAGRAPH_H
#define HLOGPU_LIB_RUNTIME_CUDAGRAPH_H

#include "CudaHelpers.h"
#include "Libraries.h"

#include "HloGpu/Runtime/Dependences.h"
#include "HloGpu/Runtime/Executable.h"

#include <unordered_set>

namespace hlogpu::runtime::cuda {

/// A plan's steps as one CUDA graph. Independent steps lie on parallel branches, and the device
/// itself follows loops and branches. Every method needs the context to be current.
class Graph {
public:
  /// `functions` has one entry for each of the plan's kernels.
  Graph(const Executable &executable, std::span<const CUfunction> functions, Helpers &helpers,
        const Calls &calls, CUcontext context);

  /// Points the nodes at the buffers of the current run where those have moved. If that fails or
  /// throws, the graph must not be launched again.
  [[nodiscard]] bool follow();
  void launch(CUstream stream) const;
  /// Gives the device its copy, if a launch has not done so. What the stream queues after this also
  /// waits for the graph's earlier launches, on whichever stream they were.
  void upload(CUstream stream) const;

private:
  using Nodes = std::vector<CUgraphNode>;

  /// A step's nodes, and the addresses that they were last given. Only a call has several.
  struct Binding {
    /// A launch, a call, the first of some copies, or a loop or branch whose condition the node
    /// sets.
    const StepT *step;
    std::vector<uint32_t> buffers;
    CUgraphConditionalHandle condition = 0;
    Nodes nodes = {};
    std::vector<void *> addresses = {};
  };

  /// Each adds nodes that start after `after`, and returns those that end them.
  Nodes addSteps(CUgraph parent, const Steps &steps, const Nodes &after, int64_t times = 1);
  CUgraphNode addStep(CUgraph parent, const StepT &step, const Nodes &after);
  CUgraphNode addCopies(CUgraph parent, const Batch &copies, const Nodes &after);
  CUgraphNode addLoop(CUgraph parent, const StepT &step, const Nodes &after);
  CUgraphNode addBranch(CUgraph parent, const StepT &step, const Nodes &after);
  CUgraphNode addCall(CUgraph parent, const StepT &step, const Nodes &after);
  CUgraphNode addBound(CUgraph parent, Binding binding, const Nodes &after);

  /// Fails if the driver refuses, as it may for a copy to or from memory that is mapped otherwise.
  bool moveNode(Binding &binding);
  /// Fails if the library now does the call by other kinds of nodes.
  bool moveCall(Binding &binding);
  /// Calls `use` with the parameters of the binding's node.
  void describe(Binding &binding, const std::function<void(CUgraphNodeParams &)> &use);
  CUgraphNodeParams describeControl(CUgraph parent, CUgraphConditionalNodeType type,
                                    unsigned bodies) const;

  const Executable &executable;
  std::span<const CUfunction> functions;
  Helpers &helpers;
  const Calls &calls;
  CUcontext context;
  std::vector<Binding> bindings;
  /// The kernels whose ends may overlap with the start of another.
  std::unordered_set<CUgraphNode> overlapping;
  Owned<CUgraph> graph{nullptr, nullptr};
  Owned<CUgraphExec> instance{nullptr, nullptr};
};

} // namespace hlogpu::runtime::cuda

#endif // HLOGPU_LIB_RUNTIME_CUDAGRAPH_H
