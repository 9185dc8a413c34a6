// hlo-rewrite-scatters: the scatters that other ops do better.

#include "ScatterForms.h"
#include "Support/Retyper.h"

#include "HloGpu/Support/Sizes.h"
#include "HloGpu/Target/TargetPass.h"
#include "HloGpu/Transforms/Passes.h"

namespace hlogpu {
#define GEN_PASS_DEF_HLOREWRITESCATTERS
#include "HloGpu/Transforms/Passes.h.inc"
} // namespace hlogpu

using namespace mlir;
using namespace hlogpu;
using namespace hlogpu::hlo;
using array::Array;
using array::concatenate;
using array::full;
using array::Ints;
using array::iota;
using array::stack;

namespace {

using Dims = SmallVector<int64_t>;

/// A scatter in which an index picks one position of some dimensions and the window covers all
/// others, so that two windows are equal or disjoint.
class RowScatter {
public:
  static std::optional<RowScatter> match(array::Builder &b, ScatterOp op);

  /// Whether the positions of the batching dimensions have one window each.
  bool hasOneWindowEach() const {
    return getCount() == llvm::product_of(getSizes(operand, numbers.getInputBatchingDims()));
  }
  int64_t getCount() const { return llvm::product_of(getSizes(updates, listDims)); }
  bool replaces() const { return !combiner; }
  bool isAssociative() const { return replaces() || isCommutativeMonoid(combiner); }

  Array buildSelect() const;
  Array buildSorted() const;
  /// The width at which one atomic instruction would add a whole row, if that pays; else 0.
  int64_t findPaddedWidth(const TargetInfo &target) const;
  Array buildPadded(int64_t width) const;

private:
  static Dims getSizes(Array x, Ints dims) {
    return llvm::map_to_vector(dims, [&](int64_t dim) { return x.getSizes()[dim]; });
  }
  /// One component of all index vectors, as a signed integer that can count the operand.
  Array getComponent(int64_t number) const;
  Array combine(Array earlier, Array later) const;
  Array scanRuns(Array isFirst, Array values) const;

