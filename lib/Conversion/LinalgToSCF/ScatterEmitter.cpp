#include "ScatterEmitter.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "llvm/ADT/StringSwitch.h"

using namespace mlir;
using namespace hlogpu;

/// The atomic instruction for a combiner that is one op on its two arguments.
static std::optional<arith::AtomicRMWKind> matchAtomic(const ScalarGraph &graph,
                                                       const Lambda &combiner) {
  const Node &result = graph[combiner.results.front()];
  if (result.kind != Node::Apply || result.type.isInteger(1) ||
      !std::ranges::is_permutation(result.operands, combiner.arguments))
    return std::nullopt;
  using enum arith::AtomicRMWKind;
  return llvm::StringSwitch<std::optional<arith::AtomicRMWKind>>(result.name->stripDialect())
      .Case("addf", addf)
      .Case("addi", addi)
      .Case("andi", andi)
      .Case("ori", ori)
      .Case("maxsi", maxs)
      .Case("maxui", maxu)
      .Case("minsi", mins)
      .Case("minui", minu)
      .Default(std::nullopt);
}

static void updateAtomically(ThreadBuilder &b, MemoryEmitter &memory, NodeEmitter &nodes,
                             const ScalarGraph &graph, const Lambda &combiner, Value buffer,
                             Value offset, Value value) {
  if (std::optional<arith::AtomicRMWKind> kind = matchAtomic(graph, combiner)) {
    memref::AtomicRMWOp::create(b, *kind, value, buffer, offset);
    return;
  }
  auto atomic = memref::GenericAtomicRMWOp::create(b, buffer, offset);
  OpBuilder::InsertionGuard restore(b);
  b.setInsertionPointToStart(atomic.getBody());
  Lanes old = memory.fromStorage(Lanes::of(atomic.getCurrentValue()), value.getType());
  Lanes updated = nodes.combine(combiner, {old}, {Lanes::of(value)}).front();
  memref::AtomicYieldOp::create(b, b.getDense(memory.toStorage(updated)));
}

void hlogpu::emitScatter(ThreadBuilder &b, MemoryEmitter &memory, NodeEmitter &nodes,
                         const Part &part, const Output &output, ArrayRef<Value> memrefs,
                         Fragment &fragment) {
  Indices allOffsets = nodes.getIndices(output.offset, fragment);
  LanesList allValues = nodes.get(output.values, fragment);
  Lanes guards = nodes.get(*output.guard, fragment);

  // Lanes that are valid together, such as those of one row, keep their wide accesses. Along an
  // axis that the output does not span, all lanes are the same update.
  std::map<int64_t, SmallVector<size_t>> groups;
  for (size_t lane : llvm::seq(fragment.size()))
    if (llvm::all_of(kAxes, [&](AxisId axis) {
          return output.spans[axis] || fragment.getPlace(lane, axis) == 0;
        }))
      groups[guards.picks[lane]].push_back(lane);

  for (ArrayRef<size_t> lanes : llvm::make_second_range(groups)) {
    auto offsets = llvm::map_to_vector(lanes, [&](size_t lane) { return allOffsets[lane]; });
    LanesList values = llvm::map_to_vector<2>(allValues, [&](const Lanes &value) {
      return value.select(lanes.size(), [&](size_t i) { return lanes[i]; });
    });
    bool isCertain = part.graph.getKnownTruth(*output.guard) == true;
    b.guard(isCertain ? nullptr : b.getScalar(guards[lanes.front()]), [&] {
      if (!output.combiner.results.empty() && output.order == Output::Atomic) {
        for (auto [lane, offset] : llvm::enumerate(offsets))
          updateAtomically(b, memory, nodes, part.graph, output.combiner,
                           memrefs[output.buffers.front()], b.emit(offset),
                           b.getScalar(values.front()[lane]));
        return;
      }
      if (!output.combiner.results.empty()) {
        LanesList old;
        for (auto [buffer, value] : llvm::zip_equal(output.buffers, values))
          old.push_back(
              memory.fromStorage(b.pack(memory.load(memrefs[buffer], offsets, /*allOrNone=*/true)),
                                 getElementTypeOrSelf(value.data)));
        values = nodes.combine(output.combiner, old, values);
      }
      for (auto [buffer, value] : llvm::zip_equal(output.buffers, values))
        memory.store(memrefs[buffer], offsets, memory.toStorage(value).getElements());
    });
  }
}
