// The results of a nest with reduction loops. One whose body is not known to allow any order is
// computed in the order of the loops.

#include "Nest.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Complex/IR/Complex.h"

using namespace mlir;
using namespace hlogpu::hlo;

namespace hlogpu::import {

void buildCombiner(Builder &b, Region &region, Type element,
                   function_ref<Array(Array, Array)> combiner) {
  OpBuilder::InsertionGuard restore(b);
  Type scalar = getScalarType(element);
  Block *block = b.createBlock(&region, {}, {scalar, scalar}, {b.getLoc(), b.getLoc()});
  ReturnOp::create(b, Value(combiner({b, block->getArgument(0)}, {b, block->getArgument(1)})));
}

bool Nest::usesAccumulator(Value scalar) {
  llvm::SetVector<Value> sources;
  sources.insert(scalar);
  for (size_t next = 0; next < sources.size(); ++next) {
    if (OpOperand *operand = getOperand(sources[next]); operand && structured.isDpsInit(operand))
      return true;
    if (Operation *source = sources[next].getDefiningOp(); source && op->isProperAncestor(source))
      source->walk([&](Operation *inner) { sources.insert_range(inner->getOperands()); });
  }
  return false;
}

Term Nest::reduceBy(const Term &term, Array init, function_ref<Array(Array, Array)> combiner) {
  Dims loops = unite(term, reduced), dims, kept;
  for (auto [dim, loop] : llvm::enumerate(loops))
    isReduced(loop) ? dims.push_back(int64_t(dim)) : kept.push_back(loop);
  auto type = RankedTensorType::get(getBounds(getExtents(kept)), init.getElement());
  auto reduction = ReduceOp::create(b, type, Value(spreadLive(term, loops)), Value(init), dims);
  buildCombiner(b, reduction.getBody(), init.getElement(), combiner);
  return {{b, reduction.getResult(0)}, kept};
}

/// `accumulator = f(accumulator, term)`, for an associative `f`.
std::optional<Term> Nest::reduceSimply(OpOperand *init) {
  Value accumulator = structured.getMatchingBlockArgument(init);
  Operation *last = structured.getMatchingYieldValue(init)->get().getDefiningOp();
  if (!last || last->getNumOperands() != 2 || !llvm::is_contained(last->getOperands(), accumulator))
    return std::nullopt;
  Value term = last->getOperand(last->getOperand(0) == accumulator);
  Type element = importElement(b.getLoc(), accumulator.getType());
  bool isSum = isa<arith::AddFOp, arith::AddIOp, complex::AddOp>(last) && !element.isInteger(1);
  std::optional<TypedAttr> neutral =
      isSum || accumulator.getType().isIndex() ? std::nullopt : arith::getNeutralElement(last);
  if (!(isSum || neutral || isa<complex::MulOp>(last)) || usesAccumulator(term))
    return std::nullopt;

  // The start may enter the result once, unless it is neutral or taking it twice changes nothing.
  TypedAttr start = getSplat(importer.get(init->get()));
  bool isIdempotent = isa<arith::MaximumFOp, arith::MinimumFOp, arith::MaxSIOp, arith::MinSIOp,
                          arith::AndIOp, arith::OrIOp>(last);
  bool startsAlone =
      start && (isSum ? start == b.getZeroAttr(element) : start == neutral || isIdempotent);
  TypedAttr first = startsAlone ? start : neutral.value_or(TypedAttr());
  Array from =
      first ? Array(b, ConstantOp::create(b, DenseElementsAttr::get(getScalarType(element), first)))
            : array::full(b, {}, element, isSum ? 0 : 1);
  auto combiner = [&](Array x, Array y) {
    Array result = importPointwise(last, {x, y});
    if (!Value(result))
      importer.refuse("cannot reduce values of type ", element, " by '", last->getName(), "'");
    return result;
  };
  std::optional<Term> total = isSum ? multiply(term, element) : std::nullopt;
  total = total ? total : pool(term, from, combiner);
  total = total ? total : reduceBy(get(term), from, combiner);
  return startsAlone ? *total : combine({read(init), *total}, [&](ArrayRef<Array> x) {
    return combiner(x[0], x[1]);
  });
}

namespace {

/// `select(term > best, a, b)`, where `best` is the accumulator of the largest or smallest term.
struct Contest {
  Value term, winner;
  OpOperand *best = nullptr;
  bool isMaximum = true;
};

} // namespace

static std::optional<Contest> matchContest(linalg::LinalgOp op, OpOperand *init) {
  auto select = op.getMatchingYieldValue(init)->get().getDefiningOp<arith::SelectOp>();
  Operation *compare = select ? select.getCondition().getDefiningOp() : nullptr;
  if (!compare || select.getFalseValue() != op.getMatchingBlockArgument(init))
    return std::nullopt;
  std::optional<bool> isGreater;
  if (auto floats = dyn_cast<arith::CmpFOp>(compare);
      floats && llvm::is_contained({arith::CmpFPredicate::OGT, arith::CmpFPredicate::OLT},
                                   floats.getPredicate()))
    isGreater = floats.getPredicate() == arith::CmpFPredicate::OGT;
  if (auto integers = dyn_cast<arith::CmpIOp>(compare);
      integers && llvm::is_contained({arith::CmpIPredicate::sgt, arith::CmpIPredicate::slt},
                                     integers.getPredicate()))
    isGreater = integers.getPredicate() == arith::CmpIPredicate::sgt;
  for (OpOperand &best : op.getDpsInitsMutable())
    for (unsigned side : {0, 1})
      if (isGreater && compare->getOperand(side) == op.getMatchingBlockArgument(&best))
        return Contest{compare->getOperand(1 - side), select.getTrueValue(), &best,
                       *isGreater == (side == 1)};
  return std::nullopt;
}

/// What stands at the first of the largest or smallest terms along one loop, as in an `argmax`.
std::optional<Term> Nest::findExtreme(OpOperand *init) {
  std::optional<Contest> contest = matchContest(structured, init);
  if (!contest || reduced.size() != 1 || extents[reduced[0]].bound == 0 ||
      usesAccumulator(contest->term) || usesAccumulator(contest->winner) ||
      contest->term.getType().isInteger(1))
    return std::nullopt;
  // A selection passes over NaNs, and a maximum keeps the first, after which nothing wins.
  std::optional<Contest> own = matchContest(structured, contest->best);
  Operation *last = structured.getMatchingYieldValue(contest->best)->get().getDefiningOp();
  bool selects = own && own->best == contest->best && own->term == contest->term &&
                 own->winner == own->term && own->isMaximum == contest->isMaximum;
  bool combines = last &&
                  (contest->isMaximum ? isa<arith::MaximumFOp, arith::MaxSIOp>(last)
                                      : isa<arith::MinimumFOp, arith::MinSIOp>(last)) &&
                  std::ranges::is_permutation(
                      Values(last->getOperands()),
                      Values{contest->term, structured.getMatchingBlockArgument(contest->best)});
  if (!selects && !combines)
    return std::nullopt;

  Term term = get(contest->term), before = read(contest->best), place = getCounter(reduced[0]);
  Array nowhere = array::full(b, {}, b.getI64Type(), double(extents[reduced[0]].bound));
  auto findFirst = [&](const Term &holds) {
    return reduceBy(combine({holds, place, {nowhere}},
                            [](ArrayRef<Array> x) { return select(x[0], x[1], x[2]); }),
                    nowhere, [](Array x, Array y) { return min(x, y); });
  };
  auto wins = [&](ArrayRef<Array> x) { return contest->isMaximum ? x[0] > x[1] : x[0] < x[1]; };
  Term counts = combine({term, before}, wins);
  if (isa<arith::MaximumFOp, arith::MinimumFOp>(last)) {
    Term end = findFirst({ne(term.data, term.data), term.loops});
    counts = combine({counts, place, end}, [](ArrayRef<Array> x) { return x[0] & (x[1] < x[2]); });
  }
  Type element = term.data.getElement();
  Array worst =
      element.isInteger()
          ? array::full(b, {}, element, 0)
                .likeBits((uint64_t{1} << (getBitWidth(element) - 1)) - !contest->isMaximum)
          : array::full(b, {}, element, contest->isMaximum ? -INFINITY : INFINITY);
  Term entrants =
      combine({counts, term, {worst}}, [](ArrayRef<Array> x) { return select(x[0], x[1], x[2]); });
  Term best = reduceBy(entrants, worst, [&](Array x, Array y) {
    return contest->isMaximum ? max(x, y) : min(x, y);
  });
  Term first = findFirst(
      combine({counts, term, best}, [](ArrayRef<Array> x) { return x[0] & eq(x[1], x[2]); }));

  Term otherwise = read(init);
  forget(body);
  fixed[reduced[0]] = first;
  Term winner = get(contest->winner);
  fixed.clear();
  forget(body);
  return combine({first, {nowhere}, winner, otherwise},
                 [](ArrayRef<Array> x) { return select(x[0] < x[1], x[2], x[3]); });
}

Terms Nest::reduceInOrder(Ints loops, const Terms &state) {
  if (loops.empty()) {
    forget(body);
    for (auto [init, term] : llvm::zip_equal(structured.getDpsInitsMutable(), state))
      terms[structured.getMatchingBlockArgument(&init)] = term;
    return apply(body);
  }
  constexpr int64_t kMostUnrolled = 32;
  Sizes sizes = getExtents(reduced);
  Size extent = extents[loops[0]];
  if (llvm::none_of(sizes, std::mem_fn(&Size::runtime)) &&
      ShapedType::getNumElements(getBounds(sizes)) <= kMostUnrolled) {
    Terms next = state;
    for (int64_t counter : llvm::seq(extent.bound)) {
      fixed[loops[0]] = getConstant(counter);
      next = reduceInOrder(loops.drop_front(), next);
    }
    return next;
  }
  return repeat(toArray(b, extent, b.getI32Type()), state, parallel,
                [&](Array counter, const Terms &carried) {
                  fixed[loops[0]] = {counter.convert(b.getI64Type())};
                  return reduceInOrder(loops.drop_front(), carried);
                });
}

Term Nest::reduce(OpOperand *init) {
  if (std::optional<Term> total = reduceSimply(init))
    return *total;
  if (std::optional<Term> found = findExtreme(init))
    return *found;
  if (!inOrder) {
    Terms state;
    for (OpOperand &each : structured.getDpsInitsMutable())
      state.push_back(read(&each));
    inOrder = reduceInOrder(reduced, state);
    fixed.clear();
    terms.clear();
  }
  return (*inOrder)[structured.getTiedOpResult(init).getResultNumber()];
}

} // namespace hlogpu::import
