// Loops, branches and assertions.

#include "Importer.h"

#include "HloGpu/Dialect/Kernel/Hints.h"

#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Shape/IR/Shape.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Transforms/RegionUtils.h"

using namespace mlir;

namespace hlogpu::import {

static void requireSameTypes(Location loc, TypeRange first, TypeRange second) {
  if (!llvm::equal(first, second, hlo::areCompatible))
    refuse(loc, "the sizes of a value differ between the trips of a loop, or between branches");
}

Values Importer::buildLoop(ValueRange inits, Step goesOn, Step body) {
  auto loop = hlo::WhileOp::create(b, inits.getTypes(), inits);
  OpBuilder::InsertionGuard restore(b);
  SmallVector<Location> locations(inits.size(), b.getLoc());
  for (auto [region, step] : llvm::zip_equal(loop->getRegions(), std::array{goesOn, body}))
    hlo::ReturnOp::create(
        b, step(b.createBlock(&region, {}, inits.getTypes(), locations)->getArguments()));
  requireSameTypes(b.getLoc(), inits.getTypes(), loop.getBody().front().back().getOperandTypes());
  return loop.getResults();
}

/// For a region without arguments, whose op can be made only once the types of its results are
/// known.
hlo::ReturnOp Importer::importRegion(Region &old, Region &region) {
  // Upstream's queries about the values around a region need it to belong to an op.
  auto holder = scf::ExecuteRegionOp::create(b, TypeRange());
  b.createBlock(&holder.getRegion());
  auto end = hlo::ReturnOp::create(b, old.empty() ? Values() : import(old.front(), {}));
  region.takeBody(holder.getRegion());
  b.setInsertionPointAfter(holder);
  holder.erase();
  return end;
}

/// The selector is an `i1` for an `hlo.if`, and else the number of a branch.
Values Importer::buildBranches(Value selector, ArrayRef<Region *> branches) {
  bool isIf = getElementTypeOrSelf(selector).isInteger(1);
  OperationState state(b.getLoc(),
                       isIf ? hlo::IfOp::getOperationName() : hlo::CaseOp::getOperationName());
  state.addOperands(selector);
  for (Region *branch : branches) {
    hlo::ReturnOp end = importRegion(*branch, *state.addRegion());
    if (state.regions.size() == 1)
      state.addTypes(end.getOperandTypes());
    requireSameTypes(b.getLoc(), state.types, end.getOperandTypes());
    for (auto [type, result] : llvm::zip_equal(state.types, end.getOperands()))
      if (auto tensor = dyn_cast<RankedTensorType>(type); tensor && tensor.hasStaticShape())
        type = result.getType();
  }
  return b.create(state)->getResults();
}

void Importer::importFor(Operation *op) {
  auto loop = cast<scf::ForOp>(op);
  if (loop.getUnsignedCmp())
    refuse("cannot compile a loop with an unsigned counter");
  Values inits = lookup(loop.getInitArgs());
  inits.insert(inits.begin(), get(loop.getLowerBound()));
  Values results = buildLoop(
      inits, [&](ValueRange x) { return Values{Array(b, x[0]) < get(loop.getUpperBound())}; },
      [&](ValueRange x) {
        Values next = import(*loop.getBody(), x);
        next.insert(next.begin(), Array(b, x[0]) + get(loop.getStep()));
        return next;
      });
  values.map(loop.getResults(), llvm::drop_begin(results));
}

/// Tiles that `batchTiles` has not made one op run one after another.
void Importer::importForall(Operation *op) {
  auto loop = cast<scf::ForallOp>(op);
  emitWarning(b.getLoc(), "the iterations of this loop run one after another, since they are not "
                          "regular tiles of linalg ops");
  Arrays firsts, steps, counts;
  Array total = array::full(b, {}, b.getI64Type(), 1);
  for (auto [first, end, step] :
       llvm::zip_equal(loop.getMixedLowerBound(), loop.getMixedUpperBound(), loop.getMixedStep())) {
    firsts.push_back(getIndex(first));
    steps.push_back(getIndex(step));
    counts.push_back(max(getIndex(end) - firsts.back() + steps.back() - 1, 0) / steps.back());
    total = total * counts.back();
  }
  Values inits = lookup(loop.getOutputs());
  inits.insert(inits.begin(), total.like(0));
  auto body = [&](ValueRange state) {
    Values arguments, next(state);
    Array rest(b, state[0]);
    next[0] = rest + 1;
    for (auto [first, step, count] : llvm::zip_equal(firsts, steps, counts)) {
      arguments.push_back(first + array::apply<hlo::RemOp>(rest, count) * step);
      rest = rest / count;
    }
    llvm::append_range(arguments, state.drop_front());
    import(*loop.getBody(), arguments);
    for (Operation &last : loop.getTerminator().getYieldingOps()) {
      auto write = dyn_cast<tensor::ParallelInsertSliceOp>(last);
      if (!write)
        refuse("cannot compile '", last.getName(), "' here");
      Value &whole = next[1 + cast<BlockArgument>(write.getDest()).getArgNumber() - loop.getRank()];
      whole = insert(hideSizes(b, whole), get(write.getSource()), getBox(write));
    }
    return next;
  };
  Values results =
      buildLoop(inits, [&](ValueRange x) { return Values{Array(b, x[0]) < total}; }, body);
  values.map(loop.getResults(), llvm::drop_begin(results));
}

/// The first region runs once before the loop, and then at the end of each trip. What it gives is
/// the state, with the condition in front.
void Importer::importWhile(Operation *op) {
  auto loop = cast<scf::WhileOp>(op);
  Values results = buildLoop(
      import(*loop.getBeforeBody(), lookup(loop.getInits())),
      [](ValueRange x) { return Values{x[0]}; },
      [&](ValueRange x) {
        return import(*loop.getBeforeBody(), import(*loop.getAfterBody(), x.drop_front()));
      });
  values.map(loop.getResults(), llvm::drop_begin(results));
}

/// JAX carries sizes through a loop as state that no trip changes.
void Importer::importHloWhile(Operation *op) {
  if (op->getNumRegions() != 2 || op->getNumResults() != op->getNumOperands() ||
      !llvm::all_of(op->getRegions(), [](Region &region) { return region.hasOneBlock(); }) ||
      op->getRegion(1).front().empty())
    refuse("expected a loop with two regions, and as many results as operands");
  Values inits = lookup(op->getOperands());
  Block &body = op->getRegion(1).front();
  auto keepInvariant = [&](Values state) {
    for (auto [x, init, before, after] :
         llvm::zip(state, inits, body.getArguments(), body.back().getOperands()))
      x = before == after ? init : x;
    return state;
  };
  Values results = buildLoop(
      inits, [&](ValueRange x) { return import(op->getRegion(0).front(), keepInvariant(x)); },
      [&](ValueRange x) { return import(body, keepInvariant(x)); });
  values.map(op->getResults(), keepInvariant(results));
}

/// The region that `batchTiles` has made of a loop becomes one kernel.
void Importer::importTiles(Operation *op) {
  Region built;
  hlo::ReturnOp end = importRegion(op->getRegion(0), built);
  auto fusion =
      hlo::FusionOp::create(b, end.getOperandTypes(), ValueRange(), "tiles", /*kind=*/nullptr);
  fusion->setAttr(kernel::kTilesAttr, op->getAttr(kernel::kTilesAttr));
  Region &body = fusion.getBody();
  body.takeBody(built);
  SetVector<Value> captured;
  getUsedValuesDefinedAbove(body, captured);
  for (Value x : captured) {
    auto inside = OpBuilder::atBlockBegin(&body.front());
    Builder start(b.getLoc(), inside);
    Value replacement;
    if (TypedAttr splat = getSplat(x); splat && cast<ShapedType>(x.getType()).hasStaticShape()) {
      auto scalar = DenseElementsAttr::get(hlo::getScalarType(x.getType()), splat);
      replacement =
          Array(start, hlo::ConstantOp::create(start, scalar)).broadcast(Array(b, x).getSizes());
    } else {
      fusion.getInputsMutable().append(x);
      replacement = body.addArgument(x.getType(), x.getLoc());
    }
    replaceAllUsesInRegionWith(x, replacement, body);
  }
  values.map(op->getResults(), fusion.getResults());
}

/// What holds for constants needs no test in a run, and what fails for them can never run.
void Importer::importAssertion(Value old, StringRef message) {
  Array holds = get(old);
  std::optional<Size> known = holds.getRank() ? std::nullopt : evaluator.evaluate(holds);
  bool isSure = isa<func::FuncOp>(b.getBlock()->getParentOp()) && known && !known->runtime;
  if (isSure && !known->bound)
    refuse(message);
  if (!known || known->runtime || !known->bound)
    assertAll(holds, message);
}

bool Importer::importControl(Operation *op) {
  StringRef name = op->getName().getStringRef();
  auto isHlo = [&](StringRef mnemonic) {
    return name.split('.').second == mnemonic &&
           (name.starts_with("hlo.") || name.starts_with("stablehlo."));
  };
  auto defineAll = [&](const Values &results) {
    if (results.size() != op->getNumResults())
      refuse("expected ", op->getNumResults(), " value(s) from the region, found ", results.size());
    values.map(op->getResults(), results);
  };
  auto regions = llvm::to_vector(llvm::make_pointer_range(op->getRegions()));
  auto calls = [&](StringRef target) {
    return hlo::getAllAttributes(op).get("call_target_name") == b.getStringAttr(target);
  };
  if (isa<scf::ForOp>(op)) {
    importFor(op);
  } else if (isa<scf::ForallOp>(op)) {
    importForall(op);
  } else if (isa<scf::WhileOp>(op)) {
    importWhile(op);
  } else if (isHlo("while")) {
    importHloWhile(op);
  } else if ((isa<scf::IfOp>(op) || isHlo("if") || isHlo("case")) && op->getNumOperands() == 1) {
    defineAll(buildBranches(values.lookup(op->getOperand(0)), regions));
  } else if (auto choice = dyn_cast<scf::IndexSwitchOp>(op)) {
    Array key = get(choice.getArg()), number = array::full(b, {}, b.getI32Type(), 0);
    for (auto [place, label] : llvm::enumerate(choice.getCases()))
      number = select(eq(key, key.likeBits(label)), double(place + 1), number);
    defineAll(buildBranches(number, regions));
  } else if (isa<scf::ExecuteRegionOp>(op) && op->hasAttr(kernel::kTilesAttr)) {
    importTiles(op);
  } else if (isa<scf::ExecuteRegionOp, shape::AssumingOp>(op) && regions[0]->hasOneBlock()) {
    defineAll(import(regions[0]->front(), {}));
  } else if (isHlo("fusion") && regions.size() == 1 && regions[0]->hasOneBlock() &&
             !op->isRegistered()) {
    defineAll(import(regions[0]->front(), lookup(op->getOperands())));
  } else if (auto assertion = dyn_cast<cf::AssertOp>(op)) {
    importAssertion(assertion.getArg(), assertion.getMsg());
  } else if (auto constraint = dyn_cast<shape::CstrRequireOp>(op)) {
    importAssertion(constraint.getPred(), constraint.getMsg());
    values.map(constraint.getResult(), get(constraint.getPred()));
  } else if (isHlo("custom_call") && calls(hlo::kAssertionTarget) && op->getNumOperands() > 0) {
    auto message = op->getAttrOfType<StringAttr>(hlo::kAssertionMessageAttr);
    std::string text = message ? message.str() : "an assertion fails";
    for (auto [number, shown] : llvm::enumerate(op->getOperands().drop_front()))
      if (size_t place = text.find("{" + std::to_string(number) + "}"); place != text.npos) {
        Size size = getList(shown).front();
        text.replace(place, text.find('}', place) + 1 - place,
                     size.runtime ? "?" : std::to_string(size.bound));
      }
    importAssertion(op->getOperand(0), text);
  } else {
    return false;
  }
  return true;
}

} // namespace hlogpu::import
