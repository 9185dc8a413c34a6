//===- TileEmitter.cpp - The factors of a product, from memory to tiles ---===//

#include "TileEmitter.h"

#include "HloGpu/Dialect/Kernel/Shuffle.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

#include <deque>

using namespace mlir;
using namespace hlogpu;

kernel::SumLayout TileContext::getSumLayout() const {
  if (!plan.tiling.isDirect)
    return {plan.tiling, target.warpSize};
  return {plan.tiling, {plan.getSideRun(plan.factors[0]), plan.getSideRun(plan.factors[1])}};
}

Indices TileContext::getPositions(const kernel::Share &share, const IndexExpr &start) const {
  IndexExpr first = start;
  for (auto [stride, count, weight] : {share.lane, share.warp}) {
    IndexExpr digit = b.algebra.mod(b.algebra.floorDiv(thread, stride), count);
    // As variables of their own, the digits show that an offset in memory stays inside its buffer.
    first = first + (plan.tiling.isDirect ? b.bind(b.emit(digit), {0, count - 1}) : digit) * weight;
  }
  return llvm::map_to_vector<4>(share.offsets, [&](int64_t offset) { return first + offset; });
}

Step TileContext::getStep(Dim dim, const IndexExpr &first, int64_t size) const {
  int64_t extent = plan.axes[dim].extent;
  return {.positions =
              llvm::map_to_vector<4>(llvm::seq(size), [&](int64_t lane) { return first + lane; }),
          .validity = extent - 1 - first,
          .isRagged = extent % size != 0};
}

Value hlogpu::allocateShared(ThreadBuilder &b, int64_t size, unsigned bits, int64_t alignment) {
  auto type = MemRefType::get(size, b.getIntegerType(bits), AffineMap(),
                              b.getAttr<gpu::AddressSpaceAttr>(gpu::AddressSpace::Workgroup));
  return memref::AllocaOp::create(b, type, b.getI64IntegerAttr(alignment));
}

IndexExpr hlogpu::makeUniform(const TileContext &context, const IndexExpr &number) {
  ThreadBuilder &b = context.b;
  if (number.isConstant())
    return number;
  Value own = arith::IndexCastOp::create(b, b.getI32Type(), b.emit(number));
  Value first = arith::ConstantIntOp::create(b, 0, 32);
  return b.bind(
      Element{kernel::shuffle(b, own, gpu::ShuffleMode::IDX, first, context.target.warpSize)},
      b.algebra.getRange(number));
}

SmallVector<Value> hlogpu::branch(ThreadBuilder &b, Value condition, TypeRange types,
                                  function_ref<SmallVector<Value>(bool)> body) {
  auto op = scf::IfOp::create(b, types, condition, /*addThenBlock=*/true, /*addElseBlock=*/true);
  OpBuilder::InsertionGuard restore(b);
  for (Block *block : {op.thenBlock(), op.elseBlock()}) {
    b.setInsertionPointToStart(block);
    scf::YieldOp::create(b, body(block == op.thenBlock()));
  }
  return op.getResults();
}

MatrixEmitter::MatrixEmitter(const TileContext &context, Dim outer, Dim inner, const Nodes &roots)
    : part(context.plan.part) {
  const PerDim<Axis> &axes = context.plan.axes;
  part.axes = {axes[outer], axes[inner]};
  part.outputs = {{.buffers = {}, .values = roots, .offset = roots.front(), .spans = {}}};
  nodes.emplace(context.b, context.memory, part, context.buffers, context.memrefs);
  nodes->setCounter(axes[kBatch].variable, context.origin[kBatch]);
}

Nodes MatrixEmitter::findLoads(const Axis &axis) const {
  return llvm::filter_to_vector<4>(part.graph.collect(part.getRoots()), [&](NodeId id) {
    return part.graph[id].kind == Node::Load && part.graph[id].dependsOn(axis.variable);
  });
}

FactorEmitter::FactorEmitter(const TileContext &context, const Factor &factor)
    : factor(factor), context(context), b(context.b), vector(factor.vector),
      nodes(context, factor.getLines(), factor.getContiguous(), {factor.value}),
      loads(nodes.findLoads(context.plan.axes[kDepth])) {}

Fragment FactorEmitter::getFragment(const Access &access, const IndexExpr &tile,
                                    int64_t lanes) const {
  auto getStep = [&](Dim dim, const IndexExpr &offset, int64_t size) {
    return context.getStep(dim, context.getStart(dim, tile) + offset, size);
  };
  return {{getStep(factor.getLines(), access.line, 1),
           getStep(factor.getContiguous(), access.position, lanes)}};
}

