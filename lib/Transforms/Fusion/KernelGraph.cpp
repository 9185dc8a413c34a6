#include "KernelGraph.h"

#include "HloGpu/Analysis/ProductPlan.h"
#include "HloGpu/Dialect/Kernel/Contraction.h"
#include "HloGpu/Schedule/Planner.h"
#include "HloGpu/Support/Inputs.h"
#include "HloGpu/Support/Sizes.h"

#include "mlir/Dialect/Linalg/IR/Linalg.h"

using namespace mlir;
using namespace hlogpu;
using UnitId = KernelGraph::UnitId;

/// Limits that keep fusion linear in the size of the program.
constexpr size_t kMaxOps = 1024, kMaxCopies = 16, kMaxSearch = 1024, kMaxBetween = 4,
                 kMaxRefusals = 64;
/// Unrelated work shares a launch while the code stays of this size.
constexpr size_t kMaxParts = 64;

/// A kernel's arguments have 32 KiB on NVIDIA's GPUs, and 4 KiB elsewhere.
static size_t getMaxArguments(const TargetInfo &target) {
  return target.vendor == Vendor::Nvidia ? 2048 : 400;
}

std::optional<UnitId> KernelGraph::findItem(Value value) const {
  auto found = numbers.find(value.getDefiningOp());
  return found == numbers.end() ? std::nullopt : std::optional(found->second);
}

KernelGraph::KernelGraph(Block &block, StageView &view, const PlanOptions &options, bool fuse,
                         Memory &memory)
    : view(view), options(options), memory(memory) {
  for (Operation &op : block) {
    numbers[&op] = items.size();
    items.push_back({&op});
    items.back().kind = classify(items.back());
    if ((items.back().positionInstructions = countPositionInstructions(items.back())))
      items.back().kind = std::min(items.back().kind, Kind::Free);
    wholeReductions += items.back().kind == Kind::Heavy && getSize(op.getResult(0)) == 1;
  }
  findUpdates();
  // A root that the scheduler refuses first loses what was inlined into it. If it is itself the
  // cause, it stays outside.
  for (bool isSettled = false; !isSettled;) {
    isSettled = true;
    readers.clear();
    tiled.clear();
    units.assign(items.size(), std::nullopt);
    chooseRoots(fuse);
    for (auto [id, item] : llvm::enumerate(items)) {
      if (!item.unit)
        continue;
      std::optional<Unit> unit =
          Unit{{false, {item.op}, getInputs(item.op), item.op->getResults()}, {UnitId(id)}};
      if (item.kind > Kind::View)
        unit = build(id, {});
      if (unit) {
        unit->rank = id;
        if (unit->estimate.needsTiles)
          tiled.insert(item.op);
        set(id, std::move(unit));
      } else {
        if (!cutInputs(item))
          item.kind = Kind::Outside;
        isSettled = false;
      }
    }
  }

  std::optional<UnitId> lastEffect;
  for (UnitId id : getUnits()) {
    if (isMemoryEffectFree(items[id].op))
      continue;
    if (lastEffect)
      effectAfter[effectBefore[id] = *lastEffect] = id;
    lastEffect = id;
  }
  orderUpdates();
}

/// Equal for groups that differ only in where their inputs come from, as the layers of a model do.
static size_t hashStructure(const Group &group, const DenseSet<Operation *> &copies) {
  llvm::SmallDenseMap<Value, unsigned, 32> numbers;
  llvm::hash_code hash = llvm::hash_value(group.inputs.size());
  auto add = [&](Value value) {
    hash = llvm::hash_combine(hash, numbers.try_emplace(value, numbers.size()).first->second,
                              value.getType());
  };
  llvm::for_each(group.inputs, add);
  for (Operation *member : group.ops)
    member->walk<WalkOrder::PreOrder>([&](Operation *op) {
      hash = llvm::hash_combine(hash, op->getName(), op->hashProperties(), op->getNumOperands(),
                                copies.contains(op));
      llvm::for_each(op->getOperands(), add);
      llvm::for_each(op->getResults(), add);
      for (Region &region : op->getRegions())
        llvm::for_each(region.getArguments(), add);
    });
  llvm::for_each(group.results, add);
  return hash;
}

