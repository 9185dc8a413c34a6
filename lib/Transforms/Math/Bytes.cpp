// Unpacks quantised weights a word at a time, where a GPU would take each word apart.
//
// The instruction that converts a byte to a float runs at an eighth of the rate of an addition. But
// put into the low bits of a float whose neighbours are one apart, a byte is a float already, and a
// subtraction does the rest.

#include "FloatBuilder.h"

#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/Matchers.h"

using namespace mlir;
using namespace hlogpu;

static Value splat(FloatBuilder &b, Value like, uint32_t word) {
  return createScalarOrSplatConstant(b, b.getLoc(), like.getType(), APInt(32, word));
}

/// Makes `count` words of each of the `first`. `pick` names the bytes of each, among the four of
/// that word and the four of the `second` beside it. That is one instruction.
static Value shuffleWords(FloatBuilder &b, Value first, Value second, int64_t count,
                          function_ref<std::array<int64_t, 4>(int64_t)> pick) {
  auto four = VectorType::get(4, b.getI8Type()), one = VectorType::get(1, b.getI32Type());
  auto getBytes = [&](Value words, int64_t number) {
    return b.make<vector::BitCastOp>(
        four, b.make<vector::BroadcastOp>(one, b.createOrFold<vector::ExtractOp>(words, number)));
  };
  SmallVector<Value> all;
  for (int64_t number : llvm::seq(cast<VectorType>(first.getType()).getNumElements()))
    for (int64_t i : llvm::seq(count)) {
      Value own = getBytes(first, number);
      Value word =
          b.make<vector::ShuffleOp>(own, getBytes(second, number), ArrayRef<int64_t>(pick(i)));
      all.push_back(b.make<vector::ExtractOp>(b.make<vector::BitCastOp>(one, word), 0));
    }
  return b.make<vector::FromElementsOp>(VectorType::get(std::ssize(all), b.getI32Type()), all);
}

/// Makes each byte of the `words` the lowest of an element of `to`, which has `top` as its
/// highest. Returns words again.
static Value spread(FloatBuilder &b, Value words, VectorType to, uint8_t top) {
  using Bytes = std::array<int64_t, 4>;
  int64_t bytes = to.getElementTypeBitWidth() / 8;
  return shuffleWords(b, words, splat(b, words, top), bytes, [&](int64_t i) {
    return bytes == 4 ? Bytes{i, 5, 5, 4} : Bytes{2 * i, 4, 2 * i + 1, 4};
  });
}

/// A bf16 has room for only seven bits. Put into 128, those are added to it, while the top bit
/// doubles it, and so takes another 128 off the difference.
static Value convertToBFloat(FloatBuilder &b, Value words, VectorType to) {
  Value pairs = spread(b, words, to, 0x43);
  auto getTerm = [&](uint32_t mask) {
    return b.make<vector::BitCastOp>(to, b.make<arith::AndIOp>(pairs, splat(b, pairs, mask)));
  };
  Value low = getTerm(0x7f7f7f7f);
  return b.make<arith::SubFOp>(low, getTerm(0x7f807f80));
}

static Value convert(FloatBuilder &b, Value words, bool isSigned, VectorType to) {
  Type element = to.getElementType();
  if (element.isBF16() && isSigned)
    return convertToBFloat(b, words, to);
  if (element.isBF16())
    return b.make<arith::TruncFOp>(to, convert(b, words, isSigned, to.clone(b.getF32Type())));
  if (isSigned)
    words = b.make<arith::XOrIOp>(words, splat(b, words, 0x80808080));
  Value biased = b.make<vector::BitCastOp>(to, spread(b, words, to, element.isF16() ? 0x64 : 0x4b));
  Attribute bias = b.getFloatAttr(element, (element.isF16() ? 0x1p10 : 0x1p23) + 128 * isSigned);
  return b.make<arith::SubFOp>(biased, b.make<arith::ConstantOp>(DenseElementsAttr::get(to, bias)));
}

static bool fillsWords(VectorType type, unsigned width) {
  return type && type.getRank() == 1 && type.getNumElements() % 4 == 0 &&
         type.getElementType().isInteger(width);
}

static Value toWords(FloatBuilder &b, Value vector) {
  auto type = cast<VectorType>(vector.getType());
  int64_t words = type.getNumElements() * type.getElementTypeBitWidth() / 32;
  return b.createOrFold<vector::BitCastOp>(VectorType::get(words, b.getI32Type()), vector);
}

