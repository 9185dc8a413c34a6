// Gives each tensor in the body of an `scf.forall` a leading dimension for each of the loop's
// counters, and each linalg op as many more parallel loops.
//
// A tile at the edge may be smaller than the others. It is computed at the full size, from zeros
// past the edge, and cut at the end. That is right since no reduction runs over such a dimension.

#include "HloGpu/Transforms/Import/Programs.h"

#include "HloGpu/Dialect/Kernel/Hints.h"

#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Dialect/Tensor/Utils/Utils.h"
#include "mlir/Dialect/Utils/IndexingUtils.h"
#include "mlir/Transforms/RegionUtils.h"
#include "llvm/ADT/ScopeExit.h"

using namespace mlir;
using namespace hlogpu;

namespace {

using Numbers = SmallVector<int64_t>;

/// Thrown where the tiles are not regular.
struct Irregular {};

void require(bool holds) {
  if (!holds)
    throw Irregular();
}

/// An integer that depends on at most one counter, for each trip of that.
struct Table {
  std::optional<unsigned> counter;
  Numbers values;

  int64_t getStep() const { return values.size() > 1 ? values[1] - values[0] : 0; }
  bool isLinear() const {
    return llvm::all_of(llvm::enumerate(values), [&](auto entry) {
      return entry.value() == values[0] + int64_t(entry.index()) * getStep();
    });
  }
};

class Batcher {
public:
  Batcher(scf::ForallOp loop, OpBuilder &builder)
      : loop(loop), b(loop.getLoc(), builder), firsts(loop.getStaticLowerBound()),
        steps(loop.getStaticStep()) {}

  /// The tiles of each output, side by side.
  SmallVector<Value> run();
  /// Puts those into the loop's outputs.
  SmallVector<Value> finish(OpBuilder &builder, ValueRange joined);

  /// The value of `kernel::kTilesAttr`.
  Numbers tiles;

private:
  /// Where the joined tiles of an output go, and how many of their elements.
  struct Place {
    unsigned output;
    Numbers offsets, sizes;
  };

  bool varies(Value value) const { return varying.contains(value); }
  Table tabulate(OpFoldResult number);
  Numbers prefix(ArrayRef<int64_t> sizes) const {
    return llvm::to_vector(llvm::concat<const int64_t>(trips, sizes));
  }
  /// A tensor of `sizes` whose elements are those of `source` at `indices`.
  Value copy(Value source, ArrayRef<int64_t> sizes, ArrayRef<AffineExpr> indices);
  Value getBatched(Value tensor);
  void convert(Block &block);
  SmallVector<Value> convert(Operation *op);
  Value convert(tensor::ExtractSliceOp slice);
  Value convert(tensor::InsertSliceOp slice);
  SmallVector<Value> convert(linalg::LinalgOp op);
  SmallVector<Value> convert(scf::ForOp inner);
  Value join(tensor::ParallelInsertSliceOp write);