/// Long straight code takes time to fetch, and to compile. Without this, a program on tiny arrays
/// would recompute almost anything to save a launch.
static double chargeForCode(const KernelPlan &plan) {
  constexpr double kFreeNodes = 500, kMicrosecondsPerNode = 0.002;
  double nodes = 0;
  for (const Part &part : plan.parts)
    nodes += std::max(0.0, double(part.graph.size()) - kFreeNodes);
  return nodes * kMicrosecondsPerNode;
}

std::optional<KernelGraph::Estimate> KernelGraph::estimate(const Group &group, size_t maxNodes) {
  auto getLowered = [&](Value value) { return view.getLowered(value); };
  DenseSet<Value> inputs(llvm::from_range, llvm::map_range(group.inputs, getLowered));
  auto roots = llvm::map_to_vector(group.results, getLowered);
  auto isInput = [&](Value value) { return inputs.contains(value); };
  bool needsTiles = llvm::any_of(group.ops, [&](Operation *op) { return tiled.contains(op); });
  auto isCopy = [&](Operation *op) { return copies.contains(op); };
  FusionScope scope{roots, isInput, maxNodes, isCopy};
  std::optional<KernelPlan> plan = llvm::expectedToOptional(
      needsTiles ? planProduct(scope, options) : planKernel(scope, options));
  if (!plan || plan->roundsTwice || (plan->product && llvm::any_of(group.ops, isCopy)))
    return std::nullopt;
  // Where an optimiser takes the norms of many tensors, they share their launches and their code.
  // One that a cluster held for its update could do neither.
  constexpr size_t kManyTensors = 32;
  auto holdsWhole = [](const Part &part) {
    return part.getCluster() > 1 && part.axes[kOuter].extent == 1;
  };
  if (wholeReductions >= kManyTensors && llvm::any_of(plan->parts, holdsWhole))
    return std::nullopt;
  if (const ProductPlan *product = plan->product.get())
    return Estimate{.microseconds = plan->microseconds,
                    .parts = 1,
                    .isPlain = false,
                    .isProduct = true,
                    .needsTiles = product->needsTiles(),
                    .arithmetic = {product->chain ? product->element : Type(),
                                   product->tiling.unit != kernel::MatrixUnit::Fma}};
  size_t nodes = llvm::sum_of(
      llvm::map_range(plan->parts, [](const Part &part) { return part.graph.size(); }));
  return Estimate{plan->microseconds + chargeForCode(*plan), plan->parts.size(), nodes,
                  llvm::none_of(plan->parts, std::mem_fn(&Part::isCooperative))};
}

/// A change that multiplies the code recomputes too much, as where small products nest. Giving up
/// on it early saves most of the time that fusion takes.
size_t KernelGraph::getNodeBudget(ArrayRef<UnitId> replaced) const {
  constexpr size_t kLeastNodes = 2048, kGrowth = 2;
  if (replaced.empty())
    return FusionScope::kMaxNodes;
  size_t nodes = 0;
  for (UnitId id : replaced)
    nodes += units[id]->estimate.nodes;
  return std::clamp(nodes * kGrowth, kLeastNodes, FusionScope::kMaxNodes);
}

std::optional<KernelGraph::Unit> KernelGraph::gather(ArrayRef<UnitId> roots,
                                                     ArrayRef<UnitId> replaced, bool areUnrelated) {
  llvm::SmallSetVector<UnitId, 16> members(roots.begin(), roots.end());
  llvm::SmallSetVector<Value, 8> inputs;
  size_t maxOps = areUnrelated ? kMaxOps * kMaxCopies : kMaxOps;
  for (size_t next = 0; next < members.size() && next <= maxOps; ++next) {
    for (Value input : getInputs(items[members[next]].op)) {
      std::optional<UnitId> producer = findItem(input);
      if (producer && (!items[*producer].unit || items[*producer].kind == Kind::View ||
                       members.contains(*producer)))
        members.insert(*producer);
      else
        inputs.insert(input);
    }
  }
  Unit unit{{true, {}, llvm::to_vector(inputs)}, SmallVector<UnitId, 2>(roots)};
  llvm::sort(unit.roots);
  auto ordered = members.takeVector();
  llvm::sort(ordered);
  for (UnitId id : ordered)
    unit.group.ops.push_back(items[id].op);

  // What was stored before stays stored, unless only the kernel itself reads it now.
  for (UnitId root : unit.roots)
    for (Value result : items[root].op->getResults()) {
      auto isElsewhere = [&](UnitId reader) { return !llvm::is_contained(replaced, reader); };
      if (replaced.empty() ? !result.use_empty() : llvm::any_of(getReaders(result), isElsewhere))
        unit.group.results.push_back(result);
    }
  if (ordered.size() > maxOps ||
      inputs.size() + unit.group.results.size() > getMaxArguments(options.target))
    return std::nullopt;
  auto isMember = [&](UnitId update) { return llvm::binary_search(unit.roots, update); };
  if (!replaced.empty() && llvm::any_of(getUpdatesOfReads(unit.group), isMember))
    return std::nullopt;
  return unit;
}

