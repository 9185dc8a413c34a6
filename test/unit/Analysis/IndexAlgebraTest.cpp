#include "HloGpu/Analysis/IndexAlgebra.h"

#include <gtest/gtest.h>

#include <random>

using namespace hlogpu;

namespace {

struct IndexAlgebraTest : testing::Test {
  IndexExpr variable(int64_t min, int64_t max) {
    return IndexExpr::ofAtom(algebra.addVariable({min, max}));
  }
  IndexAlgebra algebra;
};

TEST_F(IndexAlgebraTest, ReshapesCancel) {
  IndexExpr position = variable(0, 2 * 3 * 35 - 1);
  IndexExpr once = linearize(algebra.delinearize(position, {2, 3, 35}), {2, 3, 35});
  EXPECT_EQ(linearize(algebra.delinearize(once, {7, 1, 30}), {7, 1, 30}), position);
}

TEST_F(IndexAlgebraTest, LanesOfAVectorShareTheirRow) {
  IndexExpr thread = variable(0, 255);
  EXPECT_EQ(algebra.floorDiv(thread * 8 + 3, 64), algebra.floorDiv(thread, 8));
  EXPECT_EQ(algebra.floorDiv(thread * 8 + 3, 2048), 0);
  EXPECT_EQ(algebra.mod(thread * 8 + 3, 64).getVariablePart().getDivisor(), 8);
  EXPECT_NE(algebra.floorDiv(thread * 8 + 3, 63), algebra.floorDiv(thread * 8, 63));
}

TEST_F(IndexAlgebraTest, BoundsRemainders) {
  Indices coordinates = algebra.delinearize(variable(0, 999), {10, 4, 25});
  for (auto [coordinate, size] : llvm::zip(coordinates, std::array{10, 4, 25})) {
    EXPECT_EQ(algebra.getRange(coordinate).min, 0);
    EXPECT_EQ(algebra.getRange(coordinate).max, size - 1);
  }
}

TEST_F(IndexAlgebraTest, SimplifiesSigns) {
  IndexExpr thread = variable(0, 255);
  EXPECT_EQ(algebra.simplifySign(thread * 8 - 61), thread - 8);
  EXPECT_EQ(algebra.simplifySign(thread + 1), 0);
  EXPECT_EQ(algebra.simplifySign(thread - 256), -1);
}

/// Builds random expressions beside their plain values at a few points.
TEST(IndexAlgebraProperty, KeepsValuesAndBoundsThem) {
  constexpr size_t kPoints = 16;
  std::mt19937 random(1); // NOLINT: the test must repeat
  auto draw = [&](int64_t min, int64_t max) { return min + int64_t(random() % (max - min + 1)); };
  for (int round = 0; round < 300; ++round) {
    IndexAlgebra algebra;
    std::vector<std::pair<IndexExpr, std::array<int64_t, kPoints>>> pool(3);
    for (auto &[expr, values] : pool) {
      int64_t min = draw(0, 3) ? 0 : draw(-40, 40), max = min + draw(0, 200);
      expr = IndexExpr::ofAtom(algebra.addVariable({min, max}));
      for (int64_t &value : values)
        value = draw(0, 1) ? draw(min, max) : draw(0, 1) ? min : max;
    }
    for (int step = 0; step < 12; ++step) {
      auto [x, xs] = pool[random() % pool.size()];
      auto [y, ys] = pool[random() % pool.size()];
      int64_t kind = draw(0, 2), factor = draw(-4, 8), shift = draw(-9, 9);
      int64_t divisor = draw(0, 1) ? 1 << draw(0, 5) : draw(1, 24);
      IndexExpr expr = kind == 0   ? x * factor + y + shift
                       : kind == 1 ? algebra.floorDiv(x, divisor)
                                   : algebra.mod(x, divisor);
      for (size_t point = 0; point < kPoints; ++point) {
        int64_t &value = xs[point];
        value = kind == 0   ? value * factor + ys[point] + shift
                : kind == 1 ? llvm::divideFloorSigned(value, divisor)
                            : llvm::mod(value, divisor);
        auto valueOf = [&](AtomId atom) { return pool[atom].second[point]; };
        ASSERT_EQ(algebra.evaluate(expr, valueOf), value) << "round " << round;
        ASSERT_LE(algebra.getRange(expr).min, value) << "round " << round;
        ASSERT_GE(algebra.getRange(expr).max, value) << "round " << round;
        ASSERT_EQ(algebra.evaluate(algebra.simplifySign(expr), valueOf) < 0, value < 0);
      }
      pool.emplace_back(expr, xs);
    }
  }
}

} // namespace
