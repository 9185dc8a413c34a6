#include "HloGpu/Analysis/StageReader.h"
#include "HloGpu/Analysis/LoopReader.h"

#include "mlir/IR/Matchers.h"
#include "mlir/IR/TypeUtilities.h"
#include "llvm/ADT/TypeSwitch.h"
#include "llvm/Support/SaveAndRestore.h"

using namespace mlir;
using namespace hlogpu;

/// Bounds the recursion here.
constexpr unsigned kMaxDepth = 400;

bool hlogpu::isStage(Operation *op) {
  auto isSupported = [](Type type) {
    auto shaped = dyn_cast<ShapedType>(type);
    return getElementTypeOrSelf(type).isIntOrIndexOrFloat() &&
           (!shaped || (isa<RankedTensorType>(type) && shaped.hasStaticShape()));
  };
  // The many operands of a concatenation are mostly alike.
  Type last;
  auto isOperandSupported = [&](Type type) {
    return std::exchange(last, type) == type || isSupported(type);
  };
  if (!llvm::all_of(op->getOperandTypes(), isOperandSupported) ||
      !llvm::all_of(op->getResultTypes(), isSupported))
    return false;
  if (isLoopStage(op))
    return true;
  if (auto constant = dyn_cast<arith::ConstantOp>(op))
    return !isa<ShapedType>(constant.getType()) || isa<SplatElementsAttr>(constant.getValue());
  return isa<linalg::LinalgOp, tensor::EmptyOp, tensor::CollapseShapeOp, tensor::ExpandShapeOp,
             tensor::ExtractSliceOp, tensor::ConcatOp, kernel::ScatterOp>(op) ||
         isOrderedStage(op);
}

bool hlogpu::isOverwritten(Value tensor) {
  return llvm::any_of(tensor.getUsers(), [&](Operation *user) {
    auto scatter = dyn_cast<kernel::ScatterOp>(user);
    return scatter && llvm::is_contained(scatter.getInits(), tensor);
  });
}

TypedAttr hlogpu::getNeutral(Operation *combiner) {
  // Adding +0, upstream's choice, would turn a sum of negative zeros positive.
  if (isa<arith::AddFOp>(combiner))
    return FloatAttr::get(combiner->getResult(0).getType(), -0.0);
  return arith::getNeutralElement(combiner).value_or(TypedAttr());
}

/// The op that updates accumulator `number`, if it is a single one of a reorderable kind.
static Operation *matchCombiner(linalg::LinalgOp stage, unsigned number) {
  BlockArgument accumulator = stage.getRegionOutputArgs()[number];
  Operation *update = stage.getBlock()->getTerminator()->getOperand(number).getDefiningOp();
  bool matches = update && accumulator.hasOneUse() && update->hasOneUse() &&
                 *accumulator.user_begin() == update && arith::getNeutralElement(update);
  return matches ? update : nullptr;
}

/// Upstream's `getStaticLoopRanges` builds several affine maps, which took a fifth of fusion's
/// time.
static SmallVector<int64_t> getLoopSizes(linalg::LinalgOp stage) {
  SmallVector<int64_t> sizes(stage.getNumLoops());
  for (auto [operand, map] : llvm::zip_equal(stage->getOpOperands(), stage.getIndexingMapsArray()))
    for (auto [expr, size] : llvm::zip_equal(map.getResults(), stage.getShape(&operand)))
      if (auto dim = dyn_cast<AffineDimExpr>(expr))
        sizes[dim.getPosition()] = size;
  return sizes;
}

