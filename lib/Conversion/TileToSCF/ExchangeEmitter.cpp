#include "ExchangeEmitter.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

#include <numeric>

using namespace mlir;
using namespace hlogpu;

/// Whether a square grid of tiles reads one array both as it is and transposed.
static bool readsMirror(const Part &part, ArrayRef<Stream> streams) {
  auto isAlsoReadStraight = [&](const Stream &stream) {
    return stream.isTransposed() && llvm::any_of(streams, [&](const Stream &other) {
             return other.buffer == stream.buffer && other.strides[kInner] == 1;
           });
  };
  return part.axes[kOuter].split.blocks == part.axes[kInner].split.blocks &&
         llvm::any_of(streams, isAlsoReadStraight);
}

/// Where short odd rows are read, neighbouring tiles share sectors, so the grid is walked down its
/// columns. One that reads mirror images is walked along its diagonals 0, -1, 1, -2, ..., so that a
/// tile is still in the cache when its image needs it.
Indices hlogpu::placeTile(ThreadBuilder &b, NodeEmitter &nodes, const Part &part,
                          const IndexExpr &block) {
  int64_t rows = part.axes[kOuter].split.blocks, columns = part.axes[kInner].split.blocks;
  constexpr int64_t kFewRows = 8;
  if (rows <= kFewRows && rows < columns &&
      part.axes[kOuter].extent % part.axes[kOuter].getTile() != 0)
    return {b.algebra.mod(block, rows), b.algebra.floorDiv(block, rows)};
  IndexExpr row = b.algebra.floorDiv(block, columns), column = b.algebra.mod(block, columns);
  if (!readsMirror(part, nodes.getStreams()))
    return {row, column};
  IndexExpr half = b.algebra.floorDiv(row, 2);
  Value isOdd = b.emitTest(b.algebra.mod(row, 2) - 1), below = b.emit(rows - 1 - half);
  Value diagonal = arith::SelectOp::create(b, isOdd, below, b.emit(half));
  return {b.algebra.mod(column + b.bind(diagonal, {0, rows - 1}), rows), column};
}

void hlogpu::emitExchange(ThreadBuilder &b, NodeEmitter &nodes, const Part &part,
                          ArrayRef<Buffer> buffers, const TargetInfo &target,
                          const std::array<IndexExpr, 2> &place, const IndexExpr &thread,
                          MutableArrayRef<Fragment> fragments,
                          function_ref<void(Fragment &)> visit) {
  struct Tile {
    NodeId load;
    Staging staging;
    SmallVector<Element> elements = {};
    Indices slots = {};
  };
  std::array<IndexExpr, 2> origin;
  for (AxisId id : kAxes)
    origin[id] = place[id] * part.axes[id].getTile();
  auto addSlots = [&](Indices &slots, const Fragment &fragment, const Staging &staging) {
    for (const IndexExpr &outer : fragment.steps[kOuter].positions)
      for (const IndexExpr &inner : fragment.steps[kInner].positions)
        slots.push_back((inner - origin[kInner]) * staging.pitch + outer - origin[kOuter]);
  };

  std::vector<Tile> tiles;
  std::vector<Fragment> staged;
  for (const Stream &stream :
       llvm::make_filter_range(nodes.getStreams(), std::mem_fn(&Stream::isTransposed))) {
    Staging staging = Staging::get(part, stream, buffers[stream.buffer], target);
    auto [outer, inner] = staging.splits;
    Indices worker = b.algebra.delinearize(thread, {inner.threads, outer.threads});
    for (NodeId load : stream.nodes)
      tiles.push_back({load, staging});
    for (int64_t step : llvm::seq(outer.steps * inner.steps)) {
      Fragment fragment;
      fragment.steps[kInner].positions = {origin[kInner] + step / outer.steps * inner.threads +
                                          worker[0]};
      for (int64_t lane : llvm::seq(outer.vector))
        fragment.steps[kOuter].positions.push_back(
            origin[kOuter] + (step % outer.steps * outer.threads + worker[1]) * outer.vector +
            lane);
      for (Tile &tile : MutableArrayRef(tiles).take_back(stream.nodes.size())) {
        tile.elements.append(nodes.get(tile.load, fragment).getElements());
        addSlots(tile.slots, fragment, staging);
      }
      if (tiles.size() == stream.nodes.size())
        staged.push_back(std::move(fragment));
    }
  }
  for (Fragment &fragment : staged) {
    for (AxisId id : kAxes)
      fragment.steps[id].validity = part.axes[id].extent - 1 - fragment.steps[id].positions.back();
    visit(fragment);
  }

  auto inTile = llvm::make_filter_range(fragments, [](const Fragment &fragment) {
    return !fragment.steps[kOuter].isEdge && !fragment.steps[kInner].isEdge;
  });
  for (const Tile &tile : tiles) {
    Indices wanted;
    for (const Fragment &fragment : inTile)
      addSlots(wanted, fragment, tile.staging);
    auto getOffsets = [](const Indices &slots) {
      return llvm::map_to_vector(slots, std::mem_fn(&IndexExpr::getConstant));
    };
    auto getType = [&](const Indices &slots) {
      return VectorType::get(std::ssize(slots), part.graph[tile.load].type);
    };
    Value input =
        b.createOrFold<vector::BroadcastOp>(getType(tile.slots), b.getDense(b.pack(tile.elements)));
    Value writeBase = b.emit(tile.slots[0].getVariablePart()),
          readBase = b.emit(wanted[0].getVariablePart());
    Lanes output = Lanes::of(kernel::ExchangeOp::create(b, getType(wanted), input, writeBase,
                                                        getOffsets(tile.slots), readBase,
                                                        getOffsets(wanted), tile.staging.size));
    size_t next = 0;
    for (Fragment &fragment : inTile)
      fragment.values[tile.load] = output.select(fragment.size(), [&](size_t) { return next++; });
  }
}

