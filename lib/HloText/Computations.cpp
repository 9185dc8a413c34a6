#include "Computations.h"

#include "Values.h"

#include "HloGpu/Dialect/Hlo/HloOps.h"

#include "mlir/IR/IRMapping.h"

using namespace mlir;
using namespace hlogpu;
using namespace hlogpu::text;

/// A larger computation is copied into its first user only, and the others call it. Copies of
/// copies would otherwise grow exponentially.
constexpr size_t kMaxCopiedSize = 64;

Value text::adapt(StringRef place, const Twine &what, Value value, Type type, OpBuilder &builder,
                  Location loc) {
  requireShape(place, what, value.getType(), type);
  return value.getType() == type ? value : hlo::CopyOp::create(builder, loc, type, value);
}

SmallVector<Type> text::splitType(Type type) {
  // A tuple of one member stays, or it could not be told from that member.
  auto tuple = dyn_cast<TupleType>(type);
  return tuple && tuple.size() > 1 ? SmallVector<Type>(tuple.getTypes()) : SmallVector<Type>{type};
}

Computation &Computations::add(StringRef name, OwningOpRef<func::FuncOp> function, unsigned depth) {
  if (byName.contains(name))
    fail(name, "the computation '" + name + "' is defined twice");
  Computation &computation = all.emplace_back(Computation{.function = *function, .depth = depth});
  function->walk([&](Operation *) { ++computation.size; });
  // Only the entry may be @main, and which one that is may not be known yet.
  if (name.empty() || name == "main")
    function->setName(("computation." + Twine(all.size())).str());
  function->setPrivate();
  symbols.insert(function.release());
  if (!name.empty())
    byName[name] = &computation;
  return computation;
}

Computation &Computations::find(StringRef name) {
  Computation *computation = byName.lookup(name);
  if (!computation)
    fail(name, "no computation '" + name + "' is defined before this");
  return *computation;
}

static SmallVector<Value> adaptOperands(StringRef place, func::FuncOp callee, ValueRange operands,
                                        OpBuilder &builder, Location loc) {
  if (operands.size() != callee.getNumArguments())
    fail(place, "the number of operands is " + Twine(operands.size()) + ", but '" +
                    callee.getName() + "' expects " + Twine(callee.getNumArguments()));
  SmallVector<Value> adapted;
  for (auto [i, operand, type] : llvm::enumerate(operands, callee.getArgumentTypes()))
    adapted.push_back(adapt(place, "operand " + Twine(i) + " for '" + callee.getName() + "'",
                            operand, type, builder, loc));
  return adapted;
}

Value Computations::call(StringRef place, Computation &callee, ValueRange operands,
                         OpBuilder &builder, Location loc) {
  callee.isCalled = true;
  SmallVector<Value> arguments = adaptOperands(place, callee.function, operands, builder, loc);
  return func::CallOp::create(builder, loc, callee.function, arguments).getResult(0);
}

static SmallVector<Value> splitValue(Value value, OpBuilder &builder) {
  size_t count = splitType(value.getType()).size();
  if (count == 1)
    return {value};
  if (auto tuple = value.getDefiningOp<hlo::TupleOp>()) {
    SmallVector<Value> members = tuple.getVal();
    if (tuple->use_empty())
      tuple.erase();
    return members;
  }
  return llvm::map_to_vector(llvm::seq<uint32_t>(count), [&](uint32_t index) -> Value {
    return hlo::GetTupleElementOp::create(builder, value.getLoc(), value, index);
  });
}

void Computations::fillRegion(StringRef place, Computation &callee, Region &region,
                              bool splitsTuple, Value captured) {
  Block &body = callee.function.front();
  Location loc = body.back().getLoc();
  OpBuilder builder(loc.getContext());
  builder.createBlock(&region);
  SmallVector<Value> arguments;
  if (captured)
    arguments = adaptOperands(place, callee.function, captured, builder, loc);
  else
    for (BlockArgument argument : body.getArguments())
      arguments.push_back(region.addArgument(argument.getType(), argument.getLoc()));

  Value result;
  if (callee.isCopied && callee.size > kMaxCopiedSize) {
    result = call(place, callee, arguments, builder, loc);
  } else {
    callee.isCopied = true;
    IRMapping mapping;
    mapping.map(body.getArguments(), arguments);
    for (Operation &op : body.without_terminator())
      builder.clone(op, mapping);
    result = mapping.lookup(body.back().getOperand(0));
  }
  hlo::ReturnOp::create(builder, loc,
                        splitsTuple ? splitValue(result, builder) : SmallVector<Value>{result});
}

void Computations::finish(Computation &entry) {
  for (Computation &computation : all)
    if (computation.isCopied && !computation.isCalled && &computation != &entry)
      computation.function.erase();
  entry.function.setName("main");
  entry.function.setPublic();
}
