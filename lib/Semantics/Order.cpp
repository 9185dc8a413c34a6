// Ops whose results depend on the order along one dimension: scans and sorts.

#include "HloGpu/Semantics/TensorBuilder.h"

#include "HloGpu/Dialect/Kernel/KernelOps.h"
#include "HloGpu/Semantics/Lowering.h"

#include "mlir/Dialect/Utils/IndexingUtils.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace hlogpu;
using namespace hlogpu::hlo;

namespace {

/// A scan that starts from `inits`, by combining them into the first element of each row.
Values scan(TensorBuilder &b, ValueRange inputs, ArrayRef<Read> inits, size_t dim, bool reverse,
            TensorBuilder::Body combine) {
  ArrayRef<int64_t> sizes = getSizes(inputs[0]);
  SmallVector<Read> reads(inits);
  reads.append(b.readInPlace(inputs));
  Values started = b.tabulate(sizes, reads, [&](ValueRange x) {
    Value isFirst =
        b.cmp(arith::CmpIPredicate::eq, b.index(b.loop(dim)), reverse ? sizes[dim] - 1 : 0);
    Values results = combine(x);
    for (auto [result, element] : llvm::zip_equal(results, x.take_back(inputs.size())))
      result = b.select(isFirst, result, element);
    return results;
  });
  auto op = kernel::ScanOp::create(b, inputs.getTypes(), started, dim, reverse);
  b.buildRegion(op.getCombiner(), inputs, combine);
  return op.getResults();
}

/// `arrange` orders the earlier and the later values as the arguments of `body`.
Values scanRegion(TensorBuilder &b, Region &body, ValueRange inputs, SmallVector<Read> inits,
                  size_t dim, bool reverse, TensorBuilder::Body arrange) {
  bool isWide = needsWideState(body);
  for (Read &init : inits)
    init.tensor = isWide ? b.widenAll(init.tensor)[0] : init.tensor;
  Values results =
      scan(b, isWide ? b.widenAll(inputs) : Values(inputs), inits, dim, reverse, [&](ValueRange x) {
        Values next = b.apply(body, arrange(x), isWide);
        next.truncate(inputs.size());
        return next;
      });
  return b.narrowAll(results, inputs);
}

Values lowerScan(TensorBuilder &b, ScanOp op, ScanOp::Adaptor in) {
  size_t count = in.getInputs().size(), dim = op.getDimension();
  Sizes sizes(getSizes(in.getInputs()[0]));
  Indices row = b.loops(sizes.size());
  row.erase(row.begin() + dim);
  auto inits = llvm::map_to_vector(in.getInits(), [&](Value init) { return Read{init, row}; });
  Values results =
      scanRegion(b, op.getBody(), in.getInputs(), inits, dim, op.getIsReverse(),
                 [&](ValueRange x) { return concat(x.take_back(count), x.take_front(count)); });

  Sizes starts(sizes.size(), 0), strides(sizes.size(), 1);
  starts[dim] = op.getIsReverse() ? 0 : sizes[dim] - 1;
  sizes[dim] = 1;
  for (size_t i : llvm::seq(count))
    results.push_back(
        b.reshape(b.slice(results[i], starts, sizes, strides), getSizes(in.getInits()[i])));
  return results;
}

Values sortRows(TensorBuilder &b, ValueRange inputs, int64_t kept, TensorBuilder::Body precedes) {
  Sizes sizes(getSizes(inputs[0]));
  sizes.back() = kept;
  auto types = llvm::map_to_vector(getElementTypes(inputs), [&](Type element) -> Type {
    return RankedTensorType::get(sizes, element);
  });
  auto op = kernel::SortOp::create(b, types, inputs);
  b.buildRegion(op.getComparator(), inputs, precedes);
  return op.getResults();
}

Values lowerSort(TensorBuilder &b, SortOp op, SortOp::Adaptor in) {
  ArrayRef<int64_t> sizes = getSizes(op.getResult(0));
  int64_t dim = op.getSortedDimension();
  auto order = llvm::to_vector(llvm::seq<int64_t>(sizes.size()));
  std::rotate(order.begin() + dim, order.begin() + dim + 1, order.end());
  auto transposeAll = [&](ValueRange tensors, ArrayRef<int64_t> permutation) -> Values {
    return llvm::map_to_vector(tensors, [&](Value x) { return b.transpose(x, permutation); });
  };
  Values sorted = sortRows(b, transposeAll(in.getInputs(), order), sizes[dim], [&](ValueRange x) {
    Values pairs;
    for (auto [lhs, rhs] : llvm::zip(x, x.drop_front(x.size() / 2)))
      pairs.append({lhs, rhs});
    return b.apply(op.getComparator(), pairs);
  });
  return transposeAll(sorted, invertPermutationVector(order));
}

Values lowerTopK(TensorBuilder &b, TopKOp op, TopKOp::Adaptor in) {
  ArrayRef<int64_t> sizes = getSizes(in.getOperand());
  Type counter = lowerType(getElementTypeOrSelf(op.getIndices()));
  Value positions = b.tabulate(sizes, {}, [&](ValueRange) {
    return Values{b.make<arith::IndexCastOp>(counter, b.index(b.loop(sizes.size() - 1)))};
  })[0];
  auto direction = op.getLargest() ? ComparisonDirection::GT : ComparisonDirection::LT;
  return sortRows(
      b, {in.getOperand(), positions}, getSizes(op.getValues()).back(), [&](ValueRange x) {
        return Values{b.compare(direction, x[0], x[2], getElementTypeOrSelf(op.getOperand()),
                                /*totalOrder=*/true)};
      });
}

} // namespace