bool KernelGraph::plan(Unit &unit, size_t maxNodes) {
  size_t hash = hashStructure(unit.group, copies);
  auto [known, isNew] = memory.estimates.try_emplace(hash);
  if (isNew)
    known->second = estimate(unit.group, maxNodes);
  if (!known->second)
    return false;
  unit.estimate = *known->second;
  unit.group.microseconds = unit.estimate.microseconds;
  unit.streaks.planned = hash;
  unit.streaks.plannedOps = unit.group.ops.size();
  return true;
}

std::optional<KernelGraph::Unit> KernelGraph::build(ArrayRef<UnitId> roots,
                                                    ArrayRef<UnitId> replaced, bool areUnrelated) {
  std::optional<Unit> unit = gather(roots, replaced, areUnrelated);
  if (!unit || !plan(*unit, getNodeBudget(replaced)) ||
      (areUnrelated && unit->estimate.parts > kMaxParts) ||
      (unit->group.ops.size() > kMaxOps && unit->estimate.nodes > kMaxOps * 2))
    return std::nullopt;
  return unit;
}

void KernelGraph::set(UnitId id, std::optional<Unit> unit) {
  if (units[id])
    for (Value input : units[id]->group.inputs)
      readers[input].erase(id);
  units[id] = std::move(unit);
  if (!units[id])
    return;
  for (Value input : units[id]->group.inputs)
    readers[input].insert(id);
  for (UnitId root : units[id]->roots)
    items[root].unit = id;
}

SmallVector<UnitId> KernelGraph::getUnits() const {
  auto ids = llvm::filter_to_vector(llvm::seq<UnitId>(units.size()),
                                    [&](UnitId id) { return units[id].has_value(); });
  llvm::sort(ids, [&](UnitId a, UnitId b) { return units[a]->rank < units[b]->rank; });
  return ids;
}

const std::set<UnitId> &KernelGraph::getReaders(Value value) const {
  static const std::set<UnitId> none;
  auto found = readers.find(value);
  return found == readers.end() ? none : found->second;
}

SmallVector<UnitId> KernelGraph::getProducers(UnitId id) const {
  llvm::SmallSetVector<UnitId, 8> producers;
  for (Value input : units[id]->group.inputs)
    if (std::optional<UnitId> item = findItem(input))
      producers.insert(*items[*item].unit);
  if (effectBefore.contains(id))
    producers.insert(effectBefore.at(id));
  for (UnitId root : units[id]->roots)
    producers.insert_range(getEarlierReaders(root));
  return llvm::to_vector(producers);
}

SmallVector<UnitId> KernelGraph::getConsumers(UnitId id) const {
  llvm::SmallSetVector<UnitId, 8> consumers;
  for (Value result : units[id]->group.results)
    consumers.insert_range(getReaders(result));
  if (effectAfter.contains(id))
    consumers.insert(effectAfter.at(id));
  return llvm::to_vector(consumers);
}

/// What merging a kernel with one of its consumers would save anyway: its launch, and one read.
/// Without this, every layer of a residual network would add up all earlier layers again.
double KernelGraph::estimateMergeSaving(const Group &group) const {
  constexpr size_t kFewOps = 32;
  const TargetInfo &target = options.target;
  double stored = countBytes(group.results);
  if (group.inputs.size() <= 2 && group.ops.size() <= kFewOps && countBytes(group.inputs) <= stored)
    return 0;
  return std::min(group.microseconds,
                  target.launchMicroseconds + 2 * target.roundTripMicroseconds) +
         stored / target.bytesPerMicrosecond;
}

