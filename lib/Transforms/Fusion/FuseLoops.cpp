//===- FuseLoops.cpp - Which loops run inside a kernel, and which around kernels ===//

#include "FuseLoops.h"
#include "LinalgView.h"
#include "UnrollLoops.h"

#include "HloGpu/Analysis/Demands.h"
#include "HloGpu/Schedule/Planner.h"
#include "HloGpu/Support/Sizes.h"
#include "HloGpu/Target/TargetPass.h"
#include "HloGpu/Transforms/ArrayBuilder.h"
#include "HloGpu/Transforms/CountedLoop.h"
#include "HloGpu/Transforms/Passes.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/IRMapping.h"
#include "mlir/IR/Remarks.h"
#include "mlir/Transforms/RegionUtils.h"

namespace hlogpu {
#define GEN_PASS_DEF_HLOFUSELOOPS
#include "HloGpu/Transforms/Passes.h.inc"
} // namespace hlogpu

using namespace mlir;
using namespace hlogpu;
using namespace hlogpu::hlo;
using array::Array;

namespace {

using Values = SmallVector<Value>;

/// State of which each trip overwrites the next slice along `dim`, and none reads any.
struct Stack {
  unsigned number;
  Operation *write;
  Value slice;
  int64_t dim;
  Progression position;
};

/// The start along each dimension and the update of an op that overwrites one window.
std::pair<Values, Value> matchOverwrite(Operation *op) {
  if (auto update = dyn_cast<DynamicUpdateSliceOp>(op))
    return {update.getStartIndices(), update.getUpdate()};
  auto scatter = dyn_cast<ScatterOp>(op);
  if (!scatter || scatter.getNumResults() != 1)
    return {};
  Block &combiner = scatter.getUpdateComputation().front();
  ArrayRef<int64_t> dims = scatter.getScatterDimensionNumbers().getScatterDimsToOperandDims();
  if (dims.size() != 1 || combiner.back().getOperand(0) != combiner.getArgument(1))
    return {};
  Values starts(getSizes(scatter.getResult(0)).size());
  starts[dims[0]] = scatter.getScatterIndices();
  return {starts, scatter.getUpdates()[0]};
}

std::optional<Stack> matchStack(WhileOp loop, const CountedLoop &counted, unsigned number) {
  Block &body = loop.getBody().front();
  BlockArgument state = body.getArgument(number);
  Operation *write = body.back().getOperand(number).getDefiningOp();
  if (!write || !write->hasOneUse() || !state.hasOneUse() || write->getNumOperands() == 0 ||
      write->getOperand(0) != state)
    return std::nullopt;
  auto [starts, slice] = matchOverwrite(write);
  if (!slice || getElementTypeOrSelf(slice) != getElementTypeOrSelf(state))
    return std::nullopt;
  for (auto [dim, start] : llvm::enumerate(starts)) {
    std::optional<Progression> position = start ? counted.getProgression(start) : std::nullopt;
    if (!position || std::abs(position->step) != 1)
      continue;
    auto sizes = llvm::to_vector(getSizes(state));
    int64_t length = std::exchange(sizes[dim], 1), last = position->at(counted.getTrips() - 1);
    auto isLong = [](int64_t size) { return size != 1; };
    bool isWholeSlice = isa<ScatterOp>(write) ? llvm::filter_to_vector(getSizes(slice), isLong) ==
                                                    llvm::filter_to_vector(sizes, isLong)
                                              : getSizes(slice) == ArrayRef(sizes);
    if (auto scatter = dyn_cast<ScatterOp>(write); scatter && length != 1)
      isWholeSlice &= llvm::is_contained(
          scatter.getScatterDimensionNumbers().getInsertedWindowDims(), int64_t(dim));
    if (isWholeSlice && std::min(position->first, last) >= 0 &&
        std::max(position->first, last) < length)
      return Stack{number, write, slice, int64_t(dim), *position};
  }
  return std::nullopt;
}

/// The array that a loop has filled, from the output of a scan that runs in the given direction.
Array unstack(const Stack &stack, Array output, Array before, bool isReverse) {
  int64_t trips = output.getSizes()[0], length = before.getSizes()[stack.dim];
  if (isReverse != (stack.position.step < 0))
    output = output.make<ReverseOp>(Value(output), ArrayRef<int64_t>{0});
  auto order = llvm::to_vector(llvm::seq(output.getRank()));
  std::rotate(order.begin(), order.begin() + 1, order.begin() + stack.dim + 1);
  SmallVector<Array> pieces{output.transpose(order)};
  int64_t first = std::min(stack.position.first, stack.position.at(trips - 1));
  if (first > 0)
    pieces.insert(pieces.begin(), before.slice(stack.dim, 0, first));
  if (first + trips < length)
    pieces.push_back(before.slice(stack.dim, first + trips, length));
  return pieces.size() == 1 ? pieces[0] : array::concatenate(pieces, stack.dim);
}

/// Builds a scan over the numbers of the trips. Returns it and the values of the loop's results.
std::pair<ScanOp, Values> buildScan(array::Builder &b, WhileOp loop, const CountedLoop &counted) {
  Block &body = loop.getBody().front();
  int64_t trips = counted.getTrips();
  SmallVector<Stack> stacks;
  SmallVector<unsigned> carried;
  Values results(loop.getNumResults()), inits;
  SmallVector<Type> types;
  for (auto [number, init] : llvm::enumerate(loop.getInits())) {
    if (std::optional<Progression> counter = counted.getProgression(body.getArgument(number))) {
      results[number] = Array(b, init).like(double(counter->at(trips)));
    } else if (std::optional<Stack> stack = matchStack(loop, counted, number)) {
      stacks.push_back(*stack);
      auto sizes = llvm::to_vector(getSizes(init));
      sizes.erase(sizes.begin() + stack->dim);
      sizes.insert(sizes.begin(), trips);
      types.push_back(RankedTensorType::get(sizes, getElementTypeOrSelf(init)));
    } else {
      carried.push_back(number);
      inits.push_back(init);
    }
  }
  auto isScalarConstant = [](Value value) {
    return value.getDefiningOp<ConstantOp>() && getSizes(value).empty();
  };
  llvm::SetVector<Value> captured;
  getUsedValuesDefinedAbove(loop.getBody(), captured);
  llvm::copy_if(captured, std::back_inserter(inits), std::not_fn(isScalarConstant));
  llvm::append_range(types, ValueRange(inits).getTypes());
  bool isReverse = !stacks.empty() && stacks.front().position.step < 0;
  auto scan = ScanOp::create(b, types, Value(array::iota(b, trips, b.getI32Type(), 0)), inits,
                             /*dimension=*/0, isReverse, /*is_associative=*/nullptr);

  Block *step = b.createBlock(&scan.getBody());
  Array trip(b, step->addArgument(getScalarType(b.getI32Type()), b.getLoc()));
  if (isReverse)
    trip = double(trips - 1) - trip;
  IRMapping mapping;
  for (unsigned number : carried)
    mapping.map(body.getArgument(number), step->addArgument(loop.getType(number), b.getLoc()));
  for (Value value : captured)
    mapping.map(value, isScalarConstant(value)
                           ? b.clone(*value.getDefiningOp())->getResult(0)
                           : Value(step->addArgument(value.getType(), b.getLoc())));
  for (BlockArgument argument : body.getArguments())
    if (std::optional<Progression> counter = counted.getProgression(argument))
      mapping.map(Value(argument), Value((trip * double(counter->step) + double(counter->first))
                                             .convert(getElementTypeOrSelf(argument))
                                             .reshape(getSizes(argument))));
  for (Operation &op : body.without_terminator())
    if (llvm::none_of(stacks, [&](const Stack &stack) { return stack.write == &op; }))
      b.clone(op, mapping);
  Values yielded;
  for (auto [stack, output] : llvm::zip(stacks, scan.getResults()))
    yielded.push_back(Array(b, mapping.lookup(stack.slice)).reshape(getSizes(output).drop_front()));
  for (unsigned number : carried)
    yielded.push_back(mapping.lookup(body.back().getOperand(number)));
  llvm::append_range(yielded, step->getArguments().drop_front(1 + carried.size()));
  ReturnOp::create(b, yielded);

  b.setInsertionPointAfter(scan);
  for (auto [stack, output] : llvm::zip(stacks, scan.getResults()))
    results[stack.number] =
        unstack(stack, {b, output}, {b, loop.getInits()[stack.number]}, isReverse);
  for (auto [number, carry] : llvm::zip(carried, scan.getCarries()))
    results[number] = carry;
  return {scan, results};
}

llvm::Expected<ThreadWork> estimateInKernel(Operation *loop, ArrayRef<Value> results,
                                            const PlanOptions &options) {
  loop->setAttr(kernel::kInKernelAttr, UnitAttr::get(loop->getContext()));
  LinalgView view;
  DenseSet<Value> inputs;
  for (Value input : llvm::SetVector<Value>(llvm::from_range, getLoweringInputs(loop))) {
    Operation *op = input.getDefiningOp();
    bool isInlined =
        isa_and_nonnull<IotaOp>(op) || (isa_and_nonnull<ConstantOp>(op) && getSizes(input).empty());
    if (!isInlined || !view.getStages(op))
      inputs.insert(view.getLowered(input));
  }
  if (!view.getStages(loop))
    return llvm::createStringError("its body has an op that no kernel can hold");
  Values roots = llvm::map_to_vector(results, [&](Value value) { return view.getLowered(value); });
  llvm::Expected<KernelPlan> plan =
      planKernel({roots, [&](Value value) { return inputs.contains(value); }}, options);
  if (!plan)
    return plan.takeError();
  ThreadWork work{plan->microseconds};
  for (const Part &part : plan->parts)
    if (double own = Demands::get(part).work; own > work.instructions) {
      const auto &[outer, inner] = part.axes;
      work.instructions = own;
      work.threads = double(outer.extent * (part.shuffles() ? inner.split.threads : inner.extent));
    }
  return work;
}

/// Says why not, if the loop stays outside kernels.
llvm::Expected<ThreadWork> fuse(WhileOp loop, const std::optional<CountedLoop> &counted,
                                const PlanOptions &options) {
  if (!llvm::all_of(ValueRange(getLoweringInputs(loop)).getTypes(), isPlain) ||
      !isMemoryEffectFree(loop))
    return llvm::createStringError("it has side effects or sizes that only the run knows");
  Operation *previous = loop->getPrevNode(), *candidate = loop;
  array::Builder b(loop.getLoc(), loop);
  Values results = loop.getResults();
  if (counted)
    std::tie(candidate, results) = buildScan(b, loop, *counted);
  auto isNeeded = [&](Value value) {
    const auto *same = llvm::find(results, value);
    return !value.use_empty() ||
           (same != results.end() && !loop.getResult(same - results.begin()).use_empty());
  };
  llvm::Expected<ThreadWork> inside = estimateInKernel(
      candidate, llvm::filter_to_vector(Values(candidate->getResults()), isNeeded), options);
  if (inside) {
    double around = double(counted ? counted->getTrips() : kUsualTrips) *
                    estimateTrip(loop, counted.has_value(), options);
    if (inside->microseconds <= around) {
      if (counted)
        IRRewriter(loop).replaceOp(loop, results);
      return inside;
    }
  }
  loop->removeAttr(kernel::kInKernelAttr);
  while (loop->getPrevNode() != previous)
    loop->getPrevNode()->erase();
  return inside ? llvm::createStringError("kernels for each trip are faster") : inside.takeError();
}

struct HloFuseLoops : TargetPass<hlogpu::impl::HloFuseLoopsBase<HloFuseLoops>> {
  using TargetPass::TargetPass;

