#ifndef HLOGPU_SUPPORT_SMALLMATRICES_H
#define HLOGPU_SUPPORT_SMALLMATRICES_H

#include <cstdint>

namespace hlogpu {

/// On a GPU, a matrix of up to so many rows is factorised in the registers of a thread or a warp.
constexpr int64_t kMostRowsInWarp = 32;

/// On a GPU, a block factorises a matrix of up to so many rows on chip. Larger ones go to a
/// library.
constexpr int64_t kMostRowsInBlock = 64;

/// On a CPU, the generated forms take a few kernels for each row, and LAPACK soon overtakes them.
constexpr int64_t kMostRowsOnCpu = 16;

/// The libraries count in 32 bits, and take a complex number as two.
constexpr int64_t kMostLibraryElements = INT32_MAX / 2;

} // namespace hlogpu

#endif // HLOGPU_SUPPORT_SMALLMATRICES_H
