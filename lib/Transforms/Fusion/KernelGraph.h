#ifndef HLOGPU_LIB_TRANSFORMS_FUSION_KERNELGRAPH_H
#define HLOGPU_LIB_TRANSFORMS_FUSION_KERNELGRAPH_H

#include "Partition.h"

#include "HloGpu/Schedule/Cost.h"

#include <map>
#include <set>

namespace hlogpu {

/// A block's ops as a graph of kernels that fusion improves one change at a time.
///
/// The state is the set of *roots*, the ops whose results may lie in memory, and the kernel that
/// each belongs to. Every other op is recomputed by each kernel that needs it.
class KernelGraph {
public:
  /// Units are numbered like the op that they began with.
  using UnitId = unsigned;

  /// What fusion needs to know of a kernel's plan.
  struct Estimate {
    double microseconds = 0;
    size_t parts = 0, nodes = 0;
    /// Whether it has no cooperative steps.
    bool isPlain = true;
    /// Whether it is tiled around a matrix product, and so can share its launch with nothing.
    bool isProduct = false;
    bool needsTiles = false;
    /// For a chain, the type of its factors and whether a matrix unit multiplies them. Chains that
    /// agree in these give an inner product the same bits.
    std::pair<mlir::Type, bool> arithmetic = {};
  };

  /// What one attempt to fuse a block leaves to the next.
  struct Memory {
    /// By the hash of a group's structure; empty where it cannot be one kernel.
    std::unordered_map<size_t, std::optional<Estimate>> estimates;
    /// The hashes of the kernels that must not grow without a plan, and up to how many ops.
    std::map<size_t, size_t> mispredicted;
    bool mayPredict = true;
  };

  /// How a large kernel has fared with small changes.
  struct Streaks {
    /// For each kind of change, how many in a row were made, or refused if it is negative.
    std::map<size_t, int> lengths;
    /// The hash and the size of the kernel at its last plan, and the time that the last change
    /// added.
    size_t planned = 0, plannedOps = 0;
    double growth = 0;
    /// Until it has this many ops, each change is planned.
    size_t doubtedOps = 0;
    /// If it has grown since its last plan, the time that its pieces would take apart.
    std::optional<double> ceiling;
  };

  /// A kernel, or an op that stays outside.
  struct Unit {
    Group group;
    llvm::SmallVector<UnitId, 2> roots;
    /// A place in an order that keeps producers first.
    unsigned rank = 0;
    Estimate estimate = {};
    /// How often it has been planned in vain with a producer inside.
    unsigned refusals = 0;
    Streaks streaks = {};
  };

  KernelGraph(mlir::Block &block, StageView &view, const PlanOptions &options, bool fuse,
              Memory &memory);

  /// The units that exist now, producers first.
  llvm::SmallVector<UnitId> getUnits() const;
  const Unit &operator[](UnitId id) const { return *units[id]; }
  bool isKernel(UnitId id) const { return units[id] && units[id]->group.isKernel; }
  /// Whether the op that a unit began with combines many elements.
  bool reduces(UnitId id) const { return items[id].kind == Kind::Heavy; }
  /// Whether it sums products.
  bool contracts(UnitId id) const { return contractions.contains(items[id].op); }
  /// Whether it only gives the result of such an op the order that the program wants.
  bool ordersProduct(UnitId id) const;
  /// The units that must run before it: those that it reads, and those that read what it
  /// overwrites.
  llvm::SmallVector<UnitId> getProducers(UnitId id) const;
  llvm::SmallVector<UnitId> getConsumers(UnitId id) const;
  const std::set<UnitId> &getReaders(mlir::Value value) const;

  /// Recomputes a kernel's only root in all its consumers, if that saves time. Before
  /// merging, it must save more than a merge would.
  bool tryDissolve(UnitId id, bool beforeMerging);
  /// Makes one kernel of several and the few that must run between them, if that is possible and
  /// saves time. The first keeps its id.
  bool tryMerge(llvm::ArrayRef<UnitId> ids, bool areUnrelated = false);
  /// Makes a chain of each list of units, and recomputes the `dissolved` ones in all chains that
  /// need them. Returns the time that this saves. The change is kept only if that is at least
  /// `wanted`.
  std::optional<double> tryChains(llvm::ArrayRef<llvm::SmallVector<UnitId>> chains,
                                  llvm::ArrayRef<UnitId> dissolved, bool needsTiles, double wanted);
  /// Plans the kernels that have grown without a plan. If that fails, the graph is of no use.
  [[nodiscard]] bool confirmAll();

private:
  enum class Kind : uint8_t {
    Outside,     ///< Cannot be part of a kernel.
    View,        ///< Needs no kernel: a reshape, a constant or a scalar.
    Free,        ///< Only moves elements, or costs no more than their addresses would.
    Elementwise, ///< Reads each element once, at its own position.
    Other,
    Heavy,
  };
  struct Item {
    mlir::Operation *op;
    Kind kind = Kind::Outside;
    /// Whether something that is no kernel needs its results in memory.
    bool isPinned = false;
    /// Whether inlining it made a kernel that the scheduler refused.
    bool isCut = false;
    /// If it is a mask or an index that follows from positions and from far smaller arrays by few
    /// instructions, their count.
    std::optional<double> positionInstructions = {};
    /// The unit that has it as a root.
    std::optional<UnitId> unit = {};
    llvm::SmallVector<mlir::Operation *> stages = {};
  };

