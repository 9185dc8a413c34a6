// hlo-untranspose-sums.

#include "HloGpu/Support/Sizes.h"
#include "HloGpu/Transforms/ArrayBuilder.h"
#include "HloGpu/Transforms/Passes.h"

#include "mlir/Analysis/TopologicalSortUtils.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/IR/IRMapping.h"

namespace hlogpu {
#define GEN_PASS_DEF_HLOUNTRANSPOSESUMS
#include "HloGpu/Transforms/Passes.h.inc"
} // namespace hlogpu

using namespace mlir;
using namespace hlogpu;
using namespace hlogpu::hlo;
using array::Array;

/// What the first of the transpositions that lead to `array` reads. Null if there is none.
static Value findSource(Value array) {
  Value source;
  while (isa_and_nonnull<TransposeOp, ReshapeOp>(array.getDefiningOp())) {
    Operation *move = array.getDefiningOp();
    array = move->getOperand(0);
    source = isa<TransposeOp>(move) ? array : source;
  }
  return source;
}

static void untranspose(ReduceOp sum) {
  constexpr size_t kMostOps = 16;
  llvm::SmallSetVector<Value, 8> values;
  values.insert(sum.getInputs()[0]);
  llvm::SetVector<Operation *> function;
  SmallVector<Value> arrays;
  SmallVector<BroadcastInDimOp> scalars;
  for (size_t next = 0; next < values.size(); ++next) {
    Operation *op = values[next].getDefiningOp();
    if (auto spread = dyn_cast_or_null<BroadcastInDimOp>(op);
        spread && getSizes(spread.getOperand()).empty()) {
      scalars.push_back(spread);
    } else if (op && isElementwise(op) && function.size() < kMostOps &&
               llvm::all_of(op->getOperands(),
                            [&](Value x) { return getSizes(x) == getSizes(values[0]); })) {
      function.insert(op);
      values.insert_range(op->getOperands());
    } else {
      arrays.push_back(values[next]);
    }
  }
  Value source = arrays.size() == 1 ? findSource(arrays.front()) : Value();
  if (!source || !isPlain(source.getType()))
    return;

  array::Builder b(sum.getLoc(), sum);
  array::Ints sizes = getSizes(source);
  IRMapping copies;
  copies.map(arrays.front(), source);
  for (BroadcastInDimOp spread : scalars)
    copies.map(spread.getResult(), Value(Array(b, spread.getOperand()).broadcast(sizes)));
  for (Operation *op : topologicalSort(function)) {
    Value copy = b.clone(*op, copies)->getResult(0);
    copy.setType(cast<RankedTensorType>(copy.getType()).clone(sizes));
  }
  sum->setOperand(0, copies.lookup(values[0]));
  sum.setDimensions(llvm::to_vector(llvm::seq<int64_t>(sizes.size())));
}

namespace {

struct HloUntransposeSums : hlogpu::impl::HloUntransposeSumsBase<HloUntransposeSums> {
  void runOnOperation() override {
    getOperation().walk([](ReduceOp op) {
      if (isa_and_nonnull<AddOp>(getSoleCombiner(op.getBody())) &&
          isPlain(op.getOperand(0).getType()) && getSizes(op.getResult(0)).empty())
        untranspose(op);
    });
  }
};

} // namespace
