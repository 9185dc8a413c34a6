//===- Sharder.cpp - A loop as a function on one shard --------------------===//

#include "Sharder.h"

#include "HloGpu/Dialect/Hlo/Precision.h"
#include "HloGpu/Dialect/Kernel/Hints.h"
#include "HloGpu/Dialect/Kernel/KernelOps.h"
#include "HloGpu/Schedule/Planner.h"
#include "HloGpu/Support/Inputs.h"
#include "HloGpu/Support/Sizes.h"
#include "HloGpu/Transforms/ArrayBuilder.h"
#include "HloGpu/Transforms/CountedLoop.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"

using namespace mlir;
using namespace hlogpu;
using namespace hlogpu::hlo;
using array::Array;

namespace {

using Dim = std::optional<int64_t>;

class Sharder {
public:
  Sharder(WhileOp loop, const BatchDims &dims, Sharding sharding)
      : loop(loop), dims(dims), sharding(sharding), outside(loop.getLoc(), loop),
        inside(loop.getLoc(), loop.getContext()) {}

  void run(SymbolTable &symbols);

private:
  Dim find(auto &&value) const {
    return sharding.batch ? dims.find(*sharding.batch, value) : std::nullopt;
  }
  RankedTensorType cut(Value value, Dim dim) const;
  void resize(Value value, Dim dim);
  void offset(IotaOp iota);
  Value addParameter(Value input, Type type) {
    inputs.push_back(input);
    return function.front().addArgument(type, input.getLoc());
  }
  /// The shard's part of a value from outside.
  Value pass(Value value, Dim dim);
  /// The whole value, from the parts of all shards.
  Value join(Value parts, Dim dim);
  Value addUp(Value start, Value parts);
  /// Makes the function take several shards in turn, and add up the results that `areSums`.
  void takeTurns(ArrayRef<bool> areSums);

