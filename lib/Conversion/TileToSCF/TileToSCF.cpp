//===- TileToSCF.cpp - tile.kernel to kernel.dispatch ---------------------===//

#include "ProductEmitter.h"
#include "VariantEmitter.h"

#include "HloGpu/Conversion/Passes.h"
#include "HloGpu/Dialect/Kernel/Hints.h"
#include "HloGpu/Schedule/PlanRewriter.h"
#include "HloGpu/Schedule/Planner.h"
#include "HloGpu/Schedule/TileForm.h"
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
#define GEN_PASS_DEF_CONVERTTILETOSCF
#include "HloGpu/Conversion/Passes.h.inc"
} // namespace hlogpu

using namespace mlir;
using namespace hlogpu;

namespace {

/// Builds the dispatch of one plan. Its parts take consecutive ranges of blocks.
class KernelEmitter {
public:
  KernelEmitter(tile::KernelOp source, const KernelPlan &plan, const PlanOptions &options)
      : b(source.getLoc(), source.getContext()), source(source), plan(plan), options(options) {}

  /// Returns an op that is in no block yet and has no operands yet.
  kernel::DispatchOp run();

private:
  IndexExpr enterForall(int64_t count, Attribute mapping);
  void emitSinglePart(Value block, size_t number);
  void awaitLeader(const Part &follower, int64_t counter);

  ThreadBuilder b;
  tile::KernelOp source;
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

kernel::DispatchOp KernelEmitter::run() {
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
                                      : RankedTensorType::get(buffer.size, buffer.element));
  auto dispatch =
      kernel::DispatchOp::create(b, results, source.getName(), ValueRange(), ValueRange(),
                                 plan.getCluster(), plan.counters + 2 * counterOf.size());

  Block *body = b.createBlock(&dispatch.getBody());
  memrefs.resize(plan.buffers.size());
  for (unsigned number : listArguments(plan)) {
    const Buffer &buffer = plan.buffers[number];
    memrefs[number] = body->addArgument(
        MemRefType::get(buffer.size, kernel::getStorageType(buffer.element)), b.getLoc());
  }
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
  if (plan.residentBlocks)
    dispatch->setAttr(kernel::kResidentBlocksAttr,
                      b.getI32IntegerAttr(int32_t(plan.residentBlocks)));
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

static void replace(tile::KernelOp source, const KernelPlan &plan, kernel::DispatchOp dispatch) {
  OpBuilder b(source);
  b.insert(dispatch);
  bool isEmpty = plan.parts.empty() && !plan.product;
  auto nextInit = source.getInits().begin();
  auto nextResult = dispatch.result_begin();
  for (unsigned number : listArguments(plan)) {
    const Buffer &buffer = plan.buffers[number];
    if (buffer.role == Buffer::Input) {
      dispatch.getInputsMutable().append(source.getInputs()[number - source.getNumResults()]);
      continue;
    }
    Value result = *nextResult++;
    // Kernels that were replaced earlier have left the plan's tensors behind.
    Value init = buffer.init ? *nextInit++ : Value();
    if (init)
      dispatch.getInitsMutable().append(init);
    if (isEmpty)
      result =
          init ? init : tensor::EmptyOp::create(b, source.getLoc(), result.getType(), ValueRange());
    if (buffer.role == Buffer::Result)
      source.getResult(number).replaceAllUsesWith(result);
  }
  if (isEmpty)
    dispatch.erase();
  source.erase();
}

namespace {

struct ConvertTileToSCF : TargetPass<hlogpu::impl::ConvertTileToSCFBase<ConvertTileToSCF>> {
  using TargetPass::TargetPass;

  void runFor(const TargetInfo &info) override {
    PlanOptions options{info, maxUnroll, deterministic};
    RewritePatternSet patterns(&getContext());
    vector::ShuffleOp::getCanonicalizationPatterns(patterns, &getContext());
    FrozenRewritePatternSet frozen(std::move(patterns));

    struct Work {
      tile::KernelOp source;
      KernelPlan plan = {};
      kernel::DispatchOp dispatch = {};
    };
    std::vector<Work> work;
    getOperation().walk([&](tile::KernelOp source) { work.push_back({source}); });
    auto lower = [&](Work &item) -> LogicalResult {
      llvm::Error error = readKernel(item.source, info).moveInto(item.plan);
      if (!error)
        error = PlanRewriter(item.plan, options)
                    .run({&PlanRewriter::checkSchedules, &PlanRewriter::layOut});
      if (failed(reportRefusal(std::move(error), item.source.getLoc(), item.source.getName())))
        return failure();
      item.dispatch = KernelEmitter(item.source, item.plan, options).run();
      cleanUp(item.dispatch, frozen);
      return success();
    };
    if (failed(failableParallelForEach(&getContext(), work, lower)))
      signalPassFailure();
    for (Work &item : work)
      if (item.dispatch)
        replace(item.source, item.plan, item.dispatch);
  }
};

} // namespace
