#ifndef HLOGPU_ANALYSIS_SCALARGRAPH_H
#define HLOGPU_ANALYSIS_SCALARGRAPH_H

#include "HloGpu/Analysis/IndexAlgebra.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/IR/Operation.h"

#include <unordered_map>

namespace hlogpu {

using NodeId = uint32_t;
using Nodes = llvm::SmallVector<NodeId, 4>;

/// A scalar function, as nodes of the graph that uses it.
struct Lambda {
  Nodes arguments, results;
};

/// One scalar value at each point of a domain. Indices have the type `i64`.
struct Node {
  enum Kind : uint8_t {
    Constant, ///< `attribute`.
    Index,    ///< The value of `index`.
    Test,     ///< Whether `index >= 0`.
    Load,     ///< Element `index` of buffer `number`. Outside the buffer, any value will do.
    Apply,    ///< The scalar op `name`, with `attribute` as its attributes.
    Argument, ///< Argument `number` of the lambda that binds `variable`.
    Loop,     ///< Starts from `operands`, and applies `lambda` as one thread counts `variable` up.
              ///< If it only adds floats, in any order, `attribute` counts the terms of a trip.
    Reduce,   ///< Combines the second half of `operands` along the axis `variable` with `lambda`.
              ///< The first half are the initial values. They stand in for missing elements too,
              ///< unless the neutral element is known, as `attribute`.
    Scan,     ///< The running combination of `operands` along the axis `variable`.
    Sort,     ///< The first `number` of `operands` along the axis `variable`, in the order of
              ///< `lambda`. Any `attribute` says that they rise and then fall already.
    Shuffle,  ///< The first of `operands`, as it is at the position along the axis `variable`
              ///< that the second gives.
    Result,   ///< Result `number` of a `Loop`, `Reduce`, `Scan` or `Sort`.
  };

  /// The `number` of a `Loop` that ignores its counter, and ends once its last value is false.
  static constexpr unsigned kConditional = 1;
  /// The `number` of a `Reduce` of a maximum, and of sums that are kept relative to it. Each sum
  /// in its lambda has two terms: each side's sum, rescaled to the first result.
  static constexpr unsigned kRescales = 1;
  /// The `number` of a `Scan` that starts at the end of its axis.
  static constexpr unsigned kBackward = 1;

  Kind kind;
  mlir::Location loc;
  mlir::Type type = {};
  /// Where there is an `index`, these are the nodes behind its data-dependent variables.
  Nodes operands = {};
  IndexExpr index = {};
  mlir::Attribute attribute = {};
  std::optional<mlir::OperationName> name = {};
  unsigned number = 0;
  AtomId variable = 0;
  Lambda lambda = {};
  /// The axes, loop counters and lambdas that the value depends on, sorted.
  llvm::SmallVector<AtomId, 4> freeVariables = {};

  template <typename... Ops>
  bool applies() const {
    return name && ((name->getTypeID() == mlir::TypeID::get<Ops>()) || ...);
  }
  bool hasFlag(mlir::arith::FastMathFlags flag) const;
  /// Whether it is a product that the sum which takes it does not round.
  bool isContracted() const {
    return applies<mlir::arith::MulFOp>() && hasFlag(mlir::arith::FastMathFlags::contract);
  }
  bool dependsOn(AtomId atom) const { return llvm::is_contained(freeVariables, atom); }
  /// Whether the threads along an axis compute this node together.
  bool isCooperative() const { return kind == Reduce || isOrdered(); }
  /// Whether it has a value at each position of that axis, which depends on their order.
  bool isOrdered() const { return kind == Scan || kind == Sort; }
  bool isBackwardScan() const { return kind == Scan && number == kBackward; }
  llvm::ArrayRef<NodeId> getInits() const {
    return llvm::ArrayRef(operands).drop_back(lambda.results.size());
  }
  llvm::ArrayRef<NodeId> getCombined() const {
    return llvm::ArrayRef(operands).take_back(lambda.results.size());
  }
};

/// What a fusion computes at one point of its domain, with all its stages inlined.
///
/// Slices, transpositions, reshapes and broadcasts have dissolved into the indices of loads, and
/// pads and concatenations into selects. Equal nodes are shared, so a value that two stages need
/// at the same point is computed once.
class ScalarGraph {
public:
  IndexAlgebra algebra;

  const Node &operator[](NodeId id) const { return nodes[id]; }
  size_t size() const { return nodes.size(); }

  /// Returns the node equal to `node`, which is added if it is new.
  NodeId add(Node node);
  /// Gives a node another definition of the same value.
  void redefine(NodeId id, Node node);

  NodeId getConstant(mlir::TypedAttr value, mlir::Location loc);
  NodeId getIndex(const IndexExpr &index, mlir::Location loc);
  NodeId getTest(const IndexExpr &index, mlir::Location loc);
  NodeId getApply(llvm::StringRef name, mlir::Type type, llvm::ArrayRef<NodeId> operands,
                  mlir::Location loc, mlir::Attribute properties = {});
  /// Folds where the condition is known.
  NodeId getSelect(NodeId condition, NodeId ifTrue, NodeId ifFalse, mlir::Location loc);
  Nodes getArguments(AtomId binder, mlir::TypeRange types, mlir::Location loc);
  /// Adds a node with a lambda, and returns its `Result`s.
  Nodes addWithResults(Node node);

  /// An integer node as an index. One that comes from data becomes a variable with its range.
  IndexExpr asIndex(NodeId id);
  /// Makes a variable stand for the value of a node.
  void bind(AtomId variable, NodeId id);
  /// The node behind a variable that `asIndex` made.
  std::optional<NodeId> getSource(AtomId variable) const;
  /// The axes and loop counters that an index depends on, also through data.
  llvm::SmallVector<AtomId, 4> getFreeVariables(const IndexExpr &index) const;
  std::optional<bool> getKnownTruth(NodeId id) const;
  /// Whether it is the float constant +0.
  bool isZero(NodeId id) const;

  /// All that `roots` need, each node after its operands. The walk neither lists nor passes
  /// nodes for which `isKnown` holds, and enters lambdas only if asked to.
  std::vector<NodeId> collect(llvm::ArrayRef<NodeId> roots, bool enterLambdas = true,
                              llvm::function_ref<bool(NodeId)> isKnown = nullptr) const;

private:
  Interval getRange(NodeId id) const;
  void link(Node &node) const;

  std::vector<Node> nodes;
  std::unordered_multimap<size_t, NodeId> byHash;
  llvm::DenseMap<AtomId, NodeId> sources;
  llvm::DenseMap<NodeId, AtomId> variableOf;
};

} // namespace hlogpu

#endif // HLOGPU_ANALYSIS_SCALARGRAPH_H
