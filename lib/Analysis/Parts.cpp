//===- Parts.cpp - Finds the spaces in which a fusion's results are computed ===//
//
// A reduction lends its space to everything around it: one axis runs over its results and the
// other over the elements it combines. Results with as many elements as that space, or as either
// axis, join it. All other results are computed in the flat order of their elements, which is
// folded into two axes where a read needs that to be contiguous.
//
//===----------------------------------------------------------------------===//

#include "LoopReader.h"
#include "Planning.h"

#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace hlogpu;

namespace {

/// A box of one root's elements, or all the updates of a scatter.
struct Piece {
  unsigned root;
  SmallVector<int64_t> origin, shape;
  std::optional<Output> scatter = {};

  int64_t getSize() const { return llvm::product_of(shape); }
  bool isSerial() const { return scatter && scatter->order == Output::Serial; }
};

/// What a root is computed from.
struct Cone {
  /// The arrays in it; two roots that share one gain from sharing a part.
  DenseSet<Value> arrays;
  /// Its reductions and scans.
  SmallVector<Operation *> reductions;
  /// The results of loops that it reads.
  SmallVector<OpResult> looped;
};

class PartFinder {
public:
  PartFinder(const FusionScope &scope, const PlanOptions &options, KernelPlan &plan, bool refines)
      : scope(scope), options(options), plan(plan), refines(refines) {}

  llvm::Error run();

private:
  Cone findCone(Value root) const;
  void addPieces(unsigned root);
  void addScatter(unsigned root, kernel::ScatterOp scatter);
  /// Removes the first piece for which `isSeed` holds, and those that fit and share an array.
  SmallVector<Piece, 1> takeGroup(function_ref<bool(const Piece &)> isSeed,
                                  function_ref<bool(const Piece &)> fits);
  Output place(const Piece &piece, const IndexExpr &position, std::array<bool, 2> spans, Part &part,
               StageReader &reader) {
    return placeAt(piece, part.graph.algebra.delinearize(position, piece.shape), spans, part,
                   reader);
  }
  Output placeAt(const Piece &piece, Indices indices, std::array<bool, 2> spans, Part &part,
                 StageReader &reader);
  void addLoopParts();
  void addReducingPart(Operation *anchor);
  Part buildFlatPart(ArrayRef<Piece> group, int64_t rowLength);
  std::optional<Part> buildPairwisePart(ArrayRef<Piece> group, const Part &flat);

  const FusionScope &scope;
  const PlanOptions &options;
  KernelPlan &plan;
  bool refines;
  SmallVector<Cone> cones;
  SmallVector<Piece, 1> pieces;
  std::string failure;
};

} // namespace

static Part makePart(int64_t outer, int64_t inner) {
  Part part;
  for (auto [axis, extent] : llvm::zip_equal(part.axes, std::array{outer, inner}))
    axis = {part.graph.algebra.addVariable({0, extent - 1}), extent};
  return part;
}

Cone PartFinder::findCone(Value root) const {
  Cone cone;
  DenseSet<Value> seen;
  SmallVector<Value> pending{root};
  while (!pending.empty()) {
    Value tensor = pending.pop_back_val();
    if (!isa<RankedTensorType>(tensor.getType()) || !seen.insert(tensor).second)
      continue;
    if (scope.isInput(tensor)) {
      if (getSize(tensor) > 1)
        cone.arrays.insert(tensor);
      continue;
    }
    if (!isStage(tensor.getDefiningOp()))
      continue;
    if (Operation *loop = tensor.getDefiningOp(); isLoopStage(loop)) {
      cone.looped.push_back(cast<OpResult>(tensor));
      continue;
    }
    tensor.getDefiningOp()->walk(
        [&](Operation *op) { llvm::append_range(pending, op->getOperands()); });
    Operation *stage = tensor.getDefiningOp();
    if (auto generic = dyn_cast<linalg::LinalgOp>(stage);
        generic ? !generic.getNumReductionLoops() : !isOrderedStage(stage))
      continue;
    if (StageLoops loops = StageLoops::get(stage);
        loops.isAssociative && loops.getExtent(loops.combined) > 1 && getSize(tensor) > 0) {
      cone.reductions.push_back(stage);
      cone.arrays.insert(stage->getResult(0));
    }
  }
  return cone;
}

