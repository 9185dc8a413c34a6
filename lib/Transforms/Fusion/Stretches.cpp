//===- Stretches.cpp - Ops outside loops that can run in shards -----------===//
//
// Such ops are put into a loop of one trip, which is then weighed and cut like any other.
//
//===----------------------------------------------------------------------===//

#include "Stretches.h"

#include "HloGpu/Dialect/Hlo/Ties.h"
#include "HloGpu/Schedule/Planner.h"
#include "HloGpu/Support/Inputs.h"
#include "HloGpu/Support/Sizes.h"
#include "HloGpu/Transforms/ArrayBuilder.h"

using namespace mlir;
using namespace hlogpu;
using namespace hlogpu::hlo;
using array::Array;
using Cut = Stretch::Cut;

/// Fails if the op takes one value in two ways, as the product of a matrix and its transposition
/// does with its rows.
static std::optional<Cut> cutAlong(Operation *op, const Tie &tie, bool isSum) {
  Cut cut{isSum};
  auto values = llvm::to_vector(llvm::concat<Value>(op->getOperands(), op->getResults()));
  for (auto [number, dim] : tie)
    cut.dims[values[number]] = dim;
  for (auto [number, value] : llvm::enumerate(values))
    if (cut.dims.contains(value) && !llvm::is_contained(tie, Place(number, cut.dims[value])))
      return std::nullopt;
  return cut;
}

static SmallVector<Cut, 2> listCuts(WhileOp loop) {
  SmallVector<Cut, 2> cuts;
  BatchDims dims(loop);
  for (BatchDims::Batch batch : llvm::make_first_range(dims.getBatches())) {
    DenseMap<Value, std::optional<int64_t>> found;
    bool isWhole = true;
    walkControl(loop, [&](Operation *op) {
      for (OpOperand &use : op->getOpOperands())
        if (std::optional<int64_t> dim = dims.find(batch, use); isDefinedOutside(loop, use.get()))
          isWhole &= found.try_emplace(use.get(), dim).first->second == dim;
    });
    for (OpResult result : loop.getResults()) {
      found[result] = dims.find(batch, result);
      isWhole &= !dims.isPartial(batch, result.getResultNumber());
    }
    if (!isWhole)
      continue;
    Cut &cut = cuts.emplace_back();
    for (auto [value, dim] : found)
      if (dim)
        cut.dims[value] = *dim;
  }
  return cuts;
}

/// Only those that leave tensors which a block has room for.
static SmallVector<Cut, 2> listCuts(Operation *op) {
  constexpr double kMostWhole = 128 << 10, kMostOfMember = 32 << 10;
  SmallVector<Cut, 2> cuts;
  if (auto loop = dyn_cast<WhileOp>(op))
    cuts = listCuts(loop);
  for (bool isSum : {false, true})
    for (const Tie &tie : !isSum             ? getTies(op)
                          : isSumOfTerms(op) ? cast<TiedOp>(op).getCombinedTies()
                                             : Ties())
      if (std::optional<Cut> cut = cutAlong(op, tie, isSum))
        cuts.push_back(std::move(*cut));
  llvm::erase_if(cuts, [&](const Cut &cut) {
    return llvm::any_of(llvm::concat<Value>(op->getOperands(), op->getResults()), [&](Value x) {
      auto found = cut.dims.find(x);
      return found == cut.dims.end()
                 ? countBytes(x) > kMostWhole
                 : countBytes(x) > kMostOfMember * double(getSizes(x)[found->second]);
    });
  });
  return cuts;
}

/// Each user of such an op makes its own copy.
static bool repeatsForAll(Operation *op, int64_t dim) {
  auto spread = dyn_cast_or_null<BroadcastInDimOp>(op);
  return isa_and_nonnull<ConstantOp>(op) ||
         (spread && llvm::none_of(llvm::enumerate(spread.getBroadcastDimensions()), [&](auto pair) {
            return pair.value() == dim && getSizes(spread.getOperand())[pair.index()] > 1;
          }));
}

Stretch::Stretch(Operation *seed, Filter mayJoin) {
  grow(seed, mayJoin);
  if (!cuts.empty())
    select(*seed->getBlock());
}

void Stretch::grow(Operation *seed, Filter mayJoin) {
  int64_t largest = 1;
  Value last = seed->getResults().back();
  for (Cut &cut : listCuts(seed))
    if (int64_t dim = cut.dims.lookup_or(last, -1); dim >= 0 && getSizes(last)[dim] > largest) {
      largest = getSizes(last)[dim];
      cuts[seed] = std::move(cut);
    }
  for (SmallVector<Operation *> pending(cuts.size(), seed); !pending.empty();) {
    Operation *op = pending.pop_back_val();
    SmallVector<Value> values = getInputs(op);
    llvm::append_range(values, op->getResults());
    for (Value value : values) {
      int64_t dim = cuts[op].dims.lookup_or(value, -1);
      if (dim < 0 || repeatsForAll(value.getDefiningOp(), dim))
        continue;
      auto neighbours = llvm::map_to_vector(value.getUsers(), [&](Operation *user) {
        return seed->getBlock()->findAncestorOpInBlock(*user);
      });
      neighbours.push_back(value.getDefiningOp());
      for (Operation *next : neighbours) {
        if (!next || next->getBlock() != seed->getBlock() || cuts.contains(next) || !mayJoin(next))
          continue;
        for (Cut &cut : listCuts(next))
          if (cut.dims.lookup_or(value, -1) == dim && cuts.try_emplace(next, std::move(cut)).second)
            pending.push_back(next);
      }
    }
  }
}

