// Dialects that lend their names to the parsers of the hlo dialect.

#include "Bytecode/Bytecode.h"
#include "Restate.h"

#include "HloGpu/Conversion/StableHloToHlo.h"
#include "HloGpu/Dialect/Hlo/HloOps.h"
#include "HloGpu/Dialect/Hlo/Precision.h"

#include "mlir/IR/DialectImplementation.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringSwitch.h"

using namespace mlir;
using namespace hlogpu;

using Operands = SmallVector<OpAsmParser::UnresolvedOperand>;
using Parse = ParseResult (*)(OpAsmParser &, OperationState &);

/// Parses the text as that of the hlo op `name`.
static ParseResult parseAs(StringRef name, OpAsmParser &parser, OperationState &state) {
  state.name = OperationName(name, parser.getContext());
  return state.name.getRegisteredInfo()->getParseAssemblyFn()(parser, state);
}

static std::string getHloName(StringRef name) { return ("hlo." + name.split('.').second).str(); }

/// An op on sizes without bounds is no hlo op yet, so it keeps its name and gets the generic form.
static ParseResult parseSameName(OpAsmParser &parser, OperationState &state) {
  OperationName name = state.name;
  if (parseAs(getHloName(name.getStringRef()), parser, state))
    return failure();
  if (llvm::none_of(state.types, hlo::isUnbounded) &&
      llvm::none_of(ValueRange(state.operands).getTypes(), hlo::isUnbounded))
    return success();
  OwningOpRef<Operation *> parsed = Operation::create(state);
  // Nothing else takes the properties out of a state.
  std::destroy_at(&state);
  std::construct_at(&state, parsed.get()->getLoc(), name);
  state.addOperands(parsed.get()->getOperands());
  state.addTypes(parsed.get()->getResultTypes());
  state.attributes = hlo::getAllAttributes(parsed.get());
  for (Region &region : parsed.get()->getRegions())
    state.addRegion()->takeBody(region);
  return success();
}

/// Whether `text`, which ends in a zero byte, starts like `dense<"0x0100"> : tensor<2xi1>`.
static bool startsWithHexBooleans(const char *text) {
  constexpr StringLiteral start = "dense<\"0x";
  if (std::strncmp(text, start.data(), start.size()) != 0)
    return false;
  // The first of these closes the digits, and the second one follows the element type.
  for (int i = 0; i < 2 && text; ++i)
    text = std::strchr(text + 1, '>');
  return text && StringRef(text - 3, 3) == "xi1";
}

/// MLIR 22 writes long lists of booleans with one bit for each, and later versions, which JAX has,
/// with one byte. The number of digits tells which it is.
static ParseResult parseConstant(OpAsmParser &parser, OperationState &state) {
  if (parser.parseOptionalAttrDict(state.attributes))
    return failure();
  SMLoc loc = parser.getCurrentLocation();
  if (!startsWithHexBooleans(loc.getPointer()))
    return parseSameName(parser, state);

  std::string digits, bytes;
  RankedTensorType type;
  if (parser.parseKeyword("dense") || parser.parseLess() || parser.parseString(&digits) ||
      parser.parseGreater() || parser.parseColonType(type))
    return failure();
  if (digits.size() % 2 != 0 || !llvm::tryGetFromHex(StringRef(digits).drop_front(2), bytes) ||
      !type.hasStaticShape() || !type.getElementType().isInteger(1))
    return parser.emitError(loc, "expected pairs of hexadecimal digits and a static tensor of i1");
  ArrayRef<char> data(bytes.data(), bytes.size());
  DenseElementsAttr value;
  bool isSplat = false;
  if (std::ssize(data) == type.getNumElements())
    value = DenseElementsAttr::get(type, SmallVector<bool>(data.begin(), data.end()));
  else if (DenseElementsAttr::isValidRawBuffer(type, data, isSplat))
    value = DenseElementsAttr::getFromRawBuffer(type, data);
  else
    return parser.emitError(loc) << "the constant has " << data.size()
                                 << " bytes, expected a byte or a bit for each element of " << type;
  state.name = OperationName(hlo::ConstantOp::getOperationName(), parser.getContext());
  state.addAttribute("value", value);
  state.addTypes(type);
  return success();
}

// What follows parses the few ops that have no hlo op of their name, into their generic form.

