#include "ScatterEmitter.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/Matchers.h"
#include "llvm/ADT/StringSwitch.h"

#include <bit>
#include <numeric>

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
      .Case("xori", xori)
      .Case("maximumf", maximumf)
      .Case("minimumf", minimumf)
      .Case("maxsi", maxs)
      .Case("maxui", maxu)
      .Case("minsi", mins)
      .Case("minui", minu)
      .Default(std::nullopt);
}

ScatterEmitter::ScatterEmitter(ThreadBuilder &b, MemoryEmitter &memory, NodeEmitter &nodes,
                               const Part &part, const Output &output, ArrayRef<Value> memrefs,
                               const TargetInfo &target, const IndexExpr &outerBlock,
                               const IndexExpr &thread)
    : b(b), memory(memory), nodes(nodes), part(part), output(output), memrefs(memrefs),
      target(target), thread(thread), result(memrefs[output.buffers.front()]),
      size(cast<MemRefType>(result.getType()).getNumElements()),
      origin(outerBlock * (output.window % size)) {
  int64_t count = output.slots ? output.slots : output.window * output.copies;
  if (!count)
    return;
  auto share = [&](Type element) {
    auto space = b.getAttr<gpu::AddressSpaceAttr>(gpu::AddressSpace::Workgroup);
    return memref::AllocaOp::create(b, MemRefType::get(count, element, AffineMap(), space));
  };
  copies = share(getElementTypeOrSelf(result));
  if (output.slots)
    owners = share(b.getI32Type());
  Value neutral =
      b.getDense(memory.toStorage(Lanes::of(arith::ConstantOp::create(b, output.neutral))));
  forEachSlot(count, [&](const IndexExpr &slot) {
    memref::StoreOp::create(b, neutral, copies, b.emit(slot));
    if (owners)
      memref::StoreOp::create(b, arith::ConstantIntOp::create(b, -1, 32), owners, b.emit(slot));
  });
  gpu::BarrierOp::create(b);
}

void ScatterEmitter::finish() {
  if (!copies)
    return;
  gpu::BarrierOp::create(b);
  forEachSlot(owners ? output.slots : output.window, [&](IndexExpr offset) {
    Value total;
    // Neighbouring threads start at different copies, which lie in different banks.
    int64_t count = owners ? 1 : output.copies;
    for (int64_t copy : llvm::seq(count)) {
      IndexExpr slot = offset * count + b.algebra.mod(thread + copy, count);
      Value stored = memref::LoadOp::create(b, copies, b.emit(slot));
      Value value = b.getDense(memory.fromStorage(Lanes::of(stored), output.neutral.getType()));
      total = total ? combine(total, value) : value;
    }
    if (owners)
      offset = b.bind(Element{memref::LoadOp::create(b, owners, b.emit(offset))}, {0, size - 1});
    Type bits = b.getIntegerType(total.getType().getIntOrFloatBitWidth());
    Value found = b.createOrFold<arith::BitcastOp>(bits, total);
    Value neutral =
        b.createOrFold<arith::BitcastOp>(bits, arith::ConstantOp::create(b, output.neutral));
    b.guard(arith::CmpIOp::create(b, arith::CmpIPredicate::ne, found, neutral),
            [&] { updateElement(result, origin + offset, total); });
  });
}

Value ScatterEmitter::combine(Value earlier, Value later) {
  return b.getDense(nodes.combine(output.combiner, Lanes::of(earlier), Lanes::of(later)).front());
}

void ScatterEmitter::forEachSlot(int64_t count, function_ref<void(const IndexExpr &)> body) {
  b.loop(llvm::divideCeilSigned(count, part.getThreads()), {},
         [&](const IndexExpr &trip, ValueRange) {
           IndexExpr slot = trip * part.getThreads() + thread;
           b.guard(b.emitTest(count - 1 - slot), [&] { body(slot); });
           return SmallVector<Value>();
         });
}

