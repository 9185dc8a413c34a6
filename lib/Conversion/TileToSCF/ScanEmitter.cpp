#include "ScanEmitter.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"

using namespace mlir;
using namespace hlogpu;

void ScanEmitter::addCarry(NodeId scan, const Step &across) {
  for (NodeId value : part.graph[scan].operands)
    carries[{scan, across.number}].values.push_back(Lanes::splat(
        arith::ConstantOp::create(b, b.getZeroAttr(part.graph[value].type)), across.size()));
}

SmallVector<Value> ScanEmitter::getState() {
  SmallVector<Value> state;
  for (const Sum &carry : llvm::make_second_range(carries))
    for (const Lanes &value : carry.values)
      state.push_back(b.getDense(value));
  return state;
}

void ScanEmitter::setState(ValueRange state, Value isLaterTrip) {
  auto next = state.begin();
  for (Sum &carry : llvm::make_second_range(carries)) {
    for (Lanes &value : carry.values)
      value = Lanes::of(*next++);
    carry.exists = isLaterTrip;
  }
}

void ScanEmitter::runGroup(function_ref<void()> run) {
  auto earlier = carries, outer = bases;
  for (const auto &[key, carry] : earlier)
    bases[key] = append(key.first, bases[key], carry);
  run();
  for (auto &[key, carry] : carries)
    carry = append(key.first, earlier[key], carry);
  bases = std::move(outer);
}

ScanEmitter::Sum ScanEmitter::append(NodeId scan, const Sum &earlier, const Sum &later) {
  if (earlier.values.empty() || later.values.empty())
    return later.values.empty() ? earlier : later;
  Sum sum{nodes.combine(part.graph[scan].lambda, earlier.values, later.values)};
  sum.values = nodes.select(earlier.exists, sum.values, later.values);
  sum.values = nodes.select(later.exists, sum.values, earlier.values);
  if (earlier.exists && later.exists)
    sum.exists = arith::OrIOp::create(b, earlier.exists, later.exists);
  return sum;
}

std::array<SmallVector<ScanEmitter::Sum>, 2>
ScanEmitter::combineThreads(NodeId scan, ArrayRef<Sum> sums, const IndexExpr &worker) {
  AxisId axis = part.getAxisOf(scan);
  if (part.axes[axis].split.threads == 1)
    return {SmallVector<Sum>(sums.size()), SmallVector<Sum>(sums)};
  auto lists = llvm::map_to_vector(sums, std::mem_fn(&Sum::values));
  SmallVector<Value> inputs = nodes.concatenate(lists);
  TypeRange types = ValueRange(inputs).getTypes();
  int64_t threads = part.axes[axis].split.threads;
  bool isBackward = part.graph[scan].isBackwardScan();
  auto op =
      kernel::PrefixOp::create(b, types, types, inputs, threads, part.getStride(axis), isBackward);
  nodes.buildCombiner(op.getCombiner(), scan);

  std::array<SmallVector<Sum>, 2> results;
  Value isLater = b.emitTest(isBackward ? threads - 2 - worker : worker - 1);
  for (const LanesList &prefix : NodeEmitter::split(op.getPrefixes(), lists))
    results[0].push_back({prefix, isLater});
  for (const LanesList &total : NodeEmitter::split(op.getTotals(), lists))
    results[1].push_back({total});
  return results;
}

ScanEmitter::Sum ScanEmitter::combineExisting(NodeId scan, const Sum &sum) {
  AxisId axis = part.getAxisOf(scan);
  LanesList flagged = sum.values;
  flagged.push_back(Lanes::splat(sum.exists, flagged.front().size()));
  SmallVector<Value> inputs = nodes.concatenate(flagged);
  TypeRange types = ValueRange(inputs).getTypes();
  auto op = kernel::PrefixOp::create(b, types, types, inputs, part.axes[axis].split.threads,
                                     part.getStride(axis));
  auto toSum = [&](ValueRange values) -> Sum {
    return {llvm::map_to_vector<2>(values.drop_back(), Lanes::of), b.getScalar({values.back()})};
  };
  {
    OpBuilder::InsertionGuard restore(b);
    Block *block = b.createBlock(&op.getCombiner());
    for (Value input : llvm::concat<Value>(inputs, inputs))
      block->addArgument(getElementTypeOrSelf(input), b.getLoc());
    ValueRange arguments = block->getArguments();
    Sum both = append(scan, toSum(arguments.take_front(inputs.size())),
                      toSum(arguments.take_back(inputs.size())));
    SmallVector<Value> results = nodes.concatenate(both.values);
    results.push_back(both.exists);
    kernel::YieldOp::create(b, results);
  }
  return toSum(op.getTotals());
}

