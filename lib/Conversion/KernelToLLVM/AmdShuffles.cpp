#include "AmdShuffles.h"

#include "HloGpu/Dialect/Kernel/Hints.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/LLVMIR/ROCDLDialect.h"
#include "mlir/Dialect/Utils/StaticValueUtils.h"

using namespace mlir;

namespace {

constexpr int64_t kRow = 16;

/// The controls of DPP. The first four take a distance or a mask in their low bits.
enum Control : uint16_t {
  kRowDown = 0x100,
  kRowUp = 0x110,
  kRowRotate = 0x120,
  kRowXor = 0x160,
  kWaveDown = 0x130,
  kWaveUp = 0x138,
  kRowMirror = 0x140,
  kHalfRowMirror = 0x141,
};

class Shuffler {
public:
  Shuffler(gpu::ShuffleOp op, amdgpu::Chipset chip) : b(op.getLoc(), op), op(op), chip(chip) {}

  /// Null where no such instructions serve.
  Value build(Value x, int64_t offset);

private:
  bool isRdna() const { return chip.majorVersion >= 10; }
  Value word(int64_t value) { return arith::ConstantIntOp::create(b, value, 32); }
  /// Whether the lane's number is below `limit` in each `span` of lanes.
  Value isBelow(int64_t span, int64_t limit);
  /// A lane without a source keeps its own value, or gets 0 if `isAnyValue`, which takes no copy.
  Value move(Value x, int64_t control, bool isAnyValue = true) {
    constexpr unsigned kAll = 0xf;
    return ROCDL::DPPUpdateOp::create(b, x.getType(), isAnyValue ? word(0) : x, x, control, kAll,
                                      kAll, isAnyValue);
  }
  Value swapRows(Value x);
  Value swapHalves(Value x);
  Value exchange(Value x, int64_t mask);
  Value shift(Value x, int64_t distance, bool isUp);

  ImplicitLocOpBuilder b;
  gpu::ShuffleOp op;
  amdgpu::Chipset chip;
};

} // namespace

Value Shuffler::isBelow(int64_t span, int64_t limit) {
  Value thread = gpu::ThreadIdOp::create(b, gpu::Dimension::x);
  Value place = arith::AndIOp::create(b, thread, arith::ConstantIndexOp::create(b, span - 1));
  return arith::CmpIOp::create(b, arith::CmpIPredicate::ult, place,
                               arith::ConstantIndexOp::create(b, limit));
}

Value Shuffler::swapRows(Value x) {
  // A swizzle has three masks of five bits: and, or and xor.
  constexpr int64_t kSwizzle = kRow << 10 | 0x1f;
  if (!isRdna())
    return ROCDL::DsSwizzleOp::create(b, x.getType(), x, word(kSwizzle));
  return ROCDL::PermlaneX16Op::create(b, x.getType(), x, x, word(0x76543210),
                                      word(int32_t(0xfedcba98)), /*fi=*/false,
                                      /*boundControl=*/false);
}

/// The instruction trades the upper half of its first operand for the lower half of its second.
Value Shuffler::swapHalves(Value x) {
  auto type = LLVM::LLVMStructType::getLiteral(b.getContext(), {x.getType(), x.getType()});
  Value both = ROCDL::Permlane32SwapOp::create(b, type, x, x, /*fi=*/false, /*boundControl=*/false);
  Value lower = LLVM::ExtractValueOp::create(b, both, 0);
  Value upper = LLVM::ExtractValueOp::create(b, both, 1);
  return arith::SelectOp::create(b, isBelow(4 * kRow, 2 * kRow), upper, lower);
}

Value Shuffler::exchange(Value x, int64_t mask) {
  if (mask >= 2 * kRow)
    return chip == amdgpu::Chipset(9, 5, 0) ? exchange(swapHalves(x), mask % (2 * kRow)) : Value();
  if (mask >= kRow)
    return exchange(swapRows(x), mask % kRow);
  if (mask == 0)
    return x;
  if (isRdna())
    return move(x, kRowXor + mask);
  if (mask >= 12)
    return exchange(move(x, kRowMirror), mask ^ 15);
  if (mask >= 8)
    return exchange(move(x, kRowRotate + 8), mask ^ 8);
  if (mask >= 4)
    return exchange(move(x, kHalfRowMirror), mask ^ 7);
  // Two bits for each lane of a quad name its source.
  constexpr int64_t kIdentity = 0b11'10'01'00, kEach = 0b01'01'01'01;
  return move(x, kIdentity ^ (mask * kEach));
}

Value Shuffler::shift(Value x, int64_t distance, bool isUp) {
  if (distance == 0 || distance >= kRow)
    return {};
  if (op->hasAttr(hlogpu::kernel::kInRowAttr))
    return move(x, (isUp ? kRowUp : kRowDown) + distance);
  if (!isRdna())
    return distance == 1 ? move(x, isUp ? kWaveUp : kWaveDown, /*isAnyValue=*/false) : Value();
  // The lanes that a rotation takes round the end of their row first get the other row's values.
  Value other = swapRows(x), isLow = isBelow(kRow, isUp ? kRow - distance : distance);
  Value mixed = arith::SelectOp::create(b, isLow, isUp ? x : other, isUp ? other : x);
  Value moved = move(mixed, kRowRotate + (isUp ? distance : kRow - distance));
  isLow = isBelow(2 * kRow, isUp ? distance : 2 * kRow - distance);
  return arith::SelectOp::create(b, isLow, isUp ? x : moved, isUp ? moved : x);
}

Value Shuffler::build(Value x, int64_t offset) {
  if (op.getMode() == gpu::ShuffleMode::IDX)
    return ROCDL::ReadlaneOp::create(b, x.getType(), x, word(offset));
  return op.getMode() == gpu::ShuffleMode::XOR
             ? exchange(x, offset)
             : shift(x, offset, op.getMode() == gpu::ShuffleMode::UP);
}

void hlogpu::lowerAmdShuffles(Operation *kernels, amdgpu::Chipset chip) {
  int64_t warpSize = chip.majorVersion >= 10 ? 2 * kRow : 4 * kRow;
  kernels->walk([&](gpu::ShuffleOp op) {
    std::optional<int64_t> offset = getConstantIntValue(op.getOffset());
    if (!offset || *offset < 0 || *offset >= warpSize || !op.getValid().use_empty() ||
        !op.getValue().getType().isInteger(32) || getConstantIntValue(op.getWidth()) != warpSize)
      return;
    if (Value result = Shuffler(op, chip).build(op.getValue(), *offset)) {
      op.getShuffleResult().replaceAllUsesWith(result);
      op.erase();
    }
  });
}
