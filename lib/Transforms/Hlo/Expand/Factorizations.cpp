// LU, QR, eigenvalues and singular values, as loops whose steps update whole matrices.

#include "Matrices.h"

using namespace mlir;
using namespace hlogpu::hlo;

namespace hlogpu::array {

using Arrays = SmallVector<Array>;

static Array toDouble(Array x) {
  Type wide = x.getBuilder().getF64Type();
  return x.convert(isa<ComplexType>(x.getElement()) ? ComplexType::get(wide) : wide);
}

static Array adjoint(Array a) { return conjugate(swap(a, 1, 2)); }
static Array getColumn(Array a, Array index) { return getRow(swap(a, 1, 2), index); }
static Array squareModulus(Array x) { return apply<RealOp>(x * conjugate(x)); }

/// One entry of `x` for each row, or each column, of a matrix like `a`.
static Array perRow(Array x, Array a) { return x.broadcast(a.getSizes(), {0, 1}); }
static Array perColumn(Array x, Array a) { return x.broadcast(a.getSizes(), {0, 2}); }

static Array count(Array like, int64_t dim) {
  return iota(like.getBuilder(), like.getSizes(), like.getBuilder().getI32Type(), dim);
}

template <typename Combiner = AddOp>
static Array reduce(Array x, Ints dims, double start = 0) {
  return x.reduce(Combiner::getOperationName(), full(x.getBuilder(), {}, x.getElement(), start),
                  dims);
}

/// The combination of each vector's entries, in all of its places.
template <typename Combiner = AddOp>
static Array reduceEverywhere(Array x, double start = 0) {
  return reduce<Combiner>(x, 1, start).broadcast(x.getSizes(), 0);
}

static Array getIdentity(Array like, int64_t rows, int64_t columns) {
  Array zeros = full(like.getBuilder(), {like.getSizes()[0], rows, columns}, like.getElement(), 0);
  return select(eq(count(zeros, 1), count(zeros, 2)), 1, zeros);
}

static Array getDiagonal(Array a) { return reduce(select(eq(count(a, 1), count(a, 2)), a, 0), 1); }

std::pair<Array, Array> factorLu(Array matrices) {
  Builder &b = matrices.getBuilder();
  int64_t m = matrices.getSizes()[1], steps = std::min(m, matrices.getSizes()[2]);
  Array pivots = full(b, {matrices.getSizes()[0], steps}, b.getI32Type(), 0);
  Arrays state = takeSteps(b, steps, {matrices, pivots}, [&](Array j, ArrayRef<Array> last) {
    Array a = last[0], column = getColumn(a, j), down = getDistance(column, j);
    Array size = select(down >= 0, abs(apply<RealOp>(column)) + abs(apply<ImagOp>(column)), -1);
    // Where there is a NaN, every row passes, and the first is taken.
    Array isBest = (down >= 0) & ~(size < reduceEverywhere<MaxOp>(size));
    Array best = reduce<MinOp>(select(isBest, count(column, 1), double(m)), 1, double(m));

    Array isPivot = perRow(eq(count(column, 1), best.broadcast(column.getSizes(), 0)), a);
    Array row = reduce(select(isPivot, a, 0), 1);
    a = select(perRow(eq(down, 0), a), perColumn(row, a),
               select(isPivot, perColumn(getRow(a, j), a), a));

    Array pivot = getEntry(row, j, m), right = perColumn(getDistance(row, j), a);
    Array factors = perRow(getColumn(a, j) / select(eq(pivot, 0), 1, pivot), a);
    a = select(perRow(down > 0, a) & (right >= 0),
               select(eq(right, 0), factors, a - factors * perColumn(row, a)), a);
    return Arrays{a, select(eq(getDistance(last[1], j), 0),
                            (best + 1).broadcast(pivots.getSizes(), 0), last[1])};
  });
  return {state[0], state[1]};
}

Array applyPivots(Array pivots, int64_t count) {
  Builder &b = pivots.getBuilder();
  Array places = iota(b, {pivots.getSizes()[0], count}, pivots.getElement(), 1);
  return takeSteps(b, pivots.getSizes()[1], places, [&](Array j, ArrayRef<Array> last) {
    Array isPivot = eq(places, getEntry(pivots, j, count));
    return Arrays{select(eq(getDistance(places, j), 0),
                         reduceEverywhere(select(isPivot, last[0], 0)),
                         select(isPivot, getEntry(last[0], j, count), last[0]))};
  })[0];
}

/// `(I - factor v v^H) a`, where each entry of `factor` is the same.
static Array reflect(Array a, Array v, Array factor) {
  return a - perRow(factor * v, a) * perColumn(dot(conjugate(v), 1, a, 1, true), a);
}

std::pair<Array, Array> factorQr(Array matrices) {
  Builder &b = matrices.getBuilder();
  Array start = toDouble(matrices);
  int64_t m = start.getSizes()[1], steps = std::min(m, start.getSizes()[2]);
  Array factors = full(b, {start.getSizes()[0], steps}, start.getElement(), 0);
  Arrays state = takeSteps(b, steps, {start, factors}, [&](Array j, ArrayRef<Array> last) {
    Array a = last[0], x = getColumn(a, j), down = getDistance(x, j), alpha = getEntry(x, j, m);
    Array tail = reduceEverywhere(select(down > 0, squareModulus(x), 0));
    Array isDone = eq(tail, 0) & eq(apply<ImagOp>(alpha), 0);
    Array length = apply<SqrtOp>(squareModulus(alpha) + tail);
    Array beta = select(isDone, alpha,
                        (-copySign(length, apply<RealOp>(alpha))).convert(alpha.getElement()));
    Array tau = select(isDone, 0, (beta - alpha) / beta);
    Array v =
        select(down > 0, x / select(isDone, 1, alpha - beta), select(eq(down, 0), 1, x.like(0)));

    Array right = count(a, 2) - j.broadcast(a.getSizes());
    Array column = select(down > 0, v, select(eq(down, 0), beta, x));
    a = select(right > 0, reflect(a, v, conjugate(tau)),
               select(eq(right, 0), perRow(column, a), a));
    return Arrays{a, select(eq(getDistance(last[1], j), 0), tau.slice(1, 0, steps), last[1])};
  });
  return {state[0], state[1]};
}

Array multiplyReflections(Array vectors, Array factors, int64_t columns) {
  Array a = toDouble(vectors), taus = toDouble(factors);
  int64_t m = a.getSizes()[1], steps = taus.getSizes()[1];
  return takeSteps(a.getBuilder(), steps, getIdentity(a, m, columns),
                   [&](Array i, ArrayRef<Array> q) {
                     Array j = double(steps - 1) - i, x = getColumn(a, j), down = getDistance(x, j);
                     Array v = select(down > 0, x, select(eq(down, 0), 1, x.like(0)));
                     return Arrays{reflect(q[0], v, getEntry(taus, j, m))};
                   })[0];
}

/// Rotates each row of the upper half against its partner in the lower, so that their first
/// `length` entries become orthogonal. Then all rows but the first move on by one place around the
/// ring, as in a tournament. Also returns, for each matrix, whether any pair was turned.
static std::pair<Array, Array> rotatePairs(Array rows, int64_t length) {
  int64_t half = rows.getSizes()[1] / 2;
  Array p = rows.slice(1, 0, half), q = rows.slice(1, half, 2 * half);
  Array x = p.slice(2, 0, length), y = q.slice(2, 0, length);
  Array xx = reduce(squareModulus(x), 2), yy = reduce(squareModulus(y), 2);
  Array xy = reduce(conjugate(x) * y, 2), size = abs(xy);
  double noise = std::numeric_limits<double>::epsilon() * std::sqrt(double(length));
  Array turns = size > noise * apply<SqrtOp>(xx) * apply<SqrtOp>(yy);

  Array zeta = (yy - xx) / (2 * size);
  Array tangent =
      select(turns, copySign(1 / (abs(zeta) + apply<SqrtOp>(1 + zeta * zeta)), zeta), 0);
  Array cosine = 1 / apply<SqrtOp>(1 + tangent * tangent);
  Array c = perRow(cosine.convert(xy.getElement()), p);
  Array s = perRow(select(turns, (cosine * tangent / size).convert(xy.getElement()) * xy, 0), p);
  Array upper = c * p - conjugate(s) * q, lower = s * p + c * q;
  Arrays ring{upper, lower};
  if (half > 1)
    ring = {upper.slice(1, 0, 1), lower.slice(1, 0, 1), upper.slice(1, 1, half - 1),
            lower.slice(1, 1, half), upper.slice(1, half - 1, half)};
  return {concatenate(ring, 1), reduce<OrOp>(ne(tangent, 0), 1)};
}

/// Hestenes' one-sided Jacobi method: a unitary V for which `a V` has orthogonal columns.
static Array orthogonalize(Array a) {
  constexpr int64_t kMostSweeps = 40;
  Builder &b = a.getBuilder();
  int64_t m = a.getSizes()[1], n = a.getSizes()[2];
  // Each row holds a column of `a` and one of V. A row of zeros never turns.
  Array rows = concatenate({swap(a, 1, 2), getIdentity(a, n, n)}, 2);
  if (n % 2)
    rows = concatenate({rows, rows.slice(1, 0, 1).like(0)}, 1);

  // Each matrix counts its own sweeps, so that none waits for the others. One that turns nothing
  // is its last.
  Array left = full(b, a.getSizes()[0], b.getI32Type(), kMostSweeps);
  auto test = [](ArrayRef<Array> last) { return reduce<OrOp>(last[1] > 0, 0); };
  Arrays state = repeatWhile(b, {rows, left}, test, [&](ArrayRef<Array> sweep) {
    Array goesOn = sweep[1] > 0;
    // After this many steps each row has met each other, and is back in its place.
    Arrays next = takeSteps(b, rows.getSizes()[1] - 1, {sweep[0], goesOn.like(0)},
                            [&](Array, ArrayRef<Array> last) {
                              auto [turned, hasTurned] = rotatePairs(last[0], m);
                              return Arrays{turned, last[1] | hasTurned};
                            });
    return Arrays{select(goesOn.broadcast(rows.getSizes(), 0), next[0], sweep[0]),
                  select(goesOn, select(next[1], sweep[1] - 1, 0), sweep[1])};
  });
  return swap(state[0].slice(1, 0, n).slice(2, m, m + n), 1, 2);
}

/// The columns of the square `v`, in the order in which their `keys` rise.
static Array sortColumns(Array v, Array keys) {
  // Computed again for each use, a key might round in two ways.
  keys = keys.make<OptimizationBarrierOp>(keys.getType(), Value(keys));
  Array other = perRow(keys, v), own = perColumn(keys, v);
  Array precedes = (other < own) | (eq(other, own) & (count(v, 1) < count(v, 2)));
  Array ranks = reduce(precedes.convert(v.getBuilder().getI32Type()), 1);
  return dot(v, 2, select(eq(perRow(ranks, v), count(v, 2)), 1, v.like(0)), 1, true);
}

/// Shifted until it is positive definite, a matrix has its eigenvectors as singular vectors.
std::pair<Array, Array> diagonalize(Array matrices, bool isLower) {
  Array a = toDouble(matrices), below = count(a, 1) - count(a, 2);
  a = select(eq(below, 0), apply<RealOp>(a).convert(a.getElement()),
             select(isLower ? below > 0 : below < 0, a, adjoint(a)));
  Array shift = 1.125 * apply<SqrtOp>(reduce(squareModulus(a), {1, 2}));
  Array v = orthogonalize(
      select(eq(below, 0), a + shift.convert(a.getElement()).broadcast(a.getSizes(), 0), a));
  auto getValues = [&] { return apply<RealOp>(reduce(conjugate(v) * dot(a, 2, v, 1, true), 1)); };
  v = sortColumns(v, getValues());
  return {v, getValues()};
}

/// U comes from the QR factors of `a V`, so it is unitary also where singular values vanish.
SingularValues findSingularValues(Array matrices, bool isFull) {
  Array a = toDouble(matrices);
  int64_t m = a.getSizes()[1], n = a.getSizes()[2];
  if (m < n) {
    SingularValues other = findSingularValues(adjoint(a), isFull);
    return {other.v, other.values, other.u};
  }
  Array v = orthogonalize(a);
  auto getSquares = [&] { return reduce(squareModulus(dot(a, 2, v, 1, true)), 1); };
  v = sortColumns(v, -getSquares());
  auto [r, factors] = factorQr(dot(a, 2, v, 1, true));
  Array u = multiplyReflections(r, factors, isFull ? m : n);
  // The diagonal of R is real, but may be negative.
  Array isFlipped = perColumn(apply<RealOp>(getDiagonal(r)) < 0, v);
  return {u, apply<SqrtOp>(getSquares()), select(isFlipped, -v, v)};
}

} // namespace hlogpu::array
