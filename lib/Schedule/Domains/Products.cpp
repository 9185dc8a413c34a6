//===- Products.cpp - Finds the matrix product in a fusion ----------------===//
//
// The loops of a contraction are sorted by which of its two factors depend on them: both, on the
// batch; one, on the rows or on the columns. Whatever computes the factors and the results is
// inlined, so a convolution, a gather or dequantised weights are products like any other. Further
// products in one factor make it a chain.
//
//===----------------------------------------------------------------------===//

#include "HloGpu/Analysis/FactorReader.h"
#include "Planning.h"

#include "HloGpu/Analysis/Limits.h"
#include "HloGpu/Analysis/ProductReader.h"

using namespace mlir;
using namespace hlogpu;

namespace {

/// The operands through which a reduction's result reaches a root, with each element in one
/// place.
struct Path {
  Value product;
  SmallVector<OpOperand *> uses;
};

class ProductFinder {
public:
  ProductFinder(const FusionScope &scope, const PlanOptions &options, KernelPlan &kernel,
                ProductPlan &plan, Value product, int64_t depth)
      : scope(scope), options(options), kernel(kernel), plan(plan), graph(plan.part.graph),
        product(product), reader(scope, kernel.buffers, plan, depth) {
    plan.axes.fill(plan.addAxis(1));
    plan.axes[kDepth] = plan.addAxis(depth);
  }

  /// Returns why the fusion is no product, or nothing.
  StringRef run();

private:
  /// Reads the factors behind one element of the product.
  bool readFactors(const Indices &indices);
  /// The nodes that the rows, or the columns, have to themselves.
  Nodes getSide(Dim dim) const;
  int64_t countRepeats(Dim side, const Axis &loop) const;
  Indices assignAxes(ArrayRef<Axis> loops);
  /// The result with that number, if it follows element-wise from a hole that differs along `dims`.
  std::optional<Output> readOutput(unsigned number, NodeId hole, ArrayRef<Dim> dims);
  /// The hole that `root` follows from, if that sums something of a chain's along the depth.
  std::optional<NodeId> readTotal(Value root);
  /// Gives the chain a sibling, if `root` follows from another product of its terms.
  bool readSibling(Value root);
  /// The result with that number, if it sums what follows from the product over bands of rows.
  std::optional<Output> readBandSum(unsigned number);
  bool readOutputs();

  const FusionScope &scope;
  const PlanOptions &options;
  KernelPlan &kernel;
  ProductPlan &plan;
  ScalarGraph &graph;
  Value product;
  ProductReader reader;
  SoftmaxMatcher matcher{reader};
  /// The left factor, or an attention's weights.
  NodeId left = 0;
};

} // namespace

/// Searches back from `root` for `product`, or for the nearest reduction if that is null.
static std::optional<Path> findPath(const FusionScope &scope, Value root, Value product) {
  llvm::MapVector<Value, OpOperand *> reached;
  reached[root] = nullptr;
  for (size_t next = 0; next < reached.size(); ++next) {
    Value tensor = reached.begin()[next].first;
    Operation *op = scope.isInput(tensor) ? nullptr : tensor.getDefiningOp();
    auto stage = dyn_cast_or_null<linalg::LinalgOp>(op);
    if (product ? tensor == product : stage && stage.getNumReductionLoops() > 0 && isStage(op)) {
      Path path{tensor, {}};
      for (Value on = tensor; on != root;) {
        OpOperand *use = path.uses.emplace_back(reached[on]);
        on = use->getOwner()->getResult(0);
      }
      return path;
    }
    if (isa_and_nonnull<tensor::CollapseShapeOp, tensor::ExpandShapeOp>(op))
      reached.try_emplace(op->getOperand(0), &op->getOpOperand(0));
    if (!stage || !isStage(op) || op->getNumResults() != 1 || stage.getNumReductionLoops() > 0 ||
        !stage.getIndexingMapsArray().back().isPermutation())
      continue;
    for (OpOperand *input : stage.getDpsInputOperands())
      if (isa<ShapedType>(input->get().getType()) && getSize(input->get()) == getSize(root) &&
          stage.getMatchingIndexingMap(input).isProjectedPermutation(/*allowZeroInResults=*/true))
        reached.try_emplace(input->get(), input);
  }
  return std::nullopt;
}

