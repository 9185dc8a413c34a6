// Lowers an op on constants to linalg and interprets that, with upstream's folders for the scalar
// ops. So an evaluated op means just what a compiled one does.

#include "HloGpu/Semantics/Evaluate.h"

#include "HloGpu/Dialect/Hlo/HloOps.h"
#include "HloGpu/Semantics/Lowering.h"
#include "HloGpu/Support/Sizes.h"

#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Dialect/Utils/IndexingUtils.h"

using namespace mlir;
using namespace hlogpu;

namespace {

using Attributes = SmallVector<Attribute>;
using Point = SmallVector<int64_t>;

int64_t countPoints(ArrayRef<int64_t> sizes) { return llvm::product_of(sizes, int64_t{1}); }

Point getPoint(int64_t number, ArrayRef<int64_t> sizes) {
  return sizes.empty() ? Point() : delinearize(number, computeStrides(sizes));
}

/// Evaluates the linalg level within a budget of loop iterations.
class Interpreter {
public:
  explicit Interpreter(int64_t budget) : budget(budget) {}

  /// The elements of each tensor, in row-major order.
  DenseMap<Value, Attributes> tensors;

  LogicalResult run(Operation *op) {
    if (auto structured = dyn_cast<linalg::LinalgOp>(op))
      return run(structured);
    ArrayRef<int64_t> sizes = getSizes(op->getResult(0));
    Attributes elements;
    if (auto constant = dyn_cast<arith::ConstantOp>(op)) {
      llvm::append_range(elements,
                         cast<DenseElementsAttr>(constant.getValue()).getValues<Attribute>());
    } else if (isa<tensor::EmptyOp>(op) && countPoints(sizes) <= budget) {
      elements.resize(countPoints(sizes));
    } else if (isa<tensor::CollapseShapeOp, tensor::ExpandShapeOp>(op)) {
      elements = tensors.at(op->getOperand(0));
    } else if (auto slice = dyn_cast<tensor::ExtractSliceOp>(op)) {
      for (int64_t number : llvm::seq(countPoints(sizes))) {
        Point scaled = computeElementwiseMul(getPoint(number, sizes), slice.getStaticStrides());
        for (auto [index, offset] : llvm::zip_equal(scaled, slice.getStaticOffsets()))
          index += offset;
        elements.push_back(at(slice.getSource(), scaled));
      }
    } else if (auto concat = dyn_cast<tensor::ConcatOp>(op)) {
      int64_t rows = countPoints(sizes.take_front(concat.getDim()));
      for (int64_t row : llvm::seq(rows))
        for (Value piece : concat.getInputs()) {
          ArrayRef<Attribute> all = tensors.at(piece);
          llvm::append_range(elements, all.slice(row * all.size() / rows, all.size() / rows));
        }
    } else {
      return failure();
    }
    tensors[op->getResult(0)] = std::move(elements);
    return success();
  }

  /// Evaluates an op on scalars. One that upstream does not fold, such as `log(-1)`, fails.
  LogicalResult runScalar(Operation *op) {
    if (auto index = dyn_cast<linalg::IndexOp>(op))
      return bind(op, IntegerAttr::get(index.getType(), point[index.getDim()]));
    if (auto extract = dyn_cast<tensor::ExtractOp>(op))
      return bind(op, at(extract.getTensor(),
                         llvm::map_to_vector(lookup(extract.getIndices()), [](Attribute index) {
                           return cast<IntegerAttr>(index).getInt();
                         })));
    if (auto branch = dyn_cast<scf::IfOp>(op)) {
      bool holds = cast<BoolAttr>(scalars.at(branch.getCondition())).getValue();
      FailureOr<Attributes> results = run(holds ? *branch.thenBlock() : *branch.elseBlock());
      return failed(results) ? failure() : bind(op, *results);
    }
    // A folder may change its op instead, which only makes this one decline.
    SmallVector<OpFoldResult> folded;
    if (failed(op->fold(lookup(op->getOperands()), folded)) || folded.empty())
      return failure();
    return bind(op, llvm::map_to_vector(folded, [&](OpFoldResult result) {
                  auto value = dyn_cast<Value>(result);
                  return value ? scalars.lookup(value) : cast<Attribute>(result);
                }));
  }

private:
  Attribute &at(Value tensor, ArrayRef<int64_t> indices) {
    int64_t number = 0;
    for (auto [index, size] : llvm::zip_equal(indices, getSizes(tensor)))
      number = number * size + index;
    return tensors[tensor][number];
  }

