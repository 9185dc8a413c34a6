// Lists the entry function as steps on slots, with a copy wherever a value changes hands, and
// lets BufferAssignment remove the copies that it can.

#include "HloGpu/Target/PlanExport.h"
#include "HloGpu/Support/Locations.h"

#include "StepOrder.h"

#include "HloGpu/Dialect/Hlo/HloOps.h"
#include "HloGpu/Dialect/Kernel/Hints.h"
#include "HloGpu/Dialect/Kernel/KernelModule.h"
#include "HloGpu/Dialect/Kernel/KernelOps.h"
#include "HloGpu/Dialect/Library/LibraryOps.h"
#include "HloGpu/Target/BufferAssignment.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/DialectResourceBlobManager.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace hlogpu;
using runtime::append;
using runtime::appendStep;
using runtime::Space;
using runtime::Steps;
using Slot = BufferAssignment::Slot;

namespace {

FailureOr<std::vector<uint8_t>> getBytes(arith::ConstantOp constant) {
  Attribute value = constant.getValue();
  if (isa<IntegerAttr, FloatAttr>(value))
    value = DenseElementsAttr::get(RankedTensorType::get({}, constant.getType()), value);
  if (auto resource = dyn_cast<DenseResourceElementsAttr>(value))
    if (ArrayRef<char> data = resource.getData(); data.size() == getBufferBytes(resource.getType()))
      return std::vector<uint8_t>(data.begin(), data.end());
  auto dense = dyn_cast<DenseIntOrFPElementsAttr>(value);
  if (!dense)
    return emitError(constant.getLoc(), "expected a constant with all its elements");
  if (!dense.getElementType().isInteger(1))
    return std::vector<uint8_t>(dense.getRawData().begin(), dense.getRawData().end());
  auto bits = dense.getValues<bool>();
  return std::vector<uint8_t>(bits.begin(), dense.isSplat() ? bits.begin() + 1 : bits.end());
}

LogicalResult checkSelect(arith::SelectOp op) {
  if (isa<ShapedType>(op.getCondition().getType()))
    return emitError(op.getLoc(), "cannot select element by element outside a kernel");
  return success();
}

/// Calls `use` on an op that a plan can hold, other than a library's routine.
LogicalResult visitStep(Operation *op, auto use) {
  return llvm::TypeSwitch<Operation *, LogicalResult>(op)
      .template Case<kernel::LaunchOp, scf::WhileOp, scf::IfOp, scf::IndexSwitchOp, arith::SelectOp,
                     arith::ConstantOp, tensor::EmptyOp, library::CustomCallOp,
                     library::RunCountOp>(use)
      .Default([](Operation *op) {
        return emitError(op->getLoc()) << "cannot run '" << op->getName() << "' outside a kernel";
      });
}

class Exporter {
public:
  Exporter(func::FuncOp entry, runtime::PlanT &plan) : entry(entry), plan(plan), aliases(entry) {}

  LogicalResult run() {
    SmallVector<Slot> parameters, results;
    for (auto [index, argument] : llvm::enumerate(entry.getArguments()))
      parameters.push_back(slots[argument] = addFixed(Space::Parameter, index, argument));
    if (!entry.getBody().hasOneBlock())
      return emitError(entry.getLoc(), "expected an entry function with one block");
    if (failed(exportBlock(entry.front(), plan.steps)))
      return failure();
    exportReturn(results);

    buffers.coalesce();
    donate(hlo::getAliases(entry), parameters, results);
    plan.arena_bytes = buffers.pack();
    replaceSlots(plan.steps);
    for (auto &assertion : plan.assertions)
      replaceSlot(assertion->predicate);
    return success();
  }

  /// In the order of the plan's.
  SmallVector<TypedAttr> constantValues;

private:
  static uint64_t getSize(Value value) {
    Type type = value.getType();
    return getBufferBytes(isa<ShapedType>(type) ? type : RankedTensorType::get({}, type));
  }

  Slot addFixed(Space space, size_t index, Value value) {
    return buffers.addSlot({.space = space, .index = uint32_t(index), .bytes = getSize(value)});
  }

  Slot addSlot(Value value) { return slots[value] = buffers.addSlot(getSize(value)); }

  Slot getSlot(Value value) { return slots.at(aliases.getRoot(value)); }

  Slot use(Value value) {
    Slot slot = getSlot(value);
    buffers.use(slot);
    return slot;
  }

