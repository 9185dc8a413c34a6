#include "HloGpu/Simulator/Instrument.h"

#include "HloGpu/Dialect/Kernel/Hints.h"
#include "HloGpu/Dialect/Kernel/KernelOps.h"
#include "HloGpu/Target/PlanExport.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;

namespace hlogpu::sim {
namespace {

static_assert(kResidentBlocks == kernel::kFewestResidentBlocks);

int64_t getElementBytes(MemRefType type) {
  return llvm::divideCeil(kernel::getStorageType(type.getElementType()).getIntOrFloatBitWidth(), 8);
}

Request getRequest(gpu::ShuffleMode mode) {
  return mode == gpu::ShuffleMode::XOR    ? Request::ShuffleXor
         : mode == gpu::ShuffleMode::UP   ? Request::ShuffleUp
         : mode == gpu::ShuffleMode::DOWN ? Request::ShuffleDown
                                          : Request::ShuffleIndex;
}

class Instrumenter {
public:
  explicit Instrumenter(gpu::GPUFuncOp function)
      : function(function), b(function.getLoc(), function.getContext()) {}

  FailureOr<KernelInfo> run();

private:
  void describeArguments();
  LogicalResult visit(Operation *op);
  LogicalResult announce(Operation *op, Request request, Value buffer, ValueRange indices,
                         int64_t lanes = 1, std::optional<uint64_t> alignment = {});
  FailureOr<Site> describeBuffer(Operation *op, Value buffer);
  Value call(Request request, ValueRange operands = {}, Site site = {});
  Value toWord(Value value);
  Value fromWord(Value word, Type type);

