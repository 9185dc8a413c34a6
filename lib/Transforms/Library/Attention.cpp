// hlo-call-attention. It starts from the second dot, whose dimensions become axes, reads back to
// the first, and only then asks which axes are the batch, the heads and the queries.

#include "Scores.h"

#include "HloGpu/Transforms/Library/Passes.h"

#include "mlir/Dialect/Utils/IndexingUtils.h"
#include "mlir/IR/IRMapping.h"

namespace hlogpu {
#define GEN_PASS_DEF_HLOCALLATTENTION
#include "HloGpu/Transforms/Library/Passes.h.inc"
} // namespace hlogpu

using namespace mlir;
using namespace hlogpu;
using namespace hlogpu::library;
using array::Array;

namespace {

constexpr int64_t kFewQueries = 16;

Axes join(Axes first, const Axes &second) {
  first.append(second);
  return first;
}

class Attention {
public:
  /// `side` is the operand of `dot` that may be the values.
  Attention(hlo::DotGeneralOp dot, size_t side) : dot(dot), side(side), result{dot, {}} {
    space.dropsAdvice = true;
  }

  /// The dot that the other operand is a softmax of, if nothing else needs those scores.
  Operation *findProduct() {
    std::optional<Element> score = readSoftmax();
    Operation *product = score ? reader.findProduct(*score) : nullptr;
    return product && reader.isClosed(product->getResult(0), {dot, result.value.getDefiningOp()})
               ? product
               : nullptr;
  }

  /// Whether the other operand is a softmax of a dot, with scores that cuDNN can compute.
  bool match() {
    std::optional<Element> score = readSoftmax();
    std::optional<Scores> found = score ? reader.readScores(*score) : std::nullopt;
    if (!found)
      return false;
    scores = std::move(*found);
    std::array factors = getFactors(space, scores.product.value.getDefiningOp<hlo::DotGeneralOp>(),
                                    scores.product.indices, depth);
    bool isKeyFirst = space.dependsOn(factors[0], keys);
    q = space.skipWidening(factors[isKeyFirst]);
    k = space.skipWidening(factors[!isKeyFirst]);
    return !space.dependsOn(q, keys) && space.isDense(q) && space.isDense(k);
  }

  StringRef rewrite(const TargetInfo &target) {
    if (!reader.isClosed(scores.product.value, {dot, result.value.getDefiningOp()}))
      return "the scores of this attention have other users";
    type = v.getType();
    assignRoles(target);
    std::optional<Element> stored = followResult();
    if (!isa<BFloat16Type, Float16Type>(type) || q.getType() != type || k.getType() != type ||
        result.getType() != type)
      return "cuDNN's attention needs f16 or bf16 throughout";
    int64_t widest = target.maxCluster > 1 ? 256 : 128;
    for (int64_t size : {space.getSize(depth), space.getSize(features)})
      if (size % getGranule(type) || size > widest)
        return "cuDNN's attention has no kernel for heads of this size";
    if (!isWorthACall(target))
      return "the attention is too small for cuDNN";
    if (std::max(space.getSize(batch), space.getSize(getHeads())) > UINT16_MAX)
      return "the attention has too many heads for cuDNN";
    if (length && !isPerBatch(*length))
      return "the number of keys differs between heads or queries";
    findLimits();
    auto isDense = [&](const Element &element) { return space.isDense(element); };
    if (!llvm::all_of(llvm::make_first_range(scores.biases), isDense) ||
        !llvm::all_of(scores.masks, [&](const Scores::Mask &m) { return isDense(m.predicate); }))
      return "the attention's bias or mask is no whole array";
    build(stored);
    return {};
  }

private:
  /// The scores, if the other operand is a softmax.
  std::optional<Element> readSoftmax() {
    addAxes();
    std::array factors = getFactors(space, dot, result.indices, keys);
    length = reader.readBound(factors[1 - side]);
    isBounded = length.has_value();
    v = space.skipWidening(reader.skipZeros(factors[side]));
    std::optional<Element> numerator = reader.readQuotient(factors[1 - side]);
    if (!numerator && isDividedLater(factors[1 - side]))
      numerator = factors[1 - side];
    return numerator ? reader.readNumerator(*numerator) : std::nullopt;
  }

