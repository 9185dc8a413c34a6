// Arithmetic on the lanes that a thread has of a matrix.

#ifndef HLOGPU_LIB_CONVERSION_LINALGTOSCF_LANEOPS_H
#define HLOGPU_LIB_CONVERSION_LINALGTOSCF_LANEOPS_H

#include "ThreadBuilder.h"

#include "HloGpu/Dialect/Kernel/Tiles.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/IR/TypeUtilities.h"

namespace hlogpu {

inline Lanes splat(ThreadBuilder &b, float value, size_t count) {
  return Lanes::splat(mlir::arith::ConstantOp::create(b, b.getF32FloatAttr(value)), count);
}

template <typename Op>
Lanes apply(ThreadBuilder &b, const Lanes &lhs, const Lanes &rhs) {
  return b.map({lhs, rhs}, [&](mlir::ValueRange x) { return Op::create(b, x[0], x[1]); });
}

/// Adds sums of floats or of integers.
inline Lanes add(ThreadBuilder &b, const Lanes &lhs, const Lanes &rhs) {
  return mlir::getElementTypeOrSelf(lhs.data).isInteger() ? apply<mlir::arith::AddIOp>(b, lhs, rhs)
                                                          : apply<mlir::arith::AddFOp>(b, lhs, rhs);
}

/// Combines `value` across the threads of a warp that `lane` tells apart.
template <typename Op>
Lanes reduceAcross(ThreadBuilder &b, const Lanes &value, kernel::Share::Digit lane) {
  mlir::Value input = b.getDense(value);
  mlir::Type element = mlir::getElementTypeOrSelf(input);
  auto reduce = kernel::ReduceOp::create(b, input.getType(), input, lane.count, lane.stride, 1);
  mlir::OpBuilder::InsertionGuard restore(b);
  mlir::Block *body =
      b.createBlock(&reduce.getCombiner(), {}, {element, element}, {b.getLoc(), b.getLoc()});
  kernel::YieldOp::create(b,
                          mlir::Value(Op::create(b, body->getArgument(0), body->getArgument(1))));
  return Lanes::of(reduce.getResult(0));
}

/// Combines each of `rows` equal runs of `values`, as a tree.
template <typename Op>
Lanes reduceRows(ThreadBuilder &b, Lanes values, size_t rows) {
  for (size_t length = values.size() / rows; length > 1;) {
    size_t parts = length % 2 ? length : 2, next = length / parts;
    auto getPart = [&](size_t part) {
      return values.select(rows * next,
                           [&](size_t i) { return i / next * length + part * next + i % next; });
    };
    Lanes combined = getPart(0);
    for (size_t part : llvm::seq<size_t>(1, parts))
      combined = apply<Op>(b, combined, getPart(part));
    values = combined;
    length = next;
  }
  return values;
}

} // namespace hlogpu

#endif // HLOGPU_LIB_CONVERSION_LINALGTOSCF_LANEOPS_H
