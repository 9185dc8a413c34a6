//===- FlatParts.cpp - The domains of results that no reduction leads -----===//

#include "PartFinder.h"

#include "mlir/Dialect/Utils/IndexingUtils.h"

using namespace mlir;
using namespace hlogpu;
using namespace hlogpu::parts;

/// Whether results can be stored where an access reads: it visits each element once, as `[batch,
/// inner, outer]` for a domain whose outer axis is `[batch, outer]`.
static bool canStoreAlong(Part &part, NodeId access) {
  const auto &[outer, inner] = part.axes;
  int64_t run = getOffsetAt(part, access, 0, 1);
  // Long rows of odd length would be stored in short, misaligned pieces.
  constexpr int64_t kShortRow = 32, kAligned = 4;
  if (run < 1 || outer.extent % run != 0 || (run > kShortRow && run % kAligned != 0))
    return false;
  Indices row = part.graph.algebra.delinearize(outer.getPosition(), {outer.extent / run, run});
  return part.graph[access].index ==
         linearize({row[0], inner.getPosition(), row[1]}, {outer.extent / run, inner.extent, run});
}

/// Each row has all the updates, and drops those that fall outside its share of the target.
Output PartFinder::placeInShare(const Piece &piece, Part &part, StageReader &reader) {
  Output output = place(piece, part.axes[kInner].getPosition(), {true, true}, part, reader);
  ScalarGraph &graph = part.graph;
  Location loc = graph[output.offset].loc;
  int64_t share = llvm::divideCeilSigned(plan.buffers[piece.root].size, part.axes[kOuter].extent);
  IndexExpr offset = graph[output.offset].index, start = part.axes[kOuter].getPosition() * share;
  NodeId no = graph.getConstant(BoolAttr::get(loc.getContext(), false), loc);
  for (const IndexExpr &margin : {offset - start, start + (share - 1) - offset})
    output.guard = graph.getSelect(graph.getTest(margin, loc), *output.guard, no, loc);
  output.offset = graph.getIndex(start + graph.algebra.mod(offset, share), loc);
  return output;
}

Part PartFinder::buildFlatPart(ArrayRef<Piece> group, const Domain &domain) {
  Part part = makePart(domain);
  IndexAlgebra &algebra = part.graph.algebra;
  StageReader reader(scope, plan.buffers, part, /*cooperate=*/false);
  const Piece &first = group.front();
  if (llvm::product_of(domain.shape) > first.getSize()) {
    for (const Piece &piece : group)
      part.outputs.push_back(piece.scatter ? placeInShare(piece, part, reader)
                                           : place(piece, part.axes[kInner].getPosition(),
                                                   {false, true}, part, reader));
    return part;
  }

  Indices point(domain.shape.size());
  for (AxisId id : kAxes)
    for (auto [dim, index] :
         llvm::zip(domain.getDims(id),
                   algebra.delinearize(part.axes[id].getPosition(), domain.getSizes(id))))
      point[dim] = index;
  IndexExpr position = linearize(point, domain.shape);
  bool hasRows = domain.shape.size() == 2 && domain.outer == Domain().outer;
  if (hasRows && first.scatter && first.scatter->order == Output::Atomic &&
      !first.scatter->sortedRows && first.shape.size() > 1 &&
      getSizes(scope.roots[first.root]).take_back() == ArrayRef(first.shape).take_back())
    position = orderInBands(position, first.getSize(), first.shape.back(), plan.buffers[first.root],
                            options.target, algebra);
  // The algebra could not take a position apart into reordered indices again.
  for (const Piece &piece : group)
    part.outputs.push_back(!hasRows && llvm::equal(piece.shape, domain.shape)
                               ? placeAt(piece, point, {true, true}, part, reader)
                               : place(piece, position, {true, true}, part, reader));
  if (hasRows)
    storeWhereRead(group, part, reader);
  return part;
}

/// A result in the order of a transposed input is written where that is read, to read it once.
void PartFinder::storeWhereRead(ArrayRef<Piece> group, Part &part, StageReader &reader) {
  SmallVector<Stream> streams = findStreams(part);
  const Stream *turned = llvm::find_if(streams, [&](const Stream &stream) {
    return stream.isTransposed() && plan.buffers[stream.buffer].size == group.front().getSize();
  });
  if (group.size() == 1 || turned == streams.end() || !options.target.isGpu() ||
      !canStoreAlong(part, turned->nodes.front()))
    return;
  IndexExpr source = part.graph[turned->nodes.front()].index;
  for (auto [piece, output] : llvm::zip_equal(group, part.outputs)) {
    size_t reads = countReads(part, part.getRoots());
    if (piece.scatter || piece.getSize() != getSize(scope.roots[piece.root]))
      continue;
    Output straight = std::exchange(output, place(piece, source, {true, true}, part, reader));
    if (countReads(part, part.getRoots()) >= reads)
      output = straight;
  }
}

