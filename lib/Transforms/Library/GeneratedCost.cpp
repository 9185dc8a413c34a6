// Weighs a call of cuBLASLt or cuDNN against a generated kernel. The library multiplies faster, but
// takes longer to start, and needs kernels around it for whatever it cannot take in.

#include "Calls.h"

#include "HloGpu/Analysis/ProductPlan.h"
#include "HloGpu/Schedule/Planner.h"

using namespace mlir;
using namespace hlogpu;
using namespace hlogpu::library;

/// How many ops around a dot are looked at.
constexpr size_t kMostOps = 32;

static double countBytes(Value tensor) {
  auto type = cast<ShapedType>(tensor.getType());
  return double(type.getNumElements()) * std::max(1U, hlo::getBitWidth(type.getElementType()) / 8);
}

static bool isMove(Operation *op) {
  return isa<hlo::ReshapeOp, hlo::TransposeOp, hlo::BroadcastInDimOp, hlo::ConcatenateOp>(op);
}

namespace {

/// Element-wise ops that a generated kernel takes in.
struct Chain {
  /// What they read besides the product.
  double bytes = 0;
  double instructions = 0;

  void add(Operation *op) {
    constexpr double kFunction = 12;
    if (!isMove(op) && !isa<hlo::ConstantOp>(op))
      instructions += isa<hlo::ExpOp, hlo::TanhOp, hlo::LogOp, hlo::SqrtOp, hlo::RsqrtOp,
                          hlo::DivOp, hlo::LogisticOp>(op)
                          ? kFunction
                          : 1;
  }
};

} // namespace

/// Whether the value is a part of another array, in runs that a generated kernel reads where they
/// lie.
static bool isReadInPlace(Value value, int64_t run) {
  auto gather = value.getDefiningOp<hlo::GatherOp>();
  return value.getDefiningOp<hlo::DynamicSliceOp>() ||
         (gather && gather.getSliceSizes().back() >= run);
}

static Chain readProducers(Value factor) {
  Chain chain;
  llvm::SmallSetVector<Value, 8> values;
  values.insert(factor);
  for (size_t next = 0; next < values.size(); ++next) {
    Operation *op = values[next].getDefiningOp();
    if (op && next < kMostOps && (hlo::isElementwise(op) || isMove(op))) {
      values.insert_range(op->getOperands());
      if (countBytes(values[next]) * 4 >= countBytes(factor))
        chain.add(op);
    } else if (!isa_and_nonnull<hlo::IotaOp>(op)) {
      chain.bytes += countBytes(values[next]);
    }
  }
  return chain;
}

/// The ops after `last`, if they would be a kernel of their own: their results go to other dots or
/// leave the block, and their other large operands are there anyway.
static std::optional<Chain> readConsumers(Value last) {
  Chain chain;
  llvm::SmallSetVector<Value, 8> values;
  values.insert(last);
  for (size_t next = 0; next < values.size(); ++next)
    for (Operation *user : values[next].getUsers()) {
      bool goesOn = hlo::isElementwise(user) || isa<hlo::ReshapeOp, hlo::TransposeOp>(user);
      if (values.size() > kMostOps ||
          (!goesOn && !isa<hlo::DotGeneralOp, hlo::ConvolutionOp>(user) &&
           !user->hasTrait<OpTrait::IsTerminator>()))
        return std::nullopt;
      if (goesOn && values.insert(user->getResult(0)))
        chain.add(user);
    }
  for (Value value : values.getArrayRef().drop_front())
    for (Value operand : value.getDefiningOp()->getOperands())
      if (operand.getDefiningOp() && !values.contains(operand) &&
          readProducers(operand).bytes * 4 > countBytes(operand))
        return std::nullopt;
  return chain.instructions > 0 ? std::optional(chain) : std::nullopt;
}

namespace {

/// The two ways to run a contraction.
class Race {
public:
  Race(const Work &work, const PlannedCall &call, const TargetInfo &target) : target(target) {
    plan.element = call.input;
    plan.mayUseTf32 = call.usesTf32;
    for (auto [axis, extent] : llvm::zip(plan.axes, std::array{work.batch, work.m, work.n, work.k}))
      axis.extent = extent;
  }

  /// A factor of that many elements, of which `run` at a time are contiguous along one of its axes.
  void addFactor(size_t side, Value source, double elements, bool isTransposed, int64_t run,
                 bool isCopiedFirst);
  /// `last` is the last value that the call computes, or null if a kernel must finish even that.
  void addResult(Value result, Value last);
  double getCallBytes() const { return callBytes; }
  bool isTiledFaster(double callMicroseconds);

private:
  /// A launch overlaps the kernel before it.
  void addKernel(double bytes) {
    constexpr double kOverlappedLaunch = 0.6;
    around += kOverlappedLaunch * target.launchMicroseconds + getMemoryMicroseconds(bytes, target);
  }

  const TargetInfo &target;
  ProductPlan plan;
  double generatedBytes = 0, callBytes = 0;
  /// The time of the kernels that only the call needs.
  double around = 0;
};

} // namespace

