// A Python loop over `x.at[i, j].set(f(q[k]))` arrives as a chain of scatters of one element each,
// with a scalar expression for each. Here like expressions become one, on vectors with a lane for
// each update, and the chain becomes one lookup:
//
//   x[2] = sin(q[0]); x[0] = sin(q[5])   ->   v = sin(q[[0, 5]]); x = [v[1], x[1], v[0]]

#include "ScatterForms.h"

#include "HloGpu/Transforms/ArrayBuilder.h"

#include "mlir/Dialect/Utils/IndexingUtils.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace hlogpu;
using namespace hlogpu::hlo;
using array::Array;
using array::Ints;

namespace {

/// One scalar for each lane, or null where any value will do.
using Lanes = SmallVector<Value>;

ShapedType getType(Value value) { return cast<ShapedType>(value.getType()); }

Value skipReshapes(Value value) {
  while (isa_and_nonnull<ReshapeOp, BroadcastInDimOp>(value.getDefiningOp()))
    value = value.getDefiningOp()->getOperand(0);
  return value;
}

DenseElementsAttr getConstant(Value value) {
  auto constant = value.getDefiningOp<ConstantOp>();
  return constant ? dyn_cast<DenseElementsAttr>(constant.getValue()) : nullptr;
}

template <typename Entry>
Array buildTable(array::Builder &b, Type element, ArrayRef<Entry> entries) {
  auto type = RankedTensorType::get({std::ssize(entries)}, element);
  return {b, ConstantOp::create(b, DenseElementsAttr::get(type, entries))};
}

Array lookUp(Array x, ArrayRef<int64_t> positions) {
  array::Builder &b = x.getBuilder();
  return x.make<GatherOp>(Value(x.reshape({x.getType().getNumElements()})),
                          Value(buildTable(b, b.getI64Type(), positions)),
                          GatherDimensionNumbersAttr::get(b.getContext(), {}, {0}, {}, {}, {0}, 1),
                          Ints{1});
}

class Batcher {
public:
  Batcher(array::Builder &b, size_t budget) : b(b), budget(budget) {}

  /// Gives up, and leaves dead ops, once it has met more kinds of scalars than its budget.
  std::optional<Array> batch(const Lanes &lanes) {
    llvm::MapVector<Kind, Lanes> kinds;
    for (auto [lane, scalar] : llvm::enumerate(lanes)) {
      if (!scalar)
        continue;
      Value source = skipReshapes(scalar);
      kinds.try_emplace(getKind(source), lanes.size()).first->second[lane] = source;
      if (kinds.size() > budget)
        return std::nullopt;
    }
    std::optional<Array> all;
    for (const Lanes &alike : llvm::make_second_range(kinds)) {
      std::optional<Array> some = budget ? (--budget, batchAlike(alike)) : std::nullopt;
      if (!some)
        return std::nullopt;
      auto mask = llvm::map_to_vector(alike, [](Value scalar) { return bool(scalar); });
      all = all ? select(buildTable<bool>(b, b.getI1Type(), mask), *some, *all) : *some;
    }
    return all;
  }

private:
  /// Scalars of one kind differ only in their operands, their position or their constant value.
  using Kind = std::tuple<const void *, const void *, Type>;

  static Kind getKind(Value scalar) {
    Operation *op = scalar.getDefiningOp();
    if (getConstant(scalar))
      return {};
    if (isa_and_nonnull<SliceOp>(op))
      return {nullptr, op->getOperand(0).getAsOpaquePointer(), {}};
    if (op && isElementwise(op) && op->getNumRegions() == 0)
      return {op->getName().getAsOpaquePointer(), op->getAttrDictionary().getAsOpaquePointer(),
              getElementTypeOrSelf(op->getOperand(0))};
    return {scalar.getAsOpaquePointer(), nullptr, {}};
  }

