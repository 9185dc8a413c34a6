// The rules and the syntax of the ops that apply a computation to elements.

#include "Assembly.h"
#include "Checker.h"

#include "mlir/IR/Builders.h"

#include "mlir/IR/Matchers.h"

using namespace mlir;
using namespace hlogpu;
using namespace hlogpu::hlo;

Operation *hlo::getSoleCombiner(Region &body) {
  Block &block = body.front();
  Operation &op = block.front();
  bool isSole = llvm::hasNItems(block, 2) && op.hasTrait<Elementwise>() &&
                block.getNumArguments() == 2 &&
                llvm::equal(op.getOperands(), block.getArguments()) &&
                llvm::equal(block.back().getOperands(), op.getResults());
  return isSole ? &op : nullptr;
}

bool hlo::ignoresPadding(ReduceWindowOp op) {
  Operation *combiner = getSoleCombiner(op.getBody());
  Value init = op.getInitValues()[0];
  return isa_and_nonnull<MaxOp, MinOp, AndOp, OrOp>(combiner) ||
         (isa_and_nonnull<AddOp>(combiner) &&
          (matchPattern(init, m_AnyZeroFloat()) || matchPattern(init, m_Zero())));
}

void hlo::buildCombiner(Region &body, Location loc, StringRef combiner, Type element) {
  OpBuilder builder(loc.getContext());
  Type scalar = getScalarType(element);
  Block *block = builder.createBlock(&body, {}, {scalar, scalar}, {loc, loc});
  Operation *op =
      builder.create(loc, builder.getStringAttr(combiner), block->getArguments(), scalar);
  ReturnOp::create(builder, loc, op->getResults());
}

void hlo::sinkConstants(Region &region) {
  // While it is parsed the region has no parent, so it cannot be asked what it contains.
  DenseSet<Operation *> inside;
  region.walk([&](ConstantOp constant) { inside.insert(constant); });
  region.walk([&](Operation *user) {
    for (OpOperand &use : user->getOpOperands())
      if (auto constant = use.get().getDefiningOp<ConstantOp>();
          constant && !inside.contains(constant))
        use.set(OpBuilder(user).clone(*constant)->getResult(0));
  });
}

/// What `reduce` and `reduce_window` ask of their operands and their body.
template <typename Adaptor>
static bool checkReduction(Checker &check, Adaptor op, Shape &shape) {
  if (op.getOperands().size() % 2 != 0)
    return check.fail("has ", op.getOperands().size(),
                      " operands, expected one initial value per input");
  SmallVector<Type> scalars = getPromotedTypes(op.getInputs(), op.getRegions());
  return check.sameShapes(op.getInputs(), shape) &&
         check.types("initial value", op.getInitValues().getTypes(),
                     getScalarTypes(op.getInputs())) &&
         check.region("body", op.getBody(), twice(scalars), scalars);
}

bool ReduceOp::infer(Checker &check, Adaptor op) {
  Shape shape;
  return checkReduction(check, op, shape) &&
         check.dimensions("dimensions", op.getDimensions(), shape.size()) &&
         check.yieldsEach(dropDims(shape, op.getDimensions()),
                          getPromotedTypes(op.getInputs(), op.getRegions()));
}

ParseResult ReduceOp::parse(OpAsmParser &parser, OperationState &state) {
  SMLoc loc = parser.getCurrentLocation();
  SmallVector<Operand> operands;
  SmallVector<Operand> inits;
  StringRef combiner;
  DenseI64ArrayAttr dimensions;
  FunctionType type;
  if (parser.parseCommaSeparatedList([&] {
        return failure(parser.parseLParen() || parser.parseOperand(operands.emplace_back()) ||
                       parser.parseKeyword("init") || parser.parseColon() ||
                       parser.parseOperand(inits.emplace_back()) || parser.parseRParen());
      }) ||
      (!parser.parseOptionalKeyword("applies") && parser.parseKeyword(&combiner)) ||
      parser.parseKeyword("across") || parser.parseKeyword("dimensions") || parser.parseEqual() ||
      parser.parseCustomAttributeWithFallback(dimensions) ||
      parser.parseOptionalAttrDict(state.attributes) || parser.parseColonType(type))
    return failure();
  operands.append(inits);
  if (parser.resolveOperands(operands, type.getInputs(), loc, state.operands))
    return failure();
  state.getOrAddProperties<Properties>().dimensions = dimensions;
  state.addTypes(type.getResults());
  Region &body = *state.addRegion();

  if (!combiner.empty()) {
    // Whatever its prefix, StableHLO's too, the name means an op of this dialect.
    std::string name = ("hlo." + combiner.split('.').second).str();
    auto info = RegisteredOperationName::lookup(name, parser.getContext());
    if (!info || !info->hasTrait<Elementwise>() || !isa<TensorType>(type.getInput(0)) ||
        !isTensorOf(getScalarType(type.getInput(0)), ~0U))
      return parser.emitError(loc) << "cannot apply '" << combiner << "' to " << type.getInput(0);
    buildCombiner(body, state.location, name, type.getInput(0));
    return success();
  }

  // Each pair is an accumulator and its new element.
  std::array<SmallVector<OpAsmParser::Argument>, 2> arguments;
  if (parser.parseKeyword("reducer"))
    return failure();
  while (succeeded(parser.parseOptionalLParen()))
    if (parser.parseArgument(arguments[0].emplace_back(), /*allowType=*/true) ||
        parser.parseComma() ||
        parser.parseArgument(arguments[1].emplace_back(), /*allowType=*/true) ||
        parser.parseRParen())
      return failure();
  arguments[0].append(arguments[1]);
  if (parser.parseRegion(body, arguments[0]))
    return failure();
  sinkConstants(body);
  return success();
}

