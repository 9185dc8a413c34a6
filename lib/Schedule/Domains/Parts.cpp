//===- Parts.cpp - Finds the domains in which a fusion's results are computed ===//
//
// A reduction lends its domain to everything around it: one axis runs over its results and the
// other over the elements it combines. Results with as many elements as that domain, or as either
// axis, join it. All other results are computed in the flat order of their elements, which is
// folded into two axes where a read needs that to be contiguous.
//
//===----------------------------------------------------------------------===//

#include "HloGpu/Analysis/LoopReader.h"
#include "PartFinder.h"

#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace hlogpu;
using namespace hlogpu::parts;

Part parts::makePart(const Domain &domain) {
  Part part;
  part.domain = domain;
  for (AxisId id : kAxes) {
    int64_t extent = llvm::product_of(domain.getSizes(id));
    part.axes[id] = {part.graph.algebra.addVariable({0, extent - 1}), extent};
  }
  return part;
}

size_t parts::countReads(const Part &part, ArrayRef<NodeId> roots) {
  return llvm::count_if(part.graph.collect(roots), [&](NodeId id) {
    return llvm::is_contained({Node::Load, Node::Loop}, part.graph[id].kind);
  });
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
  // On a CPU one of them also takes as long as dozens of plain updates.
  if (!scatter.getUnique())
    output.order = output.buffers.size() > 1 || !options.target.isGpu() ||
                           (options.deterministic && (!isExact || isReplacement))
                       ? Output::Serial
                       : Output::Atomic;
  if (Operation *step = &combiner.front();
      combiner.getOperations().size() == 2 && output.buffers.size() == 1 &&
      combiner.back().getOperand(0).getDefiningOp() == step &&
      std::ranges::is_permutation(llvm::to_vector(step->getOperands()), combiner.getArguments()))
    output.neutral = getNeutral(step);
  if (auto length = int64_t(scatter.getSortedRows().value_or(1));
      output.order == Output::Atomic && output.neutral && length > 1 &&
      getSize(scatter.getValid()) % length == 0)
    output.sortedRows = length;
  ArrayRef<int64_t> shape = getSizes(scatter.getValid());
  if (getSize(scatter.getValid()) > 0 && getSize(scatter.getResult(0)) > 0)
    pieces.push_back({root, SmallVector<int64_t>(shape.size()), llvm::to_vector(shape), output});
}

/// A root that ends in a concatenation is cut along its seams, so that no thread has to choose
/// between the operands and halves that read the same data can share it.
void PartFinder::addPieces(unsigned root) {
  Value tensor = scope.roots[root];
  if (auto scatter = scope.isInput(tensor) ? nullptr : tensor.getDefiningOp<kernel::ScatterOp>())
    return addScatter(root, scatter);
  Piece whole{root, SmallVector<int64_t>(getSizes(tensor).size()),
              llvm::to_vector(getSizes(tensor))};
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
        whole.shape[concat.getDim()] = getSizes(operand)[concat.getDim()];
        if (whole.getSize() > 0)
          pieces.push_back(whole);
        whole.origin[concat.getDim()] += whole.shape[concat.getDim()];
      }
      return;
    }
  }
  pieces.push_back(whole);
}

std::optional<unsigned>
PartFinder::findSchedule(function_ref<bool(kernel::DomainAttr)> fits) const {
  for (auto [number, schedule] : llvm::enumerate(schedules))
    if (kernel::DomainAttr domain = schedule.getDomain();
        (!isUsed[number] || domain.getBatched()) && fits(domain))
      return number;
  return std::nullopt;
}

std::optional<unsigned> PartFinder::findFlatSchedule(const Piece &piece, int64_t points) {
  std::optional<unsigned> number = findSchedule([&](kernel::DomainAttr domain) {
    ArrayRef<int64_t> shape = domain.getShape();
    bool hasShares = piece.scatter && shape.size() == 2 && shape.back() == points &&
                     domain.getOuter().asArrayRef() == ArrayRef<int64_t>{0};
    return !domain.getCombines() && hasResult(domain, piece) &&
           (domain.getBatched() || llvm::product_of(shape) == points || hasShares);
  });
  if (!number && !schedules.empty() && failure.empty())
    failure =
        llvm::formatv("no schedule has a domain of {0} points for result {1}", points, piece.root);
  return number;
}

