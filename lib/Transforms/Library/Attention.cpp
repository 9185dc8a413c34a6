// hlo-call-attention. It reads an attention first, and only then asks which axes are the batch, the
// heads and the queries.

#include "Attention.h"

#include "HloGpu/Transforms/Library/Passes.h"

#include "mlir/Dialect/Utils/IndexingUtils.h"

#include <cfloat>

namespace hlogpu {
#define GEN_PASS_DEF_HLOCALLATTENTION
#include "HloGpu/Transforms/Library/Passes.h.inc"
} // namespace hlogpu

using namespace mlir;
using namespace hlogpu;
using namespace hlogpu::library;
using array::Array;

namespace {

class Attention : AttentionForm {
public:
  using AttentionForm::AttentionForm;

  /// Whether the other operand is a softmax of a dot, with scores that cuDNN can compute.
  bool match() {
    std::optional<Element> score = readSoftmax();
    std::optional<Scores> found =
        score && !isBounded && !isScaled ? reader.readScores(*score) : std::nullopt;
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
    type = v.getType();
    assignRoles();
    if (!isClosed(scores.product) &&
        (result.value != dot.getResult() || !(gradient = readGradient(*this))))
      return "the scores of this attention have other users than its gradient";
    SmallVector<Output, 4> outputs{follow(result, {batch, getHeads(), queries, features})};
    for (size_t input = 0; gradient && input < 3; ++input)
      outputs.push_back(follow(gradient->byInputs[input], getGroups(input)));
    auto isWider = [&](const Output &output) {
      return output.element && output.element->getType() != type;
    };
    if (!isa<BFloat16Type, Float16Type>(type) || q.getType() != type || k.getType() != type ||
        llvm::any_of(outputs, isWider) || (gradient && gradient->byResult.getType() != type))
      return "cuDNN's attention needs f16 or bf16 throughout";
    int64_t widest = target.maxCluster > 1 ? 256 : 128;
    for (int64_t size : {space.getSize(depth), space.getSize(features)})
      if (size % getGranule(type) || size > widest)
        return "cuDNN's attention has no kernel for heads of this size";
    if (!isWorthACall(target))
      return "a generated kernel is faster than cuDNN for an attention this small";
    // cuDNN repeats its bits only if it stores the gradient by the scores. With short heads that
    // takes longer than to compute it again. `--check` can reject a generated gradient in rows that
    // a mask leaves few keys.
    constexpr int64_t kShortHead = 64;
    if (gradient && sharing.empty() && scores.masks.empty() && target.hasWgmma() &&
        std::max(space.getSize(depth), space.getSize(features)) <= kShortHead)
      return "generated kernels are faster than cuDNN for the gradient of heads this short";
    if (std::max(space.getSize(batch), space.getSize(getHeads())) > UINT16_MAX)
      return "the attention has too many heads for cuDNN";
    // The test of a finite mask and its branch take a few launches.
    constexpr double kHighestFill = -1000, kLaunchesToRepay = 25;
    if (!scores.areMasksExact() && (scores.fill > kHighestFill || scores.cap ||
                                    (!gradient && countLaunches(target) < kLaunchesToRepay)))
      return "keys under a finite mask may have weight, which a generated kernel tests for less";
    // It scales the scores before it subtracts their maximum, which overflows on `finfo.min`.
    if (scores.hasBias)
      return "a bias may hold huge masks, on which cuDNN's attention is wrong";
    findBand();
    if (!scores.masks.empty())
      return "a generated kernel computes this mask, which cuDNN would need stored";
    build(outputs);
    return {};
  }

private:
  /// The axes that the keys and values have are the batch and the heads. Of the others, the
  /// queries are the one that a mask compares with the keys, or else the longest.
  void assignRoles() {
    for (AtomId axis : outer)
      (space.dependsOn(k, axis) || space.dependsOn(v, axis) ? batch : sharing).push_back(axis);
    if (!batch.empty())
      heads = {batch.pop_back_val()};
    auto getMerit = [&](AtomId axis) {
      auto isCompared = [&](const Scores::Mask &mask) {
        return mask.bound && mask.bound->getCoefficient(axis);
      };
      return std::pair(llvm::any_of(scores.masks, isCompared), space.getSize(axis));
    };
    if (sharing.empty())
      return;
    auto *best =
        llvm::max_element(sharing, [&](AtomId a, AtomId b) { return getMerit(a) < getMerit(b); });
    queries = {*best};
    sharing.erase(best);
  }

