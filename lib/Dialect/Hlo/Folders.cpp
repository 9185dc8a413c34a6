// Folders that remove an op which does nothing, or merge it with the like op before it.
//
// None computes on constants: that is the work of a pass, which users can turn off. None touches
// a dynamic tensor either, since two of one type may still differ in their run-time sizes.

#include "Checker.h"

#include "mlir/Dialect/Utils/IndexingUtils.h"

using namespace mlir;
using namespace hlogpu::hlo;

static bool isStatic(Value value) {
  return cast<RankedTensorType>(value.getType()).hasStaticShape();
}

/// `value`, if it has the very type of the result of `op`, layout included.
static OpFoldResult forward(Operation *op, Value value) {
  return value.getType() == op->getResult(0).getType() ? value : Value();
}

static OpFoldResult forwardStatic(Operation *op, Value value) {
  return isStatic(value) ? forward(op, value) : OpFoldResult();
}

/// The op of the same kind that makes the operand of `op`, if all shapes are static.
template <typename Op>
static Op getPrevious(Op op) {
  auto previous = op.getOperand().template getDefiningOp<Op>();
  return previous && isStatic(previous.getOperand()) && isStatic(previous) && isStatic(op)
             ? previous
             : Op();
}

/// Makes `op` read the operand of `previous`.
template <typename Op>
static OpFoldResult skip(Op op, Op previous) {
  op.getOperandMutable().assign(previous.getOperand());
  return op.getResult();
}

OpFoldResult ConstantOp::fold(FoldAdaptor) { return getValue(); }
OpFoldResult ConvertOp::fold(FoldAdaptor) { return forward(*this, getOperand()); }
OpFoldResult BitcastConvertOp::fold(FoldAdaptor) { return forward(*this, getOperand()); }
OpFoldResult CopyOp::fold(FoldAdaptor) { return forward(*this, getOperand()); }
OpFoldResult DynamicSliceOp::fold(FoldAdaptor) { return forwardStatic(*this, getOperand()); }
OpFoldResult DynamicUpdateSliceOp::fold(FoldAdaptor) { return forwardStatic(*this, getUpdate()); }
OpFoldResult BitcastOp::fold(FoldAdaptor) { return forwardStatic(*this, getOperand()); }

OpFoldResult ReshapeOp::fold(FoldAdaptor) {
  if (ReshapeOp previous = getPrevious(*this))
    return skip(*this, previous);
  return forwardStatic(*this, getOperand());
}

OpFoldResult BroadcastInDimOp::fold(FoldAdaptor) {
  if (BroadcastInDimOp previous = getPrevious(*this)) {
    setBroadcastDimensions(llvm::map_to_vector(previous.getBroadcastDimensions(), [&](int64_t dim) {
      return getBroadcastDimensions()[dim];
    }));
    return skip(*this, previous);
  }
  return llvm::is_sorted(getBroadcastDimensions()) ? forwardStatic(*this, getOperand()) : nullptr;
}

OpFoldResult TransposeOp::fold(FoldAdaptor) {
  if (TransposeOp previous = getPrevious(*this)) {
    setPermutation(applyPermutation(previous.getPermutation(), getPermutation()));
    return skip(*this, previous);
  }
  return isIdentityPermutation(getPermutation()) ? forward(*this, getOperand()) : nullptr;
}

OpFoldResult ReverseOp::fold(FoldAdaptor) {
  if (ReverseOp previous = getPrevious(*this)) {
    setDimensions(llvm::filter_to_vector(llvm::seq(getType().getRank()), [&](int64_t dim) {
      return llvm::is_contained(getDimensions(), dim) !=
             llvm::is_contained(previous.getDimensions(), dim);
    }));
    return skip(*this, previous);
  }
  Shape shape = getShape(getOperand());
  bool moves = llvm::any_of(getDimensions(), [&](int64_t dim) { return shape[dim].size > 1; });
  return moves ? nullptr : forward(*this, getOperand());
}

OpFoldResult SliceOp::fold(FoldAdaptor) {
  SliceOp previous = getPrevious(*this);
  if (!previous || getType().getNumElements() == 0)
    return forwardStatic(*this, getOperand());
  // x[1:9:2][1:4:2] takes 2 elements from 1 + 1 * 2 on, 2 * 2 apart: x[3:8:4].
  SmallVector<int64_t> starts;
  SmallVector<int64_t> limits;
  SmallVector<int64_t> strides;
  for (auto [i, size] : llvm::enumerate(getType().getShape())) {
    int64_t step = previous.getStrides()[i];
    starts.push_back(previous.getStartIndices()[i] + getStartIndices()[i] * step);
    strides.push_back(size == 1 ? 1 : getStrides()[i] * step);
    limits.push_back(starts.back() + (size - 1) * strides.back() + 1);
  }
  setStartIndices(starts);
  setLimitIndices(limits);
  setStrides(strides);
  return skip(*this, previous);
}

OpFoldResult ConcatenateOp::fold(FoldAdaptor) {
  // An input as large as the result leaves no room for another.
  for (Value input : getInputs())
    if (OpFoldResult whole = forwardStatic(*this, input))
      return whole;
  return nullptr;
}

OpFoldResult PadOp::fold(FoldAdaptor) {
  for (Dims list : {getEdgePaddingLow(), getEdgePaddingHigh(), getInteriorPadding()})
    if (llvm::count(list, 0) != std::ssize(list))
      return nullptr;
  return forward(*this, getOperand());
}

OpFoldResult GetTupleElementOp::fold(FoldAdaptor) {
  auto tuple = getOperand().getDefiningOp<TupleOp>();
  return tuple ? forward(*this, tuple.getVal()[getIndex()]) : nullptr;
}

OpFoldResult TupleOp::fold(FoldAdaptor) {
  Value source;
  for (auto [index, member] : llvm::enumerate(getVal())) {
    auto get = member.getDefiningOp<GetTupleElementOp>();
    if (!get || get.getIndex() != index || (source && source != get.getOperand()))
      return nullptr;
    source = get.getOperand();
  }
  return source ? forward(*this, source) : nullptr;
}
