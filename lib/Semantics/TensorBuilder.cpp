#include "HloGpu/Semantics/TensorBuilder.h"

#include "HloGpu/Dialect/Kernel/KernelOps.h"
#include "HloGpu/Semantics/Lowering.h"

#include "mlir/Dialect/Affine/IR/AffineOps.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Dialect/Utils/IndexingUtils.h"
#include "mlir/IR/Matchers.h"

using namespace mlir;
using namespace hlogpu;
using Int = arith::CmpIPredicate;

SmallVector<Type> hlogpu::getElementTypes(ValueRange tensors) {
  return llvm::map_to_vector(tensors, [](Value tensor) { return getElementTypeOrSelf(tensor); });
}

Indices TensorBuilder::loops(size_t count) {
  return llvm::map_to_vector(llvm::seq(count), [&](size_t i) { return loop(i); });
}

SmallVector<Read> TensorBuilder::readInPlace(ValueRange tensors) {
  return llvm::map_to_vector(
      tensors, [&](Value tensor) { return Read{tensor, loops(getSizes(tensor).size())}; });
}

Value TensorBuilder::empty(ArrayRef<int64_t> sizes, Type element) {
  return make<tensor::EmptyOp>(sizes, element);
}

Value TensorBuilder::fill(ArrayRef<int64_t> sizes, Value scalar) {
  return make<linalg::FillOp>(scalar, empty(sizes, scalar.getType()));
}

Value TensorBuilder::broadcast(ArrayRef<int64_t> sizes, Value tensor) {
  if (SplatElementsAttr splat; matchPattern(tensor, m_Constant(&splat)))
    return fill(sizes, make<arith::ConstantOp>(splat.getSplatValue<TypedAttr>()));
  return tabulate(sizes, Read{tensor, {}}, [](ValueRange x) { return Values(x); })[0];
}

Value TensorBuilder::reshape(Value tensor, ArrayRef<int64_t> sizes) {
  if (getSizes(tensor) == sizes)
    return tensor;
  auto type = cast<RankedTensorType>(tensor.getType());
  // Through the flat shape, which for a single element has rank 0.
  Sizes flat(type.getNumElements() != 1, type.getNumElements());
  auto group = [&](size_t rank) {
    return SmallVector<ReassociationIndices>(flat.size(),
                                             llvm::to_vector<2>(llvm::seq<int64_t>(rank)));
  };
  if (!llvm::equal(type.getShape(), flat))
    tensor = make<tensor::CollapseShapeOp>(type.clone(flat), tensor, group(type.getRank()));
  if (!llvm::equal(sizes, flat))
    tensor = make<tensor::ExpandShapeOp>(type.clone(sizes), tensor, group(sizes.size()));
  return tensor;
}

Value TensorBuilder::transpose(Value tensor, ArrayRef<int64_t> permutation) {
  if (isIdentityPermutation(permutation))
    return tensor;
  Read read{tensor,
            applyPermutation(loops(permutation.size()), invertPermutationVector(permutation))};
  return tabulate(applyPermutation(getSizes(tensor), permutation), read,
                  [](ValueRange x) { return Values(x); })[0];
}

Value TensorBuilder::slice(Value tensor, ArrayRef<int64_t> starts, ArrayRef<int64_t> sizes,
                           ArrayRef<int64_t> strides) {
  auto mixed = [&](ArrayRef<int64_t> values) { return getAsIndexOpFoldResult(context, values); };
  return make<tensor::ExtractSliceOp>(tensor, mixed(starts), mixed(sizes), mixed(strides));
}

Values TensorBuilder::widenAll(ValueRange tensors) {
  return llvm::map_to_vector(tensors, [&](Value tensor) {
    Type element = getElementTypeOrSelf(tensor);
    return isNarrowFloat(element) ? convertAll(tensor, element, getF32Type()) : tensor;
  });
}

Values TensorBuilder::narrowAll(ValueRange tensors, ValueRange like) {
  Values narrow;
  for (auto [tensor, model] : llvm::zip_equal(tensors, like))
    narrow.push_back(convertAll(tensor, getElementTypeOrSelf(tensor), getElementTypeOrSelf(model)));
  return narrow;
}