  /// Reads in one step and writes in the next, so that a source that dies here can be the target.
  /// The caller says how long the target lives.
  void copy(Slot source, Slot target, Steps &steps) {
    buffers.advance();
    if (!undefined.contains(source)) {
      buffers.use(source);
      buffers.prefer(source, target);
      appendStep<runtime::CopyT>(steps) = {.source = source, .target = target};
    }
    buffers.advance();
  }

  /// Copies all values at once, as it were: a target may be the source of another. The targets
  /// live from then on until the last one is written.
  void copyAll(ArrayRef<Value> sources, ArrayRef<Slot> targets, Steps &steps) {
    SmallVector<Slot> spares;
    for (Value source : sources) {
      spares.push_back(buffers.addSlot(getSize(source)));
      copy(getSlot(source), spares.back(), steps);
      buffers.define(spares.back());
    }
    SmallVector<BufferAssignment::Time> written;
    for (auto [spare, target] : llvm::zip_equal(spares, targets)) {
      copy(spare, target, steps);
      written.push_back(buffers.getTime());
    }
    for (auto [target, time] : llvm::zip_equal(targets, written))
      buffers.keep(target, time);
  }

  LogicalResult exportBlock(Block &block, Steps &steps) {
    for (Operation *op : orderSteps(block, aliases))
      if (failed(exportOp(op, steps)))
        return failure();
    return success();
  }

  LogicalResult exportOp(Operation *op, Steps &steps) {
    for (Type type : op->getResultTypes())
      if (auto tensor = dyn_cast<TensorType>(type);
          tensor ? !tensor.hasStaticShape() : !type.isIntOrIndexOrFloat())
        return emitError(op->getLoc()) << "expected a static tensor, found " << type;
    if (runtime::CallT call; std::optional<uint64_t> workspace = describeCall(op, call))
      return addCall(op, std::move(call), *workspace, steps);
    return visitStep(op, [&](auto known) { return add(known, steps); });
  }

  LogicalResult add(tensor::EmptyOp empty, Steps &) {
    buffers.advance();
    buffers.define(addSlot(empty));
    undefined.insert(getSlot(empty));
    return success();
  }

  LogicalResult add(arith::ConstantOp constant, Steps &) {
    auto [known, isNew] = constants.try_emplace(constant.getValue());
    if (isNew) {
      FailureOr<std::vector<uint8_t>> data = getBytes(constant);
      if (failed(data))
        return failure();
      known->second = addFixed(Space::Constant, plan.constants.size(), constant);
      append(plan.constants) = {.bytes = getSize(constant), .data = std::move(*data)};
      constantValues.push_back(constant.getValue());
    }
    slots[constant] = known->second;
    return success();
  }

  LogicalResult add(kernel::LaunchOp op, Steps &steps) {
    FailureOr<uint32_t> kernel = addKernel(op);
    if (failed(kernel))
      return failure();
    for (OpResult result : op.getResults()) {
      Slot slot = addSlot(result);
      if (result.getResultNumber() < op.getInits().size())
        copy(getSlot(op.getInits()[result.getResultNumber()]), slot, steps);
      buffers.advance();
      buffers.define(slot);
    }

    buffers.advance();
    auto &launch = appendStep<runtime::LaunchT>(steps);
    launch.kernel = *kernel;
    launch.grid_x = op.getGrid()[0];
    launch.grid_y = op.getGrid()[1];
    launch.cluster = op.getCluster();
    launch.cooperative = op.getCooperative();
    launch.inputs = op.getInputs().size();
    for (Value value : llvm::concat<Value>(op.getInputs(), op.getResults()))
      launch.arguments.push_back(use(value));
    if (uint64_t bytes = op.getCounters() * sizeof(int32_t)) {
      launch.arguments.push_back(buffers.addSlot(
          {.space = Space::Counters, .offset = plan.counter_bytes, .bytes = bytes}));
      plan.counter_bytes += llvm::alignTo(bytes, runtime::kBufferAlignment);
    }
    describeOrigin(op.getLoc(), launch);
    return success();
  }

