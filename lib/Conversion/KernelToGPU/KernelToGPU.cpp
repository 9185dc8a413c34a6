//===- KernelToGPU.cpp - kernel.dispatch to gpu.func and kernel.launch ----===//

#include "Steps.h"

#include "HloGpu/Conversion/Passes.h"
#include "HloGpu/Dialect/Kernel/Hints.h"
#include "HloGpu/Dialect/Kernel/KernelModule.h"
#include "HloGpu/Dialect/Kernel/KernelOps.h"
#include "HloGpu/Target/TargetPass.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/OperationSupport.h"
#include "mlir/Transforms/GreedyPatternRewriteDriver.h"

#include <unordered_map>

namespace hlogpu {
#define GEN_PASS_DEF_CONVERTKERNELTOGPU
#include "HloGpu/Conversion/Passes.h.inc"
} // namespace hlogpu

using namespace mlir;
using namespace hlogpu;

/// The only loop in a block, if it has one dimension of a constant size and starts at 0.
static scf::ForallOp getGridLoop(Block &block) {
  auto loops = block.getOps<scf::ForallOp>();
  if (!llvm::hasSingleElement(loops))
    return nullptr;
  scf::ForallOp loop = *loops.begin();
  bool isPlain = loop.getRank() == 1 && loop.isNormalized() && loop.getNumOperands() == 0 &&
                 loop.getStaticUpperBound()[0] > 0;
  return isPlain ? loop : nullptr;
}

static void inlineLoop(IRRewriter &rewriter, scf::ForallOp loop, Operation *before, Value index) {
  rewriter.eraseOp(loop.getTerminator());
  rewriter.inlineBlockBefore(loop.getBody(), before, index);
  rewriter.eraseOp(loop);
}

gpu::GPUFuncOp hlogpu::createKernel(Location loc, TypeRange arguments, size_t inputs,
                                    int64_t threads, bool hasNarrowIndices, bool hasGridBarrier) {
  OpBuilder b(loc.getContext());
  auto kernel = gpu::GPUFuncOp::create(b, loc, "", b.getFunctionType(arguments, {}));
  b.setInsertionPointToEnd(&kernel.front());
  gpu::ReturnOp::create(b, loc);

  kernel->setAttr(gpu::GPUDialect::getKernelFuncAttrName(), b.getUnitAttr());
  kernel.setKnownBlockSize(ArrayRef<int32_t>{int32_t(threads), 1, 1});
  if (hasNarrowIndices)
    kernel->setAttr(kernel::kIndexBitsAttr, b.getI64IntegerAttr(32));
  for (unsigned number : llvm::seq(kernel.getNumArguments())) {
    bool isInput = number < inputs;
    kernel.setArgAttr(number, LLVM::LLVMDialect::getAlignAttrName(), b.getI64IntegerAttr(16));
    if (isInput)
      kernel.setArgAttr(number, LLVM::LLVMDialect::getReadonlyAttrName(), b.getUnitAttr());
    // LLVM moves accesses to unaliased memory across barriers, which blocks that hand data to
    // each other rely on.
    if (isInput || !hasGridBarrier)
      kernel.setArgAttr(number, LLVM::LLVMDialect::getNoAliasAttrName(), b.getUnitAttr());
  }
  return kernel;
}

int64_t hlogpu::getSharedBytes(gpu::GPUFuncOp kernel) {
  int64_t bytes = 0;
  for (Value array : kernel.getWorkgroupAttributions()) {
    auto type = cast<MemRefType>(array.getType());
    bytes += type.getNumElements() * type.getElementTypeBitWidth() / 8;
  }
  return bytes;
}

static gpu::GPUFuncOp outline(kernel::DispatchOp dispatch, int64_t threads) {
  Block &body = dispatch.getBody().front();
  gpu::GPUFuncOp kernel =
      createKernel(dispatch.getLoc(), body.getArgumentTypes(), dispatch.getInputs().size(), threads,
                   dispatch.getIndexBits() == 32, dispatch.getCounters() > 0);
  if (Attribute blocks = dispatch->getAttr(kernel::kResidentBlocksAttr))
    kernel->setAttr(kernel::kResidentBlocksAttr, blocks);
  body.getTerminator()->erase();
  IRRewriter(dispatch).inlineBlockBefore(&body, &kernel.front().back(), kernel.getArguments());
  return kernel;
}

