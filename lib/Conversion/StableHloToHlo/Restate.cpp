// Nothing is verified yet, so each function checks what it relies on. The verifier sees the rest
// in the ops that it builds.

#include "Restate.h"

#include "HloGpu/Transforms/ArrayBuilder.h"

#include "mlir/Transforms/RegionUtils.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringSwitch.h"

using namespace mlir;
using namespace hlogpu;
using array::Array;

namespace {

struct Call {
  array::Builder &b;
  StringRef name;
  SmallVector<Array> x;
  RankedTensorType type;
  DictionaryAttr attributes;

  Value fail(const Twine &expected) const {
    b.emitError() << "'" << name << "' expected " << expected;
    return nullptr;
  }
};

struct Rule {
  /// Negative for any number.
  int operands;
  Value (*build)(const Call &);
};

} // namespace

static Value broadcastTo(const Call &call, Array x, ArrayRef<int64_t> dims) {
  return hlo::BroadcastInDimOp::create(
      call.b, call.type.clone(call.type.getShape(), x.getElement()), x, dims);
}

/// NumPy's rule lines up the last dimensions, unless the op names others.
static Value restateBroadcasting(const Call &call) {
  OperationState state(call.b.getLoc(), ("hlo." + call.name.split('_').second).str());
  if (!state.name.hasTrait<hlo::Elementwise>())
    return call.fail("the name of an element-wise op");
  int64_t rank = call.type.getRank();
  auto named = call.attributes.getAs<DenseI64ArrayAttr>("broadcast_dimensions");
  for (Array x : call.x) {
    auto dims = llvm::to_vector(llvm::seq(std::max<int64_t>(0, rank - x.getRank()), rank));
    state.addOperands(
        broadcastTo(call, x, named && x.getRank() < rank ? named.asArrayRef() : ArrayRef(dims)));
  }
  state.addTypes(call.type);
  for (StringRef name : {"comparison_direction", "compare_type"})
    if (Attribute value = call.attributes.get(name))
      state.addAttribute(name, value);
  return call.b.create(state)->getResult(0);
}

static Value restateConjugate(const Call &call) {
  Array z = call.x[0];
  if (!isa<ComplexType>(z.getElement()))
    return z;
  Array real = array::apply<hlo::RealOp>(z);
  return array::apply<hlo::ComplexOp>(real, -array::apply<hlo::ImagOp>(z));
}

static Value restateInfinityTest(const Call &call) {
  if (!isa<FloatType>(call.x[0].getElement()))
    return call.fail("floats");
  // Some narrow types have no infinity to compare with.
  Array x = call.x[0].getElement().isF64() ? call.x[0] : call.x[0].convert(call.b.getF32Type());
  return eq(call.name == "is_inf" ? abs(x) : x, call.name == "is_neg_inf" ? -INFINITY : INFINITY);
}

static Value restateConstantLike(const Call &call) {
  auto value = call.attributes.getAs<TypedAttr>("value");
  if (!isa_and_nonnull<FloatAttr, IntegerAttr>(value) ||
      value.getType() != call.type.getElementType())
    return call.fail("a number of the result's type as its value");
  return hlo::ConstantOp::create(call.b, DenseElementsAttr::get(call.type, value));
}

/// `"bij,bjk->bik"`. Dimensions that only one operand has, and the result lacks, are summed first.
static Value restateEinsum(const Call &call) {
  auto config = call.attributes.getAs<StringAttr>("einsum_config");
  auto [given, wanted] = (config ? config.strref() : "").split("->");
  std::array names{given.split(',').first.str(), given.split(',').second.str()};
  auto isList = [](StringRef letters, int64_t rank) {
    return std::ssize(letters) == rank &&
           llvm::all_of(letters, [&](char c) { return llvm::isAlpha(c) && letters.count(c) == 1; });
  };
  if (!isList(names[0], call.x[0].getRank()) || !isList(names[1], call.x[1].getRank()) ||
      !isList(wanted, call.type.getRank()) ||
      !llvm::all_of(wanted, [&](char c) { return given.contains(c); }))
    return call.fail(
        "one letter for each dimension, with none twice in an array, as in 'ij,jk->ik'");

  std::array x{call.x[0], call.x[1]};
  for (size_t side : {0, 1}) {
    auto isAlone = [&](char c) { return !wanted.contains(c) && given.count(c) == 1; };
    auto dims = llvm::filter_to_vector(llvm::seq(x[side].getRank()),
                                       [&](int64_t dim) { return isAlone(names[side][dim]); });
    if (!dims.empty())
      x[side] = x[side].reduce(hlo::AddOp::getOperationName(),
                               array::full(call.b, {}, x[side].getElement(), 0), dims);
    std::erase_if(names[side], isAlone);
  }
  std::array<SmallVector<int64_t>, 2> batch, summed;
  std::string order;
  for (auto [dim, c] : llvm::enumerate(names[0]))
    if (size_t other = names[1].find(c); other != std::string::npos) {
      auto &lists = wanted.contains(c) ? batch : summed;
      lists[0].push_back(int64_t(dim));
      lists[1].push_back(int64_t(other));
      order.append(wanted.contains(c), c);
    }
  for (char c : names[0] + names[1])
    order.append(given.count(c) == 1, c);
  auto sizes =
      llvm::map_to_vector(order, [&](char c) { return call.type.getDimSize(wanted.find(c)); });
  auto numbers =
      call.b.getAttr<hlo::DotDimensionNumbersAttr>(batch[0], batch[1], summed[0], summed[1]);
  Array product =
      x[0].make<hlo::DotGeneralOp>(TypeRange(call.type.clone(sizes)), ValueRange{x[0], x[1]},
                                   ArrayRef(call.b.getNamedAttr("dot_dimension_numbers", numbers)));
  return product.transpose(
      llvm::map_to_vector(wanted, [&](char c) { return int64_t(order.find(c)); }));
}

