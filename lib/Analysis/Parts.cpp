//===- Parts.cpp - Finds the spaces in which a fusion's results are computed ===//
//
// A reduction lends its space to everything around it: one axis runs over its results and the
// other over the elements it combines. Results with as many elements as that space, or as either
// axis, join it. All other results are computed in the flat order of their elements, which is
// folded into two axes where a read needs that to be contiguous.
//
//===----------------------------------------------------------------------===//

#include "Planning.h"
#include "StageReader.h"

#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace hlogpu;

namespace {

/// A box of one root's elements.
struct Piece {
  unsigned root;
  SmallVector<int64_t> origin, shape;

  int64_t getSize() const { return llvm::product_of(shape); }
};

/// What a root is computed from.
struct Cone {
  /// The arrays in it; two roots that share one gain from sharing a part.
  DenseSet<Value> arrays;
  SmallVector<linalg::LinalgOp> reductions;
};

class PartFinder {
public:
  PartFinder(const FusionScope &scope, KernelPlan &plan) : scope(scope), plan(plan) {}

  llvm::Error run();

private:
  Cone findCone(Value root) const;
  void addPieces(unsigned root);
  /// Removes the first piece for which `isSeed` holds, and those that fit and share an array.
  SmallVector<Piece> takeGroup(function_ref<bool(const Piece &)> isSeed,
                               function_ref<bool(const Piece &)> fits);
  Output place(const Piece &piece, const IndexExpr &position, std::array<bool, 2> spans, Part &part,
               StageReader &reader);
  void addReducingPart(linalg::LinalgOp anchor);
  Part buildFlatPart(ArrayRef<Piece> group, int64_t rowLength);
  std::optional<int64_t> findRowLength(const Part &flat) const;

  const FusionScope &scope;
  KernelPlan &plan;
  SmallVector<Cone> cones;
  SmallVector<Piece> pieces;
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
    tensor.getDefiningOp()->walk([&](Operation *op) { llvm::append_range(pending, op->getOperands()); });
    auto stage = tensor.getDefiningOp<linalg::LinalgOp>();
    if (!stage || stage.getNumReductionLoops() == 0)
      continue;
    if (StageLoops loops = StageLoops::get(stage);
        loops.isAssociative && loops.getExtent(loops.combined) > 1 && getSize(tensor) > 0) {
      cone.reductions.push_back(stage);
      cone.arrays.insert(stage->getResult(0));
    }
  }
  return cone;
}

