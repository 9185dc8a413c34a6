// Reads of a tensor at indices that differ from point to point. Linear indices become slices and
// reshapes, which later passes see through, and only the rest a gather.

#include "Nest.h"

using namespace mlir;
using namespace hlogpu::hlo;

namespace hlogpu::import {

/// Replaces dimension `dim` of `x` by one for each loop of `index`, and lists those in `loops`.
/// With loops of 4 and 3, `8 * i + j + 2` takes 32 elements from 2 on as 4 x 8, and of those 4 x 3.
/// False if the loops' steps overlap, or if the index leaves the tensor.
bool Nest::cut(Array &x, int64_t dim, bool isBounded, const Linear &index, Dims &loops) {
  SmallVector<std::pair<int64_t, int64_t>> steps(index.factors.begin(), index.factors.end());
  llvm::sort(steps, [](auto a, auto c) { return std::abs(a.second) > std::abs(c.second); });
  int64_t first = index.offset, span = 1, inner = 1;
  bool isPlain = steps.size() <= 1;
  for (auto [loop, factor] : llvm::reverse(steps)) {
    int64_t count = extents[loop].bound, step = std::abs(factor);
    if (count == 0 || count > INT32_MAX || step % inner != 0 || step < span)
      return false;
    span += step * (count - 1);
    inner = step;
    first += factor < 0 ? factor * (count - 1) : 0;
    isPlain &= factor > 0;
  }
  int64_t size = x.getSizes()[dim];
  if (first < 0 || first + span > size || (isBounded && !isPlain))
    return false;
  for (auto [loop, factor] : steps)
    loops.push_back(loop);
  if (steps.empty()) {
    x = x.at(dim, first);
    return true;
  }
  for (auto [loop, factor] : steps) {
    int64_t count = extents[loop].bound, step = std::abs(factor);
    if (loop == steps.back().first) {
      x = x.slice(dim, first, first + (count - 1) * step + 1, step);
    } else {
      Dims sizes(x.getSizes()), zeros(sizes.size(), 0), high = zeros;
      high[dim] = std::max<int64_t>(first + count * step - sizes[dim], 0);
      if (high[dim])
        x = x.make<PadOp>(Value(x), Value(array::full(b, {}, x.getElement(), 0)), zeros, high,
                          zeros);
      sizes[dim] = step;
      sizes.insert(sizes.begin() + dim, count);
      x = x.slice(dim, first, first + count * step).reshape(sizes);
    }
    if (factor < 0)
      x = x.make<ReverseOp>(Value(x), Ints(dim));
    first = 0;
    ++dim;
  }
  return true;
}

Term Nest::read(Value tensor, ArrayRef<Term> indices) {
  Array x = importer.get(tensor);
  Sizes shape = importer.getShape(tensor);
  if (x.getType().getNumElements() == 0) {
    Dims loops = unite(indices);
    return {array::full(b, getBounds(getExtents(loops)), x.getElement(), 0), loops};
  }
  // A loop that two indices share cannot be a dimension of its own in either.
  auto isShared = [&](int64_t loop) {
    return llvm::count_if(indices, [&](const Term &index) { return index.dependsOn(loop); }) > 1;
  };
  Dims kept, gathered;
  Terms starts;
  for (auto [index, size] : llvm::zip_equal(indices, shape)) {
    int64_t dim = std::ssize(kept) + std::ssize(gathered);
    if (index.linear && llvm::none_of(index.loops, isShared) &&
        cut(x, dim, bool(size.runtime), *index.linear, kept))
      continue;
    if (index.loops.empty()) {
      Values first(x.getRank(), index.data.like(0));
      Dims sizes(x.getSizes());
      first[dim] = index.data;
      sizes[dim] = 1;
      x = x.make<DynamicSliceOp>(Value(x), first, sizes).at(dim, 0);
      continue;
    }
    gathered.push_back(dim);
    starts.push_back(index);
  }
  if (gathered.empty())
    return {x, kept};

  Dims loops = unite(starts), slice(x.getSizes());
  for (int64_t dim : gathered)
    slice[dim] = 1;
  int64_t rank = std::ssize(loops);
  Array places =
      stack(llvm::map_to_vector(starts, [&](const Term &start) { return spread(start, loops); }));
  auto numbers = b.getAttr<GatherDimensionNumbersAttr>(
      llvm::to_vector(llvm::seq(rank, rank + std::ssize(kept))), gathered, Ints(), Ints(), gathered,
      rank);
  loops.append(kept);
  return {x.make<GatherOp>(Value(x), Value(places), numbers, slice), loops};
}

Term Nest::read(OpOperand *operand) {
  ArrayRef<AffineExpr> indices = structured.getMatchingIndexingMap(operand).getResults();
  return read(operand->get(), llvm::map_to_vector(indices, [&](AffineExpr x) { return get(x); }));
}

/// The operand whose elements a scalar is; null for any other scalar.
OpOperand *Nest::getOperand(Value scalar) {
  auto argument = dyn_cast<BlockArgument>(scalar);
  return argument && argument.getOwner() == &body
             ? structured.getOpOperandsMatchingBBargs()[argument.getArgNumber()]
             : nullptr;
}

} // namespace hlogpu::import
