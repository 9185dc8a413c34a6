#ifndef HLOGPU_LIB_TRANSFORMS_FUSION_LINALGTWIN_H
#define HLOGPU_LIB_TRANSFORMS_FUSION_LINALGTWIN_H

#include "Partition.h"

#include "HloGpu/Conversion/HloToLinalg.h"

namespace hlogpu {

/// Lowers a block to linalg on the side, so that fusion is judged on what will be scheduled.
class LinalgTwin : public StageView {
public:
  LinalgTwin() { region.emplaceBlock(); }

  std::optional<llvm::SmallVector<mlir::Operation *>> getStages(mlir::Operation *op) override {
    mlir::Block &block = region.front();
    mlir::OpBuilder b(op->getContext());
    b.setInsertionPointToEnd(&block);
    mlir::Operation *before = block.empty() ? nullptr : &block.back();
    if (!hasLinalgForm(op))
      return std::nullopt;
    auto operands = llvm::map_to_vector(getLoweringInputs(op),
                                        [&](mlir::Value value) { return getTwin(value); });
    for (auto [result, twin] : llvm::zip_equal(op->getResults(), *lowerToLinalg(b, op, operands)))
      twins[result] = twin;
    return llvm::to_vector(llvm::make_pointer_range(
        llvm::make_range(before ? std::next(before->getIterator()) : block.begin(), block.end())));
  }

  mlir::Value getTwin(mlir::Value value) override {
    mlir::Value &twin = twins[value];
    return twin ? twin : twin = region.addArgument(lowerType(value.getType()), value.getLoc());
  }

private:
  mlir::Region region;
  llvm::DenseMap<mlir::Value, mlir::Value> twins;
};

} // namespace hlogpu

#endif // HLOGPU_LIB_TRANSFORMS_FUSION_LINALGTWIN_H
