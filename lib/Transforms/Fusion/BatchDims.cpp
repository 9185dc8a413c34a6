#include "BatchDims.h"

#include "HloGpu/Support/Inputs.h"
#include "HloGpu/Support/Sizes.h"

#include "mlir/IR/Matchers.h"

#include <numeric>

using namespace mlir;
using namespace hlogpu;
using namespace hlogpu::hlo;

namespace {

/// Tells whether a value of a loop's body is made from the state as one of its condition is.
class Correspondence {
public:
  explicit Correspondence(WhileOp loop) {
    for (auto [test, body] :
         llvm::zip_equal(loop.getCond().getArguments(), loop.getBody().getArguments()))
      known[{test, body}] = true;
  }

  bool match(Value test, Value body) {
    if (auto found = known.find({test, body}); found != known.end())
      return found->second;
    Operation *first = test.getDefiningOp(), *second = body.getDefiningOp();
    // The ops of a combiner are compared in order, so its values are known before their uses.
    auto matchOperands = [&](Value x, Value y) { return success(match(x, y)); };
    auto note = [&](Value x, Value y) { known[{x, y}] = true; };
    bool isSame =
        test == body ||
        (first && second && !isControl(first) &&
         cast<OpResult>(test).getResultNumber() == cast<OpResult>(body).getResultNumber() &&
         OperationEquivalence::isEquivalentTo(first, second, matchOperands, note,
                                              OperationEquivalence::IgnoreLocations));
    return known[{test, body}] = isSame;
  }

private:
  DenseMap<std::pair<Value, Value>, bool> known;
};

/// `vmap` of a loop goes on while any element does, and leaves the others as they are. So a shard
/// may stop when its own elements have. Returns the body's copy of the mask, or null.
Value matchMask(WhileOp loop, ReduceOp any) {
  if (!any || !isa_and_nonnull<OrOp>(getSoleCombiner(any.getBody())) ||
      !matchPattern(any.getInitValues()[0], m_Zero()) || !any->hasOneUse() ||
      !loop.getCond().isAncestor(any->getParentRegion()))
    return {};
  Correspondence values(loop);
  Value mask;
  for (auto [state, next] : llvm::zip_equal(loop.getBody().getArguments(),
                                            loop.getBody().front().back().getOperands())) {
    if (next == state)
      continue;
    auto select = next.getDefiningOp<SelectOp>();
    if (!select || select->getOperand(2) != state)
      return {};
    Value own = select->getOperand(0);
    while (!values.match(any.getInputs()[0], own)) {
      if (!isa_and_nonnull<BroadcastInDimOp, ReshapeOp>(own.getDefiningOp()))
        return {};
      own = own.getDefiningOp()->getOperand(0);
    }
    if (mask && mask != own)
      return {};
    mask = own;
  }
  return mask;
}

} // namespace

void hlogpu::walkControl(Operation *root, function_ref<void(Operation *)> visit) {
  root->walk<WalkOrder::PreOrder>([&](Operation *op) {
    visit(op);
    return isControl(op) ? WalkResult::advance() : WalkResult::skip();
  });
}

BatchDims::BatchDims(WhileOp loop) : loop(loop), sums(findRunningSums(loop)) {
  for (ArrayRef<Operation *> each : llvm::make_second_range(sums))
    terms.insert_range(each);
  walkControl(loop, [&](Operation *op) { visit(op); });
  classes.compress();
}

BatchDims::Key BatchDims::getKey(OpOperand &use) const {
  return isDefinedOutside(loop, use.get()) ? &use : use.get().getAsOpaquePointer();
}

unsigned BatchDims::getNodes(Key key, Value value) {
  auto [entry, isNew] = nodes.try_emplace(key, sizes.size(), getSizes(value).size());
  if (isNew)
    llvm::append_range(sizes, getSizes(value));
  classes.grow(sizes.size());
  return entry->second.first;
}

void BatchDims::tieWhole(unsigned first, unsigned second, Value like) {
  for (unsigned dim : llvm::seq<unsigned>(getSizes(like).size()))
    classes.join(first + dim, second + dim);
}

