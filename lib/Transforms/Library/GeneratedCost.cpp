// Weighs a call of cuBLASLt or cuDNN against a generated kernel. The library multiplies faster, but
// takes longer to start, and needs kernels around it for whatever it cannot take in.

#include "Neighbours.h"

#include "HloGpu/Analysis/FactorReader.h"
#include "HloGpu/Schedule/Planner.h"

#include "mlir/Interfaces/FunctionInterfaces.h"

using namespace mlir;
using namespace hlogpu;
using namespace hlogpu::library;

/// In a close race the library wins, having many kernels.
constexpr double kMargin = 1.1;

/// Whether the value is a part of another array, in runs that a generated kernel reads where they
/// lie.
static bool isReadInPlace(Value value, int64_t run) {
  auto gather = value.getDefiningOp<hlo::GatherOp>();
  return value.getDefiningOp<hlo::DynamicSliceOp>() ||
         (gather && gather.getSliceSizes().back() >= run);
}

namespace {

/// The two ways to run a contraction.
class Race {
public:
  Race(const ProductSizes &work, const PlannedCall &call, const TargetInfo &target)
      : work(work), target(target) {
    plan.element = call.input;
    plan.factors.resize(2);
    plan.mayUseTf32 = call.usesTf32;
    for (auto [axis, extent] : llvm::zip(plan.axes, std::array{work.batch, work.m, work.n, work.k}))
      axis.extent = extent;
  }

  /// A factor of that many elements, of which `run` at a time are contiguous along one of its axes.
  void addFactor(size_t side, Value source, double elements, bool isTransposed, int64_t run,
                 bool isCopiedFirst);
  /// `last` is the last value that the call computes, or null if a kernel must finish even that.
  void addResult(Value result, Value last);
  LibraryProduct describeCall() const {
    return {work, hlo::getBitWidth(plan.element), plan.mayUseTf32, callBytes};
  }
  bool isTiledFaster(double callMicroseconds);

private:
  bool isStreamed(Value factor, double bytes, int64_t rows) const;
  void addKernel(double bytes) { around += estimateCopy(bytes, target); }

  ProductSizes work;
  const TargetInfo &target;
  ProductPlan plan;
  double generatedBytes = 0, callBytes = 0;
  /// The time of the kernels that only the call needs.
  double around = 0;
  bool streamsWeights = false;
};

} // namespace

/// A generated kernel starts to load an argument of the program before its other inputs are ready.
/// That beats cuBLASLt where one matrix step takes all the rows, or two do and the matrix is large.
bool Race::isStreamed(Value factor, double bytes, int64_t rows) const {
  constexpr int64_t kStepRows = 16, kLargeBytes = 16 << 20;
  auto argument = dyn_cast<BlockArgument>(factor);
  return target.hasDependentLaunch && rows <= (bytes < kLargeBytes ? 1 : 2) * kStepRows &&
         (plan.mayUseTf32 || isa<BFloat16Type, Float16Type>(plan.element)) && argument &&
         isa<FunctionOpInterface>(argument.getOwner()->getParentOp());
}

void Race::addFactor(size_t side, Value source, double elements, bool isTransposed, int64_t run,
                     bool isCopiedFirst) {
  double bytes = elements * double(plan.getElementBytes());
  // An operand that comes from less data, as quantised weights do, is computed where it is used.
  Inlined inlined = readProducers(source);
  bool isComputed = !isInMemory(source) && inlined.bytes < 0.75 * bytes;
  Factor &factor = plan.factors[side] = {0, side ? kColumn : kRow, kDepth, isTransposed};
  factor.bytes = isComputed ? 1 : double(plan.getElementBytes());
  factor.vector = target.vectorBytes / int64_t(factor.bytes);
  factor.instructions = isComputed ? inlined.instructions : 0;
  if (int64_t vector = std::gcd(run, factor.vector);
      !isComputed && vector * plan.getElementBytes() >= 4) {
    if (vector == factor.vector && run == plan.axes[factor.getContiguous()].extent)
      factor.matrices.emplace();
    factor.vector = vector;
    factor.copied = 0;
  }
  bool isPart = isReadInPlace(source, run);
  generatedBytes += isComputed ? inlined.bytes
                    : isPart   ? std::min(bytes, countBytes(source.getDefiningOp()->getOperand(0)))
                               : bytes;
  callBytes += bytes;
  int64_t rows = side ? work.m : work.n, columns = side ? work.n : work.m;
  streamsWeights |=
      factor.matrices && work.batch == 1 && rows < columns &&
      isStreamed(isPart ? source.getDefiningOp()->getOperand(0) : source, bytes, rows);
  // The kernel that computes a factor can store it in any form.
  if (isComputed || isPart || (isCopiedFirst && isInMemory(source)))
    addKernel(bytes + (isComputed ? inlined.bytes : bytes));
}