/// `attr-dict : (operands) -> results`
static ParseResult parseSignature(OpAsmParser &parser, OperationState &state,
                                  const Operands &operands) {
  FunctionType type;
  return failure(
      parser.parseOptionalAttrDict(state.attributes) || parser.parseColonType(type) ||
      parser.resolveOperands(operands, type.getInputs(), parser.getNameLoc(), state.operands) ||
      parser.addTypesToList(type.getResults(), state.types));
}

/// `"name" %a, %b {decomposition = @f}`
static ParseResult parseComposite(OpAsmParser &parser, OperationState &state) {
  std::string name;
  Operands operands;
  return failure(parser.parseString(&name) || parser.parseOperandList(operands) ||
                 parseSignature(parser, state, operands));
}

/// `%a, sizes = [2]`
static ParseResult parseBroadcast(OpAsmParser &parser, OperationState &state) {
  Operands operands(1);
  DenseI64ArrayAttr sizes;
  return failure(parser.parseOperand(operands[0]) || parser.parseComma() ||
                 parser.parseKeyword("sizes") || parser.parseEqual() ||
                 parser.parseCustomAttributeWithFallback(sizes) ||
                 parseSignature(parser, state, operands));
}

/// `%a, %b, precision = [HIGH, HIGH]`, which is how a `dot_general` without dimensions reads.
static ParseResult parseDot(OpAsmParser &parser, OperationState &state) {
  OperationState general(state.location, state.name);
  if (parseAs(hlo::DotGeneralOp::getOperationName(), parser, general))
    return failure();
  state.addOperands(general.operands);
  state.addTypes(general.types);
  state.addAttributes(general.attributes);
  auto &options = general.getOrAddProperties<hlo::DotGeneralOp::Properties>();
  if (options.precision_config)
    state.addAttribute("precision_config", options.precision_config);
  if (options.algorithm)
    state.addAttribute(hlo::kAlgorithmAttr, options.algorithm);
  return success();
}

static ParseResult parseSquare(OpAsmParser &parser, OperationState &state) {
  OperationName name = state.name;
  ParseResult result = parseAs(hlo::NegOp::getOperationName(), parser, state);
  state.name = name;
  return result;
}

/// `%a, %b`, then at most one of `dim = 0`, `dims = [0]` and `config = "..."`, and the types with
/// or without their parentheses.
static ParseResult parseRestated(OpAsmParser &parser, OperationState &state) {
  Operands operands;
  auto parseEntry = [&]() -> ParseResult {
    StringRef key;
    if (parser.parseOptionalKeyword(&key, {"config", "dim", "dims"}))
      return parser.parseOperand(operands.emplace_back());
    DenseI64ArrayAttr list;
    Attribute value;
    if (parser.parseEqual() ||
        (key == "dims" ? parser.parseCustomAttributeWithFallback(list)
                       : parser.parseAttribute(value, parser.getBuilder().getI64Type())))
      return failure();
    state.addAttribute(key == "dims"  ? "broadcast_dimensions"
                       : key == "dim" ? "iota_dimension"
                                      : "einsum_config",
                       list ? list : value);
    return success();
  };
  Type type;
  if (parser.parseCommaSeparatedList(parseEntry) ||
      parser.parseOptionalAttrDict(state.attributes) || parser.parseColonType(type))
    return failure();
  auto function = dyn_cast<FunctionType>(type);
  if (function)
    state.addTypes(function.getResults());
  return failure((!function && parser.parseArrowTypeList(state.types)) ||
                 parser.resolveOperands(operands, function ? function.getInputs() : ArrayRef(type),
                                        parser.getNameLoc(), state.operands));
}

static ParseResult parseCreateToken(OpAsmParser &parser, OperationState &state) {
  return parseAs(hlo::AfterAllOp::getOperationName(), parser, state);
}

/// `<@mesh, [{"x", ?}, {}]>`. With one device it says nothing.
static ParseResult skipSharding(OpAsmParser &p) {
  if (p.parseLess())
    return failure();
  for (int depth = 1; depth != 0;) {
    std::string text;
    StringAttr symbol;
    int64_t number = 0;
    if (succeeded(p.parseOptionalLess()))
      ++depth;
    else if (succeeded(p.parseOptionalGreater()))
      --depth;
    else if (p.parseOptionalLSquare() && p.parseOptionalRSquare() && p.parseOptionalLBrace() &&
             p.parseOptionalRBrace() && p.parseOptionalLParen() && p.parseOptionalRParen() &&
             p.parseOptionalComma() && p.parseOptionalColon() && p.parseOptionalEqual() &&
             p.parseOptionalQuestion() && p.parseOptionalSymbolName(symbol) &&
             p.parseOptionalKeywordOrString(&text) && p.parseInteger(number))
      return failure();
  }
  return success();
}