/// The terms, if `root` only adds up their f32 along a dimension that is as long as a band.
static OpOperand *findBandTerms(const FusionScope &scope, Value root) {
  auto sum = scope.isInput(root) ? nullptr : root.getDefiningOp<linalg::LinalgOp>();
  if (!sum || !isStage(sum) || sum.getNumDpsInputs() != 1 || sum.getNumReductionLoops() != 1 ||
      !getElementTypeOrSelf(root).isF32() || isContraction(sum))
    return nullptr;
  StageLoops loops = StageLoops::get(sum);
  OpOperand *terms = sum.getDpsInputOperand(0);
  return loops.getExtent(loops.combined) == kBandRows &&
                 sum.getMatchingIndexingMap(terms).isIdentity()
             ? terms
             : nullptr;
}

/// The same as `findPath`, but it passes through the sum of a band.
static std::optional<Path> findResultPath(const FusionScope &scope, Value root, Value product) {
  OpOperand *terms = findBandTerms(scope, root);
  return findPath(scope, terms ? terms->get() : root, product);
}

/// Far quicker to find out than whether it is a chain.
static size_t countInnerProducts(const FusionScope &scope, Value product) {
  llvm::SmallSetVector<Operation *, 16> reached;
  reached.insert(product.getDefiningOp());
  for (size_t next = 0; next < reached.size(); ++next)
    for (Value operand : reached[next]->getOperands())
      if (!scope.isInput(operand))
        reached.insert(operand.getDefiningOp());
  return llvm::count_if(llvm::drop_begin(reached), isContraction);
}

/// Where the product's element at `indices` lies at the end of the path.
static Indices follow(const Path &path, Indices indices, IndexAlgebra &algebra) {
  for (OpOperand *use : path.uses) {
    auto stage = dyn_cast<linalg::LinalgOp>(use->getOwner());
    if (!stage) {
      indices =
          algebra.reshape(indices, getSizes(use->get()), getSizes(use->getOwner()->getResult(0)));
      continue;
    }
    Indices point(stage.getNumLoops());
    for (auto [expr, index] : llvm::zip(stage.getMatchingIndexingMap(use).getResults(), indices))
      if (auto loop = dyn_cast<AffineDimExpr>(expr))
        point[loop.getPosition()] = index;
    indices = Indices(applyPermutationMap<IndexExpr>(stage.getIndexingMapsArray().back(), point));
  }
  return indices;
}

bool ProductFinder::readFactors(const Indices &indices) {
  plan.sum = reader.read(product, indices);
  std::optional<std::array<NodeId, 2>> pair = reader.readFactors(plan.sum, plan.axes[kDepth]);
  if (!pair)
    return false;
  bool isSwapped = !reader.findHoles(pair->back()).empty();
  left = (*pair)[isSwapped];
  plan.factors = {{left, kRow, kDepth}, {(*pair)[!isSwapped], kColumn, kDepth}};
  if (reader.findHoles(left).empty())
    return true;
  if (!reader.findHoles(plan.factors.back().value).empty() || !graph[plan.sum].type.isF32())
    return false;
  plan.softmax = matcher.match(left);
  return plan.softmax || reader.readChain(left);
}

Nodes ProductFinder::getSide(Dim dim) const {
  if (dim == kRow)
    return {left};
  return llvm::map_to_vector<4>(ArrayRef(plan.factors).drop_front(!plan.chain),
                                std::mem_fn(&Factor::value));
}

/// How many positions in a row of a loop are all the same to one side: the whole loop if that side
/// ignores it, and 4 if it reads `head / 4`, as shared heads do.
int64_t ProductFinder::countRepeats(Dim side, const Axis &loop) const {
  int64_t repeats = loop.extent;
  for (NodeId id : graph.collect(getSide(side)))
    for (AtomId term : llvm::make_first_range(graph[id].index.getTerms()))
      if (const auto &atom = graph.algebra.getAtom(term);
          llvm::is_contained(atom.variables, loop.variable))
        repeats = std::gcd(repeats, atom.dividend == loop.getPosition() ? atom.divisor : 1);
  return repeats;
}