static void expandConversion(FloatBuilder &b, Operation *op) {
  Value result = op->getResult(0);
  // Every float holds every byte, so there is nothing to round on the way.
  if (result.hasOneUse() && isa<arith::ExtFOp>(*result.user_begin()))
    result = result.user_begin()->getResult(0);
  auto to = cast<VectorType>(result.getType());
  if (isa<BFloat16Type, Float16Type, Float32Type>(to.getElementType()))
    result.replaceAllUsesWith(
        convert(b, toWords(b, op->getOperand(0)), isa<arith::SIToFPOp>(op), to));
}

/// The bytes whose low four bits are all that a conversion to floats reads; null if it reads more.
static Value findNibbles(Operation *op, bool &isSigned) {
  auto hasOperand = [](Operation *user, int64_t number) {
    APInt value;
    return user && matchPattern(user->getOperand(1), m_ConstantInt(&value)) && value == number;
  };
  Value x = op->getOperand(0);
  auto down = x.getDefiningOp<arith::ShRSIOp>();
  auto up = down ? down.getLhs().getDefiningOp<arith::ShLIOp>() : nullptr;
  if ((isSigned = isa<arith::SIToFPOp>(op) && hasOperand(down, 4) && hasOperand(up, 4)))
    return up.getLhs();
  auto mask = x.getDefiningOp<arith::AndIOp>();
  return hasOperand(mask, 15) ? mask.getLhs() : Value();
}

/// Two nibbles become 16-bit floats with a shuffle, a mask and a subtraction. The shuffle also
/// takes them from the two halves of one byte.
void hlogpu::expandNibbles(Operation *op) {
  if (!isa<arith::SIToFPOp, arith::UIToFPOp>(op))
    return;
  auto to = dyn_cast<VectorType>(op->getResult(0).getType());
  bool isSigned = false;
  Value bytes = findNibbles(op, isSigned);
  if (!bytes || !fillsWords(dyn_cast<VectorType>(bytes.getType()), 8) ||
      !isa<BFloat16Type, Float16Type>(to.getElementType()))
    return;
  auto shift = bytes.getDefiningOp<arith::ShRUIOp>();
  auto twice = shift ? shift.getLhs().getDefiningOp<vector::ShuffleOp>() : nullptr;
  DenseIntElementsAttr amounts;
  bool isPacked = twice && fillsWords(twice.getV1VectorType(), 8) &&
                  matchPattern(shift.getRhs(), m_Constant(&amounts)) &&
                  twice.getV1VectorType().getNumElements() * 2 == to.getNumElements() &&
                  llvm::all_of(llvm::enumerate(twice.getMask(), amounts), [](auto lane) {
                    auto [i, source, amount] = lane;
                    return source == int64_t(i / 2) && amount == i % 2 * 4;
                  });
  FloatBuilder b(op);
  Value words = toWords(b, isPacked ? twice.getV1() : bytes), pairs;
  if (isPacked) {
    Value high = b.make<arith::ShRUIOp>(words, splat(b, words, 4));
    pairs =
        shuffleWords(b, words, high, 4, [](int64_t i) { return std::array{i, i, i + 4, i + 4}; });
  } else {
    pairs = spread(b, words, to, 0);
  }
  bool isHalf = to.getElementType().isF16();
  uint32_t bias = (isHalf ? 0x6400 : 0x4300) + 8 * isSigned;
  pairs = b.make<arith::AndIOp>(pairs, splat(b, pairs, 0x000f000f));
  Value biases = splat(b, pairs, bias << 16 | bias);
  Value biased = b.make<vector::BitCastOp>(to, b.make<arith::XOrIOp>(pairs, biases));
  op->getResult(0).replaceAllUsesWith(
      b.make<arith::SubFOp>(biased, b.createOrFold<vector::BitCastOp>(to, biases)));
}

/// The words of a function of each of the `numbers`.
static Value mapToWords(FloatBuilder &b, DenseIntElementsAttr numbers,
                        function_ref<APInt(const APInt &)> function) {
  return toWords(b,
                 b.make<arith::ConstantOp>(numbers.mapValues(numbers.getElementType(), function)));
}

