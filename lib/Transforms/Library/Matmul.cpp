// hlo-call-matmul.

#include "Calls.h"

#include "HloGpu/Transforms/Library/Passes.h"

#include "mlir/Dialect/Utils/IndexingUtils.h"

#include <cmath>

namespace hlogpu {
#define GEN_PASS_DEF_HLOCALLMATMUL
#include "HloGpu/Transforms/Library/Passes.h.inc"
} // namespace hlogpu

using namespace mlir;
using namespace hlogpu;
using namespace hlogpu::library;
using array::Array;

namespace {

/// Whether cuBLASLt multiplies matrices of `input` into one of `output`.
bool hasKernel(Type input, Type output) {
  if (input.isSignlessInteger(8))
    return output.isSignlessInteger(32);
  if (isa<BFloat16Type, Float16Type>(input))
    return output == input || output.isF32();
  return isa<Float32Type, Float64Type>(input) && output == input;
}

/// Whether dimension `fast` of a view [batch, rows, columns] is contiguous.
bool isMatrix(ViewAttr view, size_t fast) {
  int64_t pitch = view.getStrides()[3 - fast];
  return view.getStrides()[fast] == 1 && pitch >= view.getSizes()[fast] && pitch <= INT32_MAX;
}

/// The ops after a dot that its call does too.
struct Epilogue {
  Element result;
  SmallVector<Location> locations;
  double scale = 1;
  std::optional<Strided> bias = {}, addend = {};
  bool gelu = false, relu = false;

  bool hasActivation() const { return gelu || relu; }
};

class Product : Contraction {
public:
  explicit Product(hlo::DotGeneralOp dot) : Contraction(dot), dot(dot) {}

  StringRef rewrite(const TargetInfo &target) {
    if (!target.isGpu())
      return rewriteForCpu(target);
    if (!chooseInputType())
      return "cuBLASLt has no kernel for these types";
    ProductSizes work = getWork();
    if (!work.isWorthACall(target, countBytes()))
      return "the product is too small or too thin for cuBLASLt";
    // From this size on, a copy costs less than the slow kernels for odd rows do.
    constexpr int64_t kShortestPadded = 64;
    needsAlignment = input.isInteger() ||
                     (!input.isF64() && std::min({work.m, work.n, work.k}) >= kShortestPadded);
    bool tf32 = mayUseTf32(work, input, dot);

    avoidCopy(m, 0);
    avoidCopy(n, 1);
    parts = countParts(target);
    // A transposed result is the product of the transposed operands.
    std::optional<Epilogue> epilogue = findEpilogue(m, n), transposed = findEpilogue(n, m);
    auto isOdd = [&](const Axes &group) { return space.getSize(group) % getGranule(input) != 0; };
    // Tensor cores are slow to write odd rows, and the next kernel can transpose as it reads. Rows
    // that are longer than the columns, such as logits, are better padded.
    bool padsRows = needsAlignment && !input.isInteger() && work.n > work.m;
    bool evensRows =
        !padsRows && (tf32 || input.getIntOrFloatBitWidth() < 32) && isOdd(n) && !isOdd(m);
    if (evensRows ||
        (transposed && (!epilogue || transposed->locations.size() > epilogue->locations.size()))) {
      epilogue = transposed;
      std::swap(m, n);
      std::swap(factors[0], factors[1]);
    }
    if (padsLeft())
      epilogue.reset();
    PlannedCall call{input,
                     tf32,
                     {!findInPlace(0), !findInPlace(1)},
                     epilogue ? epilogue->result.value : Value()};
    if (isTiledFaster(*this, call, target))
      return "a generated kernel is faster than cuBLASLt and the kernels around it";
    build(parts == 1 ? epilogue : std::nullopt, tf32, chooseWorkspace(target));
    return {};
  }

private:
  /// oneDNN multiplies f32 matrices of any alignment, and does nothing else to them.
  StringRef rewriteForCpu(const TargetInfo &target) {
    std::array types{factors[0].getType(), factors[1].getType(), result.getType()};
    if (!llvm::all_of(types, llvm::IsaPred<BFloat16Type, Float16Type, Float32Type>) ||
        hlo::getBitWidth(types[2]) <
            std::max(hlo::getBitWidth(types[0]), hlo::getBitWidth(types[1])))
      return "oneDNN multiplies only f32 and narrower floats here";
    input = Float32Type::get(dot.getContext());
    ProductSizes work = getWork();
    // A thin product would take longer to widen its factors than to multiply them.
    bool widens = types[0] != input || types[1] != input;
    if (!work.isWorthACall(target, countBytes()) ||
        (widens && std::min({work.m, work.n, work.k}) < 2 * kVector))
      return "the product is too small or too thin for oneDNN";
    absorbsTerms = false;
    avoidCopy(m, 0);
    avoidCopy(n, 1);
    build(types[2] == input ? findEpilogue(m, n) : std::nullopt, /*tf32=*/false, kNoWorkspace);
    return {};
  }

