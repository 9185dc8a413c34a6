//===- UnrollLoops.cpp - Several trips at a time, for loops that launch kernels ===//

#include "UnrollLoops.h"
#include "LinalgView.h"

#include "HloGpu/Support/Inputs.h"
#include "HloGpu/Support/Sizes.h"
#include "HloGpu/Transforms/ArrayBuilder.h"

#include "mlir/IR/IRMapping.h"

using namespace mlir;
using namespace hlogpu;
using namespace hlogpu::hlo;
using array::Array;

namespace {

using Values = SmallVector<Value>;

/// Whether the cost model knows all ops of a region, and they end whatever their operands.
bool isSimple(Region &region) {
  return llvm::all_of(llvm::make_pointer_range(region.front().without_terminator()),
                      hasLinalgForm) &&
         !region.walk([](WhileOp) { return WalkResult::interrupt(); }).wasInterrupted();
}

int64_t countOps(Region &region) { return std::ssize(region.front().getOperations()); }

double estimateKernels(Region &region, const PlanOptions &options) {
  LinalgView view;
  double microseconds = 0;
  for (const Group &group : partition(region.front(), view, options, /*fuse=*/true))
    microseconds += group.microseconds;
  return microseconds;
}

/// The same update as a scatter, which unlike a slice can be dropped.
Value toScatter(array::Builder &b, DynamicUpdateSliceOp op) {
  SmallVector<Array> starts;
  for (auto [start, whole, size] : llvm::zip_equal(op.getStartIndices(), op.getType().getShape(),
                                                   op.getUpdate().getType().getShape()))
    starts.push_back(min(max(Array(b, start).convert(b.getI64Type()), 0), double(whole - size)));
  auto dims = llvm::to_vector(llvm::seq(op.getType().getRank()));
  Value indices = array::stack(starts);
  return Array(b, op.getOperand())
      .overwrite(indices, op.getUpdate(),
                 ScatterDimensionNumbersAttr::get(b.getContext(), dims, {}, {}, {}, dims, 0));
}

/// Whether an op updates its first operand in place, at indices that can be made negative.
bool isDroppable(Operation *op) {
  return isa_and_nonnull<DynamicUpdateSliceOp, ScatterOp>(op) && op->getNumResults() == 1 &&
         op->getNumOperands() > 2 &&
         !getElementTypeOrSelf(op->getOperand(isa<ScatterOp>(op) ? 1 : 2)).isUnsignedInteger() &&
         !(isa<ScatterOp>(op) &&
           cast<ScatterOp>(op).getScatterDimensionNumbers().getScatterDimsToOperandDims().empty());
}

/// The updates in place that make `next` of `old`; none if anything else does.
SmallVector<Operation *> findUpdates(Value next, Value old) {
  SmallVector<Operation *> updates;
  for (; next != old && isDroppable(next.getDefiningOp()); next = updates.back()->getOperand(0))
    updates.push_back(next.getDefiningOp());
  return next == old ? updates : SmallVector<Operation *>();
}

/// The state after a trip that changes nothing unless `goesOn` holds. Updates in place are dropped
/// then, since a select would need a copy of the old state.
Values advanceIf(Array goesOn, Region &body, ValueRange state) {
  array::Builder &b = goesOn.getBuilder();
  ValueRange yielded = body.front().back().getOperands();
  DenseSet<Operation *> updates;
  for (auto [next, old] : llvm::zip_equal(yielded, body.getArguments()))
    updates.insert_range(findUpdates(next, old));
  IRMapping mapping;
  mapping.map(body.getArguments(), state);
  for (Operation &op : body.front().without_terminator()) {
    Operation *copy = b.clone(op, mapping);
    if (!updates.contains(&op))
      continue;
    OpBuilder::InsertionGuard restore(b);
    if (auto slice = dyn_cast<DynamicUpdateSliceOp>(copy)) {
      copy = toScatter(b, slice).getDefiningOp();
      mapping.map(op.getResult(0), copy->getResult(0));
      slice.erase();
    }
    b.setInsertionPoint(copy);
    copy->setOperand(1, select(goesOn, Array(b, copy->getOperand(1)), -1));
  }
  Values results;
  for (auto [next, argument, old] : llvm::zip_equal(yielded, body.getArguments(), state)) {
    Array value(b, mapping.lookupOrDefault(next));
    results.push_back(findUpdates(next, argument).empty() ? select(goesOn, value, Array(b, old))
                                                          : value);
  }
  return results;
}

/// How a conditional loop makes several trips for one test. Those after the condition has failed
/// still run, but leave the state as it was.
struct Batch {
  int64_t trips;
  /// Whether all trips run twice: first only to find their conditions. No trip then waits for the
  /// condition before it, so an element-wise body needs two kernels for the whole batch.
  bool looksAhead;
};

/// The new loop's state starts with its condition.
WhileOp buildBatched(array::Builder &b, WhileOp loop, ValueRange inits, Batch batch) {
  auto advance = [&](ValueRange start) {
    Values state = array::inlineRegion(b, loop.getBody(), start.drop_front());
    Values scout =
        batch.looksAhead ? array::inlineRegion(b, loop.getBody(), start.drop_front()) : state;
    Array goesOn(b, array::inlineRegion(b, loop.getCond(), scout)[0]);
    for (int64_t trip = 1; trip < batch.trips; ++trip) {
      state = advanceIf(goesOn, loop.getBody(), state);
      scout = batch.looksAhead ? array::inlineRegion(b, loop.getBody(), scout) : state;
      goesOn = goesOn & Array(b, array::inlineRegion(b, loop.getCond(), scout)[0]);
    }
    state.insert(state.begin(), goesOn);
    return state;
  };
  return array::buildLoop(b, inits, [](ValueRange state) { return Values{state[0]}; }, advance);
}

/// The results of a body's first kernel that a trip could get from the one before it. An update in
/// place could not be made a trip early, and a counter is cheaper to make again than to carry.
Values findHead(Block &body, const PlanOptions &options) {
  LinalgView view;
  for (const Group &group : partition(body, view, options, /*fuse=*/true)) {
    if (!group.isKernel && llvm::all_of(group.ops, llvm::IsaPred<ConstantOp, ReshapeOp>))
      continue;
    // The ops of a kind, and those that follow from them.
    auto findFollowers = [&](auto isOfKind) {
      DenseSet<Operation *> found;
      for (Operation *op : group.ops)
        if (isOfKind(op) || llvm::any_of(op->getOperands(), [&](Value operand) {
              return found.contains(operand.getDefiningOp());
            }))
          found.insert(op);
      return found;
    };
    auto updates = findFollowers(llvm::IsaPred<DynamicUpdateSliceOp, ScatterOp, WhileOp, ScanOp>);
    auto sums = findFollowers(llvm::IsaPred<DotGeneralOp, ReduceOp>);
    return llvm::filter_to_vector(group.results, [&](Value result) {
      Operation *op = result.getDefiningOp();
      return group.isKernel && (getSize(result) > 1 || sums.contains(op)) && !updates.contains(op);
    });
  }
  return {};
}

/// A loop whose state also holds the `head` of the next trip. The last trip makes one in vain.
WhileOp buildRotated(array::Builder &b, WhileOp loop, ArrayRef<Value> head) {
  Block &body = loop.getBody().front();
  auto extend = [&](Values state) {
    IRMapping mapping;
    mapping.map(body.getArguments(), state);
    std::function<void(Value)> copy = [&](Value value) {
      if (mapping.contains(value) || value.getParentBlock() != &body)
        return;
      llvm::for_each(getInputs(value.getDefiningOp()), copy);
      b.clone(*value.getDefiningOp(), mapping);
    };
    llvm::for_each(head, copy);
    for (Value value : head)
      state.push_back(mapping.lookup(value));
    return state;
  };
  auto test = [&](ValueRange state) {
    return array::inlineRegion(b, loop.getCond(), state.drop_back(head.size()));
  };
  return array::buildLoop(b, extend(loop.getInits()), test, [&](ValueRange state) {
    IRMapping given;
    given.map(head, state.take_back(head.size()));
    return extend(array::inlineRegion(b, loop.getBody(), state.drop_back(head.size()), given));
  });
}

} // namespace

