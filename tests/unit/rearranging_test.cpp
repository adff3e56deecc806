// Views, padding, and the other layers that move elements without looking at them.
#include "unit/single_layer.hpp"

namespace softneuro::single_layer {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

/// The strides of a reshaped view; none if there is no such view.
std::optional<Strides> reshaped_strides(const Shape& from, const Strides& strides, const Shape& to) {
  const TensorView x{.shape = from, .strides = strides, .present = true};
  const std::optional<Window> window = find_layer_type("reshape")->view({{}, {&x, 1}, 1}, 0, to);
  return window ? std::optional(window->strides) : std::nullopt;
}

TEST(Reshape, IsAViewWheneverTheStridesAllow) {
  const Shape shape{2, 6, 4, 5};
  const Strides channels_last{120, 1, 30, 6};
  EXPECT_EQ(reshaped_strides(shape, channels_last, {2, 6, 20}), (Strides{120, 1, 6}));
  EXPECT_EQ(reshaped_strides(shape, channels_last, {2, 2, 3, 10, 2}), (Strides{120, 3, 1, 12, 6}));
  EXPECT_EQ(reshaped_strides(shape, channels_last, {2, 120}), std::nullopt);
  EXPECT_EQ(reshaped_strides(shape, channels_last, {12, 20}), std::nullopt);
  EXPECT_EQ(reshaped_strides({2, 1, 3}, {-3, 99, -1}, {3, 2}), (Strides{-2, -1}));
  EXPECT_EQ(reshaped_strides({2, 3, 4}, {0, 0, 1}, {6, 4}), (Strides{0, 1}));
}

TEST(Reshape, ChecksTheShape) {
  EXPECT_EQ(result_of("reshape", {ramp({0, 6}), ints({-1, 2, 3})}).shape(), (Shape{0, 2, 3}));
  EXPECT_THAT(refusal_of("reshape", {ramp({6}), ints({4, -1})}), HasSubstr("can't reshape 6 to 4x?"));
  EXPECT_THAT(refusal_of("reshape", {ramp({0, 6}), ints({0, -1})}), HasSubstr("can't reshape"));
  EXPECT_THAT(refusal_of("reshape", {ramp({6}), ints({-1, -1})}), HasSubstr("only once"));
  EXPECT_THAT(refusal_of("reshape", {ramp({6}), ints({6, 0})}), HasSubstr("lacks"));
  EXPECT_THAT(refusal_of("reshape", {ramp({6}), ints({kHighest, kHighest, -1})}), HasSubstr("too large"));
  EXPECT_THAT(refusal_of("reshape", {ramp({6}), floats({6})}), HasSubstr("must hold integers"));
  EXPECT_THAT(refusal_of("squeeze", {ramp({1, 2}), ints({1})}), HasSubstr("isn't 1"));
  EXPECT_THAT(refusal_of("unsqueeze", {ramp({2}), ints({0, -3})}), HasSubstr("twice"));
  EXPECT_THAT(refusal_of("expand", {ramp({1}), ints({-2})}), HasSubstr("size -2"));
}

TEST(Slice, ClampsAnyBoundsAndSteps) {
  const auto slice = [](int64_t start, int64_t end, int64_t step) {
    return values_of("slice", {ramp({5}), ints({start}), ints({end}), {}, ints({step})});
  };
  EXPECT_THAT(slice(kHighest, kLowest, -2), ElementsAre(4, 2, 0));
  EXPECT_THAT(slice(kLowest, kHighest, kHighest), ElementsAre(0));
  EXPECT_THAT(slice(-2, kLowest, kLowest), ElementsAre(3));
  EXPECT_THAT(slice(3, 1, 1), IsEmpty());
  EXPECT_THROW(slice(0, 5, 0), Error);
  EXPECT_THAT(refusal_of("slice", {ramp({5}), ints({0}), ints({1, 2})}), HasSubstr("one length"));
}

TEST(Split, ChecksTheSizes) {
  const auto split = [](const Tensors& inputs, size_t parts) {
    return evaluate_layer(make_layer("split", inputs, {}, parts), inputs);
  };
  EXPECT_THAT(reals_of(split({ramp({5})}, 3)[2]), ElementsAre(4));
  EXPECT_THROW(split({ramp({5})}, 4), Error);
  EXPECT_THROW(split({ramp({5}), ints({6, -1})}, 2), Error);
  EXPECT_THROW(split({ramp({5}), ints({kHighest, kHighest, 7})}, 3), Error);
  EXPECT_THROW(split({ramp({5}), ints({5})}, 2), Error);
}

Reals padded(const std::string& mode, int64_t size, int64_t begin, int64_t end) {
  return values_of("pad", {ramp({size}), ints({begin, end}), floats({9})}, {{"mode", mode}});
}

TEST(Pad, MayBeWiderThanTheInput) {
  EXPECT_THAT(padded("reflect", 3, 4, 3), ElementsAre(0, 1, 2, 1, 0, 1, 2, 1, 0, 1));
  EXPECT_THAT(padded("wrap", 2, 3, 1), ElementsAre(1, 0, 1, 0, 1, 0));
  EXPECT_THAT(padded("reflect", 1, 1, 1), ElementsAre(0, 0, 0));
  EXPECT_THAT(padded("constant", 0, 1, 1), ElementsAre(9, 9));
}

TEST(Pad, CropsFirst) {
  EXPECT_THAT(padded("wrap", 4, -2, 3), ElementsAre(2, 3, 2, 3, 2));
  EXPECT_THAT(padded("edge", 4, 1, -2), ElementsAre(0, 0, 1));
  EXPECT_THAT(padded("constant", 3, -5, 4), ElementsAre(9, 9));
  EXPECT_THAT(padded("constant", 3, 4, -5), ElementsAre(9, 9));
}

TEST(Pad, RefusesImpossiblePads) {
  EXPECT_THROW(padded("constant", 3, -2, -2), Error);
  EXPECT_THROW(padded("constant", 3, kHighest, kHighest), Error);
  EXPECT_THROW(padded("edge", 0, 1, 0), Error);
  EXPECT_THROW(padded("mirror", 3, 1, 1), Error);
  EXPECT_THAT(refusal_of("pad", {ramp({2, 2}), ints({1, 1})}), HasSubstr("need 4 pads"));
}

TEST(Rearranging, TakesAnyStrides) {
  const Tensor x = ramp({2, 8, 4, 6}, DType::kFloat16);
  for (const char* mode : {"constant", "reflect", "edge", "wrap"}) {
    expect_any_strides("pad", {x, ints({0, -1, 2, 1, 1, 2, -1, 0})}, {{"mode", mode}});
  }
  expect_any_strides("tile", {x, ints({3, 1, 2, 5})});
  expect_any_strides("depth_to_space", {x}, {{"block_size", 2}, {"mode", "CRD"}});
  expect_any_strides("space_to_depth", {x}, {{"block_size", 2}});
  expect_any_strides("reverse_sequence", {x, ints({5, 0})}, {{"batch_axis", 0}, {"time_axis", 1}});
  expect_any_strides("tensor_scatter", {x, ramp({2, 8, 3, 6}, x.dtype()), ints({3, -9})}, {{"mode", "circular"}});
}

TEST(Rearranging, RefusesWhatDoesNotFit) {
  const Tensor x = ramp({1, 3, 2, 2});
  EXPECT_THAT(refusal_of("tile", {ramp({2}), ints({kHighest})}), HasSubstr("can't repeat"));
  EXPECT_THAT(refusal_of("depth_to_space", {x}, {{"block_size", 2}}), HasSubstr("whole blocks"));
  EXPECT_THAT(refusal_of("space_to_depth", {x}, {{"block_size", 0}}), HasSubstr("'block_size'"));
  EXPECT_THAT(refusal_of("reverse_sequence", {x, ints({1, 1, 2})}), HasSubstr("length 2"));
  EXPECT_THAT(refusal_of("tensor_scatter", {x, x, ints({1})}), HasSubstr("don't fit a cache"));
}

TEST(Triangle, TakesAnyDiagonal) {
  EXPECT_THAT(values_of("triangle", {ramp({2, 2}), ints({kLowest})}), ElementsAre(0, 1, 2, 3));
  EXPECT_THAT(values_of("triangle", {ramp({2, 2}), ints({kHighest})}), ElementsAre(0, 0, 0, 0));
}

TEST(Range, CountsWithoutOverflow) {
  EXPECT_THAT(ints_of(result_of("range", {ints({kLowest}), ints({kHighest}), ints({kHighest})})),
              ElementsAre(kLowest, -1, kHighest - 1));
  EXPECT_THAT(values_of("range", {ints({5}), ints({0}), ints({1})}), IsEmpty());
  EXPECT_THAT(refusal_of("range", {ints({0}), ints({5}), ints({0})}), HasSubstr("can't be 0"));
  EXPECT_THAT(refusal_of("range", {ints({kLowest}), ints({kHighest}), ints({1})}), HasSubstr("too large"));
  EXPECT_THAT(refusal_of("range", {floats({0}), floats({kNaN}), floats({1})}), HasSubstr("no finite range"));
}

}  // namespace
}  // namespace softneuro::single_layer
