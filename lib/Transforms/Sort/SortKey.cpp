#include "SortKey.h"

#include "mlir/IR/IRMapping.h"

#include <bit>
#include <map>

using namespace mlir;
using namespace hlogpu;
using Int = arith::CmpIPredicate;
using Float = arith::CmpFPredicate;

Value hlogpu::evaluate(SortBuilder &b, Value wanted, ValueRange first, ValueRange second) {
  Block *comparator = wanted.getParentBlock();
  IRMapping mapping;
  mapping.map(comparator->getArguments(), llvm::concat<Value>(first, second));
  for (Operation &op : comparator->without_terminator())
    b.clone(op, mapping);
  return mapping.lookup(wanted);
}

SmallVector<unsigned> hlogpu::findCompared(kernel::SortOp sort) {
  Region &comparator = sort.getComparator();
  return llvm::filter_to_vector(llvm::seq(sort.getNumOperands()), [&](unsigned number) {
    return !comparator.getArgument(number).use_empty() ||
           !comparator.getArgument(sort.getNumOperands() + number).use_empty();
  });
}

/// One zero and one NaN, as NumPy and JAX sort them.
static Value canonicalize(SortBuilder &b, Value x) {
  Value zero = b.like(x, 0), nan = b.real(x.getType(), std::numeric_limits<double>::quiet_NaN());
  Value number = b.select(b.cmp(Float::OEQ, x, zero), zero, x);
  return b.select(b.cmp(Float::UNE, x, x), nan, number);
}

static int64_t getSignBit(Value x) { return int64_t(uint64_t(1) << (getWidth(x) - 1)); }

/// Gives one number to the values that are the same function of either set of a comparator.
class SortKey::Shapes {
public:
  struct Shape {
    size_t number;
    /// Bit 0 if it depends on the first set, bit 1 if on the second.
    unsigned sides;
  };

  explicit Shapes(Block &comparator) {
    unsigned count = comparator.getNumArguments() / 2;
    for (BlockArgument argument : comparator.getArguments())
      shapes[argument] = {getNumber({argument.getArgNumber() % count}),
                          argument.getArgNumber() < count ? 1U : 2U};
    add(comparator);
  }

  void add(Block &block) {
    for (Operation &op : block) {
      std::vector<size_t> key{size_t(op.getName().getAsOpaquePointer()),
                              size_t(op.getPropertiesAsAttribute().getAsOpaquePointer())};
      unsigned sides = op.getNumRegions() ? 3 : 0;
      for (Value operand : op.getOperands()) {
        key.push_back(shapes[operand].number);
        sides |= shapes[operand].sides;
      }
      for (Value result : op.getResults()) {
        key.push_back(size_t(result.getType().getAsOpaquePointer()));
        shapes[result] = {getNumber(key), sides};
      }
    }
  }

  Shape operator[](Value value) const { return shapes.at(value); }

private:
  size_t getNumber(const std::vector<size_t> &key) {
    return numbers.try_emplace(key, numbers.size()).first->second;
  }

  std::map<std::vector<size_t>, size_t> numbers;
  DenseMap<Value, Shape> shapes;
};

std::optional<SortKey> SortKey::findSimple(Value result, Shapes &shapes) {
  Operation *verdict = result.getDefiningOp();
  SortKey key;
  if (auto integers = dyn_cast_or_null<arith::CmpIOp>(verdict)) {
    if (!llvm::is_contained({Int::slt, Int::sgt, Int::ult, Int::ugt}, integers.getPredicate()))
      return std::nullopt;
    key.isSigned = llvm::is_contained({Int::slt, Int::sgt}, integers.getPredicate());
    key.isDescending = llvm::is_contained({Int::sgt, Int::ugt}, integers.getPredicate());
  } else {
    // These are an order only without NaNs, which may therefore go anywhere.
    auto floats = dyn_cast_or_null<arith::CmpFOp>(verdict);
    if (!floats || !llvm::is_contained({Float::OLT, Float::OGT}, floats.getPredicate()))
      return std::nullopt;
    key.isSigned = true;
    key.isDescending = floats.getPredicate() == Float::OGT;
  }

  Value first = verdict->getOperand(0), second = verdict->getOperand(1);
  if (shapes[first].sides == 2) {
    std::swap(first, second);
    key.isDescending = !key.isDescending;
  }
  if (shapes[first].sides != 1 || shapes[second].sides != 2 || first.getType().isIndex() ||
      getWidth(first) > 64 || shapes[first].number != shapes[second].number)
    return std::nullopt;
  key.value = first;
  return key;
}

/// `x < y or (x == y and ...)`.
std::optional<SortKey> SortKey::findComposite(Value verdict, Shapes &shapes) {
  auto either = verdict.getDefiningOp<arith::OrIOp>();
  if (!either)
    return findSimple(verdict, shapes);
  auto both = either.getRhs().getDefiningOp<arith::AndIOp>();
  std::optional<SortKey> key = findSimple(either.getLhs(), shapes);
  if (!both || !key)
    return std::nullopt;
  Operation *tie = both.getLhs().getDefiningOp();
  auto integers = dyn_cast_or_null<arith::CmpIOp>(tie);
  auto floats = dyn_cast_or_null<arith::CmpFOp>(tie);
  if (!(integers && integers.getPredicate() == Int::eq) &&
      !(floats && floats.getPredicate() == Float::OEQ))
    return std::nullopt;
  Shapes::Shape x = shapes[tie->getOperand(0)], y = shapes[tie->getOperand(1)];
  std::optional<SortKey> next = findComposite(both.getRhs(), shapes);
  if (!next || x.number != y.number || x.number != shapes[key->value].number ||
      x.sides * y.sides != 2 || key->getBits() + next->getBits() > 64)
    return std::nullopt;
  key->next = std::make_shared<SortKey>(std::move(*next));
  return key;
}

