#include "Assembly.h"

#include "mlir/IR/Builders.h"
#include "mlir/IR/TypeUtilities.h"
#include "llvm/ADT/StringExtras.h"

using namespace mlir;
using namespace hlogpu;
using namespace hlogpu::hlo;

static ParseResult parseList(AsmParser &parser, function_ref<ParseResult()> parseElement) {
  return parser.parseCommaSeparatedList(AsmParser::Delimiter::Square, parseElement);
}

static ParseResult appendDims(AsmParser &parser, SmallVectorImpl<int64_t> &dims) {
  return parseList(parser, [&] {
    dims.push_back(ShapedType::kDynamic);
    return failure(parser.parseOptionalQuestion() && parser.parseInteger(dims.back()));
  });
}

FailureOr<SmallVector<int64_t>> hlo::parseDims(AsmParser &parser) {
  SmallVector<int64_t> dims;
  if (appendDims(parser, dims))
    return failure();
  return dims;
}

void hlo::printDims(AsmPrinter &printer, ArrayRef<int64_t> dims) {
  printer << '[';
  llvm::interleaveComma(dims, printer, [&](int64_t dim) {
    printer << (ShapedType::isDynamic(dim) ? "?" : std::to_string(dim));
  });
  printer << ']';
}

/// Fills `types` (the operands', then the result's) from a full signature, or from the
/// `shortSize` types of a short one, which `expand` turns into the full list.
static ParseResult parseSignature(OpAsmParser &parser, ArrayRef<Type *> types, size_t shortSize,
                                  function_ref<void(SmallVector<Type> &)> expand) {
  SMLoc loc = parser.getCurrentLocation();
  SmallVector<Type> found;
  if (parser.parseTypeList(found) || parser.parseOptionalArrowTypeList(found))
    return failure();
  if (auto function = dyn_cast<FunctionType>(found.front()); function && found.size() == 1)
    found = llvm::to_vector(llvm::concat<const Type>(function.getInputs(), function.getResults()));
  else if (found.size() == shortSize)
    expand(found);
  if (found.size() != types.size())
    return parser.emitError(loc) << "the number of operand and result types is " << found.size()
                                 << ", expected " << types.size();
  for (auto [type, value] : llvm::zip_equal(types, found))
    *type = value;
  return success();
}

/// The operands' types and the result's, from a full signature or from the result's type alone.
static ParseResult parseResultOrSignature(OpAsmParser &parser, SmallVectorImpl<Type> &operands,
                                          Type &result, function_ref<void()> deriveOperands) {
  if (parser.parseType(result))
    return failure();
  if (auto function = dyn_cast<FunctionType>(result); function && function.getNumResults() == 1) {
    llvm::append_range(operands, function.getInputs());
    result = function.getResult(0);
  } else {
    deriveOperands();
  }
  return success();
}

static void printSignature(OpAsmPrinter &printer, Operation *op, bool isShort, TypeRange types) {
  if (isShort)
    printer << types;
  else
    printer.printFunctionalType(op);
}

ParseResult hlo::parseUniformTypes(OpAsmParser &parser, ArrayRef<Type *> types) {
  return parseSignature(parser, types, 1, [&](auto &list) { list.resize(types.size(), list[0]); });
}

void hlo::printUniformTypes(OpAsmPrinter &printer, Operation *op) {
  Type result = op->getResult(0).getType();
  printSignature(printer, op, llvm::count(op->getOperandTypes(), result) == op->getNumOperands(),
                 result);
}

static Type getPartsType(Type type) {
  auto tensor = dyn_cast<RankedTensorType>(type);
  return tensor ? tensor.clone(getRealType(tensor.getElementType())) : type;
}

ParseResult hlo::parseComplexType(OpAsmParser &parser, Type &lhs, Type &rhs, Type &result) {
  return parseSignature(parser, {&lhs, &rhs, &result}, 1,
                        [](auto &list) { list.insert(list.begin(), 2, getPartsType(list[0])); });
}

void hlo::printComplexType(OpAsmPrinter &printer, Operation *op, Type lhs, Type rhs, Type result) {
  printSignature(printer, op, lhs == rhs && lhs == getPartsType(result), result);
}