  LogicalResult addCall(Operation *op, runtime::CallT call, uint64_t workspaceBytes, Steps &steps) {
    for (Value input : op->getOperands())
      call.arguments.push_back(getSlot(input));
    if (runtime::isWritten(call, 0)) {
      Slot spare = buffers.addSlot(getSize(op->getOperand(0)));
      copy(std::exchange(call.arguments.front(), spare), spare, steps);
      buffers.define(spare);
    }
    // A system's solution takes the place of its right sides.
    bool isInPlace = call.routine.AsSolve() && op->getNumOperands() == 2 &&
                     op->getNumResults() == 1 &&
                     getSize(op->getOperand(1)) == getSize(op->getResult(0));
    if (isInPlace) {
      Slot solution = addSlot(op->getResult(0));
      copy(std::exchange(call.arguments.back(), solution), solution, steps);
      buffers.define(call.arguments.emplace_back(solution));
    }
    buffers.advance();
    for (Slot input : call.arguments)
      buffers.use(input);
    for (Value result : op->getResults().drop_front(isInPlace))
      buffers.define(call.arguments.emplace_back(addSlot(result)));
    buffers.define(call.arguments.emplace_back(buffers.addSlot(workspaceBytes)));
    // Neighbours that do not need each other can run side by side, unless they share memory.
    if (lastCall.op && lastCall.op->getBlock() == op->getBlock() &&
        lastCall.time + 1 == buffers.getTime() &&
        !llvm::is_contained(call.arguments, getSlot(lastCall.op->getResult(0))))
      for (Slot slot : lastCall.slots)
        buffers.use(slot);
    lastCall = {op, buffers.getTime(), call.arguments};
    describeOrigin(op->getLoc(), call);
    appendStep<runtime::CallT>(steps) = std::move(call);
    return success();
  }

  LogicalResult add(library::RunCountOp op, Steps &) {
    if (plan.run_count < 0) {
      plan.run_count = int32_t(plan.constants.size());
      append(plan.constants) = {.bytes = getSize(op), .data = {0}};
    }
    slots[op] = addFixed(Space::Constant, plan.run_count, op);
    return success();
  }

  LogicalResult add(library::CustomCallOp op, Steps &steps) {
    auto arguments = llvm::map_to_vector(op.getInputs(), [&](Value v) { return getSlot(v); });
    for (auto [result, alias] : llvm::zip_equal(op.getResults(), op.getAliases())) {
      Slot slot = arguments.emplace_back(addSlot(result));
      if (alias >= 0)
        copy(std::exchange(arguments[alias], slot), slot, steps);
      buffers.advance();
      buffers.define(slot);
    }

    buffers.advance();
    auto &call = appendStep<runtime::CustomCallT>(steps);
    call.target = op.getTarget();
    call.config = op.getConfig();
    call.inputs = op.getNumOperands();
    for (auto [slot, value, type] : llvm::zip_equal(
             arguments, llvm::concat<Value>(op.getInputs(), op.getResults()), op.getTypes())) {
      buffers.use(call.arguments.emplace_back(slot));
      runtime::TensorT &tensor = append(call.tensors);
      if (failed(describeTensor(value.getType(), cast<TypeAttr>(type), op.getLoc(), tensor)))
        return failure();
    }
    for (auto [index, alias] : llvm::enumerate(op.getAliases()))
      call.tensors[call.inputs + index]->aliased_parameter = int32_t(alias);
    describeOrigin(op.getLoc(), call);
    return success();
  }

  FailureOr<uint32_t> addKernel(kernel::LaunchOp op) {
    auto function = symbols.lookupNearestSymbolFrom<FunctionOpInterface>(op, op.getKernel());
    if (!function || function.isExternal() ||
        op.getKernel().getRootReference() != kernel::kModuleName ||
        !isa<gpu::GPUModuleOp>(function->getParentOp()))
      return emitError(op.getLoc())
             << op.getKernel() << " is not a function in the gpu.module @" << kernel::kModuleName;
    auto [known, isNew] = kernels.try_emplace({function, op.getThreads()}, plan.kernels.size());
    auto shared = function->getAttrOfType<IntegerAttr>(kernel::kSharedBytesAttr);
    if (isNew)
      append(plan.kernels) = {.symbol = function.getName().str(),
                              .threads = uint32_t(op.getThreads()),
                              .shared_bytes =
                                  shared ? uint32_t(shared.getValue().getLimitedValue()) : 0,
                              .reads_early = function->hasAttr(kernel::kReadsEarlyAttr)};
    return known->second;
  }

  static void describeOrigin(Location loc, auto &launch) {
    launch.source = getSource(loc);
    for (NameLoc named : getInstructions(loc)) {
      launch.instructions.push_back(named.getName().str());
      if (std::string source = getSource(named); !source.empty())
        launch.source = source;
    }
  }