/// Whether a kernel makes a few values of the results of a reduction, for a far larger consumer.
/// The kernel of the reduction could do that too, and only once.
bool KernelGraph::finishesReduction(UnitId id, ArrayRef<UnitId> consumers) const {
  constexpr double kFarLarger = 1024;
  double stored = countBytes(units[id]->group.results);
  return units[id]->estimate.isPlain &&
         llvm::any_of(getProducers(id),
                      [&](UnitId producer) { return isKernel(producer) && reduces(producer); }) &&
         llvm::any_of(consumers, [&](UnitId consumer) {
           const Group &group = units[consumer]->group;
           return std::max(countBytes(group.inputs), countBytes(group.results)) >=
                  kFarLarger * stored;
         });
}

std::optional<SmallVector<Operation *>> KernelGraph::findNewCopies(const Group &group) const {
  auto isFloat = [](Type type) { return isa<FloatType>(getElementTypeOrSelf(type)); };
  auto isSummed = [](Operation *op) {
    return op->hasAttr(kernel::kSummedAttr) ? WalkResult::interrupt() : WalkResult::advance();
  };
  // One kernel might take in that product and leave it unrounded, while another loads it.
  for (Value input : group.inputs)
    if (Operation *stage = view.getLowered(input).getDefiningOp();
        isa_and_nonnull<linalg::LinalgOp>(stage) && stage->walk(isSummed).wasInterrupted())
      return std::nullopt;
  SmallVector<Operation *> added;
  for (Operation *op : group.ops) {
    const Item &item = items[numbers.at(op)];
    if (item.kind != Kind::Heavy || copies.contains(op) ||
        llvm::none_of(op->getResultTypes(), isFloat))
      continue;
    if (llvm::any_of(item.stages, llvm::IsaPred<kernel::ScanOp>))
      return std::nullopt;
    added.push_back(op);
    added.append(item.stages);
  }
  return added;
}

std::optional<std::vector<KernelGraph::Unit>>
KernelGraph::planDissolving(UnitId id, ArrayRef<UnitId> consumers, bool beforeMerging) {
  confirm(id);
  // Near a tie, the value that is not stored wins: it needs no memory.
  constexpr double kTie = 0.1;
  double saved =
      units[id]->group.microseconds +
      std::min(kTie, countBytes(units[id]->group.results) / options.target.bytesPerMicrosecond);
  if (beforeMerging && consumers.size() > 1)
    saved -= estimateMergeSaving(units[id]->group);
  else if (beforeMerging && finishesReduction(id, consumers))
    saved -= options.target.launchMicroseconds + options.target.roundTripMicroseconds;
  std::vector<Unit> grown;
  for (UnitId consumer : consumers) {
    confirm(consumer);
    std::optional<Unit> unit;
    if (units[consumer]->refusals < kMaxRefusals)
      unit = build(units[consumer]->roots, consumer);
    if (!unit || (saved += units[consumer]->group.microseconds - unit->group.microseconds) <= 0) {
      ++units[consumer]->refusals;
      return std::nullopt;
    }
    grown.push_back(std::move(*unit));
  }
  return grown;
}