int64_t ScatterEmitter::getAtomicWidth(Value buffer) const {
  Type element = getElementTypeOrSelf(buffer);
  if (buffer != result || element.isF64() ||
      matchAtomic(part.graph, output.combiner) != arith::AtomicRMWKind::addf)
    return 1;
  return std::max<int64_t>(1, 8 * target.atomicAddBytes / element.getIntOrFloatBitWidth());
}

void ScatterEmitter::updateElement(Value buffer, const IndexExpr &offset, Value value) {
  // The hardware adds 16-bit floats in pairs, so a single one gets the neutral element beside it.
  if (getAtomicWidth(buffer) > 1 && value.getType().getIntOrFloatBitWidth() == 16 &&
      size % 2 == 0) {
    IndexExpr half = b.algebra.mod(offset, 2);
    Value neutral = arith::ConstantOp::create(b, output.neutral), isHigh = b.emitTest(half - 1);
    Element low{neutral}, high{value};
    if (isHigh) {
      low = {arith::SelectOp::create(b, isHigh, neutral, value)};
      high = {arith::SelectOp::create(b, isHigh, value, neutral)};
    }
    Value pair = b.getDense(b.pack({low, high}));
    kernel::AtomicAddOp::create(b, pair, buffer, b.emit(offset - half));
    return;
  }
  if (std::optional<arith::AtomicRMWKind> kind = matchAtomic(part.graph, output.combiner)) {
    memref::AtomicRMWOp::create(b, *kind, value, buffer, b.emit(offset));
    return;
  }
  auto atomic = memref::GenericAtomicRMWOp::create(b, buffer, b.emit(offset));
  OpBuilder::InsertionGuard restore(b);
  b.setInsertionPointToStart(atomic.getBody());
  Lanes old = memory.fromStorage(Lanes::of(atomic.getCurrentValue()), value.getType());
  Value updated = combine(b.getDense(old), value);
  memref::AtomicYieldOp::create(b, b.getDense(memory.toStorage(Lanes::of(updated))));
}

/// Neighbours get neighbouring slots, and so do elements that lie a whole table apart. The update
/// that claims a slot still goes to the result, so that evenly spread ones are not held up.
void ScatterEmitter::updateThroughTable(const IndexExpr &offset, Value value) {
  IndexExpr slot = b.algebra.mod(offset + b.algebra.floorDiv(offset, output.slots), output.slots);
  Value own = b.createOrFold<arith::IndexCastOp>(b.getI32Type(), b.emit(offset));
  Value none = arith::ConstantIntOp::create(b, -1, 32);
  auto equals = [&](Value x, Value y) {
    return arith::CmpIOp::create(b, arith::CmpIPredicate::eq, x, y);
  };
  auto claim = memref::GenericAtomicRMWOp::create(b, owners, b.emit(slot));
  auto branch = scf::IfOp::create(b, equals(claim, own), /*withElseRegion=*/true);
  OpBuilder::InsertionGuard restore(b);
  b.setInsertionPointToStart(claim.getBody());
  Value owner = claim.getCurrentValue();
  memref::AtomicYieldOp::create(b, arith::SelectOp::create(b, equals(owner, none), own, owner));
  b.setInsertionPointToStart(branch.thenBlock());
  updateElement(copies, slot, value);
  b.setInsertionPointToStart(branch.elseBlock());
  updateElement(result, offset, value);
}

void ScatterEmitter::updateAtomically(const Indices &offsets, const Lanes &values) {
  for (size_t first = 0, width = 1; first < offsets.size(); first += width) {
    const IndexExpr &offset = offsets[first];
    if (owners) {
      updateThroughTable(offset, b.getScalar(values[first]));
      continue;
    }
    if (copies) {
      updateElement(copies,
                    (offset - origin) * output.copies + b.algebra.mod(thread, output.copies),
                    b.getScalar(values[first]));
      continue;
    }
    size_t most = std::gcd(offset.getDivisor(), getAtomicWidth(result));
    for (width = 1; width < most && first + width < offsets.size() &&
                    offsets[first + width] == offset + int64_t(width);)
      ++width;
    width = std::bit_floor(width);
    Value chunk = b.getDense(values.select(width, [&](size_t lane) { return first + lane; }));
    if (width == 1)
      updateElement(result, offset, chunk);
    else
      kernel::AtomicAddOp::create(b, chunk, result, b.emit(offset));
  }
}

