//===- Partition.cpp - The order in which fusion tries its changes --------===//

#include "Chains.h"

#include "HloGpu/Analysis/ProductPlan.h"
#include "HloGpu/Support/Sizes.h"

using namespace mlir;
using namespace hlogpu;
using UnitId = KernelGraph::UnitId;

/// Whether its launch is a fair share of a kernel's time.
static bool isShort(const KernelGraph::Unit &kernel, const TargetInfo &target) {
  constexpr double kShortLaunches = 8;
  return kernel.group.microseconds < kShortLaunches * target.launchMicroseconds;
}

/// What lies between two tiled products is better done to the results of the first. As part of a
/// factor it would be repeated for each tile, and would rule out plain copies. So might the order
/// in which a dot gives its dimensions.
static void finishProducts(KernelGraph &graph) {
  auto isTiled = [&](UnitId id) { return graph.isKernel(id) && graph[id].estimate.needsTiles; };
  for (UnitId id : graph.getUnits())
    if (SmallVector<UnitId> next = isTiled(id) ? graph.getConsumers(id) : SmallVector<UnitId>();
        next.size() == 1 && graph.isKernel(next[0]) && graph[next[0]].estimate.isPlain &&
        (graph.ordersProduct(next[0]) || llvm::all_of(graph.getConsumers(next[0]), isTiled)))
      graph.tryMerge({id, next[0]});
}

/// Whether a unit needs something that follows from `first`, other than the results of `direct`.
/// Where that is hard to tell, it says yes.
static bool waitsForOthers(const KernelGraph &graph, UnitId id, UnitId first,
                           ArrayRef<UnitId> direct) {
  constexpr size_t kMostUnits = 64;
  llvm::SmallSetVector<UnitId, 16> needed;
  needed.insert(id);
  for (size_t next = 0; next < needed.size(); ++next)
    for (UnitId producer : graph.getProducers(needed[next])) {
      bool isDirect = llvm::is_contained(direct, producer);
      if ((isDirect && next > 0) || next == kMostUnits)
        return true;
      if (!isDirect && graph[producer].rank > graph[first].rank)
        needed.insert(producer);
    }
  return false;
}

/// Gives a product the sums of its bands. Step by step, each of those would rather join the sum of
/// all bands.
static void sumBands(KernelGraph &graph, UnitId product) {
  constexpr size_t kMostKernels = 32;
  int64_t size = getSize(graph[product].group.results.front());
  llvm::SmallSetVector<UnitId, 8> terms, sums;
  auto mayJoin = [&](UnitId id, int64_t wanted) {
    return graph.isKernel(id) && graph[id].group.results.size() == 1 &&
           getSize(graph[id].group.results.front()) == wanted &&
           !waitsForOthers(graph, id, product, terms.getArrayRef());
  };
  terms.insert(product);
  for (size_t next = 0; next < std::min(terms.size(), kMostKernels); ++next)
    for (UnitId id : graph.getConsumers(terms[next]))
      if (!graph.reduces(id) && mayJoin(id, size))
        terms.insert(id);
      else if (graph.reduces(id) && !graph.contracts(id) && mayJoin(id, size / kBandRows))
        sums.insert(id);
  if (sums.empty())
    return;
  // What is wider than the product, or follows from one array alone, must not become a result.
  for (UnitId id : llvm::drop_begin(terms))
    if (graph[id].group.inputs.size() == 1 ||
        countBytes(graph[id].group.results) > countBytes(graph[product].group.results))
      graph.tryDissolve(id, /*beforeMerging=*/false);
  SmallVector<UnitId> all{product};
  llvm::append_range(all, sums);
  graph.tryMerge(all);
}

/// Whether a consumer would compute each of a long kernel's values many times. While that consumer
/// stores its own results, their traffic hides this work, so the question must wait.
static bool isBroadcastWidely(const KernelGraph &graph, UnitId id, const TargetInfo &target) {
  constexpr int64_t kWidely = 8;
  return graph.isKernel(id) && !isShort(graph[id], target) &&
         llvm::any_of(graph.getConsumers(id), [&](UnitId consumer) {
           return graph.isKernel(consumer) && graph[consumer].estimate.isPlain &&
                  countBytes(graph[consumer].group.results) >=
                      kWidely * countBytes(graph[id].group.results);
         });
}