/// A root that ends in a concatenation is cut along its seams, so that no thread has to choose
/// between the operands and halves that read the same data can share it.
void PartFinder::addPieces(unsigned root) {
  Value tensor = scope.roots[root];
  Piece whole{root, SmallVector<int64_t>(getShape(tensor).size()), llvm::to_vector(getShape(tensor))};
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

SmallVector<Piece> PartFinder::takeGroup(function_ref<bool(const Piece &)> isSeed,
                                         function_ref<bool(const Piece &)> fits) {
  // More pieces of one root would not fit a thread's registers.
  constexpr int64_t kMaxPieces = 16;
  SmallVector<Piece> group;
  DenseSet<Value> arrays;
  auto belongs = [&](const Piece &piece) {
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

Output PartFinder::place(const Piece &piece, const IndexExpr &position, std::array<bool, 2> spans,
                         Part &part, StageReader &reader) {
  Value root = scope.roots[piece.root];
  Indices indices = part.graph.algebra.delinearize(position, piece.shape);
  for (auto [index, start] : llvm::zip_equal(indices, piece.origin))
    index = index + start;
  NodeId value = reader.read(root, indices);
  if (failure.empty())
    failure = reader.getFailure();
  NodeId offset = part.graph.getIndex(linearize(indices, getShape(root)), root.getLoc());
  return {.buffers = {piece.root}, .values = {value}, .offset = offset, .spans = spans};
}

/// Whether most of the data is contiguous along `axis` and not along the other one.
static bool isContiguousAlong(AxisId axis, const Part &part, ArrayRef<Buffer> buffers) {
  double balance = 0;
  for (const Stream &stream : findStreams(part)) {
    if (!stream.varies[kOuter] || !stream.varies[kInner])
      continue;
    auto isDense = [&](AxisId along) { return std::abs(stream.strides[along]) <= 1; };
    balance += double(buffers[stream.buffer].getBytes()) * (isDense(axis) - isDense(other(axis)));
  }
  return balance > 0;
}

void PartFinder::addReducingPart(linalg::LinalgOp anchor) {
  StageLoops loops = StageLoops::get(anchor);
  int64_t kept = loops.getExtent(loops.kept), combined = loops.getExtent(loops.combined);
  SmallVector<Piece> group = takeGroup(
      [&](const Piece &piece) {
        return llvm::is_contained(cones[piece.root].reductions, anchor) &&
               (piece.getSize() == kept || piece.getSize() == kept * combined);
      },
      [&](const Piece &piece) {
        return llvm::is_contained({kept, combined, kept * combined}, piece.getSize());
      });
  if (group.empty())
    return;

  Part part = makePart(combined, kept);
  StageReader reader(scope, plan.buffers, part, /*cooperate=*/true);
  Indices point(loops.sizes.size());
  loops.place(point, loops.kept, part.axes[kInner].getPosition(), part.graph.algebra);
  loops.place(point, loops.combined, part.axes[kOuter].getPosition(), part.graph.algebra);
  auto placeAlong = [&](const Piece &piece, AxisId axis) {
    return place(piece, part.axes[axis].getPosition(), {axis == kOuter, axis == kInner}, part,
                 reader);
  };
  // In a square space, the right axis is the one along which a result needs the fewest reads.
  auto countReads = [&](const Output &output) {
    Nodes roots = part.getRoots();
    roots.append(output.values);
    return llvm::count_if(part.graph.collect(roots), [&](NodeId id) {
      return llvm::is_contained({Node::Load, Node::Loop}, part.graph[id].kind);
    });
  };
  for (const Piece &piece : group) {
    Output output;
    if (piece.getSize() == kept * combined)
      output = place(piece, linearize(point, loops.sizes), {true, true}, part, reader);
    else
      output = placeAlong(piece, piece.getSize() == kept ? kInner : kOuter);
    if (piece.getSize() == kept && kept == combined && !part.outputs.empty())
      if (Output across = placeAlong(piece, kOuter); countReads(across) < countReads(output))
        output = across;
    part.outputs.push_back(output);
  }

  if (kept == 1 || isContiguousAlong(kOuter, part, plan.buffers)) {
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
  for (const Piece &piece : group)
    part.outputs.push_back(place(piece, position, {true, true}, part, reader));
  return part;
}

/// The divisors in an offset are the lengths of the rows that it distinguishes. Rows become an
/// axis if a large read is contiguous from one to the next, or if they are long and so odd that
/// vectors of the flat order would straddle them.
std::optional<int64_t> PartFinder::findRowLength(const Part &flat) const {
  constexpr int64_t kLongRow = 256, kWidestVector = 8, kLargeShare = 8;
  const IndexAlgebra &algebra = flat.graph.algebra;
  int64_t size = flat.axes[kInner].extent;
  std::optional<int64_t> odd;
  for (const Stream &stream : findStreams(flat)) {
    if (stream.repeats > 1 || plan.buffers[stream.buffer].size * kLargeShare < size)
      continue;
    NodeId access = stream.nodes.front();
    int64_t shortest = size;
    for (auto [id, coefficient] : flat.graph[access].index.getTerms()) {
      int64_t length = algebra.getAtom(id).divisor;
      if (!length || size % length != 0)
        continue;
      shortest = std::min(shortest, length);
      int64_t stride = getOffsetAt(flat, access, 0, length) - getOffsetAt(flat, access, 0, 0);
      if (std::abs(stride) == 1 && std::abs(stream.strides[kInner]) > 1 && !stream.isStore &&
          !stream.isIndirect)
        return length;
    }
    if (shortest != size && shortest >= kLongRow && shortest % kWidestVector != 0)
      odd = shortest;
  }
  return odd;
}

llvm::Error PartFinder::run() {
  llvm::SetVector<linalg::LinalgOp> anchors;
  for (auto [number, root] : llvm::enumerate(scope.roots)) {
    plan.buffers.push_back({Buffer::Result, getElementTypeOrSelf(root), getSize(root), root});
    cones.push_back(findCone(root));
    anchors.insert_range(cones.back().reductions);
    addPieces(number);
  }

  // The largest first; among equals, one that combines a row, which most others can join.
  auto getRank = [](linalg::LinalgOp stage) {
    StageLoops loops = StageLoops::get(stage);
    return std::tuple(llvm::product_of(loops.sizes), loops.kept.size() > 0, loops.combined.back());
  };
  auto sorted = anchors.takeVector();
  llvm::stable_sort(sorted, [&](auto a, auto b) { return getRank(a) > getRank(b); });
  for (linalg::LinalgOp anchor : sorted)
    addReducingPart(anchor);

  while (!pieces.empty() && failure.empty()) {
    int64_t size = pieces.front().getSize();
    auto fits = [&](const Piece &piece) { return piece.getSize() == size; };
    SmallVector<Piece> group = takeGroup(fits, fits);
    Part part = buildFlatPart(group, size);
    if (std::optional<int64_t> rowLength = findRowLength(part))
      part = buildFlatPart(group, *rowLength);
    plan.parts.push_back(std::move(part));
  }
  return failure.empty() ? llvm::Error::success() : llvm::createStringError(failure);
}

llvm::Error hlogpu::findParts(const FusionScope &scope, KernelPlan &plan) {
  return PartFinder(scope, plan).run();
}