StageLoops StageLoops::get(Operation *op) {
  if (isOrderedStage(op)) {
    auto scan = dyn_cast<kernel::ScanOp>(op);
    ArrayRef<int64_t> shape = hlogpu::getSizes(op->getResult(0));
    StageLoops loops{llvm::to_vector(shape),
                     llvm::to_vector(llvm::seq<unsigned>(shape.size())),
                     {unsigned(scan ? scan.getDimension() : shape.size() - 1)},
                     true,
                     scan && scan.getReverse()};
    llvm::erase(loops.kept, loops.combined.front());
    return loops;
  }
  auto stage = cast<linalg::LinalgOp>(op);
  StageLoops loops{.sizes = getLoopSizes(stage), .kept = {}, .combined = {}};
  AffineMap resultMap = stage.getMatchingIndexingMap(stage.getDpsInitOperand(0));
  for (AffineExpr expr : resultMap.getResults())
    if (auto dim = dyn_cast<AffineDimExpr>(expr))
      loops.kept.push_back(dim.getPosition());
  for (unsigned loop : llvm::seq(stage.getNumLoops()))
    if (!llvm::is_contained(loops.kept, loop))
      loops.combined.push_back(loop);
  loops.isAssociative =
      !loops.combined.empty() &&
      (llvm::all_of(llvm::seq<unsigned>(stage->getNumResults()),
                    [&](unsigned number) { return matchCombiner(stage, number); }) ||
       (isa<linalg::ReduceOp>(*stage) &&
        llvm::equal(ValueRange(stage.getRegionInputArgs()).getTypes(),
                    ValueRange(stage.getRegionOutputArgs()).getTypes())));
  return loops;
}

SmallVector<int64_t> StageLoops::getSizes(ArrayRef<unsigned> loops) const {
  return llvm::map_to_vector(loops, [&](unsigned loop) { return sizes[loop]; });
}

int64_t StageLoops::getExtent(ArrayRef<unsigned> loops) const {
  return llvm::product_of(getSizes(loops));
}

void StageLoops::place(Indices &point, ArrayRef<unsigned> loops, const IndexExpr &position,
                       IndexAlgebra &algebra) const {
  for (auto [loop, index] : llvm::zip(loops, algebra.delinearize(position, getSizes(loops))))
    point[loop] = index;
}

NodeId StageReader::getZero(Value like) {
  Builder b(like.getContext());
  return graph.getConstant(b.getZeroAttr(getElementTypeOrSelf(like)), like.getLoc());
}

NodeId StageReader::fail(Value value, const Twine &why) {
  if (failure.empty())
    failure = why.str();
  return getElementTypeOrSelf(value).isIntOrIndexOrFloat() ? getZero(value)
                                                           : graph.getIndex(0, value.getLoc());
}

NodeId StageReader::read(Value tensor, Indices indices) {
  if (!failure.empty() || graph.size() + elements.size() / 4 > scope.maxNodes || depth > kMaxDepth)
    return fail(tensor, "it is too large for one kernel");
  if (getSize(tensor) == 0)
    return getZero(tensor);
  for (auto [index, size] : llvm::zip_equal(indices, getSizes(tensor)))
    if (size == 1)
      index = 0;
  if (std::optional<NodeId> state = LoopReader::readArgument(*this, tensor, indices))
    return *state;
  if (scope.isInput(tensor))
    return readInput(tensor, indices);

  if (auto known = elements.find({tensor.getAsOpaquePointer(), indices}); known != elements.end())
    return known->second;
  llvm::SaveAndRestore deeper(depth, depth + 1);
  NodeId element = readStage(cast<OpResult>(tensor), indices);
  return elements[{tensor.getAsOpaquePointer(), indices}] = element;
}

NodeId StageReader::readInput(Value tensor, const Indices &indices) {
  Type element = getElementTypeOrSelf(tensor);
  if (element.isIndex())
    element = kernel::getStorageType(element);
  auto *buffer = llvm::find_if(buffers, [&](const Buffer &buffer) {
    return buffer.role == Buffer::Input && buffer.tensor == tensor;
  });
  if (buffer == buffers.end())
    buffer = &buffers.emplace_back(Buffer{Buffer::Input, element, getSize(tensor), tensor});
  return graph.add({.kind = Node::Load,
                    .loc = tensor.getLoc(),
                    .type = element,
                    .index = linearize(indices, getSizes(tensor)),
                    .number = unsigned(buffer - buffers.begin())});
}

