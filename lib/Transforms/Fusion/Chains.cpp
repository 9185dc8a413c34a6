//===- Chains.cpp - Products of products, such as an attention ------------===//
//
// No single step towards an attention gains anything, so it is tried as a whole. Its *terms* are
// the first product and all that follows from it element by element, and its *ends* are the
// products that take terms as a factor. An attention has one end, and its gradient adds three. Each
// end becomes a chain that computes the terms again. The first also takes the statistics of a
// softmax, and stores them for the others.
//
//===----------------------------------------------------------------------===//

#include "Chains.h"

#include "HloGpu/Analysis/ProductPlan.h"
#include "HloGpu/Support/Sizes.h"

using namespace mlir;
using namespace hlogpu;
using UnitId = KernelGraph::UnitId;
using Units = llvm::SmallSetVector<UnitId, 16>;

constexpr size_t kMostKernels = 64;

std::optional<double> KernelGraph::tryChains(ArrayRef<SmallVector<UnitId>> chains,
                                             ArrayRef<UnitId> dissolved, bool needsTiles,
                                             double wanted) {
  for (SmallVector<UnitId> ids : chains)
    if (size_t count = ids.size(); !bringTogether(ids) || ids.size() > count)
      return std::nullopt;
  llvm::MapVector<UnitId, Unit> before;
  auto keep = [&](ArrayRef<UnitId> ids) {
    for (UnitId id : ids)
      before.try_emplace(id, *units[id]);
  };
  keep(dissolved);
  llvm::for_each(chains, keep);
  double saved = 0;
  for (const auto &[id, unit] : before) {
    if (!getUpdatesOfReads(unit.group).empty() && llvm::is_contained(dissolved, id))
      return std::nullopt;
    saved += unit.group.microseconds;
  }
  llvm::SmallPtrSet<Operation *, 2> copied;
  for (UnitId id : dissolved) {
    if (chains.size() > 1 && contracts(id))
      copied.insert(items[id].op);
    set(id, std::nullopt);
    items[id].unit.reset();
  }

  // Later chains come first, so that each knows which of its roots the others read.
  SmallVector<ArrayRef<UnitId>> ordered(chains);
  std::ranges::sort(ordered, std::greater(),
                    [&](ArrayRef<UnitId> ids) { return units[ids.back()]->rank; });
  std::optional<Estimate> last;
  bool isPossible = llvm::all_of(ordered, [&](ArrayRef<UnitId> ids) {
    auto roots = llvm::filter_to_vector(ids, [&](UnitId id) { return units[id].has_value(); });
    std::optional<Unit> unit = build(roots, roots);
    if (!unit || (needsTiles && !unit->estimate.isProduct))
      return false;
    // Each copy of an inner product must have the same bits.
    if (llvm::any_of(unit->group.ops, [&](Operation *op) { return copied.contains(op); })) {
      const Estimate &estimate = unit->estimate;
      if (!estimate.needsTiles || (last && last->arithmetic != estimate.arithmetic))
        return false;
      last = estimate;
    }
    saved -= unit->group.microseconds;
    unit->rank = units[ids.back()]->rank;
    for (UnitId id : roots)
      set(id, std::nullopt);
    set(ids.back(), std::move(unit));
    return true;
  });
  isPossible = isPossible && llvm::all_of(chains, [&](ArrayRef<UnitId> ids) {
                 unsigned rank = units[ids.back()]->rank;
                 return llvm::all_of(getSuccessors(ids.back()),
                                     [&](UnitId id) { return units[id]->rank > rank; });
               });
  if (isPossible && saved >= wanted) {
    tiled.insert_range(copied);
    return saved;
  }
  for (auto &[id, unit] : before)
    set(id, std::move(unit));
  return isPossible ? std::optional(saved) : std::nullopt;
}

namespace {

class Chains {
public:
  Chains(KernelGraph &graph, UnitId first)
      : graph(graph), size(getSize(graph[first].group.results.front())) {
    terms.insert(first);
  }

  void form();

private:
  bool isTerm(UnitId id) const {
    return graph.isKernel(id) && graph[id].roots.size() == 1 &&
           graph[id].group.results.size() == 1 && getSize(graph[id].group.results.front()) == size;
  }
  /// Finds the terms that follow from the first, and their ends.
  bool follow();
  /// Adds the other products that a term comes from, and the terms between. Returns whether there
  /// are any.
  bool addSources(UnitId id, size_t depth = 0);
  /// The units that lead to `end` and follow from one of `starts`, which lead there too. It comes
  /// last.
  SmallVector<UnitId> findBetween(ArrayRef<UnitId> starts, UnitId end) const;

  KernelGraph &graph;
  int64_t size;
  /// The `rows` follow from the terms by a reduction.
  Units terms, rows, ends;
};

} // namespace