  /// A dimension is two axes where the values repeat along it, as shared heads do.
  void addAxes() {
    hlo::DotDimensionNumbersAttr dims = dot.getDotDimensionNumbers();
    size_t shared = dims.getLhsBatchingDimensions().size();
    size_t leftEnd = getSizes(dot.getLhs()).size() - dims.getLhsContractingDimensions().size();
    Axes unused;
    Indices probe;
    for (int64_t size : getSizes(dot))
      probe.push_back(space.addAxis(unused, size));
    IndexExpr position = space.trace(getFactors(space, dot, probe, unused)[side]).getPosition();

    for (auto [dim, size] : llvm::enumerate(getSizes(dot))) {
      Axes &group = dim >= shared && (dim >= leftEnd) == (side == 1) ? features : outer;
      int64_t repeats = 1;
      for (AtomId atom : llvm::make_first_range(position.getTerms()))
        if (const auto &quotient = space.algebra.getAtom(atom);
            quotient.divisor && quotient.dividend == probe[dim] && size % quotient.divisor == 0)
          repeats = quotient.divisor;
      IndexExpr major = space.addAxis(group, size / repeats);
      result.indices.push_back(major * repeats + space.addAxis(group, repeats));
    }
  }

  /// Moves `result` past a division by the sum of the weights.
  bool isDividedLater(const Element &weight) {
    Element last = result;
    Operation *user = getSoleUser(last.value);
    for (std::optional<Element> next; user && (next = stepForward(last, user));) {
      last = *next;
      user = getSoleUser(last.value);
    }
    auto divide = dyn_cast_or_null<hlo::DivOp>(user);
    if (!divide || divide.getLhs() != last.value || !space.isDense(last) ||
        !reader.isSum(last.in(divide.getRhs()), weight))
      return false;
    result = {divide, last.indices};
    return true;
  }

  /// Also through a conversion to a float.
  std::optional<Element> stepForward(const Element &element, Operation *user) {
    if (isa<hlo::ConvertOp>(user) && isa<FloatType>(getElementTypeOrSelf(user->getResult(0))))
      return Element{user->getResult(0), element.indices};
    return space.stepForward(element, user);
  }

  /// The axes that the keys and values have are the batch and the heads. Of the others, the
  /// queries are the one that a mask compares with the keys, or else the longest.
  void assignRoles(const TargetInfo &target) {
    for (AtomId axis : outer)
      (space.dependsOn(k, axis) || space.dependsOn(v, axis) ? batch : sharing).push_back(axis);
    auto setsLength = [&](const Scores::Mask &mask) {
      return mask.length && space.dependsOn(mask.length->count, batch.back());
    };
    if (!batch.empty() && llvm::none_of(scores.masks, setsLength))
      heads = {batch.pop_back_val()};
    auto getMerit = [&](AtomId axis) {
      auto isCompared = [&](const Scores::Mask &mask) {
        return mask.bound && mask.bound->getCoefficient(axis);
      };
      return std::pair(llvm::any_of(scores.masks, isCompared), space.getSize(axis));
    };
    // cuDNN splits the keys among blocks only for a single query. So where there are few blocks,
    // a few queries count as heads.
    bool isNarrow = space.getSize(join(batch, heads)) < 4 * target.processors;
    if (space.getSize(sharing) <= (isNarrow ? kFewQueries : 1))
      return;
    auto *best =
        llvm::max_element(sharing, [&](AtomId a, AtomId b) { return getMerit(a) < getMerit(b); });
    queries = {*best};
    sharing.erase(best);
  }

  Axes getHeads() const { return join(heads, sharing); }

  /// The call must save a launch's worth of traffic, and each head must repay the block that it
  /// gets.
  bool isWorthACall(const TargetInfo &target) const {
    constexpr double kBytesPerScore = 64;
    double count = double(space.getSize(outer)) * double(space.getSize(keys));
    Work head{1, space.getSize(queries), space.getSize(depth) + space.getSize(features),
              space.getSize(keys)};
    return !keys.empty() &&
           count * kBytesPerScore > target.launchMicroseconds * target.bytesPerMicrosecond &&
           head.getGeneratedMicroseconds(target) * double(target.processors) >
               target.launchMicroseconds;
  }

  bool isPerBatch(const Length &limit) {
    return !space.dependsOn(limit.count, join(getHeads(), queries));
  }

  /// Takes the masks that keep the first keys, or a band around the diagonal, out of the list.
  void findLimits() {
    IndexExpr distance = space.getIndex(queries) - space.getIndex(keys);
    auto take = [&](std::optional<int64_t> &limit, int64_t sign) {
      llvm::erase_if(scores.masks, [&](const Scores::Mask &mask) {
        if (!mask.bound || mask.bound->getVariablePart() != distance * sign ||
            mask.bound->getConstant() < 0 || mask.bound->getConstant() >= INT32_MAX / 2)
          return false;
        limit = std::min(mask.bound->getConstant(), limit.value_or(INT32_MAX));
        return true;
      });
    };
    // A row that other masks leave empty averages all values, also those outside these limits.
    auto isLength = [&](const Scores::Mask &mask) {
      return mask.length && isPerBatch(*mask.length);
    };
    auto isSide = [&](const Scores::Mask &mask, int64_t sign) {
      return mask.bound && mask.bound->getVariablePart() == distance * sign;
    };
    bool hasWindow = llvm::any_of(scores.masks, [&](const auto &mask) { return isSide(mask, -1); });
    auto isLimit = [&](const Scores::Mask &mask) {
      return isSide(mask, 1) || isSide(mask, -1) || (isLength(mask) && !hasWindow);
    };
    if (!llvm::all_of(scores.masks, isLimit))
      return;
    if (auto mask = llvm::find_if(scores.masks, isLength); !length && mask != scores.masks.end()) {
      length = mask->length;
      scores.masks.erase(mask);
    }
    if (queries.empty())
      return;
    take(after, 1);
    // cuDNN's conditions for a sliding window.
    if (after && scores.biases.empty() && space.getSize(queries) <= space.getSize(keys))
      take(before, -1);
  }