/// Whether a tiled product would store more than it does, as with a widening. Its consumer should
/// first get the chance to join a kernel that needs no such result.
static bool wouldStoreMore(const KernelGraph &graph, UnitId id) {
  return graph[id].estimate.needsTiles &&
         llvm::any_of(graph.getConsumers(id), [&](UnitId consumer) {
           return graph[consumer].estimate.isPlain &&
                  countBytes(graph[consumer].group.results) > countBytes(graph[id].group.results);
         });
}

/// Whether it only narrows a reduction that nothing else reads. If it were repeated in its
/// consumers before that reduction has joined it, the wide values would have to be stored.
static bool narrowsReduction(const KernelGraph &graph, UnitId id) {
  const Group &group = graph[id].group;
  SmallVector<UnitId> producers = graph.getProducers(id);
  return group.inputs.size() == 1 && group.results.size() == 1 && producers.size() == 1 &&
         graph.reduces(producers.front()) && graph.getConsumers(producers.front()).size() == 1 &&
         getSize(group.inputs.front()) == getSize(group.results.front()) &&
         countBytes(group.results) < countBytes(group.inputs.front());
}

/// Reductions come second: while a large intermediate still lies in memory, almost anything looks
/// cheaper, even repeating a reduction in several kernels.
static void dissolveProducers(KernelGraph &graph, const TargetInfo &target) {
  for (bool withReductions : {false, true})
    for (UnitId id : graph.getUnits())
      if (graph.isKernel(id) &&
          (withReductions || !(graph.reduces(id) || narrowsReduction(graph, id))) &&
          !isBroadcastWidely(graph, id, target) && !wouldStoreMore(graph, id))
        graph.tryDissolve(id, /*beforeMerging=*/true);
}

/// Merges each kernel with those that produce or also read its large inputs, if `isWorthTrying`.
static void mergeNeighbours(KernelGraph &graph, function_ref<bool(UnitId)> isWorthTrying) {
  constexpr size_t kMaxCandidates = 8;
  for (UnitId id : graph.getUnits()) {
    std::set<UnitId> tried{id};
    for (bool hasGrown = graph.isKernel(id) && isWorthTrying(id); hasGrown;) {
      std::multimap<int64_t, Value, std::greater<>> inputs;
      for (Value input : graph[id].group.inputs)
        inputs.emplace(getSize(input), input);

      SmallVector<UnitId> candidates = graph.getProducers(id);
      for (auto [size, input] : inputs) {
        const std::set<UnitId> &readers = graph.getReaders(input);
        auto next = readers.find(id);
        for (size_t count = 0; next != readers.begin() && count < kMaxCandidates / 2 && size > 1;
             ++count)
          candidates.push_back(*--next);
      }
      llvm::erase_if(candidates,
                     [&](UnitId other) { return !graph.isKernel(other) || !isWorthTrying(other); });
      // Like goes with like first: a plain loop is slowed by joining a reduction's schedule.
      auto alike = llvm::filter_to_vector(candidates, [&](UnitId other) {
        return graph[other].estimate.isPlain == graph[id].estimate.isPlain;
      });
      candidates.insert(candidates.begin(), alike.begin(), alike.end());
      hasGrown = llvm::any_of(candidates, [&](UnitId other) {
        return tried.size() <= kMaxCandidates && tried.insert(other).second &&
               graph.tryMerge({id, other});
      });
    }
  }
}

static void mergeOrHalve(KernelGraph &graph, ArrayRef<UnitId> ids) {
  if (ids.size() < 2 || graph.tryMerge(ids, /*areUnrelated=*/true))
    return;
  mergeOrHalve(graph, ids.take_front(ids.size() / 2));
  mergeOrHalve(graph, ids.drop_front(ids.size() / 2));
}

