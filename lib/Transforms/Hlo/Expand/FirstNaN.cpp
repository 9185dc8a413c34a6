// A combiner that only compares and selects sees nothing of its operands but their order. So its
// results for one pair in each order identify it, however it is spelled.

#include "FirstNaN.h"

#include "Support/Associativity.h"

#include "HloGpu/Transforms/ArrayBuilder.h"

#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace hlogpu;
using namespace hlogpu::hlo;
using array::Array;

/// Booleans are 0 and 1. Nothing if the body does more than compare and select.
static std::optional<SmallVector<double>> evaluate(Block &body, ArrayRef<double> arguments) {
  using Number = std::optional<double>;
  DenseMap<Value, double> numbers;
  for (auto [argument, number] : llvm::zip_equal(body.getArguments(), arguments))
    numbers[argument] = number;
  auto lookUp = [&](Operation &op) {
    return llvm::map_to_vector(op.getOperands(), [&](Value x) { return numbers.lookup(x); });
  };
  for (Operation &op : body.without_terminator()) {
    SmallVector<double> x = lookUp(op);
    auto logic = [&](bool holds) {
      return getElementTypeOrSelf(op.getResult(0)).isInteger(1) ? Number(holds) : std::nullopt;
    };
    auto compare = [&](CompareOp test) {
      return test.getCompareType() == ComparisonType::TOTALORDER
                 ? std::nullopt
                 : Number(isSatisfied(test.getComparisonDirection(), x[0] <=> x[1]));
    };
    Number result = TypeSwitch<Operation *, Number>(&op)
                        .Case([&](SelectOp) { return x[0] != 0 ? x[1] : x[2]; })
                        .Case([&](AndOp) { return logic(x[0] != 0 && x[1] != 0); })
                        .Case([&](OrOp) { return logic(x[0] != 0 || x[1] != 0); })
                        .Case([&](NotOp) { return logic(x[0] == 0); })
                        .Case<CompareOp>(compare)
                        .Default(std::nullopt);
    if (!result)
      return std::nullopt;
    numbers[op.getResult(0)] = *result;
  }
  return lookUp(body.back());
}

/// Whether `body` picks a NaN, or else the larger value times `sign`, or else the lower index.
/// Member `key` of its pairs is the value.
static bool picksBest(Block &body, unsigned key, double sign) {
  for (double x : {0.0, 1.0, double(NAN)})
    for (double y : {0.0, 1.0, double(NAN)})
      for (double j : {0.0, 1.0, 2.0}) {
        std::array<double, 4> arguments{1, 1, j, j};
        arguments[key] = x;
        arguments[2 + key] = y;
        std::optional<SmallVector<double>> results = evaluate(body, arguments);
        bool isLeft = std::isnan(x) || x * sign > y * sign || (x == y && 1 < j);
        double best = isLeft ? x : y;
        if (!results || (*results)[1 - key] != (isLeft ? 1 : j) ||
            !(std::isnan(best) ? std::isnan((*results)[key]) : (*results)[key] == best))
          return false;
      }
  return true;
}

void hlogpu::preferFirstNaN(ReduceOp op) {
  if (op.getNumResults() != 2)
    return;
  Block &body = op.getBody().front();
  unsigned key = isa<FloatType>(getElementTypeOrSelf(op.getType(1)));
  Type counter = getElementTypeOrSelf(op.getType(1 - key));
  if (!isa<FloatType>(getElementTypeOrSelf(op.getType(key))) || !counter.isInteger() ||
      counter.isInteger(1))
    return;
  bool isMax = picksBest(body, key, 1);
  if (!isMax && !picksBest(body, key, -1))
    return;

  body.clear();
  auto b = array::Builder::atBlockEnd(op.getLoc(), &body);
  auto get = [&](unsigned number) { return Array(b, body.getArgument(number)); };
  Array x = get(key), y = get(2 + key), i = get(1 - key), j = get(3 - key);
  // Each side is two comparisons, of which a GPU joins the second to the first for free.
  Array isNoWorse = isMax ? x >= y : x <= y;
  isNoWorse = isNoWorse | ne(x, x);
  Array isBetter = ~(isMax ? x <= y : x >= y);
  isBetter = isBetter & eq(y, y);
  Array isLeft = isBetter | ((i < j) & isNoWorse);
  SmallVector<Value> results;
  for (unsigned member : {0, 1})
    results.push_back(select(isLeft, get(member), get(2 + member)));
  ReturnOp::create(b, results);
}
