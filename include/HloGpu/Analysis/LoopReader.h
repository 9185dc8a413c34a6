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
  /// A coupled dimension for which a thread has no room. It lies across the lanes of a warp.
  std::optional<unsigned> across = {};
  /// Whether the loop walks along a coupled dimension, as a factorisation does. All its trips are
  /// then written out, so that each knows which registers it works on.
  bool isUnrolled = false;
  /// The nodes of one trip, and how many of them are loads that move on with the trips.
  int64_t nodes = 0, loads = 0;

  /// The most elements of one tensor that a thread keeps in registers.
  static constexpr int64_t kMaxCoupled = 64;

  static LoopLayout get(mlir::OpResult result, const FusionScope &scope, const TargetInfo &target);
  llvm::SmallVector<int64_t> getSizes(llvm::ArrayRef<unsigned> dims) const;
  /// The number of threads, or of groups of lanes, that can work on it.
  int64_t getWidth() const { return llvm::product_of(getSizes(spread)); }

  /// The dimensions that lie across lanes, by the numbers of all the loop's results that have one.
  struct Across {
    std::map<unsigned, unsigned> dims;
    int64_t lanes = 1;
  };
  Across findAcross(const FusionScope &scope, const TargetInfo &target) const;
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
///
/// Where a dimension lies across lanes, a thread has the slots of its own lane, and gets those of
/// another by a shuffle.
class LoopReader {
public:
  LoopReader(StageReader &reader, mlir::Operation *loop);
  LoopReader(const LoopReader &) = delete;
  ~LoopReader() { reader.openLoops.pop_back(); }

  /// Runs the loop for a thread of the reader's part. Its inner axis runs over the results' spread
  /// dimensions, or over the lanes if there are several, and the outer axis then takes its place.
  /// Calls `store` with the flat offset of each element as soon as `StageReader::read` knows it.
  /// The outputs that this adds to the part are assigned to their loop.
  void run(llvm::ArrayRef<LoopLayout> layouts, LoopLayout::Across across,
           const PlanOptions &options,
           llvm::function_ref<void(mlir::OpResult, const IndexExpr &)> store);

  /// The dimension along which the trips fill a stack; nothing for any other result.
  static std::optional<unsigned> findStackDim(mlir::OpResult result);
  /// Whether all trips of the outermost loop that is being read are written out.
  static bool isUnrolling(const StageReader &reader) {
    return !reader.openLoops.empty() && reader.openLoops.front()->isUnrolled;
  }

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
  NodeId readState(unsigned number, Indices indices);
  NodeId readSlot(unsigned number, const Indices &indices);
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
  bool isClosed = false, isUnrolled = false;
  std::map<unsigned, unsigned> acrossDims;
  /// While a layout is being found: for a dimension of each size, the variable that stands for any
  /// index that follows from counters.
  std::map<int64_t, AtomId> anywhere;
  /// The trip that is being read, and the value of each slot at its start.
  IndexExpr trip;
  Nodes state;
};

} // namespace hlogpu

#endif // HLOGPU_ANALYSIS_LOOPREADER_H
