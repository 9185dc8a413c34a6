#ifndef HLOGPU_LIB_CONVERSION_LINALGTOSCF_VARIANTEMITTER_H
#define HLOGPU_LIB_CONVERSION_LINALGTOSCF_VARIANTEMITTER_H

#include "HloGpu/Schedule/Planner.h"
#include "PartEmitter.h"

namespace hlogpu {

/// Emits a part for which each block still has a choice to make: among its members, or among its
/// versions for shorter rows. Any other part is emitted as it is.
class VariantEmitter {
public:
  VariantEmitter(const KernelPlan &plan, const Part &part, const PlanOptions &options)
      : plan(plan), part(part), options(options),
        versions(planShorterVersions(plan, part, options)) {}

  /// The blocks to launch.
  int64_t getBlocks() const;
  int64_t getResidentBlocks() const { return versions.residentBlocks; }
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
  ShorterVersions versions;
};

} // namespace hlogpu

#endif // HLOGPU_LIB_CONVERSION_LINALGTOSCF_VARIANTEMITTER_H