  WhileOp loop;
  const BatchDims &dims;
  Sharding sharding;
  array::Builder outside, inside;
  func::FuncOp function;
  SmallVector<Value> inputs;
  DenseMap<std::pair<Value, int64_t>, Value> passed;
  /// The shard's number, once something needs it.
  Value number;
};

RankedTensorType Sharder::cut(Value value, Dim dim) const {
  auto sizes = llvm::to_vector(getSizes(value));
  if (dim)
    sizes[*dim] /= sharding.shards;
  return cast<RankedTensorType>(value.getType()).clone(sizes);
}

void Sharder::resize(Value value, Dim dim) {
  if (!dim)
    return;
  value.setType(cut(value, dim));
  Operation *op = value.getDefiningOp();
  if (auto constant = dyn_cast_or_null<ConstantOp>(op)) {
    constant.setValueAttr(
        cast<SplatElementsAttr>(constant.getValue()).resizeSplat(constant.getType()));
  } else if (auto slice = dyn_cast_or_null<SliceOp>(op)) {
    auto limits = llvm::to_vector(slice.getLimitIndices());
    limits[*dim] = getSizes(value)[*dim];
    slice.setLimitIndices(limits);
  } else if (auto dynamic = dyn_cast_or_null<DynamicSliceOp>(op)) {
    dynamic.setSliceSizes(getSizes(value));
  } else if (auto gather = dyn_cast_or_null<GatherOp>(op)) {
    auto sizes = llvm::to_vector(gather.getSliceSizes());
    if (Dim source = find(op->getOpOperand(0)); source && sizes[*source] > 1)
      sizes[*source] /= sharding.shards;
    gather.setSliceSizes(sizes);
  }
}

/// A shard's positions start where those of the one before it end.
void Sharder::offset(IotaOp iota) {
  Type word = inside.getI64Type();
  if (!number)
    number = addParameter(array::iota(outside, sharding.shards, word, 0), getScalarType(word));
  array::Builder b(iota.getLoc(), iota);
  ArrayRef<int64_t> sizes = getSizes(iota);
  auto dim = int64_t(iota.getIotaDimension());
  Array positions =
      array::iota(b, sizes, word, dim) + (Array(b, number) * double(sizes[dim])).broadcast(sizes);
  IRRewriter(iota).replaceOp(iota, Value(positions.convert(getElementTypeOrSelf(iota))));
}

Value Sharder::pass(Value value, Dim dim) {
  if (Value known = passed.lookup({value, dim.value_or(-1)}))
    return known;
  Value part;
  auto constant = value.getDefiningOp<ConstantOp>();
  auto spread = value.getDefiningOp<BroadcastInDimOp>();
  if (constant && isa<SplatElementsAttr>(constant.getValue())) {
    resize(part = inside.clone(*constant)->getResult(0), dim);
  } else if (spread && getSizes(spread.getOperand()).empty()) {
    part = Array(inside, pass(spread.getOperand(), std::nullopt))
               .broadcast(cut(value, dim).getShape());
  } else if (!dim) {
    part = addParameter(value, value.getType());
  } else {
    auto sizes = llvm::to_vector(cut(value, dim).getShape());
    sizes.insert(sizes.begin() + *dim, sharding.shards);
    auto order = llvm::to_vector(llvm::seq(std::ssize(sizes)));
    std::rotate(order.begin(), order.begin() + *dim, order.begin() + *dim + 1);
    part = addParameter(Array(outside, value).reshape(sizes).transpose(order), cut(value, dim));
  }
  return passed[{value, dim.value_or(-1)}] = part;
}

Value Sharder::join(Value parts, Dim dim) {
  Array all(outside, parts);
  if (!dim)
    return all.at(0, 0);
  auto sizes = llvm::to_vector(all.getSizes().drop_front());
  sizes[*dim] *= sharding.shards;
  auto order = llvm::to_vector(llvm::seq(all.getRank()));
  std::rotate(order.begin(), order.begin() + 1, order.begin() + *dim + 1);
  return all.transpose(order).reshape(sizes);
}

Value Sharder::addUp(Value start, Value parts) {
  Type wide = getPartType(start);
  Array total = Array(outside, parts)
                    .convert(wide)
                    .reduce(AddOp::getOperationName(), array::full(outside, {}, wide, -0.0), 0);
  return (Array(outside, start).convert(wide) + total).convert(getElementTypeOrSelf(start));
}

static SmallVector<int64_t> prepend(ArrayRef<int64_t> first, ArrayRef<int64_t> rest) {
  return llvm::to_vector(llvm::concat<const int64_t>(first, rest));
}

void Sharder::takeTurns(ArrayRef<bool> areSums) {
  Region once;
  once.takeBody(function.getBody());
  inside.createBlock(&function.getBody());
  SmallVector<Value> parameters;
  for (auto [input, old] : llvm::zip_equal(inputs, once.getArguments())) {
    auto type = cast<ShapedType>(old.getType());
    if (input.getType() != type) {
      type = type.clone(prepend(sharding.turns, type.getShape()));
      input = Array(outside, input).reshape(prepend(sharding.getBlocks(), type.getShape()));
    }
    parameters.push_back(function.front().addArgument(type, old.getLoc()));
  }
  SmallVector<Array> state;
  for (auto [result, isSum] : llvm::zip_equal(once.front().back().getOperands(), areSums))
    state.push_back(
        array::full(inside, prepend(isSum ? ArrayRef<int64_t>() : sharding.turns, getSizes(result)),
                    getElementTypeOrSelf(result), -0.0));

  state =
      array::repeat(inside, double(sharding.turns), state, [&](Array turn, ArrayRef<Array> last) {
        auto getStart = [&](Value stack) {
          SmallVector<Value> start(getSizes(stack).size(), turn.like(0));
          start.front() = turn;
          return start;
        };
        SmallVector<Value> arguments = parameters;
        for (auto [argument, old] : llvm::zip_equal(arguments, once.getArguments()))
          if (argument.getType() != old.getType())
            argument =
                turn.make<DynamicSliceOp>(argument, getStart(argument), prepend(1, getSizes(old)))
                    .reshape(getSizes(old));
        SmallVector<Array> next;
        for (auto [result, before, isSum] :
             llvm::zip_equal(array::inlineRegion(inside, once, arguments), last, areSums)) {
          Array own(inside, result);
          next.push_back(isSum ? before + own
                               : own.make<DynamicUpdateSliceOp>(
                                     Value(before), Value(own.reshape(prepend(1, own.getSizes()))),
                                     getStart(before)));
        }
        return next;
      });
  func::ReturnOp::create(inside, llvm::to_vector_of<Value>(state));
}

void Sharder::run(SymbolTable &symbols) {
  function = func::FuncOp::create(loop.getLoc(), "shard", inside.getFunctionType({}, {}));
  function.setPrivate();
  function->setAttr(kernel::kWarpsAttr, inside.getI64IntegerAttr(sharding.warps));
  symbols.insert(function);
  inside.setInsertionPointToEnd(function.addEntryBlock());
  std::optional<CountedLoop> counted = CountedLoop::match(loop);

  // A use from outside is known by its value, so all are looked up before any changes.
  SmallVector<std::pair<OpOperand *, Dim>> uses;
  SmallVector<Value> values;
  SmallVector<IotaOp> iotas;
  walkControl(loop, [&](Operation *op) {
    for (OpOperand &use : op->getOpOperands())
      if (isDefinedOutside(loop, use.get()))
        uses.emplace_back(&use, find(use));
    llvm::append_range(values, op->getResults());
    for (Region &region : op->getRegions().take_front(isControl(op) ? op->getNumRegions() : 0))
      llvm::append_range(values, region.getArguments());
    if (isa<DotGeneralOp>(op) && mayUseTf32(op, countPoints(op)))
      op->setAttr(kLargeAttr, inside.getUnitAttr());
    if (auto iota = dyn_cast<IotaOp>(op);
        iota && find(Value(iota)) == int64_t(iota.getIotaDimension()))
      iotas.push_back(iota);
  });
  // Each shard starts its part of a sum from nothing.
  DenseMap<Value, Value> starts;
  for (OpResult result : loop.getResults())
    if (sharding.batch && dims.isPartial(*sharding.batch, result.getResultNumber())) {
      OpOperand &init = loop->getOpOperand(result.getResultNumber());
      starts[result] = init.get();
      init.set(array::full(outside, getSizes(result), getElementTypeOrSelf(result), -0.0));
    }
  for (Value value : values)
    resize(value, find(value));
  for (auto [use, dim] : uses)
    use->set(pass(use->get(), dim));
  for (IotaOp iota : iotas)
    offset(iota);

  auto results = llvm::filter_to_vector(SmallVector<Value>(loop.getResults()),
                                        [](Value result) { return !result.use_empty(); });
  SmallVector<Value> returned = results;
  bool isOnce = counted && counted->getTrips() == 1;
  if (isOnce) {
    SmallVector<Value> next = array::inlineRegion(inside, loop.getBody(), loop.getInits());
    for (Value &result : returned)
      result = next[cast<OpResult>(result).getResultNumber()];
    loop->dropAllReferences();
  }
  Operation *end = func::ReturnOp::create(inside, returned);
  if (sharding.turns > 1)
    takeTurns(llvm::map_to_vector(results, [&](Value result) { return starts.contains(result); }));
  ValueRange parts = function.front().back().getOperands();
  function.setType(inside.getFunctionType(function.front().getArgumentTypes(), parts.getTypes()));

  auto types = llvm::map_to_vector(parts, [&](Value part) -> Type {
    return cast<ShapedType>(part.getType()).clone(prepend(sharding.getBlocks(), getSizes(part)));
  });
  auto call =
      kernel::ShardsOp::create(outside, types, sharding.getBlocks(), function.getSymName(), inputs);
  for (auto [result, all] : llvm::zip_equal(results, call.getResults()))
    result.replaceAllUsesExcept(
        starts.contains(result)
            ? addUp(starts[result], all)
            : join(Array(outside, all).reshape(prepend(sharding.shards, getSizes(result))),
                   find(result)),
        &function.front().back());
  isOnce ? loop->erase() : loop->moveBefore(end);
}

} // namespace

void hlogpu::moveIntoShards(WhileOp loop, const BatchDims &dims, Sharding sharding,
                            SymbolTable &symbols) {
  Sharder(loop, dims, sharding).run(symbols);
}
