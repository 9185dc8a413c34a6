#include "Retyper.h"

using namespace mlir;
using namespace hlogpu;

void hlogpu::updateSignature(func::FuncOp function) {
  function.setFunctionType(FunctionType::get(function.getContext(),
                                             function.front().getArgumentTypes(),
                                             function.front().back().getOperandTypes()));
}

Values Retyper::getParts(ValueRange values) {
  Values all;
  for (Value value : values)
    all.append(changes(value.getType()) ? parts.at(value) : Values{value});
  return all;
}

Types Retyper::getAllPartTypes(TypeRange types) {
  Types all;
  for (Type type : types)
    all.append(getPartTypes(type));
  return all;
}

FailureOr<Values> Retyper::rebuild(Operation *op) {
  Operation *counterpart =
      b.insert(Operation::create(op->getLoc(), op->getName(), getAllPartTypes(op->getResultTypes()),
                                 getParts(op->getOperands()), op->getRawDictionaryAttrs(),
                                 op->getPropertiesStorage(), {}, op->getNumRegions()));
  if (auto scan = dyn_cast<hlo::ScanOp>(op))
    cast<hlo::ScanOp>(counterpart)
        .getProperties()
        .setOperandSegmentSizes({static_cast<int32_t>(getParts(scan.getInputs()).size()),
                                 static_cast<int32_t>(getParts(scan.getInits()).size())});
  for (auto [from, to] : llvm::zip_equal(op->getRegions(), counterpart->getRegions())) {
    to.takeBody(from);
    if (failed(convert(to.front())))
      return failure();
  }
  return Values(counterpart->getResults());
}

LogicalResult Retyper::convertOps(ArrayRef<Operation *> ops, SmallVector<Operation *> &replaced) {
  OpBuilder::InsertionGuard restore(b);
  auto anyChanges = [&](TypeRange types) {
    return llvm::any_of(types, [&](Type type) { return changes(type); });
  };
  for (Operation *op : ops) {
    if (!anyChanges(op->getOperandTypes()) && !anyChanges(op->getResultTypes())) {
      for (Region &region : op->getRegions())
        if (region.hasOneBlock() && failed(convert(region.front())))
          return failure();
      continue;
    }
    b.setInsertionPoint(op);
    b.setLoc(op->getLoc());
    FailureOr<Values> results = rewrite(op);
    if (failed(results))
      return failure();
    ArrayRef<Value> rest = *results;
    for (Value result : op->getResults()) {
      size_t count = getPartTypes(result.getType()).size();
      if (changes(result.getType()))
        parts[result] = Values(rest.take_front(count));
      else
        result.replaceAllUsesWith(rest.front());
      rest = rest.drop_front(count);
    }
    replaced.push_back(op);
  }
  return success();
}

static void eraseAll(ArrayRef<Operation *> ops) {
  for (Operation *op : llvm::reverse(ops))
    op->erase();
}

LogicalResult Retyper::convert(Block &block) {
  unsigned count = block.getNumArguments();
  for (BlockArgument old : llvm::to_vector(block.getArguments())) {
    Values &added = parts[old] = llvm::map_to_vector(getPartTypes(old.getType()), [&](Type type) {
      return Value(block.addArgument(type, old.getLoc()));
    });
    if (!changes(old.getType()))
      old.replaceAllUsesWith(added[0]);
  }
  SmallVector<Operation *> replaced;
  if (failed(convertOps(llvm::to_vector(llvm::make_pointer_range(block)), replaced)))
    return failure();
  eraseAll(replaced);
  block.eraseArguments(0, count);
  return success();
}

LogicalResult Retyper::convertPacked(func::FuncOp function,
                                     function_ref<Type(RankedTensorType)> getBoundaryType,
                                     function_ref<Values(array::Array, RankedTensorType)> unpack,
                                     function_ref<Value(ValueRange, RankedTensorType)> pack) {
  Block &body = function.front();
  auto ops = llvm::to_vector(llvm::make_pointer_range(body.without_terminator()));
  b.setInsertionPointToStart(&body);
  // The old ops still need the old types, so a placeholder takes over each argument's uses.
  SmallVector<Operation *> replaced;
  for (BlockArgument argument : body.getArguments()) {
    if (!changes(argument.getType()))
      continue;
    auto type = cast<RankedTensorType>(argument.getType());
    b.setLoc(argument.getLoc());
    replaced.push_back(hlo::ElidedConstantOp::create(b, type));
    argument.replaceAllUsesWith(replaced.back()->getResult(0));
    argument.setType(getBoundaryType(type));
    parts[replaced.back()->getResult(0)] = unpack({b, argument}, type);
  }
  if (failed(convertOps(ops, replaced)))
    return failure();

  b.setInsertionPoint(&body.back());
  for (OpOperand &result : body.back().getOpOperands()) {
    b.setLoc(result.get().getLoc());
    if (Type type = result.get().getType(); changes(type))
      result.set(pack(getParts(result.get()), cast<RankedTensorType>(type)));
  }
  eraseAll(replaced);
  updateSignature(function);
  return success();
}