void Race::addResult(Value result, Value last) {
  double bytes = countBytes(last ? last : result);
  generatedBytes += bytes;
  callBytes += bytes;
  // Any other reduction takes in element-wise ops for nothing.
  auto isKernel = [](const Consumers &ops) {
    return (ops.instructions > 0 || !ops.columnSums.empty()) && ops.reductions.empty();
  };
  int64_t columns = hasPlainFactors(plan) ? countSummableColumns(work, plan.element, target) : 0;
  Consumers all = readConsumers(result, columns), rest = last ? readConsumers(last, columns) : all;
  plan.storedBytes = bytes / double(getSize(result));
  if (isKernel(all)) {
    plan.instructions = all.instructions;
    plan.loadedBytes = all.bytes / double(getSize(result));
    plan.part.outputs.assign(
        all.columnSums.size(),
        {.buffers = {}, .values = {}, .offset = 0, .spans = {}, .isBandSum = true});
  }
  // Ops that no product could take in drop a result's padding as they read it.
  bool isReadByKernels = !isKernel(all) && llvm::all_of(result.getUsers(), hlo::isElementwise);
  if (last ? !isKernel(rest) : isReadByKernels)
    return;
  // Sums of the call's own result leave nothing else to store.
  bool storesMore = !rest.factors.empty() || rest.columnSums.empty() || rest.bytes >= bytes;
  addKernel((1 + storesMore) * bytes + rest.bytes);
  bool storesBoth = rest.isShared && rest.columnSums.empty();
  generatedBytes += rest.bytes + (storesBoth ? bytes : 0);
  plan.storedBytes *= 1 + storesBoth;
}

bool Race::isTiledFaster(double callMicroseconds) {
  plan.bytes = generatedBytes;
  std::optional<double> generated =
      plan.element.isF64() ? std::nullopt : llvm::expectedToOptional(chooseTiling(plan, target));
  return generated && (streamsWeights || *generated * kMargin < around + callMicroseconds);
}

bool library::isWorthACopy(double bytes, const ProductSizes &work, Type element,
                           const TargetInfo &target) {
  // Without the copy, the product takes about twice its time at the unit's peak.
  double peak = work.getProducts() / target.productsPerMicrosecond * hlo::getBitWidth(element) / 16;
  return 2 * estimateCopy(2 * bytes, target) < peak;
}

bool library::isTiledFaster(Contraction &dot, const PlannedCall &call, const TargetInfo &target) {
  ProductSizes work = dot.getWork();
  Race race(work, call, target);
  int64_t alignment = target.vectorBytes;
  std::optional<size_t> copied = findSideToTranspose(dot, call.usesTf32, target);
  for (size_t side : {0, 1}) {
    Element source = dot.space.trace(dot.factors[side]);
    IndexExpr position = source.getPosition();
    bool isTransposed = side != copied && !dot.hasContiguousSums(side);
    int64_t run = !isTransposed ? work.k : side ? work.n : work.m;
    if (!call.copies[side])
      alignment = std::gcd(alignment, run * hlo::getBitWidth(call.input) / 8);
    race.addFactor(side, source.value,
                   double(dot.space.getSize(dot.space.algebra.getVariables(position))),
                   isTransposed, run, call.copies[side]);
  }
  race.addResult(dot.result.value, call.last);
  double copy = copied ? estimateCopy(2 * countBytes(dot.factors[*copied].value), target) : 0;
  return race.isTiledFaster(estimateCublas(race.describeCall(), alignment, target) - copy);
}

