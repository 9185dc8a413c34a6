// hlo-count-trips: finds the loops whose number of iterations is a constant.

#include "HloGpu/Dialect/Hlo/HloOps.h"
#include "HloGpu/Transforms/Passes.h"

#include "mlir/IR/Matchers.h"

namespace hlogpu {
#define GEN_PASS_DEF_HLOCOUNTTRIPS
#include "HloGpu/Transforms/Passes.h.inc"
} // namespace hlogpu

using namespace mlir;
using namespace hlogpu;
using namespace hlogpu::hlo;

namespace {

/// Matches `for (i = start; i < limit; i += step)`, and the same with `<=`, `>` or `>=`.
std::optional<int64_t> countTrips(WhileOp loop) {
  using enum ComparisonDirection;
  auto test = loop.getCond().front().back().getOperand(0).getDefiningOp<CompareOp>();
  auto counter = test ? dyn_cast<BlockArgument>(test.getLhs()) : nullptr;
  if (!counter || counter.getParentRegion() != &loop.getCond())
    return std::nullopt;
  unsigned index = counter.getArgNumber();
  Block &body = loop.getBody().front();
  auto increment = body.back().getOperand(index).getDefiningOp<AddOp>();
  auto type = dyn_cast<IntegerType>(getElementTypeOrSelf(counter));
  ComparisonDirection direction = test.getComparisonDirection();
  APInt start, limit, step;
  if (!type || !type.isSignless() || type.getWidth() < 8 || direction == EQ || direction == NE ||
      test.getCompareType() == ComparisonType::UNSIGNED || !increment ||
      increment.getLhs() != body.getArgument(index) ||
      !matchPattern(loop.getInits()[index], m_ConstantInt(&start)) ||
      !matchPattern(test.getRhs(), m_ConstantInt(&limit)) ||
      !matchPattern(increment.getRhs(), m_ConstantInt(&step)))
    return std::nullopt;

  // Nothing overflows at this width, so it shows whether the counter itself would.
  for (APInt *number : {&start, &limit, &step})
    *number = number->sext(128);
  bool rises = direction == LT || direction == LE;
  APInt stride = rises ? step : -step;
  APInt distance = (rises ? limit - start : start - limit) + (direction == LE || direction == GE);
  if (!distance.isStrictlyPositive())
    return 0;
  if (!stride.isStrictlyPositive())
    return std::nullopt;
  APInt trips = (distance + stride - 1).udiv(stride);
  if (!(start + trips * step).isSignedIntN(type.getWidth()))
    return std::nullopt;
  return trips.trySExtValue();
}

struct HloCountTrips : hlogpu::impl::HloCountTripsBase<HloCountTrips> {
  void runOnOperation() override {
    getOperation().walk([](WhileOp loop) {
      if (std::optional<int64_t> trips = countTrips(loop))
        loop->setAttr(kTripCountAttr, Builder(loop).getI64IntegerAttr(*trips));
    });
  }
};

} // namespace
