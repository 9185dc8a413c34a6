//===- TileToSCF.cpp - kernel.fusion to kernel.dispatch -------------------===//

#include "InPlace.h"
#include "ProductEmitter.h"
#include "VariantEmitter.h"

#include "HloGpu/Conversion/Passes.h"
#include "HloGpu/Dialect/Kernel/Hints.h"
#include "HloGpu/Schedule/Planner.h"
#include "HloGpu/Target/TargetPass.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/Dominance.h"
#include "mlir/IR/Threading.h"
#include "mlir/Transforms/CSE.h"
#include "mlir/Transforms/GreedyPatternRewriteDriver.h"

namespace hlogpu {
#define GEN_PASS_DEF_HLOGPUTILE
#include "HloGpu/Conversion/Passes.h.inc"
} // namespace hlogpu

using namespace mlir;
using namespace hlogpu;

namespace {

/// Builds the dispatch of one plan. Its parts take consecutive ranges of blocks.
class KernelEmitter {
public:
  KernelEmitter(kernel::FusionOp fusion, const KernelPlan &plan, const PlanOptions &options)
      : b(fusion.getLoc(), fusion.getContext()), fusion(fusion), plan(plan), options(options) {}

  /// Returns an op that is in no block yet and has no operands yet.
  kernel::DispatchOp run(const Homes &homes);

private:
  IndexExpr enterForall(int64_t count, Attribute mapping);
  void emitSinglePart(Value block, size_t number);
  void awaitLeader(const Part &follower, int64_t counter);

  ThreadBuilder b;
  kernel::FusionOp fusion;
  const KernelPlan &plan;
  const PlanOptions &options;
  /// One for each buffer, and then the counters.
  SmallVector<Value> memrefs;
  Value counters;
  /// The first of the two counters of each part that another one follows.
  DenseMap<unsigned, int64_t> counterOf;
  std::vector<VariantEmitter> emitters;
  SmallVector<int64_t> firstBlocks{0};
  IndexExpr thread;
};

} // namespace

/// The buffers in the order of a kernel's arguments: inputs, updated results, other results.
static SmallVector<unsigned> listArguments(const KernelPlan &plan) {
  auto order = llvm::to_vector(llvm::seq<unsigned>(plan.buffers.size()));
  llvm::erase_if(order, [&](unsigned number) {
    return plan.buffers[number].role == Buffer::Input && !plan.buffers[number].tensor;
  });
  auto getRank = [&](unsigned number) {
    const Buffer &buffer = plan.buffers[number];
    return std::tuple(buffer.role != Buffer::Input, !buffer.init, number);
  };
  llvm::sort(order, [&](unsigned a, unsigned b) { return getRank(a) < getRank(b); });
  return order;
}

IndexExpr KernelEmitter::enterForall(int64_t count, Attribute mapping) {
  auto forall = scf::ForallOp::create(b, ArrayRef<OpFoldResult>{b.getIndexAttr(count)},
                                      ValueRange(), b.getArrayAttr(mapping));
  b.setInsertionPointToStart(forall.getBody());
  return b.bind(forall.getInductionVar(0), {0, count - 1});
}

/// The second counter finds the last follower to pass, which zeroes both for the next run.
void KernelEmitter::awaitLeader(const Part &follower, int64_t counter) {
  auto constant = [&](int64_t value) { return arith::ConstantIntOp::create(b, value, 32); };
  b.guard(b.emitTest(thread * -1), [&] {
    kernel::AwaitOp::create(b, counters, b.emit(counter),
                            constant(plan.parts[*follower.follows].getBlocks()));
    Value before = kernel::SignalOp::create(b, b.getI32Type(), counters, b.emit(counter + 1));
    b.guard(arith::CmpIOp::create(b, arith::CmpIPredicate::eq, before,
                                  constant(follower.getBlocks() - 1)),
            [&] {
              for (int64_t number : {counter, counter + 1})
                memref::StoreOp::create(b, constant(0), counters, b.emit(number));
            });
  });
}

void KernelEmitter::emitSinglePart(Value block, size_t number) {
  const Part &part = plan.parts[number];
  auto barrier = [&] {
    if (part.getThreads() > 1)
      gpu::BarrierOp::create(b);
  };
  if (part.follows) {
    awaitLeader(part, counterOf[*part.follows]);
    barrier();
  }
  Value local = b.createOrFold<arith::SubIOp>(block, b.emit(firstBlocks[number]));
  int64_t blocks = emitters[number].getBlocks();
  emitters[number].emit(b, memrefs, b.bind(local, {0, blocks - 1}), thread);
  if (counterOf.contains(number)) {
    barrier();
    b.guard(b.emitTest(thread * -1), [&] {
      kernel::SignalOp::create(b, b.getI32Type(), counters, b.emit(counterOf[number]));
    });
  }
}