Value TensorBuilder::convertAll(Value tensor, Type from, Type to) {
  if (lowerType(from) == lowerType(to))
    return tensor;
  // Keeps the initial value of a widened sum a constant.
  if (SplatElementsAttr splat;
      to.isF32() && isa<FloatType>(from) && matchPattern(tensor, m_Constant(&splat))) {
    APFloat value = splat.getSplatValue<APFloat>();
    bool inexact = false;
    value.convert(APFloat::IEEEsingle(), APFloat::rmNearestTiesToEven, &inexact);
    return make<arith::ConstantOp>(DenseElementsAttr::get(splat.getType().clone(to), value));
  }
  return tabulate(getSizes(tensor), readInPlace(tensor),
                  [&](ValueRange x) { return Values{convert(x[0], from, to)}; })[0];
}

/// The generic around a body that is built first, since its results decide the outputs' types.
/// `getOutputs` takes what the body yields.
static Values buildGeneric(TensorBuilder &b, size_t rank, ArrayRef<Read> reads, const Indices &kept,
                           TypeRange accumulators, TensorBuilder::Body body,
                           function_ref<Values(TypeRange)> getOutputs) {
  Values inputs;
  SmallVector<AffineMap> maps;
  for (const Read &read : reads) {
    inputs.push_back(read.tensor);
    maps.push_back(AffineMap::get(rank, 0, read.indices, b.getContext()));
  }
  auto *block = new Block;
  for (Type type : llvm::concat<Type>(getElementTypes(inputs), llvm::to_vector(accumulators)))
    block->addArgument(type, b.getLoc());
  linalg::YieldOp yield;
  {
    OpBuilder::InsertionGuard restore(b);
    b.setInsertionPointToEnd(block);
    yield = linalg::YieldOp::create(b, body(block->getArguments()));
  }
  if (accumulators.empty())
    for (Type type : yield.getOperandTypes())
      block->addArgument(type, b.getLoc());

  Values outputs = getOutputs(yield.getOperandTypes());
  maps.append(outputs.size(), AffineMap::get(rank, 0, kept, b.getContext()));
  auto iterators = llvm::map_to_vector(b.loops(rank), [&](AffineExpr loop) {
    return llvm::is_contained(kept, loop) ? utils::IteratorType::parallel
                                          : utils::IteratorType::reduction;
  });
  auto generic = linalg::GenericOp::create(b, TypeRange(outputs), inputs, outputs, maps, iterators);
  generic.getRegion().push_back(block);
  return generic.getResults();
}

Values TensorBuilder::tabulate(ArrayRef<int64_t> sizes, ArrayRef<Read> reads, Body body) {
  return buildGeneric(
      *this, sizes.size(), reads, loops(sizes.size()), {}, body, [&](TypeRange elements) -> Values {
        return llvm::map_to_vector(elements, [&](Type element) { return empty(sizes, element); });
      });
}

Values TensorBuilder::accumulate(ArrayRef<int64_t> sizes, ArrayRef<Read> reads, ValueRange inits,
                                 const Indices &kept, Body body) {
  if (llvm::is_contained(sizes, 0))
    return inits;
  // Linalg takes the range of each loop from an operand that the loop indexes.
  SmallVector<Read> all(reads);
  Indices unbounded;
  Sizes ranges;
  for (auto [loop, size] : llvm::zip(loops(sizes.size()), sizes)) {
    auto bounds = [&](const Read &read) { return llvm::is_contained(read.indices, loop); };
    if (!llvm::is_contained(kept, loop) && llvm::none_of(reads, bounds)) {
      unbounded.push_back(loop);
      ranges.push_back(size);
    }
  }
  if (!unbounded.empty())
    all.push_back({empty(ranges, getI1Type()), unbounded});
  auto withoutRanges = [&](ValueRange x) {
    return body(concat(x.take_front(reads.size()), x.drop_front(all.size())));
  };
  return buildGeneric(*this, sizes.size(), all, kept, getElementTypes(inits), withoutRanges,
                      [&](TypeRange) { return Values(inits); });
}

