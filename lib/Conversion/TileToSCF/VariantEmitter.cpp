#include "VariantEmitter.h"
#include "LimitEmitter.h"

#include "mlir/Dialect/Arith/IR/Arith.h"

using namespace mlir;
using namespace hlogpu;

static IndexExpr lookUp(ThreadBuilder &b, ArrayRef<int64_t> table, const IndexExpr &number) {
  auto [least, most] = std::ranges::minmax(table);
  if (least == most)
    return least;
  return b.bind(kernel::LookupOp::create(b, b.getIndexType(), table, b.emit(number)).getResult(),
                {least, most});
}

/// The number of the range in which `position` lies, by a binary search. `starts` ends with a
/// number above any position.
static IndexExpr findRange(ThreadBuilder &b, const IndexExpr &position, ArrayRef<int64_t> starts) {
  int64_t count = std::ssize(starts) - 1, halvings = llvm::Log2_64_Ceil(count);
  auto halve = [&](const IndexExpr &trip, ValueRange state) -> SmallVector<Value> {
    Value step = arith::ShLIOp::create(b, b.emit(1), b.emit(halvings - 1 - trip));
    Value next = arith::MinUIOp::create(b, arith::AddIOp::create(b, state[0], step), b.emit(count));
    Value isReached =
        arith::CmpIOp::create(b, arith::CmpIPredicate::sge, b.emit(position),
                              kernel::LookupOp::create(b, b.getIndexType(), starts, next));
    return {arith::SelectOp::create(b, isReached, next, state[0])};
  };
  return b.bind(b.loop(halvings, b.emit(0), halve).front(), {0, count - 1});
}

/// A short version leaves most of the bound's blocks idle, and each would still cost its launch.
int64_t VariantEmitter::getBlocks() const {
  int64_t most = getMostIdleBlocks(options.target);
  if (part.versions.empty() || part.getBlocks() <= most)
    return part.getBlocks();
  int64_t trips = llvm::divideCeilSigned(part.getBlocks(), most);
  return int64_t(llvm::alignTo(llvm::divideCeilSigned(part.getBlocks(), trips), part.getCluster()));
}

void VariantEmitter::emit(ThreadBuilder &b, ArrayRef<Value> memrefs, const IndexExpr &block,
                          const IndexExpr &thread) const {
  if (!part.members.empty())
    emitBatch(b, memrefs, block, thread);
  else if (!part.versions.empty())
    emitVersions(b, memrefs, block, thread);
  else
    emitPart(b, part, plan.buffers, memrefs, options, block, thread);
}

void VariantEmitter::emitBatch(ThreadBuilder &b, ArrayRef<Value> memrefs, const IndexExpr &block,
                               const IndexExpr &thread) const {
  const Axis &axis = part.axes[kInner];
  SmallVector<int64_t> starts = part.getMemberStarts();
  IndexExpr number = part.takesMembersWhole() ? block : findRange(b, block, starts);
  SmallVector<Value> own(memrefs);
  for (auto [slot, model] : llvm::enumerate(part.members.front().buffers)) {
    auto choices = llvm::map_to_vector(
        part.members, [&](const Member &member) { return memrefs[member.buffers[slot]]; });
    if (!llvm::all_equal(choices))
      own[model] = kernel::PickOp::create(
          b, MemRefType::get(ShapedType::kDynamic, getElementTypeOrSelf(choices.front())), choices,
          b.emit(number));
  }
  IndexExpr extent =
      lookUp(b, llvm::map_to_vector(part.members, std::mem_fn(&Member::extent)), number);

  Part body = part;
  body.members.clear();
  if (part.takesMembersWhole()) {
    IndexExpr first =
        part.follows ? lookUp(b, plan.parts[*part.follows].getMemberStarts(), number) : 0;
    return emitPart(b, body, plan.buffers, own, options, 0, thread, MemberPlace{extent, first});
  }
  // With an extent that its blocks fill exactly, a part tests nothing.
  auto emitBody = [&](const IndexExpr &tile, int64_t tiles, std::optional<IndexExpr> end) {
    Axis &inner = body.axes[kInner];
    inner.split.blocks = tiles;
    inner.extent = tiles * inner.getTile();
    emitPart(b, body, plan.buffers, own, options, b.bind(b.emit(tile), {0, tiles - 1}), thread,
             MemberPlace{std::move(end), block});
  };
  IndexExpr local = block - lookUp(b, starts, number);
  IndexExpr whole = b.algebra.floorDiv(extent, axis.getTile());
  if (axis.extent >= axis.getTile())
    b.guard(b.emitTest(whole - 1 - local),
            [&] { emitBody(local, axis.extent / axis.getTile(), std::nullopt); });
  int64_t threads = axis.split.threads;
  body.axes[kInner].split = {.threads = threads};
  b.guard(b.emitTest(local - whole), [&] {
    emitBody(local + whole * (axis.getTile() / threads - 1),
             llvm::divideCeilSigned(axis.extent, threads), extent);
  });
}

void VariantEmitter::emitVersions(ThreadBuilder &b, ArrayRef<Value> memrefs, const IndexExpr &block,
                                  const IndexExpr &thread) const {
  MemoryEmitter memory(b, options);
  NodeEmitter nodes(b, memory, part, plan.buffers, memrefs);
  LimitEmitter limits(b, nodes, part);
  Value count = b.emit(0);
  AxisId axis = part.versions.front()[kOuter].extent < part.axes[kOuter].extent ? kOuter : kInner;
  for (const Axes &axes : part.versions) {
    Value fits = limits.fitsIn(axis, axes[axis].extent);
    count =
        arith::AddIOp::create(b, count, arith::IndexCastUIOp::create(b, b.getIndexType(), fits));
  }
  int64_t last = std::ssize(part.versions), grid = getBlocks();
  b.bisect(b.bind(count, {0, last}), llvm::to_vector(llvm::seq_inclusive<int64_t>(0, last)),
           [&](size_t number) {
             Part version = part;
             if (number > 0)
               version.axes = part.versions[number - 1];
             if (number < part.versions.size())
               version.axes[axis].surelyLive = part.versions[number][axis].extent;
             IndexExpr trips = b.algebra.floorDiv(version.getBlocks() - 1 - block, grid) + 1;
             b.loop(trips, {}, [&](const IndexExpr &trip, ValueRange) {
               IndexExpr own = b.bind(b.emit(trip * grid + block), {0, version.getBlocks() - 1});
               emitPart(b, version, plan.buffers, memrefs, options, own, thread);
               return SmallVector<Value>();
             });
           });
}
