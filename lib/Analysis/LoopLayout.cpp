//===- LoopLayout.cpp - How threads share out the results of a loop -------===//
//
// The loop is read for one element, with a variable for each dimension. The slots that this takes
// show which elements need each other.
//
//===----------------------------------------------------------------------===//

#include "HloGpu/Analysis/LoopReader.h"

using namespace mlir;
using namespace hlogpu;

SmallVector<int64_t> LoopLayout::getSizes(ArrayRef<unsigned> dims) const {
  return llvm::map_to_vector(dims, [&](unsigned dim) { return hlogpu::getSizes(result)[dim]; });
}

LoopLayout LoopLayout::get(OpResult result, const FusionScope &scope, const TargetInfo &target) {
  Part part;
  IndexAlgebra &algebra = part.graph.algebra;
  SmallVector<Buffer> buffers;
  StageReader reader(scope, buffers, part, /*cooperate=*/false);
  ArrayRef<int64_t> sizes = hlogpu::getSizes(result);
  Indices indices;
  SmallVector<unsigned> dims;
  for (auto [dim, size] : llvm::enumerate(sizes)) {
    AtomId variable = algebra.addVariable({0, size - 1});
    bool isFixed = size == 1 || dim == LoopReader::findStackDim(result);
    indices.push_back(isFixed ? 0 : IndexExpr::ofAtom(variable));
    if (!isFixed)
      dims.push_back(dim);
  }
  std::map<int64_t, AtomId> anywhere;
  for (Value tensor : result.getOwner()->getResults())
    for (int64_t size : hlogpu::getSizes(tensor))
      if (size <= kMaxCoupled && !anywhere.contains(size))
        anywhere[size] = algebra.addVariable({0, size - 1});
  LoopReader loop(reader, result.getOwner());
  bool isShort = loop.trips && *loop.trips <= kMaxCoupled;
  if (isShort)
    loop.anywhere = std::move(anywhere);
  loop.want(result.getResultNumber(), indices);
  loop.close();

  // Whether a test holds for an index of a slot, beside that of its tensor's first slot.
  auto differs = [&](const LoopReader::Slot &slot, auto test) {
    const Indices &first = llvm::find_if(loop.slots, [&](const LoopReader::Slot &other) {
                             return other.number == slot.number;
                           })->indices;
    return llvm::any_of(llvm::seq(first.size()), [&](size_t dim) {
      return slot.indices[dim] != first[dim] && test(dim, slot.indices[dim], first[dim]);
    });
  };
  LoopLayout layout{result};
  auto isWalked = [&](const LoopReader::Slot &slot) {
    return differs(slot, [&](size_t dim, const IndexExpr &, const IndexExpr &) {
      return *loop.trips <= hlogpu::getSizes(loop.getResult(slot))[dim];
    });
  };
  layout.isUnrolled = isShort && *loop.trips * part.graph.size() <= FusionScope::kMaxNodes &&
                      llvm::any_of(loop.slots, isWalked);

  int64_t size = llvm::product_of(layout.getSizes(dims));
  auto isCoupled = [&](AtomId variable) {
    auto uses = [&](const IndexExpr &index) {
      return llvm::is_contained(algebra.getVariables(index), variable);
    };
    return llvm::any_of(loop.slots, [&](const LoopReader::Slot &slot) {
      // All threads keep their own copy of a small tensor, such as the time or a random key.
      if (int64_t count = getSize(loop.getResult(slot)); count == 1 || count * kMaxCoupled < size)
        return false;
      return llvm::none_of(slot.indices, uses) ||
             differs(slot, [&](size_t, const IndexExpr &index, const IndexExpr &other) {
               return uses(index) || uses(other);
             });
    });
  };
  auto coupled = llvm::filter_to_vector(dims, isCoupled);
  if (layout.isUnrolled && llvm::product_of(layout.getSizes(coupled)) > kMaxCoupled &&
      sizes[coupled.back()] <= target.warpSize)
    layout.across = coupled.back();
  for (unsigned dim : dims) {
    int64_t covered = llvm::product_of(layout.getSizes(layout.coupled)) * sizes[dim];
    if (dim != layout.across)
      (covered <= kMaxCoupled && llvm::is_contained(coupled, dim) ? layout.coupled : layout.spread)
          .push_back(dim);
  }
  // What all elements of a thread share has been counted once already, which makes this generous.
  int64_t elements = llvm::product_of(layout.getSizes(layout.coupled));
  layout.nodes = int64_t(part.graph.size()) * elements;
  for (NodeId id : llvm::seq<NodeId>(part.graph.size()))
    if (part.graph[id].kind == Node::Load && part.graph[id].dependsOn(loop.counter))
      ++layout.loads;
  return layout;
}

LoopLayout::Across LoopLayout::findAcross(const FusionScope &scope,
                                          const TargetInfo &target) const {
  Across all;
  for (OpResult other : result.getOwner()->getResults()) {
    if (!isUnrolled || getSize(other) <= kMaxCoupled * getWidth())
      continue;
    if (std::optional<unsigned> dim = other == result ? across : get(other, scope, target).across) {
      all.dims[other.getResultNumber()] = *dim;
      all.lanes = std::max(all.lanes, hlogpu::getSizes(other)[*dim]);
    }
  }
  return all;
}
