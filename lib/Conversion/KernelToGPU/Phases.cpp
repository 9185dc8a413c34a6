//===- Phases.cpp - The buffers of a loop that runs as one kernel ---------===//
//
// A value and the updates that are made to it in place form a *lineage*, which has one buffer. The
// lineage that ends in the next state takes the state's own buffer if that is no longer needed by
// then, and otherwise its alternate.
//
//===----------------------------------------------------------------------===//

#include "Phases.h"
#include "Play.h"

#include "HloGpu/Dialect/Hlo/HloOps.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

using namespace mlir;
using namespace hlogpu;

static bool isRenaming(Operation *op) {
  auto extract = dyn_cast_or_null<tensor::ExtractOp>(op);
  return isa_and_nonnull<tensor::CollapseShapeOp, tensor::ExpandShapeOp>(op) ||
         (extract && extract.getTensor().getType().getNumElements() == 1);
}

namespace {

class Reader {
public:
  Reader(scf::WhileOp loop, PhasedLoop &phased) : loop(loop), phased(phased) {}

  llvm::Error listLaunches(SymbolTableCollection &symbols);
  void run();

private:
  /// Looks through renamings and through state that the body hands on unchanged.
  Value getSource(Value value);
  Value getLineage(Value value) { return lineages.lookup_or(getSource(value), getSource(value)); }
  /// Constants and empty tensors count as made before the loop.
  bool changes(Value source) {
    Operation *op = source.getDefiningOp();
    return (!op || isa<kernel::LaunchOp>(op)) && !loop.isDefinedOutsideOfLoop(source);
  }
  unsigned add(PhasedLoop::Buffer buffer) {
    phased.buffers.push_back(buffer);
    return phased.buffers.size() - 1;
  }
  unsigned getBuffer(Value value);
  PhasedLoop::Phase copy(Value from, unsigned to) {
    return {{}, {}, {getBuffer(from), to}, 1, cast<ShapedType>(from.getType()).getNumElements()};
  }
  void findLineages();
  SmallVector<std::pair<Value, unsigned>> placeState();

  scf::WhileOp loop;
  PhasedLoop &phased;
  /// The launches and the two terminators, in order.
  SmallVector<Operation *> steps;
  DenseMap<Operation *, gpu::GPUFuncOp> kernels;
  DenseMap<Value, Value> unchanged;
  /// For each update in place, the value that starts its lineage.
  DenseMap<Value, Value> lineages;
  /// By the first value of a lineage.
  DenseMap<Value, size_t> firstSteps, lastSteps;
  DenseMap<Value, unsigned> buffers;
};

} // namespace

Value Reader::getSource(Value value) {
  while (isRenaming(value.getDefiningOp()))
    value = value.getDefiningOp()->getOperand(0);
  if (auto argument = dyn_cast<BlockArgument>(value);
      argument && argument.getOwner() == loop.getAfterBody())
    value = loop.getBeforeArguments()[argument.getArgNumber()];
  return unchanged.lookup_or(value, value);
}

unsigned Reader::getBuffer(Value value) {
  Value lineage = getLineage(value);
  auto [known, isNew] = buffers.try_emplace(lineage);
  if (isNew)
    known->second =
        changes(lineage) ? add({lineage.getType()}) : add({lineage.getType(), lineage, true});
  return known->second;
}

llvm::Error Reader::listLaunches(SymbolTableCollection &symbols) {
  if (!llvm::equal(loop.getConditionOp().getArgs(), loop.getBeforeArguments()) ||
      !llvm::all_of(loop.getResultTypes(), llvm::IsaPred<RankedTensorType>) ||
      !isa<RankedTensorType>(getSource(loop.getConditionOp().getCondition()).getType()))
    return llvm::createStringError("its condition does more than test its state");
  if (auto trips = loop->getAttrOfType<IntegerAttr>(hlo::kTripCountAttr))
    phased.trips = trips.getValue().getSExtValue();
  for (Region *region : loop.getRegions().drop_front(phased.trips.has_value()))
    for (Operation &op : region->front()) {
      if (isRenaming(&op) || isa<arith::ConstantOp, tensor::EmptyOp>(op))
        continue;
      steps.push_back(&op);
      if (op.hasTrait<OpTrait::IsTerminator>())
        continue;
      auto launch = dyn_cast<kernel::LaunchOp>(op);
      if (!launch)
        return llvm::createStringError("it holds a '" + op.getName().getStringRef() + "'");
      kernels[&op] = symbols.lookupNearestSymbolFrom<gpu::GPUFuncOp>(launch, launch.getKernel());
      if (!kernels[&op] || launch.getGrid()[1] > 1 || launch.getCooperative() ||
          hasMatrixStep(kernels[&op]))
        return llvm::createStringError("one of its kernels needs a launch of its own");
    }
  return llvm::Error::success();
}

