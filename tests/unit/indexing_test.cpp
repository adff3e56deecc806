#include "unit/single_layer.hpp"

namespace softneuro::single_layer {
namespace {

using enum DType;
using testing::ElementsAre;
using testing::HasSubstr;

TEST(Gather, RunsOnEveryType) {
  for (int index = 0; index < kDTypeCount; ++index) {
    const Tensor table = list(static_cast<DType>(index), {0, 1, 1, 0}).reshaped({2, 2});
    const Tensor rows = result_of("gather", {table, list(kInt32, {-1, 0})});
    EXPECT_EQ(rows.dtype(), table.dtype());
    EXPECT_THAT(reals_of(rows), ElementsAre(1, 0, 0, 1));
    EXPECT_THAT(values_of("gather", {table, Tensor::scalar(int64_t{1})}, {{"axis", 1}}), ElementsAre(1, 0));
  }
}

TEST(Indexing, ChecksEveryIndex) {
  const Tensor x = ramp({3});
  for (const int64_t index : Ints{3, -4, kLowest, kHighest}) {
    const Tensor indices = ints({index});
    const Tensor tuples = indices.reshaped({1, 1});
    EXPECT_THAT(refusal_of("gather", {x, indices}), HasSubstr("out of range"));
    EXPECT_THAT(refusal_of("gather_elements", {x, indices}), HasSubstr("out of range"));
    EXPECT_THAT(refusal_of("gather_nd", {x, tuples}), HasSubstr("out of range"));
    EXPECT_THAT(refusal_of("scatter_elements", {x, indices, floats({1})}), HasSubstr("out of range"));
    EXPECT_THAT(refusal_of("scatter_nd", {x, tuples, floats({1})}), HasSubstr("out of range"));
    EXPECT_THAT(values_of("one_hot", {indices, ints({3}), floats({0, 1})}), ElementsAre(0, 0, 0));
  }
  EXPECT_THAT(refusal_of("gather", {ramp({0}), ints({0})}), HasSubstr("out of range"));
}

TEST(Indexing, ChecksShapesAndTypes) {
  const Tensor x = ramp({2, 2});
  const Tensor indices = Tensor::zeros(kInt64, {1, 3});
  EXPECT_THAT(refusal_of("gather", {x, floats({0})}), HasSubstr("must hold integers"));
  EXPECT_THAT(refusal_of("gather_elements", {x, indices}), HasSubstr("don't fit"));
  EXPECT_THAT(refusal_of("gather_nd", {x, indices}), HasSubstr("don't fit"));
  EXPECT_THAT(refusal_of("gather_nd", {x, Tensor::scalar(int64_t{0})}), HasSubstr("don't fit"));
  EXPECT_THAT(refusal_of("gather_nd", {x, ramp({3, 1}, kInt64)}, {{"batch_dims", 1}}), HasSubstr("don't fit"));
  EXPECT_THAT(refusal_of("scatter_nd", {x, ints({0}), ramp({3})}), HasSubstr("must be float32 2, not float32 3"));
  EXPECT_THAT(refusal_of("scatter_nd", {x, ints({0}), ramp({2})}, {{"reduction", "sum"}}), HasSubstr("'reduction'"));
}

TEST(Indexing, NoIndicesPickNothing) {
  EXPECT_EQ(result_of("gather", {ramp({0, 4}), ints({})}).shape(), (Shape{0, 4}));
  EXPECT_THAT(values_of("scatter_nd", {ramp({2}), ramp({0, 1}, kInt64), ramp({0})}), ElementsAre(0, 1));
  EXPECT_THAT(values_of("scatter_elements", {ramp({2}), ints({}), ramp({0})}), ElementsAre(0, 1));
  EXPECT_EQ(result_of("non_zero", {Tensor::zeros(kFloat16, {2, 3})}).shape(), (Shape{2, 0}));
  EXPECT_EQ(result_of("unique", {ramp({0, 3})}).shape(), (Shape{0}));
}

TEST(Scatter, ReducesBoolsToBools) {
  const Tensor sum =
      result_of("scatter_elements", {list(kBool, {1, 0}), ints({0, 0}), list(kBool, {1, 1})}, {{"reduction", "add"}});
  EXPECT_THAT(std::vector(sum.data(), sum.data() + 2), ElementsAre(std::byte{1}, std::byte{0}));
}

TEST(Indexing, ComparesValuesNotBits) {
  const Tensor x = list(kBFloat16, {-0.0, kNaN, 0.0, -1});
  EXPECT_THAT(values_of("non_zero", {x}), ElementsAre(1, 3));
  EXPECT_THAT(values_of("unique", {x}), ElementsAre(-1, 0, testing::IsNan()));
}

}  // namespace
}  // namespace softneuro::single_layer