void SortKey::findSource(Block &comparator, Shapes &shapes) {
  for (BlockArgument x : comparator.getArguments().take_front(comparator.getNumArguments() / 2)) {
    bool isTotal = false, mergesEquals = false;
    Block models;
    if (isa<FloatType>(x.getType()) && isSigned) {
      SortBuilder b(x.getLoc(), x.getContext());
      b.setInsertionPointToEnd(&models);
      Value total = getTotalOrderKey(b, x), canonical = getTotalOrderKey(b, canonicalize(b, x));
      shapes.add(models);
      isTotal = shapes[total].number == shapes[value].number;
      mergesEquals = x == value || shapes[canonical].number == shapes[value].number;
    }
    if (x == value || isTotal || mergesEquals) {
      source = x.getArgNumber();
      element = x.getType();
      isCanonical = mergesEquals;
    }
  }
}

std::optional<SortKey> SortKey::find(Block &comparator) {
  Shapes shapes(comparator);
  std::optional<SortKey> key = findComposite(comparator.back().getOperand(0), shapes);
  if (key && !key->next)
    key->findSource(comparator, shapes);
  return key;
}

Value SortKey::compute(SortBuilder &b, ValueRange elements) const {
  Value key = evaluate(b, value, elements, elements);
  if (isa<FloatType>(key.getType()))
    key = getTotalOrderKey(b, canonicalize(b, key));
  key = b.flip(key, (isSigned ? getSignBit(key) : 0) ^ -int64_t(isDescending));
  if (!next)
    return key;
  unsigned width = std::bit_ceil(std::max(getBits(), 8U));
  Value high = b.resize(key, width), low = b.resize(next->compute(b, elements), width);
  return b.make<arith::OrIOp>(b.make<arith::ShLIOp>(high, b.like(high, next->getBits())), low);
}

Value SortKey::recover(SortBuilder &b, Value key) const {
  key = b.flip(key, (isSigned ? getSignBit(key) : 0) ^ -int64_t(isDescending));
  return isa<FloatType>(element) ? b.bitcast(getTotalOrderKey(b, key), element) : key;
}

int64_t SortKey::getSpare() const {
  return (int64_t(1) << (cast<FloatType>(element).getFPMantissaWidth() - 1)) - 1;
}

bool SortKey::hasCodes(unsigned operand, int64_t length) const {
  return source == operand && isCanonical && !isDescending && getWidth(value) >= 32 &&
         length < getSpare();
}

// The keys of f32 are 0x007fffff for -inf, 0x80000000 for 0 and 0xff800000 for inf. The negative
// numbers move down to start at 0, the zeros take the room that this leaves, and the NaNs that
// above inf.
Value SortKey::encode(SortBuilder &b, Value key, Value position) const {
  position = b.resize(position, getWidth(key));
  Value zero = b.like(key, getSignBit(key)), firstNan = b.like(key, -getSpare());
  Value moved = b.plus(b.select(b.less(key, zero), key, b.add(zero, position)), -getSpare());
  Value kept = b.select(b.less(key, firstNan), key, b.add(firstNan, position));
  return b.select(b.less(zero, key), kept, moved);
}

Value SortKey::decode(SortBuilder &b, Value code, Value rows) const {
  Value zero = b.like(code, getSignBit(code)), moved = b.plus(code, getSpare());
  Value position = b.min(b.minus(moved, zero), moved);
  Value number = recover(b, b.select(b.less(code, zero), moved, code));
  return b.select(b.less(position, b.like(code, getSpare())), b.fetch(rows, position)[0], number);
}

std::pair<unsigned, unsigned> Packing::getLayout() const {
  unsigned positionBits = llvm::Log2_64_Ceil(length);
  if (keyBits < 32 && keyBits + positionBits <= 32)
    return {32, 32 - keyBits};
  return {keyBits <= 32 && positionBits <= 32 ? 64 : 0, 32};
}

Values Packing::pack(SortBuilder &b, Value key, Value position) const {
  auto [bits, shift] = getLayout();
  if (!bits)
    return {key, position};
  Value wide = b.resize(key, bits), high = b.make<arith::ShLIOp>(wide, b.like(wide, shift));
  return {b.make<arith::OrIOp>(high, b.resize(position, bits))};
}

Value Packing::getKey(SortBuilder &b, ValueRange item) const {
  auto [bits, shift] = getLayout();
  return bits ? b.resize(b.make<arith::ShRUIOp>(item[0], b.like(item[0], shift)), keyBits)
              : item[0];
}

Value Packing::getPosition(SortBuilder &b, ValueRange item) const {
  auto [bits, shift] = getLayout();
  if (!bits)
    return item[1];
  Value low = b.make<arith::AndIOp>(item[0], b.like(item[0], int64_t(llvm::maxUIntN(shift))));
  return b.resize(low, SortBuilder::getCountBits(length));
}