NodeId StageReader::readStage(OpResult result, const Indices &indices) {
  Operation *op = result.getOwner();
  if (!isStage(op))
    return fail(result, "'" + op->getName().getStringRef() + "' cannot be part of a kernel");
  if (std::optional<NodeId> given = intercept ? intercept(result, indices) : std::nullopt)
    return *given;
  if (isLoopStage(op))
    return LoopReader::readResult(*this, result, indices);
  return TypeSwitch<Operation *, NodeId>(op)
      .Case([&](linalg::LinalgOp stage) {
        return readLinalg(stage, result.getResultNumber(), indices)[result.getResultNumber()];
      })
      .Case<tensor::CollapseShapeOp, tensor::ExpandShapeOp>([&](auto reshape) {
        // The flat form in the middle of a reshape would lose the dimensions that both ends share.
        Value source = reshape.getSrc();
        if (auto flat = source.getDefiningOp<tensor::CollapseShapeOp>();
            flat && !scope.isInput(source))
          source = flat.getSrc();
        return read(source, graph.algebra.reshape(indices, getSizes(result), getSizes(source)));
      })
      .Case([&](tensor::ExtractSliceOp slice) {
        if (slice->getNumOperands() > 1)
          return fail(result, "a slice has run-time offsets or strides");
        Indices source(slice.getStaticOffsets());
        llvm::SmallBitVector dropped = slice.getDroppedDims();
        const IndexExpr *index = indices.begin();
        for (auto [dim, stride] : llvm::enumerate(slice.getStaticStrides()))
          if (!dropped[dim])
            source[dim] = source[dim] + *index++ * stride;
        return read(slice.getSource(), source);
      })
      .Case([&](tensor::ConcatOp concat) { return readConcat(concat, indices); })
      .Case<kernel::ScanOp, kernel::ShortSortOp>(
          [&](Operation *) { return readOrdered(op, indices)[result.getResultNumber()]; })
      .Case(
          [&](kernel::ScatterOp) { return fail(result, "it reads the result of its own scatter"); })
      .Case([&](arith::ConstantOp constant) {
        auto splat = cast<SplatElementsAttr>(constant.getValue());
        return graph.getConstant(cast<TypedAttr>(splat.getSplatValue<Attribute>()), op->getLoc());
      })
      .Default([&](Operation *) { return getZero(result); });
}

/// The slice that starts a concatenation, if that is the end of a tensor and then its beginning.
static tensor::ExtractSliceOp matchRotation(tensor::ConcatOp concat, const FusionScope &scope) {
  if (concat->getNumOperands() != 2 || llvm::any_of(concat.getInputs(), scope.isInput))
    return nullptr;
  auto end = concat->getOperand(0).getDefiningOp<tensor::ExtractSliceOp>();
  auto start = concat->getOperand(1).getDefiningOp<tensor::ExtractSliceOp>();
  auto isPlain = [&](tensor::ExtractSliceOp slice) {
    return slice && slice->getNumOperands() == 1 && slice.hasUnitStride() &&
           slice.getSourceType() == concat.getType();
  };
  uint64_t dim = concat.getDim();
  bool isRotation = isPlain(end) && isPlain(start) && end.getSource() == start.getSource() &&
                    start.getStaticOffsets()[dim] == 0 &&
                    end.getStaticOffsets()[dim] == start.getStaticSizes()[dim];
  return isRotation ? end : nullptr;
}

