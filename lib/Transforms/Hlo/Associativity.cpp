#include "Associativity.h"

#include "HloGpu/Dialect/Hlo/HloOps.h"

#include "mlir/IR/Matchers.h"
#include "llvm/ADT/TypeSwitch.h"

#include <random>

using namespace mlir;
using namespace hlogpu;
using namespace hlogpu::hlo;

static double wrap(uint64_t bits, Type element) {
  if (element.isInteger(1))
    return double(bits & 1);
  return element.isUnsignedInteger() ? double(uint32_t(bits)) : double(int32_t(bits));
}

static double toNumber(Attribute scalar) {
  if (auto real = dyn_cast<FloatAttr>(scalar))
    return real.getValueAsDouble();
  auto integer = cast<IntegerAttr>(scalar);
  return integer.getValue().roundToDouble(!integer.getType().isUnsignedInteger() &&
                                          !integer.getType().isInteger(1));
}

TypedAttr hlogpu::getModelConstant(Value tensor) {
  constexpr double kSmall = 2;
  if (auto broadcast = tensor.getDefiningOp<BroadcastInDimOp>())
    tensor = broadcast.getOperand();
  SplatElementsAttr splat;
  if (!matchPattern(tensor, m_Constant(&splat)) || !splat.getElementType().isIntOrFloat())
    return nullptr;
  auto scalar = cast<TypedAttr>(splat.getSplatValue<Attribute>());
  return std::abs(toNumber(scalar)) <= kSmall ? scalar : nullptr;
}

bool hlogpu::hasModel(Operation *op) {
  if (!isa<AddOp, SubtractOp, MulOp, NegOp, MaxOp, MinOp, AndOp, OrOp, XorOp, NotOp, SelectOp,
           CompareOp, AbsOp, ExpOp, Log1pOp>(op))
    return false;
  Type element = getElementTypeOrSelf(op->getOperands().back());
  // A complex number has no order, and a sum of booleans does not wrap around.
  if (isa<ComplexType>(element))
    return isa<AddOp, SubtractOp, MulOp, NegOp>(op);
  return !element.isInteger(1) || !isa<AddOp, SubtractOp>(op);
}

double hlogpu::evaluateModel(Operation *op, ArrayRef<double> operands) {
  if (operands.empty())
    return toNumber(getModelConstant(op->getResult(0)));
  Type element = getElementTypeOrSelf(op->getResult(0));
  double x = operands.front(), y = operands.back();
  auto onBits = [&](auto function) {
    return wrap(function(uint64_t(int64_t(x)), uint64_t(int64_t(y))), element);
  };
  auto onAny = [&](auto function) {
    return isa<IntegerType>(element) ? onBits(function) : function(x, y);
  };
  return TypeSwitch<Operation *, double>(op)
      .Case([&](AddOp) { return onAny(std::plus()); })
      .Case([&](SubtractOp) { return onAny(std::minus()); })
      .Case([&](MulOp) { return onAny(std::multiplies()); })
      .Case([&](NegOp) { return onAny([](auto a, auto) { return -a; }); })
      .Case([&](AndOp) { return onBits(std::bit_and()); })
      .Case([&](OrOp) { return onBits(std::bit_or()); })
      .Case([&](XorOp) { return onBits(std::bit_xor()); })
      .Case([&](NotOp) { return onBits([](auto a, auto) { return ~a; }); })
      .Case([&](MaxOp) { return std::max(x, y); })
      .Case([&](MinOp) { return std::min(x, y); })
      .Case([&](AbsOp) { return std::abs(x); })
      .Case([&](ExpOp) { return std::exp(x); })
      .Case([&](Log1pOp) { return std::log1p(x); })
      .Case([&](SelectOp) { return x != 0 ? operands[1] : y; })
      .Case([&](CompareOp compare) {
        using enum ComparisonDirection;
        ComparisonDirection direction = compare.getComparisonDirection();
        return llvm::is_contained(x < y    ? std::array{LT, LE, NE}
                                  : x == y ? std::array{EQ, LE, GE}
                                           : std::array{GT, GE, NE},
                                  direction);
      });
}

bool hlogpu::seemsAssociative(ArrayRef<Type> elements, ModelCombiner combine) {
  constexpr int kTrials = 1024;
  // NOLINTNEXTLINE(bugprone-random-generator-seed): compiling twice must give one result.
  std::mt19937_64 random;
  return llvm::all_of(llvm::seq(kTrials), [&](int trial) {
    auto draw = [&] {
      return llvm::map_to_vector(elements, [&](Type element) {
        int64_t reach = 1 + trial % 8;
        auto small = int64_t(random() % (2 * reach + 1)) - reach;
        if (!isa<IntegerType>(element))
          return double(small) / (trial % 3 ? 1 : 4);
        return wrap(trial % 3 ? small : random(), element);
      });
    };
    SmallVector<double> x = draw(), y = draw(), z = draw();
    return llvm::equal(
        combine(combine(x, y), z), combine(x, combine(y, z)),
        [](double a, double b) { return std::abs(a - b) <= 1e-12 * (1 + std::abs(a)); });
  });
}
