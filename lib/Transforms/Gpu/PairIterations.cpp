// hlogpu-pair-iterations: lets the state of a counted loop alternate between two buffers.

#include "HloGpu/Dialect/Hlo/HloOps.h"
#include "HloGpu/Transforms/Passes.h"

#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/IRMapping.h"

namespace hlogpu {
#define GEN_PASS_DEF_PAIRITERATIONS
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

struct PairIterations : hlogpu::impl::PairIterationsBase<PairIterations> {
  void runOnOperation() override {
    SmallVector<std::pair<scf::WhileOp, int64_t>> loops;
    getOperation().walk([&](scf::WhileOp loop) {
      auto trips = loop->getAttrOfType<IntegerAttr>(hlo::kTripCountAttr);
      if (trips && trips.getValue().sge(4) && isInnermost(loop) &&
          llvm::equal(loop.getConditionOp().getArgs(), loop.getBeforeArguments()))
        loops.emplace_back(loop, trips.getValue().getSExtValue());
    });
    for (auto [loop, trips] : loops) {
      if (trips % 2)
        loop->setOperands(addIteration(loop, loop.getInits(), loop));
      scf::YieldOp yield = loop.getYieldOp();
      yield->setOperands(addIteration(loop, yield.getOperands(), yield));
      loop->setAttr(hlo::kTripCountAttr, Builder(loop).getI64IntegerAttr(trips / 2));
    }
  }
};

} // namespace
