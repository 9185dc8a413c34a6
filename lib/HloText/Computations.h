#ifndef HLOGPU_LIB_HLOTEXT_COMPUTATIONS_H
#define HLOGPU_LIB_HLOTEXT_COMPUTATIONS_H

#include "Scanner.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/IR/BuiltinOps.h"

#include <deque>

namespace hlogpu::text {

/// A computation that has been read. Each starts as a private function.
struct Computation {
  mlir::func::FuncOp function;
  /// The number of its ops, and how deep regions will nest in it once calls are inlined.
  size_t size = 0;
  unsigned depth = 0;
  bool isCalled = false;
  bool isCopied = false;
};

/// The computations of a module, and the two ways to use one: by a call or as a region.
class Computations {
public:
  explicit Computations(mlir::ModuleOp module) : symbols(module) {}

  /// Takes over `function`. An empty `name` is one that nothing can refer to.
  Computation &add(StringRef name, mlir::OwningOpRef<mlir::func::FuncOp> function, unsigned depth);
  Computation &find(StringRef name);

  /// Errors point at `place`.
  static mlir::Value call(StringRef place, Computation &callee, mlir::ValueRange operands,
                          mlir::OpBuilder &builder, mlir::Location loc);

  /// Fills an empty region with what `callee` does. The region takes the callee's parameters, or
  /// none if a `captured` value stands in for the only one. With `splitsTuple` it returns the
  /// members of a tuple one by one.
  static void fillRegion(StringRef place, Computation &callee, mlir::Region &region,
                         bool splitsTuple, mlir::Value captured = {});

  /// Makes `entry` the public `@main`, and drops the functions that live on as regions.
  void finish(Computation &entry);

private:
  mlir::SymbolTable symbols;
  std::deque<Computation> all;
  llvm::StringMap<Computation *> byName;
};

/// `value`, copied if need be into `type`, which must be compatible. Unlike hlo ops, calls and
/// returns want their types exactly.
mlir::Value adapt(StringRef place, const Twine &what, mlir::Value value, mlir::Type type,
                  mlir::OpBuilder &builder, mlir::Location loc);

/// The types of the results that stand for `type`, in an op that splits tuples.
SmallVector<mlir::Type> splitType(mlir::Type type);

} // namespace hlogpu::text

#endif // HLOGPU_LIB_HLOTEXT_COMPUTATIONS_H
