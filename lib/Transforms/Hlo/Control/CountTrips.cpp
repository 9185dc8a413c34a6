// hlo-count-trips: finds the loops whose number of trips is a constant, and what follows from it.

#include "HloGpu/Transforms/CountedLoop.h"
#include "HloGpu/Transforms/Passes.h"

#include "llvm/ADT/TypeSwitch.h"

namespace hlogpu {
#define GEN_PASS_DEF_HLOCOUNTTRIPS
#include "HloGpu/Transforms/Passes.h.inc"
} // namespace hlogpu

using namespace mlir;
using namespace hlogpu;
using namespace hlogpu::hlo;

/// Numbers are kept to 32 bits, so that no product of two overflows here.
static bool fits(int64_t number, Value value) {
  auto tensor = dyn_cast<RankedTensorType>(value.getType());
  if (!tensor || !tensor.hasStaticShape() || tensor.getNumElements() != 1 ||
      !tensor.getElementType().isInteger() || !llvm::isInt<32>(number))
    return false;
  unsigned bits = tensor.getElementTypeBitWidth();
  return bits == 1 || tensor.getElementType().isUnsignedInteger()
             ? number >= 0 && llvm::isUIntN(bits, number)
             : llvm::isIntN(bits, number);
}

static std::optional<int64_t> getConstant(Value value) {
  auto constant = value.getDefiningOp<ConstantOp>();
  auto splat = constant ? dyn_cast<SplatElementsAttr>(constant.getValue()) : nullptr;
  if (!splat || !fits(0, value) || splat.getElementType().isInteger(1))
    return std::nullopt;
  APInt bits = splat.getSplatValue<APInt>();
  int64_t number = fits(-1, value) ? bits.getSExtValue() : int64_t(bits.getZExtValue());
  return fits(number, value) ? std::optional(number) : std::nullopt;
}

/// State that starts as a constant, and to which each trip adds one.
static std::optional<Progression> matchCounter(WhileOp loop, unsigned number) {
  Block &body = loop.getBody().front();
  std::optional<int64_t> first = getConstant(loop.getInits()[number]);
  Value value = body.back().getOperand(number);
  int64_t step = 0;
  while (first && value != body.getArgument(number)) {
    Operation *op = value.getDefiningOp();
    if (!isa_and_nonnull<AddOp, SubtractOp>(op))
      return std::nullopt;
    bool isSwapped = isa<AddOp>(op) && getConstant(op->getOperand(0));
    std::optional<int64_t> addend = getConstant(op->getOperand(!isSwapped));
    if (!addend || !llvm::isInt<32>(step += isa<AddOp>(op) ? *addend : -*addend))
      return std::nullopt;
    value = op->getOperand(isSwapped);
  }
  return first ? std::optional(Progression{*first, step}) : std::nullopt;
}

/// For how many trips from the start `difference` compares so with 0; nothing if for all.
static std::optional<int64_t> countWhile(ComparisonDirection direction, Progression difference) {
  auto [first, step] = difference;
  using enum ComparisonDirection;
  if (direction == GT || direction == GE)
    return countWhile(direction == GT ? LT : LE, {-first, -step});
  if (direction == EQ)
    return first != 0 ? 0 : step != 0 ? std::optional(1) : std::nullopt;
  if (direction == NE) {
    if (first == 0)
      return 0;
    return step != 0 && first % step == 0 && first / step < 0 ? std::optional(-first / step)
                                                              : std::nullopt;
  }
  first -= direction == LE;
  if (first >= 0)
    return 0;
  return step > 0 ? std::optional(llvm::divideCeilSigned(-first, step)) : std::nullopt;
}

/// Whether a counter gets through the loop without wrapping around, and so does its distance from
/// its start.
static bool staysInRange(Progression counter, int64_t trips, Value value) {
  return llvm::isInt<32>(trips) && fits(counter.at(trips), value) &&
         llvm::isInt<32>(counter.step * trips);
}

static bool comparesAsUnsigned(CompareOp compare) {
  return compare.getCompareType() == ComparisonType::UNSIGNED &&
         !getElementTypeOrSelf(compare.getLhs()).isUnsignedInteger();
}

