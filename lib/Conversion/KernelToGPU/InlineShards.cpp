//===- InlineShards.cpp - The function of a shard as one kernel -----------===//
//
// The function is exported as a plan, like any program. Where the runtime would follow that plan on
// a whole GPU, a block follows it here: each launch is a phase in which its warps play the blocks.
//
//===----------------------------------------------------------------------===//

#include "Play.h"
#include "ResidentGrid.h"
#include "ShardMemory.h"
#include "Steps.h"

#include "HloGpu/Conversion/Passes.h"
#include "HloGpu/Dialect/Kernel/KernelModule.h"
#include "HloGpu/Support/Sizes.h"
#include "HloGpu/Target/PlanExport.h"
#include "HloGpu/Target/TargetPass.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

#include <numeric>

namespace hlogpu {
#define GEN_PASS_DEF_INLINESHARDS
#include "HloGpu/Conversion/Passes.h.inc"
} // namespace hlogpu

using namespace mlir;
using namespace hlogpu;

namespace {

class Emitter {
public:
  Emitter(gpu::GPUFuncOp kernel, const ShardMemory &memory, ArrayRef<gpu::GPUFuncOp> kernels,
          int64_t threads, const TargetInfo &target)
      : b(&kernel.front().back(), threads, target.warpSize), kernel(kernel), memory(memory),
        kernels(kernels), shard(gpu::BlockIdOp::create(b, gpu::Dimension::x)) {}

  void run(const runtime::Steps &steps);

private:
  Window getWindow(ShardMemory::Slice slice) {
    Value offset = slice.stride ? b.join(shard, slice.stride, b.index(slice.offset)) : Value();
    return {kernel.getArgument(slice.argument), offset};
  }
  void meet();
  void order(ArrayRef<unsigned> reads, ArrayRef<unsigned> writes) {
    hazards.order(reads, writes, [&] { meet(); });
  }
  void forEachThread(int64_t count, function_ref<void(Value)> body);
  void copy(Window from, Window to, MemRefType type);
  /// The first element of a buffer, which is the same for all threads.
  Value read(uint32_t buffer);
  void play(const runtime::LaunchT &launch);
  void play(const runtime::WhileT &loop);
  void play(const runtime::BranchT &branch);
  void play(const runtime::Steps &steps);

