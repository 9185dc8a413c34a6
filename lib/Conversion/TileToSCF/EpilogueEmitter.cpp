#include "EpilogueEmitter.h"
#include "LaneOps.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;
using namespace hlogpu;
using kernel::kGranule;

/// Of two threads that differ by `bit`, the lower keeps `low` and gets the other's, and the upper
/// does so with `high`. Returns what is kept, and then what is received.
static std::array<Value, 2> exchange(const TileContext &context, int64_t bit, Value isUpper,
                                     Value low, Value high) {
  ThreadBuilder &b = context.b;
  Value kept = b.createOrFold<arith::SelectOp>(isUpper, high, low);
  Value given = b.createOrFold<arith::SelectOp>(isUpper, low, high);
  return {kept, gpu::ShuffleOp::create(b, given, int32_t(bit), int32_t(context.target.warpSize),
                                       gpu::ShuffleMode::XOR)
                    .getShuffleResult()};
}

static IndexExpr getBit(const TileContext &context, int64_t bit) {
  return context.b.algebra.mod(context.b.algebra.floorDiv(context.thread, bit), 2);
}

BandSums::BandSums(const TileContext &context)
    : context(context), b(context.b), plan(context.plan),
      isFull(context, plan.tiling.teams, plan.getSumWarps()),
      isFree(context, plan.tiling.teams, plan.getSumWarps()),
      strips(allocateShared(b, plan.tiling.teams * plan.getBandSumsSize(), 32)) {}

BandSums &BandSums::start(const IndexExpr &ownTeam, const IndexExpr &ownRound) {
  team = ownTeam;
  round = ownRound;
  isFree.pass(team, round - 1);
  return *this;
}

IndexExpr BandSums::getSlot(int64_t sum, const IndexExpr &strip, const IndexExpr &column) const {
  return team * plan.getBandSumsSize() +
         (strip + sum * plan.tiling.rows / kGranule) * plan.tiling.columns + column;
}

/// At each step a thread gives half of its sums away, so eight of them take seven shuffles.
void BandSums::add(int64_t sum, const IndexExpr &strip, const IndexExpr &column, Lanes terms) {
  auto sums = llvm::map_to_vector(terms.getElements(), [&](Element x) { return b.getScalar(x); });
  IndexExpr own = column, copy = 0;
  for (int64_t bit = kernel::kDepthLanes; bit < context.target.warpSize; bit *= 2) {
    size_t half = sums.size() / 2;
    Value isUpper = b.emitTest(getBit(context, bit) - 1);
    sums = llvm::map_to_vector(llvm::seq(sums.size() - half), [&](size_t i) -> Value {
      auto [kept, got] = exchange(context, bit, isUpper, sums[i], sums[i + half]);
      return arith::AddFOp::create(b, kept, got);
    });
    own = own + getBit(context, bit) * int64_t(half);
    copy = copy + getBit(context, bit) * !half;
  }
  b.guard(b.emitTest(copy * -1), [&] {
    Value bits = arith::BitcastOp::create(b, b.getI32Type(), sums.front());
    memref::StoreOp::create(b, bits, strips, b.emit(getSlot(sum, strip, own)));
  });
}

void BandSums::store(ResultEmitter &results) {
  constexpr int64_t kStrips = kBandRows / kGranule;
  isFull.arrive(team);
  isFull.pass(team, round);
  int64_t count = plan.tiling.rows / kBandRows * plan.tiling.columns;
  for (int64_t first = 0; first < count; first += context.getThreads()) {
    IndexExpr number = context.thread + first;
    IndexExpr band = b.algebra.floorDiv(number, plan.tiling.columns),
              column = b.algebra.mod(number, plan.tiling.columns);
    Fragment fragment = results.getFragment(band * kBandRows, column, 1);
    auto &[outer, inner] = fragment.steps;
    b.guard(b.emitTest({count - 1 - number, outer.validity, inner.validity}), [&] {
      auto outputs = llvm::make_filter_range(plan.part.outputs, std::mem_fn(&Output::isBandSum));
      for (auto [sum, output] : llvm::enumerate(outputs)) {
        Lanes parts = b.pack(llvm::map_to_vector(llvm::seq(kStrips), [&](int64_t strip) {
          Value bits = memref::LoadOp::create(
              b, strips, b.emit(getSlot(int64_t(sum), band * kStrips + strip, column)));
          return Element{arith::BitcastOp::create(b, b.getF32Type(), bits)};
        }));
        context.memory.store(context.memrefs[output.buffers[0]],
                             results.getNodes()->getIndices(output.offset, fragment),
                             reduceRows<arith::AddFOp>(b, parts, 1)[0]);
      }
    });
  }
  isFree.arrive(team);
}

/// The sum, or else the 16 bits that it is rounded to before any other use.
static NodeId findNarrowest(const ProductPlan &plan, NodeId sum) {
  const ScalarGraph &graph = plan.part.graph;
  Nodes roots = plan.part.getRoots();
  Nodes users = llvm::filter_to_vector<4>(
      graph.collect(roots), [&](NodeId id) { return llvm::is_contained(graph[id].operands, sum); });
  bool isRounded = users.size() == 1 && graph[users[0]].applies<arith::TruncFOp>() &&
                   graph[users[0]].type.getIntOrFloatBitWidth() == 16;
  return isRounded && !llvm::is_contained(roots, sum) ? users[0] : sum;
}