  void getDependentDialects(DialectRegistry &registry) const override {
    insertLinalgLevelDialects(registry);
  }

  void runFor(const TargetInfo &info) override {
    func::FuncOp function = getOperation();
    PlanOptions options{info, maxUnroll, deterministic};
    // Inner loops come first, so that an outer one can take them along.
    SmallVector<WhileOp> loops;
    function.walk([&](WhileOp loop) {
      if (!loop->hasAttr(kernel::kInKernelAttr) && !loop->hasAttr(kTripCountAttr) &&
          isa<func::FuncOp, WhileOp, IfOp, CaseOp>(loop->getParentOp()))
        loops.push_back(loop);
    });
    for (WhileOp loop : loops) {
      Location loc = loop.getLoc();
      auto topic = remark::RemarkOpts::name("Loop").category("hlo-fuse-loops");
      std::optional<CountedLoop> counted = CountedLoop::match(loop);
      if (llvm::Error error = fuse(loop, counted, options).takeError()) {
        std::string reason = toString(std::move(error));
        remark::missed(loc, topic) << "the loop stays outside kernels: " + reason;
        // Inside a block, neither a launch nor a test costs enough to repeat a body.
        if (info.isOneBlock)
          continue;
        if (counted)
          unrollCounted(info.isGpu() ? rotateCounted(loop, options) : loop, counted->getTrips(),
                        options);
        else
          unrollConditional(loop, options);
      } else {
        remark::passed(loc, topic) << "the loop runs inside one kernel";
      }
    }
  }
};

} // namespace

std::optional<ThreadWork> hlogpu::runInThreads(WhileOp loop, const PlanOptions &options) {
  OpBuilder b(loop);
  OwningOpRef trial(scf::ExecuteRegionOp::create(b, loop.getLoc(), TypeRange()));
  b.createBlock(&trial->getRegion());
  Operation *copy = b.clone(*loop);
  ReturnOp::create(b, loop.getLoc(),
                   llvm::filter_to_vector(Values(copy->getResults()), [&](Value x) {
                     return !loop.getResult(cast<OpResult>(x).getResultNumber()).use_empty();
                   }));
  SmallVector<WhileOp> loops;
  copy->walk([&](WhileOp each) { loops.push_back(each); });
  std::optional<ThreadWork> work;
  for (WhileOp each : loops)
    if (work = llvm::expectedToOptional(fuse(each, CountedLoop::match(each), options)); !work)
      break;
  return work;
}