SmallVector<Piece, 1> PartFinder::takeGroup(function_ref<bool(const Piece &)> isSeed,
                                            function_ref<bool(const Piece &)> fits,
                                            std::optional<unsigned> schedule) {
  // More pieces of one root would not fit a thread's registers.
  constexpr int64_t kMaxPieces = 16;
  kernel::DomainAttr domain = schedule ? schedules[*schedule].getDomain() : nullptr;
  SmallVector<Piece, 1> group;
  DenseSet<Value> arrays;
  // Those that share an array come first, so that its values are soon done with.
  for (bool takesAll : {false, domain && !domain.getBatched()}) {
    auto belongs = [&](const Piece &piece) {
      if (!fits(piece) || (domain && !hasResult(domain, piece)))
        return false;
      if (group.empty() || piece.isSerial() || group.front().isSerial())
        return group.empty() && isSeed(piece);
      int64_t siblings =
          llvm::count_if(group, [&](const Piece &p) { return p.root == piece.root; });
      auto isShared = [&](Value array) { return arrays.contains(array); };
      return siblings ? siblings < kMaxPieces
                      : takesAll || llvm::any_of(cones[piece.root].arrays, isShared);
    };
    for (Piece *next = nullptr; (next = llvm::find_if(pieces, belongs)) != pieces.end();) {
      arrays.insert_range(cones[next->root].arrays);
      group.push_back(*next);
      pieces.erase(next);
    }
  }
  return group;
}

void PartFinder::addPart(Part part, ArrayRef<Piece> group, std::optional<unsigned> schedule) {
  for (const Piece &piece : group)
    if (!llvm::is_contained(part.domain.results, piece.root))
      part.domain.results.push_back(piece.root);
  if (schedule) {
    isUsed.set(*schedule);
    setSplits(part.axes, schedules[*schedule]);
    part.exchange = schedules[*schedule].getExchange();
    if (schedules[*schedule].getDomain().getBatched())
      part.batch = schedule;
  }
  plan.parts.push_back(std::move(part));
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
    offset = linearize(indices, getSizes(root));
  }
  output.offset = part.graph.getIndex(offset, root.getLoc());
  output.spans = spans;
  if (failure.empty())
    failure = reader.getFailure();
  return output;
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
        layouts.insert({result, LoopLayout::get(result, scope, options.target)});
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
    SmallVector<LoopLayout, 2> wanted;
    for (const auto &[result, layout] : layouts)
      if (getRun(result) == run)
        wanted.push_back(layout);
    LoopLayout::Across across = std::ranges::max_element(wanted, {}, &LoopLayout::isUnrolled)
                                    ->findAcross(scope, options.target);
    Part part =
        makePart(across.lanes > 1 ? Domain{{run.second, across.lanes}} : Domain{{1, run.second}});
    part.runsLoop = true;
    StageReader reader(scope, plan.buffers, part, /*cooperate=*/false);
    auto store = [&](OpResult result, const IndexExpr &offset) {
      for (const auto &[piece, guide] : members) {
        if (guide != result)
          continue;
        Output &output =
            part.outputs.emplace_back(place(piece, offset, {true, true}, part, reader));
        // The first lane stores what all have a copy of.
        if (across.lanes > 1 && !layouts[result].across)
          output.guard = part.graph.getTest(part.axes[kInner].getPosition() * -1, result.getLoc());
      }
    };
    LoopReader(reader, run.first).run(wanted, across, options, store);
    if (failure.empty())
      failure = reader.getFailure();
    addPart(std::move(part), llvm::to_vector_of<Piece, 1>(llvm::make_first_range(members)),
            findFlatSchedule(members.front().first, run.second * across.lanes));
  }
}

llvm::Error PartFinder::run() {
  for (Value root : scope.roots)
    plan.buffers.push_back({Buffer::Result, getElementTypeOrSelf(root), getSize(root), root});
  llvm::SetVector<Operation *> anchors;
  for (auto [number, root] : llvm::enumerate(scope.roots)) {
    cones.push_back(coneFinder.find(root));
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
    if (failure.empty())
      addReducingPart(anchor);

  while (!pieces.empty() && failure.empty())
    addFlatPart();
  if (failure.empty() && !isUsed.all())
    failure = llvm::formatv("the domain of schedule {0} fits none of its results",
                            isUsed.find_first_unset());
  return failure.empty() ? llvm::Error::success() : llvm::createStringError(failure);
}

llvm::Error hlogpu::findParts(const FusionScope &scope, const PlanOptions &options,
                              KernelPlan &plan, ArrayRef<kernel::ScheduleAttr> schedules) {
  return PartFinder(scope, options, plan, schedules).run();
}
