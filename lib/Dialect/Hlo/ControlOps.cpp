// The rules and the syntax of tuples, control flow, calls and collectives.

#include "Assembly.h"
#include "Checker.h"

using namespace mlir;
using namespace hlogpu::hlo;

bool TupleOp::infer(Checker &check, Adaptor op) {
  return check.yields(TupleType::get(check.getContext(), op.getVal().getTypes()));
}

bool GetTupleElementOp::infer(Checker &check, Adaptor op) {
  ArrayRef<Type> members = cast<TupleType>(op.getOperand().getType()).getTypes();
  return check.within("the index", op.getIndex(), 0, std::ssize(members) - 1) &&
         check.yields(members[op.getIndex()]);
}

LogicalResult FusionOp::verifyRegions() {
  return success(Checker(*this).region("body", getBody(), getOperandTypes(), getResultTypes()));
}

bool WhileOp::infer(Checker &check, Adaptor op) {
  TypeRange state = op.getInits();
  Type pred = getScalarType(IntegerType::get(check.getContext(), 1));
  return check.region("condition", op.getCond(), state, pred) &&
         check.region("body", op.getBody(), state, state) && check.yields(state);
}

// StableHLO has one list of types. Here the results' follow an arrow, and a region's arguments
// carry their own, where layouts or bounds make them differ from the operands'.
ParseResult WhileOp::parse(OpAsmParser &parser, OperationState &state) {
  SMLoc loc = parser.getCurrentLocation();
  SmallVector<OpAsmParser::Argument> arguments;
  SmallVector<Operand> inits;
  SmallVector<Type> types;
  if (parser.parseAssignmentList(arguments, inits) ||
      (!parser.parseOptionalColon() && parsePairwiseType(parser, types, state.types)) ||
      parser.resolveOperands(inits, types, loc, state.operands) ||
      parser.parseOptionalAttrDictWithKeyword(state.attributes))
    return failure();
  for (auto [argument, type] : llvm::zip_equal(arguments, types))
    argument.type = type;
  for (StringRef keyword : {"cond", "do"}) {
    SmallVector<OpAsmParser::Argument> own;
    if (parser.parseKeyword(keyword) ||
        parser.parseArgumentList(own, AsmParser::Delimiter::OptionalParen, /*allowType=*/true) ||
        parser.parseRegion(*state.addRegion(), own.empty() ? arguments : own))
      return failure();
  }
  return success();
}

void WhileOp::print(OpAsmPrinter &printer) {
  // The regions number their values from the same start, so one list of names serves both.
  printer << '(';
  llvm::interleaveComma(llvm::seq(getNumOperands()), printer, [&](unsigned i) {
    printer << getBody().getArgument(i) << " = " << getOperand(i);
  });
  printer << ')';
  if (getNumOperands() != 0) {
    printer << " : ";
    printPairwiseType(printer, *this, getOperandTypes(), getResultTypes());
  }
  printer.printOptionalAttrDictWithKeyword((*this)->getAttrs());
  for (auto [keyword, region] : llvm::zip_equal(std::array{" cond ", " do "}, getRegions())) {
    printer << keyword;
    if (!llvm::equal(region->getArgumentTypes(), getOperandTypes())) {
      printer << '(';
      llvm::interleaveComma(region->getArguments(), printer,
                            [&](BlockArgument argument) { printer.printRegionArgument(argument); });
      printer << ") ";
    }
    printer.printRegion(*region, /*printEntryBlockArgs=*/false);
  }
}

static LogicalResult verifyBranches(Operation *op, unsigned selectorWidth) {
  Checker check(op);
  return success(check.scalar("the selector", op->getOperand(0),
                              IntegerType::get(op->getContext(), selectorWidth)) &&
                 check.atLeast("the number of branches", op->getNumRegions(), 1) &&
                 llvm::all_of(op->getRegions(), [&](Region &branch) {
                   return check.region("branch", branch, {}, op->getResultTypes());
                 }));
}