void hlogpu::emitStagedStore(ThreadBuilder &b, MemoryEmitter &memory, const Part &part,
                             Value buffer, const IndexExpr &thread, const Fragment &fragment,
                             ArrayRef<IndexExpr> offsets, ArrayRef<Element> elements) {
  int64_t run = std::ssize(offsets), threads = part.getThreads();
  std::map<int64_t, size_t> order;
  for (auto [number, offset] : llvm::enumerate(offsets))
    order[b.algebra.evaluate(offset, [](AtomId) { return 0; })] = number;
  IndexExpr first = offsets[order.begin()->second];
  Value input = b.getDense(b.pack(llvm::map_to_vector(
      llvm::make_second_range(order), [&](size_t number) { return elements[number]; })));

  // Where each run follows the last, a vector may span two of them, but not the end of them all.
  AtomId self = thread.getTerms().front().first;
  IndexExpr start = first - thread * run;
  int64_t width = std::gcd(memory.getAlignment(buffer, first), run);
  if (!llvm::is_contained(b.algebra.getVariables(start), self)) {
    const Axis &axis = part.axes[part.axes[kOuter].split.threads > 1 ? kOuter : kInner];
    int64_t together =
        threads == axis.split.threads ? std::gcd(threads, axis.extent / axis.split.vector) : 1;
    width = std::gcd(memory.getAlignment(buffer, start), run * together);
  }
  int64_t steps = llvm::divideCeilSigned(run, width);
  // Narrow elements cross in words.
  Type element = getElementTypeOrSelf(input);
  int64_t bits = element.getIntOrFloatBitWidth();
  int64_t packed = std::gcd(std::max<int64_t>(1, 32 / bits), std::gcd(run, width));
  auto getWords = [&](int64_t count) {
    return VectorType::get(count / packed, b.getIntegerType(packed * bits));
  };
  int64_t own = run / packed, taken = width / packed;
  auto read = llvm::map_to_vector(
      llvm::seq(steps * taken), [&](int64_t i) { return i / taken * threads * taken + i % taken; });
  input = b.createOrFold<vector::BitCastOp>(getWords(run), input);
  Value writeBase = b.emit(thread * own), readBase = b.emit(thread * taken);
  Value output = kernel::ExchangeOp::create(b, getWords(steps * width), input, writeBase,
                                            llvm::to_vector(llvm::seq(own)), readBase, read,
                                            steps * taken * threads);
  // The next trip must not write before all have read.
  if (part.axes[kOuter].getTrips() * part.axes[kInner].getTrips() > 1)
    gpu::BarrierOp::create(b);
  output = b.createOrFold<vector::BitCastOp>(VectorType::get(steps * width, element), output);
  for (int64_t step : llvm::seq(steps)) {
    IndexExpr slot = (thread + step * threads) * width, owner = b.algebra.floorDiv(slot, run);
    auto forOwner = [&](const IndexExpr &expr) {
      return b.algebra.substitute(b.algebra, expr, [&](AtomId variable) {
        return variable == self ? owner : IndexExpr::ofAtom(variable);
      });
    };
    Indices places;
    SmallVector<Element> chunk;
    for (int64_t lane : llvm::seq(width)) {
      places.push_back(forOwner(start) + slot + lane);
      chunk.push_back({output, step * width + lane});
    }
    b.guard(b.emitTest({threads - 1 - owner, forOwner(fragment.steps[kOuter].validity),
                        forOwner(fragment.steps[kInner].validity)}),
            [&] { memory.store(buffer, places, chunk); });
  }
}