void PartFinder::addScatter(unsigned root, kernel::ScatterOp scatter) {
  if (plan.buffers[root].init)
    return;
  Output output{.buffers = {}, .values = {}, .offset = 0, .spans = {}};
  for (auto [result, init] : llvm::zip_equal(scatter.getResults(), scatter.getInits())) {
    if (!scope.isInput(init) || llvm::count(scope.roots, result) > 1)
      failure = "a scatter must update one of its inputs, once";
    unsigned buffer = llvm::find(scope.roots, result) - scope.roots.begin();
    if (buffer == scope.roots.size()) {
      buffer = plan.buffers.size();
      plan.buffers.push_back({Buffer::Scratch, getElementTypeOrSelf(result), getSize(result)});
    }
    plan.buffers[buffer].init = init;
    output.buffers.push_back(buffer);
  }
  // Atomics work on one element at a time, and round floats in the order in which they arrive.
  Block &combiner = scatter.getCombiner().front();
  bool isExact = !isa<FloatType>(combiner.getArgumentTypes().front());
  bool isReplacement = combiner.without_terminator().empty();
  if (!scatter.getUnique())
    output.order =
        output.buffers.size() > 1 || (options.deterministic && (!isExact || isReplacement))
            ? Output::Serial
            : Output::Atomic;
  if (Operation *step = &combiner.front();
      combiner.getOperations().size() == 2 && output.buffers.size() == 1 &&
      combiner.back().getOperand(0).getDefiningOp() == step &&
      std::ranges::is_permutation(llvm::to_vector(step->getOperands()), combiner.getArguments()))
    output.neutral = getNeutral(step);
  ArrayRef<int64_t> shape = getShape(scatter.getValid());
  if (getSize(scatter.getValid()) > 0 && getSize(scatter.getResult(0)) > 0)
    pieces.push_back({root, SmallVector<int64_t>(shape.size()), llvm::to_vector(shape), output});
}

/// A root that ends in a concatenation is cut along its seams, so that no thread has to choose
/// between the operands and halves that read the same data can share it.
void PartFinder::addPieces(unsigned root) {
  Value tensor = scope.roots[root];
  if (auto scatter = scope.isInput(tensor) ? nullptr : tensor.getDefiningOp<kernel::ScatterOp>())
    return addScatter(root, scatter);
  Piece whole{root, SmallVector<int64_t>(getShape(tensor).size()),
              llvm::to_vector(getShape(tensor))};
  if (whole.getSize() == 0)
    return;
  while (auto stage = scope.isInput(tensor) ? nullptr : tensor.getDefiningOp<linalg::LinalgOp>()) {
    if (stage.getNumDpsInputs() != 1 ||
        !llvm::all_of(stage.getIndexingMapsArray(), std::mem_fn(&AffineMap::isIdentity)))
      break;
    tensor = stage.getDpsInputs()[0];
  }
  auto concat = scope.isInput(tensor) ? nullptr : tensor.getDefiningOp<tensor::ConcatOp>();
  if (concat) {
    // Short runs written by different blocks would each cost a whole memory sector.
    constexpr int64_t kLongRun = 64;
    int64_t slices = llvm::product_of(ArrayRef(whole.shape).take_front(concat.getDim()));
    auto isLong = [&](Value piece) { return slices == 1 || getSize(piece) >= kLongRun * slices; };
    if (llvm::all_equal(concat.getOperandTypes()) || llvm::all_of(concat.getInputs(), isLong)) {
      for (Value operand : concat.getInputs()) {
        whole.shape[concat.getDim()] = getShape(operand)[concat.getDim()];
        if (whole.getSize() > 0)
          pieces.push_back(whole);
        whole.origin[concat.getDim()] += whole.shape[concat.getDim()];
      }
      return;
    }
  }
  pieces.push_back(whole);
}

