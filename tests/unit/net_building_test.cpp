#include "sketch.hpp"

namespace softneuro::sketch {
namespace {

using testing::ElementsAre;

class NetBuilding : public testing::Test {
 protected:
  NetBuilding() {
    const Name x = net.add_source({"x", DType::kFloat32, {-1, 2}, {"batch", ""}});
    product = net.add("dense", {x, net.add_weight("w", Tensor::of<float>({2, 2}, {1, 1, 1, -1}))});
    net.add_sink(net.add("relu", {product}), {"y", DType::kFloat32, {-1, 2}});
  }

  Tensors run(const SessionOptions& options = {}) const { return Session(Dnn{{net}}, options).run(input); }
  /// What loading and running says once `layer` makes a second output.
  std::string refusal_with(const Layer& layer) const try {
    Net extended = net;
    extended.layers.push_back(layer);
    extended.add_sink(layer.outputs[0]);
    Session(Dnn{{extended}}).run(input);
    return "accepted";
  } catch (const Error& error) {
    return error.what();
  }

  Net net{"main"};
  Name product;
  Tensor input = Tensor::of<float>({1, 2}, {2, 3});
};

TEST_F(NetBuilding, ItRunsAndDeclaresItsPorts) {
  EXPECT_THAT(run()[0].values<float>(), ElementsAre(5, 0));
  const Session session(Dnn{{net}});
  EXPECT_THAT(session.inputs().at(0).shape, ElementsAre(-1, 2));
  EXPECT_THAT(session.inputs().at(0).axis_names, ElementsAre("batch", ""));
  EXPECT_EQ(session.outputs().at(0).name, "y");
}

TEST_F(NetBuilding, AnInnerTensorCanBeFetched) {
  EXPECT_THAT(run({.fetch = {product}}).at(1).values<float>(), ElementsAre(5, -1));
  EXPECT_THAT([&] { run({.fetch = {"nothing"}}); }, fails_with("'nothing'"));
}

TEST_F(NetBuilding, NetsAreChainedOrRunAlone) {
  Net preprocess{"preprocess"};
  preprocess.add_sink(preprocess.add("neg", {preprocess.add_source({"raw", DType::kFloat32, {1, 2}})}));
  const Dnn dnn{{net, preprocess}};
  EXPECT_THAT(Session(dnn).run(input)[0].values<float>(), ElementsAre(0, 1));
  EXPECT_THAT(Session(dnn, {.net = "preprocess"}).run(input)[0].values<float>(), ElementsAre(-2, -3));
  EXPECT_THAT([&] { run({.net = "other"}); }, fails_with<UsageError>("no Net named 'other'"));
}

TEST_F(NetBuilding, AMistakeIsNamed) {
  const std::pair<Layer, std::string> mistakes[] = {
      {{"rleu", "bad", {"x"}, {"z"}}, "no such layer type"},
      {{"relu", "bad", {"nothing"}, {"z"}}, "reads 'nothing'"},
      {{"relu", "bad", {"x"}, {product}}, "a second time"},
      {{"add", "bad", {"x"}, {"z"}}, "input 'b' is missing"},
      {{"softmax", "bad", {"x"}, {"z"}, {{"axes", 1}}}, "unknown parameter 'axes'"},
      {{"softmax", "bad", {"x"}, {"z"}, {{"axis", 0.5}}}, "parameter 'axis' must be"},
      {{"softmax", "bad", {"x"}, {"z"}, {{"axis", 2}}}, "axis"},
  };
  for (const auto& [layer, reason] : mistakes) {
    EXPECT_THAT(refusal_with(layer), testing::AllOf(testing::HasSubstr("layer 'bad'"), testing::HasSubstr(reason)));
  }
  EXPECT_THAT([&] { net.add_weight("w", input); }, fails_with<UsageError>("already a weight named 'w'"));
}

TEST_F(NetBuilding, InputsAreChecked) {
  const Session session(Dnn{{net}});
  EXPECT_THAT([&] { session.run(Tensors{}); }, fails_with<UsageError>("takes 1 inputs, not 0"));
  EXPECT_THAT([&] { session.run(Tensor()); }, fails_with<UsageError>("input 'x' is missing"));
  EXPECT_THAT([&] { session.run(input.reshaped({2, 1})); }, fails_with("must be float32 ?x2, but it is float32 2x1"));
  EXPECT_THAT([&] { session.run(input.converted(DType::kInt32)); }, fails_with("but it is int32 1x2"));
}

}  // namespace
}  // namespace softneuro::sketch
