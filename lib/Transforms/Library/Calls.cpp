#include "Calls.h"

#include "HloGpu/Dialect/Hlo/Precision.h"
#include "HloGpu/Dialect/Kernel/Hints.h"

#include "mlir/IR/Iterators.h"
#include "mlir/IR/Remarks.h"

using namespace mlir;
using namespace hlogpu;
using namespace hlogpu::library;
using array::Array;

bool library::isAligned(ViewAttr view, Type element) {
  int64_t granule = getGranule(element);
  for (auto [size, stride] : llvm::zip_equal(view.getSizes(), view.getStrides()))
    if ((stride == 1 ? size : stride) % granule)
      return false;
  return view.getOffset() % granule == 0 && llvm::is_contained(view.getStrides(), 1);
}

Array library::padWithZeros(Array x, array::Ints low, array::Ints high) {
  Sizes none(low.size());
  if (llvm::equal(low, none) && llvm::equal(high, none))
    return x;
  Value zero = array::full(x.getBuilder(), {}, x.getElement(), 0);
  return x.make<hlo::PadOp>(Value(x), zero, low, high, none);
}

Array library::resize(Array x, array::Ints sizes) {
  Sizes more(sizes.size());
  for (auto [dim, size] : llvm::enumerate(sizes)) {
    more[dim] = std::max<int64_t>(0, size - x.getSizes()[dim]);
    if (size < x.getSizes()[dim])
      x = x.slice(int64_t(dim), 0, size);
  }
  return padWithZeros(x, Sizes(sizes.size()), more);
}

ValueRange library::buildApart(array::Builder &b, ValueRange inputs, TypeRange types,
                               function_ref<SmallVector<Value>(ValueRange)> build) {
  auto named = b.getLoc()->findInstanceOf<NameLoc>();
  auto fusion = hlo::FusionOp::create(b, types, inputs, named ? named.getName().getValue() : "dot",
                                      /*kind=*/nullptr);
  OpBuilder::InsertionGuard restore(b);
  Block *body = b.createBlock(&fusion.getBody(), {}, inputs.getTypes(),
                              SmallVector<Location>(inputs.size(), b.getLoc()));
  hlo::ReturnOp::create(b, build(body->getArguments()));
  return fusion.getResults();
}

bool library::mayUseTf32(const ProductSizes &sizes, Type element, Operation *op) {
  return element.isF32() && hlo::mayUseTf32(op, sizes.getProducts());
}

bool library::isInMemory(Value value) {
  Operation *op = value.getDefiningOp();
  return !op || isa<LibraryDialect>(op->getDialect()) || isa<hlo::ConstantOp>(op) ||
         op->getNumRegions() > 0;
}

Operation *library::getSoleUser(Value value) {
  Operation *user = value.hasOneUse() ? *value.user_begin() : nullptr;
  return user && user->getBlock() == value.getParentBlock() ? user : nullptr;
}

std::optional<std::pair<Value, double>> library::matchScaling(Space &space, const Element &result) {
  Operation *op = result.value.getDefiningOp();
  if (!isa_and_nonnull<hlo::MulOp, hlo::DivOp>(op) || !isa<FloatType>(result.getType()))
    return std::nullopt;
  if (std::optional<double> number = space.getNumber(result.in(op->getOperand(1))))
    return std::pair(op->getOperand(0), isa<hlo::DivOp>(op) ? 1 / *number : *number);
  std::optional<double> number = space.getNumber(result.in(op->getOperand(0)));
  if (number && isa<hlo::MulOp>(op))
    return std::pair(op->getOperand(1), *number);
  return std::nullopt;
}

std::array<Element, 2> library::getFactors(Space &space, hlo::DotGeneralOp dot,
                                           const Indices &result, Axes &contracted) {
  Indices counters;
  for (int64_t dim : dot.getDotDimensionNumbers().getLhsContractingDimensions())
    counters.push_back(space.addAxis(contracted, getSizes(dot.getLhs())[dim]));
  return getFactors(dot, result, counters);
}

/// The batching and the contracting dimensions of each operand.
static auto getRoles(hlo::DotGeneralOp dot) {
  hlo::DotDimensionNumbersAttr dims = dot.getDotDimensionNumbers();
  return std::pair(
      std::array{dims.getLhsBatchingDimensions(), dims.getRhsBatchingDimensions()},
      std::array{dims.getLhsContractingDimensions(), dims.getRhsContractingDimensions()});
}

