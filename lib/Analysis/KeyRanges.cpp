//===- KeyRanges.cpp - The keys that an attention's masks leave to a row --===//
//
// A *bound* is a mask that compares the key's position with something that is the same for all
// keys: `key <= query`, `query - key < 1024`, `key < length[batch]`. Together the bounds leave a
// row one range of keys, and tiles outside the ranges of all rows of a block need no work. That
// takes an upper limit of the scores there, which a mask that is selected gives. One that is added
// gives none unless it is -inf, since the product may be as large as the mask.
//
// The products of a gradient have no softmax, and their terms must be 0 outside the range. In the
// gradients by the keys and by the values, the queries are what this file calls keys.
//
//===----------------------------------------------------------------------===//

#include "FloatRanges.h"
#include "HloGpu/Analysis/ProductReader.h"
#include "Leaks.h"

#include "HloGpu/Analysis/Limits.h"

#include "mlir/IR/Matchers.h"

using namespace mlir;
using namespace hlogpu;

namespace {

/// How many ops deep an expression is read.
constexpr int kDeepest = 12;

/// Keeps the keys for which `margin + sign * data` is not negative.
struct Bound {
  IndexExpr margin;
  std::optional<NodeId> data;
  int64_t sign;
  /// Whether the scores of the other keys are so low that they are worth skipping.
  bool skips;
};

class RangeFinder {
public:
  explicit RangeFinder(ProductPlan &plan)
      : plan(plan), graph(plan.part.graph), chain(*plan.chain), keys(plan.axes[kDepth]),
        loc(graph[chain.term].loc), b(loc.getContext()) {}

  void run();

private:
  /// Adds the selects in the term that have a very low number on one side, or 0 without a softmax.
  void findMasks();
  /// The condition under which a product's term is not 0 where a mask has that value.
  std::optional<NodeId> findAllLeaks(FloatRanges::Given given);
  /// Adds the bounds that a predicate needs to have the value `keeps`. Returns whether it has any.
  bool addMask(NodeId predicate, bool keeps, bool skips, int depth = 0);
  /// Flax passes masks around as numbers, which are not 0 where they hold.
  std::optional<NodeId> getTruthBehind(const Node &test) const;
  std::optional<Bound> readBound(const Node &test);
  /// The same bound on the key itself, for one on `key / divisor`.
  IndexExpr removeQuotient(const IndexExpr &margin) const;
  std::optional<IndexExpr> readIndex(NodeId id, int depth = 0);
  /// The range that the bounds leave, as i32.
  std::array<NodeId, 2> intersect(bool onlySkipping);
  void estimateDensity();

  template <typename Op>
  NodeId apply(Type type, ArrayRef<NodeId> operands) {
    return graph.getApply(Op::getOperationName(), type, operands, loc);
  }

  ProductPlan &plan;
  ScalarGraph &graph;
  Chain &chain;
  const Axis &keys;
  Location loc;
  Builder b;
  SmallVector<Bound> bounds;
};

} // namespace

/// Below this, ordinary scores leave a key no weight. It decides only what is tried.
constexpr double kLowScore = 2 * kExpUnderflow;

std::optional<NodeId> RangeFinder::findAllLeaks(FloatRanges::Given given) {
  // Other results need all tiles.
  if (!chain.outputs.empty() || chain.summand)
    return std::nullopt;
  std::optional<NodeId> own = findLeaks(graph, chain.term, given, plan.axes[kRow].variable);
  if (!own || !chain.sibling)
    return own;
  std::optional<NodeId> other =
      findLeaks(graph, chain.sibling->term, given, plan.axes[kRow].variable);
  return !other || graph.getKnownTruth(*own) == false
             ? other
             : apply<arith::OrIOp>(b.getI1Type(), {*own, *other});
}

void RangeFinder::findMasks() {
  FloatRanges anywhere(graph, chain.term);
  for (NodeId id : graph.collect(chain.term)) {
    Node select = graph[id];
    for (bool keeps : {true, false}) {
      if (!select.applies<arith::SelectOp>())
        break;
      NodeId predicate = select.operands[0], fill = select.operands[1 + keeps];
      if (anywhere[fill].high > kLowScore && (plan.softmax || getNumber(graph[fill]) != 0))
        continue;
      if (plan.softmax) {
        double ceiling = FloatRanges(graph, chain.term, {{predicate, !keeps}})[chain.term].high;
        if (bool skips = ceiling <= kLowScore; addMask(predicate, keeps, skips) && skips)
          plan.softmax->ceiling = std::max(plan.softmax->ceiling, ceiling);
        continue;
      }
      std::optional<NodeId> leaks = findAllLeaks({predicate, !keeps});
      if (addMask(predicate, keeps, leaks.has_value()) && leaks &&
          graph.getKnownTruth(*leaks) != false)
        chain.leaks =
            chain.leaks ? apply<arith::OrIOp>(b.getI1Type(), {*chain.leaks, *leaks}) : *leaks;
    }
  }
}

