// The convolution, pooling, normalisation and sampling layers, as a Net built in code uses them.
#include <gmock/gmock.h>

#include <cmath>
#include <limits>
#include <numeric>
#include <random>

#include "layers/evaluate.hpp"
#include "layers/non_max_suppression.hpp"
#include "softneuro/softneuro.hpp"

namespace softneuro {
namespace {

using testing::ElementsAre;
using testing::FloatNear;
using testing::HasSubstr;
using testing::Pointwise;
using Values = std::vector<float>;

constexpr float kInfinity = std::numeric_limits<float>::infinity();

/// Between 0.1 and 1, so that it serves as a variance too.
Tensor noise(const Shape& shape) {
  std::mt19937 random(element_count(shape));
  Tensor tensor(DType::kFloat32, shape);
  for (float& value : tensor.values<float>()) value = std::uniform_real_distribution(0.1F, 1.0F)(random);
  return tensor;
}

Tensor ramp(const Shape& shape, float first) {
  Tensor tensor(DType::kFloat32, shape);
  std::iota(tensor.values<float>().begin(), tensor.values<float>().end(), first);
  return tensor;
}

Tensor floats(const Values& values) { return Tensor::of<float>({std::ssize(values)}, values); }
Tensor ints(const Ints& values) { return Tensor::of<int64_t>({std::ssize(values)}, values); }

Values values_of(const Tensor& tensor) {
  const Tensor converted = tensor.converted(DType::kFloat32);
  return {converted.values<float>().begin(), converted.values<float>().end()};
}

struct Case {
  std::string type;
  std::vector<Tensor> inputs;
  Params params = {};

  Tensor evaluate() const {
    Layer layer{.type = type, .outputs = {"y"}, .params = params};
    for (const Tensor& input : inputs) layer.inputs.emplace_back(input.defined() ? "given" : "");
    return evaluate_layer(layer, inputs)[0];
  }