void ReduceOp::print(OpAsmPrinter &printer) {
  size_t count = getInputs().size();
  llvm::interleaveComma(llvm::seq(count), printer, [&](size_t i) {
    printer << '(' << getInputs()[i] << " init: " << getInitValues()[i] << ')';
  });
  Operation *combiner = getSoleCombiner(getBody());
  if (combiner && !combiner->getAttrs().empty())
    combiner = nullptr;
  if (combiner)
    printer << " applies " << combiner->getName();
  printer << " across dimensions = [" << getDimensions() << ']';
  printer.printOptionalAttrDict((*this)->getAttrs(), {getDimensionsAttrName()});
  printer << " : ";
  printer.printFunctionalType(*this);
  if (combiner)
    return;
  printer.printNewline();
  printer << " reducer";
  for (size_t i : llvm::seq(count)) {
    printer << '(';
    printer.printRegionArgument(getBody().getArgument(i));
    printer << ", ";
    printer.printRegionArgument(getBody().getArgument(count + i));
    printer << ") ";
  }
  printer.printRegion(getBody(), /*printEntryBlockArgs=*/false);
}

static bool slideAll(Checker &check, Shape &shape, const Window &window) {
  return llvm::all_of(llvm::seq(shape.size()), [&](size_t i) {
    return check.atLeast("the window's size", window[i].size, 1) &&
           check.slide(shape[i], window[i]);
  });
}

static Window getWindowOf(ReduceWindowOp::Adaptor op) {
  return makeWindow(op.getWindowDimensions().size(), op.getWindowDimensions(),
                    op.getWindowStridesAttr(), op.getPaddingAttr(), op.getBaseDilationsAttr(),
                    op.getWindowDilationsAttr());
}

Window ReduceWindowOp::getWindow() { return getWindowOf(*this); }

bool ReduceWindowOp::infer(Checker &check, Adaptor op) {
  Shape shape;
  return checkReduction(check, op, shape) &&
         check.windowAttributes(shape.size(),
                                {op.getWindowDimensionsAttr(), op.getWindowStridesAttr(),
                                 op.getBaseDilationsAttr(), op.getWindowDilationsAttr()},
                                op.getPaddingAttr()) &&
         slideAll(check, shape, getWindowOf(op)) &&
         check.yieldsEach(shape, getPromotedTypes(op.getInputs(), op.getRegions()));
}

static Window getWindowOf(SelectAndScatterOp::Adaptor op) {
  return makeWindow(getShape(op.getOperand()).size(), op.getWindowDimensions().value_or(Dims()),
                    op.getWindowStridesAttr(), op.getPaddingAttr());
}

Window SelectAndScatterOp::getWindow() { return getWindowOf(*this); }

bool SelectAndScatterOp::infer(Checker &check, Adaptor op) {
  Shape windows = getShape(op.getOperand());
  Type element = getElement(op.getOperand());
  Type scalar = getScalarType(element);
  return check.windowAttributes(windows.size(),
                                {op.getWindowDimensionsAttr(), op.getWindowStridesAttr()},
                                op.getPaddingAttr()) &&
         slideAll(check, windows, getWindowOf(op)) &&
         check.type("the source", op.getSource().getType(), getTensorType(windows, element)) &&
         check.scalar("the initial value", op.getInitValue(), element) &&
         check.region("select", op.getSelect(), twice(scalar),
                      getScalarType(getPredType(element))) &&
         check.region("scatter", op.getScatter(), twice(scalar), scalar) &&
         check.yields(getShape(op.getOperand()), element);
}