bool library::isTiledFaster(hlo::ConvolutionOp op, const ProductSizes &work,
                            const PlannedCall &call, const TargetInfo &target) {
  Race race(work, call, target);
  ArrayRef<int64_t> kernel = op.getDimensionNumbers().getKernel();
  int64_t channels = getSizes(op.getRhs())[kernel[0]];
  bool areFiltersLast = kernel[1] + 1 == std::ssize(kernel);
  for (auto [side, operand] : llvm::enumerate(op->getOperands())) {
    bool isTransposed = side == 1 && areFiltersLast;
    race.addFactor(side, operand, double(getSize(operand)), isTransposed,
                   isTransposed ? work.n : channels, call.copies[side]);
  }
  race.addResult(op, call.last);
  return race.isTiledFaster(estimateCudnn(race.describeCall(), channels, target));
}

/// The time that a chain saves against two calls, if `use` takes in what follows from `first`.
static double estimateChainSaving(hlo::DotGeneralOp first, OpOperand &use, const Consumers &between,
                                  const TargetInfo &target) {
  auto second = cast<hlo::DotGeneralOp>(use.getOwner());
  Contraction inner(first), outer(second);
  ProductSizes one = inner.getWork(), two = outer.getWork();
  if (use.getOperandNumber() == 1)
    std::swap(two.m, two.n);
  Type element = getElementTypeOrSelf(use.get());
  if (!isa<BFloat16Type, Float16Type, Float32Type>(element) || one.batch != two.batch ||
      std::minmax(one.m, one.n) != std::minmax(two.m, two.k) ||
      std::max(one.k, two.n) > kWidestChain || two.n == 1 ||
      second->getBlock() != first->getBlock() ||
      inner.space.skipWidening(inner.factors[0]).getType() != element)
    return 0;
  // A chain sums its terms only along its depth, and has no place for the gradient of a bias.
  if (!llvm::all_of(between.reductions, [&](Operation *op) {
        return isa<hlo::ReduceOp>(op) && getSize(op->getResult(0)) == two.batch * two.m;
      }))
    return 0;

  ProductPlan plan;
  plan.element = element;
  plan.mayUseTf32 = mayUseTf32(one, element, first) && mayUseTf32(two, element, second);
  for (auto [axis, extent] :
       llvm::zip(plan.axes, std::array{two.batch, two.m, two.n, two.k, one.k}))
    axis.extent = extent;
  auto describe = [&](Dim kept, Dim summed, bool isTransposed) {
    Factor factor{0, kept, summed, isTransposed, getGranule(element), /*copied=*/0};
    factor.bytes = double(plan.getElementBytes());
    if (plan.axes[factor.getContiguous()].extent % factor.vector == 0)
      factor.matrices.emplace();
    return factor;
  };
  double terms = countBytes(use.get());
  bool isStored = between.isShared || between.factors.size() > 1;
  plan.factors = {describe(kDepth, kFeature, false), describe(kColumn, kDepth, true)};
  plan.chain = {.held = {describe(kRow, kFeature, false)},
                .sums = {0},
                .instructions = between.instructions +
                                kPerScattered * (between.bytes / terms + (isStored ? 0.5 : 0))};
  std::array sides{countBytes(first->getOperands()),
                   countBytes(second->getOperand(1 - use.getOperandNumber())) +
                       countBytes(second.getResult())};
  plan.bytes = sides[0] + sides[1] + between.bytes + (isStored ? terms : 0);
  // Without a reduction among them, the ops between could also be the epilogue of the first.
  double apart = between.reductions.empty() ? between.bytes / target.bytesPerMicrosecond
                                            : estimateCopy(2 * terms + between.bytes, target);
  for (auto [work, bytes] : llvm::zip_equal(std::array{one, two}, sides))
    apart += estimateCublas({work, hlo::getBitWidth(element), plan.mayUseTf32, bytes + terms},
                            target.vectorBytes, target);
  std::optional<double> chained = llvm::expectedToOptional(chooseTiling(plan, target));
  return chained ? apart - *chained * kMargin : 0;
}

Operation *library::findChained(hlo::DotGeneralOp first, const TargetInfo &target) {
  if (!target.isGpu() || Contraction(first).getWork().k > kWidestChain)
    return nullptr;
  Consumers between = readConsumers(first);
  Operation *best = nullptr;
  double most = 0;
  for (OpOperand *use : between.factors)
    if (double saved = estimateChainSaving(first, *use, between, target); saved > most)
      std::tie(best, most) = std::pair(use->getOwner(), saved);
  return best;
}