SmallVector<Piece, 1> PartFinder::takeGroup(function_ref<bool(const Piece &)> isSeed,
                                            function_ref<bool(const Piece &)> fits) {
  // More pieces of one root would not fit a thread's registers.
  constexpr int64_t kMaxPieces = 16;
  SmallVector<Piece, 1> group;
  DenseSet<Value> arrays;
  auto belongs = [&](const Piece &piece) {
    if (!group.empty() && (piece.isSerial() || group.front().isSerial()))
      return false;
    if (!fits(piece) || group.empty())
      return fits(piece) && isSeed(piece);
    int64_t siblings = llvm::count_if(group, [&](const Piece &p) { return p.root == piece.root; });
    auto isShared = [&](Value array) { return arrays.contains(array); };
    return siblings ? siblings < kMaxPieces : llvm::any_of(cones[piece.root].arrays, isShared);
  };
  for (Piece *next = nullptr; (next = llvm::find_if(pieces, belongs)) != pieces.end();) {
    arrays.insert_range(cones[next->root].arrays);
    group.push_back(*next);
    pieces.erase(next);
  }
  return group;
}

Output PartFinder::placeAt(const Piece &piece, Indices indices, std::array<bool, 2> spans,
                           Part &part, StageReader &reader) {
  Value root = scope.roots[piece.root];
  for (auto [index, start] : llvm::zip_equal(indices, piece.origin))
    index = index + start;
  Output output{.buffers = {piece.root}, .values = {}, .offset = 0, .spans = {}};
  IndexExpr offset;
  if (piece.scatter) {
    auto scatter = root.getDefiningOp<kernel::ScatterOp>();
    output = *piece.scatter;
    for (Value update : scatter.getUpdates())
      output.values.push_back(reader.read(update, indices));
    output.guard = reader.read(scatter.getValid(), indices);
    offset = part.graph.asIndex(reader.read(scatter.getOffsets(), indices));
    Lambda combiner = reader.readLambda(scatter.getCombiner().front(), scatter.getLoc());
    if (ArrayRef(combiner.arguments).take_back(output.values.size()) != ArrayRef(combiner.results))
      output.combiner = combiner;
  } else {
    output.values = {reader.read(root, indices)};
    offset = linearize(indices, getShape(root));
  }
  output.offset = part.graph.getIndex(offset, root.getLoc());
  output.spans = spans;
  if (failure.empty())
    failure = reader.getFailure();
  return output;
}

static size_t countReads(const Part &part, ArrayRef<NodeId> roots) {
  return llvm::count_if(part.graph.collect(roots), [&](NodeId id) {
    return llvm::is_contained({Node::Load, Node::Loop}, part.graph[id].kind);
  });
}

/// Whether an access visits each element once, as `[batch, inner, outer]` for a space whose outer
/// axis is `[batch, outer]`.
static bool isBijection(Part &part, NodeId access) {
  const auto &[outer, inner] = part.axes;
  int64_t run = getOffsetAt(part, access, 0, 1);
  if (run < 1 || outer.extent % run != 0)
    return false;
  Indices row = part.graph.algebra.delinearize(outer.getPosition(), {outer.extent / run, run});
  return part.graph[access].index ==
         linearize({row[0], inner.getPosition(), row[1]}, {outer.extent / run, inner.extent, run});
}

/// Whether most of the data is contiguous along `axis` and not along the other one.
static bool isContiguousAlong(AxisId axis, const Part &part, ArrayRef<Buffer> buffers,
                              bool refines) {
  double balance = 0;
  for (const Stream &stream : findStreams(part)) {
    if (!stream.varies[kOuter] || !stream.varies[kInner])
      continue;
    auto hasRuns = [&](AxisId along) {
      return refines && getShortRun(part, stream, buffers[stream.buffer], along);
    };
    auto isDense = [&](AxisId along) {
      // The strides leave out what data adds, such as the start of a gathered row.
      bool jumps = refines && llvm::any_of(part.graph[stream.nodes.front()].operands,
                                           [&](NodeId id) { return part.dependsOn(id, along); });
      return (std::abs(stream.strides[along]) <= 1 && !hasRuns(along) && !jumps) ||
             hasRuns(other(along));
    };
    balance += double(buffers[stream.buffer].getBytes()) * (isDense(axis) - isDense(other(axis)));
  }
  return balance > 0;
}