  /// Also notes the item's stages.
  Kind classify(Item &item);
  std::optional<double> countPositionInstructions(const Item &item) const;
  void chooseRoots(bool fuse);
  /// Makes roots of the ops inlined right into this one. Returns whether there were any.
  bool cutInputs(const Item &item);
  std::optional<UnitId> findItem(mlir::Value value) const;
  /// Finds the ops, inputs and results of a kernel that replaces `replaced`.
  std::optional<Unit> gather(llvm::ArrayRef<UnitId> roots, llvm::ArrayRef<UnitId> replaced,
                             bool areUnrelated = false);
  /// Fills in the estimate, if the unit can be one kernel.
  bool plan(Unit &unit, size_t maxNodes);
  /// Both of these.
  std::optional<Unit> build(llvm::ArrayRef<UnitId> roots, llvm::ArrayRef<UnitId> replaced,
                            bool areUnrelated = false);
  size_t getNodeBudget(llvm::ArrayRef<UnitId> replaced) const;
  std::optional<Estimate> estimate(const Group &group, size_t maxNodes);
  /// What a group would add to `copies`. Fails if a copy could round in another way all the same.
  std::optional<llvm::SmallVector<mlir::Operation *>> findNewCopies(const Group &group) const;
  bool finishesReduction(UnitId id, llvm::ArrayRef<UnitId> consumers) const;
  double estimateMergeSaving(const Group &group) const;
  void set(UnitId id, std::optional<Unit> unit);
  /// The consumers, and the units that overwrite what it reads.
  llvm::SmallVector<UnitId> getSuccessors(UnitId id) const;

  /// Several units becoming one, as the largest of them sees it.
  struct Change {
    UnitId largest;
    size_t kind = 0;
    double othersMicroseconds = 0;
    /// Whether it is made, if a streak tells that without a plan.
    std::optional<bool> outcome = {};
  };
  /// Unless it is a merge, the last of `ids` is dissolved into the others.
  Change describe(llvm::ArrayRef<UnitId> ids, bool isMerge) const;
  void noteRefusal(const Change &change);
  void noteGrowth(const Change &change, Unit &grown) const;
  /// Replaces a predicted estimate by a planned one.
  void confirm(UnitId id);
  /// The kernels that the consumers become with `id` inside, if that saves time.
  std::optional<std::vector<Unit>> planDissolving(UnitId id, llvm::ArrayRef<UnitId> consumers,
                                                  bool beforeMerging);

  /// Notes the updates that could work in place, and makes roots of the small reads of their
  /// arrays.
  void findUpdates();
  /// Orders the readers of each such array before its update, or forgets the update.
  void orderUpdates();
  llvm::SmallVector<UnitId> getEarlierReaders(UnitId update) const;
  /// The updates of the arrays that a group reads.
  llvm::SmallVector<UnitId> getUpdatesOfReads(const Group &group) const;
  /// Reorders units so that `ids` are adjacent, and adds to them the kernels that must run between
  /// them. Fails if those are many, or if something else must.
  bool bringTogether(llvm::SmallVectorImpl<UnitId> &ids);

  StageView &view;
  const PlanOptions &options;
  Memory &memory;
  /// Whether a plan has contradicted a prediction.
  bool isMistaken = false;
  std::vector<Item> items;
  /// How many of them reduce a whole tensor.
  size_t wholeReductions = 0;
  /// The ops that sum products, and those of them that any kernel must have in tiles.
  llvm::DenseSet<mlir::Operation *> contractions, tiled;
  /// The ops that combine floats in more than one kernel, and their stages. Each must do that in
  /// one thread, so that all have one order.
  llvm::DenseSet<mlir::Operation *> copies;
  llvm::DenseMap<mlir::Operation *, UnitId> numbers;
  std::vector<std::optional<Unit>> units;
  llvm::DenseMap<mlir::Value, std::set<UnitId>> readers;
  /// For each name of an array that is updated in place, the op that does so. Whatever reads the
  /// array runs in an earlier kernel, or else all of it would have to be copied.
  llvm::DenseMap<mlir::Value, UnitId> updates;
  llvm::MapVector<UnitId, llvm::SmallVector<mlir::Value, 2>> updatedNames;
  /// Ops with side effects keep their order.
  llvm::DenseMap<UnitId, UnitId> effectBefore, effectAfter;
};

} // namespace hlogpu

#endif // HLOGPU_LIB_TRANSFORMS_FUSION_KERNELGRAPH_H