  /// The time of its products at the matrix units' peak, in launches.
  double countLaunches(const TargetInfo &target) const {
    ProductSizes work{space.getSize(outer), 1, space.getSize(depth) + space.getSize(features),
                      space.getSize(keys)};
    return work.getProducts() / target.productsPerMicrosecond / target.launchMicroseconds;
  }

  /// cuDNN multiplies faster, but takes longer to start and works on large tiles. A gradient
  /// without it stores the scores several times.
  bool isWorthACall(const TargetInfo &target) const {
    constexpr int64_t kFewestTokens = 256, kFewestWithGradient = 64;
    constexpr double kFewestLaunches = 2, kScorePasses = 8;
    return std::min(space.getSize(queries), space.getSize(keys)) >=
               (gradient ? kFewestWithGradient : kFewestTokens) &&
           countLaunches(target) * (gradient ? kScorePasses : 1) >= kFewestLaunches;
  }

  /// Takes the masks that keep a band around the diagonal out of the list.
  void findBand() {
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
    take(after, 1);
    // cuDNN's conditions for a sliding window.
    if (after && space.getSize(queries) <= space.getSize(keys))
      take(before, -1);
  }

  bool isAcceptable(ViewAttr view) const {
    return view.getStrides().back() == 1 && !llvm::is_contained(view.getStrides(), 0) &&
           isAligned(view, type);
  }

  /// A result of a call. Without an element, the program does not need it.
  struct Output {
    std::array<Axes, 4> groups;
    std::optional<Element> element;
    /// Whether the call can write that element's tensor itself.
    bool isDirect = false;
    /// The ops that lead there from a product.
    SmallVector<Operation *> ops = {};
  };

  /// Goes on to the last tensor that the call can write, and at least past a conversion to the
  /// inputs' type.
  Output follow(std::optional<Element> last, const std::array<Axes, 4> &groups) {
    Output output{groups, last};
    while (last) {
      output.ops.push_back(last->value.getDefiningOp());
      if (output.element->getType() != type && last->getType() == type && space.isDense(*last))
        output.element = last;
      if (ViewAttr view = space.getView(*last, groups);
          last->getType() == type && view && isAcceptable(view)) {
        output.element = last;
        output.isDirect = true;
      }
      Operation *user = getSoleUser(last->value);
      if (!user || (isa<hlo::ConvertOp>(user) && last->getType() == type))
        break;
      last = stepForward(*last, user);
    }
    return output;
  }

  /// The type of the call's result, and where the array lies in it.
  std::pair<Type, ViewAttr> describe(const Output &output) const {
    if (output.isDirect)
      return {output.element->value.getType(), space.getView(*output.element, output.groups)};
    return describeDense(space.getGroupSizes(output.groups), type);
  }
  static std::pair<Type, ViewAttr> describeDense(array::Ints sizes, Type element) {
    return {RankedTensorType::get(sizes, element),
            ViewAttr::get(element.getContext(), sizes, computeStrides(sizes), 0)};
  }

  Strided getOperand(array::Builder &b, const Element &element, Groups groups) {
    if (auto found =
            space.findStrided(element, groups, [&](ViewAttr view) { return isAcceptable(view); }))
      return *found;
    return viewWhole(space.arrange(b, element, groups), {0, 1, 2, 3});
  }

  /// Whether the scores are so far from the masks' fill that masked keys have no weight. No product
  /// of a query and a key is larger than their largest elements allow, and NaN fails the test.
  Array testMasks(array::Builder &b) const {
    constexpr double kMargin = 8;
    auto getLargest = [&](const Element &element) {
      Array all = abs(Array(b, element.value));
      return all
          .reduce(hlo::MaxOp::getOperationName(), array::full(b, {}, type, 0),
                  llvm::to_vector(llvm::seq(all.getRank())))
          .convert(b.getF32Type());
    };
    double most = std::min(-scores.fill / scores.scale, double(FLT_MAX));
    Array largest = getLargest(q);
    return largest * getLargest(k) < most / kMargin / double(space.getSize(depth));
  }