std::optional<Part> PartFinder::buildPairwisePart(ArrayRef<Piece> group, const Part &flat) {
  const Piece &first = group.front();
  auto isLarge = [&](const Stream &stream) {
    return !stream.isStore && plan.buffers[stream.buffer].size >= first.getSize();
  };
  if (!options.target.isGpu() || first.scatter || first.shape.size() != 2 ||
      first.getSize() < options.target.getResidentThreads() ||
      llvm::any_of(findStreams(flat), isLarge))
    return std::nullopt;
  Part part = buildRows(group, first.shape.back());
  return isPairwise(part, findStreams(part)) ? std::optional(std::move(part)) : std::nullopt;
}

/// The coordinates of a point, or the colours of a pixel, often come from the same reads. A thread
/// that takes whole rows makes those once, which a vector of the flat order does only for 2 and 4.
std::optional<Part> PartFinder::buildShortRowPart(ArrayRef<Piece> group) {
  constexpr int64_t kCovered = 4;
  constexpr double kLoadWork = 4;
  const Piece &first = group.front();
  int64_t length = first.shape.empty() ? 1 : first.shape.back();
  if (!options.target.isGpu() || first.scatter || length > kShortAxis || kCovered % length == 0 ||
      first.getSize() < options.target.getResidentThreads())
    return std::nullopt;
  Part part = buildRows(group, length);
  double balance = 0;
  for (NodeId id : part.graph.collect(part.getRoots())) {
    const Node &node = part.graph[id];
    double work = node.kind == Node::Load ? kLoadWork : getInstructions(node);
    if (part.dependsOn(id, kOuter))
      balance += work * getRepeats(part, id) * (part.dependsOn(id, kInner) ? -1 : 1);
  }
  // Longer rows put the stores of neighbouring threads far apart, which only much work repays.
  constexpr double kMuchWork = 24;
  int64_t bytes = length * plan.buffers[first.root].getElementBytes();
  bytes *= getRowsPerWord(bytes);
  return balance > (bytes > kStoredRun ? kMuchWork : 0) ? std::optional(std::move(part))
                                                        : std::nullopt;
}

/// In small images, most windows reach past an edge. A thread that takes all positions of such
/// dimensions knows which do, and neither tests nor loads the padding.
std::optional<Part> PartFinder::buildBorderedPart(ArrayRef<Piece> group, const Part &flat) {
  const Piece &first = group.front();
  if (!options.target.isGpu() || first.scatter || first.shape.empty() ||
      first.getSize() < options.target.getResidentThreads() ||
      Demands::get(flat).borders[kInner] == 0)
    return std::nullopt;
  std::optional<Part> best;
  double most = 0;
  for (size_t start : llvm::seq<size_t>(1, first.shape.size())) {
    int64_t length = 1;
    for (size_t dim : llvm::seq(start, first.shape.size())) {
      int64_t plane = llvm::product_of(ArrayRef(first.shape).drop_front(dim + 1));
      length *= first.shape[dim];
      // A vector along the planes shares its tests anyway, so there the padding must be a large
      // part.
      if (plane > 1 ? length > kShortAxis || first.shape[dim] > kShortAxis / 2
                    : length * plan.buffers[first.root].getElementBytes() > kLongestStagedRun)
        break;
      Part part =
          plane == 1
              ? buildRows(group, length)
              : buildFlatPart(group, {{first.getSize() / length / plane, length, plane}, {1}});
      AxisId axis = plane == 1 ? kInner : kOuter;
      if (Demands demands = Demands::get(part);
          demands.isBordered(part, axis) && demands.borders[axis] > most) {
        most = demands.borders[axis];
        best = std::move(part);
      }
    }
  }
  return best;
}

