// The element-wise ops around a contraction, as far as they show before fusion.

#ifndef HLOGPU_LIB_TRANSFORMS_LIBRARY_NEIGHBOURS_H
#define HLOGPU_LIB_TRANSFORMS_LIBRARY_NEIGHBOURS_H

#include "Calls.h"

namespace hlogpu::library {

/// Element-wise ops that a generated kernel takes in.
struct Inlined {
  /// What they read besides the product.
  double bytes = 0;
  double instructions = 0;
  llvm::SmallVector<mlir::Value> sources;
};

Inlined readProducers(mlir::Value factor);

/// The element-wise ops that lead from a product to other products, to sums of its columns, or out
/// of the block.
struct Consumers : Inlined {
  /// Where dots take their results in.
  llvm::SmallVector<mlir::OpOperand *> factors;
  /// Whether other element-wise ops need one of the values too.
  bool isShared = false;
  /// The sums over all rows that the product's kernel can start.
  llvm::SmallVector<hlo::ReduceOp> columnSums;
  /// The other users, which are mostly reductions.
  llvm::SmallVector<mlir::Operation *> reductions;
};

/// Takes the ops whose other large operands exist before `last` does. Without a number of
/// `columns`, no reduction counts as a sum of those.
Consumers readConsumers(mlir::Value last, int64_t columns = 0);

/// The columns of a product whose kernel could sum them if `wgmma` takes its factors, else 0.
int64_t countSummableColumns(const ProductSizes &work, mlir::Type input, const TargetInfo &target);

} // namespace hlogpu::library

#endif // HLOGPU_LIB_TRANSFORMS_LIBRARY_NEIGHBOURS_H
