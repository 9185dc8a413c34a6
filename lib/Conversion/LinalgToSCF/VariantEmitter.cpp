#include "VariantEmitter.h"
#include "LimitEmitter.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"

using namespace mlir;
using namespace hlogpu;

/// A short version leaves most of the bound's blocks idle, and each would still cost its launch.
int64_t VariantEmitter::getBlocks() const {
  int64_t most = getMostIdleBlocks(options.target);
  if (versions.parts.empty() || part.getBlocks() <= most)
    return part.getBlocks();
  int64_t trips = llvm::divideCeilSigned(part.getBlocks(), most);
  return int64_t(llvm::alignTo(llvm::divideCeilSigned(part.getBlocks(), trips), part.getCluster()));
}

void VariantEmitter::emit(ThreadBuilder &b, ArrayRef<Value> memrefs, const IndexExpr &block,
                          const IndexExpr &thread) const {
  if (!part.twins.empty())
    emitTwins(b, memrefs, block, thread);
  else if (!versions.parts.empty())
    emitVersions(b, memrefs, block, thread);
  else
    emitPart(b, part, plan.buffers, memrefs, options, block, thread);
}

void VariantEmitter::emitTwins(ThreadBuilder &b, ArrayRef<Value> memrefs, const IndexExpr &block,
                               const IndexExpr &thread) const {
  const Axis &axis = part.axes[kInner];
  ArrayRef<unsigned> model = part.twins.front().buffers;
  auto varying = llvm::filter_to_vector(llvm::seq(model.size()), [&](size_t slot) {
    return llvm::any_of(part.twins,
                        [&](const Twin &twin) { return twin.buffers[slot] != model[slot]; });
  });
  SmallVector<int64_t> starts{0};
  for (const Twin &twin : part.twins)
    starts.push_back(starts.back() + twin.getBlocks(axis));
  SmallVector<Value> chosen = b.bisect(block, ArrayRef(starts).drop_back(), [&](size_t number) {
    const Twin &twin = part.twins[number];
    SmallVector<Value> values{b.emit(starts[number]), b.emit(twin.extent)};
    for (size_t slot : varying) {
      Value buffer = memrefs[twin.buffers[slot]];
      values.push_back(memref::CastOp::create(
          b, MemRefType::get(ShapedType::kDynamic, getElementTypeOrSelf(buffer)), buffer));
    }
    return values;
  });
  SmallVector<Value> own(memrefs);
  for (auto [slot, buffer] : llvm::zip_equal(varying, llvm::drop_begin(chosen, 2)))
    own[model[slot]] = buffer;
  IndexExpr local = block - b.bind(chosen[0], {0, starts.back()});
  IndexExpr extent = b.bind(chosen[1], {0, axis.extent});
  IndexExpr tiles = b.algebra.floorDiv(extent, axis.getTile());

  // With an extent that its blocks fill exactly, a part tests nothing.
  Part body = part;
  body.twins.clear();
  auto emitBody = [&](const IndexExpr &number, int64_t blocks) {
    Axis &inner = body.axes[kInner];
    inner.split.blocks = blocks;
    inner.extent = blocks * inner.getTile();
    emitPart(b, body, plan.buffers, own, options, b.bind(b.emit(number), {0, blocks - 1}), thread);
  };
  if (axis.extent >= axis.getTile())
    b.guard(b.emitTest(tiles - 1 - local), [&] { emitBody(local, axis.extent / axis.getTile()); });
  int64_t threads = axis.split.threads;
  body.axes[kInner].split = {.threads = threads};
  IndexExpr rest = local + tiles * (axis.getTile() / threads - 1);
  b.guard(b.emitTest({local - tiles, extent - 1 - rest * threads - b.algebra.mod(thread, threads)}),
          [&] { emitBody(rest, llvm::divideCeilSigned(axis.extent, threads)); });
}

void VariantEmitter::emitVersions(ThreadBuilder &b, ArrayRef<Value> memrefs, const IndexExpr &block,
                                  const IndexExpr &thread) const {
  MemoryEmitter memory(b, options);
  NodeEmitter nodes(b, memory, part, plan.buffers, memrefs);
  LimitEmitter limits(b, nodes, part);
  Value count = b.emit(0);
  for (const Part &version : llvm::drop_begin(versions.parts)) {
    Value fits = limits.fitsIn(versions.axis, version.axes[versions.axis].extent);
    count =
        arith::AddIOp::create(b, count, arith::IndexCastUIOp::create(b, b.getIndexType(), fits));
  }
  int64_t last = std::ssize(versions.parts) - 1, grid = getBlocks();
  b.bisect(b.bind(count, {0, last}), llvm::to_vector(llvm::seq_inclusive<int64_t>(0, last)),
           [&](size_t number) {
             const Part &version = versions.parts[number];
             IndexExpr trips = b.algebra.floorDiv(version.getBlocks() - 1 - block, grid) + 1;
             b.loop(trips, {}, [&](const IndexExpr &trip, ValueRange) {
               IndexExpr own = b.bind(b.emit(trip * grid + block), {0, version.getBlocks() - 1});
               emitPart(b, version, plan.buffers, memrefs, options, own, thread);
               return SmallVector<Value>();
             });
             return SmallVector<Value>();
           });
}