/// Where a transposed read is contiguous over only a few elements, it goes on along other
/// dimensions of the result. Those that the first stores of a row do not cover become the rows, in
/// the order in which they are read.
std::optional<Part> PartFinder::buildReorderedPart(ArrayRef<Piece> group, const Part &flat) {
  constexpr int64_t kLongRun = 32;
  const Piece &first = group.front();
  if (!options.target.isGpu() || first.scatter)
    return std::nullopt;
  ArrayRef<int64_t> shape = first.shape;
  SmallVector<Stream> streams = findStreams(flat);
  const Stream *read = llvm::find_if(streams, [&](const Stream &stream) {
    return stream.isPlainRead() && stream.strides[kInner] > 0 &&
           plan.buffers[stream.buffer].size >= first.getSize() &&
           !findLengths(flat, stream.nodes.front()).empty();
  });
  if (read == streams.end())
    return std::nullopt;
  SmallVector<int64_t> written = computeStrides(shape), strides;
  for (auto [size, distance] : llvm::zip_equal(shape, written))
    strides.push_back(size > 1 ? getStride(flat, read->nodes.front(), kInner, distance)
                               : INT64_MAX);
  // The dimensions along which the read is contiguous, minor first.
  SmallVector<size_t> order;
  for (int64_t run = 1; run < kLongRun && llvm::is_contained(strides, run);
       run *= shape[order.back()])
    order.push_back(llvm::find(strides, run) - strides.begin());
  bool isInOrder = llvm::all_of(
      order, [&](size_t dim) { return written[dim] == written[order.front()] * strides[dim]; });
  llvm::erase_if(order, [&](size_t dim) { return written[dim] < kLongRun; });
  // Plain rows serve runs that go on along one dimension, and long runs need no others.
  if (isInOrder || order.size() < (read->strides[kInner] == 1 ? 2 : 1) ||
      strides[order.front()] >= Stream::kFewSkipped)
    return std::nullopt;
  size_t last = *llvm::max_element(order);
  for (size_t dim : llvm::reverse(llvm::seq(last)))
    if (!llvm::is_contained(order, dim))
      order.push_back(dim);

  return buildFlatPart(
      group, {llvm::to_vector<3>(shape), llvm::to_vector_of<int64_t, 3>(llvm::reverse(order))});
}

/// Rows that each update a share of the target, of which a block can then keep a copy.
std::optional<Part> PartFinder::buildBatchedScatter(ArrayRef<Piece> group, const Part &flat) {
  if (!group.front().scatter)
    return std::nullopt;
  for (int64_t length : findLengths(flat, flat.outputs.front().offset))
    if (Part part = buildRows(group, length); hasContendedRows(part, plan.buffers, options.target))
      return part;
  int64_t shares = countTargetShares(flat, plan.buffers, options.target);
  if (shares == 1)
    return std::nullopt;
  return buildFlatPart(group, {{shares, group.front().getSize()}});
}

/// Rows pay on chip where a thread's points share what they load.
Part PartFinder::chooseInBlock(ArrayRef<Piece> group, Part flat) {
  const Piece &first = group.front();
  if (first.getSize() <= options.target.getResidentThreads() || first.isSerial() ||
      llvm::is_contained({int64_t(1), first.getSize()}, first.shape.back()))
    return flat;
  Part rows = buildRows(group, first.shape.back());
  auto estimate = [&](Part &part) {
    return chooseWarpSchedule(part, Demands::get(part), plan.buffers, options);
  };
  return estimate(rows) < estimate(flat) ? rows : flat;
}

Part PartFinder::chooseFlatPart(ArrayRef<Piece> group) {
  // The place of a row of serial updates is then computed once.
  constexpr int64_t kLongestSerialRow = 256;
  if (ArrayRef<int64_t> shape = group.front().shape;
      group.front().isSerial() && !options.target.isGpu() && !options.maxUnroll &&
      shape.size() > 1 && shape.back() > 1 && shape.back() <= kLongestSerialRow)
    return buildRows(group, shape.back());
  Part flat = buildRows(group, group.front().getSize());
  if (options.target.isOneBlock)
    return chooseInBlock(group, std::move(flat));
  for (const Piece &piece : group)
    if (piece.scatter && piece.scatter->sortedRows)
      return buildRows(group, piece.scatter->sortedRows);
  if (std::optional<Part> batch = buildBatchedScatter(group, flat))
    return std::move(*batch);
  if (std::optional<Part> bordered = buildBorderedPart(group, flat))
    return std::move(*bordered);
  if (std::optional<Part> reordered = buildReorderedPart(group, flat))
    return std::move(*reordered);
  if (std::optional<int64_t> length =
          chooseRowLength(flat, group.front().shape, plan.buffers, options.target);
      length && !group.front().isSerial())
    return buildRows(group, *length);
  if (std::optional<Part> rows = buildShortRowPart(group))
    return std::move(*rows);
  return buildPairwisePart(group, flat).value_or(std::move(flat));
}

void PartFinder::addFlatPart() {
  int64_t size = pieces.front().getSize();
  std::optional<unsigned> schedule = findFlatSchedule(pieces.front(), size);
  auto fits = [&](const Piece &piece) { return piece.getSize() == size; };
  SmallVector<Piece, 1> group = takeGroup(fits, fits, schedule);
  kernel::DomainAttr domain = schedule ? schedules[*schedule].getDomain() : nullptr;
  addPart(!domain               ? chooseFlatPart(group)
          : domain.getBatched() ? buildRows(group, size)
                                : buildFlatPart(group, Domain::get(domain)),
          group, schedule);
}