/// The top bits are added apart, so that no carry leaves an element.
static Value add(FloatBuilder &b, Value words, Value terms) {
  Value tops = splat(b, words, 0x80808080), rest = splat(b, words, 0x7f7f7f7f);
  Value left = b.make<arith::AndIOp>(words, rest);
  Value low = b.make<arith::AddIOp>(left, b.make<arith::AndIOp>(terms, rest));
  return b.make<arith::XOrIOp>(low,
                               b.make<arith::AndIOp>(b.make<arith::XOrIOp>(words, terms), tops));
}

/// Shifts the words by each distinct amount, and keeps the bits that stay in their own elements.
static Value shift(FloatBuilder &b, Value words, DenseIntElementsAttr amounts, bool isLeft) {
  Value all = splat(b, words, 0);
  for (const APInt &amount : llvm::SmallSetVector<APInt, 4>(amounts.begin(), amounts.end())) {
    Value kept = mapToWords(b, amounts, [&](const APInt &own) {
      APInt bits(own.getBitWidth(), own == amount ? -1 : 0, /*isSigned=*/true);
      return isLeft ? bits.shl(own) : bits.lshr(own);
    });
    Value distance = splat(b, words, amount.getLimitedValue(amount.getBitWidth()));
    Value moved =
        isLeft ? b.make<arith::ShLIOp>(words, distance) : b.make<arith::ShRUIOp>(words, distance);
    all = b.make<arith::OrIOp>(all, b.make<arith::AndIOp>(moved, kept));
  }
  return all;
}

static Value applyToWords(FloatBuilder &b, Operation *op, DenseIntElementsAttr numbers) {
  Value words = toWords(b, op->getOperand(0));
  if (isa<arith::AddIOp, arith::SubIOp>(op))
    return add(b, words, mapToWords(b, numbers, [&](const APInt &number) {
                 return isa<arith::AddIOp>(op) ? number : -number;
               }));
  words = shift(b, words, numbers, isa<arith::ShLIOp>(op));
  if (!isa<arith::ShRSIOp>(op))
    return words;
  auto getSign = [](const APInt &amount) { return APInt::getSignMask(8).lshr(amount); };
  words = b.make<arith::XOrIOp>(words, mapToWords(b, numbers, getSign));
  return add(b, words,
             mapToWords(b, numbers, [&](const APInt &amount) { return -getSign(amount); }));
}

/// As between the two halves of a byte, by the row.
static void expandSelect(arith::SelectOp op) {
  auto type = dyn_cast<VectorType>(op.getType());
  auto same = op.getCondition().getDefiningOp<vector::BroadcastOp>();
  if (!same || !same.getSourceType().isInteger(1) || !fillsWords(type, 8))
    return;
  FloatBuilder b(op);
  Value yes = toWords(b, op.getTrueValue()), no = toWords(b, op.getFalseValue());
  op.replaceAllUsesWith(b.make<vector::BitCastOp>(type, b.select(same.getSource(), yes, no)));
}

void hlogpu::expandOnWords(Operation *op) {
  if (auto select = dyn_cast<arith::SelectOp>(op))
    return expandSelect(select);
  bool isShift = isa<arith::ShLIOp, arith::ShRUIOp>(op);
  if (!isShift && !isa<arith::ShRSIOp, arith::AddIOp, arith::SubIOp, arith::ExtUIOp,
                       arith::SIToFPOp, arith::UIToFPOp>(op))
    return;
  auto from = dyn_cast<VectorType>(op->getOperand(0).getType());
  if (!fillsWords(from, 8) && !(isShift && fillsWords(from, 16)))
    return;
  FloatBuilder b(op);
  if (isa<arith::SIToFPOp, arith::UIToFPOp>(op))
    return expandConversion(b, op);
  auto to = cast<VectorType>(op->getResult(0).getType());
  Value words;
  if (DenseIntElementsAttr numbers;
      op->getNumOperands() == 2 && matchPattern(op->getOperand(1), m_Constant(&numbers)))
    words = applyToWords(b, op, numbers);
  else if (isa<arith::ExtUIOp>(op) && to.getElementType().isInteger(16))
    words = spread(b, toWords(b, op->getOperand(0)), to, 0);
  if (words)
    op->getResult(0).replaceAllUsesWith(b.make<vector::BitCastOp>(to, words));
}
