#ifndef HLOGPU_LIB_CONVERSION_LINALGTOSCF_NODEEMITTER_H
#define HLOGPU_LIB_CONVERSION_LINALGTOSCF_NODEEMITTER_H

#include "MemoryEmitter.h"

#include "HloGpu/Analysis/Streams.h"

namespace hlogpu {

/// The positions along one axis that a thread takes at once.
struct Step {
  Indices positions;
  /// At least 0 if the positions exist; they all do, or none. Nodes are computed either way.
  IndexExpr validity = 0;
  /// Whether it handles the leftovers that fill no vector, which few threads have.
  bool isEdge = false;
  /// Tells the steps of one part apart.
  unsigned number = 0;
  /// Whether some positions may exist while others do not, as at the edge of a tile.
  bool isRagged = false;
  /// Whether its validity also says that the positions lie below the run-time size.
  bool isLive = false;

  size_t size() const { return positions.size(); }
};

/// The points of one step along each axis, as lanes with the inner axis minor, and the values of
/// nodes there.
struct Fragment {
  std::array<Step, 2> steps;
  llvm::DenseMap<NodeId, Lanes> values = llvm::DenseMap<NodeId, Lanes>();

  size_t size() const { return steps[kOuter].size() * steps[kInner].size(); }
  /// Where a lane lies in the step along `axis`.
  size_t getPlace(size_t lane, AxisId axis) const {
    return axis == kOuter ? lane / steps[kInner].size() : lane % steps[kInner].size();
  }
  /// The lane at `place` along `axis` and at `across` along the other one.
  size_t getLane(AxisId axis, size_t place, size_t across) const {
    return axis == kOuter ? place * steps[kInner].size() + across
                          : across * steps[kInner].size() + place;
  }
};

using LanesList = llvm::SmallVector<Lanes, 2>;

/// Computes the nodes of a part that one thread can compute alone.
class NodeEmitter {
public:
  NodeEmitter(ThreadBuilder &b, MemoryEmitter &memory, const Part &part,
              llvm::ArrayRef<Buffer> buffers, llvm::ArrayRef<mlir::Value> memrefs);

  llvm::ArrayRef<Stream> getStreams() const { return streams; }
  /// Whether a stream is loaded a few vectors at a time, as they are needed.
  bool isPiecemeal(const Stream &stream) const;

  /// Gives a value to a variable of the graph that is no axis.
  void setCounter(AtomId variable, const IndexExpr &value) { counters[variable] = value; }
  /// Names the lane of the warp at which the thread's row of the inner axis starts.
  void setFirstLane(const IndexExpr &lane) { firstLane = lane; }
  /// Names the node `position < size` that holds in the live steps of an axis.
  void setLiveCondition(AxisId axis, NodeId condition) { liveConditions[condition] = axis; }
  /// Provides a result of a reduction for the step `across` of the other axis.
  void setTotal(NodeId reduction, const Step &across, LanesList totals);

  /// Provides the results of a loop or a scan.
  void setResults(NodeId owner, Fragment &fragment, llvm::ArrayRef<Lanes> results);

  /// Runs a loop, and `endTrip` within each trip once the next state is known.
  void emitLoop(NodeId id, Fragment &fragment, llvm::function_ref<void()> endTrip = nullptr);

  bool isKnown(NodeId id, Fragment &fragment);
  /// Cooperative nodes that it needs must be known already.
  Lanes get(NodeId id, Fragment &fragment);
  LanesList get(llvm::ArrayRef<NodeId> ids, Fragment &fragment);
  /// The node's `index` in each lane.
  Indices getIndices(NodeId id, Fragment &fragment);
  /// Whether each lane lies before the end of an axis.
  Lanes testInside(const Fragment &fragment, AxisId axis);

  /// `sum + x * y`, for the factors of a contracted product.
  Lanes multiplyAdd(const Lanes &x, const Lanes &y, const Lanes &sum);
  /// Applies a lambda to two sets of values.
  LanesList combine(const Lambda &lambda, llvm::ArrayRef<Lanes> lhs, llvm::ArrayRef<Lanes> rhs);
  /// A null condition holds.
  LanesList select(mlir::Value condition, LanesList ifTrue, llvm::ArrayRef<Lanes> ifFalse);
  /// Fills the region of a cooperative step with the lambdas of `owners`, side by side.
  void buildCombiner(mlir::Region &region, llvm::ArrayRef<NodeId> owners);
  /// Joins the lanes of the first values of all lists, of the second values, and so on.
  llvm::SmallVector<mlir::Value> concatenate(llvm::ArrayRef<LanesList> lists);
  /// The inverse, into lists with as many lanes as `like`.
  static llvm::SmallVector<LanesList> split(mlir::ValueRange values,
                                            llvm::ArrayRef<LanesList> like);

private:
  /// A node, the step of the only axis that it depends on, and the shape of the fragment.
  using SharedKey = std::tuple<NodeId, unsigned, size_t, size_t>;

  /// Nothing if the node's value in this fragment is of no use to another.
  std::optional<SharedKey> getSharedKey(NodeId id, const Fragment &fragment) const;
  /// Also for the other fragments that have the same value.
  void remember(NodeId id, Fragment &fragment, Lanes value);
  void emit(NodeId id, Fragment &fragment);
  /// Nothing unless the node is a sum or a difference with a contracted product.
  std::optional<Lanes> emitFma(const Node &node, Fragment &fragment);
  Lanes emitIndex(NodeId id, Fragment &fragment);
  Lanes emitShuffle(const Node &node, Fragment &fragment);
  /// Whether each of them is at least 0.
  Lanes emitTests(llvm::ArrayRef<IndexExpr> indices);
  void emitStream(Stream stream, NodeId wanted, Fragment &fragment);
  std::pair<NodeId, unsigned> getTotalKey(NodeId reduction, const Step &across) const;

  ThreadBuilder &b;
  MemoryEmitter &memory;
  const Part &part;
  const ScalarGraph &graph;
  llvm::ArrayRef<Buffer> buffers;
  llvm::ArrayRef<mlir::Value> memrefs;
  llvm::SmallVector<Stream> streams;
  llvm::DenseMap<NodeId, const Stream *> streamOf;
  /// The `Result` nodes of each node that has them.
  llvm::DenseMap<NodeId, Nodes> resultsOf;
  llvm::DenseMap<AtomId, IndexExpr> counters;
  IndexExpr firstLane;
  llvm::DenseMap<NodeId, AxisId> liveConditions;
  llvm::DenseMap<std::pair<NodeId, unsigned>, LanesList> totals;
  llvm::DenseMap<SharedKey, Lanes> shared;
};

} // namespace hlogpu

#endif // HLOGPU_LIB_CONVERSION_LINALGTOSCF_NODEEMITTER_H