/// Returns the indices of the product's element at one point of the batch, rows and columns.
Indices ProductFinder::assignAxes(ArrayRef<Axis> loops) {
  PerDim<SmallVector<int64_t>> shapes;
  for (const Axis &loop : loops) {
    int64_t rows = countRepeats(kColumn, loop);
    int64_t columns = rows > 1 ? 1 : countRepeats(kRow, loop);
    shapes[kBatch].push_back(loop.extent / rows / columns);
    shapes[kRow].push_back(rows);
    shapes[kColumn].push_back(columns);
  }
  Indices indices(loops.size());
  for (Dim dim : {kBatch, kRow, kColumn}) {
    plan.axes[dim] = plan.addAxis(llvm::product_of(shapes[dim]));
    Indices digits = graph.algebra.delinearize(plan.axes[dim].getPosition(), shapes[dim]);
    for (auto [index, digit, size] : llvm::zip_equal(indices, digits, shapes[dim]))
      index = index * size + digit;
  }
  plan.part.axes = {plan.axes[kRow], plan.axes[kColumn]};
  return indices;
}

std::optional<Output> ProductFinder::readOutput(unsigned number, NodeId hole, ArrayRef<Dim> dims) {
  Value root = scope.roots[number];
  auto [stage, indices] = reader.getHole(hole);
  int64_t points = plan.axes[kBatch].extent;
  for (Dim dim : dims)
    points *= plan.axes[dim].extent;
  std::optional<Path> path = findPath(scope, root, stage->getResult(0));
  if (!path || getSize(root) != points)
    return std::nullopt;
  Indices place = follow(*path, indices, graph.algebra);
  return Output{.buffers = {number},
                .values = {reader.read(root, place)},
                .offset = graph.getIndex(linearize(place, getSizes(root)), root.getLoc()),
                .spans = {true, dims.size() > 1}};
}

std::optional<NodeId> ProductFinder::readTotal(Value root) {
  std::optional<Path> last = plan.chain && !plan.softmax ? findPath(scope, root, {}) : std::nullopt;
  auto sum = last ? last->product.getDefiningOp<linalg::LinalgOp>() : nullptr;
  auto inputs = sum ? sum.getDpsInputOperands() : SmallVector<OpOperand *>();
  for (OpOperand *input : inputs) {
    auto [inner, indices] = reader.getHole(plan.chain->sums.front());
    std::optional<Path> path = sum.getMatchingIndexingMap(input).isPermutation()
                                   ? findPath(scope, input->get(), inner->getResult(0))
                                   : std::nullopt;
    if (!path)
      continue;
    path->uses.push_back(input);
    NodeId hole = reader.read(last->product, follow(*path, indices, graph.algebra));
    std::optional<NodeId> summand = reader.readTerm<arith::AddFOp>(hole, plan.axes[kDepth], 0);
    if (!summand || plan.dependsOn(hole, kDepth) || !graph[hole].type.isF32() ||
        plan.chain->summand.value_or(*summand) != summand)
      break;
    plan.chain->summand = summand;
    plan.chain->totals = {hole};
    return hole;
  }
  return std::nullopt;
}

/// A first reading shows which loops of the other product index an inner product. Those get the
/// indices that the chain's own terms have there, and the one that is left runs along the columns.
bool ProductFinder::readSibling(Value root) {
  std::optional<Path> path = plan.chain && !plan.softmax ? findPath(scope, root, {}) : std::nullopt;
  if (!path || plan.chain->sibling || !isContraction(path->product.getDefiningOp()))
    return false;
  auto read = [&](const Indices &indices) -> std::optional<Chain::Sibling> {
    NodeId sum = reader.read(path->product, indices);
    std::optional<std::array<NodeId, 2>> pair = reader.readFactors(sum, plan.axes[kDepth]);
    if (!pair || reader.findHoles(pair->front()).empty() == reader.findHoles(pair->back()).empty())
      return std::nullopt;
    bool isSwapped = reader.findHoles(pair->front()).empty();
    return Chain::Sibling{(*pair)[isSwapped], (*pair)[!isSwapped], sum};
  };
  auto loops = llvm::map_to_vector<4>(getSizes(path->product),
                                      [&](int64_t n) { return plan.addAxis(n).getPosition(); });
  std::optional<Chain::Sibling> first = read(loops);
  if (!first)
    return false;
  ProductReader::Hole inner = reader.getHole(reader.findHoles(first->term).front());
  const NodeId *own = llvm::find_if(
      plan.chain->sums, [&](NodeId sum) { return reader.getHole(sum).stage == inner.stage; });
  if (own == plan.chain->sums.end())
    return false;
  Indices indices;
  for (auto [loop, size] : llvm::zip_equal(loops, getSizes(path->product))) {
    size_t dim = llvm::find(inner.indices, loop) - inner.indices.begin();
    bool isColumn = dim == inner.indices.size();
    if (isColumn && size > 1 && size != plan.axes[kColumn].extent)
      return false;
    indices.push_back(size == 1  ? 0
                      : isColumn ? plan.axes[kColumn].getPosition()
                                 : reader.getHole(*own).indices[dim]);
  }
  std::optional<Chain::Sibling> sibling = read(indices);
  if (!sibling || graph[sibling->sum].type != graph[plan.sum].type ||
      plan.dependsOn(sibling->term, kColumn))
    return false;
  plan.chain->sibling = sibling;
  return true;
}

