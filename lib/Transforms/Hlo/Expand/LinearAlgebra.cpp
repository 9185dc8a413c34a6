// Fourier transforms as small matrix products, and factorisations as loops over rows.

#include "Library.h"
#include "Matrices.h"

#include "HloGpu/Support/SmallMatrices.h"

#include "mlir/Dialect/Utils/IndexingUtils.h"

#include <complex>
#include <numbers>

using namespace mlir;
using namespace hlogpu::hlo;

namespace hlogpu::array {

Array widen(Array x) {
  auto type = dyn_cast<FloatType>(x.getElement());
  return type && type.getWidth() < 32 ? x.convert(x.getBuilder().getF32Type()) : x;
}

Array dot(Array lhs, int64_t left, Array rhs, int64_t right, bool isBatched) {
  Builder &b = lhs.getBuilder();
  SmallVector<int64_t> batch(isBatched ? 1 : 0, 0);
  auto dims = DotDimensionNumbersAttr::get(b.getContext(), batch, batch, left, right);
  Attribute highest = b.getAttr<PrecisionAttr>(Precision::HIGHEST);
  return lhs.make<DotGeneralOp>(Value(lhs), Value(rhs), dims, b.getArrayAttr({highest, highest}),
                                nullptr);
}

Array conjugate(Array x) {
  if (!isa<ComplexType>(x.getElement()))
    return x;
  return apply<ComplexOp>(apply<RealOp>(x), -apply<ImagOp>(x));
}

static Array reverse(Array x, Ints dims) { return x.make<ReverseOp>(Value(x), dims); }

Array swap(Array x, int64_t first, int64_t second) {
  SmallVector<int64_t> order = llvm::to_vector(llvm::seq(x.getRank()));
  std::swap(order[first], order[second]);
  return x.transpose(order);
}

Array flattenBatch(Array x, size_t kept) {
  SmallVector<int64_t> sizes{ShapedType::getNumElements(x.getSizes().drop_back(kept))};
  llvm::append_range(sizes, x.getSizes().take_back(kept));
  return x.reshape(sizes);
}

/// The matrix of `exp(-2 pi i turn(row, column) / period)`, in the element type of `like`.
static Array getRoots(Array like, int64_t rows, int64_t columns, int64_t period,
                      function_ref<int64_t(int64_t, int64_t)> turn = std::multiplies<>()) {
  std::vector<std::complex<double>> roots;
  for (int64_t i = 0; i < rows * columns; ++i) {
    // Whole quarter turns are exact, which keeps zeros where they belong.
    auto [quarters, rest] = std::div(4 * (turn(i / columns, i % columns) % period), period);
    std::complex<double> root = std::polar(1.0, -std::numbers::pi / 2 * static_cast<double>(rest) /
                                                    static_cast<double>(period));
    for (; quarters > 0; --quarters)
      root = {root.imag(), -root.real()};
    roots.push_back(root);
  }
  auto type = RankedTensorType::get({rows, columns}, like.getElement());
  if (getBitWidth(like.getElement()) == 128)
    return like.make<ConstantOp>(DenseElementsAttr::get(type, ArrayRef(roots)));
  std::vector<std::complex<float>> narrow(roots.begin(), roots.end());
  return like.make<ConstantOp>(DenseElementsAttr::get(type, ArrayRef(narrow)));
}

static Array transformRows(Array x);

/// Bluestein's way for any length n. As `jk = (j^2 + k^2 - (k - j)^2) / 2`, the transform is a
/// convolution between two products with a chirp, and that can be padded to a power of two.
static Array transformByChirp(Array x) {
  int64_t rows = x.getSizes()[0], n = x.getSizes()[1];
  auto size = static_cast<int64_t>(llvm::PowerOf2Ceil(2 * n - 1));
  auto getZeros = [&](Ints sizes) { return full(x.getBuilder(), sizes, x.getElement(), 0); };
  auto repeatRow = [&](Array row) { return row.broadcast({rows, row.getSizes()[1]}, {0, 1}); };
  Array chirp = getRoots(x, 1, n, 2 * n, [](int64_t, int64_t k) { return k * k; });
  Array filter = conjugate(
      concatenate({chirp, getZeros({1, size - 2 * n + 1}), reverse(chirp.slice(1, 1, n), 1)}, 1));
  Array signal = concatenate({x * repeatRow(chirp), getZeros({rows, size - n})}, 1);
  Array spectrum = transformRows(signal) * repeatRow(transformRows(filter));
  return conjugate(transformRows(conjugate(spectrum))).slice(1, 0, n) * repeatRow(chirp) *
         (1 / static_cast<double>(size));
}

/// The forward transform of each row, by Cooley and Tukey. With n = r m, a row is an r by m matrix:
/// transform its columns, turn each entry by a twiddle factor, transform its rows, and transpose.
static Array transformRows(Array x) {
  constexpr int64_t usualRadix = 16, maxRadix = 64;
  int64_t rows = x.getSizes()[0], n = x.getSizes()[1];
  if (n == 1)
    return x;
  int64_t radix = usualRadix;
  while (n % radix != 0)
    --radix;
  for (int64_t prime = usualRadix + 1; radix == 1 && prime <= maxRadix; ++prime)
    radix = n % prime == 0 ? prime : 1;
  if (radix == 1)
    return transformByChirp(x);

  int64_t rest = n / radix;
  Array y = dot(x.reshape({rows, radix, rest}), 1, getRoots(x, radix, radix, radix), 0, false);
  if (rest == 1)
    return y.reshape({rows, n});
  y = swap(y, 1, 2) * getRoots(x, radix, rest, n).broadcast({rows, radix, rest}, {1, 2});
  y = transformRows(y.reshape({rows * radix, rest}));
  return swap(y.reshape({rows, radix, rest}), 1, 2).reshape({rows, n});
}

static Array transform(Array x, int64_t dim) {
  Array last = swap(x, dim, x.getRank() - 1);
  return swap(transformRows(flattenBatch(last, 1)).reshape(last.getSizes()), dim, x.getRank() - 1);
}

Array fft(Array x, FftType type, Ints lengths) {
  // The inverse is the conjugate of the transform of the conjugate, scaled.
  bool isInverse = type == FftType::IFFT || type == FftType::IRFFT;
  int64_t last = x.getRank() - 1, n = lengths.back();
  x = x.convert(ComplexType::get(getRealType(x.getElement())));
  x = isInverse ? conjugate(x) : x;
  if (type == FftType::RFFT)
    x = transform(x, last).slice(last, 0, n / 2 + 1);
  for (int64_t dim = x.getRank() - std::ssize(lengths); dim < last; ++dim)
    x = transform(x, dim);
  // The frequencies that a real signal's spectrum leaves out mirror those it has.
  if (type == FftType::IRFFT && n > 2)
    x = concatenate({x, conjugate(reverse(x.slice(last, 1, (n + 1) / 2), last))}, last);
  if (type != FftType::RFFT)
    x = transform(x, last);
  if (!isInverse)
    return x;
  auto count = static_cast<double>(ShapedType::getNumElements(lengths));
  Array real = apply<RealOp>(x) / count;
  return type == FftType::IRFFT ? real : apply<ComplexOp>(real, -apply<ImagOp>(x) / count);
}

Array getRow(Array x, Array index) {
  int64_t batch = x.getSizes()[0], width = x.getSizes()[2];
  Value zero = index.like(0);
  return x.make<DynamicSliceOp>(Value(x), ValueRange{zero, index, zero}, Ints{batch, 1, width})
      .reshape({batch, width});
}

static Array setRow(Array x, Array index, Array row) {
  // An update in place would end a kernel, and a select costs nothing in registers.
  if (x.getSizes()[1] <= kMostRowsInWarp)
    return select(eq(getDistance(x, index), 0), row.broadcast(x.getSizes(), {0, 2}), x);
  Value zero = index.like(0), update = row.reshape({x.getSizes()[0], 1, x.getSizes()[2]});
  return x.make<DynamicUpdateSliceOp>(Value(x), update, ValueRange{zero, index, zero});
}

Array getEntry(Array rows, Array index, int64_t width) {
  int64_t batch = rows.getSizes()[0];
  return getRow(rows.reshape({batch, rows.getSizes()[1], 1}), index)
      .broadcast({batch, width}, {0, 1});
}

Array getDistance(Array rows, Array index) {
  return iota(rows.getBuilder(), rows.getSizes(), index.getElement(), 1) -
         index.broadcast(rows.getSizes());
}

/// Finds the upper U with A = U^H U. Row i of A is the sum over k <= i of conj(U[k, i]) U[k, :], in
/// which only the last term is new.
Array cholesky(Array matrices, bool isLower) {
  Array a = flattenBatch(widen(matrices), 2);
  a = isLower ? conjugate(swap(a, 1, 2)) : a;
  Builder &b = a.getBuilder();
  int64_t n = a.getSizes()[1];
  Array isFine = full(b, a.getSizes()[0], b.getI1Type(), 1);
  auto state = takeSteps(b, n, {a.like(0), isFine}, [&](Array i, ArrayRef<Array> last) {
    Array u = last[0];
    Array row = getRow(a, i) - dot(conjugate(getRow(swap(u, 1, 2), i)), 1, u, 1, true);
    Array pivot = apply<RealOp>(getEntry(row, i, n)), distance = getDistance(row, i);
    Array root = apply<SqrtOp>(pivot).convert(row.getElement());
    row = select(distance > 0, row / root, select(eq(distance, 0), root, 0));
    return SmallVector<Array>{setRow(u, i, row), last[1] & (pivot.at(1, 0) > 0)};
  });
  Array u = select(state[1].broadcast(a.getSizes(), 0), state[0],
                   std::numeric_limits<double>::quiet_NaN());
  return (isLower ? conjugate(swap(u, 1, 2)) : u).reshape(matrices.getSizes());
}

/// Every system is brought to the form L X = B, and solved by forward substitution.
Array solve(Array matrices, Array rightSides, TriangularSystem system) {
  Array a = flattenBatch(widen(matrices), 2), b = flattenBatch(widen(rightSides), 2);
  // X A = B is A^T X^T = B^T.
  bool isTransposed = (system.transpose != Transpose::NO_TRANSPOSE) == system.isLeft;
  a = system.transpose == Transpose::ADJOINT ? conjugate(a) : a;
  a = isTransposed ? swap(a, 1, 2) : a;
  b = system.isLeft ? b : swap(b, 1, 2);
  // Numbered backwards, an upper triangle is a lower one.
  bool isUpper = system.isLower == isTransposed;
  a = isUpper ? reverse(a, {1, 2}) : a;
  b = isUpper ? reverse(b, 1) : b;

  Array x =
      takeSteps(a.getBuilder(), a.getSizes()[1], b.like(0), [&](Array i, ArrayRef<Array> last) {
        Array row = getRow(a, i);
        Array next =
            getRow(b, i) - dot(select(getDistance(row, i) < 0, row, 0), 1, last[0], 1, true);
        if (!system.hasUnitDiagonal)
          next = next / getEntry(row, i, b.getSizes()[2]);
        return SmallVector<Array>{setRow(last[0], i, next)};
      })[0];
  x = isUpper ? reverse(x, 1) : x;
  return (system.isLeft ? x : swap(x, 1, 2)).reshape(rightSides.getSizes());
}

} // namespace hlogpu::array
