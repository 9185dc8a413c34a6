// The expansions of hlo-expand-library. All take and give static tensors.

#ifndef HLOGPU_TRANSFORMS_HLO_EXPAND_LIBRARY_H
#define HLOGPU_TRANSFORMS_HLO_EXPAND_LIBRARY_H

#include "HloGpu/Transforms/ArrayBuilder.h"

namespace hlogpu::array {

/// `x` in f32 if it is a narrower float, else itself.
Array widen(Array x);

// Special functions. The results may be wider than the operands.
Array logGamma(Array x);
Array digamma(Array x);
Array polygamma(Array order, Array x);
Array zeta(Array s, Array q);
Array erfComplement(Array x);
Array erfInverse(Array x);
Array besselI1e(Array x);
Array nextAfter(Array from, Array to);
/// `a * b + c` of floats narrower than f32, in an f64 that rounds as the exact result does.
Array fmaOfNarrow(Array a, Array b, Array c);

/// The longest transform. Its table of twiddle factors is a constant of about that length.
constexpr int64_t kMaxFftLength = int64_t{1} << 26;
Array fft(Array x, hlo::FftType type, Ints lengths);

/// The other triangle is zero. A matrix that is not positive definite gives NaN throughout.
Array cholesky(Array a, bool isLower);

struct TriangularSystem {
  bool isLeft;
  bool isLower;
  bool hasUnitDiagonal;
  hlo::Transpose transpose;
};
Array solve(Array a, Array b, TriangularSystem system);

/// Whether `call` is one that JAX makes of LAPACK or cuSOLVER, and that `expandLapack` knows.
bool isLapack(hlo::CustomCallOp call);
/// May build an `hlo.cholesky` or an `hlo.triangular_solve`.
mlir::FailureOr<llvm::SmallVector<Array>> expandLapack(hlo::CustomCallOp call,
                                                       llvm::ArrayRef<Array> operands);

/// Turns the branches in the computations of `op` into selects, unless they hold loops.
void flattenCombiners(mlir::Operation *op);
/// Whether `op` is a map or a reduction with a loop in its computation, or selects complex numbers.
bool hasHardCombiner(mlir::Operation *op);
llvm::SmallVector<Array> expandHardCombiner(mlir::Operation *op, llvm::ArrayRef<Array> operands);

/// XLA's bits, of an unsigned type of `width` bits, and the state after them. The state is
/// `ui64[2]`, or for Philox also `ui64[3]`.
struct RandomBits {
  Array state;
  Array bits;
};
RandomBits generateBits(Array state, hlo::RngAlgorithm algorithm, Ints sizes, unsigned width);

/// Draws by Philox from `state`, with the rank-0 parameters `a` and `b` of `hlo.rng`.
Array draw(Array state, hlo::RngDistribution distribution, Array a, Array b, Ints sizes);

Array expandRaggedDot(hlo::RaggedDotOp op, Array lhs, Array rhs, Array groupSizes);

} // namespace hlogpu::array

#endif // HLOGPU_TRANSFORMS_HLO_EXPAND_LIBRARY_H
