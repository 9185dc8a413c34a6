// Batches of matrices, [batch, row, column], and of vectors, [batch, entry].

#ifndef HLOGPU_TRANSFORMS_HLO_EXPAND_MATRICES_H
#define HLOGPU_TRANSFORMS_HLO_EXPAND_MATRICES_H

#include "HloGpu/Transforms/ArrayBuilder.h"

namespace hlogpu::array {

/// Contracts one dimension of each, at full precision. With `isBatched`, both start with a batch.
Array dot(Array lhs, int64_t left, Array rhs, int64_t right, bool isBatched);
Array conjugate(Array x);
Array swap(Array x, int64_t first, int64_t second);
/// Makes one dimension of all but the last `kept`.
Array flattenBatch(Array x, size_t kept);

/// Row `index` of each matrix.
Array getRow(Array x, Array index);
/// Entry `index` of each vector, repeated `width` times.
Array getEntry(Array rows, Array index, int64_t width);
/// The place of each entry of the vectors, less `index`.
Array getDistance(Array rows, Array index);

// Factorisations, in LAPACK's forms. All but LU are computed, and returned, in double precision.

/// The factors in one matrix, and the row, from 1, that each step exchanged with its own.
std::pair<Array, Array> factorLu(Array a);
/// The order of `count` rows after those exchanges, here counted from 0.
Array applyPivots(Array pivots, int64_t count);
/// R with Householder's vectors below it, and their factors.
std::pair<Array, Array> factorQr(Array a);
/// The first `columns` of the product of those reflections.
Array multiplyReflections(Array vectors, Array factors, int64_t columns);
/// The eigenvectors as columns and the rising eigenvalues, from one triangle of a Hermitian matrix.
std::pair<Array, Array> diagonalize(Array a, bool isLower);

/// `a = u diag(values) v^H`. With `isFull`, both factors are square.
struct SingularValues {
  Array u, values, v;
};
SingularValues findSingularValues(Array a, bool isFull);

constexpr int64_t kFewSteps = 4;

/// `repeat`, but a few steps are written out. They then fuse with each other and their neighbours.
inline llvm::SmallVector<array::Array> takeSteps(
    array::Builder &b, int64_t count, llvm::ArrayRef<array::Array> start,
    llvm::function_ref<llvm::SmallVector<array::Array>(array::Array, llvm::ArrayRef<array::Array>)>
        body) {
  if (count > kFewSteps)
    return array::repeat(b, double(count), start, body);
  llvm::SmallVector<array::Array> state(start);
  for (int64_t step : llvm::seq(count))
    state = body(array::full(b, {}, b.getI32Type(), double(step)), state);
  return state;
}

} // namespace hlogpu::array

#endif // HLOGPU_TRANSFORMS_HLO_EXPAND_MATRICES_H
