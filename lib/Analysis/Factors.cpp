//===- Factors.cpp - How the factors of a product reach their tiles -------===//

#include "HloGpu/Analysis/FactorReader.h"

#include "HloGpu/Analysis/Demands.h"

#include "mlir/IR/Matchers.h"

using namespace mlir;
using namespace hlogpu;

void FactorReader::chooseElement(NodeId left) {
  auto isByte = [&](const Node &node) {
    return node.applies<arith::SIToFPOp, arith::UIToFPOp>() &&
           graph[node.operands[0]].type.getIntOrFloatBitWidth() <= 8;
  };
  Nodes values = llvm::map_to_vector<4>(plan.getFactors(), std::mem_fn(&Factor::value));
  values.push_back(left);
  Chain::Sibling *sibling = plan.chain && plan.chain->sibling ? &*plan.chain->sibling : nullptr;
  if (sibling)
    values.append({sibling->term, sibling->right});
  llvm::SmallSetVector<Type, 2> types;
  for (NodeId id : values)
    if (!isByte(graph[id]))
      types.insert(
          graph[graph[id].applies<arith::ExtFOp, arith::ExtSIOp>() ? graph[id].operands[0] : id]
              .type);
  plan.element = graph[plan.sum].type;
  if (types.size() != 1 || types[0] == plan.element || types[0].isInteger(1) ||
      kernel::getSumType(types[0]) != plan.element)
    return;
  plan.element = types[0];
  auto narrow = [&](NodeId &id) {
    Node wide = graph[id];
    id = isByte(wide)
             ? graph.getApply(wide.name->getStringRef(), plan.element, wide.operands, wide.loc)
             : wide.operands[0];
  };
  for (Factor *factor : plan.getFactors())
    narrow(factor->value);
  if (plan.chain && !plan.softmax)
    narrow(plan.chain->term);
  if (sibling)
    llvm::for_each(std::array{&sibling->term, &sibling->right}, [&](NodeId *id) { narrow(*id); });
  if (plan.softmax && plan.softmax->scaling)
    narrow(plan.softmax->scaling->back());
}

bool FactorReader::prefersFirst(ArrayRef<NodeId> accesses, Dim first, Dim second) const {
  constexpr int64_t kSteps = 7;
  double balance = 0;
  for (NodeId id : accesses) {
    auto getDistance = [&](Dim dim) {
      const Axis &axis = plan.axes[dim];
      int64_t steps = std::min(kSteps, axis.extent - 1);
      auto getOffset = [&](int64_t position) {
        return graph.algebra.evaluate(graph[id].index, [&](AtomId variable) {
          return variable == axis.variable ? position : 0;
        });
      };
      double distance = std::abs(double(getOffset(steps)) - double(getOffset(0)));
      return distance == 0 ? INFINITY : distance / double(steps);
    };
    bool isLoad = graph[id].kind == Node::Load;
    // What is the same for a whole line, such as the index of a gathered row, counts little.
    double share = 1;
    for (Dim dim : {first, second})
      share /= plan.dependsOn(id, dim) ? 1 : double(plan.axes[dim].extent);
    balance +=
        (isLoad ? double(buffers[graph[id].number].getBytes()) * share : 1) *
        ((getDistance(first) < getDistance(second)) - (getDistance(second) < getDistance(first)));
  }
  return balance > 0;
}

/// A node's index at the start of an aligned vector, if it moves by `stride` within each.
std::optional<IndexExpr> FactorReader::getVectorStart(NodeId id, Dim dim, int64_t vector,
                                                      int64_t stride) {
  const Axis &axis = plan.axes[dim];
  Axis major = plan.addAxis(axis.extent / vector), minor = plan.addAxis(vector);
  IndexExpr start = graph.algebra.substitute(graph.algebra, graph[id].index, [&](AtomId variable) {
    return variable == axis.variable ? major.getPosition() * vector + minor.getPosition()
                                     : IndexExpr::ofAtom(variable);
  }) - minor.getPosition() * stride;
  if (llvm::is_contained(graph.algebra.getVariables(start), minor.variable))
    return std::nullopt;
  return start;
}

double FactorReader::countInstructions(ArrayRef<NodeId> roots, Dim first, Dim second) const {
  // Scores are loaded as the matrix unit scatters them, and all else in whole vectors.
  bool isScattered = plan.chain && first == kRow && second == kDepth;
  // Each element that has an address of its own takes a whole sector from the cache.
  constexpr double kPerGathered = 48;
  auto isGather = [&](NodeId load) {
    return llvm::any_of(graph[load].operands, [&](NodeId index) {
      return plan.dependsOn(index, first) && plan.dependsOn(index, second);
    });
  };
  // The bytes of a factor are unpacked four at a time, at positions that are constants.
  auto isByte = [&](NodeId id) { return graph[id].type && graph[id].type.isInteger(8); };
  std::vector<NodeId> nodes = graph.collect(roots);
  bool unpacks = !plan.chain && second == kDepth && llvm::any_of(nodes, isByte);
  double count = 0;
  for (NodeId id : nodes) {
    bool isLoad = graph[id].kind == Node::Load;
    bool isPacked = unpacks && (graph[id].kind == Node::Index || isByte(id));
    if (plan.dependsOn(id, first) && plan.dependsOn(id, second))
      count += !isLoad        ? getInstructions(graph[id]) / (isPacked ? 4 : 1)
               : isGather(id) ? kPerGathered
               : isScattered  ? kPerScattered
                              : 0.5;
    // A thread has only two rows there, which share what is the same for all rows.
    else if (isScattered && !plan.softmax && plan.dependsOn(id, second))
      count += (isLoad ? 1 : getInstructions(graph[id])) / 2;
  }
  return count;
}