NodeId StageReader::readConcat(tensor::ConcatOp concat, const Indices &indices) {
  uint64_t dim = concat.getDim();
  // A select would load both ends. Along the last dimension they are close, and stay vectors.
  if (auto end = dim + 1 < indices.size() ? matchRotation(concat, scope) : nullptr) {
    Indices rotated = indices;
    rotated[dim] =
        graph.algebra.mod(indices[dim] + end.getStaticOffsets()[dim], getSizes(concat)[dim]);
    return read(end.getSource(), rotated);
  }
  std::optional<NodeId> element;
  Interval range = graph.algebra.getRange(indices[dim]);
  int64_t end = 0;
  for (Value piece : concat.getInputs()) {
    int64_t start =
        std::exchange(end, end + cast<RankedTensorType>(piece.getType()).getShape()[dim]);
    if (start > range.max)
      break;
    if (start == end || end <= range.min)
      continue;
    Indices local = indices;
    local[dim] = local[dim] - start;
    NodeId value = read(piece, local);
    Location loc = concat.getLoc();
    element =
        element ? graph.getSelect(graph.getTest(local[dim], loc), value, *element, loc) : value;
  }
  return element ? *element : getZero(concat);
}

bool StageReader::canCooperate(const Axis &axis, const Indices &fixed) const {
  AtomId across = part.axes[&axis == &part.axes[kOuter] ? kInner : kOuter].variable;
  return cooperate && axis.extent > 1 && llvm::all_of(fixed, [&](const IndexExpr &index) {
           return llvm::all_of(graph.getFreeVariables(index),
                               [&](AtomId variable) { return variable == across; });
         });
}

Nodes StageReader::readOrdered(Operation *stage, const Indices &indices) {
  Nodes values = llvm::map_to_vector<4>(stage->getOperands(),
                                        [&](Value input) { return read(input, indices); });
  StageLoops loops = StageLoops::get(stage);
  int64_t length = loops.getExtent(loops.combined);
  if (length == 1)
    return values;
  Indices fixed = indices;
  IndexExpr along = std::exchange(fixed[loops.combined.front()], 0);
  auto sort = dyn_cast<kernel::ShortSortOp>(stage);
  if (loops.isReversed)
    along = length - 1 - along;
  auto isBackward = [&](const Axis &axis) {
    return !sort && axis.extent == length && axis.getPosition() == length - 1 - along;
  };
  const auto *axis = llvm::find_if(part.axes, [&](const Axis &axis) {
    return (axis.getPosition() == along || isBackward(axis)) && canCooperate(axis, fixed) &&
           (!sort || axis.extent == length);
  });
  if (axis == part.axes.end())
    return Nodes(values.size(), fail(stage->getResult(0), "it reads a scan or sort out of order"));
  values =
      graph.addWithResults({.kind = sort ? Node::Sort : Node::Scan,
                            .loc = stage->getLoc(),
                            .operands = values,
                            .attribute = sort ? sort.getBitonicAttr() : nullptr,
                            .number = sort                ? unsigned(sort.getNeeded())
                                      : isBackward(*axis) ? Node::kBackward
                                                          : 0,
                            .variable = axis->variable,
                            .lambda = readLambda(stage->getRegion(0).front(), stage->getLoc())});
  for (auto [result, value] : llvm::zip_equal(stage->getResults(), values))
    elements[{Value(result).getAsOpaquePointer(), indices}] = value;
  return values;
}

NodeId StageReader::readOperand(linalg::LinalgOp stage, OpOperand &operand, const Indices &point) {
  Value value = operand.get();
  if (!isa<ShapedType>(value.getType())) {
    Scalars scalars;
    return readScalar(value, scalars);
  }
  Indices indices;
  for (AffineExpr expr : stage.getMatchingIndexingMap(&operand).getResults()) {
    std::optional<IndexExpr> index = graph.algebra.fromAffine(expr, point, {});
    if (!index)
      return fail(value, "an indexing map is not affine");
    indices.push_back(*index);
  }
  return read(value, indices);
}

StageReader::Scalars StageReader::readOperands(linalg::LinalgOp stage, const Indices &point,
                                               const Nodes &outs) {
  Scalars scalars;
  for (OpOperand *input : stage.getDpsInputOperands())
    if (BlockArgument argument = stage.getMatchingBlockArgument(input); !argument.use_empty())
      scalars[argument] = readOperand(stage, *input, point);
  for (auto [argument, value] : llvm::zip_equal(stage.getRegionOutputArgs(), outs))
    scalars[argument] = value;
  return scalars;
}