/// A piece that reads a loop's result is written in that result's order, by the thread that holds
/// it. Results for which as many threads can work share one run of their loop.
void PartFinder::addLoopParts() {
  llvm::MapVector<Value, LoopLayout> layouts;
  using Run = std::pair<Operation *, int64_t>;
  auto getRun = [&](Value result) {
    return Run(result.getDefiningOp(), layouts.find(result)->second.getWidth());
  };
  for (const Cone &cone : cones)
    for (OpResult result : cone.looped)
      if (!layouts.contains(result))
        layouts.insert({result, LoopLayout::get(result, scope)});
  llvm::MapVector<Run, SmallVector<std::pair<Piece, OpResult>, 1>> runs;
  llvm::erase_if(pieces, [&](const Piece &piece) {
    for (OpResult result : cones[piece.root].looped)
      if (getSize(result) == piece.getSize() && !piece.scatter) {
        runs[getRun(result)].emplace_back(piece, result);
        return true;
      }
    return false;
  });

  for (const auto &[run, members] : runs) {
    Part part = makePart(1, run.second);
    part.runsLoop = true;
    SmallVector<LoopLayout, 2> wanted;
    for (const auto &[result, layout] : layouts)
      if (getRun(result) == run)
        wanted.push_back(layout);
    StageReader reader(scope, plan.buffers, part, /*cooperate=*/false);
    LoopReader(reader, run.first)
        .run(wanted, part.axes[kInner].getPosition(), options,
             [&](OpResult result, const IndexExpr &offset) {
               for (const auto &[piece, guide] : members)
                 if (guide == result)
                   part.outputs.push_back(place(piece, offset, {true, true}, part, reader));
             });
    if (failure.empty())
      failure = reader.getFailure();
    plan.parts.push_back(std::move(part));
  }
}

/// Where the element at `position` ends up, if `root` is a transposition but for element-wise ops
/// after it. A sort along another dimension than the last one ends so.
static IndexExpr followTransposition(const FusionScope &scope, Value root,
                                     const IndexExpr &position, IndexAlgebra &algebra) {
  while (auto stage = scope.isInput(root) ? nullptr : root.getDefiningOp<linalg::LinalgOp>()) {
    SmallVector<AffineMap> maps = stage.getIndexingMapsArray();
    if (stage.getNumDpsInputs() == 0 || !maps.front().isPermutation() || !maps.back().isIdentity())
      break;
    Value source = stage.getDpsInputs()[0];
    if (!maps.front().isIdentity()) {
      Indices indices = algebra.delinearize(position, getShape(source));
      return linearize(applyPermutationMap<IndexExpr>(inversePermutation(maps.front()), indices),
                       getShape(root));
    }
    root = source;
  }
  return position;
}

