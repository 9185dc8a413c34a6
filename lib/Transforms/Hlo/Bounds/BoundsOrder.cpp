// Sorts and selections along a dimension whose size only the run knows.

#include "Padded.h"

#include "mlir/IR/IRMapping.h"

using namespace mlir;
using namespace hlogpu::hlo;

namespace hlogpu::bounds {

/// The comparison that is all of a comparator, if some value goes after all others under it.
static CompareOp matchPlainOrder(Block &comparator) {
  auto compare = comparator.back().getOperand(0).getDefiningOp<CompareOp>();
  auto first = compare ? dyn_cast<BlockArgument>(compare.getLhs()) : nullptr;
  bool isPlain = first && first.getArgNumber() % 2 == 0 &&
                 compare.getRhs() == comparator.getArgument(first.getArgNumber() + 1) &&
                 llvm::is_contained({ComparisonDirection::LT, ComparisonDirection::GT},
                                    compare.getComparisonDirection()) &&
                 (isa<IntegerType>(getElementTypeOrSelf(first)) ||
                  compare.getCompareType() == ComparisonType::TOTALORDER);
  return isPlain ? compare : nullptr;
}

/// Sorts the first `length` positions so that padding stays last: by giving it the last key where
/// there is one, which keeps the fast sorts, and else by comparing one more operand.
static Paddeds sortBeginning(Builder &b, SortOp op, Paddeds in, int64_t length) {
  int64_t dim = op.getSortedDimension();
  Sizes sizes = in[0].sizes;
  for (Padded &x : in)
    x.data = x.data.slice(dim, 0, length);
  CompareOp order = matchPlainOrder(op.getComparator().front());
  if (order) {
    Padded &keys = in[cast<BlockArgument>(order.getLhs()).getArgNumber() / 2];
    keys = keys.masked(dim, getExtreme(b, keys.data.getElement(),
                                       order.getComparisonDirection() == ComparisonDirection::LT));
  }
  SmallVector<Value> operands;
  for (Padded &x : in) {
    x.sizes[dim] = nullptr;
    operands.push_back(x.marked());
  }
  if (!order)
    operands.push_back(isBelow(in[0].data.getSizes(), dim, {b, sizes[dim]}));
  auto sort = SortOp::create(b, TypeRange(ValueRange(operands)), operands, op->getAttrs());
  sort.getProperties() = op.getProperties();
  sort.setIsStable(true);
  IRMapping copies;
  op.getComparator().cloneInto(&sort.getComparator(), copies);

  if (!order) {
    OpBuilder::InsertionGuard restore(b);
    Block &comparator = sort.getComparator().front();
    b.setInsertionPoint(&comparator.back());
    Array first(b, comparator.addArgument(getScalarType(b.getI1Type()), b.getLoc()));
    Array second(b, comparator.addArgument(first.getType(), b.getLoc()));
    Array precedes(b, comparator.back().getOperand(0));
    comparator.back().setOperand(0, select(first & second, precedes, first));
  }
  return llvm::map_to_vector<2>(sort.getResults().take_front(in.size()),
                                [&](Value result) { return Padded{{b, result}, sizes}; });
}

/// No schedule of a sort can stop early, so the run chooses among a few lengths.
Rules::Result Rules::apply(SortOp op, Paddeds in) {
  unify(in);
  int64_t dim = op.getSortedDimension(), bound = in[0].getBound(dim);
  if (!in[0].sizes[dim])
    return keep(op, in, in[0].sizes);
  // A branch costs about as much as sorting so many elements.
  constexpr int64_t kFewElements = 1 << 17, kShortRow = 8;
  SmallVector<int64_t> lengths{bound};
  Array size = in[0].getSize(dim), choice = size.like(0);
  for (int64_t share : {2, 4, 8, 32}) {
    if (in[0].data.getType().getNumElements() < kFewElements * share || bound < kShortRow * share)
      break;
    lengths.push_back(llvm::divideCeilSigned(bound, share));
    choice = choice + (size <= double(lengths.back())).convert(choice.getElement());
  }
  if (lengths.size() == 1)
    return sortBeginning(b, op, in, bound);

  auto types = llvm::map_to_vector(in, [](const Padded &x) -> Type { return x.data.getType(); });
  auto branch = CaseOp::create(b, types, choice, lengths.size());
  for (auto [length, region] : llvm::zip_equal(lengths, branch.getBranches())) {
    OpBuilder::InsertionGuard restore(b);
    b.createBlock(&region);
    SmallVector<Value> results;
    for (const Padded &x : sortBeginning(b, op, in, length)) {
      auto sizes = llvm::to_vector(x.data.getSizes());
      sizes[dim] = bound - length;
      Array rest = getUnwritten(b, llvm::product_of(sizes), x.data.getElement()).reshape(sizes);
      results.push_back(length == bound ? x.data : array::concatenate({x.data, rest}, dim));
    }
    ReturnOp::create(b, results);
  }
  for (auto [x, result] : llvm::zip_equal(in, branch.getResults()))
    x.data = {b, result};
  return in;
}

/// Of equal elements the first wins, so padding loses even against its own value.
Rules::Result Rules::apply(TopKOp op, Paddeds in) {
  Sizes sizes = in[0].sizes;
  if (sizes.back())
    sizes.back() = min(Array(b, sizes.back()), double(op.getK()));
  in[0] =
      in[0].masked(in[0].getRank() - 1, getExtreme(b, in[0].data.getElement(), !op.getLargest()));
  return keep(op, in, sizes);
}

} // namespace hlogpu::bounds