  /// Gives the program a call's results, or its own where `holds` is false.
  SmallVector<Value> replace(array::Builder &b, ArrayRef<Output> outputs, ValueRange results,
                             Value holds) {
    llvm::SetVector<Operation *> redone = reader.getVisited();
    if (gradient)
      redone.insert_range(gradient->ops);
    SmallVector<Value> values, originals;
    for (auto [output, value] : llvm::zip(outputs, results)) {
      if (!output.element)
        continue;
      values.push_back(output.isDirect
                           ? value
                           : Value(space.restore({b, value}, *output.element, output.groups)));
      originals.push_back(output.element->value);
      redone.insert_range(output.ops);
    }
    redone.insert(dot);
    if (holds)
      values = chooseAtRunTime({b, holds}, values, originals, redone);
    for (auto [original, value] : llvm::zip_equal(originals, values))
      original.replaceAllUsesWith(value);
    return values;
  }

  template <typename Op, typename... Settings>
  ValueRange call(array::Builder &b, ArrayRef<Strided> inputs,
                  ArrayRef<std::pair<Type, ViewAttr>> results, int64_t workspace,
                  Settings... settings) {
    SmallVector<Attribute> views(llvm::map_range(inputs, std::mem_fn(&Strided::view)));
    llvm::append_range(views, llvm::make_second_range(results));
    auto getLimit = [&](std::optional<int64_t> x) { return x ? b.getI64IntegerAttr(*x) : nullptr; };
    return Op::create(b, llvm::to_vector(llvm::make_first_range(results)),
                      llvm::map_to_vector(inputs, std::mem_fn(&Strided::value)),
                      b.getArrayAttr(views), workspace, APFloat(scores.scale), settings...,
                      getLimit(before), getLimit(after))
        ->getResults();
  }

  void build(ArrayRef<Output> outputs) {
    SmallVector<Location> locations = reader.getLocations();
    locations.push_back(dot.getLoc());
    array::Builder b(FusedLoc::get(dot.getContext(), locations), dot);
    SmallVector<Strided> inputs;
    for (auto [number, input] : llvm::enumerate(std::array{q, k, v}))
      inputs.push_back(getOperand(b, input, getGroups(number)));
    Value holds = scores.areMasksExact() ? Value() : testMasks(b);
    SmallVector results{describe(outputs.front())};
    if (gradient)
      results.push_back(
          describeDense(space.getGroupSizes({batch, getHeads(), queries, {}}), b.getF32Type()));
    // Room for a few numbers per row.
    constexpr int64_t kLeast = 1 << 20;
    int64_t workspace = kLeast + 8 * space.getSize(outer);
    ValueRange forward = call<AttentionOp>(b, inputs, results, workspace,
                                           scores.cap ? b.getF64FloatAttr(*scores.cap) : nullptr);
    Value given = replace(b, outputs.front(), forward, holds).front();
    if (!gradient)
      return;

    b.setInsertionPoint(gradient->first);
    b.setLoc(gradient->first->getLoc());
    inputs.push_back({outputs.front().isDirect ? given : forward[0], results[0].second});
    inputs.push_back(getOperand(b, gradient->byResult, outputs.front().groups));
    inputs.push_back({forward[1], results[1].second});
    // It keeps the gradients by the scores in whole tiles, and those of each head in f32.
    constexpr int64_t kTile = 128;
    auto [rows, columns] = std::array{llvm::alignTo(space.getSize(queries), kTile),
                                      llvm::alignTo(space.getSize(keys), kTile)};
    workspace +=
        space.getSize(batch) * space.getSize(getHeads()) *
        int64_t(2 * rows * columns +
                4 * (rows + 2 * columns) * std::max(space.getSize(depth), space.getSize(features)));
    outputs = outputs.drop_front();
    results = llvm::map_to_vector(outputs, [&](const Output &output) { return describe(output); });
    replace(b, outputs, call<AttentionGradientOp>(b, inputs, results, workspace), holds);
  }

  std::optional<AttentionGradient> gradient;
  Type type;
  std::optional<int64_t> before, after;
};

struct HloCallAttention : hlogpu::impl::HloCallAttentionBase<HloCallAttention> {
  using Base::Base;

  void runOnOperation() override {
    LogicalResult done = rewriteEach(getOperation(), hlo::DotGeneralOp::getOperationName(), target,
                                     [](Operation *op, const TargetInfo &info) -> StringRef {
                                       hlo::DotGeneralOp dot =
                                           findOrAddForward(cast<hlo::DotGeneralOp>(op));
                                       for (size_t side : {1, 0})
                                         if (Attention found(dot, side); found.match())
                                           return found.rewrite(info);
                                       return "no operand is a softmax of a dot";
                                     });
    if (failed(done))
      signalPassFailure();
  }
};

} // namespace
