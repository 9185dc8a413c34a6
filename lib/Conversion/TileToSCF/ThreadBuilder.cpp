#include "ThreadBuilder.h"

#include "HloGpu/Dialect/Kernel/Hints.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace hlogpu;

static int64_t countElements(Value value) {
  auto vector = dyn_cast<VectorType>(value.getType());
  return vector ? vector.getNumElements() : 1;
}

Lanes Lanes::of(Value data) { return {data, llvm::to_vector<8>(llvm::seq(countElements(data)))}; }

SmallVector<Element> Lanes::getElements() const {
  return llvm::map_to_vector(picks, [&](int64_t pick) { return Element{data, pick}; });
}

Lanes Lanes::select(size_t count, function_ref<size_t(size_t)> laneOf) const {
  return {data,
          llvm::map_to_vector<8>(llvm::seq(count), [&](size_t i) { return picks[laneOf(i)]; })};
}

bool ThreadBuilder::isVisible(Value value) {
  return value && value.getParentRegion()->isAncestor(getInsertionBlock()->getParent());
}

IndexExpr ThreadBuilder::bind(Value value, Interval range) {
  if (range.min == range.max)
    return range.min;
  note(range);
  IndexExpr variable = IndexExpr::ofAtom(algebra.addVariable(range));
  values[variable] = value;
  return variable;
}

IndexExpr ThreadBuilder::bind(Element element, Interval range) {
  auto [known, isNew] = variables.try_emplace({element.source, element.position});
  if (isNew || !isVisible(values[known->second]))
    known->second =
        bind(arith::IndexCastOp::create(*this, getIndexType(), getScalar(element)), range);
  return known->second;
}

Value ThreadBuilder::emit(const IndexExpr &expr) {
  if (Value known = values[expr]; isVisible(known))
    return known;
  Value value = emitSum(expr);
  return values[expr] = value;
}

/// The bits that may be set in a sum of terms.
static int64_t findBits(const IndexExpr &terms, const IndexAlgebra &algebra) {
  uint64_t all = 0;
  for (auto [atom, coefficient] : terms.getTerms()) {
    Interval range = algebra.getRange(IndexExpr::ofAtom(atom) * coefficient);
    uint64_t own = llvm::maskTrailingOnes<uint64_t>(std::bit_width(uint64_t(range.max))) &
                   llvm::maskTrailingZeros<uint64_t>(std::countr_zero(uint64_t(coefficient)));
    if (range.min < 0 || all & own)
      return -1;
    all |= own;
  }
  return int64_t(all);
}

Value ThreadBuilder::emitSum(const IndexExpr &expr) {
  Interval range = algebra.getRange(expr);
  note(range);
  if (expr.isConstant())
    return arith::ConstantIndexOp::create(*this, expr.getConstant());
  auto flags =
      range.min == INT64_MIN ? arith::IntegerOverflowFlags::none : arith::IntegerOverflowFlags::nsw;
  // The constant comes last, where it can become part of an address.
  auto [id, coefficient] = expr.getTerms().back();
  IndexExpr atom = IndexExpr::ofAtom(id);
  IndexExpr last = expr.getConstant() ? expr.getConstant() : atom * coefficient;
  if (expr != last) {
    Value rest = emit(expr - last);
    auto sum = arith::AddIOp::create(*this, rest, emit(last), flags);
    if (marksDisjoint && last.isConstant() &&
        !(findBits(expr - last, algebra) & last.getConstant()))
      sum->setAttr(kernel::kDisjointAttr, getUnitAttr());
    return sum;
  }
  if (coefficient != 1) {
    Value factor = emit(atom);
    return arith::MulIOp::create(*this, factor, emit(coefficient), flags);
  }

  // An unsigned division is cheaper, so a negative dividend is shifted up first.
  IndexAlgebra::Atom quotient = algebra.getAtom(id);
  assert(quotient.divisor && "a variable is used outside its scope");
  if (algebra.getRange(quotient.dividend).min == INT64_MIN)
    return arith::FloorDivSIOp::create(*this, emit(quotient.dividend), emit(quotient.divisor));
  int64_t shift = std::min<int64_t>(quotient.range.min, 0);
  Value dividend = emit(quotient.dividend - shift * quotient.divisor);
  Value shifted = arith::DivUIOp::create(*this, dividend, emit(quotient.divisor));
  return shift ? arith::AddIOp::create(*this, shifted, emit(shift), flags) : shifted;
}

Value ThreadBuilder::emitTest(ArrayRef<IndexExpr> exprs) {
  Value all;
  for (const IndexExpr &expr : exprs) {
    IndexExpr sign = algebra.simplifySign(expr);
    if (sign == 0)
      continue;
    // `7 - t >= 0` reads better as `t <= 7`.
    bool isUpperBound = !sign.isConstant() && sign.getTerms().front().second < 0;
    int64_t direction = isUpperBound ? -1 : 1;
    Value variable = emit(sign.getVariablePart() * direction);
    Value holds = createOrFold<arith::CmpIOp>(isUpperBound ? arith::CmpIPredicate::sle
                                                           : arith::CmpIPredicate::sge,
                                              variable, emit(-sign.getConstant() * direction));
    all = all ? createOrFold<arith::AndIOp>(all, holds) : holds;
  }
  return all;
}

void ThreadBuilder::guard(Value condition, function_ref<void()> body) {
  InsertionGuard restore(*this);
  if (condition)
    setInsertionPointToStart(scf::IfOp::create(*this, condition).thenBlock());
  body();
}