  std::optional<Array> batchAlike(const Lanes &lanes) {
    Value first = *llvm::find_if(lanes, [](Value scalar) { return bool(scalar); });
    auto collect = [&](auto get) {
      return llvm::map_to_vector(lanes, [&](Value scalar) { return get(scalar ? scalar : first); });
    };
    Type element = getElementTypeOrSelf(first);
    if (getConstant(first))
      return buildTable<Attribute>(b, element, collect([](Value scalar) {
                                     return getConstant(scalar).getSplatValue<Attribute>();
                                   }));
    if (auto slice = first.getDefiningOp<SliceOp>()) {
      SmallVector<int64_t> strides = computeStrides(getType(slice.getOperand()).getShape());
      return lookUp({b, slice.getOperand()}, collect([&](Value scalar) {
                      return linearize(scalar.getDefiningOp<SliceOp>().getStartIndices(), strides);
                    }));
    }
    if (!std::get<Type>(getKind(first)))
      return Array(b, first).reshape({}).broadcast({std::ssize(lanes)});

    SmallVector<Value> operands;
    for (unsigned i : llvm::seq(first.getDefiningOp()->getNumOperands())) {
      std::optional<Array> operand =
          batch(collect([&](Value scalar) { return scalar.getDefiningOp()->getOperand(i); }));
      if (!operand)
        return std::nullopt;
      operands.push_back(*operand);
    }
    Operation *wide = b.clone(*first.getDefiningOp());
    wide->setOperands(operands);
    wide->getResult(0).setType(RankedTensorType::get({std::ssize(lanes)}, element));
    return Array(b, wide->getResult(0));
  }

  array::Builder &b;
  size_t budget;
};

/// The row-major position of the one element that `op` replaces, if that is a constant.
std::optional<int64_t> getPosition(ScatterOp op) {
  if (!op || op.getNumResults() != 1 || getType(op.getUpdates()[0]).getNumElements() != 1)
    return std::nullopt;
  Block &body = op.getUpdateComputation().front();
  ShapedType type = getType(op.getResult(0));
  // A broadcast may only repeat one number, since any other could reorder them.
  DenseElementsAttr indices = getConstant(skipReshapes(op.getScatterIndices()));
  if (!indices || !(indices.isSplat() || getConstant(op.getScatterIndices())) ||
      body.back().getOperand(0) != body.getArgument(1) || op.getInputs()[0].getType() != type ||
      getElementTypeOrSelf(op.getUpdates()[0]) != type.getElementType())
    return std::nullopt;

  SmallVector<int64_t> position(type.getRank());
  for (auto [i, dim] :
       llvm::enumerate(op.getScatterDimensionNumbers().getScatterDimsToOperandDims())) {
    APInt index = indices.getValues<APInt>()[indices.isSplat() ? 0 : i];
    if (index.isNegative() || index.uge(type.getDimSize(dim)))
      return std::nullopt;
    position[dim] = index.getSExtValue();
  }
  return linearize(position, computeStrides(type.getShape()));
}

bool continuesChain(Value array) {
  auto next = array.hasOneUse() ? dyn_cast<ScatterOp>(*array.user_begin()) : nullptr;
  return next && next.getInputs()[0] == array && getPosition(next) &&
         getPosition(array.getDefiningOp<ScatterOp>());
}

void batchChain(ScatterOp last) {
  constexpr size_t kShortest = 8, kMostKinds = 256, kMostElements = 1 << 16;
  SmallVector<ScatterOp> chain{last};
  while (continuesChain(chain.back().getInputs()[0]))
    chain.push_back(chain.back().getInputs()[0].getDefiningOp<ScatterOp>());
  size_t elements = getType(last.getResult(0)).getNumElements();
  if (chain.size() < kShortest || elements == 0 || elements > kMostElements)
    return;

  Lanes updates;
  SmallVector<int64_t> lanes(elements);
  SmallVector<bool> isUpdated(elements);
  for (ScatterOp op : chain)
    if (int64_t position = *getPosition(op); !std::exchange(isUpdated[position], true)) {
      lanes[position] = std::ssize(updates);
      updates.push_back(op.getUpdates()[0]);
    }
  array::Builder b(last.getLoc(), last);
  std::optional<Array> values = Batcher(b, std::min(chain.size(), kMostKinds)).batch(updates);
  if (!values)
    return;
  Array base(b, chain.back().getInputs()[0]);
  Array mask = buildTable<bool>(b, b.getI1Type(), isUpdated).reshape(base.getSizes());
  last.getResult(0).replaceAllUsesWith(
      select(mask, lookUp(*values, lanes).reshape(base.getSizes()), base));
  for (ScatterOp op : chain)
    op.erase();
}

} // namespace

void hlogpu::batchPointUpdates(Operation *root) {
  SmallVector<ScatterOp> ends;
  // The gather would keep a loop or a fusion from being one kernel.
  root->walk([&](ScatterOp op) {
    if (!op->getParentOfType<WhileOp>() && !op->getParentOfType<FusionOp>() && getPosition(op) &&
        !continuesChain(op.getResult(0)))
      ends.push_back(op);
  });
  llvm::for_each(ends, batchChain);
}
