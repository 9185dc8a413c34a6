// Passes that repeat the launches of a counted loop. The kernels are not copied.

#include "HloGpu/Dialect/Hlo/HloOps.h"
#include "HloGpu/Dialect/Kernel/KernelOps.h"
#include "HloGpu/Target/PlanExport.h"
#include "HloGpu/Target/TargetPass.h"
#include "HloGpu/Transforms/Passes.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/IRMapping.h"

namespace hlogpu {
#define GEN_PASS_DEF_PAIRITERATIONS
#define GEN_PASS_DEF_UNROLLLAYERS
#include "HloGpu/Transforms/Passes.h.inc"
} // namespace hlogpu

using namespace mlir;
using namespace hlogpu;

namespace {

/// Adds a copy of the loop's body before `place`, and returns the state that it makes of `state`.
SmallVector<Value> addIteration(scf::WhileOp loop, ValueRange state, Operation *place) {
  IRMapping copies;
  copies.map(loop.getAfterArguments(), state);
  OpBuilder b(place);
  for (Operation *op :
       llvm::to_vector(llvm::make_pointer_range(loop.getAfterBody()->without_terminator())))
    b.clone(*op, copies);
  return llvm::map_to_vector(loop.getYieldedValues(),
                             [&](Value next) { return copies.lookupOrDefault(next); });
}

bool isInnermost(scf::WhileOp loop) {
  return !loop.getAfter()
              .walk([](scf::WhileOp) { return WalkResult::interrupt(); })
              .wasInterrupted();
}

/// The loop's trips, if it has a constant number of them and its body sees all its state.
std::optional<int64_t> getTrips(scf::WhileOp loop) {
  auto trips = loop->getAttrOfType<IntegerAttr>(hlo::kTripCountAttr);
  if (!trips || !llvm::equal(loop.getConditionOp().getArgs(), loop.getBeforeArguments()))
    return std::nullopt;
  return trips.getValue().getSExtValue();
}

struct PairIterations : hlogpu::impl::PairIterationsBase<PairIterations> {
  void runOnOperation() override {
    SmallVector<std::pair<scf::WhileOp, int64_t>> loops;
    getOperation().walk([&](scf::WhileOp loop) {
      if (std::optional<int64_t> trips = getTrips(loop); trips >= 4 && isInnermost(loop))
        loops.emplace_back(loop, *trips);
    });
    for (auto [loop, trips] : loops) {
      if (trips % 2)
        loop->setOperands(addIteration(loop, loop.getInits(), loop));
      scf::YieldOp yield = loop.getYieldOp();
      yield->setOperands(addIteration(loop, yield.getOperands(), yield));
      loop->setAttr(hlo::kTripCountAttr, Builder(loop).getI64IntegerAttr(trips / 2));
      loop->removeAttr(hlo::kCounterAttr);
    }
  }
};

bool readsStackedWeights(Operation *user, const TargetInfo &target) {
  auto launch = dyn_cast<kernel::LaunchOp>(user);
  return launch && llvm::any_of(launch.getInputs(), [&](Value input) {
           return isa<BlockArgument>(input) &&
                  isa<func::FuncOp>(input.getParentBlock()->getParentOp()) &&
                  getBufferBytes(input.getType()) > uint64_t(target.cacheBytes);
         });
}

void unrollLayers(scf::WhileOp loop, const TargetInfo &target) {
  // A CUDA graph holds each launch of such a loop anyway.
  constexpr int64_t kMostSteps = 2048;
  std::optional<int64_t> trips = getTrips(loop);
  auto counter = loop->getAttrOfType<DenseI64ArrayAttr>(hlo::kCounterAttr);
  Block &body = *loop.getAfterBody();
  if (!trips || !counter || counter.size() != 3 || uint64_t(counter[0]) >= body.getNumArguments())
    return;
  BlockArgument count = body.getArgument(counter[0]);
  auto type = dyn_cast<RankedTensorType>(count.getType());
  if (!type || !type.getElementType().isInteger() ||
      *trips > kMostSteps / std::ssize(body.getOperations()) ||
      llvm::any_of(body, [](Operation &op) { return op.getNumRegions() > 0; }) ||
      llvm::none_of(count.getUsers(),
                    [&](Operation *user) { return readsStackedWeights(user, target); }))
    return;
  OpBuilder b(loop);
  Operation *before = loop->getPrevNode();
  SmallVector<Value> state = loop.getInits();
  for (int64_t trip = 0; trip <= *trips; ++trip) {
    APInt number = APInt(64, counter[1] + counter[2] * trip).trunc(type.getElementTypeBitWidth());
    state[counter[0]] =
        arith::ConstantOp::create(b, loop.getLoc(), DenseElementsAttr::get(type, number));
    if (trip < *trips)
      state = addIteration(loop, state, loop);
  }
  loop->replaceAllUsesWith(state);
  for (Operation *op = loop; op != before;)
    if (Operation *done = std::exchange(op, op->getPrevNode());
        done == loop || isOpTriviallyDead(done))
      done->erase();
}

struct UnrollLayers : TargetPass<hlogpu::impl::UnrollLayersBase<UnrollLayers>> {
  using TargetPass::TargetPass;

  void runFor(const TargetInfo &info) override {
    getOperation().walk([&](scf::WhileOp loop) { unrollLayers(loop, info); });
  }
};

} // namespace
