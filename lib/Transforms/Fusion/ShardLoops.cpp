//===- ShardLoops.cpp - A block for each shard of a loop's batch ----------===//
//
// The trips of a loop wait for each other, but the members of its batch do not. So a block can take
// a few members through all trips, with their state on chip and only its own barrier to wait at.
//
//===----------------------------------------------------------------------===//

#include "FuseLoops.h"
#include "Sharder.h"
#include "Stretches.h"

#include "HloGpu/Semantics/Lowering.h"
#include "HloGpu/Support/Inputs.h"
#include "HloGpu/Support/Sizes.h"
#include "HloGpu/Target/TargetPass.h"
#include "HloGpu/Transforms/CountedLoop.h"
#include "HloGpu/Transforms/Passes.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/IR/Remarks.h"

namespace hlogpu {
#define GEN_PASS_DEF_HLOSHARDLOOPS
#include "HloGpu/Transforms/Passes.h.inc"
} // namespace hlogpu

using namespace mlir;
using namespace hlogpu;
using namespace hlogpu::hlo;

namespace {

/// A sort needs shared memory of its own.
bool runsInBlock(Operation *root) {
  bool isKnown = true;
  walkControl(root, [&](Operation *op) {
    isKnown &= hasPlainTypes(op) && !isa<SortOp, TopKOp>(op) && !op->hasAttr(kTripCountAttr) &&
               !op->hasAttr(kernel::kInKernelAttr) &&
               (isControl(op) || isa<ReturnOp, OptimizationBarrierOp>(op) || hasLinalgForm(op)) &&
               llvm::all_of(llvm::concat<Value>(op->getOperands(), op->getResults()),
                            [](Value value) { return getSize(value) > 0; });
  });
  return isKnown;
}

/// A kernel has room for 400 arguments on every GPU, and each may be passed in two ways.
bool hasTooManyTensors(WhileOp loop) {
  constexpr size_t kMostTensors = 180;
  size_t inputs = llvm::count_if(getInputs(loop), [](Value value) {
    if (auto spread = value.getDefiningOp<BroadcastInDimOp>())
      value = spread.getOperand();
    return !value.getDefiningOp<ConstantOp>() || getSize(value) > 1;
  });
  return inputs + loop.getNumResults() > kMostTensors;
}

remark::RemarkOpts getTopic() {
  return remark::RemarkOpts::name("Loop").category("hlo-shard-loops");
}

/// Shards the loops and the stretches of one function.
class Chooser {
public:
  Chooser(const PlanOptions &options, SymbolTable &symbols) : options(options), symbols(symbols) {}

  void run(func::FuncOp function);

private:
  std::optional<ThreadWork> findThreadWork(Operation *loop) {
    auto [known, isNew] = threadWork.try_emplace(loop);
    return isNew ? known->second = runInThreads(cast<WhileOp>(loop), options) : known->second;
  }
  /// Returns why the loop stays as it is, or nothing.
  StringRef shard(WhileOp loop);
  bool shard(Stretch &stretch);
  void shardStretches(Block &block);

