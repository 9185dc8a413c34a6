// hlogpu-to-upstream: a plan as host code in upstream's dialects.

#include "HloGpu/Pipelines/Compiler.h"
#include "HloGpu/Target/PlanExport.h"

#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

using namespace mlir;
using namespace hlogpu::runtime;

namespace hlogpu {

#define GEN_PASS_DEF_TOUPSTREAM
#include "HloGpu/Pipelines/Passes.h.inc"

namespace {

/// The workspace is the arena, the counters and the constants, each from such a multiple on.
constexpr uint64_t kAlignment = 256;

class HostBuilder {
public:
  HostBuilder(func::FuncOp entry, const PlanT &plan, StringRef kernels);

  /// Adds the three functions. `types` are those of the parameters and the results.
  void build(ArrayRef<Type> types);

private:
  Block *addFunction(const Twine &suffix, TypeRange arguments, TypeRange results);
  Value addGlobal(const Twine &suffix, DenseElementsAttr value, bool isConstant);
  void buildPreparation();
  void buildRun();

  Value index(uint64_t number) { return arith::ConstantIndexOp::create(b, int64_t(number)); }
  MemRefType getType(uint64_t count, unsigned bits = 8) {
    return MemRefType::get(int64_t(count), b.getIntegerType(bits));
  }
  Value view(Value bytes, uint64_t offset, MemRefType type) {
    return memref::ViewOp::create(b, type, bytes, index(offset), ValueRange());
  }
  /// The argument that a buffer is, or null if it lies in the workspace.
  Value getArgument(const BufferT &buffer);
  uint64_t getOffset(const BufferT &buffer);
  Value getAddress(uint32_t buffer);

  /// The token of the last operation that is queued, on a new stream if there is none.
  Value getQueue();
  void wait();
  Value allocate(uint64_t bytes);
  void free(Value memory) {
    token = gpu::DeallocOp::create(b, tokenType, getQueue(), memory).getAsyncToken();
  }
  void copy(Value target, Value source) {
    token = gpu::MemcpyOp::create(b, tokenType, getQueue(), target, source).getAsyncToken();
  }
  void fill(uint64_t offset, uint64_t bytes, const APInt &pattern);
  void copy(const BufferT &target, const BufferT &source);
  /// A predicate as an `i1` or a selector as an `i32`, on the host.
  Value read(uint32_t buffer);

  /// Leaves nothing queued.
  void addAndWait(const Steps &steps);
  void add(const Steps &steps);
  void add(const LaunchT &launch);
  void add(const WhileT &loop);
  void add(const BranchT &branch);