std::optional<Output> ProductFinder::readBandSum(unsigned number) {
  Value root = scope.roots[number];
  OpOperand *terms = plan.chain ? nullptr : findBandTerms(scope, root);
  std::optional<Path> path = terms ? findPath(scope, terms->get(), product) : std::nullopt;
  if (!path || plan.axes[kRow].extent % kBandRows)
    return std::nullopt;
  // With the row as a band and a place in it, that place must be the one that the sum runs along.
  Axis band = plan.addAxis(plan.axes[kRow].extent / kBandRows), within = plan.addAxis(kBandRows);
  auto getPlace = [&](const IndexExpr &row) {
    auto move = [&](const IndexExpr &index) {
      return graph.algebra.substitute(graph.algebra, index, [&](AtomId variable) {
        return variable == plan.axes[kRow].variable ? row : IndexExpr::ofAtom(variable);
      });
    };
    return follow(*path, llvm::map_to_vector<4>(reader.getHole(plan.sum).indices, move),
                  graph.algebra);
  };
  unsigned summed = StageLoops::get(terms->getOwner()).combined.front();
  auto getKept = [&](Indices place) {
    place.erase(place.begin() + summed);
    return place;
  };
  Indices place = getPlace(band.getPosition() * kBandRows + within.getPosition());
  Indices kept = getKept(place);
  if (place[summed] != within.getPosition() ||
      llvm::is_contained(graph.algebra.getVariables(linearize(kept, getSizes(root))),
                         within.variable) ||
      reader.readTerm<arith::AddFOp>(reader.read(root, kept), within, 0) !=
          reader.read(terms->get(), place))
    return std::nullopt;
  place = getPlace(plan.axes[kRow].getPosition());
  return Output{.buffers = {number},
                .values = {reader.read(terms->get(), place)},
                .offset = graph.getIndex(linearize(getKept(place), getSizes(root)), root.getLoc()),
                .spans = {true, true},
                .isBandSum = true};
}

bool ProductFinder::readOutputs() {
  for (unsigned number : llvm::seq<unsigned>(scope.roots.size())) {
    auto add = [&](auto &outputs, NodeId hole, ArrayRef<Dim> dims) {
      std::optional<Output> output = readOutput(number, hole, dims);
      if (output)
        outputs.push_back(std::move(*output));
      return output.has_value();
    };
    auto addOfChain = [&](NodeId hole) {
      bool isSum = llvm::is_contained(plan.chain->sums, hole);
      return plan.softmax ? !isSum && add(plan.part.outputs, hole, kRow)
                          : add(plan.chain->outputs, hole, {kRow, kDepth});
    };
    auto addOfSum = [&](NodeId sum) { return add(plan.part.outputs, sum, {kRow, kColumn}); };
    if (llvm::any_of(plan.getSums(), addOfSum) ||
        llvm::any_of(reader.findHoles(left), addOfChain) ||
        (readSibling(scope.roots[number]) && addOfSum(plan.chain->sibling->sum)))
      continue;
    if (std::optional<Output> sum = readBandSum(number))
      plan.part.outputs.push_back(std::move(*sum));
    else if (std::optional<NodeId> total = readTotal(scope.roots[number]);
             !total || !add(plan.part.outputs, *total, kRow))
      return false;
  }
  if (plan.chain && !plan.softmax &&
      (reader.findHoles(plan.getTerms()).size() > plan.chain->sums.size() ||
       (plan.chain->sibling && plan.chain->summand)))
    return false;
  return llvm::all_of(reader.findHoles(plan.part.getRoots()), [&](NodeId hole) {
    if (llvm::is_contained(plan.getSums(), hole) ||
        (plan.softmax && llvm::is_contained(plan.softmax->maxima, hole)))
      return true;
    if (plan.softmax)
      return matcher.isTotal(plan.chain->totals.emplace_back(hole));
    return plan.chain && llvm::is_contained(plan.chain->totals, hole);
  });
}

