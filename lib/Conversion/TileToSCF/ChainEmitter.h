#ifndef HLOGPU_LIB_CONVERSION_TILETOSCF_CHAINEMITTER_H
#define HLOGPU_LIB_CONVERSION_TILETOSCF_CHAINEMITTER_H

#include "KeyEmitter.h"

namespace hlogpu {

/// The steps that each tile of a chain takes. The held factors stay in shared memory while the
/// others pass by. The inner products are sums in registers, and become the left factor there.
class ChainEmitter {
public:
  /// `roots` are the nodes that will be asked for.
  ChainEmitter(const TileContext &context, const Feed &feed, const Nodes &roots);

  /// The thread's share of a tile of terms, with the inner products. Afterwards the trip before has
  /// ended too, and `sums` may be used.
  Fragment multiplyInner(mlir::ValueRange stages, const IndexExpr &tile,
                         llvm::MutableArrayRef<mlir::Value> sums);
  /// Builds `body` on such a share, and once more for tiles that need no tests.
  llvm::SmallVector<mlir::Value>
  compute(const Fragment &fragment, const IndexExpr &tile, mlir::TypeRange types,
          llvm::function_ref<llvm::SmallVector<mlir::Value>(Fragment &)> body);
  void storeOutputs(Fragment &fragment);
  /// Adds the product with the right factor to `sums`.
  mlir::Value multiplyOuter(mlir::Value sums, mlir::Value left, mlir::ValueRange stages);
  mlir::Value multiplySibling(mlir::Value sums, mlir::Value left, mlir::ValueRange stages);

  const kernel::SumLayout layout;
  MatrixEmitter nodes;
  const Keys seen;

private:
  mlir::Value multiply(mlir::Value sums, mlir::Value lhs, mlir::Value rhs,
                       const kernel::Tiling &tiling, bool isLhsTransposed, bool isRhsTransposed);

  const TileContext &context;
  const Feed &feed;
  ThreadBuilder &b;
  const ProductPlan &plan;
  /// Has the values that are the same for all tiles along the depth.
  Fragment invariant;
};

} // namespace hlogpu

#endif // HLOGPU_LIB_CONVERSION_TILETOSCF_CHAINEMITTER_H