  func::FuncOp entry;
  const PlanT &plan;
  StringRef kernels;
  ImplicitLocOpBuilder b;
  Type tokenType;
  uint64_t countersOffset, workspaceBytes;
  SmallVector<uint64_t> constantOffsets;
  ValueRange arguments;
  Value workspace, token;
};

HostBuilder::HostBuilder(func::FuncOp entry, const PlanT &plan, StringRef kernels)
    : entry(entry), plan(plan), kernels(kernels), b(entry.getLoc(), entry),
      tokenType(b.getType<gpu::AsyncTokenType>()),
      countersOffset(llvm::alignTo(plan.arena_bytes, kAlignment)),
      workspaceBytes(countersOffset + llvm::alignTo(plan.counter_bytes, kAlignment)) {
  for (const auto &constant : plan.constants)
    constantOffsets.push_back(
        std::exchange(workspaceBytes, workspaceBytes + llvm::alignTo(constant->bytes, kAlignment)));
  workspaceBytes = std::max(workspaceBytes, kAlignment);
}

Block *HostBuilder::addFunction(const Twine &suffix, TypeRange inputs, TypeRange results) {
  b.setInsertionPoint(entry);
  auto function =
      func::FuncOp::create(b, (entry.getName() + suffix).str(), b.getFunctionType(inputs, results));
  function->setAttr("llvm.emit_c_interface", b.getUnitAttr());
  b.setInsertionPointToStart(function.addEntryBlock());
  return b.getBlock();
}

Value HostBuilder::addGlobal(const Twine &suffix, DenseElementsAttr value, bool isConstant) {
  auto type = MemRefType::get(value.getType().getShape(), value.getElementType());
  std::string name = (entry.getName() + suffix).str();
  OpBuilder outside(entry);
  memref::GlobalOp::create(outside, b.getLoc(), name, b.getStringAttr("private"), type, value,
                           isConstant, /*alignment=*/nullptr);
  return memref::GetGlobalOp::create(b, type, name);
}

Value HostBuilder::getArgument(const BufferT &buffer) {
  return buffer.space == Space::Parameter ? arguments[buffer.index]
         : buffer.space == Space::Result  ? arguments[plan.parameters.size() + buffer.index]
                                          : Value();
}

uint64_t HostBuilder::getOffset(const BufferT &buffer) {
  return buffer.offset + (buffer.space == Space::Constant   ? constantOffsets[buffer.index]
                          : buffer.space == Space::Counters ? countersOffset
                                                            : 0);
}

/// As an integer, which a launch passes on as it is, however memrefs are lowered.
Value HostBuilder::getAddress(uint32_t number) {
  const BufferT &buffer = *plan.buffers[number];
  Value argument = getArgument(buffer);
  Value start = memref::ExtractAlignedPointerAsIndexOp::create(b, argument ? argument : workspace);
  return arith::IndexCastOp::create(b, b.getI64Type(),
                                    b.createOrFold<arith::AddIOp>(start, index(getOffset(buffer))));
}

Value HostBuilder::getQueue() {
  return token ? token : gpu::WaitOp::create(b, tokenType, ValueRange()).getAsyncToken();
}

void HostBuilder::wait() {
  if (token)
    gpu::WaitOp::create(b, Type(), std::exchange(token, nullptr));
}

Value HostBuilder::allocate(uint64_t bytes) {
  auto allocation =
      gpu::AllocOp::create(b, getType(bytes), tokenType, getQueue(), ValueRange(), ValueRange());
  token = allocation.getAsyncToken();
  return allocation.getMemref();
}

void HostBuilder::fill(uint64_t offset, uint64_t bytes, const APInt &pattern) {
  Value words = view(workspace, offset, getType(llvm::divideCeil(bytes, 4), 32));
  Value word =
      arith::ConstantOp::create(b, b.getIntegerAttr(b.getI32Type(), APInt::getSplat(32, pattern)));
  token = gpu::MemsetOp::create(b, tokenType, getQueue(), words, word).getAsyncToken();
}

/// Both sides of a `gpu.memcpy` have one type, and only bytes can be seen as another.
void HostBuilder::copy(const BufferT &target, const BufferT &source) {
  Value to = getArgument(target), from = getArgument(source);
  auto getTypeOf = [](Value memory) { return cast<MemRefType>(memory.getType()); };
  if (target.bytes == 0)
    return;
  if (to && from && to.getType() != from.getType()) {
    Value bytes = allocate(target.bytes);
    copy(view(bytes, 0, getTypeOf(from)), from);
    copy(to, view(bytes, 0, getTypeOf(to)));
    wait();
    return free(bytes);
  }
  MemRefType type = to ? getTypeOf(to) : from ? getTypeOf(from) : getType(target.bytes);
  to = to ? to : view(workspace, getOffset(target), type);
  copy(to, from ? from : view(workspace, getOffset(source), type));
}

Value HostBuilder::read(uint32_t number) {
  const BufferT &buffer = *plan.buffers[number];
  Value source = getArgument(buffer);
  source = source ? source : view(workspace, getOffset(buffer), getType(1, 8 * buffer.bytes));
  auto type = cast<MemRefType>(source.getType());
  // In a loop, it would take more of the stack with each trip.
  auto start = ImplicitLocOpBuilder::atBlockBegin(b.getLoc(), workspace.getParentBlock());
  Value host = memref::AllocaOp::create(start, type);
  copy(host, source);
  wait();
  Value value = memref::LoadOp::create(b, host, SmallVector<Value>(type.getRank(), index(0)));
  return value.getType().isInteger(8) ? arith::CmpIOp::create(b, arith::CmpIPredicate::ne, value,
                                                              arith::ConstantIntOp::create(b, 0, 8))
                                      : value;
}

void HostBuilder::add(const LaunchT &launch) {
  const KernelT &kernel = *plan.kernels[launch.kernel];
  if (launch.cooperative)
    emitWarning(b.getLoc())
        << "upstream has no cooperative launch, so the kernel '" << kernel.symbol
        << "' gets one block; run the pipeline with disable-passes=hlogpu-persist-loops";
  Value one = index(1);
  auto name = SymbolRefAttr::get(b.getContext(), kernels,
                                 FlatSymbolRefAttr::get(b.getContext(), kernel.symbol));
  auto pointers = llvm::map_to_vector(launch.arguments, [&](uint32_t x) { return getAddress(x); });
  gpu::KernelDim3 grid{launch.cooperative ? one : index(launch.grid_x), index(launch.grid_y), one},
      block{index(kernel.threads), one, one};
  std::optional<gpu::KernelDim3> cluster;
  if (launch.cluster > 1)
    cluster = {index(launch.cluster), one, one};
  Value shared =
      kernel.shared_bytes ? arith::ConstantIntOp::create(b, kernel.shared_bytes, 32) : Value();
  token = gpu::LaunchFuncOp::create(b, name, grid, block, shared, pointers, tokenType, getQueue(),
                                    cluster)
              .getAsyncToken();
}

void HostBuilder::add(const WhileT &loop) {
  wait();
  OpBuilder::InsertionGuard restore(b);
  if (loop.trip_count >= 0) {
    Value first = index(0), end = index(loop.trip_count);
    b.setInsertionPointToStart(scf::ForOp::create(b, first, end, index(1)).getBody());
    return addAndWait(loop.body);
  }
  auto repeated = scf::WhileOp::create(b, TypeRange(), ValueRange());
  b.createBlock(&repeated.getBefore());
  add(loop.condition);
  scf::ConditionOp::create(b, read(loop.predicate), ValueRange());
  b.createBlock(&repeated.getAfter());
  addAndWait(loop.body);
  scf::YieldOp::create(b);
}

void HostBuilder::add(const BranchT &branch) {
  Value selector = read(branch.selector);
  OpBuilder::InsertionGuard restore(b);
  for (auto [number, option] : llvm::enumerate(llvm::drop_end(branch.cases))) {
    Value isTaken =
        selector.getType().isInteger(1)
            ? selector
            : arith::CmpIOp::create(b, arith::CmpIPredicate::eq, selector,
                                    arith::ConstantIntOp::create(b, int64_t(number), 32));
    auto choice = scf::IfOp::create(b, isTaken, /*withElseRegion=*/true);
    b.setInsertionPointToStart(choice.thenBlock());
    addAndWait(option->steps);
    b.setInsertionPointToStart(choice.elseBlock());
  }
  addAndWait(branch.cases.back()->steps);
}

void HostBuilder::add(const Steps &steps) {
  for (const auto &step : steps) {
    if (const LaunchT *launch = step->action.AsLaunch())
      add(*launch);
    else if (const CopyT *moved = step->action.AsCopy())
      copy(*plan.buffers[moved->target], *plan.buffers[moved->source]);
    else if (const WhileT *loop = step->action.AsWhile())
      add(*loop);
    else
      add(*step->action.AsBranch());
  }
}

void HostBuilder::addAndWait(const Steps &steps) {
  add(steps);
  wait();
}

void HostBuilder::buildPreparation() {
  addFunction("_prepare", {}, getType(workspaceBytes));
  workspace = allocate(workspaceBytes);
  if (plan.counter_bytes)
    fill(countersOffset, plan.counter_bytes, APInt::getZero(8));
  for (auto [number, constant, offset] : llvm::enumerate(plan.constants, constantOffsets)) {
    const std::vector<uint8_t> &data = constant->data;
    if (constant->bytes == 0)
      continue;
    if (4 % data.size() == 0) {
      APInt pattern(8 * data.size(), 0);
      llvm::LoadIntFromMemory(pattern, data.data(), data.size());
      fill(offset, constant->bytes, pattern);
      continue;
    }
    std::vector<uint8_t> bytes;
    while (bytes.size() < constant->bytes)
      llvm::append_range(bytes, data);
    auto type = RankedTensorType::get(int64_t(constant->bytes), b.getI8Type());
    Value host =
        addGlobal("_constant" + Twine(number),
                  DenseElementsAttr::get(type, ArrayRef(bytes).take_front(constant->bytes)),
                  /*isConstant=*/true);
    copy(view(workspace, offset, getType(constant->bytes)), host);
  }
  wait();
  func::ReturnOp::create(b, workspace);
}

void HostBuilder::buildRun() {
  if (plan.run_count >= 0) {
    Value runs = addGlobal("_runs", b.getI64TensorAttr(0), /*isConstant=*/false), first = index(0);
    copy(view(workspace, constantOffsets[plan.run_count], getType(1, 64)), runs);
    wait();
    Value before = memref::LoadOp::create(b, runs, first);
    memref::StoreOp::create(
        b, arith::AddIOp::create(b, before, arith::ConstantIntOp::create(b, 1, 64)), runs, first);
  }
  // The plan expects a parameter that is updated in place in its result's buffer.
  for (auto [number, result] : llvm::enumerate(plan.results)) {
    if (result->aliased_parameter < 0)
      continue;
    BufferT target{.space = Space::Result, .index = uint32_t(number), .bytes = result->bytes},
        source{.space = Space::Parameter,
               .index = uint32_t(result->aliased_parameter),
               .bytes = result->bytes};
    wait();
    Value to = memref::ExtractAlignedPointerAsIndexOp::create(b, getArgument(target));
    Value from = memref::ExtractAlignedPointerAsIndexOp::create(b, getArgument(source));
    auto differs =
        scf::IfOp::create(b, arith::CmpIOp::create(b, arith::CmpIPredicate::ne, to, from));
    b.setInsertionPointToStart(differs.thenBlock());
    copy(target, source);
    wait();
    b.setInsertionPointAfter(differs);
  }
  add(plan.steps);
  for (const auto &assertion : plan.assertions)
    cf::AssertOp::create(b, read(assertion->predicate), assertion->message);
  wait();
  func::ReturnOp::create(b);
}

void HostBuilder::build(ArrayRef<Type> types) {
  buildPreparation();
  auto prepare = cast<func::FuncOp>(b.getBlock()->getParentOp());
  SmallVector<Type> withWorkspace(types);
  withWorkspace.push_back(getType(workspaceBytes));
  arguments = addFunction("_run", withWorkspace, {})->getArguments();
  workspace = arguments.back();
  auto run = cast<func::FuncOp>(b.getBlock()->getParentOp());
  buildRun();

  auto all = llvm::to_vector_of<Value>(addFunction("", types, {})->getArguments());
  all.push_back(func::CallOp::create(b, prepare, ValueRange()).getResult(0));
  func::CallOp::create(b, run, all);
  free(all.back());
  wait();
  func::ReturnOp::create(b);
}

struct ToUpstream : impl::ToUpstreamBase<ToUpstream> {
  void getDependentDialects(DialectRegistry &registry) const override {
    createToBinary()->getDependentDialects(registry);
    registry.insert<arith::ArithDialect, cf::ControlFlowDialect, gpu::GPUDialect,
                    memref::MemRefDialect, scf::SCFDialect>();
  }