  BlockBuilder b;
  gpu::GPUFuncOp kernel;
  const ShardMemory &memory;
  ArrayRef<gpu::GPUFuncOp> kernels;
  Value shard;
  /// By the numbers of the homes.
  SmallVector<Window> windows;
  Hazards hazards;
  /// The threads that have had work since the last barrier, in whole warps.
  int64_t busyThreads = 0;
};

void Emitter::meet() {
  if (!hazards.isEmpty() && b.threads > 1)
    gpu::BarrierOp::create(b);
  hazards = {};
  busyThreads = 0;
}

/// Phases that no barrier separates start at different warps, so that short ones run side by side.
void Emitter::forEachThread(int64_t count, function_ref<void(Value)> body) {
  Value first = b.rem(b.add(b.thread, b.threads - busyThreads % b.threads), b.threads);
  busyThreads += int64_t(llvm::alignTo(count, b.warpSize));
  OpBuilder::InsertionGuard restore(b);
  auto rounds = scf::ForOp::create(b, first, b.index(count), b.index(b.threads));
  b.setInsertionPointToStart(rounds.getBody());
  body(rounds.getInductionVar());
}

/// The slices of all shards are aligned to as many elements as divide the size of one.
void Emitter::copy(Window from, Window to, MemRefType type) {
  constexpr int64_t kWidestBits = 128;
  int64_t bits = type.getElementTypeBitWidth();
  int64_t width = std::gcd(type.getNumElements(), kWidestBits / bits);
  forEachThread(type.getNumElements() / width, [&](Value number) {
    Value index = b.join(number, width, b.index(0));
    llvm::Align alignment(width * bits / 8);
    Value elements =
        vector::LoadOp::create(b, VectorType::get(width, type.getElementType()), from.memref,
                               from.locate(b, index), /*nontemporal=*/false, alignment);
    vector::StoreOp::create(b, elements, to.memref, to.locate(b, index), /*nontemporal=*/false,
                            alignment);
  });
}

Value Emitter::read(uint32_t buffer) {
  order(memory.homeOf[buffer], {});
  Window window = windows[memory.homeOf[buffer]];
  return memref::LoadOp::create(b, window.memref, window.locate(b, b.index(0)));
}

void Emitter::play(const runtime::LaunchT &launch) {
  auto homes =
      llvm::map_to_vector(launch.arguments, [&](uint32_t buffer) { return memory.homeOf[buffer]; });
  order(ArrayRef(homes).take_front(launch.inputs), ArrayRef(homes).drop_front(launch.inputs));
  auto arguments = llvm::map_to_vector(homes, [&](unsigned home) { return windows[home]; });
  forEachThread(launch.grid_x * b.warpSize, [&](Value number) {
    playThread(b, kernels[launch.kernel], arguments, number, b.warpSize);
  });
}

void Emitter::play(const runtime::WhileT &loop) {
  meet();
  Value start = arith::ConstantIntOp::create(b, 0, 64);
  auto trips = scf::WhileOp::create(b, start.getType(), start, nullptr, nullptr);
  b.setInsertionPointToStart(trips.getBeforeBody());
  Value goesOn, trip = trips.getBeforeArguments()[0];
  if (loop.trip_count >= 0) {
    goesOn = arith::CmpIOp::create(b, arith::CmpIPredicate::slt, trip,
                                   arith::ConstantIntOp::create(b, loop.trip_count, 64));
  } else {
    play(loop.condition);
    goesOn = arith::TruncIOp::create(b, b.getI1Type(), read(loop.predicate));
  }
  scf::ConditionOp::create(b, goesOn, trip);
  Hazards atExit = hazards;

  b.setInsertionPointToStart(trips.getAfterBody());
  play(loop.body);
  meet();
  scf::YieldOp::create(b, Value(arith::AddIOp::create(b, trips.getAfterArguments()[0],
                                                      arith::ConstantIntOp::create(b, 1, 64))));
  b.setInsertionPointAfter(trips);
  hazards = atExit;
}

/// A truth takes the first case if it holds. A number takes the last if it is out of range.
void Emitter::play(const runtime::BranchT &branch) {
  Value selector = read(branch.selector);
  Hazards atStart = hazards;
  OpBuilder::InsertionGuard restore(b);
  for (auto [number, option] : llvm::enumerate(branch.cases)) {
    scf::IfOp test;
    if (number + 1 < branch.cases.size()) {
      bool isTruth = selector.getType().isInteger(8);
      Value own = arith::ConstantIntOp::create(b, selector.getType(), int64_t(number));
      test = scf::IfOp::create(
          b,
          arith::CmpIOp::create(b, isTruth ? arith::CmpIPredicate::ne : arith::CmpIPredicate::eq,
                                selector, own),
          /*withElseRegion=*/true);
      b.setInsertionPointToStart(test.thenBlock());
    }
    hazards = atStart;
    play(option->steps);
    meet();
    if (test)
      b.setInsertionPointToStart(test.elseBlock());
  }
}

void Emitter::play(const runtime::Steps &steps) {
  for (const auto &step : steps) {
    if (const runtime::LaunchT *launch = step->action.AsLaunch()) {
      play(*launch);
    } else if (const runtime::CopyT *move = step->action.AsCopy()) {
      unsigned from = memory.homeOf[move->source], to = memory.homeOf[move->target];
      order(from, to);
      copy(windows[from], windows[to], memory.homes[to].type);
    } else if (const runtime::WhileT *loop = step->action.AsWhile()) {
      play(*loop);
    } else {
      play(*step->action.AsBranch());
    }
  }
}

void Emitter::run(const runtime::Steps &steps) {
  for (const ShardMemory::Home &home : memory.homes)
    windows.push_back(
        home.slice ? getWindow(*home.slice)
                   : Window{b.allocate(home.type.getElementType(), home.type.getNumElements())[0],
                            {},
                            home.isSwizzled});
  for (auto [number, home] : llvm::enumerate(memory.homes))
    if (home.source) {
      order({}, number);
      copy(getWindow(*home.source), windows[number], home.type);
    }
  play(steps);
  for (auto [number, home] : llvm::enumerate(memory.homes))
    if (home.target) {
      order(number, {});
      copy(windows[number], getWindow(*home.target), home.type);
    }
}

/// Whether a warp can play each block of each launch alone, and the plan has no other steps.
bool isPlayable(const runtime::PlanT &plan, ArrayRef<gpu::GPUFuncOp> kernels, int64_t warpSize) {
  bool isPlain =
      plan.run_count < 0 && plan.counter_bytes == 0 &&
      llvm::all_of(kernels, [](gpu::GPUFuncOp kernel) { return kernel && !hasBarrier(kernel); });
  runtime::walk(plan.steps, [&](const runtime::StepT &step) {
    const runtime::LaunchT *launch = step.action.AsLaunch();
    isPlain &= launch ? plan.kernels[launch->kernel]->threads == warpSize && launch->grid_y == 1 &&
                            launch->cluster == 1
                      : !step.action.AsCall() && !step.action.AsCustomCall();
  });
  return isPlain;
}

LogicalResult replace(kernel::ShardsOp op, func::FuncOp function, SymbolTable &module,
                      const TargetInfo &target) {
  SmallVector<TypedAttr> constants;
  FailureOr<runtime::PlanT> plan = exportSteps(function, constants);
  if (failed(plan))
    return failure();
  auto kernels = llvm::map_to_vector(plan->kernels, [&](const auto &kernel) {
    return module.lookup<gpu::GPUFuncOp>(kernel->symbol);
  });
  int64_t warps = function->getAttrOfType<IntegerAttr>(kernel::kWarpsAttr).getInt();
  int64_t threads = std::min(warps * target.warpSize, target.maxThreads);
  if (!isPlayable(*plan, kernels, target.warpSize) ||
      !llvm::all_of(constants, llvm::IsaPred<ElementsAttr>))
    return op.emitOpError() << "needs a function that only launches blocks of one warp, without "
                               "barriers or shared memory";

  int64_t resident = std::clamp<int64_t>(target.getShardWarpsPerSm() / warps, 1,
                                         llvm::divideCeilSigned(op.getCount(), target.sms));
  ShardMemory memory(op, function.getFunctionType(), *plan, kernels, constants, resident, target);
  ImplicitLocOpBuilder b(op.getLoc(), op);
  SmallVector<Value> inputs(op.getInputs());
  for (TypedAttr value : constants)
    inputs.push_back(arith::ConstantOp::create(b, value));
  SmallVector<Type> results(op.getResultTypes());
  for (auto [element, count] : memory.scratch)
    results.push_back(RankedTensorType::get(op.getCount() * count, element));
  auto tensors = llvm::to_vector(ValueRange(inputs).getTypes());
  tensors.append(results);
  bool isNarrow = llvm::all_of(tensors,
                               [](Type type) {
                                 return llvm::isInt<31>(cast<ShapedType>(type).getNumElements());
                               }) &&
                  llvm::all_of(kernels, [](gpu::GPUFuncOp each) {
                    return each->hasAttr(kernel::kIndexBitsAttr);
                  });

  gpu::GPUFuncOp kernel = createKernel(
      op.getLoc(),
      llvm::map_to_vector(tensors, [](Type type) -> Type { return kernel::getBufferType(type); }),
      inputs.size(), threads, isNarrow, /*hasGridBarrier=*/true);
  kernel.setName(getLoopName(op.getLoc()));
  kernel->setAttr(kernel::kResidentBlocksAttr, b.getI32IntegerAttr(int32_t(resident)));
  module.insert(kernel);
  Emitter(kernel, memory, kernels, threads, target).run(plan->steps);
  auto launch = kernel::LaunchOp::create(
      b, results,
      SymbolRefAttr::get(b.getStringAttr(kernel::kModuleName), SymbolRefAttr::get(kernel)), inputs,
      ValueRange(), ArrayRef<int64_t>{op.getCount(), 1}, threads);
  IRRewriter(op).replaceOp(op, launch.getResults().take_front(op.getNumResults()));
  return success();
}

struct InlineShards : TargetPass<hlogpu::impl::InlineShardsBase<InlineShards>> {
  using TargetPass::TargetPass;

  void runFor(const TargetInfo &info) override {
    SmallVector<kernel::ShardsOp> calls;
    for (auto function : getOperation().getOps<func::FuncOp>())
      function.walk([&](kernel::ShardsOp op) { calls.push_back(op); });
    if (calls.empty())
      return markAllAnalysesPreserved();
    SymbolTable symbols(getOperation());
    auto kernels = symbols.lookup<gpu::GPUModuleOp>(kernel::kModuleName);
    SymbolTable module(kernels ? kernels : getOperation().getOperation());
    dropPlayedKernels(getOperation(), [&] {
      llvm::SetVector<Operation *> inlined;
      for (kernel::ShardsOp op : calls) {
        auto function = symbols.lookup<func::FuncOp>(op.getCallee());
        if (!kernels || !function) {
          op.emitOpError("needs a function at the gpu level");
          return signalPassFailure();
        }
        if (failed(replace(op, function, module, info)))
          return signalPassFailure();
        inlined.insert(function);
      }
      for (Operation *function : inlined)
        if (SymbolTable::symbolKnownUseEmpty(function, getOperation()))
          symbols.erase(function);
    });
  }
};

} // namespace