  bool chooseInputType() {
    Type output = result.getType();
    std::array narrow{space.skipWidening(factors[0]), space.skipWidening(factors[1])};
    for (const std::array<Element, 2> &pair : {narrow, factors})
      if (input = pair[0].getType(); input == pair[1].getType() && hasKernel(input, output)) {
        factors = pair;
        return true;
      }
    input = output;
    return hasKernel(input, output) && llvm::all_of(factors, [&](const Element &factor) {
             return factor.getType().getIntOrFloatBitWidth() <= input.getIntOrFloatBitWidth();
           });
  }

  /// A generated reduction computes its operands as it reads them. A call needs them stored first.
  double countBytes() {
    double elements = double(dot.getType().getNumElements());
    for (const Element &factor : factors) {
      Element source = space.trace(factor);
      bool isStored =
          (isInMemory(source.value) || !source.value.hasOneUse()) && source.getType() == input;
      elements += double(space.getSize(space.algebra.getVariables(source.getPosition()))) *
                  (isStored ? 1 : 2.5);
    }
    return elements * input.getIntOrFloatBitWidth() / 8;
  }

  /// Takes `user` into the epilogue, if it can.
  bool absorb(Epilogue &epilogue, Operation *user, Groups groups) {
    Element &last = epilogue.result;
    if (std::optional<Element> moved = space.stepForward(last, user))
      return last = *moved, true;
    if (!absorbsTerms || !hlo::isElementwise(user) || input.isInteger() || epilogue.hasActivation())
      return false;
    Value operand = std::exchange(last.value, user->getResult(0));
    bool hasTerms = epilogue.bias || epilogue.addend;
    if (auto scaling = matchScaling(space, last))
      return !hasTerms && std::isnormal(float(epilogue.scale *= scaling->second));
    if (isa<hlo::ConvertOp>(user))
      return !hasTerms && last.getType() == input;
    if (!isa<hlo::AddOp, hlo::MaxOp>(user))
      return false;

    Element term = last.in(user->getOperand(user->getOperand(0) == operand));
    if (isa<hlo::MaxOp>(user)) {
      std::optional<double> floor = space.getNumber(term);
      return epilogue.relu = !input.isF64() && floor == 0 && !std::signbit(*floor);
    }
    std::optional<Strided> found = space.findStrided(term, groups, [&](ViewAttr view) {
      return view.getOffset() % getGranule(term.getType()) == 0;
    });
    if (!found)
      return false;
    if (found->view.getStrides() == array::Ints{0, 0, 1})
      return !input.isF64() && !std::exchange(epilogue.bias, found);
    return isInMemory(found->value) && !std::exchange(epilogue.addend, found);
  }

  /// The library's `tanh` is only good enough for results of 16 bits.
  bool absorbGelu(Epilogue &epilogue) {
    if (epilogue.hasActivation() || !isa<BFloat16Type, Float16Type>(epilogue.result.getType()))
      return false;
    for (Operation *op : matchGelu(space, epilogue.result)) {
      epilogue.gelu = true;
      epilogue.result.value = op->getResult(0);
      epilogue.locations.push_back(op->getLoc());
    }
    return epilogue.gelu;
  }

  /// The longest epilogue after which the result has contiguous rows.
  std::optional<Epilogue> findEpilogue(const Axes &rows, const Axes &columns) {
    std::array groups{batch, rows, columns};
    std::optional<Epilogue> longest;
    Epilogue epilogue{result, {dot.getLoc()}};
    while (true) {
      ViewAttr view = space.getView(epilogue.result, groups);
      if (view && isMatrix(view, 2) &&
          (!needsAlignment || space.getSize(columns) % getGranule(input) == 0) &&
          (!epilogue.addend || epilogue.addend->view.getStrides() == view.getStrides()))
        longest = epilogue;
      if (absorbGelu(epilogue))
        continue;
      Operation *user = getSoleUser(epilogue.result.value);
      constexpr size_t kLongest = 16;
      if (!user || epilogue.locations.size() > kLongest || !absorb(epilogue, user, groups))
        return longest;
      epilogue.locations.push_back(user->getLoc());
    }
  }

