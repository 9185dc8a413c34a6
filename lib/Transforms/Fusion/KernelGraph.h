#ifndef HLOGPU_LIB_TRANSFORMS_FUSION_KERNELGRAPH_H
#define HLOGPU_LIB_TRANSFORMS_FUSION_KERNELGRAPH_H

#include "Partition.h"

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
  };

  KernelGraph(mlir::Block &block, StageView &view, const PlanOptions &options, bool fuse);

  /// The units that exist now, producers first.
  llvm::SmallVector<UnitId> getUnits() const;
  const Unit &operator[](UnitId id) const { return *units[id]; }
  bool isKernel(UnitId id) const { return units[id] && units[id]->group.isKernel; }
  /// Whether the op that a unit began with combines many elements.
  bool reduces(UnitId id) const { return items[id].kind == Kind::Heavy; }
  /// Whether it sums products.
  bool contracts(UnitId id) const { return contractions.contains(items[id].op); }
  llvm::SmallVector<UnitId> getProducers(UnitId id) const;
  llvm::SmallVector<UnitId> getConsumers(UnitId id) const;
  const std::set<UnitId> &getReaders(mlir::Value value) const;

  /// Recomputes a kernel's only root in all its consumers, if that saves time. Before
  /// merging, it must save more than a merge would.
  bool tryDissolve(UnitId id, bool beforeMerging);
  /// Makes one kernel of several and the few that must run between them, if that is possible and
  /// saves time. The first keeps its id.
  bool tryMerge(llvm::ArrayRef<UnitId> ids, bool areUnrelated = false);

private:
  enum class Kind : uint8_t {
    Outside,     ///< Cannot be part of a kernel.
    View,        ///< Needs no kernel: a reshape, a constant or a scalar.
    Free,        ///< Only moves elements.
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
    /// The unit that has it as a root.
    std::optional<UnitId> unit = {};
  };

  Kind classify(mlir::Operation *op);
  void chooseRoots(bool fuse);
  /// Makes roots of the ops inlined right into this one. Returns whether there were any.
  bool cutInputs(const Item &item);
  std::optional<UnitId> findItem(mlir::Value value) const;
  /// Finds the ops, inputs and results of a kernel that replaces `replaced`, and plans it.
  std::optional<Unit> build(llvm::ArrayRef<UnitId> roots, llvm::ArrayRef<UnitId> replaced,
                            bool areUnrelated = false);
  size_t getNodeBudget(llvm::ArrayRef<UnitId> replaced) const;
  std::optional<Estimate> estimate(const Group &group, size_t maxNodes);
  bool finishesReduction(UnitId id, llvm::ArrayRef<UnitId> consumers) const;
  double estimateMergeSaving(const Group &group) const;
  void set(UnitId id, std::optional<Unit> unit);
  /// Reorders units so that `ids` are adjacent, and adds to them the kernels that must run between
  /// them. Fails if those are many, or if something else must.
  bool bringTogether(llvm::SmallVectorImpl<UnitId> &ids);

  StageView &view;
  const PlanOptions &options;
  std::vector<Item> items;
  /// How many of them reduce a whole tensor.
  size_t wholeReductions = 0;
  /// The ops that sum products, and those of them that any kernel must have in tiles.
  llvm::DenseSet<mlir::Operation *> contractions, tiled;
  llvm::DenseMap<mlir::Operation *, UnitId> numbers;
  std::vector<std::optional<Unit>> units;
  llvm::DenseMap<mlir::Value, std::set<UnitId>> readers;
  /// By the hash of a group's structure; empty where it cannot be one kernel.
  std::unordered_map<size_t, std::optional<Estimate>> estimates;
  /// Ops with side effects keep their order.
  llvm::DenseMap<UnitId, UnitId> effectBefore, effectAfter;
};

} // namespace hlogpu

#endif // HLOGPU_LIB_TRANSFORMS_FUSION_KERNELGRAPH_H