void PartFinder::addReducingPart(Operation *anchor) {
  StageLoops loops = StageLoops::get(anchor);
  int64_t kept = loops.getExtent(loops.kept), combined = loops.getExtent(loops.combined);
  // A short reduction whose result is used once is best unrolled wherever that use is.
  if (!isOrderedStage(anchor) && combined <= kFullUnroll &&
      llvm::none_of(pieces, [&](const Piece &piece) {
        return piece.getSize() == kept * combined &&
               llvm::is_contained(cones[piece.root].reductions, anchor);
      }))
    return;
  // So is one over the features of all pairs of a few points: pairs abound, and share their reads.
  constexpr int64_t kReuse = 16;
  auto isSmall = [&](Value array) {
    return !scope.isInput(array) || getSize(array) * kReuse <= kept;
  };
  auto isOnPairs = [&](const Piece &piece) {
    const Cone &cone = cones[piece.root];
    return !llvm::is_contained(cone.reductions, anchor) ||
           (piece.getSize() == kept && llvm::all_of(cone.arrays, isSmall));
  };
  if (refines && options.target.isGpu() && !isOrderedStage(anchor) &&
      kept >= options.target.getResidentThreads() && llvm::all_of(pieces, isOnPairs))
    return;
  // Of a sort, a result may keep only the beginning of each row, or of each few rows together.
  auto isPrefix = [&](const Piece &piece) {
    if (!isa<kernel::ShortSortOp>(anchor) || piece.scatter || piece.shape.size() != 2 ||
        llvm::is_contained({kept, kept * combined}, piece.getSize()))
      return false;
    return llvm::is_contained(cones[piece.root].reductions, anchor) &&
           piece.shape[0] * llvm::divideCeilSigned(piece.shape[1], combined) == kept;
  };
  SmallVector<Piece, 1> group = takeGroup(
      [&](const Piece &piece) {
        return isPrefix(piece) || (llvm::is_contained(cones[piece.root].reductions, anchor) &&
                                   (piece.getSize() == kept || piece.getSize() == kept * combined));
      },
      [&](const Piece &piece) {
        return isPrefix(piece) ||
               (!piece.isSerial() &&
                llvm::is_contained({kept, combined, kept * combined}, piece.getSize()));
      });
  if (group.empty())
    return;

  Part part = makePart(combined, kept);
  StageReader reader(scope, plan.buffers, part, /*cooperate=*/true);
  Indices point(loops.sizes.size());
  loops.place(point, loops.kept, part.axes[kInner].getPosition(), part.graph.algebra);
  IndexExpr along = part.axes[kOuter].getPosition();
  loops.place(point, loops.combined, loops.isReversed ? combined - 1 - along : along,
              part.graph.algebra);
  auto placeAlong = [&](const Piece &piece, AxisId axis) {
    return place(piece, part.axes[axis].getPosition(), {axis == kOuter, axis == kInner}, part,
                 reader);
  };
  // In a square space, the right axis is the one along which a result needs the fewest reads.
  auto countWith = [&](const Output &output) {
    Nodes roots = part.getRoots();
    roots.append(output.values);
    return countReads(part, roots);
  };
  for (const Piece &piece : group) {
    Output output;
    if (isPrefix(piece)) {
      Indices indices = part.graph.algebra.delinearize(
          linearize(point, loops.sizes), {piece.shape[0], kept / piece.shape[0] * combined});
      output = placeAt(piece, indices, {true, true}, part, reader);
      output.guard = part.graph.getTest(piece.shape[1] - 1 - indices[1], anchor->getLoc());
    } else if (piece.getSize() == kept * combined) {
      IndexExpr position = linearize(point, loops.sizes);
      if (isa<kernel::ShortSortOp>(anchor) && !piece.scatter &&
          piece.getSize() == getSize(scope.roots[piece.root]))
        position =
            followTransposition(scope, scope.roots[piece.root], position, part.graph.algebra);
      output = place(piece, position, {true, true}, part, reader);
    } else {
      output = placeAlong(piece, piece.getSize() == kept ? kInner : kOuter);
    }
    if (piece.getSize() == kept && kept == combined && !part.outputs.empty())
      if (Output across = placeAlong(piece, kOuter); countWith(across) < countWith(output))
        output = across;
    part.outputs.push_back(output);
  }

  if (kept == 1 || isContiguousAlong(kOuter, part, plan.buffers, refines)) {
    std::swap(part.axes[kOuter], part.axes[kInner]);
    for (Output &output : part.outputs)
      std::swap(output.spans[kOuter], output.spans[kInner]);
  }
  plan.parts.push_back(std::move(part));
}