kernel::DispatchOp KernelEmitter::run(const Homes &homes) {
  int64_t waiters = 0;
  for (const Part &part : plan.parts) {
    emitters.emplace_back(plan, part, options);
    auto blocks = int64_t(llvm::alignTo(emitters.back().getBlocks(), plan.getCluster()));
    firstBlocks.push_back(firstBlocks.back() + blocks);
    if (part.follows || !part.lookBacks.empty())
      waiters += blocks;
    if (part.follows)
      counterOf.try_emplace(*part.follows, plan.counters + 2 * counterOf.size());
  }
  SmallVector<Type> results;
  for (unsigned number : listArguments(plan))
    if (const Buffer &buffer = plan.buffers[number]; buffer.role != Buffer::Input)
      results.push_back(buffer.tensor ? buffer.tensor.getType()
                        : buffer.init ? buffer.init.getType()
                                      : RankedTensorType::get(buffer.size, buffer.element));
  auto dispatch =
      kernel::DispatchOp::create(b, results, fusion.getName(), ValueRange(), ValueRange(),
                                 plan.getCluster(), plan.counters + 2 * counterOf.size());

  Block *body = b.createBlock(&dispatch.getBody());
  memrefs.resize(plan.buffers.size());
  for (unsigned number : listArguments(plan)) {
    const Buffer &buffer = plan.buffers[number];
    memrefs[number] = body->addArgument(
        MemRefType::get(buffer.size, kernel::getStorageType(buffer.element)), b.getLoc());
  }
  for (auto [input, result] : homes)
    memrefs[input] = memrefs[result];
  if (dispatch.getCounters())
    counters = body->addArgument(MemRefType::get(int64_t(dispatch.getCounters()), b.getI32Type()),
                                 b.getLoc());
  memrefs.push_back(counters);
  b.setInsertionPoint(kernel::YieldOp::create(b, ValueRange()));

  if (const ProductPlan *product = plan.product.get(); product || !plan.parts.empty()) {
    IndexExpr block = enterForall(product ? product->getBlocks() : firstBlocks.back(),
                                  b.getAttr<gpu::GPUBlockMappingAttr>(gpu::MappingId::DimX));
    thread = enterForall(product ? product->getWarps() * options.target.warpSize
                                 : plan.parts.front().getThreads(),
                         b.getAttr<gpu::GPUThreadMappingAttr>(gpu::MappingId::DimX));
    if (product)
      emitProduct(b, plan, memrefs, options, block, thread);
    else
      b.bisect(block, ArrayRef(firstBlocks).drop_back(), [&](size_t number) {
        // A part's blocks are rounded up to whole clusters.
        int64_t end = firstBlocks[number] + emitters[number].getBlocks();
        b.guard(end == firstBlocks[number + 1] ? Value() : b.emitTest(end - 1 - block),
                [&] { emitSinglePart(b.emit(block), number); });
      });
  }
  int64_t resident = plan.residentBlocks;
  for (const VariantEmitter &emitter : emitters)
    resident = std::max(resident, emitter.getResidentBlocks());
  if (resident)
    dispatch->setAttr(kernel::kResidentBlocksAttr, b.getI32IntegerAttr(int32_t(resident)));
  if (waiters)
    dispatch.setWaiters(waiters);
  dispatch.setIndexBits(b.fitsInt32() ? 32 : 64);
  return dispatch;
}

/// Removes what the emitter leaves behind: repeated and unused values, and shuffles of shuffles.
static void cleanUp(kernel::DispatchOp dispatch, const FrozenRewritePatternSet &patterns) {
  (void)applyPatternsGreedily(
      dispatch, patterns,
      GreedyRewriteConfig().setUseTopDownTraversal().setRegionSimplificationLevel(
          GreedySimplifyRegionLevel::Disabled));
  IRRewriter rewriter(dispatch.getContext());
  DominanceInfo dominance;
  eliminateCommonSubExpressions(rewriter, dominance, dispatch);
}

static void replace(kernel::FusionOp fusion, const KernelPlan &plan, kernel::DispatchOp dispatch) {
  OpBuilder b(fusion);
  auto getOperand = [&](Value argument) {
    return fusion.getInputs()[cast<BlockArgument>(argument).getArgNumber()];
  };
  b.insert(dispatch);
  bool isEmpty = plan.parts.empty() && !plan.product;
  auto nextResult = dispatch.result_begin();
  for (unsigned number : listArguments(plan)) {
    const Buffer &buffer = plan.buffers[number];
    if (buffer.role == Buffer::Input) {
      dispatch.getInputsMutable().append(getOperand(buffer.tensor));
      continue;
    }
    Value result = *nextResult++;
    if (buffer.init)
      dispatch.getInitsMutable().append(getOperand(buffer.init));
    if (isEmpty)
      result = buffer.init
                   ? getOperand(buffer.init)
                   : tensor::EmptyOp::create(b, fusion.getLoc(), result.getType(), ValueRange());
    if (buffer.role == Buffer::Result)
      fusion.getResult(number).replaceAllUsesWith(result);
  }
  if (isEmpty)
    dispatch.erase();
  fusion.erase();
}

namespace {

struct HlogpuTile : TargetPass<hlogpu::impl::HlogpuTileBase<HlogpuTile>> {
  using TargetPass::TargetPass;

  void runFor(const TargetInfo &info) override {
    PlanOptions options{info, maxUnroll, deterministic};
    RewritePatternSet patterns(&getContext());
    vector::ShuffleOp::getCanonicalizationPatterns(patterns, &getContext());
    FrozenRewritePatternSet frozen(std::move(patterns));

    struct Work {
      kernel::FusionOp fusion;
      KernelPlan plan = {};
      kernel::DispatchOp dispatch = {};
    };
    std::vector<Work> work;
    getOperation().walk([&](kernel::FusionOp fusion) { work.push_back({fusion}); });
    Donations donations(getOperation());
    auto tile = [&](Work &item) -> LogicalResult {
      FailureOr<KernelPlan> plan = planKernelOrReport(item.fusion, options);
      if (failed(plan))
        return failure();
      item.plan = std::move(*plan);
      Homes homes = donations.take(item.fusion, item.plan);
      item.dispatch = KernelEmitter(item.fusion, item.plan, options).run(homes);
      cleanUp(item.dispatch, frozen);
      return success();
    };
    if (failed(failableParallelForEach(&getContext(), work, tile)))
      signalPassFailure();
    for (Work &item : work)
      if (item.dispatch)
        replace(item.fusion, item.plan, item.dispatch);
  }
};

} // namespace
