#include "LimitEmitter.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

using namespace mlir;
using namespace hlogpu;

LimitEmitter::LimitEmitter(ThreadBuilder &b, NodeEmitter &nodes, const Part &part)
    : b(b), part(part) {
  std::array<bool, 2> isOrdered = {};
  for (NodeId id : part.graph.collect(part.getRoots()))
    if (part.graph[id].isCooperative()) {
      cooperates[part.getAxisOf(id)] = true;
      (part.graph[id].isOrdered() ? isOrdered : reduces)[part.getAxisOf(id)] = true;
    }
  std::array limits = findLimits(part);
  Fragment anywhere{{Step{Indices(1)}, Step{Indices(1)}}};
  for (AxisId axis : kAxes) {
    int64_t extent = part.axes[axis].extent;
    for (const Limit &limit : limits[axis]) {
      int64_t most = limit.period ? limit.period : llvm::divideCeilSigned(extent, limit.stride);
      int64_t surelyLive = limit.period ? 0 : part.axes[axis].surelyLive;
      auto clampSize = [&](int64_t least) {
        Value size = b.getDense(nodes.get(limit.size, anywhere));
        size = arith::MaxSIOp::create(b, size, arith::ConstantIntOp::create(b, least, 32));
        size = arith::MinSIOp::create(
            b, size, arith::ConstantIntOp::create(b, std::min<int64_t>(most, INT32_MAX), 32));
        return b.bind(Element{size}, {std::clamp(surelyLive / limit.stride, least, most), most});
      };
      bounds[axis].push_back({limit, clampSize(1)});
      if (reduces[axis] && !isOrdered[axis] && !limit.period && !liveExtents[axis]) {
        liveExtents[axis] = min(clampSize(0) * limit.stride, extent);
        nodes.setLiveCondition(axis, limit.condition);
      }
    }
  }
}

IndexExpr LimitEmitter::min(const IndexExpr &x, const IndexExpr &y) {
  if (std::optional<bool> isOrdered = b.algebra.isNonNegative(y - x))
    return *isOrdered ? x : y;
  Interval one = b.algebra.getRange(x), other = b.algebra.getRange(y);
  Value first = b.emit(x);
  return b.bind(arith::MinSIOp::create(b, first, b.emit(y)).getResult(),
                {std::min(one.min, other.min), std::min(one.max, other.max)});
}

Value LimitEmitter::hasWork(AxisId axis, const IndexExpr &start, int64_t length, bool onlyMinor) {
  Value all;
  for (const auto &[limit, size] : bounds[axis]) {
    if (limit.period ? limit.period * limit.stride <= length : onlyMinor)
      continue;
    IndexExpr first = b.algebra.floorDiv(start, limit.stride);
    IndexExpr place = limit.period ? b.algebra.mod(first, limit.period) : first;
    Value holds = b.emitTest(size - 1 - place);
    if (holds && limit.period) {
      // A stretch that starts in padding may reach the start of the next period.
      IndexExpr last = b.algebra.floorDiv(start + (length - 1), limit.stride);
      Value wraps = b.emitTest(place + last - first - limit.period);
      holds = wraps ? b.createOrFold<arith::OrIOp>(holds, wraps) : nullptr;
    }
    if (holds)
      all = all ? b.createOrFold<arith::AndIOp>(all, holds) : holds;
  }
  return all;
}

void LimitEmitter::guard(AxisId axis, const IndexExpr &tile, const IndexExpr &worker, int64_t head,
                         function_ref<void()> body) {
  // Every block of a reduction owes a partial result.
  if (bounds[axis].empty() || reduces[axis])
    return body();
  const Axis &along = part.axes[axis];
  IndexExpr start = tile * along.getTile();
  int64_t length = along.getTile() + head;
  // Threads also share the elements that fill no vector, and the updates of a scatter.
  if (!part.isCooperative() && head == 0 && along.extent % along.split.vector == 0 &&
      part.countGuarded() == 0) {
    start = start + worker * along.split.vector;
    length -= (along.getWorkers() - 1) * along.split.vector;
  }
  b.guard(hasWork(axis, start, length, /*onlyMinor=*/false), body);
}

IndexExpr LimitEmitter::getLastBlock(AxisId axis) {
  IndexExpr last = part.axes[axis].split.blocks - 1;
  for (const auto &[limit, size] : bounds[axis])
    if (!reduces[axis])
      last = min(last, b.algebra.floorDiv(size * limit.stride - 1, part.axes[axis].getTile()));
  return last;
}

IndexExpr LimitEmitter::countTrips(AxisId axis, const IndexExpr &first, int64_t stride) {
  IndexExpr trips = part.axes[axis].getTrips();
  for (const auto &[limit, size] : bounds[axis]) {
    if (limit.period)
      continue;
    IndexExpr last = b.algebra.floorDiv(size * limit.stride - 1, part.axes[axis].getTile());
    trips = min(trips, b.algebra.floorDiv(last - first, stride) + 1);
  }
  return trips;
}

SmallVector<Value> LimitEmitter::guardTrip(AxisId axis, const IndexExpr &tile, int64_t head,
                                           ValueRange state,
                                           function_ref<SmallVector<Value>(ValueRange)> body) {
  int64_t length = part.axes[axis].getTile();
  Value condition = hasWork(axis, tile * length, length + head, /*onlyMinor=*/true);
  if (!condition)
    return body(state);
  auto branch = scf::IfOp::create(b, state.getTypes(), condition, /*addThenBlock=*/true,
                                  /*addElseBlock=*/true);
  OpBuilder::InsertionGuard restore(b);
  b.setInsertionPointToStart(branch.thenBlock());
  scf::YieldOp::create(b, body(state));
  b.setInsertionPointToStart(branch.elseBlock());
  scf::YieldOp::create(b, state);
  return branch.getResults();
}

std::optional<IndexExpr> LimitEmitter::getLastVector(AxisId axis) {
  for (const auto &[limit, size] : bounds[axis])
    if (!limit.period && cooperates[axis])
      return b.algebra.floorDiv(size * limit.stride - 1, part.axes[axis].split.vector);
  return std::nullopt;
}

Value LimitEmitter::fitsIn(AxisId axis, int64_t extent) {
  Value any = arith::ConstantOp::create(b, b.getBoolAttr(false));
  for (const auto &[limit, size] : bounds[axis])
    if (Value fits = limit.period ? nullptr : b.emitTest(extent - size * limit.stride))
      any = b.createOrFold<arith::OrIOp>(any, fits);
  return any;
}

void LimitEmitter::confine(AxisId axis, const IndexExpr &number, Step &step) {
  const Axis &along = part.axes[axis];
  std::optional<IndexExpr> last = getLastVector(axis);
  if (!last || along.getTile() == along.split.vector)
    return;
  IndexExpr moved = (min(number, *last) - number) * along.split.vector;
  for (IndexExpr &position : step.positions)
    position = position + moved;
  step.validity = min(step.validity, *last - number);
}