Part PartFinder::buildFlatPart(ArrayRef<Piece> group, int64_t rowLength) {
  Part part = makePart(group.front().getSize() / rowLength, rowLength);
  StageReader reader(scope, plan.buffers, part, /*cooperate=*/false);
  IndexExpr position =
      part.axes[kOuter].getPosition() * rowLength + part.axes[kInner].getPosition();
  if (const Piece &first = group.front();
      first.scatter && first.scatter->order == Output::Atomic && first.shape.size() > 1 &&
      getShape(scope.roots[first.root]).take_back() == ArrayRef(first.shape).take_back())
    position = orderInBands(position, first.getSize(), first.shape.back(), plan.buffers[first.root],
                            options.target, part.graph.algebra);
  for (const Piece &piece : group)
    part.outputs.push_back(place(piece, position, {true, true}, part, reader));

  // A result in the order of a transposed input is written where that is read, to read it once.
  SmallVector<Stream> streams = findStreams(part);
  const Stream *turned = llvm::find_if(streams, [&](const Stream &stream) {
    return stream.isTransposed() && plan.buffers[stream.buffer].size == group.front().getSize();
  });
  if (group.size() == 1 || turned == streams.end() || !options.target.isGpu() ||
      !isBijection(part, turned->nodes.front()))
    return part;
  IndexExpr source = part.graph[turned->nodes.front()].index;
  for (auto [piece, output] : llvm::zip_equal(group, part.outputs)) {
    size_t reads = countReads(part, part.getRoots());
    if (piece.scatter || piece.getSize() != getSize(scope.roots[piece.root]))
      continue;
    Output straight = std::exchange(output, place(piece, source, {true, true}, part, reader));
    if (countReads(part, part.getRoots()) >= reads)
      output = straight;
  }
  return part;
}

std::optional<Part> PartFinder::buildPairwisePart(ArrayRef<Piece> group, const Part &flat) {
  const Piece &first = group.front();
  auto isLarge = [&](const Stream &stream) {
    return !stream.isStore && plan.buffers[stream.buffer].size >= first.getSize();
  };
  if (!refines || !options.target.isGpu() || first.scatter || first.shape.size() != 2 ||
      first.getSize() < options.target.getResidentThreads() ||
      llvm::any_of(findStreams(flat), isLarge))
    return std::nullopt;
  Part part = buildFlatPart(group, first.shape.back());
  return isPairwise(part, findStreams(part)) ? std::optional(std::move(part)) : std::nullopt;
}

llvm::Error PartFinder::run() {
  for (Value root : scope.roots)
    plan.buffers.push_back({Buffer::Result, getElementTypeOrSelf(root), getSize(root), root});
  llvm::SetVector<Operation *> anchors;
  for (auto [number, root] : llvm::enumerate(scope.roots)) {
    cones.push_back(findCone(root));
    anchors.insert_range(cones.back().reductions);
    addPieces(number);
  }

  addLoopParts();

  // The largest first; among equals, one that combines a row, which most others can join.
  auto getRank = [](Operation *stage) {
    StageLoops loops = StageLoops::get(stage);
    return std::tuple(llvm::product_of(loops.sizes), isOrderedStage(stage), !loops.kept.empty(),
                      loops.combined.back());
  };
  std::multimap<decltype(getRank(nullptr)), Operation *, std::greater<>> ranked;
  for (Operation *anchor : anchors)
    ranked.emplace(getRank(anchor), anchor);
  for (Operation *anchor : llvm::make_second_range(ranked))
    addReducingPart(anchor);

  while (!pieces.empty() && failure.empty()) {
    int64_t size = pieces.front().getSize();
    auto fits = [&](const Piece &piece) { return piece.getSize() == size; };
    SmallVector<Piece, 1> group = takeGroup(fits, fits);
    Part part = buildFlatPart(group, size);
    std::optional<int64_t> rowLength = findRowLength(part, plan.buffers);
    if (!rowLength && refines && options.target.isGpu())
      rowLength = findRowsOfRuns(part, plan.buffers);
    if (!rowLength && refines)
      rowLength = findPeriod(part, plan.buffers, options.target);
    if (rowLength && !group.front().isSerial())
      part = buildFlatPart(group, *rowLength);
    else if (std::optional<Part> pairs = buildPairwisePart(group, part))
      part = std::move(*pairs);
    plan.parts.push_back(std::move(part));
  }
  return failure.empty() ? llvm::Error::success() : llvm::createStringError(failure);
}

llvm::Error hlogpu::findParts(const FusionScope &scope, const PlanOptions &options,
                              KernelPlan &plan, bool refines) {
  return PartFinder(scope, options, plan, refines).run();
}