bool hlogpu::isPlainScan(ScanOp op) {
  size_t count = op.getInputs().size();
  Block &body = op.getBody().front();
  ValueRange next = body.back().getOperands();
  return op.getIsAssociative().value_or(false) && count > 0 && op.getInits().size() == count &&
         llvm::equal(next.take_front(count), next.drop_front(count)) &&
         llvm::equal(op.getInputs().getTypes(), op.getOutputs().getTypes()) &&
         succeeded(verifyCompatibleShapes(op.getInputs().getTypes())) &&
         getSizes(op.getInputs()[0])[op.getDimension()] > 0;
}

std::optional<Values> hlogpu::lowerCumulative(TensorBuilder &b, ReduceWindowOp op,
                                              ValueRange inputs, ValueRange inits) {
  Window window = op.getWindow();
  auto isPlain = [](const WindowDim &dim) {
    return dim.stride == 1 && dim.baseDilation == 1 && dim.windowDilation == 1;
  };
  auto slides = [](const WindowDim &dim) { return dim.size != 1 || dim.padLow || dim.padHigh; };
  if (!llvm::all_of(window, isPlain) || llvm::count_if(window, slides) != 1)
    return std::nullopt;
  size_t dim = llvm::find_if(window, slides) - window.begin();
  const WindowDim &along = window[dim];
  auto [least, most] = std::minmax(along.padLow, along.padHigh);
  if (along.size < getSizes(inputs[0])[dim] || least != 0 || most != along.size - 1)
    return std::nullopt;
  // A suffix is scanned from its end, but the lower position stays the left operand.
  bool isSuffix = along.padHigh != 0;
  size_t count = inputs.size();
  return scanRegion(b, op.getBody(), inputs, b.readInPlace(inits), dim, isSuffix,
                    [&](ValueRange x) {
                      return isSuffix ? concat(x.take_back(count), x.take_front(count)) : Values(x);
                    });
}

void hlogpu::addOrderLowerings(Lowerings &table) {
  addLowering<ScanOp, lowerScan>(table);
  addLowering<SortOp, lowerSort>(table);
  addLowering<TopKOp, lowerTopK>(table);
}