bool Chains::follow() {
  Units reached = terms;
  for (size_t next = 0; next < reached.size(); ++next)
    for (UnitId id : graph.getConsumers(reached[next])) {
      bool isOfTerm = terms.contains(reached[next]);
      if (!graph.isKernel(id) || reached.size() > kMostKernels)
        continue;
      if (graph.contracts(id)) {
        if (isOfTerm)
          ends.insert(id);
      } else if (isTerm(id) && !graph.reduces(id)) {
        // A term that needs only the rows is one of another attention's, or leads nowhere.
        if (isOfTerm && terms.insert(id))
          reached.insert(id);
      } else if ((!isOfTerm || graph.reduces(id)) && reached.insert(id)) {
        rows.insert(id);
      }
    }
  return !ends.empty() &&
         llvm::all_of(ends, [&](UnitId id) { return graph[id].roots.size() == 1; });
}

bool Chains::addSources(UnitId id, size_t depth) {
  constexpr size_t kDeepest = 8;
  bool hasAny = false;
  for (UnitId producer : graph.getProducers(id))
    if (!terms.contains(producer) && isTerm(producer) &&
        (graph.reduces(producer) ? graph.contracts(producer)
                                 : depth < kDeepest && addSources(producer, depth + 1)))
      hasAny |= terms.insert(producer);
  return hasAny;
}

SmallVector<UnitId> Chains::findBetween(ArrayRef<UnitId> starts, UnitId end) const {
  Units before, found;
  before.insert(end);
  for (size_t next = 0; next < before.size(); ++next)
    for (UnitId id : graph.getProducers(before[next]))
      if (terms.contains(id) || rows.contains(id))
        before.insert(id);
  SmallVector<UnitId> ordered(before.getArrayRef());
  llvm::sort(ordered, [&](UnitId a, UnitId b) { return graph[a].rank < graph[b].rank; });
  for (UnitId id : ordered)
    if (id == end || llvm::is_contained(starts, id) ||
        llvm::any_of(graph.getProducers(id), [&](UnitId x) { return found.contains(x); }))
      found.insert(id);
  return llvm::to_vector(found);
}

void Chains::form() {
  if (!isTerm(terms.front()) || !follow())
    return;
  SmallVector<UnitId> order(ends.getArrayRef());
  llvm::sort(order, [&](UnitId a, UnitId b) { return graph[a].rank < graph[b].rank; });
  // A softmax has only one inner product.
  SmallVector<UnitId> forward = findBetween(terms.front(), order.front());
  for (UnitId id : llvm::to_vector(llvm::drop_begin(terms)))
    if (rows.empty() || !llvm::is_contained(forward, id))
      addSources(id);
  if (size_t(llvm::count_if(terms, [&](UnitId id) { return graph.contracts(id); })) >
      kMostInnerProducts)
    return;
  forward = findBetween(terms.getArrayRef(), order.front());
  // Without tiles and without a softmax, single steps find such a kernel or a better one.
  bool needsTiles = llvm::none_of(forward, [&](UnitId id) { return rows.contains(id); });
  // A sum that the program divides by later does not lead to the first end.
  for (UnitId id : rows)
    if (graph.reduces(id) && !llvm::is_contained(forward, id) &&
        llvm::all_of(graph.getProducers(id), [&](UnitId x) {
          return llvm::is_contained(forward, x) || !(terms.contains(x) || rows.contains(x));
        }))
      forward.insert(forward.end() - 1, id);
  SmallVector<SmallVector<UnitId>> chains{forward};
  for (UnitId end : llvm::drop_begin(order))
    chains.push_back({end});

  // A term that something else needs, such as the gradient of a bias, is stored by one chain.
  SmallVector<UnitId> stored, dissolved;
  for (UnitId id : terms) {
    bool isInternal = llvm::all_of(graph.getConsumers(id), [&](UnitId consumer) {
      return terms.contains(consumer) || ends.contains(consumer) ||
             llvm::is_contained(chains.front(), consumer);
    });
    (isInternal ? dissolved : stored).push_back(id);
  }
  if (stored.empty()) {
    graph.tryChains(chains, dissolved, needsTiles, 0);
    return;
  }
  auto tryHost = [&](size_t host, double wanted) -> std::optional<double> {
    SmallVector<SmallVector<UnitId>> own = chains;
    if (host)
      own[host] = findBetween(stored, order[host]);
    if (!llvm::all_of(stored, [&](UnitId id) {
          return llvm::is_contained(own[host], id) && !(host && llvm::is_contained(forward, id));
        }))
      return std::nullopt;
    return graph.tryChains(own, dissolved, needsTiles, wanted);
  };
  auto gains = llvm::map_to_vector(llvm::seq(order.size()),
                                   [&](size_t host) { return tryHost(host, INFINITY); });
  if (auto *best = llvm::max_element(gains); *best > 0)
    tryHost(best - gains.begin(), 0);
}

void hlogpu::formChains(KernelGraph &graph) {
  for (UnitId first : graph.getUnits())
    if (graph.isKernel(first) && graph.contracts(first) && !graph[first].group.results.empty())
      Chains(graph, first).form();
}