ParseResult hlo::parseSelectType(OpAsmParser &parser, Type &pred, Type &onTrue, Type &onFalse,
                                 Type &result) {
  return parseSignature(parser, {&pred, &onTrue, &onFalse, &result}, 2,
                        [](auto &list) { list.resize(4, list[1]); });
}

void hlo::printSelectType(OpAsmPrinter &printer, Operation *op, Type pred, Type onTrue,
                          Type onFalse, Type result) {
  printSignature(printer, op, onTrue == result && onFalse == result, {pred, result});
}

ParseResult hlo::parseTupleType(OpAsmParser &parser, SmallVectorImpl<Type> &members, Type &result) {
  return parseResultOrSignature(parser, members, result, [&] {
    if (auto tuple = dyn_cast<TupleType>(result))
      llvm::append_range(members, tuple.getTypes());
  });
}

void hlo::printTupleType(OpAsmPrinter &printer, Operation *op, TypeRange members, Type result) {
  printSignature(printer, op, result == TupleType::get(op->getContext(), members), result);
}

ParseResult hlo::parseTokenType(OpAsmParser &parser, ArrayRef<Operand> operands,
                                SmallVectorImpl<Type> &inputs, Type &result) {
  return parseResultOrSignature(parser, inputs, result,
                                [&] { inputs.assign(operands.size(), result); });
}

void hlo::printTokenType(OpAsmPrinter &printer, Operation *op, OperandRange, TypeRange, Type) {
  printUniformTypes(printer, op);
}

ParseResult hlo::parsePairwiseType(OpAsmParser &parser, SmallVectorImpl<Type> &operands,
                                   SmallVectorImpl<Type> &results) {
  if (parser.parseTypeList(operands) || parser.parseOptionalArrowTypeList(results))
    return failure();
  if (results.empty())
    results = operands;
  return success();
}

void hlo::printPairwiseType(OpAsmPrinter &printer, Operation *, TypeRange operands,
                            TypeRange results) {
  printer << operands;
  if (!llvm::equal(operands, results))
    printer.printArrowTypeList(results);
}

ParseResult hlo::parseOptionalOperandThenComma(OpAsmParser &parser,
                                               std::optional<Operand> &operand) {
  Operand found;
  OptionalParseResult result = parser.parseOptionalOperand(found);
  if (!result.has_value())
    return success();
  operand = found;
  return failure(*result || parser.parseComma());
}

void hlo::printOptionalOperandThenComma(OpAsmPrinter &printer, Operation *, Value operand) {
  if (operand)
    printer << operand << ',';
}

ParseResult hlo::parseOperandsThenComma(OpAsmParser &parser, SmallVectorImpl<Operand> &operands) {
  for (;;) {
    std::optional<Operand> operand;
    if (ParseResult result = parseOptionalOperandThenComma(parser, operand); result || !operand)
      return result;
    operands.push_back(*operand);
  }
}

void hlo::printOperandsThenComma(OpAsmPrinter &printer, Operation *, ValueRange operands) {
  if (!operands.empty())
    printer << operands << ',';
}

ParseResult hlo::parseFloatFormat(AsmParser &parser, IntegerAttr &exponent, IntegerAttr &mantissa) {
  SMLoc loc = parser.getCurrentLocation();
  StringRef text;
  if (parser.parseKeyword(&text))
    return failure();
  auto [head, tail] = text.split('m');
  int32_t exponentBits = 0;
  int32_t mantissaBits = 0;
  if (!head.consume_front("e") || head.getAsInteger(10, exponentBits) ||
      tail.getAsInteger(10, mantissaBits))
    return parser.emitError(loc) << "the format is " << text << ", expected one like e5m10";
  exponent = parser.getBuilder().getI32IntegerAttr(exponentBits);
  mantissa = parser.getBuilder().getI32IntegerAttr(mantissaBits);
  return success();
}

void hlo::printFloatFormat(AsmPrinter &printer, Operation *, IntegerAttr exponent,
                           IntegerAttr mantissa) {
  printer << 'e' << exponent.getInt() << 'm' << mantissa.getInt();
}

