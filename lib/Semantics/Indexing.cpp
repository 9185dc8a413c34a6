// Ops that read or write at positions computed at run time.
//
// A run-time start is a symbol of the affine expressions. It is clamped as an integer and only
// then becomes an index, so that no index ever leaves the tensor's range.

#include "HloGpu/Semantics/TensorBuilder.h"

#include "HloGpu/Dialect/Kernel/KernelOps.h"

#include "mlir/Dialect/Utils/IndexingUtils.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace hlogpu;
using namespace hlogpu::hlo;

namespace {

/// How the points of a loop nest address an operand.
struct Addressing {
  /// One expression for each dimension of the operand.
  Indices positions;
  /// For each symbol in `positions`: where its start is read, its hlo type, and its largest value.
  SmallVector<Read> starts;
  SmallVector<Type> types;
  Sizes limits;

  void addStart(int64_t dim, Read start, Value original, int64_t limit) {
    positions[dim] = positions[dim] + getAffineSymbolExpr(starts.size(), original.getContext());
    starts.push_back(std::move(start));
    types.push_back(getElementTypeOrSelf(original));
    limits.push_back(limit);
  }

  /// The symbols' values. `unchanged`, if given, gains the condition that no start was clamped.
  Values clamp(TensorBuilder &b, ValueRange elements, Value *unchanged = nullptr) const {
    Values symbols;
    for (auto [element, type, limit] : llvm::zip_equal(elements, types, limits)) {
      Type wide = b.getIntegerType(getBitWidth(type) <= 32 && llvm::isInt<32>(limit) ? 32 : 64);
      Value start = b.convert(element, type, wide), largest = b.number(wide, limit);
      Value clamped = type.isUnsignedInteger() ? b.make<arith::MinUIOp>(start, largest) : start;
      clamped = b.make<arith::MaxSIOp>(clamped, b.number(wide, 0));
      clamped = b.make<arith::MinSIOp>(clamped, largest);
      if (unchanged)
        *unchanged = b.both(*unchanged, b.cmp(arith::CmpIPredicate::eq, clamped, start));
      symbols.push_back(b.make<arith::IndexCastOp>(b.getIndexType(), clamped));
    }
    return symbols;
  }
};

/// A slice of `sizes` with one rank-0 start for each dimension.
Addressing addressSlice(TensorBuilder &b, Value operand, ArrayRef<int64_t> sizes, ValueRange starts,
                        ValueRange originals) {
  Addressing addressing{b.loops(sizes.size()), {}, {}, {}};
  for (int64_t dim : llvm::seq<int64_t>(sizes.size()))
    if (int64_t limit = getSizes(operand)[dim] - sizes[dim])
      addressing.addStart(dim, {starts[dim], {}}, originals[dim], limit);
  return addressing;
}

/// The roles of the dimensions of a gather's result or of a scatter's updates, in gather's words.
struct Roles {
  ArrayRef<int64_t> offsets, collapsed, operandBatch, indicesBatch, startMap;
  int64_t vectorDim;
};

/// One window of `operand` for each index vector, over loops of `sizes`.
Addressing addressWindows(TensorBuilder &b, Value operand, ArrayRef<int64_t> sizes,
                          const Roles &roles, Value indices, Value originalIndices) {
  Indices vector;
  for (int64_t dim : llvm::seq<int64_t>(sizes.size()))
    if (!llvm::is_contained(roles.offsets, dim))
      vector.push_back(b.loop(dim));
  bool hasVectorDim = roles.vectorDim < static_cast<int64_t>(getSizes(indices).size());
  if (hasVectorDim)
    vector.insert(vector.begin() + roles.vectorDim, AffineExpr());

  ArrayRef<int64_t> extents = getSizes(operand);
  Addressing addressing{Indices(extents.size(), b.getAffineConstantExpr(0)), {}, {}, {}};
  Sizes window(extents.size(), 1);
  const int64_t *offset = roles.offsets.begin();
  for (int64_t dim : llvm::seq<int64_t>(extents.size())) {
    if (llvm::is_contained(roles.collapsed, dim) || llvm::is_contained(roles.operandBatch, dim))
      continue;
    addressing.positions[dim] = b.loop(*offset);
    window[dim] = sizes[*offset++];
  }
  for (auto [dim, indicesDim] : llvm::zip_equal(roles.operandBatch, roles.indicesBatch))
    addressing.positions[dim] = vector[indicesDim];
  for (auto [component, dim] : llvm::enumerate(roles.startMap)) {
    if (hasVectorDim)
      vector[roles.vectorDim] = b.getAffineConstantExpr(static_cast<int64_t>(component));
    addressing.addStart(dim, {indices, vector}, originalIndices, extents[dim] - window[dim]);
  }
  return addressing;
}

Values gather(TensorBuilder &b, Value operand, ArrayRef<int64_t> sizes,
              const Addressing &addressing) {
  if (llvm::is_contained(getSizes(operand), 0))
    return {b.fill(sizes, b.number(getElementTypeOrSelf(operand), 0))};
  return b.tabulate(sizes, addressing.starts, [&](ValueRange starts) {
    return Values{b.extract(operand, addressing.positions, addressing.clamp(b, starts))};
  });
}

enum class Outside : uint8_t { Clamp, Drop };

Values scatter(TensorBuilder &b, ValueRange inits, ValueRange updates, const Addressing &addressing,
               Outside outside, bool unique, TensorBuilder::Body combine,
               IntegerAttr sortedRows = {}) {
  ArrayRef<int64_t> sizes = getSizes(updates[0]);
  if (llvm::is_contained(sizes, 0))
    return inits;
  Value offsets = b.tabulate(sizes, addressing.starts, [&](ValueRange starts) {
    AffineExpr flat =
        linearize(b.getContext(), addressing.positions, computeStrides(getSizes(inits[0])));
    return Values{b.index(flat, addressing.clamp(b, starts))};
  })[0];
  auto isInside = [&](ValueRange starts) {
    Value unchanged;
    addressing.clamp(b, starts, &unchanged);
    return Values{unchanged};
  };
  Value valid = outside == Outside::Drop && !addressing.starts.empty()
                    ? b.tabulate(sizes, addressing.starts, isInside)[0]
                    : b.fill(sizes, b.number(b.getI1Type(), 1));
  auto op = kernel::ScatterOp::create(b, inits.getTypes(), inits, offsets, valid, updates, unique,
                                      sortedRows);
  b.buildRegion(op.getCombiner(), inits, combine);
  return op.getResults();
}

Values lowerDynamicSlice(TensorBuilder &b, DynamicSliceOp op, DynamicSliceOp::Adaptor in) {
  return gather(
      b, in.getOperand(), getSizes(op),
      addressSlice(b, in.getOperand(), getSizes(op), in.getStartIndices(), op.getStartIndices()));
}

Values lowerDynamicUpdateSlice(TensorBuilder &b, DynamicUpdateSliceOp op,
                               DynamicUpdateSliceOp::Adaptor in) {
  Addressing addressing = addressSlice(b, in.getOperand(), getSizes(in.getUpdate()),
                                       in.getStartIndices(), op.getStartIndices());
  return scatter(b, in.getOperand(), in.getUpdate(), addressing, Outside::Clamp, /*unique=*/true,
                 [](ValueRange x) { return Values{x[1]}; });
}

Values lowerGather(TensorBuilder &b, GatherOp op, GatherOp::Adaptor in) {
  GatherDimensionNumbersAttr dims = op.getDimensionNumbers();
  Roles roles{dims.getOffsetDims(),          dims.getCollapsedSliceDims(),
              dims.getOperandBatchingDims(), dims.getStartIndicesBatchingDims(),
              dims.getStartIndexMap(),       dims.getIndexVectorDim()};
  return gather(b, in.getOperand(), getSizes(op),
                addressWindows(b, in.getOperand(), getSizes(op), roles, in.getStartIndices(),
                               op.getStartIndices()));
}

Values lowerScatter(TensorBuilder &b, ScatterOp op, ScatterOp::Adaptor in) {
  ScatterDimensionNumbersAttr dims = op.getScatterDimensionNumbers();
  Roles roles{dims.getUpdateWindowDims(),         dims.getInsertedWindowDims(),
              dims.getInputBatchingDims(),        dims.getScatterIndicesBatchingDims(),
              dims.getScatterDimsToOperandDims(), dims.getIndexVectorDim()};
  Addressing addressing = addressWindows(b, in.getInputs()[0], getSizes(in.getUpdates()[0]), roles,
                                         in.getScatterIndices(), op.getScatterIndices());
  // Also unique: one window only, or one for each position of the batching dimensions.
  bool oneWindowEach =
      llvm::all_of(llvm::enumerate(getSizes(in.getScatterIndices())), [&](auto dim) {
        auto position = static_cast<int64_t>(dim.index());
        return dim.value() == 1 || position == roles.vectorDim ||
               llvm::is_contained(roles.indicesBatch, position);
      });
  Region &body = op.getUpdateComputation();
  ArrayRef<int64_t> windows = dims.getUpdateWindowDims(), sizes = getSizes(in.getUpdates()[0]);
  IntegerAttr sortedRows;
  if (op.getIndicesAreSorted() && !windows.empty() && windows[0] + windows.size() == sizes.size())
    sortedRows = b.getI64IntegerAttr(llvm::product_of(sizes.take_back(windows.size())));
  return scatter(
      b, in.getInputs(), in.getUpdates(), addressing, Outside::Drop,
      op.getUniqueIndices() || oneWindowEach, [&](ValueRange x) { return b.apply(body, x); },
      sortedRows);
}

} // namespace

void hlogpu::addIndexingLowerings(Lowerings &table) {
  addLowering<DynamicSliceOp, lowerDynamicSlice>(table);
  addLowering<DynamicUpdateSliceOp, lowerDynamicUpdateSlice>(table);
  addLowering<GatherOp, lowerGather>(table);
  addLowering<ScatterOp, lowerScatter>(table);
}