bool RangeFinder::addMask(NodeId predicate, bool keeps, bool skips, int depth) {
  Node node = graph[predicate];
  auto add = [&](size_t operand, bool value) {
    return addMask(node.operands[operand], value, skips, depth + 1);
  };
  auto addBoth = [&](bool first, size_t second) {
    bool hasBound = add(0, first);
    return add(second, keeps) || hasBound;
  };
  if (graph.getKnownTruth(predicate) == keeps)
    return false;
  if (depth < kDeepest) {
    if (isLiveValue(node))
      return add(1, keeps);
    if (node.applies<arith::XOrIOp>() && graph.getKnownTruth(node.operands[1]) == true)
      return add(0, !keeps);
    if (keeps ? node.applies<arith::AndIOp>() : node.applies<arith::OrIOp>())
      return addBoth(keeps, 1);
    for (bool taken : {true, false})
      if (node.applies<arith::SelectOp>() &&
          graph.getKnownTruth(node.operands[1 + taken]) == !keeps)
        return addBoth(taken, 2 - taken);
    if (std::optional<NodeId> truth = getTruthBehind(node))
      return addMask(*truth, keeps, skips, depth + 1);
  }

  std::optional<Bound> bound = readBound(node);
  if (bound && !bound->data)
    bound->margin = removeQuotient(bound->margin);
  int64_t slope = bound ? bound->margin.getCoefficient(keys.variable) : 0;
  if (std::abs(slope) != 1 ||
      llvm::is_contained(graph.getFreeVariables(bound->margin - keys.getPosition() * slope),
                         keys.variable))
    return false;
  bounds.push_back({keeps ? bound->margin : bound->margin * -1 - 1, bound->data,
                    keeps ? bound->sign : -bound->sign, skips});
  chain.tests.emplace_back(predicate, keeps);
  return true;
}

std::optional<NodeId> RangeFinder::getTruthBehind(const Node &test) const {
  if (!test.applies<arith::CmpFOp>() || getNumber(graph[test.operands[1]]) != 0)
    return std::nullopt;
  using enum arith::CmpFPredicate;
  auto predicate =
      cast<DictionaryAttr>(test.attribute).getAs<arith::CmpFPredicateAttr>("predicate");
  const Node &number = graph[test.operands[0]];
  if (!llvm::is_contained({UNE, ONE, OGT}, predicate.getValue()) ||
      !number.applies<arith::UIToFPOp>() || !graph[number.operands[0]].type.isInteger(1))
    return std::nullopt;
  return number.operands[0];
}

std::optional<Bound> RangeFinder::readBound(const Node &test) {
  using enum arith::CmpIPredicate;
  if (test.kind == Node::Test)
    return Bound{test.index, std::nullopt, 0, false};
  if (!test.applies<arith::CmpIOp>())
    return std::nullopt;
  arith::CmpIPredicate predicate =
      cast<DictionaryAttr>(test.attribute).getAs<arith::CmpIPredicateAttr>("predicate").getValue();
  if (!llvm::is_contained({slt, sle, sgt, sge}, predicate))
    return std::nullopt;
  Bound bound{-int64_t(predicate == slt || predicate == sgt), std::nullopt, 0, false};
  int64_t sign = predicate == sge || predicate == sgt ? 1 : -1;
  for (NodeId side : test.operands) {
    if (std::optional<IndexExpr> index = readIndex(side))
      bound.margin = bound.margin + *index * sign;
    else if (bound.data || graph[side].dependsOn(keys.variable) ||
             !graph[side].type.isInteger(32) || llvm::any_of(graph.collect(side), [&](NodeId id) {
               return llvm::is_contained(chain.sums, id);
             }))
      return std::nullopt;
    else
      bound.data = side, bound.sign = sign;
    sign = -sign;
  }
  return bound;
}

IndexExpr RangeFinder::removeQuotient(const IndexExpr &margin) const {
  for (auto [atom, slope] : margin.getTerms())
    if (const IndexAlgebra::Atom &quotient = graph.algebra.getAtom(atom);
        quotient.divisor && quotient.dividend == keys.getPosition() && std::abs(slope) == 1) {
      IndexExpr rest = margin - IndexExpr::ofAtom(atom) * slope;
      if (!llvm::is_contained(graph.getFreeVariables(rest), keys.variable))
        return rest * quotient.divisor + keys.getPosition() * slope +
               (slope < 0 ? quotient.divisor - 1 : 0);
    }
  return margin;
}

