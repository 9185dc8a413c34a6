#include "HloGpu/Dialect/Kernel/Shuffle.h"

#include "HloGpu/Dialect/Kernel/Hints.h"

#include "mlir/Dialect/Arith/IR/Arith.h"

using namespace mlir;

Value hlogpu::kernel::shuffle(ImplicitLocOpBuilder &b, Value value, gpu::ShuffleMode mode,
                              Value offset, int64_t warpSize, bool isInRow) {
  Value width = arith::ConstantIntOp::create(b, warpSize, 32);
  auto shuffleWord = [&](Value word) {
    auto op = gpu::ShuffleOp::create(b, word, offset, width, mode);
    if (isInRow)
      op->setAttr(kInRowAttr, b.getUnitAttr());
    return op.getShuffleResult();
  };
  unsigned size = value.getType().getIntOrFloatBitWidth();
  Type bitsType = b.getIntegerType(size), word = b.getI32Type();
  Value bits = b.createOrFold<arith::BitcastOp>(bitsType, value);
  if (size == 32) {
    bits = shuffleWord(bits);
  } else if (size < 32) {
    bits = arith::TruncIOp::create(b, bitsType, shuffleWord(arith::ExtUIOp::create(b, word, bits)));
  } else {
    Value shift = arith::ConstantIntOp::create(b, bitsType, 32);
    auto shuffleHalf = [&](Value half) -> Value {
      return arith::ExtUIOp::create(b, bitsType,
                                    shuffleWord(arith::TruncIOp::create(b, word, half)));
    };
    Value low = shuffleHalf(bits), high = shuffleHalf(arith::ShRUIOp::create(b, bits, shift));
    bits = arith::OrIOp::create(b, arith::ShLIOp::create(b, high, shift), low);
  }
  return b.createOrFold<arith::BitcastOp>(value.getType(), bits);
}