  Attributes lookup(ValueRange values) {
    return llvm::map_to_vector(values, [&](Value value) { return scalars.lookup(value); });
  }

  LogicalResult bind(Operation *op, ArrayRef<Attribute> results) {
    for (auto [value, result] : llvm::zip_equal(op->getResults(), results))
      scalars[value] = result;
    return success(llvm::all_of(results, llvm::IsaPred<IntegerAttr, FloatAttr>));
  }

  FailureOr<Attributes> run(Block &block) {
    for (Operation &op : block.without_terminator())
      if (failed(runScalar(&op)))
        return failure();
    return lookup(block.back().getOperands());
  }

  LogicalResult run(linalg::LinalgOp op) {
    Point ranges = op.getStaticLoopRanges();
    if (countPoints(ranges) > budget)
      return failure();
    SmallVector<Value> operands = op.getDpsInputs();
    for (auto [result, init] : llvm::zip_equal(op->getResults(), op.getDpsInits())) {
      tensors[result] = Attributes(tensors.at(init));
      operands.push_back(result);
    }
    SmallVector<AffineMap> maps = op.getIndexingMapsArray();
    for (int64_t number : llvm::seq(countPoints(ranges))) {
      point = getPoint(number, ranges);
      auto getPlace = [&](size_t i) -> Attribute & {
        if (!isa<ShapedType>(operands[i].getType()))
          return scalars[operands[i]];
        return at(operands[i], maps[i].compose(point));
      };
      for (BlockArgument argument : op.getBlock()->getArguments())
        scalars[argument] = Attribute(getPlace(argument.getArgNumber()));
      FailureOr<Attributes> results = run(*op.getBlock());
      if (failed(results))
        return failure();
      for (auto [i, result] : llvm::enumerate(*results))
        getPlace(op.getNumDpsInputs() + i) = result;
    }
    return success();
  }

  int64_t budget;
  DenseMap<Value, Attribute> scalars;
  Point point;
};

} // namespace

FailureOr<SmallVector<DenseElementsAttr>>
hlogpu::evaluate(Operation *op, ArrayRef<DenseElementsAttr> inputs, int64_t maxElements) {
  if (!hasLinalgForm(op))
    return failure();
  if (auto reshape = dyn_cast<hlo::ReshapeOp>(op))
    return SmallVector<DenseElementsAttr>{DenseElementsAttr(inputs[0]).reshape(reshape.getType())};

  Block scratch;
  OpBuilder b(op->getContext());
  b.setInsertionPointToEnd(&scratch);
  SmallVector<Value> operands;
  for (DenseElementsAttr input : inputs) {
    if (input.size() > maxElements)
      return failure();
    operands.push_back(arith::ConstantOp::create(b, op->getLoc(),
                                                 input.bitcast(lowerType(input.getElementType()))));
  }
  SmallVector<Value> results = *lowerToLinalg(b, op, operands);
  Interpreter interpreter(maxElements);
  for (Operation &step : scratch) {
    bool isScalar = !isa<ShapedType>(step.getResult(0).getType());
    if (failed(isScalar ? interpreter.runScalar(&step) : interpreter.run(&step)))
      return failure();
  }
  SmallVector<DenseElementsAttr> values;
  for (auto [result, type] : llvm::zip_equal(results, op->getResultTypes()))
    values.push_back(DenseElementsAttr::get(cast<ShapedType>(result.getType()),
                                            ArrayRef(interpreter.tensors.at(result)))
                         .bitcast(getElementTypeOrSelf(type)));
  return values;
}
