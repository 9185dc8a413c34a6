//===- UnrollLoops.cpp - Several trips at a time, for loops that launch kernels ===//

#include "UnrollLoops.h"
#include "LinalgTwin.h"

#include "HloGpu/Transforms/ArrayBuilder.h"

#include "mlir/IR/IRMapping.h"

using namespace mlir;
using namespace hlogpu;
using namespace hlogpu::hlo;
using array::Array;

namespace {

using Values = SmallVector<Value>;

/// Copies a region of a loop to `b`, and returns what it yields for `state`.
Values inlineRegion(OpBuilder &b, Region &region, ValueRange state) {
  IRMapping mapping;
  mapping.map(region.getArguments(), state);
  for (Operation &op : region.front().without_terminator())
    b.clone(op, mapping);
  return llvm::map_to_vector(region.front().back().getOperands(),
                             [&](Value value) { return mapping.lookupOrDefault(value); });
}

WhileOp buildLoop(array::Builder &b, ValueRange inits, function_ref<Values(ValueRange)> cond,
                  function_ref<Values(ValueRange)> body) {
  auto loop = WhileOp::create(b, TypeRange(inits), inits);
  OpBuilder::InsertionGuard restore(b);
  for (auto [region, build] : llvm::zip_equal(loop->getRegions(), std::array{cond, body})) {
    Block *block = b.createBlock(&region, {}, inits, SmallVector(inits.size(), b.getLoc()));
    ReturnOp::create(b, build(block->getArguments()));
  }
  return loop;
}

/// Whether the cost model knows all ops of a region, and they end whatever their operands.
bool isSimple(Region &region) {
  return llvm::all_of(llvm::make_pointer_range(region.front().without_terminator()),
                      hasLinalgForm) &&
         !region.walk([](WhileOp) { return WalkResult::interrupt(); }).wasInterrupted();
}

int64_t countOps(Region &region) { return std::ssize(region.front().getOperations()); }

double estimateKernels(Region &region, const PlanOptions &options) {
  LinalgTwin twin;
  double microseconds = 0;
  for (const Group &group : partition(region.front(), twin, options, /*fuse=*/true))
    microseconds += group.microseconds;
  return microseconds;
}

/// How a conditional loop makes several trips for one test. Those after the condition has failed
/// still run, but a select keeps the state as it was.
struct Batch {
  int64_t trips;
  /// Whether all trips run twice: first only to find their conditions. No trip then waits for the
  /// condition before it, so an element-wise body needs two kernels for the whole batch.
  bool looksAhead;
};

/// The new loop's state starts with its condition.
WhileOp buildBatched(array::Builder &b, WhileOp loop, ValueRange inits, Batch batch) {
  auto advance = [&](ValueRange start) {
    Values state = inlineRegion(b, loop.getBody(), start.drop_front());
    Values scout = batch.looksAhead ? inlineRegion(b, loop.getBody(), start.drop_front()) : state;
    Array goesOn(b, inlineRegion(b, loop.getCond(), scout)[0]);
    for (int64_t trip = 1; trip < batch.trips; ++trip) {
      for (auto [value, next] : llvm::zip_equal(state, inlineRegion(b, loop.getBody(), state)))
        value = select(goesOn, Array(b, next), Array(b, value));
      scout = batch.looksAhead ? inlineRegion(b, loop.getBody(), scout) : state;
      goesOn = goesOn & Array(b, inlineRegion(b, loop.getCond(), scout)[0]);
    }
    state.insert(state.begin(), goesOn);
    return state;
  };
  return buildLoop(b, inits, [](ValueRange state) { return Values{state[0]}; }, advance);
}

} // namespace

double hlogpu::estimateTrip(WhileOp loop, bool isCounted, const PlanOptions &options) {
  // A graph's conditional node, the kernel that sets it, and the copy of the state.
  constexpr double kTestLaunches = 4;
  double launch = options.target.launchMicroseconds;
  double body = std::max(launch, estimateKernels(loop.getBody(), options));
  if (isCounted)
    return body;
  return body + estimateKernels(loop.getCond(), options) +
         (options.target.isGpu() ? kTestLaunches * launch : 0);
}

void hlogpu::unrollCounted(WhileOp loop, int64_t trips, const PlanOptions &options) {
  constexpr int64_t kMaxOps = 128;
  constexpr double kGain = 0.85;
  array::Builder b(loop.getLoc(), loop);
  auto test = [&](ValueRange state) { return inlineRegion(b, loop.getCond(), state); };
  auto once = [&](ValueRange state) { return inlineRegion(b, loop.getBody(), state); };
  auto twice = [&](ValueRange state) { return once(once(state)); };
  for (; trips >= 4 && 2 * countOps(loop.getBody()) <= kMaxOps && isSimple(loop.getBody());
       trips /= 2) {
    OwningOpRef<WhileOp> doubled = buildLoop(b, loop.getInits(), test, twice);
    if (estimateTrip(*doubled, true, options) > kGain * 2 * estimateTrip(loop, true, options))
      break;
    if (trips % 2)
      loop.getInitsMutable().assign(once(loop.getInits()));
    loop.getBody().takeBody(doubled->getBody());
  }
  loop->setAttr(kTripCountAttr, b.getI64IntegerAttr(trips));
}

void hlogpu::unrollConditional(WhileOp loop, const PlanOptions &options) {
  constexpr int64_t kMaxOps = 512;
  if (countOps(loop.getCond()) == 1 || !isSimple(loop.getCond()))
    return;
  array::Builder b(loop.getLoc(), loop);
  Values inits = inlineRegion(b, loop.getCond(), loop.getInits());
  llvm::append_range(inits, loop.getInits());
  WhileOp best = buildBatched(b, loop, inits, {1, false});
  // A select needs the old state, so an update in place would have to copy it.
  bool updatesInPlace = llvm::any_of(llvm::make_pointer_range(loop.getBody().front()),
                                     llvm::IsaPred<DynamicUpdateSliceOp, ScatterOp>);
  if (options.target.isGpu() && isSimple(loop.getBody()) && !updatesInPlace) {
    double least = kUsualTrips * estimateTrip(best, false, options);
    for (Batch batch : {Batch{2, false}, Batch{4, false}, Batch{8, true}}) {
      int64_t ops = countOps(loop.getBody()) * (1 + batch.looksAhead) + countOps(loop.getCond());
      if (batch.trips * ops > kMaxOps)
        break;
      WhileOp other = buildBatched(b, loop, inits, batch);
      // All but one trip of the last batch may be in vain.
      double microseconds = double(kUsualTrips + batch.trips - 1) / double(batch.trips) *
                            estimateTrip(other, false, options);
      if (microseconds < least) {
        least = microseconds;
        std::swap(best, other);
      }
      other.erase();
    }
  }
  IRRewriter(loop).replaceOp(loop, best.getResults().drop_front());
}