static std::optional<int64_t> countTrips(WhileOp loop) {
  Block &cond = loop.getCond().front();
  auto compare = cond.back().getOperand(0).getDefiningOp<CompareOp>();
  if (!compare || comparesAsUnsigned(compare) ||
      !llvm::all_of(llvm::make_pointer_range(cond), isMemoryEffectFree))
    return std::nullopt;
  SmallVector<Progression, 2> sides;
  for (Value side : compare->getOperands()) {
    auto argument = dyn_cast<BlockArgument>(side);
    if (std::optional<int64_t> constant = getConstant(side))
      sides.push_back({*constant, 0});
    else if (argument && argument.getOwner() == &cond)
      if (std::optional<Progression> counter = matchCounter(loop, argument.getArgNumber()))
        sides.push_back(*counter);
  }
  if (sides.size() != 2)
    return std::nullopt;
  std::optional<int64_t> trips =
      countWhile(compare.getComparisonDirection(),
                 {sides[0].first - sides[1].first, sides[0].step - sides[1].step});
  auto isExact = [&](Progression side) { return staysInRange(side, *trips, compare.getLhs()); };
  return trips && llvm::all_of(sides, isExact) ? trips : std::nullopt;
}

std::optional<CountedLoop> CountedLoop::match(WhileOp loop) {
  CountedLoop counted;
  counted.trips = countTrips(loop).value_or(0);
  if (counted.trips == 0)
    return std::nullopt;
  Block &body = loop.getBody().front();
  for (BlockArgument argument : body.getArguments())
    if (std::optional<Progression> counter = matchCounter(loop, argument.getArgNumber()))
      if (staysInRange(*counter, counted.trips, argument))
        counted.record(argument, *counter);
  for (Operation &op : body)
    if (std::optional<Progression> progression = counted.evaluate(&op))
      counted.record(op.getResult(0), *progression);
  return counted;
}

void CountedLoop::record(Value value, Progression progression) {
  if (llvm::isInt<32>(progression.step) && fits(progression.first, value) &&
      fits(progression.at(trips - 1), value))
    progressions[value] = progression;
}

std::optional<Progression> CountedLoop::getProgression(Value value) const {
  if (std::optional<int64_t> constant = getConstant(value))
    return Progression{*constant, 0};
  auto found = progressions.find(value);
  return found == progressions.end() ? std::nullopt : std::optional(found->second);
}

std::optional<Progression> CountedLoop::evaluate(Operation *op) const {
  SmallVector<Progression, 3> x;
  for (Value operand : op->getOperands()) {
    std::optional<Progression> progression = getProgression(operand);
    if (!progression)
      return std::nullopt;
    x.push_back(*progression);
  }
  using Result = std::optional<Progression>;
  auto subtract = [&] { return Progression{x[0].first - x[1].first, x[0].step - x[1].step}; };
  return TypeSwitch<Operation *, Result>(op)
      .Case<ConvertOp, ReshapeOp, BroadcastInDimOp>([&](auto) { return x[0]; })
      .Case([&](AddOp) { return Progression{x[0].first + x[1].first, x[0].step + x[1].step}; })
      .Case([&](SubtractOp) { return subtract(); })
      .Case([&](MulOp) -> Result {
        if (x[0].step && x[1].step)
          return std::nullopt;
        return Progression{x[0].first * x[1].first,
                           x[0].first * x[1].step + x[0].step * x[1].first};
      })
      // Frameworks test each index for being negative.
      .Case([&](CompareOp compare) -> Result {
        using enum ComparisonDirection;
        ComparisonDirection direction = compare.getComparisonDirection();
        auto holdsIn = [&](int64_t trip) {
          return countWhile(direction, {subtract().at(trip), 0}) != 0;
        };
        if (direction == EQ || direction == NE || comparesAsUnsigned(compare) ||
            holdsIn(0) != holdsIn(trips - 1))
          return std::nullopt;
        return Progression{holdsIn(0), 0};
      })
      .Case([&](SelectOp) { return x[0].step ? Result() : x[x[0].first ? 1 : 2]; })
      .Default(std::nullopt);
}

namespace {

struct HloCountTrips : hlogpu::impl::HloCountTripsBase<HloCountTrips> {
  void runOnOperation() override {
    getOperation().walk([](WhileOp loop) {
      Builder b(loop);
      if (std::optional<int64_t> trips = countTrips(loop))
        loop->setAttr(kTripCountAttr, b.getI64IntegerAttr(*trips));
      std::optional<CountedLoop> counted = CountedLoop::match(loop);
      for (BlockArgument state : loop.getBody().getArguments())
        if (std::optional<Progression> counter =
                counted ? counted->getProgression(state) : std::nullopt)
          return loop->setAttr(
              kCounterAttr,
              b.getDenseI64ArrayAttr({state.getArgNumber(), counter->first, counter->step}));
    });
  }
};

} // namespace