  scf::ForallOp loop;
  ImplicitLocOpBuilder b;
  Numbers firsts, steps, trips;
  IRMapping values;
  /// The tensors that have the leading dimensions, and the scalars that depend on a counter.
  DenseSet<Value> varying;
  DenseMap<Value, Table> tables;
  SmallVector<Place, 2> places;
};

Table Batcher::tabulate(OpFoldResult number) {
  if (std::optional<int64_t> constant = getConstantIntValue(number))
    return {std::nullopt, {*constant}};
  auto value = cast<Value>(number);
  if (auto known = tables.find(value); known != tables.end())
    return known->second;
  Operation *op = value.getDefiningOp();
  require(op && op->getNumResults() == 1 &&
          llvm::all_of(op->getOperandTypes(), llvm::IsaPred<IndexType>));
  Table result;
  auto operands = llvm::map_to_vector(op->getOperands(), [&](Value x) { return tabulate(x); });
  for (const Table &operand : operands) {
    require(!operand.counter || !result.counter || operand.counter == result.counter);
    result.counter = operand.counter ? operand.counter : result.counter;
  }
  for (int64_t trip : llvm::seq(result.counter ? trips[*result.counter] : 1)) {
    auto constants = llvm::map_to_vector(operands, [&](const Table &operand) -> Attribute {
      return b.getIndexAttr(operand.values[operand.counter ? trip : 0]);
    });
    SmallVector<OpFoldResult> folded;
    require(succeeded(op->fold(constants, folded)) && folded.size() == 1);
    if (auto same = dyn_cast<Value>(folded[0]); same && llvm::is_contained(op->getOperands(), same))
      folded[0] = constants[llvm::find(op->getOperands(), same) - op->operand_begin()];
    require(getConstantIntValue(folded[0]).has_value());
    result.values.push_back(*getConstantIntValue(folded[0]));
  }
  return tables[value] = result;
}

Value Batcher::copy(Value source, ArrayRef<int64_t> sizes, ArrayRef<AffineExpr> indices) {
  Value empty = tensor::EmptyOp::create(b, sizes, getElementTypeOrSelf(source));
  std::array maps{AffineMap::get(sizes.size(), 0, indices, b.getContext()),
                  b.getMultiDimIdentityMap(sizes.size())};
  return linalg::GenericOp::create(
             b, empty.getType(), source, empty, maps,
             SmallVector<utils::IteratorType>(sizes.size(), utils::IteratorType::parallel),
             [](OpBuilder &body, Location loc, ValueRange x) {
               linalg::YieldOp::create(body, loc, x[0]);
             })
      .getResult(0);
}

Value Batcher::getBatched(Value tensor) {
  Value x = values.lookupOrDefault(tensor);
  if (varies(tensor))
    return x;
  auto type = dyn_cast<RankedTensorType>(x.getType());
  require(type && type.hasStaticShape());
  return copy(x, prefix(type.getShape()),
              b.getMultiDimIdentityMap(trips.size() + type.getRank())
                  .getResults()
                  .take_back(type.getRank()));
}

Value Batcher::convert(tensor::ExtractSliceOp slice) {
  Value source = values.lookupOrDefault(slice.getSource());
  auto type = cast<RankedTensorType>(source.getType());
  require(type.hasStaticShape());
  // First what is the same for all tiles, then each tile's share of that.
  SmallVector<OpFoldResult> zeros(type.getRank(), b.getIndexAttr(0)),
      ones(type.getRank(), b.getIndexAttr(1)), offsets = zeros;
  size_t lead = varies(slice.getSource()) ? trips.size() : 0;
  Numbers common(type.getShape()), needed = common, sizes = trips;
  SmallVector<AffineExpr> indices(b.getMultiDimIdentityMap(lead).getResults());
  for (auto [dim, offset, size, stride] :
       llvm::enumerate(slice.getMixedOffsets(), slice.getMixedSizes(), slice.getStaticStrides())) {
    int64_t length = *llvm::max_element(tabulate(size).values), span = (length - 1) * stride + 1;
    require(ShapedType::isStatic(stride) && stride > 0 && length > 0);
    AffineExpr index = b.getAffineConstantExpr(0);
    if (!slice.getDroppedDims().test(dim)) {
      index = b.getAffineDimExpr(sizes.size()) * stride;
      sizes.push_back(length);
    }
    if (auto value = dyn_cast<Value>(offset); value && varies(value)) {
      Table starts = tabulate(offset);
      require(starts.counter && starts.isLinear() && *llvm::min_element(starts.values) >= 0);
      index = index + starts.values[0] + b.getAffineDimExpr(*starts.counter) * starts.getStep();
      needed[lead + dim] = std::max(needed[lead + dim], *llvm::max_element(starts.values) + span);
    } else {
      offsets[lead + dim] = value ? values.lookupOrDefault(value) : offset;
      needed[lead + dim] = common[lead + dim] = span;
    }
    indices.push_back(index);
  }
  source = tensor::ExtractSliceOp::create(b, source, offsets,
                                          getAsIndexOpFoldResult(b.getContext(), common), ones);
  if (needed != common) {
    TypedAttr zero = b.getZeroAttr(type.getElementType());
    require(bool(zero));
    source = tensor::createPadHighOp(type.clone(needed), source, arith::ConstantOp::create(b, zero),
                                     /*nofold=*/false, b.getLoc(), b);
  }
  return copy(source, sizes, indices);
}

Value Batcher::convert(tensor::InsertSliceOp slice) {
  require(slice.getSourceType().hasStaticShape() &&
          llvm::none_of(slice->getOperands().drop_front(2), [&](Value x) { return varies(x); }));
  auto extend = [&](ArrayRef<int64_t> lead, ArrayRef<OpFoldResult> own) {
    SmallVector<OpFoldResult> all = getAsIndexOpFoldResult(b.getContext(), lead);
    for (OpFoldResult x : own)
      all.push_back(isa<Value>(x) ? values.lookupOrDefault(cast<Value>(x)) : x);
    return all;
  };
  Value source = getBatched(slice.getSource());
  return tensor::InsertSliceOp::create(b, source, getBatched(slice.getDest()),
                                       extend(Numbers(trips.size(), 0), slice.getMixedOffsets()),
                                       extend(trips, slice.getMixedSizes()),
                                       extend(Numbers(trips.size(), 1), slice.getMixedStrides()));
}

SmallVector<Value> Batcher::convert(linalg::LinalgOp op) {
  unsigned lead = trips.size();
  require(op.hasPureTensorSemantics() && isMemoryEffectFree(op));
  SmallVector<utils::IteratorType> kinds(lead, utils::IteratorType::parallel);
  for (auto [kind, extent] :
       llvm::zip_equal(op.getIteratorTypesArray(), op.getStaticLoopRanges())) {
    require(kind == utils::IteratorType::parallel || ShapedType::isStatic(extent));
    kinds.push_back(kind);
  }
  SmallVector<Value> inputs, outputs;
  SmallVector<AffineMap> maps;
  for (OpOperand &operand : op->getOpOperands()) {
    bool isBatched = op.isDpsInit(&operand) || varies(operand.get());
    require(!isBatched || isa<TensorType>(operand.get().getType()));
    (op.isDpsInit(&operand) ? outputs : inputs)
        .push_back(isBatched ? getBatched(operand.get()) : values.lookupOrDefault(operand.get()));
    SmallVector<AffineExpr> indices(b.getMultiDimIdentityMap(isBatched ? lead : 0).getResults());
    llvm::append_range(indices, op.getMatchingIndexingMap(&operand).shiftDims(lead).getResults());
    maps.push_back(AffineMap::get(kinds.size(), 0, indices, b.getContext()));
  }
  auto generic =
      linalg::GenericOp::create(b, ValueRange(outputs).getTypes(), inputs, outputs, maps, kinds);
  IRMapping inside = values;
  op->getRegion(0).cloneInto(&generic.getRegion(), inside);
  generic.walk([&](linalg::IndexOp index) { index.setDim(index.getDim() + lead); });

  // The body computes for itself the scalars that differ between tiles.
  auto start = ImplicitLocOpBuilder::atBlockBegin(op.getLoc(), generic.getBody());
  std::function<Value(Value)> rebuild = [&](Value scalar) {
    if (!varies(scalar) || inside.contains(scalar))
      return inside.lookupOrDefault(scalar);
    if (Operation *source = scalar.getDefiningOp()) {
      llvm::for_each(source->getOperands(), rebuild);
      start.clone(*source, inside);
    } else {
      unsigned number = cast<BlockArgument>(scalar).getArgNumber();
      Value counter = linalg::IndexOp::create(start, number);
      counter = arith::MulIOp::create(start, counter,
                                      arith::ConstantIndexOp::create(start, steps[number]));
      inside.map(scalar,
                 arith::AddIOp::create(start, counter,
                                       arith::ConstantIndexOp::create(start, firsts[number])));
    }
    return inside.lookup(scalar);
  };
  SetVector<Value> captured;
  getUsedValuesDefinedAbove(op->getRegions(), captured);
  for (Value value : llvm::make_filter_range(captured, [&](Value x) { return varies(x); })) {
    require(!isa<TensorType>(value.getType()));
    replaceAllUsesInRegionWith(value, rebuild(value), generic.getRegion());
  }
  return generic.getResults();
}

SmallVector<Value> Batcher::convert(scf::ForOp inner) {
  auto range = llvm::map_to_vector(inner->getOperands().take_front(3), [&](Value x) {
    require(!varies(x));
    return values.lookupOrDefault(x);
  });
  auto getAll = [&](ValueRange all) {
    return llvm::map_to_vector(all, [&](Value x) { return getBatched(x); });
  };
  require(inner.getNumResults() > 0 && !inner.getUnsignedCmp());
  auto batched = scf::ForOp::create(b, range[0], range[1], range[2], getAll(inner.getInitArgs()));
  OpBuilder::InsertionGuard restore(b);
  b.setInsertionPointToStart(batched.getBody());
  values.map(inner.getBody()->getArguments(), batched.getBody()->getArguments());
  varying.insert_range(inner.getRegionIterArgs());
  convert(*inner.getBody());
  scf::YieldOp::create(b, getAll(inner.getYieldedValues()));
  return batched.getResults();
}

SmallVector<Value> Batcher::convert(Operation *op) {
  auto one = [](Value result) { return SmallVector<Value>{result}; };
  return llvm::TypeSwitch<Operation *, SmallVector<Value>>(op)
      .Case<tensor::ExtractSliceOp, tensor::InsertSliceOp>(
          [&](auto slice) { return one(convert(slice)); })
      .Case<linalg::LinalgOp, scf::ForOp>([&](auto known) { return convert(known); })
      .Case([&](tensor::CastOp cast) { return one(getBatched(cast.getSource())); })
      .Case([&](tensor::EmptyOp empty) {
        auto sizes = llvm::map_to_vector(empty.getMixedSizes(), [&](OpFoldResult size) {
          return *llvm::max_element(tabulate(size).values);
        });
        return one(tensor::EmptyOp::create(b, prefix(sizes), empty.getType().getElementType()));
      })
      .Case<tensor::CollapseShapeOp, tensor::ExpandShapeOp>([&](auto reshape) {
        require(reshape.getSrcType().hasStaticShape() && reshape.getResultType().hasStaticShape());
        Numbers sizes = prefix(reshape.getResultType().getShape());
        Value list = arith::ConstantOp::create(b, b.getI64TensorAttr(sizes));
        return one(tensor::ReshapeOp::create(b, reshape.getResultType().clone(sizes),
                                             getBatched(reshape.getSrc()), list));
      })
      .Default([](Operation *) -> SmallVector<Value> { throw Irregular(); });
}

void Batcher::convert(Block &block) {
  for (Operation &op : block.without_terminator()) {
    b.setLoc(op.getLoc());
    bool differs = false;
    op.walk([&](Operation *inner) {
      differs |= llvm::any_of(inner->getOperands(), [&](Value x) { return varies(x); });
    });
    if (!differs) {
      b.clone(op, values);
      continue;
    }
    auto isTensor = llvm::IsaPred<TensorType>;
    if (llvm::any_of(op.getOperandTypes(), isTensor) || llvm::any_of(op.getResultTypes(), isTensor))
      values.map(op.getResults(), convert(&op));
    else
      require(op.getNumRegions() == 0 && isMemoryEffectFree(&op));
    varying.insert_range(op.getResults());
  }
}

/// The tiles must lie side by side, with each counter along a dimension of its own.
Value Batcher::join(tensor::ParallelInsertSliceOp write) {
  Value source = getBatched(write.getSource());
  ArrayRef<int64_t> shape = cast<ShapedType>(source.getType()).getShape().drop_front(trips.size());
  Place place{cast<BlockArgument>(write.getDest()).getArgNumber() - unsigned(trips.size()), {}, {}};
  SmallVector<AffineExpr> indices(trips.size(), b.getAffineConstantExpr(0));
  SmallVector<ReassociationIndices> groups;
  Numbers sizes;
  require(write.hasUnitStride());
  for (auto [dim, offset, size] : llvm::enumerate(write.getMixedOffsets(), write.getMixedSizes())) {
    Table starts = tabulate(offset), lengths = tabulate(size);
    int64_t length = lengths.values[0];
    require(starts.isLinear() && (!lengths.counter || lengths.counter == starts.counter) &&
            lengths.values.back() <= length &&
            llvm::all_equal(ArrayRef(lengths.values).drop_back()) &&
            (starts.values.size() == 1 || starts.getStep() == length));
    if (starts.counter) {
      require(indices[*starts.counter] == 0);
      indices[*starts.counter] = b.getAffineDimExpr(sizes.size());
    }
    if (!write.getDroppedDims().test(dim)) {
      require(shape[indices.size() - trips.size()] == length);
      indices.push_back(b.getAffineDimExpr(sizes.size() + 1));
    }
    groups.push_back({std::ssize(sizes), std::ssize(sizes) + 1});
    sizes.append({std::ssize(starts.values), length});
    place.offsets.push_back(starts.values[0]);
    place.sizes.push_back(starts.values.back() + lengths.values.back() - starts.values[0]);
  }
  for (auto [index, count] : llvm::zip(indices, trips))
    require(index != 0 || count == 1);
  if (places.empty())
    tiles = sizes;
  places.push_back(place);
  return tensor::CollapseShapeOp::create(b, copy(source, sizes, indices), groups);
}

SmallVector<Value> Batcher::run() {
  constexpr int64_t kMostTrips = 1 << 22;
  require(loop->getNumOperands() == loop.getNumResults());
  for (auto [number, first, end, step] :
       llvm::enumerate(firsts, loop.getStaticUpperBound(), steps)) {
    require(step > 0 && first < end && end - first <= kMostTrips * step);
    Table &table = tables[loop.getInductionVar(int64_t(number))] = {number, {}};
    for (int64_t counter = first; counter < end; counter += step)
      table.values.push_back(counter);
    trips.push_back(std::ssize(table.values));
  }
  varying.insert_range(loop.getInductionVars());
  // An iteration may read only what no other one writes.
  values.map(loop.getRegionOutArgs(), loop.getOutputs());
  convert(*loop.getBody());
  SmallVector<Value> joined;
  for (Operation &op : loop.getTerminator().getYieldingOps()) {
    require(isa<tensor::ParallelInsertSliceOp>(op));
    joined.push_back(join(cast<tensor::ParallelInsertSliceOp>(op)));
  }
  return joined;
}

SmallVector<Value> Batcher::finish(OpBuilder &builder, ValueRange joined) {
  ImplicitLocOpBuilder after(loop.getLoc(), builder);
  SmallVector<Value> results(loop.getOutputs());
  for (auto [place, all] : llvm::zip_equal(places, joined)) {
    auto list = [&](ArrayRef<int64_t> numbers) {
      return getAsIndexOpFoldResult(b.getContext(), numbers);
    };
    auto ones = list(Numbers(place.sizes.size(), 1));
    Value live = tensor::ExtractSliceOp::create(after, all, list(Numbers(ones.size(), 0)),
                                                list(place.sizes), ones);
    Value &result = results[place.output];
    result = live.getType() == result.getType()
                 ? live
                 : tensor::InsertSliceOp::create(after, live, result, list(place.offsets),
                                                 list(place.sizes), ones);
  }
  return results;
}

} // namespace