  /// Input 0 is the Net's, and the others are weights.
  Tensor run(const std::string& routine) const {
    Net net{.name = "main"};
    Texts names{net.add_source({.name = "x", .dtype = inputs[0].dtype(), .has_shape = false})};
    for (size_t i = 1; i < inputs.size(); ++i) {
      names.push_back(inputs[i].defined() ? net.add_weight("w" + std::to_string(i), inputs[i]) : "");
    }
    net.add_sink(net.add(type, names, params));
    Dnn dnn;
    dnn.nets.push_back(net);
    return Session(dnn, {.routines = {routine}}).run(inputs[0])[0];
  }
};

/// A case for each layer type whose first input is a batch of images.
std::vector<Case> image_cases(int64_t batch) {
  const Tensor x = noise({batch, 4, 5, 6});
  const Tensor per_channel = noise({4});
  const Params window{{"kernel", Ints{3, 2}}, {"strides", Ints{2, 1}}, {"pads", Ints{1, 1, 0, 1}}};
  return {
      {"conv", {noise({batch, 4, 3, 4, 5}), noise({3, 4, 2, 2, 2})}},
      {"conv2", {x, noise({6, 2, 3, 3}), noise({6})}, {{"group", 2}, {"pads", Ints{1, 2, 0, 3}}}},
      {"depthwise_conv2", {x, noise({4, 1, 3, 2})}, window},
      {"conv_transpose", {x, noise({4, 3, 3, 2}), noise({3})}, window},
      {"deform_conv", {x, noise({3, 4, 2, 2}), {}, noise({batch, 8, 4, 5})}},
      {"max_pool", {x}, window},
      {"average_pool", {x}, window},
      {"lp_pool", {x}, window},
      {"global_max_pool", {x}},
      {"global_average_pool", {x}},
      {"global_lp_pool", {x}},
      {"max_unpool", {x, ramp(x.shape(), 0).converted(DType::kInt64)}, {{"kernel", Ints{2, 2}}}},
      {"batch_norm", {x, per_channel, per_channel, per_channel, per_channel}},
      {"instance_norm", {x, per_channel, per_channel}},
      {"group_norm", {x, per_channel, per_channel}, {{"groups", 2}}},
      {"lrn", {x}, {{"size", 3}}},
      {"layer_norm", {x, noise({6})}},
      {"rms_norm", {x, noise({5, 6})}, {{"axis", 2}}},
      {"lp_normalize", {x}, {{"axis", 1}}},
      {"softmax", {x}, {{"axis", 1}}},
      {"log_softmax", {x}, {{"axis", 2}, {"flatten", 1}}},
      {"dense", {x, noise({3, 6}), noise({3})}},
      {"matmul", {x, noise({4, 6, 2})}},
      {"resize", {x, {}, floats({1, 1, 2, 0.5})}, {{"mode", "cubic"}}},
      {"grid_sample", {x, noise({batch, 3, 2, 2})}},
      {"spatial_transformer", {x, noise({batch, 2, 3})}},
      {"roi_align", {x, ramp({batch, 4}, 0), Tensor::zeros(DType::kInt64, {batch})}, {{"size", Ints{2, 3}}}},
      {"max_roi_pool", {x, noise({batch, 5})}, {{"size", Ints{2, 3}}}},
  };
}

TEST(VisionLayers, GiveTheSameValuesInBothChannelOrders) {
  for (const Case& test : image_cases(2)) {
    const Values expected = values_of(test.evaluate());
    EXPECT_EQ(values_of(test.run("cpu:chl/naive")), expected) << test.type;
    EXPECT_EQ(values_of(test.run("cpu:chf/naive")), expected) << test.type;
  }
}

TEST(VisionLayers, PassAnEmptyBatchThrough) {
  const std::vector<Case> full = image_cases(2);
  const std::vector<Case> empty = image_cases(0);
  for (size_t i = 0; i < full.size(); ++i) {
    Shape expected = full[i].evaluate().shape();
    expected[0] = 0;
    EXPECT_EQ(empty[i].run("cpu").shape(), expected) << full[i].type;
  }
}

TEST(VisionLayers, KeepEveryFloatingType) {
  for (const DType dtype : {DType::kFloat64, DType::kFloat16}) {
    for (Case& test : image_cases(1)) {
      const Values expected = values_of(test.evaluate());
      for (Tensor& input : test.inputs) {
        if (input.defined() && is_floating(input.dtype())) input = input.converted(dtype);
      }
      const Tensor y = test.run("cpu/naive");
      EXPECT_EQ(y.dtype(), dtype) << test.type;
      EXPECT_THAT(values_of(y), Pointwise(FloatNear(dtype == DType::kFloat16 ? 1e-2 : 1e-5), expected)) << test.type;
    }
  }
}

TEST(VisionLayers, RefuseBadOperands) {
  const Tensor x = noise({1, 4, 5, 5});
  const Tensor weight = noise({2, 4, 3, 3});
  const Tensor per_channel = noise({4});
  const Tensor region = Tensor::of<float>({1, 4}, {0, 0, 1e30F, 3});
  constexpr int64_t kHuge = std::numeric_limits<int64_t>::max();
  const std::vector<std::pair<Case, std::string>> cases{
      {{"conv2", {x, noise({2, 3, 3, 3})}}, "the input has 4 channels"},
      {{"conv2", {x, weight, noise({3})}}, "'bias'"},
      {{"conv2", {x, weight.converted(DType::kFloat64)}}, "mix float32 and float64"},
      {{"conv2", {noise({1, 4, 5}), weight}}, "NxCxHxW"},
      {{"conv", {x, noise({2, 4, 3})}}, "the kernel has 1 axes"},
      {{"conv2", {x, weight}, {{"group", 0}}}, "0 groups"},
      {{"conv2", {x, weight}, {{"kernel", Ints{2, 2}}}}, "'kernel' is 2x2"},
      {{"conv2", {x, weight}, {{"strides", Ints{1, 0}}}}, "'strides' holds 0"},
      {{"conv2", {x, weight}, {{"pads", Ints{1, 1}}}}, "'pads' has 2 values"},
      {{"conv2", {x, weight}, {{"pads", Ints{kHuge, 0, kHuge, 0}}}}, "'pads' holds"},
      {{"conv2", {x, weight}, {{"dilations", Ints{3, 1}}}}, "the kernel spans 7"},
      {{"conv2", {x, weight}, {{"auto_pad", "SAME"}}}, "must be one of NOTSET"},
      {{"depthwise_conv2", {x, noise({8, 1, 3, 3})}}, "as many groups and filters"},
      {{"conv_transpose", {x, noise({4, 1, 1, 1})}, {{"pads", Ints{3, 3, 3, 3}}}}, "more than the whole output"},
      {{"conv_transpose", {x, noise({4, 1, 1, 1})}, {{"output_shape", Ints{kHuge, 1}}}}, "too large"},
      {{"deform_conv", {x, weight, {}, noise({1, 9, 3, 3})}}, "'offset'"},
      {{"col2im", {noise({1, 4, 5}), ints({3, 3}), ints({2, 2})}}, "[N, C * 4, 4]"},
      {{"max_pool", {noise({4, 5})}, {{"kernel", Ints{2}}}}, "no spatial axis"},
      {{"average_pool", {x.converted(DType::kInt32)}, {{"kernel", Ints{2, 2}}}}, "floating-point"},
      {{"global_average_pool", {noise({1, 2, 0, 3})}}, "has no pixels"},
      {{"max_unpool", {noise({1, 1, 1}), ints({2}).reshaped({1, 1, 1})}, {{"kernel", Ints{2}}}}, "out of range"},
      {{"max_unpool", {noise({1, 1, 1}), ints({2}).reshaped({1, 1, 1}), ints({1, 1, 3})}, {{"kernel", Ints{2}}}},
       "outside its pooling window"},
      {{"matmul", {noise({2, 3}), noise({2, 3})}}, "can't multiply 2x3 by 2x3"},
      {{"dense", {x, noise({5, 4})}}, "[N, K]"},
      {{"batch_norm", {x, per_channel, per_channel, noise({3}), per_channel}}, "'mean'"},
      {{"group_norm", {x, per_channel, per_channel}, {{"groups", 3}}}, "3 groups"},
      {{"layer_norm", {x, noise({2, 1, 1, 5})}}, "doesn't fit"},
      {{"softmax", {x}, {{"axis", 4}}}, "axis 4 is out of range"},
      {{"resize", {x}}, "either 'scales' or 'sizes'"},
      {{"resize", {x, {}, floats({2, 2})}}, "'scales' has 2 values"},
      {{"resize", {x, {}, floats({1, 1, NAN, 1})}}, "must be positive"},
      {{"resize", {x, {}, floats({1, 1, kInfinity, 1})}}, "not possible"},
      {{"resize", {x, {}, floats({2, 2})}, {{"axes", Ints{3, -1}}}}, "axis 3 twice"},
      {{"resize", {noise({0}), {}, {}, ints({2})}}, "from size 0 to 2"},
      {{"grid_sample", {x, noise({1, 2, 2, 3})}}, "a grid of shape"},
      {{"spatial_transformer", {x, noise({1, 3, 3})}}, "'theta'"},
      {{"roi_align", {x, region, ints({1})}}, "the batch has 1"},
      {{"roi_align", {x, region, ints({0})}}, "samples along an axis"},
      {{"non_max_suppression", {noise({1, 3, 4}), noise({1, 1, 2})}}, "boxes must be"},
  };
  for (const auto& refused : cases) {
    EXPECT_THAT([&] { refused.first.evaluate(); }, testing::ThrowsMessage<Error>(HasSubstr(refused.second)));
  }
}

TEST(Conv, WithoutInputChannelsGivesTheBias) {
  for (const char* type : {"conv", "conv_transpose"}) {
    const Shape weight = type == std::string("conv") ? Shape{2, 0, 1} : Shape{0, 2, 1};
    EXPECT_THAT(values_of(Case{type, {noise({1, 0, 2}), noise(weight), floats({3, 4})}}.evaluate()),
                ElementsAre(3, 3, 4, 4));
  }
}

TEST(AveragePool, CountsThePaddingButNotWhatCeilModeAdds) {
  const Params params{{"kernel", Ints{3, 3}},
                      {"strides", Ints{2, 2}},
                      {"pads", Ints{1, 1, 1, 1}},
                      {"ceil_mode", 1},
                      {"count_include_pad", 1}};
  EXPECT_THAT(values_of(Case{"average_pool", {ramp({1, 1, 4, 4}, 1)}, params}.run("cpu")),
              Pointwise(FloatNear(1e-3), Values{1.556, 3.333, 2, 6.333, 11, 6, 4.5, 7.5, 4}));
}

TEST(Resize, UsesTheScaleAsGivenAndNotTheRatioOfTheSizes) {
  const Params linear{{"mode", "linear"}};
  EXPECT_NEAR(values_of(Case{"resize", {ramp({7}, 0), {}, floats({1.5})}, linear}.run("cpu"))[5], 3.1667, 1e-4);
  EXPECT_NEAR(values_of(Case{"resize", {ramp({7}, 0), {}, {}, ints({10})}, linear}.run("cpu"))[5], 3.35, 1e-4);
}

TEST(Resize, SaturatesIntegersAndPicksThemExactly) {
  const Tensor edge = Tensor::of<uint8_t>({4}, {0, 0, 255, 255});
  EXPECT_THAT(values_of(Case{"resize", {edge, {}, floats({2})}, {{"mode", "cubic"}}}.evaluate()),
              ElementsAre(0, 0, 0, 58, 197, 255, 255, 255));
  constexpr int64_t kBeyondDouble = (int64_t{1} << 60) + 1;
  const Tensor picked = Case{"resize", {ints({kBeyondDouble}), {}, floats({2})}}.evaluate();
  EXPECT_EQ(picked.values<int64_t>()[1], kBeyondDouble);
}

TEST(HalfPrecision, ReductionsDoNotOverflow) {
  const auto half = [](const Shape& shape, float even, float odd) {
    Values values(element_count(shape));
    for (size_t i = 0; i < values.size(); ++i) values[i] = i % 2 == 0 ? even : odd;
    return Tensor::of<float>(shape, values).converted(DType::kFloat16);
  };
  EXPECT_EQ(values_of(Case{"layer_norm", {half({768}, 300, -300), half({768}, 1, 1)}}.run("cpu")),
            values_of(half({768}, 1, -1)));
  EXPECT_THAT(values_of(Case{"global_average_pool", {half({1, 1, 112, 112}, 100, 100)}}.run("cpu")), ElementsAre(100));
  EXPECT_THAT(values_of(Case{"softmax", {half({2}, 3, -1e9)}}.run("cpu")), ElementsAre(1, 0));
}

TEST(SpatialTransformer, ShiftsAndMirrorsWithinZeros) {
  const Tensor theta = Tensor::of<float>({1, 2, 3}, {1, 0, 0.25, 0, -1, 0});  // half a pixel right, upside down
  EXPECT_THAT(values_of(Case{"spatial_transformer", {ramp({1, 1, 2, 4}, 1), theta}}.run("cpu")),
              ElementsAre(5.5, 6.5, 7.5, 4, 1.5, 2.5, 3.5, 2));
}

TEST(GridSample, TakesAnyCoordinate) {
  const Tensor grid = Tensor::of<float>({1, 3, 1}, {-kInfinity, 1e30F, NAN});
  const auto sampled = [&](const char* padding) {
    return values_of(Case{"grid_sample", {ramp({1, 1, 3}, 1), grid}, {{"padding_mode", padding}}}.evaluate());
  };
  EXPECT_THAT(sampled("zeros"), ElementsAre(0, 0, testing::IsNan()));
  EXPECT_THAT(sampled("border"), ElementsAre(1, 3, testing::IsNan()));
}

TEST(SuppressOverlaps, KeepsTheBestOfEachLabel) {
  const std::vector<ScoredBox> boxes{
      {0, 0, 2, 2, 0.5F}, {2, 2.1F, 0, 0, 0.9F}, {0, 0, 2, 2, 0.7F, 1}, {5, 5, 6, 6, 0.7F}};
  EXPECT_THAT(suppress_overlaps(boxes, 0.5F, 10), ElementsAre(1, 2, 3));
  EXPECT_THAT(suppress_overlaps(boxes, 0.5F, 2), ElementsAre(1, 2));
}

}  // namespace
}  // namespace softneuro
