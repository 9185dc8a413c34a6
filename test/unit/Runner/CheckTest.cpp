// The tolerance must pass any sound order of summation, and fail a sum that is off by one term.

#include "HloGpu/Runner/Check.h"

#include <gmock/gmock.h>

#include <cmath>

using namespace hlogpu::runner;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

namespace {

const ElementType &f32 = ElementType::get("f32");

Array makeVector(const char *type, std::vector<double> values) {
  Array array(ElementType::get(type), {std::ssize(values)});
  for (size_t i = 0; i < values.size(); ++i)
    Numbers(array).set(i, values[i]);
  return array;
}

/// Each row's sum in the type `Sum`, with its first term taken `weight` times.
template <typename Sum>
Arrays sumRows(const Arrays &inputs, int weight = 1) {
  int64_t rows = inputs[0].dims[0], length = inputs[0].dims[1];
  Array sums(f32, {rows});
  Numbers in(inputs[0]), out(sums);
  for (int64_t row = 0; row < rows; ++row) {
    auto sum = Sum(weight * in[row * length]);
    for (int64_t i = 1; i < length; ++i)
      sum += Sum(in[row * length + i]);
    out.set(row, sum);
  }
  return {sums};
}

std::vector<std::string> checkSums(const Arrays &results, const Arrays &inputs) {
  double terms = std::min(double(inputs[0].dims[1]), 4096.0);
  Accuracy accuracy{0x1p-23 * std::sqrt(terms) / 2, 0x1p-23};
  auto reference = [](const Arrays &values) { return sumRows<double>(values); };
  return findDifferences(results, inputs, reference, {&accuracy, 1});
}

std::vector<std::string> check(const Array &result, const Array &expected, Accuracy accuracy) {
  return findDifferences({result}, {}, [&](const Arrays &) { return Arrays{expected}; },
                         {&accuracy, 1});
}

TEST(Check, TellsRoundingFromOneWrongTerm) {
  for (const Dims &dims : {Dims{10000, 3}, Dims{200, 4096}, Dims{1, 20000}}) {
    Arrays inputs{makeRandomArray(f32, dims, 1)};
    EXPECT_THAT(checkSums(sumRows<float>(inputs), inputs), IsEmpty());
    EXPECT_EQ(checkSums(sumRows<float>(inputs, 0), inputs).size(), 1U);
    EXPECT_EQ(checkSums(sumRows<float>(inputs, 2), inputs).size(), 1U);
  }
}

TEST(Check, AllowsForASumThatCancels) {
  Arrays inputs{makeRandomArray(f32, {1, 1000}, 2)};
  Numbers terms(inputs[0]);
  terms.set(999, terms[999] - Numbers(sumRows<double>(inputs)[0])[0]);
  EXPECT_THAT(checkSums(sumRows<float>(inputs), inputs), IsEmpty());
  EXPECT_EQ(checkSums(sumRows<float>(inputs, 0), inputs).size(), 1U);
}

TEST(Check, WantsMovedDataBitForBit) {
  EXPECT_THAT(check(makeVector("f32", {1, 0.0}), makeVector("f32", {1, -0.0}), {}),
              ElementsAre(HasSubstr("[1]: found 0, expected -0")));
  EXPECT_THAT(check(makeVector("f32", {NAN}), makeVector("f32", {-NAN}), {}), IsEmpty());
}

TEST(Check, AllowsANarrowTypeOneStep) {
  Accuracy rounded{0x1p-23, 0x1p-7};
  Array expected = makeVector("bf16", {1});
  EXPECT_THAT(check(makeVector("bf16", {1 + 0x1p-7}), expected, rounded), IsEmpty());
  EXPECT_EQ(check(makeVector("bf16", {1 + 0x1p-6}), expected, rounded).size(), 1U);
}

TEST(Check, IsNotBlindedByHugeValuesOrInfinities) {
  Accuracy rounded{0x1p-23, 0x1p-23};
  Array expected = makeVector("f32", {-1e30, 1, 1, INFINITY});
  EXPECT_THAT(check(makeVector("f32", {-1e30, 1.001, NAN, 5}), expected, rounded),
              ElementsAre(HasSubstr("in 3 of 4 values")));
}

} // namespace