WhileOp hlogpu::rotateCounted(WhileOp loop, const PlanOptions &options) {
  // Each candidate is fused on trial.
  constexpr int64_t kMaxOps = 512, kMostRotations = 2;
  for (int64_t rotations = 0; rotations < kMostRotations && countOps(loop.getBody()) <= kMaxOps;
       ++rotations) {
    Values head = findHead(loop.getBody().front(), options);
    if (head.empty())
      break;
    Operation *previous = loop->getPrevNode();
    array::Builder b(loop.getLoc(), loop);
    WhileOp rotated = buildRotated(b, loop, head);
    if (estimateTrip(rotated, true, options) + options.target.launchMicroseconds / 2 >
        estimateTrip(loop, true, options)) {
      while (loop->getPrevNode() != previous)
        loop->getPrevNode()->erase();
      break;
    }
    IRRewriter(loop).replaceOp(std::exchange(loop, rotated),
                               rotated.getResults().drop_back(head.size()));
  }
  return loop;
}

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
  constexpr int64_t kMaxOps = 128, kFewTrips = 4;
  constexpr double kGain = 0.85;
  array::Builder b(loop.getLoc(), loop);
  auto test = [&](ValueRange state) { return array::inlineRegion(b, loop.getCond(), state); };
  auto once = [&](ValueRange state) { return array::inlineRegion(b, loop.getBody(), state); };
  auto twice = [&](ValueRange state) { return once(once(state)); };
  for (; trips >= kFewTrips && 2 * countOps(loop.getBody()) <= kMaxOps && isSimple(loop.getBody());
       trips /= 2) {
    OwningOpRef<WhileOp> doubled = array::buildLoop(b, loop.getInits(), test, twice);
    if (estimateTrip(*doubled, true, options) > kGain * 2 * estimateTrip(loop, true, options))
      break;
    if (trips % 2)
      loop.getInitsMutable().assign(once(loop.getInits()));
    loop.getBody().takeBody(doubled->getBody());
  }
  if (trips >= kFewTrips || trips * countOps(loop.getBody()) > kMaxOps ||
      !isSimple(loop.getBody()) || !isMemoryEffectFree(loop))
    return loop->setAttr(kTripCountAttr, b.getI64IntegerAttr(trips));
  // So few trips would not repay the copies of their state.
  Values state = loop.getInits();
  for (; trips > 0; --trips)
    state = once(state);
  IRRewriter(loop).replaceOp(loop, state);
}

