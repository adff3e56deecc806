#include <cmath>

#include "unit/single_layer.hpp"

namespace softneuro::single_layer {
namespace {

using enum DType;
using testing::DoubleNear;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsNan;

TEST(Reduce, AccumulatesAccurately) {
  EXPECT_THAT(values_of("reduce_mean", {list(kFloat16, Reals(size_t{112} * 112, 100))}), ElementsAre(100));
  EXPECT_THAT(values_of("reduce_sum", {floats({0x1p24, 1, 1, -0x1p24})}), ElementsAre(2));
  EXPECT_THAT(values_of("reduce_l2", {floats({0x3p100, 0x4p100})}), ElementsAre(0x5p100));
  EXPECT_THAT(values_of("reduce_mean", {list(kInt8, {-100, -100, -101})}), ElementsAre(-100));
  EXPECT_THAT(ints_of(result_of("reduce_sum", {ints({kHighest - 2, 1})})), ElementsAre(kHighest - 1));
  EXPECT_THAT(values_of("cum_sum", {list(kFloat16, {2048, 1, 1})}), ElementsAre(2048, 2048, 2050));
}

TEST(Reduce, LogSumExpTakesAnyMagnitude) {
  const Tensor x = floats({1000, 1000, -kInfinity, -kInfinity, kInfinity, kInfinity}).reshaped({3, 2});
  EXPECT_THAT(values_of("reduce_log_sum_exp", {x, ints({1})}),
              ElementsAre(DoubleNear(1000 + std::log(2), 1e-4), -kInfinity, kInfinity));
}

TEST(Reduce, NoElementsGiveTheIdentity) {
  EXPECT_THAT(values_of("reduce_max", {ramp({0})}), ElementsAre(-kInfinity));
  EXPECT_THAT(values_of("reduce_max", {ramp({0}, kInt8)}), ElementsAre(-128));
  EXPECT_THAT(values_of("reduce_min", {ramp({0}, kUInt16)}), ElementsAre(65535));
  EXPECT_THAT(values_of("reduce_max", {ramp({0}, kBool)}), ElementsAre(0));
  EXPECT_THAT(values_of("reduce_min", {ramp({0}, kBool)}), ElementsAre(1));
  EXPECT_THAT(values_of("reduce_prod", {ramp({2, 0}), ints({1})}), ElementsAre(1, 1));
  EXPECT_THAT(values_of("reduce_mean", {ramp({0})}), ElementsAre(IsNan()));
  EXPECT_THAT(values_of("reduce_mean", {ints({})}), ElementsAre(0));
}

TEST(Reduce, ChecksTheAxes) {
  EXPECT_THAT(refusal_of("reduce_sum", {ramp({2, 2}), ints({2})}), HasSubstr("out of range"));
  EXPECT_THAT(refusal_of("reduce_sum", {ramp({2, 2}), ints({1, -1})}), HasSubstr("twice"));
  EXPECT_THAT(refusal_of("reduce_sum", {ramp({2, 2}), ints({1})}, {{"axes", Ints{0}}}), HasSubstr("both"));
  EXPECT_THAT(refusal_of("arg_max", {ramp({0, 2})}), HasSubstr("empty"));
  EXPECT_THAT(refusal_of("top_k", {ramp({2}), ints({3})}), HasSubstr("can't take 3 of 2"));
}

TEST(Reduce, TakesAnyStrides) {
  const Tensor x = result_of("mod", {result_of("mul", {ramp({600, 3, 4}), floats({37})}), floats({101})});
  expect_any_strides("reduce_sum", {x, ints({0, 2})}, {{"keep_dims", 0}});
  expect_any_strides("reduce_max", {x, ints({1})});
  expect_any_strides("arg_min", {x}, {{"axis", 1}, {"keep_dims", 0}});
  expect_any_strides("hardmax", {x}, {{"axis", 1}});
  expect_any_strides("top_k", {x, ints({7})}, {{"axis", 0}});
  expect_any_strides("cum_sum", {x}, {{"axis", 1}, {"reverse", 1}, {"exclusive", 1}});
}

Ints top_indices(const Tensor& x, int64_t k, bool largest) {
  const Tensors inputs{x, ints({k})};
  return ints_of(evaluate_layer(make_layer("top_k", inputs, {{"largest", largest ? 1 : 0}}, 2), inputs)[1]);
}

TEST(Ranking, OrdersEveryValue) {
  const Tensor x = floats({0.0, kNaN, -kInfinity, -0.0, 2, -1, kInfinity});
  EXPECT_THAT(top_indices(x, 7, true), ElementsAre(1, 6, 4, 0, 3, 5, 2));
  EXPECT_THAT(top_indices(x, 4, false), ElementsAre(2, 5, 0, 3));
  EXPECT_THAT(top_indices(ints({kHighest - 1, kLowest, kHighest}), 3, true), ElementsAre(2, 0, 1));
  EXPECT_THAT(top_indices(list(kUInt64, {1, 0x1p63}), 1, true), ElementsAre(1));
  EXPECT_THAT(values_of("arg_min", {ints({kHighest, 0})}), ElementsAre(1));
}

TEST(Ranking, NaNIsEveryExtreme) {
  const Tensor x = floats({1, kNaN, 0, 2});
  EXPECT_THAT(values_of("arg_max", {x}), ElementsAre(1));
  EXPECT_THAT(values_of("arg_min", {x}), ElementsAre(1));
  EXPECT_THAT(values_of("reduce_max", {x}), ElementsAre(IsNan()));
  EXPECT_THAT(values_of("reduce_min", {x}), ElementsAre(IsNan()));
}

}  // namespace
}  // namespace softneuro::single_layer