SmallVector<Value> FactorEmitter::load(const IndexExpr &tile) {
  SmallVector<Value> loaded;
  layouts.clear();
  for (const Access &access : accesses) {
    Fragment fragment = getFragment(access, tile, vector);
    for (Lanes lanes : nodes->get(loads, fragment)) {
      Lanes distinct{lanes.data, {}};
      for (int64_t &pick : lanes.picks) {
        if (!llvm::is_contained(distinct.picks, pick))
          distinct.picks.push_back(pick);
        pick = llvm::find(distinct.picks, pick) - distinct.picks.begin();
      }
      loaded.push_back(b.getDense(distinct));
      layouts.push_back(lanes);
    }
  }
  return loaded;
}

Fragment FactorEmitter::resume(const Access &access, const IndexExpr &tile,
                               ValueRange &loaded) const {
  Fragment fragment = getFragment(access, tile, vector);
  for (auto [id, value, layout] :
       llvm::zip(loads, loaded, ArrayRef(layouts).take_back(loaded.size())))
    fragment.values[id] = {value, layout.picks};
  loaded = loaded.drop_front(std::min(loaded.size(), loads.size()));
  return fragment;
}

TileEmitter::TileEmitter(const TileContext &context, const Factor &factor, int64_t base)
    : FactorEmitter(context, factor), layout(context.plan.getLayout(factor)), base(base) {
  if (factor.isTransposed != context.plan.liesTransposed(factor)) {
    listTurnedAccesses();
    return;
  }
  // Neighbouring threads take two lines of one panel, which lie in different banks.
  int64_t panel = layout.getPanel(), threads = context.getThreads();
  int64_t count = layout.lines * layout.length / vector;
  for (int64_t first = 0; first < count; first += threads) {
    IndexExpr number = context.thread + first;
    Indices digits =
        b.algebra.delinearize(number, {layout.lines / 2, layout.length / panel, 2, panel / vector});
    accesses.push_back(
        {digits[0] * 2 + digits[2], digits[1] * panel + digits[3] * vector, count - 1 - number});
  }
}

void TileEmitter::listTurnedAccesses() {
  constexpr int64_t kNarrowest = 4, kWidest = 8, kNeighbours = 8;
  int64_t threads = context.getThreads(), vectors = layout.lines / vector;
  bool hasPlenty = vectors * layout.length * layout.elementBytes >= threads * kWidest;
  turned = (hasPlenty ? kWidest : kNarrowest) / layout.elementBytes;
  // Some neighbouring threads fill one line of the tile, and a warp still reads long pieces.
  int64_t groups = layout.length / turned, near = std::gcd(groups, kNeighbours);
  for (int64_t first = 0; first < groups * vectors; first += threads) {
    IndexExpr number = context.thread + first;
    Indices digits = b.algebra.delinearize(number, {groups / near, vectors, near});
    for (int64_t line : llvm::seq(turned))
      accesses.push_back({(digits[0] * near + digits[2]) * turned + line, digits[1] * vector,
                          groups * vectors - 1 - number});
  }
}

IndexExpr TileEmitter::getStage(const IndexExpr &number) const {
  return base + b.algebra.mod(number, context.plan.getStages(factor)) * layout.getSize();
}

Value TileEmitter::emitSlot(const Access &access, const IndexExpr &stage, int64_t further) {
  // A constant may be negative, and only the sum is a place in the tile.
  int64_t moreLines = std::max<int64_t>(0, access.line.getConstant());
  if (b.algebra.getRange(access.line - moreLines).min < 0)
    moreLines = 0;
  Value line = b.emit(access.line - moreLines);
  Value slot = layout.emitSlot(b, line, moreLines, b.emit(access.position), further);
  return b.createOrFold<arith::AddIOp>(b.emit(getStage(stage)), slot);
}

void TileEmitter::copy(const IndexExpr &tile, const IndexExpr &stage, const IndexExpr &isWanted) {
  const Node &load = context.plan.part.graph[*factor.copied];
  int64_t size = context.buffers[load.number].size;
  bool staysInside = context.plan.part.graph.algebra.getRange(load.index).isWithin(0, size - 1);
  for (const Access &access : accesses) {
    Fragment fragment = getFragment(access, tile, 1);
    IndexExpr offset = nodes->getIndices(*factor.copied, fragment).front();
    Indices tests{isWanted, fragment.steps[kOuter].validity, fragment.steps[kInner].validity};
    if (!staysInside)
      tests.append({offset, size - vector - offset});
    Value valid = b.emitTest(tests);
    valid = valid ? valid : arith::ConstantOp::create(b, b.getBoolAttr(true));
    for (const Lanes &condition : nodes->get(factor.conditions, fragment))
      valid = b.createOrFold<arith::AndIOp>(valid, b.getDense(condition));
    b.setLoc(load.loc);
    b.guard(b.emitTest(access.validity), [&] {
      Value from = b.emit(offset);
      kernel::CopyOp::create(b, context.memrefs[load.number], from, context.tiles,
                             emitSlot(access, stage, 0), valid, vector);
    });
  }
}