/// The last block waits until the others have looked back. Their reads are over by the barrier,
/// so their count needs no fence.
void ScanEmitter::clearCounters(const LookBack &plan, const Indices &blocks,
                                const Indices &workers) {
  AxisId axis = part.getAxisOf(plan.scan);
  int64_t entries = plan.starts.back();
  IndexExpr last = limits.getLastBlock(axis);
  IndexExpr first = plan.firstCounter + blocks[other(axis)] * (entries + 1);
  IndexExpr thread = workers[kOuter] * part.getStride(kOuter) + workers[kInner];
  auto constant = [&](int64_t value) { return arith::ConstantIntOp::create(b, value, 32); };
  gpu::BarrierOp::create(b);
  b.guard(b.emitTest({thread * -1, last - 1 - blocks[axis]}), [&] {
    memref::AtomicRMWOp::create(b, arith::AtomicRMWKind::addi, constant(1), memrefs.back(),
                                b.emit(first + entries));
  });
  b.guard(b.emitTest(blocks[axis] - last), [&] {
    kernel::AwaitOp::create(b, memrefs.back(), b.emit(first + entries),
                            b.createOrFold<arith::IndexCastOp>(b.getI32Type(), b.emit(last)));
    gpu::BarrierOp::create(b);
    b.loop(entries / part.getThreads() + 1, {}, [&](const IndexExpr &trip, ValueRange) {
      IndexExpr counter = trip * part.getThreads() + thread;
      b.guard(b.emitTest(entries - counter), [&] {
        memref::StoreOp::create(b, constant(0), memrefs.back(), b.emit(first + counter));
      });
      return SmallVector<Value>();
    });
  });
}

ScanEmitter::Sum ScanEmitter::lookBack(const LookBack &plan, const Sum &own, const Indices &blocks,
                                       const Indices &workers) {
  AxisId axis = part.getAxisOf(plan.scan), across = other(axis);
  int64_t entries = plan.starts.back(), writers = part.axes[across].split.threads;
  const IndexExpr &worker = workers[axis];
  auto getCounter = [&](const IndexExpr &entry) {
    return b.emit(plan.firstCounter + blocks[across] * (entries + 1) + entry);
  };
  auto getSlots = [&](const IndexExpr &entry) {
    IndexExpr writer = (blocks[across] * entries + entry) * writers + workers[across];
    return llvm::map_to_vector(llvm::seq<int64_t>(own.values.front().size()),
                               [&](int64_t lane) { return writer * plan.lanes + lane; });
  };
  // Combines one entry for each worker for which `exists` holds.
  auto gather = [&](const IndexExpr &entry, Value exists) {
    b.guard(exists, [&] {
      kernel::AwaitOp::create(b, memrefs.back(), getCounter(entry),
                              arith::ConstantIntOp::create(b, writers, 32));
    });
    Sum sum{{}, exists};
    for (auto [buffer, like] : llvm::zip_equal(plan.buffers, own.values))
      sum.values.push_back(
          memory.fromStorage(b.pack(memory.load(memrefs[buffer], getSlots(entry), true)),
                             getElementTypeOrSelf(like.data)));
    return combineExisting(plan.scan, sum);
  };

  std::function<void(int64_t, IndexExpr, Sum)> publish = [&](int64_t level, const IndexExpr &number,
                                                             const Sum &sum) {
    IndexExpr entry = plan.starts[level] + number;
    // The last worker is the least likely to have an entry to wait for.
    b.guard(b.emitTest(worker + 1 - part.axes[axis].split.threads), [&] {
      for (auto [buffer, value] : llvm::zip_equal(plan.buffers, sum.values))
        memory.store(memrefs[buffer], getSlots(entry), memory.toStorage(value).getElements());
      kernel::SignalOp::create(b, b.getI32Type(), memrefs.back(), getCounter(entry));
    });
    int64_t siblings = plan.radix - 1;
    if (level + 1 < plan.getLevels())
      b.guard(b.emitTest(b.algebra.mod(number, plan.radix) - siblings), [&] {
        Sum earlier = gather(entry - siblings + worker, b.emitTest(siblings - 1 - worker));
        publish(level + 1, b.algebra.floorDiv(number, plan.radix),
                append(plan.scan, {earlier.values}, sum));
      });
  };
  publish(0, blocks[axis], own);

  // Each level has `radix` workers, the highest level first.
  Value entry = b.emit(0), exists = arith::ConstantOp::create(b, b.getBoolAttr(false));
  IndexExpr number = blocks[axis];
  for (int64_t level : llvm::seq(plan.getLevels())) {
    IndexExpr place = worker - (plan.getLevels() - 1 - level) * plan.radix;
    IndexExpr digit = b.algebra.mod(number, plan.radix);
    Value isMine = b.emitTest({place, digit - 1 - place});
    entry = arith::SelectOp::create(b, isMine, b.emit(plan.starts[level] + number - digit + place),
                                    entry);
    exists = arith::OrIOp::create(b, exists, isMine);
    number = b.algebra.floorDiv(number, plan.radix);
  }
  Sum before = gather(b.bind(entry, {0, entries - 1}), exists);
  clearCounters(plan, blocks, workers);
  return before;
}