/// Kernels equally far from the block's start do not depend on each other, and can share a
/// launch. All then get the registers of the hungriest, which a long kernel should not risk.
static void mergeUnrelated(KernelGraph &graph, const TargetInfo &target) {
  constexpr size_t kMaxKernels = 512;
  constexpr int64_t kLargeElements = 1 << 15;
  SmallVector<UnitId> units = graph.getUnits();
  DenseMap<UnitId, unsigned> levels;
  std::map<std::pair<unsigned, bool>, SmallVector<UnitId>> waves;
  auto isView = [&](UnitId id) {
    return !graph.isKernel(id) && graph[id].group.ops.front()->getNumRegions() == 0;
  };
  for (UnitId id : units) {
    unsigned level = 0;
    for (UnitId producer : graph.getProducers(id))
      level = std::max(level, levels[producer]);
    levels[id] = level + !isView(id);
  }
  // A large array that is made from parameters alone, such as a copy of weights, would fill the
  // arena from the start. It joins the last launch before its first use instead.
  DenseMap<UnitId, unsigned> latest;
  for (UnitId id : llvm::reverse(units)) {
    bool isReturn = graph[id].group.ops.front()->hasTrait<OpTrait::IsTerminator>();
    unsigned before = isReturn                        ? 1
                      : isView(id) && levels[id] <= 1 ? latest.lookup_or(id, 1)
                                                      : levels[id] - !isView(id);
    for (UnitId producer : graph.getProducers(id))
      latest[producer] = std::min(before, latest.lookup_or(producer, before));
  }
  for (UnitId id : units) {
    if (!graph.isKernel(id) || graph[id].estimate.isProduct ||
        !(graph[id].estimate.isPlain || isShort(graph[id], target)))
      continue;
    bool isLate = levels[id] == 1 && llvm::any_of(graph[id].group.results, [](Value result) {
                    return cast<ShapedType>(result.getType()).getNumElements() >= kLargeElements;
                  });
    waves[{isLate ? latest.lookup_or(id, 1) : levels[id], !isShort(graph[id], target)}].push_back(
        id);
  }
  // A short kernel that nothing in the block waits for, as a loop's counter is, needs no launch of
  // its own. It joins the last one of short kernels.
  auto isEnd = [&](UnitId id) {
    return graph[id].group.ops.front()->hasTrait<OpTrait::IsTerminator>();
  };
  SmallVector<UnitId> *last = nullptr;
  for (auto &[key, wave] : llvm::reverse(waves)) {
    if (key.second)
      continue;
    if (!last)
      last = &wave;
    else if (wave.size() == 1 && llvm::all_of(graph.getConsumers(wave.front()), isEnd))
      last->push_back(wave.pop_back_val());
  }
  for (ArrayRef<UnitId> wave : llvm::make_second_range(waves)) {
    for (size_t first = 0; first < wave.size(); first += kMaxKernels)
      mergeOrHalve(graph, wave.drop_front(first).take_front(kMaxKernels));
  }
}

static void improve(KernelGraph &graph, const TargetInfo &target) {
  formChains(graph);
  finishProducts(graph);
  for (UnitId id : graph.getUnits())
    if (graph.isKernel(id) && graph[id].estimate.needsTiles && !graph[id].group.results.empty())
      sumBands(graph, id);
  dissolveProducers(graph, target);
  // A merge that saves a launch must not rule out one that saves a pass over a large array.
  mergeNeighbours(graph, [&](UnitId id) {
    return !isShort(graph[id], target) && !graph[id].estimate.needsTiles;
  });
  mergeNeighbours(graph, [](UnitId) { return true; });
  for (UnitId id : graph.getUnits())
    graph.tryDissolve(id, /*beforeMerging=*/false);
  mergeUnrelated(graph, target);
}

std::vector<Group> hlogpu::partition(Block &block, StageView &view, const PlanOptions &options,
                                     bool fuse) {
  constexpr size_t kMaxMistakes = 8;
  for (KernelGraph::Memory memory;; memory.mayPredict = memory.mispredicted.size() < kMaxMistakes) {
    KernelGraph graph(block, view, options, fuse, memory);
    if (fuse)
      improve(graph, options.target);
    if (!graph.confirmAll())
      continue;
    std::vector<Group> groups;
    for (UnitId id : graph.getUnits())
      groups.push_back(graph[id].group);
    return groups;
  }
}