  ScatterOp op;
  ScatterDimensionNumbersAttr numbers;
  Array operand, indices, updates;
  /// Null for a replacement.
  Operation *combiner = nullptr;
  /// The dimensions of the updates that list the windows.
  Dims listDims;
  /// For each dimension of the updates, that of the operand; -1 if it has none.
  Dims targets;
};

std::optional<RowScatter> RowScatter::match(array::Builder &b, ScatterOp op) {
  auto isPlain = [](Type type) {
    auto tensor = cast<RankedTensorType>(type);
    return !tensor.getEncoding() && tensor.getNumElements() > 0;
  };
  if (op.getNumResults() != 1 || !llvm::all_of(op->getOperandTypes(), isPlain))
    return std::nullopt;
  RowScatter scatter;
  scatter.op = op;
  ScatterDimensionNumbersAttr numbers = scatter.numbers = op.getScatterDimensionNumbers();
  Array operand = scatter.operand = {b, op.getInputs()[0]};
  Array updates = scatter.updates = {b, op.getUpdates()[0]};
  scatter.indices = {b, op.getScatterIndices()};
  Block &body = op.getUpdateComputation().front();
  scatter.combiner = getSoleCombiner(op.getUpdateComputation());
  // A combiner is rebuilt from its name, which does not say how it compares.
  if ((scatter.combiner ? isa<CompareOp>(scatter.combiner)
                        : body.back().getOperand(0) != body.getArgument(1)) ||
      operand.getType() != op.getType(0) || numbers.getScatterDimsToOperandDims().empty() ||
      operand.getElement() != getElementTypeOrSelf(body.getArgument(0)) ||
      operand.getElement() != updates.getElement())
    return std::nullopt;

  scatter.targets.assign(updates.getRank(), -1);
  for (int64_t dim : llvm::seq(updates.getRank()))
    if (!llvm::is_contained(numbers.getUpdateWindowDims(), dim))
      scatter.listDims.push_back(dim);
  for (auto [dim, listed] :
       llvm::zip_equal(numbers.getInputBatchingDims(), numbers.getScatterIndicesBatchingDims()))
    scatter.targets[scatter.listDims[listed - (listed > numbers.getIndexVectorDim())]] = dim;
  const int64_t *windowDim = numbers.getUpdateWindowDims().begin();
  for (auto [dim, size] : llvm::enumerate(operand.getSizes())) {
    if (llvm::is_contained(numbers.getInputBatchingDims(), int64_t(dim)))
      continue;
    int64_t window = 1;
    if (!llvm::is_contained(numbers.getInsertedWindowDims(), int64_t(dim))) {
      window = updates.getSizes()[*windowDim];
      scatter.targets[*windowDim++] = int64_t(dim);
    }
    bool isIndexed = llvm::is_contained(numbers.getScatterDimsToOperandDims(), int64_t(dim));
    if (window != (isIndexed ? 1 : size))
      return std::nullopt;
  }
  return scatter;
}

Array RowScatter::getComponent(int64_t number) const {
  int64_t dim = numbers.getIndexVectorDim();
  Array component = dim < indices.getRank() ? indices.at(dim, number) : indices;
  // An unsigned index that turns negative was out of range before, too.
  bool isNarrow = getBitWidth(indices.getElement()) <= 32 &&
                  llvm::isInt<32>(operand.getType().getNumElements());
  return component.convert(indices.getBuilder().getIntegerType(isNarrow ? 32 : 64));
}

Array RowScatter::combine(Array earlier, Array later) const {
  return replaces() ? later : apply(combiner->getName().getStringRef(), earlier, later);
}

Array RowScatter::buildSelect() const {
  // Spreads an array that has the given dimensions of the updates over the operand.
  auto spread = [&](Array x, Ints dims) {
    Dims kept = llvm::filter_to_vector(dims, [&](int64_t d) { return updates.getSizes()[d] > 1; });
    return x.reshape(getSizes(updates, kept))
        .broadcast(operand.getSizes(),
                   llvm::map_to_vector(kept, [&](int64_t dim) { return targets[dim]; }));
  };
  Array isHit;
  for (auto [number, dim] : llvm::enumerate(numbers.getScatterDimsToOperandDims())) {
    Array index = spread(getComponent(int64_t(number)), listDims);
    Array isAt = eq(iota(index.getBuilder(), index.getSizes(), index.getElement(), dim), index);
    isHit = number ? isHit & isAt : isAt;
  }
  Array values = spread(updates, llvm::to_vector(llvm::seq(updates.getRank())));
  return select(isHit, combine(operand, values), operand);
}

/// The running combination of the rows of `values`, which starts anew where `isFirst` holds.
Array RowScatter::scanRuns(Array isFirst, Array values) const {
  array::Builder &b = values.getBuilder();
  Values inputs{isFirst.broadcast(values.getSizes(), 0), values}, inits;
  for (Value input : inputs)
    inits.push_back(full(b, values.getSizes().drop_front(), getElementTypeOrSelf(input), 0));
  auto scan =
      ScanOp::create(b, ValueRange(llvm::to_vector(llvm::concat<Value>(inputs, inits))).getTypes(),
                     inputs, inits, /*dimension=*/0, /*is_reverse=*/false,
                     /*is_associative=*/b.getBoolAttr(true));
  OpBuilder::InsertionGuard restore(b);
  Block *body = b.createBlock(&scan.getBody());
  SmallVector<Array> x;
  for (Value like : llvm::concat<Value>(inits, inits))
    x.emplace_back(b, body->addArgument(like.getType(), b.getLoc()));
  Value starts = x[0] | x[2], sum = select(x[0], x[1], combine(x[3], x[1]));
  ReturnOp::create(b, Values{starts, sum, starts, sum});
  return {b, scan.getResult(1)};
}

Array RowScatter::buildSorted() const {
  array::Builder &b = operand.getBuilder();
  // The key of a window is its number among all that the operand has, or -1.
  Dims keyDims(numbers.getScatterDimsToOperandDims());
  SmallVector<Array> components;
  for (int64_t number : llvm::seq(std::ssize(keyDims)))
    components.push_back(getComponent(number));
  for (auto [place, dim] : llvm::enumerate(listDims)) {
    if (targets[dim] < 0)
      continue;
    keyDims.push_back(targets[dim]);
    components.push_back(
        iota(b, components[0].getSizes(), components[0].getElement(), int64_t(place)));
  }
  Array keys = components[0].like(0);
  for (auto [index, size] : llvm::zip_equal(components, getSizes(operand, keyDims)))
    keys = select((keys >= 0) & (index >= 0) & (index < double(size)), keys * double(size) + index,
                  -1);
  int64_t count = getCount();
  Array order;
  // A radix sort takes one round for each byte.
  unsigned bits = llvm::Log2_64_Ceil(llvm::product_of(getSizes(operand, keyDims))) + 1;
  Type wide = keys.getElement(), narrow = bits > 16 ? wide : b.getIntegerType(bits > 8 ? 16 : 8);
  std::tie(keys, order) = sortKeys(keys.reshape(count).convert(narrow));
  keys = keys.convert(wide);

  Dims permutation = listDims;
  llvm::append_range(permutation, numbers.getUpdateWindowDims());
  int64_t width = updates.getType().getNumElements() / count;
  Array rows = updates.transpose(permutation).reshape({count, width});
  rows = rows.make<GatherOp>(
      Value(rows), Value(order),
      GatherDimensionNumbersAttr::get(b.getContext(), {1}, {0}, {}, {}, {0}, 1), Ints{1, width});
  Array changes = ne(keys.slice(0, 0, count - 1), keys.slice(0, 1, count));
  Array yes = full(b, 1, b.getI1Type(), 1);
  if (!replaces()) {
    Type element = rows.getElement();
    bool isNarrow = element.isF16() || element.isBF16();
    rows =
        scanRuns(concatenate({yes, changes}, 0), rows.convert(isNarrow ? b.getF32Type() : element))
            .convert(element);
  }

  // Only the last update of each run is kept. The others get an index that drops them.
  keys = select(concatenate({changes, yes}, 0), keys, -1);
  Array rest = keys;
  Dims keySizes = getSizes(operand, keyDims);
  for (auto [index, size] : llvm::reverse(llvm::zip_equal(components, keySizes))) {
    index = select(keys < 0, -1, array::apply<RemOp>(rest, double(size)));
    rest = rest / double(size);
  }
  Dims inserted = keyDims, sizes{count};
  llvm::sort(inserted);
  for (auto [dim, size] : llvm::enumerate(operand.getSizes()))
    if (!llvm::is_contained(keyDims, int64_t(dim)))
      sizes.push_back(size);
  Dims windowDims = llvm::to_vector(llvm::seq<int64_t>(1, std::ssize(sizes)));
  Value vectors = stack(components), sums = rows.reshape(sizes);
  auto unique = ScatterOp::create(
      b, operand.getType(), Value(operand), vectors, sums,
      ScatterDimensionNumbersAttr::get(b.getContext(), windowDims, inserted, {}, {}, keyDims, 1),
      /*indices_are_sorted=*/false, /*unique_indices=*/true);
  unique.getUpdateComputation().takeBody(op->getRegion(0));
  return {b, unique.getResult(0)};
}

/// The memory takes as long for one atomic float as for an aligned vector of them. Rows of three
/// coordinates fill none, unless they get a fourth. That costs two passes over the operand.
int64_t RowScatter::findPaddedWidth(const TargetInfo &target) const {
  constexpr int64_t kUpdatesEach = 4;
  int64_t width = operand.getSizes().back(), vector = target.atomicAddBytes / 4;
  int64_t count = updates.getType().getNumElements(), size = operand.getType().getNumElements();
  bool hasRows = !targets.empty() && targets.back() == operand.getRank() - 1 &&
                 !llvm::is_contained(listDims, updates.getRank() - 1);
  // A block collects the updates of a small operand in shared memory instead.
  return isa_and_nonnull<AddOp>(combiner) && operand.getElement().isF32() &&
                 !ScatterOp(op).getUniqueIndices() && hasRows && width > 1 && width < vector &&
                 vector % width && count >= kUpdatesEach * size && 4 * size > target.maxTileBytes
             ? vector
             : 0;
}

Array RowScatter::buildPadded(int64_t width) const {
  array::Builder &b = operand.getBuilder();
  auto pad = [&](Array x) {
    Dims sizes(x.getSizes());
    sizes.back() = width - sizes.back();
    return concatenate({x, full(b, sizes, x.getElement(), 0)}, x.getRank() - 1);
  };
  Value wide = pad(operand), rows = pad(updates);
  Operation *padded = b.clone(*op);
  padded->setOperands({wide, indices, rows});
  padded->getResult(0).setType(wide.getType());
  return Array(b, padded->getResult(0)).slice(operand.getRank() - 1, 0, operand.getSizes().back());
}

/// A select passes over the whole operand, whereas a scatter updates one in memory in place.
bool isSelectCheap(ScatterOp op) {
  constexpr int64_t kFewPositions = 16;
  Operation *producer = op.getInputs()[0].getDefiningOp();
  if (producer &&
      (isElementwise(producer) || isa<BroadcastInDimOp, ConcatenateOp, PadOp>(producer)))
    return true;
  // Within a kernel, these are single registers.
  int64_t positions = 1;
  for (int64_t dim : op.getScatterDimensionNumbers().getScatterDimsToOperandDims())
    positions *= cast<ShapedType>(op.getType(0)).getDimSize(dim);
  return positions <= kFewPositions && op->getParentOfType<WhileOp>() &&
         op.getScatterIndices().getDefiningOp<ConstantOp>();
}

/// Atomics on narrow elements are loops of compare-and-swap, in which neighbours upset each other.
/// Maxima, minima and integer sums come out the same in 32 bits. Long sums of floats come out
/// closer to the exact ones.
void widenAtomics(ScatterOp op) {
  // With fewer updates than one in so many, converting the operand would cost more.
  constexpr int64_t kSparse = 8, kLongSum = 16;
  Operation *combiner = getSoleCombiner(op.getUpdateComputation());
  if (!combiner || op.getUniqueIndices() || op->getParentOfType<FusionOp>())
    return;
  array::Builder b(op.getLoc(), op);
  Array operand(b, op.getInputs()[0]), updates(b, op.getUpdates()[0]);
  Type element = operand.getElement();
  bool isLong = getSize(updates) >= kLongSum * getSize(operand);
  bool mayWiden =
      isa<MaxOp, MinOp>(combiner) || (isa<AddOp>(combiner) && (element.isInteger() || isLong));
  if (!mayWiden || !llvm::is_contained({8U, 16U}, getBitWidth(element)) ||
      !llvm::all_equal({element, updates.getElement(), getElementTypeOrSelf(op.getType(0)),
                        getElementTypeOrSelf(combiner->getResult(0))}) ||
      kSparse * updates.getType().getNumElements() < operand.getType().getNumElements())
    return;
  Type wide = element.isInteger() ? Type(b.getI32Type()) : b.getF32Type();
  operand = operand.convert(wide);
  updates = updates.convert(wide);
  auto widened = ScatterOp::create(b, operand.getType(), Value(operand), op.getScatterIndices(),
                                   Value(updates), op.getScatterDimensionNumbers(),
                                   op.getIndicesAreSorted(), /*unique_indices=*/false);
  buildCombiner(widened.getUpdateComputation(), op.getLoc(), combiner->getName().getStringRef(),
                wide);
  IRRewriter(op).replaceOp(op, Value(Array(b, widened.getResult(0)).convert(element)));
}

struct HloRewriteScatters : TargetPass<hlogpu::impl::HloRewriteScattersBase<HloRewriteScatters>> {
  using TargetPass::TargetPass;