void Reader::findLineages() {
  for (auto [state, next, initial] :
       llvm::zip_equal(loop.getBeforeArguments(), loop.getYieldedValues(), loop.getInits()))
    if (getSource(next) == state)
      unchanged[state] = getSource(initial);
  for (auto [number, step] : llvm::enumerate(steps))
    for (Value operand : step->getOperands())
      lastSteps[getSource(operand)] = number;

  for (auto [number, step] : llvm::enumerate(steps)) {
    for (Value result : step->getResults()) {
      firstSteps[result] = number;
      lastSteps.try_emplace(result, number);
    }
    auto launch = dyn_cast<kernel::LaunchOp>(step);
    if (!launch)
      continue;
    for (auto [init, result] : llvm::zip(launch.getInits(), launch.getResults())) {
      Value source = getSource(init), lineage = getLineage(init);
      auto isSame = [&](Value operand) { return getSource(operand) == source; };
      if (changes(source) && lastSteps[source] == number &&
          llvm::count_if(launch.getOperands(), isSame) == 1) {
        lineages[result] = lineage;
        lastSteps[lineage] = lastSteps.lookup(result);
      }
    }
  }
}

/// Returns the values that a trip must end by copying, each with its target.
SmallVector<std::pair<Value, unsigned>> Reader::placeState() {
  SmallVector<std::pair<Value, unsigned>> copies;
  for (auto [number, state, next, initial] :
       llvm::enumerate(loop.getBeforeArguments(), loop.getYieldedValues(), loop.getInits())) {
    if (unchanged.contains(state))
      continue;
    unsigned own = add({state.getType(), initial});
    buffers[state] = phased.state[number] = own;
    Value lineage = getLineage(next);
    if (lineage == state)
      continue;
    bool isFree = firstSteps.contains(lineage) && !buffers.contains(lineage);
    if (isFree && lastSteps.lookup(state) < firstSteps[lineage]) {
      buffers[lineage] = own;
      continue;
    }
    unsigned alternate = add({.tensor = state.getType(), .alternate = own});
    phased.buffers[own].alternate = alternate;
    if (isFree)
      buffers[lineage] = alternate;
    else
      copies.emplace_back(next, alternate);
  }
  return copies;
}

void Reader::run() {
  findLineages();
  SmallVector<std::pair<Value, unsigned>> copies = placeState();
  for (Operation *step : steps) {
    if (auto test = dyn_cast<scf::ConditionOp>(step))
      phased.predicate = getBuffer(test.getCondition());
    auto launch = dyn_cast<kernel::LaunchOp>(step);
    if (!launch)
      continue;
    auto &phases = step->getBlock() == loop.getBeforeBody() ? phased.condition : phased.body;
    for (auto [init, result] : llvm::zip(launch.getInits(), launch.getResults()))
      if (!lineages.contains(result))
        phases.push_back(copy(init, getBuffer(result)));
    phases.push_back(
        {launch, kernels[step],
         llvm::map_to_vector(llvm::concat<Value>(launch.getInputs(), launch.getResults()),
                             [&](Value value) { return getBuffer(value); }),
         launch.getInputs().size(), launch.getGrid()[0] * int64_t(launch.getThreads())});
  }
  for (auto [next, alternate] : copies)
    phased.body.push_back(copy(next, alternate));
}

llvm::Expected<PhasedLoop> PhasedLoop::read(scf::WhileOp loop, SymbolTableCollection &symbols) {
  PhasedLoop phased;
  Reader reader(loop, phased);
  if (llvm::Error error = reader.listLaunches(symbols))
    return std::move(error);
  reader.run();
  return phased;
}