  LogicalResult add(scf::WhileOp op, Steps &steps) {
    SmallVector<Slot> state;
    SmallVector<Value> next;
    for (auto [argument, initial, yielded] :
         llvm::zip_equal(op.getBeforeArguments(), op.getInits(), op.getYieldedValues())) {
      if (!aliases.isRoot(argument))
        continue;
      state.push_back(addSlot(argument));
      next.push_back(yielded);
      copy(getSlot(initial), state.back(), steps);
      buffers.define(state.back());
    }
    // Inside, the state is a value of the loop's own, which may die before the body ends.
    buffers.enterLoop();
    for (Slot slot : state)
      buffers.redefine(slot);

    auto &loop = appendStep<runtime::WhileT>(steps);
    scf::ConditionOp condition = op.getConditionOp();
    if (auto trips = op->getAttrOfType<IntegerAttr>(hlo::kTripCountAttr);
        trips && llvm::equal(condition.getArgs(), op.getBeforeArguments()))
      loop.trip_count = trips.getValue().getSExtValue();
    if (failed(exportBlock(*op.getBeforeBody(), loop.condition)))
      return failure();
    buffers.advance();
    loop.predicate = use(condition.getCondition());
    for (Value value : condition.getArgs())
      use(value);
    if (failed(exportBlock(*op.getAfterBody(), loop.body)))
      return failure();
    copyAll(next, state, loop.body);
    buffers.leave();

    // The loop is left from its condition, so what that forwards is live again.
    BufferAssignment::Time left = buffers.advance();
    for (auto [result, value] : llvm::zip_equal(op.getResults(), condition.getArgs())) {
      if (!aliases.isRoot(result))
        continue;
      Slot source = getSlot(value), target = addSlot(result);
      buffers.keep(source, left);
      buffers.prefer(source, target);
      appendStep<runtime::CopyT>(steps) = {.source = source, .target = target};
      buffers.advance();
      buffers.define(target);
      buffers.advance();
    }
    return success();
  }

  /// One way through a branch: a block to run, if any, and the values that it gives.
  struct Case {
    Block *block;
    ValueRange values;
  };

  static Case getCase(Region &region) {
    if (region.empty())
      return {};
    return {&region.front(), region.front().getTerminator()->getOperands()};
  }

  LogicalResult add(scf::IfOp op, Steps &steps) {
    return addBranch(op, {getCase(op.getThenRegion()), getCase(op.getElseRegion())}, steps);
  }

  /// What canonicalisation makes of an `scf.if` that only chooses.
  LogicalResult add(arith::SelectOp op, Steps &steps) {
    if (failed(checkSelect(op)))
      return failure();
    ValueRange operands = op->getOperands();
    return addBranch(op, {{nullptr, operands.slice(1, 1)}, {nullptr, operands.slice(2, 1)}}, steps);
  }

  LogicalResult add(scf::IndexSwitchOp op, Steps &steps) {
    if (!llvm::equal(op.getCases(), llvm::seq<int64_t>(op.getNumCases())) ||
        getSize(aliases.getRoot(op.getArg())) != sizeof(int32_t))
      return emitError(op.getLoc(), "expected a switch on an i32 with the cases 0, 1, 2 and so on");
    SmallVector<Case> cases = llvm::map_to_vector(op.getCaseRegions(), getCase);
    cases.push_back(getCase(op.getDefaultRegion()));
    return addBranch(op, cases, steps);
  }

  LogicalResult addBranch(Operation *op, ArrayRef<Case> cases, Steps &steps) {
    auto &branch = appendStep<runtime::BranchT>(steps);
    BufferAssignment::Time chosen = buffers.advance();
    branch.selector = use(op->getOperand(0));
    auto results = llvm::map_to_vector(op->getResults(), [&](Value v) { return addSlot(v); });
    for (const Case &option : cases) {
      Steps &nested = append(branch.cases).steps;
      buffers.enterCase(chosen);
      if (option.block && failed(exportBlock(*option.block, nested)))
        return failure();
      copyAll(llvm::to_vector(option.values), results, nested);
      buffers.leave();
    }
    buffers.advance();
    for (Slot result : results)
      buffers.define(result);
    return success();
  }

  void exportReturn(SmallVector<Slot> &results) {
    SmallVector<Value> values = entry.front().getTerminator()->getOperands();
    SmallVector<Slot> targets;
    for (auto [index, value] : llvm::enumerate(values)) {
      StringAttr message = getAssertion(entry, index);
      if (!message) {
        targets.push_back(addFixed(Space::Result, results.size(), value));
        results.push_back(targets.back());
        continue;
      }
      targets.push_back(buffers.addSlot(getSize(value)));
      append(plan.assertions) = {.predicate = targets.back(),
                                 .message = message.str(),
                                 .source = getAssertionSource(entry, index)};
    }
    copyAll(values, targets, plan.steps);
  }

