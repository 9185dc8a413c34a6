// What upstream's inliner, tiling and bufferization need to know of the kernel and library ops.

#include "HloGpu/Conversion/Reference.h"
#include "HloGpu/Support/Sizes.h"

#include "HloGpu/Dialect/Kernel/KernelOps.h"
#include "HloGpu/Dialect/Library/LibraryOps.h"

#include "mlir/Dialect/Bufferization/IR/BufferizableOpInterface.h"
#include "mlir/Dialect/Bufferization/IR/Bufferization.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Dialect/Utils/StructuredOpsUtils.h"
#include "mlir/Interfaces/TilingInterface.h"
#include "mlir/Transforms/InliningUtils.h"

using namespace mlir;
using namespace hlogpu;
using namespace mlir::bufferization;

namespace {

struct Inliner : DialectInlinerInterface {
  using DialectInlinerInterface::DialectInlinerInterface;

  bool isLegalToInline(Operation *, Region *, bool, IRMapping &) const override { return true; }
  bool isLegalToInline(Region *, Region *, bool, IRMapping &) const override { return true; }
};

/// The rows of a scan or a sort are independent. Their loops are the dimensions but the ordered
/// one.
template <typename Op>
struct RowTiling : TilingInterface::ExternalModel<RowTiling<Op>, Op> {
  using Indices = SmallVector<OpFoldResult>;

  static size_t getOrdered(Operation *op) {
    auto scan = dyn_cast<kernel::ScanOp>(op);
    return scan ? scan.getDimension() : getSizes(op->getOperand(0)).size() - 1;
  }

  /// The offsets and the sizes of a tile of whole rows of `tensor`.
  static std::pair<Indices, Indices> locate(Operation *op, Value tensor, Indices offsets,
                                            Indices sizes) {
    Builder b(op);
    size_t dim = getOrdered(op);
    offsets.insert(offsets.begin() + dim, b.getIndexAttr(0));
    sizes.insert(sizes.begin() + dim, b.getIndexAttr(getSizes(tensor)[dim]));
    return {offsets, sizes};
  }

  SmallVector<utils::IteratorType> getLoopIteratorTypes(Operation *op) const {
    return SmallVector(getSizes(op->getOperand(0)).size() - 1, utils::IteratorType::parallel);
  }

  SmallVector<Range> getIterationDomain(Operation *op, OpBuilder &b) const {
    SmallVector<Range> loops;
    for (auto [dim, size] : llvm::enumerate(getSizes(op->getOperand(0))))
      if (dim != getOrdered(op))
        loops.push_back({b.getIndexAttr(0), b.getIndexAttr(size), b.getIndexAttr(1)});
    return loops;
  }

  /// The ops take static tensors, so the tiles must divide the loops.
  FailureOr<TilingResult> getTiledImplementation(Operation *op, OpBuilder &b,
                                                 ArrayRef<OpFoldResult> offsets,
                                                 ArrayRef<OpFoldResult> sizes) const {
    if (!getConstantIntValues(sizes))
      return failure();
    TilingResult tile;
    SmallVector<Value> slices;
    for (Value input : op->getOperands()) {
      auto [starts, extents] = locate(op, input, Indices(offsets), Indices(sizes));
      slices.push_back(tensor::ExtractSliceOp::create(b, op->getLoc(), input, starts, extents,
                                                      Indices(starts.size(), b.getIndexAttr(1))));
      tile.generatedSlices.push_back(slices.back().getDefiningOp());
    }
    auto types = llvm::map_to_vector(op->getResults(), [&](Value result) -> Type {
      return cast<ShapedType>(result.getType())
          .clone(
              *getConstantIntValues(locate(op, result, Indices(offsets), Indices(sizes)).second));
    });
    tile.tiledOps.push_back(clone(b, op, types, slices));
    tile.tiledValues = tile.tiledOps[0]->getResults();
    return tile;
  }

  LogicalResult getResultTilePosition(Operation *op, OpBuilder &, unsigned number,
                                      ArrayRef<OpFoldResult> offsets, ArrayRef<OpFoldResult> sizes,
                                      Indices &resultOffsets, Indices &resultSizes) const {
    std::tie(resultOffsets, resultSizes) =
        locate(op, op->getResult(number), Indices(offsets), Indices(sizes));
    return success();
  }
};

/// The op becomes its serial loops. Those of a scan and a scatter update their first operands.
template <typename Op>
struct LoopBufferization : BufferizableOpInterface::ExternalModel<LoopBufferization<Op>, Op> {
  static bool isUpdated(Operation *op, OpOperand &operand) {
    return isa<kernel::ScanOp, kernel::ScatterOp>(op) &&
           operand.getOperandNumber() < op->getNumResults();
  }

  bool bufferizesToAllocation(Operation *op, Value) const {
    return !isUpdated(op, op->getOpOperand(0));
  }
  bool bufferizesToMemoryRead(Operation *, OpOperand &, const AnalysisState &) const {
    return true;
  }
  bool bufferizesToMemoryWrite(Operation *op, OpOperand &operand, const AnalysisState &) const {
    return isUpdated(op, operand);
  }
  AliasingValueList getAliasingValues(Operation *op, OpOperand &operand,
                                      const AnalysisState &) const {
    if (!isUpdated(op, operand))
      return {};
    return {{op->getResult(operand.getOperandNumber()), BufferRelation::Equivalent}};
  }

  LogicalResult bufferize(Operation *op, RewriterBase &rewriter, const BufferizationOptions &,
                          BufferizationState &) const {
    Operation *before = op->getPrevNode();
    SmallVector<Value> results = *lowerToLoops(op);
    // The driver bufferizes ops as it hears of them, and needs a loop's body before the loop.
    for (Operation &made :
         llvm::make_range(before ? std::next(before->getIterator()) : op->getBlock()->begin(),
                          op->getIterator()))
      made.walk(
          [&](Operation *each) { rewriter.getListener()->notifyOperationInserted(each, {}); });
    rewriter.replaceOp(op, results);
    return success();
  }
};

template <template <typename> typename Model, typename... Ops>
void attach(MLIRContext *context) {
  (Ops::template attachInterface<Model<Ops>>(*context), ...);
}

} // namespace

void hlogpu::registerUpstreamInterfaces(DialectRegistry &registry) {
  using namespace kernel;
  registry.addExtension(+[](MLIRContext *context, KernelDialect *dialect) {
    dialect->addInterfaces<Inliner>();
    attach<RowTiling, ScanOp, SortOp, ShortSortOp>(context);
    attach<LoopBufferization, ScanOp, ScatterOp, SortOp, ShortSortOp>(context);
    context->loadDialect<BufferizationDialect, memref::MemRefDialect, scf::SCFDialect,
                         tensor::TensorDialect>();
  });
  registry.addExtension(
      +[](MLIRContext *, library::LibraryDialect *dialect) { dialect->addInterfaces<Inliner>(); });
}