ParseResult hlo::parseSliceRanges(AsmParser &parser, DenseI64ArrayAttr &starts,
                                  DenseI64ArrayAttr &limits, DenseI64ArrayAttr &strides) {
  std::array<SmallVector<int64_t>, 3> lists;
  if (parseList(parser, [&] {
        lists[2].push_back(1);
        return failure(parser.parseInteger(lists[0].emplace_back()) || parser.parseColon() ||
                       parser.parseInteger(lists[1].emplace_back()) ||
                       (!parser.parseOptionalColon() && parser.parseInteger(lists[2].back())));
      }))
    return failure();
  for (auto [attr, list] : llvm::zip_equal(std::array{&starts, &limits, &strides}, lists))
    *attr = parser.getBuilder().getDenseI64ArrayAttr(list);
  return success();
}

void hlo::printSliceRanges(AsmPrinter &printer, Operation *, ArrayRef<int64_t> starts,
                           ArrayRef<int64_t> limits, ArrayRef<int64_t> strides) {
  printer << '[';
  llvm::interleaveComma(llvm::seq(starts.size()), printer, [&](size_t dim) {
    printer << starts[dim] << ':' << limits[dim];
    if (strides[dim] != 1)
      printer << ':' << strides[dim];
  });
  printer << ']';
}

ParseResult hlo::parseSymbolName(AsmParser &parser, StringAttr &name) {
  return parser.parseSymbolName(name);
}

void hlo::printSymbolName(AsmPrinter &printer, Operation *, StringAttr name) {
  printer.printSymbolName(name);
}

ParseResult hlo::parseDotOptions(AsmParser &parser, DotDimensionNumbersAttr &dims,
                                 ArrayAttr &precision, DotAlgorithmAttr &algorithm) {
  std::array<SmallVector<int64_t>, 4> lists;
  auto parsePair = [&](unsigned first) {
    return failure(appendDims(parser, lists[first]) || parser.parseKeyword("x") ||
                   appendDims(parser, lists[first + 1]));
  };
  auto parseOption = [&](StringRef key, SMLoc loc) -> ParseResult {
    if (key == "batching_dims")
      return parsePair(0);
    if (key == "contracting_dims")
      return parsePair(2);
    if (key == "algorithm")
      return parser.parseCustomAttributeWithFallback(algorithm);
    if (key != "precision")
      return parser.emitError(loc) << "unknown option '" << key << "'";
    SmallVector<Attribute> values;
    ParseResult result = parseList(
        parser, [&] { return success(!!values.emplace_back(PrecisionAttr::parse(parser, {}))); });
    if (succeeded(result))
      precision = parser.getBuilder().getArrayAttr(values);
    return result;
  };
  while (succeeded(parser.parseOptionalComma())) {
    SMLoc loc = parser.getCurrentLocation();
    StringRef key;
    if (parser.parseKeyword(&key) || parser.parseEqual() || parseOption(key, loc))
      return failure();
  }
  dims = DotDimensionNumbersAttr::get(parser.getContext(), lists[0], lists[1], lists[2], lists[3]);
  return success();
}

void hlo::printDotOptions(AsmPrinter &printer, Operation *, DotDimensionNumbersAttr dims,
                          ArrayAttr precision, DotAlgorithmAttr algorithm) {
  if (!dims.getLhsBatchingDimensions().empty())
    printer << ", batching_dims = [" << dims.getLhsBatchingDimensions() << "] x ["
            << dims.getRhsBatchingDimensions() << ']';
  printer << ", contracting_dims = [" << dims.getLhsContractingDimensions() << "] x ["
          << dims.getRhsContractingDimensions() << ']';
  if (precision) {
    printer << ", precision = [";
    llvm::interleaveComma(precision.getAsRange<PrecisionAttr>(), printer,
                          [&](PrecisionAttr value) { printer << stringifyEnum(value.getValue()); });
    printer << ']';
  }
  if (algorithm) {
    printer << ", algorithm = ";
    printer.printStrippedAttrOrType(algorithm);
  }
}