/// The terms of one gradient then share their running sum.
bool Stretch::combinesSums(Operation *op) const {
  return isa<AddOp, NegOp, ReshapeOp, SubtractOp, TransposeOp>(op) &&
         llvm::all_of(op->getOperands(), [&](Value operand) {
           Operation *source = operand.getDefiningOp();
           return ops.contains(source) && cuts.at(source).isSum && operand.hasOneUse();
         });
}

/// Whether a shard of the op needs no more of an input than that shard has computed.
bool Stretch::fits(Operation *op, Value input) const {
  Operation *source = input.getDefiningOp();
  if (!ops.contains(source))
    return !followers.contains(source);
  return cuts.contains(op) && !cuts.at(source).isSum &&
         cuts.at(op).dims.lookup_or(input, -1) == cuts.at(source).dims.lookup_or(input, -1);
}

/// An op that needs a follower cannot be taken, since the stretch would then wait for itself.
void Stretch::select(Block &block) {
  // One kernel is compiled on one core.
  constexpr size_t kMostOps = 1024;
  for (Operation &op : block.without_terminator()) {
    if (ops.empty() && !cuts.contains(&op))
      continue;
    if (combinesSums(&op)) {
      cuts[&op] = Cut{/*isSum=*/true};
      ops.insert(&op);
    } else if (!llvm::all_of(getInputs(&op), [&](Value input) { return fits(&op, input); })) {
      // Side effects keep their order.
      if (!isMemoryEffectFree(&op))
        break;
      followers.insert(&op);
    } else if (cuts.contains(&op)) {
      ops.insert(&op);
    }
    if (ops.size() == kMostOps)
      break;
  }
  followers.remove_if([&](Operation *op) { return ops.back()->isBeforeInBlock(op); });
  auto isOutside = [&](Operation *user) {
    return !ops.contains(block.findAncestorOpInBlock(*user));
  };
  for (Operation *op : ops)
    for (Value result : op->getResults())
      if (llvm::any_of(result.getUsers(), isOutside))
        results.push_back(result);
}

void Stretch::copy(Operation *op, array::Builder &b, IRMapping &copies) const {
  const Cut &cut = cuts.at(op);
  for (Value input : getInputs(op))
    if (Operation *source = input.getDefiningOp();
        isa_and_nonnull<BroadcastInDimOp>(source) && cut.dims.contains(input) &&
        repeatsForAll(source, cut.dims.at(input)) && !ops.contains(source))
      copies.map(input, b.clone(*source)->getResult(0));

  Value result = op->getResult(0);
  if (auto sum = dyn_cast<ReduceOp>(op); sum && cut.isSum) {
    Array terms = Array(b, copies.lookupOrDefault(sum.getInputs()[0])).convert(getPartType(result));
    copies.map(result,
               Value(terms.reduce(AddOp::getOperationName(),
                                  array::full(b, {}, terms.getElement(), 0), sum.getDimensions())));
  } else if (Operation *copy = b.clone(*op, copies); cut.isSum) {
    copy->getResult(0).setType(cast<ShapedType>(result.getType()).clone(getPartType(result)));
  }
}

WhileOp Stretch::buildLoop(IRMapping &copies) {
  auto isSum = [&](Value result) { return cuts.at(result.getDefiningOp()).isSum; };
  array::Builder b(ops.front()->getLoc(), ops.back()->getNextNode());
  auto inits = llvm::map_to_vector(results, [&](Value result) {
    return array::full(b, getSizes(result),
                       isSum(result) ? getPartType(result) : getElementTypeOrSelf(result), 0);
  });
  auto ends = array::repeat(b, 1, inits, [&](Array, ArrayRef<Array> state) {
    for (Operation *op : ops)
      copy(op, b, copies);
    SmallVector<Array> next;
    for (auto [result, start] : llvm::zip_equal(results, state)) {
      Array value(b, copies.lookup(result));
      next.push_back(isSum(result) ? start + value : value);
    }
    return next;
  });
  return Value(ends.front()).getDefiningOp<WhileOp>();
}

void Stretch::replaceBy(WhileOp loop) {
  Operation *next = loop->getNextNode();
  array::Builder b(loop.getLoc(), next);
  for (auto [result, end] : llvm::zip_equal(results, loop.getResults().drop_front()))
    result.replaceAllUsesWith(Array(b, end).convert(getElementTypeOrSelf(result)));
  for (Operation *op : followers)
    op->moveBefore(next);
  for (Operation *op : llvm::reverse(ops)) {
    op->dropAllUses();
    op->erase();
  }
}
