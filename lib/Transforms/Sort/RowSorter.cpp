#include "RowSorter.h"

#include "HloGpu/Dialect/Kernel/KernelOps.h"
#include "HloGpu/Schedule/SortLimits.h"

#include <bit>

using namespace mlir;
using namespace hlogpu;
using llvm::divideCeilSigned;

/// Up to so many items are found by one reduction each.
constexpr int64_t kMaxRounds = 8;
/// Selecting groups first pays where a row is at least so many times what is needed of it.
constexpr int64_t kSparse = 16;
/// Sorting so many keys costs about as much as two launches.
constexpr int64_t kFewKeys = 1 << 18;

Value RowSorter::precedes(ValueRange first, ValueRange second) {
  if (order)
    return order(first, second);
  Value result;
  for (size_t word : llvm::reverse(llvm::seq(first.size()))) {
    Value x = first[word], y = second[word], isLess = b.less(x, y);
    result = result ? b.select(b.cmp(arith::CmpIPredicate::eq, x, y), result, isLess) : isLess;
  }
  return result;
}

Values RowSorter::getLastItem(ValueRange items) {
  return llvm::map_to_vector(getElementTypes(items), [&](Type type) { return b.number(type, -1); });
}

Values RowSorter::resize(const Values &items, int64_t length) {
  if (length == getLength(items))
    return items;
  if (length < getLength(items))
    return llvm::map_to_vector(items, [&](Value words) {
      return b.slice(words, {0, 0}, {getSizes(words)[0], length}, {1, 1});
    });
  return b.tabulate({rows, length}, {}, [&](ValueRange) {
    return b.guard(b.isBelow(b.loop(1), getLength(items)), getLastItem(items), [&]() -> Values {
      return llvm::map_to_vector(items, [&](Value words) { return b.extract(words, b.loops(2)); });
    });
  });
}

/// Keeps the first `needed` items of each tile.
Values RowSorter::sortTiles(const Values &items, int64_t tile, int64_t needed, bool bitonic) {
  int64_t tiles = getLength(items) / tile;
  Values inputs = b.reshapeAll(items, {rows * tiles, tile});
  auto op = kernel::ShortSortOp::create(b, ValueRange(inputs).getTypes(), inputs, needed, bitonic);
  b.buildRegion(op.getComparator(), inputs, [&](ValueRange x) {
    return Values{precedes(x.take_front(items.size()), x.take_back(items.size()))};
  });
  return b.reshapeAll(resize(op.getResults(), needed), {rows, tiles * needed});
}

/// For the start and the end of each tile of the merge of two runs, how many of the items before
/// it come from the first run: with d items before it, those i for which first[i] does not come
/// after second[d - 1 - i]. Three probes at a time halve the reads that wait for each other.
Value RowSorter::findSplits(const Values &items, int64_t run, int64_t tile, int64_t tiles) {
  int64_t length = getLength(items), pair = 2 * run / tile;
  return b.tabulate({rows, tiles, 2}, {}, [&](ValueRange) {
    Value start = b.count(b.loop(1).floorDiv(pair) * 2 * run, length);
    Value before = b.count((b.loop(1) % pair + b.loop(2)) * tile, length);
    Value middle = b.plus(start, run), end = b.min(b.plus(middle, run), b.like(start, length));
    Value most = b.min(before, b.like(start, run)), last = b.plus(b.add(middle, before), -1);
    Value split = b.like(start, 0);
    for (int64_t step = int64_t(1) << (llvm::Log2_64(run) & ~1U); step > 0; step /= 4) {
      Value known = split;
      for (int64_t taken = step; taken < 4 * step && taken <= run; taken += step) {
        Value i = b.plus(known, taken - 1), facing = b.minus(last, i);
        Values first = b.fetch(items, b.add(start, i));
        Value isOvertaken = b.less(facing, end);
        isOvertaken = b.both(isOvertaken, precedes(b.fetch(items, facing), first));
        Value isTaken = b.flip(isOvertaken);
        isTaken = b.both(isTaken, b.less(i, most));
        split = b.select(isTaken, b.plus(known, taken), split);
      }
    }
    return Values{split};
  })[0];
}

/// The first `tiles` tiles of the rows in which sorted runs are merged two by two. A tile takes
/// its share of the first run forwards and that of the second backwards, which makes it bitonic.
Values RowSorter::merge(const Values &items, int64_t run, int64_t tile, int64_t tiles) {
  int64_t length = getLength(items), pair = 2 * run / tile;
  Value splits = findSplits(items, run, tile, tiles);
  auto readSplit = [&](int64_t side) {
    return Read{splits, {b.loop(0), b.loop(1), b.getAffineConstantExpr(side)}};
  };
  Values shares = b.tabulate({rows, tiles, tile}, {readSplit(0), readSplit(1)}, [&](ValueRange x) {
    AffineExpr start = b.loop(1).floorDiv(pair) * 2 * run;
    Value taken = b.add(x[0], b.count(b.loop(2), length));
    Value forwards = b.add(b.count(start, length), taken);
    Value backwards = b.minus(b.count(b.loop(1) * tile + (run + tile - 1), length), taken);
    return b.fetch(items, b.select(b.less(taken, x[1]), forwards, backwards));
  });
  return sortTiles(b.reshapeAll(shares, {rows, tiles * tile}), tile, tile, /*bitonic=*/true);
}