  void runFor(const TargetInfo &info) override {
    // One thread makes this many updates in order before a sort has started.
    constexpr int64_t kFewUpdates = 32;
    batchPointUpdates(getOperation());
    selectBoxUpdates(getOperation());
    scatterPositions(getOperation());
    getOperation().walk([&](ScatterOp op) {
      array::Builder b(op.getLoc(), op);
      std::optional<RowScatter> scatter = RowScatter::match(b, op);
      if (!scatter || op->getParentOfType<FusionOp>())
        return;
      bool showsOrder = scatter->replaces() || isa<FloatType>(getElementTypeOrSelf(op.getType(0)));
      Value result;
      if (scatter->hasOneWindowEach()) {
        if (isSelectCheap(op))
          result = scatter->buildSelect();
      } else if (deterministic && showsOrder && !op.getUniqueIndices() &&
                 scatter->isAssociative() && llvm::isInt<32>(scatter->getCount()) &&
                 cast<ShapedType>(op.getUpdates()[0].getType()).getNumElements() > kFewUpdates) {
        result = scatter->buildSorted();
      } else if (int64_t width = scatter->findPaddedWidth(info)) {
        result = scatter->buildPadded(width);
      }
      if (result)
        IRRewriter(op).replaceOp(op, result);
    });
    getOperation().walk(widenAtomics);
  }
};

} // namespace
