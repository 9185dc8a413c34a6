#include "Neighbours.h"

#include "HloGpu/Analysis/ProductPlan.h"

using namespace mlir;
using namespace hlogpu;
using namespace hlogpu::library;

/// How many ops around a dot are looked at.
constexpr size_t kMostOps = 32;

static bool isMove(Operation *op) {
  return isa<hlo::ReshapeOp, hlo::TransposeOp, hlo::BroadcastInDimOp, hlo::ConcatenateOp>(op);
}

static double countOwnInstructions(Operation *op) { return isMove(op) ? 0 : countInstructions(op); }

Inlined library::readProducers(Value factor) {
  Inlined inlined;
  llvm::SmallSetVector<Value, 8> values;
  values.insert(factor);
  for (size_t next = 0; next < values.size(); ++next) {
    Operation *op = values[next].getDefiningOp();
    if (op && next < kMostOps && (hlo::isElementwise(op) || isMove(op))) {
      values.insert_range(op->getOperands());
      if (countBytes(values[next]) * 4 >= countBytes(factor))
        inlined.instructions += countOwnInstructions(op);
    } else if (!isa_and_nonnull<hlo::IotaOp>(op)) {
      inlined.bytes += countBytes(inlined.sources.emplace_back(values[next]));
    }
  }
  return inlined;
}

/// Whether the op adds up floats over its first dimensions, and leaves that many sums.
static bool sumsColumns(Operation *op, int64_t columns) {
  auto sum = dyn_cast<hlo::ReduceOp>(op);
  return sum && isa_and_nonnull<hlo::AddOp>(hlo::getSoleCombiner(sum.getBody())) &&
         isa<BFloat16Type, Float16Type, Float32Type>(getElementTypeOrSelf(sum.getResult(0))) &&
         getSize(sum.getResult(0)) == columns &&
         llvm::all_of(sum.getDimensions(),
                      [&](int64_t dim) { return dim < std::ssize(sum.getDimensions()); });
}

Consumers library::readConsumers(Value last, int64_t columns) {
  Operation *start = last.getDefiningOp();
  llvm::SmallSetVector<Value, 8> values, needed;
  values.insert(last);
  // An operand that follows from `last` too may be reached later. A small one must not, as a mean
  // does.
  auto isReady = [&](Value operand) {
    return values.contains(operand) ||
           llvm::all_of(readProducers(operand).sources, [&](Value source) {
             Operation *op = source.getDefiningOp();
             return !op || op->getBlock() != start->getBlock() || op->isBeforeInBlock(start) ||
                    source == last ||
                    (countBytes(source) * 4 <= countBytes(last) && !isa<hlo::ReduceOp>(op));
           });
  };
  Consumers consumers;
  bool isTransposed = false;
  for (size_t next = 0; next < values.size(); ++next)
    for (OpOperand &use : values[next].getUses()) {
      Operation *user = use.getOwner();
      if (hlo::isElementwise(user) || isa<hlo::ReshapeOp, hlo::TransposeOp>(user)) {
        if (values.size() <= 2 * kMostOps && llvm::all_of(user->getOperands(), isReady))
          values.insert(user->getResult(0));
        isTransposed |= isa<hlo::TransposeOp>(user);
      } else if (isa<hlo::DotGeneralOp, hlo::ConvolutionOp>(user) ||
                 isa<LibraryDialect>(user->getDialect()) ||
                 user->hasTrait<OpTrait::IsTerminator>()) {
        needed.insert(values[next]);
        if (isa<hlo::DotGeneralOp>(user))
          consumers.factors.push_back(&use);
      } else if (!isTransposed && sumsColumns(user, columns)) {
        needed.insert(values[next]);
        consumers.columnSums.push_back(cast<hlo::ReduceOp>(user));
      } else {
        consumers.reductions.push_back(user);
      }
    }
  llvm::SmallSetVector<Value, 8> sources;
  for (size_t next = 0; next < needed.size(); ++next) {
    if (needed[next] == last)
      continue;
    consumers.instructions += countOwnInstructions(needed[next].getDefiningOp());
    for (Value operand : needed[next].getDefiningOp()->getOperands())
      if (values.contains(operand))
        needed.insert(operand);
      // Fusion stores what follows from much more data, such as the sum of many residuals.
      else if (Inlined own = readProducers(operand); own.bytes <= 2 * countBytes(last))
        sources.insert_range(own.sources);
      else
        sources.insert(operand);
  }
  sources.remove(last);
  consumers.bytes = countBytes(sources.getArrayRef());
  consumers.isShared = llvm::any_of(needed, [&](Value value) {
    return llvm::any_of(value.getUsers(), [&](Operation *user) {
      return hlo::isElementwise(user) && !needed.contains(user->getResult(0));
    });
  });
  return consumers;
}

int64_t library::countSummableColumns(const ProductSizes &work, Type input,
                                      const TargetInfo &target) {
  bool isBulk = target.hasWgmma() && isa<BFloat16Type, Float16Type, Float32Type>(input) &&
                std::gcd(work.n, work.k) % getGranule(input) == 0;
  // The sums of the bands need a kernel of their own, which a small product does not repay.
  bool isLarge =
      double(work.m * work.n) * 2 > target.launchMicroseconds * target.bytesPerMicrosecond;
  return isBulk && isLarge && work.batch == 1 && work.m % kBandRows == 0 && work.n >= kBandRows
             ? work.n
             : 0;
}
