// The ops of the tensor dialect, which make tensors or move their elements.

#include "Importer.h"

#include "mlir/Dialect/Tensor/IR/Tensor.h"

using namespace mlir;
using namespace hlogpu::hlo;

namespace hlogpu::import {

Size Importer::add(Size x, Size y) {
  if (!x.runtime && !y.runtime)
    return require(Size{x.bound + y.bound});
  if (!y.runtime && y.bound == 0)
    return x;
  Type word = b.getI32Type();
  return require(Size{x.bound + y.bound, toArray(b, x, word) + toArray(b, y, word)});
}

Size Importer::multiply(Size x, Size y) {
  int64_t bound = 0;
  if (llvm::MulOverflow(x.bound, y.bound, bound))
    refuse("a size here is too large");
  if (!x.runtime && (!y.runtime || x.bound == 1))
    return require(Size{bound, y.runtime});
  if (!y.runtime && y.bound == 1)
    return x;
  return require(Size{bound, toArray(b, x, b.getI32Type()) * toArray(b, y, b.getI32Type())});
}

/// The bounds of a tensor that is about to be made.
static Dims checkBounds(Location loc, ArrayRef<Size> sizes) {
  double count = 1;
  for (Size size : sizes) {
    if (size.bound < 0)
      refuse(loc, "the sizes of the parameters give a dimension of ", size.bound, " elements");
    count *= double(std::max<int64_t>(size.bound, 1));
  }
  if (count > double(kMaxElements))
    refuse(loc, "the sizes of the parameters give a tensor that is too large");
  return getBounds(sizes);
}

Array Importer::fill(Array scalar, ArrayRef<Size> sizes) {
  return scalar.broadcast(checkBounds(b.getLoc(), sizes));
}

Importer::Box Importer::getBox(OffsetSizeAndStrideOpInterface slice) {
  return {llvm::map_to_vector(slice.getMixedOffsets(), [&](OpFoldResult x) { return getIndex(x); }),
          getSizes(slice.getMixedSizes()), getSizes(slice.getMixedStrides())};
}

Array Importer::extract(Array x, const Box &box) {
  checkBounds(b.getLoc(), box.sizes);
  for (auto [number, start, size, stride] : llvm::enumerate(box.starts, box.sizes, box.strides)) {
    auto dim = int64_t(number);
    std::optional<Size> first = evaluator.evaluate(start);
    double span = size.bound ? double(size.bound - 1) * double(stride.bound) + 1 : 0;
    bool isForward = !stride.runtime && stride.bound > 0;
    bool isPlaced = first && !first->runtime;
    bool fits = isForward && (!isPlaced || first->bound >= 0) &&
                span + double(isPlaced ? first->bound : 0) <= double(x.getSizes()[dim]);
    if (fits && isPlaced) {
      x = x.slice(dim, first->bound, first->bound + int64_t(span), stride.bound);
    } else if (fits && !size.runtime) {
      Values starts(x.getRank(), start.like(0));
      Dims sizes(x.getSizes());
      starts[dim] = start;
      sizes[dim] = int64_t(span);
      x = x.make<DynamicSliceOp>(Value(x), starts, sizes).slice(dim, 0, sizes[dim], stride.bound);
    } else {
      // At its bound the slice may leave the tensor, and a `dynamic_slice` would then move it.
      if (x.getSizes()[dim] == 0)
        refuse("cannot take a slice of an empty dimension");
      Array steps = array::iota(b, size.bound, b.getI64Type(), 0) *
                    toArray(b, stride, b.getI64Type()).broadcast(size.bound);
      Dims order = llvm::to_vector(llvm::seq(x.getRank()));
      std::rotate(order.begin(), order.begin() + 1, order.begin() + dim + 1);
      x = x.take(dim, start.broadcast(size.bound) + steps).transpose(order);
    }
  }
  return x;
}

Array Importer::insert(Array x, Array update, const Box &box) {
  Dims bounds = checkBounds(b.getLoc(), box.sizes), zeros(bounds.size(), 0), low, high, gaps;
  if (ShapedType::getNumElements(bounds) != update.getType().getNumElements())
    refuse("the sizes of the parameters give ", update.getType(), " for a slice of other sizes");
  update = hideSizes(b, setSizes(update.reshape(bounds), box.sizes));
  bool isFixed = true;
  for (auto [start, size, stride, room] :
       llvm::zip_equal(box.starts, box.sizes, box.strides, x.getSizes())) {
    double span = size.bound ? double(size.bound - 1) * double(stride.bound) + 1 : 0;
    if (stride.runtime || stride.bound < 1 || span > double(room))
      refuse("expected constant, positive strides, and a slice that fits into ", x.getType());
    std::optional<Size> first = evaluator.evaluate(start);
    low.push_back(first ? first->bound : 0);
    high.push_back(room - low.back() - int64_t(span));
    gaps.push_back(stride.bound - 1);
    isFixed &= first && !first->runtime && low.back() >= 0 && high.back() >= 0 &&
               (!size.runtime || (low.back() == 0 && high.back() == 0 && stride.bound == 1));
  }
  if (TypedAttr splat = getSplat(x); splat && isFixed) {
    Value around = ConstantOp::create(b, DenseElementsAttr::get(getScalarType(x.getType()), splat));
    return x.make<PadOp>(Value(update), around, low, high, gaps);
  }
  auto starts = llvm::to_vector_of<Value>(box.starts);
  if (gaps != zeros) {
    auto spread = [&](Array y) {
      return y.make<PadOp>(Value(y), Value(array::full(b, {}, y.getElement(), 0)), zeros, zeros,
                           gaps);
    };
    Array isNew =
        spread(hideSizes(b, setSizes(array::full(b, bounds, b.getI1Type(), 1), box.sizes)));
    Box wide{box.starts, {}, Sizes(bounds.size(), Size{1})};
    for (auto [size, stride] : llvm::zip_equal(box.sizes, box.strides))
      wide.sizes.push_back(size.bound ? add(multiply(size, stride), {1 - stride.bound}) : size);
    Array spreadUpdate = spread(update);
    update = select(isNew, spreadUpdate, extract(x, wide));
  }
  return x.make<DynamicUpdateSliceOp>(Value(x), Value(update), starts);
}

Array Importer::pad(Array x, ArrayRef<Size> shape, Array value, ArrayRef<Size> low,
                    ArrayRef<Size> high, Ints interior, Sizes &padded) {
  if (low.size() != shape.size() || high.size() != shape.size() ||
      interior.size() != shape.size() || value.getType() != getScalarType(x.getType()) ||
      llvm::any_of(interior, [](int64_t gap) { return gap < 0; }))
    refuse("expected a scalar to pad with, and three amounts for each dimension");
  Sizes spread;
  for (auto [size, before, after, gap] : llvm::zip_equal(shape, low, high, interior)) {
    spread.push_back(size.bound ? add(multiply(size, {gap + 1}), {-gap}) : size);
    padded.push_back(add(add(spread.back(), before), after));
  }
  checkBounds(b.getLoc(), padded);
  auto isFixed = [](Size amount) { return !amount.runtime; };
  if (llvm::all_of(low, isFixed) && llvm::all_of(high, isFixed))
    return x.make<PadOp>(Value(x), Value(value), getBounds(low), getBounds(high), interior);

  // Each element of the result is the one that lies `low` before it, if there is such a one.
  Dims zeros(shape.size(), 0), bounds = getBounds(padded);
  Box box{{}, padded, Sizes(shape.size(), Size{1})};
  Array isInside = array::full(b, bounds, b.getI1Type(), 1);
  for (auto [dim, before, size] : llvm::enumerate(low, spread)) {
    box.starts.push_back(-toArray(b, before, b.getI64Type()));
    box.sizes[dim].runtime = toArray(b, padded[dim], b.getI32Type());
    Array place =
        array::iota(b, bounds, b.getI64Type(), int64_t(dim)) + box.starts.back().broadcast(bounds);
    isInside =
        isInside & (place >= 0) & (place < toArray(b, size, b.getI64Type()).broadcast(bounds));
  }
  Array moved = extract(x.make<PadOp>(Value(x), Value(value), zeros, zeros, interior), box);
  return select(isInside, hideSizes(b, setSizes(moved, box.sizes)), value.broadcast(bounds));
}

Array Importer::reshape(Value old, ArrayRef<Size> sizes) {
  Value x = values.lookup(old);
  Dims bounds = checkBounds(b.getLoc(), sizes);
  if (ShapedType::getNumElements(bounds) !=
      ShapedType::getNumElements(getBoundedSizes(x.getType())))
    refuse("the sizes of the parameters give ", get(old).getType(), ", which cannot become ",
           RankedTensorType::get(bounds, getElementTypeOrSelf(x)));
  if (cast<ShapedType>(x.getType()).hasStaticShape() &&
      llvm::none_of(sizes, std::mem_fn(&Size::runtime)))
    return Array(b, x).reshape(bounds);
  Shape shape =
      llvm::map_to_vector<6>(sizes, [](Size size) { return Dim{size.bound, bool(size.runtime)}; });
  auto counts = llvm::map_to_vector(
      sizes, [&](Size size) { return Value(toArray(b, size, b.getI32Type())); });
  return hideSizes(
      b, DynamicReshapeOp::create(b, getTensorType(shape, getElementTypeOrSelf(x)), x, counts));
}

/// `tm_tensor.scatter` has one row of indices for each update, and the updates first in its body.
void Importer::importScatter(Operation *op) {
  auto map = dyn_cast_or_null<DenseI64ArrayAttr>(getAllAttributes(op).get("dimension_map"));
  Arrays in = get(op->getOperands());
  if (!map || in.size() != 3 || op->getNumResults() != 1 || op->getNumRegions() != 1 ||
      !op->getRegion(0).hasOneBlock() || in[0].getRank() < 1 ||
      in[0].getRank() > in[2].getRank() + 1)
    refuse("expected updates, indices, a target, a dimension_map and a body");
  int64_t windows = in[0].getRank() - 1;
  auto numbers = b.getAttr<ScatterDimensionNumbersAttr>(
      llvm::to_vector(llvm::seq<int64_t>(1, windows + 1)),
      llvm::to_vector(llvm::seq(in[2].getRank() - windows)), Ints(), Ints(), map.asArrayRef(), 1);
  auto scatter =
      ScatterOp::create(b, in[2].getType(), Value(in[2]), Value(in[1]), Value(in[0]), numbers);
  define(op->getResult(0), {b, scatter.getResult(0)}, getShape(op->getOperand(2)));
  OpBuilder::InsertionGuard restore(b);
  Type scalar = getScalarType(in[2].getElement());
  Block *body = b.createBlock(&scatter.getUpdateComputation(), {}, {scalar, scalar},
                              {b.getLoc(), b.getLoc()});
  ReturnOp::create(b,
                   import(op->getRegion(0).front(), {body->getArgument(1), body->getArgument(0)}));
  sinkConstants(scatter.getUpdateComputation());
}

bool Importer::importMove(Operation *op) {
  if (op->getName().getStringRef() == "tm_tensor.scatter") {
    importScatter(op);
    return true;
  }
  Sizes sizes;
  auto readSizes = [&](ValueRange dynamic) {
    sizes = getSizes(
        getMixedValues(cast<ShapedType>(op->getResult(0).getType()).getShape(), dynamic, b));
  };
  auto getElementBox = [&](ValueRange indices) {
    Sizes ones(indices.size(), Size{1});
    return Box{get(indices), ones, ones};
  };
  Array result =
      llvm::TypeSwitch<Operation *, Array>(op)
          .Case([&](tensor::EmptyOp empty) {
            readSizes(empty.getDynamicSizes());
            return fill(array::full(b, {}, importElement(b.getLoc(), empty.getType()), 0), sizes);
          })
          .Case([&](tensor::SplatOp splat) {
            readSizes(splat.getDynamicSizes());
            return fill(get(splat.getInput()), sizes);
          })
          .Case([&](tensor::FromElementsOp list) {
            return list.getElements().empty()
                       ? array::full(b, list.getType().getShape(),
                                     importElement(b.getLoc(), list.getType()), 0)
                       : stack(get(list.getElements())).reshape(list.getType().getShape());
          })
          .Case<tensor::CastOp, tensor::BitcastOp>([&](auto cast) {
            sizes = getShape(cast.getSource());
            return get(cast.getSource()).bitcast(importElement(b.getLoc(), cast.getType()));
          })
          .Case([&](tensor::CollapseShapeOp collapse) {
            Sizes given = getShape(collapse.getSrc());
            for (const ReassociationIndices &group : collapse.getReassociationIndices())
              sizes.push_back(
                  std::accumulate(group.begin(), group.end(), Size{1}, [&](Size size, int64_t dim) {
                    return multiply(size, given[dim]);
                  }));
            return reshape(collapse.getSrc(), sizes);
          })
          .Case([&](tensor::ExpandShapeOp expand) {
            return reshape(expand.getSrc(), sizes = getSizes(expand.getMixedOutputShape()));
          })
          .Case([&](tensor::ReshapeOp change) {
            return reshape(change.getSource(), sizes = getList(change.getShape()));
          })
          .Case([&](tensor::ConcatOp concat) {
            Arrays pieces = get(concat.getInputs());
            auto dim = int64_t(concat.getDim());
            alignBounds(pieces, concat.getInputs(), dim);
            sizes = getShape(concat.getInputs()[0]);
            for (Value piece : concat.getInputs().drop_front())
              sizes[dim] = add(sizes[dim], getShape(piece)[dim]);
            return concatenate(pieces, dim);
          })
          .Case([&](tensor::PadOp around) {
            Value value = around.getConstantPaddingValue();
            if (!value)
              refuse("expected one value to pad with");
            if (!values.contains(value))
              import(value.getDefiningOp());
            return pad(get(around.getSource()), getShape(around.getSource()), get(value),
                       getSizes(around.getMixedLowPad()), getSizes(around.getMixedHighPad()),
                       Dims(around.getSourceType().getRank(), 0), sizes);
          })
          .Case([&](tensor::ExtractOp read) {
            return extract(get(read.getTensor()), getElementBox(read.getIndices())).reshape({});
          })
          .Case([&](tensor::InsertOp write) {
            sizes = getShape(write.getDest());
            return insert(get(write.getDest()), get(write.getScalar()),
                          getElementBox(write.getIndices()));
          })
          .Case([&](tensor::ExtractSliceOp slice) {
            Box box = getBox(slice);
            for (llvm::SmallBitVector kept = ~slice.getDroppedDims(); int dim : kept.set_bits())
              sizes.push_back(box.sizes[dim]);
            return hideSizes(b, setSizes(extract(get(slice.getSource()), box), box.sizes))
                .reshape(getBounds(sizes));
          })
          .Case([&](tensor::InsertSliceOp slice) {
            sizes = getShape(slice.getDest());
            return insert(get(slice.getDest()), get(slice.getSource()), getBox(slice));
          })
          .Default(Array());
  if (Value(result))
    define(op->getResult(0), result, sizes);
  return bool(Value(result));
}

} // namespace hlogpu::import
