// Ops that make or move elements at positions known at compile time.

#include "HloGpu/Semantics/TensorBuilder.h"

#include "HloGpu/Semantics/Lowering.h"

#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Dialect/UB/IR/UBOps.h"

using namespace mlir;
using namespace hlogpu;
using namespace hlogpu::hlo;

namespace {

Values same(ValueRange elements) { return elements; }

Values lowerConstant(TensorBuilder &b, ConstantOp op, ConstantOp::Adaptor) {
  auto values = cast<DenseElementsAttr>(op.getValue());
  auto type = cast<ShapedType>(lowerType(op.getType()));
  return {b.make<arith::ConstantOp>(values.bitcast(type.getElementType()).reshape(type))};
}

Values lowerIota(TensorBuilder &b, IotaOp op, IotaOp::Adaptor) {
  ArrayRef<int64_t> sizes = getSizes(op);
  Type counter = b.getIntegerType(llvm::isInt<32>(sizes[op.getIotaDimension()]) ? 32 : 64);
  return b.tabulate(sizes, {}, [&](ValueRange) {
    Value position = b.make<arith::IndexCastOp>(counter, b.index(b.loop(op.getIotaDimension())));
    return Values{b.convert(position, counter, op.getType().getElementType())};
  });
}

Values lowerBroadcast(TensorBuilder &b, BroadcastInDimOp op, BroadcastInDimOp::Adaptor in) {
  Read read{in.getOperand(), {}};
  for (auto [size, dim] : llvm::zip_equal(getSizes(read.tensor), op.getBroadcastDimensions()))
    read.indices.push_back(size == getSizes(op)[dim] ? b.loop(dim) : b.getAffineConstantExpr(0));
  return b.tabulate(getSizes(op), read, same);
}

Values lowerReshape(TensorBuilder &b, ReshapeOp op, ReshapeOp::Adaptor in) {
  return {b.reshape(in.getOperand(), getSizes(op))};
}

Values lowerTranspose(TensorBuilder &b, TransposeOp op, TransposeOp::Adaptor in) {
  return {b.transpose(in.getOperand(), op.getPermutation())};
}

Values lowerReverse(TensorBuilder &b, ReverseOp op, ReverseOp::Adaptor in) {
  ArrayRef<int64_t> sizes = getSizes(op);
  Read read{in.getOperand(), b.loops(sizes.size())};
  for (int64_t dim : op.getDimensions())
    read.indices[dim] = sizes[dim] - 1 - b.loop(dim);
  return b.tabulate(sizes, read, same);
}

Values lowerSlice(TensorBuilder &b, SliceOp op, SliceOp::Adaptor in) {
  return {b.slice(in.getOperand(), op.getStartIndices(), getSizes(op), op.getStrides())};
}

Values lowerConcatenate(TensorBuilder &b, ConcatenateOp op, ConcatenateOp::Adaptor in) {
  Values pieces(llvm::make_filter_range(
      in.getInputs(), [](Value piece) { return !llvm::is_contained(getSizes(piece), 0); }));
  return {pieces.size() == 1 ? pieces[0] : b.make<tensor::ConcatOp>(op.getDimension(), pieces)};
}

Values lowerPad(TensorBuilder &b, PadOp op, PadOp::Adaptor in) {
  Window window;
  for (auto [low, high, interior] :
       llvm::zip_equal(op.getEdgePaddingLow(), op.getEdgePaddingHigh(), op.getInteriorPadding()))
    window.push_back({.padLow = low, .padHigh = high, .baseDilation = interior + 1});
  return b.tabulate(getSizes(op), Read{in.getPaddingValue(), {}}, [&](ValueRange fill) {
    return b.extractPadded(in.getOperand(), b.loops(window.size()), window, fill);
  });
}

/// Between types of different widths; the narrow side's last dimension starts at the low bits.
Values lowerBitcastConvert(TensorBuilder &b, BitcastConvertOp op, BitcastConvertOp::Adaptor in) {
  Type from = getElementTypeOrSelf(in.getOperand()), to = lowerType(op.getType().getElementType());
  IntegerType fromBits = b.getIntegerType(std::max(8U, getBitWidth(from)));
  IntegerType toBits = b.getIntegerType(std::max(8U, getBitWidth(to)));
  ArrayRef<int64_t> sizes = getSizes(op);
  if (fromBits.getWidth() > toBits.getWidth())
    return b.tabulate(sizes, b.readInPlace(in.getOperand()), [&](ValueRange whole) {
      Value shift = b.index(b.loop(sizes.size() - 1) * toBits.getWidth());
      shift = b.make<arith::IndexCastOp>(fromBits, shift);
      Value part = b.make<arith::ShRUIOp>(b.bitcast(whole[0], fromBits), shift);
      return Values{b.bitcast(b.make<arith::TruncIOp>(toBits, part), to)};
    });

  SmallVector<Read> reads(getSizes(in.getOperand()).back(),
                          {in.getOperand(), b.loops(sizes.size())});
  for (auto [position, read] : llvm::enumerate(reads))
    read.indices.push_back(b.getAffineConstantExpr(static_cast<int64_t>(position)));
  return b.tabulate(sizes, reads, [&](ValueRange parts) {
    Value whole = b.number(toBits, 0), width = b.number(toBits, fromBits.getWidth());
    for (Value part : llvm::reverse(parts)) {
      whole = b.make<arith::ShLIOp>(whole, width);
      whole =
          b.make<arith::OrIOp>(whole, b.make<arith::ExtUIOp>(toBits, b.bitcast(part, fromBits)));
    }
    return Values{b.bitcast(whole, to)};
  });
}

/// On a static tensor it only says that the elements past the size do not matter.
Values lowerSetSize(TensorBuilder &b, SetDimensionSizeOp op, SetDimensionSizeOp::Adaptor in) {
  return b.tabulate(getSizes(op), b.readInPlace(in.getOperands()), [&](ValueRange x) {
    Value position = b.make<arith::IndexCastOp>(x[1].getType(), b.index(b.loop(op.getDimension())));
    Value isLive = b.cmp(arith::CmpIPredicate::slt, position, x[1]);
    return Values{b.select(isLive, x[0], b.make<ub::PoisonOp>(x[0].getType()))};
  });
}

Values lowerMap(TensorBuilder &b, MapOp op, MapOp::Adaptor in) {
  return b.tabulate(getSizes(op), b.readInPlace(in.getInputs()),
                    [&](ValueRange x) { return b.apply(op.getComputation(), x); });
}

} // namespace

void hlogpu::addShapeLowerings(Lowerings &table) {
  addLowering<BitcastConvertOp, lowerBitcastConvert>(table);
  addLowering<BroadcastInDimOp, lowerBroadcast>(table);
  addLowering<ConcatenateOp, lowerConcatenate>(table);
  addLowering<ConstantOp, lowerConstant>(table);
  addLowering<IotaOp, lowerIota>(table);
  addLowering<MapOp, lowerMap>(table);
  addLowering<PadOp, lowerPad>(table);
  addLowering<ReshapeOp, lowerReshape>(table);
  addLowering<ReverseOp, lowerReverse>(table);
  addLowering<SetDimensionSizeOp, lowerSetSize>(table);
  addLowering<SliceOp, lowerSlice>(table);
  addLowering<TransposeOp, lowerTranspose>(table);
}