/// Each of `count` neighbouring threads has as many pairs. Afterwards, number `i` of them has pair
/// `i` of each.
static Lanes transposePairs(const TileContext &context, const Lanes &values, int64_t count) {
  ThreadBuilder &b = context.b;
  Type element = getElementTypeOrSelf(values.data);
  int64_t perPair = element.getIntOrFloatBitWidth() / 16;
  auto words = llvm::to_vector_of<Value>(
      vector::ToElementsOp::create(b, bitcast(b, values, count * perPair, b.getI32Type()))
          .getResults());
  for (int64_t bit = 1; bit < count; bit *= 2) {
    Value isUpper = b.emitTest(getBit(context, bit) - 1);
    for (int64_t word : llvm::seq(count * perPair)) {
      if (word / perPair & bit)
        continue;
      Value &low = words[word], &high = words[word + bit * perPair];
      Value got = exchange(context, bit, isUpper, low, high)[1];
      low = arith::SelectOp::create(b, isUpper, got, low);
      high = arith::SelectOp::create(b, isUpper, high, got);
    }
  }
  Lanes all = b.pack(llvm::map_to_vector(words, [](Value word) { return Element{word}; }));
  return Lanes::of(bitcast(b, all, 2 * count, element));
}

/// Four threads share each 8 columns of a row, as a pair each. With vectors of 4, they end up with
/// the columns from 0, 8, 4 and 12 on.
EpilogueEmitter::EpilogueEmitter(const TileContext &context)
    : context(context), b(context.b), plan(context.plan), results(context),
      layout(context.getSumLayout()),
      vector(std::gcd(chooseVector(context), layout.columns.size())),
      rows(context.getPositions(layout.rows, 0)) {
  int64_t pairs = std::max<int64_t>(1, vector / 2);
  IndexExpr lane = b.algebra.mod(context.thread, layout.columns.lane.count);
  IndexExpr shift = b.algebra.mod(lane, pairs) * 8 + b.algebra.floorDiv(lane, pairs) * 2 * pairs;
  columns = context.getPositions(layout.columns, shift - lane * 2);
  for (size_t first = 0; first < columns.size(); first += vector)
    for (const IndexExpr &row : rows)
      fragments.push_back(results.getFragment(row, columns[first], vector));

  // The loads get the registers that the product leaves. One whose place depends on the sums waits.
  const ScalarGraph &graph = plan.part.graph;
  double bytes = 0;
  for (NodeId id : results.getNodes().findLoads(plan.axes[kColumn]))
    if (!plan.chain && !llvm::is_contained(graph.collect(id), plan.sum)) {
      loads.push_back(id);
      bytes += double(vector * context.buffers[graph[id].number].getElementBytes()) /
               double(plan.dependsOn(id, kRow) ? 1 : rows.size());
    }
  ahead =
      std::min(fragments.size(), size_t(double(4 * plan.spareRegisters) / std::max(1.0, bytes)));
  for (Fragment &fragment : MutableArrayRef(fragments).take_front(ahead))
    results.getNodes()->get(loads, fragment);
}

void EpilogueEmitter::compute(const Sums &sums, size_t row, int64_t first, Fragment &fragment) {
  b.setLoc(plan.part.graph[plan.sum].loc);
  auto ofRow = [&](const Lanes &lanes) {
    return lanes.select(vector, [&](size_t) { return row; });
  };
  auto pick = [&](size_t i) { return row * columns.size() + first + i; };
  Sums own{sums.sums.select(vector, pick)};
  if (plan.hasTotals())
    own.total = ofRow(sums.total);
  if (plan.softmax)
    own = mergeAttention(b, plan, {{own.sums, ofRow(sums.maximum), own.total}});
  for (NodeId sum : plan.getSums()) {
    NodeId narrowest = findNarrowest(plan, sum);
    results.provide(narrowest,
                    sum == plan.sum ? std::exchange(own.sums, {})
                                    : sums.sibling.select(vector, pick),
                    fragment);
    if (vector > 2)
      fragment.values[narrowest] = transposePairs(context, fragment.values[narrowest], vector / 2);
  }
  results.compute(own, fragment);
}

void EpilogueEmitter::store(const Sums &sums, BandSums *bands) {
  IndexExpr warp = b.algebra.mod(b.algebra.floorDiv(context.thread, context.target.warpSize),
                                 plan.tiling.rowWarps);
  size_t loaded = ahead;
  for (auto [number, fragment] : llvm::enumerate(fragments)) {
    size_t row = number % rows.size(), first = number / rows.size() * vector;
    compute(sums, row, int64_t(first), fragment);
    // Each fragment that is done frees the registers for the loads of one more, and of its sums.
    for (; loaded < std::min(fragments.size(), ahead + (number + 1) * 3 / 2); ++loaded)
      results.getNodes()->get(loads, fragments[loaded]);
    results.store(fragment);
    // A thread has two rows of each strip.
    auto outputs = llvm::make_filter_range(
        plan.part.outputs, [&](const Output &output) { return output.isBandSum && row % 2; });
    for (auto [sum, output] : llvm::enumerate(outputs)) {
      auto get = [&](size_t at) {
        return results.getNodes()->get(output.values[0], fragments[at]);
      };
      Lanes upper = get(number - 1);
      bands->add(int64_t(sum), warp + layout.rows.offsets[row] / kGranule, columns[first],
                 apply<arith::AddFOp>(b, upper, get(number)));
    }
    // So many results hide each other's latencies, and their stores overlap with the next ones.
    constexpr size_t kTogether = 32;
    if ((number + 1) * vector % kTogether == 0)
      kernel::ScheduleBarrierOp::create(b);
  }
  if (bands)
    bands->store(results);
}
