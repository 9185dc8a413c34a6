#include "ScanEmitter.h"

#include "mlir/Dialect/Arith/IR/Arith.h"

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
  auto op = kernel::PrefixOp::create(b, types, types, inputs, part.axes[axis].split.threads,
                                     part.getStride(axis));
  nodes.buildCombiner(op.getCombiner(), scan);

  std::array<SmallVector<Sum>, 2> results;
  Value isLater = b.emitTest(worker - 1);
  for (const LanesList &prefix : NodeEmitter::split(op.getPrefixes(), lists))
    results[0].push_back({prefix, isLater});
  for (const LanesList &total : NodeEmitter::split(op.getTotals(), lists))
    results[1].push_back({total});
  return results;
}

void ScanEmitter::run(NodeId scan, MutableArrayRef<Fragment> fragments, const IndexExpr &worker) {
  AxisId axis = part.getAxisOf(scan), across = other(axis);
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
                       return fragment.getLane(axis, place, i);
                     });
                   })});
      running.back().push_back(sum);
    }
    ends.push_back(sum);
  }

  auto [prefixes, totals] = combineThreads(scan, ends, worker);
  std::map<std::pair<NodeId, unsigned>, Sum> withinSweep;
  for (auto [fragment, sums, prefix, total] :
       llvm::zip_equal(fragments, running, prefixes, totals)) {
    std::pair key(scan, fragment.steps[across].number);
    Sum &carry = carries.contains(key) ? carries[key] : withinSweep[key];
    Sum before = append(scan, carry, prefix);
    carry = append(scan, carry, total);
    for (Sum &sum : sums)
      sum = append(scan, before, sum);
    LanesList results;
    for (size_t number : llvm::seq(total.values.size()))
      results.push_back(b.pack(llvm::map_to_vector(llvm::seq(fragment.size()), [&](size_t lane) {
        return sums[fragment.getPlace(lane, axis)].values[number][fragment.getPlace(lane, across)];
      })));
    nodes.setResults(scan, fragment, results);
  }
}