Nodes StageReader::readLinalg(linalg::LinalgOp stage, unsigned result, const Indices &indices) {
  AffineMap map = stage.getMatchingIndexingMap(stage.getDpsInitOperand(result));
  if (!map.isProjectedPermutation(/*allowZeroInResults=*/true))
    return Nodes(stage->getNumResults(),
                 fail(stage->getResult(result), "a result's map is not a projected permutation"));
  StageLoops loops = StageLoops::get(stage);
  Indices point(loops.sizes.size());
  for (auto [expr, index] : llvm::zip_equal(map.getResults(), indices))
    if (auto dim = dyn_cast<AffineDimExpr>(expr))
      point[dim.getPosition()] = index;
  Nodes values;
  for (OpOperand &init : stage.getDpsInitsMutable()) {
    AffineMap initMap = stage.getMatchingIndexingMap(&init);
    if (llvm::any_of(llvm::seq(stage.getNumLoops()), [&](unsigned loop) {
          return loops.sizes[loop] != 1 &&
                 initMap.isFunctionOfDim(loop) != llvm::is_contained(loops.kept, loop);
        }))
      fail(init.get(), "the results of one op are reduced over different loops");
    bool isRead = !loops.combined.empty() || stage.payloadUsesValueFromOperand(&init);
    values.push_back(isRead ? readOperand(stage, init, point) : getZero(init.get()));
  }

  const Axis *along = nullptr;
  for (const Axis &axis : part.axes)
    if (loops.isAssociative && axis.extent == loops.getExtent(loops.combined) &&
        canCooperate(axis, point) && !(along && prefersOuter))
      along = &axis;
  values = along ? readAlongAxis(stage, loops, point, values, *along)
                 : readSerially(stage, loops, point, values);

  if (loops.isAssociative && isa<FloatType>(graph[values.front()].type) &&
      !isa_and_nonnull<arith::MaximumFOp, arith::MinimumFOp>(matchCombiner(stage, 0)))
    part.sums.emplace_back(stage, values.front());

  // The other results must come from the same run.
  for (auto [sibling, init, value] :
       llvm::zip_equal(stage->getResults(), stage.getDpsInitsMutable(), values))
    if (stage.getMatchingIndexingMap(&init) == map)
      elements[{Value(sibling).getAsOpaquePointer(), indices}] = value;
  return values;
}

Nodes StageReader::readAlongAxis(linalg::LinalgOp stage, const StageLoops &loops, Indices point,
                                 const Nodes &inits, const Axis &axis) {
  loops.place(point, loops.combined, axis.getPosition(), graph.algebra);
  Node reduce{
      .kind = Node::Reduce, .loc = stage.getLoc(), .operands = inits, .variable = axis.variable};
  Scalars scalars = readOperands(stage, point, inits);
  SmallVector<Operation *> combiners;
  for (unsigned number : llvm::seq<unsigned>(inits.size()))
    combiners.push_back(matchCombiner(stage, number));

  if (llvm::is_contained(combiners, nullptr)) {
    // In a tree, a value that the body ignores on one side arrives on the other too.
    for (OpOperand *input : stage.getDpsInputOperands())
      reduce.operands.push_back(readOperand(stage, *input, point));
    // The body of a `linalg.reduce` takes the new values first.
    reduce.lambda = readLambda(*stage.getBlock(), stage.getLoc());
    Nodes &arguments = reduce.lambda.arguments;
    std::rotate(arguments.begin(), arguments.begin() + inits.size(), arguments.end());
    return graph.addWithResults(reduce);
  }

  // Everything in the body but the combiners computes the values to be combined.
  readBlock(*stage.getBlock(), scalars, point);
  Nodes results;
  for (auto [init, combiner, accumulator] :
       llvm::zip_equal(inits, combiners, stage.getRegionOutputArgs())) {
    Value value = combiner->getOperand(combiner->getOperand(0) == accumulator ? 1 : 0);
    reduce.operands = {init, readScalar(value, scalars)};
    Type type = graph[init].type;
    Nodes arguments = graph.getArguments(graph.algebra.addVariable({}), {type, type}, reduce.loc);
    Scalars pair = {{accumulator, arguments[0]}, {value, arguments[1]}};
    reduce.lambda = {arguments, readScalarOp(combiner, pair, point)};
    reduce.attribute = getNeutral(combiner);
    results.append(graph.addWithResults(reduce));
  }
  return results;
}