void TensorBuilder::buildRegion(Region &region, ValueRange tensors, Body body) {
  InsertionGuard restore(*this);
  Block *block = createBlock(&region);
  for (Value tensor : llvm::concat<Value>(tensors, tensors))
    block->addArgument(getElementTypeOrSelf(tensor), getLoc());
  kernel::YieldOp::create(*this, body(block->getArguments()));
}

Value TensorBuilder::index(AffineExpr expr, ValueRange symbols) {
  if (auto constant = dyn_cast<AffineConstantExpr>(expr))
    return number(getIndexType(), constant.getValue());
  if (auto dim = dyn_cast<AffineDimExpr>(expr)) {
    // It must lie directly in the generic, outside any guard.
    InsertionGuard restore(*this);
    while (auto branch = dyn_cast_or_null<scf::IfOp>(getBlock()->getParentOp()))
      setInsertionPoint(branch);
    return make<linalg::IndexOp>(dim.getPosition());
  }
  // A run-time value is no valid affine symbol inside a loop, so the map takes it as a dimension.
  llvm::MapVector<AffineExpr, Value> operands;
  DenseMap<AffineExpr, AffineExpr> renamed;
  expr.walk([&](AffineExpr leaf) {
    if (!isa<AffineDimExpr, AffineSymbolExpr>(leaf) || operands.contains(leaf))
      return;
    renamed[leaf] = getAffineDimExpr(operands.size());
    auto symbol = dyn_cast<AffineSymbolExpr>(leaf);
    operands[leaf] = symbol ? symbols[symbol.getPosition()] : index(leaf);
  });
  return make<affine::AffineApplyOp>(AffineMap::get(operands.size(), 0, expr.replace(renamed)),
                                     Values(llvm::make_second_range(operands)));
}

Value TensorBuilder::extract(Value tensor, const Indices &indices, ValueRange symbols) {
  return make<tensor::ExtractOp>(
      tensor, llvm::map_to_vector(indices, [&](AffineExpr expr) { return index(expr, symbols); }));
}

Value TensorBuilder::isBelow(AffineExpr expr, int64_t size) {
  Value position = index(expr), notNegative = cmp(Int::sge, position, 0);
  return both(notNegative, cmp(Int::slt, position, size));
}

Values TensorBuilder::guard(Value condition, ValueRange others, function_ref<Values()> body) {
  if (!condition)
    return body();
  auto branch = scf::IfOp::create(*this, others.getTypes(), condition, /*withElseRegion=*/true);
  InsertionGuard restore(*this);
  setInsertionPointToEnd(branch.thenBlock());
  scf::YieldOp::create(*this, body());
  setInsertionPointToEnd(branch.elseBlock());
  scf::YieldOp::create(*this, others);
  return branch.getResults();
}

// With low padding 1 and dilation 2, [a, b] becomes [_, a, _, b]: position 3 holds element
// (3 - 1) / 2, and position 2 falls between two elements.
Value TensorBuilder::unpad(Indices &indices, ArrayRef<int64_t> sizes,
                           ArrayRef<hlo::WindowDim> window) {
  Value inside;
  for (auto [position, dim, size] : llvm::zip_equal(indices, window, sizes)) {
    position = position - dim.padLow;
    if (dim.padLow > 0)
      inside = both(inside, cmp(Int::sge, index(position), 0));
    if (dim.padHigh > 0)
      inside = both(inside, cmp(Int::slt, index(position), (size - 1) * dim.baseDilation + 1));
    if (dim.baseDilation > 1)
      inside = both(inside, cmp(Int::eq, index(position % dim.baseDilation), 0));
    position = position.floorDiv(dim.baseDilation);
  }
  return inside;
}

Values TensorBuilder::extractPadded(ValueRange tensors, Indices indices,
                                    ArrayRef<hlo::WindowDim> window, ValueRange fills) {
  if (llvm::is_contained(getSizes(tensors[0]), 0))
    return fills;
  return guard(unpad(indices, getSizes(tensors[0]), window), fills, [&]() -> Values {
    return llvm::map_to_vector(tensors, [&](Value tensor) { return extract(tensor, indices); });
  });
}