/// An integer made of positions and constants, if it cannot wrap around.
std::optional<IndexExpr> RangeFinder::readIndex(NodeId id, int depth) {
  Node node = graph[id];
  std::optional<IndexExpr> index;
  if (depth > kDeepest / 2 || !node.type.isInteger() || node.type.getIntOrFloatBitWidth() < 32)
    return std::nullopt;
  if (node.kind == Node::Constant || (node.kind == Node::Index && node.operands.empty()))
    index = graph.asIndex(id);
  else if (node.applies<arith::ExtSIOp, arith::TruncIOp>())
    index = readIndex(node.operands[0], depth + 1);
  else if (node.applies<arith::AddIOp, arith::SubIOp>())
    if (auto lhs = readIndex(node.operands[0], depth + 1),
        rhs = readIndex(node.operands[1], depth + 1);
        lhs && rhs)
      index = node.applies<arith::AddIOp>() ? *lhs + *rhs : *lhs - *rhs;
  return index && graph.algebra.getRange(*index).isWithin(INT32_MIN, INT32_MAX) ? index
                                                                                : std::nullopt;
}

std::array<NodeId, 2> RangeFinder::intersect(bool onlySkipping) {
  Type wide = b.getI64Type();
  NodeId zero = graph.getIndex(0, loc), all = graph.getIndex(keys.extent, loc);
  std::array range{zero, all};
  for (const Bound &bound : bounds) {
    if (onlySkipping && !bound.skips)
      continue;
    // `rest - key >= 0` ends at `rest + 1`, and `rest + key >= 0` starts at `-rest`.
    bool isEnd = bound.margin.getCoefficient(keys.variable) < 0;
    NodeId limit = graph.getIndex(
        isEnd ? bound.margin + keys.getPosition() + 1 : keys.getPosition() - bound.margin, loc);
    if (bound.data) {
      std::array operands{limit, apply<arith::ExtSIOp>(wide, *bound.data)};
      limit = isEnd == (bound.sign > 0) ? apply<arith::AddIOp>(wide, operands)
                                        : apply<arith::SubIOp>(wide, operands);
    }
    range[isEnd] = isEnd ? apply<arith::MinSIOp>(wide, {range[1], limit})
                         : apply<arith::MaxSIOp>(wide, {range[0], limit});
  }
  return {apply<arith::TruncIOp>(b.getI32Type(), apply<arith::MinSIOp>(wide, {range[0], all})),
          apply<arith::TruncIOp>(b.getI32Type(), apply<arith::MaxSIOp>(wide, {range[1], zero}))};
}

/// Samples some rows. A length that comes from data counts as half of the keys.
void RangeFinder::estimateDensity() {
  constexpr int64_t kSamples = 7;
  SmallVector<double> shares;
  for (int64_t sample : llvm::seq(kSamples)) {
    int64_t row = plan.axes[kRow].extent * (2 * sample + 1) / (2 * kSamples);
    int64_t first = 0, end = keys.extent;
    for (const Bound &bound : bounds) {
      if (!bound.skips)
        continue;
      int64_t rest =
          bound.sign * keys.extent / 2 + graph.algebra.evaluate(bound.margin, [&](AtomId variable) {
            return variable == plan.axes[kRow].variable ? row : 0;
          });
      if (bound.margin.getCoefficient(keys.variable) < 0)
        end = std::min(end, rest + 1);
      else
        first = std::max(first, -rest);
    }
    shares.push_back(first < end ? double(end - first) / double(keys.extent) : 1);
  }
  chain.density = llvm::sum_of(shares) / kSamples;
  chain.widens = shares.back() >= shares.front();
}

void RangeFinder::run() {
  // Only tiles reach past the last key, which is why the graph would drop this test.
  chain.tests = {{graph.add({.kind = Node::Test,
                             .loc = loc,
                             .type = b.getI1Type(),
                             .index = keys.extent - 1 - IndexExpr::ofAtom(keys.variable)}),
                  true}};
  if (plan.softmax && plan.softmax->live)
    addMask(*plan.softmax->live, /*keeps=*/true, /*skips=*/true);
  findMasks();
  std::tie(chain.first, chain.end) = std::tuple_cat(intersect(/*onlySkipping=*/true));
  std::tie(chain.innerFirst, chain.innerEnd) = std::tuple_cat(intersect(/*onlySkipping=*/false));
  estimateDensity();
}

void hlogpu::findKeyRanges(ProductPlan &plan) { RangeFinder(plan).run(); }
