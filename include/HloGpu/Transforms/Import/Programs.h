// What the passes that take in other compilers' programs share.

#ifndef HLOGPU_TRANSFORMS_IMPORT_PROGRAMS_H
#define HLOGPU_TRANSFORMS_IMPORT_PROGRAMS_H

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/IR/PatternMatch.h"

namespace hlogpu {

/// What a function needs before the passes on hlo can work on it. A later case outranks the
/// earlier.
enum class Origin : uint8_t {
  /// Nothing: it is hlo already, or belongs to another compiler.
  Plain,
  /// It has linalg ops, which can become kernels as they are, but get more as hlo.
  Linalg,
  /// It has unknown sizes, assertions, complex numbers or ops that only hlo can compile.
  Foreign,
  /// Nothing: our own passes have lowered it.
  Lowered
};

/// For the function's own ops, without those of its callees.
Origin getOrigin(mlir::func::FuncOp function);

/// The functions with one block that can be called from outside.
llvm::SmallVector<mlir::func::FuncOp> findPrograms(mlir::ModuleOp module);

/// Rewrites `linalg.pack`, `linalg.unpack`, powers with constant exponents, and any op that has
/// linalg's `AggregatedOpInterface`, such as `linalg.softmax`.
void populateCompoundOpPatterns(mlir::RewritePatternSet &patterns);

/// Rewrites each `scf.forall` over regular tiles into ops on all tiles at once. They stand in an
/// `scf.execute_region` with the attribute `kernel::kTilesAttr`, unless they have loops of their
/// own.
void batchTiles(mlir::func::FuncOp function);

} // namespace hlogpu

#endif // HLOGPU_TRANSFORMS_IMPORT_PROGRAMS_H
