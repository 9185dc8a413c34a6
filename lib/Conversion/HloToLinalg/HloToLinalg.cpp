// Applies the lowering of each op to a program.

#include "HloGpu/Semantics/Lowering.h"

#include "HloGpu/Conversion/Passes.h"
#include "HloGpu/Dialect/Hlo/HloOps.h"
#include "HloGpu/Dialect/Hlo/Precision.h"
#include "HloGpu/Dialect/Kernel/Hints.h"
#include "HloGpu/Dialect/Kernel/KernelOps.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/IRMapping.h"
#include "mlir/IR/Iterators.h"

namespace hlogpu {
#define GEN_PASS_DEF_CONVERTHLOTOLINALG
#include "HloGpu/Conversion/Passes.h.inc"
} // namespace hlogpu

using namespace mlir;
using namespace hlogpu;

namespace {

using Values = SmallVector<Value>;

LogicalResult explainMissingForm(Operation *op) {
  if (auto call = dyn_cast<hlo::CustomCallOp>(op))
    return emitError(op->getLoc()) << "cannot compile a call of the unknown custom target '"
                                   << call.getCallTargetName() << "'";
  if (auto opaque = dyn_cast<hlo::OpaqueOp>(op))
    return emitError(op->getLoc())
           << "cannot compile the instruction '" << opaque.getOpcode() << "'";
  if (isa<hlo::ElidedConstantOp>(op))
    return emitError(op->getLoc(), "cannot compile a constant whose values the dump left out");
  InFlightDiagnostic error = emitError(op->getLoc()) << "cannot compile '" << op->getName() << "'";
  if (!hasPlainTypes(op))
    return error << " from (" << op->getOperandTypes() << ") to (" << op->getResultTypes()
                 << "), expected static row-major tensors of real numbers, 8 bits or wider";
  if (llvm::any_of(op->getRegions(), [](Region &region) { return !hasScalarForm(region); }))
    error << ": its computation must hold element-wise ops only";
  return error;
}

/// Builds the lowered program beside the original, whose types the lowerings read.
class Converter {
public:
  LogicalResult convert(func::FuncOp function) {
    Region lowered;
    if (failed(convertInto<func::ReturnOp>(function.getBody(), lowered)))
      return failure();
    function.getBody().takeBody(lowered);
    function.setType(FunctionType::get(function.getContext(), function.front().getArgumentTypes(),
                                       function.front().back().getOperandTypes()));
    // A lowering makes all results of its op, used or not.
    function.walk<WalkOrder::PostOrder, ReverseIterator>([&](Operation *op) {
      if (op != function && isOpTriviallyDead(op))
        op->erase();
    });
    return success();
  }

private:
  Values getOperands(Operation *op) {
    return llvm::map_to_vector(op->getOperands(), [&](Value x) { return values.lookup(x); });
  }

  /// Fills `target` with all but the terminator of `source`.
  LogicalResult convertBody(Region &source, Region &target) {
    target.getBlocks().clear();
    Block &block = target.emplaceBlock();
    for (BlockArgument argument : source.getArguments())
      values.map(argument, block.addArgument(lowerType(argument.getType()), argument.getLoc()));
    auto b = OpBuilder(source.getContext());
    b.setInsertionPointToEnd(&block);
    for (Operation &op : source.front().without_terminator()) {
      FailureOr<Values> results = convertOp(b, &op);
      if (failed(results))
        return failure();
      values.map(op.getResults(), *results);
    }
    return success();
  }

  template <typename Terminator>
  LogicalResult convertInto(Region &source, Region &target) {
    if (failed(convertBody(source, target)))
      return failure();
    Operation *end = source.front().getTerminator();
    OpBuilder b(end->getContext());
    b.setInsertionPointToEnd(&target.front());
    Terminator::create(b, end->getLoc(), getOperands(end));
    return success();
  }

  static Value read(OpBuilder &b, Value tensor) {
    return tensor::ExtractOp::create(b, tensor.getLoc(), tensor, ValueRange());
  }

