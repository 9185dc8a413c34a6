#ifndef HLOGPU_LIB_TRANSFORMS_FUSION_LINALGVIEW_H
#define HLOGPU_LIB_TRANSFORMS_FUSION_LINALGVIEW_H

#include "Partition.h"

#include "HloGpu/Semantics/Lowering.h"

namespace hlogpu {

/// Lowers a block to linalg on the side, so that fusion is judged on what will be scheduled.
class LinalgView : public StageView {
public:
  LinalgView() { region.emplaceBlock(); }

  std::optional<llvm::SmallVector<mlir::Operation *>> getStages(mlir::Operation *op) override {
    mlir::Block &block = region.front();
    mlir::OpBuilder b(op->getContext());
    b.setInsertionPointToEnd(&block);
    mlir::Operation *before = block.empty() ? nullptr : &block.back();
    if (!hasLinalgForm(op))
      return std::nullopt;
    auto operands = llvm::map_to_vector(getLoweringInputs(op),
                                        [&](mlir::Value value) { return getLowered(value); });
    for (auto [result, image] : llvm::zip_equal(op->getResults(), *lowerToLinalg(b, op, operands)))
      lowered[result] = image;
    return llvm::to_vector(llvm::make_pointer_range(
        llvm::make_range(before ? std::next(before->getIterator()) : block.begin(), block.end())));
  }

  mlir::Value getLowered(mlir::Value value) override {
    mlir::Value &image = lowered[value];
    return image ? image : image = region.addArgument(lowerType(value.getType()), value.getLoc());
  }

private:
  mlir::Region region;
  llvm::DenseMap<mlir::Value, mlir::Value> lowered;
};

} // namespace hlogpu

#endif // HLOGPU_LIB_TRANSFORMS_FUSION_LINALGVIEW_H