std::optional<size_t> FactorReader::findSharing(NodeId right) {
  const Axis &columns = plan.axes[kColumn];
  for (auto [number, factor] : llvm::enumerate(ArrayRef(plan.factors).drop_back())) {
    const Axis &features = plan.axes[factor.summed];
    if (factor.copied != factor.value || graph[right].kind != Node::Load ||
        features.extent != columns.extent)
      continue;
    const Node &own = graph[factor.value], &other = graph[right];
    IndexExpr moved = graph.algebra.substitute(graph.algebra, other.index, [&](AtomId variable) {
      return variable == columns.variable ? features.getPosition() : IndexExpr::ofAtom(variable);
    });
    if (own.number == other.number && own.index == moved)
      return number;
  }
  return std::nullopt;
}

std::optional<Factor::Matrices> FactorReader::findMatrices(const Factor &factor) const {
  const Node &load = graph[*factor.copied];
  const Axis &lines = plan.axes[factor.getLines()], &along = plan.axes[factor.getContiguous()];
  int64_t pitch = load.index.getCoefficient(lines.variable);
  IndexExpr start = load.index - lines.getPosition() * pitch - along.getPosition();
  int64_t stride = start == 0 ? pitch * lines.extent : start.getDivisor();
  auto varies = [&](AtomId variable) {
    std::optional<NodeId> source = graph.getSource(variable);
    return llvm::any_of(std::array{lines.variable, along.variable}, [&](AtomId axis) {
      return variable == axis || (source && graph[*source].dependsOn(axis));
    });
  };
  if (!factor.conditions.empty() || pitch < 1 || pitch % factor.vector || stride % factor.vector ||
      factor.vector * plan.getElementBytes() < target.vectorBytes ||
      llvm::any_of(graph.algebra.getVariables(start), varies) ||
      !graph.algebra.getRange(load.index).isWithin(0, buffers[load.number].size - 1))
    return std::nullopt;
  int64_t count = graph.algebra.getRange(start).max / stride + 1;
  if (std::max({count, lines.extent, along.extent}) > INT32_MAX / 2)
    return std::nullopt;
  return Factor::Matrices{count, stride, pitch};
}

/// Two nibbles share a byte, and a whole group of weights shares its scale.
double FactorReader::getDistinctShare(NodeId load, const Factor &factor) const {
  auto getShare = [&](Dim dim) -> double {
    const Axis &axis = plan.axes[dim];
    int64_t count = std::min(axis.extent, kernel::kGranule);
    if (!plan.dependsOn(load, dim) ||
        llvm::any_of(graph[load].operands, [&](NodeId id) { return plan.dependsOn(id, dim); }))
      return 1;
    llvm::SmallDenseSet<int64_t, 2 * kernel::kGranule> offsets;
    for (int64_t position : llvm::seq(count))
      offsets.insert(graph.algebra.evaluate(graph[load].index, [&](AtomId variable) {
        return variable == axis.variable ? position : 0;
      }));
    return double(offsets.size()) / double(count);
  };
  return getShare(factor.kept) * getShare(factor.summed);
}

void FactorReader::describe(Factor &factor) {
  Nodes loads = llvm::filter_to_vector<4>(graph.collect(factor.value),
                                          [&](NodeId id) { return graph[id].kind == Node::Load; });
  factor.isTransposed = prefersFirst(loads, factor.kept, factor.summed);
  Dim along = factor.getContiguous();
  int64_t narrowest = plan.getElementBytes();
  for (NodeId id : loads)
    if (plan.dependsOn(id, along) && (plan.dependsOn(id, factor.getLines()) || loads.size() == 1)) {
      int64_t bytes = buffers[graph[id].number].getElementBytes();
      narrowest = std::min(narrowest, bytes);
      factor.bytes += double(bytes) * getDistinctShare(id, factor);
    }
  factor.vector = target.vectorBytes / narrowest;
  factor.instructions = countInstructions(factor.value, factor.kept, factor.summed);

  NodeId source = factor.value;
  Nodes conditions;
  for (; graph[source].applies<arith::SelectOp>(); source = graph[source].operands[1]) {
    if (isLiveValue(graph[source]))
      continue;
    const Node &fill = graph[graph[source].operands[2]];
    if (fill.kind != Node::Constant ||
        !(matchPattern(fill.attribute, m_PosZeroFloat()) || matchPattern(fill.attribute, m_Zero())))
      return;
    conditions.push_back(graph[source].operands[0]);
  }
  if (!target.hasAsyncCopy || graph[source].kind != Node::Load)
    return;
  std::vector<NodeId> uniform = graph.collect(
      llvm::to_vector(llvm::concat<const NodeId>(conditions, graph[source].operands)));
  constexpr int64_t kShortestCopy = 4;
  for (int64_t vector = factor.vector; vector * plan.getElementBytes() >= kShortestCopy;
       vector /= 2) {
    std::optional<IndexExpr> start =
        plan.axes[along].extent % vector ? std::nullopt : getVectorStart(source, along, vector, 1);
    if (start && start->getDivisor() % vector == 0 && llvm::all_of(uniform, [&](NodeId id) {
          return getVectorStart(id, along, vector, 0).has_value();
        })) {
      factor.vector = vector;
      factor.copied = source;
      factor.conditions = conditions;
      factor.matrices = findMatrices(factor);
      return;
    }
  }
}
