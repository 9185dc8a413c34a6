// Follows rounding errors through a program, from its types and the lengths of its sums.

#include "HloGpu/Runner/Load.h"

#include "HloGpu/Conversion/Reference.h"
#include "HloGpu/Dialect/Kernel/KernelOps.h"
#include "HloGpu/Target/PlanExport.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/TypeUtilities.h"

#include <cmath>

using namespace mlir;

namespace hlogpu::runner {
namespace {

constexpr double kSingleSpacing = 0x1p-23;
/// What a math function may be off by, in units in the last place.
constexpr double kFunctionUlps = 2;
/// Errors add like a random walk. No schedule adds more terms than this in a row.
constexpr double kLongestChain = 4096;
/// The trip count assumed for a `while` loop.
constexpr double kTripCount = 256;

/// The distance from 1 to the next number, or 0 for a type that does not round.
double getSpacing(Type type) {
  auto real = dyn_cast<FloatType>(getElementTypeOrSelf(type));
  return real ? std::ldexp(1.0, 1 - int(real.getFPMantissaWidth())) : 0;
}

Accuracy worst(Accuracy one, Accuracy other) {
  return {std::max(one.inherited, other.inherited), std::max(one.rounding, other.rounding)};
}

/// The error that a value hands on to an operation that computes with it.
double getError(Accuracy value) { return std::hypot(value.inherited, value.rounding / 2); }

/// Whether the op is a math function that has more than one right result.
bool isApproximated(Operation *op) {
  return isa_and_nonnull<math::MathDialect>(op->getDialect()) &&
         getSpacing(op->getResult(0).getType()) &&
         !isa<math::AbsFOp, math::CopySignOp, math::CeilOp, math::FloorOp, math::RoundOp,
              math::RoundEvenOp, math::TruncOp, math::FmaOp, math::SqrtOp>(op);
}

Accuracy roundScalar(Operation *op, Accuracy operands) {
  double spacing = getSpacing(op->getResult(0).getType());
  // These have one right result. In f32 and f64 they may contract or be rearranged all the same.
  if (isa<arith::AddFOp, arith::SubFOp, arith::MulFOp, arith::DivFOp, math::FmaOp, math::SqrtOp>(
          op))
    return operands.isExact() && spacing > kSingleSpacing ? operands
                                                          : Accuracy{getError(operands), spacing};
  if (isa<arith::TruncFOp, arith::RemFOp>(op))
    return operands.isExact() ? operands : Accuracy{getError(operands), spacing};
  if (isa<arith::BitcastOp>(op))
    return operands;
  if (!spacing)
    return {getError(operands), 0};
  if (!isApproximated(op))
    return operands;
  return {std::hypot(getError(operands), kFunctionUlps * std::min(spacing, kSingleSpacing)),
          spacing};
}

bool hasFloatSum(Operation *op) {
  return op
      ->walk([](Operation *inner) {
        return isa<arith::AddFOp, arith::SubFOp, arith::MulFOp>(inner) ? WalkResult::interrupt()
                                                                       : WalkResult::advance();
      })
      .wasInterrupted();
}

class Propagation {
public:
  void visit(Region &region, Accuracy unknown, ValueRange arguments = {});
  Accuracy get(ValueRange values) const;

private:
  void visit(Operation *op);
  void visitNested(Operation *op, Accuracy operands);