static std::optional<Rule> findRule(StringRef name) {
  if (name.starts_with("broadcast_") && name != "broadcast_in_dim")
    return Rule{-1, restateBroadcasting};
  return llvm::StringSwitch<std::optional<Rule>>(name)
      .Case("conj", Rule{1, restateConjugate})
      .Case("constant_like", Rule{1, restateConstantLike})
      .Case("einsum", Rule{2, restateEinsum})
      .Cases({"is_inf", "is_neg_inf", "is_pos_inf"}, Rule{1, restateInfinityTest})
      .Default(std::nullopt);
}

bool hlogpu::isRestated(StringRef name) { return findRule(name).has_value(); }

bool hlogpu::takesSizes(StringRef name) {
  return llvm::is_contained({"dynamic_broadcast_in_dim", "dynamic_conv", "dynamic_gather",
                             "dynamic_iota", "dynamic_pad", "dynamic_reshape",
                             "real_dynamic_slice"},
                            name);
}

static bool isStatic(Type type) {
  auto tensor = dyn_cast<RankedTensorType>(type);
  return tensor && tensor.hasStaticShape() && hlo::isValueType(type);
}

FailureOr<Value> hlogpu::restate(Operation *op, DictionaryAttr attributes) {
  Rule rule = findRule(op->getName().stripDialect()).value();
  if (op->getNumResults() != 1 ||
      (rule.operands >= 0 && int(op->getNumOperands()) != rule.operands))
    return op->emitOpError() << "has " << op->getNumOperands() << " operand(s) and "
                             << op->getNumResults() << " result(s), which are not its numbers";
  for (Type type : llvm::concat<Type>(op->getOperandTypes(), op->getResultTypes()))
    if (!isStatic(type))
      return op->emitOpError() << "expected tensors of static shapes, found " << type;
  array::Builder b(op->getLoc(), op);
  auto type = cast<RankedTensorType>(op->getResult(0).getType());
  Value result =
      rule.build({b, op->getName().stripDialect(),
                  llvm::map_to_vector(op->getOperands(), [&](Value x) { return Array(b, x); }),
                  type, attributes});
  if (!result)
    return failure();
  if (result.getType() != type)
    return op->emitOpError() << "gives " << result.getType() << ", but its result is " << type;
  op->getResult(0).replaceAllUsesWith(result);
  op->erase();
  return result;
}

/// A captured value becomes one more input, which is that value everywhere, as its initial value or
/// its updates are. So whichever elements the combiner gets, it sees the value and hands it on.
Operation *hlogpu::passCapturedValues(Operation *op) {
  bool isScatter = isa<hlo::ScatterOp>(op), isMap = isa<hlo::MapOp>(op),
       isSort = isa<hlo::SortOp>(op);
  bool isReduction = isa<hlo::ReduceOp, hlo::ReduceWindowOp>(op);
  size_t count = isMap ? op->getNumOperands() : op->getNumResults();
  if (!(isScatter || isMap || isSort || isReduction) || op->getNumRegions() != 1 ||
      !op->getRegion(0).hasOneBlock())
    return op;
  llvm::SetVector<Value> captured;
  getUsedValuesDefinedAbove(op->getRegions(), captured);
  auto isScalar = [](Value x) {
    return isStatic(x.getType()) && cast<ShapedType>(x.getType()).getRank() == 0;
  };
  Block &body = op->getRegion(0).front();
  if (captured.empty() || !llvm::all_of(captured, isScalar) || count == 0 ||
      op->getNumResults() == 0 ||
      op->getNumOperands() != (isMap || isSort ? count : 2 * count + isScatter) ||
      body.getNumArguments() != (isMap ? count : 2 * count) ||
      !llvm::all_of(op->getOperandTypes(), isStatic) ||
      !llvm::all_of(op->getResultTypes(), isStatic))
    return op;

  array::Builder b(op->getLoc(), op);
  SmallVector<Value> operands(op->getOperands());
  SmallVector<Type> types(op->getResultTypes());
  for (Value value : captured) {
    Array x(b, value);
    auto spreadLike = [&](Value other) { return x.broadcast(Array(b, other).getSizes()); };
    if (isScatter || isReduction)
      operands.push_back(isScatter ? Value(spreadLike(operands.back())) : value);
    operands.insert(operands.begin() + count, spreadLike(operands.front()));
    if (!isMap) {
      types.push_back(cast<ShapedType>(types.front()).clone(x.getElement()));
      body.addArgument(value.getType(), op->getLoc());
    }
    // A comparator's arguments come in pairs.
    Value argument = body.insertArgument(isSort ? 2 * count : count, value.getType(), op->getLoc());
    replaceAllUsesInRegionWith(value, argument, op->getRegion(0));
    if (isScatter || isReduction)
      body.back().insertOperands(body.back().getNumOperands(), argument);
    ++count;
  }
  OperationState state(op->getLoc(), op->getName(), operands, types, op->getAttrs());
  state.addRegion()->takeBody(op->getRegion(0));
  Operation *wider = b.create(state);
  op->replaceAllUsesWith(wider->getResults().take_front(op->getNumResults()));
  op->erase();
  return wider;
}
