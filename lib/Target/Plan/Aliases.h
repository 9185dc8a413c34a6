#ifndef HLOGPU_LIB_TARGET_PLAN_ALIASES_H
#define HLOGPU_LIB_TARGET_PLAN_ALIASES_H

#include "mlir/Dialect/SCF/IR/SCF.h"

namespace hlogpu {

/// Finds the values that are just other names for memory that exists already.
class Aliases {
public:
  explicit Aliases(mlir::Operation *root);

  /// A selector or predicate, too, is read from the buffer that it was extracted from.
  static bool isRenaming(mlir::Operation *op);

  mlir::Value getRoot(mlir::Value value);
  bool isRoot(mlir::Value value) const { return !sources.contains(value); }

private:
  /// State that the body hands on unchanged, such as a model's weights, stays where it is.
  void addLoop(mlir::scf::WhileOp loop);

  llvm::DenseMap<mlir::Value, mlir::Value> sources;
};

} // namespace hlogpu

#endif // HLOGPU_LIB_TARGET_PLAN_ALIASES_H