  DenseMap<Value, Accuracy> known;
};

Accuracy Propagation::get(ValueRange values) const {
  Accuracy all;
  for (Value value : values)
    all = worst(all, known.lookup(value));
  return all;
}

/// Block arguments are like `arguments` where those match them one by one, else like `unknown`.
void Propagation::visit(Region &region, Accuracy unknown, ValueRange arguments) {
  for (Block &block : region) {
    bool match = arguments.size() == block.getNumArguments();
    for (BlockArgument argument : block.getArguments())
      known[argument] = match ? get(arguments[argument.getArgNumber()]) : unknown;
    for (Operation &op : block)
      visit(&op);
  }
}

void Propagation::visit(Operation *op) {
  Accuracy accuracy = get(op->getOperands());
  if (op->getNumRegions())
    return visitNested(op, accuracy);
  if (isa<arith::ArithDialect, math::MathDialect>(op->getDialect()))
    accuracy = roundScalar(op, accuracy);
  for (Value result : op->getResults())
    known[result] = accuracy;
}

void Propagation::visitNested(Operation *op, Accuracy operands) {
  // In a loop, a reduction or a sort, each value can steer the others.
  double terms = countTerms(op);
  bool isMixing = terms > 1 || isa<scf::WhileOp, scf::ForOp, kernel::SortOp>(op);
  Accuracy all = operands;
  for (Region &region : op->getRegions()) {
    visit(region, all, isMixing ? ValueRange() : ValueRange(op->getOperands()));
    // The terminator of an `scf.forall` holds the ops that take its results.
    for (Block &block : region)
      block.back().walk([&](Operation *last) { all = worst(all, get(last->getOperands())); });
  }

  for (OpResult result : op->getResults()) {
    Accuracy accuracy = all;
    if (!isMixing && isa<linalg::LinalgOp, kernel::FusionOp>(op))
      accuracy = get(op->getRegion(0).front().back().getOperand(result.getResultNumber()));
    if (isa<scf::WhileOp, scf::ForOp>(op) && !all.isExact())
      accuracy.inherited = std::max(accuracy.inherited, all.rounding / 2) * std::sqrt(kTripCount);
    if (double spacing = getSpacing(result.getType()); spacing && terms > 1 && hasFloatSum(op)) {
      // Narrow types are summed in f32, except by a scatter, whose memory has that type.
      double own =
          std::min(spacing, kSingleSpacing) * std::sqrt(std::min(terms, kLongestChain)) / 2;
      if (isa<kernel::ScatterOp>(op))
        own = std::max(own, spacing);
      accuracy = {std::hypot(accuracy.inherited, own), spacing};
    }
    known[result] = accuracy;
  }
}

/// `x` times `1 + u * ulps * spacing`, where the bits of `x` choose a `u` of either sign and a size
/// from 1 to 2.
Value jitter(ImplicitLocOpBuilder &b, Value x, double ulps) {
  Type type = x.getType(), word = b.getIntegerType(type.getIntOrFloatBitWidth());
  auto number = [&](double value) {
    return arith::ConstantOp::create(b, b.getFloatAttr(type, value));
  };
  unsigned width = word.getIntOrFloatBitWidth();
  Value mixer = arith::ConstantIntOp::create(b, word, APInt(64, 0x9e3779b97f4a7c15).trunc(width));
  Value hash = arith::MulIOp::create(b, arith::BitcastOp::create(b, word, x), mixer);
  Value share = arith::MulFOp::create(b, arith::SIToFPOp::create(b, type, hash),
                                      number(std::ldexp(1.0, 1 - int(width))));
  Value u = arith::AddFOp::create(b, share, math::CopySignOp::create(b, number(1), share));
  Value step = arith::MulFOp::create(b, u, number(ulps * getSpacing(type)));
  return arith::MulFOp::create(b, x, arith::AddFOp::create(b, step, number(1)));
}

Value jitterAll(ImplicitLocOpBuilder &b, Value sums) {
  auto type = cast<RankedTensorType>(sums.getType());
  Value empty = tensor::EmptyOp::create(b, type.getShape(), type.getElementType());
  auto body = [](OpBuilder &nested, Location loc, ValueRange x) {
    ImplicitLocOpBuilder inner(loc, nested);
    linalg::YieldOp::create(inner, jitter(inner, x[0], 1));
  };
  return linalg::MapOp::create(b, sums, empty, body)->getResult(0);
}

} // namespace

void jitterRoundings(func::FuncOp entry) {
  entry.getContext()->loadDialect<math::MathDialect, tensor::TensorDialect>();
  SmallVector<Value> rounded;
  entry.walk([&](Operation *op) {
    if (isApproximated(op) || (countTerms(op) > 1 && hasFloatSum(op)))
      llvm::append_range(rounded, op->getResults());
  });
  for (Value value : rounded) {
    if (!isa<Float32Type, Float64Type>(getElementTypeOrSelf(value)))
      continue;
    auto uses = llvm::to_vector(llvm::make_pointer_range(value.getUses()));
    ImplicitLocOpBuilder b(value.getLoc(), entry.getContext());
    b.setInsertionPointAfterValue(value);
    Value moved =
        isa<TensorType>(value.getType()) ? jitterAll(b, value) : jitter(b, value, kFunctionUlps);
    for (OpOperand *use : uses)
      use->set(moved);
  }
}

std::vector<Accuracy> estimateAccuracy(func::FuncOp entry) {
  Propagation propagation;
  propagation.visit(entry.getBody(), {});
  std::vector<Accuracy> results;
  for (auto [index, result] : llvm::enumerate(entry.front().back().getOperands()))
    if (!getAssertion(entry, index))
      results.push_back(propagation.get(result));
  return results;
}

} // namespace hlogpu::runner
