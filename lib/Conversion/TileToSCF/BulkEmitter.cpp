//===- BulkEmitter.cpp - The factors of a product, by bulk copies ---------===//

#include "BulkEmitter.h"
#include "KeyEmitter.h"

using namespace mlir;
using namespace hlogpu;

Mbarriers::Mbarriers(const TileContext &context, int64_t count, int64_t arrivals)
    : array(allocateShared(context.b, count, 64)), b(context.b) {
  b.guard(b.emitTest(count - 1 - context.thread),
          [&] { kernel::GateOp::create(b, array, b.emit(context.thread), arrivals); });
}

void Mbarriers::arrive(const IndexExpr &number, bool isMulticast, bool publishes) const {
  kernel::ArriveOp::create(b, array, b.emit(number), /*alone=*/false, isMulticast, publishes);
  kernel::ScheduleBarrierOp::create(b);
}

void Mbarriers::pass(const IndexExpr &number, const IndexExpr &round) const {
  Value index = b.emit(number);
  kernel::PassOp::create(b, array, index, b.emit(b.algebra.mod(round, 2)));
}

/// Each map is built by another warp, since that takes about a microsecond.
Ring::Ring(const TileContext &context, ArrayRef<Factor> factors, int64_t base, int64_t stages,
           const IndexExpr &block, int64_t firstMap)
    : context(context), b(context.b), factors(factors), base(base), stages(stages),
      isFull(context, stages, std::ssize(factors)),
      isFree(context, stages, context.plan.getSumWarps() * context.plan.countSharers()) {
  constexpr int64_t kWords = kernel::kMapBytes / sizeof(int64_t);
  const ProductPlan &plan = context.plan;
  for (const Factor &factor : factors) {
    const Node &load = plan.part.graph[*factor.copied];
    kernel::SwizzledTile layout = plan.getLayout(factor);
    int64_t number = firstMap + std::ssize(maps);
    b.setLoc(load.loc);
    maps.push_back(kernel::TensorMapOp::create(
        b, b.getI64Type(), context.memrefs[load.number], context.memrefs[plan.scratch],
        b.emit((block * plan.countTiled() + number) * kWords), context.tiles,
        ArrayRef{factor.matrices->count, plan.axes[factor.getLines()].extent,
                 plan.axes[factor.getContiguous()].extent},
        ArrayRef{factor.matrices->stride, factor.matrices->pitch},
        ArrayRef{layout.lines, layout.length}, b.getI32IntegerAttr(int32_t(1 + number)),
        plan.tiling.multicasts[factor.kept == kColumn], plan.element.isF32()));
  }
}

Value Ring::emitSlot(size_t factor, const IndexExpr &filling) {
  auto getSize = [&](size_t number) { return context.plan.getLayout(factors[number]).getSize(); };
  int64_t before = llvm::sum_of(llvm::map_range(llvm::seq(factor), getSize));
  return b.emit(base + stages * before + b.algebra.mod(filling, stages) * getSize(factor));
}

/// A stage is free once the round before has been drained.
void Ring::fill(const IndexExpr &filling, const IndexExpr &tile) {
  IndexExpr stage = b.algebra.mod(filling, stages);
  isFree.pass(stage, b.algebra.floorDiv(filling, stages) - 1);
  for (auto [number, factor] : llvm::enumerate(factors)) {
    Fragment corner{{Step{Indices(1)}, Step{Indices(1)}}};
    IndexExpr start =
        MatrixEmitter(context, factor.getLines(), factor.getContiguous(), {factor.value})
            ->getIndices(*factor.copied, corner)
            .front();
    Value matrix = b.emit(b.algebra.floorDiv(start, factor.matrices->stride));
    Value line = b.emit(context.getStart(factor.getLines(), tile));
    Value position = b.emit(context.getStart(factor.getContiguous(), tile));
    Value slot = emitSlot(number, filling);
    b.setLoc(maps[number].getLoc());
    kernel::BulkCopyOp::create(b, maps[number], matrix, line, position, slot, isFull.array,
                               b.emit(stage));
  }
}

SmallVector<Value, 2> Ring::take(const IndexExpr &filling) {
  isFull.pass(b.algebra.mod(filling, stages), b.algebra.floorDiv(filling, stages));
  return llvm::map_to_vector<2>(llvm::seq(factors.size()),
                                [&](size_t factor) { return emitSlot(factor, filling); });
}

void Ring::release(const IndexExpr &filling) {
  isFree.arrive(b.algebra.mod(filling, stages), context.plan.countSharers() > 1);
}

HeldFactors::HeldFactors(const TileContext &context, const IndexExpr &block) : context(context) {
  const ProductPlan &plan = context.plan;
  if (plan.hasHeldMatrices()) {
    ring.emplace(context, plan.getHeld(), 0, plan.getHeldStages(), block,
                 plan.getStreamed().size());
    return;
  }
  isFull.emplace(context, 1, plan.getSumWarps());
  isFree.emplace(context, 1, plan.getSumWarps());
}

void HeldFactors::fill(const IndexExpr &turn) {
  if (ring)
    ring->fill(turn, 0);
}

SmallVector<Value, 2> HeldFactors::take(const IndexExpr &turn) {
  if (ring)
    return ring->take(turn);
  isFree->pass(0, turn - 1);
  SmallVector<Value, 2> starts;
  for (auto [number, held] : llvm::enumerate(context.plan.getHeld())) {
    int64_t start = context.plan.getHeldSize(number);
    TileEmitter(context, held, start).store(0, 0, {});
    starts.push_back(context.b.emit(start));
  }
  isFull->arrive(0, /*isMulticast=*/false, /*publishes=*/true);
  isFull->pass(0, turn);
  return starts;
}

void HeldFactors::release(const IndexExpr &turn) { ring ? ring->release(turn) : isFree->arrive(0); }

Ballot::Ballot(const TileContext &context)
    : context(context), hasAll(context, 2, context.plan.getSumWarps()),
      votes(allocateShared(context.b, 2 * context.plan.getSumWarps(), 32)) {}

IndexExpr Ballot::getStart(const IndexExpr &turn) const {
  return context.b.algebra.mod(turn, 2) * context.plan.getSumWarps();
}

void Ballot::cast(Value condition, const IndexExpr &turn) {
  castVote(context, condition, votes, getStart(turn));
  hasAll.arrive(context.b.algebra.mod(turn, 2));
}

Value Ballot::count(const IndexExpr &turn) {
  ThreadBuilder &b = context.b;
  hasAll.pass(b.algebra.mod(turn, 2), b.algebra.floorDiv(turn, 2));
  Value any = arith::ExtUIOp::create(b, b.getI32Type(), countVotes(context, votes, getStart(turn)));
  return b.emitTest(makeUniform(context, b.bind(Element{any}, {0, 1})) - 1);
}
