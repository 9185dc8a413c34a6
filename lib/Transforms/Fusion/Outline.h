#ifndef HLOGPU_LIB_TRANSFORMS_FUSION_OUTLINE_H
#define HLOGPU_LIB_TRANSFORMS_FUSION_OUTLINE_H

#include "Partition.h"

namespace hlogpu {

/// Creates an empty fusion op for a group.
using FusionFactory = llvm::function_ref<mlir::Operation *(
    mlir::OpBuilder &, mlir::Location, llvm::StringRef name, mlir::TypeRange, mlir::ValueRange)>;

/// Rewrites a block to hold its groups, in order.
void outline(mlir::Block &block, llvm::ArrayRef<Group> groups, FusionFactory createFusion,
             llvm::StringRef terminator);

/// The blocks under `root` in which kernels are launched, inner ones first. Each gets its own
/// copies of the uniform constants that it uses, so that its kernels can inline them.
llvm::SmallVector<mlir::Block *> prepareHostBlocks(mlir::Operation *root);

} // namespace hlogpu

#endif // HLOGPU_LIB_TRANSFORMS_FUSION_OUTLINE_H
