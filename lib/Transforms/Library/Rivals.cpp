// Weighs a call of cuBLASLt against a generated kernel. The library multiplies faster, but takes
// longer to start, and needs kernels around it for whatever it cannot take in.

#include "Calls.h"

#include "HloGpu/Analysis/ProductPlan.h"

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
    } else {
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
          (!goesOn && !isa<hlo::DotGeneralOp>(user) && !user->hasTrait<OpTrait::IsTerminator>()))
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

/// cuBLASLt by itself, as measured on an H200.
static double estimateCall(const Work &work, const MatmulCall &call, double bytes, bool isAligned,
                           const TargetInfo &target) {
  constexpr double kStarts = 1.5, kShareOfPeak = 0.8, kSmallMatrixLoss = 1.5, kPerSlowStep = 0.01;
  constexpr int64_t kSmallMatrix = 64 * 64, kLongestUnsplit = 512;
  double width = hlo::getBitWidth(call.input) / 16.0;
  bool hasUnit = width <= 1 || call.usesTf32;
  double rate = (hasUnit ? target.productsPerMicrosecond : target.instructionsPerMicrosecond * 2) *
                kShareOfPeak / width;
  double moving = getMemoryMicroseconds(bytes, target) *
                  (work.batch > 1 && work.m * work.n <= kSmallMatrix ? kSmallMatrixLoss : 1);
  // Its kernels for exact f32 and for odd rows are slow to get going.
  double slow = hasUnit && isAligned ? 0
                                     : target.launchMicroseconds +
                                           kPerSlowStep * double(std::min(work.k, kLongestUnsplit));
  return kStarts * target.launchMicroseconds + slow + std::max(moving, work.getProducts() / rate);
}

bool library::isTiledFaster(Contraction &dot, const MatmulCall &call, const TargetInfo &target) {
  if (call.input.isF64())
    return false;
  Work work = dot.getWork();
  ProductPlan plan;
  plan.element = call.input;
  plan.mayUseTf32 = call.usesTf32;
  for (auto [axis, extent] : llvm::zip(plan.axes, std::array{work.batch, work.m, work.n, work.k}))
    axis.extent = extent;

  // A launch overlaps the kernel before it. In a close race the library wins, having many kernels.
  constexpr double kOverlappedLaunch = 0.6, kMargin = 1.1;
  double results = countBytes(call.last ? call.last : dot.result.value);
  double generatedBytes = results, callBytes = results, around = 0;
  auto addKernel = [&](double bytes) {
    around += kOverlappedLaunch * target.launchMicroseconds + getMemoryMicroseconds(bytes, target);
  };
  bool isAligned = true;
  for (auto [side, factor] : llvm::enumerate(plan.factors)) {
    Element source = dot.space.trace(dot.factors[side]);
    IndexExpr position = source.getPosition();
    auto elements = double(dot.space.getSize(dot.space.algebra.getVariables(position)));
    double bytes = elements * double(plan.getElementBytes());
    // An operand that comes from less data, as quantised weights do, is computed where it is used.
    Chain chain = readProducers(source.value);
    bool isComputed = !isInMemory(source.value) && chain.bytes < 0.75 * bytes;
    factor = {0, side ? kColumn : kRow, kDepth};
    factor.isTransposed =
        llvm::none_of(dot.k, [&](AtomId k) { return position.getCoefficient(k) == 1; });
    factor.bytes = isComputed ? 1 : double(plan.getElementBytes());
    factor.vector = target.vectorBytes / int64_t(factor.bytes);
    factor.instructions = isComputed ? chain.instructions : 0;
    int64_t length = plan.axes[factor.getContiguous()].extent;
    isAligned &= call.copies[side] || length % getGranule(call.input) == 0;
    if (int64_t vector = std::gcd(length, factor.vector);
        !isComputed && vector * plan.getElementBytes() >= 4) {
      factor.vector = vector;
      factor.copied = 0;
    }
    generatedBytes += isComputed ? chain.bytes : bytes;
    callBytes += bytes;
    if (isComputed || call.copies[side])
      addKernel(bytes + (isComputed ? chain.bytes : bytes));
  }
  std::optional<Chain> all = readConsumers(dot.result.value);
  plan.instructions = all ? all->instructions : 0;
  if (!call.last || readConsumers(call.last))
    addKernel(2 * results);

  std::optional<double> generated =
      llvm::expectedToOptional(chooseTiling(plan, generatedBytes, target));
  return generated &&
         *generated * kMargin < around + estimateCall(work, call, callBytes, isAligned, target);
}