  gpu::GPUFuncOp function;
  ImplicitLocOpBuilder b;
  KernelInfo info;
  DenseMap<Value, Site> arguments;
  Value hook;
};

/// Turns shared buffers into arguments, and adds the hook.
void Instrumenter::describeArguments() {
  for (unsigned i = 0; i < function.getNumArguments(); ++i) {
    Site &site = arguments[function.getArgument(i)];
    site.buffer = runtime::concat("argument ", i);
    site.isReadOnly = bool(function.getArgAttr(i, LLVM::LLVMDialect::getReadonlyAttrName()));
  }
  for (auto [i, shared] : llvm::enumerate(function.getWorkgroupAttributions())) {
    auto type = cast<MemRefType>(shared.getType());
    Site &site = arguments[shared];
    site.buffer = runtime::concat("shared buffer ", i);
    site.firstCell = info.sharedCells;
    site.sharedOffset = info.sharedOffsets.emplace_back(info.sharedBytes);
    info.sharedCells += type.getNumElements();
    info.sharedBytes +=
        llvm::alignTo(type.getNumElements() * getElementBytes(type), runtime::kBufferAlignment);
  }

  Block &entry = function.front();
  unsigned count = function.getFirstPrivateAttributionIndex();
  hook = entry.insertArgument(count, b.getType<LLVM::LLVMPointerType>(), b.getLoc());
  function.setFunctionType(
      b.getFunctionType(TypeRange(ValueRange(entry.getArguments().take_front(count + 1))), {}));
  function->removeAttr(function.getNumWorkgroupAttributionsAttrName());
  function.removeWorkgroupAttribAttrsAttr();
  // Other threads run during a call of the hook, so no argument is free of aliases.
  function.removeArgAttrsAttr();
}

Value Instrumenter::toWord(Value value) {
  Type type = value.getType();
  if (type.isIndex())
    return arith::IndexCastOp::create(b, b.getI64Type(), value);
  value = b.createOrFold<arith::BitcastOp>(b.getIntegerType(type.getIntOrFloatBitWidth()), value);
  return type.getIntOrFloatBitWidth() == 64 ? value
                                            : arith::ExtSIOp::create(b, b.getI64Type(), value);
}

Value Instrumenter::fromWord(Value word, Type type) {
  if (type.isIndex())
    return arith::IndexCastOp::create(b, type, word);
  if (unsigned bits = type.getIntOrFloatBitWidth(); bits < 64)
    word = arith::TruncIOp::create(b, b.getIntegerType(bits), word);
  return b.createOrFold<arith::BitcastOp>(type, word);
}

Value Instrumenter::call(Request request, ValueRange operands, Site site) {
  site.request = request;
  site.place = getSource(b.getLoc());
  if (auto name = b.getLoc()->findInstanceOf<NameLoc>())
    site.instruction = name.getName().str();

  constexpr unsigned kHookArguments = 4;
  SmallVector<Value> words{hook, arith::ConstantIntOp::create(b, int64_t(info.sites.size()), 64)};
  for (Value operand : operands)
    words.push_back(toWord(operand));
  words.resize(1 + kHookArguments, words[1]);
  info.sites.push_back(std::move(site));
  Type word = b.getI64Type();
  auto type = LLVM::LLVMFunctionType::get(word, SmallVector<Type>(kHookArguments, word));
  return LLVM::CallOp::create(b, type, words).getResult();
}

FailureOr<Site> Instrumenter::describeBuffer(Operation *op, Value buffer) {
  auto type = cast<MemRefType>(buffer.getType());
  bool isShared = gpu::GPUDialect::hasWorkgroupMemoryAddressSpace(type);
  if (type.getRank() != 1 || !type.getLayout().isIdentity())
    return op->emitOpError() << "cannot be simulated on " << type << ", expected a flat buffer";
  if (isShared && !arguments.contains(buffer))
    return op->emitOpError() << "cannot be simulated on shared memory that is no attribution";
  Site site = arguments.lookup(buffer);
  if (site.buffer.empty())
    site.buffer = "a buffer";
  site.elements = type.getDimSize(0);
  site.elementBytes = getElementBytes(type);
  return site;
}

LogicalResult Instrumenter::announce(Operation *op, Request request, Value buffer,
                                     ValueRange indices, int64_t lanes,
                                     std::optional<uint64_t> alignment) {
  FailureOr<Site> site = describeBuffer(op, buffer);
  if (failed(site))
    return failure();
  site->lanes = lanes;
  site->alignment = int64_t(alignment.value_or(1));
  SmallVector<Value> operands(indices);
  if (ShapedType::isDynamic(site->elements))
    operands.push_back(memref::DimOp::create(b, buffer, 0));
  call(request, operands, *site);
  return success();
}

LogicalResult Instrumenter::visit(Operation *op) {
  b.setInsertionPoint(op);
  b.setLoc(op->getLoc());
  auto replaceBy = [&](ValueRange values) {
    op->replaceAllUsesWith(values);
    op->erase();
    return success();
  };
  auto meet = [&](Request request, ValueRange operands = {}) {
    info.isCooperative = true;
    return call(request, operands);
  };
  auto constant = [&](int64_t value) { return arith::ConstantIndexOp::create(b, value); };
  auto visitMbarrier = [&](auto use, Request request, Value argument,
                           bool isMulticast = false) -> LogicalResult {
    FailureOr<Site> site = describeBuffer(op, use.getGates());
    if (failed(site))
      return failure();
    if (site->firstCell < 0)
      return op->emitOpError() << "has an mbarrier that is not in shared memory";
    info.isCooperative = true;
    call(request, {use.getIndex(), argument, constant(isMulticast)}, *site);
    return replaceBy({});
  };
  Request access = op->getNumResults()                    ? Request::Read
                   : op->hasAttr(kernel::kMayCollideAttr) ? Request::Atomic
                                                          : Request::Write;

  return TypeSwitch<Operation *, LogicalResult>(op)
      .Case<memref::LoadOp, memref::StoreOp>([&](auto scalar) {
        return announce(op, access, scalar.getMemRef(), scalar.getIndices(), 1,
                        scalar.getAlignment());
      })
      .Case<vector::LoadOp, vector::StoreOp>([&](auto wide) {
        return announce(op, access, wide.getBase(), wide.getIndices(),
                        wide.getVectorType().getNumElements(), wide.getAlignment());
      })
      .Case<memref::AtomicRMWOp, memref::GenericAtomicRMWOp>([&](auto atomic) {
        return announce(op, Request::Atomic, atomic.getMemref(), atomic.getIndices());
      })
      .Case([&](kernel::AtomicAddOp add) {
        auto type = cast<VectorType>(add.getValue().getType());
        return announce(op, Request::Atomic, add.getBuffer(), add.getIndex(), type.getNumElements(),
                        type.getNumElements() * type.getElementTypeBitWidth() / 8);
      })
      .Case([&](kernel::SignalOp signal) {
        return announce(op, Request::Atomic, signal.getCounters(), signal.getIndex());
      })
      .Case([&](kernel::AwaitOp await) {
        if (failed(announce(op, Request::Read, await.getCounters(), await.getIndex())))
          return failure();
        auto loop = scf::WhileOp::create(b, TypeRange(), ValueRange(), nullptr, nullptr);
        b.setInsertionPointToStart(loop.getBeforeBody());
        Value found = memref::LoadOp::create(b, await.getCounters(), await.getIndex());
        Value again = fromWord(meet(Request::Await, {found, await.getValue()}), b.getI1Type());
        scf::ConditionOp::create(b, again, ValueRange());
        b.setInsertionPointToStart(loop.getAfterBody());
        scf::YieldOp::create(b);
        return replaceBy({});
      })
      .Case([&](kernel::GateOp mbarrier) {
        return visitMbarrier(mbarrier, Request::Mbarrier, constant(mbarrier.getArrivals()));
      })
      .Case([&](kernel::ArriveOp arrive) {
        return visitMbarrier(arrive, Request::Arrive, constant(arrive.getAlone()),
                             arrive.getMulticast());
      })
      .Case(
          [&](kernel::PassOp pass) { return visitMbarrier(pass, Request::Pass, pass.getParity()); })
      .Case([&](kernel::MatchOp match) {
        Value bits = constant(int64_t(match.getBits()));
        Value width = constant(match.getType().getIntOrFloatBitWidth());
        Value peers = meet(Request::Match, {match.getValue(), bits, width});
        return replaceBy(fromWord(peers, match.getType()));
      })
      .Case([&](gpu::GridDimOp size) -> LogicalResult {
        if (size.getDimension() != gpu::Dimension::x)
          return op->emitOpError() << "can be simulated only along x";
        return replaceBy(fromWord(call(Request::GridSize), size.getType()));
      })
      .Case([&](kernel::ClusterLoadOp load) -> LogicalResult {
        FailureOr<Site> site = describeBuffer(op, load.getBuffer());
        if (failed(site))
          return failure();
        if (site->firstCell < 0)
          return op->emitOpError() << "reads a buffer that is not in shared memory";
        Value bits = call(Request::ClusterLoad, {load.getIndex(), load.getRank()}, *site);
        return replaceBy(fromWord(bits, load.getType()));
      })
      .Case([&](gpu::ThreadIdOp id) {
        // Along y and z it is 0, as it is on a CPU.
        if (id.getDimension() != gpu::Dimension::x)
          return success();
        return replaceBy(fromWord(call(Request::ThreadId), id.getType()));
      })
      .Case<gpu::BarrierOp, kernel::ClusterBarrierOp>([&](Operation *) {
        meet(isa<gpu::BarrierOp>(op) ? Request::Barrier : Request::ClusterBarrier);
        return replaceBy({});
      })
      .Case([&](gpu::ShuffleOp shuffle) -> LogicalResult {
        Type type = shuffle.getValue().getType();
        if (!type.isInteger(32) && !type.isF32())
          return op->emitOpError() << "cannot be simulated on " << type << ", expected 32 bits";
        Value answer = meet(getRequest(shuffle.getMode()), shuffle.getOperands());
        Value valid = arith::ShRUIOp::create(b, answer, arith::ConstantIntOp::create(b, 32, 64));
        return replaceBy({fromWord(answer, type), fromWord(valid, b.getI1Type())});
      })
      .Default([&](Operation *) -> LogicalResult {
        // An access that went unchecked would make a clean run mean nothing.
        if (llvm::any_of(op->getOperandTypes(), llvm::IsaPred<MemRefType>) &&
            !isMemoryEffectFree(op))
          return op->emitOpError() << "is an access that the simulator does not know";
        return success();
      });
}

FailureOr<KernelInfo> Instrumenter::run() {
  describeArguments();
  WalkResult result = function.getBody().walk([&](Operation *op) { return WalkResult(visit(op)); });
  if (result.wasInterrupted())
    return failure();
  return std::move(info);
}

} // namespace

FailureOr<Instrumentation> instrument(ModuleOp program) {
  program.getContext()
      ->loadDialect<arith::ArithDialect, LLVM::LLVMDialect, memref::MemRefDialect,
                    scf::SCFDialect>();
  Instrumentation kernels;
  for (auto module : program.getOps<gpu::GPUModuleOp>())
    for (auto function : module.getOps<gpu::GPUFuncOp>()) {
      FailureOr<KernelInfo> info = Instrumenter(function).run();
      if (failed(info))
        return failure();
      kernels[function.getName().str()] = std::move(*info);
    }
  return kernels;
}

} // namespace hlogpu::sim
