// The few forms of linalg in which all hlo ops are stated.

#ifndef HLOGPU_SEMANTICS_TENSORBUILDER_H
#define HLOGPU_SEMANTICS_TENSORBUILDER_H

#include "HloGpu/Semantics/Scalar.h"

#include "HloGpu/Support/Sizes.h"
#include "mlir/IR/AffineExpr.h"

namespace hlogpu {

using Sizes = llvm::SmallVector<int64_t>;
using Indices = llvm::SmallVector<mlir::AffineExpr>;

llvm::SmallVector<mlir::Type> getElementTypes(mlir::ValueRange tensors);
/// A tensor, and its element that each point of a loop nest reads.
struct Read {
  mlir::Value tensor;
  Indices indices;
};

/// In affine expressions, dimension `i` is loop `i` of the generic that is being built.
class TensorBuilder : public ScalarBuilder {
public:
  using ScalarBuilder::ScalarBuilder;
  using AffineExpr = mlir::AffineExpr;
  using ValueRange = mlir::ValueRange;
  using Body = llvm::function_ref<Values(ValueRange)>;

  AffineExpr loop(size_t position) { return getAffineDimExpr(position); }
  Indices loops(size_t count);
  /// Reads each tensor at the loops' own position; a rank-0 one is the same everywhere.
  llvm::SmallVector<Read> readInPlace(ValueRange tensors);

  // Tensors.

  Value empty(llvm::ArrayRef<int64_t> sizes, Type element);
  Value fill(llvm::ArrayRef<int64_t> sizes, Value scalar);
  /// Repeats a rank-0 tensor.
  Value broadcast(llvm::ArrayRef<int64_t> sizes, Value tensor);
  Value reshape(Value tensor, llvm::ArrayRef<int64_t> sizes);
  Value transpose(Value tensor, llvm::ArrayRef<int64_t> permutation);
  Value slice(Value tensor, llvm::ArrayRef<int64_t> starts, llvm::ArrayRef<int64_t> sizes,
              llvm::ArrayRef<int64_t> strides);
  Value convertAll(Value tensor, Type from, Type to);
  /// The tensors with f32 in place of narrow floats, and back to the elements of those in `like`.
  Values widenAll(ValueRange tensors);
  Values narrowAll(ValueRange tensors, ValueRange like);

  /// Tensors whose elements `body` computes from those of `reads`.
  Values tabulate(llvm::ArrayRef<int64_t> sizes, llvm::ArrayRef<Read> reads, Body body);
  /// Loops over `sizes`, and reduces the loops that are not `kept`. `body` takes the elements of
  /// `reads` and then the accumulators, which start as `inits`.
  Values accumulate(llvm::ArrayRef<int64_t> sizes, llvm::ArrayRef<Read> reads, ValueRange inits,
                    const Indices &kept, Body body);
  /// Fills the region of a structured op; `body` takes two sets of elements of `tensors`.
  void buildRegion(mlir::Region &region, ValueRange tensors, Body body);

  // Inside a generic.

  Value index(AffineExpr expr, ValueRange symbols = {});
  Value extract(Value tensor, const Indices &indices, ValueRange symbols = {});
  /// Whether `0 <= expr < size`.
  Value isBelow(AffineExpr expr, int64_t size);
  /// The results of `body` where `condition` holds or is null, else `others`.
  Values guard(Value condition, ValueRange others, llvm::function_ref<Values()> body);

  /// Turns `indices` into a dilated and padded tensor into those of the tensor itself. Returns
  /// whether they name an element, or null if they always do.
  Value unpad(Indices &indices, llvm::ArrayRef<int64_t> sizes,
              llvm::ArrayRef<hlo::WindowDim> window);
  /// The elements of `tensors` at `indices` after dilation and padding with `fills`, as `window`
  /// describes them.
  Values extractPadded(ValueRange tensors, Indices indices, llvm::ArrayRef<hlo::WindowDim> window,
                       ValueRange fills);
};

/// Builds the results of `op` from lowered operands; no result is empty.
using Lowering = Values (*)(TensorBuilder &b, mlir::Operation *op, mlir::ValueRange operands);
using Lowerings = llvm::DenseMap<mlir::TypeID, Lowering>;

template <typename Op, Values (*lower)(TensorBuilder &, Op, typename Op::Adaptor)>
void addLowering(Lowerings &table) {
  table[mlir::TypeID::get<Op>()] = [](TensorBuilder &b, mlir::Operation *op, mlir::ValueRange in) {
    return lower(b, mlir::cast<Op>(op), typename Op::Adaptor(in, mlir::cast<Op>(op)));
  };
}

void addShapeLowerings(Lowerings &table);
void addReductionLowerings(Lowerings &table);
void addIndexingLowerings(Lowerings &table);
void addOrderLowerings(Lowerings &table);

/// Whether `op` is a scan or a `while` that is marked to run inside a kernel, and can.
bool isLoopInKernel(mlir::Operation *op);
Values lowerLoop(TensorBuilder &b, mlir::Operation *op, mlir::ValueRange operands);

/// Whether `op` is a running combination of its inputs, which `kernel.scan` can state.
bool isPlainScan(hlo::ScanOp op);

/// A `reduce_window` whose windows are the prefixes or suffixes along one dimension, as a scan.
std::optional<Values> lowerCumulative(TensorBuilder &b, hlo::ReduceWindowOp op,
                                      mlir::ValueRange inputs, mlir::ValueRange inits);

} // namespace hlogpu

#endif // HLOGPU_SEMANTICS_TENSORBUILDER_H