StringRef ProductFinder::run() {
  // A first reading, with a variable for each loop, shows what the factors depend on.
  auto loops = llvm::map_to_vector(getSizes(product), [&](int64_t n) { return plan.addAxis(n); });
  if (!readFactors(llvm::map_to_vector<4>(loops, std::mem_fn(&Axis::getPosition))))
    return "its factors come from a reduction that is neither a product nor a softmax of one";
  reader.sortsDepth = plan.chain && !plan.softmax;
  if (!readFactors(assignAxes(loops)) || !readOutputs())
    return "it has a reduction besides its product";
  if (!reader.getFailure().empty())
    return reader.getFailure();

  FactorReader(plan, kernel.buffers, options.target).chooseElement(left);
  if (isa<FloatType>(plan.element) && kernel::getSumType(plan.element) != graph[plan.sum].type)
    return "it sums in a narrow float";
  Nodes roots = plan.part.getRoots();
  roots.push_back(left);
  if (plan.chain)
    roots.append(plan.getTerms());
  for (Factor *factor : plan.getFactors())
    roots.push_back(factor->value);
  if (plan.dependsOn(left, kColumn) ||
      llvm::any_of(graph.collect(roots), [&](NodeId id) { return graph[id].kind == Node::Loop; }))
    return "a factor or a result takes a loop";
  if (plan.chain && !plan.softmax &&
      llvm::any_of(graph.collect(roots), [&](NodeId id) { return isLiveValue(graph[id]); }))
    return "a chain would not stop at a run-time size";

  auto allowsTf32 = [&](NodeId hole) {
    return reader.getHole(hole).stage->hasAttr(kernel::kTf32Attr);
  };
  plan.mayUseTf32 = llvm::all_of(plan.getSums(), allowsTf32) &&
                    (!plan.chain || llvm::all_of(plan.chain->sums, allowsTf32));
  return {};
}

llvm::Expected<KernelPlan> hlogpu::planProduct(const FusionScope &scope, const PlanOptions &options,
                                               kernel::TilingAttr tiling) {
  // Other results come from the factor of the product with the most inner ones, if from any.
  auto precedes = [&](Value x, Value y) {
    size_t own = countInnerProducts(scope, x), other = countInnerProducts(scope, y);
    return own != other ? own < other : x.getDefiningOp()->isBeforeInBlock(y.getDefiningOp());
  };
  Value product;
  const TargetInfo &target = options.target;
  bool hasTiles = target.isOneBlock ? target.productsPerMicrosecond > 0 : target.maxTileBytes > 0;
  for (Value root : hasTiles ? scope.roots : ArrayRef<Value>())
    if (std::optional<Path> path = findResultPath(scope, root, {});
        path && isContraction(path->product.getDefiningOp()) &&
        (!product || (product != path->product && precedes(product, path->product))))
      product = path->product;
  if (!product ||
      (!countInnerProducts(scope, product) && llvm::any_of(scope.roots, [&](Value root) {
        return !findResultPath(scope, root, product);
      })))
    return llvm::createStringError(
        "a tiling needs a GPU, and results that all follow element-wise from one product");
  StageLoops loops = StageLoops::get(product.getDefiningOp());
  int64_t depth = loops.getExtent(loops.combined);
  if (getSize(product) == 0 || depth < 2 || depth > INT32_MAX / 2)
    return llvm::createStringError("its sums are too short or too long");

  KernelPlan kernel;
  for (Value root : scope.roots)
    kernel.buffers.push_back({Buffer::Result, getElementTypeOrSelf(root), getSize(root), root});
  auto plan = std::make_shared<ProductPlan>();
  ProductFinder finder(scope, options, kernel, *plan, product, depth);
  if (StringRef reason = finder.run(); !reason.empty())
    return llvm::createStringError(reason);

  if (!tiling && !plan->chain && std::min(plan->axes[kRow].extent, plan->axes[kColumn].extent) == 1)
    return llvm::createStringError("a product with a vector is a plain reduction");

  if (llvm::Error error = completeProduct(kernel, std::move(plan), options.target, tiling))
    return std::move(error);
  return kernel;
}
