// The ops that compute with shapes: those of the shape dialect that exporters leave, and
// `tensor.dim`. A shape is a list of `i64`, and a witness an `i1`.

#include "Importer.h"

#include "mlir/Dialect/Shape/IR/Shape.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

using namespace mlir;

namespace hlogpu::import {

static Array toList(Builder &b, ArrayRef<Size> sizes) {
  if (sizes.empty())
    return array::full(b, 0, b.getI64Type(), 0);
  return stack(llvm::map_to_vector(sizes, [&](Size x) { return toArray(b, x, b.getI64Type()); }));
}

/// NumPy's rule. A bounded dimension is never stretched, so where it meets a constant other than 1,
/// or another bounded one, they must be equal.
static Sizes broadcastShapes(Builder &b, ArrayRef<Sizes> shapes, bool stretches, bool checks) {
  Sizes result;
  for (const Sizes &shape : shapes) {
    if (shape.size() > result.size())
      result.insert(result.begin(), shape.size() - result.size(), Size{1});
    for (auto [common, own] : llvm::zip(llvm::reverse(result), llvm::reverse(shape))) {
      auto isUnit = [](Size x) { return x.bound == 1 && !x.runtime; };
      if (isUnit(common) && (stretches || &shape == shapes.begin()))
        common = own;
      if (!checks || (stretches && isUnit(own)) || (own.runtime && own.runtime == common.runtime))
        continue;
      if (own.runtime || common.runtime)
        assertAll(eq(toArray(b, own, b.getI32Type()), toArray(b, common, b.getI32Type())),
                  "the sizes of an op's operands differ");
      else if (own.bound != common.bound)
        refuse(b.getLoc(), "the sizes of the parameters give operands of ", common.bound,
               " and of ", own.bound, " elements in one dimension");
    }
  }
  return result;
}

bool Importer::importShape(Operation *op) {
  auto getAll = [&] {
    return llvm::map_to_vector(op->getOperands(), [&](Value x) { return getList(x); });
  };
  auto pick = [&](const Sizes &sizes, Value position) {
    Size dim = getSize(position);
    if (dim.runtime || dim.bound < 0 || dim.bound >= std::ssize(sizes))
      refuse("expected the constant number of a dimension");
    return toArray(b, sizes[dim.bound], b.getI64Type());
  };
  auto truth = [&] { return array::full(b, {}, b.getI1Type(), 1); };
  Array result =
      llvm::TypeSwitch<Operation *, Array>(op)
          .Case<tensor::DimOp, shape::DimOp>(
              [&](auto) { return pick(getShape(op->getOperand(0)), op->getOperand(1)); })
          .Case([&](shape::GetExtentOp get) { return pick(getList(get.getShape()), get.getDim()); })
          .Case([&](tensor::RankOp rank) {
            return toArray(b, {get(rank.getTensor()).getRank()}, b.getI64Type());
          })
          .Case([&](shape::ShapeOfOp of) { return toList(b, getShape(of.getArg())); })
          .Case([&](shape::ConstShapeOp constant) {
            return toList(b, llvm::map_to_vector(constant.getShape().getValues<int64_t>(),
                                                 [](int64_t size) { return Size{size}; }));
          })
          .Case([&](shape::BroadcastOp) {
            return toList(b, broadcastShapes(b, getAll(), /*stretches=*/true, /*checks=*/false));
          })
          .Case<shape::CstrBroadcastableOp, shape::CstrEqOp>([&](auto) {
            broadcastShapes(b, getAll(), isa<shape::CstrBroadcastableOp>(op), /*checks=*/true);
            return truth();
          })
          .Case<shape::AssumingAllOp, shape::ConstWitnessOp>([&](auto) { return truth(); })
          .Case([&](shape::NumElementsOp count) {
            Size product{1};
            for (Size size : getList(count.getShape()))
              product = multiply(product, size);
            return toArray(b, product, b.getI64Type());
          })
          .Case<shape::AnyOp, shape::FromExtentTensorOp, shape::IndexToSizeOp, shape::SizeToIndexOp,
                shape::ToExtentTensorOp>([&](auto) { return get(op->getOperand(0)); })
          .Default(Array());
  if (Value(result))
    define(op->getResult(0), result);
  return bool(Value(result));
}

} // namespace hlogpu::import