  /// A factor as it lies in memory. The kernels for integers need contiguous sums.
  std::optional<Strided> findInPlace(size_t side) {
    if (factors[side].getType() != input)
      return std::nullopt;
    return space.findStrided(factors[side], getGroups(side), [&](ViewAttr view) {
      return (isMatrix(view, 2 - side) || (!input.isInteger() && isMatrix(view, 1 + side))) &&
             (!needsAlignment || isAligned(view, input));
    });
  }

  /// Weights [heads, k, d] are no matrix [k, heads * d], but they are a batch of matrices, by each
  /// of which the other factor is multiplied. `free` are the factor's own axes.
  void avoidCopy(Axes &free, size_t side) {
    constexpr int64_t kNarrowest = 64;
    if (!batch.empty() || findInPlace(side))
      return;
    Axes all = free;
    while (free.size() > 1 && space.getSize(ArrayRef(free).drop_front()) >= kNarrowest) {
      batch.push_back(free.front());
      free.erase(free.begin());
      if (findInPlace(0) && findInPlace(1))
        return;
    }
    batch.clear();
    free = all;
  }

  int64_t countSmsPerTile(const TargetInfo &target) const {
    constexpr int64_t kTile = 64;
    ProductSizes work = getWork();
    return target.sms / (work.batch * llvm::divideCeilSigned(work.m, kTile) *
                         llvm::divideCeilSigned(work.n, kTile));
  }

  /// Room for partial sums in f32, where the library splits a long sum among blocks itself. In a
  /// small product it has no reason to, once every SM has a tile.
  int64_t chooseWorkspace(const TargetInfo &target) const {
    constexpr int64_t kLeast = 64 << 10, kMost = 32 << 20, kShortestPart = 256;
    constexpr double kLargeProducts = 1 << 30;
    ProductSizes work = getWork();
    bool isLarge = work.getProducts() >= kLargeProducts;
    int64_t splits = parts > 1 ? 1 : work.k / kShortestPart;
    if (!isLarge)
      splits = std::min(splits, 2 * countSmsPerTile(target));
    return std::min(kMost, (isLarge ? 16 : 1) * kLeast +
                               (splits > 1) * 4 * splits * work.batch * work.m * work.n);
  }

  /// Into how many parts to cut a long sum whose few tiles would leave most SMs idle. They
  /// form a batch, and the next kernel adds them up.
  int64_t countParts(const TargetInfo &target) const {
    bool isNarrow = isa<BFloat16Type, Float16Type>(input);
    int64_t shortestSum = isNarrow ? 2048 : 512, shortestPart = shortestSum / 4;
    ProductSizes work = getWork();
    if (work.batch > 1 || work.k < shortestSum || !(isNarrow || input.isF32()))
      return 1;
    // The partial sums take at most a megabyte, or an eighth of the factors' bytes.
    constexpr int64_t kFewBytes = 1 << 20;
    int64_t bytes = (work.m + work.n) * work.k * input.getIntOrFloatBitWidth() / 8;
    int64_t affordable = std::max(kFewBytes, bytes / 8) / (4 * work.m * work.n);
    int64_t count = std::min({countSmsPerTile(target), work.k / shortestPart, affordable});
    while (count > 1 && work.k % (count * getGranule(input)))
      --count;
    return count > 2 ? count : 1;
  }

  /// Dimension `sum` of a single matrix as a batch of `parts`.
  void cut(Strided &matrix, size_t sum) const {
    Sizes sizes(matrix.view.getSizes()), strides(matrix.view.getStrides());
    sizes[0] = parts;
    sizes[sum] /= parts;
    strides[0] = sizes[sum] * strides[sum];
    matrix.view = ViewAttr::get(matrix.view.getContext(), sizes, strides, matrix.view.getOffset());
  }

  /// Whether the left factor is copied with its odd m last. The call then multiplies the padding
  /// too, since Hopper's kernels take no odd length there.
  bool padsLeft() {
    return needsAlignment && !input.isInteger() && space.getSize(m) % getGranule(input) != 0 &&
           !findInPlace(0) && factors[0].getPosition().getCoefficient(k.back()) != 1;
  }