bool KernelGraph::tryDissolve(UnitId id, bool beforeMerging) {
  if (!isKernel(id) || units[id]->roots.size() != 1 || isMistaken)
    return false;
  Item &item = items[units[id]->roots.front()];
  SmallVector<UnitId> consumers = getConsumers(id);
  if (item.isPinned || consumers.size() > (item.kind == Kind::Heavy ? 1 : kMaxCopies))
    return false;
  for (UnitId update : getUpdatesOfReads(units[id]->group))
    for (UnitId consumer : consumers)
      if (units[consumer]->rank >= units[*items[update].unit]->rank)
        return false;
  SmallVector<UnitId> all(consumers);
  all.push_back(id);
  Change change = describe(all, /*isMerge=*/false);
  std::optional<SmallVector<Operation *>> added = SmallVector<Operation *>();
  if (change.outcome == false ||
      (consumers.size() > 1 && !(added = findNewCopies(units[id]->group))))
    return false;

  copies.insert_range(*added);
  item.unit.reset();
  auto isHeir = [&](UnitId consumer) {
    return consumers.size() == 1 || consumer == change.largest;
  };
  std::optional<std::vector<Unit>> grown = std::vector<Unit>();
  if (!change.outcome)
    grown = planDissolving(id, consumers, beforeMerging);
  for (size_t i = 0; change.outcome && grown && i < consumers.size(); ++i) {
    ArrayRef<UnitId> roots = units[consumers[i]]->roots;
    if (auto unit = isHeir(consumers[i]) ? gather(roots, consumers[i]) : build(roots, consumers[i]))
      grown->push_back(std::move(*unit));
    else
      grown.reset();
  }
  if (!grown) {
    noteRefusal(change);
    item.unit = id;
    for (Operation *op : *added)
      copies.erase(op);
    return false;
  }
  for (auto [consumer, unit] : llvm::zip_equal(consumers, *grown)) {
    unit.rank = units[consumer]->rank;
    if (isHeir(consumer))
      noteGrowth(change, unit);
  }
  set(id, std::nullopt);
  for (auto [consumer, unit] : llvm::zip_equal(consumers, *grown))
    set(consumer, std::move(unit));
  return true;
}

/// Pearce and Kelly's reordering: within the span of `ids`, what they need moves before them and
/// what needs them moves behind.
bool KernelGraph::bringTogether(SmallVectorImpl<UnitId> &ids) {
  auto byRank = [&](UnitId a, UnitId b) { return units[a]->rank < units[b]->rank; };
  UnitId first = *llvm::min_element(ids, byRank), last = *llvm::max_element(ids, byRank);
  auto reach = [&](auto getNext) {
    llvm::SmallSetVector<UnitId, 16> found(ids.begin(), ids.end());
    for (size_t next = 0; next < found.size() && next <= kMaxSearch; ++next)
      for (UnitId id : (this->*getNext)(found[next]))
        if (byRank(first, id) && byRank(id, last))
          found.insert(id);
    SmallVector<UnitId> others(found.getArrayRef().drop_front(ids.size()));
    llvm::sort(others, byRank);
    return others;
  };
  SmallVector<UnitId> before = reach(&KernelGraph::getProducers),
                      after = reach(&KernelGraph::getSuccessors);
  auto between = llvm::filter_to_vector(
      before, [&](UnitId id) { return llvm::binary_search(after, id, byRank); });
  if (std::max(before.size(), after.size()) + ids.size() > kMaxSearch ||
      between.size() > kMaxBetween ||
      !llvm::all_of(between, [&](UnitId id) { return isKernel(id); }))
    return false;
  ids.append(between);
  for (SmallVector<UnitId> *side : {&before, &after})
    llvm::erase_if(*side, [&](UnitId id) { return llvm::is_contained(between, id); });

  SmallVector<UnitId> middle(ids.begin(), ids.end());
  llvm::sort(middle, byRank);
  auto order = llvm::to_vector(llvm::concat<UnitId>(before, middle, after));
  auto ranks = llvm::map_to_vector(order, [&](UnitId id) { return units[id]->rank; });
  llvm::sort(ranks);
  for (auto [id, rank] : llvm::zip_equal(order, ranks))
    units[id]->rank = rank;
  return true;
}

bool KernelGraph::tryMerge(ArrayRef<UnitId> wanted, bool areUnrelated) {
  SmallVector<UnitId> ids(wanted);
  if (isMistaken || !bringTogether(ids))
    return false;
  Change change = areUnrelated ? Change{ids.front()} : describe(ids, /*isMerge=*/true);
  if (change.outcome == false)
    return false;
  SmallVector<UnitId> roots;
  double apart = 0;
  for (UnitId id : ids) {
    if (!change.outcome)
      confirm(id);
    roots.append(units[id]->roots);
    apart += units[id]->group.microseconds;
  }
  std::optional<Unit> merged =
      change.outcome ? gather(roots, ids) : build(roots, ids, areUnrelated);
  if (!merged || merged->group.microseconds >= apart) {
    noteRefusal(change);
    return false;
  }
  noteGrowth(change, *merged);
  merged->rank = units[ids.front()]->rank;
  for (UnitId id : llvm::drop_begin(ids))
    set(id, std::nullopt);
  set(ids.front(), std::move(merged));
  return true;
}