Nodes StageReader::readSerially(linalg::LinalgOp stage, const StageLoops &loops, Indices point,
                                Nodes values) {
  // Unrolled steps have constant offsets, from which wide loads follow.
  constexpr int64_t kPartialUnroll = 8;
  int64_t extent = loops.getExtent(loops.combined);
  // A loop of up to four trips would save little code, and hide what is the same in each run of it.
  int64_t longest = LoopReader::isUnrolling(*this)                    ? LoopLayout::kMaxCoupled
                    : loops.combined.size() == 1 && openLoops.empty() ? 4 * kPartialUnroll
                                                                      : kFullUnroll;
  int64_t unroll = extent <= longest ? extent : kPartialUnroll;
  bool startsAtZero = values.size() == 1 && graph.isZero(values[0]);
  auto advance = [&](const IndexExpr &start, int64_t count, Nodes state) {
    for (int64_t step : llvm::seq(count)) {
      loops.place(point, loops.combined, start + step, graph.algebra);
      Nodes next = readTrip(stage, point, state);
      // A sum that starts at +0 is never -0, so no further +0 changes it.
      if (const Node &sum = graph[next[0]]; !startsAtZero || !sum.applies<arith::AddFOp>() ||
                                            sum.operands[0] != state[0] ||
                                            !graph.isZero(sum.operands[1]))
        state = next;
    }
    return state;
  };
  // Each row of a small window is combined by itself, so that the windows above and below share it.
  constexpr int64_t kShortRow = 3, kSmallWindow = 5 * 5;
  Operation *combiner = values.size() == 1 ? matchCombiner(stage, 0) : nullptr;
  if (int64_t row = loops.combined.empty() ? 0 : loops.sizes[loops.combined.back()];
      combiner && row > kShortRow && row < extent && extent <= kSmallWindow) {
    NodeId neutral = graph.getConstant(getNeutral(combiner), stage.getLoc());
    for (int64_t start = 0; start < extent; start += row) {
      Scalars pair = {{combiner->getOperand(0), values[0]},
                      {combiner->getOperand(1), advance(start, row, {neutral})[0]}};
      values = readScalarOp(combiner, pair, point);
    }
    return values;
  }
  if (extent == unroll)
    return advance(0, extent, values);

  // Steps that cross from one row of a window into the next would lose their constant offsets.
  if (int64_t row = loops.sizes[loops.combined.back()]; row != extent && row > 1)
    unroll = row <= kFullUnroll ? row : std::gcd(row, kPartialUnroll);
  AtomId counter = graph.algebra.addVariable({0, extent / unroll - 1});
  auto types = llvm::map_to_vector(values, [&](NodeId id) { return graph[id].type; });
  Nodes state = graph.getArguments(counter, types, stage.getLoc());
  Lambda body{state, advance(IndexExpr::ofAtom(counter) * unroll, unroll, state)};
  bool isSum = llvm::all_of(llvm::seq<unsigned>(values.size()), [&](unsigned number) {
    return isa_and_nonnull<arith::AddFOp>(matchCombiner(stage, number));
  });
  values = graph.addWithResults({.kind = Node::Loop,
                                 .loc = stage.getLoc(),
                                 .operands = values,
                                 .attribute = isSum ? Builder(stage).getIndexAttr(unroll) : nullptr,
                                 .variable = counter,
                                 .lambda = body});
  return advance(extent - extent % unroll, extent % unroll, values);
}