std::optional<std::array<Element, 2>> library::getOtherFactor(Space &space, hlo::DotGeneralOp dot,
                                                              size_t side, const Indices &indices,
                                                              const Axes &free) {
  auto [batch, summed] = getRoles(dot);
  auto pick = [&](array::Ints dims) {
    return llvm::map_to_vector<4>(dims, [&](int64_t dim) { return indices[dim]; });
  };
  Indices own = pick(hlo::listOtherDims(indices.size(), batch[side], summed[side]));
  array::Ints sizes = getSizes(dot).drop_front(batch[0].size());
  sizes = side == 0 ? sizes.drop_front(own.size()) : sizes.drop_back(own.size());
  if (llvm::product_of(sizes, int64_t{1}) != space.getSize(free))
    return std::nullopt;
  Indices others = space.algebra.delinearize(space.getIndex(free), sizes),
          result = pick(batch[side]);
  result.append(side == 0 ? own : others);
  result.append(side == 0 ? others : own);
  return std::array{getFactors(dot, result, pick(summed[side]))[1 - side], Element{dot, result}};
}

std::array<Element, 2> library::getFactors(hlo::DotGeneralOp dot, const Indices &result,
                                           const Indices &counters) {
  auto [batch, summed] = getRoles(dot);
  std::array<Element, 2> factors;
  size_t next = batch[0].size();
  for (auto [side, factor] : llvm::enumerate(factors)) {
    factor.value = dot->getOperand(side);
    for (int64_t dim : llvm::seq<int64_t>(getSizes(factor.value).size())) {
      size_t inBatch = llvm::find(batch[side], dim) - batch[side].begin();
      size_t inSum = llvm::find(summed[side], dim) - summed[side].begin();
      factor.indices.push_back(inSum < counters.size()     ? counters[inSum]
                               : inBatch < batch[0].size() ? result[inBatch]
                                                           : result[next++]);
    }
  }
  return factors;
}

Contraction::Contraction(hlo::DotGeneralOp dot) : result{dot, {}} {
  hlo::DotDimensionNumbersAttr dims = dot.getDotDimensionNumbers();
  size_t rowsEnd = getSizes(dot.getLhs()).size() - dims.getLhsContractingDimensions().size();
  for (auto [dim, size] : llvm::enumerate(getSizes(dot))) {
    bool isBatch = dim < dims.getLhsBatchingDimensions().size();
    result.indices.push_back(space.addAxis(isBatch ? batch : dim < rowsEnd ? m : n, size));
  }
  factors = getFactors(space, dot, result.indices, k);
  // The sum may run in any order. In that of memory, its axes are more often one dimension.
  IndexExpr position = space.trace(factors[0]).getPosition();
  llvm::sort(k, [&](AtomId a, AtomId b) {
    return std::pair(-position.getCoefficient(a), a) < std::pair(-position.getCoefficient(b), b);
  });
}

LogicalResult library::rewriteEach(func::FuncOp function, StringRef name, StringRef target,
                                   function_ref<StringRef(Operation *, const TargetInfo &)> rewrite,
                                   bool isNormalized) {
  FailureOr<TargetInfo> info = TargetInfo::get(target, function.getLoc());
  if (failed(info))
    return failure();
  // A block cannot call a library.
  if (function->hasAttr(kernel::kWarpsAttr))
    return success();
  auto isPlain = [&](Type type) {
    auto tensor = cast<RankedTensorType>(type);
    return tensor.hasStaticShape() && tensor.getNumElements() > 0 &&
           (!isNormalized || (!tensor.getEncoding() && tensor.getElementType().isIntOrFloat()));
  };
  SmallVector<Operation *> candidates;
  function.getBody().walk<WalkOrder::PreOrder>([&](Operation *op) {
    if (op->getName().getStringRef() == name && llvm::all_of(op->getOperandTypes(), isPlain) &&
        llvm::all_of(op->getResultTypes(), isPlain))
      candidates.push_back(op);
    return op->hasTrait<OpTrait::IsIsolatedFromAbove>() ? WalkResult::skip()
                                                        : WalkResult::advance();
  });
  if (candidates.empty())
    return success();

  for (Operation *op : candidates) {
    StringRef reason = rewrite(op, *info);
    if (!reason.empty())
      remark::missed(op->getLoc(), remark::RemarkOpts::name("library").category("library"))
          << reason;
  }
  function.walk<WalkOrder::PostOrder, ReverseIterator>([&](Operation *op) {
    if (op != function && isOpTriviallyDead(op))
      op->erase();
  });
  return success();
}