  bool isAcceptable(ViewAttr view) const {
    return view.getStrides().back() == 1 && !llvm::is_contained(view.getStrides(), 0) &&
           isAligned(view, type);
  }

  /// Moves `result` past a conversion to the inputs' type. Returns the last tensor after it that
  /// the call can write.
  std::optional<Element> followResult() {
    std::optional<Element> last = result, stored;
    while (last) {
      if (result.getType() != type && last->getType() == type && space.isDense(*last))
        result = *last;
      ViewAttr view = space.getView(*last, {batch, getHeads(), queries, features});
      if (last->getType() == type && view && isAcceptable(view))
        stored = last;
      Operation *user = getSoleUser(last->value);
      if (!user || (isa<hlo::ConvertOp>(user) && last->getType() == type))
        break;
      last = stepForward(*last, user);
    }
    return stored;
  }

  Strided getOperand(array::Builder &b, const Element &element, Groups groups) {
    if (auto found =
            space.findStrided(element, groups, [&](ViewAttr view) { return isAcceptable(view); }))
      return *found;
    return viewWhole(space.arrange(b, element, groups), {0, 1, 2, 3});
  }

  /// One array for all biases and the remaining masks, without the dimensions that none varies in.
  Strided buildBias(array::Builder &b) {
    std::array groups{batch, getHeads(), queries, keys};
    for (Axes &group : MutableArrayRef(groups).take_front(2)) {
      auto varies = [&](const Element &element) { return space.dependsOn(element, group); };
      if (llvm::none_of(llvm::make_first_range(scores.biases), varies) &&
          llvm::none_of(scores.masks, [&](const Scores::Mask &m) { return varies(m.predicate); }))
        group.clear();
    }
    auto read = [&](const Element &x) { return space.arrange(b, x, groups); };
    // The narrow type serves where it loses nothing.
    bool isNarrow = scores.biases.size() <= 1 && (scores.masks.empty() || type.isBF16()) &&
                    llvm::all_of(scores.biases, [&](const auto &bias) {
                      return bias.second == 1 && space.skipWidening(bias.first).getType() == type;
                    });
    Type element = isNarrow ? type : b.getF32Type();
    Array bias = array::full(b, space.getGroupSizes(groups), element, -0.0);
    for (const auto &[term, weight] : scores.biases)
      bias = bias + read(term).convert(element) * weight;
    // This absorbs any score, as the program's own number does, and cannot overflow in the kernel.
    constexpr double kMaskedOut = -0x1p41;
    for (const Scores::Mask &mask : scores.masks)
      bias = mask.keeps ? select(read(mask.predicate), bias, kMaskedOut)
                        : select(read(mask.predicate), kMaskedOut, bias);
    return viewWhole(bias, {0, 1, 2, 3});
  }

  /// How many queries, and how many keys, each member of the batch has.
  std::array<Strided, 2> buildLengths(array::Builder &b) {
    Array count = space.arrange(b, length->count, {batch, {}, {}, {}});
    double extra = length->isInclusive;
    // Without any key the kernel gives NaN, where a mask would give finite values.
    count = max(min(count, double(space.getSize(keys)) - extra) + extra, isBounded ? 0 : 1)
                .convert(b.getI32Type());
    return {viewWhole(count.like(double(space.getSize(queries))), {0, 1, 2, 3}),
            viewWhole(count, {0, 1, 2, 3})};
  }