void Race::addFactor(size_t side, Value source, double elements, bool isTransposed, int64_t run,
                     bool isCopiedFirst) {
  double bytes = elements * double(plan.getElementBytes());
  // An operand that comes from less data, as quantised weights do, is computed where it is used.
  Chain chain = readProducers(source);
  bool isComputed = !isInMemory(source) && chain.bytes < 0.75 * bytes;
  Factor &factor = plan.factors[side] = {0, side ? kColumn : kRow, kDepth, isTransposed};
  factor.bytes = isComputed ? 1 : double(plan.getElementBytes());
  factor.vector = target.vectorBytes / int64_t(factor.bytes);
  factor.instructions = isComputed ? chain.instructions : 0;
  if (int64_t vector = std::gcd(run, factor.vector);
      !isComputed && vector * plan.getElementBytes() >= 4) {
    if (vector == factor.vector && run == plan.axes[factor.getContiguous()].extent)
      factor.matrices.emplace();
    factor.vector = vector;
    factor.copied = 0;
  }
  bool isPart = isReadInPlace(source, run);
  generatedBytes += isComputed ? chain.bytes
                    : isPart   ? std::min(bytes, countBytes(source.getDefiningOp()->getOperand(0)))
                               : bytes;
  callBytes += bytes;
  // The kernel that computes a factor can store it in any form.
  if (isComputed || isPart || (isCopiedFirst && isInMemory(source)))
    addKernel(bytes + (isComputed ? chain.bytes : bytes));
}

void Race::addResult(Value result, Value last) {
  double bytes = countBytes(last ? last : result);
  generatedBytes += bytes;
  callBytes += bytes;
  std::optional<Chain> all = readConsumers(result);
  plan.instructions = all ? all->instructions : 0;
  // Ops that no product could take in drop a result's padding as they read it.
  bool isReadByKernels = !all && llvm::all_of(result.getUsers(), hlo::isElementwise);
  if (last ? readConsumers(last).has_value() : !isReadByKernels)
    addKernel(2 * bytes);
}

bool Race::isTiledFaster(double callMicroseconds) {
  // In a close race the library wins, having many kernels.
  constexpr double kMargin = 1.1;
  plan.bytes = generatedBytes;
  std::optional<double> generated =
      plan.element.isF64() ? std::nullopt : llvm::expectedToOptional(chooseTiling(plan, target));
  return generated && *generated * kMargin < around + callMicroseconds;
}

static bool hasUnit(const PlannedCall &call) {
  return hlo::getBitWidth(call.input) <= 16 || call.usesTf32;
}

/// The multiplications that a library makes in a microsecond, at best.
static double getRate(const PlannedCall &call, const TargetInfo &target) {
  constexpr double kShareOfPeak = 0.8;
  return (hasUnit(call) ? target.productsPerMicrosecond : target.instructionsPerMicrosecond * 2) *
         kShareOfPeak * 16 / hlo::getBitWidth(call.input);
}

/// A library's start, in launches of our own. The estimates below are fitted to an H200.
constexpr double kStarts = 1.5;

static double estimateCublas(const Work &work, const PlannedCall &call, double bytes,
                             int64_t alignment, const TargetInfo &target) {
  constexpr double kSmallMatrixLoss = 1.5, kPerSlowStep = 0.01, kPerTile = 0.4, kPerTf32Tile = 2;
  constexpr int64_t kSmallMatrix = 64 * 64, kLongestUnsplit = 512, kTile = 128;
  double moving = getMemoryMicroseconds(bytes, target) *
                  (work.batch > 1 && work.m * work.n <= kSmallMatrix ? kSmallMatrixLoss : 1);
  // A tile takes its time, however little of it is used.
  double tiling = double(work.batch * llvm::divideCeilSigned(work.m, kTile) *
                         llvm::divideCeilSigned(work.n, kTile)) /
                  double(target.sms) * (call.usesTf32 ? kPerTf32Tile : kPerTile);
  // Its kernels for exact f32 and for odd rows are slow to get going, and those for rows that do
  // not even start on a word stay slow.
  constexpr double kHalfWordLoss = 6;
  double slow =
      hasUnit(call) && alignment == target.vectorBytes
          ? 0
          : target.launchMicroseconds + kPerSlowStep * double(std::min(work.k, kLongestUnsplit));
  return kStarts * target.launchMicroseconds + slow +
         std::max({moving, tiling, work.getProducts() / getRate(call, target)}) *
             (alignment < 4 ? kHalfWordLoss : 1);
}

bool library::isTiledFaster(Contraction &dot, const PlannedCall &call, const TargetInfo &target) {
  Work work = dot.getWork();
  Race race(work, call, target);
  int64_t alignment = target.vectorBytes;
  for (size_t side : {0, 1}) {
    Element source = dot.space.trace(dot.factors[side]);
    IndexExpr position = source.getPosition();
    bool isTransposed =
        llvm::none_of(dot.k, [&](AtomId k) { return position.getCoefficient(k) == 1; });
    int64_t run = !isTransposed ? work.k : side ? work.n : work.m;
    if (!call.copies[side])
      alignment = std::gcd(alignment, run * hlo::getBitWidth(call.input) / 8);
    race.addFactor(side, source.value,
                   double(dot.space.getSize(dot.space.algebra.getVariables(position))),
                   isTransposed, run, call.copies[side]);
  }
  race.addResult(dot.result.value, call.last);
  return race.isTiledFaster(estimateCublas(work, call, race.getCallBytes(), alignment, target));
}

/// cuDNN takes 128 bytes of channels at a time, for 128 filters, however few there are.
bool library::isTiledFaster(hlo::ConvolutionOp op, const Work &work, const PlannedCall &call,
                            const TargetInfo &target) {
  constexpr int64_t kFilters = 128, kGranules = 8;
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
  Work tiles{1, work.m, int64_t(llvm::alignTo(work.n, kFilters)),
             work.k / channels *
                 int64_t(llvm::alignTo(channels, kGranules * getGranule(call.input)))};
  return race.isTiledFaster(kStarts * target.launchMicroseconds +
                            std::max(getMemoryMicroseconds(race.getCallBytes(), target),
                                     tiles.getProducts() / getRate(call, target)));
}