/// The run that is open where this thread's updates start, from the lanes of the warp before it.
/// A stretch of updates is summed up as its last run, and whether that is all of it.
ScatterEmitter::Run ScatterEmitter::getRunBefore(ArrayRef<Run> updates) {
  using Stretch = SmallVector<Value, 3>;
  auto append = [&](ValueRange earlier, ValueRange later) -> Stretch {
    Value isSame = arith::CmpIOp::create(b, arith::CmpIPredicate::eq, earlier[0], later[0]);
    Value goesOn = b.createOrFold<arith::AndIOp>(isSame, later[2]);
    Value sum = arith::SelectOp::create(b, goesOn, combine(earlier[1], later[1]), later[1]);
    return {later[0], sum, b.createOrFold<arith::AndIOp>(goesOn, earlier[2])};
  };
  Value yes = arith::ConstantOp::create(b, b.getBoolAttr(true));
  Stretch own;
  for (const Run &update : updates) {
    Stretch next{update.key, update.value, yes};
    own = own.empty() ? next : append(own, next);
  }
  TypeRange types = ValueRange(own).getTypes();
  auto prefix = kernel::PrefixOp::create(b, types, types, own, target.warpSize, /*stride=*/1);
  {
    OpBuilder::InsertionGuard restore(b);
    Block *block = b.createBlock(&prefix.getCombiner());
    for (Value like : llvm::concat<Value>(own, own))
      block->addArgument(like.getType(), b.getLoc());
    kernel::YieldOp::create(b, append(block->getArguments().take_front(own.size()),
                                      block->getArguments().take_back(own.size())));
  }
  Value none = arith::ConstantIntOp::create(b, own[0].getType(), -1);
  Value isLater = b.emitTest(b.algebra.mod(thread, target.warpSize) - 1);
  return {arith::SelectOp::create(b, isLater, prefix.getPrefixes()[0], none),
          prefix.getPrefixes()[1]};
}

Value ScatterEmitter::isKept(const Run &run) {
  Value zero = arith::ConstantIntOp::create(b, run.key.getType(), 0);
  return arith::CmpIOp::create(b, arith::CmpIPredicate::sge, run.key, zero);
}

/// Whether more than a few lanes of the warp go on with the offset at which the one before ends.
Value ScatterEmitter::hasRuns(ArrayRef<Run> updates) {
  constexpr int64_t kFewLanes = 4;
  auto word = [&](int64_t value) { return arith::ConstantIntOp::create(b, value, 32); };
  auto getLowWord = [&](Value x) {
    return x.getType().isInteger(32) ? x : arith::TruncIOp::create(b, b.getI32Type(), x);
  };
  Value before = gpu::ShuffleOp::create(b, getLowWord(updates.back().key), 1,
                                        int32_t(target.warpSize), gpu::ShuffleMode::UP)
                     .getShuffleResult();
  Value goesOn =
      arith::CmpIOp::create(b, arith::CmpIPredicate::eq, before, getLowWord(updates.front().key));
  goesOn = arith::AndIOp::create(b, goesOn, isKept(updates.front()));
  Value alike =
      kernel::MatchOp::create(b, b.getIntegerType(target.warpSize),
                              arith::ExtUIOp::create(b, b.getI32Type(), goesOn), /*bits=*/1);
  alike = getLowWord(math::CtPopOp::create(b, alike));
  Value count = arith::SelectOp::create(b, goesOn, alike,
                                        arith::SubIOp::create(b, word(target.warpSize), alike));
  return arith::CmpIOp::create(b, arith::CmpIPredicate::sgt, count, word(kFewLanes));
}