/// Whether the blocks that wait could keep those that they wait for from starting.
static bool mayFillWithWaiters(kernel::DispatchOp dispatch, int64_t blocks) {

  return blocks > kernel::kFewestResidentBlocks && dispatch.getCounters() > 0 &&
         (dispatch.getWaiters() == 0 ||
          int64_t(dispatch.getWaiters()) >= kernel::kFewestResidentBlocks) &&
         dispatch.walk([](kernel::AwaitOp) { return WalkResult::interrupt(); }).wasInterrupted();
}

/// Numbers the blocks in the order in which they start, with the last of the `counters`. The first
/// block of a cluster takes the numbers for all.
static Value takeTicket(BlockBuilder &b, Value counters, int64_t blocks, int64_t cluster) {
  auto word = [&](int64_t value) { return arith::ConstantIntOp::create(b, value, 32); };
  Value rank = b.rem(gpu::BlockIdOp::create(b, gpu::Dimension::x), cluster), zero = b.index(0);
  Value counter = b.index(cast<MemRefType>(counters.getType()).getNumElements() - 1);
  Scalars shared = b.allocate(b.getI32Type(), 1);
  b.when(b.isBelow(b.join(rank, 1, b.thread), 1), [&] {
    Value ticket = memref::AtomicRMWOp::create(b, arith::AtomicRMWKind::addi, word(cluster),
                                               counters, counter);
    b.store(ticket, shared, zero);
    b.when(arith::CmpIOp::create(b, arith::CmpIPredicate::eq, ticket, word(blocks - cluster)),
           [&] { memref::StoreOp::create(b, word(0), counters, counter); });
  });
  if (cluster == 1)
    gpu::BarrierOp::create(b);
  else
    kernel::ClusterBarrierOp::create(b);
  Value ticket = b.load(b.getI32Type(), shared, zero, cluster == 1 ? Value() : zero)[0];
  if (cluster > 1)
    kernel::ClusterBarrierOp::create(b);
  return b.join(arith::IndexCastUIOp::create(b, b.getIndexType(), ticket), 1, rank);
}