  /// A pair that would need a copy, as an element-wise update does, is left apart: writing to
  /// other memory costs nothing.
  void donate(ArrayRef<hlo::Alias> aliases, ArrayRef<Slot> parameters, ArrayRef<Slot> results) {
    for (auto [result, parameter] : aliases)
      if (result < results.size() && parameter < parameters.size() &&
          plan.results[result]->aliased_parameter < 0 &&
          buffers.donate(parameters[parameter], results[result]))
        plan.results[result]->aliased_parameter = int32_t(parameter);
  }

  void replaceSlot(uint32_t &slot) {
    auto [known, isNew] = numbers.try_emplace(buffers.getLeader(slot), plan.buffers.size());
    if (isNew)
      append(plan.buffers) = buffers.getPlace(slot);
    slot = known->second;
  }

  /// Turns slots into the plan's buffers, and drops the copies that have become needless.
  void replaceSlots(Steps &steps) {
    std::erase_if(steps, [&](const auto &step) {
      const runtime::CopyT *copy = step->action.AsCopy();
      return copy && (buffers.getLeader(copy->source) == buffers.getLeader(copy->target) ||
                      !buffers.getPlace(copy->source).bytes);
    });
    for (auto &step : steps) {
      if (runtime::LaunchT *launch = step->action.AsLaunch()) {
        for (uint32_t &argument : launch->arguments)
          replaceSlot(argument);
      } else if (runtime::CallT *call = step->action.AsCall()) {
        for (uint32_t &argument : call->arguments)
          replaceSlot(argument);
      } else if (runtime::CustomCallT *custom = step->action.AsCustomCall()) {
        for (uint32_t &argument : custom->arguments)
          replaceSlot(argument);
      } else if (runtime::CopyT *copy = step->action.AsCopy()) {
        replaceSlot(copy->source);
        replaceSlot(copy->target);
      } else if (runtime::WhileT *loop = step->action.AsWhile()) {
        replaceSlots(loop->condition);
        replaceSlot(loop->predicate);
        replaceSlots(loop->body);
      } else if (runtime::BranchT *branch = step->action.AsBranch()) {
        replaceSlot(branch->selector);
        for (auto &option : branch->cases)
          replaceSlots(option->steps);
      }
    }
  }

  func::FuncOp entry;
  runtime::PlanT &plan;
  Aliases aliases;
  BufferAssignment buffers;
  SymbolTableCollection symbols;
  DenseMap<Value, Slot> slots;
  DenseMap<Attribute, Slot> constants;
  struct {
    Operation *op = nullptr;
    BufferAssignment::Time time = 0;
    std::vector<Slot> slots;
  } lastCall;
  /// Slots whose contents nobody may rely on.
  DenseSet<Slot> undefined;
  DenseMap<std::pair<Operation *, uint64_t>, uint32_t> kernels;
  /// The index in `plan.buffers` of each leading slot.
  DenseMap<Slot, uint32_t> numbers;
};

} // namespace

LogicalResult hlogpu::checkSteps(func::FuncOp function, function_ref<bool(Operation *)> isChecked) {
  WalkResult walk = function.getBody().walk<WalkOrder::PreOrder>([&](Operation *op) -> WalkResult {
    if (!isChecked(op) || Aliases::isRenaming(op) || op->hasTrait<OpTrait::IsTerminator>() ||
        isa_and_nonnull<library::LibraryDialect>(op->getDialect()))
      return success();
    auto select = dyn_cast<arith::SelectOp>(op);
    return select ? checkSelect(select) : visitStep(op, [](auto) { return success(); });
  });
  return failure(walk.wasInterrupted());
}

FailureOr<runtime::PlanT> hlogpu::exportSteps(func::FuncOp function,
                                              SmallVectorImpl<TypedAttr> &constants) {
  runtime::PlanT plan;
  Exporter exporter(function, plan);
  if (failed(describeSignature(function, plan)) || failed(exporter.run()))
    return failure();
  constants = exporter.constantValues;
  return plan;
}

FailureOr<runtime::PlanT> hlogpu::exportPlan(ModuleOp program, StringRef target) {
  // The figures of a card are of no use to whoever runs the plan.
  target = target.split(':').first;
  runtime::PlanT plan;
  plan.target = target;
  FailureOr<func::FuncOp> entry = findEntry(program);
  if (failed(entry) || failed(describeSignature(*entry, plan)) ||
      failed(Exporter(*entry, plan).run()))
    return failure();
  try {
    runtime::verify(plan);
  } catch (const runtime::Error &error) {
    return emitError(entry->getLoc(), error.what());
  }
  return plan;
}
