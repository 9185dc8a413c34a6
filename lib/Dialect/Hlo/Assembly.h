// The custom directives of the ops' and attributes' assembly formats.

#ifndef HLOGPU_LIB_DIALECT_HLO_ASSEMBLY_H
#define HLOGPU_LIB_DIALECT_HLO_ASSEMBLY_H

#include "HloGpu/Dialect/Hlo/HloTypes.h"

namespace hlogpu::hlo {

using mlir::AsmParser;
using mlir::AsmPrinter;
using mlir::DenseI64ArrayAttr;
using mlir::OpAsmParser;
using mlir::OpAsmPrinter;
using mlir::Operation;
using mlir::ParseResult;
using mlir::Type;
using mlir::TypeRange;
using Operand = OpAsmParser::UnresolvedOperand;

/// `[1, ?, 3]`
mlir::FailureOr<llvm::SmallVector<int64_t>> parseDims(AsmParser &parser);
void printDims(AsmPrinter &printer, llvm::ArrayRef<int64_t> dims);

/// One type where it is that of all operands and the result, else `(operands) -> result`.
/// CHLO's `operands -> result` is read too.
ParseResult parseUniformTypes(OpAsmParser &parser, llvm::ArrayRef<Type *> types);
void printUniformTypes(OpAsmPrinter &printer, Operation *op);

template <typename... Types>
ParseResult parseUniformType(OpAsmParser &parser, Types &...types) {
  return parseUniformTypes(parser, {&types...});
}

template <typename... Types>
void printUniformType(OpAsmPrinter &printer, Operation *op, Types...) {
  printUniformTypes(printer, op);
}

/// As above, where the one type is the complex result.
ParseResult parseComplexType(OpAsmParser &parser, Type &lhs, Type &rhs, Type &result);
void printComplexType(OpAsmPrinter &printer, Operation *op, Type lhs, Type rhs, Type result);

/// As above, with the predicate's type before the one type.
ParseResult parseSelectType(OpAsmParser &parser, Type &pred, Type &onTrue, Type &onFalse,
                            Type &result);
void printSelectType(OpAsmPrinter &printer, Operation *op, Type pred, Type onTrue, Type onFalse,
                     Type result);

/// As above, where the one type is the resulting tuple.
ParseResult parseTupleType(OpAsmParser &parser, llvm::SmallVectorImpl<Type> &members, Type &result);
void printTupleType(OpAsmPrinter &printer, Operation *op, TypeRange members, Type result);

/// As above, for any number of operands.
ParseResult parseTokenType(OpAsmParser &parser, llvm::ArrayRef<Operand> operands,
                           llvm::SmallVectorImpl<Type> &inputs, Type &result);
void printTokenType(OpAsmPrinter &printer, Operation *op, mlir::OperandRange, TypeRange, Type);

/// One list of types for operands and results alike.
ParseResult parsePairwiseType(OpAsmParser &parser, llvm::SmallVectorImpl<Type> &operands,
                              llvm::SmallVectorImpl<Type> &results);
void printPairwiseType(OpAsmPrinter &printer, Operation *op, TypeRange operands, TypeRange results);

/// `%a, %b,`
ParseResult parseOperandsThenComma(OpAsmParser &parser, llvm::SmallVectorImpl<Operand> &operands);
void printOperandsThenComma(OpAsmPrinter &printer, Operation *op, mlir::ValueRange operands);
ParseResult parseOptionalOperandThenComma(OpAsmParser &parser, std::optional<Operand> &operand);
void printOptionalOperandThenComma(OpAsmPrinter &printer, Operation *op, mlir::Value operand);

/// `e5m10`
ParseResult parseFloatFormat(AsmParser &parser, mlir::IntegerAttr &exponent,
                             mlir::IntegerAttr &mantissa);
void printFloatFormat(AsmPrinter &printer, Operation *op, mlir::IntegerAttr exponent,
                      mlir::IntegerAttr mantissa);

/// `[0:4, 1:8:2]`
ParseResult parseSliceRanges(AsmParser &parser, DenseI64ArrayAttr &starts,
                             DenseI64ArrayAttr &limits, DenseI64ArrayAttr &strides);
void printSliceRanges(AsmPrinter &printer, Operation *op, llvm::ArrayRef<int64_t> starts,
                      llvm::ArrayRef<int64_t> limits, llvm::ArrayRef<int64_t> strides);

/// `@name`
ParseResult parseSymbolName(AsmParser &parser, mlir::StringAttr &name);
void printSymbolName(AsmPrinter &printer, Operation *op, mlir::StringAttr name);

/// `, batching_dims = [0] x [0], contracting_dims = [2] x [1], precision = [HIGH, HIGH]`
ParseResult parseDotOptions(AsmParser &parser, DotDimensionNumbersAttr &dims,
                            mlir::ArrayAttr &precision, DotAlgorithmAttr &algorithm);
void printDotOptions(AsmPrinter &printer, Operation *op, DotDimensionNumbersAttr dims,
                     mlir::ArrayAttr precision, DotAlgorithmAttr algorithm);

/// `[b, 0, f]x[0, i, o]->[b, 0, f]`
ParseResult parseConvDimensions(AsmParser &parser, ConvDimensionNumbersAttr &dims);
void printConvDimensions(AsmPrinter &printer, Operation *op, ConvDimensionNumbersAttr dims);

/// `{stride = [2], pad = [[1, 1]], lhs_dilate = [1], rhs_dilate = [1], reverse = [false]}`
ParseResult parseConvWindow(AsmParser &parser, DenseI64ArrayAttr &strides,
                            mlir::DenseIntElementsAttr &padding, DenseI64ArrayAttr &lhsDilation,
                            DenseI64ArrayAttr &rhsDilation, mlir::DenseBoolArrayAttr &reversal);
void printConvWindow(AsmPrinter &printer, Operation *op, DenseI64ArrayAttr strides,
                     mlir::DenseIntElementsAttr padding, DenseI64ArrayAttr lhsDilation,
                     DenseI64ArrayAttr rhsDilation, mlir::DenseBoolArrayAttr reversal);

} // namespace hlogpu::hlo

#endif // HLOGPU_LIB_DIALECT_HLO_ASSEMBLY_H
