//===- BulkEmitter.cpp - The factors of a product, by bulk copies ---------===//

#include "BulkEmitter.h"
#include "KeyEmitter.h"

using namespace mlir;
using namespace hlogpu;

Ring::Ring(const TileContext &context, ArrayRef<Factor> factors, int64_t base, int64_t stages)
    : context(context), b(context.b), factors(factors), base(base), stages(stages),
      mbarriers(allocateShared(b, 2 * stages, 64)) {
  b.guard(b.emitTest(stages - 1 - context.thread), [&] {
    for (Mbarrier mbarrier : {kFull, kFree})
      kernel::GateOp::create(b, mbarriers, b.emit(context.thread * 2 + mbarrier),
                             mbarrier == kFull ? std::ssize(factors) : context.plan.getSumWarps());
  });
}

Value Ring::emitMbarrier(Mbarrier mbarrier, const IndexExpr &filling) {
  return b.emit(b.algebra.mod(filling, stages) * 2 + mbarrier);
}

/// A stage is free once the round before has been drained.
void Ring::pass(Mbarrier mbarrier, const IndexExpr &filling) {
  Value index = emitMbarrier(mbarrier, filling);
  IndexExpr round = b.algebra.floorDiv(filling, stages) + (mbarrier == kFree);
  kernel::PassOp::create(b, mbarriers, index, b.emit(b.algebra.mod(round, 2)));
}

Value Ring::emitSlot(size_t factor, const IndexExpr &filling) {
  auto getSize = [&](size_t number) { return context.plan.getLayout(factors[number]).getSize(); };
  int64_t before = llvm::sum_of(llvm::map_range(llvm::seq(factor), getSize));
  return b.emit(base + stages * before + b.algebra.mod(filling, stages) * getSize(factor));
}

void Ring::describe(const IndexExpr &first) {
  constexpr int64_t kWords = kernel::kMapBytes / sizeof(int64_t);
  const ProductPlan &plan = context.plan;
  for (const Factor &factor : factors) {
    const Node &load = plan.part.graph[*factor.copied];
    kernel::SwizzledTile layout = plan.getLayout(factor);
    b.setLoc(load.loc);
    maps.push_back(kernel::TensorMapOp::create(
        b, b.getI64Type(), context.memrefs[load.number], context.memrefs[plan.scratch],
        b.emit((first + std::ssize(maps)) * kWords), context.tiles,
        ArrayRef{factor.matrices->count, plan.axes[factor.getLines()].extent,
                 plan.axes[factor.getContiguous()].extent},
        ArrayRef{factor.matrices->stride, factor.matrices->pitch},
        ArrayRef{layout.lines, layout.length}));
  }
}

void Ring::fill(const IndexExpr &filling, const IndexExpr &tile) {
  pass(kFree, filling);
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
    kernel::BulkCopyOp::create(b, maps[number], matrix, line, position, slot, mbarriers,
                               emitMbarrier(kFull, filling));
  }
}

SmallVector<Value, 2> Ring::take(const IndexExpr &filling) {
  pass(kFull, filling);
  return llvm::map_to_vector<2>(llvm::seq(factors.size()),
                                [&](size_t factor) { return emitSlot(factor, filling); });
}

void Ring::release(const IndexExpr &filling) {
  kernel::ArriveOp::create(b, mbarriers, emitMbarrier(kFree, filling));
}

Ballot::Ballot(const TileContext &context)
    : context(context), b(context.b), mbarrier(allocateShared(b, 1, 64)),
      votes(allocateShared(b, context.plan.getSumWarps(), 32)) {
  b.guard(b.emitTest(context.thread * -1),
          [&] { kernel::GateOp::create(b, mbarrier, b.emit(0), context.plan.getSumWarps()); });
}

void Ballot::cast(Value condition) {
  castVote(context, condition, votes, 0);
  kernel::ArriveOp::create(b, mbarrier, b.emit(0));
}

Value Ballot::count(const IndexExpr &turn) {
  Value parity = b.emit(b.algebra.mod(turn, 2));
  kernel::PassOp::create(b, mbarrier, b.emit(0), parity);
  return countVotes(context, votes, 0);
}