/// `@name = <["x"=2]>`
static ParseResult parseMesh(OpAsmParser &parser, OperationState &state) {
  StringAttr name;
  return failure(parser.parseSymbolName(name) || parser.parseEqual() || skipSharding(parser) ||
                 parser.parseOptionalAttrDict(state.attributes));
}

/// `%a <sharding> : type`
static ParseResult parseSharded(OpAsmParser &parser, OperationState &state) {
  OpAsmParser::UnresolvedOperand operand;
  return failure(parser.parseOperand(operand) || skipSharding(parser) ||
                 parser.parseOptionalAttrDict(state.attributes) ||
                 parser.parseColonType(state.types.emplace_back()) ||
                 parser.resolveOperand(operand, state.types[0], state.operands));
}

/// `%a, %b : type, type`
static ParseResult parseTypedOperands(OpAsmParser &parser, OperationState &state) {
  Operands operands;
  SmallVector<Type> types;
  return failure(parser.parseOperandList(operands) || parser.parseColonTypeList(types) ||
                 parser.resolveOperands(operands, types, parser.getNameLoc(), state.operands));
}

/// `{...} unique_indices(false) ins(...) outs(...) {...} -> type`
static ParseResult parseTorchScatter(OpAsmParser &parser, OperationState &state) {
  StringRef isUnique;
  auto parseGroup = [&](StringRef name) {
    return parser.parseKeyword(name) || parser.parseLParen() || parseTypedOperands(parser, state) ||
           parser.parseRParen();
  };
  return failure(parser.parseOptionalAttrDict(state.attributes) ||
                 parser.parseKeyword("unique_indices") || parser.parseLParen() ||
                 parser.parseKeyword(&isUnique) || parser.parseRParen() || parseGroup("ins") ||
                 parseGroup("outs") || parser.parseRegion(*state.addRegion()) ||
                 parser.parseArrowTypeList(state.types));
}

/// The rest of `bounds<4, ?>` or of `type_extensions<bounds = [4, ?]>`.
static Attribute parseBounds(AsmParser &parser, bool isLongForm) {
  SmallVector<int64_t> bounds;
  auto parseBound = [&] {
    bounds.push_back(ShapedType::kDynamic);
    return failure(parser.parseOptionalQuestion() && parser.parseInteger(bounds.back()));
  };
  using enum AsmParser::Delimiter;
  if (parser.parseLess() ||
      (isLongForm && (parser.parseKeyword("bounds") || parser.parseEqual())) ||
      parser.parseCommaSeparatedList(isLongForm ? Square : None, parseBound) ||
      parser.parseGreater())
    return {};
  return hlo::EncodingAttr::get(parser.getContext(), {}, bounds, {});
}

/// The rest of `result_accuracy<ulps = 2, mode = #stablehlo.result_accuracy_mode<TOLERANCE>>`.
static Attribute parseAccuracy(AsmParser &parser) {
  hlo::ResultAccuracy accuracy;
  auto parseField = [&]() -> ParseResult {
    SMLoc loc = parser.getCurrentLocation();
    StringRef key;
    if (parser.parseKeyword(&key) || parser.parseEqual())
      return failure();
    if (key == "atol" || key == "rtol")
      return parser.parseFloat(key == "atol" ? accuracy.atol : accuracy.rtol);
    if (key == "ulps")
      return parser.parseInteger(accuracy.ulps);
    if (key != "mode")
      return parser.emitError(loc)
             << "unknown field '" << key << "', expected one of atol, rtol, ulps, mode";
    OpaqueAttr text;
    if (parser.parseAttribute(text))
      return failure();
    StringRef name = text.getAttrData().split('<').second.trim("> ");
    std::optional<hlo::ResultAccuracy::Mode> mode = hlo::ResultAccuracy::getMode(name);
    if (!mode)
      return parser.emitError(loc)
             << "unknown mode '" << name << "', expected one of DEFAULT, HIGHEST, TOLERANCE";
    accuracy.mode = *mode;
    return success();
  };
  if (parser.parseCommaSeparatedList(AsmParser::Delimiter::LessGreater, parseField))
    return {};
  return accuracy.toAttribute(parser.getContext());
}