void ThreadBuilder::bisect(const IndexExpr &position, ArrayRef<int64_t> starts,
                           function_ref<void(size_t)> body, size_t first) {
  if (starts.size() == 1)
    return body(first);
  size_t half = starts.size() / 2;
  Value index = emit(position);
  Value isBelow =
      arith::CmpIOp::create(*this, arith::CmpIPredicate::ult, index, emit(starts[half]));
  auto sides = scf::IfOp::create(*this, isBelow, /*withElseRegion=*/true);
  InsertionGuard restore(*this);
  setInsertionPointToStart(sides.thenBlock());
  bisect(position, starts.take_front(half), body, first);
  setInsertionPointToStart(sides.elseBlock());
  bisect(position, starts.drop_front(half), body, first + half);
}

SmallVector<Value>
ThreadBuilder::loop(const IndexExpr &trips, ValueRange state,
                    function_ref<SmallVector<Value>(IndexExpr, ValueRange)> body) {
  Value zero = emit(0), end = emit(trips), one = emit(1);
  auto op = scf::ForOp::create(*this, zero, end, one, state, [](auto &&...) {});
  InsertionGuard restore(*this);
  setInsertionPointToStart(op.getBody());
  IndexExpr trip = bind(op.getInductionVar(), {0, algebra.getRange(trips).max - 1});
  scf::YieldOp::create(*this, body(trip, op.getRegionIterArgs()));
  return op.getResults();
}

SmallVector<Value>
ThreadBuilder::repeatWhileLast(Value allowed, ValueRange state,
                               function_ref<SmallVector<Value>(ValueRange)> body) {
  auto op = scf::WhileOp::create(*this, state.getTypes(), state, nullptr, nullptr);
  InsertionGuard restore(*this);
  setInsertionPointToStart(op.getBeforeBody());
  Value goesOn = op.getBeforeArguments().back();
  if (isa<VectorType>(goesOn.getType()))
    goesOn = vector::ReductionOp::create(*this, vector::CombiningKind::OR, goesOn);
  scf::ConditionOp::create(*this, allowed ? arith::AndIOp::create(*this, allowed, goesOn) : goesOn,
                           op.getBeforeArguments());
  setInsertionPointToStart(op.getAfterBody());
  scf::YieldOp::create(*this, body(op.getAfterArguments()));
  return op.getResults();
}

Type ThreadBuilder::getTypeLike(Value like, Type element) {
  auto vector = dyn_cast<VectorType>(like.getType());
  return vector ? vector.clone(element) : element;
}

Value ThreadBuilder::getScalar(Element element) {
  if (!isa<VectorType>(element.source.getType()))
    return element.source;
  return createOrFold<vector::ExtractOp>(element.source, element.position);
}

Value ThreadBuilder::getDense(const Lanes &lanes) {
  if (lanes.size() == 1)
    return getScalar(lanes[0]);
  if (llvm::equal(lanes.picks, llvm::seq(countElements(lanes.data))))
    return lanes.data;
  if (llvm::all_equal(lanes.picks))
    return createOrFold<vector::BroadcastOp>(
        VectorType::get(int64_t(lanes.size()), getElementTypeOrSelf(lanes.data)),
        getScalar(lanes[0]));
  return createOrFold<vector::ShuffleOp>(lanes.data, lanes.data, lanes.picks);
}

/// Numbers the distinct items in order of appearance, and returns each item's number.
template <typename T>
static SmallVector<int64_t, 8> numberDistinct(ArrayRef<T> items, SmallVectorImpl<T> &distinct) {
  return llvm::map_to_vector<8>(items, [&](const T &item) -> int64_t {
    int64_t number = llvm::find(distinct, item) - distinct.begin();
    if (number == std::ssize(distinct))
      distinct.push_back(item);
    return number;
  });
}

Lanes ThreadBuilder::pack(ArrayRef<Element> elements) {
  SmallVector<Value> sources;
  auto sourceOf =
      numberDistinct<Value>(llvm::map_to_vector(elements, std::mem_fn(&Element::source)), sources);
  if (sources.size() == 1)
    return {sources[0], llvm::map_to_vector<8>(elements, std::mem_fn(&Element::position))};
  if (sources.size() == 2 && isa<VectorType>(sources[0].getType()) &&
      sources[0].getType() == sources[1].getType()) {
    int64_t count = countElements(sources[0]);
    for (auto [pick, element] : llvm::zip_equal(sourceOf, elements))
      pick = pick * count + element.position;
    return {vector::ShuffleOp::create(*this, sources[0], sources[1],
                                      llvm::to_vector(llvm::seq(2 * count))),
            sourceOf};
  }
  SmallVector<Element> distinct;
  auto picks = numberDistinct(elements, distinct);
  auto scalars = llvm::map_to_vector(distinct, [&](Element element) { return getScalar(element); });
  auto type = VectorType::get(std::ssize(scalars), scalars[0].getType());
  return {createOrFold<vector::FromElementsOp>(type, scalars), picks};
}

Lanes ThreadBuilder::map(ArrayRef<Lanes> operands, function_ref<Value(ValueRange)> fn) {
  using Picks = SmallVector<int64_t, 3>;
  SmallVector<Picks> perLane(operands.front().size()), distinct;
  for (const Lanes &operand : operands)
    for (auto [picks, pick] : llvm::zip_equal(perLane, operand.picks))
      picks.push_back(pick);
  Lanes result{nullptr, numberDistinct<Picks>(perLane, distinct)};
  SmallVector<Value> dense;
  for (size_t number : llvm::seq(operands.size()))
    dense.push_back(getDense(
        {operands[number].data,
         llvm::map_to_vector<8>(distinct, [&](const Picks &picks) { return picks[number]; })}));
  result.data = fn(dense);
  return result;
}
