//===- RadixLayout.cpp - The tiles of a radix sort, and whether it pays ---===//

#include "RadixLayout.h"
#include "RowSorter.h"

#include "HloGpu/Schedule/SortLimits.h"

using namespace mlir;
using namespace hlogpu;
using llvm::divideCeilSigned;

RadixLayout::RadixLayout(kernel::SortOp op, const TargetInfo &target)
    : length(getSizes(op.getOperand(0)).back()),
      rows(llvm::product_of(getSizes(op.getOperand(0)).drop_back())), compared(findCompared(op)),
      moved(compared) {
  for (OpResult result : op.getResults())
    if (!result.use_empty() && !llvm::is_contained(moved, result.getResultNumber()))
      moved.push_back(result.getResultNumber());
  for (unsigned number : moved)
    bytes += kernel::getBufferType(op.getType(number)).getElementTypeBitWidth() / 8;
  // Integers need no registers for their keys beside their own.
  if (bytes <= 4 && llvm::all_of(compared, [&](unsigned number) {
        return getElementTypeOrSelf(op.getType(number)).isInteger();
      }))
    residentBlocks = 4;
  // Long tiles make long runs to store. They shrink until they fill a whole number of waves.
  constexpr int64_t kFewestHeld = 4, kMostHeld = 32, kHeldBytes = 256;
  int64_t room = std::min(target.maxTileBytes * 3 / 4 / kDigits, kHeldBytes);
  int64_t most = std::min(kMostHeld, room / std::max<int64_t>(bytes, 1));
  if (most < 1 || rows * length < 1)
    return;
  int64_t threads = residentBlocks * target.sms * kDigits;
  int64_t waves = divideCeilSigned(rows * length, most * threads);
  held = std::clamp(divideCeilSigned(rows * length, waves * threads), std::min(kFewestHeld, most),
                    most);
  tiles = divideCeilSigned(length, held * kDigits);
  held = divideCeilSigned(length, tiles * kDigits);
}

bool hlogpu::canSortByRadix(kernel::SortOp sort, const TargetInfo &target) {
  int64_t size = RadixLayout(sort, target).getSize();
  return target.isGpu() && size > 0 && llvm::isInt<32>(size) && !sort->use_empty() &&
         SortKey::find(sort.getComparator().front());
}

bool hlogpu::prefersRadix(kernel::SortOp sort, const TargetInfo &target) {
  RadixLayout layout(sort, target);
  if (!canSortByRadix(sort, target) ||
      RowSorter::prefersSelection(layout.length, getSizes(sort.getResult(0)).back()))
    return false;
  std::optional<SortKey> key = SortKey::find(sort.getComparator().front());

  // Times are multiples of that for copying a word at each position, as measured on an H200.
  constexpr double kNetwork = 3.5, kMerge = 1, kGather = 2, kRank = 0.6, kMove = 1.5;
  double copy = 8 * double(layout.getSize()) / target.bytesPerMicrosecond,
         launch = target.launchMicroseconds;
  double rounds = std::ceil(double(key->getBits()) / kDigitBits);
  double radix = rounds * (copy * (kRank + kMove * double(layout.bytes) / 4) + 2.7 * launch);

  bool isAlone = layout.moved.size() == 1 && (key->determines(layout.moved[0]) ||
                                              key->hasCodes(layout.moved[0], layout.length));
  unsigned bits = key->getBits() + (isAlone ? 0 : llvm::Log2_64_Ceil(layout.length));
  SmallVector<Type> words(llvm::divideCeil(bits, 32), IntegerType::get(sort.getContext(), 32));
  int64_t runs = divideCeilSigned(layout.length, getLongestShortSort(words, target));
  double merges = llvm::Log2_64_Ceil(runs);
  double merging =
      copy * (double(words.size()) * (kNetwork + kMerge * merges) + (isAlone ? 0 : kGather)) +
      (7 * double(words.size()) + 3.5 * merges) * launch;
  return runs > 1 && radix < merging;
}
