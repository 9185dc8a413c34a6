// hlo-simplify: rewrites that keep every bit of every result, but for `x^3`.
//
// The normal form of a broadcast has an operand without dimensions of size 1. One that repeats
// nothing is a reshape, and a tensor of one value is the broadcast of a rank-0 constant.

#include "Support/Retyper.h"

#include "HloGpu/Support/Sizes.h"
#include "HloGpu/Transforms/Passes.h"

#include "mlir/Dialect/Utils/IndexingUtils.h"
#include "mlir/IR/Dominance.h"
#include "mlir/Transforms/CSE.h"
#include "mlir/Transforms/GreedyPatternRewriteDriver.h"
#include "llvm/ADT/TypeSwitch.h"

namespace hlogpu {
#define GEN_PASS_DEF_HLOSIMPLIFY
#include "HloGpu/Transforms/Passes.h.inc"
} // namespace hlogpu

using namespace mlir;
using namespace hlogpu;
using namespace hlogpu::hlo;
using array::Array;
using array::Ints;

namespace {

// Each rule returns the value that replaces its op, or null, in which case it has built nothing.

using Dims = SmallVector<int64_t>;

/// The dimensions whose size is not 1.
Dims getLongDims(Value tensor) {
  Ints sizes = getSizes(tensor);
  return llvm::filter_to_vector(llvm::seq<int64_t>(sizes.size()),
                                [&](int64_t dim) { return sizes[dim] != 1; });
}

Dims pick(Ints list, Ints positions) {
  return llvm::map_to_vector(positions, [&](int64_t position) { return list[position]; });
}

Dims getLongSizes(Value tensor) { return pick(getSizes(tensor), getLongDims(tensor)); }

/// A value seen as a broadcast: the long dimensions of `source` become `dims`.
struct Spread {
  Value source;
  Dims dims;