  void runOnOperation() override {
    bool isOurs = findKernels(getOperation()) || getOperation()->hasAttr("hlogpu.target");
    if (isOurs && failed(convertToUpstream(getOperation())))
      signalPassFailure();
  }
};

} // namespace

LogicalResult convertToUpstream(ModuleOp program) {
  program.getContext()
      ->loadDialect<arith::ArithDialect, cf::ControlFlowDialect, gpu::GPUDialect,
                    memref::MemRefDialect, scf::SCFDialect>();
  FailureOr<TargetInfo> target = getLoweredGpu(program);
  FailureOr<func::FuncOp> entry = findEntry(program);
  if (failed(target) || failed(entry))
    return failure();
  FailureOr<PlanT> plan = exportPlan(program, target->name);
  if (failed(plan))
    return failure();
  bool callsOut = false;
  walk(plan->steps,
       [&](const StepT &step) { callsOut |= step.action.AsCall() || step.action.AsCustomCall(); });
  if (callsOut)
    return emitError(entry->getLoc(), "upstream's runtime calls no libraries or custom targets; "
                                      "compile without --libraries and --custom-calls");
  if (!entry->symbolKnownUseEmpty(program))
    return emitError(entry->getLoc(),
                     "the program gets another signature, so nothing in the module may call it");

  SmallVector<Type> types;
  auto addBuffer = [&](Type type) {
    types.push_back(MemRefType::get(cast<ShapedType>(type).getShape(), getElementTypeOrSelf(type)));
  };
  llvm::for_each(entry->getArgumentTypes(), addBuffer);
  for (auto [number, type] : llvm::enumerate(entry->getResultTypes()))
    if (!getAssertion(*entry, number))
      addBuffer(type);
  // Several programs may end up in one module.
  std::string kernels = (entry->getName() + "_kernels").str();
  HostBuilder(*entry, *plan, kernels).build(types);
  entry->erase();
  if (failed(convertToBinary(program, kernels)))
    return failure();
  for (NamedAttribute attribute : llvm::to_vector(program->getDiscardableAttrs()))
    if (attribute.getName().strref().starts_with("hlo"))
      program->removeAttr(attribute.getName());
  program->setAttr(gpu::GPUDialect::getContainerModuleAttrName(),
                   UnitAttr::get(program.getContext()));
  return success();
}

} // namespace hlogpu