void TileEmitter::write(const Access &access, const IndexExpr &stage, const Lanes &values,
                        Value exists) {
  constexpr int64_t kWordBytes = 4;
  int64_t bytes = context.target.vectorBytes, width = bytes / layout.elementBytes;
  auto words = VectorType::get(bytes / kWordBytes, b.getI32Type());
  for (int64_t first = 0; first < vector; first += width) {
    Value chunk = b.getDense(values.select(width, [&](size_t lane) { return first + lane; }));
    chunk = b.createOrFold<vector::BitCastOp>(words, chunk);
    if (exists)
      chunk = arith::SelectOp::create(b, exists, chunk,
                                      arith::ConstantOp::create(b, b.getZeroAttr(words)));
    chunk = b.createOrFold<vector::BitCastOp>(
        VectorType::get(width, getElementTypeOrSelf(context.tiles)), chunk);
    vector::StoreOp::create(b, chunk, context.tiles, emitSlot(access, stage, first),
                            /*nontemporal=*/false, llvm::Align(bytes));
  }
}

void TileEmitter::writeTurned(const Access &first, const IndexExpr &stage,
                              ArrayRef<Lanes> vectors) {
  auto type = VectorType::get(turned, getElementTypeOrSelf(context.tiles));
  auto lines = llvm::map_to_vector(vectors, std::mem_fn(&Lanes::getElements));
  Value start = b.emit(getStage(stage)), side = b.emit(first.position), depth = b.emit(first.line);
  for (int64_t lane : llvm::seq(vector)) {
    Lanes across = b.pack(llvm::map_to_vector(lines, [&](const auto &line) { return line[lane]; }));
    Value slot = b.createOrFold<arith::AddIOp>(start, layout.emitSlot(b, side, lane, depth, 0));
    vector::StoreOp::create(b, b.createOrFold<vector::BitCastOp>(type, b.getDense(across)),
                            context.tiles, slot, /*nontemporal=*/false,
                            llvm::Align(turned * layout.elementBytes));
  }
}

/// A tile has zeros past the end of the sum. The one vector of a line that reaches over that end
/// is stored a second time, so that the others need no test for each element.
void TileEmitter::store(const IndexExpr &tile, const IndexExpr &stage, ValueRange loaded) {
  const Axis &summed = context.plan.axes[factor.summed];
  SmallVector<Lanes> gathered;
  for (const Access &access : accesses) {
    Fragment fragment = resume(access, tile, loaded);
    Lanes values = nodes->get(factor.value, fragment);
    const Step &step = fragment.steps[factor.isTransposed ? kOuter : kInner];
    if (turned) {
      Value dense = b.getDense(values), exists = b.emitTest(step.validity);
      Value zeros = arith::ConstantOp::create(b, b.getZeroAttr(dense.getType()));
      gathered.push_back(
          Lanes::of(exists ? arith::SelectOp::create(b, exists, dense, zeros) : dense));
      if (std::ssize(gathered) == turned)
        b.guard(b.emitTest(access.validity), [&, all = std::exchange(gathered, {})] {
          writeTurned({access.line - (turned - 1), access.position, {}}, stage, all);
        });
      continue;
    }
    b.guard(b.emitTest(access.validity), [&] {
      write(access, stage, values, b.emitTest(step.validity));
      if (!step.isRagged)
        return;
      b.guard(b.emitTest({step.validity, vector - 2 - step.validity}), [&] {
        SmallVector<Element> elements = values.getElements();
        elements.truncate(summed.extent % vector);
        elements.resize(vector,
                        {arith::ConstantOp::create(b, b.getZeroAttr(context.plan.element))});
        write(access, stage, b.pack(elements), nullptr);
      });
    });
  }
}

/// Part `s` starts `count * s / splits` tiles in.
TileRange hlogpu::splitTiles(const TileContext &context, const TileRange &range) {
  ThreadBuilder &b = context.b;
  const ProductPlan &plan = context.plan;
  const IndexExpr &first = range.first, &count = range.count, &split = context.split;
  int64_t splits = plan.tiling.splits;
  if (count == plan.getTrips() * splits || splits == 1)
    return {first + split * plan.getTrips(), b.algebra.floorDiv(count, splits)};
  auto getStart = [&](const IndexExpr &number) {
    Value product = b.createOrFold<arith::MulIOp>(b.emit(count), b.emit(number));
    return b.algebra.floorDiv(b.bind(product, {0, plan.countTiles(kDepth) * splits}), splits);
  };
  IndexExpr start = getStart(split), end = getStart(split + 1);
  return {first + start, b.bind(b.emit(end - start), {0, plan.getTrips()})};
}