/// Makes one atomic update for each run of equal offsets in a thread, or in a warp where that has
/// many. The thread that finds its end makes it.
void ScatterEmitter::updateRuns(ArrayRef<Run> updates) {
  Value isShared = hasRuns(updates);
  SmallVector<Value> alone{arith::ConstantIntOp::create(b, updates[0].key.getType(), -1),
                           updates[0].value};
  auto branch =
      scf::IfOp::create(b, ValueRange(alone).getTypes(), isShared, /*withElseRegion=*/true);
  b.setInsertionPointToStart(branch.thenBlock());
  Run before = getRunBefore(updates);
  scf::YieldOp::create(b, ValueRange{before.key, before.value});
  b.setInsertionPointToStart(branch.elseBlock());
  scf::YieldOp::create(b, alone);
  b.setInsertionPointAfter(branch);
  Run open{branch.getResult(0), branch.getResult(1)};
  auto closeIf = [&](Value hasEnded) {
    b.guard(arith::AndIOp::create(b, hasEnded, isKept(open)), [&] {
      updateAtomically({b.bind(Element{open.key}, {0, size - 1})}, Lanes::of(open.value));
    });
  };
  for (const Run &update : updates) {
    Value differs = arith::CmpIOp::create(b, arith::CmpIPredicate::ne, open.key, update.key);
    closeIf(differs);
    open = {update.key,
            arith::SelectOp::create(b, differs, update.value, combine(open.value, update.value))};
  }
  Value isLast = b.emitTest(b.algebra.mod(thread, target.warpSize) - (target.warpSize - 1));
  closeIf(arith::SelectOp::create(b, isShared, isLast,
                                  arith::ConstantOp::create(b, b.getBoolAttr(true))));
}

/// Whether all rows of `width` lanes lie alike, each at a place that only the run knows, and each
/// is kept or dropped as a whole.
static bool areLooseRows(ArrayRef<IndexExpr> offsets, const Lanes &guards, size_t width) {
  return offsets.size() > width &&
         offsets[0].getVariablePart() != offsets[width].getVariablePart() &&
         llvm::all_of(llvm::seq(offsets.size()), [&](size_t lane) {
           size_t first = lane - lane % width;
           return guards.picks[lane] == guards.picks[first] &&
                  offsets[lane] - offsets[first] == offsets[lane - first] - offsets[0];
         });
}

/// Makes one atomic update for each run of a thread's rows that go to the same place.
void ScatterEmitter::updateRows(ArrayRef<IndexExpr> offsets, const Lanes &values,
                                ArrayRef<Value> conditions) {
  size_t width = offsets.size() / conditions.size();
  auto both = [&](Value x, Value y) { return x && y ? arith::AndIOp::create(b, x, y) : x ? x : y; };
  Lanes sum;
  Value goesOn;
  for (auto [row, exists] : llvm::enumerate(conditions)) {
    ArrayRef<IndexExpr> own = offsets.slice(row * width, width);
    Lanes next = values.select(width, [&](size_t lane) { return row * width + lane; });
    sum =
        row ? nodes.select(goesOn, nodes.combine(output.combiner, sum, next), next).front() : next;
    Value ends;
    if (row + 1 < conditions.size()) {
      Value place = b.emit(own.front());
      goesOn = arith::CmpIOp::create(b, arith::CmpIPredicate::eq, place,
                                     b.emit(offsets[(row + 1) * width]));
      goesOn = both(goesOn, both(exists, conditions[row + 1]));
      ends = arith::XOrIOp::create(b, goesOn, arith::ConstantOp::create(b, b.getBoolAttr(true)));
    }
    b.guard(both(exists, ends), [&] { updateAtomically(Indices(own), sum); });
  }
}

void ScatterEmitter::updateInOrder(const Indices &offsets, LanesList values) {
  if (!output.combiner.results.empty()) {
    LanesList old;
    for (auto [buffer, value] : llvm::zip_equal(output.buffers, values))
      old.push_back(
          memory.fromStorage(b.pack(memory.load(memrefs[buffer], offsets, /*allOrNone=*/true)),
                             getElementTypeOrSelf(value.data)));
    values = nodes.combine(output.combiner, old, values);
  }
  for (auto [buffer, value] : llvm::zip_equal(output.buffers, values)) {
    memory.store(memrefs[buffer], offsets, memory.toStorage(value).getElements(),
                 /*mayCollide=*/output.order == Output::Atomic);
    if (output.order == Output::Serial)
      memory.forget(memrefs[buffer]);
  }
}