void BatchDims::visitLoop(WhileOp nested) {
  for (OpResult result : nested.getResults()) {
    unsigned number = result.getResultNumber(), own = getNodes(result);
    tieWhole(own, getNodes(nested->getOpOperand(number)), result);
    for (Region &region : nested->getRegions())
      tieWhole(own, getNodes(region.getArgument(number)), result);
    tieWhole(own, getNodes(nested.getBody().front().back().getOpOperand(number)), result);
  }
  auto any = nested.getCond().front().back().getOperand(0).getDefiningOp<ReduceOp>();
  if (Value mask = matchMask(nested, any); mask && !isDefinedOutside(loop, mask)) {
    votes.insert(any);
    tieWhole(getNodes(any->getOpOperand(0)), getNodes(mask), mask);
  }
}

void BatchDims::visit(Operation *op) {
  if (auto nested = dyn_cast<WhileOp>(op))
    return visitLoop(nested);
  if (isControl(op)) {
    for (Region &branch : op->getRegions())
      for (auto [result, use] :
           llvm::zip_equal(op->getResults(), branch.front().back().getOpOperands()))
        tieWhole(getNodes(result), getNodes(use), result);
    return;
  }
  if (isa<OptimizationBarrierOp>(op))
    for (auto [result, use] : llvm::zip_equal(op->getResults(), op->getOpOperands()))
      tieWhole(getNodes(result), getNodes(use), result);
  if (isa<OptimizationBarrierOp, ReturnOp>(op) || votes.contains(op))
    return;

  SmallVector<unsigned> firsts;
  for (OpOperand &use : op->getOpOperands())
    firsts.push_back(getNodes(use));
  for (Value result : op->getResults())
    firsts.push_back(getNodes(result));
  Ties ties = getTies(op);
  if (terms.contains(op))
    ties.append(cast<TiedOp>(op).getCombinedTies());
  DenseSet<Place> tied;
  for (const Tie &tie : ties)
    for (auto [number, dim] : tie) {
      classes.join(firsts[tie.front().first] + tie.front().second, firsts[number] + dim);
      tied.insert({number, dim});
    }
  for (auto [number, value] :
       llvm::enumerate(llvm::concat<Value>(op->getOperands(), op->getResults())))
    for (int64_t dim : llvm::seq(std::ssize(getSizes(value))))
      if (!tied.contains({number, dim}))
        mixed.push_back(firsts[number] + dim);
}

SmallVector<std::pair<BatchDims::Batch, int64_t>> BatchDims::getBatches() const {
  SmallVector<int64_t> shards(classes.getNumClasses());
  for (auto [node, size] : llvm::enumerate(sizes))
    shards[classes[node]] = std::gcd(shards[classes[node]], size);
  for (unsigned node : mixed)
    shards[classes[node]] = 1;
  for (auto [first, rank] : llvm::make_second_range(nodes))
    for (unsigned dim : llvm::seq(rank))
      for (unsigned earlier : llvm::seq(dim))
        if (classes[first + dim] == classes[first + earlier])
          shards[classes[first + dim]] = 1;
  // A term that is the same for all shards would be counted once for each.
  auto isUniform = [&](Batch batch) {
    return llvm::all_of(llvm::make_second_range(sums), [&](ArrayRef<Operation *> each) {
      return llvm::all_equal(
          llvm::map_to_vector(each, [&](Operation *term) { return addsUp(batch, term); }));
    });
  };
  SmallVector<std::pair<Batch, int64_t>> batches;
  auto keys = llvm::map_to_vector(loop->getResults(),
                                  [](Value x) -> Key { return x.getAsOpaquePointer(); });
  for (ArrayRef<Operation *> each : llvm::make_second_range(sums))
    keys.push_back(getKey(each.front()->getOpOperand(0)));
  for (Key key : keys)
    for (auto [first, rank] = nodes.at(key); unsigned dim : llvm::seq(rank))
      if (int64_t most = std::exchange(shards[classes[first + dim]], 1);
          most > 1 && isUniform(classes[first + dim]))
        batches.emplace_back(classes[first + dim], most);
  return batches;
}

bool BatchDims::addsUp(Batch batch, Operation *term) const {
  return find(batch, term->getOpOperand(isa<ScatterOp>(term) ? 2 : 0)) &&
         !find(batch, Value(term->getResult(0)));
}

std::optional<int64_t> BatchDims::find(Batch batch, Key key) const {
  auto [first, rank] = nodes.lookup(key);
  for (unsigned dim : llvm::seq(rank))
    if (classes[first + dim] == batch)
      return dim;
  return std::nullopt;
}

std::optional<int64_t> BatchDims::find(Batch batch, Value value) const {
  return find(batch, value.getAsOpaquePointer());
}

std::optional<int64_t> BatchDims::find(Batch batch, OpOperand &use) const {
  return find(batch, getKey(use));
}