/// One barrier in each trip is enough. Past it, all threads have filled this trip's stage and have
/// left the last trip's, which is the one that is filled next.
///
/// The loads of computed factors wait in two sets of registers, which the trips use in turn. The
/// loop takes two trips at a time, since moving one set into another would wait for its loads.
SmallVector<Value> hlogpu::emitTrips(const TileContext &context, const TileRange &range,
                                     ValueRange state, TripBody body) {
  ThreadBuilder &b = context.b;
  const ProductPlan &plan = context.plan;
  const IndexExpr &first = range.first, &count = range.count;
  std::deque<TileEmitter> emitters;
  SmallVector<TileEmitter *> copied, computed;
  for (auto [number, factor] : llvm::enumerate(plan.getStreamed()))
    (factor.copied ? copied : computed)
        .push_back(&emitters.emplace_back(context, factor, plan.getStagesStart(number)));
  bool goesOn = plan.tiling.stages > 1;
  int64_t ahead = std::max<int64_t>(1, plan.tiling.stages - 1);

  auto copy = [&](const IndexExpr &trip) {
    for (TileEmitter *emitter : copied)
      emitter->copy(first + trip, trip, count - 1 - trip);
    if (context.target.hasAsyncCopy)
      kernel::CommitOp::create(b);
  };
  auto publish = [&](int64_t pending) {
    if (context.target.hasAsyncCopy)
      kernel::PublishOp::create(b, plan.tiling.unit, pending);
    else
      gpu::BarrierOp::create(b);
  };
  // Past the end, the last tile comes again from the cache. A branch would hold up the loads.
  auto getTile = [&](const IndexExpr &trip) {
    Value place = b.createOrFold<arith::MinUIOp>(b.emit(trip), b.emit(count - 1));
    return first + b.bind(place, {0, b.algebra.getRange(count).max - 1});
  };
  SmallVector<size_t, 2> sizes(computed.size());
  auto load = [&](const IndexExpr &trip) {
    IndexExpr tile = getTile(trip);
    SmallVector<Value> loaded;
    for (auto [emitter, size] : llvm::zip_equal(computed, sizes)) {
      SmallVector<Value> own = emitter->load(tile);
      size = own.size();
      loaded.append(own);
    }
    return loaded;
  };
  auto store = [&](const IndexExpr &trip, ValueRange loaded) {
    IndexExpr tile = getTile(trip);
    for (auto [emitter, size] : llvm::zip_equal(computed, sizes)) {
      emitter->store(tile, trip, loaded.take_front(size));
      loaded = loaded.drop_front(size);
    }
  };

  for (int64_t trip : llvm::seq(ahead))
    copy(trip);
  SmallVector<Value> loaded = load(0), all(state);
  int64_t sets = loaded.empty() || !goesOn || plan.chain ? 1 : 2;
  for (int64_t set : llvm::seq(goesOn ? sets : 0))
    all.append(load(1 + set));
  store(0, loaded);
  auto advance = [&](const IndexExpr &trip, int64_t set, ValueRange before) {
    publish(ahead - 1);
    if (goesOn)
      copy(trip + ahead);
    auto stages = llvm::map_to_vector(
        emitters, [&](const TileEmitter &emitter) { return b.emit(emitter.getStage(trip)); });
    SmallVector<Value> after = body(stages, first + trip, before.take_front(state.size()));
    llvm::append_range(after, before.drop_front(state.size()));
    if (goesOn) {
      auto held = MutableArrayRef(after).slice(state.size() + set * loaded.size(), loaded.size());
      store(trip + 1, held);
      llvm::copy(load(trip + 1 + sets), held.begin());
    }
    return after;
  };
  IndexExpr rounds = b.algebra.floorDiv(count + sets - 1, sets);
  all = b.loop(rounds, all, [&](const IndexExpr &round, ValueRange before) {
    SmallVector<Value> between = advance(round * sets, 0, before);
    if (sets == 1)
      return between;
    // Even where the trip always exists, this branch keeps ptxas from putting off the loads above.
    IndexExpr trip = round * 2 + 1;
    Value place = b.emit(trip);
    Value exists = arith::CmpIOp::create(b, arith::CmpIPredicate::ult, place, b.emit(count));
    return branch(b, exists, before.getTypes(),
                  [&](bool holds) { return holds ? advance(trip, 1, between) : between; });
  });
  publish(0);
  all.truncate(state.size());
  return all;
}