namespace {

class ConvertKernelToGPU
    : public TargetPass<hlogpu::impl::ConvertKernelToGPUBase<ConvertKernelToGPU>> {
public:
  using TargetPass::TargetPass;

  void runFor(const TargetInfo &info) override {
    SmallVector<kernel::DispatchOp> dispatches;
    getOperation().walk([&](kernel::DispatchOp dispatch) { dispatches.push_back(dispatch); });

    auto kernels = getOperation().lookupSymbol<gpu::GPUModuleOp>(kernel::kModuleName);
    if (!kernels) {
      OpBuilder b(&getContext());
      kernels = gpu::GPUModuleOp::create(b, getOperation().getLoc(), kernel::kModuleName);
      SymbolTable(getOperation()).insert(kernels);
    }
    Library library{SymbolTable(kernels)};
    for (kernel::DispatchOp dispatch : dispatches)
      if (failed(convert(dispatch, info, library)))
        return signalPassFailure();
  }

private:
  /// The kernels so far, by a hash of their code.
  struct Library {
    SymbolTable symbols;
    std::unordered_multimap<size_t, gpu::GPUFuncOp> byHash = {};
  };

  /// Adds a kernel, or erases it for an equal one that is there already.
  gpu::GPUFuncOp share(gpu::GPUFuncOp kernel, StringRef name, Library &library) {
    llvm::hash_code hash = hash_value(kernel.getFunctionType());
    kernel.getBody().walk([&](Operation *op) {
      hash = llvm::hash_combine(hash, op->getName(), op->hashProperties());
    });
    for (auto [key, other] : llvm::make_range(library.byHash.equal_range(hash))) {
      kernel.setName(other.getName());
      if (OperationEquivalence::isEquivalentTo(kernel, other,
                                               OperationEquivalence::IgnoreLocations)) {
        kernel.erase();
        return other;
      }
    }
    kernel.setName(name.empty() ? "kernel" : name);
    library.symbols.insert(kernel);
    return library.byHash.emplace(hash, kernel)->second;
  }

  LogicalResult convert(kernel::DispatchOp dispatch, const TargetInfo &info, Library &library) {
    scf::ForallOp blockLoop = getGridLoop(dispatch.getBody().front());
    scf::ForallOp threadLoop = blockLoop ? getGridLoop(*blockLoop.getBody()) : nullptr;
    if (!threadLoop)
      return dispatch.emitOpError("needs an 'scf.forall' over blocks around one over threads, "
                                  "each with one dimension of a constant size");
    int64_t blocks = blockLoop.getStaticUpperBound()[0],
            threads = threadLoop.getStaticUpperBound()[0];
    if (threads > info.maxThreads || threads % info.warpSize != 0)
      return dispatch.emitOpError()
             << "has blocks of " << threads << " threads, but " << info.name
             << " takes a multiple of " << info.warpSize << " up to " << info.maxThreads;
    constexpr int64_t kMaxRows = 65535;
    int64_t longest = std::min(info.maxGridBlocks, info.maxGridThreads / threads);
    int64_t columns = std::min<int64_t>(blocks, llvm::alignDown(longest, dispatch.getCluster()));
    int64_t rows = llvm::divideCeilSigned(blocks, columns);
    if (rows > kMaxRows || int64_t(dispatch.getCluster()) > info.maxCluster)
      return dispatch.emitOpError()
             << "has " << blocks << " blocks in clusters of " << dispatch.getCluster() << ", but "
             << info.name << " takes at most " << columns * kMaxRows << " in clusters of "
             << info.maxCluster;

    if (rows * columns > INT32_MAX)
      dispatch.setIndexBits(64);
    // A CPU's runtime hands its blocks out in order anyway.
    bool takesTickets = info.isGpu() && mayFillWithWaiters(dispatch, blocks);
    if (takesTickets) {
      dispatch.setCounters(dispatch.getCounters() + 1);
      BlockArgument counters = dispatch.getBody().getArguments().back();
      counters.setType(
          cast<MemRefType>(counters.getType()).clone({int64_t(dispatch.getCounters())}));
    }
    gpu::GPUFuncOp kernel = outline(dispatch, threads);
    Location loc = dispatch.getLoc();
    BlockBuilder entry(blockLoop, threads, info.warpSize);
    IRRewriter b(blockLoop);
    Value block = gpu::BlockIdOp::create(b, loc, gpu::Dimension::x);
    if (takesTickets)
      block = takeTicket(entry, kernel.getArgument(kernel.getNumArguments() - 1), rows * columns,
                         int64_t(dispatch.getCluster()));
    else if (rows > 1)
      block = entry.join(gpu::BlockIdOp::create(b, loc, gpu::Dimension::y), columns, block);
    Operation *place = blockLoop;
    if (rows > 1) {
      place = scf::IfOp::create(b, loc, entry.isBelow(block, blocks)).thenYield();
    }
    inlineLoop(b, threadLoop, threadLoop, entry.thread);
    inlineLoop(b, blockLoop, place, block);
    expandSteps(kernel, threads, info);
    (void)applyPatternsGreedily(kernel, {});

    int64_t sharedBytes = getSharedBytes(kernel);
    kernel = share(kernel, dispatch.getName(), library);
    b.setInsertionPoint(dispatch);
    auto symbol = SymbolRefAttr::get(SymbolTable::getSymbolName(library.symbols.getOp()),
                                     SymbolRefAttr::get(kernel));
    b.replaceOpWithNewOp<kernel::LaunchOp>(
        dispatch, dispatch.getResultTypes(), symbol, dispatch.getInputs(), dispatch.getInits(),
        ArrayRef{columns, rows}, threads, dispatch.getCluster(), dispatch.getCounters());
    if (sharedBytes > info.maxTileBytes)
      return emitError(loc) << "the kernel needs " << sharedBytes << " bytes of shared memory, but "
                            << info.name << " has " << info.maxTileBytes;
    return success();
  }
};

} // namespace