LogicalResult IfOp::verifyRegions() { return verifyBranches(*this, 1); }
LogicalResult CaseOp::verifyRegions() { return verifyBranches(*this, 32); }

bool OptimizationBarrierOp::infer(Checker &check, Adaptor op) {
  return check.yields(op.getInputs().getTypes());
}

bool AddDependencyOp::infer(Checker &check, Adaptor op) {
  return check.yields(op.getOperand().getType());
}

bool DomainOp::infer(Checker &check, Adaptor op) { return check.yields(op.getOperand().getType()); }

void CustomCallOp::getEffects(SmallVectorImpl<MemoryEffects::EffectInstance> &effects) {
  if (!getHasSideEffect())
    return;
  effects.emplace_back(MemoryEffects::Read::get());
  effects.emplace_back(MemoryEffects::Write::get());
}

/// Each result is like its operand, except in the dimensions `resized`, where the size depends on
/// the number of devices.
static LogicalResult verifyCollective(Operation *op, ArrayRef<IntegerAttr> resized = {}) {
  Checker check(op);
  if (!check.atLeast("the number of inputs", op->getNumOperands(), 1))
    return failure();
  SmallVector<Type> expected(op->getOperandTypes());
  for (auto [type, result] : llvm::zip(expected, op->getResults())) {
    Shape shape = getShape(type);
    Shape found = getShape(result);
    for (IntegerAttr dim : resized) {
      if (dim && !check.dimensions("dimension", dim.getInt(), shape.size()))
        return failure();
      if (dim && found.size() == shape.size())
        shape[dim.getInt()] = found[dim.getInt()];
    }
    type = getTensorType(shape, getElementTypeOrSelf(type));
  }
  Type scalar = getScalarType(expected.front());
  return success(check.yields(expected) && llvm::all_of(op->getRegions(), [&](Region &region) {
                   return check.region("computation", region, twice(scalar), scalar);
                 }));
}

LogicalResult AllReduceOp::verifyRegions() { return verifyCollective(*this); }
LogicalResult CollectiveBroadcastOp::verifyRegions() { return verifyCollective(*this); }
LogicalResult CollectivePermuteOp::verifyRegions() { return verifyCollective(*this); }

LogicalResult ReduceScatterOp::verifyRegions() {
  return verifyCollective(*this, getScatterDimensionAttr());
}

LogicalResult AllGatherOp::verifyRegions() {
  return verifyCollective(*this, getAllGatherDimAttr());
}

LogicalResult AllToAllOp::verifyRegions() {
  return verifyCollective(*this, {getSplitDimensionAttr(), getConcatDimensionAttr()});
}

static bool inferId(Checker &check) {
  return check.yields({}, IntegerType::get(check.getContext(), 32, IntegerType::Unsigned));
}

bool ReplicaIdOp::infer(Checker &check, Adaptor) { return inferId(check); }
bool PartitionIdOp::infer(Checker &check, Adaptor) { return inferId(check); }

LogicalResult AsyncStartOp::verifyRegions() {
  return success(Checker(*this).region("body", getBody(), getOperandTypes(),
                                       getBody().front().back().getOperandTypes()));
}

bool AsyncUpdateOp::infer(Checker &check, Adaptor op) {
  return check.yields(op.getHandle().getType());
}

AsyncStartOp AsyncDoneOp::getStart() { return getAsyncStart(getHandle()); }

AsyncStartOp hlogpu::hlo::getAsyncStart(Value handle) {
  while (auto update = handle.getDefiningOp<AsyncUpdateOp>())
    handle = update.getHandle();
  return handle.getDefiningOp<AsyncStartOp>();
}

LogicalResult AsyncDoneOp::verify() {
  AsyncStartOp start = getStart();
  // A malformed start gets its own error.
  if (!start || !start.getBody().hasOneBlock() || start.getBody().front().empty())
    return success();
  return success(Checker(*this).yields(start.getBody().front().back().getOperandTypes()));
}
