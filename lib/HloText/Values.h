// Shapes and literals, each read and printed.

#ifndef HLOGPU_LIB_HLOTEXT_VALUES_H
#define HLOGPU_LIB_HLOTEXT_VALUES_H

#include "Scanner.h"

#include "mlir/IR/BuiltinAttributes.h"
#include "mlir/IR/BuiltinTypes.h"

namespace hlogpu::text {

/// Whether a shape comes next, rather than a name.
bool peekShape(Scanner scanner);

/// `f32[<=8,4]{0,1}`, `token[]` or `(f32[], s32[2])`
mlir::Type readShape(Scanner &scanner, mlir::MLIRContext *context, unsigned depth = 0);
std::string printShape(mlir::Type type);

/// XLA has one shape where an op has any number of types: the only one, or else their tuple.
mlir::Type joinTypes(mlir::MLIRContext *context, mlir::TypeRange types);

/// Fails at `place` unless the two are compatible.
void requireShape(StringRef place, const Twine &what, mlir::Type found, mlir::Type expected);

/// `{{1, 2}, {3, 4}}`. Null for `{...}`, which stands for values left out.
mlir::DenseElementsAttr readLiteral(Scanner &scanner, mlir::RankedTensorType type);
std::string printLiteral(mlir::DenseElementsAttr literal);

/// `{1,2}`
std::string printIntegers(ArrayRef<int64_t> values);
std::string printString(StringRef value);

} // namespace hlogpu::text

#endif // HLOGPU_LIB_HLOTEXT_VALUES_H