void ScatterEmitter::update(Fragment &fragment, Value exists) {
  Indices allOffsets = nodes.getIndices(output.offset, fragment);
  LanesList allValues = nodes.get(output.values, fragment);
  Lanes guards = nodes.get(*output.guard, fragment);
  for (AxisId id : kAxes)
    if (fragment.steps[id].isRagged && output.spans[id])
      guards = b.map({guards, nodes.testInside(fragment, id)},
                     [&](ValueRange x) { return arith::AndIOp::create(b, x[0], x[1]); });
  auto getCondition = [&](size_t lane) -> Value {
    Value isValid = b.getScalar(guards[lane]);
    if (matchPattern(isValid, m_One()))
      return exists;
    return exists ? arith::AndIOp::create(b, exists, isValid) : isValid;
  };
  // Along an axis that the output does not span, all lanes are the same update.
  auto distinct = llvm::filter_to_vector(llvm::seq(fragment.size()), [&](size_t lane) {
    return llvm::all_of(kAxes, [&](AxisId axis) {
      return output.spans[axis] || fragment.getPlace(lane, axis) == 0;
    });
  });

  // Neighbours may meet unless they lie in one window, or mostly have copies of their own.
  constexpr int64_t kManyCopies = 8;
  if (output.order == Output::Atomic && output.neutral && target.isGpu() &&
      output.copies < kManyCopies && getStride(part, output.offset, kInner) == 0) {
    Type type = b.getIntegerType(llvm::isInt<32>(size) ? 32 : 64);
    return updateRuns(llvm::map_to_vector(distinct, [&](size_t lane) {
      Value key = arith::IndexCastOp::create(b, type, b.emit(allOffsets[lane]));
      if (Value condition = getCondition(lane))
        key = arith::SelectOp::create(b, condition, key, arith::ConstantIntOp::create(b, type, -1));
      return Run{key, b.getScalar(allValues.front()[lane])};
    }));
  }

  if (size_t width = fragment.steps[kInner].size();
      output.order == Output::Atomic && output.neutral && distinct.size() == fragment.size() &&
      areLooseRows(allOffsets, guards, width))
    return updateRows(allOffsets, allValues.front(),
                      llvm::map_to_vector(llvm::seq(fragment.steps[kOuter].size()),
                                          [&](size_t row) { return getCondition(row * width); }));

  // Lanes that are valid together, such as those of one row, keep their wide accesses.
  std::map<int64_t, SmallVector<size_t>> groups;
  for (size_t lane : distinct) {
    if (output.order != Output::Serial) {
      groups[guards.picks[lane]].push_back(lane);
      continue;
    }
    // Serial updates go together only where each is known to follow the one before.
    SmallVector<size_t> *last = groups.empty() ? nullptr : &groups.rbegin()->second;
    bool follows = last && guards.picks[last->back()] == guards.picks[lane] &&
                   allOffsets[lane] == allOffsets[last->back()] + 1;
    (follows ? *last : groups[int64_t(lane)]).push_back(lane);
  }
  for (ArrayRef<size_t> lanes : llvm::make_second_range(groups)) {
    auto offsets = llvm::map_to_vector<4>(lanes, [&](size_t lane) { return allOffsets[lane]; });
    LanesList values = llvm::map_to_vector<2>(allValues, [&](const Lanes &value) {
      return value.select(lanes.size(), [&](size_t i) { return lanes[i]; });
    });
    b.guard(getCondition(lanes.front()), [&] {
      if (!output.combiner.results.empty() && output.order == Output::Atomic)
        updateAtomically(offsets, values.front());
      else
        updateInOrder(offsets, values);
    });
  }
}