  Array to(array::Builder &b, Ints sizes) const {
    Array x(b, source);
    if (llvm::is_sorted(dims) && computeProduct(sizes) == x.getType().getNumElements())
      return x.reshape(sizes);
    return x.reshape(getLongSizes(source)).broadcast(sizes, dims);
  }
};

/// Also a reshape that only adds or drops dimensions of size 1 is a broadcast.
std::optional<Spread> getSpread(Value value) {
  Operation *op = value.getDefiningOp();
  if (!isa_and_nonnull<BroadcastInDimOp, ReshapeOp>(op) || !isPlain(op->getOperand(0).getType()))
    return std::nullopt;
  Value source = op->getOperand(0);
  if (auto broadcast = dyn_cast<BroadcastInDimOp>(op))
    return Spread{source, pick(broadcast.getBroadcastDimensions(), getLongDims(source))};
  if (getLongSizes(source) != getLongSizes(value))
    return std::nullopt;
  return Spread{source, getLongDims(value)};
}

Value simplifyBroadcast(array::Builder &b, BroadcastInDimOp op) {
  Spread spread = *getSpread(op);
  bool isReshape = llvm::is_sorted(spread.dims) && spread.dims == getLongDims(op);
  bool isNormal = spread.dims.size() == op.getBroadcastDimensions().size();
  return isReshape || !isNormal ? spread.to(b, getSizes(op)) : Value();
}

/// A dimension survives a reshape if one of its size has as many elements before it.
Value simplifyReshape(array::Builder &b, ReshapeOp op) {
  if (!op.getOperand().getDefiningOp<BroadcastInDimOp>())
    return {};
  std::optional<Spread> spread = getSpread(op.getOperand());
  if (!spread)
    return {};
  Ints from = getSizes(op.getOperand()), to = getSizes(op);
  for (int64_t &dim : spread->dims) {
    auto candidates = llvm::seq<int64_t>(to.size());
    auto same = llvm::find_if(candidates, [&](int64_t other) {
      return to[other] == from[dim] && llvm::product_of(to.take_front(other), int64_t{1}) ==
                                           llvm::product_of(from.take_front(dim), int64_t{1});
    });
    if (same == candidates.end())
      return {};
    dim = *same;
  }
  return spread->to(b, to);
}

Value simplifyTranspose(array::Builder &b, TransposeOp op) {
  if (llvm::is_sorted(pick(op.getPermutation(), getLongDims(op))))
    return Array(b, op.getOperand()).reshape(getSizes(op));
  std::optional<Spread> spread = getSpread(op.getOperand());
  if (!spread || !op.getOperand().getDefiningOp<BroadcastInDimOp>())
    return {};
  spread->dims = pick(invertPermutationVector(op.getPermutation()), spread->dims);
  return spread->to(b, getSizes(op));
}

Value simplifySlice(array::Builder &b, SliceOp op) {
  Dims starts(op.getStartIndices()), limits(op.getLimitIndices());
  Ints strides = op.getStrides();
  if (auto broadcast = op.getOperand().getDefiningOp<BroadcastInDimOp>()) {
    Ints dims = broadcast.getBroadcastDimensions();
    if (getSizes(broadcast.getOperand()) != Ints(pick(getSizes(broadcast), dims)))
      return {};
    Value part = b.createOrFold<SliceOp>(broadcast.getOperand(), pick(starts, dims),
                                         pick(limits, dims), pick(strides, dims));
    return Array(b, part).broadcast(getSizes(op), dims);
  }
  auto concatenate = op.getOperand().getDefiningOp<ConcatenateOp>();
  if (!concatenate)
    return {};
  size_t dim = concatenate.getDimension();
  for (Value piece : concatenate.getInputs()) {
    int64_t size = getSizes(piece)[dim];
    if (starts[dim] >= 0 && limits[dim] <= size)
      return SliceOp::create(b, piece, starts, limits, strides);
    starts[dim] -= size;
    limits[dim] -= size;
  }
  return {};
}

/// Makes one of a chain of concatenations, as a list that grows in a Python loop is.
Value flattenConcatenate(OpBuilder &b, ConcatenateOp op) {
  auto isInner = [&](Value piece) {
    auto inner = piece.getDefiningOp<ConcatenateOp>();
    auto outer = piece.hasOneUse() ? dyn_cast<ConcatenateOp>(*piece.user_begin()) : nullptr;
    return inner && outer && inner.getDimension() == outer.getDimension() &&
           inner->getBlock() == outer->getBlock();
  };
  if (isInner(op) || llvm::none_of(op.getInputs(), isInner))
    return {};
  SmallVector<Value> pieces;
  for (SmallVector<Value> pending(llvm::reverse(op.getInputs())); !pending.empty();)
    if (Value piece = pending.pop_back_val(); isInner(piece))
      llvm::append_range(pending, llvm::reverse(piece.getDefiningOp()->getOperands()));
    else
      pieces.push_back(piece);
  return ConcatenateOp::create(b, op.getLoc(), op.getType(), pieces, op.getDimension());
}

/// Joins the pieces that a tensor was cut into, as the parts of complex numbers are.
Value simplifyConcatenate(OpBuilder &b, ConcatenateOp op) {
  if (Value flat = flattenConcatenate(b, op))
    return flat;
  auto first = op.getInputs().front().getDefiningOp<SliceOp>();
  if (!first || first.getOperand().getType() != op.getType())
    return {};
  size_t dim = op.getDimension();
  int64_t end = 0;
  for (Value piece : op.getInputs()) {
    auto slice = piece.getDefiningOp<SliceOp>();
    if (!slice || slice.getOperand() != first.getOperand() || slice.getStartIndices()[dim] != end ||
        slice.getStrides()[dim] != 1)
      return {};
    end += getSizes(piece)[dim];
  }
  return first.getOperand();
}

/// The value of a tensor that holds only one: an IntegerAttr or a FloatAttr.
Attribute getSplat(Value value) {
  while (isa_and_nonnull<BroadcastInDimOp, ReshapeOp>(value.getDefiningOp()))
    value = value.getDefiningOp()->getOperand(0);
  auto constant = value.getDefiningOp<ConstantOp>();
  auto splat = constant ? dyn_cast<SplatElementsAttr>(constant.getValue()) : nullptr;
  return splat && splat.getElementType().isIntOrFloat() ? splat.getSplatValue<Attribute>()
                                                        : Attribute();
}

/// Whether each element is exactly `number`; 0 and -0 differ for floats only.
bool holds(Value value, double number) {
  Attribute splat = getSplat(value);
  if (auto real = dyn_cast_or_null<FloatAttr>(splat))
    return APFloat(real.getValueAsDouble()).bitwiseIsEqual(APFloat(number));
  auto integer = dyn_cast_or_null<IntegerAttr>(splat);
  return integer &&
         integer.getValue().roundToDouble(getElementKind(integer.getType()) == kSigned) == number;
}

bool holdsAllOnes(Value value) {
  auto integer = dyn_cast_or_null<IntegerAttr>(getSplat(value));
  return integer && integer.getValue().isAllOnes();
}

Value simplifyDynamicSlice(array::Builder &b, DynamicSliceOp op) {
  Dims starts, limits;
  for (auto [value, whole, size] :
       llvm::zip_equal(op.getStartIndices(), getSizes(op.getOperand()), getSizes(op))) {
    auto start = dyn_cast_or_null<IntegerAttr>(getSplat(value));
    if (!start && size != whole)
      return {};
    bool isZero = !start || (!start.getType().isUnsignedInteger() && start.getValue().isNegative());
    starts.push_back(isZero ? 0 : int64_t(start.getValue().getLimitedValue(whole - size)));
    limits.push_back(starts.back() + size);
  }
  return SliceOp::create(b, op.getOperand(), starts, limits, Dims(starts.size(), 1));
}

Value simplifyConstant(array::Builder &b, ConstantOp op) {
  auto splat = dyn_cast<SplatElementsAttr>(op.getValue());
  if (!splat || op.getType().getRank() == 0)
    return {};
  Value scalar = ConstantOp::create(b, splat.resizeSplat(getScalarType(op.getType())));
  return Spread{scalar, {}}.to(b, getSizes(op));
}

/// A sum from +0 of `select(iota == k, a, 0)`, or of its negation, has at most one term. The
/// gradient of a cross-entropy has such a sum.
Value simplifyOneHotSum(array::Builder &b, ReduceOp op) {
  auto negation = op.getInputs()[0].getDefiningOp<NegOp>();
  auto choice = (negation ? negation.getOperand() : op.getInputs()[0]).getDefiningOp<SelectOp>();
  auto test = choice ? choice.getPred().getDefiningOp<CompareOp>() : nullptr;
  auto iota = test ? test.getLhs().getDefiningOp<IotaOp>() : nullptr;
  if (!iota || test.getComparisonDirection() != ComparisonDirection::EQ ||
      !iota.getType().getElementType().isInteger(32) || !holds(choice.getOnFalse(), 0) ||
      !holds(op.getInitValues()[0], 0) || op.getDimensions() != Ints(iota.getIotaDimension()))
    return {};
  int64_t dim = op.getDimensions().front(), length = getSizes(iota)[dim];
  auto isFixed = [&](Value value) {
    auto broadcast = value.getDefiningOp<BroadcastInDimOp>();
    return broadcast && !llvm::is_contained(broadcast.getBroadcastDimensions(), dim);
  };
  if (!isFixed(test.getRhs()) || !isFixed(choice.getOnTrue()) || length == 0 ||
      length > INT32_MAX || getElementTypeOrSelf(choice) != getElementTypeOrSelf(op.getType(0)))
    return {};
  Array place = Array(b, test.getRhs()).at(dim, 0), term = Array(b, choice.getOnTrue()).at(dim, 0);
  return array::select((place >= 0) & (place < double(length)), negation ? -term : term, 0) + 0;
}

/// A reduction over dimensions of size 1 applies its combiner once.
Value simplifyReduce(array::Builder &b, ReduceOp op) {
  Operation *combiner = getSoleCombiner(op.getBody());
  if (Value term = isa_and_nonnull<AddOp>(combiner) ? simplifyOneHotSum(b, op) : Value())
    return term;
  Array input(b, op.getInputs()[0]);
  auto type = cast<RankedTensorType>(op.getType(0));
  if (!combiner || input.getType().getNumElements() != type.getNumElements() ||
      input.getElement() != type.getElementType())
    return {};
  Values operands{Array(b, op.getInitValues()[0]).broadcast(type.getShape()),
                  input.reshape(type.getShape())};
  return b
      .create(
          OperationState(op.getLoc(), combiner->getName(), operands, type, combiner->getAttrs()))
      ->getResult(0);
}

/// Whether `op` returns its other operand where its second one is `value`.
bool isNeutral(Operation *op, Value value) {
  return TypeSwitch<Operation *, bool>(op)
      .Case([&](AddOp) { return holds(value, -0.0); })
      .Case<SubtractOp, OrOp, XorOp, ShiftLeftOp, ShiftRightLogicalOp, ShiftRightArithmeticOp>(
          [&](auto) { return holds(value, 0); })
      .Case<MulOp, DivOp, PowOp>([&](auto) { return holds(value, 1); })
      .Case([&](AndOp) { return holdsAllOnes(value); })
      .Case([&](MaxOp) { return holds(value, -INFINITY); })
      .Case([&](MinOp) { return holds(value, INFINITY); })
      .Default(false);
}

Value dropNeutral(Operation *op) {
  if (op->getNumOperands() != 2)
    return {};
  if (isNeutral(op, op->getOperand(1)) ||
      (isa<MinOp, MaxOp>(op) && op->getOperand(0) == op->getOperand(1)))
    return op->getOperand(0);
  bool commutes = op->hasTrait<OpTrait::IsCommutative>();
  return commutes && isNeutral(op, op->getOperand(0)) ? op->getOperand(1) : Value();
}

Value simplifyDivide(array::Builder &b, DivOp op) {
  auto divisor = dyn_cast_or_null<FloatAttr>(getSplat(op.getRhs()));
  APFloat inverse(0.0);
  if (!divisor || !divisor.getValue().getExactInverse(&inverse))
    return {};
  return Array(b, op.getLhs()) * FloatAttr::getValueAsDouble(inverse);
}

/// A power by an odd number of halves or quarters, from square roots. Each partial result lies
/// between 1 and the power, so none overflows early, and each of the few steps rounds once.
Array raiseByRoots(Array x, double exponent) {
  // Unlike its roots, such a power takes -0 for 0 and -inf for inf.
  Array base = select(eq(x, -INFINITY), INFINITY, x + 0.0), power = array::apply<SqrtOp>(base);
  double whole = 0, fraction = std::modf(std::abs(exponent), &whole);
  if (fraction != 0.5) {
    Array fourth = array::apply<SqrtOp>(power);
    power = fraction == 0.25 ? fourth : power * fourth;
  }
  if (exponent < 0)
    power = 1 / power;
  for (auto left = int(whole); left > 0; --left)
    power = exponent < 0 ? power / base : power * base;
  return power;
}

Value simplifyPower(array::Builder &b, PowOp op) {
  Array x(b, op.getLhs());
  if (holds(op.getRhs(), 0))
    return x.like(1);
  if (holds(op.getRhs(), 2))
    return x * x;
  // Two roundings stay within the error of a general power, unless the type is narrow.
  if (holds(op.getRhs(), 3) && (x.getElement().isInteger() || getBitWidth(x.getElement()) >= 32))
    return x * x * x;
  if (holds(op.getRhs(), -1) && isa<FloatType>(x.getElement()))
    return 1 / x;
  auto constant = dyn_cast_or_null<FloatAttr>(getSplat(op.getRhs()));
  double exponent = constant ? constant.getValueAsDouble() : 0;
  if (std::abs(exponent) > 3 || std::fmod(exponent, 0.25) != 0 || std::fmod(exponent, 1) == 0)
    return {};
  Type wide = x.getElement().isF64() ? b.getF64Type() : b.getF32Type();
  return raiseByRoots(x.convert(wide), exponent).convert(x.getElement());
}

Value simplifySelect(array::Builder &, SelectOp op) {
  if (holds(op.getPred(), 1) || op.getOnTrue() == op.getOnFalse())
    return op.getOnTrue();
  return holds(op.getPred(), 0) ? op.getOnFalse() : Value();
}

/// `x > c` is `max(x, c) > c`. Where that maximum exists, as in a ReLU with its gradient, `x` then
/// need not be kept beside it.
Value simplifyCompare(array::Builder &b, CompareOp op) {
  constexpr unsigned kMostUsers = 8;
  Value x = op.getLhs();
  Attribute limit = getSplat(op.getRhs());
  if (!limit || op.getComparisonDirection() != ComparisonDirection::GT ||
      op.getCompareType() == ComparisonType::TOTALORDER || x.hasNUsesOrMore(kMostUsers))
    return {};
  for (Operation *user : x.getUsers())
    if (isa<MaxOp>(user) && user->getBlock() == op->getBlock() && user->getOperand(0) == x &&
        getSplat(user->getOperand(1)) == limit) {
      Array bound(b, op.getRhs());
      return max(Array(b, x), bound) > bound;
    }
  return {};
}

/// Skips a conversion before this one that loses nothing.
Value simplifyConvert(array::Builder &b, ConvertOp op) {
  auto first = op.getOperand().getDefiningOp<ConvertOp>();
  if (!first || !isPlain(first.getOperand().getType()))
    return {};
  Array x(b, first.getOperand());
  Type from = x.getElement(), to = first.getType().getElementType();
  bool widens = getBitWidth(to) > getBitWidth(from) && getElementKind(from) == getElementKind(to);
  bool isExact = from.isInteger(1) ? to.isInteger() : widens && getBitWidth(from) >= 16;
  return isExact ? x.convert(op.getType().getElementType()) : Value();
}

/// f(broadcast(x), broadcast(y)) = broadcast(f(x, y)), on the dimensions that x or y have.
Value sinkBroadcasts(array::Builder &b, Operation *op) {
  Ints sizes = getSizes(op->getResult(0));
  SmallVector<Spread> spreads;
  Dims kept;
  for (Value operand : op->getOperands()) {
    std::optional<Spread> spread =
        getSizes(operand).empty() ? Spread{operand, {}} : getSpread(operand);
    if (!spread)
      return {};
    spreads.push_back(*spread);
    kept.append(spread->dims);
  }
  llvm::sort(kept);
  kept.erase(llvm::unique(kept), kept.end());
  if (kept.size() == sizes.size())
    return {};

  Values operands;
  for (Spread &spread : spreads) {
    for (int64_t &dim : spread.dims)
      dim = llvm::find(kept, dim) - kept.begin();
    operands.push_back(spread.to(b, pick(sizes, kept)));
  }
  Operation *small = op->clone();
  small->setOperands(operands);
  small->getResult(0).setType(
      cast<ShapedType>(op->getResult(0).getType()).clone(pick(sizes, kept)));
  return Spread{b.insert(small)->getResult(0), kept}.to(b, sizes);
}

Value simplify(array::Builder &b, Operation *op) {
  auto type = cast<RankedTensorType>(op->getResult(0).getType());
  if (type.getNumElements() == 0)
    return isa<ConstantOp>(op) || !isMemoryEffectFree(op) || isa<FusionOp>(op)
               ? Value()
               : ConstantOp::create(b, DenseElementsAttr::getFromRawBuffer(type, {}));
  Value simpler = TypeSwitch<Operation *, Value>(op)
                      .Case([&](BroadcastInDimOp x) { return simplifyBroadcast(b, x); })
                      .Case([&](CompareOp x) { return simplifyCompare(b, x); })
                      .Case([&](ConcatenateOp x) { return simplifyConcatenate(b, x); })
                      .Case([&](ConstantOp x) { return simplifyConstant(b, x); })
                      .Case([&](ConvertOp x) { return simplifyConvert(b, x); })
                      .Case([&](DynamicSliceOp x) { return simplifyDynamicSlice(b, x); })
                      .Case([&](ReduceOp x) { return simplifyReduce(b, x); })
                      .Case([&](ReshapeOp x) { return simplifyReshape(b, x); })
                      .Case([&](SelectOp x) { return simplifySelect(b, x); })
                      .Case([&](SliceOp x) { return simplifySlice(b, x); })
                      .Case([&](TransposeOp x) { return simplifyTranspose(b, x); })
                      .Default([&](Operation *) { return dropNeutral(op); });
  if (auto divide = dyn_cast<DivOp>(op); divide && !simpler)
    simpler = simplifyDivide(b, divide);
  if (auto power = dyn_cast<PowOp>(op); power && !simpler)
    simpler = simplifyPower(b, power);
  return !simpler && isElementwise(op) ? sinkBroadcasts(b, op) : simpler;
}

struct SimplifyOp : RewritePattern {
  explicit SimplifyOp(MLIRContext *context) : RewritePattern(MatchAnyOpTypeTag(), 1, context) {}