  const PlanOptions &options;
  SymbolTable &symbols;
  DenseMap<Operation *, std::optional<ThreadWork>> threadWork;
};

StringRef Chooser::shard(WhileOp loop) {
  if (!runsInBlock(loop))
    return "it holds an op that a block cannot run by itself";
  if (hasTooManyTensors(loop))
    return "it has too many tensors";
  BatchDims dims(loop);
  std::optional<Sharding> sharding = chooseSharding(
      loop, dims, options.target, [&](WhileOp inner) { return findThreadWork(inner); });
  if (!sharding)
    return dims.getBatches().empty() ? "it has no batch, and is too large for one block"
                                     : "kernels for each trip are about as fast";
  if (findThreadWork(loop))
    return "each thread can run it alone";
  remark::passed(loop.getLoc(), getTopic()) << remark::add(
      "the loop runs in {0} blocks of {1} warps", sharding->getBlocks(), sharding->warps);
  loop->walk([&](Operation *op) { threadWork.erase(op); });
  moveIntoShards(loop, dims, *sharding, symbols);
  return {};
}

bool Chooser::shard(Stretch &stretch) {
  Operation *last = stretch.getOps().back(), *next = last->getNextNode();
  IRMapping copies;
  WhileOp loop = stretch.buildLoop(copies);
  DenseMap<Operation *, Operation *> originals;
  for (auto [original, copy] : copies.getOperationMap())
    originals[copy] = original;
  BatchDims dims(loop);
  std::optional<Sharding> sharding;
  if (!hasTooManyTensors(loop))
    sharding = chooseSharding(loop, dims, options.target,
                              [&](WhileOp inner) { return findThreadWork(originals.at(inner)); });
  if (!sharding || !sharding->batch) {
    while (next->getPrevNode() != last)
      next->getPrevNode()->erase();
    return false;
  }
  remark::passed(loop.getLoc(), getTopic()) << remark::add(
      "a stretch of {0} ops runs in {1} blocks of {2} warps, which take {3} shards each",
      stretch.getOps().size(), sharding->getBlocks(), sharding->warps, sharding->turns);
  for (Operation *op : stretch.getOps())
    op->walk([&](Operation *each) { threadWork.erase(each); });
  stretch.replaceBy(loop);
  moveIntoShards(loop, dims, *sharding, symbols);
  return true;
}

void Chooser::shardStretches(Block &block) {
  // Two products can be a chain, which is faster.
  constexpr int64_t kFewestSteps = 3;
  auto isStep = llvm::IsaPred<DotGeneralOp, WhileOp>;
  llvm::SetVector<Operation *> seeds;
  seeds.insert_range(
      llvm::make_filter_range(llvm::make_pointer_range(llvm::reverse(block)), isStep));
  if (auto loop = dyn_cast<WhileOp>(block.getParentOp());
      std::ssize(seeds) < kFewestSteps || (loop && findThreadWork(loop)))
    return;
  DenseSet<Operation *> refused;
  auto mayJoin = [&](Operation *op) {
    return !refused.contains(op) && runsInBlock(op) &&
           (isa<WhileOp>(op) ? CountedLoop::match(cast<WhileOp>(op)) && findThreadWork(op)
                             : hasLinalgForm(op));
  };
  while (std::ssize(seeds) >= kFewestSteps) {
    Operation *seed = seeds.pop_back_val();
    if (!mayJoin(seed))
      continue;
    Stretch stretch(seed, mayJoin);
    DenseSet<Operation *> ops(llvm::from_range, stretch.getOps());
    seeds.remove_if([&](Operation *op) { return ops.contains(op); });
    if (llvm::count_if(ops, isStep) < kFewestSteps || !stretch.hasResults() || !shard(stretch))
      refused.insert_range(ops);
  }
}

void Chooser::run(func::FuncOp function) {
  SmallVector<Block *> blocks{&function.front()};
  // An outer loop comes first, and takes the inner ones along.
  function.getBody().walk<WalkOrder::PreOrder>([&](Operation *op) {
    if (auto loop = dyn_cast<WhileOp>(op); loop && !loop->use_empty()) {
      Location loc = loop.getLoc();
      StringRef reason = shard(loop);
      if (reason.empty())
        return WalkResult::skip();
      remark::missed(loc, getTopic()) << "the loop is not sharded: " + reason.str();
    }
    if (!isControl(op))
      return WalkResult::skip();
    for (Region &region : op->getRegions())
      blocks.push_back(&region.front());
    return WalkResult::advance();
  });
  // Inner blocks come first, since a stretch around them may take their loop along.
  for (Block *block : llvm::reverse(blocks))
    shardStretches(*block);
}

struct HloShardLoops : TargetPass<hlogpu::impl::HloShardLoopsBase<HloShardLoops>> {
  using TargetPass::TargetPass;

  void getDependentDialects(DialectRegistry &registry) const override {
    insertLinalgLevelDialects(registry);
  }

  void runFor(const TargetInfo &info) override {
    SymbolTable symbols(getOperation());
    PlanOptions options{info, maxUnroll, deterministic};
    for (auto function : llvm::to_vector(getOperation().getOps<func::FuncOp>()))
      if (info.isGpu() && isHloFunction(function) && !function->hasAttr(kernel::kWarpsAttr))
        Chooser(options, symbols).run(function);
  }
};

} // namespace