bool MapOp::infer(Checker &check, Adaptor op) {
  Shape shape;
  if (!check.sameShapes(op.getInputs(), shape))
    return false;
  Type element = check.getChosenElement(getElement(op.getInputs().front()));
  return check.region("computation", op.getComputation(), getScalarTypes(op.getInputs()),
                      getScalarType(element)) &&
         check.yields(shape, element);
}

int64_t SortOp::getSortedDimension() {
  auto dim = static_cast<int64_t>(getDimension());
  return dim < 0 ? dim + std::ssize(getShape(getInputs().front())) : dim;
}

bool SortOp::infer(Checker &check, Adaptor op) {
  Shape shape;
  SmallVector<Type> pairs;
  for (Type scalar : getScalarTypes(op.getInputs()))
    pairs.append(2, scalar);
  auto dim = static_cast<int64_t>(op.getDimension());
  if (!check.sameShapes(op.getInputs(), shape) ||
      !check.within("the dimension", dim, -std::ssize(shape), std::ssize(shape) - 1))
    return false;
  if (IntegerAttr limit = op.getLimitAttr()) {
    Dim &sorted = shape[dim < 0 ? dim + std::ssize(shape) : dim];
    if (!check.within("the limit", limit.getInt(), 0, sorted.size))
      return false;
    sorted.size = limit.getInt();
  }
  return check.region("comparator", op.getComparator(), pairs,
                      getScalarType(getPredType(pairs.front()))) &&
         check.yieldsEach(shape, op.getInputs());
}

bool TopKOp::infer(Checker &check, Adaptor op) {
  Shape shape = getShape(op.getOperand());
  int64_t k = op.getKAttr().getInt();
  if (!check.atLeast("the operand's rank", std::ssize(shape), 1) ||
      !check.within("k", k, 0, shape.back().size))
    return false;
  shape.back().size = k;
  return check.yields({getTensorType(shape, getElement(op.getOperand())),
                       getTensorType(shape, IntegerType::get(check.getContext(), 32))});
}

LogicalResult ScanOp::verifyRegions() {
  Checker check(*this);
  if (!check.atLeast("the number of results", getNumResults(), std::ssize(getInits())) ||
      !check.types("carry result", getCarries().getTypes(), getInits().getTypes()))
    return failure();
  int64_t axis = getDimensionAttr().getInt();
  std::optional<int64_t> steps;
  auto getStepTypes = [&](ValueRange scanned, SmallVector<Type> &types) {
    for (Value value : scanned) {
      Shape shape = getShape(value);
      if (!check.dimensions("dimension", axis, shape.size()) ||
          !check.equal("the scanned size", shape[axis].size, steps.value_or(shape[axis].size)))
        return false;
      steps = shape[axis].size;
      types.push_back(getTensorType(dropDims(shape, axis), getElement(value)));
    }
    llvm::append_range(types, getInits().getTypes());
    return true;
  };
  SmallVector<Type> arguments;
  SmallVector<Type> results;
  return success(getStepTypes(getInputs(), arguments) && getStepTypes(getOutputs(), results) &&
                 (steps || check.fail("needs an input or an output to count its steps")) &&
                 check.region("body", getBody(), arguments, results));
}

/// The results are one tensor like the operand and `statistics` with one entry per feature.
template <typename Adaptor>
static bool inferBatchNorm(Checker &check, Adaptor op, ValueRange perFeature, unsigned statistics) {
  Shape shape = getShape(op.getOperand());
  Type element = getElement(op.getOperand());
  int64_t feature = op.getFeatureIndexAttr().getInt();
  if (!check.dimensions("feature_index", feature, shape.size()))
    return false;
  Type features = getTensorType(shape[feature], element);
  SmallVector<Type> results{getTensorType(shape, element)};
  results.append(statistics, features);
  return llvm::all_of(perFeature.getTypes(),
                      [&](Type type) { return check.type("an operand", type, features); }) &&
         check.yields(results);
}

bool BatchNormInferenceOp::infer(Checker &check, Adaptor op) {
  return inferBatchNorm(check, op, op.getOperands().drop_front(), 0);
}

bool BatchNormTrainingOp::infer(Checker &check, Adaptor op) {
  return inferBatchNorm(check, op, op.getOperands().drop_front(), 2);
}

bool BatchNormGradOp::infer(Checker &check, Adaptor op) {
  return check.type("grad_output", op.getGradOutput().getType(), op.getOperand().getType()) &&
         inferBatchNorm(check, op, op.getOperands().drop_front().drop_back(), 2);
}
