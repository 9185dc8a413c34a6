// hlo-call-custom: calls of the targets that the runtime's user supplies.

#include "HloGpu/Dialect/Hlo/HloOps.h"
#include "HloGpu/Dialect/Library/LibraryOps.h"
#include "HloGpu/Transforms/Library/Passes.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/IR/TypeUtilities.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/Regex.h"

namespace hlogpu {
#define GEN_PASS_DEF_HLOCALLCUSTOM
#include "HloGpu/Transforms/Library/Passes.h.inc"
} // namespace hlogpu

using namespace mlir;
using namespace hlogpu;
using namespace hlogpu::hlo;

namespace {

using Numbers = SmallVector<int64_t>;

/// For each match of `pattern`, the numbers in its groups.
SmallVector<Numbers> findNumbers(StringRef text, StringRef pattern) {
  SmallVector<Numbers> found;
  llvm::Regex regex(pattern);
  for (SmallVector<StringRef> groups; regex.match(text, &groups);) {
    Numbers &numbers = found.emplace_back();
    for (StringRef group : llvm::drop_begin(groups))
      for (StringRef word : llvm::split(group, ','))
        if (int64_t number = 0; llvm::to_integer(word.trim("{ "), number))
          numbers.push_back(number);
    text = text.drop_front(groups[0].end() - text.begin());
  }
  return found;
}

/// An attribute of XLA's text that only this pass reads.
StringRef getText(CustomCallOp call, StringRef name) {
  auto kept = call->getAttrOfType<DictionaryAttr>(kTextAttrs);
  auto text = kept ? kept.getAs<StringAttr>(name) : nullptr;
  return text ? text.getValue() : "";
}

SmallVector<Numbers> getLayouts(ArrayAttr layouts) {
  SmallVector<Numbers> all;
  for (Attribute layout : layouts ? layouts.getValue() : ArrayRef<Attribute>()) {
    Numbers &numbers = all.emplace_back();
    if (auto dims = dyn_cast<DenseIntElementsAttr>(layout))
      for (const APInt &dim : dims)
        numbers.push_back(dim.getSExtValue());
  }
  return all;
}

/// Appends `written` to `types`, in the layouts that the target asks for, if it does.
LogicalResult addTypes(CustomCallOp call, TypeRange written, ArrayRef<Numbers> layouts,
                       SmallVector<Type> &types) {
  for (auto [index, type] : llvm::enumerate(written)) {
    auto tensor = dyn_cast<RankedTensorType>(type);
    if (!tensor || !tensor.hasStaticShape() ||
        (!tensor.getElementType().isInteger(1) &&
         tensor.getNumElements() * getBitWidth(tensor.getElementType()) % 8))
      return emitError(call.getLoc())
             << "cannot pass " << type << " to '" << call.getCallTargetName()
             << "', expected a static tensor of whole bytes";
    Numbers layout = index < layouts.size() ? layouts[index] : getLayout(type);
    if ((!layouts.empty() && layouts.size() != written.size()) ||
        (!layout.empty() && !std::ranges::is_permutation(layout, getLayout(type))))
      return emitError(call.getLoc()) << "the layouts of '" << call.getCallTargetName()
                                      << "' do not fit (" << written << ")";
    types.push_back(getTensorType(getShape(type), tensor.getElementType(), layout));
  }
  return success();
}

/// For each result, the operand that it updates in place, or -1.
FailureOr<Numbers> getAliases(CustomCallOp call, ArrayRef<Type> types) {
  // `{{1}: (2, {})}`, and StableHLO's `output_tuple_indices = [1], operand_index = 2`.
  SmallVector<Numbers> pairs =
      findNumbers(getText(call, "output_to_operand_aliasing"), R"(([0-9, ]*)\} *: *\(([^)}]*))");
  if (ArrayAttr listed = call.getOutputOperandAliasesAttr())
    pairs = findNumbers(llvm::formatv("{0}", listed).str(),
                        R"(output_tuple_indices = \[([^]]*)\], *operand_index = ([0-9]+))");
  Numbers aliases(call.getNumResults(), -1);
  for (const Numbers &pair : pairs) {
    size_t result = pair.size() == 2 ? pair[0] : 0, operand = pair.size() == 2 ? pair[1] : -1;
    if (pair.size() == 1)
      operand = pair[0];
    if (result >= aliases.size() || operand >= call.getNumOperands() ||
        types[operand] != types[call.getNumOperands() + result])
      return emitError(call.getLoc()) << "expected each alias of '" << call.getCallTargetName()
                                      << "' to join a result and an operand of one type";
    aliases[result] = int64_t(operand);
  }
  return aliases;
}

/// A flat tensor with the bytes of `type`, which no later pass changes.
RankedTensorType getPlainType(Type type) {
  Type element = getElementTypeOrSelf(type), plain = getRealType(element);
  if (!plain.isInteger(1) && (plain.isInteger() || getBitWidth(plain) < 16))
    plain = IntegerType::get(type.getContext(), std::max(8U, getBitWidth(plain)));
  return RankedTensorType::get(
      cast<ShapedType>(type).getNumElements() * getBitWidth(element) / getBitWidth(plain), plain);
}

/// The text of `backend_config`. A dictionary is printed as MLIR.
std::string getConfig(CustomCallOp call) {
  Attribute config = call.getBackendConfigAttr();
  if (auto text = dyn_cast_or_null<StringAttr>(config))
    return text.str();
  return config ? llvm::formatv("{0}", config).str() : "";
}

LogicalResult convert(CustomCallOp call) {
  SmallVector<Numbers> layouts = getLayouts(call.getOperandLayoutsAttr());
  if (layouts.empty())
    layouts = findNumbers(getText(call, "operand_layout_constraints"), R"(\](\{[0-9, ]*)?)");
  SmallVector<Type> types;
  if (failed(addTypes(call, call.getOperandTypes(), layouts, types)) ||
      failed(addTypes(call, call.getResultTypes(), getLayouts(call.getResultLayoutsAttr()), types)))
    return failure();
  FailureOr<Numbers> aliases = getAliases(call, types);
  if (failed(aliases))
    return failure();

  ImplicitLocOpBuilder b(call.getLoc(), call);
  SmallVector<Value> inputs;
  for (auto [input, type] : llvm::zip(call.getInputs(), types))
    inputs.push_back(BitcastOp::create(b, getPlainType(type), CopyOp::create(b, type, input)));
  ArrayRef<Type> resultTypes = ArrayRef(types).drop_front(inputs.size());
  auto plainTypes = llvm::to_vector_of<Type>(llvm::map_range(resultTypes, getPlainType));
  auto lowered = library::CustomCallOp::create(b, plainTypes, call.getCallTargetName(), inputs,
                                               getConfig(call), b.getTypeArrayAttr(types), *aliases,
                                               call.getHasSideEffect());
  for (auto [old, plain, type] :
       llvm::zip_equal(call.getResults(), lowered.getResults(), resultTypes))
    old.replaceAllUsesWith(CopyOp::create(b, old.getType(), BitcastOp::create(b, type, plain)));
  call.erase();
  return success();
}

struct HloCallCustom : hlogpu::impl::HloCallCustomBase<HloCallCustom> {
  using Base::Base;

  void runOnOperation() override {
    WalkResult result = getOperation().walk([&](CustomCallOp call) -> WalkResult {
      return llvm::is_contained(targets, call.getCallTargetName()) ? convert(call) : success();
    });
    if (result.wasInterrupted())
      signalPassFailure();
  }
};

} // namespace
