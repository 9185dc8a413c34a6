// What other compilers leave between their linalg ops, as ops that a kernel can hold.

#include "HloGpu/Transforms/Import/Passes.h"
#include "HloGpu/Transforms/Import/Programs.h"

#include "mlir/Dialect/Linalg/Transforms/Transforms.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/Math/Transforms/Passes.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Transforms/GreedyPatternRewriteDriver.h"

using namespace mlir;

namespace hlogpu {

#define GEN_PASS_DEF_DECOMPOSELINALG
#include "HloGpu/Transforms/Import/Passes.h.inc"

namespace {

struct DecomposeAggregate : OpInterfaceRewritePattern<linalg::AggregatedOpInterface> {
  using OpInterfaceRewritePattern::OpInterfaceRewritePattern;

  LogicalResult matchAndRewrite(linalg::AggregatedOpInterface op,
                                PatternRewriter &rewriter) const override {
    if (llvm::any_of(op->getOperandTypes(), llvm::IsaPred<BaseMemRefType>))
      return rewriter.notifyMatchFailure(op, "it works on buffers");
    FailureOr<SmallVector<Value>> results = op.decomposeOperation(rewriter);
    if (failed(results))
      return failure();
    rewriter.replaceOp(op, *results);
    return success();
  }
};

/// Grows the slice to the whole, one dimension at a time, by what lies before and behind it.
LogicalResult concatenateAround(tensor::InsertSliceOp insert, PatternRewriter &rewriter) {
  RankedTensorType type = insert.getType();
  if (insert->getNumOperands() > 2 || !insert.hasUnitStride() || !type.hasStaticShape())
    return rewriter.notifyMatchFailure(insert, "it is strided or has run-time sizes");
  Location loc = insert.getLoc();
  SmallVector<int64_t> offsets(insert.getStaticOffsets()), sizes(insert.getStaticSizes());
  Value grown = insert.getSource();
  if (RankedTensorType full = type.clone(sizes); full != insert.getSourceType())
    grown = tensor::ExpandShapeOp::create(
        rewriter, loc, full, grown,
        *getReassociationIndicesForReshape(insert.getSourceType(), full));

  for (int64_t dim : llvm::seq(type.getRank())) {
    int64_t start = offsets[dim], end = start + sizes[dim];
    SmallVector<Value> pieces;
    auto keep = [&](int64_t from, int64_t to) {
      offsets[dim] = from;
      sizes[dim] = to - from;
      if (from < to)
        pieces.push_back(tensor::ExtractSliceOp::create(
            rewriter, loc, type.clone(sizes), insert.getDest(), ValueRange(), ValueRange(),
            ValueRange(), offsets, sizes, insert.getStaticStrides()));
    };
    keep(0, start);
    pieces.push_back(grown);
    keep(end, type.getDimSize(dim));
    grown = rewriter.createOrFold<tensor::ConcatOp>(loc, dim, pieces);
    offsets[dim] = 0;
    sizes[dim] = type.getDimSize(dim);
  }
  rewriter.replaceOp(insert, grown);
  return success();
}

LogicalResult decomposePack(linalg::PackOp pack, PatternRewriter &rewriter) {
  return linalg::lowerPack(rewriter, pack, /*lowerPadLikeWithInsertSlice=*/false);
}

LogicalResult decomposeUnpack(linalg::UnPackOp unpack, PatternRewriter &rewriter) {
  return linalg::lowerUnPack(rewriter, unpack, /*lowerUnpadLikeWithExtractSlice=*/false);
}

struct DecomposeLinalg : impl::DecomposeLinalgBase<DecomposeLinalg> {
  void runOnOperation() override {
    auto stopAtLinalg = [](Operation *op) {
      bool isOurs = (isa_and_present<linalg::LinalgDialect>(op->getDialect()) ||
                     isa<linalg::AggregatedOpInterface>(op)) &&
                    llvm::any_of(op->getResultTypes(), llvm::IsaPred<TensorType>);
      return isOurs ? WalkResult::interrupt() : WalkResult::advance();
    };
    if (!getOperation().walk(stopAtLinalg).wasInterrupted())
      return;
    RewritePatternSet patterns(&getContext());
    populateCompoundOpPatterns(patterns);
    patterns.add(concatenateAround);
    linalg::populateDecomposePadPatterns(patterns);
    linalg::populateElementwiseToLinalgConversionPatterns(patterns);
    auto config = GreedyRewriteConfig().enableFolding(false).enableConstantCSE(false);
    if (failed(applyPatternsGreedily(getOperation(), std::move(patterns), config)))
      signalPassFailure();
  }
};

} // namespace

void populateCompoundOpPatterns(RewritePatternSet &patterns) {
  patterns.add<DecomposeAggregate>(patterns.getContext()).add(decomposePack).add(decomposeUnpack);
  math::populateExpansionPatterns(patterns, {"fpowi"});
}

} // namespace hlogpu
