#ifndef HLOGPU_LIB_CONVERSION_LINALGTOSCF_VARIANTEMITTER_H
#define HLOGPU_LIB_CONVERSION_LINALGTOSCF_VARIANTEMITTER_H

#include "PartEmitter.h"

namespace hlogpu {

/// Emits a part for which each block still has a choice to make: among its members, or among its
/// versions for shorter rows. Any other part is emitted as it is.
class VariantEmitter {
public:
  VariantEmitter(const KernelPlan &plan, const Part &part, const PlanOptions &options)
      : plan(plan), part(part), options(options) {}

  /// The blocks to launch.
  int64_t getBlocks() const;
  void emit(ThreadBuilder &b, llvm::ArrayRef<mlir::Value> memrefs, const IndexExpr &block,
            const IndexExpr &thread) const;

private:
  void emitBatch(ThreadBuilder &b, llvm::ArrayRef<mlir::Value> memrefs, const IndexExpr &block,
                 const IndexExpr &thread) const;
  void emitVersions(ThreadBuilder &b, llvm::ArrayRef<mlir::Value> memrefs, const IndexExpr &block,
                    const IndexExpr &thread) const;

  const KernelPlan &plan;
  const Part &part;
  const PlanOptions &options;
};

} // namespace hlogpu

#endif // HLOGPU_LIB_CONVERSION_LINALGTOSCF_VARIANTEMITTER_H