  /// Padding may hold anything, and some of cuDNN's kernels multiply the rest of the last tile of
  /// values by 0. That is either exact or NaN, so where `fused` has a NaN, the ops behind
  /// `original` run after all.
  Array guard(Array fused, Value original, ArrayRef<Strided> inputs) {
    array::Builder &b = fused.getBuilder();
    Array hasNaN = ne(fused, fused)
                       .reduce(hlo::OrOp::getOperationName(), array::full(b, {}, b.getI1Type(), 0),
                               llvm::to_vector(llvm::seq(fused.getRank())));
    auto isNeeded = [&](Value value) {
      Operation *op = value.getDefiningOp();
      return op && op->getBlock() == original.getParentBlock() && isMemoryEffectFree(op) &&
             !getSizes(value).empty() && llvm::none_of(inputs.take_front(3), [&](const Strided &x) {
               return x.value == value;
             });
    };
    constexpr size_t kMostOps = 128;
    llvm::SetVector<Operation *> needed;
    needed.insert(original.getDefiningOp());
    for (size_t next = 0; next < std::min(needed.size(), kMostOps); ++next)
      for (Value operand : llvm::make_filter_range(needed[next]->getOperands(), isNeeded))
        needed.insert(operand.getDefiningOp());
    SmallVector<Operation *> ops(needed.getArrayRef());
    llvm::sort(ops, std::mem_fn(&Operation::isBeforeInBlock));

    auto choice = hlo::IfOp::create(b, TypeRange(original.getType()), Value(hasNaN));
    OpBuilder::InsertionGuard restore(b);
    b.createBlock(&choice->getRegion(0));
    IRMapping mapping;
    for (Operation *op : ops)
      b.clone(*op, mapping);
    hlo::ReturnOp::create(b, mapping.lookup(original));
    b.createBlock(&choice->getRegion(1));
    hlo::ReturnOp::create(b, Value(fused));
    return {b, choice.getResult(0)};
  }

  void build(const std::optional<Element> &stored) {
    Value replaced = stored.value_or(result).value;
    SmallVector<Location> locations = reader.getLocations();
    locations.push_back(dot.getLoc());
    array::Builder b(FusedLoc::get(dot.getContext(), locations), replaced.getDefiningOp());
    SmallVector<Strided> inputs{getOperand(b, q, {batch, getHeads(), queries, depth}),
                                getOperand(b, k, {batch, heads, keys, depth}),
                                getOperand(b, v, {batch, heads, keys, features})};
    if (!scores.biases.empty() || !scores.masks.empty())
      inputs.push_back(buildBias(b));
    if (length)
      llvm::append_range(inputs, buildLengths(b));

    std::array groups{batch, getHeads(), queries, features};
    Sizes sizes = space.getGroupSizes(groups);
    Type resultType = stored ? replaced.getType() : RankedTensorType::get(sizes, type);
    ViewAttr view = stored ? space.getView(*stored, groups)
                           : b.getAttr<ViewAttr>(sizes, computeStrides(sizes), 0);
    // Room for a few numbers per row and, where few queries split the keys among blocks, for
    // partial results.
    constexpr int64_t kLeast = 1 << 20, kMost = 32 << 20, kPartialBytes = 1024;
    int64_t workspace = kLeast + 8 * space.getSize(outer);
    if (space.getSize(queries) <= kFewQueries)
      workspace += std::min(kMost, kPartialBytes * computeProduct(sizes));
    auto getLimit = [&](std::optional<int64_t> x) { return x ? b.getI64IntegerAttr(*x) : nullptr; };
    Array call = buildCall<AttentionOp>(
        b, inputs, resultType, view, workspace, APFloat(scores.scale),
        scores.cap ? b.getF64FloatAttr(*scores.cap) : nullptr, getLimit(before), getLimit(after));
    if (!stored)
      call = space.restore(call, result, groups);
    replaced.replaceAllUsesWith(isBounded ? guard(call, replaced, inputs) : call);
  }

  hlo::DotGeneralOp dot;
  size_t side;
  Space space;
  /// The axes of the result but for its features, which `assignRoles` divides.
  Axes outer;
  /// `sharing` counts the heads that share one of the keys' and values' `heads`.
  Axes batch, heads, sharing, queries, keys, depth, features;
  SoftmaxReader reader{space, keys};
  Element result, q, k, v;
  Scores scores;
  Type type;
  std::optional<int64_t> before, after;
  std::optional<Length> length;
  /// Whether the length is that of a bounded dimension, rather than of a mask.
  bool isBounded = false;
};

struct HloCallAttention : hlogpu::impl::HloCallAttentionBase<HloCallAttention> {
  using Base::Base;

  void runOnOperation() override {
    LogicalResult done =
        rewriteEach(getOperation(), hlo::DotGeneralOp::getOperationName(), target,
                    [](Operation *op, const TargetInfo &info) -> StringRef {
                      for (size_t side : {1, 0})
                        if (Attention found(cast<hlo::DotGeneralOp>(op), side); found.match())
                          return found.rewrite(info);
                      return "no operand is a softmax of a dot";
                    });
    if (failed(done))
      signalPassFailure();
  }
};

} // namespace

Operation *library::findScores(hlo::DotGeneralOp dot) {
  for (size_t side : {1, 0})
    if (Operation *product = Attention(dot, side).findProduct())
      return product;
  return nullptr;
}