void ScanEmitter::run(NodeId scan, MutableArrayRef<Fragment> steps, const Indices &blocks,
                      const Indices &workers) {
  AxisId axis = part.getAxisOf(scan), across = other(axis);
  bool isBackward = part.graph[scan].isBackwardScan();
  auto ordered = llvm::to_vector(llvm::make_pointer_range(steps));
  if (isBackward)
    std::ranges::reverse(ordered);
  auto fragments = llvm::make_pointee_range(ordered);
  auto getRank = [&](const Fragment &fragment, size_t place) {
    return isBackward ? fragment.steps[axis].size() - 1 - place : place;
  };
  // For each fragment, the sums up to each of its places along the axis.
  SmallVector<SmallVector<Sum>> running;
  SmallVector<Sum> ends;
  for (Fragment &fragment : fragments) {
    LanesList values = nodes.get(part.graph[scan].operands, fragment);
    Sum sum;
    running.emplace_back();
    for (size_t place : llvm::seq(fragment.steps[axis].size())) {
      sum = append(scan, sum, {llvm::map_to_vector<2>(values, [&](const Lanes &value) {
                     return value.select(fragment.steps[across].size(), [&](size_t i) {
                       return fragment.getLane(axis, getRank(fragment, place), i);
                     });
                   })});
      running.back().push_back(sum);
    }
    ends.push_back(sum);
  }

  auto [prefixes, totals] = combineThreads(scan, ends, workers[axis]);
  std::map<std::pair<NodeId, unsigned>, Sum> withinSweep;
  for (const LookBack &plan : part.lookBacks) {
    if (plan.scan != scan)
      continue;
    for (auto [fragment, total] : llvm::zip_equal(fragments, totals)) {
      Sum &sum = withinSweep[{scan, fragment.steps[across].number}];
      sum = append(scan, sum, total);
    }
    auto lists = llvm::map_to_vector(withinSweep, [](auto &entry) { return entry.second.values; });
    Sum before = lookBack(plan, {llvm::map_to_vector<2>(nodes.concatenate(lists), Lanes::of)},
                          blocks, workers);
    for (auto [entry, values] :
         llvm::zip_equal(withinSweep, NodeEmitter::split(nodes.concatenate(before.values), lists)))
      entry.second = {values, before.exists};
  }
  for (auto [fragment, sums, prefix, total] :
       llvm::zip_equal(fragments, running, prefixes, totals)) {
    std::pair key(scan, fragment.steps[across].number);
    Sum &carry = carries.contains(key) ? carries[key] : withinSweep[key];
    Sum before = append(scan, bases[key], append(scan, carry, prefix));
    carry = append(scan, carry, total);
    for (Sum &sum : sums)
      sum = append(scan, before, sum);
    LanesList results;
    for (size_t number : llvm::seq(total.values.size()))
      results.push_back(b.pack(llvm::map_to_vector(llvm::seq(fragment.size()), [&](size_t lane) {
        return sums[getRank(fragment, fragment.getPlace(lane, axis))]
            .values[number][fragment.getPlace(lane, across)];
      })));
    nodes.setResults(scan, fragment, results);
  }
}

void hlogpu::emitSort(ThreadBuilder &b, NodeEmitter &nodes, const Part &part, NodeId sort,
                      MutableArrayRef<Fragment> fragments) {
  const Node &node = part.graph[sort];
  AxisId axis = part.getAxisOf(sort);
  SmallVector<LanesList> lists;
  for (Fragment &fragment : fragments) {
    LanesList items = nodes.get(node.operands, fragment);
    LanesList last = llvm::map_to_vector<2>(items, [&](const Lanes &item) {
      auto type = cast<IntegerType>(getElementTypeOrSelf(item.data));
      return Lanes::splat(arith::ConstantIntOp::create(b, type, APInt::getAllOnes(type.getWidth())),
                          item.size());
    });
    lists.push_back(nodes.select(b.emitTest(fragment.steps[axis].validity), items, last));
  }
  SmallVector<Value> inputs = nodes.concatenate(lists);
  const Split &split = part.axes[axis].split;
  auto op =
      kernel::NetworkOp::create(b, ValueRange(inputs).getTypes(), inputs, split.threads,
                                part.getStride(axis), split.vector, node.number, !!node.attribute);
  nodes.buildCombiner(op.getComparator(), sort);
  for (auto [fragment, items] :
       llvm::zip_equal(fragments, NodeEmitter::split(op.getResults(), lists)))
    nodes.setResults(sort, fragment, items);
}