Values RowSorter::sort(const Values &items, int64_t needed) {
  int64_t length = getLength(items), tile = getLongestShortSort(getElementTypes(items), target);
  if (length <= tile)
    return sortTiles(items, length, needed);
  int64_t tiles = divideCeilSigned(length, tile);
  Values padded = resize(items, tiles * tile);
  if (needed <= tile / 4)
    return sort(sortTiles(padded, tile, needed), needed);
  Values runs = sortTiles(padded, tile, tile);
  // Pieces that one warp can merge take more searches, but no barriers.
  int64_t piece = target.isGpu() ? tile / 8 : tile;
  for (int64_t run = tile; run < length; run *= 2)
    runs = merge(runs, run, piece, divideCeilSigned(2 * run < length ? length : needed, piece));
  return resize(runs, needed);
}

/// After subtracting one more than the last item found, those found so far wrap around to the top.
Values RowSorter::takeFirst(const Values &items, int64_t needed) {
  // Each round waits for the one before it, which only the many rows of a GPU can hide.
  bool isSmall = !target.isGpu() || rows * getLength(items) <= kFewKeys;
  if (items.size() > 1 || needed > (isSmall ? 2 : kMaxRounds))
    return sort(items, needed);
  Value none = b.fill({rows}, getLastItem(items)[0]), previous = none;
  Values columns;
  while (std::ssize(columns) < needed) {
    Value distance =
        b.accumulate({rows, getLength(items)}, {{items[0], b.loops(2)}, {previous, b.loops(1)}},
                     none, b.loops(1), [&](ValueRange x) {
                       return Values{b.min(x[2], b.add(x[0], b.flip(x[1])))};
                     })[0];
    previous = b.tabulate({rows}, b.readInPlace({distance, previous}),
                          [&](ValueRange x) { return Values{b.minus(x[0], b.flip(x[1]))}; })[0];
    columns.push_back(b.reshape(previous, {rows, 1}));
  }
  return {needed == 1 ? columns[0] : b.make<tensor::ConcatOp>(1, columns)};
}

bool RowSorter::prefersSelection(int64_t length, int64_t needed) {
  return length >= needed * (needed <= kMaxRounds ? 4 : kSparse);
}

/// Balances the groups against the candidates. Returns 1 where the row is best taken as it is.
int64_t RowSorter::chooseGroup(Value keys, int64_t needed) const {
  constexpr int64_t kShortRow = 256, kHeldRow = 2048, kLargestGroup = 32;
  int64_t length = getLength(keys);
  if (length < kSparse * needed || length <= kShortRow || (needed == 1 && getWidth(keys) <= 32) ||
      (length <= kHeldRow && (needed <= 2 || rows * length <= kFewKeys)))
    return 1;
  return std::min(kLargestGroup, int64_t(std::bit_floor(uint64_t(std::sqrt(length / needed)))));
}

/// The k least keys lie in the k groups of neighbours whose own least keys come first. Finding
/// those takes one reduction, and a selection from a much shorter row.
Values RowSorter::select(Value keys, int64_t needed) {
  int64_t length = getLength(keys), group = chooseGroup(keys, needed);
  Packing packing{getWidth(keys), length};
  if (group == 1) {
    return takeFirst(
        b.tabulate({rows, length}, b.readInPlace(keys),
                   [&](ValueRange x) { return packing.pack(b, x[0], b.count(b.loop(1), length)); }),
        needed);
  }

  int64_t groups = divideCeilSigned(length, group);
  Value grouped = b.reshape(resize({keys}, groups * group)[0], {rows, groups, group});
  Value least = b.accumulate({rows, groups, group}, b.readInPlace(grouped),
                             b.fill({rows, groups}, getLastItem(keys)[0]), b.loops(2),
                             [&](ValueRange x) { return Values{b.min(x[1], x[0])}; })[0];
  auto chosen = llvm::map_to_vector(select(least, needed),
                                    [&](Value words) { return Read{words, b.loops(2)}; });
  Values candidates = b.tabulate({rows, needed, group}, chosen, [&](ValueRange x) {
    Value number = Packing{getWidth(keys), groups}.getPosition(b, x);
    number =
        b.make<arith::IndexCastOp>(b.getIndexType(), b.min(number, b.like(number, groups - 1)));
    AffineExpr position = b.getAffineSymbolExpr(0) * group + b.loop(2);
    // The padding has the last key and later positions, so it is never chosen.
    Value key = b.extract(grouped, {b.loop(0), b.getAffineSymbolExpr(0), b.loop(2)}, number);
    return packing.pack(b, key, b.count(position, length, number));
  });
  return takeFirst(b.reshapeAll(candidates, {rows, needed * group}), needed);
}