void hlogpu::batchTiles(func::FuncOp function) {
  // Inner loops come first, so a loop over threads dissolves in the one over blocks.
  function.walk([](scf::ForallOp loop) {
    IRRewriter rewriter(loop.getContext());
    rewriter.setInsertionPoint(loop);
    auto holder = scf::ExecuteRegionOp::create(rewriter, loop.getLoc(), TypeRange());
    llvm::scope_exit discard([&] { holder.erase(); });
    Region &region = holder.getRegion();
    Block *block = rewriter.createBlock(&region);
    Batcher batcher(loop, rewriter);
    SmallVector<Value> joined;
    try {
      joined = batcher.run();
    } catch (const Irregular &) {
      return;
    }
    rewriter.setInsertionPoint(loop);
    if (loop->getParentOfType<scf::ForallOp>() || joined.empty() ||
        !block->getOps<scf::ForOp>().empty()) {
      rewriter.inlineBlockBefore(block, loop);
    } else {
      auto tiles =
          scf::ExecuteRegionOp::create(rewriter, loop.getLoc(), ValueRange(joined).getTypes());
      tiles->setAttr(kernel::kTilesAttr, rewriter.getDenseI64ArrayAttr(batcher.tiles));
      tiles.getRegion().takeBody(region);
      auto end = OpBuilder::atBlockEnd(block);
      scf::YieldOp::create(end, loop.getLoc(), joined);
      joined = tiles.getResults();
    }
    rewriter.replaceOp(loop, batcher.finish(rewriter, joined));
  });
}
