// Loops that run inside one kernel, as `scf` loops on tensors.

#include "HloGpu/Semantics/TensorBuilder.h"

#include "HloGpu/Dialect/Kernel/KernelOps.h"
#include "HloGpu/Semantics/Lowering.h"

#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/IRMapping.h"
#include "mlir/Transforms/RegionUtils.h"

using namespace mlir;
using namespace hlogpu;
using namespace hlogpu::hlo;

namespace {

/// Lowers the ops of `region`, and returns what it yields.
Values lowerRegion(TensorBuilder &b, Region &region, ValueRange arguments, IRMapping values = {}) {
  auto lookUp = [&](ValueRange originals) -> Values {
    return llvm::map_to_vector(originals, [&](Value value) { return values.lookup(value); });
  };
  values.map(region.getArguments(), arguments);
  for (Operation &op : region.front().without_terminator())
    values.map(op.getResults(), *lowerToLinalg(b, &op, lookUp(getLoweringInputs(&op))));
  return lookUp(region.front().back().getOperands());
}

Values lowerSerialScan(TensorBuilder &b, ScanOp op, ValueRange operands) {
  size_t dim = op.getDimension(), outputs = op.getOutputs().size();
  ValueRange inputs = operands.take_front(op.getInputs().size());
  Values carries(operands.drop_front(inputs.size())), state;
  for (Value output : op.getOutputs())
    state.push_back(b.empty(getSizes(output), lowerType(getElementTypeOrSelf(output))));
  // A carry that never changes is how an isolated body reads from outside.
  Block &body = op.getBody().front();
  auto changing = llvm::filter_to_vector(llvm::seq(carries.size()), [&](size_t i) {
    return body.back().getOperand(outputs + i) != body.getArgument(inputs.size() + i);
  });
  for (size_t i : changing)
    state.push_back(carries[i]);
  auto setCarries = [&](ValueRange current) {
    for (auto [i, value] : llvm::zip_equal(changing, current.drop_front(outputs)))
      carries[i] = value;
  };

  int64_t trips = getSizes(inputs.empty() ? state[0] : inputs[0])[dim];
  auto bounds = llvm::map_to_vector(Sizes{0, trips, 1},
                                    [&](int64_t n) { return b.number(b.getIndexType(), n); });
  auto loop = scf::ForOp::create(b, bounds[0], bounds[1], bounds[2], state, [](auto &&...) {});
  OpBuilder::InsertionGuard restore(b);
  b.setInsertionPointToStart(loop.getBody());
  AffineExpr symbol = b.getAffineSymbolExpr(0);
  Value position = b.index(op.getIsReverse() ? trips - 1 - symbol : symbol, loop.getInductionVar());

  Values arguments;
  for (auto [input, argument] : llvm::zip(inputs, body.getArguments())) {
    Indices indices = b.loops(getSizes(argument).size());
    indices.insert(indices.begin() + dim, symbol);
    Value whole = input;
    arguments.push_back(b.tabulate(getSizes(argument), {}, [&](ValueRange) {
      return Values{b.extract(whole, indices, position)};
    })[0]);
  }
  setCarries(loop.getRegionIterArgs());
  Values results = lowerRegion(b, op.getBody(), concat(arguments, carries)), next;
  for (auto [slice, stack] :
       llvm::zip(ArrayRef(results).take_front(outputs), loop.getRegionIterArgs())) {
    Sizes sizes(getSizes(stack));
    sizes[dim] = 1;
    SmallVector<OpFoldResult> starts(sizes.size(), b.getIndexAttr(0));
    starts[dim] = position;
    next.push_back(b.make<tensor::InsertSliceOp>(
        b.reshape(slice, sizes), stack, starts, getAsIndexOpFoldResult(b.getContext(), sizes),
        SmallVector<OpFoldResult>(sizes.size(), b.getIndexAttr(1))));
  }
  for (size_t i : changing)
    next.push_back(results[outputs + i]);
  scf::YieldOp::create(b, next);
  setCarries(loop.getResults());
  return concat(loop.getResults().take_front(outputs), carries);
}

Values lowerWhile(TensorBuilder &b, WhileOp op, ValueRange operands) {
  IRMapping outside;
  outside.map(getLoweringInputs(op), operands);
  ValueRange inits = operands.take_front(op.getNumOperands());
  auto loop = scf::WhileOp::create(b, inits.getTypes(), inits);
  loop->setAttr(kernel::kInKernelAttr, b.getUnitAttr());
  OpBuilder::InsertionGuard restore(b);
  auto enter = [&](Region &region) {
    return b.createBlock(&region, {}, inits.getTypes(), SmallVector(inits.size(), op.getLoc()))
        ->getArguments();
  };
  ValueRange state = enter(loop.getBefore());
  scf::ConditionOp::create(b, b.extract(lowerRegion(b, op.getCond(), state, outside)[0], {}),
                           state);
  state = enter(loop.getAfter());
  scf::YieldOp::create(b, lowerRegion(b, op.getBody(), state, outside));
  return loop.getResults();
}

} // namespace

Values hlogpu::getLoweringInputs(Operation *hloOp) {
  llvm::SetVector<Value> captured;
  if (isa<WhileOp>(hloOp))
    getUsedValuesDefinedAbove(hloOp->getRegions(), captured);
  return concat(hloOp->getOperands(), captured.getArrayRef());
}

bool hlogpu::isLoopInKernel(Operation *op) {
  if (!isa<ScanOp, WhileOp>(op) || !op->hasAttr(kernel::kInKernelAttr) || !op->getNumResults())
    return false;
  auto isEmpty = [](Value tensor) { return llvm::is_contained(getSizes(tensor), 0); };
  return llvm::none_of(op->getResults(), isEmpty) && llvm::none_of(op->getOperands(), isEmpty) &&
         llvm::all_of(op->getRegions(), [](Region &region) {
           return llvm::all_of(llvm::make_pointer_range(region.front().without_terminator()),
                               hasLinalgForm);
         });
}

Values hlogpu::lowerLoop(TensorBuilder &b, Operation *op, ValueRange operands) {
  auto scan = dyn_cast<ScanOp>(op);
  return scan ? lowerSerialScan(b, scan, operands) : lowerWhile(b, cast<WhileOp>(op), operands);
}