ParseResult hlo::parseConvDimensions(AsmParser &parser, ConvDimensionNumbersAttr &dims) {
  SMLoc loc = parser.getCurrentLocation();
  std::array<std::string, 3> labels;
  auto parseLabels = [&](std::string &text) {
    return parseList(parser, [&]() -> ParseResult {
      StringRef letter;
      uint8_t digit = 0;
      if (parser.parseOptionalKeyword(&letter) && parser.parseInteger(digit))
        return failure();
      text += letter.size() == 1 ? letter[0] : letter.empty() && digit < 10 ? '0' + digit : '?';
      return success();
    });
  };
  if (parseLabels(labels[0]) || parser.parseKeyword("x") || parseLabels(labels[1]) ||
      parser.parseArrow() || parseLabels(labels[2]))
    return failure();
  dims = ConvDimensionNumbersAttr::fromLabels(parser.getContext(), labels);
  if (!dims)
    return parser.emitError(loc, "expected labels like [b, 0, f]x[0, i, o]->[b, 0, f]");
  return success();
}

void hlo::printConvDimensions(AsmPrinter &printer, Operation *, ConvDimensionNumbersAttr dims) {
  for (auto [text, after] : llvm::zip_equal(dims.getLabels(), std::array{"]x", "]->", "]"})) {
    printer << '[';
    llvm::interleaveComma(text, printer);
    printer << after;
  }
}

ParseResult hlo::parseConvWindow(AsmParser &parser, DenseI64ArrayAttr &strides,
                                 DenseIntElementsAttr &padding, DenseI64ArrayAttr &lhsDilation,
                                 DenseI64ArrayAttr &rhsDilation, DenseBoolArrayAttr &reversal) {
  return parser.parseCommaSeparatedList(AsmParser::Delimiter::Braces, [&]() -> ParseResult {
    SMLoc loc = parser.getCurrentLocation();
    StringRef key;
    if (parser.parseKeyword(&key) || parser.parseEqual())
      return failure();
    if (key == "stride" || key == "lhs_dilate" || key == "rhs_dilate")
      return parser.parseCustomAttributeWithFallback(key == "stride"       ? strides
                                                     : key == "lhs_dilate" ? lhsDilation
                                                                           : rhsDilation);
    if (key == "reverse")
      return parser.parseCustomAttributeWithFallback(reversal);
    if (key != "pad")
      return parser.emitError(loc) << "unknown window option '" << key << "'";
    SmallVector<int64_t> edges;
    if (parseList(parser, [&] {
          return failure(parser.parseLSquare() || parser.parseInteger(edges.emplace_back()) ||
                         parser.parseComma() || parser.parseInteger(edges.emplace_back()) ||
                         parser.parseRSquare());
        }))
      return failure();
    padding = DenseIntElementsAttr::get(
        RankedTensorType::get({std::ssize(edges) / 2, 2}, parser.getBuilder().getI64Type()), edges);
    return success();
  });
}

void hlo::printConvWindow(AsmPrinter &printer, Operation *, DenseI64ArrayAttr strides,
                          DenseIntElementsAttr padding, DenseI64ArrayAttr lhsDilation,
                          DenseI64ArrayAttr rhsDilation, DenseBoolArrayAttr reversal) {
  llvm::ListSeparator comma;
  auto printArray = [&](StringRef key, auto array) {
    if (!array)
      return;
    printer << StringRef(comma) << key << " = ";
    array.print(printer);
  };
  printer << '{';
  printArray("stride", strides);
  if (padding) {
    auto edges = padding.getValues<int64_t>();
    printer << StringRef(comma) << "pad = [";
    llvm::interleaveComma(llvm::seq(padding.size() / 2), printer, [&](int64_t dim) {
      printer << '[' << edges[2 * dim] << ", " << edges[2 * dim + 1] << ']';
    });
    printer << ']';
  }
  printArray("lhs_dilate", lhsDilation);
  printArray("rhs_dilate", rhsDilation);
  printArray("reverse", reversal);
  printer << '}';
}
