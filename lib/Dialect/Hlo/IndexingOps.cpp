// The rules of the ops that address a tensor by run-time indices.

#include "Checker.h"

using namespace mlir;
using namespace hlogpu::hlo;

/// Turns `shape` into that of a slice of `sizes`. A dynamic dimension taken whole stays dynamic.
static bool takeSlice(Checker &check, Shape &shape, Dims sizes) {
  if (!check.count("slice sizes", sizes, shape.size()))
    return false;
  for (auto [i, dim, size] : llvm::enumerate(shape, sizes)) {
    if (!check.within("the slice size in dimension " + Twine(i), size, 0, dim.size))
      return false;
    dim = {size, dim.dynamic && size == dim.size};
  }
  return true;
}

static bool checkStarts(Checker &check, ValueRange starts, size_t rank) {
  return check.equal("the number of start indices", std::ssize(starts),
                     static_cast<int64_t>(rank)) &&
         llvm::all_of(starts, [&](Value start) {
           return check.scalar("a start index", start, getElement(starts.front()));
         });
}

bool DynamicSliceOp::infer(Checker &check, Adaptor op) {
  Shape shape = getShape(op.getOperand());
  return checkStarts(check, op.getStartIndices(), shape.size()) &&
         takeSlice(check, shape, op.getSliceSizes()) &&
         check.yields(shape, getElement(op.getOperand()));
}

bool DynamicUpdateSliceOp::infer(Checker &check, Adaptor op) {
  Shape slice = getShape(op.getOperand());
  Type element = getElement(op.getOperand());
  return checkStarts(check, op.getStartIndices(), slice.size()) &&
         takeSlice(check, slice, getBoundedSizes(op.getUpdate().getType())) &&
         check.type("the update", op.getUpdate().getType(), getTensorType(slice, element)) &&
         check.yields(getShape(op.getOperand()), element);
}

namespace {

/// What gather and scatter share. The *windows* tensor (a gather's result, a scatter's updates)
/// holds one slice of the operand for each index vector.
struct Indexing {
  Dims windowDims;
  Dims collapsedDims;
  Dims operandBatchDims;
  Dims indicesBatchDims;
  Dims indexMap;
  int64_t indexVectorDim;

  SmallVector<int64_t> getDroppedDims() const { return join(collapsedDims, operandBatchDims); }

  bool verify(Checker &check, const Shape &operand, const Shape &indices) const {
    int64_t rank = std::ssize(indices);
    if (!check.within("index_vector_dim", indexVectorDim, 0, rank))
      return false;
    bool isImplicit = indexVectorDim == rank;
    return check.count("indexed dimensions", indexMap,
                       isImplicit ? 1 : indices[indexVectorDim].size) &&
           check.dimensions("indexed and batching dimensions", join(indexMap, operandBatchDims),
                            operand.size()) &&
           check.dimensions("collapsed and batching dimensions", getDroppedDims(),
                            operand.size()) &&
           check.count("window dimensions", windowDims, operand.size() - getDroppedDims().size()) &&
           check.dimensions("window dimensions", windowDims,
                            windowDims.size() + rank - !isImplicit) &&
           check.sorted("window dimensions", windowDims) &&
           check.count("batching dimensions of the indices", indicesBatchDims,
                       operandBatchDims.size()) &&
           check.dimensions("batching and index vector dimensions",
                            join(indicesBatchDims, indexVectorDim), rank + isImplicit) &&
           llvm::all_of(llvm::seq(operandBatchDims.size()), [&](size_t i) {
             return check.equal("the size of a batching dimension of the indices",
                                indices[indicesBatchDims[i]].size,
                                operand[operandBatchDims[i]].size);
           });
  }

  Shape getWindowsShape(const Shape &slice, const Shape &indices) const {
    Shape shape = dropDims(indices, indexVectorDim);
    for (auto [position, dim] : llvm::zip_equal(windowDims, dropDims(slice, getDroppedDims())))
      shape.insert(shape.begin() + position, dim);
    return shape;
  }
};

} // namespace

bool GatherOp::infer(Checker &check, Adaptor op) {
  GatherDimensionNumbersAttr dims = op.getDimensionNumbers();
  Indexing indexing{dims.getOffsetDims(),          dims.getCollapsedSliceDims(),
                    dims.getOperandBatchingDims(), dims.getStartIndicesBatchingDims(),
                    dims.getStartIndexMap(),       dims.getIndexVectorDim()};
  Shape slice = getShape(op.getOperand());
  Shape indices = getShape(op.getStartIndices());
  return indexing.verify(check, slice, indices) && takeSlice(check, slice, op.getSliceSizes()) &&
         llvm::all_of(indexing.getDroppedDims(),
                      [&](int64_t dim) {
                        return check.within("the slice size in collapsed dimension " + Twine(dim),
                                            slice[dim].size, 0, 1);
                      }) &&
         check.yields(indexing.getWindowsShape(slice, indices), getElement(op.getOperand()));
}

bool ScatterOp::infer(Checker &check, Adaptor op) {
  if (op.getOperands().size() % 2 == 0)
    return check.fail("has ", op.getOperands().size(),
                      " operands, expected inputs, indices and one update per input");
  ScatterDimensionNumbersAttr dims = op.getScatterDimensionNumbers();
  Indexing indexing{dims.getUpdateWindowDims(),         dims.getInsertedWindowDims(),
                    dims.getInputBatchingDims(),        dims.getScatterIndicesBatchingDims(),
                    dims.getScatterDimsToOperandDims(), dims.getIndexVectorDim()};
  Shape shape;
  Shape updates;
  Shape indices = getShape(op.getScatterIndices());
  if (!(check.sameShapes(op.getInputs(), shape) && check.sameShapes(op.getUpdates(), updates) &&
        indexing.verify(check, shape, indices)))
    return false;

  // The updates hold whole windows, or smaller ones.
  Shape expected = indexing.getWindowsShape(shape, indices);
  if (expected.size() == updates.size())
    for (int64_t dim : indexing.windowDims)
      expected[dim].size = std::min(expected[dim].size, updates[dim].size);
  for (auto [input, update] : llvm::zip_equal(op.getInputs(), op.getUpdates()))
    if (!check.type("an update", update.getType(), getTensorType(expected, getElement(input))))
      return false;

  SmallVector<Type> scalars = getPromotedTypes(op.getInputs(), op.getRegions());
  return check.region("computation", op.getUpdateComputation(), twice(scalars), scalars) &&
         check.yieldsEach(shape, scalars);
}
