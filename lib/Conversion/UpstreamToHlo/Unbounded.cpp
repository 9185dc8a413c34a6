// StableHLO's ops on tensors whose sizes have no bounds yet, and those that take sizes as operands.
// They are unknown ops in generic form, so nothing about them has been verified.

#include "Importer.h"

#include "HloGpu/Conversion/StableHloToHlo.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/IR/Verifier.h"

using namespace mlir;
using namespace hlogpu::hlo;

namespace hlogpu::import {

/// The types that the op's operands give its results, with the elements that it declares.
static SmallVector<Type> inferTypes(Operation *op) {
  auto inference = dyn_cast<InferTypeOpInterface>(op);
  SmallVector<Type> types;
  if (!inference)
    refuse(op->getLoc(), "cannot tell the sizes of the results of '", op->getName(), "'");
  // Inference takes for granted what this checks: the kinds of the operands and attributes.
  if (failed(op->getName().verifyInvariants(op)) ||
      failed(inference.inferReturnTypes(op->getContext(), op->getLoc(), op->getOperands(),
                                        op->getRawDictionaryAttrs(), op->getPropertiesStorage(),
                                        op->getRegions(), types)))
    refuse(op->getLoc());
  if (types.size() != op->getNumResults())
    refuse(op->getLoc(), "expected ", types.size(), " result(s), found ", op->getNumResults());
  for (auto [type, declared] : llvm::zip_equal(types, op->getResultTypes()))
    if (isa<RankedTensorType>(type) && isa<TensorType>(declared))
      type = getTensorType(getShape(type), getElementTypeOrSelf(declared));
  return types;
}

/// An op with the regions of `like`. Without `types`, they follow from the operands.
Values Importer::create(Operation *like, StringRef name, ValueRange operands,
                        const NamedAttrList &attributes, TypeRange types) {
  OperationState state(b.getLoc(), ("stablehlo." + name).str(), operands, types, attributes);
  for (Type declared : llvm::drop_begin(like->getResultTypes(), types.size()))
    state.addTypes(isValueType(declared)       ? declared
                   : isa<TensorType>(declared) ? getScalarType(importElement(b.getLoc(), declared))
                                               : Type(TupleType::get(b.getContext())));
  for (Region &region : like->getRegions())
    region.cloneInto(state.addRegion(), values);
  FailureOr<Values> results = convertStableHloOp(b.create(state));
  if (failed(results))
    refuse(b.getLoc());
  if (like->getNumResults() == 0)
    return {};
  Operation *op = results->front().getDefiningOp();
  if (types.empty() && !llvm::all_of(like->getResultTypes(), isValueType))
    for (auto [result, type] : llvm::zip_equal(op->getResults(), inferTypes(op)))
      result.setType(type);
  // The regions may call functions, which this op is too far from to find.
  if (op && failed(verify(op, /*verifyRecursively=*/false)))
    refuse(b.getLoc());
  return *results;
}

void Importer::importDynamicSlice(Operation *op) {
  Array x = get(op->getOperand(0)), starts = get(op->getOperand(1));
  Sizes strides = getList(op->getOperand(3));
  auto declared = dyn_cast<RankedTensorType>(op->getResult(0).getType());
  if (starts.getSizes() != Ints(x.getRank()) || std::ssize(strides) != x.getRank() ||
      get(op->getOperand(2)).getSizes() != starts.getSizes() || !declared ||
      declared.getRank() != x.getRank())
    refuse("expected a start, a limit and a stride for each dimension");
  Box box{{}, {}, strides};
  for (auto [dim, stride] : llvm::enumerate(strides)) {
    if (stride.runtime || stride.bound < 1)
      refuse("expected constant, positive strides");
    Array start = starts.at(0, int64_t(dim)).convert(b.getI64Type());
    Array limit = get(op->getOperand(2)).at(0, int64_t(dim)).convert(b.getI64Type());
    box.starts.push_back(start);
    if (!declared.isDynamicDim(dim)) {
      box.sizes.push_back({declared.getDimSize(dim)});
      continue;
    }
    // JAX's `dynamic_slice` adds the sizes to starts that only a run knows.
    Value limits = values.lookup(op->getOperand(2));
    auto sum = limits.getDefiningOp<AddOp>();
    Size length;
    if (sum && sum.getLhs() == values.lookup(op->getOperand(1))) {
      length = require(evaluator.evaluate(sum.getRhs(), int64_t(dim)));
    } else {
      Size first = require(evaluator.evaluate(start));
      length = add(require(evaluator.evaluate(limit)), multiply(first, {-1}));
    }
    if (stride.bound > 1) {
      length = add(length, {stride.bound - 1});
      length = {length.bound / stride.bound,
                length.runtime ? Value(Array(b, length.runtime) / double(stride.bound)) : Value()};
    }
    box.sizes.push_back(length);
  }
  define(op->getResult(0), extract(x, box), box.sizes);
}

void Importer::importDynamicGather(Operation *op, NamedAttrList &attributes) {
  Sizes slice = getList(op->getOperand(2)), shape = getShape(op->getOperand(0));
  auto isWholeOrFixed = [](Size size, Size whole) {
    return !size.runtime || size.bound == whole.bound;
  };
  if (llvm::all_of_zip(slice, shape, isWholeOrFixed)) {
    attributes.set("slice_sizes", b.getDenseI64ArrayAttr(getBounds(slice)));
    return values.map(op->getResult(0),
                      create(op, "gather", lookup(op->getOperands().drop_back()), attributes)[0]);
  }
  // JAX writes `x[1:]` as a gather of one slice.
  auto roles = dyn_cast_or_null<GatherDimensionNumbersAttr>(attributes.get("dimension_numbers"));
  Array starts = get(op->getOperand(1)).convert(b.getI64Type());
  if (!roles || slice.size() != shape.size() || roles.getIndexVectorDim() != 0 ||
      starts.getSizes() != Ints(std::ssize(roles.getStartIndexMap())))
    refuse("cannot gather several slices of a run-time size; give exact --shapes");
  Box box{{}, slice, Sizes(slice.size(), Size{1})};
  Sizes kept;
  for (auto [dim, size, whole] : llvm::enumerate(slice, shape)) {
    Ints map = roles.getStartIndexMap();
    size_t place = llvm::find(map, int64_t(dim)) - map.begin();
    Array room = toArray(b, whole, b.getI64Type()) - toArray(b, size, b.getI64Type());
    box.starts.push_back(place == map.size()
                             ? room.like(0)
                             : max(min(starts.at(0, int64_t(place)), room), room.like(0)));
    if (!llvm::is_contained(roles.getCollapsedSliceDims(), int64_t(dim)))
      kept.push_back(size);
  }
  define(op->getResult(0), extract(get(op->getOperand(0)), box).reshape(getBounds(kept)), kept);
}

bool Importer::importDynamic(Operation *op, NamedAttrList &attributes) {
  StringRef name = op->getName().stripDialect();
  if (op->getNumResults() != 1 || !isa<TensorType>(op->getResult(0).getType()) ||
      !llvm::all_of(op->getOperandTypes(), llvm::IsaPred<TensorType>))
    return false;
  Value result = op->getResult(0);
  OperandRange old = op->getOperands();
  auto is = [&](StringRef wanted, size_t operands) {
    return name == wanted && old.size() == operands;
  };
  // Says the op by one on static tensors, whose result then gets these sizes.
  auto restate = [&](StringRef plain, ValueRange inputs, const Sizes &sizes) {
    Array zero = array::full(b, {}, importElement(b.getLoc(), result.getType()), 0);
    Type type = fill(zero, sizes).getType();
    define(result,
           {b, create(op, plain, llvm::to_vector_of<Value>(get(inputs)), attributes, type)[0]},
           sizes);
  };
  auto getDeclared = [&](Value list) {
    auto type = dyn_cast<RankedTensorType>(result.getType());
    return type && type.hasStaticShape()
               ? llvm::map_to_vector(type.getShape(), [](int64_t size) { return Size{size}; })
               : getList(list);
  };

  if (is("dynamic_broadcast_in_dim", 2)) {
    restate("broadcast_in_dim", old[0], getDeclared(old[1]));
  } else if (is("dynamic_iota", 1)) {
    restate("iota", {}, getDeclared(old[0]));
  } else if (is("dynamic_reshape", 2) && get(old[1]).getRank() == 1) {
    Sizes sizes = getDeclared(old[1]);
    define(result, reshape(old[0], sizes), sizes);
  } else if (is("dynamic_pad", 5)) {
    Sizes sizes, interior = getList(old[4]);
    if (llvm::any_of(interior, std::mem_fn(&Size::runtime)))
      refuse("expected constant amounts of padding between the elements");
    Array padded = pad(get(old[0]), getShape(old[0]), get(old[1]), getList(old[2]), getList(old[3]),
                       getBounds(interior), sizes);
    define(result, padded, sizes);
  } else if (is("real_dynamic_slice", 4)) {
    importDynamicSlice(op);
  } else if (is("dynamic_gather", 3)) {
    importDynamicGather(op, attributes);
  } else if (is("dynamic_conv", 3)) {
    Sizes padding = getList(old[2]);
    if (padding.size() % 2 || llvm::any_of(padding, std::mem_fn(&Size::runtime)))
      refuse("expected pairs of paddings that are the same for all sizes; give exact --shapes");
    auto type = RankedTensorType::get({std::ssize(padding) / 2, 2}, b.getI64Type());
    attributes.set("padding", DenseIntElementsAttr::get(type, getBounds(padding)));
    values.map(result, create(op, "convolution", lookup(old.drop_back()), attributes)[0]);
  } else if (!op->isRegistered() && !old.empty() &&
             (broadcastsOperands(b.getContext(), name) ||
              (name == "bitcast_convert" && cast<ShapedType>(result.getType()).hasRank() &&
               get(old[0]).getRank() == cast<ShapedType>(result.getType()).getRank()))) {
    // The dimensions line up at their ends, and those of one element stretch.
    Sizes sizes;
    for (Value operand : old) {
      Sizes own = getShape(operand);
      sizes.insert(sizes.begin(), std::max(sizes.size(), own.size()) - sizes.size(), Size{1});
      for (auto [size, other] : llvm::zip(llvm::reverse(sizes), llvm::reverse(own)))
        size = size.bound == 1 && !size.runtime ? other : size;
    }
    restate(name, old, sizes);
  } else {
    return false;
  }
  return true;
}

/// Its operands are the inputs, as many initial values, and five lists that describe the window.
void Importer::importDynamicWindow(Operation *op, FlatSymbolRefAttr combiner) {
  size_t count = op->getNumResults();
  if (!combiner || count == 0 || op->getNumOperands() != 2 * count + 5)
    refuse("expected inputs, initial values, five lists and a computation");
  auto lists =
      llvm::map_to_vector(op->getOperands().take_back(5), [&](Value x) { return getList(x); });
  Sizes shape = getShape(op->getOperand(0)), &padding = lists[4];
  if (padding.size() != 2 * shape.size() || lists[0].size() != shape.size())
    refuse("expected a window with as many dimensions as the input");
  // A window that always reaches to one end, as that of a running sum does, may as well be longer.
  for (auto [dim, size, window] : llvm::enumerate(shape, lists[0])) {
    Size low = padding[2 * dim], high = padding[2 * dim + 1];
    if (!window.runtime && !low.runtime && !high.runtime)
      continue;
    if (window.bound != size.bound || low.bound + high.bound != size.bound - 1 ||
        (low.bound && high.bound))
      refuse("expected a window that is the same for all sizes; give exact --shapes");
    auto at = [&](Size x) { return toArray(b, x, b.getI32Type()); };
    assertAll(eq(at(window), at(size)) & eq(at(low.bound ? low : high) + 1, at(size)) &
                  eq(at(low.bound ? high : low), 0),
              "a window of a run-time size does not reach to the end of its input");
  }
  NamedAttrList attributes;
  for (auto [name, list] : llvm::zip(
           std::array{"window_dimensions", "window_strides", "base_dilations", "window_dilations"},
           lists)) {
    if (&list != lists.begin() && llvm::any_of(list, std::mem_fn(&Size::runtime)))
      refuse("expected constant strides and dilations");
    attributes.set(name, b.getDenseI64ArrayAttr(getBounds(list)));
  }
  attributes.set("padding", DenseIntElementsAttr::get(
                                RankedTensorType::get({std::ssize(shape), 2}, b.getI64Type()),
                                getBounds(padding)));
  Values operands = lookup(op->getOperands().take_front(2 * count));
  ValueRange inits = ValueRange(operands).take_back(count);
  OperationState state(b.getLoc(), ReduceWindowOp::getOperationName(), operands, inits.getTypes(),
                       attributes);
  {
    OpBuilder::InsertionGuard restore(b);
    Block *body = b.createBlock(state.addRegion());
    for (Value init : llvm::concat<Value>(inits, inits))
      body->addArgument(init.getType(), b.getLoc());
    ReturnOp::create(
        b, func::CallOp::create(b, combiner, inits.getTypes(), body->getArguments()).getResults());
  }
  Operation *windows = b.create(state);
  for (auto [result, type] : llvm::zip_equal(windows->getResults(), inferTypes(windows)))
    result.setType(type);
  values.map(op->getResults(), windows->getResults());
}

/// JAX says by custom calls what StableHLO has no dynamic op for.
bool Importer::importCustomCall(Operation *op, NamedAttrList &attributes) {
  auto target = dyn_cast_or_null<StringAttr>(attributes.get("call_target_name"));
  if (!target || op->getName().stripDialect() != "custom_call" || op->getNumOperands() == 0)
    return false;
  OperandRange old = op->getOperands();
  StringRef name = target.strref().split('.').second;
  auto shapes =
      dyn_cast_or_null<DenseIntElementsAttr>(attributes.erase("indices_of_shape_operands"));
  if (target == "stablehlo.dynamic_reduce_window") {
    auto callees = dyn_cast_or_null<ArrayAttr>(attributes.get("called_computations"));
    importDynamicWindow(op, callees && callees.size() == 1 ? dyn_cast<FlatSymbolRefAttr>(callees[0])
                                                           : nullptr);
  } else if (target == "stablehlo.dynamic_top_k" && old.size() == 2 && op->getNumResults() == 2) {
    Size k = getSize(old[1]);
    NamedAttrList options;
    options.set("k", b.getI64IntegerAttr(k.bound));
    for (auto [result, best] :
         llvm::zip_equal(op->getResults(), create(op, "top_k", lookup(old[0]), options))) {
      Sizes sizes = getShape(old[0]);
      sizes.back() = k;
      define(result, hideSizes(b, best), sizes);
    }
  } else if (shapes && shapes.size() == op->getNumResults() && old.size() >= op->getNumResults()) {
    SmallVector<Sizes> all;
    SmallVector<Type> types;
    for (auto [result, list] :
         llvm::zip_equal(op->getResults(), old.take_back(op->getNumResults()))) {
      Array zero = array::full(b, {}, importElement(b.getLoc(), result.getType()), 0);
      types.push_back(fill(zero, all.emplace_back(getList(list))).getType());
    }
    Values results =
        create(op, "custom_call", lookup(old.drop_back(types.size())), attributes, types);
    for (auto [result, made, sizes] : llvm::zip_equal(op->getResults(), results, all))
      define(result, {b, made}, sizes);
  } else if (target.strref().starts_with("mhlo.") && broadcastsOperands(b.getContext(), name) &&
             op->getNumResults() == 1) {
    Type type = get(old[0]).getType();
    define(op->getResult(0),
           {b, create(op, name, llvm::to_vector_of<Value>(get(old)), {}, type)[0]},
           getShape(old[0]));
  } else {
    return false;
  }
  return true;
}

void Importer::importStableHlo(Operation *op) {
  NamedAttrList attributes = getAllAttributes(op);
  if (importCustomCall(op, attributes) || importDynamic(op, attributes))
    return;
  if (op->isRegistered() && isa<HloDialect>(op->getDialect())) {
    b.clone(*op, values);
    return;
  }
  Values results = create(op, op->getName().stripDialect(), lookup(op->getOperands()), attributes);
  values.map(op->getResults(), results);
}

} // namespace hlogpu::import