  LogicalResult convertWhile(hlo::WhileOp op, scf::WhileOp loop) {
    for (StringRef name : {hlo::kTripCountAttr, hlo::kCounterAttr})
      if (Attribute value = op->getAttr(name))
        loop->setAttr(name, value);
    if (failed(convertBody(op.getCond(), loop.getBefore())))
      return failure();
    auto b = OpBuilder::atBlockEnd(loop.getBeforeBody());
    scf::ConditionOp::create(b, op.getLoc(), read(b, getOperands(&op.getCond().front().back())[0]),
                             loop.getBeforeArguments());
    return convertInto<scf::YieldOp>(op.getBody(), loop.getAfter());
  }

  FailureOr<Values> convertOp(OpBuilder &b, Operation *op) {
    Location loc = op->getLoc();
    Values operands = getOperands(op);
    if (auto shards = dyn_cast<kernel::ShardsOp>(op))
      return Values(kernel::ShardsOp::create(b, loc,
                                             llvm::map_to_vector(op->getResultTypes(), lowerType),
                                             shards.getCount(), shards.getCallee(), operands)
                        .getResults());
    if (!isa_and_nonnull<hlo::HloDialect>(op->getDialect()))
      return Values(b.clone(*op, values)->getResults());
    for (StringRef name : {hlo::kAccuracyAttr, hlo::kAlgorithmAttr})
      if (op->getAttr(name))
        return emitError(loc) << "cannot state '" << op->getName() << "' with its " << name
                              << "; hlo-expand removes that";
    if (isa<hlo::OptimizationBarrierOp>(op))
      return operands;
    // Only a kernel can make use of a run-time size.
    if (isa<hlo::SetDimensionSizeOp>(op) && !isa<hlo::FusionOp>(op->getParentOp()))
      return Values{operands[0]};
    auto inputs =
        llvm::map_to_vector(getLoweringInputs(op), [&](Value x) { return values.lookup(x); });
    if (FailureOr<Values> results = lowerToLinalg(b, op, inputs); succeeded(results))
      return results;
    if (!(isa<hlo::FusionOp>(op) || hlo::isControl(op)) || !hasPlainTypes(op))
      return explainMissingForm(op);

    auto types = llvm::map_to_vector(op->getResultTypes(), lowerType);
    Operation *lowered = nullptr;
    bool converted = true;
    if (auto fusion = dyn_cast<hlo::FusionOp>(op)) {
      lowered = kernel::FusionOp::create(b, loc, types, fusion.getName(), operands, nullptr);
      if (Attribute tiles = fusion->getAttr(kernel::kTilesAttr))
        lowered->setAttr(kernel::kTilesAttr, tiles);
      converted = succeeded(convertInto<kernel::YieldOp>(fusion.getBody(), lowered->getRegion(0)));
    } else if (auto loop = dyn_cast<hlo::WhileOp>(op)) {
      lowered = scf::WhileOp::create(b, loc, types, operands);
      converted = succeeded(convertWhile(loop, cast<scf::WhileOp>(lowered)));
    } else {
      Value selector = read(b, operands[0]);
      auto branches = llvm::to_vector(llvm::make_pointer_range(op->getRegions()));
      if (isa<hlo::IfOp>(op)) {
        lowered = scf::IfOp::create(b, loc, types, selector, /*withElseRegion=*/true);
      } else {
        // The last branch is the default, which is the first region of an index_switch.
        std::rotate(branches.begin(), branches.end() - 1, branches.end());
        auto cases = llvm::to_vector(llvm::seq<int64_t>(branches.size() - 1));
        selector = arith::IndexCastOp::create(b, loc, b.getIndexType(), selector);
        lowered = scf::IndexSwitchOp::create(b, loc, types, selector, cases, cases.size());
      }
      for (auto [source, target] : llvm::zip_equal(branches, lowered->getRegions()))
        converted = converted && succeeded(convertInto<scf::YieldOp>(*source, target));
    }
    if (!converted)
      return failure();
    return Values(lowered->getResults());
  }

  IRMapping values;
};

struct ConvertHloToLinalg : hlogpu::impl::ConvertHloToLinalgBase<ConvertHloToLinalg> {
  void getDependentDialects(DialectRegistry &registry) const override {
    insertLinalgLevelDialects(registry);
  }

  void runOnOperation() override {
    func::FuncOp function = getOperation();
    if (hlo::isHloFunction(function) && failed(Converter().convert(function)))
      signalPassFailure();
  }
};

} // namespace