  /// A copy of a factor, padded to `sizes`.
  Strided copy(array::Builder &b, size_t side, array::Ints sizes) {
    // It keeps its order where it can, so that the copy is no transposition. Rows are padded alike
    // along any axis, so that the products of a gradient can share one copy.
    bool sumsRows = factors[side].getPosition().getCoefficient(k.back()) == 1;
    bool isTransposed = input.isInteger() ? side == 1 : sumsRows == (side == 1);
    Sizes order = isTransposed ? Sizes{0, 2, 1} : Sizes{0, 1, 2};
    std::array groups = getGroups(side);
    Array x = space.arrange(b, factors[side], applyPermutation(Groups(groups), order));
    Sizes stored = applyPermutation(sizes, order);
    stored.back() = int64_t(llvm::alignTo(stored.back(), needsAlignment ? getGranule(input) : 1));
    Strided whole = viewWhole(resize(x.convert(input), stored), order);
    whole.view = b.getAttr<ViewAttr>(sizes, whole.view.getStrides(), 0);
    return whole;
  }

  /// Without an epilogue, the result is padded, transposed or in parts, and ops after the call undo
  /// that.
  void build(const std::optional<Epilogue> &found, bool tf32, int64_t workspace) {
    Epilogue epilogue = found.value_or(Epilogue{result, {dot.getLoc()}});
    Value replaced = epilogue.result.value;
    array::Builder b(FusedLoc::get(dot.getContext(), epilogue.locations), replaced.getDefiningOp());
    auto pad = [&](const Axes &group) {
      return int64_t(llvm::alignTo(space.getSize(group), needsAlignment ? getGranule(input) : 1));
    };
    std::array inPlace{findInPlace(0),
                       found || pad(n) == space.getSize(n) ? findInPlace(1) : std::nullopt};
    if (pad(k) != space.getSize(k) && !(inPlace[0] && inPlace[1]))
      inPlace = {};
    Sizes sizes{space.getSize(batch), padsLeft() ? pad(m) : space.getSize(m), pad(n)};
    SmallVector<Strided> inputs{inPlace[0] ? *inPlace[0] : copy(b, 0, {sizes[0], sizes[1], pad(k)}),
                                inPlace[1] ? *inPlace[1] : copy(b, 1, {sizes[0], pad(k), pad(n)})};
    Type element = input.isF32() ? input : result.getType();
    if (parts > 1) {
      cut(inputs[0], 2);
      cut(inputs[1], 1);
      sizes[0] = parts;
      element = b.getF32Type();
    }
    for (const std::optional<Strided> &term : {epilogue.bias, epilogue.addend})
      if (term)
        inputs.push_back(*term);

    Type type = found ? replaced.getType() : RankedTensorType::get(sizes, element);
    ViewAttr view = found ? space.getView(epilogue.result, {batch, m, n})
                          : b.getAttr<ViewAttr>(sizes, computeStrides(sizes), 0);
    Array call = buildCall<MatmulOp>(b, inputs, type, view, workspace, APFloat(epilogue.scale),
                                     tf32, epilogue.gelu, epilogue.relu);
    if (parts > 1)
      call = call.reduce(hlo::AddOp::getOperationName(), array::full(b, {}, element, 0), 0)
                 .convert(result.getType())
                 .reshape({1, sizes[1], sizes[2]});
    if (!found)
      call =
          space.restore(resize(call.convert(result.getType()), space.getGroupSizes({batch, m, n})),
                        result, {batch, m, n});
    replaced.replaceAllUsesWith(call);
  }

  hlo::DotGeneralOp dot;
  /// The type in which the library reads both factors.
  Type input;
  bool needsAlignment = false, absorbsTerms = true;
  int64_t parts = 1;
};

struct HloCallMatmul : hlogpu::impl::HloCallMatmulBase<HloCallMatmul> {
  using Base::Base;

  void runOnOperation() override {
    // One generated kernel beats two calls with the scores in memory between them.
    DenseSet<Operation *> chained;
    auto find = [&](Operation *op, const TargetInfo &info) {
      chained.insert_range(findAttentionDots(cast<hlo::DotGeneralOp>(op), info));
      return StringRef();
    };
    auto call = [&](Operation *op, const TargetInfo &info) {
      auto dot = cast<hlo::DotGeneralOp>(op);
      if (Operation *next = chained.contains(op) ? nullptr : findChained(dot, info))
        chained.insert_range(std::array{op, next});
      return chained.contains(op)
                 ? "the product is part of an attention or a chain that is generated"
                 : Product(dot).rewrite(info);
    };
    StringRef name = hlo::DotGeneralOp::getOperationName();
    if (failed(rewriteEach(getOperation(), name, target, find)) ||
        failed(rewriteEach(getOperation(), name, target, call)))
      signalPassFailure();
  }
};

} // namespace