void hlogpu::unrollConditional(WhileOp loop, const PlanOptions &options) {
  // Each candidate is fused on trial, which for longer ones would dominate the time to compile.
  constexpr int64_t kMaxOps = 208, kMostTrips = 8;
  if (countOps(loop.getCond()) == 1 || !isSimple(loop.getCond()))
    return;
  array::Builder b(loop.getLoc(), loop);
  Values inits = array::inlineRegion(b, loop.getCond(), loop.getInits());
  llvm::append_range(inits, loop.getInits());
  WhileOp best = buildBatched(b, loop, inits, {1, false});
  if (options.target.isGpu() && isSimple(loop.getBody())) {
    double least = kUsualTrips * estimateTrip(best, false, options);
    auto improves = [&](Batch batch) {
      int64_t ops = countOps(loop.getBody()) * (1 + batch.looksAhead) + countOps(loop.getCond());
      if (batch.trips * ops > kMaxOps)
        return false;
      WhileOp other = buildBatched(b, loop, inits, batch);
      // All but one trip of the last batch may be in vain.
      double microseconds = double(kUsualTrips + batch.trips - 1) / double(batch.trips) *
                            estimateTrip(other, false, options);
      bool isFaster = microseconds < least;
      if (isFaster) {
        least = microseconds;
        std::swap(best, other);
      }
      other.erase();
      return isFaster;
    };
    for (int64_t trips = 2; trips <= kMostTrips && improves({trips, false});)
      trips *= 2;
    if (llvm::all_of(loop.getBody().front().without_terminator(), [](Operation &op) {
          return isElementwise(&op) || isa<BroadcastInDimOp, ConstantOp, ReshapeOp>(op);
        }))
      improves({kMostTrips, true});
  }
  IRRewriter(loop).replaceOp(loop, best.getResults().drop_front());
}
