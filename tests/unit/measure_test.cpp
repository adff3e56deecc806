#include "softneuro/measure.hpp"

#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>

#include "softneuro/error.hpp"

namespace softneuro {
namespace {

Tensor floats(const std::vector<float>& values) { return Tensor::of({std::ssize(values)}, values); }

TEST(Difference, IsRelativeToTheReference) {
  const Difference found = difference(floats({3, 6}), floats({3, 4}));
  EXPECT_DOUBLE_EQ(found.relative_l2, 0.4);
  EXPECT_DOUBLE_EQ(found.max_absolute, 2);
  EXPECT_EQ(difference(floats({0, 0}), floats({0, 0})).relative_l2, 0);
}

TEST(Difference, IsInfiniteUnlessShapesAndNonFiniteValuesAgree) {
  EXPECT_EQ(difference(floats({NAN, -INFINITY, 1}), floats({NAN, -INFINITY, 2})).relative_l2, 0.5);
  EXPECT_EQ(difference(floats({NAN}), floats({1})).relative_l2, INFINITY);
  EXPECT_EQ(difference(floats({INFINITY}), floats({-INFINITY})).max_absolute, INFINITY);
  EXPECT_EQ(difference(floats({1}), floats({1, 1})).relative_l2, INFINITY);
}

TEST(RandomInputs, DependOnTheSeedAlone) {
  const Port ports[] = {{.name = "x", .shape = {1000}}};
  const Tensor first = random_inputs(ports)[0];
  EXPECT_EQ(difference(random_inputs(ports)[0], first).max_absolute, 0);
  EXPECT_GT(difference(random_inputs(ports, {}, 1)[0], first).max_absolute, 1);
  const auto [lowest, highest] = std::ranges::minmax(first.values<float>());
  EXPECT_TRUE(lowest >= -1 && lowest < -0.9 && highest > 0.9 && highest < 1) << lowest << " " << highest;
}

TEST(RandomInputs, ShareTheSizesOfNamedAxes) {
  const Port ports[] = {{"ids", DType::kInt64, {-1, -1}, {"batch", "length"}},
                        {"mask", DType::kBool, {-1, 4, -1}, {"", "", "length"}}};
  const std::vector<Tensor> inputs = random_inputs(ports, {{"ids", {2, 50}}});
  EXPECT_EQ(inputs[1].shape(), (Shape{1, 4, 50}));
  EXPECT_EQ(std::ranges::min(inputs[0].values<int64_t>()), 0);
  EXPECT_EQ(std::ranges::max(inputs[0].values<int64_t>()), 1);
  EXPECT_THROW(random_inputs(ports), UsageError);
  EXPECT_THROW(random_inputs(ports, {{"ids", {50}}}), UsageError);
  EXPECT_THROW(random_inputs(ports, {{"id", {2, 50}}}), UsageError);
}

}  // namespace
}  // namespace softneuro