  LogicalResult matchAndRewrite(Operation *op, PatternRewriter &rewriter) const override {
    if (!isa_and_nonnull<HloDialect>(op->getDialect()) || op->getNumResults() != 1 ||
        !isPlain(op->getResult(0).getType()) || !llvm::all_of(op->getOperandTypes(), isPlain))
      return rewriter.notifyMatchFailure(op, "not an op on static row-major tensors");
    array::Builder b(op->getLoc(), rewriter);
    Value simpler = simplify(b, op);
    if (!simpler)
      return rewriter.notifyMatchFailure(op, "no rule applies");
    rewriter.replaceOp(op, simpler);
    return success();
  }
};

/// Takes out of a loop's state what the body hands on unchanged, which then need not be copied.
LogicalResult dropInvariantState(WhileOp loop, PatternRewriter &rewriter) {
  Block &cond = loop.getCond().front(), &body = loop.getBody().front();
  llvm::BitVector invariant(loop.getNumResults());
  Values inits;
  Types types;
  for (auto [i, init] : llvm::enumerate(loop.getInits())) {
    Values same{cond.getArgument(i), body.getArgument(i), loop.getResult(i)};
    invariant[i] = body.back().getOperand(i) == body.getArgument(i) &&
                   llvm::count(ValueRange(same).getTypes(), init.getType()) == 3;
    if (invariant[i]) {
      rewriter.replaceAllUsesWith(same, Values(3, init));
    } else {
      inits.push_back(init);
      types.push_back(loop.getType(i));
    }
  }
  if (invariant.none())
    return rewriter.notifyMatchFailure(loop, "the body changes all of the state");

  body.back().eraseOperands(invariant);
  cond.eraseArguments(invariant);
  body.eraseArguments(invariant);
  auto smaller = WhileOp::create(rewriter, loop.getLoc(), types, inits, loop->getAttrs());
  for (auto [from, to] : llvm::zip_equal(loop->getRegions(), smaller->getRegions()))
    rewriter.inlineRegionBefore(from, to, to.end());
  invariant.flip();
  for (auto [i, result] : llvm::zip(invariant.set_bits(), smaller.getResults()))
    rewriter.replaceAllUsesWith(loop.getResult(i), result);
  rewriter.eraseOp(loop);
  return success();
}

struct HloSimplify : hlogpu::impl::HloSimplifyBase<HloSimplify> {
  void runOnOperation() override {
    func::FuncOp function = getOperation();
    if (!isHloFunction(function))
      return;
    RewritePatternSet patterns(&getContext());
    patterns.add<SimplifyOp>(&getContext()).add(dropInvariantState);
    // Top-down, an op sees operands that are already simple. Stopping early is harmless.
    (void)applyPatternsGreedily(
        function, std::move(patterns),
        GreedyRewriteConfig().setUseTopDownTraversal().setRegionSimplificationLevel(
            GreedySimplifyRegionLevel::Disabled));
    IRRewriter rewriter(&getContext());
    eliminateCommonSubExpressions(rewriter, getAnalysis<DominanceInfo>(), function);
  }
};

} // namespace