namespace {

class StandIn : public Dialect {
public:
  std::optional<ParseOpHook> getParseOperationHook(StringRef name) const override {
    Parse parse =
        llvm::StringSwitch<Parse>(name)
            .Case("chlo.square", parseSquare)
            .Case("sdy.mesh", parseMesh)
            .Cases({"sdy.reshard", "sdy.sharding_constraint"}, parseSharded)
            .Case("stablehlo.broadcast", parseBroadcast)
            .Case("stablehlo.composite", parseComposite)
            .Cases({"stablehlo.constant", "chlo.constant"}, parseConstant)
            .Case("stablehlo.create_token", parseCreateToken)
            .Case("stablehlo.dot", parseDot)
            .Case("tm_tensor.scatter", parseTorchScatter)
            .Case("tm_tensor.yield", parseTypedOperands)
            .Default(isRestated(name.split('.').second) || takesSizes(name.split('.').second)
                         ? parseRestated
                         : nullptr);
    if (!parse && getNamespace() != "tm_tensor" &&
        RegisteredOperationName::lookup(getHloName(name), getContext()))
      parse = parseSameName;
    // The hook does not own what it calls, so that must be the function, not this pointer to it.
    return parse ? std::optional<ParseOpHook>(*parse) : std::nullopt;
  }

  Attribute parseAttribute(DialectAsmParser &parser, Type type) const override {
    if (succeeded(parser.parseOptionalKeyword("bounds")))
      return parseBounds(parser, /*isLongForm=*/false);
    if (succeeded(parser.parseOptionalKeyword("type_extensions")))
      return parseBounds(parser, /*isLongForm=*/true);
    if (succeeded(parser.parseOptionalKeyword("result_accuracy")))
      return parseAccuracy(parser);
    StringRef text = parser.getFullSymbolSpec();
    if (AbstractAttribute::lookup(("hlo." + text.take_front(text.find_first_of(" <"))).str(),
                                  getContext()))
      return hloDialect->parseAttribute(parser, type);
    // Such as shardings, which decide nothing here.
    return OpaqueAttr::get(StringAttr::get(getContext(), getNamespace()), text,
                           NoneType::get(getContext()));
  }

  Type parseType(DialectAsmParser &parser) const override { return hloDialect->parseType(parser); }

protected:
  StandIn(StringRef name, MLIRContext *context, TypeID id)
      : Dialect(name, context, id), hloDialect(context->getOrLoadDialect<hlo::HloDialect>()) {
    allowUnknownOperations();
    addInterface<StandInBytecode>();
  }

private:
  Dialect *hloDialect;
};

constexpr std::array<StringLiteral, 5> kNames = {"stablehlo", "chlo", "sdy", "tm_tensor", "vhlo"};

/// MLIR tells dialects apart by their C++ types.
template <size_t Index>
struct NamedStandIn : StandIn {
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(NamedStandIn)

  explicit NamedStandIn(MLIRContext *context) : StandIn(kNames[Index], context, resolveTypeID()) {}
  static StringRef getDialectNamespace() { return kNames[Index]; }

  static void addTo(DialectRegistry &registry) {
    if (registry.getDialectAllocator(kNames[Index]))
      return;
    registry.insert<NamedStandIn>();
    registry.addExtension(
        +[](MLIRContext *, NamedStandIn *dialect) { describeProperties(dialect); });
  }
};

} // namespace

void hlogpu::registerStableHloStandIns(DialectRegistry &registry) {
  NamedStandIn<0>::addTo(registry);
  NamedStandIn<1>::addTo(registry);
  NamedStandIn<2>::addTo(registry);
  NamedStandIn<3>::addTo(registry);
  NamedStandIn<4>::addTo(registry);
  // No dialect can be loaded while passes run, and VHLO's ops become those of StableHLO then.
  registry.addExtension(
      +[](MLIRContext *context, NamedStandIn<4> *) { context->getOrLoadDialect("stablehlo"); });
}
