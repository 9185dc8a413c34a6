#ifndef HLOGPU_ANALYSIS_LOOPREADER_H
#define HLOGPU_ANALYSIS_LOOPREADER_H

#include "HloGpu/Analysis/StageReader.h"

#include "mlir/Dialect/SCF/IR/SCF.h"

namespace hlogpu {

/// How the elements of one result of a loop are shared out among threads.
struct LoopLayout {
  mlir::OpResult result;
  /// The dimensions that threads divide among them, and those that each thread covers by itself
  /// because their elements need each other.
  llvm::SmallVector<unsigned> spread = {}, coupled = {};
  /// The nodes of one trip, and how many of them are loads that move on with the trips.
  int64_t nodes = 0, loads = 0;

  static LoopLayout get(mlir::OpResult result, const FusionScope &scope);
  /// The number of threads that can work on it.
  int64_t getWidth() const;
};

/// Reads a loop on tensors as a loop inside one thread.
///
/// A thread's state is a set of *slots*, single elements of the loop's tensors. It starts as the
/// elements that are wanted at the end, and grows by those that their next values are computed
/// from. If it stops growing, the thread needs no other: `x[i] += v[i]` has two slots, a particle
/// in domain has six, and a stencil never stops.
///
/// A result that each trip writes one slice of, and none reads, is a *stack*. It is no part of the
/// state; its elements exist only during their trip.
class LoopReader {
public:
  LoopReader(StageReader &reader, mlir::Operation *loop);
  LoopReader(const LoopReader &) = delete;
  ~LoopReader() { reader.openLoops.pop_back(); }

  /// Runs the loop for the thread at `position` of the results' spread dimensions. Calls `store`
  /// with the flat offset of each element as soon as `StageReader::read` knows it. The outputs that
  /// this adds to the part are assigned to their loop.
  void run(llvm::ArrayRef<LoopLayout> layouts, const IndexExpr &position,
           const PlanOptions &options,
           llvm::function_ref<void(mlir::OpResult, const IndexExpr &)> store);

  /// One element of a result, from a run that has been made or from a new one of an inner loop.
  static NodeId readResult(StageReader &reader, mlir::OpResult result, const Indices &indices);
  /// The counter or an element of the state in the trip that is being read, if `value` is one.
  static std::optional<NodeId> readArgument(StageReader &reader, mlir::Value value,
                                            const Indices &indices);

private:
  friend struct LoopLayout;

  /// An element of the state, or one in each slice of a stack.
  struct Slot {
    unsigned number;
    Indices indices;
  };
  using Store = llvm::function_ref<void(mlir::OpResult, const IndexExpr &)>;

  mlir::OpResult getResult(const Slot &slot) const { return loop->getResult(slot.number); }
  void want(unsigned number, const Indices &indices);
  NodeId readState(unsigned number, const Indices &indices);
  /// Adds slots until the next values of all follow from the state.
  void close();
  void enterTrip(const IndexExpr &trip);
  NodeId readNext(Slot slot);
  NodeId readActivity(const Slot &slot);
  /// The value of a stack's element in this trip, and its offset.
  std::pair<NodeId, IndexExpr> readStacked(const Slot &slot);
  /// Takes `state` through one trip.
  void advance(const IndexExpr &trip, Store store);
  void publish(const Slot &slot, const IndexExpr &offset, NodeId value, Store store);
  void runCounted(int64_t unroll, Store store);
  void runConditional();
  void finish(int64_t unroll, Store store);

  StageReader &reader;
  ScalarGraph &graph;
  mlir::Operation *loop;
  /// Unknown if a condition ends the loop.
  std::optional<int64_t> trips;
  mlir::ValueRange yielded;
  /// The trip while slots are being found. All variables of the loop are at least this new.
  AtomId counter;

  std::vector<Slot> slots, stacked;
  std::map<std::pair<unsigned, IndexExpr>, size_t> places;
  bool isClosed = false;
  /// The trip that is being read, and the value of each slot at its start.
  IndexExpr trip;
  Nodes state;
};

} // namespace hlogpu

#endif // HLOGPU_ANALYSIS_LOOPREADER_H
